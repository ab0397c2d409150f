package api_test

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/url"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/ferryhook/ferry/admin"
	ft "github.com/ferryhook/ferry/internal/testkit/ferrytest"
	"github.com/ferryhook/ferry/store"
)

func startBulk(c ft.Client, action string, filter object) store.Bulk {
	c.T.Helper()
	return ft.Call[store.Bulk](c, "POST /v1/bulk", object{"action": action, "filter": filter})
}

// awaitBulk waits for an action's status and figures, written as "finished: 3 queued, 2 succeeded, 0 waiting, 1 failed".
func awaitBulk(c ft.Client, id, want string) (bulk store.Bulk) {
	c.T.Helper()
	var got string
	defer func() {
		if got != want {
			c.T.Logf("it stands at %q", got)
		}
	}()
	ft.Eventually(c.T, "the action is "+want, func() bool {
		bulk = ft.Call[store.Bulk](c, "GET /v1/bulk/"+id, nil)
		got = fmt.Sprintf("%s: %d queued, %d succeeded, %d waiting, %d failed", bulk.Status, bulk.Queued, bulk.Succeeded, bulk.Waiting, bulk.Failed)
		return got == want
	})
	return bulk
}

// switchable answers with the status that it holds.
func switchable(t *testing.T, first int) (*ft.Receiver, *atomic.Int32) {
	status := new(atomic.Int32)
	status.Store(int32(first))
	return ft.Receive(t, func(w http.ResponseWriter, _ ft.Request) { w.WriteHeader(int(status.Load())) }), status
}

func emitMany(c ft.Client, count int) {
	c.OK("POST /v1/events", object{"events": slices.Repeat([]object{{"tenant": "acme", "type": "a", "data": 1}}, count)})
}

func TestBulkActionsTakeWhatTheLogShows(t *testing.T) {
	t.Parallel()
	node, random := ft.Start(t), rand.New(rand.NewPCG(3, 4))
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	var endpoints []string
	for _, tenant := range []string{"acme", "acme", "other"} {
		endpoints = append(endpoints, node.AddEndpoint(tenant, "", nil).ID)
	}
	node.OK("POST "+acme+"/endpoints/"+endpoints[1]+"/disable", nil)
	var events []object
	for i := range 80 {
		events = append(events, object{"tenant": pick("acme", "other"), "id": fmt.Sprint("e", i), "type": pick("a", "b"), "data": 1,
			"subject": pick("s1", "s2"), "tags": []string{pick("t1", "t2")}, "channels": []string{pick("c1", "c2")}})
	}
	node.OK("POST /v1/events", object{"events": events})
	middle := ft.Call[store.EventPage](node.Client, "GET /v1/events?limit=40", nil).Data[39].CreatedAt.Format(time.RFC3339Nano)

	for round := range 40 {
		filter, query := object{}, url.Values{}
		for _, part := range [][]string{
			{"tenant", "acme"}, {"endpoint_id", endpoints[0], endpoints[1]}, {"type", "a", "b"}, {"subject", "s1"}, {"tag", "t1"}, {"channel", "c2"}, {"since", middle}, {"until", middle},
		} {
			if random.IntN(4) == 0 {
				query.Set(part[0], pick(part[1:]...))
				filter[part[0]] = query.Get(part[0])
			}
		}
		action, statuses := "cancel", []string{pick("pending", "held", "undelivered")}
		if round%2 == 1 {
			action, statuses = "retry", []string{"cancelled"}
		}
		filter["status"] = statuses[0]
		before, selected := node.Deliveries(""), node.Deliveries(query.Encode()+"&status="+statuses[0])
		counted := ft.Call[store.Bulk](node.Client, "POST /v1/bulk", object{"action": action, "filter": filter, "dry_run": true})
		bulk := startBulk(node.Client, action, filter)
		ft.Eventually(t, "all is queued", func() bool {
			bulk = ft.Call[store.Bulk](node.Client, "GET /v1/bulk/"+bulk.ID, nil)
			return bulk.QueuedAt != nil
		})
		if n := int64(len(selected)); *counted.Matched != n || *bulk.Matched != n || bulk.Queued != n || counted.ID != "" {
			t.Fatalf("%s %v: the log has %d, the count %d, and it queued %d", action, filter, n, *counted.Matched, bulk.Queued)
		}
		for i, after := range node.Deliveries("") {
			if wanted := slices.ContainsFunc(selected, func(d store.Delivery) bool { return d.ID == after.ID }); wanted != (after.Status != before[i].Status) {
				t.Fatalf("%s %v took %s from %s to %s", action, filter, after.ID, before[i].Status, after.Status)
			}
		}
	}
}

func TestABulkRetryReportsWhatArrived(t *testing.T) {
	t.Parallel()
	node := ft.Start(t)
	mended, status := switchable(t, 400)
	held := node.AddEndpoint("acme", mended.URL, nil)
	node.AddEndpoint("acme", mended.URL, nil)
	node.AddEndpoint("acme", ft.Receive(t, ft.Status(400)).URL, nil)
	erased := node.Emit("acme", "a", "1")
	emitMany(node.Client, 2)
	node.Await(9, "status=failed")
	node.OK("DELETE "+acme+"/events/"+erased, nil)
	node.OK("POST "+held.Path+"/disable", nil)
	status.Store(200)

	bulk := startBulk(node.Client, "retry", object{"status": "failed"})
	if bulk = awaitBulk(node.Client, bulk.ID, "running: 6 queued, 2 succeeded, 2 waiting, 2 failed"); *bulk.Matched != 9 || bulk.Skipped != 3 {
		t.Errorf("the erased event should be skipped: %+v", bulk)
	}
	node.OK("POST "+held.Path+"/enable", nil)
	awaitBulk(node.Client, bulk.ID, "finished: 6 queued, 4 succeeded, 0 waiting, 2 failed")
	wantText(t, node.Do("GET /v1/audit", nil).Body, `"bulk.retry"`, "9 matched")
}

func TestAHangingEndpointDelaysNoOtherInAnAction(t *testing.T) {
	t.Parallel()
	node, fine := idle(t), ft.Receive(t, nil)
	for _, address := range []string{ft.Receive(t, ft.Hang).URL, fine.URL, ft.Receive(t, ft.Hang).URL} {
		node.AddEndpoint("acme", address, object{"timeout": "60s", "max_in_flight": 2})
	}
	emitMany(node.Client, 200)
	node.Exec(`WITH gone AS (DELETE FROM ferry.owed RETURNING *) INSERT INTO ferry.delivery_log (event, endpoint, status) SELECT event, endpoint, 'cancelled' FROM gone`)
	bulk := startBulk(node.Run().Client, "retry", object{})
	node.Await(200, "status=succeeded")

	stopped := ft.Call[store.Bulk](node.Client, "POST /v1/bulk/"+bulk.ID+"/stop", nil)
	if stopped.Status != "stopped" || stopped.Queued > 400 || stopped.Skipped != 600-stopped.Queued {
		t.Errorf("it should have queued little for those that hang: %+v", stopped)
	}
	cancel := startBulk(node.Client, "cancel", object{})
	awaitBulk(node.Client, cancel.ID, fmt.Sprintf("finished: %d queued, 0 succeeded, 0 waiting, 0 failed", *cancel.Matched))
	awaitBulk(node.Client, bulk.ID, fmt.Sprintf("stopped: %d queued, 200 succeeded, 0 waiting, 0 failed", stopped.Queued))
}

func TestAllThatHasNotArrivedGoesWithOneCall(t *testing.T) {
	t.Parallel()
	node := ft.Start(t)
	rarely := object{"initial": "1h"}
	var statuses []*atomic.Int32
	for _, code := range []int{400, 410, 503} {
		receiver, status := switchable(t, code)
		node.AddEndpoint("acme", receiver.URL, object{"retry": rarely})
		statuses = append(statuses, status)
	}
	off := node.AddEndpoint("acme", ft.Receive(t, nil).URL, nil)
	node.OK("POST "+off.Path+"/disable", nil)
	node.OK("POST "+acme+"/events", object{"type": "a", "data": 1, "deliver_at": time.Now().Add(time.Hour)})
	event := node.Emit("acme", "a", "1")
	ft.Eventually(t, "each has had its attempt", func() bool {
		return len(slices.DeleteFunc(node.Deliveries("event_id="+event), func(d store.Delivery) bool { return d.Attempts == 0 })) == 3
	})
	lacking := ft.Call[admin.Undelivered](node.Client, "GET "+acme+"/undelivered", nil)
	if lacking.Total() != 4 || lacking.Failed == 0 || len(lacking.Endpoints) != 4 || len(node.Deliveries("status=undelivered")) != 4 {
		t.Fatalf("got %+v", lacking)
	}
	for _, status := range statuses {
		status.Store(200)
	}
	bulk := ft.Call[store.Bulk](node.Client, "POST "+acme+"/undelivered/send", nil)
	awaitBulk(node.Client, bulk.ID, "running: 4 queued, 3 succeeded, 1 waiting, 0 failed")
	node.OK("POST "+off.Path+"/enable", nil)
	awaitBulk(node.Client, bulk.ID, "finished: 4 queued, 4 succeeded, 0 waiting, 0 failed")
	wantText(t, node.Do("GET "+acme+"/undelivered", nil).Body, `"failed":0,"waiting":0`)

	again := ft.Call[store.Bulk](node.Client, "POST "+acme+"/events/"+event+"/resend", nil)
	awaitBulk(node.Client, again.ID, "finished: 4 queued, 4 succeeded, 0 waiting, 0 failed")
	node.Await(4, "status=pending")
}

func TestNoActionSendsAScheduledEventEarly(t *testing.T) {
	t.Parallel()
	node, receiver := ft.Start(t), ft.Receive(t, nil)
	node.AddEndpoint("acme", receiver.URL, nil)
	due := time.Now().Add(time.Hour).UTC().Truncate(time.Second)
	node.OK("POST "+acme+"/events", object{"type": "a", "data": 1, "deliver_at": due})
	wantJSON(t, startBulk(node.Client, "retry", object{}).Matched, "0")
	awaitBulk(node.Client, startBulk(node.Client, "cancel", object{}).ID, "finished: 1 queued, 0 succeeded, 0 waiting, 0 failed")
	awaitBulk(node.Client, startBulk(node.Client, "retry", object{}).ID, "running: 1 queued, 0 succeeded, 1 waiting, 0 failed")
	if d := node.Await(1, "status=pending")[0]; !d.NextAttemptAt.Equal(due) || len(receiver.Requests()) > 0 {
		t.Errorf("it is due at %s", d.NextAttemptAt)
	}
}

func TestAReplayOfAnEmptyListIsRefused(t *testing.T) {
	t.Parallel()
	node := ft.Start(t)
	route := "POST " + node.AddEndpoint("acme", ft.Receive(t, nil).URL, nil).Path + "/replay"
	wantText(t, node.Do(route, `{"since":"1h","include":[]}`).Body, "include is empty")
	wantText(t, node.Do(route, `{"since":"1h","include":null}`).Body, `"include":["failed"]`)
}

func TestAReplayTakesFiltersAndCancelledDeliveries(t *testing.T) {
	t.Parallel()
	node, receiver := ft.Start(t), ft.Receive(t, nil)
	node.Emit("acme", "a", "1")
	node.Emit("acme", "b", "1")
	e := node.AddEndpoint("acme", receiver.URL, nil)
	node.OK("POST "+e.Path+"/disable", nil)
	node.Emit("acme", "a", "1")
	node.Emit("acme", "b", "1")
	awaitBulk(node.Client, startBulk(node.Client, "cancel", object{}).ID, "finished: 2 queued, 0 succeeded, 0 waiting, 0 failed")

	input := object{"since": "1h", "type": "a", "include": []string{"cancelled", "missed"}, "dry_run": true}
	wantJSON(t, ft.Call[store.Replay](node.Client, "POST "+e.Path+"/replay", input).Matched, "2")
	delete(input, "dry_run")
	id := ft.Call[store.Replay](node.Client, "POST "+e.Path+"/replay", input).ID
	awaitBulk(node.Client, id, "running: 2 queued, 0 succeeded, 2 waiting, 0 failed")
	wantText(t, node.Do("GET "+e.Path+"/replays/"+id, nil).Body, `"status":"finished"`, `"waiting":2`)
	node.OK("POST "+e.Path+"/enable", nil)
	awaitBulk(node.Client, id, "finished: 2 queued, 2 succeeded, 0 waiting, 0 failed")
	node.Await(2, "type=a&status=succeeded")
	node.Await(1, "type=b")
}

func TestBulkActionsCheckTheirInputAndKeepToTheirTenant(t *testing.T) {
	t.Parallel()
	node := idle(t)
	e := node.AddEndpoint("acme", "", nil)
	node.Emit("acme", "a", "1")
	for body, want := range map[string]string{
		`{"action":"cancel"}`: "filter is required", `{"action":"drop","filter":{}}`: "action ", `{"action":"cancel","filter":{"typ":"a"}}`: "filter.typ ",
		`{"action":"cancel","filter":{"since":"soon"}}`: "since ",
	} {
		wantProblem(t, node.Do("POST /v1/bulk", body), 422, want)
	}
	other := node.WithKey(newKey(node.Client, "admin", "other").Token)
	wantJSON(t, startBulk(other, "cancel", object{}).Matched, "0")
	wantProblem(t, other.Do("POST /v1/bulk", object{"action": "cancel", "filter": object{"tenant": "acme"}}), 403, "only the tenant other")
	wantProblem(t, other.Do("POST /v1/bulk", object{"action": "cancel", "filter": object{"endpoint_id": e.ID}}), 404, "no such endpoint")
	wantProblem(t, other.Do("GET /v1/bulk/"+startBulk(node.Client, "cancel", object{}).ID, nil), 404, "no such bulk action")
	for range 20 {
		startBulk(node.Client, "cancel", object{"tenant": "acme"})
	}
	wantProblem(t, node.Do("POST /v1/bulk", object{"action": "cancel", "filter": object{"tenant": "acme"}}), 409, "limit of 20")
	node.OK("DELETE "+acme, nil)
	wantJSON(t, node.Count(`SELECT count(*) FROM ferry.bulk_actions WHERE tenant = 'acme'`), "0")
	wantJSON(t, node.Count(`SELECT count(*) FROM ferry.bulk_parts`), "1")
}

func TestABroadcastReachesEachTenantOnce(t *testing.T) {
	t.Parallel()
	node, receiver := idle(t), ft.Receive(t, nil)
	for tenant, settings := range map[string]object{
		"all": nil, "prefix": {"event_types": []string{"terms.*"}}, "taken": nil, "unwanted": {"event_types": []string{"a"}}, "channel": {"channels": []string{"eu"}},
	} {
		node.AddEndpoint(tenant, receiver.URL, settings)
	}
	node.AddEndpoint("all", receiver.URL, object{"body": "raw"})
	node.AddEndpoint("_ferry", receiver.URL, object{"event_types": []string{"terms.*"}})
	node.OK("POST /v1/tenants/taken/events", `{"id":"terms-3","type":"b","data":0}`)
	node.OK("PUT /v1/event-types/terms.changed", `{"schema":{"type":"object"}}`)
	wantProblem(t, node.Do("POST /v1/broadcasts", `{"type":"terms.changed","data":3}`), 422, "data")

	const event = `{"id":"terms-3","type":"terms.changed","data":{"v":  3}}`
	first := ft.Call[store.Bulk](node.Client, "POST /v1/broadcasts", event)
	again := ft.Call[store.Bulk](node.Run().Client, "POST /v1/broadcasts", event)
	for _, id := range []string{again.ID, first.ID} {
		if bulk := awaitBulk(node.Client, id, "finished: 3 queued, 3 succeeded, 0 waiting, 0 failed"); *bulk.Tenants != 2 || *bulk.Matched != 3 || bulk.Skipped != 1 || bulk.EventID != "terms-3" {
			t.Errorf("got %+v", bulk)
		}
	}
	node.Await(3, "type=terms.changed&status=succeeded")
	if requests := receiver.Await(4); len(requests) != 4 || !slices.ContainsFunc(requests, func(r ft.Request) bool { return r.Body == `{"v":  3}` }) {
		t.Errorf("got %+v", requests)
	}
}

func TestManyReplaysAtOnceLeaveConnectionsForOthers(t *testing.T) {
	t.Parallel()
	node := ft.Start(t)
	emitMany(node.Client, 2)
	var replays sync.WaitGroup
	endpoints := make([]ft.Endpoint, 100)
	for i := range endpoints {
		endpoints[i] = node.AddEndpoint("acme", "", nil)
	}
	// Every step waits for this lock, as it would behind a slow one.
	blocker, err := pgx.Connect(t.Context(), node.DatabaseURL)
	must(t, err)
	defer blocker.Close(t.Context())
	_, err = blocker.Exec(t.Context(), `SET idle_session_timeout = 0; SELECT pg_advisory_lock(hashtext('ferry'), hashtext('history'))`)
	must(t, err)
	for _, e := range endpoints {
		replays.Go(func() {
			for range 5 {
				node.Do("POST "+e.Path+"/replay", `{"since":"1h","include":["missed"]}`)
			}
		})
	}
	replays.Wait()
	ft.Eventually(t, "all have their job", func() bool {
		return node.Count(`SELECT count(*) FROM ferry.river_job WHERE kind = 'bulk' AND state = 'running'`) >= 500
	})
	receiver := ft.Receive(t, nil)
	node.AddEndpoint("other", receiver.URL, nil)
	node.Emit("other", "a", "1")
	node.Await(1, "tenant=other&status=succeeded")

	must(t, blocker.Close(t.Context()))
	ft.Eventually(t, "all is queued", func() bool { return node.Count(`SELECT count(*) FROM ferry.bulk_parts`) == 0 })
	wantJSON(t, []int{node.Count(`SELECT sum(queued) FROM ferry.bulk_actions`), node.Count(`SELECT count(*) FROM ferry.owed`)}, "[200,200]")
}

func TestAFilterForgivesSpacesAndRefusesAnUnknownEndpoint(t *testing.T) {
	t.Parallel()
	node := idle(t)
	e := node.AddEndpoint("acme", "", nil)
	node.Emit("acme", "a", "1")
	wantText(t, node.Do("GET "+acme+"/undelivered?endpoint_id=+"+e.ID+"+", nil).Body, `"waiting":1`)
	wantProblem(t, node.Do("GET "+acme+"/undelivered?endpoint_id=ep_mistyped", nil), 404, "no such endpoint")
	wantText(t, node.Do("GET /v1/audit?tenant=+acme+", nil).Body, e.ID)
	node.OK("GET /v1/endpoint-defaults?tenant=+acme+", nil)
}
