package lane

import (
	"context"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ferryhook/ferry/delivery/internal/lane/rules"
	"github.com/ferryhook/ferry/store"
)

// lane is one run of an endpoint's rules. Only its job's goroutine touches them; others post to its inbox.
type lane struct {
	node    *node
	key     int64
	first   rules.Claimed // the event that its loop begins with
	started time.Time
	done    chan struct{}
	inbox   inbox

	latestVersion atomic.Int64 // of the endpoint, as far as this node knows
	healthy       atomic.Bool

	rules           *rules.Lane
	target          *Target
	requests, bytes share
	attempts        sync.WaitGroup
}

func newLane(n *node, key int64) *lane {
	return &lane{
		node: n, key: key, started: time.Now(), done: make(chan struct{}), inbox: inbox{filled: make(chan struct{}, 1)},
		rules:    rules.New(rand.New(rand.NewPCG(rand.Uint64(), rand.Uint64()))),
		requests: n.requests.newShare(), bytes: n.bytes.newShare(),
	}
}

// run is the work of the lane's job.
func (l *lane) run(ctx context.Context) {
	n := l.node
	attempts, cancel := context.WithCancel(n.ctx)
	// Should the rules panic, another job starts afresh.
	sleep := store.Sleep{Endpoint: l.key, DueAt: time.Now().Add(time.Second)}
	defer func() {
		cancel()
		l.attempts.Wait()
		l.close(sleep)
	}()

	stay, leave := context.WithTimeout(ctx, maxRun)
	defer leave()
	defer context.AfterFunc(n.stopping, leave)()
	defer context.AfterFunc(n.ctx, leave)()
	defer context.AfterFunc(stay, func() { l.post(rules.Leave{}) })()
	sleep = l.loop(attempts)
}

// loop steps the rules with whatever has happened, and does what they ask.
func (l *lane) loop(ctx context.Context) store.Sleep {
	n := l.node
	for events := []rules.Event{l.first}; ; {
		events = l.inbox.take(events)
		actions := l.step(events)
		clear(events)
		for _, parcel := range actions.Send {
			target := l.target
			l.attempts.Go(func() { l.post(l.attempt(ctx, target, parcel)) })
		}
		for _, r := range actions.Record {
			n.records.Add(record{l, l.target, r})
		}
		if actions.Flush {
			n.records.Hurry()
		}
		if actions.Load != nil {
			n.loads.Add(load{l, l.target.Tenant, actions.Load})
		}
		if actions.Sleep != nil {
			return *actions.Sleep
		}
		if events = events[:0]; actions.Reload {
			events = append(events, l.adopt(nil))
		} else {
			l.inbox.wait(actions.WakeAt)
		}
	}
}

// step tells the rules how much of the node's budgets they may use, and notes how much they do.
func (l *lane) step(events []rules.Event) rules.Actions {
	n, now := l.node, time.Now()
	standing := l.rules.Standing(now)
	actions := l.rules.Step(rules.World{
		Now: now, Requests: l.requests.drawOn(standing), Bytes: l.bytes.drawOn(standing),
		Leased: n.maySend(), Settled: n.lease.Settled(), Crowded: n.LaneCount() > MaxLanes*4/5,
	}, events...)
	requests, bytes := l.rules.Usage()
	l.requests.hold(requests)
	l.bytes.hold(bytes)
	l.healthy.Store(l.rules.Standing(now) == rules.Healthy)
	return actions
}

// adopt makes an endpoint the lane's target. If that is nil, it confirms that this node owns the lane, and reads it.
func (l *lane) adopt(endpoint *store.Endpoint) rules.Claimed {
	if endpoint == nil {
		answer := make(chan *store.Endpoint, 1)
		l.node.claims.Add(claim{l.key, answer})
		endpoint = <-answer
	}
	if endpoint == nil {
		return rules.Claimed{}
	}
	l.learnVersion(endpoint.Version)
	var err error
	if l.target, err = l.node.NewTarget(endpoint); err != nil && !endpoint.Deleted {
		// Ferry's own fault, so it spends no attempt; another node may have the key.
		l.node.complain("cannot deliver to an endpoint", err, "tenant", endpoint.Tenant, "endpoint", endpoint.ID)
	}
	return rules.Claimed{Endpoint: endpoint, Unusable: err != nil}
}

// post reports whether the lane will see the event, or failing that be woken again.
func (l *lane) post(event rules.Event) bool {
	if woken, ok := event.(rules.Woken); ok {
		l.learnVersion(woken.Version) // at once, for the requests that are about to leave
	}
	return l.inbox.put(event)
}

func (l *lane) learnVersion(version int64) {
	for known := l.latestVersion.Load(); known < version && !l.latestVersion.CompareAndSwap(known, version); {
		known = l.latestVersion.Load()
	}
}

// close gives the lane up.
func (l *lane) close(sleep store.Sleep) {
	n, missed := l.node, l.inbox.close()
	l.requests.hold(0)
	l.bytes.hold(0)
	released := make(chan struct{})
	n.releases.Add(release{sleep, released})
	<-released
	n.remove(l)
	if missed && n.ctx.Err() == nil {
		n.wakeAfterSleep(l.key)
	}
}
