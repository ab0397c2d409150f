package api_test

import (
	"net/http"
	"testing"

	"github.com/ferryhook/ferry/admin"
	"github.com/ferryhook/ferry/internal/testkit/ferrytest"
	"github.com/ferryhook/ferry/store"
)

// walk pages through a list, seven rows at a time, and returns how many it has.
func walk(t *testing.T, node *ferrytest.Node, list string) int {
	t.Helper()
	seen := map[string]bool{}
	for cursor := new(""); cursor != nil; {
		page := ferrytest.Call[store.Page[struct{ ID string }]](node.Client, "GET "+list+"&limit=7&cursor="+*cursor, nil)
		for _, row := range page.Data {
			if seen[row.ID] {
				t.Fatalf("%s gave %s twice", list, row.ID)
			}
			seen[row.ID] = true
		}
		cursor = page.NextCursor
	}
	return len(seen)
}

func TestFiltersStatsAndMetrics(t *testing.T) {
	t.Parallel()
	node, fine := ferrytest.Start(t), ferrytest.Receive(t, nil)
	good := node.AddEndpoint("acme", fine.URL, object{"description": "Billing"})
	bad := node.AddEndpoint("acme", ferrytest.Receive(t, ferrytest.Status(400)).URL, object{"event_types": []string{"b"}})
	node.AddEndpoint("other", "", nil)
	node.OK("POST "+node.AddEndpoint("other", fine.URL, nil).Path+"/disable", nil)
	first, last := node.Emit("acme", "a", "1"), node.Emit("acme", "b", "1")
	node.Emit("other", "a", "1")
	node.Await(2, "status=succeeded")
	node.Await(1, "status=failed")
	node.Await(5, "")

	for list, want := range map[string]int{
		"/v1/endpoints?": 4, "/v1/endpoints?tenant=acme": 2, "/v1/endpoints?status=enabled": 3, "/v1/endpoints?status=disabled": 1,
		"/v1/endpoints?status=failing": 1, "/v1/endpoints?search=billing": 1, acme + "/endpoints?status=disabled": 0,
		acme + "/events?": 2, acme + "/events?type=b": 1, acme + "/events?since=1h": 2, acme + "/events?until=1h": 0,
		acme + "/deliveries?": 3, acme + "/deliveries?event_id=" + first: 1, acme + "/deliveries?endpoint_id=" + good.ID: 2,
		acme + "/deliveries?type=b": 2, acme + "/deliveries?type=b&status=failed": 1, acme + "/deliveries?status=held": 0,
		"/v1/deliveries?tenant=other": 2, "/v1/deliveries?type=a": 3, "/v1/deliveries?status=held": 1, "/v1/deliveries?status=Pending": 1,
		"/v1/deliveries?status=cancelled": 0, "/v1/deliveries?since=1h": 5, "/v1/deliveries?since=2999-01-01": 0, "/v1/deliveries?until=1h": 0,
	} {
		if got := walk(t, node, list); got != want {
			t.Errorf("%s has %d rows, want %d", list, got, want)
		}
	}
	wantText(t, node.Do("GET "+acme+"/events?limit=1", nil).Body, last)
	wantText(t, node.Do("GET "+acme+"/events?type=none", nil).Body, `{"data":[],"next_cursor":null}`)

	for query, want := range map[string][5]int64{
		"": {3, 2, 1, 1, 1}, "tenant=acme&since=1h": {3, 2, 1, 0, 0}, "tenant=other": {0, 0, 0, 1, 1}, "endpoint_id=" + bad.ID: {1, 0, 1, 0, 0},
	} {
		s := ferrytest.Call[admin.Stats](node.Client, "GET /v1/stats?"+query, nil)
		if got := [5]int64{s.Total.Attempts, s.Total.Succeeded, s.Total.Failed, s.Backlog.Pending, s.Backlog.Held}; got != want {
			t.Errorf("stats?%s: got %v, want %v", query, got, want)
		}
	}

	node.Stop()
	metrics := node.WithKey("").Do("GET /metrics", nil).Body
	wantText(t, metrics, `ferry_deliveries_total{status="succeeded"} 2`, "\nferry_held_deliveries 1", "\nferry_oldest_due_delivery_age_seconds ")
	wantNone(t, "/metrics", metrics, "acme", good.ID)
	proxied, err := http.NewRequestWithContext(t.Context(), http.MethodGet, node.URL+"/metrics", nil)
	must(t, err)
	proxied.Header.Set("X-Forwarded-Proto", "https")
	response, err := ferrytest.HTTP.Do(proxied)
	must(t, err)
	if must(t, response.Body.Close()); response.StatusCode != http.StatusUnauthorized {
		t.Errorf("/metrics through a proxy gave %d", response.StatusCode)
	}
}

func TestRowsWithOneTimestampArePagedOnceEach(t *testing.T) {
	t.Parallel()
	node := idle(t)
	for range 2 {
		node.AddEndpoint("acme", "", nil)
	}
	node.Exec(`WITH tick AS (SELECT (ferry.new_key() | 4095) + 1 AS key), made AS (
			INSERT INTO ferry.events (key, tenant, id, type, data) SELECT key + n, 'acme', n, 'a', '1' FROM tick, generate_series(1, 101) n RETURNING key)
		INSERT INTO ferry.unrouted (tenant, event, type, size) SELECT 'acme', key, 'a', 1 FROM made`)
	node.Run().Await(202, "")
	for list, want := range map[string]int{acme + "/events?": 101, acme + "/deliveries?": 202, "/v1/deliveries?": 202, "/v1/deliveries?type=a": 202} {
		if got := walk(t, node, list); got != want {
			t.Errorf("%s has %d rows, want %d", list, got, want)
		}
	}
}
