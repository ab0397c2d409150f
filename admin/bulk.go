package admin

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/ferryhook/ferry/store"
)

// BulkFilter is the delivery log's filter. Without a tenant, it spans all within the caller's reach.
type BulkFilter struct {
	Tenant string `json:"tenant,omitempty" query:"tenant" example:"acme"`
	DeliveryQuery
}

// BulkInput asks for an action on all that a filter of the log selects.
type BulkInput struct {
	Action string      `json:"action" enum:"retry,cancel"`
	Filter *BulkFilter `json:"filter" doc:"{} selects every delivery."`
	DryRun bool        `json:"dry_run,omitempty" doc:"Only count."`
}

// StartBulk counts the deliveries that a filter selects, and retries or cancels them in the background.
func (s *Service) StartBulk(ctx context.Context, caller Caller, input BulkInput) (store.Bulk, error) {
	chosen := cmp.Or(input.Filter, &BulkFilter{})
	filter, err := chosen.filter(caller, Manage, chosen.Tenant)
	action, badAction := oneOf("action", store.Action(input.Action), store.RetryAll, store.CancelAll)
	if err = cmp.Or(err, badAction); err != nil {
		return store.Bulk{}, err
	}
	if input.Filter == nil {
		return store.Bulk{}, Invalid("filter", "is required; {} selects every delivery")
	}
	e, err := s.filteredEndpoint(ctx, filter.Tenant, filter.EndpointID)
	if err != nil {
		return store.Bulk{}, err
	}
	filter.Tenant = e.Tenant // so that the action is listed under it
	return s.start(ctx, caller, filter.Tenant, input.DryRun, func() (store.BulkPlan, error) {
		return s.store.PlanBulk(ctx, action, filter, filter.Statuses())
	})
}

// start counts and stores an action, a few at a time however many are asked for, and gives it a job.
func (s *Service) start(ctx context.Context, caller Caller, tenant string, dryRun bool, count func() (store.BulkPlan, error)) (store.Bulk, error) {
	leave, err := s.counts.Take(ctx, tenant, 1)
	if err != nil {
		return store.Bulk{}, ErrOverloaded
	}
	defer leave()
	plan, err := count()
	if err != nil || dryRun {
		return plan.Bulk, err
	}
	var record store.AuditRecord
	if plan.Action == store.ReplayAll {
		plan.ID = store.NewID("rpl")
		record = caller.did("endpoint.replayed", tenant, plan.Filter.EndpointID, plan.ID)
	} else {
		plan.ID = store.NewID("blk")
		record = caller.did("bulk."+string(plan.Action), tenant, plan.ID, fmt.Sprint(*plan.Matched, " matched"))
	}
	bulk, err := s.store.CreateBulk(ctx, plan, record)
	if err == nil && bulk.FinishedAt == nil {
		_ = s.engine.StartBulk(ctx, bulk.ID) // failing that, the sweep starts it
	}
	return bulk, err
}

// Bulk tells how far an action has come, and what has arrived. A replay is one too.
func (s *Service) Bulk(ctx context.Context, caller Caller, id string) (store.Bulk, error) {
	tenant, err := caller.Within(Read, "")
	if err != nil {
		return store.Bulk{}, err
	}
	return s.oneBulk(ctx, store.BulkFilter{Tenant: tenant, ID: strings.TrimSpace(id)}, "bulk action")
}

func (s *Service) oneBulk(ctx context.Context, filter store.BulkFilter, what store.NotFoundError) (store.Bulk, error) {
	found, err := s.store.Bulks(ctx, filter, store.Paging{Limit: 1})
	if err != nil || filter.ID == "" || len(found.Data) == 0 {
		return store.Bulk{}, cmp.Or(err, error(what))
	}
	return found.Data[0], nil
}

// Bulks lists the actions of one tenant or endpoint, or all within the caller's reach.
func (s *Service) Bulks(ctx context.Context, caller Caller, tenant, endpointID string, paging store.Paging) (store.Page[store.Bulk], error) {
	tenant, err := caller.Within(Read, tenant)
	if err = cmp.Or(err, checkLimit(&paging.Limit)); err != nil {
		return store.Page[store.Bulk]{}, err
	}
	return s.store.Bulks(ctx, store.BulkFilter{Tenant: tenant, EndpointID: strings.TrimSpace(endpointID)}, paging)
}

// StopBulk keeps an action from queueing or cancelling more. It undoes nothing.
func (s *Service) StopBulk(ctx context.Context, caller Caller, id string) (store.Bulk, error) {
	if _, err := caller.Within(Manage, ""); err != nil {
		return store.Bulk{}, err
	}
	bulk, err := s.Bulk(ctx, caller, id)
	if err != nil || bulk.Status == "stopped" {
		return bulk, err
	}
	if bulk.QueuedAt != nil {
		return bulk, store.ConflictError("the action has nothing left to queue; to end what still waits, cancel those deliveries")
	}
	if err := s.store.StopBulk(ctx, bulk.Key, caller.did("bulk.stopped", bulk.Filter.Tenant, bulk.ID, "")); err != nil {
		return bulk, err
	}
	return s.Bulk(ctx, caller, id)
}

// ResendEvent sends an event again to every endpoint that has a delivery of it.
func (s *Service) ResendEvent(ctx context.Context, caller Caller, tenant, id string) (store.Bulk, error) {
	if err := caller.May(Manage, tenant); err != nil {
		return store.Bulk{}, err
	}
	event, err := s.Event(ctx, caller, tenant, id)
	switch {
	case err != nil:
		return store.Bulk{}, err
	case event.Erased:
		return store.Bulk{}, store.ConflictError("the event's data has been erased, so it cannot be sent again")
	}
	return s.StartBulk(ctx, caller, BulkInput{Action: string(store.RetryAll), Filter: &BulkFilter{tenant, DeliveriesOf(event)}})
}
