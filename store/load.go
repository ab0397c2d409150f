package store

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"
)

// Order is which of an endpoint's deliveries wait for one another.
type Order int32

// The orders.
const (
	Unordered Order = iota
	Ordered
	BySubject
)

// Order is what the settings ask for.
func (s *Settings) Order() Order {
	switch {
	case s.OrderedBy != "":
		return BySubject
	case s.Ordered:
		return Ordered
	}
	return Unordered
}

// Want asks for a lane's next deliveries.
type Want struct {
	Endpoint int64
	Order    Order
	// Count bounds the deliveries, and Bytes their data. Those past Bytes, and members of a sealed batch, come without their event.
	Count, Bytes int
	// From is the position at which to start reading the line.
	From int64
	// Each of Subjects gives its first delivery. With Round, so do those after AfterSubject, in turn.
	Subjects     []string
	Round        bool
	AfterSubject string
	// Skip and SkipBatches are the positions and batches that the lane holds already.
	Skip        []int64
	SkipBatches []string
	// Promote first lets the waiting deliveries that are due be sent.
	Promote bool
	// Probe asks instead for one delivery to test the endpoint with. Unordered, that is the recent one likeliest to succeed.
	// Otherwise it is the first in line even if it is waiting, provided that one behind it is not.
	Probe bool
}

// Loaded answers a Want.
type Loaded struct {
	Owed         []*Owed
	Next         int64     // the position at which the line goes on; 0 at its end
	Blocked      bool      // the delivery at Next is waiting, and holds up the rest
	AfterSubject string    // empty if the round through the subjects has ended
	DueAt        time.Time // of the first waiting delivery; zero if there is none
	Version      int64     // of the endpoint, as it was when these were read
	Disowned     bool      // the node did not own the lane then
}

// loadSQL reads a queue for each want w, and the events of the rows o that are taken.
func loadSQL(queue, taken string) string {
	return `
		SELECT w.i, timer.version, timer.node, timer.due_at, ` + taken + `, ` + owedColumns + `
		FROM unnest($1::int[], $2::bigint[], $3::bigint[], $4::text[], $5::int[], $6::int[], $7::boolean[], $8::boolean[])
			AS w (i, endpoint, start, subjects, count, bytes, ordered, by_subject)
		CROSS JOIN LATERAL (
			SELECT version, coalesce(node, 0) AS node, CASE WHEN hurry > 0 THEN now() ELSE (SELECT due_at FROM ferry.owed WHERE waiting AND endpoint = w.endpoint ORDER BY due_at LIMIT 1) END AS due_at
			FROM ferry.lanes WHERE endpoint = w.endpoint AND $9::bigint[] IS NOT NULL AND $10::text[] IS NOT NULL OFFSET 0) timer
		LEFT JOIN LATERAL (
			SELECT *, row_number() OVER run AS n, sum(size) OVER run AS bytes, bool_or(waiting) OVER run AS blocked
			FROM (` + queue + `) queue WINDOW run AS (ROWS UNBOUNDED PRECEDING)
		) o ON true
		LEFT JOIN LATERAL (
			SELECT id, type, traceparent, data FROM ` + eventOf("o.event") + ` WHERE ` + taken + ` AND o.batch IS NULL AND o.bytes <= w.bytes OFFSET 0
		) e ON true`
}

const (
	line    = `FROM ferry.owed WHERE in_line AND endpoint = w.endpoint`
	notHeld = `position NOT IN (SELECT unnest($9::bigint[])) AND (batch IS NULL OR batch NOT IN (SELECT unnest($10::text[])))`
)

var (
	// One row more than was asked for tells where the line goes on.
	loadLine = loadSQL(`SELECT * `+line+` AND position >= w.start AND (w.ordered OR NOT waiting) AND (subject IS NULL OR NOT w.by_subject)
		AND `+notHeld+` ORDER BY position LIMIT w.count + 1`, `(o.n <= w.count AND NOT o.blocked)`)
	// This hops from each subject's first delivery to the next subject's, so what is behind them costs nothing.
	// It passes a bounded number of blocked subjects, and its last row tells where it stopped.
	loadRound = loadSQL(`
		WITH RECURSIVE heads (delivery, subject, free, found, passed) AS (
			SELECT NULL::ferry.owed, w.subjects COLLATE "C", false, 0, 0
			UNION ALL
			SELECT head.*, h.found + head.free::int, h.passed + (NOT head.free)::int FROM heads h, LATERAL (
				SELECT owed, subject, NOT waiting AND `+notHeld+` AS free `+line+` AND subject > h.subject ORDER BY subject, position LIMIT 1) head
			WHERE h.found < w.count AND h.passed < 500
		)
		SELECT (delivery).*, free FROM heads WHERE free OR passed = 500`, `o.free`)
	loadNamedSubjects = loadSQL(`SELECT head.* FROM string_to_table(w.subjects, E'\t') AS name,
		LATERAL (SELECT * `+line+` AND subject = name COLLATE "C" ORDER BY subject, position LIMIT 1) head WHERE NOT waiting AND `+notHeld, `true`)
	loadRecent = loadSQL(`SELECT * FROM (SELECT * `+line+` AND NOT waiting ORDER BY position DESC LIMIT 200) recent
		ORDER BY requested DESC, tries, position DESC LIMIT 1`, `true`)
	loadHead = loadSQL(`SELECT * `+line+` AND position >= CASE WHEN w.ordered THEN w.start ELSE 0 END
		AND EXISTS (SELECT FROM (SELECT `+line+` AND NOT waiting ORDER BY position DESC LIMIT 1) untried) ORDER BY position LIMIT 1`, `true`)
)

func (w *Want) statements() []string {
	switch {
	case w.Probe && w.Order == Unordered:
		return []string{loadRecent}
	case w.Probe:
		return []string{loadHead}
	}
	statements := []string{loadLine}
	if len(w.Subjects) > 0 {
		statements = append(statements, loadNamedSubjects)
	}
	if w.Round {
		statements = append(statements, loadRound)
	}
	return statements
}

// Load answers many lanes at once. It may lower the wants' From, so a repeated call must pass the same ones.
func (s *Store) Load(ctx context.Context, node int64, wants []*Want) ([]Loaded, error) {
	// In a transaction of its own, so that no lock is held while a large answer is on its way to a frozen node.
	if err := s.promote(ctx, node, wants); err != nil {
		return nil, err
	}
	loaded, groups := make([]Loaded, len(wants)), map[string][]int{}
	for i, want := range wants {
		for _, sql := range want.statements() {
			groups[sql] = append(groups[sql], i)
		}
	}
	err := s.send(ctx, func(b *pgx.Batch) {
		for sql, places := range groups {
			queueLoad(b, sql, node, places, wants, loaded)
		}
	})
	for i, want := range wants {
		if want.Order == BySubject {
			slices.SortFunc(loaded[i].Owed, func(a, b *Owed) int { return cmp.Compare(a.Position, b.Position) })
		}
	}
	return loaded, err
}

// queueLoad adds the statement that answers the wants at places.
func queueLoad(b *pgx.Batch, sql string, node int64, places []int, wants []*Want, loaded []Loaded) {
	skip, skipBatches := []int64{}, []string{}
	for _, i := range places {
		skip, skipBatches = append(skip, wants[i].Skip...), append(skipBatches, wants[i].SkipBatches...)
	}
	var (
		i              int
		version, owner int64
		dueAt          pgtype.Timestamptz
		taken          pgtype.Bool
		row            owedScanner
		subjects       = map[int]int{}
	)
	b.Queue(sql, places,
		column(places, func(i *int) int64 { return wants[*i].Endpoint }),
		column(places, func(i *int) int64 { return wants[*i].From }),
		column(places, func(i *int) string {
			if sql == loadNamedSubjects {
				return joinNames(wants[*i].Subjects)
			}
			return wants[*i].AfterSubject
		}),
		column(places, func(i *int) int { return wants[*i].Count }),
		column(places, func(i *int) int { return wants[*i].Bytes / len(wants[*i].statements()) }),
		flags(places, func(i *int) bool { return wants[*i].Order == Ordered }),
		flags(places, func(i *int) bool { return wants[*i].Order == BySubject }),
		skip, skipBatches,
	).Query(each(func() {
		answer := &loaded[i]
		answer.Version, answer.Disowned = max(answer.Version, version), answer.Disowned || owner != node
		if dueAt.Valid && answer.DueAt.IsZero() {
			answer.DueAt = clockAt(row.now)(dueAt.Time)
		}
		if !row.event.Valid {
			return
		}
		if taken.Bool {
			answer.Owed = append(answer.Owed, row.owed())
		}
		if sql == loadRound {
			if subjects[i]++; !taken.Bool || subjects[i] == wants[i].Count {
				answer.AfterSubject = row.subject.String
			}
		} else if !taken.Bool && answer.Next == 0 {
			answer.Next, answer.Blocked = row.position.Int64, row.waiting.Bool
		}
	}, row.targets(&i, &version, &owner, &dueAt, &taken)...))
}
