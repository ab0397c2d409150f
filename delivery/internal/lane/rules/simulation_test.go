package rules

import (
	"flag"
	"fmt"
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/ferryhook/ferry/store"
)

var (
	runs      = flag.Uint64("runs", 1000, "how many simulations to run")
	firstSeed = flag.Uint64("seed", 1, "the first simulation's seed")
)

// scenario is one seed's settings, traffic and troubles.
type scenario struct {
	*simulator
	poison           map[int64]bool // events that always get a 500
	status           int            // the receiver's answer during the outage; 0 if there is none
	from, until      time.Time      // the outage
	lastEmit         time.Time
	crashes, unheard bool
}

func pick[T any](s *simulator, choices ...T) T { return choices[s.random.IntN(len(choices))] }

func newScenario(seed uint64) *scenario {
	s := &scenario{simulator: newSimulator(seed, defaults()), poison: map[int64]bool{}}
	sim, settings := s.simulator, &s.endpoint.Settings
	settings.MaxInFlight, settings.RatePerSecond = pick(sim, 1, 3, 32), pick(sim, 0.0, 0, 0, 5, 200)
	settings.Retry.MaxAttempts, settings.DisableAfter.Duration = 8, store.Duration(1000*time.Hour)
	settings.Ordered = pick(sim, true, false, false)
	settings.Batch = pick(sim, nil, nil, &store.BatchPolicy{MaxEvents: 5, MaxWait: store.Duration(200 * time.Millisecond)})
	if !settings.Ordered && settings.Batch == nil {
		settings.OrderedBy = pick(sim, "", "subject")
	}
	s.bytes = pick(sim, SmallBody, 100_000, 16<<20)
	s.crashes, s.unheard = pick(sim, true, false, false, false), pick(sim, true, false, false, false)

	span, slowest := pick(sim, 50*time.Millisecond, 2*time.Second, 2*time.Minute), pick(sim, 2*time.Millisecond, 100*time.Millisecond, 2*time.Second)
	poisoned := settings.Batch == nil && pick(sim, true, false, false)
	for range 1 + s.random.IntN(60) {
		s.after(s.upTo(span), func() {
			news := pick(sim, offered, offered, woken)
			if s.unheard && s.random.IntN(10) == 0 {
				news = unheard
			}
			event := s.emit(pick(sim, "", "a", "a", "b", "c", "d"), pick(sim, 10, 1000, 1000, 50_000), news)
			s.poison[event], s.lastEmit = poisoned && len(s.emitted) < 30 && s.random.IntN(10) == 0, s.now
		})
	}
	for range s.random.IntN(3) {
		s.after(s.upTo(span), func() { s.cancel(1 + s.random.Int64N(int64(len(s.emitted)))) })
		if s.crashes {
			s.after(s.upTo(span), s.crash)
		}
	}

	s.status, s.from = pick(sim, 0, 0, 502, 404, 429), noon.Add(s.upTo(span))
	s.until = s.from.Add(s.upTo(pick(sim, time.Second, 10*time.Minute)))
	s.answer = func(events []int64) (status int, retryAfter, takes time.Duration) {
		switch down := s.status != 0 && s.now.After(s.from) && s.now.Before(s.until); {
		case down && s.status == http.StatusTooManyRequests:
			return s.status, time.Minute, s.upTo(time.Millisecond)
		case down:
			return s.status, 0, s.upTo(time.Millisecond)
		case s.poison[events[0]]:
			return http.StatusInternalServerError, 0, s.upTo(slowest)
		}
		return http.StatusOK, 0, s.upTo(slowest)
	}
	return s
}

func TestSimulatedLanesKeepOrderAndLimitsAndLoseNothing(t *testing.T) {
	const shards = 4
	for shard := range uint64(shards) {
		t.Run(fmt.Sprint(shard), func(t *testing.T) {
			t.Parallel()
			for seed := *firstSeed + shard; seed < *firstSeed+*runs; seed += shards {
				s := newScenario(seed)
				s.runFor(100 * time.Hour)
				s.checkLimits()
				s.checkOrder()
				s.checkEnds()
				s.checkProgress()
				if s.fault != "" {
					t.Fatalf("-seed %d -runs 1: %s", seed, s.fault)
				}
			}
		})
	}
}

// A request starts this long after the lane has launched it, at most.
const launchLag = 30 * time.Millisecond

func (s *scenario) checkLimits() {
	for i, r := range s.requests {
		open, spacing := 1, time.Duration(0)
		if rate := r.settings.RatePerSecond; rate > 0 {
			spacing = time.Duration(float64(time.Second) / rate)
		}
		for j, earlier := range s.requests[:i] {
			if earlier.lane == r.lane && earlier.ended.After(r.at) {
				open++
			}
			if s.crashes {
				continue
			}
			if r.at.Sub(earlier.at) < time.Duration(i-j)*spacing-timerSlack-launchLag {
				s.fail("requests %d to %d came within %s", j, i, r.at.Sub(earlier.at))
			}
			if waited := r.at.Sub(earlier.ended); waited > launchLag && waited < earlier.retryAfter {
				s.fail("request %d came %s after a Retry-After of %s", i, waited, earlier.retryAfter)
			}
		}
		if open > r.settings.MaxInFlight || r.settings.Ordered && open > 1 {
			s.fail("request %d is one of %d at once", i, open)
		}
		if most := max(1, orZero(r.settings.Batch).MaxEvents); len(r.events) > most {
			s.fail("request %d has %d events", i, len(r.events))
		}
	}
}

func orZero[T any](p *T) (value T) {
	if p != nil {
		value = *p
	}
	return value
}

// mustFollow reports whether event a has to be finished before b is sent.
func (s *scenario) mustFollow(a, b int64) bool {
	first, second, order := s.emitted[a], s.emitted[b], s.endpoint.Order()
	related := order == store.Ordered || order == store.BySubject && first.subject != "" && first.subject == second.subject
	return related && first.committed.Before(second.began)
}

// checkOrder demands that once an event has been accepted, none that was to come before it is sent.
func (s *scenario) checkOrder() {
	for i, r := range s.requests {
		for _, earlier := range s.requests[:i] {
			for _, a := range r.events {
				for _, b := range earlier.events {
					if earlier.status == http.StatusOK && s.mustFollow(a, b) && !slices.Contains(r.events, b) && !slices.Contains(earlier.events, a) {
						s.fail("event %d was sent after %d had been accepted", a, b)
					}
					if subject := s.emitted[a].subject; s.endpoint.OrderedBy != "" && subject != "" && subject == s.emitted[b].subject &&
						earlier.lane == r.lane && earlier.ended.After(r.at) {
						s.fail("events %d and %d of one subject were in flight together", b, a)
					}
				}
			}
		}
	}
}

// checkEnds demands that each event has ended as the receiver's answers call for.
func (s *scenario) checkEnds() {
	if len(s.table.rows) > 0 || s.lane != nil {
		s.fail("%d deliveries are still owed, and the lane is %v", len(s.table.rows), s.lane)
		return
	}
	accepted, sent, refusals := map[int64]int{}, map[int64]int{}, 0
	for _, r := range s.requests {
		if r.status == http.StatusNotFound {
			refusals++
		}
		for _, event := range r.events {
			if sent[event]++; r.status == http.StatusOK {
				accepted[event]++
			}
			if at := s.emitted[event].cancelledAt; !at.IsZero() && r.at.After(at) {
				s.fail("event %d was sent after it was cancelled", event)
			}
		}
	}
	// Until five come in a row, a refusal is final. Each slow success from before them can end one such row.
	lone := refusals > 0 && (refusals < breakerThreshold*(1+s.overlapping()) || s.crashes)
	for event, r := range s.table.finished {
		switch most := s.endpoint.Retry.MaxAttempts; {
		case accepted[event] > 1 && !s.crashes:
			s.fail("event %d was accepted %d times", event, accepted[event])
		case r.status == store.Succeeded && accepted[event] == 0:
			s.fail("event %d has succeeded without being accepted", event)
		case r.status == store.Failed && !lone && r.Tries+1 < most:
			s.fail("event %d has failed after %d of its %d scheduled attempts", event, r.Tries+1, most)
		case s.endpoint.Order() == store.Unordered && !s.crashes && sent[event] > 2*most:
			s.fail("event %d was sent %d times", event, sent[event])
		}
	}
}

// overlapping counts the requests that began before the outage and ended within it.
func (s *scenario) overlapping() (count int) {
	for _, r := range s.requests {
		if !r.at.After(s.from) && r.ended.After(s.from) {
			count++
		}
	}
	return count
}

// checkProgress demands that the lane is never quiet for long while an untried event waits.
func (s *scenario) checkProgress() {
	allowed := 500 * time.Millisecond // the rate and a batch's wait
	if s.unheard {
		allowed += recheckEvery + 5*time.Second
	}
	if s.crashes {
		allowed += 8*time.Second + maxProbeGap // the last answers may be forgotten
	}
	tried, last := map[int64]bool{}, &request{status: http.StatusOK}
	pausedUntil, failed := noon, map[string]bool{}
	for _, r := range s.requests {
		quietFrom := latest(last.ended, pausedUntil)
		if last.status != http.StatusOK {
			quietFrom = latest(quietFrom, last.at.Add(maxProbeGap))
		}
		for _, event := range r.events {
			// A subject that is stuck while the endpoint works waits for its own retry.
			e := s.emitted[event]
			stuck := s.endpoint.Order() == store.BySubject && e.subject != "" && failed[e.subject]
			if waited := r.at.Sub(latest(quietFrom, e.committed)); !tried[event] && !stuck && waited > allowed {
				s.fail("the lane was quiet for %s too long while event %d waited", waited, event)
			}
			tried[event], failed[e.subject] = true, r.status != http.StatusOK
		}
		if pausedUntil = latest(pausedUntil, r.ended.Add(r.retryAfter)); r.ended.After(last.ended) {
			last = r
		}
	}
}
