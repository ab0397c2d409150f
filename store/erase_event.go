package store

import (
	"context"

	"github.com/jackc/pgx/v5"

	"github.com/ferryhook/ferry/internal/exactjson"
)

// EraseEvent frees an event's id, cancels what is owed of it, and drops its data with all that may quote it:
// answers, errors and notices. The event may still be in an outbox.
func (s *Store) EraseEvent(ctx context.Context, event Event, record AuditRecord) (erased Erased, err error) {
	err = s.transact(ctx, func(tx pgx.Tx) error {
		var (
			keys              []int64
			redirects, unsent [][]byte
		)
		b := &pgx.Batch{}
		b.Queue(byIndex)
		b.Queue(lock("history"))
		announceErasure(b, event.Tenant, &event.ID, &erased.Erasures)
		b.Queue(`SELECT array_agg(key) FROM ferry.events_named($1, $2)`, event.Tenant, event.ID).QueryRow(into(&keys))
		if err := tx.SendBatch(ctx, b).Close(); err != nil {
			return err
		}
		b = &pgx.Batch{}
		if len(keys) == 0 && event.Type != "" {
			b.Queue(insertErased, keyAt(event.CreatedAt), event.Tenant, event.ID, event.Type)
		}
		cancelEvents(b, keys, &erased.Owners)
		// Of the errors that an endpoint keeps, a redirect's has words that the receiver chose, and one from rendering may quote the data.
		b.Queue(`SELECT array_agg(DISTINCT error) FILTER (WHERE status_code BETWEEN 300 AND 399), array_agg(DISTINCT error) FILTER (WHERE `+notSent+`)
			FROM ferry.all_attempts WHERE event = ANY ($1)`, keys).QueryRow(into(&redirects, &unsent))
		blankEvents(b, keys)
		b.Queue(insertAudit, record.args()...)
		if err := tx.SendBatch(ctx, b).Close(); err != nil {
			return err
		}
		quotes := [][]byte{jsonMember("event_id", event.ID)}
		for _, text := range redirects {
			quotes = append(quotes, jsonMember("error", string(text)))
		}
		if _, err := tx.Exec(ctx, `UPDATE ferry.lanes SET last_error = NULL, epoch = epoch + 1, version = version + 1
			WHERE endpoint = ANY (ARRAY(SELECT key FROM ferry.endpoints WHERE tenant = $1)) AND last_error = ANY ($2::bytea[])`, event.Tenant, append(unsent, redirects...)); err != nil {
			return err
		}
		return eraseNotices(ctx, tx, event.Tenant, quotes, keyAt(event.CreatedAt.Add(-maxSkew)), &erased.Owners)
	})
	return erased, err
}

// An event that is erased in an outbox leaves the same trace as any other. No slot is numbered 0, so its key is its own.
const insertErased = `
	INSERT INTO ferry.event_log (key, generation, data_hash, size, id_indexed, tenant, id, type)
	SELECT $1::bigint | ((nextval('ferry.key_counter') & 511) << 3), coalesce((SELECT erased_up_to FROM ferry.tenants WHERE tenant = $2), 0), 0, 0, true, $2, $3, $4
	ON CONFLICT DO NOTHING`

// cancelEvents waits for any result that is being recorded, so the statements after it see that.
// Its lanes start another epoch, so the answer to a request in flight reaches neither their last error nor a notice.
func cancelEvents(b *pgx.Batch, keys []int64, owners *Owners) {
	b.Queue(`DELETE FROM ferry.unrouted u USING ferry.events e WHERE e.key = ANY ($1) AND u.tenant = e.tenant AND u.event = e.key`, keys)
	b.Queue(`WITH `+endOwed(`event = ANY ($1)`, Cancelled, "the event was erased")+`, `+changeLanes(`ARRAY(SELECT endpoint FROM taken)`, `epoch = epoch + 1,`), keys).Query(owners.add)
}

func blankEvents(b *pgx.Batch, keys []int64) {
	b.Queue(`UPDATE ferry.event_log SET data = NULL, size = 0, data_hash = 0, subject = NULL, channels = NULL, tags = NULL WHERE key = ANY ($1)`, keys)
	b.Queue(`UPDATE ferry.events SET data = NULL WHERE key = ANY ($1)`, keys)
	b.Queue(`UPDATE ferry.delivery_log SET response_body = NULL, response_headers = NULL WHERE event = ANY ($1) AND started_at IS NOT NULL`, keys)
	b.Queue(`UPDATE ferry.attempt_log SET response_body = NULL, response_headers = NULL, format1_error = NULL,
		error = CASE WHEN num_nonnulls(error, format1_error) > 0 THEN `+erasedError+` END WHERE event = ANY ($1)`, keys)
}

// EraseAnswer drops what a receiver answered to one attempt, but for the status code.
func (s *Store) EraseAnswer(ctx context.Context, key DeliveryKey, number int, record AuditRecord) error {
	const blank, attempt = `response_body = NULL, response_headers = NULL`, ` WHERE event = $1 AND endpoint = $2 AND `
	return s.send(ctx, func(b *pgx.Batch) {
		b.Queue(lock("history")) // or the attempt could move to another table meanwhile
		b.Queue(`UPDATE ferry.delivery_log SET `+blank+attempt+`$3::integer = 1`, key.Event, key.Endpoint, number)
		b.Queue(`UPDATE ferry.attempt_log SET `+blank+attempt+`number = $3`, key.Event, key.Endpoint, number)
		b.Queue(insertAudit, record.args()...)
	})
}

// jsonMember is a member of an object, as a notice spells it.
func jsonMember(name, value string) []byte {
	text, _ := exactjson.Marshal(map[string]string{name: value}) // strings always marshal
	return text[1 : len(text)-1]
}

// eraseNotices erases the notices about a tenant that hold any of the quotes, from a key on.
// It adds to owners the nodes that may have loaded one.
func eraseNotices(ctx context.Context, tx pgx.Tx, tenant string, quotes [][]byte, from int64, owners *Owners) error {
	const matches = `tenant = '_ferry' AND position($1::bytea IN ` + noticeHead + `) > 0
		AND EXISTS (SELECT FROM unnest($2::bytea[]) quote WHERE position(quote IN ` + noticeHead + `) > 0)`
	var keys []int64
	b := &pgx.Batch{}
	b.Queue(`DELETE FROM ferry.outbox_events WHERE `+matches, jsonMember("tenant", tenant), quotes)
	b.Queue(`SELECT array_agg(key) FROM ferry.all_events WHERE key > 0 AND key >= $3 AND `+matches, jsonMember("tenant", tenant), quotes, from).
		QueryRow(into(&keys))
	if err := tx.SendBatch(ctx, b).Close(); err != nil || len(keys) == 0 {
		return err
	}
	b = &pgx.Batch{}
	cancelEvents(b, keys, owners)
	blankEvents(b, keys)
	return tx.SendBatch(ctx, b).Close()
}
