// Package store holds all of Ferry's runtime SQL.
package store

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"golang.org/x/sync/semaphore"

	"github.com/ferryhook/ferry/internal/seal"
)

// Store reads and writes the ferry schema.
type Store struct {
	pool *pgxpool.Pool
	keys *seal.Keyring
	// readers leaves most of the pool to the engine, however many lists are being read.
	readers *semaphore.Weighted
}

// New returns a Store whose credentials are encrypted with secretKey, a FERRY_SECRET_KEY list.
func New(pool *pgxpool.Pool, secretKey string) (*Store, error) {
	keys, err := seal.Parse(secretKey)
	if err != nil {
		return nil, err
	}
	return &Store{pool: pool, keys: keys, readers: semaphore.NewWeighted(max(int64(pool.Config().MaxConns)/4, 1))}, nil
}

// Connect opens a pool that suits Ferry, whether url leads to Postgres or to PgBouncer.
func Connect(ctx context.Context, url string) (*pgxpool.Pool, error) {
	config, err := pgxpool.ParseConfig(strings.TrimSpace(url))
	if err != nil {
		// The parser's message may quote the password.
		return nil, errors.New("FERRY_DATABASE_URL is not a valid Postgres URL, such as postgres://user:password@host:5432/database")
	}
	if !strings.Contains(url, "pool_max_conns") {
		config.MaxConns = 20 // one for each of the engine's loops, and as many again for the API
	}
	probe := config.ConnConfig.Copy()
	probe.DefaultQueryExecMode = pgx.QueryExecModeExec
	conn, err := pgx.ConnectConfig(ctx, probe)
	if err != nil {
		return nil, err
	}
	defer conn.Close(ctx)
	var backend uint32
	if err := conn.QueryRow(ctx, `SELECT pg_backend_pid()`).Scan(&backend); err != nil {
		return nil, err
	}
	// A pooler makes up the process id, and may not keep named statements between transactions.
	if backend != conn.PgConn().PID() && !strings.Contains(url, "default_query_exec_mode") {
		config.ConnConfig.DefaultQueryExecMode = pgx.QueryExecModeCacheDescribe
	}
	return pgxpool.NewWithConfig(ctx, config)
}

// Ping reports whether the database answers and takes writes.
func (s *Store) Ping(ctx context.Context) error {
	_, err := s.pool.Exec(ctx, `SELECT ferry.fail('25006', 'the database is read-only') WHERE pg_is_in_recovery()`)
	return err
}

// byIndex makes the planner follow the indexes and the join order that a statement spells out.
// The queues swing between empty and huge faster than statistics can follow.
const byIndex = `SELECT set_config('enable_seqscan', 'off', true), set_config('enable_bitmapscan', 'off', true),
	set_config('enable_sort', 'off', true), set_config('enable_memoize', 'off', true), set_config('jit', 'off', true),
	set_config('plan_cache_mode', 'force_generic_plan', true)`

// send runs what queue adds as one transaction in one round trip, so a process that
// freezes cannot be left holding its locks. Results count only if send returns nil.
func (s *Store) send(ctx context.Context, queue func(*pgx.Batch)) error {
	batch := &pgx.Batch{}
	batch.Queue(`BEGIN ISOLATION LEVEL READ COMMITTED`)
	batch.Queue(byIndex)
	queue(batch)
	batch.Queue(`COMMIT`)
	return s.pool.AcquireFunc(ctx, func(conn *pgxpool.Conn) error {
		err := conn.SendBatch(ctx, batch).Close()
		if err != nil && !conn.Conn().IsClosed() && conn.Conn().PgConn().TxStatus() != 'I' {
			_, _ = conn.Exec(ctx, `ROLLBACK`) // if this fails too, the pool drops the connection
		}
		return err
	})
}

// transact runs work that needs decisions between its statements.
func (s *Store) transact(ctx context.Context, work func(pgx.Tx) error) error {
	// The time-out frees the locks of a process that freezes halfway.
	begin := `BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL idle_in_transaction_session_timeout = '5s'`
	return pgx.BeginTxFunc(ctx, s.pool, pgx.TxOptions{BeginQuery: begin}, work)
}

// lock is a statement that takes the named lock until its transaction ends.
func lock(name string) string {
	return fmt.Sprintf(`SELECT pg_advisory_xact_lock(hashtext('ferry'), hashtext('%s'))`, name)
}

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

// column picks one value from each item, for a parameter that SQL unnests.
func column[T, V any](items []T, pick func(*T) V) []V {
	values := make([]V, len(items))
	for i := range items {
		values[i] = pick(&items[i])
	}
	return values
}
