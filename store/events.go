package store

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

// Event is a stored event.
type Event struct {
	Key         int64           `json:"-"`
	ID          string          `json:"id" example:"order-7-created"`
	Tenant      string          `json:"tenant" example:"acme"`
	Type        string          `json:"type" example:"order.created"`
	CreatedAt   time.Time       `json:"created_at"`
	DeliverAt   *time.Time      `json:"deliver_at,omitempty"`
	Traceparent string          `json:"traceparent,omitempty"`
	Size        int             `json:"size" doc:"Bytes of data."`
	Erased      bool            `json:"erased"`
	Data        json.RawMessage `json:"data,omitempty" doc:"The bytes that were emitted. Absent from lists, and once erased."`
}

type eventName struct{ tenant, id string }

const queueAdded = `INSERT INTO ferry.unrouted (event, tenant, type, size, deliver_at) SELECT key, tenant, type, size, deliver_at FROM added`

func insertEventsSQL(onConflict, result string) string {
	return `
		WITH added AS (
			INSERT INTO ferry.events AS kept (tenant, id, type, data, deliver_at, traceparent)
			SELECT tenant, id, type, data, deliver_at, nullif(traceparent, '')
			FROM unnest($1::text[], $2::text[], $3::text[], $4::bytea[], $5::timestamptz[], $6::text[])
				AS e (tenant, id, type, data, deliver_at, traceparent)
			` + onConflict + `
			RETURNING key, tenant, id, type, length(data) AS size, deliver_at
		)` + result
}

var (
	insertNewEvents = insertEventsSQL("", queueAdded)
	// A repeat is skipped, an erased event is replaced, and a conflict fails the whole statement.
	insertEvents = insertEventsSQL(`ON CONFLICT ON CONSTRAINT events_id DO UPDATE
		SET key = CASE WHEN ferry.erased(kept) THEN excluded.key ELSE ferry.fail_conflict(kept.id)::bigint END,
			type = excluded.type, data = excluded.data, deliver_at = excluded.deliver_at, traceparent = excluded.traceparent
		WHERE NOT ferry.repeats(kept, excluded.type, excluded.data, excluded.deliver_at)`,
		`, queued AS (`+queueAdded+`) SELECT tenant, id FROM added`)
)

func eventArgs(events []Event) []any {
	return []any{
		column(events, func(e *Event) string { return e.Tenant }),
		column(events, func(e *Event) string { return e.ID }),
		column(events, func(e *Event) string { return e.Type }),
		column(events, func(e *Event) []byte { return e.Data }),
		column(events, func(e *Event) *time.Time { return e.DeliverAt }),
		column(events, func(e *Event) string { return e.Traceparent }),
	}
}

// InsertNewEvents is InsertEvents for ids that have just been generated, and so need no looking up.
func (s *Store) InsertNewEvents(ctx context.Context, events []Event) error {
	return s.send(ctx, func(b *pgx.Batch) { b.Queue(insertNewEvents, eventArgs(events)...) })
}

// InsertEvents commits checked events, all or none, and reports which of them were new.
// It waits at most patience for another transaction that is emitting one of the same ids.
func (s *Store) InsertEvents(ctx context.Context, events []Event, patience time.Duration) (added []bool, err error) {
	first := make(map[eventName]int, len(events))
	distinct := make([]Event, 0, len(events))
	for i, event := range events {
		name := eventName{event.Tenant, event.ID}
		if earlier, seen := first[name]; !seen {
			first[name] = i
			distinct = append(distinct, event)
		} else if !event.repeats(events[earlier]) {
			return nil, ConflictError(fmt.Sprintf("id '%s' is given to two different events", event.ID))
		}
	}
	added = make([]bool, len(events))
	err = s.send(ctx, func(b *pgx.Batch) {
		b.Queue(`SELECT set_config('lock_timeout', $1, true)`, fmt.Sprint(patience.Milliseconds()))
		var name eventName
		b.Queue(insertEvents, eventArgs(distinct)...).Query(each(func() { added[first[name]] = true }, &name.tenant, &name.id))
	})
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok && refusal.Code == "23505" {
		return nil, ConflictError(refusal.Message)
	}
	return added, err
}

func (e Event) repeats(other Event) bool {
	return e.Type == other.Type && bytes.Equal(e.Data, other.Data) && orZero(e.DeliverAt).Equal(orZero(other.DeliverAt))
}

const eventColumns = `e.key, e.id, e.tenant, e.type, e.deliver_at, coalesce(e.traceparent, ''), coalesce(length(e.data), 0)`

func scanEvent(row pgx.CollectableRow) (e Event, err error) {
	err = row.Scan(&e.Key, &e.ID, &e.Tenant, &e.Type, &e.DeliverAt, &e.Traceparent, &e.Size, (*[]byte)(&e.Data))
	e.CreatedAt, e.Erased = KeyTime(e.Key), e.Size == 0
	utc(e.DeliverAt)
	return e, err
}

// Event returns one event with its data.
func (s *Store) Event(ctx context.Context, tenant, id string) (Event, error) {
	rows, _ := s.pool.Query(ctx, `SELECT `+eventColumns+`, e.data FROM ferry.events e
		WHERE e.tenant = $1 AND e.id = $2 AND NOT ferry.erased(e)`, tenant, id)
	event, err := pgx.CollectOneRow(rows, scanEvent)
	return event, notFound(err, "event")
}

// EventFilter narrows a tenant's events; zero fields do not.
type EventFilter struct {
	Type         string
	Since, Until time.Time
	Paging
}

// Events lists a tenant's events without their data.
func (s *Store) Events(ctx context.Context, tenant string, filter EventFilter) (Page[Event], error) {
	var q query
	name := q.arg(tenant)
	q.and(`e.tenant = ` + name + ` AND e.key > 0 AND e.key > coalesce((SELECT erased_up_to FROM ferry.tenants WHERE tenant = ` + name + `), 0)`)
	q.equal("e.type", filter.Type)
	q.between("e.key", filter.Since, filter.Until)
	if err := q.before("e.key", filter.Cursor); err != nil {
		return Page[Event]{}, err
	}
	sql := `SELECT ` + eventColumns + `, NULL::bytea FROM ferry.events e WHERE ` + q.take() + ` ORDER BY e.key DESC LIMIT ` + filter.fetch()
	return readPage(ctx, s, sql, q.args, filter.Paging, scanEvent, func(e Event) string { return keyCursor(e.Key) })
}

// EraseEvent drops an event's data and the answers, which may echo it, and cancels what is owed.
// busy reports whether a running lane may have loaded the event.
func (s *Store) EraseEvent(ctx context.Context, event Event, record AuditRecord) (busy bool, err error) {
	err = s.send(ctx, func(b *pgx.Batch) {
		b.Queue(lock("history"))
		// Waits for a router that has the event, so that its deliveries are seen below.
		b.Queue(`DELETE FROM ferry.unrouted WHERE tenant = $1 AND event = $2`, event.Tenant, event.Key)
		b.Queue(`UPDATE ferry.events SET data = NULL WHERE key = $1`, event.Key)
		b.Queue(`
			WITH gone AS (DELETE FROM ferry.owed WHERE event = $1 RETURNING event, endpoint),
			cancelled AS (
				INSERT INTO ferry.finished (event, endpoint, status, reason)
				SELECT event, endpoint, 'cancelled', 'the event was erased' FROM gone
			), `+touchLanes(`ARRAY(SELECT endpoint FROM gone)`), event.Key).QueryRow(into(&busy))
		b.Queue(`UPDATE ferry.attempts SET response_body = NULL, response_headers = NULL WHERE event = $1`, event.Key)
		b.Queue(insertAudit, record.args()...)
	})
	return busy, err
}
