// Package migrations creates and upgrades the ferry schema, River's tables included.
package migrations

import (
	"context"
	"embed"
	"fmt"
	"log/slog"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/riverqueue/river/riverdriver/riverpgxv5"
	"github.com/riverqueue/river/rivermigrate"
)

// Schema holds everything of Ferry's, so an application's own River is undisturbed.
const Schema = "ferry"

// A file's version is its place in name order.
//
//go:embed *.sql
var files embed.FS

// Up applies whatever is missing. Each step commits alone under a lock, so any number of
// callers may run at once, and an interrupted run leaves a schema that the next one completes.
func Up(ctx context.Context, pool *pgxpool.Pool) error {
	river, err := riverMigrator(pool)
	if err != nil {
		return err
	}
	for done := false; !done; {
		err := pgx.BeginTxFunc(ctx, pool, pgx.TxOptions{IsoLevel: pgx.ReadCommitted}, func(tx pgx.Tx) (err error) {
			done, err = step(ctx, tx, river)
			return err
		})
		if err != nil {
			return fmt.Errorf("migrate: %w", err)
		}
	}
	return nil
}

// Check reports an error unless the schema is the one that this build works with.
func Check(ctx context.Context, pool *pgxpool.Pool) error {
	river, err := riverMigrator(pool)
	if err != nil {
		return err
	}
	state, err := river.Validate(ctx, nil)
	if err != nil {
		return fmt.Errorf("read the schema's version: %w", err)
	}
	if state.OK {
		if _, file, err := next(ctx, pool); err != nil || file == "" {
			return err
		}
	}
	return fmt.Errorf("the %s schema is missing or out of date: run `ferry migrate`", Schema)
}

func riverMigrator(pool *pgxpool.Pool) (*rivermigrate.Migrator[pgx.Tx], error) {
	return rivermigrate.New(riverpgxv5.New(pool), &rivermigrate.Config{Schema: Schema, Logger: slog.New(slog.DiscardHandler)})
}

func step(ctx context.Context, tx pgx.Tx, river *rivermigrate.Migrator[pgx.Tx]) (done bool, err error) {
	// A transaction's lock, unlike a session's, also holds behind PgBouncer.
	// CREATE SCHEMA IF NOT EXISTS would demand a right that the owner of a ready-made schema may lack.
	if _, err := tx.Exec(ctx, `
		SET LOCAL idle_in_transaction_session_timeout = '30s';
		SELECT pg_advisory_xact_lock(hashtext('ferry'), hashtext('migrate'));
		DO $$ BEGIN
			IF current_setting('server_version_num')::int < 150000 THEN
				RAISE 'Ferry needs Postgres 15 or later, and this is %', current_setting('server_version');
			ELSIF NOT EXISTS (SELECT FROM pg_namespace WHERE nspname = 'ferry') THEN
				CREATE SCHEMA ferry;
			END IF;
		END $$;
		CREATE TABLE IF NOT EXISTS ferry.migrations (version integer PRIMARY KEY, applied_at timestamptz NOT NULL DEFAULT now())`,
	); err != nil {
		return false, err
	}
	//nolint:staticcheck // Deprecated because River's steps cannot share a transaction; here each has its own.
	applied, err := river.MigrateTx(ctx, tx, rivermigrate.DirectionUp, &rivermigrate.MigrateOpts{MaxSteps: 1})
	if err != nil || len(applied.Versions) > 0 {
		return false, err
	}
	version, file, err := next(ctx, tx)
	if err != nil || file == "" {
		return true, err
	}
	sql, err := files.ReadFile(file)
	if err != nil {
		return false, err
	}
	if _, err := tx.Exec(ctx, string(sql)); err != nil {
		return false, fmt.Errorf("%s: %w", file, err)
	}
	_, err = tx.Exec(ctx, `INSERT INTO ferry.migrations (version) VALUES ($1)`, version)
	return false, err
}

type querier interface {
	QueryRow(ctx context.Context, sql string, args ...any) pgx.Row
}

// next names the first migration that is not applied; file is empty when all are.
func next(ctx context.Context, db querier) (version int, file string, err error) {
	all, err := files.ReadDir(".")
	if err != nil {
		return 0, "", err
	}
	var current int
	if err := db.QueryRow(ctx, `SELECT coalesce(max(version), 0) FROM ferry.migrations`).Scan(&current); err != nil {
		return 0, "", err
	}
	switch {
	case current > len(all):
		return 0, "", fmt.Errorf("the %s schema is at version %d, newer than this build's %d: upgrade Ferry", Schema, current, len(all))
	case current == len(all):
		return current, "", nil
	}
	return current + 1, all[current].Name(), nil
}
