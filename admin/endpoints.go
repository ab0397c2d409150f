package admin

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"github.com/ferryhook/ferry"
	"github.com/ferryhook/ferry/internal/setting"
	"github.com/ferryhook/ferry/signing"
	"github.com/ferryhook/ferry/store"
)

// CreatedEndpoint is a new endpoint with its secret.
type CreatedEndpoint struct {
	store.Endpoint
	Secret
}

// CreateEndpoint adds an endpoint. patch is applied to the defaults, and may bring a "secret".
func (s *Service) CreateEndpoint(ctx context.Context, caller Caller, tenant string, patch Patch) (CreatedEndpoint, error) {
	return s.CreateNamedEndpoint(ctx, caller, tenant, Identity{}, patch)
}

// CreateNamedEndpoint is CreateEndpoint with an identity.
func (s *Service) CreateNamedEndpoint(ctx context.Context, caller Caller, tenant string, identity Identity, patch Patch) (CreatedEndpoint, error) {
	badTenant := caller.May(Manage, tenant)
	if _, misspelt := errors.AsType[*ferry.InvalidError](badTenant); misspelt {
		tenant = "" // the other fields are checked too, against the installation's defaults
	} else if badTenant != nil {
		return CreatedEndpoint{}, badTenant
	}
	if err := s.checkIdentity(ctx, caller, tenant, identity); err != nil {
		return CreatedEndpoint{}, err
	}
	patch = patch.lowered()
	secret, isText := patch["secret"].(string)
	if !isText && patch["secret"] != nil {
		return CreatedEndpoint{}, Invalid("secret", "must be a string")
	}
	credentials := store.Credentials{Secrets: []signing.Secret{{Value: cmp.Or(strings.TrimSpace(secret), signing.GenerateSecret())}}}
	delete(patch, "secret")

	defaults, err := s.defaults(ctx, tenant)
	if err != nil {
		return CreatedEndpoint{}, err
	}
	others, err := s.restrictions(ctx, caller, tenant, patch)
	if err != nil {
		return CreatedEndpoint{}, err
	}
	e := store.Endpoint{ID: cmp.Or(identity.ID, store.NewID("ep")), UID: identity.UID, Tenant: tenant, Status: "enabled", Settings: patch.startingFrom(defaults)}
	if identity.Disabled {
		e.Status, e.DisabledReason = "disabled", new("manual")
	}
	e.Ceiling = store.Ceiling{MaxInFlight: e.MaxInFlight, RatePerSecond: e.RatePerSecond}
	if err := errors.Join(badTenant, s.change(caller, &e, &credentials, patch, defaults, others)); err != nil {
		return CreatedEndpoint{}, err
	}
	e, err = s.store.CreateEndpoint(ctx, e, credentials, caller.did("endpoint.created", tenant, e.ID, ""))
	return CreatedEndpoint{s.shown(caller, e), secretOf(e, credentials)}, err
}

// change applies a patch, and reports every field that is at fault. After an error, e and credentials are of no use.
func (s *Service) change(caller Caller, e *store.Endpoint, credentials *store.Credentials, patch Patch, defaults store.Settings, others []restriction) (err error) {
	old := e.Settings
	e.Settings, err = patch.applyReadable(old, defaults)
	errs := []error{err}
	if e.Key != 0 {
		errs = append(errs, checkUnchanged(setting.Fixed, e.Settings, old, "is fixed when an endpoint is created"))
		e.Pull = old.Pull // so that the rest is judged as the kind of endpoint that it is
	}
	if !e.Pull {
		errs = append(errs, s.checkURL("url", &e.URL, credentials.FullURL(old)))
	}
	errs = append(errs, checkSettings(&e.Settings))
	if e.OAuth2 != nil {
		errs = append(errs, s.checkURL("oauth2.token_url", &e.OAuth2.TokenURL, credentials.FullTokenURL(old)))
	}
	forgetExpired(credentials)
	if caller.Scope == Portal {
		errs = append(errs, checkDecisions(caller, e, old), checkSidestep(e, credentials.FullURL(old), others),
			checkRedirected(e.Settings, credentials.WithFullURLs(old)))
	} else {
		noteDecisions(e, patch)
	}
	return errors.Join(append(errs, takeCredentials(e, credentials))...)
}

// UpdateEndpoint changes an endpoint's settings. The next attempt on any node uses them.
func (s *Service) UpdateEndpoint(ctx context.Context, caller Caller, tenant, id string, patch Patch) (store.Endpoint, error) {
	return s.UpdateNamedEndpoint(ctx, caller, tenant, id, nil, patch)
}

// UpdateNamedEndpoint is UpdateEndpoint that also sets the uid, unless that is nil.
func (s *Service) UpdateNamedEndpoint(ctx context.Context, caller Caller, tenant, id string, uid *string, patch Patch) (store.Endpoint, error) {
	if err := cmp.Or(caller.May(Manage, tenant), s.checkEndpointUID(ctx, tenant, id, *cmp.Or(uid, new("")))); err != nil {
		return store.Endpoint{}, err
	}
	patch = patch.lowered()
	if _, given := patch["secret"]; given {
		return store.Endpoint{}, Invalid("secret", "is changed by rotating it")
	}
	defaults, err := s.defaults(ctx, tenant)
	if err != nil {
		return store.Endpoint{}, err
	}
	others, err := s.restrictions(ctx, caller, tenant, patch)
	if err != nil {
		return store.Endpoint{}, err
	}
	e, owners, err := s.store.UpdateEndpoint(ctx, tenant, id, func(e *store.Endpoint, credentials *store.Credentials) (store.AuditRecord, error) {
		e.UID = *cmp.Or(uid, &e.UID)
		return caller.did("endpoint.updated", tenant, id, patch.fields()), s.change(caller, e, credentials, patch, defaults, others)
	})
	return s.shown(caller, e), s.changed(ctx, owners, err)
}

func (s *Service) endpoint(ctx context.Context, caller Caller, permission Permission, tenant, id string) (store.Endpoint, error) {
	if err := caller.May(permission, tenant); err != nil {
		return store.Endpoint{}, err
	}
	return s.store.Endpoint(ctx, tenant, id)
}

// Endpoint returns one endpoint.
func (s *Service) Endpoint(ctx context.Context, caller Caller, tenant, id string) (store.Endpoint, error) {
	e, err := s.endpoint(ctx, caller, Read, tenant, id)
	return s.shown(caller, e), err
}

// Endpoints lists the endpoints of one tenant, or of all within the caller's reach.
func (s *Service) Endpoints(ctx context.Context, caller Caller, filter store.EndpointFilter) (page store.Page[store.Endpoint], err error) {
	if filter.Tenant, err = caller.Within(Read, filter.Tenant); err != nil {
		return page, err
	}
	filter.Search = strings.TrimSpace(filter.Search)
	filter.Status, err = oneOf("status", filter.Status, "", "enabled", "disabled", "failing")
	if err = cmp.Or(err, checkLimit(&filter.Limit)); err != nil {
		return page, err
	}
	page, err = s.store.Endpoints(ctx, filter)
	for i, e := range page.Data {
		page.Data[i] = s.shown(caller, e)
	}
	return page, err
}

// SetEnabled disables an endpoint, which holds its deliveries, or enables it, which sends them.
func (s *Service) SetEnabled(ctx context.Context, caller Caller, tenant, id string, enabled bool) (store.Endpoint, error) {
	e, err := s.endpoint(ctx, caller, Manage, tenant, id)
	if err != nil {
		return e, err
	}
	action := "endpoint.disabled"
	if enabled {
		action = "endpoint.enabled"
	}
	e, owners, err := s.store.SetEnabled(ctx, e, enabled, caller.Scope != Portal, caller.did(action, tenant, id, ""))
	return s.shown(caller, e), s.changed(ctx, owners, err)
}

// DeleteEndpoint ends an endpoint at once. Its deliveries are removed in the background.
func (s *Service) DeleteEndpoint(ctx context.Context, caller Caller, tenant, id string) error {
	e, err := s.endpoint(ctx, caller, Manage, tenant, id)
	if err != nil {
		return err
	}
	if !caller.MayEnable(e) { // it could then be added again
		return store.ErrDisabledByOperator
	}
	owners, err := s.store.DeleteEndpoint(ctx, e, caller.did("endpoint.deleted", tenant, id, ""))
	return s.changed(ctx, owners, err)
}
