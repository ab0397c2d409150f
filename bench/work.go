package main

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"fmt"
	"slices"
	"time"
)

// work is a load and the endpoints that it goes to. Events go to the tenants in turn.
type work struct {
	name            string
	tenants, fanOut int // fanOut is the endpoints of each tenant
	events, bytes   int
	rate            int           // events a second; 0 is as fast as they are accepted
	delay           time.Duration // how long the receiver takes
	failEvery       int           // the first attempt at every such event fails
	shiftJIS        bool          // the receiver answers with text in that charset
	base            string        // the receiver's URL
	source          bool          // events are emitted in a database other than Ferry's
	asleep          bool          // each measurement waits until no endpoint has a lane
	idle            bool          // each event comes alone, after a pause
	cdn             bool          // the receiver answers with a CDN's headers
	samples         [][]byte      // JSON texts for the events to carry in turn, instead of made-up fields
	settings        map[string]any
	prefix          string // of the tenants' names
}

const publishers = 64

// prepared fills in the defaults: 1 KiB events to 100 tenants with one endpoint each.
func (b *bench) prepared(w work) work {
	w.tenants, w.fanOut, w.bytes = cmp.Or(w.tenants, 100), cmp.Or(w.fanOut, 1), cmp.Or(w.bytes, 1024)
	w.events, w.base, w.prefix = scaled(cmp.Or(w.events, 20_000)), cmp.Or(w.base, b.receiver.plain.URL), b.uniqueName()+"_"
	return w
}

func (w work) tenant(event int) string { return fmt.Sprint(w.prefix, event%w.tenants) }

// payloadTail is the rest of a JSON object of size bytes, after its number: fields of random text.
func payloadTail(size int) []byte {
	tail := []byte(`","total":120`)
	size -= len(`{"seq":"`+marker) + numberDigits
	for i := 0; len(tail)+60 < size; i++ {
		tail = fmt.Appendf(tail, `,"field_%d":"%s"`, i, rand.Text())
	}
	return fmt.Appendf(tail, `,"pad":"%s"}`, bytes.Repeat([]byte("x"), max(size-len(tail)-10, 0)))
}

func appendPayload(out []byte, number int, tail []byte) []byte {
	return append(fmt.Appendf(out, `{"seq":"`+marker+`%010d`, number), tail...)
}

// publish emits one event.
type publish func(tenant string, payload []byte) error

// measure publishes a work's events, and returns when each was published and the tally, once all have arrived.
func (b *bench) measure(w work, emit publish) (published []time.Time, t *tally) {
	t, tail, started := b.receiver.expect(w), payloadTail(w.bytes), time.Now()
	published = make([]time.Time, w.events)
	check(b.inParallel(min(publishers, 16<<20/w.bytes), w.events, func(i int) error {
		if w.rate > 0 {
			time.Sleep(time.Until(started.Add(time.Duration(i) * time.Second / time.Duration(w.rate))))
		}
		published[i] = time.Now()
		if w.samples != nil {
			return emit(w.tenant(i), appendPayload(nil, t.first+i, slices.Concat([]byte(`","sample":`), w.samples[i%len(w.samples)], []byte("}"))))
		}
		return emit(w.tenant(i), appendPayload(make([]byte, 0, w.bytes), t.first+i, tail))
	}))
	b.await(t)
	return published, t
}

func (b *bench) await(t *tally) {
	for before := int64(-1); ; before = t.missing.Load() {
		select {
		case <-t.done:
			return
		case <-b.ctx.Done():
			check(b.ctx.Err())
		case <-time.After(time.Minute):
			if before == t.missing.Load() {
				check(fmt.Errorf("%s: %d deliveries never arrived", t.name, before))
			}
		}
	}
}

// timed gives the unique arrivals a second, from the start of act to the last arrival.
func (b *bench) timed(act func() *tally) float64 {
	started := time.Now()
	t := act()
	b.await(t)
	return float64(len(t.arrived)) / time.Since(started).Seconds()
}

func (b *bench) rate(w work, emit publish) float64 {
	return b.timed(func() *tally {
		_, t := b.measure(w, emit)
		return t
	})
}

// latencies runs from the start of each emit to its arrival.
func (b *bench) latencies(w work, emit publish) (all []time.Duration) {
	published, t := b.measure(w, emit)
	for i, at := range published {
		all = append(all, time.Unix(0, t.arrived[i].Load()).Sub(at))
	}
	return all
}
