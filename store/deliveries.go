package store

import (
	"context"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
)

// Delivery is one event on its way to one endpoint.
type Delivery struct {
	Key            DeliveryKey `json:"-"`
	ID             string      `json:"id" example:"dlv_005a8f3c9d2e00071"`
	Tenant         string      `json:"tenant" example:"acme"`
	EventID        string      `json:"event_id" example:"order-7-created"`
	Type           string      `json:"type" example:"order.created"`
	EndpointID     string      `json:"endpoint_id"`
	Status         Status      `json:"status" enum:"pending,held,succeeded,failed,cancelled"`
	Reason         *string     `json:"reason" doc:"Why it ended, where no attempt explains that."`
	Attempts       int         `json:"attempts"`
	NextAttemptAt  *time.Time  `json:"next_attempt_at" doc:"The earliest time; null unless pending."`
	LastStatusCode *int        `json:"last_status_code"`
	LastError      *string     `json:"last_error"`
	LastDurationMS *int        `json:"last_duration_ms"`
	CreatedAt      time.Time   `json:"created_at" doc:"When the event was emitted."`
	FinishedAt     *time.Time  `json:"finished_at"`
}

// describeDeliveries adds the details to keys, a query for (event, endpoint).
func describeDeliveries(keys string) string {
	return `
		SELECT k.event, k.endpoint, p.tenant, e.id, e.type, p.id,
			coalesce(f.status, CASE WHEN l.disabled_reason IS NULL THEN 'pending' ELSE 'held' END), f.reason, coalesce(a.number, 0),
			CASE WHEN o.due_at IS NOT NULL AND l.disabled_reason IS NULL THEN greatest(o.due_at, o.retry_at, l.paused_until) END,
			a.status_code, a.error, a.duration_ms, f.finished_at
		FROM (` + keys + `) k
		CROSS JOIN LATERAL (SELECT id, type FROM ferry.events WHERE key = k.event OFFSET 0) e
		CROSS JOIN LATERAL (SELECT id, tenant FROM ferry.endpoints WHERE key = k.endpoint AND NOT deleted OFFSET 0) p
		CROSS JOIN LATERAL (SELECT * FROM ferry.lanes WHERE endpoint = k.endpoint OFFSET 0) l
		LEFT JOIN LATERAL (SELECT * FROM ferry.owed WHERE event = k.event AND endpoint = k.endpoint OFFSET 0) o ON true
		LEFT JOIN LATERAL (SELECT * FROM ferry.finished WHERE event = k.event AND endpoint = k.endpoint OFFSET 0) f ON true
		LEFT JOIN LATERAL (SELECT * FROM ferry.attempts WHERE event = k.event AND endpoint = k.endpoint ORDER BY number DESC LIMIT 1) a ON true
		WHERE o.event IS NOT NULL OR f.event IS NOT NULL
		ORDER BY k.event DESC, k.endpoint DESC`
}

func scanDelivery(row pgx.CollectableRow) (d Delivery, err error) {
	err = row.Scan(&d.Key.Event, &d.Key.Endpoint, &d.Tenant, &d.EventID, &d.Type, &d.EndpointID, &d.Status, &d.Reason, &d.Attempts,
		&d.NextAttemptAt, &d.LastStatusCode, &d.LastError, &d.LastDurationMS, &d.FinishedAt)
	d.ID, d.CreatedAt = d.Key.String(), KeyTime(d.Key.Event)
	utc(d.NextAttemptAt, d.FinishedAt)
	return d, err
}

func (s *Store) oneDelivery(ctx context.Context, keys string, args ...any) (Delivery, error) {
	found, err := read(ctx, s, describeDeliveries(keys), args, scanDelivery)
	if err != nil {
		return Delivery{}, err
	}
	if len(found) == 0 {
		return Delivery{}, NotFoundError("delivery")
	}
	return found[0], nil
}

// Delivery returns one of a tenant's deliveries.
func (s *Store) Delivery(ctx context.Context, tenant, id string) (Delivery, error) {
	key, ok := ParseDeliveryID(id)
	if !ok {
		return Delivery{}, NotFoundError("delivery")
	}
	return s.oneDelivery(ctx, `SELECT $1::bigint AS event, key AS endpoint FROM ferry.endpoints WHERE key = $2 AND tenant = $3`,
		key.Event, key.Endpoint, tenant)
}

// FirstOwed returns the delivery at the head of an endpoint's queue.
func (s *Store) FirstOwed(ctx context.Context, e Endpoint) (Delivery, error) {
	return s.oneDelivery(ctx, `SELECT event, endpoint FROM ferry.owed WHERE size > 0 AND endpoint = $1 ORDER BY due_at, event LIMIT 1`, e.Key)
}

// DeliveryFilter narrows the delivery log; zero fields do not. Since and Until are about the event.
type DeliveryFilter struct {
	Tenant, EventID, EndpointID, Type string
	Status                            Status
	Since, Until                      time.Time
	Paging
}

// Deliveries lists deliveries, those of the newest event first.
func (s *Store) Deliveries(ctx context.Context, filter DeliveryFilter) (Page[Delivery], error) {
	after, ok := ParseDeliveryID(filter.Cursor)
	if !ok && filter.Cursor != "" {
		return Page[Delivery]{}, ErrBadCursor
	}
	var (
		q     query
		parts []string
	)
	if filter.Status == "" || filter.Status == Pending || filter.Status == Held {
		parts = append(parts, filter.newest(&q, "ferry.owed", after))
	}
	if filter.Status != Pending && filter.Status != Held {
		parts = append(parts, filter.newest(&q, "ferry.finished", after))
	}
	keys := `(` + strings.Join(parts, `) UNION ALL (`) + `)`
	sql := describeDeliveries(`SELECT * FROM (` + keys + `) either ORDER BY event DESC, endpoint DESC LIMIT ` + filter.fetch())
	return readPage(ctx, s, sql, q.args, filter.Paging, scanDelivery, func(d Delivery) string { return d.ID })
}

// newest selects a page of keys from one table, starting from the index that narrows it most.
func (f DeliveryFilter) newest(q *query, table string, after DeliveryKey) string {
	bounds := func(event string) {
		q.between(event, f.Since, f.Until)
		if f.Cursor != "" {
			q.and(event + " <= " + q.arg(after.Event))
		}
	}
	q.and("NOT p.deleted")
	q.equal("p.tenant", f.Tenant)
	q.equal("p.id", f.EndpointID)
	switch f.Status {
	case Held:
		q.and("p.key IN (SELECT endpoint FROM ferry.lanes WHERE disabled_reason IS NOT NULL)")
	case Pending:
		q.and("p.key NOT IN (SELECT endpoint FROM ferry.lanes WHERE disabled_reason IS NOT NULL)")
	}
	endpoints := q.take()
	wantedEndpoint := `(SELECT true FROM ferry.endpoints p WHERE p.key = d.endpoint AND ` + endpoints + `)`

	bounds("d.event")
	if f.Cursor != "" {
		q.and("(d.event, d.endpoint) < (" + q.arg(after.Event) + ", " + q.arg(after.Endpoint) + ")")
	}
	if table == "ferry.finished" {
		q.equal("d.status", string(f.Status))
	}
	rows := `SELECT d.event, d.endpoint FROM ` + table + ` d WHERE ` + q.take()
	page := ` ORDER BY event DESC, endpoint DESC LIMIT ` + f.fetch()

	if f.EventID != "" || f.Type != "" && table == "ferry.finished" && (f.Status == "" || f.Status == Succeeded) {
		q.equal("e.id", f.EventID)
		q.equal("e.type", f.Type)
		q.equal("e.tenant", f.Tenant)
		bounds("e.key")
		if f.EventID == "" {
			q.and("e.key > 0")
		}
		return `SELECT e.key AS event, d.endpoint FROM ferry.events e,
			LATERAL (` + rows + ` AND d.event = e.key AND ` + wantedEndpoint + ` OFFSET 0) d WHERE ` + q.take() + page
	}
	if f.Type != "" {
		rows += ` AND EXISTS (SELECT FROM ferry.events e WHERE e.key > 0 AND e.key = d.event AND e.type = ` + q.arg(f.Type) + `)`
	}
	if f.Tenant != "" || f.EndpointID != "" || f.Status == Held {
		return `SELECT d.* FROM ferry.endpoints p, LATERAL (` + rows + ` AND d.endpoint = p.key` + page + `) d WHERE ` + endpoints + page
	}
	if f.Status == Pending {
		rows += ` AND d.endpoint NOT IN (SELECT endpoint FROM ferry.lanes WHERE disabled_reason IS NOT NULL)`
	}
	return rows + ` AND d.endpoint NOT IN (SELECT key FROM ferry.endpoints WHERE deleted)` + page
}
