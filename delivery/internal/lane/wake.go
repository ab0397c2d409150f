package lane

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/ferryhook/ferry/delivery/internal/lane/rules"
	"github.com/ferryhook/ferry/delivery/internal/poll"
	"github.com/ferryhook/ferry/store"
)

// Expect is called before a transaction that makes deliveries. Afterwards, offer takes those that it committed, and does not block.
// A lane that runs here gets them without reading them back, and any other is woken.
func (ls *Lanes) Expect() (offer func([]store.Fresh)) {
	since := time.Now()
	return func(fresh []store.Fresh) {
		n := ls.node.Load()
		for _, f := range fresh {
			wake := store.Wake{Endpoint: f.Endpoint, At: f.DueAt}
			if !n.tell(f.Endpoint, rules.Offered{Owed: f.Owed, Since: since}) {
				ls.wakes.Add(wake)
			}
		}
	}
}

// Wake tells lanes that deliveries have been committed for them. It does not block.
func (ls *Lanes) Wake(endpoints ...int64) {
	for _, endpoint := range endpoints {
		if !ls.node.Load().tell(endpoint, rules.Woken{}) {
			ls.wakes.Add(store.Wake{Endpoint: endpoint})
		}
	}
}

// flushWakes notes work on lanes that sleep or run elsewhere, and starts the sleeping ones.
func (ls *Lanes) flushWakes(wakes []store.Wake) {
	first := map[int64]store.Wake{}
	for _, wake := range wakes {
		if other, seen := first[wake.Endpoint]; !seen || wake.At.Before(other.At) {
			first[wake.Endpoint] = wake
		}
	}
	for group := range slices.Chunk(slices.Collect(maps.Values(first)), laneGroup) {
		ctx, cancel := context.WithTimeout(context.Background(), poll.CallTimeout)
		n := ls.node.Load()
		claimed, err := ls.Store.Wake(ctx, group, n.worker())
		if cancel(); err != nil {
			ls.Log.Error("cannot wake lanes; the next sweep will", "error", err)
		} else {
			n.openAll(claimed)
		}
	}
}
