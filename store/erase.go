package store

import (
	"context"

	"github.com/jackc/pgx/v5"
)

// EraseTenant ends a tenant's endpoints, keys and notices and hides its events at once. EraseDeleted removes the rest.
func (s *Store) EraseTenant(ctx context.Context, tenant string, record AuditRecord) (erased Erased, err error) {
	err = s.transact(ctx, func(tx pgx.Tx) error {
		b := &pgx.Batch{}
		b.Queue(byIndex)
		b.Queue(lock("history"))
		eraseBulk(b, tenant)
		announceErasure(b, tenant, nil, &erased.Erasures)
		b.Queue(lockTenant, tenant)
		b.Queue(`UPDATE ferry.tenants SET fan_out = 0, erasing = true, erased_up_to = greatest(ferry.new_key(), erased_up_to + 1) WHERE tenant = $1`, tenant)
		b.Queue(`DELETE FROM ferry.subscriptions WHERE tenant = $1`, tenant)
		retireEndpoints(b, `tenant = $1`, tenant, &erased.Owners)
		b.Queue(`DELETE FROM ferry.keys WHERE tenant = $1`, tenant)
		b.Queue(`DELETE FROM ferry.idempotency WHERE tenant = $1`, tenant)
		eraseProfile(b, tenant)
		b.Queue(insertAudit, record.args()...)
		if err := tx.SendBatch(ctx, b).Close(); err != nil {
			return err
		}
		return eraseNotices(ctx, tx, tenant, [][]byte{[]byte(`"tenant":`)}, 0, &erased.Owners)
	})
	return erased, err
}

// eraseDeliveries deletes a batch of the first deleted endpoint from key $2 on that has any, and selects that endpoint or null.
// It finds rows by key, because one ctid stands for a row in each slot.
func eraseDeliveries(table string) string {
	const picked = `event = ANY ((SELECT events FROM picked)::bigint[]) AND endpoint = (SELECT endpoint FROM picked)`
	return `
		WITH picked AS (
			SELECT min(endpoint) AS endpoint, array_agg(event) AS events FROM (
				SELECT endpoint, event FROM ferry.` + table + ` WHERE endpoint = (
					SELECT key FROM ferry.endpoints p WHERE deleted AND key >= $2
						AND EXISTS (SELECT FROM ferry.` + table + ` WHERE endpoint = p.key OFFSET 0) ORDER BY key LIMIT 1)
				ORDER BY event LIMIT $1) some_of_one
		), attempts AS (
			DELETE FROM ferry.attempt_log WHERE ` + picked + `
		), deliveries AS (
			DELETE FROM ferry.` + table + ` WHERE ` + picked + `
		)
		SELECT endpoint FROM picked`
}

const (
	eraseEvents = `
		WITH picked AS (
			SELECT ARRAY(SELECT e.key FROM ferry.tenants t, LATERAL (` + erasedEvents + ` ORDER BY key LIMIT $1) e WHERE t.erasing LIMIT $1) AS keys
		), format1 AS (
			DELETE FROM ferry.events WHERE key = ANY ((SELECT keys FROM picked)::bigint[])
		), events AS (
			DELETE FROM ferry.event_log WHERE key = ANY ((SELECT keys FROM picked)::bigint[])
		)
		SELECT keys <> '{}' FROM picked`
	erasedEvents    = `SELECT key FROM ferry.all_events WHERE key > 0 AND tenant = t.tenant AND generation < t.erased_up_to`
	finishEndpoints = `
		WITH gone AS (
			DELETE FROM ferry.endpoints p WHERE deleted
				AND NOT EXISTS (SELECT FROM ferry.lanes WHERE endpoint = p.key AND node > 0 OFFSET 0)
				AND NOT EXISTS (SELECT FROM ferry.owed WHERE endpoint = p.key OFFSET 0)
				AND NOT EXISTS (SELECT FROM ferry.delivery_log WHERE endpoint = p.key OFFSET 0)
				AND NOT EXISTS (SELECT FROM ferry.stats WHERE endpoint = p.key OFFSET 0)
			RETURNING key
		)
		DELETE FROM ferry.lanes WHERE endpoint = ANY (ARRAY(SELECT key FROM gone))`
)

// EraseDeleted removes, a batch at a time, what deleted endpoints and erased tenants have left.
func (s *Store) EraseDeleted(ctx context.Context) error {
	var pending bool
	err := s.send(ctx, func(b *pgx.Batch) {
		b.Queue(`SELECT EXISTS (SELECT FROM ferry.endpoints WHERE deleted) OR EXISTS (SELECT FROM ferry.tenants WHERE erasing)`).QueryRow(into(&pending))
	})
	if err != nil || !pending {
		return err
	}
	// Each batch goes on from the last one's endpoint, so those that are done are not searched again.
	for _, table := range []string{"owed", "delivery_log"} {
		for from := new(int64(0)); from != nil; {
			if err := s.send(ctx, func(b *pgx.Batch) {
				b.Queue(lock("history"))
				b.Queue(eraseDeliveries(table), sweepSize, *from).QueryRow(into(&from))
			}); err != nil {
				return err
			}
		}
	}
	for more := true; more; {
		if err := s.send(ctx, func(b *pgx.Batch) {
			b.Queue(lock("history"))
			b.Queue(eraseEvents, sweepSize).QueryRow(into(&more))
		}); err != nil {
			return err
		}
	}
	return s.finishErasing(ctx)
}

// finishErasing removes the last rows of what has been erased, once nothing can add to them.
func (s *Store) finishErasing(ctx context.Context) error {
	var (
		tenants     []string
		generations []int64
	)
	if err := s.FoldStats(ctx); err != nil {
		return err
	}
	err := s.send(ctx, func(b *pgx.Batch) {
		// A replay or an accept that started before the deletion may still be adding rows.
		b.Queue(lock("history"))
		awaitWriters(b)
		b.Queue(finishEndpoints)
		b.Queue(`SELECT array_agg(tenant), array_agg(erased_up_to) FROM ferry.tenants t
			WHERE erasing AND NOT EXISTS (SELECT FROM ferry.endpoints WHERE tenant = t.tenant AND deleted OFFSET 0)`).QueryRow(into(&tenants, &generations))
	})
	if Blocked(err) {
		return nil // the next run tries again
	}
	// Apart from that transaction, because this may search for long, and writers would wait.
	for i := 0; err == nil && i < len(tenants); i++ {
		err = s.send(ctx, func(b *pgx.Batch) {
			b.Queue(`UPDATE ferry.tenants t SET erasing = false WHERE tenant = $1 AND erased_up_to = $2 AND NOT EXISTS (`+erasedEvents+` OFFSET 0)`,
				tenants[i], generations[i])
		})
	}
	return err
}
