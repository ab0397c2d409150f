package api

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/url"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"

	"github.com/ferryhook/ferry/admin"
	"github.com/ferryhook/ferry/internal/pathname"
	"github.com/ferryhook/ferry/store"
)

const tenantPath = "/v1/tenants/{tenant}"

// spec describes a route, to the router and to the OpenAPI document alike.
type spec struct {
	id, route, summary string
	// needs is checked before the body is read. Only a pull endpoint's routes, which check its token, have none.
	needs    admin.Permission
	status   int   // 200 if zero
	maxBody  int64 // defaultMaxBody if zero
	optional bool  // the body may be left out
	rotates  bool  // it makes a secret, although its status is 200
	emits    bool  // it makes events' ids of an Idempotency-Key
}

// call is a request that has been admitted.
type call struct {
	context.Context
	caller admin.Caller
	token  string
	header http.Header
	body   []byte
}

type callKey struct{}

// none stands for parameters, a body or an answer that a route does not have.
type none struct{}

type response[T any] struct {
	Status int
	Body   T
}

// statusChooser is an answer whose status depends on what happened.
type statusChooser interface{ status() int }

// route adds an operation with parameters P, request body B and answer A.
func route[P, B, A any](h *Handler, tag string, s spec, handle func(*call, *P, B) (A, error)) {
	op := h.operation(tag, s)
	hasBody := reflect.TypeFor[B]() != reflect.TypeFor[none]()
	if hasBody {
		defer h.documentBody(op, reflect.TypeFor[B](), !s.optional)
	}
	run := func(ctx context.Context, params *P) (answer A, err error) {
		c := ctx.Value(callKey{}).(*call)
		var body B
		if hasBody && (len(c.body) > 0 || !s.optional) {
			err = admin.Decode(c.body, &body)
		}
		if err == nil {
			answer, err = handle(c, params, body)
		}
		if err != nil {
			err = h.problem(err)
		}
		return answer, err
	}
	if s.status == http.StatusNoContent {
		huma.Register(h.huma, op, func(ctx context.Context, params *P) (*none, error) {
			_, err := run(ctx, params)
			return nil, err
		})
		return
	}
	huma.Register(h.huma, op, func(ctx context.Context, params *P) (*response[A], error) {
		answer, err := run(ctx, params)
		if chooser, ok := any(answer).(statusChooser); ok {
			return &response[A]{chooser.status(), answer}, err
		}
		return &response[A]{op.DefaultStatus, answer}, err
	})
}

// documentBody describes a request body in a copy of the operation: told of it, Huma would read
// the body itself, and parse it twice.
func (h *Handler) documentBody(op huma.Operation, body reflect.Type, required bool) {
	document := h.huma.OpenAPI()
	item := document.Paths[op.Path]
	slot := map[string]**huma.Operation{http.MethodPost: &item.Post, http.MethodPut: &item.Put, http.MethodPatch: &item.Patch}[op.Method]
	*slot = new(**slot)
	media := &huma.MediaType{Schema: document.Components.Schemas.Schema(body, true, "")}
	(*slot).RequestBody = &huma.RequestBody{Required: required, Content: map[string]*huma.MediaType{"application/json": media}}
}

func (h *Handler) operation(tag string, s spec) huma.Operation {
	method, path, _ := strings.Cut(s.route, " ")
	op := huma.Operation{
		OperationID: s.id, Method: method, Path: path, Summary: s.summary, Tags: []string{tag}, DefaultStatus: max(s.status, http.StatusOK),
		Description: s.summary + ". Needs a key that may " + string(s.needs) + ".",
		Security:    []map[string][]string{{"key": {}}},
		Errors:      []int{http.StatusUnauthorized, http.StatusForbidden, http.StatusNotFound, http.StatusUnprocessableEntity, http.StatusServiceUnavailable},
		Middlewares: huma.Middlewares{func(ctx huma.Context, next func(huma.Context)) { h.admit(s, ctx, next) }},
	}
	if method != http.MethodGet {
		op.Errors = append(op.Errors, http.StatusBadRequest, http.StatusRequestTimeout, http.StatusConflict, http.StatusRequestEntityTooLarge)
	}
	if s.creates() {
		op.Parameters = append(op.Parameters, idempotencyParam())
	} else if s.emits {
		op.Parameters = append(op.Parameters, emitIdempotencyParam())
	}
	if s.needs == "" {
		op.Description, op.Security = s.summary+".", []map[string][]string{{"pullToken": {}}}
		op.Errors = append(op.Errors, http.StatusTooManyRequests)
	}
	if document := h.huma.OpenAPI(); !slices.ContainsFunc(document.Tags, func(t *huma.Tag) bool { return t.Name == tag }) {
		document.Tags = append(document.Tags, &huma.Tag{Name: tag, Description: "Operations on " + strings.ToLower(tag) + "."})
	}
	return op
}

// Longer than a test event or a long poll can take.
const callTimeout = 70 * time.Second

// admit checks who is calling and that there is room, and only then reads the body.
func (h *Handler) admit(s spec, ctx huma.Context, next func(huma.Context)) {
	r, w := humago.Unwrap(ctx)
	for _, wildcard := range []string{"tenant", "id", "name"} {
		if name := pathname.Value(r, wildcard); name != "" {
			r.SetPathValue(wildcard, name)
		}
	}
	c := &call{Context: r.Context(), header: r.Header, token: bearerToken(r)}
	if s.needs != admin.Emit { // emits have a time-out of their own, for the commit that they share
		var cancel context.CancelFunc
		c.Context, cancel = context.WithTimeout(c.Context, callTimeout)
		defer cancel()
	}
	w.Header().Set("Cache-Control", "no-store")
	body, release, err := h.limits.roomFor(s).enter(w, r, s, func() error { return h.authorize(c, s, r) })
	defer release()
	if c.body, err = body, cmp.Or(err, checkQuery(r.URL.RawQuery)); err != nil {
		writeProblem(w, h.problem(err))
		return
	}
	if s.creates() && r.Header[idempotencyKey] != nil {
		h.once(c, ctx, next)
		return
	}
	next(huma.WithValue(ctx, callKey{}, c))
}

// checkQuery refuses what Huma would drop: a parameter that cannot be decoded, without which a filter would select
// everything, and a second value. No parameter of /v1 is a list.
func checkQuery(query string) error {
	first := map[string]string{}
	for pair := range strings.SplitSeq(query, "&") {
		rawName, rawValue, _ := strings.Cut(pair, "=")
		name, badName := url.QueryUnescape(rawName)
		value, badValue := url.QueryUnescape(rawValue)
		if badName != nil || badValue != nil {
			return admin.Invalid(fmt.Sprintf("%.200s", rawName), "has a %% that starts no escape; write it as %%25")
		}
		if earlier, repeated := first[name]; !repeated {
			first[name] = value
		} else if err := admin.OneValue(name, []string{earlier, value}); err != nil {
			return err
		}
	}
	return nil
}

func (h *Handler) authorize(c *call, s spec, r *http.Request) (err error) {
	if s.needs == "" {
		_, err = h.admin.PullEndpoint(c, r.PathValue("id"), c.token)
	} else if c.caller, err = h.admin.Authenticate(c, c.token); err == nil {
		_, err = c.caller.Within(s.needs, r.PathValue("tenant"))
	}
	return err
}

// Huma needs embedded parameter types to be exported.
type (
	// TenantParam names the tenant of a route.
	TenantParam struct {
		Tenant string `path:"tenant" example:"acme" doc:"Any text of up to 256 bytes, percent-encoded. The names . and .. may be followed by %20, for clients that would resolve them."`
	}
	// ItemParams names one thing of a tenant's.
	ItemParams struct {
		TenantParam
		ID string `path:"id"`
	}
	// PageParams asks for a page.
	PageParams struct {
		Limit  int    `query:"limit" minimum:"1" maximum:"250" default:"50"`
		Cursor string `query:"cursor" doc:"The next_cursor of the page before."`
	}
	itemPageParams struct {
		ItemParams
		PageParams
	}
)

func (p PageParams) paging() store.Paging { return store.Paging(p) }
