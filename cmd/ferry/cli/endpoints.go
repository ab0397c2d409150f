package cli

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/alecthomas/kong"

	"github.com/ferryhook/ferry/admin"
	"github.com/ferryhook/ferry/store"
)

// Endpoints is `ferry endpoints`.
type Endpoints struct {
	Client
	List         listEndpoints      `cmd:"" help:"List endpoints, of one tenant or of all."`
	Create       createEndpoint     `cmd:"" settings:"" help:"Create an endpoint, and print its secret."`
	Show         action[EndpointID] `cmd:"" route:"GET" help:"Show an endpoint's settings and health."`
	Update       updateEndpoint     `cmd:"" settings:"" help:"Change an endpoint's settings."`
	Enable       action[EndpointID] `cmd:"" route:"POST /enable" help:"Enable an endpoint, and send what is held."`
	Disable      action[EndpointID] `cmd:"" route:"POST /disable" help:"Disable an endpoint, and hold its deliveries."`
	Retry        action[EndpointID] `cmd:"" route:"POST /retry" help:"Make all that waits for an endpoint due now, paced."`
	Blocked      blockedSubjects    `cmd:"" help:"List the subjects that wait for a retry, where order is by subject."`
	Secret       action[EndpointID] `cmd:"" route:"GET /secret" help:"Print an endpoint's secret."`
	RotateSecret action[rotation]   `cmd:"" route:"POST /rotate-secret" help:"Give an endpoint a new secret."`
	Delete       action[EndpointID] `cmd:"" route:"DELETE" help:"Delete an endpoint and its deliveries."`
	Test         testEndpoint       `cmd:"" help:"Send a test event, and show the answer."`
	Preview      preview            `cmd:"" settings:"description,metadata,event_types,channels,timeout,retry,disable_after,max_in_flight,rate_per_second,ordered,ordered_by,oauth2,client_certificate" help:"Show the request that settings make of a sample event."`
}

type listEndpoints struct {
	Status string `help:"enabled, disabled or failing."`
	Search string `help:"Part of the id, URL or description."`
	Paging
}

func (l *listEndpoints) Run(ctx context.Context, c *Client) error {
	return c.list(ctx, l.Paging, withQuery("/v1/endpoints", "tenant", c.Tenant, "status", l.Status, "search", l.Search),
		"id", "tenant", "status", "failing", "disabled_reason as reason", "consecutive_failures as failures", "event_types as types", "url", "description")
}

type createEndpoint struct {
	Address string `arg:"" optional:"" name:"url" help:"The same as --url."`
	Secret  Text   `help:"An existing secret to keep, or @file. Generated if absent."`
}

func (e *createEndpoint) Run(ctx context.Context, c *Client, parsed *kong.Context) error {
	patch, err := settingsPatch(parsed, nil)
	if err != nil {
		return err
	}
	if e.Address != "" {
		if patch["url"] != nil {
			return fail(ExitUsage, "give the URL as an argument or with --url, not both")
		}
		patch["url"] = e.Address
	}
	if e.Secret != "" {
		patch["secret"] = e.Secret
	}
	return c.show(c.callOn(ctx, ChosenTenant{}, "POST /endpoints", patch))
}

type updateEndpoint struct {
	EndpointID
	Clear []string `placeholder:"SETTING" help:"Remove a setting or restore its default, as in filter, batch, retry.initial or headers.X-Team."`
}

func (u *updateEndpoint) Run(ctx context.Context, c *Client, parsed *kong.Context) error {
	patch, err := settingsChange(parsed, u.Clear)
	if err != nil {
		return err
	}
	return c.show(c.callOn(ctx, u, "PATCH", patch))
}

type rotation struct {
	EndpointID
	Overlap *store.Duration `json:"overlap,omitempty" placeholder:"DURATION" help:"How long the current secret goes on signing; 24h if absent."`
	Secret  Text            `json:"secret,omitempty" help:"The new secret, or @file. Generated if absent."`
}

type blockedSubjects struct {
	EndpointID
	Limit uint `short:"n" default:"50" help:"How many to list, up to 250."`
}

func (b *blockedSubjects) Run(ctx context.Context, c *Client) error {
	answer, err := c.callOn(ctx, b, fmt.Sprint("GET /blocked-subjects?limit=", b.Limit), nil)
	if c.JSON {
		return c.show(answer, err)
	}
	blocked, err := decode[struct {
		Total int
		Data  []json.RawMessage
	}](answer, err)
	if err != nil {
		return err
	}
	err = c.table(blocked.Data, "subject", "behind", "delivery.id as delivery", "delivery.attempts as attempts",
		"delivery.next_attempt_at as next", "delivery.last_error as error")
	if blocked.Total > len(blocked.Data) {
		c.note("These have been blocked longest, of %d.", blocked.Total)
	}
	return err
}

// Sample is the flags of an event that is not stored.
type Sample struct {
	Type     string   `json:"type,omitempty" help:"The event's type; ferry.test if absent."`
	Subject  string   `json:"subject,omitempty" help:"What it is about."`
	Channels []string `json:"channels,omitempty" aliases:"channel" placeholder:"NAME" help:"Its channels."`
	Tags     []string `json:"tags,omitempty" aliases:"tag" placeholder:"LABEL" help:"Its tags."`
	Data     jsonText `json:"data,omitempty" placeholder:"JSON" help:"Its data, or @file; the catalogue's example if absent."`
}

type testEndpoint struct {
	EndpointID
	Sample
}

func (t *testEndpoint) Run(ctx context.Context, c *Client) error {
	return c.showTrial(c.callOn(ctx, t, "POST /test", t.Sample))
}

type preview struct {
	EndpointID string   `json:"endpoint_id,omitempty" arg:"" optional:"" name:"endpoint" help:"An endpoint whose settings to use where the flags give none."`
	Clear      []string `json:"-" placeholder:"SETTING" help:"Try it without this setting, as in filter or batch."`
	Sample
	Settings admin.Patch `json:"settings" kong:"-"`
}

func (p *preview) Run(ctx context.Context, c *Client, parsed *kong.Context) (err error) {
	if p.Settings, err = settingsPatch(parsed, p.Clear); err != nil {
		return err
	}
	if p.EndpointID != "" {
		if _, err := (EndpointID{p.EndpointID}).path(ctx, c); err != nil { // which finds its tenant
			return err
		}
	}
	return c.showTrial(c.callOn(ctx, ChosenTenant{}, "POST /preview", p))
}

// showTrial fails the command if the answer tells of a failure.
func (c *Client) showTrial(answer json.RawMessage, err error) error {
	trial, err := decode[struct{ Error string }](answer, c.show(answer, err))
	if trial.Error != "" {
		return fail(ExitFailed, "it failed: %s", trial.Error)
	}
	return err
}
