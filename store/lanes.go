package store

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"
)

// Statements that change many lanes find them with = ANY, which locks them in key order.

// Wake says that an endpoint has work from a given time on.
type Wake struct {
	Endpoint int64
	At       time.Time
	Version  int64 // the lane's, where known
}

// wakeLanes leaves a lane alone while its job waits in River, as that job will load everything.
const wakeLanes = `
	UPDATE ferry.lanes SET due_at = ` + wakeTime + `
	WHERE endpoint = ANY ($1::bigint[]) AND pushes AND disabled_reason IS NULL AND node IS DISTINCT FROM 0
		AND coalesce(due_at, 'infinity') > ` + wakeTime

const wakeTime = `greatest(($2::timestamptz[])[array_position($1::bigint[], endpoint)], CASE WHEN node IS NULL THEN paused_until END)`

// Wake notes committed work on its lanes, one entry for each. The row lock orders this against
// a lane that is going to sleep; if a crash comes between the commit and this, Sweep makes up for it.
func (s *Store) Wake(ctx context.Context, wakes []Wake) error {
	return s.send(ctx, func(b *pgx.Batch) {
		b.Queue(wakeLanes, column(wakes, func(w *Wake) int64 { return w.Endpoint }), column(wakes, func(w *Wake) time.Time { return w.At }))
	})
}

// touchLanes ends a WITH statement: it makes the lanes' owners load afresh,
// and selects whether any of them has one.
func touchLanes(endpoints string) string {
	return `touched AS (
		UPDATE ferry.lanes SET version = version + 1,
			due_at = CASE WHEN node > 0 OR (node IS NULL AND pushes AND disabled_reason IS NULL) THEN least(due_at, now()) ELSE due_at END
		WHERE endpoint = ANY (` + endpoints + `) RETURNING node)
		SELECT coalesce(bool_or(node > 0), false) FROM touched`
}

// Dispatch takes up to limit due lanes. Those that node runs come back as news for them; the
// sleeping ones, taken only if it has room, need a job, and fall due again after retry in case it never starts.
func (s *Store) Dispatch(ctx context.Context, node int64, hasRoom bool, limit int, retry time.Duration) (news []Wake, sleeping []int64, err error) {
	err = s.send(ctx, func(b *pgx.Batch) {
		var (
			wake  Wake
			owned bool
		)
		b.Queue(`
			WITH due AS (
				SELECT array_agg(endpoint) AS endpoints, array_agg(due_at) AS times FROM (
					SELECT endpoint, due_at FROM ferry.lanes WHERE due_at <= now() AND (node = $1 OR $4 AND coalesce(node, 0) = 0)
					ORDER BY due_at LIMIT $2 FOR UPDATE SKIP LOCKED) picked
			)
			UPDATE ferry.lanes SET node = coalesce(node, 0), due_at = CASE WHEN node = $1 THEN NULL ELSE now() + $3::interval END
			WHERE endpoint = ANY ((SELECT endpoints FROM due)::bigint[])
			RETURNING endpoint, (SELECT times[array_position(endpoints, endpoint)] FROM due), version, node = $1`, node, limit, retry, hasRoom,
		).Query(each(func() {
			if owned {
				news = append(news, wake)
			} else {
				sleeping = append(sleeping, wake.Endpoint)
			}
		}, &wake.Endpoint, &wake.At, &wake.Version, &owned))
	})
	return news, sleeping, err
}

// Claim makes node the owner of those lanes that have no other, and returns their endpoints.
func (s *Store) Claim(ctx context.Context, node int64, endpoints []int64) (claimed map[int64]Endpoint, err error) {
	claimed = make(map[int64]Endpoint, len(endpoints))
	err = s.sendAs(ctx, node, func(b *pgx.Batch) {
		b.Queue(`
			WITH l AS (
				UPDATE ferry.lanes SET node = $1, due_at = NULL
				WHERE endpoint = ANY ($2::bigint[]) AND coalesce(node, 0) IN (0, $1) RETURNING *
			)
			SELECT `+endpointColumns+` FROM l, LATERAL (SELECT * FROM ferry.endpoints WHERE key = l.endpoint OFFSET 0) p`, node, endpoints,
		).Query(func(rows pgx.Rows) error {
			found, err := pgx.CollectRows(rows, scanEndpoint)
			for _, endpoint := range found {
				claimed[endpoint.Key] = endpoint
			}
			return err
		})
	})
	return claimed, err
}

// Sleep is what a lane leaves behind when its owner lets go.
type Sleep struct {
	Endpoint    int64
	Epoch       int64
	DueAt       time.Time // zero if the owner knows of no more work
	PausedUntil time.Time
}

// Release gives lanes up. Work that was noted on them meanwhile stays noted.
func (s *Store) Release(ctx context.Context, node int64, sleeps []Sleep) error {
	const i = `[array_position($2::bigint[], endpoint)]`
	return s.sendAs(ctx, node, func(b *pgx.Batch) {
		b.Queue(`
			UPDATE ferry.lanes SET node = NULL,
				due_at = CASE WHEN pushes AND disabled_reason IS NULL THEN least(due_at, ($4::timestamptz[])`+i+`) END,
				paused_until = CASE WHEN epoch = ($3::bigint[])`+i+` THEN ($5::timestamptz[])`+i+` ELSE paused_until END
			WHERE endpoint = ANY ($2::bigint[]) AND node = $1`, node,
			column(sleeps, func(s *Sleep) int64 { return s.Endpoint }),
			column(sleeps, func(s *Sleep) int64 { return s.Epoch }),
			column(sleeps, func(s *Sleep) *time.Time { return nullable(s.DueAt) }),
			column(sleeps, func(s *Sleep) *time.Time { return nullable(s.PausedUntil) }))
	})
}

// laneHeads starts a statement with heads: the first delivery of each endpoint that is owed any.
// It hops along the index, so its cost does not depend on the backlog.
const laneHeads = `
	WITH RECURSIVE heads AS (
		(SELECT endpoint, due_at, retry_at FROM ferry.owed WHERE size > 0 ORDER BY endpoint, due_at LIMIT 1)
		UNION ALL
		SELECT o.* FROM heads, LATERAL (SELECT endpoint, due_at, retry_at FROM ferry.owed
			WHERE size > 0 AND endpoint > heads.endpoint ORDER BY endpoint, due_at LIMIT 1) o
	)`

// Sweep makes every lane due that has due work and no owner.
func (s *Store) Sweep(ctx context.Context) error {
	return s.send(ctx, func(b *pgx.Batch) {
		b.Queue(laneHeads + `
			UPDATE ferry.lanes SET due_at = now()
			WHERE endpoint = ANY (ARRAY(SELECT endpoint FROM heads WHERE greatest(due_at, retry_at) <= now()))
				AND node IS NULL AND pushes AND disabled_reason IS NULL
				AND coalesce(paused_until <= now(), true) AND coalesce(due_at > now(), true)`)
	})
}
