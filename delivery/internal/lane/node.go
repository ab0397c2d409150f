package lane

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ferryhook/ferry/delivery/internal/lane/rules"
	"github.com/ferryhook/ferry/delivery/internal/lease"
	"github.com/ferryhook/ferry/store"
)

const (
	// A lane is handed over to a less busy node only after this long a run here.
	minRun = 20 * time.Second
	// How long other nodes then have to take it, before this one may again.
	handOverTime = time.Second
)

// node is the lanes that a process runs under one lease.
type node struct {
	*Lanes
	calls
	lease        *lease.Lease
	ctx          context.Context // ends with the lease
	hasCatalogue atomic.Bool
	openRequests openRequests
	reconciledAt time.Time // only the poll uses it

	mu         sync.RWMutex
	lanes      map[int64]*lane
	handedOver map[int64]time.Time
}

func newNode(ls *Lanes, held *lease.Lease) *node {
	n := &node{Lanes: ls, lease: held, ctx: held.Context(), lanes: map[int64]*lane{}, handedOver: map[int64]time.Time{}}
	n.initCalls()
	ls.node.Store(n)
	return n
}

// run lasts as long as the lease.
func (n *node) run(renewer *store.Renewer) {
	var background sync.WaitGroup
	defer background.Wait()
	defer n.node.Store(nil)
	background.Go(func() { n.poller.Run(n.ctx, n.Log, "poll for work", n.poll) })
	background.Go(n.noteSlowRequests)
	background.Go(n.supplyJobs)
	background.Go(func() {
		// An earlier node may have stopped between committing work and passing it on.
		if err := n.Store.Sweep(n.ctx); err != nil {
			n.complain("cannot sweep for work", err)
		}
		n.poller.Nudge()
	})
	n.lease.Keep(n.stopping, renewer, n)
}

// maySend reports whether a request may start on this node now.
func (n *node) maySend() bool { return n.lease.Trusted() && n.hasCatalogue.Load() }

// complain logs one of Ferry's own faults, unless the end of the lease explains it.
func (n *node) complain(message string, err error, args ...any) {
	if n.ctx.Err() == nil {
		n.Log.Error(message, append(args, "error", err)...)
	}
}

// LaneCount implements lease.Owner.
func (n *node) LaneCount() int {
	n.mu.RLock()
	defer n.mu.RUnlock()
	return len(n.lanes)
}

func (n *node) lane(endpoint int64) *lane {
	n.mu.RLock()
	defer n.mu.RUnlock()
	return n.lanes[endpoint]
}

// tell reports whether a lane that runs here took the event. n may be nil.
func (n *node) tell(endpoint int64, event rules.Event) bool {
	if n == nil {
		return false
	}
	l := n.lane(endpoint)
	return l != nil && l.post(event)
}

// wakeAfterSleep passes on news that came too late for a lane.
func (n *node) wakeAfterSleep(endpoint int64) { n.wakes.Add(store.Wake{Endpoint: endpoint}) }

// open starts a lane that this node owns, unless it runs already. claimed may be nil.
func (n *node) open(endpoint int64, claimed *store.Endpoint) {
	n.mu.Lock()
	defer n.mu.Unlock()
	old := n.lanes[endpoint]
	if old == nil {
		n.lanes[endpoint] = newLane(n, endpoint)
		go n.lanes[endpoint].start(claimed)
	} else if !old.post(rules.Woken{}) {
		go func() {
			<-old.done // it is going to sleep
			n.open(endpoint, nil)
		}()
	}
}

func (n *node) openAll(claimed []store.Endpoint) {
	for _, endpoint := range claimed {
		n.open(endpoint.Key, &endpoint)
	}
}

func (n *node) remove(l *lane) {
	n.mu.Lock()
	defer n.mu.Unlock()
	delete(n.lanes, l.key)
	close(l.done)
}

func (n *node) handOver(endpoint int64) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.handedOver[endpoint] = time.Now()
}

// worker says which sleeping lanes this node takes. n may be nil.
func (n *node) worker() (w store.Worker) {
	if n == nil || n.stopping.Err() != nil {
		return w
	}
	n.mu.RLock()
	defer n.mu.RUnlock()
	w.Node, w.Room = n.lease.ID, min(MaxLanes-len(n.lanes), laneGroup)
	for endpoint := range n.handedOver {
		w.Except = append(w.Except, endpoint)
	}
	return w
}

// Renewed implements lease.Owner. A node that has far more than its share of the lanes hands over some
// that can drain quickly, so that a new node gets work.
func (n *node) Renewed(nodes []store.Node) {
	total := 0
	for _, node := range nodes {
		total += node.Lanes
	}
	mean := (total + len(nodes) - 1) / len(nodes)
	n.mu.Lock()
	defer n.mu.Unlock()
	for endpoint, at := range n.handedOver {
		if time.Since(at) > handOverTime {
			delete(n.handedOver, endpoint)
		}
	}
	if len(n.handedOver) > 0 || len(nodes) == 1 {
		return // the counts do not show the last hand-over yet
	}
	excess := len(n.lanes) - mean - mean/4 - 1
	for _, l := range n.lanes {
		if excess <= 0 {
			return
		}
		if l.healthy.Load() && time.Since(l.started) > minRun && l.post(rules.Leave{}) {
			n.handedOver[l.key] = time.Now()
			excess--
		}
	}
}
