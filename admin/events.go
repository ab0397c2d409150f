package admin

import (
	"cmp"
	"context"
	"strings"
	"time"

	"github.com/ferryhook/ferry/store"
)

// Labels picks events by what they were emitted with; empty fields do not.
type Labels struct {
	Type    string `json:"type,omitempty" query:"type"`
	Subject string `json:"subject,omitempty" query:"subject"`
	Tag     string `json:"tag,omitempty" query:"tag"`
	Channel string `json:"channel,omitempty" query:"channel"`
}

func (l Labels) clean() store.Labels {
	return store.Labels{Type: strings.TrimSpace(l.Type), Subject: strings.TrimSpace(l.Subject), Tag: strings.TrimSpace(l.Tag), Channel: strings.TrimSpace(l.Channel)}
}

// EventQuery narrows a list of events; empty fields do not.
type EventQuery struct {
	Search string `query:"q" doc:"Part of the id, the subject, a tag or the data, in any letter case; or a delivery's id. Exact matches come first."`
	Labels
	Range
}

const maxSearchBytes = 1000

// Events lists the accepted events of one tenant, or of all within the caller's reach, without their data.
// A page may end early, so that each call is bounded.
func (s *Service) Events(ctx context.Context, caller Caller, tenant string, q EventQuery, paging store.Paging) (store.EventPage, error) {
	filter := store.EventFilter{Labels: q.clean(), Text: strings.TrimSpace(q.Search), HideScheduled: caller.Scope == Portal}
	var errs [2]error
	filter.Tenant, errs[0] = caller.Within(Read, tenant)
	filter.Since, filter.Until, errs[1] = q.parse()
	if err := cmp.Or(errs[0], errs[1], text("q", filter.Text, maxSearchBytes), checkLimit(&paging.Limit)); err != nil {
		return store.EventPage{}, err
	}
	return s.store.Events(ctx, filter, paging)
}

// DeliveriesOf is the query for an event's deliveries, without those of an erased event that had its id.
func DeliveriesOf(event store.Event) DeliveryQuery {
	return DeliveryQuery{EventID: event.ID, Range: Range{
		Since: event.CreatedAt.Format(time.RFC3339Nano), Until: event.CreatedAt.Add(time.Microsecond).Format(time.RFC3339Nano),
	}}
}

// Routing says which endpoints an event went to, and why it did not go to the others.
type Routing struct {
	Deliveries   int       `json:"deliveries" doc:"How many it has."`
	Reason       string    `json:"reason,omitempty" doc:"Why it has none."`
	Skipped      []Skipped `json:"skipped" nullable:"false" doc:"Up to 50 of the tenant's endpoints that have no delivery of it, the newest first."`
	SkippedCount int       `json:"skipped_count"`
}

// Skipped is an endpoint that has no delivery of an event.
type Skipped struct {
	EndpointID string         `json:"endpoint_id"`
	Reason     string         `json:"reason" doc:"Going by the endpoint's present settings."`
	Endpoint   store.Endpoint `json:"-"`
}

// Routing explains an event's deliveries.
func (s *Service) Routing(ctx context.Context, caller Caller, tenant, id string) (Routing, error) {
	event, err := s.Event(ctx, caller, tenant, id)
	if err != nil {
		return Routing{}, err
	}
	if event.Key == 0 {
		return Routing{Reason: "it is still in the outbox, and gets its deliveries once it is taken in", Skipped: []Skipped{}}, nil
	}
	found, err := s.store.Routing(ctx, event, DefaultLimit)
	if err != nil {
		return Routing{}, err
	}
	routing := Routing{Deliveries: found.Deliveries, SkippedCount: found.WithoutCount, Skipped: []Skipped{}}
	ids := make([]string, len(found.Without))
	for i, bystander := range found.Without {
		ids[i] = bystander.EndpointID
	}
	endpoints, err := s.endpointsByID(ctx, caller, ids)
	for _, bystander := range found.Without {
		if e, ok := endpoints[bystander.EndpointID]; ok {
			routing.Skipped = append(routing.Skipped, Skipped{e.ID, whySkipped(event, e, bystander), e})
		}
	}
	switch {
	case routing.Deliveries > 0:
	case routing.SkippedCount == 0:
		routing.Reason = "the tenant has no endpoint; one that was deleted took its deliveries with it"
	default:
		routing.Reason = "none of the tenant's endpoints took it"
	}
	return routing, err
}

// whySkipped does not run the endpoint's filter, which would tell a tenant of a scheduled event's data.
func whySkipped(event store.Event, e store.Endpoint, bystander store.Bystander) string {
	changed := e.UpdatedAt.After(event.CreatedAt)
	switch {
	case e.CreatedAt.After(event.CreatedAt):
		return "the endpoint was added after the event was emitted"
	case !bystander.WantsType:
		return "the endpoint does not subscribe to " + event.Type
	case event.Erased:
		return "the event has been erased"
	case !bystander.WantsEvent:
		return "the event is in none of the endpoint's channels"
	case e.Filter != "" && !changed:
		return "the endpoint's filter refused it"
	case changed:
		return "the endpoint's subscriptions or filter left it out then; its settings have been changed since"
	}
	return "the endpoint was being added as the event was emitted"
}
