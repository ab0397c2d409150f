package api

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/ferryhook/ferry/internal/ops"
)

const (
	// Room for the largest event, or for an endpoint with a certificate.
	defaultMaxBody = 1<<20 + 64<<10
	// A body gets this long to arrive, and a second more for each MiB.
	bodyTime = 10 * time.Second
	// How long a request waits for room for its body before it is refused.
	bodyWait = 2 * time.Second
)

// limits bounds the requests in progress, so overload is refused rather than queued.
// Each kind has its own room, so none can crowd out another.
type limits struct {
	emits, pulls, others, bodyBytes *semaphore.Weighted
}

func newLimits() limits {
	return limits{semaphore.NewWeighted(4096), semaphore.NewWeighted(1024), semaphore.NewWeighted(256), semaphore.NewWeighted(32 << 20)}
}

func (l limits) enter(s spec) (leave func(), err error) {
	room := l.others
	switch s.needs {
	case ops.Emit:
		room = l.emits
	case "":
		room = l.pulls
	}
	if !room.TryAcquire(1) {
		return nil, ops.ErrOverloaded
	}
	return func() { room.Release(1) }, nil
}

// readBody returns a release function even with an error.
func (l limits) readBody(w http.ResponseWriter, r *http.Request, s spec) (body []byte, release func(), err error) {
	release = func() {}
	limit := cmp.Or(s.maxBody, defaultMaxBody)
	tooLarge := func() error {
		return &ops.Problem{Status: http.StatusRequestEntityTooLarge, Message: fmt.Sprintf(
			"the body is too large: an event's data has a limit of 1 MiB, a batch one of 10 MiB, and this route takes %d bytes in all", limit)}
	}
	size := r.ContentLength
	if size > limit {
		return nil, release, tooLarge()
	} else if size < 0 {
		size = limit
	}
	if !l.bodyBytes.TryAcquire(size) {
		wait, cancel := context.WithTimeout(r.Context(), bodyWait)
		defer cancel()
		if l.bodyBytes.Acquire(wait, size) != nil {
			return nil, release, ops.ErrOverloaded
		}
	}

	// Not every ResponseWriter has deadlines; its server's own then apply.
	deadline := http.NewResponseController(w)
	_ = deadline.SetReadDeadline(time.Now().Add(bodyTime + time.Duration(size>>20)*time.Second))
	buffer := bytes.NewBuffer(make([]byte, 0, max(r.ContentLength, 0)+bytes.MinRead))
	_, err = buffer.ReadFrom(http.MaxBytesReader(w, r.Body, limit))
	held := min(int64(buffer.Len()), size)
	l.bodyBytes.Release(size - held)
	release = func() { l.bodyBytes.Release(held) }

	if _, over := errors.AsType[*http.MaxBytesError](err); over {
		err = tooLarge()
	} else if errors.Is(err, os.ErrDeadlineExceeded) {
		err = &ops.Problem{Status: http.StatusRequestTimeout, Message: "the body took too long to arrive"}
	} else if err != nil {
		err = &ops.Problem{Status: http.StatusBadRequest, Message: "the body ended early"}
	} else {
		_ = deadline.SetReadDeadline(time.Time{})
	}
	return buffer.Bytes(), release, err
}
