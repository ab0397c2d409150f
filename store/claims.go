package store

import (
	"context"
	"slices"
	"strconv"
	"time"

	"github.com/jackc/pgx/v5"
)

// waitAtMost bounds how long the rest of a transaction waits for another that is claiming one of the events' ids.
func waitAtMost(b *pgx.Batch, events []Incoming, patience time.Duration) {
	if slices.ContainsFunc(events, func(e Incoming) bool { return e.Claim }) {
		b.Queue(`SELECT set_config('lock_timeout', $1, true)`, strconv.FormatInt(patience.Milliseconds(), 10))
	}
}

// Blocked reports whether a call gave up waiting for another transaction.
func Blocked(err error) bool { return sqlState(err) == "55P03" || sqlState(err) == "40P01" }

// MayHaveCommitted reports whether a write that gave this error may have happened all the same, as when its connection broke.
func MayHaveCommitted(err error) bool { return Transient(err) && !Blocked(err) }

// AwaitWriters returns once the accepts and enqueues that are under way have ended. It holds up no new one.
func (s *Store) AwaitWriters(ctx context.Context) error {
	var open []string
	for {
		err := s.send(ctx, func(b *pgx.Batch) {
			b.Queue(`SELECT ARRAY(SELECT virtualtransaction FROM pg_locks
				WHERE locktype = 'advisory' AND (classid::int, objid::int) = (`+lockKey("writers")+`)
					AND database = (SELECT oid FROM pg_database WHERE datname = current_database())
					AND coalesce(virtualtransaction = ANY ($1::text[]), true))`, open).QueryRow(into(&open))
		})
		if err != nil || len(open) == 0 {
			return err
		}
		time.Sleep(10 * time.Millisecond) // the next look fails if ctx has ended
	}
}

// BusyIDs reports which events have an id that an open transaction is claiming.
func (s *Store) BusyIDs(ctx context.Context, events []Incoming) (busy []bool, err error) {
	err = s.send(ctx, func(b *pgx.Batch) {
		waitAtMost(b, events, time.Millisecond)
		var one bool
		b.Queue(`SELECT claim AND ferry.id_is_busy(tenant, id) FROM unnest($1::text[], $2::text[], $3::boolean[]) AS e (tenant, id, claim)`,
			column(events, func(e *Incoming) string { return e.Tenant }),
			column(events, func(e *Incoming) string { return e.ID }),
			flags(events, func(e *Incoming) bool { return e.Claim }),
		).Query(each(func() { busy = append(busy, one) }, &one))
	})
	return busy, err
}

// Enqueue commits events to this database's outbox, to be accepted in their turn. Of options, it uses Atomic and Patience.
func (s *Store) Enqueue(ctx context.Context, events []Incoming, options AcceptOptions) (outcomes []Outcome, err error) {
	err = s.send(ctx, func(b *pgx.Batch) {
		b.Queue(`SELECT pg_advisory_xact_lock_shared(` + lockKey("writers") + `)`)
		waitAtMost(b, events, options.Patience)
		var outcome string
		b.Queue(`
			SELECT outcome, CASE WHEN outcome = 'conflict' AND $12 THEN ferry.refuse('FE011', id) END FROM (
				SELECT id, ferry.enqueue(tenant, type, data, id, claim, emitted_at, deliver_at, traceparent, subject,
					string_to_array(channels, E'\t'), string_to_array(tags, E'\t')) AS outcome
				FROM unnest($1::text[], $2::text[], $3::bytea[], $4::text[], $5::boolean[], $6::timestamptz[], $7::timestamptz[],
					$8::text[], $9::text[], $10::text[], $11::text[])
					AS e (tenant, type, data, id, claim, emitted_at, deliver_at, traceparent, subject, channels, tags) OFFSET 0) queued`,
			column(events, func(e *Incoming) string { return e.Tenant }),
			column(events, func(e *Incoming) string { return e.Type }),
			column(events, func(e *Incoming) []byte { return e.Data }),
			column(events, func(e *Incoming) string { return e.ID }),
			flags(events, func(e *Incoming) bool { return e.Claim }),
			column(events, func(e *Incoming) time.Time { return e.CreatedAt }),
			column(events, func(e *Incoming) *time.Time { return e.DeliverAt }),
			column(events, func(e *Incoming) string { return e.Traceparent }),
			column(events, func(e *Incoming) string { return e.Subject }),
			column(events, func(e *Incoming) string { return joinNames(e.Channels) }),
			column(events, func(e *Incoming) string { return joinNames(e.Tags) }),
			options.Atomic,
		).Query(each(func() { outcomes = append(outcomes, Outcome(outcome)) }, &outcome, nil))
	})
	return outcomes, acceptError(err)
}

type claim struct {
	Tenant, ID string
	Seq        int64
	ClaimedAt  time.Time
}

// FreeIDs deletes a source's claims whose events are gone. It looks only at those that are older than every slot.
func (s *Store) FreeIDs(ctx context.Context, source *Source) error {
	var age time.Duration
	if err := s.send(ctx, func(b *pgx.Batch) {
		b.Queue(`SELECT now() - min(opened_at) FROM ferry.slots WHERE state <> 'free'`).QueryRow(into(&age))
	}); err != nil {
		return err
	}
	for after := (claim{}); ; {
		// An event is stored before it leaves the outbox, so one that is found in neither, in this order, is gone.
		var claims []claim
		err := source.db.send(ctx, func(b *pgx.Batch) {
			b.Queue(`SELECT tenant, id, seq, claimed_at FROM ferry.ids c WHERE claimed_at > $1 AND claimed_at < now() - $2::interval
					AND NOT EXISTS (SELECT FROM ferry.outbox_events o WHERE o.tenant = c.tenant AND o.seq = c.seq OFFSET 0)
				ORDER BY claimed_at LIMIT $3`, after.ClaimedAt, age, sweepSize).Query(collect(&claims))
		})
		if err != nil || len(claims) == 0 {
			return err
		}
		after = claims[len(claims)-1]
		if err := s.freeUnused(ctx, source, claims); err != nil {
			return err
		}
	}
}

func (s *Store) freeUnused(ctx context.Context, source *Source, claims []claim) error {
	if err := s.send(ctx, func(b *pgx.Batch) {
		b.Queue(`SELECT *, now() FROM unnest($1::text[], $2::text[], $3::bigint[]) AS c (tenant, id, seq)
			WHERE NOT EXISTS (SELECT FROM ferry.events_with_id(c.id) e WHERE e.tenant = c.tenant AND e.size > 0 OFFSET 0)`,
			column(claims, func(c *claim) string { return c.Tenant }),
			column(claims, func(c *claim) string { return c.ID }),
			column(claims, func(c *claim) int64 { return c.Seq }),
		).Query(collect(&claims))
	}); err != nil {
		return err
	}
	return source.db.send(ctx, func(b *pgx.Batch) {
		for _, c := range claims {
			b.Queue(`DELETE FROM ferry.ids WHERE tenant = $1 AND id = $2 AND seq = $3`, c.Tenant, c.ID, c.Seq)
		}
	})
}
