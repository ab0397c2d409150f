package admin

import (
	"cmp"
	"context"
	"regexp"

	"github.com/ferryhook/ferry/store"
)

// Identity is what a new endpoint can be given besides its settings.
type Identity struct {
	ID       string // generated if empty
	Chosen   bool   // the id is the caller's choice
	UID      string
	Disabled bool
}

var endpointIDForm = regexp.MustCompile(`^ep_[A-Za-z0-9]{1,60}$`)

// checkIdentity lets only an admin choose the id, which is unique across tenants.
func (s *Service) checkIdentity(ctx context.Context, caller Caller, tenant string, identity Identity) error {
	if identity.Chosen {
		if err := caller.May(Administer, tenant); err != nil {
			return err
		}
		if !endpointIDForm.MatchString(identity.ID) {
			return Invalid("id", "must be ep_ and up to 60 letters and digits")
		}
	}
	return s.checkEndpointUID(ctx, tenant, identity.ID, identity.UID)
}

// checkEndpointUID refuses a uid that leads to another endpoint, which it also does as that one's id.
func (s *Service) checkEndpointUID(ctx context.Context, tenant, id, uid string) error {
	if err := checkUID(uid); err != nil || uid == "" {
		return err
	}
	holder, err := s.store.EndpointNamed(ctx, tenant, uid)
	if isMissing(err) || holder.ID == id && err == nil {
		return nil
	}
	return cmp.Or[error](err, store.ErrNameTaken)
}

// EndpointNamed returns the endpoint that has an id or a uid.
func (s *Service) EndpointNamed(ctx context.Context, caller Caller, tenant, name string) (store.Endpoint, error) {
	if err := caller.May(Read, tenant); err != nil {
		return store.Endpoint{}, err
	}
	e, err := s.store.EndpointNamed(ctx, tenant, name)
	return s.shown(caller, e), err
}

// EndpointsIn lists a tenant's endpoints in either direction.
func (s *Service) EndpointsIn(ctx context.Context, caller Caller, tenant string, w store.Window) (store.Slice[store.Endpoint], error) {
	if err := cmp.Or(caller.May(Read, tenant), checkLimit(&w.Limit)); err != nil {
		return store.Slice[store.Endpoint]{}, err
	}
	slice, err := s.store.EndpointsIn(ctx, tenant, w)
	for i, e := range slice.Items {
		slice.Items[i] = s.shown(caller, e)
	}
	return slice, err
}

// HeaderValues reveals an endpoint's headers to an admin, if its tenant was made as an application. Otherwise it gives none.
func (s *Service) HeaderValues(caller Caller, app store.Tenant, e store.Endpoint) (map[string]string, error) {
	if caller.May(Administer, e.Tenant) != nil || app.ID != e.Tenant || app.Application.ID == "" {
		return nil, nil //nolint:nilerr // the names alone are an answer
	}
	credentials, err := s.store.Credentials(e)
	return credentials.Headers, err
}
