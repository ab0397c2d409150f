package rules

import (
	"time"

	"github.com/ferryhook/ferry/delivery/internal/send"
	"github.com/ferryhook/ferry/store"
)

// Event is something that has happened to a lane.
type Event interface{ apply(*Lane) }

// Claimed brings the endpoint as it has just been read: at the start, and in answer to Reload.
type Claimed struct {
	Endpoint *store.Endpoint // nil if it could not be read again
	Unusable bool            // this node cannot send to it, as when it lacks the key
}

// Woken says that the database may have new deliveries for the lane, or a new version of its endpoint.
type Woken struct{ Version int64 }

// Offered hands over a delivery that this node has just committed, which saves loading it.
type Offered struct {
	Owed  *store.Owed
	Since time.Time // a moment before its transaction began
}

// Loaded answers Load.
type Loaded struct {
	store.Loaded
	Failed bool
}

// Attempted answers Send.
type Attempted struct {
	Parcel  *Parcel
	Unsent  []Unsent
	Sent    []*store.Owed // the members of the request; none if no request was made
	Outcome send.Outcome
	// Panicked means that the outcome stands for a bug of Ferry's. It costs an attempt, so that
	// the delivery cannot loop, and says nothing about the endpoint.
	Panicked bool
}

// Unsent is a delivery that cannot be rendered or that the filter does not want.
type Unsent struct {
	Owed   *store.Owed
	Reason error
}

// Abandoned answers Send if the parcel did not reach the receiver and spent no attempt.
type Abandoned struct {
	Parcel *Parcel
	Fault  bool // Ferry's own; otherwise the parcel was withdrawn
}

// Recorded answers Record.
type Recorded struct {
	Parcel *Parcel
	DueAt  time.Time // of the first delivery that the commit left owed to this endpoint; zero if none
	Failed bool
}

// Leave asks the lane to finish what is in flight and sleep.
type Leave struct{}

func (e Claimed) apply(l *Lane) {
	now := l.world.Now
	l.reloading = false
	if e.Endpoint == nil {
		l.leaving = true
		return
	}
	if l.endpoint == nil {
		l.lastActive, l.sentAt = now, e.Endpoint.SentAt
	}
	// Within an epoch, the lane's own view of health is newer than the stored one.
	if l.endpoint == nil || l.endpoint.Epoch != e.Endpoint.Epoch {
		l.breaker, l.window = newBreaker(e.Endpoint), startWindow
	}
	l.endpoint, l.adoptedAt, l.blockedUntil, l.draining = e.Endpoint, now, time.Time{}, true
	l.queue.order = e.Endpoint.Order()
	l.queue.restart()
	l.leaving = l.leaving || e.Endpoint.Deleted || e.Unusable
	if e.Unusable {
		l.breaker.PausedUntil = latest(l.breaker.PausedUntil, now.Add(linger))
	}
}

func (e Woken) apply(l *Lane) {
	l.latestVersion = max(l.latestVersion, e.Version)
	l.queue.expectMore()
}

func (e Offered) apply(l *Lane) {
	if _, held := l.queue.held[e.Owed.Event]; held {
		return
	}
	switch {
	case l.canTake(e):
		l.queue.add(e.Owed, l.world.Now, l.endpoint.Batch == nil)
	case l.queue.order == store.BySubject:
		l.queue.expectSubject(e.Owed.Subject)
	default:
		l.queue.expectMore()
	}
}

// canTake reports whether an offered delivery can be queued as it is. If not, a load will find it.
func (l *Lane) canTake(e Offered) bool {
	q := &l.queue
	switch {
	case l.queue.order != store.Unordered, e.Owed.Waiting:
		return false
	case !l.confirmed:
		return false // the endpoint may have changed between the claim and the lane's start
	case !e.Since.After(l.adoptedAt):
		return false // an earlier owner may have sent it, or the last change may have cancelled it
	case e.Owed.Position <= q.highestLoaded:
		return false // a load may have found it first
	case q.backlog, q.needsLoad(l.world.Now), l.breaker.open():
		return false // it would overtake others
	}
	return len(q.ready) < l.stock() && rowBytes+e.Owed.Size <= l.freeBytes()
}

func (e Loaded) apply(l *Lane) {
	if e.Failed {
		l.queue.failLoad()
		l.blockedUntil = l.world.Now.Add(faultPause)
		return
	}
	// What a change has made due must not leave before the lane knows of the change, or its answer would count for nothing.
	l.latestVersion = max(l.latestVersion, e.Version)
	l.confirmed, l.leaving = true, l.leaving || e.Disowned
	l.queue.finishLoad(e.Loaded, l.world.Now)
}

func (e Abandoned) apply(l *Lane) {
	l.inFlight--
	l.refundRate(e.Parcel)
	l.giveBack(e.Parcel, e.Fault)
}

func (e Recorded) apply(l *Lane) {
	l.unrecorded--
	if e.Failed {
		l.giveBack(e.Parcel, true)
		return
	}
	p, q := e.Parcel, &l.queue
	q.forget(p)
	q.dueAt = earliest(q.dueAt, e.DueAt)
	switch stillOwed := !e.DueAt.IsZero(); {
	case p.restarts || p.endpoint != l.endpoint:
		q.restart()
	case stillOwed && l.queue.order == store.Ordered:
		q.rewind(p.position)
		q.drop() // what was loaded behind it must wait
	case stillOwed:
		q.rewind(p.position)
	}
	// What was behind it may go now.
	if p.headProbe {
		q.expectMore()
	} else if q.order == store.BySubject && p.subject != "" {
		q.expectSubject(p.subject)
	}
}

// giveBack leaves a parcel owed as it was, to be loaded again.
func (l *Lane) giveBack(p *Parcel, fault bool) {
	l.queue.forget(p)
	l.queue.restart()
	if fault {
		l.blockedUntil = l.world.Now.Add(faultPause)
	}
}

func (Leave) apply(l *Lane) { l.leaving = true }
