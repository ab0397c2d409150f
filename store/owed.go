package store

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"
)

// Owed is an open delivery. migrations/0005_lanes.sql describes its states.
type Owed struct {
	Event, Position int64
	Waiting         bool
	DueAt           time.Time
	Early           bool      // its next scheduled attempt is still to come, so one made now is extra
	HandedAt        time.Time // on a pull endpoint, when it was last handed out
	Size            int
	Attempts        int
	Tries           int // attempts spent of the retry schedule
	Requested       int // attempts asked for by hand and not yet made
	Failure         Failure
	Batch, Subject  string

	// A delivery that was loaded without its event has none of these.
	ID, Type, Traceparent string
	Data                  []byte
}

// Failure is how a delivery has been failing.
type Failure struct {
	Refusal    bool  // with 401, 403, 404 or 405
	Recoveries int64 // Health.Recoveries when that began
}

const owedColumns = `now(), o.event, o.position, o.waiting, o.due_at, o.handed_at, o.size, o.attempts, o.tries, o.requested,
	o.refusal, o.recoveries, o.batch, o.subject, e.id, e.type, e.traceparent, e.data`

// owedScanner reads owedColumns, which are null where a lane has no row.
type owedScanner struct {
	now                                                           time.Time
	event, position, size, attempts, tries, requested, recoveries pgtype.Int8
	waiting, refusal                                              pgtype.Bool
	dueAt, handedAt                                               pgtype.Timestamptz
	batch, subject, id, eventType, traceparent                    pgtype.Text
	data                                                          []byte
	unpacked                                                      map[int64][]byte // by event, whose deliveries share it
}

func (r *owedScanner) targets(first ...any) []any {
	return append(first, &r.now, &r.event, &r.position, &r.waiting, &r.dueAt, &r.handedAt, &r.size, &r.attempts, &r.tries, &r.requested,
		&r.refusal, &r.recoveries, &r.batch, &r.subject, &r.id, &r.eventType, &r.traceparent, &r.data)
}

func (r *owedScanner) owed() *Owed {
	local := clockAt(r.now)
	return &Owed{
		Event: r.event.Int64, Position: r.position.Int64, Waiting: r.waiting.Bool, DueAt: local(r.dueAt.Time), HandedAt: local(r.handedAt.Time),
		Early: r.tries.Int64 > 0 && r.requested.Int64 == 0 && r.dueAt.Time.After(r.now),
		Size:  int(r.size.Int64), Attempts: int(r.attempts.Int64), Tries: int(r.tries.Int64), Requested: int(r.requested.Int64),
		Failure: Failure{r.refusal.Bool, r.recoveries.Int64}, Batch: r.batch.String, Subject: r.subject.String,
		ID: r.id.String, Type: r.eventType.String, Traceparent: r.traceparent.String, Data: r.payload(),
	}
}

func (r *owedScanner) payload() []byte {
	if r.data == nil {
		return nil
	}
	if r.unpacked == nil {
		r.unpacked = map[int64][]byte{}
	}
	if r.unpacked[r.event.Int64] == nil {
		r.unpacked[r.event.Int64] = unpack(r.data)
	}
	return r.unpacked[r.event.Int64]
}

func collectOwed(all *[]*Owed) func(pgx.Rows) error {
	var row owedScanner
	return each(func() { *all = append(*all, row.owed()) }, row.targets()...)
}

// withEvent joins each o to its event.
var withEvent = `, ` + eventOf("o.event") + ` e`

// insertFresh makes a delivery of each row of matched, which come in the order in which they must arrive:
// event, endpoint, size, subject and deliver_at.
const insertFresh = `INSERT INTO ferry.owed (event, endpoint, due_at, size, subject, in_line, waiting)
	SELECT event, endpoint, greatest(now(), deliver_at), size, subject, ` + scheduledState + ` FROM matched
	RETURNING event, endpoint, position, CASE WHEN waiting THEN due_at END AS due_at`

// scheduledState is in_line and waiting for a new delivery of an event that has a deliver_at column.
const scheduledState = `(deliver_at > now()) IS NOT TRUE, (deliver_at > now()) IS TRUE`

// Fetch reads deliveries with their events, less those that are no longer owed.
func (s *Store) Fetch(ctx context.Context, endpoint int64, events []int64) (owed []*Owed, err error) {
	err = s.send(ctx, func(b *pgx.Batch) {
		b.Queue(`SELECT `+owedColumns+` FROM unnest($2::bigint[]) AS wanted,
			LATERAL (SELECT * FROM ferry.owed WHERE event = wanted AND endpoint = $1 OFFSET 0) o LEFT JOIN `+eventOf("o.event")+` e ON true`,
			endpoint, events).Query(collectOwed(&owed))
	})
	return owed, err
}
