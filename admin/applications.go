package admin

import (
	"cmp"
	"context"
	"errors"

	"github.com/ferryhook/ferry"
	"github.com/ferryhook/ferry/store"
)

// ErrNoApplication is also what a caller is told of an application that is beyond its reach.
var ErrNoApplication error = store.NotFoundError("application")

// Application returns the tenant that has an application id or uid. A tenant that has no such id goes by its name.
func (s *Service) Application(ctx context.Context, caller Caller, name string) (store.Tenant, error) {
	t, err := s.store.Application(ctx, name)
	if err == nil && caller.Tenant != "" && caller.Tenant != t.ID {
		err = ErrNoApplication
	}
	if err = cmp.Or(err, caller.May(Read, t.ID)); err != nil {
		return store.Tenant{}, err
	}
	return shownTenant(caller, t), nil
}

// Applications lists the tenants within the caller's reach.
func (s *Service) Applications(ctx context.Context, caller Caller, w store.Window) (store.Slice[store.Tenant], error) {
	tenant, err := caller.Within(Read, "")
	if err = cmp.Or(err, checkLimit(&w.Limit)); err != nil {
		return store.Slice[store.Tenant]{}, err
	}
	slice, err := s.store.Applications(ctx, tenant, w)
	for i, t := range slice.Items {
		slice.Items[i] = shownTenant(caller, t)
	}
	return slice, err
}

// TenantFor names a new application's tenant after its uid; or after its id, if it has none or another application has had it.
func (s *Service) TenantFor(ctx context.Context, names store.Application) string {
	former, err := s.store.Tenant(ctx, names.UID)
	if names.UID == "" || err == nil && former.Application.ID != "" && former.Application.UID != names.UID {
		return names.ID
	}
	return names.UID
}

// CreateApplication makes a tenant with an application's names.
func (s *Service) CreateApplication(ctx context.Context, caller Caller, names store.Application, patch Patch) (store.Tenant, error) {
	if err := cmp.Or(checkName("id", names.ID), checkUID(names.UID)); err != nil {
		return store.Tenant{}, err
	}
	tenant := s.TenantFor(ctx, names)
	return s.changeApplication(ctx, caller, tenant, patch, func(t *store.Tenant) error {
		if !vacant(*t) {
			return store.ErrNameTaken
		}
		t.Application = names
		return nil
	}, names.ID, names.UID)
}

// vacant reports whether a tenant has at most emitted, so that an application can take its name.
func vacant(t store.Tenant) bool {
	return t.Application == store.Application{} && t.Name == "" && t.Health.Endpoints == 0
}

// UpdateApplication changes a tenant's settings, and its uid unless that is nil.
func (s *Service) UpdateApplication(ctx context.Context, caller Caller, app store.Tenant, uid *string, patch Patch) (store.Tenant, error) {
	wanted := *cmp.Or(uid, new(""))
	if err := checkUID(wanted); err != nil {
		return store.Tenant{}, err
	}
	var former string
	changed, err := s.changeApplication(ctx, caller, app.ID, patch, func(t *store.Tenant) error {
		if t.Key != app.Key { // it has been erased meanwhile
			return ErrNoApplication
		}
		former = t.Application.UID
		t.Application.UID = *cmp.Or(uid, &former)
		return nil
	}, wanted)
	if err == nil && former != "" && former != changed.Application.UID {
		err = s.applications.outlast(ctx)
	}
	return changed, err
}

// changeApplication is UpdateTenant with a change of names, none of which may lead to another tenant.
func (s *Service) changeApplication(ctx context.Context, caller Caller, tenant string, patch Patch, rename func(*store.Tenant) error, names ...string) (store.Tenant, error) {
	if err := caller.May(Administer, tenant); err != nil {
		return store.Tenant{}, err
	}
	for _, name := range names {
		if holder, err := s.store.Application(ctx, name); err == nil && holder.ID != tenant {
			return store.Tenant{}, store.ErrNameTaken
		} else if err != nil && !errors.Is(err, ErrNoApplication) {
			return store.Tenant{}, err
		}
	}
	return s.changeTenant(ctx, caller, tenant, patch, rename)
}

func checkUID(uid string) error {
	if uid == "" {
		return nil
	}
	return checkName("uid", uid)
}

func checkName(field, name string) error {
	if invalid, ok := errors.AsType[*ferry.InvalidError](ferry.CheckTenant(name)); ok {
		return Invalid(field, "%s", invalid.Problem)
	}
	if name == ferry.NoticeTenant {
		return Invalid(field, "%s is reserved for Ferry's own notices", name)
	}
	return nil
}
