package store

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"
)

// HandOut reserves a pull endpoint's due deliveries for a while, up to count and bytes.
// HandedAt in the result tells of the time before.
func (s *Store) HandOut(ctx context.Context, endpoint int64, count, bytes int, reserve time.Duration) (owed []*Owed, catalogue int64, err error) {
	err = s.send(ctx, func(b *pgx.Batch) {
		b.Queue(`SELECT catalogue_version FROM ferry.settings`).QueryRow(into(&catalogue))
		b.Queue(`
			WITH picked AS (
				SELECT *, sum(size) OVER (ROWS UNBOUNDED PRECEDING) AS bytes FROM (
					SELECT ctid AS tid, * FROM ferry.owed WHERE size > 0 AND endpoint = $1 AND due_at <= now()
					ORDER BY due_at, event LIMIT $2 FOR UPDATE SKIP LOCKED) due
			), o AS (
				UPDATE ferry.owed SET due_at = now() + $4::interval, handed_at = now() FROM picked
				WHERE owed.ctid = picked.tid AND picked.bytes <= $3 RETURNING picked.*
			)
			SELECT `+owedColumns+` FROM o`+withEvent+` ORDER BY o.due_at, o.event`, endpoint, count, bytes, reserve,
		).Query(collectOwed(&owed))
	})
	return owed, catalogue, err
}

// HandedOut returns, without data, those of the deliveries that a puller has been given.
func (s *Store) HandedOut(ctx context.Context, endpoint int64, events []int64) (owed []*Owed, err error) {
	err = s.send(ctx, func(b *pgx.Batch) {
		b.Queue(`SELECT `+owedColumns+` FROM ferry.owed o LEFT JOIN ferry.events e ON false
			WHERE o.endpoint = $1 AND o.event = ANY ($2::bigint[]) AND o.handed_at IS NOT NULL`, endpoint, events).Query(collectOwed(&owed))
	})
	return owed, err
}
