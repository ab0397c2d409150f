package admin

import (
	"cmp"
	"context"
	"io"
	"strings"

	"github.com/ferryhook/ferry/internal/apidoc"
	"github.com/ferryhook/ferry/store"
)

// Anyone is a visitor who has not signed in, and can read the catalogue while it is public.
var Anyone Caller

// browse admits a reader of the catalogue. The public reads one query at a time, so it cannot crowd out those who have signed in.
func (s *Service) browse(ctx context.Context, caller Caller, read func() error) error {
	if caller != Anyone {
		if _, err := caller.Within(Read, ""); err != nil {
			return err
		}
		return read()
	}
	return holding(ctx, s.publicReads, func() error {
		if catalogue, err := s.store.Catalogue(ctx); err != nil || !catalogue.Public {
			return cmp.Or[error](err, store.NotFoundError("page"))
		}
		return read()
	})
}

// seesArchived is false for tenants' own people and the public.
func (c Caller) seesArchived() bool { return c.Scope == Admin || c.Scope == Reader }

// EventType returns one entry.
func (s *Service) EventType(ctx context.Context, caller Caller, name string) (t store.EventType, err error) {
	err = s.browse(ctx, caller, func() error {
		t, err = s.store.EventType(ctx, name)
		return err
	})
	if t.Archived && !caller.seesArchived() {
		return store.EventType{}, store.NotFoundError("event type")
	}
	return t, err
}

// EventTypes lists the catalogue by name. A page may end early with a cursor, unless it is brief.
func (s *Service) EventTypes(ctx context.Context, caller Caller, filter store.EventTypeFilter, paging store.Paging) (page store.Page[store.EventType], err error) {
	filter.Search, filter.IncludeArchived = strings.TrimSpace(filter.Search), filter.IncludeArchived && caller.seesArchived()
	err = s.browse(ctx, caller, func() error {
		if err = cmp.Or(checkLimit(&paging.Limit), text("search", filter.Search, 256)); err == nil {
			page, err = s.store.EventTypes(ctx, filter, paging)
		}
		return err
	})
	return page, err
}

// Catalogue returns the settings of the catalogue as a whole.
func (s *Service) Catalogue(ctx context.Context, caller Caller) (c store.Catalogue, err error) {
	err = s.browse(ctx, caller, func() error {
		c, err = s.store.Catalogue(ctx)
		return err
	})
	return c, err
}

// PublishCatalogue lets anyone read the catalogue, or ends that.
func (s *Service) PublishCatalogue(ctx context.Context, caller Caller, public bool) error {
	if _, err := caller.Within(Configure, ""); err != nil {
		return err
	}
	action := "catalogue.unpublished"
	if public {
		action = "catalogue.published"
	}
	return s.store.PublishCatalogue(ctx, public, caller.did(action, "", "catalogue", ""))
}

// ExportCatalogue writes the types that are not archived as an OpenAPI document, a page at a time.
// It calls open once the caller is admitted; an error after that leaves the document cut short.
func (s *Service) ExportCatalogue(ctx context.Context, caller Caller, open func() io.Writer) error {
	catalogue, err := s.Catalogue(ctx, caller)
	if err != nil {
		return err
	}
	leave, ok := s.catalogueExports.TryTake(string(caller.Scope)+" "+caller.Tenant, 1)
	if !ok {
		return ErrOverloaded
	}
	defer leave()
	return apidoc.Write(open(), catalogue.Version, func(yield func(apidoc.Type, error) bool) {
		for cursor := new(""); cursor != nil; {
			page, err := s.EventTypes(ctx, caller, store.EventTypeFilter{}, store.Paging{Limit: MaxLimit, Cursor: *cursor})
			if err != nil {
				yield(apidoc.Type{}, err)
				return
			}
			for _, t := range page.Data {
				if !yield(apidoc.Type{Name: t.Name, Description: t.Description, Schema: t.Schema, Example: t.Example, Deprecated: t.Deprecated}, nil) {
					return
				}
			}
			cursor = page.NextCursor
		}
	})
}

// findEventType is for a change, to which a missing entry is no error.
func (s *Service) findEventType(ctx context.Context, name string) (t store.EventType, exists bool, err error) {
	t, err = s.store.EventType(ctx, name)
	if isMissing(err) {
		return store.EventType{Name: name, Enforce: true}, false, nil
	}
	return t, err == nil, err
}
