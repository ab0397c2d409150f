package admin

import (
	"cmp"
	"context"
	"strings"
	"time"

	"github.com/ferryhook/ferry/store"
)

// KeyInput describes a new API key.
type KeyInput struct {
	Scope  string `json:"scope" enum:"admin,emit,read" example:"emit"`
	Tenant string `json:"tenant,omitempty" doc:"Binds the key to one tenant."`
	Name   string `json:"name,omitempty" example:"billing service"`
}

// NewKey is the only sight of a key's token.
type NewKey struct {
	store.Key
	Token string `json:"key"`
}

// CreateKey makes a key that reaches no further than the caller does.
func (s *Service) CreateKey(ctx context.Context, caller Caller, input KeyInput) (NewKey, error) {
	tenant, err := caller.Within(Administer, input.Tenant)
	if err != nil {
		return NewKey{}, err
	}
	scope, err := oneOf("scope", input.Scope, "admin", "emit", "read")
	if err != nil {
		return NewKey{}, err
	}
	name := cmp.Or(strings.TrimSpace(input.Name), scope+" key")
	if err := text("name", name, 100); err != nil {
		return NewKey{}, err
	}
	key := store.Key{ID: store.NewID("key"), Kind: store.APIKey, Name: name, Scope: scope, Tenant: tenant, CreatedAt: time.Now().UTC()}
	token, err := s.issue(ctx, key, new(caller.did("key.created", tenant, key.ID, name+" ("+scope+")")))
	return NewKey{key, token}, err
}

// Keys lists the API keys within the caller's reach.
func (s *Service) Keys(ctx context.Context, caller Caller, paging store.Paging) (store.Page[store.Key], error) {
	tenant, err := caller.Within(Administer, "")
	if err = cmp.Or(err, checkLimit(&paging.Limit)); err != nil {
		return store.Page[store.Key]{}, err
	}
	return s.store.Keys(ctx, tenant, paging)
}

// RevokeKey ends a key, and the sign-ins and links made with it.
func (s *Service) RevokeKey(ctx context.Context, caller Caller, id string) error {
	tenant, err := caller.Within(Administer, "")
	if err != nil {
		return err
	}
	defer s.callers.expire()
	return s.store.RevokeKey(ctx, tenant, id, caller.did("key.revoked", tenant, id, ""))
}

// Audit lists who changed what, for one tenant or all.
func (s *Service) Audit(ctx context.Context, caller Caller, tenant string, paging store.Paging) (store.Page[store.AuditRecord], error) {
	tenant, err := caller.Within(Administer, tenant)
	if err = cmp.Or(err, checkLimit(&paging.Limit)); err != nil {
		return store.Page[store.AuditRecord]{}, err
	}
	return s.store.Audit(ctx, tenant, paging)
}
