package delivery

import (
	"context"

	"github.com/ferryhook/ferry/store"
)

func sample(event store.Event) *store.Owed {
	return &store.Owed{Position: store.Position{Event: event.Key}, ID: event.ID, Type: event.Type, Data: event.Data}
}

// Preview gives the body that settings make of an event, or ErrFiltered, or what would fail its delivery.
func (e *Engine) Preview(settings store.Settings, event store.Event) ([]byte, error) {
	t := &target{Endpoint: store.Endpoint{Tenant: event.Tenant, Settings: settings}}
	if err := t.compile(); err != nil {
		return nil, err
	}
	defer e.evaluators.Take(t.Tenant)()
	body, err := t.body(sample(event))
	if err == nil && t.Batch != nil {
		body = t.batchRequest("", []*store.Owed{sample(event)}).body
	}
	return body, err
}

// Test sends an endpoint an event that is not stored, whatever its filter and status,
// and returns how that went. It does not count for or against the endpoint.
func (e *Engine) Test(ctx context.Context, endpoint store.Endpoint, event store.Event) (store.Attempt, error) {
	t, err := e.newTarget(endpoint)
	if err != nil {
		return store.Attempt{}, err
	}
	endpoint.Filter = ""
	body, err := e.Preview(endpoint.Settings, event)
	if err != nil {
		var a attempt
		a.addUnsent(t, sample(event), err)
		return a.results[0].Answer.Attempt(1), nil
	}
	o, err := e.send(ctx, t, request{id: event.ID, eventType: event.Type, body: body, number: 1})
	return o.Attempt(1), err
}
