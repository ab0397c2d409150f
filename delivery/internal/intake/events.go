package intake

import (
	"context"
	"errors"
	"slices"

	"github.com/ferryhook/ferry/store"
)

func missing(err error) bool {
	_, is := errors.AsType[store.NotFoundError](err)
	return is
}

// Event returns an event, also one that has yet to be accepted from a source that answers.
func (in *Intake) Event(ctx context.Context, tenant, id string) (store.Event, error) {
	event, _, err := in.find(ctx, tenant, id)
	return event, err
}

// find also reports whether some source did not answer.
func (in *Intake) find(ctx context.Context, tenant, id string) (event store.Event, unsure bool, err error) {
	if event, err = in.store.Event(ctx, tenant, id); err == nil && !event.Erased || err != nil && !missing(err) {
		return event, false, err
	}
	waiting := make([]store.Event, len(in.sources))
	errs := in.eachSource(ctx, sourcePatience, func(ctx context.Context, i int, _ string) (err error) {
		waiting[i], err = in.sources[i].Event(ctx, tenant, id)
		return err
	})
	if i := slices.IndexFunc(waiting, func(e store.Event) bool { return e.ID != "" }); i >= 0 {
		return waiting[i], false, nil
	}
	// It may have been accepted between the two looks.
	event, err = in.store.Event(ctx, tenant, id)
	return event, slices.ContainsFunc(errs, func(err error) bool { return err != nil && !missing(err) }), err
}

// EraseEvent erases an event wherever it is, and frees its id. If a source that is away may have it, that counts as found.
func (in *Intake) EraseEvent(ctx context.Context, tenant, id string, record store.AuditRecord) (store.Erased, error) {
	event, unsure, err := in.find(ctx, tenant, id)
	if missing(err) && unsure {
		event, err = store.Event{Tenant: tenant, ID: id}, nil
	}
	if err != nil {
		return store.Erased{}, err
	}
	return in.erase(ctx, func() (store.Erased, error) { return in.store.EraseEvent(ctx, event, record) })
}

// EraseTenant erases a tenant, with the events and ids that it has in the sources.
func (in *Intake) EraseTenant(ctx context.Context, tenant string, record store.AuditRecord) (store.Erased, error) {
	return in.erase(ctx, func() (store.Erased, error) { return in.store.EraseTenant(ctx, tenant, record) })
}

// erase reaches every source that answers before it returns. Upkeep reaches the others.
func (in *Intake) erase(ctx context.Context, commit func() (store.Erased, error)) (store.Erased, error) {
	// An erasure is noted only for the sources that have been identified.
	in.eachSource(ctx, sourcePatience, func(context.Context, int, string) error { return nil })
	erased, err := commit()
	// Erasing notices locks deliveries after lanes, so it can lose a deadlock to a result that is being recorded.
	for retries := 0; store.Contended(err) && retries < 3; retries++ {
		erased, err = commit()
	}
	if err == nil {
		in.eachSource(ctx, sourcePatience, func(ctx context.Context, i int, id string) error {
			return in.store.ApplyErasures(ctx, in.sources[i].Source, id, erased.Erasures)
		})
	}
	return erased, err
}
