package admin

import (
	"context"
	"errors"
	"net/url"
	"path"
	"reflect"
	"strings"

	"github.com/ferryhook/ferry/internal/egress"
	"github.com/ferryhook/ferry/internal/setting"
	"github.com/ferryhook/ferry/store"
)

// MayEnable is false while an operator's decision keeps the caller from sending to an endpoint, or deleting it.
func (c Caller) MayEnable(e store.Endpoint) bool { return c.Scope != Portal || !e.DisabledByOperator }

// MayChangeMetadata is false if the endpoint's metadata is an operator's, and the caller is not one.
func (c Caller) MayChangeMetadata(e store.Endpoint) bool {
	return c.Scope != Portal || len(e.Metadata) == 0 || e.Ceiling.TenantsMetadata
}

// noteDecisions records what an operator's patch names, even where the value stays the same.
func noteDecisions(e *store.Endpoint, patch Patch) {
	if _, given := patch["max_in_flight"]; given {
		e.Ceiling.MaxInFlight = e.MaxInFlight
	}
	if _, given := patch["rate_per_second"]; given {
		e.Ceiling.RatePerSecond = e.RatePerSecond
	}
	if _, given := patch["metadata"]; given {
		e.Ceiling.TenantsMetadata = false
	}
}

// checkDecisions keeps a tenant's change within what an operator has decided.
func checkDecisions(caller Caller, e *store.Endpoint, old store.Settings) error {
	const operators = "is set by the operator"
	var errs []error
	limit := e.Ceiling
	if e.MaxInFlight > limit.MaxInFlight {
		errs = append(errs, Invalid("max_in_flight", "%d is above the limit of %d that the operator set", e.MaxInFlight, limit.MaxInFlight))
	}
	if !limit.AllowsRate(e.RatePerSecond) {
		errs = append(errs, Invalid("rate_per_second", "must be at most the %v that the operator set", limit.RatePerSecond))
	}
	if caller.MayChangeMetadata(store.Endpoint{Settings: old, Ceiling: limit}) {
		e.Ceiling.TenantsMetadata = len(e.Metadata) > 0
	} else if !reflect.DeepEqual(e.Metadata.Object(), old.Metadata.Object()) {
		errs = append(errs, Invalid("metadata", operators))
	}
	return errors.Join(append(errs, checkUnchanged(setting.Operator, e.Settings, old, operators))...)
}

// restriction is what an operator has decided about an endpoint, and where that endpoint's requests go.
type restriction struct {
	id, receiver string
	disabled     bool
	ceiling      store.Ceiling
}

// restrictions finds the tenant's endpoints on the host that a portal's patch names. It finds none for an operator.
func (s *Service) restrictions(ctx context.Context, caller Caller, tenant string, patch Patch) (found []restriction, err error) {
	address, _ := patch["url"].(string)
	target, malformed := egress.ParseURL(address)
	if caller.Scope != Portal || malformed != nil { // checkURL reports that
		return nil, nil
	}
	filter := store.EndpointFilter{Tenant: tenant, Search: target.Hostname(), Limit: MaxLimit}
	for {
		page, err := s.store.Endpoints(ctx, filter)
		if err != nil {
			return nil, err
		}
		for _, e := range page.Data {
			if credentials, err := s.store.Credentials(e); err == nil && !e.Pull { // a damaged endpoint has no known URL
				found = append(found, restriction{e.ID, receiverOf(credentials.FullURL(e.Settings)), e.DisabledByOperator, e.Ceiling})
			}
		}
		if page.NextCursor == nil {
			return found, nil
		}
		filter.Cursor = *page.NextCursor
	}
}

// checkSidestep refuses a new URL at which the endpoint would escape what binds another, or that would free a disabled one's URL.
// A tenant can always open another URL, so only its own limits or a suspension bind it fully.
func checkSidestep(e *store.Endpoint, oldURL string, others []restriction) error {
	receiver := receiverOf(e.URL)
	if receiver == receiverOf(oldURL) {
		return nil
	}
	if e.DisabledByOperator {
		return Invalid("url", "cannot be moved while the operator has the endpoint disabled")
	}
	for _, other := range others {
		switch {
		case other.receiver != receiver:
		case other.disabled:
			return Invalid("url", "is that of %s, which the operator has disabled", other.id)
		case e.Ceiling.MaxInFlight > other.ceiling.MaxInFlight || !other.ceiling.AllowsRate(e.Ceiling.RatePerSecond):
			return Invalid("url", "is that of %s, which the operator has limited; change that endpoint instead", other.id)
		}
	}
	return nil
}

// receiverOf is a URL without the parts that can vary while requests reach the same handler.
func receiverOf(address string) string {
	u, err := egress.ParseURL(address)
	if err != nil {
		return ""
	}
	host := strings.TrimSuffix(strings.TrimSuffix(u.Host, ":443"), ":80")
	return (&url.URL{Host: host, Path: path.Clean("/" + u.Path)}).String()
}
