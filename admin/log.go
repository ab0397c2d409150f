package admin

import (
	"cmp"
	"context"
	"strings"
	"time"

	"github.com/ferryhook/ferry/store"
)

// Event returns one event with its data.
func (s *Service) Event(ctx context.Context, caller Caller, tenant, id string) (store.Event, error) {
	if err := caller.May(Read, tenant); err != nil {
		return store.Event{}, err
	}
	event, err := s.engine.Intake().Event(ctx, tenant, id)
	return caller.viewOf(event), err
}

// DeliveryEvent returns the event of a delivery, whose id may have gone to another event since it was erased.
func (s *Service) DeliveryEvent(ctx context.Context, caller Caller, d store.Delivery) (store.Event, error) {
	if err := caller.May(Read, d.Tenant); err != nil {
		return store.Event{}, err
	}
	event, err := s.store.EventOf(ctx, d)
	return caller.viewOf(event), err
}

func (c Caller) viewOf(event store.Event) store.Event {
	if c.tooEarlyFor(event) {
		event.Data = nil
	}
	return event
}

// tooEarlyFor keeps a scheduled event from its tenant until its time.
func (c Caller) tooEarlyFor(event store.Event) bool {
	return c.Scope == Portal && event.DeliverAt != nil && event.DeliverAt.After(time.Now())
}

// EraseEvent drops an event's data, cancels its open deliveries, and frees its id.
func (s *Service) EraseEvent(ctx context.Context, caller Caller, tenant, id string) error {
	if err := caller.May(Administer, tenant); err != nil {
		return err
	}
	erased, err := s.engine.Intake().EraseEvent(ctx, tenant, id, caller.did("event.erased", tenant, id, ""))
	return s.changed(ctx, erased.Owners, err)
}

// DeliveryQuery narrows the delivery log; empty fields do not.
type DeliveryQuery struct {
	EndpointID string `json:"endpoint_id,omitempty" query:"endpoint_id"`
	Status     string `json:"status,omitempty" query:"status" doc:"pending, held, succeeded, failed or cancelled; or undelivered, for pending, held and failed together."`
	EventID    string `json:"event_id,omitempty" query:"event_id"`
	Labels
	Range
}

func (q DeliveryQuery) filter(caller Caller, permission Permission, tenant string) (filter store.DeliveryFilter, err error) {
	filter = store.DeliveryFilter{EndpointID: strings.TrimSpace(q.EndpointID), EventID: strings.TrimSpace(q.EventID), Labels: q.clean()}
	var errs [3]error
	filter.Tenant, errs[0] = caller.Within(permission, tenant)
	filter.Status, errs[1] = oneOf("status", store.Status(q.Status), "", store.Pending, store.Held, store.Succeeded, store.Failed, store.Cancelled, store.Undelivered)
	filter.Since, filter.Until, errs[2] = q.parse()
	return filter, cmp.Or(errs[:]...)
}

// Deliveries lists the deliveries of one tenant, or of all within the caller's reach.
func (s *Service) Deliveries(ctx context.Context, caller Caller, tenant string, q DeliveryQuery, paging store.Paging) (page store.Page[store.Delivery], err error) {
	filter, err := q.filter(caller, Read, tenant)
	if err = cmp.Or(err, checkLimit(&paging.Limit)); err != nil {
		return page, err
	}
	return s.store.Deliveries(ctx, filter, paging)
}

func (s *Service) delivery(ctx context.Context, caller Caller, permission Permission, tenant, id string) (store.Delivery, error) {
	if err := caller.May(permission, tenant); err != nil {
		return store.Delivery{}, err
	}
	return s.store.Delivery(ctx, tenant, id)
}

// Delivery returns one delivery.
func (s *Service) Delivery(ctx context.Context, caller Caller, tenant, id string) (store.Delivery, error) {
	return s.delivery(ctx, caller, Read, tenant, id)
}

// FirstOwed returns the delivery that is next at an endpoint. On an ordered one, all others wait for it.
func (s *Service) FirstOwed(ctx context.Context, caller Caller, tenant, endpointID string) (store.Delivery, error) {
	e, err := s.Endpoint(ctx, caller, tenant, endpointID)
	if err != nil {
		return store.Delivery{}, err
	}
	return s.store.FirstOwed(ctx, e)
}
