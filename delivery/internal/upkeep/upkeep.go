// Package upkeep holds the River jobs that tidy up: retention, erasure, statistics and bulk actions.
// Each can be interrupted anywhere, and a later job goes on from there.
package upkeep

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/riverqueue/river"

	"github.com/ferryhook/ferry/delivery/internal/intake"
	"github.com/ferryhook/ferry/store"
)

// Lanes is what upkeep needs of the lanes.
type Lanes interface {
	// Wake tells of deliveries that the lanes must load.
	Wake(endpoints ...int64)
	// Changed returns once the owners start no request that goes against a change.
	Changed(ctx context.Context, owners store.Owners) error
}

// Upkeep needs every field set.
type Upkeep struct {
	Store     *store.Store
	Intake    *intake.Intake
	Lanes     Lanes
	Log       *slog.Logger
	Retention time.Duration
	// Stopping ends when the engine begins to drain.
	Stopping context.Context
	// Insert adds a River job.
	Insert func(context.Context, river.JobArgs) error

	chores      map[string]*chore
	runningBulk sync.Map // the ids of the actions that have a job on this node
}

// choreArgs is a piece of upkeep. River's leader schedules it, and any node may do it.
type choreArgs struct {
	Name string `json:"name"`
}

const choreQueue = "chores"

func (choreArgs) Kind() string                 { return "chore" }
func (choreArgs) InsertOpts() river.InsertOpts { return river.InsertOpts{Queue: choreQueue} }

type chore struct {
	every time.Duration
	// rest is how many times as long as a run took must pass before the next, up to a minute.
	rest int
	run  func(context.Context) error

	mu        sync.Mutex
	notBefore time.Time
}

// Register adds the workers, queues and schedule to River's configuration.
func (u *Upkeep) Register(config *river.Config) {
	often := min(max(u.Retention/20, time.Second), time.Minute)
	u.chores = map[string]*chore{
		"sweep":    {every: 5 * time.Second, rest: 20, run: u.sweep},
		"vacuum":   {every: 5 * time.Second, rest: 20, run: u.Store.VacuumQueues},
		"erase":    {every: 5 * time.Second, run: u.Store.EraseDeleted},
		"erasures": {every: 5 * time.Second, run: func(ctx context.Context) error { return u.Intake.Upkeep(ctx, false) }},
		"stats":    {every: 15 * time.Second, run: u.Store.FoldStats},
		"slots":    {every: often, run: u.turnSlots},
		"prune":    {every: often, rest: 4, run: u.prune},
		"ids":      {every: often, rest: 4, run: func(ctx context.Context) error { return u.Intake.Upkeep(ctx, true) }},
	}
	for name, chore := range u.chores {
		args := func() (river.JobArgs, *river.InsertOpts) { return choreArgs{name}, nil }
		config.PeriodicJobs = append(config.PeriodicJobs, river.NewPeriodicJob(river.PeriodicInterval(chore.every), args, &river.PeriodicJobOpts{RunOnStart: true}))
	}
	river.AddWorker(config.Workers, river.WorkFunc(u.workChore))
	river.AddWorker(config.Workers, river.WorkFunc(u.workBulk))
	config.Queues[choreQueue] = river.QueueConfig{MaxWorkers: 2 * len(u.chores)}
	config.Queues[bulkQueue] = river.QueueConfig{MaxWorkers: 2000} // they share two connections
}

func (u *Upkeep) workChore(ctx context.Context, job *river.Job[choreArgs]) error {
	chore := u.chores[job.Args.Name]
	if chore == nil || !chore.mu.TryLock() {
		return nil
	}
	defer chore.mu.Unlock()
	started := time.Now()
	if started.Before(chore.notBefore) {
		return nil
	}
	u.untilStopping(ctx, job.Args.Name, chore.run)
	chore.notBefore = time.Now().Add(min(time.Since(started)*time.Duration(chore.rest), time.Minute))
	return nil
}

// untilStopping runs background work that a later job can take up wherever it was left.
func (u *Upkeep) untilStopping(ctx context.Context, name string, run func(context.Context) error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(u.Stopping, cancel)()
	if err := run(ctx); err != nil && ctx.Err() == nil {
		u.Log.Error("background work failed, and will be taken up again", "work", name, "error", err)
	}
}

// sweep finds the work that a crash has left without a job.
func (u *Upkeep) sweep(ctx context.Context) error {
	stalled, err := u.Store.DueBulk(ctx)
	for _, id := range stalled {
		err = errors.Join(err, u.StartBulk(ctx, id))
	}
	return errors.Join(err, u.Store.Sweep(ctx))
}

// cutoff goes by the database's clock, which wrote the times that it is compared with.
func (u *Upkeep) cutoff(ctx context.Context) (time.Time, error) {
	_, err := u.Store.Prepare(ctx)
	return u.Store.Now().Add(-u.Retention), err
}

func (u *Upkeep) turnSlots(ctx context.Context) error {
	cutoff, err := u.cutoff(ctx)
	if err != nil {
		return err
	}
	return errors.Join(u.Store.RotateSlots(ctx, u.Retention), u.Store.RetireSlots(ctx, cutoff))
}

func (u *Upkeep) prune(ctx context.Context) error {
	cutoff, err := u.cutoff(ctx)
	for more := true; more && err == nil; {
		more, err = u.Store.ExpireHeld(ctx, cutoff)
	}
	if err != nil {
		return err
	}
	return errors.Join(u.Store.PruneKept(ctx, cutoff), u.Store.PruneRecords(ctx, cutoff), u.Store.Reseal(ctx))
}
