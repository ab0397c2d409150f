package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/ferryhook/ferry/admin"
	"github.com/ferryhook/ferry/internal/pathname"
	"github.com/ferryhook/ferry/internal/printable"
	"github.com/ferryhook/ferry/store"
)

// Pull is `ferry pull`.
type Pull struct {
	Client
	EndpointID
	Token  Text          `env:"FERRY_PULL_TOKEN" help:"The endpoint's pull token, or @file. Looked up with the API key if absent."`
	Limit  int           `short:"n" default:"50" help:"The most to fetch at a time, up to 250."`
	Wait   time.Duration `default:"20s" help:"How long to wait for a first delivery, up to 30s."`
	Follow bool          `short:"f" help:"Keep fetching until interrupted."`
	NoAck  bool          `help:"Do not acknowledge, so that the deliveries come again."`
}

// Run fetches, prints and acknowledges.
func (p *Pull) Run(ctx context.Context) error {
	if p.Token == "" {
		secret, err := decode[admin.Secret](p.callOn(ctx, p.EndpointID, "GET /secret", nil))
		if err != nil {
			return fmt.Errorf("no --token is given, and looking it up failed: %w", err)
		}
		if p.Token = Text(secret.PullToken); p.Token == "" {
			return fail(ExitFailed, "%s is not a pull endpoint", p.ID)
		}
	}
	p.api.Token, p.api.Patience = string(p.Token), outagePatience
	if !p.Follow {
		return p.once(ctx)
	}
	// Without a wait, following would spin.
	p.Wait = max(p.Wait, time.Second)
	for {
		if err := p.once(ctx); err != nil {
			return unlessInterrupted(err)
		}
	}
}

// once acknowledges only after printing, so what could not be written comes again.
func (p *Pull) once(ctx context.Context) error {
	path := "/v1/pull/" + pathname.Escape(p.ID)
	route := "GET " + withQuery(path, "limit", fmt.Sprint(p.Limit), "wait", p.Wait.String())
	page, err := decode[store.Page[json.RawMessage]](p.call(ctx, route, nil))
	if err != nil {
		return err
	}
	var ids []string
	for _, raw := range page.Data {
		id, err := p.printMessage(raw)
		if err != nil {
			return err
		}
		ids = append(ids, id)
	}
	if len(ids) > 0 && !p.NoAck {
		_, err = p.call(ctx, "POST "+path+"/ack", map[string]any{"ids": ids})
	}
	return err
}

func (p *Pull) printMessage(raw json.RawMessage) (deliveryID string, err error) {
	m, err := decode[struct {
		ID, Type string
		EventID  string `json:"event_id"`
		Attempt  int
		Body     json.RawMessage
	}](raw, nil)
	if err != nil || p.JSON {
		return m.ID, p.show(raw, err)
	}
	return m.ID, p.print(printable.Line(fmt.Sprintf("%s  %s  attempt %d  ", m.EventID, m.Type, m.Attempt)) + printable.JSON(m.Body))
}
