package cli

import (
	"context"
	"encoding/json"
	"slices"
	"strings"

	"github.com/ferryhook/ferry/admin"
)

// Tenants is `ferry tenants`.
type Tenants struct {
	Client
	List    listTenants      `cmd:"" help:"List tenants with their health."`
	Show    action[TenantID] `cmd:"" route:"GET" help:"Show a tenant's settings and health."`
	Update  updateTenant     `cmd:"" help:"Change a tenant's name, email address, metadata or limits; create it if need be."`
	Suspend action[TenantID] `cmd:"" route:"POST /suspend" help:"Hold all of a tenant's deliveries."`
	Resume  action[TenantID] `cmd:"" route:"POST /resume" help:"End a suspension, and send what is held."`
	Erase   action[TenantID] `cmd:"" route:"DELETE" help:"Erase a tenant with its endpoints, events, keys and usage."`
}

type listTenants struct {
	Status string `help:"active or suspended; or failing or disabled, for those that have such an endpoint."`
	Search string `help:"Part of the id, name or email address."`
	Paging
}

func (l *listTenants) Run(ctx context.Context, c *Client) error {
	return c.list(ctx, l.Paging, withQuery("/v1/tenants", "status", l.Status, "search", l.Search), "id", "status",
		"health.endpoints as endpoints", "health.failing_endpoints as failing", "health.disabled_endpoints as disabled", "name", "email")
}

type updateTenant struct {
	TenantID
	Name     *string           `json:"name,omitempty" placeholder:"TEXT" help:"What people call it."`
	Email    *string           `json:"email,omitempty" placeholder:"ADDRESS" help:"Is told when an endpoint fails, is disabled or recovers."`
	Metadata map[string]string `json:"metadata,omitempty" mapsep:"none" placeholder:"KEY=VALUE" help:"A label; may be repeated."`
	Limits   struct {
		MaxEndpoints  *int     `json:"max_endpoints,omitempty" placeholder:"N" help:"How many endpoints it may have."`
		MaxInFlight   *int     `json:"max_in_flight,omitempty" placeholder:"N" help:"The most requests at a time, for each endpoint."`
		RatePerSecond *float64 `json:"rate_per_second,omitempty" placeholder:"N" help:"The most requests a second, for each endpoint."`
	} `json:"limits,omitzero" embed:""`
	Clear []string `json:"-" placeholder:"SETTING" help:"Remove a setting, as in email, limits, max-endpoints, metadata.plan or endpoint_defaults."`
}

func (u *updateTenant) Run(ctx context.Context, c *Client) error {
	patch, err := decode[admin.Patch](json.Marshal(u))
	if err != nil {
		return err
	}
	for _, path := range u.Clear {
		name, member, nested := strings.Cut(path, ".")
		if name = apiName(name); name != "metadata" {
			member = apiName(member)
		}
		if slices.Contains([]string{"max_endpoints", "max_in_flight", "rate_per_second"}, name) { // spelled as its flag is
			name, member, nested = "limits", name, true
		}
		if err := putNullAt(patch, name, member, nested); err != nil {
			return fail(ExitUsage, "--clear %s: %w", path, err)
		}
	}
	return c.show(c.callOn(ctx, u, "PATCH", patch))
}
