package delivery

import (
	"cmp"
	"context"
	"crypto/rand"
	"database/sql"
	"log/slog"
	"slices"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver/riverdatabasesql"
	"github.com/riverqueue/river/rivertype"

	"github.com/ferryhook/ferry/delivery/internal/lane"
	"github.com/ferryhook/ferry/migrations"
)

// River clears a dead node's jobs after this, and upkeep those of its lanes. Nothing waits for that: leases and sweeps recover the work.
const jobTimeout = time.Hour

// newRiver uses River's database/sql driver, because that one has no listener. River then fetches at once after
// its own inserts instead of waiting for LISTEN, which PgBouncer cannot carry.
func (e *Engine) newRiver(pool *pgxpool.Pool) (*river.Client[*sql.Tx], error) {
	workers := river.NewWorkers()
	river.AddWorker(workers, e.lanes)

	config := &river.Config{
		ID:      "format2-" + rand.Text(),
		Schema:  migrations.Schema,
		Workers: workers,
		Queues: map[string]river.QueueConfig{
			e.laneQueue: {MaxWorkers: lane.MaxLanes},
		},
		Hooks:    []rivertype.Hook{river.HookInsertBeginFunc(dueAtOnce), river.HookWorkBeginFunc(e.awaitStart)},
		PollOnly: true,
		// These only bound how often an insert sends NOTIFY, whose commit holds a cluster-wide lock. Each queue has its own.
		FetchCooldown:     24 * time.Hour,
		FetchPollInterval: 24 * time.Hour,
		// Jobs hold no state and are inserted again as needed, so River keeps none, and retries only mail.
		MaxAttempts:                 1,
		JobTimeout:                  jobTimeout,
		RescueStuckJobsAfter:        jobTimeout,
		CompletedJobRetentionPeriod: time.Second,
		CancelledJobRetentionPeriod: time.Second,
		DiscardedJobRetentionPeriod: time.Hour,
		// A reindex waits for every older snapshot, and leaves an invalid index when it times out.
		ReindexerSchedule: river.NeverSchedule(),
		Logger:            slog.New(warningsOnly{e.log.Handler()}),
	}
	e.upkeep.Register(config)
	if e.mailer != nil {
		e.mailer.Register(config)
	}
	for name, queue := range config.Queues {
		queue.FetchCooldown, queue.FetchPollInterval = time.Millisecond, cmp.Or(queue.FetchPollInterval, time.Second)
		config.Queues[name] = queue
	}
	return river.NewClient(riverdatabasesql.New(stdlib.OpenDBFromPool(pool)), config)
}

// dueAtOnce dates a new job in the past. River would date it by this node's clock, and fetches by the database's,
// so every job would wait for as long as that is behind.
func dueAtOnce(_ context.Context, job *rivertype.JobInsertParams) error {
	job.ScheduledAt = new(time.Unix(0, 0))
	return nil
}

func (e *Engine) startRiver(ctx context.Context) error {
	e.starting.Lock()
	defer e.starting.Unlock()
	return e.jobs.Start(ctx)
}

// awaitStart holds a job back until every queue has started, as it may insert others.
func (e *Engine) awaitStart(context.Context, *rivertype.JobRow) error {
	e.starting.RLock()
	defer e.starting.RUnlock()
	return nil
}

func (e *Engine) insertJob(ctx context.Context, args river.JobArgs) error {
	e.starting.RLock()
	defer e.starting.RUnlock()
	_, err := e.jobs.Insert(ctx, args, nil)
	return err
}

func (e *Engine) insertLaneJobs(ctx context.Context, count int) error {
	e.starting.RLock()
	defer e.starting.RUnlock()
	job := river.InsertManyParams{Args: lane.Args{}, InsertOpts: &river.InsertOpts{Queue: e.laneQueue}}
	_, err := e.jobs.InsertManyFast(ctx, slices.Repeat([]river.InsertManyParams{job}, count))
	return err
}

// warningsOnly drops River's routine reports.
type warningsOnly struct{ slog.Handler }

func (h warningsOnly) Enabled(ctx context.Context, level slog.Level) bool {
	return level >= slog.LevelWarn && h.Handler.Enabled(ctx, level)
}
