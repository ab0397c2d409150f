package store

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
)

// MinuteStatsKept is how far back statistics have a bucket for each minute.
const MinuteStatsKept = 25 * time.Hour

// LatencyBounds are the edges of the histogram's bins, in milliseconds. One more bin lies above them.
var LatencyBounds = []int{1, 2, 5, 10, 25, 50, 100, 250, 500, 1000, 2500, 5000, 10000, 30000}

// bins is an SQL array with format applied to each bin's number, from 1.
func bins(format string) string {
	items := make([]string, len(LatencyBounds)+1)
	for i := range items {
		items[i] = fmt.Sprintf(format, i+1)
	}
	return "ARRAY[" + strings.Join(items, ", ") + "]"
}

const foldSize = 1000

var foldTallies = `
	WITH taken AS (
		DELETE FROM ferry.tallies WHERE ctid = ANY (ARRAY(SELECT ctid FROM ferry.tallies LIMIT $2)) RETURNING *
	), grouped AS (
		SELECT endpoint, date_bin('1 minute', at, 'epoch') AS minute, result, width_bucket(ms, $1::int[]) + 1 AS bin, count(*) AS n, sum(ms) AS ms
		FROM taken, unnest(endpoints, results, durations) AS t (endpoint, result, ms) GROUP BY 1, 2, 3, 4
	), folded AS (
		INSERT INTO ferry.stats AS s (endpoint, seconds, bucket, attempts, succeeded, failed, duration_ms, histogram)
		SELECT scope, seconds, date_bin(seconds * interval '1 second', minute, 'epoch'), sum(n),
			coalesce(sum(n) FILTER (WHERE result = 's'), 0), coalesce(sum(n) FILTER (WHERE result = 'f'), 0), sum(ms),
			` + bins("coalesce(sum(n::int) FILTER (WHERE bin = %d), 0)") + `
		FROM grouped, LATERAL (VALUES (endpoint, 60), (endpoint, 3600), (0, 60), (0, 3600)) AS level (scope, seconds)
		GROUP BY 1, 2, 3
		ON CONFLICT (endpoint, seconds, bucket) DO UPDATE SET attempts = s.attempts + excluded.attempts,
			succeeded = s.succeeded + excluded.succeeded, failed = s.failed + excluded.failed, duration_ms = s.duration_ms + excluded.duration_ms,
			histogram = ` + bins("s.histogram[%[1]d] + excluded.histogram[%[1]d]") + `
	)
	SELECT count(*) FROM taken`

// FoldStats brings the statistics up to date.
func (s *Store) FoldStats(ctx context.Context) (err error) {
	for taken := foldSize; taken == foldSize && err == nil; {
		err = s.send(ctx, func(b *pgx.Batch) {
			b.Queue(lock("stats"))
			b.Queue(foldTallies, LatencyBounds, foldSize).QueryRow(into(&taken))
		})
	}
	return err
}

// Scope is an endpoint, or else a tenant's endpoints, or else everything.
type Scope struct {
	Tenant   string
	Endpoint int64
}

// endpoints is an SQL array of the scope's keys; all is for the scope of everything.
func (scope Scope) endpoints(q *query, all string) string {
	switch {
	case scope.Endpoint != 0:
		return `ARRAY[` + q.arg(scope.Endpoint) + `::bigint]`
	case scope.Tenant != "":
		return `ARRAY(SELECT key FROM ferry.endpoints WHERE tenant = ` + q.arg(scope.Tenant) + ` AND NOT deleted)`
	}
	return all
}

// Bucket sums the attempts that ended in one interval.
type Bucket struct {
	Start                                   time.Time
	Attempts, Succeeded, Failed, DurationMS int64
	Histogram                               []int64
}

// Buckets returns the intervals from since up to until that had attempts, oldest first.
// step is a whole number of minutes; unless it is whole hours, only MinuteStatsKept is covered.
func (s *Store) Buckets(ctx context.Context, scope Scope, since, until time.Time, step time.Duration) ([]Bucket, error) {
	seconds := 60
	if step%time.Hour == 0 {
		seconds = 3600
	}
	var q query
	sql := `SELECT date_bin(` + q.arg(step) + `::interval, bucket, 'epoch'), sum(attempts)::bigint, sum(succeeded)::bigint,
			sum(failed)::bigint, sum(duration_ms)::bigint, ` + bins("sum(histogram[%d])") + `
		FROM unnest(` + scope.endpoints(&q, `ARRAY[0::bigint]`) + `) AS key, LATERAL (SELECT * FROM ferry.stats
			WHERE endpoint = key AND seconds = ` + q.arg(seconds) + ` AND bucket >= ` + q.arg(since) + ` AND bucket < ` + q.arg(until) + ` OFFSET 0) s
		GROUP BY 1 ORDER BY 1`
	return read(ctx, s, sql, q.args, pgx.RowToStructByPos[Bucket])
}

// MaxCounted is where counting a backlog stops, so that it costs the same however large that is.
const MaxCounted = 100_000

// Backlog is what is owed now.
type Backlog struct {
	Pending           int64      `json:"pending" doc:"Counted up to 100,000."`
	Held              int64      `json:"held" doc:"Counted up to 100,000."`
	OldestDueAt       *time.Time `json:"oldest_due_at" doc:"Of the deliveries that are due at enabled endpoints."`
	Endpoints         int64      `json:"endpoints"`
	FailingEndpoints  int64      `json:"failing_endpoints"`
	DisabledEndpoints int64      `json:"disabled_endpoints"`
}

// Backlog counts what a scope is owed, and how its endpoints are doing.
func (s *Store) Backlog(ctx context.Context, scope Scope) (backlog Backlog, err error) {
	var q query
	keys := scope.endpoints(&q, "")
	heads, within := laneHeads, "true"
	if keys != "" {
		heads = `WITH heads AS (SELECT o.* FROM unnest(` + keys + `) AS key, LATERAL (SELECT endpoint, due_at, retry_at FROM ferry.owed
			WHERE size > 0 AND endpoint = key ORDER BY due_at LIMIT 1) o)`
		within = `key = ANY (` + keys + `)`
	}
	count := func(condition string) string {
		return fmt.Sprintf(`(SELECT count(*) FROM (SELECT FROM queues q, LATERAL (SELECT FROM ferry.owed WHERE endpoint = q.endpoint OFFSET 0) o
			WHERE %s LIMIT %d) counted)`, condition, MaxCounted)
	}
	err = s.send(ctx, func(b *pgx.Batch) {
		b.Queue(heads+`, queues AS MATERIALIZED (
				SELECT h.endpoint, greatest(h.due_at, h.retry_at) AS due_at, l.held FROM heads h,
				LATERAL (SELECT disabled_reason IS NOT NULL AS held FROM ferry.lanes WHERE endpoint = h.endpoint OFFSET 0) l
				WHERE h.endpoint NOT IN (SELECT key FROM ferry.endpoints WHERE deleted)
			)
			SELECT `+count("NOT q.held")+`, `+count("q.held")+`, (SELECT min(due_at) FROM queues WHERE NOT held AND due_at <= now()),
				(SELECT count(*) FROM ferry.endpoints WHERE NOT deleted AND `+within+`),
				count(*) FILTER (WHERE disabled_reason IS NULL), count(disabled_reason)
			FROM ferry.lanes l, LATERAL (SELECT key FROM ferry.endpoints WHERE key = l.endpoint AND NOT deleted OFFSET 0) p
			WHERE (disabled_reason IS NOT NULL OR failing_since IS NOT NULL) AND `+within, q.args...,
		).QueryRow(into(&backlog.Pending, &backlog.Held, &backlog.OldestDueAt, &backlog.Endpoints, &backlog.FailingEndpoints, &backlog.DisabledEndpoints))
	})
	utc(backlog.OldestDueAt)
	return backlog, err
}

// OldestUnrouted is when the longest-waiting event that the router has not reached was emitted.
func (s *Store) OldestUnrouted(ctx context.Context) (at *time.Time, err error) {
	err = s.send(ctx, func(b *pgx.Batch) {
		b.Queue(`SELECT (SELECT ferry.key_time(event) FROM ferry.unrouted ORDER BY xid LIMIT 1)`).QueryRow(into(&at))
	})
	return at, err
}
