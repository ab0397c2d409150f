package svix

import (
	"cmp"
	"time"

	"github.com/ferryhook/ferry/admin"
	"github.com/ferryhook/ferry/store"
)

// The statuses of a message at an endpoint, by their numbers.
const (
	success = iota
	pending
	fail
	sending
	canceled
)

type statusOut struct {
	Status     int    `json:"status"`
	StatusText string `json:"statusText"`
}

func showStatus(status int) statusOut {
	return statusOut{status, []string{"success", "pending", "fail", "sending", "canceled"}[status]}
}

// statusOf calls a cancelled delivery failed, unless the client has said that it knows that status.
func statusOf(d store.Delivery, expanded bool) int {
	switch {
	case d.Status == store.Succeeded:
		return success
	case d.Status == store.Cancelled && expanded:
		return canceled
	case d.Status == store.Cancelled, d.Status == store.Failed:
		return fail
	case d.Attempts > 0:
		return sending
	}
	return pending
}

type deliveryOut struct {
	statusOut
	NextAttempt *time.Time `json:"nextAttempt"`
}

func showDelivery(d store.Delivery, expanded bool) deliveryOut {
	return deliveryOut{showStatus(statusOf(d, expanded)), d.NextAttemptAt}
}

func listEndpointMessages(c *call, e store.Endpoint) (any, error) {
	status := c.number("status", success, canceled)
	expanded := c.flag("expanded_statuses", status != nil && *status == canceled)
	filter, w, err := c.logQuery()
	if err != nil {
		return nil, err
	}
	wanted := func(d store.Delivery) bool { return status == nil || *status == statusOf(d, expanded) }
	entries, err := c.admin.DeliveriesIn(c, c.caller, e, filter, wanted, w)
	return listOf(c, entries.Slice, func(entry store.Entry) any {
		return struct {
			messageOut
			deliveryOut
		}{showMessage(entry.Event, w.WithData), showDelivery(entry.Delivery, expanded)}
	}), err
}

func listMessageEndpoints(c *call, event store.Event) (any, error) {
	w, err := c.window(descending)
	if err != nil {
		return nil, err
	}
	entries, err := c.admin.DeliveriesOfEvent(c, c.caller, event, w)
	return listOf(c, entries.Slice, func(entry store.Entry) any {
		return struct {
			endpointSettings
			deliveryOut
		}{c.showEndpoint(entries.Endpoints[entry.Delivery.EndpointID]).endpointSettings, showDelivery(entry.Delivery, false)}
	}), err
}

func resend(c *call, event store.Event) (any, error) {
	e, err := c.endpoint(c.path("endpoint"))
	if err == nil {
		_, err = c.admin.Retry(c, c.caller, e.Tenant, store.DeliveryKey{Event: event.Key, Endpoint: e.Key}.String())
	}
	return struct{}{}, err
}

type attemptOut struct {
	ID         string `json:"id"`
	MessageID  string `json:"msgId"`
	EndpointID string `json:"endpointId"`
	URL        string `json:"url"`
	statusOut
	Response   string      `json:"response"`
	StatusCode int         `json:"responseStatusCode"`
	DurationMS int64       `json:"responseDurationMs"`
	Trigger    int         `json:"triggerType"` // always 0, as the log does not say who asked for an attempt
	Timestamp  time.Time   `json:"timestamp"`
	Message    *messageOut `json:"msg,omitempty"`
}

func (c *call) showAttempt(entries admin.Entries, entry store.Entry) attemptOut {
	a, d := entry.Attempt, entry.Delivery
	out := attemptOut{
		ID: attemptID(d.Key, a.Number), MessageID: entry.Event.ID, EndpointID: d.EndpointID,
		URL: c.showEndpoint(entries.Endpoints[d.EndpointID]).URL, statusOut: showStatus(success), Response: a.ResponseBody,
		StatusCode: *cmp.Or(a.StatusCode, new(0)), DurationMS: a.DurationMS, Timestamp: a.StartedAt,
	}
	if a.Error != nil {
		if out.statusOut = showStatus(fail); a.StatusCode == nil {
			out.Response = *a.Error
		}
	}
	return out
}

func (c *call) listAttempts(filter store.AttemptWalk) (_ any, err error) {
	status, withMessage := c.number("status", success, canceled), c.flag("with_msg", false)
	filter.CodeClass = c.number("status_code_class", 0, 500)
	var w admin.LogWindow
	endpoint := filter.Endpoint
	if filter.LogFilter, w, err = c.logQuery(); err != nil {
		return nil, err
	}
	if filter.Endpoint = endpoint; status != nil {
		if filter.Succeeded = new(*status == success); *status != success && *status != fail { // an attempt is logged once it has ended
			return listOut[attemptOut]{Data: []attemptOut{}, Done: true}, nil
		}
	}
	withContent := w.WithData
	w.WithData = withContent && withMessage
	entries, err := c.admin.WalkAttempts(c, c.caller, filter, w)
	return listOf(c, entries.Slice, func(entry store.Entry) attemptOut {
		out := c.showAttempt(entries, entry)
		if !withContent {
			out.Response = "{}"
		}
		if withMessage {
			out.Message = new(showMessage(entry.Event, withContent))
		}
		return out
	}), err
}

func listEndpointAttempts(c *call, e store.Endpoint) (any, error) {
	return c.listAttempts(store.AttemptWalk{Endpoint: e.Key})
}

func listMessageAttempts(c *call, event store.Event) (any, error) {
	filter := store.AttemptWalk{Event: &event}
	if name := c.param("endpoint_id"); name != "" {
		e, err := c.endpoint(name)
		if err != nil {
			return nil, err
		}
		filter.Endpoint = e.Key
	}
	return c.listAttempts(filter)
}

// attempt finds the one in the path, as the only item of its list.
func (c *call) attempt(event store.Event) (entries admin.Entries, err error) {
	if key, number, ok := parseAttemptID(c.path("attempt")); ok && key.Event == event.Key {
		filter := store.AttemptWalk{Tenant: c.app.ID, Endpoint: key.Endpoint, Event: &event, Number: number}
		entries, err = c.admin.WalkAttempts(c, c.caller, filter, admin.LogWindow{})
	}
	if err == nil && len(entries.Items) == 0 {
		err = store.NotFoundError("attempt")
	}
	return entries, err
}

func getAttempt(c *call, event store.Event) (any, error) {
	entries, err := c.attempt(event)
	if err != nil {
		return nil, err
	}
	return c.showAttempt(entries, entries.Items[0]), nil
}

func expungeAttempt(c *call, event store.Event) (any, error) {
	entries, err := c.attempt(event)
	if err != nil {
		return nil, err
	}
	return nil, c.admin.EraseAnswer(c, c.caller, c.app.ID, entries.Items[0].Delivery.ID, entries.Items[0].Attempt.Number)
}
