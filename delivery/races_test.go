package delivery_test

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"go.opentelemetry.io/otel/trace"
	"go.opentelemetry.io/otel/trace/noop"

	"github.com/ferryhook/ferry/delivery"
	ft "github.com/ferryhook/ferry/internal/testkit/ferrytest"
	"github.com/ferryhook/ferry/internal/testkit/pgtest"
	"github.com/ferryhook/ferry/store"
)

// outsider is a connection that is none of the node's.
func outsider(f *ft.Node) *pgx.Conn {
	conn, err := pgx.Connect(f.T.Context(), f.DatabaseURL+"&idle_in_transaction_session_timeout=0&idle_session_timeout=0")
	ft.Must(f.T, err)
	f.T.Cleanup(func() { _ = conn.Close(context.Background()) })
	return conn
}

func countOn(t testing.TB, conn *pgx.Conn, sql string) (count int) {
	t.Helper()
	ft.Must(t, conn.QueryRow(t.Context(), sql).Scan(&count))
	return count
}

// holdOpen runs sql in a transaction that stays open until commit is called.
func holdOpen(f *ft.Node, sql string) (commit func()) {
	conn := outsider(f)
	_, err := conn.Exec(f.T.Context(), "BEGIN ISOLATION LEVEL REPEATABLE READ; "+sql)
	ft.Must(f.T, err)
	return func() {
		_, err := conn.Exec(f.T.Context(), "COMMIT")
		ft.Must(f.T, err)
	}
}

func awaitBlocked(f *ft.Node, sessions int) {
	f.T.Helper()
	awaitRows(f, sessions, "pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'")
}

func textOfRows(f *ft.Node, sql string) (text string) {
	f.T.Helper()
	ft.Must(f.T, f.Pool.QueryRow(f.T.Context(), `SELECT ARRAY(`+sql+`)::text`).Scan(&text))
	return text
}

func TestNothingLeavesAfterAChangeHasAnsweredHoweverSlowTheTokenServer(t *testing.T) {
	worker := start(t)
	other := ft.Open(t, worker.DatabaseURL)
	gate := make(chan struct{})
	tokens := ft.Receive(t, func(w http.ResponseWriter, r ft.Request) {
		select {
		case <-gate:
		case <-r.Gone:
		}
		w.Header().Set("Content-Type", "application/json")
		_, _ = io.WriteString(w, `{"access_token": "token"}`)
	})
	receiver := ft.Receive(t, nil)
	add := func(tenant string) ft.Endpoint {
		return worker.AddEndpoint(tenant, receiver.URL+"/"+tenant, ft.Object{"body": "raw", "timeout": "60s", "ordered": true,
			"oauth2": ft.Object{"token_url": tokens.URL, "client_id": tenant, "client_secret": "secret"}})
	}
	add("erased")
	moved, erased := add("moved"), worker.Emit("erased", "a", "1")
	worker.Emit("moved", "a", "2")
	tokens.Await(2)
	other.OK("DELETE /v1/tenants/erased/events/"+erased, nil)
	other.OK("PATCH "+moved.Path, ft.Object{"url": receiver.URL + "/new"})
	close(gate)
	worker.Emit("erased", "a", "3")
	worker.Await(2, "status=succeeded")
	arrived := map[string]string{}
	for _, r := range receiver.Requests() {
		arrived[r.Path] += r.Body
	}
	equal(t, "arrivals", arrived, map[string]string{"/erased": "3", "/new": "2"})
}

func TestAChangeOutlastsAnOwnerThatNeverAnswers(t *testing.T) {
	t.Parallel()
	f := ft.Open(t, pgtest.URL(t))
	e := f.AddEndpoint("acme", ft.Receive(t, nil).URL, nil)
	f.Exec(`WITH dead AS (INSERT INTO ferry.nodes DEFAULT VALUES RETURNING id) UPDATE ferry.lanes SET node = id FROM dead`)
	asked := time.Now()
	f.OK("POST "+e.Path+"/disable", nil)
	if waited := time.Since(asked); waited < 3*time.Second {
		t.Errorf("it answered after %s, while the owner could still trust its lease", waited)
	}
}

func TestAClaimThatWaitsForAChangeReadsItsSettings(t *testing.T) {
	t.Parallel()
	f := ft.Open(t, pgtest.URL(t))
	receiver, db := ft.Receive(t, nil), f.Engine.Store()
	e := f.AddEndpoint("acme", receiver.URL, nil)
	node, err := db.Join(t.Context())
	ft.Must(t, err)

	// This stops the change after it has locked the lane.
	f.Exec(`CREATE FUNCTION ferry.stall() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM pg_advisory_xact_lock(1); RETURN NULL; END';
		CREATE TRIGGER stall AFTER INSERT ON ferry.audit EXECUTE FUNCTION ferry.stall()`)
	commit := holdOpen(f, `SELECT pg_advisory_xact_lock(1)`)
	var (
		both    sync.WaitGroup
		claimed map[int64]*store.Endpoint
	)
	both.Go(func() { f.OK("PATCH "+e.Path, ft.Object{"url": receiver.URL + "/new"}) })
	awaitBlocked(f, 1)
	both.Go(func() { claimed, err = db.Claim(t.Context(), node, []int64{1}) })
	awaitBlocked(f, 2)
	commit()
	both.Wait()
	ft.Must(t, err)
	equal(t, "claimed", []any{claimed[1].Version, claimed[1].URL}, []any{int64(2), receiver.URL + "/new"})
}

func TestRaisingTheRateAppliesAtOnce(t *testing.T) {
	a := start(t)
	receiver := ft.Receive(t, nil)
	slow := ft.Object{"rate_per_second": 0.001}
	sleeping := a.AddEndpoint("sleeping", receiver.URL, slow)
	emitNumbers(a, "sleeping", 1, 3)
	a.Await(1, "status=succeeded")
	a.Stop()
	b := a.Peer()
	running := b.AddEndpoint("running", receiver.URL, slow)
	emitNumbers(b, "running", 1, 3)
	b.Await(2, "status=succeeded")
	for i, e := range []ft.Endpoint{running, sleeping} {
		b.OK("PATCH "+e.Path, ft.Object{"rate_per_second": 100})
		b.Await(4+2*i, "status=succeeded")
	}
}

func TestAMemberThatIsCancelledAndRetriedWhileItsBatchIsInFlightStopsNothing(t *testing.T) {
	f := start(t)
	gate := make(chan struct{})
	var requests atomic.Int32
	receiver := ft.Receive(t, func(w http.ResponseWriter, r ft.Request) {
		if r.Path != "/batch" {
			return
		}
		if requests.Add(1) == 1 {
			w.WriteHeader(http.StatusInternalServerError)
			return
		}
		select {
		case <-gate:
		case <-r.Gone:
		}
	})
	f.AddEndpoint("acme", receiver.URL+"/batch", ft.Object{"batch": ft.Object{"max_events": 2, "max_wait": "60s"}})
	f.AddEndpoint("other", receiver.URL, nil)
	emitNumbers(f, "acme", 1, 2)
	receiver.Await(2) // the sealed batch is in flight again, and the lane knows only its first member
	member := ft.DeliveryPath(f.Await(2, "")[0])
	f.OK("POST "+member+"/cancel", nil)
	f.OK("POST "+member+"/retry", nil)
	receiver.Await(3)

	// With the recorder held up by a third result, both of the member's come in its next commit.
	commit := holdOpen(f, `LOCK ferry.tallies`)
	f.Emit("other", "a", "1")
	ft.Eventually(t, "the recorder is blocked", func() bool {
		return f.Count(`SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock' AND query LIKE '%keep_place%'`) == 1
	})
	close(gate)
	ft.Eventually(t, "both requests are answered", func() bool {
		return strings.Contains(f.Do("GET /metrics", nil).Body, `ferry_attempts_total{result="success"} 3`)
	})
	commit()
	f.Await(3, "status=succeeded")
}

func TestTheLeaseHoldsWhileEveryConnectionIsTaken(t *testing.T) {
	busy, other := startTwo(t)
	awaitRows(other, 2, "ferry.nodes")
	leases := textOfRows(other, `SELECT id FROM ferry.nodes ORDER BY id`)
	pool := busy.Engine.Store().Pool()
	for range pool.Config().MaxConns {
		conn, err := pool.Acquire(t.Context())
		ft.Must(t, err)
		defer conn.Release()
	}
	// Twice as many heartbeats as it takes to reap a node.
	from := other.Count(`SELECT max(beats) FROM ferry.nodes`)
	ft.Eventually(t, "both nodes have gone on renewing", func() bool { return other.Count(`SELECT min(beats) FROM ferry.nodes`) > from+14 })
	equal(t, "leases", textOfRows(other, `SELECT id FROM ferry.nodes ORDER BY id`), leases)
}

func TestAPauseOfTheDatabaseEndsNoLeaseAndRepeatsNothing(t *testing.T) {
	a, b := startTwo(t)
	receiver, answer := gated(t, 200)
	for range 6 {
		a.AddEndpoint("acme", receiver.URL, ft.Object{"max_in_flight": 1, "timeout": "60s"})
	}
	emitNumbers(b, "acme", 1, 2)
	receiver.Await(6)
	leases := textOfRows(a, `SELECT id FROM ferry.nodes ORDER BY id`)
	commit := holdOpen(a, `LOCK ferry.nodes`) // which every renewal and every result needs
	answer()
	_, err := outsider(a).Exec(t.Context(), `SET statement_timeout = 0; SELECT pg_sleep(7.5)`)
	ft.Must(t, err)
	commit()
	a.Await(12, "status=succeeded")
	equal(t, "requests", len(receiver.Requests()), 12)
	equal(t, "leases", textOfRows(a, `SELECT id FROM ferry.nodes ORDER BY id`), leases)
}

func TestErasingWhileRecordingDoesNotDeadlock(t *testing.T) {
	t.Parallel()
	f := ft.Open(t, pgtest.URL(t))
	for range 3 {
		f.AddEndpoint("acme", "", nil)
	}
	id := f.Emit("acme", "a", "1")
	event, results := int64(f.Count(`SELECT min(event) FROM ferry.owed`)), []store.Result{}
	for i, status := range []store.Status{store.Succeeded, store.Pending, store.Pending} {
		results = append(results, store.Result{Status: status, Answer: &store.Answer{StartedAt: time.Now()}}.For(int64(i+1), &store.Owed{Event: event}))
	}

	// Were the retries locked first, the record would hold the second row and the erasure the first.
	commit := holdOpen(f, `SELECT FROM ferry.owed WHERE endpoint = 3 FOR UPDATE`)
	var (
		both sync.WaitGroup
		err  error
	)
	both.Go(func() { _, err = f.Engine.Store().Record(t.Context(), 0, results, nil) })
	awaitBlocked(f, 1)
	both.Go(func() { f.OK("DELETE /v1/tenants/acme/events/"+id, nil) })
	awaitBlocked(f, 2)
	commit()
	both.Wait()
	ft.Must(t, err)
	f.Await(1, "status=succeeded")
	f.Await(2, "status=cancelled")
}

func TestAnOrderedLaneComesBackForAPositionThatCommitsLate(t *testing.T) {
	f := start(t)
	receiver := ft.Receive(t, nil)
	e := f.AddEndpoint("acme", receiver.URL, ft.Object{"ordered": true, "body": "raw", "event_types": []string{"a"}})
	f.Emit("acme", "unsubscribed", "2")
	commit := holdOpen(f, `INSERT INTO ferry.owed (event, endpoint, due_at, size) SELECT key, 1, now(), 1 FROM ferry.all_events`)
	for range 2 {
		from := f.Count(`SELECT max(beats) FROM ferry.nodes`)
		f.Emit(e.Tenant, "a", "1")
		ft.Eventually(t, "the node has renewed", func() bool { return f.Count(`SELECT max(beats) FROM ferry.nodes`) > from+2 })
	}
	receiver.Await(2)
	commit()
	f.Emit(e.Tenant, "a", "3")
	equal(t, "order", bodies(receiver.Await(4)), strings.Fields("1 1 2 3"))
}

func TestAnOrderedLanesLoadsStayFlatUnderAnOldSnapshot(t *testing.T) {
	f := start(t)
	const earlier, later = 300, 10
	defer holdOpen(f, `SET application_name = kept; SELECT pg_current_xact_id(), count(*) FROM ferry.owed`)()
	receiver, conn := ft.Receive(t, nil), outsider(f)
	f.AddEndpoint("acme", receiver.URL, ft.Object{"ordered": true})
	deliverOne := func() {
		sent := len(receiver.Requests())
		countOn(t, conn, `SELECT length(ferry.emit('acme', 'a', '1'))`)
		receiver.Await(sent + 1)
	}
	// A session reports its statistics at the latest when it ends.
	entriesRead := func() int {
		countOn(t, conn, `SELECT count(pg_terminate_backend(pid, 30000)) FROM pg_stat_activity
			WHERE datname = current_database() AND pid <> pg_backend_pid() AND application_name <> 'kept' AND backend_type = 'client backend'`)
		return countOn(t, conn, `SELECT pg_stat_get_tuples_returned('ferry.owed_line'::regclass)`)
	}
	emitNumbers(f, "acme", 1, earlier)
	receiver.Await(earlier)
	from := f.Count(`SELECT max(beats) FROM ferry.nodes`)
	ft.Eventually(t, "the positions have settled", func() bool { return f.Count(`SELECT max(beats) FROM ferry.nodes`) > from+2 })
	deliverOne()
	deliverOne()

	before := entriesRead()
	for range later {
		deliverOne()
	}
	if read := entriesRead() - before; read == 0 || read >= earlier {
		t.Errorf("%d deliveries read %d entries of the index, after %d earlier ones", later, read, earlier)
	}
}

func TestALargeEventForManyEndpointsIsSentToEachOnce(t *testing.T) {
	f := start(t)
	const endpoints = 300
	var requests atomic.Int32
	receiver := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		_, _ = io.Copy(io.Discard, r.Body)
	}))
	t.Cleanup(receiver.Close)
	for range endpoints {
		f.AddEndpoint("acme", receiver.URL, ft.Object{"timeout": "60s"})
	}
	f.Emit("acme", "a", textOf(1<<20))
	awaitRows(f, endpoints, "ferry.delivery_log WHERE status = 'succeeded'")
	equal(t, "requests and attempts", []int{int(requests.Load()), f.Count(`SELECT count(*) FROM ferry.all_attempts`)}, []int{endpoints, endpoints})
}

// buggyTracing panics when the first request starts.
type buggyTracing struct {
	noop.TracerProvider
	panicked *atomic.Bool
}

type buggyTracer struct {
	noop.Tracer
	panicked *atomic.Bool
}

func (b buggyTracing) Tracer(string, ...trace.TracerOption) trace.Tracer {
	return buggyTracer{panicked: b.panicked}
}

func (b buggyTracer) Start(ctx context.Context, name string, options ...trace.SpanStartOption) (context.Context, trace.Span) {
	if config := trace.NewSpanStartConfig(options...); config.SpanKind() == trace.SpanKindClient && !b.panicked.Swap(true) {
		panic("a bug")
	}
	return b.Tracer.Start(ctx, name, options...)
}

func TestAPanicCostsOneAttempt(t *testing.T) {
	f := start(t, func(c *delivery.Config) { c.TracerProvider = buggyTracing{panicked: new(atomic.Bool)} })
	receiver := ft.Receive(t, nil)
	f.AddEndpoint("acme", receiver.URL, nil)
	emitNumbers(f, "acme", 1, 1)
	equal(t, "attempts", f.Await(1, "status=succeeded")[0].Attempts, 2)
	equal(t, "requests", len(receiver.Requests()), 1)
}
