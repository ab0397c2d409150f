package rules

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"time"

	"github.com/ferryhook/ferry/delivery/internal/send"
	"github.com/ferryhook/ferry/store"
)

var noon = time.Date(2027, 1, 2, 12, 0, 0, 0, time.UTC)

func defaults() store.Settings {
	return store.Settings{
		MaxInFlight: 32, Timeout: store.Duration(15 * time.Second),
		Retry:        store.RetryPolicy{Initial: store.Duration(5 * time.Second), Multiplier: 3, MaxInterval: store.Duration(24 * time.Hour), MaxAttempts: 13},
		DisableAfter: store.DisablePolicy{Failures: 20, Duration: store.Duration(24 * time.Hour)},
	}
}

// simulator runs a lane in simulated time, between a table and a receiver. Every call takes a random while,
// and commits come out of order.
type simulator struct {
	random *rand.Rand
	now    time.Time
	agenda []step // by time

	table    table
	endpoint store.Endpoint // as stored
	open     map[int64]bool // positions not yet committed
	asleep   store.Sleep

	lane       *Lane // nil while it sleeps
	alarm      time.Time
	lastRecord time.Time
	bytes      int // the node's budget

	// answer is the receiver. It gives a status, a Retry-After and how long it takes.
	answer   func(events []int64) (status int, retryAfter, takes time.Duration)
	requests []*request
	emitted  []*emitted // by event, from 1
	loads    int
	fault    string // the first thing that the lane did wrong
}

type step struct {
	at time.Time
	do func()
}

type request struct {
	events     []int64
	batch      string
	at, ended  time.Time
	status     int
	retryAfter time.Duration
	lane       *Lane
	settings   store.Settings
}

type emitted struct {
	subject          string
	began, committed time.Time
	cancelledAt      time.Time
}

func newSimulator(seed uint64, settings store.Settings) *simulator {
	s := &simulator{
		random: rand.New(rand.NewPCG(seed, 1)), now: noon, table: table{finished: map[int64]*row{}}, open: map[int64]bool{},
		endpoint: store.Endpoint{Key: 1, Version: 1, Epoch: 1, Settings: settings}, bytes: 16 << 20, emitted: []*emitted{nil},
	}
	s.answer = func([]int64) (int, time.Duration, time.Duration) {
		return http.StatusOK, 0, s.upTo(20 * time.Millisecond)
	}
	return s
}

func (s *simulator) upTo(most time.Duration) time.Duration {
	return 1 + time.Duration(s.random.Int64N(int64(most)))
}

func (s *simulator) at(t time.Time, do func()) {
	i, _ := slices.BinarySearchFunc(s.agenda, t, func(queued step, t time.Time) int {
		if queued.at.After(t) {
			return 1
		}
		return -1
	})
	s.agenda = slices.Insert(s.agenda, i, step{t, do})
}

func (s *simulator) after(d time.Duration, do func()) { s.at(s.now.Add(d), do) }

// soon is the time that a database call takes one way, which is now and then long.
func (s *simulator) soon(do func()) {
	if s.random.IntN(20) == 0 {
		s.after(s.upTo(30*time.Millisecond), do)
	} else {
		s.after(s.upTo(time.Millisecond), do)
	}
}

// runFor stops early if nothing is left to happen.
func (s *simulator) runFor(d time.Duration) {
	end := s.now.Add(d)
	for steps := 0; len(s.agenda) > 0 && !s.agenda[0].at.After(end) && s.fault == ""; steps++ {
		next := s.agenda[0]
		s.agenda, s.now = s.agenda[1:], latest(s.now, next.at)
		if next.do(); steps > 2_000_000 {
			s.fail("the lane spins")
		}
	}
	s.now = end
}

func (s *simulator) fail(format string, args ...any) {
	if s.fault == "" {
		s.fault = fmt.Sprintf("at %s: ", s.now.Sub(noon)) + fmt.Sprintf(format, args...)
	}
}

// How the lane hears of an event.
const (
	offered = iota
	woken
	unheard // its node died first
)

var payload = make([]byte, 1<<20)

func (s *simulator) emit(subject string, size, news int) (event int64) {
	e, since := &emitted{subject: subject, began: s.now}, s.now
	event, s.emitted = int64(len(s.emitted)), append(s.emitted, e)
	r := &row{inLine: true, Event: event, Position: s.table.nextPosition(), DueAt: s.now, Size: size, Subject: subject, Data: payload[:size]}
	fresh := r.Owed
	s.open[r.Position] = true
	s.soon(func() {
		e.committed = s.now
		delete(s.open, fresh.Position)
		s.table.insert(r)
		s.soon(func() {
			switch {
			case news == unheard:
				s.after(s.upTo(5*time.Second), func() { s.sweep(fresh.Position) })
			case s.lane == nil:
				s.wake()
			case news == offered:
				s.step(s.lane, Offered{Owed: &fresh, Since: since})
			default:
				s.step(s.lane, Woken{})
			}
		})
	})
	return event
}

func (s *simulator) sweep(position int64) {
	if s.lane != nil {
		s.after(5*time.Second, func() {
			if slices.ContainsFunc(s.table.rows, func(r *row) bool { return r.Position == position && r.Attempts == 0 && position > s.asleep.CheckedTo }) {
				s.sweep(position)
			}
		})
	} else if position > s.asleep.CheckedTo {
		s.wake()
	}
}

// change edits the endpoint or its rows, as an operator's call does.
func (s *simulator) change(edit func()) {
	edit()
	if s.endpoint.Version++; s.lane == nil {
		s.wake()
	} else {
		s.step(s.lane, Woken{Version: s.endpoint.Version})
	}
}

func (s *simulator) cancel(event int64) {
	if r := s.table.find(event); r != nil {
		s.change(func() {
			s.table.finish(r, store.Cancelled)
			s.emitted[event].cancelledAt = s.now
		})
	}
}

// crash loses the lane's state, and whatever it had not recorded.
func (s *simulator) crash() {
	if s.lane == nil {
		return
	}
	s.lane = New(s.random) // stands for the dead owner, whose lease nobody has reaped yet
	s.after(4*time.Second, func() {
		s.lane = nil
		s.wake()
	})
}

func (s *simulator) wake() {
	if s.lane == nil && s.endpoint.Health.Disabled == "" {
		s.lane, s.alarm = New(s.random), time.Time{}
		s.step(s.lane, Claimed{Endpoint: new(s.endpoint)})
	}
}

func (s *simulator) settled() int64 {
	settled := s.table.lastPosition
	for position := range s.open {
		settled = min(settled, position-1)
	}
	return settled
}

func (s *simulator) step(lane *Lane, events ...Event) {
	if lane != s.lane {
		return
	}
	if lane.endpoint == nil {
		if _, claimed := events[0].(Claimed); !claimed {
			return
		}
	}
	_, held := lane.Usage()
	actions := lane.Step(World{Now: s.now, Requests: 1000, Bytes: max(s.bytes-held, 0), Leased: true, Settled: s.settled()}, events...)
	// Results are charged whether or not there is room.
	if _, held = lane.Usage(); held < 0 || held > s.bytes+maxUnrecorded*lane.perRequest()*2*rowBytes {
		s.fail("the lane holds %d bytes of %d", held, s.bytes)
	}
	for _, parcel := range actions.Send {
		s.soon(func() { s.attempt(lane, parcel) })
	}
	for _, record := range actions.Record {
		s.record(lane, record)
	}
	if want := actions.Load; want != nil {
		s.loads++
		s.call(lane, func() Event { return Loaded{Loaded: s.table.load(want, s.now)} })
	}
	if actions.Reload {
		s.call(lane, func() Event { return Claimed{Endpoint: new(s.endpoint)} })
	}
	if actions.Sleep != nil {
		s.sleep(*actions.Sleep)
	} else if at := actions.WakeAt; !at.IsZero() && !at.Equal(s.alarm) {
		s.alarm = at
		s.at(at, func() {
			if at.Equal(s.alarm) {
				s.step(lane)
			}
		})
	}
}

// call runs a statement a moment from now, and answers the lane a moment after that.
func (s *simulator) call(lane *Lane, run func() Event) {
	s.soon(func() {
		if lane == s.lane {
			event := run()
			s.soon(func() { s.step(lane, event) })
		}
	})
}

func (s *simulator) record(lane *Lane, record Record) {
	s.lastRecord = latest(s.lastRecord, s.now).Add(s.upTo(2 * time.Millisecond))
	s.at(s.lastRecord, func() {
		if lane != s.lane {
			return
		}
		dueAt := s.table.record(record, s.now)
		if report := record.Report; report != nil && report.Epoch == s.endpoint.Epoch {
			s.endpoint.Health, s.endpoint.Suspects = report.Health, report.Suspects
		}
		s.soon(func() { s.step(lane, Recorded{Parcel: record.Parcel, DueAt: dueAt}) })
	})
}

func (s *simulator) sleep(sleep store.Sleep) {
	if requests, bytes := s.lane.Usage(); requests != 0 || bytes != 0 || len(s.lane.queue.held) != 0 {
		s.fail("the lane sleeps with %d requests and %d bytes", requests, bytes)
	}
	s.lane, s.asleep, s.endpoint.SentAt = nil, sleep, sleep.SentAt
	if !sleep.DueAt.IsZero() {
		s.at(sleep.DueAt, func() {
			if s.asleep == sleep {
				s.wake()
			}
		})
	}
}

func (s *simulator) attempt(lane *Lane, p *Parcel) {
	if lane != s.lane {
		return
	}
	if p.endpoint.Version != s.endpoint.Version {
		s.step(lane, Abandoned{Parcel: p})
		return
	}
	members := s.members(p)
	if len(members) == 0 {
		s.step(lane, Attempted{Parcel: p})
		return
	}
	r := &request{batch: members[0].Batch, at: s.now, lane: lane, settings: s.endpoint.Settings}
	for _, owed := range members {
		r.events = append(r.events, owed.Event)
	}
	var takes time.Duration
	r.status, r.retryAfter, takes = s.answer(r.events)
	r.ended, s.requests = s.now.Add(takes), append(s.requests, r)
	s.at(r.ended, func() {
		outcome := send.Answered(r.status, nil, s.now)
		outcome.RetryAfter, outcome.Duration = r.retryAfter, takes
		s.step(lane, Attempted{Parcel: p, Sent: members, Outcome: outcome})
	})
}

// members fetches and seals what the parcel needs.
func (s *simulator) members(p *Parcel) (members []*store.Owed) {
	if p.Batch == "" && !p.NewBatch && p.Items[0].Data != nil {
		return p.Items
	}
	for _, r := range s.table.rows {
		if p.Batch != "" && r.Batch == p.Batch || p.Batch == "" && slices.Contains(p.events, r.Event) {
			if p.NewBatch {
				r.Batch = fmt.Sprint("batch-", len(s.requests))
			}
			members = append(members, r.read(s.now))
		}
	}
	return members
}
