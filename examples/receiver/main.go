// Command receiver shows the order that loses no webhook and acts on none twice:
// verify, store under the event's id, answer 2xx, and work later.
package main

import (
	"context"
	"errors"
	"io"
	"log"
	"net/http"
	"os"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/ferryhook/ferry/signing"
)

const schema = `
	CREATE TABLE IF NOT EXISTS webhook_inbox (id text PRIMARY KEY, body bytea NOT NULL, handled_at timestamptz);
	CREATE INDEX IF NOT EXISTS webhook_inbox_open ON webhook_inbox (id) WHERE handled_at IS NULL`

func main() {
	ctx := context.Background()
	pool, err := pgxpool.New(ctx, os.Getenv("DATABASE_URL"))
	if err != nil {
		log.Fatal(err)
	}
	handler, err := newHandler(ctx, pool, os.Getenv("WEBHOOK_SECRET"))
	if err != nil {
		log.Fatal(err)
	}
	go func() {
		for {
			if err := workOne(ctx, pool, func(id string, body []byte) { log.Printf("handling %q: %q", id, body) }); err != nil {
				if !errors.Is(err, pgx.ErrNoRows) {
					log.Print(err)
				}
				time.Sleep(time.Second)
			}
		}
	}()
	log.Fatal(http.ListenAndServe("127.0.0.1:9000", handler))
}

func newHandler(ctx context.Context, pool *pgxpool.Pool, secret string) (http.Handler, error) {
	verifier, err := signing.NewVerifier(signing.Standard, "", secret)
	if err != nil {
		return nil, err
	}
	if _, err := pool.Exec(ctx, schema); err != nil {
		return nil, err
	}
	// 1. Verify.
	return verifier.Middleware(time.Now, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		if err == nil {
			// 2. Store. A duplicate changes nothing.
			_, err = pool.Exec(r.Context(), `INSERT INTO webhook_inbox (id, body) VALUES ($1, $2) ON CONFLICT DO NOTHING`,
				r.Header.Get("Webhook-Id"), body)
		}
		if err != nil {
			http.Error(w, "not stored", http.StatusServiceUnavailable) // so it will be sent again
			return
		}
		// 3. Answer.
		w.WriteHeader(http.StatusNoContent)
	})), nil
}

// workOne is step 4. If the process dies before the commit, the event is handled after all on the next start.
func workOne(ctx context.Context, pool *pgxpool.Pool, handle func(id string, body []byte)) error {
	return pgx.BeginFunc(ctx, pool, func(tx pgx.Tx) error {
		var (
			id   string
			body []byte
		)
		err := tx.QueryRow(ctx, `UPDATE webhook_inbox SET handled_at = now()
			WHERE id = (SELECT id FROM webhook_inbox WHERE handled_at IS NULL LIMIT 1 FOR UPDATE SKIP LOCKED)
			RETURNING id, body`).Scan(&id, &body)
		if err == nil {
			handle(id, body)
		}
		return err
	})
}
