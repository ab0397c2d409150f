package store

import (
	"cmp"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"
)

// Health is a lane's view of its endpoint.
type Health struct {
	Failures          int64 // in a row
	RetryableFailures int64 // those of them that count for the breaker
	FailingSince      time.Time
	LastError         string
	PausedUntil       time.Time
	ProbeAt           time.Time // the latest time for the next probe; zero unless a request has failed since the last success
	Recoveries        int64     // how often a success has followed a failure
	Announced         bool      // a notice has told of the failures, and none yet of a recovery
	Disabled          string    // the reason, if it is; also set while its tenant is suspended
}

// Suspect is a delivery that has failed on a refusal which may turn out to begin an outage.
type Suspect struct {
	Event, Position int64
	RefusedAt       time.Time // not stored
}

// Report is a lane's health after an attempt, and what follows from it.
// Its health and notices are ignored if an operator has started another epoch meanwhile.
type Report struct {
	Endpoint, Epoch int64
	Health          Health
	Suspects        []Suspect
	Notices         []Notice
	Recovered       bool      // an outage has ended, so the endpoint's retries are hurried
	Reopen          []Suspect // an outage has begun, so these are owed again, in their old places
}

var (
	// The first reason for disabling stands.
	reportHealth = `
		UPDATE ferry.lanes SET failures = $3, retryable_failures = $4, failing_since = $5, last_error = nullif($6::bytea, ''),
			paused_until = now() + $7::interval, probe_at = now() + $8::interval, recoveries = $9, announced = $10,
			disabled_reason = coalesce(disabled_reason, $11), disabled_at = coalesce(disabled_at, CASE WHEN $11::text IS NOT NULL THEN now() END),
			suspect_events = $12, suspect_positions = $13, hurry = greatest(hurry, CASE WHEN $14 THEN ` + hurryAfterRecovery + ` END)
		WHERE endpoint = $1 AND epoch = $2`
	insertNotice = `
		SELECT ` + notify("$3", "$4", "$5") + ` WHERE EXISTS (SELECT FROM ferry.lanes WHERE endpoint = $1 AND epoch = $2 FOR UPDATE)
			AND EXISTS (SELECT FROM ferry.endpoints WHERE key = $1 AND NOT deleted)
			AND ($6::bigint = 0 OR EXISTS (SELECT FROM ferry.delivery_log WHERE event = $6 AND endpoint = $1 AND coalesce(resend, status) = 'failed'))`
	reopenSuspects = `
		WITH ` + reopen(`endpoint = $1 AND coalesce(resend, status) = 'failed' AND event = ANY (ARRAY(
			SELECT suspect FROM unnest($2::bigint[]) AS suspect, `+eventOf("suspect")+` e WHERE e.size > 0))`) + `
		INSERT INTO ferry.owed (event, endpoint, position, due_at, size, subject, attempts, tries, refusal, recoveries)
		SELECT event, endpoint, ($3::bigint[])[array_position($2::bigint[], event)], now(), e.size, e.subject, ` + attemptsMade + `, 1, true, $4
		FROM reopened d, ` + eventOf("d.event") + ` e`
)

func queueReports(b *pgx.Batch, reports []Report) {
	slices.SortStableFunc(reports, func(a, b Report) int { return cmp.Compare(a.Endpoint, b.Endpoint) })
	recovered := false
	for i, report := range reports {
		if len(report.Reopen) > 0 {
			events, positions := suspectColumns(report.Reopen)
			b.Queue(reopenSuspects, report.Endpoint, events, positions, report.Health.Recoveries)
			b.Queue(keepEvents, events)
		}
		for _, notice := range report.Notices {
			b.Queue(insertNotice, report.Endpoint, report.Epoch, notice.Type, notice.Data, notice.PerMinute, notice.FailedEvent)
		}
		// Only a lane's last report is written, so many failures make one row version.
		if recovered = recovered || report.Recovered; i+1 < len(reports) && reports[i+1].Endpoint == report.Endpoint {
			continue
		}
		h := report.Health
		events, positions := suspectColumns(report.Suspects)
		b.Queue(reportHealth, report.Endpoint, report.Epoch, h.Failures, h.RetryableFailures, nullable(h.FailingSince), []byte(h.LastError),
			fromNow(h.PausedUntil), fromNow(h.ProbeAt), h.Recoveries, h.Announced, nullable(h.Disabled), events, positions, recovered)
		recovered = false
	}
}

func suspectColumns(suspects []Suspect) (events, positions []int64) {
	return column(suspects, func(s *Suspect) int64 { return s.Event }), column(suspects, func(s *Suspect) int64 { return s.Position })
}

const healthColumns = `now(), l.failures, l.retryable_failures, l.failing_since, l.last_error, l.paused_until, l.probe_at, l.recoveries,
	l.announced, l.disabled_reason, l.disabled_at, l.sent_at, l.suspect_events, l.suspect_positions`

// healthScanner reads healthColumns into an endpoint.
type healthScanner struct {
	now               time.Time
	lastError         []byte
	probeAt, sentAt   *time.Time
	events, positions []int64
}

func (r *healthScanner) targets(e *Endpoint, first ...any) []any {
	return append(first, &r.now, &e.ConsecutiveFailures, &e.Health.RetryableFailures, &e.FailingSince, &r.lastError, &e.PausedUntil, &r.probeAt,
		&e.Health.Recoveries, &e.Health.Announced, &e.DisabledReason, &e.DisabledAt, &r.sentAt, &r.events, &r.positions)
}

func (r *healthScanner) finish(e *Endpoint) {
	utc(e.FailingSince, e.PausedUntil, e.DisabledAt)
	local, h := clockAt(r.now), &e.Health
	h.Failures, h.FailingSince, h.LastError, h.Disabled = e.ConsecutiveFailures, orZero(e.FailingSince), string(r.lastError), orZero(e.DisabledReason)
	h.PausedUntil, h.ProbeAt, e.SentAt = local(orZero(e.PausedUntil)), local(orZero(r.probeAt)), local(orZero(r.sentAt))
	for i, event := range r.events {
		e.Suspects = append(e.Suspects, Suspect{Event: event, Position: r.positions[i]})
	}
	if h.Disabled == suspended {
		e.DisabledReason, e.DisabledAt = nil, nil
	}
	e.LastError, e.Status = nullable(h.LastError), "enabled"
	if e.DisabledReason != nil {
		e.Status = "disabled"
	}
	if orZero(e.PausedUntil).Before(r.now) {
		e.PausedUntil = nil
	}
	e.Failing = e.DisabledReason == nil && (e.FailingSince != nil || e.LastError != nil || e.PausedUntil != nil)
}
