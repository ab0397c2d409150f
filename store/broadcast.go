package store

import (
	"context"
	"encoding/json"

	"github.com/jackc/pgx/v5"

	"github.com/ferryhook/ferry"
)

// audience selects the tenants after $3 that have an endpoint for the type $1 and the channels $2.
const audience = `SELECT DISTINCT tenant FROM ferry.subscriptions
	WHERE pattern = ANY ((SELECT ferry.patterns($1))::text[]) AND (channels IS NULL OR channels && $2::text[]) AND tenant > $3 AND tenant <> '` + ferry.NoticeTenant + `'`

// PlanBroadcast counts the tenants that an event, which has its id and no tenant, would be emitted for.
func (s *Store) PlanBroadcast(ctx context.Context, event Event) (BulkPlan, error) {
	plan := newPlan(Broadcast, DeliveryFilter{EventID: event.ID, Type: event.Type}, nil)
	count, err := readOne(ctx, s, `SELECT count(*) FROM (`+audience+`) tenants`, []any{event.Type, event.Channels, ""}, pgx.RowTo[int64])
	if err != nil {
		return plan, err
	}
	plan.EventID, plan.Matched, plan.data = event.ID, &count, event.Data
	event.Data = nil // it is kept apart, byte for byte
	plan.event, err = json.Marshal(event)
	return plan, err
}

// NextBroadcast returns a broadcast's event for its next few tenants, and the tenant that they come after. It has none at the end.
func (s *Store) NextBroadcast(ctx context.Context, key int64) (events []Event, after string, err error) {
	var (
		event        Event
		stored, data []byte
	)
	err = s.sendBulk(ctx, func(b *pgx.Batch) {
		b.Queue(`SELECT event, data, last_tenant FROM ferry.bulk_actions WHERE key = $1`, key).QueryRow(into(&stored, &data, &after))
	})
	if err != nil || data == nil {
		return nil, after, err
	}
	if err := json.Unmarshal(stored, &event); err != nil {
		return nil, after, err
	}
	event.Data = data
	err = s.sendBulk(ctx, func(b *pgx.Batch) {
		b.Queue(audience+` ORDER BY tenant LIMIT $4`, event.Type, event.Channels, after, min(200, 1+(2<<20)/len(data))).
			Query(each(func() { events = append(events, event) }, &event.Tenant))
	})
	return events, after, err
}

// AdvanceBroadcast notes that emitted of the tenants between after and last have the event. It does nothing if another job has come further.
func (s *Store) AdvanceBroadcast(ctx context.Context, key int64, after, last string, emitted int) error {
	return s.sendBulk(ctx, func(b *pgx.Batch) {
		b.Queue(`UPDATE ferry.bulk_actions SET last_tenant = $3, tenants = tenants + $4, due_at = now() + `+bulkLease+`
			WHERE key = $1 AND last_tenant = $2`, key, after, last, emitted)
	})
}

// EndBroadcast makes the event's deliveries the action's own, so that their outcomes are counted.
// While one of its events is still in the outbox, that is left to a later job.
func (s *Store) EndBroadcast(ctx context.Context, bulk Bulk) error {
	return s.sendBulk(ctx, func(b *pgx.Batch) {
		b.Queue(`UPDATE ferry.bulk_actions SET data = NULL WHERE key = $1`, bulk.Key)
		b.Queue(`
			WITH ready AS (
				SELECT FROM ferry.bulk_actions WHERE key = $1 AND event IS NOT NULL AND NOT EXISTS (SELECT FROM ferry.outbox_events WHERE id = $2)
			), taken AS (
				INSERT INTO ferry.bulk_items (action, endpoint, event)
				SELECT $1, d.endpoint, e.key FROM ready, (SELECT key FROM ferry.events_with_id($2) WHERE type = $3 AND size > 0 OFFSET 0) e, LATERAL (
					SELECT endpoint FROM ferry.owed WHERE event = e.key UNION ALL SELECT endpoint FROM ferry.delivery_log WHERE event = e.key OFFSET 0) d
				RETURNING event
			)
			UPDATE ferry.bulk_actions SET event = NULL, queued = (SELECT count(*) FROM taken) FROM ready WHERE key = $1`, bulk.Key, bulk.EventID, bulk.Filter.Type)
	})
}
