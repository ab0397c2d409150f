package main

import (
	"net/http"
	"slices"
	"time"
)

// lag is how long a busy machine may take to bring a request, or a hang-up, to a receiver's notice.
const lag = 500 * time.Millisecond

// stray reports whether a request may be one of a node that was frozen beyond its lease. No sender can
// keep those within a limit: what it had open stays open while another node takes the lane, and what
// it had decided to send leaves when it wakes. A receiver cannot tell nodes apart, so this goes by time.
func (v *verdict) stray(a *arrival) bool {
	return slices.ContainsFunc(v.faults, func(f *fault) bool {
		leftOpen := a.at.Before(f.from.Add(lag)) && a.ended.After(f.from.Add(lag))
		sentOnWaking := a.at.After(f.until) && a.at.Before(f.until.Add(lag))
		return f.kind == longFreeze && (leftOpen || sentOnWaking)
	})
}

// checkInFlight demands that, strays aside, the receiver never had more than max_in_flight requests open.
func (v *verdict) checkInFlight(e *endpoint) {
	var open []*arrival
	for _, a := range e.arrivals {
		open = append(slices.DeleteFunc(open, func(o *arrival) bool {
			return !o.ended.After(a.at) || o.abandoned && !o.ended.After(a.at.Add(lag))
		}), a)
		if len(open) <= e.maxInFlight {
			continue
		}
		owned := len(slices.DeleteFunc(slices.Clone(open), v.stray))
		if owned > e.maxInFlight || len(open) > nodeCount*e.maxInFlight {
			v.violate("max_in_flight", "%s had %d requests open, above its %d, at %s", e, len(open), e.maxInFlight, a.at.Format(clock))
		} else {
			v.besideStrays++
		}
	}
}

// checkRate demands that no stretch of time has more requests than the rate allows. Those that start
// evenly spaced can still arrive together, so a stretch also gets max_in_flight, and one for each of its ends.
func (v *verdict) checkRate(e *endpoint) {
	if e.rate == 0 {
		return
	}
	gap := time.Second / time.Duration(e.rate)
	var due time.Time // when the next request would come if all kept to the rate
	for _, a := range e.arrivals {
		switch early := due.Sub(a.at); {
		case early <= 0:
			due = a.at.Add(gap)
		case early <= time.Duration(e.maxInFlight+2)*gap:
			due = due.Add(gap)
		case v.stray(a):
			v.besideStrays++
		default:
			v.violate("rate_per_second", "%s got more than its %d a second, at %s", e, e.rate, a.at.Format(clock))
		}
	}
}

// checkRetryAfter demands silence after a 429. It is exact because such a receiver gets one request at a time.
func (v *verdict) checkRetryAfter(e *endpoint) {
	var throttled *arrival
	for _, a := range e.arrivals {
		switch {
		case throttled == nil || a.at.Sub(throttled.ended) >= retryAfter:
		case v.stray(a) || v.stray(throttled):
			v.besideStrays++
		default:
			v.violate("Retry-After", "%s got a request %s after asking for %s", e, a.at.Sub(throttled.ended), retryAfter)
		}
		if a.status == http.StatusTooManyRequests && !a.abandoned {
			throttled = a
		}
	}
}
