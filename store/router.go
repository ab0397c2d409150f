package store

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"
)

// Snapshot is a Postgres snapshot: it tells which transactions had ended at one moment.
type Snapshot string

// Beginning is a snapshot from before any transaction.
const Beginning Snapshot = "1:1:"

// Unrouted is a run of one tenant's events that wait for the router.
type Unrouted struct {
	Tenant   string
	From, To int64 // keys, both included
	Count    int
	FanOut   int // no event of the tenant matches more endpoints
}

// Discover finds the unrouted events that committed after the snapshot, and returns the snapshot
// to continue from. Ids and times could not serve as such a cursor: transactions commit out of order.
func (s *Store) Discover(ctx context.Context, after Snapshot) (found []Unrouted, next Snapshot, err error) {
	err = s.send(ctx, func(b *pgx.Batch) {
		// Taken first, so what commits between the two statements is found twice, and never missed.
		b.Queue(`SELECT pg_current_snapshot()::text`).QueryRow(into(&next))
		// Open transactions are passed over, however much they have emitted. Only a first look
		// goes past the newest id, for rows that were restored from another cluster.
		var u Unrouted
		b.Queue(`
			WITH fresh AS MATERIALIZED (
				SELECT tenant, event FROM ferry.unrouted WHERE xid = ANY (ARRAY(
					SELECT xid FROM pg_snapshot_xip($1::text::pg_snapshot) AS xid WHERE pg_visible_in_snapshot(xid, pg_current_snapshot())))
				UNION ALL
				SELECT tenant, event FROM ferry.unrouted WHERE xid >= pg_snapshot_xmax($1::text::pg_snapshot)
					AND xid < CASE WHEN $2 THEN '18446744073709551615' ELSE pg_snapshot_xmax(pg_current_snapshot()) END
			)
			SELECT tenant, min(event), max(event), count(*),
				coalesce((SELECT fan_out FROM ferry.tenants t WHERE t.tenant = fresh.tenant), 0)
			FROM fresh GROUP BY tenant`, string(after), after == Beginning,
		).Query(each(func() { found = append(found, u) }, &u.Tenant, &u.From, &u.To, &u.Count, &u.FanOut))
	})
	return found, next, err
}

// Route turns the first Count events of each run into deliveries. It returns what it took
// of each tenant, with To as the last key, and the lanes that have new work.
func (s *Store) Route(ctx context.Context, runs []Unrouted) (taken map[string]Unrouted, wakes []Wake, err error) {
	taken = make(map[string]Unrouted, len(runs))
	err = s.send(ctx, func(b *pgx.Batch) {
		// One router at a time, so a tenant's events become visible to lanes in order.
		b.Queue(lock("router"))
		var (
			tenant string
			key    int64
			count  int
			due    time.Time
		)
		b.Queue(`
			WITH taken AS (
				DELETE FROM ferry.unrouted WHERE ctid = ANY (ARRAY(
					SELECT u.ctid
					FROM unnest($1::text[], $2::bigint[], $3::bigint[], $4::int[]) AS run (tenant, low, high, quota),
					LATERAL (SELECT ctid FROM ferry.unrouted WHERE tenant = run.tenant COLLATE "C" AND event BETWEEN run.low AND run.high
						ORDER BY event LIMIT run.quota) u))
				RETURNING *
			), types AS MATERIALIZED (
				SELECT type, ferry.patterns(type) AS patterns FROM taken GROUP BY type
			), made AS (
				INSERT INTO ferry.owed (event, endpoint, due_at, size)
				SELECT t.event, s.endpoint, greatest(ferry.key_time(t.event), t.deliver_at), t.size
				FROM taken t JOIN types USING (type),
				LATERAL (SELECT endpoint FROM ferry.subscriptions
					WHERE tenant = t.tenant AND pattern = ANY (types.patterns) AND since < t.event OFFSET 0) s
				RETURNING endpoint, due_at
			)
			SELECT tenant, max(event), count(*), now() FROM taken GROUP BY tenant
			UNION ALL
			SELECT '', endpoint, 0, min(due_at) FROM made GROUP BY endpoint`,
			column(runs, func(u *Unrouted) string { return u.Tenant }),
			column(runs, func(u *Unrouted) int64 { return u.From }),
			column(runs, func(u *Unrouted) int64 { return u.To }),
			column(runs, func(u *Unrouted) int { return u.Count }),
		).Query(each(func() {
			if tenant == "" {
				wakes = append(wakes, Wake{Endpoint: key, At: due})
			} else {
				taken[tenant] = Unrouted{Tenant: tenant, To: key, Count: count}
			}
		}, &tenant, &key, &count, &due))
	})
	return taken, wakes, err
}
