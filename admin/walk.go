package admin

import (
	"cmp"
	"context"
	"time"

	"github.com/ferryhook/ferry/store"
)

// LogWindow asks for part of a tenant's log, in either direction.
type LogWindow struct {
	store.Window
	WithData bool
}

// Entries is part of the log, with the endpoints that it names by their ids.
type Entries struct {
	store.Slice[store.Entry]
	Endpoints map[string]store.Endpoint
}

// EventsIn lists a tenant's events.
func (s *Service) EventsIn(ctx context.Context, caller Caller, filter store.LogFilter, w LogWindow) (Entries, error) {
	return s.entries(ctx, caller, filter, w, func(w store.Window) (store.Slice[store.Entry], error) { return s.store.EventsIn(ctx, filter, w) })
}

// DeliveriesIn lists the wanted ones of an endpoint's deliveries.
func (s *Service) DeliveriesIn(ctx context.Context, caller Caller, e store.Endpoint, filter store.LogFilter, wanted func(store.Delivery) bool, w LogWindow) (Entries, error) {
	filter.Tenant, filter.Endpoint = e.Tenant, e.Key
	return s.entries(ctx, caller, filter, w, func(w store.Window) (store.Slice[store.Entry], error) {
		return s.store.DeliveriesIn(ctx, filter, wanted, w)
	})
}

// DeliveriesOfEvent lists an event's deliveries.
func (s *Service) DeliveriesOfEvent(ctx context.Context, caller Caller, event store.Event, w store.Window) (Entries, error) {
	return s.entries(ctx, caller, store.LogFilter{Tenant: event.Tenant}, LogWindow{Window: w}, func(w store.Window) (store.Slice[store.Entry], error) {
		return s.store.DeliveriesOf(ctx, event, w)
	})
}

// WalkAttempts lists the attempts at an event or an endpoint, which the caller has looked up within the filter's tenant.
func (s *Service) WalkAttempts(ctx context.Context, caller Caller, filter store.AttemptWalk, w LogWindow) (Entries, error) {
	return s.entries(ctx, caller, filter.LogFilter, w, func(w store.Window) (store.Slice[store.Entry], error) {
		return s.store.WalkAttempts(ctx, filter, w)
	})
}

func (s *Service) entries(ctx context.Context, caller Caller, filter store.LogFilter, w LogWindow,
	read func(store.Window) (store.Slice[store.Entry], error)) (entries Entries, err error) {
	if err := cmp.Or(caller.May(Read, filter.Tenant), checkLimit(&w.Limit)); err != nil {
		return entries, err
	}
	if entries.Slice, err = read(w.Window); err == nil && w.WithData {
		entries.Slice, err = s.store.WithData(ctx, entries.Slice)
	}
	var ids []string
	for i, entry := range entries.Items {
		if entries.Items[i].Event = caller.viewOf(entry.Event); entry.Delivery.EndpointID != "" {
			ids = append(ids, entry.Delivery.EndpointID)
		}
	}
	if err == nil {
		entries.Endpoints, err = s.endpointsByID(ctx, caller, ids)
	}
	for id, e := range entries.Endpoints {
		entries.Endpoints[id] = s.shown(caller, e)
	}
	return entries, err
}

// EraseAnswer drops what a receiver answered to one attempt at a delivery.
func (s *Service) EraseAnswer(ctx context.Context, caller Caller, tenant, deliveryID string, number int) error {
	d, err := s.delivery(ctx, caller, Administer, tenant, deliveryID)
	if err != nil {
		return err
	}
	return s.store.EraseAnswer(ctx, d.Key, number, caller.did("answer.erased", tenant, d.ID, ""))
}

// DeliveryCounts counts an endpoint's deliveries of the events of a time range.
func (s *Service) DeliveryCounts(ctx context.Context, caller Caller, e store.Endpoint, within Range) (counts store.DeliveryCounts, err error) {
	since, until, err := within.parse()
	if err = cmp.Or(caller.May(Read, e.Tenant), err); err != nil {
		return counts, err
	}
	err = holding(ctx, s.stats, func() error {
		counts, err = s.store.CountsOf(ctx, e.Key, since, until)
		return err
	})
	return counts, err
}

// ReplaysIn lists the replays within the caller's reach.
func (s *Service) ReplaysIn(ctx context.Context, caller Caller, w store.Window) (store.Slice[store.Bulk], error) {
	tenant, err := caller.Within(Read, "")
	if err = cmp.Or(err, checkLimit(&w.Limit)); err != nil {
		return store.Slice[store.Bulk]{}, err
	}
	return s.store.ReplaysIn(ctx, tenant, w)
}

// Retention is how long finished events are kept.
func (s *Service) Retention() time.Duration { return s.engine.Retention() }
