package store

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"
)

// Erasure is the erasure of an event or a tenant, as it applies to one source.
type Erasure struct {
	Tenant string
	id     *string // nil for the whole tenant
	key    int64
	// erasedAt is by this node's clock, and the other two by the source's sequence and clock.
	erasedAt time.Time
	lastSeq  *int64
	lastTime *time.Time
}

const endTurns = `UPDATE ferry.sources SET version = version + 1 WHERE id = ANY (ARRAY(SELECT id FROM ferry.sources))`

// announceErasure notes an erasure for every source, and ends all turns. It waits for the accepts
// under way, so the rest of the transaction sees their events, and later ones see the erasure.
func announceErasure(b *pgx.Batch, tenant string, id *string, keys *[]int64) {
	b.Queue(`
		WITH ended AS (`+endTurns+` RETURNING id),
		noted AS (INSERT INTO ferry.erasures (source, tenant, id) SELECT id, $1, $2 FROM ended RETURNING key)
		SELECT array_agg(key) FROM noted`, tenant, id).QueryRow(into(keys))
}

// Erased is the result of erasing an event or a tenant.
type Erased struct {
	// Owners may have loaded some of it.
	Owners Owners
	// Erasures is for ApplyErasures.
	Erasures []int64
}

const selectErasures = `SELECT key, tenant, id, clock_timestamp() - erased_at, last_seq, last_time FROM ferry.erasures `

func collectErasures(all *[]Erasure) func(pgx.Rows) error {
	return scanAll(all, func(row pgx.CollectableRow) (e Erasure, err error) {
		var age time.Duration
		err = row.Scan(&e.key, &e.Tenant, &e.id, &age, &e.lastSeq, &e.lastTime)
		e.erasedAt = time.Now().Add(-age)
		return e, err
	})
}

// Covers reports whether an event was emitted before the erasure. The number keeps a clock that steps back
// from erasing a later event, and the time does the same for a sequence that a restore has set back.
func (e Erasure) Covers(w Waiting) bool {
	return (e.id == nil || *e.id == w.ID) && w.Receipt.Seq <= *e.lastSeq && !w.Receipt.EmittedAt.After(*e.lastTime)
}

// delimit fixes what an erasure covers, unless that has been done. While its caller still waits, that is all so far.
func (s *Store) delimit(ctx context.Context, source *Source, e *Erasure, awaited bool) error {
	if e.lastSeq != nil {
		return nil
	}
	var (
		seq int64
		now time.Time
	)
	if err := source.db.send(ctx, func(b *pgx.Batch) {
		b.Queue(`SELECT CASE WHEN is_called THEN last_value ELSE 0 END, clock_timestamp() FROM ferry.outbox_seq`).QueryRow(into(&seq, &now))
	}); err != nil {
		return err
	}
	if !awaited {
		now = now.Add(-time.Since(e.erasedAt))
	}
	e.lastSeq, e.lastTime = new(int64(0)), new(time.Time{}) // nothing, if the erasure is over
	return s.send(ctx, func(b *pgx.Batch) {
		b.Queue(`UPDATE ferry.erasures SET last_seq = coalesce(last_seq, $2), last_time = coalesce(last_time, $3) WHERE key = $1
			RETURNING last_seq, last_time`, e.key, seq, now).Query(each(func() {}, e.lastSeq, e.lastTime))
	})
}

// ApplyErasures removes from a source the waiting events and the ids that have been erased.
// If awaited is not nil, it applies only those erasures, whose caller is still waiting for an answer.
func (s *Store) ApplyErasures(ctx context.Context, source *Source, sourceID string, awaited []int64) error {
	var pending []Erasure
	err := s.send(ctx, func(b *pgx.Batch) {
		b.Queue(selectErasures+`WHERE NOT done AND source = $1 AND coalesce(key = ANY ($2), true)`, sourceID, awaited).Query(collectErasures(&pending))
	})
	for i := 0; err == nil && i < len(pending); i++ {
		e := &pending[i]
		if err = s.delimit(ctx, source, e, awaited != nil); err == nil {
			err = source.erase(ctx, e, awaited != nil)
		}
		if err == nil {
			err = s.send(ctx, func(b *pgx.Batch) {
				b.Queue(`DELETE FROM ferry.erasures WHERE key = $1 AND id IS NOT NULL`, e.key)
				b.Queue(`UPDATE ferry.erasures SET done = true WHERE key = $1`, e.key)
			})
		}
	}
	return err
}

func (source *Source) erase(ctx context.Context, e *Erasure, awaited bool) (err error) {
	remove := func(table, emittedAt, id, also string) string {
		return `DELETE FROM ferry.` + table + ` WHERE tenant = $1 AND seq <= $3 AND ` + id + ` = ANY (ARRAY(SELECT ` + id + ` FROM ferry.` + table + `
			WHERE tenant = $1 AND ` + e.idCondition() + ` AND seq <= $3 AND ($4 OR ` + emittedAt + ` <= $5) AND ` + also + ` LIMIT $6))`
	}
	// In Ferry's own database, an event that was accepted just after the erasure may have claimed an id since.
	unused := `true`
	if source.Own {
		unused = `(claimed_at < $5 - interval '1 minute' OR ferry.stored_digest(tenant, id) IS NULL)`
	}
	for more := true; more && err == nil; {
		more = false
		err = source.db.send(ctx, func(b *pgx.Batch) {
			for _, sql := range []string{remove("outbox_events", "emitted_at", "seq", `true`), remove("ids", "claimed_at", "id", unused)} {
				b.Queue(sql, e.Tenant, e.id, e.lastSeq, awaited, e.lastTime, sweepSize).Exec(anyRows(&more))
			}
		})
	}
	if Unstorable(err) {
		return nil // the source's encoding lacks the name, so it has nothing of it
	}
	return err
}

func (e *Erasure) idCondition() string {
	if e.id == nil {
		return `$2::text IS NULL`
	}
	return `id = $2`
}

// RepeatErasure has a tenant's erasure applied again, after an event that it covers has committed late.
func (s *Store) RepeatErasure(ctx context.Context, e Erasure) error {
	return s.send(ctx, func(b *pgx.Batch) { b.Queue(`UPDATE ferry.erasures SET done = false WHERE key = $1`, e.key) })
}
