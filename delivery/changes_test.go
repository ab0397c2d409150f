package delivery_test

import (
	"io"
	"net/http"
	"testing"

	ft "github.com/ferryhook/ferry/internal/testkit/ferrytest"
	"github.com/ferryhook/ferry/internal/testkit/pgtest"
	"github.com/ferryhook/ferry/store"
)

func TestTheNextAttemptSeesAChangeMadeOnAnotherNode(t *testing.T) {
	worker := start(t)
	other := ft.Open(t, worker.DatabaseURL)
	moved := ft.Receive(t, nil)
	for tenant, change := range map[string]func(ft.Endpoint){
		"moved":    func(e ft.Endpoint) { other.OK("PATCH "+e.Path, ft.Object{"url": moved.URL}) },
		"disabled": func(e ft.Endpoint) { other.OK("POST "+e.Path+"/disable", nil) },
		"deleted":  func(e ft.Endpoint) { other.OK("DELETE "+e.Path, nil) },
		"erased":   func(ft.Endpoint) { other.OK("DELETE /v1/tenants/erased", nil) },
	} {
		// Quick answers first, so that the lane has loaded more by the time that it is held up.
		gate := make(chan struct{})
		receiver := ft.Receive(t, func(w http.ResponseWriter, r ft.Request) {
			if r.Body == "5" {
				<-gate
				w.WriteHeader(http.StatusInternalServerError)
			}
		})
		e := worker.AddEndpoint(tenant, receiver.URL, ft.Object{"max_in_flight": 1, "body": "raw"})
		emitNumbers(worker, tenant, 1, 10)
		receiver.Await(5)
		change(e)
		close(gate)
		if tenant == "moved" {
			moved.Await(6)
		} else {
			awaitRows(worker, 0, "ferry.lanes l JOIN ferry.endpoints p ON p.key = l.endpoint WHERE node > 0 AND tenant = '"+tenant+"'")
		}
		equal(t, tenant, bodies(receiver.Requests()), []string{"1", "2", "3", "4", "5"})
	}
}

func TestRetryingByHandTwiceMakesTwoMoreAttempts(t *testing.T) {
	a, b := startTwo(t)
	receiver, open := gated(t, 400)
	a.AddEndpoint("acme", receiver.URL, nil)
	a.Emit("acme", "a", "1")
	receiver.Await(1)
	retry := "POST " + ft.DeliveryPath(a.Await(1, "")[0]) + "/retry"
	b.OK(retry, nil) // while the first attempt is in flight
	b.OK(retry, nil)
	open()
	equal(t, "attempts", a.Await(1, "status=failed")[0].Attempts, 3)
	a.OK(retry, nil)
	b.OK(retry, nil)
	equal(t, "attempts", a.Await(1, "status=failed")[0].Attempts, 5)
	equal(t, "requests with one id", receiver.Requests()[4].Number, 5)
}

func TestCancellingAndErasingStandAgainstAnAttemptInFlight(t *testing.T) {
	f := start(t)
	receiver, open := gated(t, 500)
	f.AddEndpoint("acme", receiver.URL, nil)
	cancelled, erased := f.Emit("acme", "a", "1"), f.Emit("acme", "a", "2")
	receiver.Await(2)
	f.OK("POST "+ft.DeliveryPath(f.Await(1, "event_id="+cancelled)[0])+"/cancel", nil)
	f.OK("DELETE /v1/tenants/acme/events/"+erased, nil)
	open()
	awaitRows(f, 2, "ferry.all_attempts")
	both := f.Await(2, "status=cancelled")
	equal(t, "logged answer", f.Attempts(both[0])[0].ResponseHeaders, map[string]string{})
	equal(t, "data", ft.Call[store.Event](f.Client, "GET /v1/tenants/acme/events/"+erased, nil).Data, nil)
	equal(t, "retrying the erased one", f.Do("POST "+ft.DeliveryPath(both[0])+"/retry", nil).Status, http.StatusConflict)
	f.OK("POST "+ft.DeliveryPath(both[1])+"/retry", nil)
	equal(t, "attempts", f.Await(1, "status=failed")[0].Attempts, 2)
}

func TestLostJobsAndWakesAreMadeUpFor(t *testing.T) {
	t.Parallel()
	f := ft.Open(t, pgtest.URL(t))
	receiver, open := gated(t, 200)
	f.AddEndpoint("acme", receiver.URL, nil)
	f.Run().Emit("acme", "a", "1")
	receiver.Await(1)
	f.Exec(`DELETE FROM ferry.river_job`)
	open()
	f.Emit("acme", "a", "2")
	f.Await(2, "status=succeeded")

	// What a node leaves that dies after routing an event, and what one of format 1 leaves that dies holding a lane's job.
	for _, tenant := range []string{"unwoken", "jobless"} {
		f.AddEndpoint(tenant, receiver.URL, nil)
		f.Exec(`WITH e AS (INSERT INTO ferry.events (tenant, id, type, data) VALUES ($1, 'x', 'a', '1') RETURNING key)
			INSERT INTO ferry.owed (event, endpoint, due_at, size) SELECT e.key, p.key, now(), 1 FROM e, ferry.endpoints p WHERE p.tenant = $1`, tenant)
	}
	f.Exec(`UPDATE ferry.lanes SET node = 0, due_at = now() + interval '1s' WHERE endpoint = (SELECT max(key) FROM ferry.endpoints)`)
	f.Await(4, "status=succeeded")
}

func TestAResultThatCannotBeRecordedFailsNoOther(t *testing.T) {
	f := start(t)
	f.Exec(`ALTER TABLE ferry.delivery_log ADD CONSTRAINT broken CHECK (endpoint <> 1)`)
	receiver, open := gated(t, 200)
	for range 10 {
		f.AddEndpoint("acme", receiver.URL, nil)
	}
	f.Emit("acme", "a", "1")
	receiver.Await(10)
	open()
	f.Await(9, "status=succeeded")
	f.Exec(`ALTER TABLE ferry.delivery_log DROP CONSTRAINT broken`)
	for _, d := range f.Await(10, "status=succeeded") {
		equal(t, "attempts spent", d.Attempts, 1)
	}
}

func TestAWaitingBatchIsSentSinglyOnceTheEndpointTakesNone(t *testing.T) {
	f := start(t)
	receiver, status := switchable(t, http.StatusInternalServerError)
	e := f.AddEndpoint("acme", receiver.URL, ft.Object{
		"batch": ft.Object{"max_events": 2, "max_wait": "60s"}, "retry": ft.Object{"initial": "1h"}, "ordered": true,
	})
	emitNumbers(f, "acme", 1, 2)
	awaitRows(f, 2, "ferry.all_attempts")
	f.OK("PATCH "+e.Path, ft.Object{"batch": nil, "transform": `{"n": data}`})
	status.Store(http.StatusOK)
	f.OK("POST "+e.Path+"/retry", nil)
	f.Await(2, "status=succeeded")
	equal(t, "bodies", bodies(receiver.Requests()[1:]), []string{`{"n":1}`, `{"n":2}`})
}

func TestAReplacedClientSecretDoesNotLeaveAfterALate401(t *testing.T) {
	f := start(t)
	issue := func(w http.ResponseWriter, _ ft.Request) { _, _ = io.WriteString(w, `{"access_token": "token-1234"}`) }
	before, after := ft.Receive(t, issue), ft.Receive(t, issue)
	changed := make(chan struct{})
	receiver := ft.Receive(t, func(w http.ResponseWriter, r ft.Request) {
		if r.Number == 1 {
			<-changed
			w.WriteHeader(http.StatusUnauthorized)
		}
	})
	e := f.AddEndpoint("acme", receiver.URL, ft.Object{"oauth2": ft.Object{"token_url": before.URL, "client_id": "a", "client_secret": "old-secret"}})
	f.Emit("acme", "a", "1")
	receiver.Await(1)
	f.OK("PATCH "+e.Path, ft.Object{"oauth2": ft.Object{"token_url": after.URL, "client_id": "a", "client_secret": "new-secret"}})
	close(changed)
	f.Await(1, "status=succeeded")
	equal(t, "requests for a token with the old secret", len(before.Requests()), 1)
}
