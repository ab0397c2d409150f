package store

import (
	"context"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

func eraseDeliveries(table string) string {
	return `
		WITH gone AS (
			DELETE FROM ferry.` + table + ` WHERE ctid = ANY (ARRAY(
				SELECT d.ctid FROM ferry.endpoints p, LATERAL (SELECT ctid FROM ferry.` + table + ` WHERE endpoint = p.key ORDER BY event LIMIT $1) d
				WHERE p.deleted LIMIT $1))
			RETURNING event, endpoint
		), attempts AS (
			DELETE FROM ferry.attempts WHERE ctid = ANY (ARRAY(
				SELECT a.ctid FROM gone, LATERAL (SELECT ctid FROM ferry.attempts WHERE event = gone.event AND endpoint = gone.endpoint OFFSET 0) a))
		)
		SELECT FROM gone LIMIT 1`
}

const (
	eraseEvents = `
		WITH gone AS (
			DELETE FROM ferry.events WHERE ctid = ANY (ARRAY(
				SELECT e.ctid FROM ferry.tenants t, LATERAL (SELECT ctid FROM ferry.events
					WHERE key > 0 AND tenant = t.tenant AND key <= t.erased_up_to ORDER BY key LIMIT $1) e
				WHERE t.erasing LIMIT $1))
			RETURNING 1
		)
		SELECT FROM gone LIMIT 1`
	finishEndpoints = `
		WITH gone AS (
			DELETE FROM ferry.endpoints p WHERE deleted
				AND NOT EXISTS (SELECT FROM ferry.lanes WHERE endpoint = p.key AND node > 0 OFFSET 0)
				AND NOT EXISTS (SELECT FROM ferry.owed WHERE endpoint = p.key OFFSET 0)
				AND NOT EXISTS (SELECT FROM ferry.finished WHERE endpoint = p.key OFFSET 0)
			RETURNING key
		), replays AS (
			DELETE FROM ferry.replays WHERE endpoint = ANY (ARRAY(SELECT key FROM gone))
		)
		DELETE FROM ferry.lanes WHERE endpoint = ANY (ARRAY(SELECT key FROM gone))`
	finishTenants = `
		UPDATE ferry.tenants t SET erasing = false
		WHERE erasing AND NOT EXISTS (SELECT FROM ferry.events WHERE key > 0 AND tenant = t.tenant AND key <= t.erased_up_to OFFSET 0)`
)

// EraseSome removes a batch of what deleted endpoints and erased tenants have left,
// and reports whether there may be more.
func (s *Store) EraseSome(ctx context.Context) (more bool, err error) {
	var pending bool
	err = s.pool.QueryRow(ctx, `SELECT EXISTS (SELECT FROM ferry.endpoints WHERE deleted) OR EXISTS (SELECT FROM ferry.tenants WHERE erasing)`).Scan(&pending)
	if err != nil || !pending {
		return false, err
	}
	err = s.send(ctx, func(b *pgx.Batch) {
		for _, sql := range []string{eraseDeliveries("owed"), eraseDeliveries("finished"), eraseEvents} {
			b.Queue(sql, sweepSize).Exec(func(tag pgconn.CommandTag) error {
				more = more || tag.RowsAffected() > 0
				return nil
			})
		}
	})
	if err != nil || more {
		return more, err
	}
	return false, s.send(ctx, func(b *pgx.Batch) {
		// A replay or router that started before the deletion may still be adding deliveries.
		b.Queue(lock("history"))
		b.Queue(lock("router"))
		b.Queue(finishEndpoints)
		b.Queue(finishTenants)
	})
}
