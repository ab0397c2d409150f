package delivery

import "sync/atomic"

// What all lanes of a process share, beyond one request and laneBytes that each may always have.
const (
	sharedRequests = 2048
	sharedBytes    = 48 << 20
	laneBytes      = 8 << 10
)

// standing is how many thirds of a budget a lane may draw on,
// so that slow and failing endpoints always leave room for the others.
type standing int

const (
	troubled standing = iota + 1
	unproven
	healthy
)

// budget bounds a resource for the process.
type budget struct {
	size, floor int
	used        atomic.Int64
}

// share is what one lane holds of a budget.
type share struct {
	budget *budget
	held   int
}

// room is how much more the lane may take. No lane gets more than it leaves free,
// so greedy lanes converge on equal parts and a newcomer always finds some.
func (s *share) room(standing standing) int {
	free := s.budget.size*int(standing)/int(healthy) - int(s.budget.used.Load())
	return max(s.budget.floor-s.held, 0) + max(free-s.shared()+1, 0)/2
}

// add takes an amount, or gives it back if negative.
func (s *share) add(amount int) {
	before := s.shared()
	s.held += amount
	s.budget.used.Add(int64(s.shared() - before))
}

func (s *share) shared() int { return max(s.held-s.budget.floor, 0) }
