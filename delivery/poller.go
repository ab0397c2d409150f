package delivery

import (
	"context"
	"log/slog"
	"time"
)

const (
	// Polls are quick while they find work, and slow enough when idle to cost about 1% of a core.
	quickPoll = 5 * time.Millisecond
	idlePoll  = 100 * time.Millisecond
	// The wait after a database error.
	errorPause = 500 * time.Millisecond
	// Ends a database call on a connection that has gone silent.
	callTimeout = 15 * time.Second
)

// yield is how much a poll found.
type yield int

const (
	dormant yield = iota // nothing, and nothing that could come is urgent
	nothing
	some     // poll again soon, or when nudged
	plenty   // let more gather first: larger rounds cost less for each item
	overflow // more is waiting
)

// poller repeats a step, as Postgres has no way to announce new rows that is cheap for writers.
type poller chan struct{}

func newPoller() poller { return make(poller, 1) }

func (p poller) nudge() {
	select {
	case p <- struct{}{}:
	default:
	}
}

// run lets a step that has begun finish, even if ctx ends.
func (p poller) run(ctx context.Context, log *slog.Logger, name string, step func(context.Context) (yield, error)) {
	lastFound, failing := time.Now(), false
	for ctx.Err() == nil {
		call, cancel := context.WithTimeout(context.WithoutCancel(ctx), callTimeout)
		started := time.Now()
		found, err := step(call)
		cancel()
		if err != nil && !failing {
			log.Error("cannot "+name+"; trying again", "error", err)
		}
		failing = err != nil
		if found > nothing {
			lastFound = time.Now()
		}
		slowest := idlePoll
		if found == dormant {
			slowest *= 3
		}
		switch {
		case failing:
			sleep(ctx, errorPause)
		case found == plenty:
			sleep(ctx, min(max(5*time.Since(started), quickPoll), idlePoll/2))
		case found != overflow:
			select {
			case <-p:
			case <-ctx.Done():
			case <-time.After(min(max(time.Since(lastFound)/20, quickPoll), slowest)):
			}
		}
	}
}

// sleep reports whether the time passed before ctx ended.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}
