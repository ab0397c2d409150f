package delivery

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ferryhook/ferry/internal/coalesce"
	"github.com/ferryhook/ferry/store"
)

// node is an engine for the term of one lease: the lanes that it owns, and the queues
// that turn their many small database calls into few.
type node struct {
	*Engine
	id           int64
	ctx          context.Context // ends with the lease
	end          context.CancelFunc
	trustedUntil atomic.Pointer[time.Time]

	mu    sync.Mutex
	lanes map[int64]*lane
	count atomic.Int64

	claims   coalesce.Queue[*lane]
	loads    coalesce.Queue[load]
	records  coalesce.Queue[record]
	releases coalesce.Queue[*lane]
}

func newNode(ctx context.Context, e *Engine, id int64) *node {
	n := &node{Engine: e, id: id, lanes: map[int64]*lane{}}
	n.ctx, n.end = context.WithCancel(ctx)
	n.claims = coalesce.Queue[*lane]{Flush: n.claim, Max: laneGroup}
	n.releases = coalesce.Queue[*lane]{Flush: n.release, Max: laneGroup}
	n.loads = coalesce.Queue[load]{Flush: n.load, Max: loadGroup, Weight: load.weight, Party: load.party, Rest: 2 * time.Millisecond}
	n.records = coalesce.Queue[record]{Flush: n.record, Max: recordGroup, Weight: record.weight, Party: record.party, Rest: 40 * time.Millisecond}
	return n
}

// live reads the clock itself, because a process that was frozen runs its timers in any order.
func (n *node) live() bool { return time.Until(*n.trustedUntil.Load()) > 0 && n.ctx.Err() == nil }

// persist repeats a call through an outage, until it has an answer or the lease ends.
func (n *node) persist(call func(context.Context) error) error {
	for pause := time.Millisecond; ; pause = min(2*pause, errorPause) {
		ctx, cancel := context.WithTimeout(n.ctx, callTimeout)
		err := call(ctx)
		cancel()
		if errors.Is(err, store.ErrLeaseLost) {
			n.end()
		}
		if err == nil || !store.Transient(err) || !sleep(n.ctx, pause) {
			return err
		}
	}
}

// complain logs one of Ferry's own faults, unless the end of the lease explains it.
func (n *node) complain(message string, err error, args ...any) {
	if n.ctx.Err() == nil {
		n.log.Error(message, append(args, "error", err)...)
	}
}

func (n *node) laneCount() int { return int(n.count.Load()) }

func (n *node) lane(endpoint int64) *lane {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.lanes[endpoint]
}

// open adds a lane, or returns nil if the endpoint has a running one here.
func (n *node) open(endpoint int64) *lane {
	// One that is going to sleep, or has yet to be claimed, may leave this job's work undone.
	if old := n.lane(endpoint); old != nil && !old.tell(store.Wake{}) {
		<-old.done
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.lanes[endpoint] != nil {
		return nil
	}
	n.lanes[endpoint] = newLane(n, endpoint)
	n.count.Add(1)
	return n.lanes[endpoint]
}

func (n *node) remove(l *lane) {
	n.mu.Lock()
	defer n.mu.Unlock()
	delete(n.lanes, l.key)
	n.count.Add(-1)
	close(l.done)
}

// tell reports whether a running lane took the news.
func (n *node) tell(wake store.Wake) bool {
	lane := n.lane(wake.Endpoint)
	return lane != nil && lane.tell(wake)
}

func (n *node) claim(lanes []*lane) {
	keys := make([]int64, len(lanes))
	for i, l := range lanes {
		keys[i] = l.key
	}
	var claimed map[int64]store.Endpoint
	if err := n.persist(func(ctx context.Context) (err error) {
		claimed, err = n.store.Claim(ctx, n.id, keys)
		return err
	}); err != nil {
		n.complain("cannot claim lanes", err)
		claimed = nil
	}
	for _, l := range lanes {
		if endpoint, ok := claimed[l.key]; ok {
			go l.adopt(endpoint)
		} else {
			n.remove(l)
		}
	}
}

func (n *node) release(lanes []*lane) {
	sleeps := make([]store.Sleep, len(lanes))
	for i, l := range lanes {
		sleeps[i] = l.sleep
	}
	if err := n.persist(func(ctx context.Context) error { return n.store.Release(ctx, n.id, sleeps) }); err != nil {
		n.complain("cannot release lanes", err)
		n.end() // the only other way to let go of them
	}
	for _, l := range lanes {
		n.remove(l)
	}
}

// shed lets go of some lanes when this node has far more than its share, so that a new node gets work.
func (n *node) shed(mean int) {
	excess := n.laneCount() - mean - mean/4 - 1
	if excess <= 0 {
		return
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, l := range n.lanes {
		if excess > 0 && l.offerToLeave() {
			excess--
		}
	}
}
