package delivery

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/ferryhook/ferry/store"
)

// attempt is what became of a parcel.
type attempt struct {
	outcome *outcome // nil if no request was made
	results []store.Result
	eventID map[int64]string // of the deliveries that failed for good
}

// attempt makes one: prepare, send, decide. An error is Ferry's own, and leaves the parcel as it was.
func (n *node) attempt(p *parcel) (a attempt, err error) {
	t := p.target
	members, request, err := n.prepare(p, &a)
	if err != nil || len(members) == 0 {
		return a, err
	}
	for _, owed := range members {
		owed.Data = nil // the body has all that is needed of it
	}
	if len(request.body) > laneBytes {
		request.large, request.body = newLargeBody(p, request.id, request.body), nil
		defer request.large.finish()
	}
	o, err := n.send(n.ctx, t, request)
	if err != nil {
		return a, err
	}
	// The members of a batch share one fate, that of the one with the most attempts left.
	tries := slices.MinFunc(members, func(a, b *store.Owed) int { return a.Tries - b.Tries }).Tries + 1
	status, wait := decide(o, t.Retry, tries)
	retryAt := n.clock.now().Add(wait)
	for _, owed := range members {
		result := a.add(t, owed, status, &o.Answer)
		result.RetryAt, result.KeepPlace, result.Batch = retryAt, t.Ordered, p.batch
	}
	a.outcome = &o
	return a, nil
}

// prepare builds a parcel's request. Deliveries that are not to be sent get their result at once.
func (n *node) prepare(p *parcel, a *attempt) (members []*store.Owed, r request, err error) {
	t := p.target
	if p.sealed {
		err = n.persist(func(ctx context.Context) (err error) {
			members, err = n.store.BatchMembers(ctx, p.batch)
			return err
		})
		return members, t.batchRequest(p.batch, members), err
	}
	for _, owed := range p.items {
		body, err := n.render(t, owed)
		if err != nil {
			a.addUnsent(t, owed, err)
		} else if members = append(members, owed); p.batch == "" {
			r = request{id: owed.ID, eventType: owed.Type, body: body, traceparent: owed.Traceparent, number: owed.Attempts + 1}
		}
	}
	if p.batch == "" || len(members) == 0 {
		return members, r, nil
	}
	members, err = n.seal(p, members)
	return members, t.batchRequest(p.batch, members), err
}

// reloadBody makes the body of the request with this id again, from the database.
func (n *node) reloadBody(ctx context.Context, p *parcel, id string) ([]byte, error) {
	if p.batch != "" {
		members, err := n.store.BatchMembers(ctx, id)
		return p.target.batchRequest(id, members).body, err
	}
	event, err := n.store.Event(ctx, p.target.Tenant, id)
	if err != nil {
		return nil, err
	}
	return n.render(p.target, sample(event))
}

// seal commits a new batch's members, and returns those that have not been cancelled meanwhile.
func (n *node) seal(p *parcel, members []*store.Owed) ([]*store.Owed, error) {
	events, size := make([]int64, len(members)), 0
	for i, owed := range members {
		events[i], size = owed.Event, size+owed.Size
	}
	var sealed []int64
	err := n.persist(func(ctx context.Context) (err error) {
		sealed, err = n.store.SealBatch(ctx, n.id, p.target.Key, p.batch, events, size)
		return err
	})
	slices.Sort(sealed)
	return slices.DeleteFunc(members, func(owed *store.Owed) bool {
		_, found := slices.BinarySearch(sealed, owed.Event)
		return !found
	}), err
}

// batchRequest is the same for the same members, whichever order they were loaded in.
func (t *target) batchRequest(id string, members []*store.Owed) request {
	slices.SortFunc(members, func(a, b *store.Owed) int {
		if t.Ordered && !a.DueAt.Equal(b.DueAt) {
			return a.DueAt.Compare(b.DueAt)
		}
		return cmp.Compare(a.Event, b.Event)
	})
	r, size := request{id: id, eventType: "batch"}, 2
	for _, owed := range members {
		size += envelopeBytes(owed) + 1
	}
	r.body = append(make([]byte, 0, size), '[')
	for i, owed := range members {
		if i > 0 {
			r.body = append(r.body, ',')
		}
		r.body, r.number = appendEnvelope(r.body, t.Body, owed), owed.Attempts+1
		r.links = append(r.links, owed.Traceparent)
	}
	r.body = append(r.body, ']')
	return r
}

func (a *attempt) add(t *target, owed *store.Owed, status store.Status, answer *store.Answer) *store.Result {
	if status == store.Failed {
		if a.eventID == nil {
			a.eventID = map[int64]string{}
		}
		a.eventID[owed.Event] = owed.ID
	}
	a.results = append(a.results, store.Result{
		DeliveryKey: store.DeliveryKey{Event: owed.Event, Endpoint: t.Key},
		Number:      owed.Attempts + 1, Status: status, ByHand: owed.Requested > 0, Answer: answer,
	})
	return &a.results[len(a.results)-1]
}

// addUnsent ends a delivery that render refused. Trying again would give the same, so it is not retried.
func (a *attempt) addUnsent(t *target, owed *store.Owed, refusal error) {
	status := store.Failed
	if errors.Is(refusal, ErrFiltered) {
		status = store.Filtered
	}
	a.add(t, owed, status, &store.Answer{StartedAt: time.Now(), Error: logText("not sent: " + refusal.Error())})
}

// retries reports whether any of the deliveries is still owed.
func (a *attempt) retries() bool {
	return slices.ContainsFunc(a.results, func(r store.Result) bool { return r.Status == store.Pending })
}

// bytes is about the memory that the results take until they are recorded.
func (a *attempt) bytes() int {
	each := 768
	if a.outcome != nil {
		each += len(a.outcome.Headers) + len(a.outcome.Body)
	}
	return len(a.results) * each
}
