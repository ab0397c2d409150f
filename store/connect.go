package store

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/multitracer"
	"github.com/jackc/pgx/v5/pgxpool"
)

// One for each of the engine's loops, and as many again for the API.
const defaultConnections = 20

// Connect opens a pool that suits Ferry, whether url leads to Postgres or to PgBouncer.
// Its sessions have the settings that Ferry relies on, and it recovers by itself from a failover.
func Connect(ctx context.Context, url string) (*pgxpool.Pool, error) {
	pool, err := Open("FERRY_DATABASE_URL", url)
	if err != nil {
		return nil, err
	}
	if err := pool.Ping(ctx); err != nil {
		pool.Close()
		return nil, err
	}
	return pool, nil
}

// Open is Connect for a server that may be away: it connects only when the pool is used.
// setting is what messages call the URL, such as the name of its variable.
func Open(setting, url string) (*pgxpool.Pool, error) {
	return openPool(setting, url, defaultConnections)
}

func openPool(setting, url string, connections int32) (*pgxpool.Pool, error) {
	url = strings.TrimSpace(url)
	config, err := pgxpool.ParseConfig(url)
	// The parser's message may quote the password, and it takes an empty URL for the local server.
	if err != nil || url == "" {
		return nil, fmt.Errorf("%s is not a valid Postgres URL, such as postgres://user:password@host:5432/database", setting)
	}
	if !strings.Contains(url, "pool_max_conns") {
		config.MaxConns = connections
	}
	return openWatched(config, nil)
}

// openBeside opens a pool that connects as an application's does. Ferry can then choose its sessions'
// settings and cut its connections, and neither touches nor waits for the application's.
func openBeside(application *pgxpool.Pool) (*pgxpool.Pool, error) {
	config := application.Config()
	if config.New2Options != nil {
		return nil, errors.New("a pool from pgxpool.New2 does not tell how it connects; give Ferry one from store.Connect or pgxpool.New")
	}
	config.MaxConns, config.MinConns, config.MinIdleConns = min(config.MaxConns, defaultConnections), 0, 0
	config.MaxConnIdleTime = time.Minute
	config.AfterRelease = nil // it may reset the session
	return openWatched(config, application)
}

func openWatched(config *pgxpool.Config, application *pgxpool.Pool) (pool *pgxpool.Pool, err error) {
	w := &watch{connector: newConnector(config.Copy()), application: application}
	config.BeforeConnect = func(ctx context.Context, connConfig *pgx.ConnConfig) error {
		w.start()
		return w.connector.before(ctx, connConfig)
	}
	config.AfterConnect, config.PrepareConn = w.connector.after, reusable
	config.PingTimeout = connectPatience

	tracers := []pgx.QueryTracer{tracer{w}}
	if config.ConnConfig.Tracer != nil {
		tracers = append(tracers, config.ConnConfig.Tracer)
	}
	config.ConnConfig.Tracer = multitracer.New(tracers...)

	w.mu.Lock() // a pool with a minimum size connects at once
	defer w.mu.Unlock()
	w.pool, err = pgxpool.NewWithConfig(context.Background(), config)
	return w.pool, err
}

// watchOf returns nil unless the pool came from openWatched.
func watchOf(pool *pgxpool.Pool) *watch {
	if all, ok := pool.Config().ConnConfig.Tracer.(*multitracer.Tracer); ok && len(all.QueryTracers) > 0 {
		if first, ok := all.QueryTracers[0].(tracer); ok && first.pool == pool {
			return first.watch
		}
	}
	return nil
}
