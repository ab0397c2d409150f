package cli

import (
	"context"
	"encoding/json"
	"slices"

	"github.com/ferryhook/ferry/admin"
	"github.com/ferryhook/ferry/store"
)

// Keys is `ferry keys`.
type Keys struct {
	Client
	List   listKeys      `cmd:"" help:"List API keys; with --tenant, those that are bound to it."`
	Create createKey     `cmd:"" help:"Create a key, which is shown only this once. --tenant binds it to one tenant."`
	Revoke action[KeyID] `cmd:"" route:"DELETE" help:"Revoke a key."`
}

type listKeys struct{ Paging }

func (l *listKeys) Run(ctx context.Context, c *Client) error {
	paging := l.Paging
	if c.Tenant != "" { // the API cannot narrow this list, so all of it is read
		paging.Limit = 0
	}
	found, err := gather[json.RawMessage](ctx, c, paging, withQuery("/v1/keys"))
	if err != nil {
		return err
	}
	found.Data = slices.DeleteFunc(found.Data, func(key json.RawMessage) bool {
		return c.Tenant != "" && !slices.Contains(fields(key, ""), field{"tenant", c.Tenant})
	})
	if l.Limit > 0 && uint(len(found.Data)) > l.Limit {
		found.Data = found.Data[:l.Limit]
		last, err := decode[store.Key](found.Data[l.Limit-1], nil)
		if err != nil {
			return err
		}
		found.NextCursor = &last.ID // this list's cursor is a key's id
	}
	return c.showPage(found, "id", "scope", "tenant", "created_at as created", "name")
}

type createKey struct {
	Scope string `required:"" enum:"admin,emit,read" placeholder:"SCOPE" help:"What it may do: ${enum}."`
	Name  string `help:"Who or what holds it."`
}

func (k *createKey) Run(ctx context.Context, c *Client) error {
	return c.show(c.call(ctx, "POST /v1/keys", admin.KeyInput{Scope: k.Scope, Name: k.Name, Tenant: c.Tenant}))
}

// Portal is `ferry portal`.
type Portal struct {
	Client
	Link action[portalLink]   `cmd:"" route:"POST /portal-links" help:"Make a link to a tenant's portal."`
	End  action[ChosenTenant] `cmd:"" route:"DELETE /portal-links" help:"End a tenant's portal links, and the sign-ins that came from them."`
}

type portalLink struct {
	ChosenTenant
	ReadOnly  bool           `json:"read_only" help:"Its holder can change nothing, and sees no secret."`
	ExpiresIn store.Duration `json:"expires_in" default:"15m" help:"How long the link can be opened; at most 24h."`
}
