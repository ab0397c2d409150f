// Package ferry emits webhook events inside an application's own Postgres transaction.
// An event that commits is delivered at least once; one that rolls back is never sent.
package ferry

import (
	"context"
	"database/sql"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"
)

// ErrConflict means that the tenant already has an event with this ID and other content.
var ErrConflict = errors.New("id is taken by an event with a different type, data or deliver_at")

const emitSQL = `SELECT ferry.emit($1::text, $2::text, $3::text, $4::text, $5::timestamptz, $6::text, quiet => true)`

// Emit adds the event to tx and returns its id. tx is a transaction, connection or pool
// of pgx or of database/sql.
//
// Emitting the same event under the same ID again does nothing. An [*InvalidError] or
// [ErrConflict] leaves the transaction usable.
func Emit(ctx context.Context, tx any, event Event) (string, error) {
	data, err := event.Encode()
	if err != nil {
		return "", err
	}
	args := []any{event.Tenant, event.Type, string(data), event.ID,
		sql.NullTime{Time: event.DeliverAt, Valid: !event.DeliverAt.IsZero()}, event.Traceparent}

	var row pgx.Row
	switch tx := tx.(type) {
	case interface {
		QueryRow(context.Context, string, ...any) pgx.Row
	}:
		row = tx.QueryRow(ctx, emitSQL, args...)
	case interface {
		QueryRowContext(context.Context, string, ...any) *sql.Row
	}:
		row = tx.QueryRowContext(ctx, emitSQL, args...)
	default:
		return "", fmt.Errorf("ferry: cannot emit through a %T: pass a transaction of pgx or database/sql", tx)
	}

	var id sql.NullString
	if err := row.Scan(&id); err != nil {
		return "", fmt.Errorf("ferry: emit: %w", err)
	}
	if !id.Valid {
		return "", fmt.Errorf("ferry: emit %q: %w", event.ID, ErrConflict)
	}
	return id.String, nil
}
