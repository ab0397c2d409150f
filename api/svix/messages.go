package svix

import (
	"cmp"
	"encoding/json"
	"errors"
	"slices"
	"time"

	"github.com/ferryhook/ferry/admin"
	"github.com/ferryhook/ferry/internal/exactjson"
	"github.com/ferryhook/ferry/store"
)

type messageIn struct {
	EventType       string          `json:"eventType"`
	Payload         json.RawMessage `json:"payload"`
	EventID         string          `json:"eventId"`
	Channels        []string        `json:"channels"`
	Tags            []string        `json:"tags"`
	DeliverAt       string          `json:"deliverAt"`
	Application     json.RawMessage `json:"application"`
	Transformations json.RawMessage `json:"transformationsParams"`
	RetentionDays   *int32          `json:"payloadRetentionPeriod"`
	RetentionHours  *int32          `json:"payloadRetentionHours"`
}

// JSONEnvelope implements exactjson.Envelope.
func (*messageIn) JSONEnvelope() {}

type messageOut struct {
	ID        string          `json:"id"`
	EventID   *string         `json:"eventId"`
	EventType string          `json:"eventType"`
	Channels  []string        `json:"channels"`
	Tags      []string        `json:"tags"`
	DeliverAt *time.Time      `json:"deliverAt"`
	Timestamp time.Time       `json:"timestamp"`
	Payload   json.RawMessage `json:"payload,omitempty"`
}

func showMessage(e store.Event, withContent bool) messageOut {
	out := messageOut{
		ID: e.ID, EventID: orNull(eventIDOf(e)), EventType: e.Type, Tags: ownTags(e), DeliverAt: e.DeliverAt, Timestamp: e.CreatedAt, Payload: e.Data,
	}
	if len(e.Channels) > 0 {
		out.Channels = e.Channels
	}
	switch {
	case withContent && e.Erased:
		out.Payload = json.RawMessage(`{"expired":true}`)
	case !withContent || e.Data == nil:
		out.Payload = json.RawMessage(`{}`)
	case e.Data[0] != '{': // the SDKs fail on anything but an object, and so on the whole page
		out.Payload = slices.Concat([]byte(`{"data":`), e.Data, []byte("}"))
	}
	return out
}

// exactly keeps the payload's bytes, and spares it another parse.
func (m messageOut) exactly() (json.RawMessage, error) {
	payload := m.Payload
	m.Payload = nil
	return exactjson.MarshalWith(m, "payload", payload)
}

func (c *call) checkMessage(in messageIn) error {
	var transformations map[string]json.RawMessage
	if in.Transformations != nil && (json.Unmarshal(in.Transformations, &transformations) != nil || len(transformations) > 0) {
		return unsupported("transformationsParams", "send the JSON as the payload, which goes out byte for byte; "+useCEL)
	}
	const defaultDays = 90
	field, hours := "payloadRetentionPeriod", 24*float64(*cmp.Or(in.RetentionDays, new(int32(defaultDays))))
	if in.RetentionHours != nil {
		field, hours = "payloadRetentionHours", float64(*in.RetentionHours)
	}
	if kept := c.admin.Retention(); hours < min(kept.Hours(), 24*defaultDays) {
		return unsupported(field, "every payload is kept for "+store.Duration(kept).String()+"; lower FERRY_RETENTION, or expunge the message")
	}
	return nil
}

// tenantToEmitTo creates the application if it is missing and the message brings one.
func (c *call) tenantToEmitTo(application json.RawMessage) (string, error) {
	tenant, err := c.admin.ApplicationTenant(c, c.caller, c.path("tenant"))
	if !missing(err) || application == nil {
		return tenant, err
	}
	var in *applicationIn
	if err := admin.Decode(application, &in); err != nil {
		return "", err
	}
	app, err := c.createMissing(in)
	return app.ID, err
}

var errEventIDTaken = store.ConflictError("a message with this eventId exists already")

func createMessage(c *call) (any, error) {
	withContent := c.flag("with_content", true)
	in, err := decode[messageIn](c)
	if err = cmp.Or(err, c.badQuery, c.checkMessage(in)); err != nil {
		return nil, err
	}
	input := admin.EventInput{
		Type: in.EventType, Data: in.Payload, Subject: in.EventID, Channels: in.Channels, Tags: in.Tags, DeliverAt: in.DeliverAt, Parsed: true,
	}
	if input.Tenant, err = c.tenantToEmitTo(in.Application); err != nil {
		return nil, err
	}
	key := c.idempotencyKey()
	if in.EventID != "" {
		if input.ID = idOfEventID(input.Tenant, in.EventID); key != "" {
			input.Tags = append(input.Tags, keyTag(key))
		}
	} else if key != "" {
		input.ID = idOfKey(input.Tenant, key)
	}
	var end func()
	input.Traceparent, end = c.host.TraceEmit(c, c.r.Header)
	defer end()

	event, duplicate, err := c.admin.EmitEvent(c, c.caller, input)
	switch taken := err != nil && errors.Is(err, store.TakenError(input.ID)); {
	case in.EventID != "" && (taken || duplicate && key == ""):
		err = errEventIDTaken
	case taken:
		err = store.ConflictError("the idempotency-key was used for another message")
	case duplicate: // for the first answer's timestamp; a key that may only emit cannot read it
		if first, err := c.admin.Event(c, c.caller, event.Tenant, event.ID); err == nil {
			event = first
		}
	}
	if err != nil {
		return nil, err
	}
	return showMessage(event, withContent).exactly()
}

func getMessage(c *call, event store.Event) (any, error) {
	withContent := c.flag("with_content", true)
	if c.badQuery != nil {
		return nil, c.badQuery
	}
	return showMessage(event, withContent).exactly()
}

// logQuery reads the parameters that the lists of messages and attempts share.
func (c *call) logQuery() (filter store.LogFilter, w admin.LogWindow, err error) {
	filter = store.LogFilter{
		Tenant: c.app.ID, Types: c.names(typesParam), Tag: c.param("tag"), Channel: c.param("channel"), Until: c.time("before"),
	}
	if after := c.time("after"); !after.IsZero() {
		filter.Since = after.Add(time.Microsecond)
	}
	w.WithData = c.flag("with_content", true)
	w.Window, err = c.window(descending)
	return filter, w, err
}

func listMessages(c *call) (any, error) {
	filter, w, err := c.logQuery()
	if err != nil {
		return nil, err
	}
	entries, err := c.admin.EventsIn(c, c.caller, filter, w)
	return listOf(c, entries.Slice, func(e store.Entry) messageOut { return showMessage(e.Event, w.WithData) }), err
}

func expungeMessage(c *call, event store.Event) (any, error) {
	return nil, c.admin.EraseEvent(c, c.caller, event.Tenant, event.ID)
}

func sendExample(c *call, e store.Endpoint) (any, error) {
	in, err := decode[struct {
		EventType string `json:"eventType"`
		Index     int    `json:"exampleIndex"`
	}](c)
	if err != nil {
		return nil, err
	}
	t, err := c.admin.EventType(c, c.caller, in.EventType)
	if err != nil {
		return nil, err
	}
	examples := examplesOf(t.Schema)
	if len(examples) == 0 && t.Example != nil {
		examples = append(examples, t.Example)
	}
	if in.Index < 0 || in.Index >= len(examples) {
		return nil, admin.Invalid("exampleIndex", "names none of the event type's %d examples; add one to its schema", len(examples))
	}
	result, err := c.admin.Test(c, c.caller, e.Tenant, e.ID, admin.Sample{Type: t.Name, Data: examples[in.Index]})
	return showMessage(store.Event{ID: result.EventID, Type: t.Name, Data: examples[in.Index], CreatedAt: result.StartedAt}, true), err
}
