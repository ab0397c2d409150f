package api_test

import (
	"encoding/json"
	"flag"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/ferryhook/ferry/admin"
	"github.com/ferryhook/ferry/internal/testkit/ferrytest"
	"github.com/ferryhook/ferry/internal/testkit/pgtest"
)

func TestMain(m *testing.M) { os.Exit(pgtest.Main(m)) }

type object = ferrytest.Object

const (
	acme = "/v1/tenants/acme"
	// Only ever saved on a node whose engine is not running.
	someURL = "https://example.com/hook"
)

var (
	must   = ferrytest.Must
	update = flag.Bool("update", false, "rewrite docs/openapi.json")
)

// idle returns a node that sends nothing.
func idle(t *testing.T, options ...ferrytest.Option) *ferrytest.Node {
	t.Helper()
	return ferrytest.Open(t, pgtest.URL(t), options...)
}

func newKey(c ferrytest.Client, scope, tenant string) admin.NewKey {
	return ferrytest.Call[admin.NewKey](c, "POST /v1/keys", object{"scope": scope, "tenant": tenant})
}

func service(t *testing.T, node *ferrytest.Node) *admin.Service {
	t.Helper()
	s, err := admin.New(node.Engine, admin.Config{APIKey: ferrytest.APIKey, PublicURL: node.URL})
	must(t, err)
	return s
}

// wantProblem checks for an RFC 9457 problem. One of status 422 must blame the field that says starts with.
func wantProblem(t *testing.T, response ferrytest.Response, status int, says string) {
	t.Helper()
	var p struct {
		Type, Title, Detail string
		Status              int
		Errors              []struct{ Location string }
	}
	field, _, _ := strings.Cut(strings.Replace(says, ":", " ", 1), " ")
	if json.Unmarshal([]byte(response.Body), &p) != nil || response.Status != status || p.Status != status || p.Type != "about:blank" ||
		p.Title != http.StatusText(status) || response.Header.Get("Content-Type") != "application/problem+json" ||
		!strings.Contains(p.Detail, says) || status == 422 && (len(p.Errors) == 0 || p.Errors[0].Location != field) {
		t.Errorf("want %d %q, got %d %.400s", status, says, response.Status, response.Body)
	}
}

func wantText(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("no %s in %.1000s", part, text)
		}
	}
}

func TestProblems(t *testing.T) {
	t.Parallel()
	node := idle(t)
	for _, c := range []struct {
		route, body string
		status      int
		says        string
	}{
		{"GET /v1/nothing", "", 404, "no such route"},
		{"PUT /v1/keys", "", 405, "another method"},
		{"GET " + acme + "/endpoints/nothing", "", 404, "no such endpoint"},
		{"POST /v1/keys", "", 400, "not a JSON object"},
		{"POST /v1/keys", "[]", 400, "must be a JSON object"},
		{"POST /v1/keys", `{"scope":"portal"}`, 422, `scope "portal" is not one of`},
		{"GET /v1/tenants/a%00b/events", "", 422, "tenant must be"},
		{"GET /v1/deliveries?limit=251", "", 422, "limit:"},
		{"GET /v1/deliveries?limit=0", "", 422, "limit:"},
		{"GET /v1/deliveries?staus=failed", "", 422, "staus:"},
		{"GET /v1/deliveries?status=failed&status=pending", "", 422, "status is given more than once"},
		{"POST " + acme + "/undelivered/send?endpoint_id=&endpoint%5Fid=ep_1", "", 422, "endpoint_id is given more than once"},
		{"GET /v1/events?q=100%", "", 422, "q has a %"},
		{"POST " + acme + "/undelivered/send?endpoint_id=%ID%", "", 422, "endpoint_id has a %"},
		{"GET /v1/deliveries?status=lost", "", 422, `status "lost" is not one of`},
		{"GET /v1/deliveries?cursor=!", "", 422, "cursor is not"},
		{"GET /v1/deliveries?since=soon", "", 422, `since "soon" must be`},
		{"GET /v1/deliveries?since=1h&until=2h", "", 422, "until is before since"},
		{"GET /v1/stats?step=1s", "", 422, "step must be"},
		{"GET /v1/stats?since=1h&until=9999-01-01&step=100d", "", 422, "step 2400h gives more than the limit"},
		{"POST /v1/keys", `{"scope":"admin","tenant":" "}`, 422, "tenant must be"},
		{"POST /v1/bulk", `{"action":"cancel","filter":{"tenant":" "}}`, 422, "tenant must be"},
		{"GET /v1/stats?since=9000-01-01", "", 422, "since is in the future"},
		{"POST " + acme + "/portal-links", `{"expires_in":"25h"}`, 422, "expires_in 25h is above the 24h limit"},
		{"POST " + acme + "/events", `{"tenant":"other","type":"a","data":1}`, 422, "tenant differs"},
	} {
		wantProblem(t, node.Do(c.route, c.body), c.status, c.says)
	}
}

func TestAParameterMayRepeatItsValue(t *testing.T) {
	t.Parallel()
	idle(t).OK("GET /v1/deliveries?status=failed&&status=%66ailed+&", nil)
}

func TestABlankBodyIsNoBody(t *testing.T) {
	t.Parallel()
	node := idle(t)
	node.OK("PATCH "+acme, object{"name": "Acme"})
	for _, body := range []string{"\n", " \r\n", "\uFEFF\r\n"} {
		node.OK("POST "+acme+"/portal-links", body)
		node.OK("POST /api/v1/auth/app-portal-access/acme", body)
	}
}

func TestTheOpenAPIFileIsCurrent(t *testing.T) {
	t.Parallel()
	const path = "../docs/openapi.json"
	served, err := json.MarshalIndent(json.RawMessage(idle(t).Do("GET /openapi.json", nil).Body), "", "  ")
	must(t, err)
	if served = append(served, '\n'); *update {
		must(t, os.WriteFile(path, served, 0o600))
	}
	if saved, err := os.ReadFile(path); err != nil || string(saved) != string(served) {
		t.Error("docs/openapi.json is stale: run go test ./api -run OpenAPIFile -update")
	}
}

func TestTheCatalogueChecksEvents(t *testing.T) {
	t.Parallel()
	node := idle(t)
	const entry, schema = "/v1/event-types/shop%2Forder", `{"properties":{"items":{"items":{"type":"integer"}}}}`
	const bad = `{"tenant":"acme","type":"shop/order","data":{"items":[1,"2"]}}`
	wantProblem(t, node.Do("PUT "+entry, `{"schema":{"$ref":"other.json"}}`), 422, "schema is not a usable")
	wantProblem(t, node.Do("PUT "+entry, `{"schema":`+schema+`,"example":{"items":[""]}}`), 422, "example does not fit")
	node.OK("PUT "+entry, `{"schema":`+schema+`}`)
	wantText(t, node.Do("GET /v1/event-types", nil).Body, `"name":"shop/order"`, schema)
	node.Emit("acme", "shop/order", `{"items":[1]}`)
	wantProblem(t, node.Do("POST "+acme+"/events", bad), 422, "data.items.1 breaks the schema")
	wantProblem(t, node.Do("POST /v1/events", `{"events":[`+bad+`]}`), 422, "events[0].data.items.1 breaks the schema")
	node.OK("DELETE "+entry, nil)
	node.OK("POST "+acme+"/events", bad)
}
