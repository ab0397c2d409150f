package admin

import (
	"cmp"
	"context"
	"net/http"
	"strings"

	"github.com/ferryhook/ferry/store"
)

// Tenant returns a tenant that has had an endpoint, an event or a setting.
func (s *Service) Tenant(ctx context.Context, caller Caller, tenant string) (store.Tenant, error) {
	if err := caller.May(Read, tenant); err != nil {
		return store.Tenant{}, err
	}
	t, err := s.store.Tenant(ctx, tenant)
	if isMissing(err) { // it may just have emitted its first event
		if err = s.foldStats(ctx); err == nil {
			t, err = s.store.Tenant(ctx, tenant)
		}
	}
	return shownTenant(caller, t), err
}

// Tenants lists the tenants within the caller's reach, by id.
func (s *Service) Tenants(ctx context.Context, caller Caller, filter store.TenantFilter) (page store.Page[store.Tenant], err error) {
	if filter.ID, err = caller.Within(Read, filter.ID); err != nil {
		return page, err
	}
	filter.Search = strings.TrimSpace(filter.Search)
	filter.Status, err = oneOf("status", filter.Status, "", "active", "suspended", "failing", "disabled")
	if err = cmp.Or(err, checkLimit(&filter.Limit)); err != nil {
		return page, err
	}
	if filter.Cursor == "" {
		if err := s.foldStats(ctx); err != nil {
			return page, err
		}
	}
	page, err = s.store.Tenants(ctx, filter)
	for i, t := range page.Data {
		page.Data[i] = shownTenant(caller, t)
	}
	return page, err
}

// shownTenant keeps the operator's notes on a customer from that customer.
func shownTenant(caller Caller, t store.Tenant) store.Tenant {
	if caller.Scope == Portal {
		t.Metadata = nil
	}
	return t
}

// UpdateTenant changes a tenant's settings, and creates the tenant if need be.
func (s *Service) UpdateTenant(ctx context.Context, caller Caller, tenant string, patch Patch) (store.Tenant, error) {
	return s.changeTenant(ctx, caller, tenant, patch, func(*store.Tenant) error { return nil })
}

// changeTenant lets rename see the tenant first, and change its names as an application.
func (s *Service) changeTenant(ctx context.Context, caller Caller, tenant string, patch Patch, rename func(*store.Tenant) error) (store.Tenant, error) {
	if err := caller.May(Administer, tenant); err != nil {
		return store.Tenant{}, err
	}
	patch = patch.lowered()
	if _, given := patch["limits"]; given && !caller.Can(Configure) {
		return store.Tenant{}, &Problem{Status: http.StatusForbidden, Field: "limits", Message: "limits cannot be changed with a key that is bound to the tenant"}
	}
	t, owners, err := s.store.UpdateTenant(ctx, tenant, caller.did("tenant.updated", tenant, tenant, patch.fields()),
		func(t *store.Tenant, installation store.Metadata) error {
			return cmp.Or(rename(t), patch.applyToTenant(&t.TenantSettings, installation))
		})
	return t, s.changed(ctx, owners, err)
}

var errSuspended = store.ConflictError("the tenant is suspended, so nothing is sent")

// SetSuspended holds all of a tenant's deliveries, those of new endpoints too, or sends them. Its events are still accepted.
func (s *Service) SetSuspended(ctx context.Context, caller Caller, tenant string, suspend bool) (store.Tenant, error) {
	if err := caller.May(Configure, tenant); err != nil {
		return store.Tenant{}, err
	}
	action := "tenant.suspended"
	if !suspend {
		action = "tenant.resumed"
		if _, err := s.Tenant(ctx, caller, tenant); err != nil { // a mistyped id must not look like success
			return store.Tenant{}, err
		}
	}
	t, owners, err := s.store.SetSuspended(ctx, tenant, suspend, caller.did(action, tenant, tenant, ""))
	return t, s.changed(ctx, owners, err)
}

// EraseTenant ends a tenant's endpoints, keys and events at once. They are removed in the background.
func (s *Service) EraseTenant(ctx context.Context, caller Caller, tenant string) error {
	if err := caller.May(Administer, tenant); err != nil {
		return err
	}
	t, err := s.store.Tenant(ctx, tenant)
	if err != nil && !isMissing(err) {
		return err
	}
	if (t.SuspendedAt != nil || t.Limits != store.Limits{}) && !caller.Can(Configure) { // erasing would lift them
		return &Problem{Status: http.StatusForbidden, Message: "a tenant that is suspended or has limits cannot be erased with a key that is bound to it"}
	}
	erased, err := s.engine.Intake().EraseTenant(ctx, tenant, caller.did("tenant.erased", tenant, tenant, ""))
	s.applications.expire()
	s.callers.expire()
	err = s.changed(ctx, erased.Owners, err)
	// A uid that is the tenant's name leads to that name again when it is next used.
	if uid := t.Application.UID; err == nil && uid != "" && uid != tenant {
		err = s.applications.outlast(ctx)
	}
	return err
}
