// Package svix serves Svix's REST API at /api/v1, so that its SDKs work against Ferry.
// It only translates: the rules are those of package admin.
package svix

import (
	"cmp"
	"context"
	"encoding/json"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/ferryhook/ferry/admin"
	"github.com/ferryhook/ferry/store"
)

// Host is the native API, whose bounds on requests and whose tracing this face shares.
type Host interface {
	// Admit finds room for a request, authorizes it, and only then reads its body. It returns release even with an error.
	Admit(w http.ResponseWriter, r *http.Request, needs admin.Permission, authorize func(token string) error) (body []byte, release func(), err error)
	// TraceEmit returns the traceparent for a request's event.
	TraceEmit(ctx context.Context, header http.Header) (traceparent string, end func())
	// WrongMethod sets the Allow header and returns a 405, if the request's path has a route under some method.
	WrongMethod(w http.ResponseWriter, r *http.Request) error
}

type face struct {
	admin *admin.Service
	host  Host
	mux   *http.ServeMux
}

// A handler returns what to send as JSON, or nil for no body.
type handler func(*call) (any, error)

// Mount adds the routes to mux.
func Mount(mux *http.ServeMux, service *admin.Service, host Host) {
	// The wildcard has the name by which the host shares its room among tenants.
	const app = "/app/{tenant}"
	const endpoint, message, eventType = app + "/endpoint/{endpoint}", app + "/msg/{message}", "/event-type/{name}"
	const ok, created, accepted, empty = http.StatusOK, http.StatusCreated, http.StatusAccepted, http.StatusNoContent
	f := &face{service, host, mux}

	f.route("GET /app", admin.Read, ok, listApplications)
	f.route("POST /app", admin.Administer, created, createApplication)
	f.route("GET "+app, admin.Read, ok, inApp(getApplication))
	f.route("PUT "+app, admin.Administer, ok, putApplication)
	f.route("PATCH "+app, admin.Administer, ok, inApp(patchApplication))
	f.route("DELETE "+app, admin.Administer, empty, inApp(deleteApplication))

	f.route("GET "+app+"/endpoint", admin.Read, ok, inApp(listEndpoints))
	f.route("POST "+app+"/endpoint", admin.Manage, created, inApp(createEndpoint))
	f.route("GET "+endpoint, admin.Read, ok, atEndpoint(getEndpoint))
	f.route("PUT "+endpoint, admin.Manage, ok, inApp(putEndpoint))
	f.route("PATCH "+endpoint, admin.Manage, ok, atEndpoint(patchEndpoint))
	f.route("DELETE "+endpoint, admin.Manage, empty, atEndpoint(deleteEndpoint))
	f.route("GET "+endpoint+"/secret", admin.Manage, ok, atEndpoint(getSecret))
	f.route("POST "+endpoint+"/secret/rotate", admin.Manage, empty, atEndpoint(rotateSecret))
	f.route("GET "+endpoint+"/headers", admin.Read, ok, atEndpoint(getHeaders))
	f.route("PUT "+endpoint+"/headers", admin.Manage, empty, atEndpoint(putHeaders))
	f.route("PATCH "+endpoint+"/headers", admin.Manage, empty, atEndpoint(patchHeaders))
	f.route("GET "+endpoint+"/transformation", admin.Read, ok, atEndpoint(getTransformation))
	f.route("PATCH "+endpoint+"/transformation", admin.Manage, empty, atEndpoint(patchTransformation))
	f.route("GET "+endpoint+"/stats", admin.Read, ok, atEndpoint(getStats))
	f.route("POST "+endpoint+"/send-example", admin.Manage, ok, atEndpoint(sendExample))

	f.route("POST "+app+"/msg", admin.Emit, accepted, createMessage)
	f.route("GET "+app+"/msg", admin.Read, ok, inApp(listMessages))
	f.route("GET "+message, admin.Read, ok, ofMessage(getMessage))
	f.route("DELETE "+message+"/content", admin.Administer, empty, ofMessage(expungeMessage))

	f.route("GET "+endpoint+"/msg", admin.Read, ok, atEndpoint(listEndpointMessages))
	f.route("GET "+message+"/endpoint", admin.Read, ok, ofMessage(listMessageEndpoints))
	f.route("POST "+message+"/endpoint/{endpoint}/resend", admin.Manage, accepted, ofMessage(resend))
	f.route("GET "+app+"/attempt/endpoint/{endpoint}", admin.Read, ok, atEndpoint(listEndpointAttempts))
	f.route("GET "+app+"/attempt/msg/{message}", admin.Read, ok, ofMessage(listMessageAttempts))
	f.route("GET "+message+"/attempt/{attempt}", admin.Read, ok, ofMessage(getAttempt))
	f.route("DELETE "+message+"/attempt/{attempt}/content", admin.Administer, empty, ofMessage(expungeAttempt))

	f.route("POST "+endpoint+"/recover", admin.Manage, accepted, atEndpoint(replaying(recoverTask)))
	f.route("POST "+endpoint+"/replay-missing", admin.Manage, accepted, atEndpoint(replaying(missingTask)))
	f.route("POST "+endpoint+"/bulk-replay", admin.Manage, accepted, atEndpoint(bulkReplay))
	f.route("GET /background-task", admin.Read, ok, listTasks)
	f.route("GET /background-task/{task}", admin.Read, ok, getTask)

	f.route("GET /event-type", admin.Read, ok, listEventTypes)
	f.route("POST /event-type", admin.Configure, created, createEventType)
	f.route("GET "+eventType, admin.Read, ok, getEventType)
	f.route("PUT "+eventType, admin.Configure, ok, putEventType)
	f.route("PATCH "+eventType, admin.Configure, ok, patchEventType)
	f.route("DELETE "+eventType, admin.Configure, empty, deleteEventType)
	f.route("POST /event-type/import/openapi", admin.Configure, ok, importOpenAPI)

	f.route("POST /auth/app-portal-access/{tenant}", admin.Administer, ok, portalAccess)
	f.route("POST /auth/dashboard-access/{tenant}", admin.Administer, ok, portalAccess)
	f.route("POST /auth/app/{tenant}/expire-all", admin.Administer, empty, inApp(expireAll))
	f.route("POST /auth/logout", admin.Read, empty, logOut)

	for _, path := range []string{"/health", "/health/{$}", "/health/ping"} {
		mux.HandleFunc("GET "+prefix+path, func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(empty) })
	}
	mux.HandleFunc(prefix+"/", f.unknownRoute)
}

const (
	prefix = "/api/v1"
	// Longer than an example can take to send. An emit has a time-out of its own.
	callTimeout = 70 * time.Second
)

func (f *face) route(route string, needs admin.Permission, status int, handle handler) {
	serve := func(w http.ResponseWriter, r *http.Request) {
		query, malformed := url.ParseQuery(r.URL.RawQuery)
		c := &call{Context: r.Context(), face: f, r: r, query: query, status: status}
		if needs != admin.Emit {
			var cancel context.CancelFunc
			c.Context, cancel = context.WithTimeout(c.Context, callTimeout)
			defer cancel()
		}
		body, release, err := f.host.Admit(w, r, needs, func(token string) error { return c.authorize(token, needs) })
		defer release()
		switch c.body, err = body, cmp.Or(err, checkRepeats(query)); {
		case err != nil:
			send(w, f.refusal(err))
		case malformed != nil: // without the parameter, a filter would select everything
			send(w, f.refusal(&admin.Problem{Status: http.StatusBadRequest, Message: "the query is not percent-encoded: " + malformed.Error()}))
		case r.Method == http.MethodPost && needs != admin.Emit && c.idempotencyKey() != "":
			send(w, c.once(handle))
		default:
			send(w, c.run(handle))
		}
	}
	method, path, _ := strings.Cut(route, " ")
	f.mux.HandleFunc(method+" "+prefix+path, serve)
	f.mux.HandleFunc(method+" "+prefix+path+"/{$}", serve) // as older SDKs write it
}

func (c *call) authorize(token string, needs admin.Permission) (err error) {
	if c.caller, err = c.admin.AuthenticateOrOpen(c, token); err == nil {
		_, err = c.caller.Within(needs, "")
	}
	return err
}

// once gives a repeat of a request the first answer.
func (c *call) once(handle handler) admin.Answer {
	request := admin.Repeatable{Key: c.idempotencyKey(), Tenant: c.tenantOfAnswer(), Content: append([]byte(c.r.URL.RequestURI()+"\n"), c.body...)}
	answer, err := c.admin.Once(c.Context, c.caller, request, func(guarded context.Context) admin.Answer {
		c.Context = guarded
		return c.run(handle)
	})
	if err != nil {
		return c.refusal(err)
	}
	return answer
}

// tenantOfAnswer is the tenant whose erasure must remove a kept answer. For a new application it settles the id.
func (c *call) tenantOfAnswer() string {
	name := c.path("tenant")
	if name != "" {
		tenant, _ := c.admin.ApplicationTenant(c, c.caller, name) // the handler reports a missing one, or creates it
		return cmp.Or(tenant, name)
	} else if strings.Trim(strings.TrimPrefix(c.r.URL.Path, prefix), "/") != "app" {
		return c.caller.Tenant
	}
	var named struct{ ID, UID string }
	_ = json.Unmarshal(c.body, &named) // the handler reports a bad body
	return c.admin.TenantFor(c, store.Application{ID: cmp.Or(named.ID, c.newApplicationID()), UID: named.UID})
}
