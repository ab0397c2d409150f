package store

import "context"

// EndpointsByID returns the endpoints that have these ids, within tenant unless that is empty.
func (s *Store) EndpointsByID(ctx context.Context, tenant string, ids []string) ([]Endpoint, error) {
	return read(ctx, s, selectEndpoints+`WHERE p.id = ANY ($1) AND $2 IN ('', p.tenant) AND NOT p.deleted`, []any{ids, tenant}, scanEndpoint)
}
