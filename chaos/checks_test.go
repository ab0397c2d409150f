package main

import (
	"errors"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"
)

func TestEachCheckCatchesItsViolationAndNothingElse(t *testing.T) {
	t.Parallel()
	began := time.Now()
	at := func(ms int) time.Time { return began.Add(time.Duration(ms) * time.Millisecond) }
	// request carries the events that the letters name, and is open from and until so many milliseconds.
	request := func(id, letters string, status, from, until int) *arrival {
		a := &arrival{id: id, status: status, at: at(from), ended: at(until)}
		copy(a.body[:], letters)
		for letter := range strings.SplitSeq(letters, "") {
			a.events = append(a.events, event{ID: letter})
		}
		return a
	}
	ok := func(id string, from int) *arrival { return request(id, id, http.StatusOK, from, from+1) }
	forged, altered := ok("b", 10), ok("b", 10)
	forged.flaw, altered.events[0].Data = errors.New("no signature matches"), []byte("2")
	succeeded := func(id string, answers ...int) entry { return entry{id, "succeeded", answers, len(answers)} }
	freeze := func(kind faultKind) []*fault { return []*fault{{kind: kind, from: at(100), until: at(14_000)}} }
	leftOpen := []*arrival{request("a", "a", hang, 0, 14_000), ok("a", 12_000), ok("b", 12_010)}

	for name, c := range map[string]struct {
		ordered     bool
		batch, rate int
		arrivals    []*arrival
		faults      []*fault
		log         []entry
		want        string
		wantCounted int
	}{
		"a duplicate":      {ordered: true, arrivals: []*arrival{ok("a", 0), ok("b", 10), ok("a", 20)}},
		"never accepted":   {arrivals: []*arrival{ok("a", 0), request("b", "b", 500, 10, 11)}, want: lost},
		"rolled back":      {arrivals: []*arrival{ok("a", 0), ok("b", 10), ok("x", 20)}, want: "unwanted"},
		"forged":           {arrivals: []*arrival{ok("a", 0), forged}, want: "signature"},
		"altered":          {arrivals: []*arrival{ok("a", 0), altered, ok("b", 20)}, want: "content"},
		"overtaken retry":  {ordered: true, arrivals: []*arrival{request("a", "a", 500, 0, 1), ok("b", 10), ok("a", 20)}, want: "order"},
		"shuffled batch":   {ordered: true, batch: 2, arrivals: []*arrival{request("1", "ba", 200, 0, 1)}, want: "order"},
		"oversized batch":  {batch: 1, arrivals: []*arrival{request("1", "ab", 200, 0, 1)}, want: "batch"},
		"grown batch":      {batch: 2, arrivals: []*arrival{request("1", "a", 500, 0, 1), request("1", "ab", 200, 10, 11)}, want: "retry"},
		"renamed batch":    {batch: 2, arrivals: []*arrival{request("1", "ab", 500, 0, 1), request("2", "ab", 200, 10, 11)}, want: "retry"},
		"overlap":          {arrivals: leftOpen, want: "max_in_flight"},
		"short freeze":     {arrivals: leftOpen, faults: freeze(shortFreeze), want: "max_in_flight"},
		"long freeze":      {arrivals: leftOpen, faults: freeze(longFreeze), wantCounted: 2},
		"heir over limit":  {arrivals: []*arrival{request("a", "a", 200, 12_000, 12_020), ok("b", 12_010)}, faults: freeze(longFreeze), want: "max_in_flight"},
		"too fast":         {rate: 1, arrivals: []*arrival{ok("a", 0), ok("b", 10), ok("b", 20), ok("b", 30), ok("b", 40)}, want: "rate_per_second"},
		"impatient":        {arrivals: []*arrival{request("a", "a", 429, 0, 1), ok("b", 900), ok("a", 2000)}, want: "Retry-After"},
		"true log":         {arrivals: []*arrival{ok("a", 0), ok("b", 10)}, log: []entry{succeeded("a", 0, 200), succeeded("b", 200)}},
		"unlogged":         {arrivals: []*arrival{ok("a", 0), ok("b", 10)}, log: []entry{succeeded("a", 200)}, want: "log"},
		"invented attempt": {arrivals: []*arrival{ok("a", 0), ok("b", 10)}, log: []entry{succeeded("a", 500, 200), succeeded("b", 200)}, want: "log"},
		"logged twice":     {arrivals: []*arrival{ok("a", 0), ok("b", 10), ok("a", 20)}, log: []entry{succeeded("a", 200, 200), succeeded("b", 200)}, want: "log"},
	} {
		e := &endpoint{maxInFlight: 1, ordered: c.ordered, batch: c.batch, rate: c.rate, arrivals: c.arrivals,
			tenant: &tenant{events: []*event{{ID: "a", committedAt: began}, {ID: "x"}, {ID: "b", committedAt: began}}}}
		v := newVerdict(c.faults)
		v.checkReceiver(e)
		if c.log != nil {
			v.checkLog(e, c.log)
		}
		if got := strings.Join(slices.Sorted(maps.Keys(v.violations)), ", "); got != c.want || v.besideStrays != c.wantCounted {
			t.Errorf("%s: found %q and counted %d, want %q and %d", name, v.violations, v.besideStrays, c.want, c.wantCounted)
		}
	}
}

func TestAStallIsTheTimeOwedWithoutAnyRequest(t *testing.T) {
	t.Parallel()
	began := time.Now()
	at := func(seconds time.Duration) time.Time { return began.Add(seconds * time.Second) }
	accept := func(id string, seconds time.Duration) *arrival {
		return &arrival{events: []event{{ID: id}}, status: http.StatusOK, at: at(seconds)}
	}
	// Nothing is owed from 1 s to 20 s, or after 28 s. A duplicate ends the stall at 27 s.
	e := &endpoint{arrivals: []*arrival{accept("a", 1), accept("a", 27), accept("b", 28), accept("b", 60)},
		tenant: &tenant{events: []*event{{ID: "b", committedAt: at(20)}, {ID: "a", committedAt: at(0)}}}}
	v := newVerdict(nil)
	if v.noteStall(e); v.stall != 7*time.Second || !v.stalledFrom.Equal(at(20)) {
		t.Errorf("it found %s from %s on, want 7s from 20s on", v.stall, v.stalledFrom.Sub(began))
	}
}
