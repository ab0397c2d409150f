package rules

import (
	"time"

	"github.com/ferryhook/ferry/store"
)

const (
	// The most that one lane loads at a time.
	maxLoadCount = 1000
	maxLoadBytes = 2 << 20
	// An endpoint that answers this quickly gets deliveries prefetched, so that its window never waits for the database.
	quickAnswer = 50 * time.Millisecond
	// A batch that is filling up takes new deliveries this often.
	gatherEvery = 25 * time.Millisecond
	// A node can die between committing a delivery and telling the lane, which therefore looks this often unasked.
	recheckEvery = 10 * time.Second
)

// load asks for more deliveries if the lane has room for them and there may be any.
func (l *Lane) load() {
	q, now := &l.queue, l.world.Now
	l.draining = l.unrecorded > 0 && (l.draining || l.breaker.open())
	l.actions.Flush = l.actions.Flush || l.draining
	if q.loading != nil || l.draining || l.waitUntil(latest(l.breaker.PausedUntil, l.blockedUntil, l.nextSend().Add(-quickAnswer))) {
		return
	}
	if !l.waitUntil(q.checkedAt.Add(recheckEvery)) {
		q.checkedAt = now
		q.expectMore()
	}
	l.waitUntil(q.dueAt)
	want := store.Want{Endpoint: l.endpoint.Key, Count: 1, Probe: true}
	if q.needsLoad(now) {
		want.Count, want.Probe = l.shortfall(), l.probesRecent()
	} else if at := l.headProbeAt(); at.IsZero() || l.waitUntil(at) {
		return
	}
	filling := l.endpoint.Batch != nil && len(q.ready) > 0 && !q.backlog
	if want.Count == 0 || filling && l.waitUntil(q.checkedAt.Add(gatherEvery)) {
		return
	}
	if want.Count = min(want.Count, l.roomToLoad()); want.Count <= 0 {
		l.waitForBudget()
		return
	}
	if l.endpoint.Batch == nil { // a batch fetches its data when it leaves
		want.Bytes = min(want.Count*q.usualSize, l.freeBytes()-want.Count*rowBytes, maxLoadBytes)
	}
	l.actions.Load = new(want) // a copy, so that only a step that loads allocates
	q.startLoad(l.actions.Load, l.world)
}

// roomToLoad is how many more deliveries the lane has the bytes for. One that comes without its data costs a query of its own,
// so a healthy lane takes no more than it has room for with their data, and otherwise waits for what it holds to finish.
// That would leave too few requests in flight if payloads are large and answers slow.
func (l *Lane) roomToLoad() int {
	q := &l.queue
	if l.endpoint.Batch == nil && l.healthy() && (q.usualSize <= SmallBody || l.lastDuration < quickAnswer) {
		if whole := l.freeBytes() / (rowBytes + q.usualSize); whole > 0 || len(q.held) > 0 {
			return whole
		}
	}
	return l.freeBytes() / rowBytes
}

// stock is how many deliveries the lane should have ready.
func (l *Lane) stock() int {
	requests, ordered := l.freeSlots(), l.queue.order == store.Ordered
	if l.healthy() && l.unrecorded < maxUnrecorded {
		switch quick := l.lastDuration < quickAnswer; {
		case ordered && quick:
			requests += 32
		case quick:
			requests += 4 * l.window
		case !ordered:
			requests += l.window / 2
		}
	}
	if spacing := l.spacing(); spacing > 0 {
		requests = min(requests, 1+int(2*quickAnswer/spacing))
	}
	return min(requests*l.perRequest(), maxLoadCount)
}

// shortfall is how many deliveries to load. It is zero while a load would add little to what is ready.
func (l *Lane) shortfall() int {
	stock, ready := l.stock(), len(l.queue.ready)
	if ready < l.perRequest() || ready <= stock/2 && l.queue.order != store.Ordered {
		return max(stock-ready, 0)
	}
	return 0
}

func (l *Lane) perRequest() int {
	if l.endpoint.Batch != nil {
		return l.endpoint.Batch.MaxEvents
	}
	return 1
}

// probesRecent makes every other probe a recent delivery, so that a few which always fail cannot starve the rest.
func (l *Lane) probesRecent() bool {
	return l.breaker.open() && l.breaker.RetryableFailures%2 == 1 && l.queue.order == store.Unordered &&
		!l.queue.probeMissed && len(l.queue.held) == 0
}

// headProbeAt is when an ordered lane whose deliveries all wait for a retry tries the first one early,
// so that the untried ones behind it do not wait long for a receiver that has come back. Zero means never.
func (l *Lane) headProbeAt() time.Time {
	if l.queue.order == store.Unordered || l.queue.probeMissed || len(l.queue.held) > 0 {
		return time.Time{}
	}
	return l.breaker.ProbeAt
}

// dropIfStalled drops prefetched deliveries while every request hangs, to free their memory.
func (l *Lane) dropIfStalled() {
	if len(l.queue.ready) > 0 && l.inFlight > 0 && l.freeSlots() == 0 && !l.waitUntil(l.lastActive.Add(slowAnswer)) {
		l.queue.drop()
	}
}

// waitForBudget looks again later; the longer the lane has waited, the less often.
// One with work under way need hardly ask, as each answer and each record brings a step.
func (l *Lane) waitForBudget() {
	least, waited := 5*time.Millisecond, min(l.world.Now.Sub(l.lastActive), time.Second)
	if l.inFlight+l.unrecorded > 0 {
		least = 250 * time.Millisecond
	}
	l.waitUntil(l.world.Now.Add(least + l.jitter(waited/2)))
}
