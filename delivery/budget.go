package delivery

import "sync/atomic"

// Beyond one request and laneBytes that each lane may always have, healthy lanes share one pool
// and all others another, so neither kind can starve the other. Slow lanes hold their bytes for longer.
const (
	poolRequests = 1024
	healthyBytes = 16 << 20
	otherBytes   = 32 << 20
	laneBytes    = 8 << 10
)

// standing is how an endpoint has been answering.
type standing int

const (
	troubled standing = iota // slow or failing; leaves half its pool to the unproven
	unproven
	healthy
)

// budget bounds a resource for the process.
type budget struct {
	healthySize, otherSize, floor int
	healthy, other                atomic.Int64
}

func (b *budget) used() int64 { return b.healthy.Load() + b.other.Load() }

// share is what one lane holds of a budget.
type share struct {
	budget *budget
	pool   *atomic.Int64
	held   int
}

func (b *budget) newShare() share { return share{budget: b, pool: &b.other} }

// room is how much more the lane may take. No lane gets more than it leaves free,
// so greedy lanes converge on equal parts and a newcomer always finds some.
func (s *share) room(standing standing) int {
	pool, size := &s.budget.other, s.budget.otherSize
	switch standing {
	case healthy:
		pool, size = &s.budget.healthy, s.budget.healthySize
	case troubled:
		size /= 2
	}
	free, own := size-int(pool.Load()), max(s.budget.floor-s.held, 0)
	if pool != s.pool {
		// A lane changes pools once what it holds fits, and takes nothing more until then.
		if s.shared() > max(free, 0) {
			return own
		}
		s.pool.Add(-int64(s.shared()))
		pool.Add(int64(s.shared()))
		s.pool, free = pool, free-s.shared()
	}
	return own + max(free-s.shared()+1, 0)/2
}

// crowded reports whether a troubled lane that holds nothing would be refused this much.
func (s *share) crowded(amount int) bool {
	return s.budget.otherSize/2-int(s.budget.other.Load()) < 2*amount
}

// add takes an amount, or gives it back if negative.
func (s *share) add(amount int) {
	before := s.shared()
	s.held += amount
	s.pool.Add(int64(s.shared() - before))
}

func (s *share) shared() int { return max(s.held-s.budget.floor, 0) }
