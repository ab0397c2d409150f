package delivery

import (
	"slices"
	"time"

	"github.com/ferryhook/ferry"
	"github.com/ferryhook/ferry/store"
)

// maxBatchBytes bounds the data of a batch, which is then no larger than one event can be.
const maxBatchBytes = ferry.MaxDataBytes

var endOfQueue = store.Position{DueAt: time.Date(9999, 1, 1, 0, 0, 0, 0, time.UTC)}

// parcel is the deliveries of one request.
type parcel struct {
	lane     *lane
	target   *target
	items    []*store.Owed
	batch    string // the webhook-id, if it is a batch
	sealed   bool   // its members are fixed, and items has only one of them
	probe    bool
	nextSend time.Time // as its launch left the rate limit
	bytes    int       // held of the budget
}

// queue is a lane's view of its owed deliveries. They stay in the table until their result
// is recorded, so it must know which of the rows that it reads it has already.
type queue struct {
	next      store.Position // nothing before this is waiting to be loaded
	nextSize  int            // of the delivery there, if known
	usualSize int            // a guess at the size of the others
	ready     []*store.Owed  // loaded and not yet sent
	held      map[int64]struct{}
	batches   []string  // held as a whole
	recorded  []*parcel // still held, as a load that began earlier may see them as owed
	bytes     share

	loading   bool
	outdated  bool // the endpoint has changed
	stale     bool // a request waits only for proof that it has not
	probed    bool
	drops     int // tells a load that began before a drop
	checkedAt time.Time
	rewoundAt time.Time
}

func (q *queue) rewind(to store.Position) {
	if to.Before(q.next) {
		q.next, q.nextSize = to, 0
	}
}

func (q *queue) restart() {
	q.drop()
	q.loaded()
	q.outdated, q.probed = false, false
}

// drop gives back what is ready, to be loaded again.
func (q *queue) drop() { q.dropFrom(0) }

func (q *queue) dropFrom(first int) {
	for _, owed := range q.ready[first:] {
		q.unhold(owed)
		q.bytes.add(-len(owed.Data))
	}
	q.ready, q.stale = slices.Clone(q.ready[:first]), false
	q.drops++
	q.rewind(store.Position{})
}

func (q *queue) unhold(owed *store.Owed) {
	delete(q.held, owed.Event)
	if owed.Batch != "" {
		q.batches = slices.DeleteFunc(q.batches, func(batch string) bool { return batch == owed.Batch })
	}
}

// add makes a loaded delivery ready, unless the lane has it already.
func (q *queue) add(owed *store.Owed) {
	if _, held := q.held[owed.Event]; held || slices.Contains(q.batches, owed.Batch) {
		return
	}
	if owed.Batch != "" {
		q.batches = append(q.batches, owed.Batch)
	}
	q.held[owed.Event] = struct{}{}
	q.bytes.add(len(owed.Data))
	q.ready = append(q.ready, owed)
}

// loaded ends a load.
func (q *queue) loaded() {
	q.loading = false
	for _, p := range q.recorded {
		q.forget(p)
	}
	q.recorded = nil
}

// nextParcel is how many ready deliveries go in the next request, and until when it waits for more.
func (q *queue) nextParcel(batch *store.BatchPolicy) (count int, notBefore time.Time) {
	if batch == nil || q.ready[0].Batch != "" {
		return 1, time.Time{}
	}
	size := 0
	for _, owed := range q.ready {
		if size += owed.Size; count == batch.MaxEvents || size > maxBatchBytes || owed.Batch != "" {
			return count, time.Time{}
		}
		count++
	}
	if count == batch.MaxEvents || size+q.nextSize > maxBatchBytes || q.ready[0].Requested > 0 {
		return count, time.Time{}
	}
	return count, q.ready[0].DueAt.Add(time.Duration(batch.MaxWait))
}

// unloadedBytes is what the next parcel has yet to load: the members of a sealed batch.
func (q *queue) unloadedBytes() int {
	if q.ready[0].Batch == "" {
		return 0
	}
	return q.ready[0].Size
}

func (q *queue) take(count int, asBatch bool) *parcel {
	p := &parcel{items: slices.Clone(q.ready[:count]), batch: q.ready[0].Batch, bytes: q.unloadedBytes()}
	q.bytes.add(p.bytes)
	if p.sealed = p.batch != ""; asBatch && !p.sealed {
		p.batch = store.NewID("batch")
	}
	for _, owed := range p.items {
		p.bytes += len(owed.Data)
	}
	clear(q.ready[:count])
	q.ready = q.ready[count:]
	return p
}

// keepOnly trades a sent parcel's payloads for the bytes of its results.
func (q *queue) keepOnly(p *parcel, bytes int) {
	for _, owed := range p.items {
		owed.Data = nil
	}
	q.bytes.add(bytes - p.bytes)
	p.bytes = bytes
}

// forget lets go of a parcel that the lane is done with.
func (q *queue) forget(p *parcel) {
	q.keepOnly(p, 0)
	if q.loading {
		q.recorded = append(q.recorded, p)
		return
	}
	for _, owed := range p.items {
		q.unhold(owed)
	}
}
