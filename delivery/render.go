package delivery

import (
	"errors"
	"fmt"
	"time"

	"github.com/ferryhook/ferry/internal/expr"
	"github.com/ferryhook/ferry/store"
)

// ErrFiltered means that an endpoint's filter does not want an event.
var ErrFiltered = errors.New("the filter does not match")

// render gives the body that an endpoint gets for one event, or says why it gets none.
func (e *Engine) render(t *target, owed *store.Owed) ([]byte, error) {
	if len(owed.Data) == 0 {
		return nil, errors.New("the event's data has been erased")
	}
	schema := e.catalogue.schema(owed.Type)
	if schema != nil || t.filter != nil || t.transform != nil {
		defer e.evaluators.Take(t.Tenant)()
	}
	if schema != nil {
		if err := schema.Check(owed.Data); err != nil {
			return nil, err
		}
	}
	return t.body(owed)
}

func (t *target) body(owed *store.Owed) ([]byte, error) {
	var input expr.Input
	if t.filter != nil || t.transform != nil {
		input = expr.NewInput(owed.ID, owed.Type, t.Tenant, store.KeyTime(owed.Event), owed.Data)
	}
	if t.filter != nil {
		if matches, err := t.filter.Matches(input); err != nil {
			return nil, fmt.Errorf("the filter failed: %w", err)
		} else if !matches {
			return nil, ErrFiltered
		}
	}
	switch {
	case t.transform != nil:
		body, err := t.transform.Body(input)
		if err != nil {
			return nil, fmt.Errorf("the transform failed: %w", err)
		}
		return body, nil
	case t.Body == store.BodyRaw, t.Batch != nil: // a batch wraps its members itself
		return owed.Data, nil
	}
	return appendEnvelope(make([]byte, 0, envelopeBytes(owed)), t.Body, owed), nil
}

func envelopeBytes(owed *store.Owed) int { return len(owed.Data) + len(owed.ID) + len(owed.Type) + 80 }

// appendEnvelope escapes nothing: ids and types have no character that JSON would.
func appendEnvelope(out []byte, form store.BodyForm, owed *store.Owed) []byte {
	if form == store.BodyRaw {
		return append(out, owed.Data...)
	}
	typeName, timeName, layout := `","type":"`, `","timestamp":"`, time.RFC3339Nano
	if form == store.BodyDub {
		typeName, timeName, layout = `","event":"`, `","createdAt":"`, "2006-01-02T15:04:05.000Z"
	}
	for _, part := range [...]string{`{"id":"`, owed.ID, typeName, owed.Type, timeName} {
		out = append(out, part...)
	}
	out = append(store.KeyTime(owed.Event).AppendFormat(out, layout), `","data":`...)
	return append(append(out, owed.Data...), '}')
}
