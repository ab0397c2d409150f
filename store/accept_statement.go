package store

import (
	"bytes"
	"strings"
	"time"
)

// maxDirectDeliveries bounds what one commit of emits can make, so that a huge fan-out holds up no other caller.
const maxDirectDeliveries = "4000"

// acceptStatement takes the part of a WITH statement that reads input, and gives its events their outcomes, as judged.
// The payloads come as one value, so that only the insert copies them.
func acceptStatement(judge string) slotSQL {
	return forEachSlot(`
	WITH input AS MATERIALIZED (
		SELECT i.*, coalesce(t.erased_up_to, 0) AS generation, t.fan_out, time_key | ((nextval('ferry.key_counter') & 511) << 3) | {slot} AS key
		FROM (
			SELECT unnest($1::int[]) AS request, unnest($2::text[]) AS tenant, unnest($3::text[]) AS id, unnest($4::text[]) AS type,
				unnest($5::text[]) AS subject, string_to_array(unnest($6::text[]), E'\t') AS channels, string_to_array(unnest($7::text[]), E'\t') AS tags,
				unnest($8::text[]) AS traceparent, unnest($9::timestamptz[]) AS deliver_at, unnest($10::bigint[]) AS time_key,
				unnest($11::bigint[]) AS data_hash, unnest($12::int[]) AS size, unnest($13::int[]) AS start, unnest($14::int[]) AS length,
				unnest($15::boolean[]) AS id_indexed, generate_series(1, cardinality($1)) AS n
		) i LEFT JOIN LATERAL (SELECT erased_up_to, fan_out FROM ferry.tenants WHERE tenant = i.tenant OFFSET 0) t ON true
	), ` + judge + `, added AS (
		INSERT INTO ferry.event_log_{slot} (key, generation, data_hash, deliver_at, size, id_indexed, tenant, id, type, subject, traceparent, channels, tags, data)
		SELECT key, nullif(generation, 0), data_hash, deliver_at, size, id_indexed IS TRUE, tenant, CASE WHEN id_indexed THEN id ELSE right(id, 12) END, type,
			subject, traceparent, channels, tags, substr($16::bytea, start, length)
		FROM judged WHERE outcome = 'new'
	), ` + fanOut(`(SELECT * FROM judged WHERE outcome = 'new')`) + `
	SELECT n, key, 0::bigint, NULL::timestamptz, outcome FROM judged
	UNION ALL
	SELECT endpoint, event, position, due_at, '' FROM made`)
}

// isDeferred is a condition on an event of input. A request is deferred as a whole if its fan-out is huge,
// or if an earlier event of one of its tenants is still waiting, which must arrive first.
const isDeferred = `($17 = '' AND request = ANY (ARRAY(
	SELECT request FROM input WHERE fan_out * cardinality($1) > ` + maxDirectDeliveries + ` OR (SELECT ` + anyUnrouted + `)
		OR (SELECT EXISTS (SELECT FROM ferry.outbox_events)) AND EXISTS (SELECT FROM ferry.outbox_events o WHERE o.tenant = input.tenant OFFSET 0))))`

// acceptUnclaimed is for events whose ids cannot have been used before.
var acceptUnclaimed = acceptStatement(`judged AS MATERIALIZED (SELECT *, CASE WHEN ` + isDeferred + ` THEN 'deferred' ELSE 'new' END AS outcome FROM input)`)

// acceptClaiming takes in one insert the ids that can only be in ferry.ids. ferry.claim judges the others, and those that were taken.
var acceptClaiming = acceptStatement(`sorted AS MATERIALIZED (
		SELECT *, ` + isDeferred + ` AS deferred, ($18::boolean[])[n] AS claim FROM input
	), claimed AS (
		INSERT INTO ferry.ids (seq, digest, tenant, id)
		SELECT nextval('ferry.outbox_seq'), ferry.digest(type, data_hash, deliver_at, subject, channels, tags), tenant, id FROM sorted
		WHERE claim AND NOT deferred AND NOT ferry.is_generated(id)
			AND NOT ((SELECT EXISTS (SELECT FROM ferry.events)) AND EXISTS (SELECT FROM ferry.events e WHERE e.id = sorted.id AND e.tenant = sorted.tenant OFFSET 0))
		ON CONFLICT DO NOTHING RETURNING tenant, id
	), judged AS MATERIALIZED (
		SELECT *, CASE
			WHEN deferred THEN 'deferred'
			WHEN claim AND (tenant, id) NOT IN (SELECT * FROM claimed)
				THEN ferry.claim_accepted($17, $19, tenant, id, type, data_hash, deliver_at, subject, channels, tags)
			ELSE 'new' END AS outcome
		FROM sorted)`)

// fanOut is the part of a WITH statement that makes the deliveries of some events, as made, and counts both as usage.
// The events have key, tenant, generation, type, size, subject, channels and deliver_at, and come in the order in which they must arrive.
func fanOut(events string) string {
	return `routed AS MATERIALIZED (
			SELECT key, tenant, generation, size, subject, deliver_at, ARRAY(SELECT endpoint FROM ferry.subscriptions
				WHERE tenant = e.tenant AND pattern = ANY (ferry.patterns(e.type)) AND (channels IS NULL OR channels && e.channels)) AS endpoints
			FROM ` + events + ` e
		), matched AS (
			SELECT key AS event, unnest(endpoints) AS endpoint, size, subject, deliver_at FROM routed
		), made AS (` + insertFresh + `), ` + tallyUsage(`SELECT tenant, generation, key, 1, cardinality(endpoints) FROM routed`)
}

// Names hold no control characters, so a tab can separate them.
func joinNames(names []string) string { return strings.Join(names, "\t") }

func acceptArgs(events []Incoming) []any {
	end := 0
	starts := column(events, func(e *Incoming) int32 {
		end += len(e.packed)
		return int32(end - len(e.packed) + 1)
	})
	return []any{
		column(events, func(e *Incoming) int32 { return e.Request }),
		column(events, func(e *Incoming) string { return e.Tenant }),
		column(events, func(e *Incoming) string { return e.ID }),
		column(events, func(e *Incoming) string { return e.Type }),
		sparseColumn(events, func(e *Incoming) *string { return nullable(e.Subject) }),
		sparseColumn(events, func(e *Incoming) *string { return nullable(joinNames(e.Channels)) }),
		sparseColumn(events, func(e *Incoming) *string { return nullable(joinNames(e.Tags)) }),
		sparseColumn(events, func(e *Incoming) *string { return nullable(e.Traceparent) }),
		sparseColumn(events, func(e *Incoming) *time.Time { return e.DeliverAt }),
		column(events, func(e *Incoming) int64 { return keyAt(e.CreatedAt) }),
		column(events, func(e *Incoming) int64 { return e.hash }),
		column(events, func(e *Incoming) int32 { return int32(len(e.Data)) }),
		starts,
		column(events, func(e *Incoming) int32 { return int32(len(e.packed)) }),
		sparseColumn(events, func(e *Incoming) bool { return e.idIndexed }),
		bytes.Join(column(events, func(e *Incoming) []byte { return e.packed }), nil),
	}
}
