// Package lane delivers to endpoints. Each endpoint that has work gets a lane: a River job, on one node, that runs
// the endpoint's rules in a loop and carries out what they ask for.
package lane

import (
	"context"
	"fmt"
	"log/slog"
	"sync/atomic"

	"github.com/riverqueue/river"

	"github.com/ferryhook/ferry/delivery/internal/lease"
	"github.com/ferryhook/ferry/delivery/internal/poll"
	"github.com/ferryhook/ferry/delivery/internal/render"
	"github.com/ferryhook/ferry/delivery/internal/send"
	"github.com/ferryhook/ferry/internal/coalesce"
	"github.com/ferryhook/ferry/store"
)

const (
	// MaxLanes is how many a node runs, and River's limit for a queue.
	MaxLanes = 10_000
	// How many lanes one statement changes.
	laneGroup = 500
)

// Config is what lanes work with.
type Config struct {
	Store    *store.Store
	Renderer *render.Renderer
	Client   *send.Client
	Log      *slog.Logger
	// InsertJobs inserts River jobs with Args, which only this process works.
	InsertJobs func(ctx context.Context, count int) error
	// OnSent and OnRecorded are told of each request and each commit of results, and whether that emitted notices.
	OnSent     func(send.Outcome)
	OnRecorded func(results []store.Result, notices bool)
}

// Lanes is the lanes of one process. Until Start it runs none, and wakes those of other nodes.
type Lanes struct {
	Config
	river.WorkerDefaults[Args]
	node     atomic.Pointer[node] // nil between leases
	wakes    coalesce.Queue[store.Wake]
	poller   poll.Poller
	jobs     jobs
	stopping context.Context // set by Start

	requests, bytes budget
	loaders         loaders
	pacer           *pacer
}

// New returns lanes that are not yet running.
func New(config Config) *Lanes {
	ls := &Lanes{
		Config: config, poller: poll.New(), loaders: newLoaders(), pacer: newPacer(),
		jobs:     jobs{handOff: make(chan *lane), changed: poll.New()},
		requests: budget{healthySize: poolRequests, otherSize: poolRequests, floor: 1},
		bytes:    budget{healthySize: healthyBytes, otherSize: otherBytes, floor: laneBytes},
	}
	ls.wakes = coalesce.Queue[store.Wake]{Flush: ls.flushWakes, Max: 20 * laneGroup}
	return ls
}

// Start takes out a lease, and a new one whenever that is lost. Once stopping ends, lanes finish what is in flight and
// their jobs end. Call stop after that, to give the lease up.
func (ls *Lanes) Start(stopping context.Context) (stop func(), err error) {
	renewer, err := ls.Store.NewRenewer()
	if err != nil {
		return nil, err
	}
	ls.stopping = stopping
	ctx, cancel := context.WithCancel(context.WithoutCancel(stopping))
	first, err := ls.join(ctx)
	if err != nil {
		cancel()
		renewer.Close()
		return nil, fmt.Errorf("join the other nodes: %w", err)
	}
	done := make(chan struct{})
	go func() {
		defer close(done)
		defer renewer.Close()
		for n := first; n != nil; n = ls.rejoin(ctx, n) {
			n.run(renewer)
		}
	}()
	return func() { cancel(); <-done }, nil
}

func (ls *Lanes) join(ctx context.Context) (*node, error) {
	held, err := lease.Take(ctx, ls.Store, ls.Log)
	if err != nil {
		return nil, err
	}
	return newNode(ls, held), nil
}

// rejoin frees the lanes of a lease that has ended, and takes out another unless the process is stopping.
func (ls *Lanes) rejoin(ctx context.Context, old *node) *node {
	if ctx.Err() == nil {
		ls.Log.Warn("lost the lease on this node's lanes; what was in flight will be sent again")
	}
	for {
		err := old.lease.Surrender()
		if ls.stopping.Err() != nil || ctx.Err() != nil {
			return nil
		}
		if err == nil {
			if n, err := ls.join(ctx); err == nil {
				return n
			}
		}
		poll.Sleep(ls.stopping, poll.ErrorPause)
	}
}

// Changed returns once the lanes that a committed change has touched can start no request that goes against it.
func (ls *Lanes) Changed(ctx context.Context, owners store.Owners) error {
	if len(owners) == 0 {
		ls.poller.Nudge()
		return nil
	}
	return lease.AwaitAcknowledgement(ctx, ls.Store, owners, ls.poller.Nudge)
}

// CatalogueChanged returns once every node's next attempt goes by the catalogue as it is now.
func (ls *Lanes) CatalogueChanged(ctx context.Context) error {
	return lease.AwaitAcknowledgement(ctx, ls.Store, nil, ls.poller.Nudge)
}

// Usage is how many lanes this process runs, and how much of the shared requests and bytes they hold.
func (ls *Lanes) Usage() (lanes int, requests, bytes int64) {
	if n := ls.node.Load(); n != nil {
		lanes = n.LaneCount()
	}
	return lanes, ls.requests.used(), ls.bytes.used()
}
