package lane

import (
	"context"
	"math"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ferryhook/ferry/internal/seats"
)

const (
	// With up to this many attempts for each core, a node paces nobody.
	uncrowdedPerCore = 32
	// Otherwise a tenant's young attempts share this many seats for each core.
	seatsPerCore = 9
	// An older attempt is waiting for its receiver, and not for a core.
	youngFor = time.Millisecond
	// An attempt takes this many seats if another tenant has made one lately, and otherwise one.
	contestedSeats = 3
	contestedFor   = 10 * time.Second
)

// pacer keeps one tenant from filling Go's run queue. Others' attempts would wait their turn there, and Go reads the network
// only every 10 ms while that queue is never empty. A tenant may start 3,000 attempts a second for each core,
// three times that while it has the node to itself, and more if they are answered sooner.
type pacer struct {
	young     *seats.Limit
	uncrowded int64
	attempts  atomic.Int64

	mu          sync.Mutex
	lastTenant  string
	contestedAt time.Time
}

func newPacer() *pacer {
	cores := int64(runtime.GOMAXPROCS(0))
	return &pacer{young: seats.New(math.MaxInt64, seatsPerCore*cores), uncrowded: uncrowdedPerCore * cores}
}

// admit waits until a tenant may start an attempt. Call done when that has ended.
func (p *pacer) admit(ctx context.Context, tenant string) (done func()) {
	needed := p.noteAttempt(tenant)
	if p.attempts.Add(1) <= p.uncrowded {
		return func() { p.attempts.Add(-1) }
	}
	leave, err := p.young.Take(ctx, tenant, needed)
	if err != nil { // the attempt ends at once, for the same reason
		leave = func() {}
	}
	leave = sync.OnceFunc(leave)
	aged := time.AfterFunc(youngFor, leave)
	return func() {
		aged.Stop()
		leave()
		p.attempts.Add(-1)
	}
}

// noteAttempt returns how many seats the attempt needs.
func (p *pacer) noteAttempt(tenant string) (needed int64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.lastTenant != tenant && p.lastTenant != "" {
		p.contestedAt = time.Now()
	}
	if p.lastTenant = tenant; time.Since(p.contestedAt) < contestedFor {
		return contestedSeats
	}
	return 1
}
