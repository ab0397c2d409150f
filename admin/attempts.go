package admin

import (
	"cmp"
	"context"
	"time"

	"github.com/ferryhook/ferry/delivery"
	"github.com/ferryhook/ferry/store"
)

// Attempts lists a delivery's attempts, the latest first, each with where it went.
func (s *Service) Attempts(ctx context.Context, caller Caller, tenant, id string, paging store.Paging) (page store.Page[store.Attempt], err error) {
	d, err := s.Delivery(ctx, caller, tenant, id)
	if err = cmp.Or(err, checkLimit(&paging.Limit)); err != nil {
		return page, err
	}
	if page, err = s.store.Attempts(ctx, d.Key, paging); err != nil {
		return page, err
	}
	e, err := s.store.Endpoint(ctx, tenant, d.EndpointID)
	if err != nil {
		return page, err
	}
	return page, s.store.AddRequests(ctx, e, d, page.Data, delivery.BatchType)
}

// AttemptQuery selects attempts by when they started. The default is all of the last day.
type AttemptQuery struct {
	Tenant     string `query:"tenant"`
	EndpointID string `query:"endpoint_id"`
	Outcome    string `query:"outcome" doc:"succeeded or failed."`
	Range
}

// AttemptsIn lists the attempts that Stats counts for the same range.
func (s *Service) AttemptsIn(ctx context.Context, caller Caller, q AttemptQuery, paging store.Paging) (page store.Page[store.LoggedAttempt], err error) {
	var (
		filter store.AttemptFilter
		errs   [3]error
	)
	filter.Scope, errs[0] = s.statsScope(ctx, caller, q.Tenant, q.EndpointID)
	filter.Outcome, errs[1] = oneOf("outcome", store.Status(q.Outcome), "", store.Succeeded, store.Failed)
	filter.Since, filter.Until, errs[2] = q.counted(time.Now())
	if err := cmp.Or(cmp.Or(errs[:]...), checkLimit(&paging.Limit)); err != nil {
		return page, err
	}
	if err := s.foldStats(ctx); err != nil {
		return page, err
	}
	return s.store.AttemptsIn(ctx, filter, paging)
}
