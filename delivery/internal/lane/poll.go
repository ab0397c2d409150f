package lane

import (
	"context"
	"maps"
	"time"

	"github.com/ferryhook/ferry/delivery/internal/lane/rules"
	"github.com/ferryhook/ferry/delivery/internal/poll"
)

// A claim can commit although its answer is lost. The lane then waits this long at most.
const reconcileEvery = 5 * time.Second

// poll starts the sleeping lanes that are due, and passes on what other nodes have noted for this one's.
func (n *node) poll(ctx context.Context) (poll.Wait, error) {
	news, err := n.Store.Poll(ctx, n.lease.ID, n.worker())
	if err != nil {
		return poll.BackOff, err
	}
	n.openAll(news.Claimed)
	for _, woken := range news.Woken {
		if !n.tell(woken.Endpoint, rules.Woken{Version: woken.Version}) {
			n.open(woken.Endpoint, nil)
		}
	}
	if err := n.Renderer.Reach(ctx, news.Catalogue); err != nil {
		return poll.BackOff, err
	}
	if n.hasCatalogue.Store(true); news.Asked > 0 || time.Since(n.reconciledAt) > reconcileEvery {
		err = n.reconcile(ctx)
	}
	if news.Asked > 0 && err == nil {
		err = n.lease.Acknowledge(ctx, news.Asked)
	}
	switch found := len(news.Woken) + len(news.Claimed); {
	case len(news.Claimed) >= laneGroup:
		return poll.NoWait, err
	case found >= 8:
		return poll.Gather, err
	case found > 0:
		return poll.Briefly, err
	case n.LaneCount() > 0:
		return poll.BackOff, err
	}
	return poll.BackOffFar, err
}

// reconcile starts the lanes that this node owns and does not run, and tells the others the latest versions of their endpoints.
// From then on, no request leaves with an older one: a lane that opens later loads before it sends, and so learns its version.
func (n *node) reconcile(ctx context.Context) error {
	n.mu.RLock()
	before := maps.Clone(n.lanes)
	n.mu.RUnlock()
	owned, err := n.Store.LaneVersions(ctx, n.lease.ID)
	if err != nil {
		return err
	}
	for _, v := range owned {
		switch l := n.lane(v.Endpoint); {
		case l == nil && before[v.Endpoint] == nil:
			n.open(v.Endpoint, nil)
		case l != nil && l.latestVersion.Load() < v.Version:
			l.post(rules.Woken{Version: v.Version})
		}
	}
	n.reconciledAt = time.Now()
	return nil
}
