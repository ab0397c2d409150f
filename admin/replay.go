package admin

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/ferryhook/ferry/store"
)

// ReplayInput chooses what to send again. It needs Since.
type ReplayInput struct {
	Range
	Include []string `json:"include,omitempty" enum:"failed,cancelled,succeeded,missed" doc:"Only failed if absent. missed is what was emitted before the endpoint existed or subscribed."`
	EventID string   `json:"event_id,omitempty"`
	Labels
	DryRun bool `json:"dry_run,omitempty" doc:"Only count."`
}

// StartReplay sends an endpoint the events of a time range again, in the background.
func (s *Service) StartReplay(ctx context.Context, caller Caller, tenant, endpointID string, input ReplayInput) (store.Replay, error) {
	e, err := s.endpoint(ctx, caller, Manage, tenant, endpointID)
	if err != nil {
		return store.Replay{}, err
	}
	filter, err := DeliveryQuery{EventID: input.EventID, Labels: input.Labels, Range: input.Range}.filter(caller, Manage, tenant)
	if err != nil {
		return store.Replay{}, err
	}
	if filter.Since.IsZero() {
		return store.Replay{}, Invalid("since", "is required")
	}
	// A little ahead, for the events of a batch that has just been emitted.
	filter.Until = cmp.Or(filter.Until, s.store.Now().UTC().Add(time.Second))
	var include []store.Status
	for _, name := range input.Include {
		status, err := oneOf("include", store.Status(name), store.Failed, store.Cancelled, store.Succeeded, store.Missed)
		if err != nil {
			return store.Replay{}, err
		}
		if !slices.Contains(include, status) {
			include = append(include, status)
		}
	}
	if input.Include == nil {
		include = []store.Status{store.Failed}
	} else if len(include) == 0 {
		return store.Replay{}, Invalid("include", "is empty: name what to send, or leave it out to send what has failed")
	}
	bulk, err := s.start(ctx, caller, tenant, input.DryRun, func() (store.BulkPlan, error) {
		return s.store.PlanReplay(ctx, e, filter, include, input.DryRun)
	})
	return bulk.Replay(), err
}

// Replay tells how far a replay has come.
func (s *Service) Replay(ctx context.Context, caller Caller, tenant, endpointID, id string) (store.Replay, error) {
	e, err := s.Endpoint(ctx, caller, tenant, endpointID)
	if err != nil {
		return store.Replay{}, err
	}
	bulk, err := s.oneBulk(ctx, store.BulkFilter{Tenant: e.Tenant, EndpointID: e.ID, Action: store.ReplayAll, ID: id}, "replay")
	return bulk.Replay(), err
}

// Replays lists an endpoint's replays.
func (s *Service) Replays(ctx context.Context, caller Caller, tenant, endpointID string, paging store.Paging) (store.Page[store.Replay], error) {
	e, err := s.Endpoint(ctx, caller, tenant, endpointID)
	if err = cmp.Or(err, checkLimit(&paging.Limit)); err != nil {
		return store.Page[store.Replay]{}, err
	}
	found, err := s.store.Bulks(ctx, store.BulkFilter{Tenant: e.Tenant, EndpointID: e.ID, Action: store.ReplayAll}, paging)
	page := store.Page[store.Replay]{Data: []store.Replay{}, NextCursor: found.NextCursor}
	for _, bulk := range found.Data {
		page.Data = append(page.Data, bulk.Replay())
	}
	return page, err
}
