package lane

import (
	"context"
	"sync"
	"time"

	"github.com/ferryhook/ferry/delivery/internal/poll"
	"github.com/ferryhook/ferry/store"
)

// A request shows as in flight once it has lasted this long, so one that is answered sooner costs no write.
const slowRequest = 500 * time.Millisecond

type requestSet map[*store.OpenRequest]struct{}

// without lists those that the other set lacks.
func (s requestSet) without(other requestSet) (rest []store.OpenRequest) {
	for request := range s {
		if _, shared := other[request]; !shared {
			rest = append(rest, *request)
		}
	}
	return rest
}

// openRequests is the requests that a node is waiting for.
type openRequests struct {
	mu  sync.Mutex
	all requestSet
}

func (o *openRequests) add(request *store.OpenRequest) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.all == nil {
		o.all = requestSet{}
	}
	o.all[request] = struct{}{}
}

func (o *openRequests) remove(request *store.OpenRequest) {
	o.mu.Lock()
	defer o.mu.Unlock()
	delete(o.all, request)
}

func (o *openRequests) slow() requestSet {
	o.mu.Lock()
	defer o.mu.Unlock()
	slow, cutoff := requestSet{}, time.Now().Add(-slowRequest)
	for request := range o.all {
		if request.StartedAt.Before(cutoff) {
			slow[request] = struct{}{}
		}
	}
	return slow
}

// noteSlowRequests keeps the database's list of this node's slow requests up to date, until the lease ends.
func (n *node) noteSlowRequests() {
	for noted := (requestSet{}); poll.Sleep(n.ctx, slowRequest); {
		slow := n.openRequests.slow()
		started, ended := slow.without(noted), noted.without(slow)
		if len(started)+len(ended) == 0 {
			continue
		}
		if err := n.persist(func(ctx context.Context) error { return n.Store.NoteSlowRequests(ctx, n.lease.ID, started, ended) }); err != nil {
			n.complain("cannot note the requests in flight", err)
			continue
		}
		noted = slow
	}
}

// openRequest describes the request that the attempt is about to make.
func (a *attempt) openRequest() *store.OpenRequest {
	first := a.Sent[0]
	request := &store.OpenRequest{Event: first.Event, Endpoint: a.target.Key, Batch: first.Batch, StartedAt: time.Now()}
	for _, owed := range a.Sent {
		request.Number = max(request.Number, owed.Attempts+1)
	}
	return request
}
