package admin

import (
	"cmp"
	"context"

	"github.com/ferryhook/ferry/store"
)

// Retry asks for one more attempt at a delivery, whatever its status.
func (s *Service) Retry(ctx context.Context, caller Caller, tenant, id string) (store.Delivery, error) {
	return s.makeDue(ctx, caller, tenant, id, func(d store.Delivery) (store.Owners, error) {
		return s.store.Retry(ctx, d.Key, caller.did("delivery.retried", tenant, d.ID, d.Type))
	})
}

// SendNow makes a delivery that has not arrived due now. Unlike Retry, it adds nothing to an attempt that is in flight.
func (s *Service) SendNow(ctx context.Context, caller Caller, tenant, id string) (store.Delivery, error) {
	return s.makeDue(ctx, caller, tenant, id, func(d store.Delivery) (store.Owners, error) {
		e, err := s.store.Endpoint(ctx, tenant, d.EndpointID)
		if err != nil {
			return nil, err
		}
		return s.store.SendNow(ctx, d.Key, e.Batch != nil, caller.did("delivery.retried", tenant, d.ID, d.Type))
	})
}

func (s *Service) makeDue(ctx context.Context, caller Caller, tenant, id string, change func(store.Delivery) (store.Owners, error)) (store.Delivery, error) {
	d, err := s.delivery(ctx, caller, Manage, tenant, id)
	if err != nil {
		return d, err
	}
	event, err := s.store.EventOf(ctx, d)
	if err != nil {
		return d, err
	}
	if caller.tooEarlyFor(event) {
		return d, store.ConflictError("the event is scheduled, and cannot be sent before its time")
	}
	owners, err := change(d)
	if err != nil {
		return d, err
	}
	d, err = s.store.Delivery(ctx, tenant, id) // before the lane hears of it, so that it reads as pending
	return d, s.changed(ctx, owners, err)
}

// RetryEndpoint makes all that waits for an endpoint due now, paced. Scheduled events keep their time.
func (s *Service) RetryEndpoint(ctx context.Context, caller Caller, tenant, id string) (store.Endpoint, error) {
	e, err := s.endpoint(ctx, caller, Manage, tenant, id)
	if err != nil {
		return store.Endpoint{}, err
	}
	if e.TenantBounds.Suspended {
		return store.Endpoint{}, errSuspended
	}
	if e.DisabledReason != nil {
		return store.Endpoint{}, store.ConflictError("the endpoint is disabled; enable it, which also sends all that waits")
	}
	e, owners, err := s.store.RetryEndpoint(ctx, e, caller.did("endpoint.retried", tenant, id, ""))
	return s.shown(caller, e), s.changed(ctx, owners, err)
}

// BlockedSubjects lists up to limit subjects whose first delivery waits for a retry, at an endpoint that is ordered by subject.
func (s *Service) BlockedSubjects(ctx context.Context, caller Caller, tenant, id string, limit int) (store.BlockedSubjects, error) {
	e, err := s.endpoint(ctx, caller, Read, tenant, id)
	if err = cmp.Or(err, checkLimit(&limit)); err != nil {
		return store.BlockedSubjects{}, err
	}
	return s.store.BlockedSubjects(ctx, e, limit)
}

// changed ends a call that has changed what running lanes may hold. Once it returns, none starts a request
// that goes against the change. A part of the change may have committed even if err is set.
func (s *Service) changed(ctx context.Context, owners store.Owners, err error) error {
	return cmp.Or(err, s.engine.Changed(ctx, owners))
}

// Cancel ends a delivery that is still owed.
func (s *Service) Cancel(ctx context.Context, caller Caller, tenant, id string) (store.Delivery, error) {
	d, err := s.delivery(ctx, caller, Manage, tenant, id)
	if err != nil {
		return d, err
	}
	owners, err := s.store.Cancel(ctx, d.Key, caller.did("delivery.cancelled", tenant, d.ID, d.Type))
	if err := s.changed(ctx, owners, err); err != nil {
		return d, err
	}
	if d, err = s.store.Delivery(ctx, tenant, id); err == nil && (d.Status == store.Succeeded || d.Status == store.Failed) && d.Resend != store.Cancelled {
		err = store.ConflictError("the delivery has already " + string(d.Status))
	}
	return d, err
}
