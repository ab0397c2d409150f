package delivery_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	ft "github.com/ferryhook/ferry/internal/testkit/ferrytest"
	"github.com/ferryhook/ferry/internal/testkit/pgtest"
	"github.com/ferryhook/ferry/store"
)

// tablesWith names the tables that hold some text, as text or as bytes. The text must be in values too short to be compressed.
func tablesWith(f *ft.Node, text string) (found []string) {
	f.T.Helper()
	rows, _ := f.Pool.Query(f.T.Context(), `SELECT oid::regclass::text FROM pg_class WHERE relnamespace = 'ferry'::regnamespace AND relkind = 'r'`)
	tables, err := pgx.CollectRows(rows, pgx.RowTo[string])
	ft.Must(f.T, err)
	for _, table := range tables {
		if f.Count(`SELECT count(*) FROM ONLY `+table+` t WHERE strpos(t::text, $1) + strpos(t::text, $2) > 0`, text, fmt.Sprintf("%x", text)) > 0 {
			found = append(found, table)
		}
	}
	return found
}

// echoing redirects to the request's body, so that it is in the answer and in the error.
func echoing(w http.ResponseWriter, r ft.Request) {
	w.Header().Set("Location", "/"+strings.Trim(r.Body, `"`))
	w.WriteHeader(http.StatusFound)
	_, _ = w.Write([]byte(r.Body))
}

func TestAnErasureLeavesNoTextBehind(t *testing.T) {
	for name, path := range map[string]string{"event": "/v1/tenants/acme/events/one", "tenant": "/v1/tenants/acme"} {
		t.Run(name, func(t *testing.T) {
			f := start(t)
			operator := ft.Receive(t, func(w http.ResponseWriter, r ft.Request) {
				_, rest, _ := strings.Cut(r.Body, `"error"`)
				_, _ = w.Write([]byte(`"error"` + rest))
			})
			f.AddEndpoint("_ferry", operator.URL, ft.Object{"event_types": []string{"endpoint.failing", "delivery.failed"}})
			for _, tenant := range []string{"acme", "other"} {
				f.AddEndpoint(tenant, ft.Receive(t, echoing).URL, ft.Object{"body": "raw", "retry": ft.Object{"initial": "100ms", "multiplier": 1, "max_attempts": 5}})
				f.Exec(`SELECT ferry.emit($1, 'a', to_json('private-' || $1), 'one', subject => 'private-' || $1, tags => ARRAY['private-' || $1])`, tenant)
			}
			f.Await(2, "status=failed")
			f.Await(4, "tenant=_ferry&status=succeeded")
			equal(t, "before, the text is in several tables", len(tablesWith(f, "private-acme")) >= 4, true)

			f.OK("DELETE "+path, nil)
			if name == "event" {
				equal(t, "tables with the text", tablesWith(f, "private-acme"), nil)
			}
			ft.Eventually(t, "the text is gone", func() bool { return tablesWith(f, "private-acme") == nil })
			equal(t, "the other tenant's notices", f.Count(`SELECT count(*) FROM ferry.all_events WHERE tenant = '_ferry' AND position('private-other' IN data) > 0`), 2)
		})
	}
}

func TestDeletingAnEventFreesItsID(t *testing.T) {
	t.Parallel()
	app := application(t)
	f, receiver := ft.Start(t, takingFrom(app.DatabaseURL)), ft.Receive(t, nil)
	e := f.AddEndpoint("acme", receiver.URL, ft.Object{"body": "raw"})
	doors := []func(data string){
		func(data string) { app.Exec(`SELECT ferry.emit('acme', 'a', $1::text, 'one')`, data) },
		func(data string) { f.Exec(`SELECT ferry.emit('acme', 'a', $1::text, 'one')`, data) },
		func(data string) {
			equal(t, "status", f.Do("POST /v1/tenants/acme/events", `{"type":"a","id":"one","data":`+data+`}`).Status, 202)
		},
	}
	for n := 1; n <= 6; n++ {
		data := fmt.Sprint((n + 1) / 2) // each comes twice, so the same content must be new too
		doors[n%3](data)
		f.Await(n, "status=succeeded&event_id=one")
		equal(t, "the event", string(ft.Call[store.Event](f.Client, "GET /v1/tenants/acme/events/one", nil).Data), data)
		if n == 2 {
			erased := f.Deliveries("endpoint_id=" + e.ID)[1]
			equal(t, "a retry of the erased event's delivery", f.Do("POST "+ft.DeliveryPath(erased)+"/retry", nil).Status, 409)
		}
		f.OK("DELETE /v1/tenants/acme/events/one", nil)
		equal(t, "erased", ft.Call[store.Event](f.Client, "GET /v1/tenants/acme/events/one", nil).Erased, true)
	}
	equal(t, "bodies", bodies(receiver.Requests()), []string{"1", "1", "2", "2", "3", "3"})
}

func TestAnEventIsReadAndErasedWhileItWaits(t *testing.T) {
	t.Parallel()
	app, receiver := application(t), ft.Receive(t, nil)
	f := ft.Open(t, pgtest.URL(t), takingFrom(app.DatabaseURL))
	f.AddEndpoint("acme", receiver.URL, ft.Object{"body": "raw"})
	for i, source := range []*ft.Node{f, app} {
		path := fmt.Sprint("/v1/tenants/acme/events/", i)
		source.Exec(`SELECT ferry.emit('acme', 'a', '"private"', $1)`, fmt.Sprint(i))
		equal(t, "data", string(ft.Call[store.Event](f.Client, "GET "+path, nil).Data), `"private"`)
		f.OK("DELETE "+path, nil)
		equal(t, "tables with the text", tablesWith(source, "private"), nil)
		equal(t, "erased", ft.Call[store.Event](f.Client, "GET "+path, nil).Erased, true)
	}
	equal(t, "an unknown event", f.Do("DELETE /v1/tenants/acme/events/2", nil).Status, 404)
	emitNumbers(app, "acme", 1, 1)
	f.Run().Await(1, "status=succeeded")
	equal(t, "bodies", bodies(receiver.Requests()), []string{"1"})
}

func TestErasingATenantCoversATransactionThatWasOpen(t *testing.T) {
	t.Parallel()
	app := application(t)
	f, receiver := ft.Start(t, takingFrom(app.DatabaseURL)), ft.Receive(t, nil)
	for i, source := range []*ft.Node{f, app} {
		open := openEmit(t, source.Pool, `SELECT ferry.emit('acme', 'a', '"private"', 'private')`)
		f.OK("DELETE /v1/tenants/acme", nil)
		f.AddEndpoint("acme", receiver.URL, ft.Object{"body": "raw"})
		ft.Must(t, open.Commit(t.Context()))
		emitNumbers(source, "acme", i, i)
		f.Await(1, "status=succeeded")
		ft.Eventually(t, "the text is gone", func() bool { return tablesWith(source, "private") == nil && tablesWith(f, "private") == nil })
	}
	equal(t, "bodies", bodies(receiver.Requests()), numbers(0, 1))
}

func TestAnErasureReachesASourceThatWasAwayAndSparesWhatCameLater(t *testing.T) {
	t.Parallel()
	app, receiver := application(t), ft.Receive(t, nil)
	name := pgtest.NewSwitch(t, app.DatabaseURL)
	f := ft.Start(t, takingFrom(name.URL))
	f.AddEndpoint("acme", receiver.URL, ft.Object{"body": "raw"})
	equal(t, "answers", sources(f)[1].Answers, true)
	name.Point("")
	name.Cut()
	app.Exec(`SELECT ferry.emit('acme', 'a', '"private"', 'one'), ferry.emit('gone', 'a', '"private"', 'private'), ferry.emit('acme', 'a', '1')`)
	f.OK("DELETE /v1/tenants/acme/events/one", nil)
	f.OK("DELETE /v1/tenants/gone", nil)
	f.AddEndpoint("gone", receiver.URL, ft.Object{"body": "raw"})
	emitNumbers(app, "gone", 1, 1)

	name.Point(app.DatabaseURL)
	f.Await(2, "status=succeeded")
	awaitRows(app, 0, "(SELECT FROM ferry.ids UNION ALL SELECT FROM ferry.emitted) anything")
	equal(t, "bodies", bodies(receiver.Requests()), []string{"1", "1"})
	equal(t, "tables with the text", tablesWith(f, "private"), nil)
}

func TestTheFiguresAgreeAfterAnEndpointIsDeleted(t *testing.T) {
	f := start(t)
	receiver := ft.Receive(t, nil)
	deleted := f.AddEndpoint("acme", receiver.URL, nil)
	f.AddEndpoint("acme", receiver.URL, nil)
	attempts := func(query string) int {
		return int(ft.Call[struct{ Total struct{ Attempts int64 } }](f.Client, "GET /v1/stats?"+query, nil).Total.Attempts)
	}
	emitNumbers(f, "acme", 1, 3)
	f.Await(6, "status=succeeded")
	equal(t, "before", attempts(""), 6)
	emitNumbers(f, "acme", 4, 5) // these are not yet folded when the endpoint goes
	f.Await(10, "status=succeeded")
	f.OK("DELETE "+deleted.Path, nil)
	equal(t, "after", []int{attempts(""), attempts("tenant=acme"), attempts("since=1h&step=1m")}, []int{5, 5, 5})
}

func TestAnIDThatIsUsedAgainWhileItsErasureIsOnItsWayStaysTaken(t *testing.T) {
	t.Parallel()
	f := ft.Open(t, pgtest.URL(t))
	db := f.Engine.Store()
	emit := func(id string) int {
		return f.Do("POST /v1/tenants/acme/events", ft.Object{"type": "a", "data": 1, "id": id}).Status
	}
	emit("reused")
	emit("freed")
	erased, err := db.EraseTenant(t.Context(), "acme", store.AuditRecord{})
	ft.Must(t, err)
	equal(t, "emitting after the erasure", emit("reused"), http.StatusAccepted)

	var source string
	ft.Must(t, f.Pool.QueryRow(t.Context(), `SELECT id FROM ferry.sources`).Scan(&source))
	ft.Must(t, db.ApplyErasures(t.Context(), db.OwnSource(), source, erased.Erasures))
	equal(t, "ids left", f.Count(`SELECT count(*) FROM ferry.ids`), 1)
	equal(t, "repeating it", emit("reused"), http.StatusOK)
}

func TestAFailureThatIsAnsweredTooLateIsNotToldOf(t *testing.T) {
	for _, name := range []string{"cancel", "event", "endpoint", "tenant"} {
		t.Run(name, func(t *testing.T) {
			f, overruled := start(t), make(chan struct{})
			receiver := ft.Receive(t, func(w http.ResponseWriter, r ft.Request) {
				select {
				case <-overruled:
					echoing(w, r)
				case <-r.Gone:
				}
			})
			e := f.AddEndpoint("acme", receiver.URL, ft.Object{"body": "raw", "retry": ft.Object{"max_attempts": 1}})
			f.Exec(`SELECT ferry.emit('acme', 'a', '"private"', 'one')`)
			receiver.Await(1)
			f.OK(map[string]string{
				"cancel":   "POST " + ft.DeliveryPath(f.Deliveries("")[0]) + "/cancel",
				"event":    "DELETE /v1/tenants/acme/events/one",
				"endpoint": "DELETE /v1/tenants/acme/endpoints/" + e.ID,
				"tenant":   "DELETE /v1/tenants/acme",
			}[name], nil)
			close(overruled)
			f.Stop() // which records what is in flight

			equal(t, "tables with a notice", tablesWith(f, "delivery.failed"), nil)
			if name == "event" {
				equal(t, "tables with the text", tablesWith(f, "private"), nil)
			}
		})
	}
}

func TestErasingATenantEndsItsNoticesAtOnceAndSparesLaterOnes(t *testing.T) {
	t.Parallel()
	f, operator := ft.Open(t, pgtest.URL(t)), ft.Receive(t, nil)
	f.AddEndpoint("_ferry", operator.URL, ft.Object{"event_types": []string{"endpoint.created"}})
	f.AddEndpoint("acme", operator.URL+"/private", nil)
	f.OK("DELETE /v1/tenants/acme", nil)
	equal(t, "tables with the text", tablesWith(f, "/private"), nil)

	later := f.AddEndpoint("acme", operator.URL, nil)
	ft.Must(t, f.Engine.Store().EraseDeleted(t.Context()))
	equal(t, "tenants that are being erased", f.Count(`SELECT count(*) FROM ferry.tenants WHERE erasing`), 0)
	f.Run().Await(1, "status=succeeded")
	equal(t, "the notice is of the later endpoint", strings.Contains(operator.Await(1)[0].Body, later.ID), true)
}
