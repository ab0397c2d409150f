package lane

import (
	"sync"
	"time"

	"github.com/ferryhook/ferry/delivery/internal/lane/rules"
)

// inbox holds a lane's events until its next step. Unlike a channel, it never makes a sender wait for one lane.
type inbox struct {
	filled  chan struct{}
	alarm   *time.Timer
	alarmAt time.Time

	mu     sync.Mutex
	events []rules.Event
	closed bool
}

// A lane that is this far behind, as while it waits for its job, is offered no more payloads.
const maxOffers = 1000

func (b *inbox) put(event rules.Event) (taken bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.closed {
		return false
	}
	if _, offered := event.(rules.Offered); offered && len(b.events) >= maxOffers {
		event = rules.Woken{}
	}
	b.events = append(b.events, event)
	b.ring()
	return true
}

func (b *inbox) ring() {
	select {
	case b.filled <- struct{}{}:
	default:
	}
}

// wait returns once there may be an event, and by the deadline unless that is zero.
// The alarm is only ever brought forward: a step too many costs less than setting it for each.
func (b *inbox) wait(deadline time.Time) {
	if now := time.Now(); !deadline.IsZero() && (deadline.Before(b.alarmAt) || !b.alarmAt.After(now)) {
		if b.alarmAt = deadline; b.alarm == nil {
			b.alarm = time.AfterFunc(deadline.Sub(now), b.ring)
		} else {
			b.alarm.Reset(deadline.Sub(now))
		}
	}
	<-b.filled
}

// take moves the waiting events to the end of a list.
func (b *inbox) take(events []rules.Event) []rules.Event {
	b.mu.Lock()
	defer b.mu.Unlock()
	events = append(events, b.events...)
	clear(b.events)
	b.events = b.events[:0]
	return events
}

// close refuses further events, and reports whether any were left unread.
func (b *inbox) close() (missed bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.closed = true; b.alarm != nil {
		b.alarm.Stop()
	}
	return len(b.events) > 0
}
