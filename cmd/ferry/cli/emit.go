package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/alecthomas/kong"
	"github.com/google/uuid"

	"github.com/ferryhook/ferry/admin"
	"github.com/ferryhook/ferry/cmd/ferry/cli/rest"
	"github.com/ferryhook/ferry/internal/exactjson"
	"github.com/ferryhook/ferry/internal/printable"
	"github.com/ferryhook/ferry/store"
)

// Emit is `ferry emit`.
type Emit struct {
	Client
	First     string        `arg:"" optional:"" name:"tenant|file" help:"The tenant, which --tenant can give instead. Alone, a JSON Lines file; standard input if absent, or -."`
	Second    string        `arg:"" optional:"" name:"type" help:"The event's type."`
	Third     string        `arg:"" optional:"" name:"data" help:"Its data: JSON, or @file."`
	File      string        `short:"f" placeholder:"FILE" help:"A JSON Lines file, or - for standard input."`
	ID        string        `help:"The event's id: emitting it again then sends nothing more."`
	Type      string        `help:"The type of lines that have none."`
	Subject   string        `help:"What the events are about, such as order-7."`
	Channels  []string      `aliases:"channel" placeholder:"NAME" help:"Their channels. An endpoint that has channels gets only the events that share one."`
	Tags      []string      `aliases:"tag" placeholder:"LABEL" help:"Labels to find them by."`
	DeliverAt string        `placeholder:"TIME" help:"Hold the events back until then, as in 2027-01-02T15:04:05Z."`
	RetryFor  time.Duration `default:"1m" help:"How long to keep trying while the server is unavailable."`
}

// Run emits the event in the arguments, or those of a file.
func (e *Emit) Run(ctx context.Context, parsed *kong.Context) error {
	e.api.Patience = e.RetryFor
	args := slices.DeleteFunc([]string{e.First, e.Second, e.Third, e.File}, func(arg string) bool { return arg == "" })
	switch {
	case len(args) > 1 && e.File != "", len(args) == 0 && isTerminal(e.console.In):
		return fail(ExitUsage, "give TENANT TYPE DATA, or one JSON Lines file, or - for standard input")
	case len(args) > 1 && e.Type != "" && e.Type != args[len(args)-2]:
		return fail(ExitUsage, "the type is %s in [TENANT] TYPE DATA, and %s in --type", args[len(args)-2], e.Type)
	case len(args) == 3 && e.Tenant != args[0] && isGiven(parsed, "tenant"): // FERRY_TENANT is only a default
		return fail(ExitUsage, "the tenant is %s in TENANT TYPE DATA, and %s in --tenant", args[0], e.Tenant)
	case len(args) == 3:
		return e.emitOne(ctx, args[0], args[1], args[2])
	case len(args) == 2:
		return e.emitOne(ctx, "", args[0], args[1])
	case e.ID != "":
		return fail(ExitUsage, "--id names one event; in a file, give each line its own id")
	case len(args) == 0, args[0] == "-":
		return e.emitLines(ctx, e.console.In)
	}
	file, err := os.Open(args[0])
	if err != nil {
		return err
	}
	defer file.Close()
	return e.emitLines(ctx, file)
}

func isGiven(parsed *kong.Context, flag string) bool {
	return slices.ContainsFunc(parsed.Path, func(step *kong.Path) bool { return step.Flag != nil && step.Flag.Name == flag })
}

func (e *Emit) emitOne(ctx context.Context, tenant, eventType, argument string) error {
	var data jsonText
	if err := data.UnmarshalText([]byte(argument)); err != nil {
		return fail(ExitUsage, "the last of [TENANT] TYPE DATA: %w", err)
	}
	emitted, err := e.post(ctx, []line{{event: admin.EventInput{Tenant: tenant, Type: eventType, ID: e.ID, Data: json.RawMessage(data)}}})
	if err != nil {
		return err
	}
	if e.JSON {
		return e.show(exactjson.Marshal(emitted[0]))
	}
	if emitted[0].Duplicate {
		e.note("It was emitted before; nothing more is sent.")
	}
	return e.print(printable.Line(emitted[0].ID))
}

// post commits all the events or none. It gives each an id first, so trying again cannot emit one twice.
func (e *Emit) post(ctx context.Context, lines []line) ([]admin.Emitted, error) {
	body := json.RawMessage(`{"events":[`)
	for _, l := range lines {
		event := e.withFlags(l.event)
		if event.ID == "" {
			event.ID = "evt_" + uuid.Must(uuid.NewV7()).String()
		}
		text, err := exactjson.MarshalWith(withoutData{EventInput: event}, "data", event.Data)
		if err != nil {
			return nil, err
		}
		body = append(append(body, text...), ',')
	}
	body = slices.Replace(body, len(body)-1, len(body), ']', '}')
	answer, err := decode[store.Page[admin.Emitted]](e.call(ctx, "POST /v1/events", body))
	if err != nil {
		return nil, withoutIndex(err)
	}
	if len(answer.Data) != len(lines) {
		return nil, fmt.Errorf("the server confirmed %d of %d events", len(answer.Data), len(lines))
	}
	for i := range lines {
		answer.Data[i].Duplicate = answer.Data[i].Duplicate && lines[i].event.ID != ""
	}
	return answer.Data, nil
}

// withFlags fills in what an event leaves out. An empty list in a line stays empty.
func (e *Emit) withFlags(event admin.EventInput) admin.EventInput {
	event.Tenant, event.Type = cmp.Or(event.Tenant, e.Tenant), cmp.Or(event.Type, e.Type)
	event.Subject, event.DeliverAt = cmp.Or(event.Subject, e.Subject), cmp.Or(event.DeliverAt, e.DeliverAt)
	if event.Channels == nil {
		event.Channels = e.Channels
	}
	if event.Tags == nil {
		event.Tags = e.Tags
	}
	return event
}

// withoutData hides an event's data from encoding/json, which would respace it.
type withoutData struct {
	admin.EventInput
	Data *struct{} `json:"data,omitempty"`
}

// withoutIndex drops the server's name for a lone event of a batch.
func withoutIndex(err error) error {
	if refused, ok := errors.AsType[*rest.Error](err); ok && refused.Status != 0 {
		refused.Cause = errors.New(strings.TrimPrefix(refused.Error(), "events[0]."))
	}
	return err
}
