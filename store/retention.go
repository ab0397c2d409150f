package store

import (
	"context"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"
)

// sweepSize bounds each deleting statement, so it holds its locks for milliseconds.
const sweepSize = 2000

// pruneKept removes what has expired from a span of a table that is no slot. An event stays while
// any delivery of it is owed or finished lately, and while it is scheduled or yet to be routed.
func pruneKept(table string) string {
	return `
		WITH span AS MATERIALIZED (
			SELECT key, tenant, deliver_at FROM ONLY ` + table + ` WHERE key >= $2 AND key < $3 ORDER BY key LIMIT $4
		), expired AS MATERIALIZED (
			SELECT ARRAY(SELECT key FROM span WHERE coalesce(deliver_at < $1, true) AND NOT ` + isAlive("span.key") + `
				AND NOT EXISTS (SELECT FROM ferry.unrouted u WHERE u.tenant = span.tenant AND u.event = span.key OFFSET 0)) AS keys
		), events AS (
			DELETE FROM ONLY ` + table + ` WHERE key = ANY ((SELECT keys FROM expired)::bigint[])
		), deliveries AS (
			DELETE FROM ferry.delivery_log WHERE event = ANY ((SELECT keys FROM expired)::bigint[])
		), attempts AS (
			DELETE FROM ferry.attempt_log WHERE event = ANY ((SELECT keys FROM expired)::bigint[])
		)
		SELECT max(key) + 1 FROM span`
}

// PruneKept removes, row by row, the events that outlived their slot or came from format 1, and finished before cutoff.
func (s *Store) PruneKept(ctx context.Context, cutoff time.Time) error {
	for _, table := range []string{"ferry.event_log", "ferry.events"} {
		for from := new(int64(0)); from != nil; {
			if err := s.send(ctx, func(b *pgx.Batch) {
				// Keeps retries and replays from reopening a delivery whose event is going.
				b.Queue(lock("history"))
				b.Queue(pruneKept(table), cutoff, *from, keyAt(cutoff), sweepSize).QueryRow(into(&from))
			}); err != nil {
				return err
			}
		}
	}
	return nil
}

// ExpireHeld fails a batch of the deliveries that have been held since before cutoff,
// and reports whether there may be more.
func (s *Store) ExpireHeld(ctx context.Context, cutoff time.Time) (more bool, err error) {
	const expired = `ctid = ANY (ARRAY(
		SELECT o.ctid FROM ferry.lanes l, LATERAL (
			SELECT ctid FROM (SELECT ctid, due_at FROM ferry.owed WHERE in_line AND endpoint = l.endpoint ORDER BY position LIMIT $2) line
			WHERE due_at < $1 UNION ALL
			(SELECT ctid FROM ferry.owed WHERE waiting AND endpoint = l.endpoint AND due_at < $1 ORDER BY due_at LIMIT $2)) o
		WHERE l.disabled_reason IS NOT NULL AND l.disabled_at < $1 LIMIT $2))`
	err = s.send(ctx, func(b *pgx.Batch) {
		b.Queue(`WITH `+endOwed(expired, Failed, "held for longer than the retention")+` SELECT count(*) > 0 FROM taken`, cutoff, sweepSize).QueryRow(into(&more))
	})
	return more, err
}

// PruneRecords removes old statistics, bulk actions and audit records, expired sign-ins and answers, and the lane jobs of dead nodes.
func (s *Store) PruneRecords(ctx context.Context, cutoff time.Time) (err error) {
	for more := true; more && err == nil; {
		more = false
		err = s.send(ctx, func(b *pgx.Batch) {
			prune := func(table, where string, args ...any) {
				// The condition is repeated for a row that is renewed meanwhile.
				b.Queue(fmt.Sprintf(`DELETE FROM ferry.%[1]s WHERE ctid = ANY (ARRAY(SELECT ctid FROM ferry.%[1]s WHERE %[2]s LIMIT %[3]d)) AND (%[2]s) IS TRUE`,
					table, where, sweepSize), args...).Exec(anyRows(&more))
			}
			prune("stats", `seconds = 60 AND bucket < now() - $1::interval`, MinuteStatsKept)
			prune("stats", `seconds = 3600 AND bucket < least($1, now() - interval '31 days')`, cutoff)
			prune("bulk_actions", `finished_at < $1`, cutoff)
			prune("audit", `key < $1`, min(keyAt(cutoff), keyAt(time.Now().AddDate(-1, 0, 0))))
			prune("keys", `expires_at < now()`)
			prune("river_job", `kind = $1 AND created_at < now() - interval '1 hour'`, LaneJobKind)
			prune("river_job", `kind IN ('ferry_lane', 'ferry_chore', 'ferry_replay')`) // of format 1, whose nodes may outlast the upgrade
			prune("idempotency", `created_at <= now() - `+keptFor)
		})
	}
	return err
}
