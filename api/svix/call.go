package svix

import (
	"cmp"
	"context"
	"encoding/json"
	"encoding/json/jsontext"
	jsonv2 "encoding/json/v2"
	"maps"
	"net/http"
	"net/url"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/ferryhook/ferry/admin"
	"github.com/ferryhook/ferry/internal/exactjson"
	"github.com/ferryhook/ferry/internal/pathname"
	"github.com/ferryhook/ferry/store"
)

// call is one request.
type call struct {
	context.Context
	*face
	r      *http.Request
	query  url.Values
	body   []byte
	caller admin.Caller
	app    store.Tenant
	status int
	// badQuery is the first fault in the parameters that have been read.
	badQuery error
	newID    string
}

func (c *call) run(handle handler) admin.Answer {
	value, err := handle(c)
	if err != nil {
		return c.refusal(err)
	}
	body, encoded := value.(json.RawMessage)
	if !encoded && value != nil {
		if body, err = exactjson.Marshal(value); err != nil {
			return c.refusal(err)
		}
	}
	if body != nil && refusesNewFields(c.r.UserAgent()) {
		body = withoutNewFields(body)
	}
	return admin.Answer{Status: c.status, Body: body}
}

func send(w http.ResponseWriter, answer admin.Answer) {
	w.Header().Set("Cache-Control", "no-store")
	if len(answer.Body) > 0 {
		w.Header().Set("Content-Type", "application/json")
	}
	if answer.Status == http.StatusServiceUnavailable {
		w.Header().Set("Retry-After", "1")
	}
	w.WriteHeader(answer.Status)
	_, _ = w.Write(answer.Body) // the caller has gone if this fails
}

func inApp(handle handler) handler {
	return func(c *call) (_ any, err error) {
		if c.app, err = c.admin.Application(c, c.caller, c.path("tenant")); err != nil {
			return nil, err
		}
		return handle(c)
	}
}

func atEndpoint(handle func(*call, store.Endpoint) (any, error)) handler {
	return inApp(func(c *call) (any, error) {
		e, err := c.endpoint(c.path("endpoint"))
		if err != nil {
			return nil, err
		}
		return handle(c, e)
	})
}

func (c *call) endpoint(name string) (store.Endpoint, error) {
	return c.admin.EndpointNamed(c, c.caller, c.app.ID, name)
}

func (c *call) path(wildcard string) string { return pathname.Value(c.r, wildcard) }
func (c *call) idempotencyKey() string      { return c.r.Header.Get("Idempotency-Key") }

// decode takes an empty body for an empty object.
func decode[T any](c *call) (input T, err error) {
	if len(c.body) > 0 {
		err = admin.Decode(c.body, &input)
	}
	return input, err
}

// optional is a member of a request that tells null from absent.
type optional[T any] struct {
	given bool
	value T // zero if null
}

func (o *optional[T]) UnmarshalJSON(text []byte) error {
	o.given = true
	return exactjson.Unmarshal(text, &o.value)
}

// UnmarshalJSONFrom lets admin.Decode locate a fault inside the member.
func (o *optional[T]) UnmarshalJSONFrom(decoder *jsontext.Decoder) error {
	o.given = true
	return jsonv2.UnmarshalDecode(decoder, &o.value)
}

// or takes a member that the 1.x and the 2.x SDKs name differently.
func (o optional[T]) or(other optional[T]) optional[T] {
	if !o.given || other.given && reflect.ValueOf(&o.value).Elem().IsZero() {
		return other
	}
	return o
}

// typesParam is the only parameter that is a list.
const typesParam = "event_types"

// checkRepeats runs before a handler, because param reads only the first value.
func checkRepeats(query url.Values) error {
	for _, name := range slices.Sorted(maps.Keys(query)) {
		if base, _, _ := strings.Cut(name, "["); base != typesParam {
			if err := admin.OneValue("?"+name, query[name]); err != nil {
				return err
			}
		}
	}
	return nil
}

func (c *call) param(name string) string { return strings.TrimSpace(c.query.Get(name)) }

func (c *call) refuseParam(name, rule string) {
	c.badQuery = cmp.Or(c.badQuery, admin.Invalid("?"+name, "%s", rule))
}

func (c *call) flag(name string, byDefault bool) bool {
	value, err := strconv.ParseBool(cmp.Or(c.param(name), strconv.FormatBool(byDefault)))
	if err != nil {
		c.refuseParam(name, "must be true or false")
	}
	return value
}

// number is nil if the parameter is absent.
func (c *call) number(name string, least, most int) *int {
	if c.param(name) == "" {
		return nil
	}
	value, err := strconv.Atoi(c.param(name))
	if err != nil || value < least || value > most {
		c.refuseParam(name, "must be a whole number from "+strconv.Itoa(least)+" to "+strconv.Itoa(most))
	}
	return &value
}

func (c *call) time(name string) time.Time {
	value, err := admin.ParseTime("?"+name, c.param(name))
	c.badQuery = cmp.Or(c.badQuery, err)
	return value
}

// names reads a list in each of the SDKs' spellings: a=1&a=2, a=1,2 and a[0]=1.
func (c *call) names(name string) (all []string) {
	for spelled, values := range c.query {
		if base, _, _ := strings.Cut(spelled, "["); base == name {
			all = append(all, strings.Fields(strings.ReplaceAll(strings.Join(values, " "), ",", " "))...)
		}
	}
	return all
}

func orNull[T comparable](value T) *T {
	var zero T
	if value == zero {
		return nil
	}
	return &value
}
