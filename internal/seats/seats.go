// Package seats bounds how much each of many parties may do at once.
package seats

import "sync"

// Limit gives each key the same number of seats. It remembers only the keys in use.
type Limit struct {
	Seats int

	mu     sync.Mutex
	tables map[string]*table
}

type table struct {
	seats chan struct{}
	users int // seated or waiting
}

// Take waits for one of key's seats.
func (l *Limit) Take(key string) (leave func()) {
	leave, _ = l.take(key, true)
	return leave
}

// TryTake takes one of key's seats if one is free.
func (l *Limit) TryTake(key string) (leave func(), ok bool) { return l.take(key, false) }

func (l *Limit) take(key string, wait bool) (leave func(), ok bool) {
	l.mu.Lock()
	if l.tables == nil {
		l.tables = map[string]*table{}
	}
	t := l.tables[key]
	if t == nil {
		t = &table{seats: make(chan struct{}, l.Seats)}
		l.tables[key] = t
	}
	if ok = wait || t.users < l.Seats; ok {
		t.users++
	}
	l.mu.Unlock()
	if !ok {
		return nil, false
	}
	t.seats <- struct{}{}
	return func() {
		<-t.seats
		l.mu.Lock()
		defer l.mu.Unlock()
		if t.users--; t.users == 0 {
			delete(l.tables, key)
		}
	}, true
}
