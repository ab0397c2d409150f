// Package store holds all of Ferry's runtime SQL.
package store

import (
	"context"
	"fmt"
	"sync/atomic"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"
	"github.com/jackc/pgx/v5/pgxpool"
	"golang.org/x/sync/semaphore"

	"github.com/ferryhook/ferry/internal/seal"
)

// Store reads and writes the ferry schema.
type Store struct {
	*database
	keys *seal.Keyring
	// readers leaves most of the pool to the engine, however many lists are being read.
	readers *semaphore.Weighted
	// searches is for reading events that no index picks out, and bulkSteps for bulk actions.
	searches  throttle
	bulkSteps *semaphore.Weighted
	slot      atomic.Pointer[currentSlot] // as last seen
	clock     databaseClock
}

// New returns a Store whose credentials are encrypted with secretKey, a FERRY_SECRET_KEY list.
// Unless pool comes from Connect, the Store opens connections of its own with pool's configuration.
func New(pool *pgxpool.Pool, secretKey string) (*Store, error) {
	keys, err := seal.Parse(secretKey)
	if err != nil {
		return nil, err
	}
	db, err := newDatabase(pool)
	if err != nil {
		return nil, err
	}
	return &Store{database: db, keys: keys, searches: newThrottle(), bulkSteps: semaphore.NewWeighted(2),
		readers: semaphore.NewWeighted(max(int64(db.pool.Config().MaxConns)/4, 1))}, nil
}

// Ping returns nil if Ferry can write, and otherwise an *Outage. It takes two seconds at most.
func (s *Store) Ping(ctx context.Context) error {
	// Locking a row is a real write and commit, but it leaves no dead row and blocks no update.
	return s.ping(ctx, `SELECT FROM ferry.settings FOR KEY SHARE`)
}

// lock is a statement that takes the named lock until its transaction ends.
func lock(name string) string { return `SELECT pg_advisory_xact_lock(` + lockKey(name) + `)` }

func lockKey(name string) string { return fmt.Sprintf(`hashtext('ferry'), hashtext('%s')`, name) }

// each is a batch callback that scans every row into targets and then calls visit.
func each(visit func(), targets ...any) func(pgx.Rows) error {
	return func(rows pgx.Rows) error {
		_, err := pgx.ForEachRow(rows, targets, func() error { visit(); return nil })
		return err
	}
}

// into is a batch callback that scans the only row into targets.
func into(targets ...any) func(pgx.Row) error {
	return func(row pgx.Row) error { return row.Scan(targets...) }
}

// scanAll is a batch callback that scans every row.
func scanAll[T any](all *[]T, scan pgx.RowToFunc[T]) func(pgx.Rows) error {
	return func(rows pgx.Rows) (err error) {
		*all, err = pgx.CollectRows(rows, scan)
		return err
	}
}

// collect is scanAll into structs, field by field.
func collect[T any](all *[]T) func(pgx.Rows) error { return scanAll(all, pgx.RowToStructByPos[T]) }

// scanOne is a batch callback that scans the first row. If there is none, its error says that what was not found.
func scanOne[T any](one *T, what NotFoundError, scan pgx.RowToFunc[T]) func(pgx.Rows) error {
	return func(rows pgx.Rows) (err error) {
		*one, err = pgx.CollectOneRow(rows, scan)
		return notFound(err, what)
	}
}

// lookUp is scanOne for a query on its own.
func lookUp[T any](ctx context.Context, s *Store, what NotFoundError, scan pgx.RowToFunc[T], sql string, args ...any) (one T, err error) {
	rows, _ := s.pool.Query(ctx, sql, args...) // rows repeats an error
	err = scanOne(&one, what, scan)(rows)
	return one, err
}

// anyRows is a batch callback that sets found if the statement touched a row.
func anyRows(found *bool) func(pgconn.CommandTag) error {
	return func(tag pgconn.CommandTag) error {
		*found = *found || tag.RowsAffected() > 0
		return nil
	}
}

// flags is column for booleans, which pgx otherwise encodes by reflection.
func flags[T any](items []T, pick func(*T) bool) pgtype.FlatArray[bool] { return column(items, pick) }

// column picks one value from each item, for a parameter that SQL unnests.
func column[T, V any](items []T, pick func(*T) V) []V {
	values := make([]V, len(items))
	for i := range items {
		values[i] = pick(&items[i])
	}
	return values
}

// sparseColumn is column for a value that items seldom have. If none has, it is nil, which costs nothing to send:
// beside longer arrays, unnest gives nulls for it.
func sparseColumn[T any, V comparable](items []T, pick func(*T) V) pgtype.FlatArray[V] {
	var zero V
	for i := range items {
		if pick(&items[i]) != zero {
			return column(items, pick)
		}
	}
	return nil
}
