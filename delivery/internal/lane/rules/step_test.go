package rules

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/ferryhook/ferry/delivery/internal/send"
	"github.com/ferryhook/ferry/store"
)

// script steps a lane by hand.
type script struct {
	*Lane
	t        *testing.T
	world    World
	inFlight []*Parcel
	last     Actions
}

// newScript returns a lane that has been claimed at noon, and has loaded owed.
func newScript(t *testing.T, settings store.Settings, health store.Health, owed ...*store.Owed) *script {
	s := &script{Lane: New(rand.New(rand.NewPCG(1, 1))), t: t, world: World{Now: noon, Requests: 100, Bytes: 16 << 20, Leased: true}}
	s.step(Claimed{Endpoint: &store.Endpoint{Key: 1, Version: 1, Epoch: 1, Settings: settings, Health: health}})
	s.step(Loaded{Owed: owed})
	return s
}

func (s *script) step(events ...Event) Actions {
	s.last = s.Step(s.world, events...)
	s.inFlight = append(s.inFlight, s.last.Send...)
	return s.last
}

// answer ends the oldest request in flight.
func (s *script) answer(outcome send.Outcome) Record {
	s.t.Helper()
	if len(s.inFlight) == 0 {
		s.t.Fatal("no request is in flight")
	}
	parcel := s.inFlight[0]
	s.inFlight = s.inFlight[1:]
	return s.step(Attempted{Parcel: parcel, Sent: parcel.Items, Outcome: outcome}).Record[0]
}

func status(code int) send.Outcome { return send.Answered(code, nil, noon) }

func deliveries(count, size int) (all []*store.Owed) {
	for n := range int64(count) {
		all = append(all, &store.Owed{Event: n + 1, Position: n + 1, DueAt: noon, Size: size, Data: payload[:size]})
	}
	return all
}

func with(change func(*store.Settings)) store.Settings {
	settings := defaults()
	change(&settings)
	return settings
}

func TestTheWindow(t *testing.T) {
	for name, c := range map[string]struct {
		settings store.Settings
		answers  []int
		inFlight int
	}{
		"starts at two":               {defaults(), nil, 2},
		"opens by one each success":   {defaults(), []int{200, 200, 200}, 5},
		"stops at max_in_flight":      {with(func(s *store.Settings) { s.MaxInFlight = 3 }), []int{200, 200, 200}, 3},
		"halves on overload":          {defaults(), []int{200, 200, 503, 400, 400}, 2},
		"stays on other failures":     {defaults(), []int{200, 200, 500}, 4},
		"waits for an ordered record": {with(func(s *store.Settings) { s.Ordered = true }), []int{200}, 0},
		"shuts with the breaker":      {defaults(), []int{500, 500, 500, 500, 500, 500}, 0},
	} {
		s := newScript(t, c.settings, store.Health{}, deliveries(20, 1)...)
		for _, code := range c.answers {
			s.answer(status(code))
		}
		if len(s.inFlight) != c.inFlight {
			t.Errorf("%s: %d in flight, want %d", name, len(s.inFlight), c.inFlight)
		}
	}
}

func TestWhenABatchLeaves(t *testing.T) {
	settings := with(func(s *store.Settings) {
		s.Batch = &store.BatchPolicy{MaxEvents: 3, MaxWait: store.Duration(time.Second)}
	})
	for name, c := range map[string]struct {
		owed    []*store.Owed
		after   time.Duration
		members int
	}{
		"not before it is full":                       {deliveries(2, 1), 999 * time.Millisecond, 0},
		"when it is full":                             {deliveries(4, 1), 0, 3},
		"when it has waited":                          {deliveries(2, 1), time.Second, 2},
		"when no more data fits":                      {deliveries(3, 400_000), 0, 2},
		"when asked for by hand":                      {[]*store.Owed{{Event: 1, Requested: 1}}, 0, 1},
		"at once if it is sealed":                     {[]*store.Owed{{Event: 1, Batch: "b"}, {Event: 2, Batch: "b"}}, 0, 1},
		"although the clock that queued it was ahead": {[]*store.Owed{{Event: 1, DueAt: noon.Add(time.Hour)}}, time.Second, 1},
	} {
		s, members := newScript(t, settings, store.Health{}, c.owed...), 0
		s.world.Now = noon.Add(c.after)
		s.step()
		for _, parcel := range s.inFlight {
			members += len(parcel.Items)
		}
		if members != c.members {
			t.Errorf("%s: %d members left, want %d", name, members, c.members)
		}
	}
}

func TestWhichOffersAreSentWithoutALoad(t *testing.T) {
	later := noon.Add(time.Millisecond)
	for name, c := range map[string]struct {
		settings store.Settings
		before   []Event
		owed     store.Owed
		since    time.Time
		taken    bool
	}{
		"a fresh one":                           {defaults(), nil, store.Owed{Position: 2}, later, true},
		"not one that a load may have found":    {defaults(), nil, store.Owed{Position: 1}, later, false},
		"not one from before the last change":   {defaults(), nil, store.Owed{Position: 2}, noon, false},
		"not a scheduled one":                   {defaults(), nil, store.Owed{Position: 2, Waiting: true}, later, false},
		"not ahead of another node's":           {defaults(), []Event{Woken{}}, store.Owed{Position: 2}, later, false},
		"not one that the node has no room for": {defaults(), nil, store.Owed{Position: 2, Size: 17 << 20}, later, false},
		"none on an ordered lane":               {with(func(s *store.Settings) { s.Ordered = true }), nil, store.Owed{Position: 2}, later, false},
	} {
		s := newScript(t, c.settings, store.Health{}, deliveries(1, 1)...)
		s.step(Recorded{Parcel: s.answer(status(200)).Parcel})
		c.owed.Event, s.world.Now = 2, later
		actions := s.step(append(c.before, Offered{Owed: &c.owed, Since: c.since})...)
		if sent, loads := len(actions.Send) == 1, actions.Load != nil; sent != c.taken || loads == c.taken {
			t.Errorf("%s: sent is %t and loads is %t", name, sent, loads)
		}
	}
}

func TestOnlyAHealthyEndpointsLargeBodyStaysInMemory(t *testing.T) {
	const size = 100_000
	s := newScript(t, defaults(), store.Health{}, deliveries(3, size)...)
	if first := s.inFlight[0]; first.InMemory != SmallBody || first.Items[0].Data != nil {
		t.Errorf("before any success, %d bytes may stay", first.InMemory)
	}
	s.answer(status(200))
	if third := s.inFlight[1]; third.InMemory < size || third.Items[0].Data == nil {
		t.Errorf("after a success, %d bytes may stay", third.InMemory)
	}
}

func TestNothingStartsWithoutTheLease(t *testing.T) {
	s := newScript(t, defaults(), store.Health{}, deliveries(3, 1)...)
	s.world.Leased = false
	if s.answer(status(200)); len(s.last.Send) > 0 || s.last.WakeAt.IsZero() {
		t.Fatalf("without the lease: %+v", s.last)
	}
	s.world.Leased = true
	if actions := s.step(); len(actions.Send) != 1 {
		t.Errorf("with it again: %+v", actions)
	}
}

func TestAnIdleLaneSleepsUntilItsNextRetry(t *testing.T) {
	s, retryAt := newScript(t, defaults(), store.Health{}, deliveries(1, 1)...), noon.Add(time.Hour)
	if actions := s.step(Recorded{Parcel: s.answer(status(500)).Parcel, DueAt: retryAt}); actions.Sleep != nil {
		t.Fatal("it did not linger")
	}
	s.world.Now = noon.Add(linger)
	s.step()
	if sleep := s.step(Loaded{DueAt: retryAt}).Sleep; sleep == nil || !sleep.DueAt.Equal(retryAt) {
		t.Errorf("it sleeps as %+v", sleep)
	}
}

func TestAHealthyLaneThatIsShortOfMemoryLoadsOnlyWhatFitsWithItsData(t *testing.T) {
	s := newScript(t, defaults(), store.Health{}, deliveries(1, 1000)...)
	s.answer(status(200))
	s.world.Bytes = 5000
	want := s.step(Woken{}).Load
	if want == nil || want.Count == 0 || want.Bytes < want.Count*1000 {
		t.Errorf("it asked for %+v", want)
	}
}
