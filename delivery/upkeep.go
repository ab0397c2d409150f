package delivery

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/riverqueue/river"
)

// choreArgs is a piece of upkeep. River's leader schedules it, and any node may do it.
type choreArgs struct {
	Name string `json:"name"`
}

func (choreArgs) Kind() string                 { return "ferry_chore" }
func (choreArgs) InsertOpts() river.InsertOpts { return river.InsertOpts{Queue: upkeepQueue} }

type chore struct {
	every time.Duration
	// rest is how many times as long as a run took must pass before the next, up to a minute.
	rest int
	run  func(context.Context) error

	mu        sync.Mutex
	notBefore time.Time
}

type upkeep struct {
	*Engine
	chores map[string]*chore
}

func (e *Engine) newUpkeep() upkeep {
	return upkeep{e, map[string]*chore{
		"sweep":  {every: 5 * time.Second, rest: 20, run: e.sweep},
		"vacuum": {every: 5 * time.Second, rest: 20, run: e.store.VacuumQueues},
		"erase":  {every: 5 * time.Second, run: e.erase},
		"stats":  {every: 15 * time.Second, run: e.store.FoldStats},
		"prune":  {every: min(max(e.retention/4, time.Second), time.Minute), rest: 2, run: e.prune},
	}}
}

func (u upkeep) schedule() (jobs []*river.PeriodicJob) {
	for name, chore := range u.chores {
		args := func() (river.JobArgs, *river.InsertOpts) { return choreArgs{name}, nil }
		jobs = append(jobs, river.NewPeriodicJob(river.PeriodicInterval(chore.every), args, &river.PeriodicJobOpts{RunOnStart: true}))
	}
	return jobs
}

func (u upkeep) work(ctx context.Context, job *river.Job[choreArgs]) error {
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
func (e *Engine) untilStopping(ctx context.Context, name string, run func(context.Context) error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(e.stopping, cancel)()
	if err := run(ctx); err != nil && ctx.Err() == nil {
		e.log.Error("background work failed, and will be taken up again", "work", name, "error", err)
	}
}

// sweep finds the work that a crash has left without a job.
func (e *Engine) sweep(ctx context.Context) error {
	stalled, err := e.store.StalledReplays(ctx, replayPatience)
	for _, id := range stalled {
		err = errors.Join(err, e.StartReplay(ctx, id))
	}
	return errors.Join(err, e.store.Sweep(ctx))
}

func (e *Engine) erase(ctx context.Context) (err error) {
	for more := true; more && err == nil; {
		more, err = e.store.EraseSome(ctx)
	}
	return err
}

func (e *Engine) prune(ctx context.Context) (err error) {
	cutoff := e.clock.now().Add(-e.retention)
	for more := true; more && err == nil; {
		more, err = e.store.ExpireHeld(ctx, cutoff)
	}
	for from, more := int64(0), true; more && err == nil; more = from != 0 {
		from, err = e.store.Prune(ctx, from, cutoff)
	}
	return errors.Join(err, e.store.PruneRecords(ctx, cutoff), e.store.Reseal(ctx))
}
