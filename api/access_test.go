package api_test

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/ferryhook/ferry/admin"
	"github.com/ferryhook/ferry/internal/testkit/ferrytest"
	"github.com/ferryhook/ferry/store"
)

// The keys that each operation admits. A key named scope@tenant is bound to that tenant, and paths name acme.
const (
	operator   = "admin"
	managers   = "admin admin@acme"
	emitters   = managers + " emit emit@acme"
	readers    = managers + " read read@acme"
	anyManager = managers + " admin@other"
	anyReader  = readers + " admin@other read@other"
)

var admitted = map[string]string{
	"emitEvent": emitters, "emitEvents": emitters, "listEvents": readers, "getEvent": readers, "eraseEvent": managers,
	"createEndpoint": managers, "listEndpoints": readers, "listAllEndpoints": anyReader, "getEndpoint": readers,
	"updateEndpoint": managers, "deleteEndpoint": managers, "enableEndpoint": managers, "disableEndpoint": managers,
	"getSecret": managers, "rotateSecret": managers, "testEndpoint": managers, "previewExpressions": readers,
	"listAllEvents": anyReader, "getRouting": readers, "resendEvent": managers, "broadcast": operator, "exportDeliveries": anyReader,
	"startBulk": anyManager, "listBulk": anyReader, "getBulk": anyReader, "stopBulk": anyManager, "getUndelivered": readers, "sendUndelivered": managers,
	"retryEndpoint": managers, "listBlockedSubjects": readers,
	"startReplay": managers, "listReplays": readers, "getReplay": readers,
	"listDeliveries": readers, "listAllDeliveries": anyReader, "getDelivery": readers, "listAttempts": readers,
	"retryDelivery": managers, "cancelDelivery": managers, "getStats": anyReader, "listAllAttempts": anyReader, "listSources": "admin read",
	"listTenants": anyReader, "getTenant": readers, "updateTenant": managers, "listUsage": anyReader, "exportUsage": anyReader,
	"getEndpointDefaults": anyReader, "updateEndpointDefaults": operator, "suspendTenant": operator, "resumeTenant": operator,
	"createPortalLink": managers, "endPortalLinks": managers, "eraseTenant": managers,
	"createKey": anyManager, "listKeys": anyManager, "revokeKey": anyManager, "listAudit": anyManager,
	"createEventType": operator, "putEventType": operator, "deleteEventType": operator, "listEventTypes": anyReader, "getEventType": anyReader,
	"updateEventType": operator, "importCatalogue": operator, "updateCatalogue": operator, "exportCatalogue": anyReader, "getCatalogue": anyReader,
	"pull": "pull", "acknowledge": "pull",
}

// routes gives each operation's route, as in "GET /v1/keys", from the OpenAPI document.
func routes(node *ferrytest.Node) map[string]string {
	type document struct {
		Paths map[string]map[string]struct{ OperationID string }
	}
	found := map[string]string{}
	for path, methods := range ferrytest.Call[document](node.Client, "GET /openapi.json", nil).Paths {
		for method, operation := range methods {
			found[operation.OperationID] = strings.ToUpper(method) + " " + path
		}
	}
	return found
}

func TestEveryRouteWithEveryKey(t *testing.T) {
	t.Parallel()
	node := idle(t)
	all := routes(node)
	if len(all) != len(admitted) {
		t.Errorf("%d operations are served and %d listed", len(all), len(admitted))
	}
	var puller ferrytest.Endpoint
	keys := map[string]string{"none": "", "wrong": "ferry_wrong"}
	issue := func() {
		puller = node.AddEndpoint("acme", "", nil)
		keys["pull"], keys["pull@other"] = puller.PullToken, node.AddEndpoint("other", "", nil).PullToken
		_, keys["link"], _ = strings.Cut(ferrytest.Call[admin.Link](node.Client, "POST "+acme+"/portal-links", nil).URL, "token=")
		for name := range strings.FieldsSeq(anyReader + " emit emit@acme emit@other") {
			scope, tenant, _ := strings.Cut(name, "@")
			keys[name] = newKey(node.Client, scope, tenant).Token
		}
	}
	issue()
	for id, route := range all {
		if admitted[id] == "" {
			t.Errorf("%s is not listed", id)
		}
		for name := range keys {
			body, path := "{}", strings.NewReplacer("{tenant}", "acme", "pull/{id}", "pull/"+puller.ID, "{", "", "}", "").Replace(route)
			switch id {
			case "pull":
				path += "?wait=0s"
			case "emitEvents":
				body = `{"events":[{"tenant":"acme","type":"a","data":1}]}`
			}
			response := node.WithKey(keys[name]).Do(path, body)
			refused := response.Status == 401 || response.Status == 403
			if refused == slices.Contains(strings.Fields(admitted[id]), name) || response.Status >= 500 || name == "none" && response.Status != 401 {
				t.Errorf("%s with %s: %d %s", id, name, response.Status, response.Body)
			}
			if id == "eraseTenant" && !refused {
				issue()
			} else if id == "suspendTenant" && !refused { // or a bound key could not erase it
				node.OK("POST "+acme+"/resume", nil)
			}
		}
	}
}

func TestAnotherTenantsIDsGiveNothing(t *testing.T) {
	t.Parallel()
	node := ferrytest.Start(t)
	e, own := node.AddEndpoint("acme", "", nil), node.AddEndpoint("other", "", nil)
	event, key := node.Emit("acme", "a", "1"), newKey(node.Client, "read", "acme")
	d := node.Await(1, "")[0]
	replay := ferrytest.Call[store.Replay](node.Client, "POST "+e.Path+"/replay", `{"since":"1h"}`)
	other := node.WithKey(newKey(node.Client, "admin", "other").Token)
	fill := strings.NewReplacer("{tenant}", "other", "endpoints/{id}/replays/{replay_id}", "endpoints/"+own.ID+"/replays/"+replay.ID,
		"bulk/{id}", "bulk/"+replay.ID, "endpoints/{id}", "endpoints/"+e.ID, "events/{id}", "events/"+event, "deliveries/{id}", "deliveries/"+d.ID, "keys/{id}", "keys/"+key.ID)
	for id, route := range routes(node) {
		switch {
		case admitted[id] == "pull", id == "listSources", strings.Contains(route, "{name}"):
		case strings.Contains(route, "{id}"):
			wantProblem(t, other.Do(fill.Replace(route), "{}"), 404, "no such")
		case strings.HasPrefix(route, "GET"):
			if response := other.Do(fill.Replace(route), nil); response.Status != 200 || strings.Contains(response.Body, "acme") {
				t.Errorf("%s: %s", id, response.Body)
			}
		}
	}
	for _, list := range []string{"endpoints", "events", "bulk", "deliveries", "deliveries/export", "stats", "attempts", "audit", "usage", "usage/export", "endpoint-defaults"} {
		wantProblem(t, other.Do("GET /v1/"+list+"?tenant=acme", nil), 403, "only the tenant other")
	}
	if found := append(other.Deliveries("endpoint_id="+e.ID), other.Deliveries("event_id="+event)...); len(found) > 0 {
		t.Errorf("filters found %v", found)
	}
	wantProblem(t, other.Do("GET /v1/stats?endpoint_id="+e.ID, nil), 404, "no such endpoint")
	wantProblem(t, other.Do("POST /v1/keys", object{"scope": "read", "tenant": "acme"}), 403, "only the tenant other")
	wantProblem(t, node.WithKey(own.PullToken).Do("POST /v1/pull/"+own.ID+"/ack", object{"ids": []string{d.ID}}), 422, "ids has")
	if made := newKey(other, "admin", ""); made.Tenant != "other" {
		t.Errorf("a bound key made one for %q", made.Tenant)
	}
}

func TestRevokingEndsAKeyWithItsLinksAndSessionsOnEveryNode(t *testing.T) {
	t.Parallel()
	node, ctx := idle(t), t.Context()
	peer, key := ferrytest.Open(t, node.DatabaseURL), newKey(node.Client, "admin", "")
	_, link, _ := strings.Cut(ferrytest.Call[admin.Link](peer.WithKey(key.Token), "POST "+acme+"/portal-links", nil).URL, "token=")
	s := service(t, peer)
	caller, err := s.OpenLink(ctx, link)
	must(t, err)
	session, err := s.StartSession(ctx, caller)
	must(t, err)
	if caller, err = s.Session(ctx, session); err != nil || caller.Scope != admin.Portal || caller.Tenant != "acme" {
		t.Fatalf("the session is %+v, %v", caller, err)
	}
	wantNone(t, "the database", dump(t, node), key.Token, link, session, ferrytest.APIKey)

	node.OK("DELETE /v1/keys/"+key.ID, nil)
	wantProblem(t, node.WithKey(key.Token).Do("GET /v1/keys", nil), 401, "revoked")
	ferrytest.Eventually(t, "the peer refuses the key", func() bool { return peer.WithKey(key.Token).Do("GET /v1/keys", nil).Status == 401 })
	_, linkErr := s.OpenLink(ctx, link)
	if _, err := s.Session(ctx, session); !errors.Is(err, admin.ErrUnauthenticated) || !errors.Is(linkErr, admin.ErrUnauthenticated) {
		t.Errorf("the session gave %v and the link %v", err, linkErr)
	}
}

func TestChangesAreAudited(t *testing.T) {
	t.Parallel()
	node := idle(t)
	key := newKey(node.Client, "admin", "acme")
	c := node.WithKey(key.Token)
	e := c.AddEndpoint("acme", someURL, nil)
	c.OK("PATCH "+e.Path, object{"Timeout": "1s", "body": "raw"})
	wantProblem(t, c.Do("PATCH "+e.Path, object{"body": "xml"}), 422, "body ")
	for _, action := range []string{"/disable", "/enable", "/rotate-secret"} {
		c.OK("POST "+e.Path+action, nil)
	}
	c.OK("DELETE "+e.Path, nil)
	node.OK("DELETE /v1/keys/"+key.ID, nil)

	var got []string
	for _, r := range slices.Backward(ferrytest.Call[store.Page[store.AuditRecord]](node.Client, "GET /v1/audit?tenant=acme", nil).Data) {
		got = append(got, strings.TrimSpace(r.Action+" "+r.Detail))
		if byKey := strings.Contains(r.Actor, key.ID); byKey != (r.Subject == e.ID) || r.At.IsZero() {
			t.Errorf("wrong record %+v", r)
		}
	}
	if want := []string{"key.created " + key.Name + " (admin)", "endpoint.created", "endpoint.updated body, timeout", "endpoint.disabled", "endpoint.enabled",
		"endpoint.secret_rotated overlap 24h", "endpoint.deleted", "key.revoked " + key.Name + " (admin)"}; !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}
