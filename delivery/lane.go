package delivery

import (
	"math/rand/v2"
	"sync"
	"time"

	"github.com/ferryhook/ferry/store"
)

const (
	// A lane stays this long after its last request, as waking costs more than many deliveries.
	linger = 10 * time.Second
	// A request starts only this soon after the lane last saw its endpoint unchanged.
	freshFor = 100 * time.Millisecond
	// Outlasts that, even for a load that was 200 ms under way.
	changeWait = 250 * time.Millisecond
	// The window opens by one with each success, so it doubles with each round trip.
	startWindow = 2
	// Bounds what a crash makes a lane send twice, beyond what was in flight.
	maxUnrecorded = 256
	// An endpoint that takes longer to answer draws on the smallest part of the budgets.
	slowAnswer = time.Second
)

// lane delivers to one endpoint. It has one owner among all nodes, so its window, rate, order
// and breaker are local state. Every event changes that state through do, which then starts
// whatever has become possible.
type lane struct {
	node  *node
	key   int64
	born  time.Time
	done  chan struct{}
	sleep store.Sleep // set once closed

	mu       sync.Mutex
	target   *target // nil until the lane is claimed
	health   store.Health
	notifier notifier
	queue    queue

	window, unrecorded int
	requests           share // in flight
	proven             bool  // an attempt has succeeded
	lastDuration       time.Duration
	lastActive         time.Time
	nextSend           time.Time // by the rate limit
	blockedUntil       time.Time // by an ordered retry, a fault of Ferry's own, or to give way
	leaving, closed    bool

	timer        *time.Timer
	alarm, armed time.Time
}

func newLane(n *node, key int64) *lane {
	l := &lane{node: n, key: key, born: time.Now(), done: make(chan struct{}), window: startWindow, lastActive: n.clock.now()}
	l.requests, l.queue.bytes = n.requests.newShare(), n.bytes.newShare()
	l.queue.held, l.queue.usualSize = map[int64]struct{}{}, laneBytes/startWindow
	return l
}

func (l *lane) do(change func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	change()
	if l.target != nil && !l.closed {
		l.advance(l.node.clock.now())
	}
}

// tell gives the lane news of work, and reports whether it is running and so will act on it.
func (l *lane) tell(wake store.Wake) (running bool) {
	l.do(func() {
		if running = l.target != nil && !l.closed; running && !wake.At.IsZero() {
			l.queue.rewind(store.Position{DueAt: wake.At})
			l.queue.outdated = l.queue.outdated || wake.Version > l.target.Version
		}
	})
	return running
}

// adopt starts over with the endpoint as it has just been read.
func (l *lane) adopt(endpoint store.Endpoint) {
	target, err := l.node.newTarget(endpoint)
	l.do(func() {
		if l.target == nil || l.target.Epoch != endpoint.Epoch {
			l.health, l.window = endpoint.Health, startWindow
		}
		l.target, l.blockedUntil = target, time.Time{}
		l.queue.restart()
		l.leaving = l.leaving || endpoint.Deleted
		if err != nil && !endpoint.Deleted {
			// Ferry's own fault, so it spends no attempt; another node may have the key.
			l.node.complain("cannot deliver to an endpoint", err, "tenant", endpoint.Tenant, "endpoint", endpoint.ID)
			l.health.PausedUntil, l.leaving = l.node.clock.now().Add(linger), true
		}
	})
}

// offerToLeave hands the lane over if it has had a good run here and can drain quickly.
func (l *lane) offerToLeave() (accepted bool) {
	l.do(func() {
		accepted = l.target != nil && time.Since(l.born) > 2*linger && l.standing(l.node.clock.now()) == healthy
		l.leaving = l.leaving || accepted
	})
	return accepted
}

func (l *lane) advance(now time.Time) {
	l.alarm = time.Time{}
	stopped := l.leaving || l.health.Disabled != ""
	if !stopped {
		if len(l.queue.ready) > 0 && l.freeSlots() == 0 && l.requests.held > 0 && l.reached(now, l.lastActive.Add(slowAnswer)) {
			l.queue.drop() // a lane that hangs has no use for its stock
		}
		l.launch(now)
		l.refill(now)
	}
	if l.requests.held+l.unrecorded == 0 && !l.queue.loading && (stopped || l.idle(now)) {
		l.close(now)
	} else if !l.alarm.IsZero() && (l.armed.IsZero() || l.alarm.Before(l.armed)) {
		l.armed = l.alarm
		if l.timer == nil {
			l.timer = time.AfterFunc(l.alarm.Sub(now), func() { l.do(func() { l.armed = time.Time{} }) })
		} else {
			l.timer.Reset(l.alarm.Sub(now))
		}
	}
}

// reached reports whether t has come, and otherwise has the lane advance again then.
func (l *lane) reached(now, t time.Time) bool {
	if t.After(now) && (l.alarm.IsZero() || t.Before(l.alarm)) {
		l.alarm = t
	}
	return !t.After(now)
}

// awaitBudget looks again later; the longer the lane has waited, the less often.
func (l *lane) awaitBudget(now time.Time) {
	l.reached(now, now.Add(quickPoll+rand.N(min(now.Sub(l.lastActive).Abs(), time.Second)+1)/2))
}

// nextDue is when the lane can next send something that it knows of; zero if it knows of nothing.
func (l *lane) nextDue(now time.Time) time.Time {
	due := l.queue.next.DueAt
	if len(l.queue.ready) > 0 {
		due = now
	} else if l.queue.next == endOfQueue {
		return time.Time{}
	}
	return latest(due, now, l.health.PausedUntil, l.nextSend, l.blockedUntil)
}

func (l *lane) idle(now time.Time) bool {
	if due := l.nextDue(now); !due.IsZero() && due.Sub(now) < time.Second {
		return false
	}
	// Near River's limit, a lane makes room at once.
	return l.node.laneCount() > maxLanes*4/5 || l.reached(now, l.lastActive.Add(linger))
}

func (l *lane) close(now time.Time) {
	l.closed = true
	l.sleep = store.Sleep{Endpoint: l.key, Epoch: l.target.Epoch, DueAt: l.nextDue(now), PausedUntil: latest(l.health.PausedUntil, l.nextSend)}
	if l.queue.outdated {
		l.sleep.DueAt = now
	}
	l.queue.drop()
	if l.timer != nil {
		l.timer.Stop()
	}
	l.node.releases.Add(l)
}

func (l *lane) standing(now time.Time) standing {
	hanging := l.requests.held > 0 && now.Sub(l.lastActive) > slowAnswer
	switch {
	case l.health.Stumbles > 1 || l.lastDuration > slowAnswer || hanging:
		return troubled
	case !l.proven:
		return unproven
	}
	return healthy
}
