package api

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"net/http"
	"os"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/ferryhook/ferry/admin"
	"github.com/ferryhook/ferry/internal/seats"
)

const (
	// Room for the largest event, or for an endpoint with a certificate.
	defaultMaxBody = 1<<20 + 64<<10
	// A body up to this size waits for no room, so large ones that stall cannot keep it out.
	smallBody = 8 << 10
	// A body gets this long to arrive, and a second more for each MiB.
	bodyTime = 10 * time.Second
	// How long a request waits for room for its body before it is refused.
	bodyWait = 2 * time.Second
)

// limits bounds the requests in progress, so overload is refused rather than queued.
// Each kind has its own room, so none can crowd out another.
type limits struct{ emits, pulls, catalogue, others room }

type room struct {
	requests, bodyBytes *semaphore.Weighted
	// shares keeps a quarter of bodyBytes from any one tenant, whose requests may be waiting for costly work.
	shares *seats.Limit
}

func newLimits() limits {
	sized := func(requests, bodyBytes int64) room {
		return room{semaphore.NewWeighted(requests), semaphore.NewWeighted(bodyBytes), seats.New(math.MaxInt64, bodyBytes*3/4)}
	}
	return limits{
		emits: sized(4096, 32<<20), pulls: sized(1024, 8<<20), others: sized(256, 8<<20),
		// A page of event types has up to 1 MiB of schemas and examples, and an import brings more.
		catalogue: sized(16, maxImportBody),
	}
}

func (l limits) roomFor(s spec) room {
	if s.id == "listEventTypes" || s.id == "importCatalogue" {
		return l.catalogue
	}
	switch s.needs {
	case admin.Emit:
		return l.emits
	case "":
		return l.pulls
	default:
		return l.others
	}
}

// enter takes a place for a request, and reads its body only once it is authorized. It returns a release function even with an error.
func (l room) enter(w http.ResponseWriter, r *http.Request, s spec, authorize func() error) (body []byte, release func(), err error) {
	if !l.requests.TryAcquire(1) {
		return nil, func() {}, admin.ErrOverloaded
	}
	free := func() {}
	if err = authorize(); err == nil && r.ContentLength != 0 {
		body, free, err = l.readBody(w, r, s)
	}
	return body, func() { free(); l.requests.Release(1) }, err
}

// readBody returns a release function even with an error.
func (l room) readBody(w http.ResponseWriter, r *http.Request, s spec) (body []byte, release func(), err error) {
	leave := func() {}
	if r.ContentLength > smallBody && r.ContentLength <= cmp.Or(s.maxBody, defaultMaxBody) {
		if leave, err = l.takeShare(r, r.ContentLength); err != nil {
			return nil, leave, err
		}
	}
	body, free, err := l.read(w, r, s)
	if err == nil && r.ContentLength < 0 && len(body) > smallBody {
		leave, err = l.takeShare(r, int64(len(body)))
	}
	return body, func() { free(); leave() }, err
}

// takeShare goes by the tenant in the path, or for a pull by its endpoint. A batch of events has neither.
func (l room) takeShare(r *http.Request, size int64) (leave func(), err error) {
	party := cmp.Or(r.PathValue("tenant"), r.PathValue("id"))
	if party == "" {
		return func() {}, nil
	}
	wait, cancel := context.WithTimeout(r.Context(), bodyWait)
	defer cancel()
	if leave, err = l.shares.Take(wait, party, size); err != nil {
		return func() {}, admin.ErrOverloaded
	}
	return leave, nil
}

func (l room) read(w http.ResponseWriter, r *http.Request, s spec) (body []byte, release func(), err error) {
	release = func() {}
	limit := cmp.Or(s.maxBody, defaultMaxBody)
	tooLarge := func() error {
		return &admin.Problem{Status: http.StatusRequestEntityTooLarge, Message: fmt.Sprintf(
			"the body is too large: an event's data has a limit of 1 MiB, a batch one of 10 MiB, and this route takes %d bytes in all", limit)}
	}
	size := r.ContentLength
	if size > limit {
		return nil, release, tooLarge()
	} else if size < 0 {
		size = limit
	}
	if size <= smallBody {
		size = 0
	} else if !l.bodyBytes.TryAcquire(size) {
		wait, cancel := context.WithTimeout(r.Context(), bodyWait)
		defer cancel()
		if l.bodyBytes.Acquire(wait, size) != nil {
			return nil, release, admin.ErrOverloaded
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

	switch _, over := errors.AsType[*http.MaxBytesError](err); {
	case over:
		err = tooLarge()
	case errors.Is(err, os.ErrDeadlineExceeded):
		err = &admin.Problem{Status: http.StatusRequestTimeout, Message: "the body took too long to arrive"}
	case err != nil:
		err = &admin.Problem{Status: http.StatusBadRequest, Message: "the body ended early"}
	default:
		_ = deadline.SetReadDeadline(time.Time{})
	}
	// What editors and shells put around JSON is no part of it, so a blank body is an absent one.
	return bytes.Trim(buffer.Bytes(), "\uFEFF \t\r\n"), release, err
}
