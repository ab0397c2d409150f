package store

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"
)

// CheckKeys refuses a key list that lacks any key that this database is encrypted with.
func (s *Store) CheckKeys(ctx context.Context) error {
	if _, err := s.pool.Exec(ctx, `UPDATE ferry.settings SET sealing_key = $1 WHERE sealing_key IS NULL`, s.keys.KeyID()); err != nil {
		return err
	}
	used, err := read(ctx, s, `SELECT sealing_key FROM ferry.settings UNION SELECT sealing_key FROM ferry.endpoints WHERE NOT deleted`,
		nil, pgx.RowTo[string])
	for _, id := range used {
		if !s.keys.Has(id) {
			return fmt.Errorf("FERRY_SECRET_KEY is not the key that this database is encrypted with (key id %s); "+
				"to rotate it, give the new key, a comma and the old key", id)
		}
	}
	return err
}

// Reseal encrypts with the first key whatever another key of the list has encrypted.
// A row that cannot be opened is beyond any key, so it only takes the new key's id.
func (s *Store) Reseal(ctx context.Context) error {
	current := s.keys.KeyID()
	for {
		stale, err := read(ctx, s, selectEndpoints+`WHERE NOT p.deleted AND p.sealing_key = ANY ($1) LIMIT 500`,
			[]any{s.keys.OlderKeyIDs()}, scanEndpoint)
		if err != nil {
			return err
		}
		err = s.send(ctx, func(b *pgx.Batch) {
			for _, e := range stale {
				sealed := e.sealed
				if plain, err := s.keys.Open(e.sealingKey, e.ID, e.sealed); err == nil {
					sealed = s.keys.Seal(e.ID, plain)
				}
				b.Queue(`UPDATE ferry.endpoints SET sealing_key = $2, sealed = $3 WHERE key = $1 AND sealed = $4`, e.Key, current, sealed, e.sealed)
			}
			b.Queue(`UPDATE ferry.settings SET sealing_key = $1 WHERE sealing_key = ANY ($2)`, current, s.keys.OlderKeyIDs())
		})
		if err != nil || len(stale) == 0 {
			return err
		}
	}
}
