package store

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"
)

// Transactions lock rows of owed before rows of lanes, and each kind in key order or with SKIP LOCKED.
// Statements that change many lanes find them with = ANY, which keeps that order.

// Claim makes node the owner of those lanes that have no other, and returns their endpoints, deleted ones too.
func (s *Store) Claim(ctx context.Context, node int64, endpoints []int64) (claimed map[int64]*Endpoint, err error) {
	claimed = make(map[int64]*Endpoint, len(endpoints))
	err = s.sendAs(ctx, node, func(b *pgx.Batch) {
		b.Queue(`UPDATE ferry.lanes SET node = $1, due_at = NULL WHERE endpoint = ANY ($2::bigint[]) AND (node = $1 OR `+unowned+`)`, node, endpoints)
		// A statement of its own, so that it sees the settings of a change that the update has waited for.
		b.Queue(`SELECT `+endpointColumns+` FROM (SELECT * FROM ferry.lanes WHERE endpoint = ANY ($2::bigint[]) OFFSET 0) l,
			LATERAL (SELECT * FROM ferry.endpoints WHERE key = l.endpoint OFFSET 0) p WHERE l.node = $1`, node, endpoints,
		).Query(func(rows pgx.Rows) error {
			found, err := pgx.CollectRows(rows, scanEndpoint)
			for _, endpoint := range found {
				claimed[endpoint.Key] = &endpoint
			}
			return err
		})
	})
	return claimed, err
}

// Sleep is what a lane leaves behind when its owner lets go.
type Sleep struct {
	Endpoint, Epoch     int64
	DueAt               time.Time // zero if the owner knows of no more work
	CheckedTo           int64     // DueAt accounts for the deliveries up to this position
	PausedUntil, SentAt time.Time
}

// Release gives lanes up. Work that was noted on them meanwhile stays noted.
func (s *Store) Release(ctx context.Context, node int64, sleeps []Sleep) error {
	const i = `[array_position($2::bigint[], endpoint)]`
	return s.sendAs(ctx, node, func(b *pgx.Batch) {
		b.Queue(`
			UPDATE ferry.lanes SET node = NULL,
				due_at = CASE WHEN `+sends+` THEN least(due_at, now() + ($4::interval[])`+i+`) END,
				paused_until = CASE WHEN epoch = ($3::bigint[])`+i+` THEN now() + ($5::interval[])`+i+` ELSE paused_until END,
				sent_at = coalesce(now() + ($6::interval[])`+i+`, sent_at), checked_to = ($7::bigint[])`+i+`
			WHERE endpoint = ANY ($2::bigint[]) AND node = $1`, node,
			column(sleeps, func(s *Sleep) int64 { return s.Endpoint }),
			column(sleeps, func(s *Sleep) int64 { return s.Epoch }),
			column(sleeps, func(s *Sleep) *time.Duration { return fromNow(s.DueAt) }),
			column(sleeps, func(s *Sleep) *time.Duration { return fromNow(s.PausedUntil) }),
			column(sleeps, func(s *Sleep) *time.Duration { return fromNow(s.SentAt) }),
			column(sleeps, func(s *Sleep) int64 { return s.CheckedTo }))
	})
}

// unowned is a condition on a lane. Format 1 also wrote 0 for no owner.
const unowned = `coalesce(node, 0) = 0`

// LaneJobKind is the kind of the River jobs that run lanes.
const LaneJobKind = "ferry_endpoint_lane"

// sends is a condition on a lane: its endpoint is enabled, not deleted, and not one that pulls.
const sends = `pushes AND disabled_reason IS NULL`

// Owners is the nodes that were running the lanes that a change has touched. Until they have
// acknowledged it, they may act on what they had loaded.
type Owners []int64

// touchLanes ends a WITH statement: it makes the lanes read everything afresh, and selects their Owners.
func touchLanes(endpoints string) string { return changeLanes(endpoints, "") }

// changeLanes is touchLanes with further assignments, each followed by a comma.
func changeLanes(endpoints, assignments string) string {
	return `touched AS (
		UPDATE ferry.lanes SET ` + assignments + ` version = version + 1,
			due_at = CASE WHEN node > 0 OR ` + sends + ` THEN least(due_at, now()) ELSE due_at END
		WHERE endpoint = ANY (` + endpoints + `) RETURNING node)
		SELECT DISTINCT node FROM touched WHERE node > 0`
}

var touchLane = `WITH ` + touchLanes(`ARRAY[$1::bigint]`)

// add is the batch callback for touchLanes.
func (o *Owners) add(rows pgx.Rows) (err error) {
	*o, err = pgx.AppendRows(*o, rows, pgx.RowTo[int64])
	return err
}
