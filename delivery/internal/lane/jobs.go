package lane

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/riverqueue/river"

	"github.com/ferryhook/ferry/delivery/internal/poll"
	"github.com/ferryhook/ferry/store"
)

const (
	// How long a job waits for a lane, and how long it then runs one. So the row of a job that is an hour old can be pruned.
	maxRun = 20 * time.Minute
	// This many jobs are started ahead, so that a lane that wakes need not wait for River.
	spareJobs = 32
	// Jobs that have not started by then, as after a failover, are inserted again.
	jobPatience = 5 * time.Second
)

// Args is the River job that runs a lane. It learns which one after it has started.
type Args struct{}

// Kind implements river.JobArgs.
func (Args) Kind() string { return store.LaneJobKind }

// jobs is the River jobs of one process.
type jobs struct {
	handOff          chan *lane
	running, started atomic.Int64
	changed          poll.Poller // nudged when the number of jobs or of lanes has changed
}

// Timeout implements river.Worker. A job ends by itself, and for a time-out River would keep a second goroutine beside each.
func (*Lanes) Timeout(*river.Job[Args]) time.Duration { return -1 }

// Work runs the next lane that wakes, until that has been idle for a while or must leave.
func (ls *Lanes) Work(ctx context.Context, _ *river.Job[Args]) error {
	ls.jobs.running.Add(1)
	ls.jobs.started.Add(1)
	ls.jobs.changed.Nudge()
	defer ls.jobs.changed.Nudge()
	defer ls.jobs.running.Add(-1)
	select {
	case l := <-ls.jobs.handOff:
		l.run(ctx)
	case <-time.After(maxRun):
	case <-ls.stopping.Done():
	case <-ctx.Done():
	}
	return nil
}

// start hands the lane to a job, or gives it up if none comes or the node ends. claimed may be nil.
// The target is prepared here because that needs a deep stack, which the job would keep.
func (l *lane) start(claimed *store.Endpoint) {
	n := l.node
	n.jobs.changed.Nudge()
	if l.first = l.adopt(claimed); l.first.Endpoint != nil {
		select {
		case n.jobs.handOff <- l:
			return
		case <-time.After(2 * jobPatience):
			n.Log.Warn("got no job for a lane, and leaves it to any node", "endpoint", l.target.ID)
			n.handOver(l.key)
		case <-n.stopping.Done():
		case <-n.ctx.Done():
		}
	}
	l.close(store.Sleep{Endpoint: l.key, DueAt: time.Now().Add(handOverTime / 2)})
}

// supplyJobs keeps a job running for each of the node's lanes, and some to spare. It inserts many at a time, which costs less.
func (n *node) supplyJobs() {
	for n.stopping.Err() == nil && n.ctx.Err() == nil {
		lanes, running := int64(n.LaneCount()), n.jobs.running.Load()
		lacking := min(lanes+spareJobs, MaxLanes) - running
		if lacking > 0 && (running < lanes || lacking >= spareJobs/2) {
			n.insertJobs(min(lacking, laneGroup))
			continue
		}
		select {
		case <-n.jobs.changed:
		case <-n.ctx.Done():
		}
	}
}

// insertJobs returns once the jobs have started, or seem to be lost.
func (n *node) insertJobs(count int64) {
	ctx, cancel := context.WithTimeout(n.ctx, jobPatience)
	defer cancel()
	wanted := n.jobs.started.Load() + count
	if err := n.InsertJobs(ctx, int(count)); err != nil {
		n.complain("cannot insert jobs for lanes; trying again", err)
		poll.Sleep(ctx, poll.ErrorPause)
		return
	}
	for n.jobs.started.Load() < wanted && ctx.Err() == nil {
		select {
		case <-n.jobs.changed:
		case <-ctx.Done():
		}
	}
}
