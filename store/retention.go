package store

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"
)

// sweepSize bounds each deleting statement, so it holds its locks for milliseconds.
const sweepSize = 2000

// An event stays while any delivery of it is owed or finished lately. The log rows go by key range,
// which is cheaper than by event and also takes those whose event was erased with its tenant.
const pruneSpan = `
	WITH span AS (
		SELECT ctid AS tid, key, tenant, deliver_at FROM ferry.events WHERE key >= $1 AND key < $2 ORDER BY key LIMIT $4
	), edge AS (
		SELECT CASE WHEN count(*) = $4 THEN max(key) + 1 ELSE $2 END AS high FROM span
	), kept AS (
		SELECT event FROM ferry.owed WHERE event >= $1 AND event < (SELECT high FROM edge)
		UNION ALL SELECT event FROM ferry.finished WHERE event >= $1 AND event < (SELECT high FROM edge) AND finished_at >= $3
		UNION ALL SELECT key FROM span WHERE deliver_at >= $3
			OR EXISTS (SELECT FROM ferry.unrouted u WHERE u.tenant = span.tenant AND u.event = span.key OFFSET 0)
	), events AS (
		DELETE FROM ferry.events WHERE ctid = ANY (ARRAY(SELECT tid FROM span WHERE key NOT IN (SELECT event FROM kept)))
	), finished AS (
		DELETE FROM ferry.finished WHERE event >= $1 AND event < (SELECT high FROM edge) AND event NOT IN (SELECT event FROM kept)
	), attempts AS (
		DELETE FROM ferry.attempts WHERE event >= $1 AND event < (SELECT high FROM edge) AND event NOT IN (SELECT event FROM kept)
	)
	SELECT high FROM edge`

// Prune removes a batch of the events that were finished before cutoff, from the key from on.
// It returns the key to go on from, or 0 at the end.
func (s *Store) Prune(ctx context.Context, from int64, cutoff time.Time) (next int64, err error) {
	err = s.send(ctx, func(b *pgx.Batch) {
		// Keeps retries and replays from reopening a delivery whose event is going.
		b.Queue(lock("history"))
		b.Queue(pruneSpan, from, keyAt(cutoff), cutoff, sweepSize).QueryRow(into(&next))
	})
	if next >= keyAt(cutoff) {
		next = 0
	}
	return next, err
}

// ExpireHeld fails a batch of the deliveries that have been held since before cutoff,
// and reports whether there may be more.
func (s *Store) ExpireHeld(ctx context.Context, cutoff time.Time) (more bool, err error) {
	err = s.send(ctx, func(b *pgx.Batch) {
		b.Queue(`
			WITH gone AS (
				DELETE FROM ferry.owed WHERE ctid = ANY (ARRAY(
					SELECT o.ctid FROM ferry.lanes l, LATERAL (SELECT ctid FROM ferry.owed
						WHERE size > 0 AND endpoint = l.endpoint AND due_at < $1 ORDER BY due_at LIMIT $2) o
					WHERE l.disabled_reason IS NOT NULL AND l.disabled_at < $1 LIMIT $2))
				RETURNING event, endpoint
			), failed AS (
				INSERT INTO ferry.finished (event, endpoint, status, reason)
				SELECT event, endpoint, 'failed', 'held for longer than the retention' FROM gone
			)
			SELECT count(*) = $2 FROM gone`, cutoff, sweepSize).QueryRow(into(&more))
	})
	return more, err
}

// deleteSome is a statement that deletes a batch of a table's rows.
func deleteSome(table, where string) string {
	return `DELETE FROM ferry.` + table + ` WHERE ctid = ANY (ARRAY(SELECT ctid FROM ferry.` + table + ` WHERE ` + where + ` LIMIT 20000))`
}

// PruneRecords removes old statistics, replays and audit records, and expired sign-ins.
func (s *Store) PruneRecords(ctx context.Context, cutoff time.Time) error {
	return s.send(ctx, func(b *pgx.Batch) {
		b.Queue(deleteSome("stats", `seconds = 60 AND bucket < now() - $1::interval`), MinuteStatsKept)
		b.Queue(deleteSome("stats", `seconds = 3600 AND bucket < least($1, now() - interval '31 days')`), cutoff)
		b.Queue(deleteSome("replays", `finished_at < $1`), cutoff)
		b.Queue(deleteSome("audit", `key < $1`), min(keyAt(cutoff), keyAt(time.Now().AddDate(-1, 0, 0))))
		b.Queue(deleteSome("keys", `expires_at < now()`))
	})
}
