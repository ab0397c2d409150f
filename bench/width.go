package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"sync"
	"time"

	"github.com/ferryhook/ferry"
	"github.com/ferryhook/ferry/internal/testkit/ferryproc"
	"github.com/ferryhook/ferry/signing"
)

type object = map[string]any

// width times each feature once, with one event for each HTTP request unless the row says otherwise.
func (b *bench) width() {
	table("Work", "Deliveries a second", "Peak memory")
	report := func(works []work, rate func(*node, work) float64) {
		b.each(works, func(n *node, w work) { row(w.name, rate(n, w), n.peakMemory()) })
	}
	works := []work{
		{name: "Plain"},
		{name: "100 B payloads", bytes: 100},
		{name: "16 KiB payloads", bytes: 16 << 10, events: 5000},
		{name: "1 MiB payloads", bytes: 1 << 20, events: 200},
		{name: "A single endpoint", tenants: 1},
		{name: "14,000 endpoints", tenants: 14_000, events: 28_000},
		{name: "2 tenants with 1,000 endpoints each", tenants: 2, fanOut: 1000, events: 100},
		{name: "64 KiB payloads, to 20 endpoints each", tenants: 10, fanOut: 20, bytes: 64 << 10, events: 600},
		{name: "TLS", base: b.receiver.secure.URL},
		{name: "HTTP/2", base: b.receiver.h2.URL},
		{name: "Every second event retried", failEvery: 2, settings: object{"retry": object{"initial": "100ms"}}},
		{name: "Filter", settings: object{"filter": "data.total > 99.5"}},
		{name: "Transform", settings: object{"transform": `{"text": data.seq + " " + type}`}},
		{name: "Transform with CEL's libraries", settings: object{"transform": `{"text": "%s: %.2f".format([type.upperAscii(), math.abs(data.total)]),
			"tags": type.split(".").sort(), "id": base64.encode(bytes(id)), "raw": json.encode(data)}`}},
		{name: "Slack message", settings: object{"transform": "slack"}},
		{name: "Answered in Shift_JIS", shiftJIS: true},
		{name: "Ordered", settings: object{"ordered": true}},
		{name: "Ordered, a single endpoint", tenants: 1, events: 3000, settings: object{"ordered": true}},
		{name: "Batches of 100", settings: object{"batch": object{"max_events": 100, "max_wait": "200ms"}}},
		{name: "PUT, with a content type", events: 10_000, settings: object{"method": "PUT", "content_type": "application/vnd.example+json"}},
		{name: "CloudEvents, by PUT", events: 10_000, settings: object{"method": "PUT", "body": "cloudevents"}},
		{name: "Form body, by PATCH", events: 10_000, settings: object{"method": "PATCH", "body": "form"}},
		{name: "OAuth2", settings: object{"oauth2": object{"token_url": b.receiver.plain.URL + "/token", "client_id": "a", "client_secret": "b"}}},
		{name: "Mutual TLS", base: b.receiver.secure.URL, settings: object{"client_certificate": b.receiver.clientCertificate}},
	}
	for _, scheme := range signing.Schemes()[1:] {
		works = append(works, work{name: "Signed as " + string(scheme), events: 10_000, settings: object{"signatures": []any{scheme}}})
	}
	report(works, func(n *node, w work) float64 { return b.rate(w, n.overHTTP) })

	report([]work{{name: "JSON Schema"}}, func(n *node, w work) float64 {
		schema := json.RawMessage(`{"required": ["seq"], "properties": {"total": {"type": "integer"}}, "additionalProperties": {"type": "string"}}`)
		check(n.Call(b.ctx, http.MethodPut, "/v1/event-types/bench.event", object{"schema": schema}, nil))
		return b.rate(w, n.overHTTP)
	})
	report([]work{{name: "Imported schema, enforced"}}, func(n *node, w work) float64 {
		files := object{
			"openapi.yaml": `{openapi: 3.1.0, webhooks: {bench.event: {post: {requestBody: {content: {application/json: {schema: {$ref: event.yaml}}}}}}}}`,
			"event.yaml":   `{required: [seq], properties: {total: {type: integer}}, additionalProperties: {$ref: text.json}}`,
			"text.json":    `{"type": "string"}`,
		}
		check(n.Call(b.ctx, http.MethodPost, "/v1/catalogue/import", object{"files": files, "enforce": true}, nil))
		return b.rate(w, n.overHTTP)
	})
	report([]work{{name: "Emitted through Svix's API"}}, func(n *node, w work) float64 { return b.rate(w, n.throughSvix) })
	report([]work{{name: "Emitted through SQL"}}, func(n *node, w work) float64 { return b.rate(w, n.throughSQL) })
	report([]work{{name: "Emitted through Go"}}, func(n *node, w work) float64 { return b.rate(w, n.throughGo(0)) })
	report([]work{{name: "Scheduled 100 ms ahead, through Go"}}, func(n *node, w work) float64 { return b.rate(w, n.throughGo(100*time.Millisecond)) })
	report([]work{{name: "Emitted in batches of 1,000", events: 50_000}}, (*node).batchRate)
	report([]work{{name: "Emitted by `ferry emit` from a file", events: 50_000}}, (*node).fileRate)
	report([]work{{name: "Replayed to one endpoint", tenants: 1, events: 50_000, settings: object{"event_types": []string{"other"}}}}, (*node).replayRate)
	report([]work{{name: "Pulled from 10 endpoints", tenants: 10, settings: object{"url": nil, "pull": true}}}, (*node).pullRate)
}

func (n *node) throughGo(delay time.Duration) publish {
	return func(tenant string, payload []byte) error {
		event := ferry.Event{Tenant: tenant, Type: "bench.event", Data: json.RawMessage(payload)}
		if delay > 0 {
			event.DeliverAt = time.Now().Add(delay)
		}
		_, err := ferry.Emit(n.ctx, n.db, event)
		return err
	}
}

// eventLines gives each event of a tally as a JSON object.
func eventLines(t *tally) [][]byte {
	lines, tail := make([][]byte, t.events), payloadTail(t.bytes)
	for i := range lines {
		lines[i] = append(appendPayload(fmt.Appendf(nil, `{"tenant":%q,"type":"bench.event","data":`, t.tenant(i)), t.first+i, tail), '}')
	}
	return lines
}

func (n *node) batchRate(w work) float64 {
	t := n.receiver.expect(w)
	batches := slices.Collect(slices.Chunk(eventLines(t), 1000))
	return n.timed(func() *tally {
		check(n.inParallel(2, len(batches), func(i int) error {
			return n.request(http.MethodPost, n.URL+"/v1/events", ferryproc.APIKey, []byte(`{"events":[`), bytes.Join(batches[i], []byte(",")), []byte("]}"))
		}))
		return t
	})
}

func (n *node) fileRate(w work) float64 {
	t, file := n.receiver.expect(w), filepath.Join(n.dir, "events.jsonl")
	check(os.WriteFile(file, bytes.Join(eventLines(t), []byte("\n")), 0o600))
	command := exec.CommandContext(n.ctx, n.binary, "emit", file)
	command.Env, command.Stderr = []string{"FERRY_URL=" + n.URL, "FERRY_API_KEY=" + ferryproc.APIKey}, os.Stderr
	return n.timed(func() *tally { check(command.Run()); return t })
}

func (n *node) replayRate(w work) float64 {
	t := n.receiver.expect(w)
	check(n.emitAll(t))
	n.settle()
	endpoint := "/v1/tenants/" + w.tenant(0) + "/endpoints/" + n.endpoints[0].ID
	check(n.Call(n.ctx, http.MethodPatch, endpoint, object{"event_types": nil}, nil))
	return n.timed(func() *tally {
		check(n.Call(n.ctx, http.MethodPost, endpoint+"/replay", object{"since": "1h", "include": []string{"missed"}}, nil))
		return t
	})
}

func (n *node) pullRate(w work) float64 {
	ctx, stop := context.WithCancel(n.ctx)
	var pullers sync.WaitGroup
	defer pullers.Wait()
	defer stop()
	for _, e := range n.endpoints {
		pullers.Go(func() {
			for ctx.Err() == nil {
				if err := n.pullOnce(ctx, e.ID, e.PullToken); err != nil && ctx.Err() == nil {
					fmt.Fprintln(os.Stderr, err)
					return
				}
			}
		})
	}
	return n.rate(w, n.overHTTP)
}

func (n *node) pullOnce(ctx context.Context, id, token string) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, n.URL+"/v1/pull/"+id+"?limit=250", nil)
	if err != nil {
		return err
	}
	request.Header.Set("Authorization", "Bearer "+token)
	response, err := n.client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil {
		return err
	}
	ids := bytes.Join(deliveryID.FindAll(body, -1), []byte(","))
	if len(ids) == 0 {
		return nil
	}
	defer n.receiver.current.Load().count(body, 0)
	return n.request(http.MethodPost, n.URL+"/v1/pull/"+id+"/ack", token, []byte(`{"ids":[`), ids, []byte("]}"))
}

var deliveryID = regexp.MustCompile(`"dlv_[0-9a-f]+"`)
