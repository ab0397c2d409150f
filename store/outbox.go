package store

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"
)

// Snapshot is a Postgres snapshot: it tells which transactions had ended at one moment.
type Snapshot string

// Beginning is a snapshot from before any transaction.
const Beginning Snapshot = "1:1:"

// Run is a stretch of one tenant's events in an outbox.
type Run struct {
	Tenant   string
	From, To int64 // numbers in the outbox, both included
	Count    int
}

// Discovery is what has committed in an outbox since a snapshot.
type Discovery struct {
	Runs []Run
	// Next is the snapshot to go on from.
	Next Snapshot
	// Unrouted says that events of format 1 are waiting, which come before all of these.
	Unrouted bool
}

// Discover finds the events that committed after a snapshot. Numbers and times could not serve
// as such a cursor, because transactions commit out of order.
func (source *Source) Discover(ctx context.Context, after Snapshot) (found Discovery, err error) {
	err = source.db.send(ctx, func(b *pgx.Batch) {
		// Taken first, so what commits between the two statements is found twice, and never missed.
		b.Queue(`SELECT pg_current_snapshot()::text`).QueryRow(into(&found.Next))
		// Open transactions are passed over, however much they have emitted. Only a first look
		// goes past the newest id, for rows that were restored from another cluster.
		b.Queue(`
			WITH fresh AS MATERIALIZED (
				SELECT tenant, seq FROM ferry.outbox_events WHERE xid = ANY (ARRAY(
					SELECT xid FROM pg_snapshot_xip($1::text::pg_snapshot) AS xid WHERE pg_visible_in_snapshot(xid, pg_current_snapshot())))
				UNION ALL
				SELECT tenant, seq FROM ferry.outbox_events WHERE xid >= pg_snapshot_xmax($1::text::pg_snapshot)
					AND xid < CASE WHEN $2 THEN '18446744073709551615' ELSE pg_snapshot_xmax(pg_current_snapshot()) END
			)
			SELECT tenant, min(seq), max(seq), count(*) FROM fresh GROUP BY tenant`, string(after), after == Beginning).Query(collect(&found.Runs))
		if source.Own {
			b.Queue(`SELECT ` + anyUnrouted).QueryRow(into(&found.Unrouted))
		}
	})
	return found, err
}

// Receipt names a row of an outbox. The time tells it from a row that has the same number after a restore.
type Receipt struct {
	Tenant    string
	Seq       int64
	EmittedAt time.Time
}

func receiptArgs(receipts []Receipt) []any {
	return []any{
		column(receipts, func(r *Receipt) string { return r.Tenant }),
		column(receipts, func(r *Receipt) int64 { return r.Seq }),
		column(receipts, func(r *Receipt) time.Time { return r.EmittedAt }),
	}
}

// Waiting is an event in an outbox.
type Waiting struct {
	Event
	Receipt Receipt
	IDGiven bool
}

const waitingColumns = `o.seq, o.emitted_at, o.deliver_at, o.id_given, o.tenant, o.id, o.type, coalesce(o.subject, ''), coalesce(o.traceparent, ''),
	o.channels, o.tags, octet_length(o.data)`

func scanWaiting(row pgx.CollectableRow) (w Waiting, err error) {
	err = row.Scan(&w.Receipt.Seq, &w.CreatedAt, &w.DeliverAt, &w.IDGiven, &w.Tenant, &w.ID, &w.Type, &w.Subject, &w.Traceparent,
		&w.Channels, &w.Tags, &w.Size, (*[]byte)(&w.Data))
	utc(&w.CreatedAt, w.DeliverAt)
	w.Receipt.Tenant, w.Receipt.EmittedAt = w.Tenant, w.CreatedAt
	return w, err
}

// A run's first event may pass the run's share of the bytes, and nothing passes their sum.
// A transaction that has committed since the snapshot is left to the next discovery, as its first events may lie before the run.
// Rows that were restored from another cluster can have an id that is still to come here.
const readOutbox = `
	SELECT ` + waitingColumns + `, CASE WHEN fits AND sum(size) FILTER (WHERE fits) OVER (ROWS UNBOUNDED PRECEDING) <= $5 THEN o.data END
	FROM unnest($1::text[], $2::bigint[], $3::bigint[], $4::int[]) AS run (tenant, low, high, quota), LATERAL (
		SELECT *, row_number() OVER so_far = 1 OR sum(size) OVER so_far <= $5 / cardinality($1) AS fits FROM (
			SELECT *, octet_length(data) AS size FROM ferry.outbox_events
			WHERE tenant = run.tenant COLLATE "C" AND seq BETWEEN run.low AND run.high
				AND (pg_visible_in_snapshot(xid, (SELECT $6::text::pg_snapshot)) OR NOT pg_visible_in_snapshot(xid, (SELECT pg_current_snapshot())))
			ORDER BY seq LIMIT run.quota) picked
		WINDOW so_far AS (ROWS UNBOUNDED PRECEDING)) o`

// Read deletes the rows that were last accepted in this turn, and then returns the first Count events of each run, in order,
// as of the last discovery's snapshot. Those beyond a total of maxBytes come without their data.
func (t *Turn) Read(ctx context.Context, runs []Run, seen Snapshot, maxBytes int) (events []Waiting, err error) {
	err = t.source.db.send(ctx, func(b *pgx.Batch) {
		// Also when there is nothing to delete, so that a standby, which may lag, is never read.
		b.Queue(`DELETE FROM ferry.outbox_events WHERE ctid = ANY (ARRAY(
			SELECT o.ctid FROM unnest($1::text[], $2::bigint[], $3::timestamptz[]) AS r (tenant, seq, emitted_at), LATERAL (
				SELECT ctid FROM ferry.outbox_events WHERE tenant = r.tenant COLLATE "C" AND seq = r.seq AND emitted_at = r.emitted_at OFFSET 0) o))`,
			receiptArgs(t.receipts)...)
		if len(runs) == 0 {
			return
		}
		b.Queue(readOutbox,
			column(runs, func(r *Run) string { return r.Tenant }),
			column(runs, func(r *Run) int64 { return r.From }),
			column(runs, func(r *Run) int64 { return r.To }),
			column(runs, func(r *Run) int { return r.Count }), maxBytes, string(seen),
		).Query(scanAll(&events, scanWaiting))
	})
	if err == nil {
		t.receipts = nil
	}
	return events, err
}

// Event returns an event that is still in the outbox.
func (source *Source) Event(ctx context.Context, tenant, id string) (Event, error) {
	var found Waiting
	err := source.db.send(ctx, func(b *pgx.Batch) {
		b.Queue(`SELECT `+waitingColumns+`, o.data FROM ferry.outbox_events o WHERE tenant = $1 AND id = $2 LIMIT 1`, tenant, id).
			Query(scanOne(&found, "event", scanWaiting))
	})
	if Unstorable(err) {
		err = NotFoundError("event") // the source's encoding lacks the name
	}
	return found.Event, err
}
