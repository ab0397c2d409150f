package delivery

import (
	"context"
	"time"

	"github.com/ferryhook/ferry/store"
)

const (
	// A round makes about this many deliveries, which bounds how long a new tenant waits for the next.
	roundSize = 4000
	// The least that a tenant gets of a round that it is part of.
	minTurn = 50
	// Transaction ids can repeat after a failover that a pooler hid, so the router looks afresh this often.
	rescanEvery = 30 * time.Second
)

// router turns events into deliveries, taking tenants in turns so that none waits behind another's burst.
type router struct {
	*Engine
	seen      store.Snapshot
	scannedAt time.Time
	waiting   map[string]*store.Unrouted
	turns     []*store.Unrouted
}

func newRouter(e *Engine) *router {
	return &router{Engine: e, waiting: map[string]*store.Unrouted{}}
}

func (r *router) round(ctx context.Context) (found yield, err error) {
	defer func() {
		if err != nil {
			*r = *newRouter(r.Engine)
		}
	}()
	if err := r.discover(ctx); err != nil || len(r.turns) == 0 {
		return nothing, err
	}
	runs := r.plan()
	taken, wakes, err := r.store.Route(ctx, runs)
	if err != nil {
		return nothing, err
	}
	events := r.settle(runs, taken)
	if err := r.wake(ctx, wakes); err != nil {
		return nothing, err
	}
	switch {
	case len(r.turns) > 0:
		return overflow, nil
	case events >= 8:
		return plenty, nil
	}
	return some, nil
}

func (r *router) discover(ctx context.Context) error {
	if len(r.turns) == 0 && time.Since(r.scannedAt) > rescanEvery {
		r.seen, r.scannedAt = store.Beginning, time.Now()
	}
	found, seen, err := r.store.Discover(ctx, r.seen)
	if err != nil {
		return err
	}
	r.seen = seen
	var newcomers []*store.Unrouted
	for _, run := range found {
		if known := r.waiting[run.Tenant]; known != nil {
			known.From, known.To = min(known.From, run.From), max(known.To, run.To)
			known.Count, known.FanOut = known.Count+run.Count, run.FanOut
		} else {
			r.waiting[run.Tenant] = &run
			newcomers = append(newcomers, &run)
		}
	}
	r.turns = append(r.turns, newcomers...)
	return nil
}

// plan fills a round from the tenants whose turn it is.
func (r *router) plan() (runs []store.Unrouted) {
	turn, room := max(roundSize/len(r.turns), minTurn), roundSize
	for _, waiting := range r.turns {
		run, fanOut := *waiting, max(waiting.FanOut, 1)
		run.Count = max(turn/fanOut, 1)
		runs = append(runs, run)
		if room -= min(run.Count, max(waiting.Count, 1)) * fanOut; room <= 0 {
			break
		}
	}
	return runs
}

// settle sends the tenants that have more to the back, and returns how many events were routed.
func (r *router) settle(runs []store.Unrouted, taken map[string]store.Unrouted) (events int) {
	r.turns = r.turns[len(runs):]
	for _, run := range runs {
		got, waiting := taken[run.Tenant], r.waiting[run.Tenant]
		events += got.Count
		if got.Count < run.Count || got.To >= run.To {
			delete(r.waiting, run.Tenant)
			continue
		}
		waiting.From, waiting.Count = got.To+1, waiting.Count-got.Count
		r.turns = append(r.turns, waiting)
	}
	return events
}
