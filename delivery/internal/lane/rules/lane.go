// Package rules decides what one endpoint's lane does next: window, rate, order, batches, retries and breaker.
// It is a state machine without I/O, locks or a clock. Events and the time go into Step, and actions come out.
package rules

import (
	"math/rand/v2"
	"time"

	"github.com/ferryhook/ferry/store"
)

const (
	// The window opens by one with each success, so it doubles with each round trip.
	startWindow = 2
	// Bounds what a crash makes a lane send twice, beyond what was in flight.
	maxUnrecorded = 256
	// An endpoint that takes longer to answer draws on the smallest part of the node's budgets.
	slowAnswer = time.Second
	// The wait after a fault of Ferry's own.
	faultPause = time.Second
)

// Lane is the state of delivery to one endpoint. The lane has one owner among all nodes,
// so limits that hold here hold across nodes.
type Lane struct {
	endpoint *store.Endpoint // replaced on a change, never edited
	random   *rand.Rand
	queue    queue
	breaker  breaker
	notifier Notifier

	window               int
	inFlight, unrecorded int // parcels
	proven               bool
	lastDuration         time.Duration
	lastActive           time.Time
	sentAt               time.Time // the rate limit's last slot
	blockedUntil         time.Time // by a fault of Ferry's own, or to spread out reconnections

	adoptedAt     time.Time
	latestVersion int64 // above the endpoint's while its settings are out of date
	confirmed     bool  // a load has checked the owner and the version since the lane started
	reloading     bool
	draining      bool // no load starts until results from before a change are recorded
	leaving       bool

	// These last for one step.
	world                   World
	requestLimit, byteLimit int
	actions                 Actions
}

// World is what the lane is told of its node at each step.
type World struct {
	Now time.Time
	// Requests and Bytes are how much more of each the lane may take.
	Requests, Bytes int
	// Leased is false while the node cannot be sure that it still owns the lane.
	Leased bool
	// Settled is a position up to which every delivery has been committed or rolled back.
	Settled int64
	// Crowded says that the node is short of workers, so an idle lane should not linger.
	Crowded bool
}

// Actions is what the lane wants done. Each but Flush, Sleep and WakeAt is answered by an event.
type Actions struct {
	Send   []*Parcel
	Record []Record
	Flush  bool // the lane is waiting for its records, or soon will be
	Load   *store.Want
	Reload bool         // read the endpoint again
	Sleep  *store.Sleep // nothing is outstanding; give the lane up and step no more
	WakeAt time.Time    // step again by then, even if nothing happens
}

// New returns a lane whose first event must be Claimed.
func New(random *rand.Rand) *Lane {
	return &Lane{random: random, queue: newQueue()}
}

// Step applies what has happened, and starts whatever has become possible.
func (l *Lane) Step(world World, events ...Event) Actions {
	l.world, l.actions = world, Actions{}
	l.requestLimit, l.byteLimit = l.inFlight+world.Requests, l.queue.bytes+world.Bytes
	for _, event := range events {
		event.apply(l)
	}
	switch {
	case l.leaving || l.reloading:
	case l.outdated():
		l.reloading, l.actions.Reload = true, true
	case l.breaker.Disabled == "":
		l.dropIfStalled()
		l.launch()
		l.load()
	}
	l.sleepIfDone()
	return l.actions
}

// Usage is what the lane holds of the node's budgets.
func (l *Lane) Usage() (requests, bytes int) { return l.inFlight, l.queue.bytes }

// Standing is how an endpoint has been answering. It chooses the part of the node's budgets that the lane draws on.
type Standing int

// The standings.
const (
	Troubled Standing = iota // slow or failing
	Unproven
	Healthy
)

// Standing judges the endpoint by its latest answers.
func (l *Lane) Standing(now time.Time) Standing {
	hanging := l.inFlight > 0 && now.Sub(l.lastActive) > slowAnswer
	switch {
	case l.breaker.RetryableFailures > 1 || l.lastDuration > slowAnswer || hanging:
		return Troubled
	case !l.proven:
		return Unproven
	}
	return Healthy
}

func (l *Lane) healthy() bool { return l.Standing(l.world.Now) == Healthy }

func (l *Lane) freeBytes() int { return l.byteLimit - l.queue.bytes }

func (l *Lane) outdated() bool { return l.latestVersion > l.endpoint.Version }

// waitUntil reports whether t is still to come, and if so asks for a step at that time.
func (l *Lane) waitUntil(t time.Time) (waiting bool) {
	if waiting = t.After(l.world.Now); waiting {
		l.actions.WakeAt = earliest(l.actions.WakeAt, t)
	}
	return waiting
}

// jitter is a random duration of up to most.
func (l *Lane) jitter(most time.Duration) time.Duration {
	return time.Duration(l.random.Int64N(int64(most) + 1))
}

// earliest treats the zero time as never.
func earliest(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}

func latest(times ...time.Time) (last time.Time) {
	for _, t := range times {
		if t.After(last) {
			last = t
		}
	}
	return last
}
