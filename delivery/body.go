package delivery

import (
	"context"
	"errors"
	"hash/crc32"
	"io"
	"net/http/httptrace"
	"sync"
	"sync/atomic"
	"time"
)

// Longer than a quick endpoint takes, so its bodies are never built twice.
const keepBodyFor = 100 * time.Millisecond

// largeBody is a request's body that is in memory at first, and later only while it is being signed or written.
// A receiver that hangs before or after the upload therefore holds none of the bytes that lanes share.
type largeBody struct {
	parcel *parcel
	id     string
	size   int
	sum    uint32
	timer  *time.Timer

	mu       sync.Mutex
	data     []byte
	loans    int // of data; the timer has one
	finished bool
	fault    error
}

func newLargeBody(p *parcel, id string, data []byte) *largeBody {
	b := &largeBody{parcel: p, id: id, size: len(data), sum: crc32.ChecksumIEEE(data), data: data, loans: 1}
	b.timer = time.AfterFunc(keepBodyFor, b.endLoan)
	return b
}

func (b *largeBody) borrow(ctx context.Context) (data []byte, giveBack func(), err error) {
	b.mu.Lock()
	if data = b.data; data != nil {
		b.loans++
	}
	b.mu.Unlock()
	if data != nil {
		return data, b.endLoan, nil
	}
	if data, giveBack, err = b.rebuild(ctx); err != nil {
		b.mu.Lock()
		defer b.mu.Unlock()
		b.fault = err
	}
	return data, giveBack, err
}

func (b *largeBody) rebuild(ctx context.Context) (data []byte, giveBack func(), err error) {
	l := b.parcel.lane
	if giveBack, err = l.reserve(ctx, b.size); err != nil {
		return nil, nil, err
	}
	if data, err = l.node.reloadBody(ctx, b.parcel, b.id); err == nil && crc32.ChecksumIEEE(data) != b.sum {
		err = errors.New("a batch lost a member while it was being sent")
	}
	if err != nil {
		giveBack()
		return nil, nil, err
	}
	return data, giveBack, nil
}

func (b *largeBody) endLoan() {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.loans--; b.loans == 0 && !b.finished {
		b.data = nil
		l := b.parcel.lane
		l.do(func() { l.queue.keepOnly(b.parcel, 0) })
	}
}

// failure is why Ferry could not supply the body, if it could not.
func (b *largeBody) failure() error {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.fault
}

// finish leaves the parcel's bytes to the lane, whichever loans are still open.
func (b *largeBody) finish() {
	b.timer.Stop()
	b.mu.Lock()
	defer b.mu.Unlock()
	b.finished = true
}

// uploads returns a request's context and its GetBody. HTTP/2 keeps a copy of what it has read but
// may not yet send, and closes a body only after the answer, so a loan ends when the request is written.
func (b *largeBody) uploads(ctx context.Context) (context.Context, func() (io.ReadCloser, error)) {
	var last atomic.Pointer[upload]
	trace := &httptrace.ClientTrace{WroteRequest: func(httptrace.WroteRequestInfo) { last.Load().written() }}
	return httptrace.WithClientTrace(ctx, trace), func() (io.ReadCloser, error) {
		u := &upload{ctx: ctx, body: b}
		last.Store(u)
		return u, nil
	}
}

// upload borrows a large body at its first read. net/http may close it during a read.
type upload struct {
	ctx  context.Context
	body *largeBody

	mu       sync.Mutex
	rest     []byte
	giveBack func()
	begun    bool
}

func (u *upload) Read(p []byte) (n int, err error) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if !u.begun {
		u.begun = true
		if u.rest, u.giveBack, err = u.body.borrow(u.ctx); err != nil {
			return 0, err
		}
	}
	if len(u.rest) == 0 {
		return 0, io.EOF
	}
	n = copy(p, u.rest)
	u.rest = u.rest[n:]
	return n, nil
}

func (u *upload) written() {
	u.mu.Lock()
	defer u.mu.Unlock()
	if len(u.rest) == 0 { // otherwise the news is of an earlier upload
		u.endLoan()
	}
}

func (u *upload) Close() error {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.begun = true
	u.endLoan()
	return nil
}

func (u *upload) endLoan() {
	if u.giveBack != nil {
		u.giveBack()
	}
	u.rest, u.giveBack = nil, nil
}
