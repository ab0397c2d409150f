// Package coalesce turns many small concurrent jobs into few large ones.
package coalesce

import (
	"sync"
	"time"
)

// Queue hands its items to Flush in order, one group at a time. A group is whatever
// gathered during the previous flush, so a lone item waits for nothing.
type Queue[T any] struct {
	Flush func([]T)
	// Max bounds a group's weight, though a group always has one item.
	Max int
	// Weight is 1 for every item if nil.
	Weight func(T) int
	// Rest, if set, says how long to wait after a flush for a larger group to gather.
	Rest func([]T) time.Duration

	mu      sync.Mutex
	waiting []T
	running bool
}

// Add queues an item and does not block. Callers bound how many they have waiting.
func (q *Queue[T]) Add(item T) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.waiting = append(q.waiting, item)
	if !q.running {
		q.running = true
		go q.run()
	}
}

func (q *Queue[T]) run() {
	for group := q.take(); len(group) > 0; group = q.take() {
		q.Flush(group)
		if q.Rest != nil {
			time.Sleep(q.Rest(group))
		}
	}
}

func (q *Queue[T]) take() []T {
	q.mu.Lock()
	defer q.mu.Unlock()
	n := min(len(q.waiting), q.Max)
	if q.Weight != nil {
		total := 0
		for i, item := range q.waiting[:n] {
			if total += q.Weight(item); total > q.Max && i > 0 {
				n = i
				break
			}
		}
	}
	group := q.waiting[:n:n]
	// A copy, so that what still waits does not keep flushed items alive.
	q.waiting = append([]T(nil), q.waiting[n:]...)
	q.running = n > 0
	return group
}
