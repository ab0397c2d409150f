package store

import (
	"context"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"
)

// BulkPlan is an action that has been counted, and not yet stored.
type BulkPlan struct {
	Bulk
	Parts []BulkPart

	event, data []byte // of a broadcast
}

// BulkPart is what a filter selects of one endpoint's deliveries.
type BulkPart struct {
	EndpointID string
	Endpoint   int64
	Count      int64
	// The keys of the oldest and the newest event.
	FirstEvent, LastEvent int64
}

// ErrTooManyToCount means that a count ran out of time.
const ErrTooManyToCount ConflictError = "the filter selects too many deliveries to count them in time; narrow it with since and until"

// CountDeliveries counts, by endpoint, those that a filter selects.
func (s *Store) CountDeliveries(ctx context.Context, filter DeliveryFilter) ([]BulkPart, error) {
	return s.count(ctx, filter, filter.Statuses(), false)
}

func (s *Store) count(ctx context.Context, filter DeliveryFilter, statuses []Status, dueOnly bool) ([]BulkPart, error) {
	if len(statuses) == 0 {
		return nil, nil
	}
	search, err := s.newLogSearch(ctx, filter)
	if err != nil {
		return nil, err
	}
	search.dueOnly = search.dueOnly || dueOnly
	return s.readParts(ctx, `SELECT endpoint, count(*), min(event), max(event) FROM (`+search.keys(statuses)+`) selected GROUP BY endpoint`, search.args)
}

// readParts lets the planner choose how to join, as a count may well read most of a table.
func (s *Store) readParts(ctx context.Context, sql string, args []any) ([]BulkPart, error) {
	parts, err := readWith(ctx, s, `set_config('statement_timeout', '45s', true)`,
		`SELECT coalesce((SELECT id FROM ferry.endpoints WHERE key = part.endpoint), ''), part.* FROM (`+sql+`) part ORDER BY endpoint DESC`,
		args, pgx.RowToStructByPos[BulkPart])
	if sqlState(err) == "57014" && ctx.Err() == nil {
		err = ErrTooManyToCount
	}
	return parts, err
}

// Total sums the counts of parts.
func Total(parts []BulkPart) (total int64) {
	for _, part := range parts {
		total += part.Count
	}
	return total
}

func newPlan(action Action, filter DeliveryFilter, statuses []Status) BulkPlan {
	return BulkPlan{Action: action, Filter: filter, Statuses: statuses, Status: "counted", CreatedAt: time.Now().UTC()}
}

// PlanBulk counts what an action would take of the deliveries that have one of the statuses. A cancel takes only
// those that are open, and a retry none that waits for its event's time.
func (s *Store) PlanBulk(ctx context.Context, action Action, filter DeliveryFilter, statuses []Status) (plan BulkPlan, err error) {
	if action == CancelAll {
		statuses = slices.DeleteFunc(slices.Clone(statuses), func(s Status) bool { return s != Pending && s != Held })
	}
	plan = newPlan(action, filter, statuses)
	plan.Parts, err = s.count(ctx, filter, statuses, action != CancelAll)
	plan.Matched = new(Total(plan.Parts))
	return plan, err
}

// PlanReplay is PlanBulk for one endpoint, with Missed as a status. Counting those means looking
// at every event of the range, so it is left out unless exact is set.
func (s *Store) PlanReplay(ctx context.Context, e Endpoint, filter DeliveryFilter, statuses []Status, exact bool) (plan BulkPlan, err error) {
	filter.Tenant, filter.EndpointID = e.Tenant, e.ID
	if !slices.Contains(statuses, Missed) {
		return s.PlanBulk(ctx, ReplayAll, filter, statuses)
	}
	search, err := s.newLogSearch(ctx, filter)
	if err != nil {
		return plan, err
	}
	plan = newPlan(ReplayAll, filter, statuses)
	endpoint := search.arg(e.Key) + "::bigint"
	if !exact {
		plan.Parts, err = s.readParts(ctx, `SELECT `+endpoint+` AS endpoint, 0, min(e.key), max(e.key) FROM `+search.events()+` HAVING min(e.key) IS NOT NULL`, search.args)
		return plan, err
	}
	missed, err := s.readParts(ctx, `SELECT `+endpoint+` AS endpoint, count(*), 0, 0 FROM (
			SELECT e.key, e.tenant, e.generation, e.type, e.channels, e.size FROM `+search.events()+` AND NOT EXISTS (SELECT FROM ferry.delivery_log f WHERE f.event = e.key AND f.endpoint = `+endpoint+`) OFFSET 0
		) e WHERE e.size > 0 AND `+notErased+` AND `+isMissed(endpoint), search.args)
	if err != nil {
		return plan, err
	}
	finished, err := s.count(ctx, filter, finishedAmong(statuses), true)
	plan.Matched = new(Total(missed) + Total(finished))
	return plan, err
}

// isMissed is a condition on an event e that has no row in an endpoint's log: the endpoint wants it, and it is not on its way.
func isMissed(endpoint string) string {
	return `EXISTS (SELECT FROM ferry.subscriptions s WHERE s.tenant = e.tenant AND s.pattern = ANY (ferry.patterns(e.type)) AND s.endpoint = ` + endpoint + `
			AND (s.channels IS NULL OR s.channels && e.channels) OFFSET 0)
		AND NOT EXISTS (SELECT FROM ferry.owed o WHERE o.event = e.key AND o.endpoint = ` + endpoint + ` OFFSET 0)
		AND NOT EXISTS (SELECT FROM ferry.unrouted u WHERE u.tenant = e.tenant AND u.event = e.key OFFSET 0)`
}
