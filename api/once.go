package api

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"net/http"
	"net/http/httptest"
	"strings"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"

	"github.com/ferryhook/ferry/admin"
)

const idempotencyKey, replayedHeader = "Idempotency-Key", "Idempotent-Replayed"

// creates reports whether a route honours an Idempotency-Key by keeping its answer. An emit makes the event's id of it instead.
func (s spec) creates() bool {
	return s.needs != admin.Emit && (s.status == http.StatusCreated || s.status == http.StatusAccepted || s.rotates)
}

func idempotencyParam() *huma.Param {
	return &huma.Param{
		Name: idempotencyKey, In: "header",
		Description: "Makes the request safe to repeat. For 24 hours, a repeat with the same API key gets the first answer, marked `" +
			replayedHeader + ": true`, and changes nothing. The same value with another route or body is a 422.",
		Schema: &huma.Schema{Type: huma.TypeString, MinLength: new(1), MaxLength: new(admin.MaxIdempotencyKeyBytes)},
	}
}

// once serves an admitted request that has an Idempotency-Key.
func (h *Handler) once(c *call, ctx huma.Context, next func(huma.Context)) {
	r, w := humago.Unwrap(ctx)
	content := bytes.NewBufferString(r.URL.EscapedPath() + "?" + r.URL.RawQuery + "\n")
	if json.Compact(content, c.body) != nil {
		content.Write(c.body)
	}
	var named struct {
		Tenant string                  // a new key's
		Filter struct{ Tenant string } // a bulk action's
	}
	_ = json.Unmarshal(c.body, &named) // the route reports a bad body
	request := admin.Repeatable{
		Key: strings.Join(r.Header.Values(idempotencyKey), ", "), Content: content.Bytes(),
		Tenant: cmp.Or(r.PathValue("tenant"), c.caller.Tenant, strings.TrimSpace(cmp.Or(named.Tenant, named.Filter.Tenant))),
	}

	first := httptest.NewRecorder() // the response is kept back until it has been stored
	answer, err := h.admin.Once(c.Context, c.caller, request, func(guarded context.Context) admin.Answer {
		c.Context = guarded
		next(huma.WithValue(humago.NewContext(ctx.Operation(), r, first), callKey{}, c))
		return admin.Answer{Status: first.Code, Body: first.Body.Bytes()}
	})
	switch {
	case err != nil:
		writeProblem(w, h.problem(err))
		return
	case !answer.Replayed:
		maps.Copy(w.Header(), first.Header())
	default:
		w.Header().Set(replayedHeader, "true")
		w.Header().Set("Content-Type", "application/json")
		if answer.Status >= http.StatusBadRequest {
			w.Header().Set("Content-Type", "application/problem+json")
		}
	}
	w.WriteHeader(answer.Status)
	_, _ = w.Write(answer.Body) // the caller has gone if this fails
}
