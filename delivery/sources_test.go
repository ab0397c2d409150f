package delivery_test

import (
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/ferryhook/ferry/delivery"
	ft "github.com/ferryhook/ferry/internal/testkit/ferrytest"
	"github.com/ferryhook/ferry/internal/testkit/pgtest"
	"github.com/ferryhook/ferry/migrations"
	"github.com/ferryhook/ferry/store"
)

// application is a database that holds only an outbox. Of a node's methods, it has Exec and Count.
func application(t *testing.T) *ft.Node {
	t.Helper()
	database := pgtest.URL(t)
	pool, err := store.Connect(t.Context(), database)
	ft.Must(t, err)
	t.Cleanup(pool.Close)
	app := &ft.Node{T: t, DatabaseURL: database, Pool: pool}
	app.Exec(migrations.Outbox)
	return app
}

func takingFrom(urls ...string) ft.Option {
	return func(c *delivery.Config) { c.Sources = urls }
}

func sources(f *ft.Node) []store.SourceStatus {
	return ft.Call[store.Page[store.SourceStatus]](f.Client, "GET /v1/sources", nil).Data
}

// openEmit runs a statement in a transaction, and leaves that open.
func openEmit(t *testing.T, pool *pgxpool.Pool, sql string) pgx.Tx {
	t.Helper()
	tx, err := pool.Begin(t.Context())
	ft.Must(t, err)
	t.Cleanup(func() { _ = tx.Rollback(t.Context()) })
	_, err = tx.Exec(t.Context(), sql)
	ft.Must(t, err)
	return tx
}

func numbers(first, last int) (all []string) {
	for n := first; n <= last; n++ {
		all = append(all, fmt.Sprint(n))
	}
	return all
}

func TestEachSourceKeepsItsOrderAcrossNodes(t *testing.T) {
	t.Parallel()
	apps := []*ft.Node{application(t), application(t)}
	option := takingFrom(apps[0].DatabaseURL, pgtest.PgBouncer(t, apps[1].DatabaseURL))
	f := ft.Start(t, option)
	f.Peer(option)
	for i, app := range apps {
		tenant, receiver := fmt.Sprint("tenant-", i), ft.Receive(t, nil)
		f.AddEndpoint(tenant, receiver.URL, ft.Object{"ordered": true, "body": "raw"})
		for first := 1; first < 200; first += 10 {
			emitNumbers(app, tenant, first, first+9)
		}
		equal(t, "order", bodies(receiver.Await(200)), numbers(1, 200))
		awaitRows(app, 0, "ferry.emitted")
	}
	equal(t, "events", f.Count(`SELECT count(*) FROM ferry.all_events`), 400)
}

func TestRowsThatCouldNotBeDeletedAreNotAcceptedAgain(t *testing.T) {
	t.Parallel()
	app, receiver := application(t), ft.Receive(t, nil)
	app.Exec(`CREATE FUNCTION public.crash() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN PERFORM pg_terminate_backend(pg_backend_pid()); END $$;
		CREATE TRIGGER crash BEFORE DELETE ON ferry.outbox_events FOR EACH ROW EXECUTE FUNCTION public.crash()`)
	first := ft.Start(t, takingFrom(app.DatabaseURL))
	first.AddEndpoint("acme", receiver.URL, ft.Object{"body": "raw", "ordered": true})
	emitNumbers(app, "acme", 1, 5)
	first.Await(5, "status=succeeded")
	first.Stop()
	equal(t, "rows in both databases", app.Count(`SELECT count(*) FROM ferry.emitted`), 5)

	// Even an event that has been pruned since must not come again.
	first.Exec(`DELETE FROM ferry.event_log`)
	app.Exec(`DROP FUNCTION public.crash CASCADE`)
	first.Peer(takingFrom(app.DatabaseURL))
	emitNumbers(app, "acme", 6, 6)
	awaitRows(app, 0, "ferry.emitted")
	awaitRows(first, 0, "ferry.owed")
	equal(t, "bodies", bodies(receiver.Requests()), numbers(1, 6))
}

func TestANodeThatWasFrozenCannotAcceptWhatItRead(t *testing.T) {
	t.Parallel()
	f := ft.Open(t, pgtest.URL(t))
	db, ctx := f.Engine.Store(), t.Context()
	emitNumbers(f, "acme", 1, 1)
	identity, err := db.Identify(ctx, db.OwnSource())
	ft.Must(t, err)
	frozen, err := db.TakeTurn(ctx, db.OwnSource(), identity.ID, "frozen", 0)
	ft.Must(t, err)
	found, err := db.OwnSource().Discover(ctx, store.Beginning)
	ft.Must(t, err)
	read, err := frozen.Read(ctx, found.Runs, found.Next, 100)
	ft.Must(t, err)

	awaitRows(f.Run(), 0, "ferry.emitted")
	_, _, err = frozen.Accept(ctx, []store.Incoming{store.NewIncoming(read[0].Event, false)}, []store.Receipt{read[0].Receipt}, 0)
	equal(t, "the late accept", err, store.ErrTurnLost)
	equal(t, "events", f.Count(`SELECT count(*) FROM ferry.all_events`), 1)
}

func TestOneIDFromTwoSourcesIsOneEventAndAConflictIsReported(t *testing.T) {
	t.Parallel()
	a, b := application(t), application(t)
	f, receiver, operator := ft.Start(t, takingFrom(a.DatabaseURL, b.DatabaseURL)), ft.Receive(t, nil), ft.Receive(t, nil)
	f.AddEndpoint("acme", receiver.URL, ft.Object{"body": "raw"})
	f.AddEndpoint("_ferry", operator.URL, ft.Object{"event_types": []string{"event.conflict"}})
	a.Exec(`SELECT ferry.emit('acme', 'a', '1', 'same'), ferry.emit('acme', 'a', '2', 'differs')`)
	generated := f.Emit("acme", "a", "3")
	receiver.Await(3)

	b.Exec(`SELECT ferry.emit('acme', 'a', '1', 'same'), ferry.emit('acme', 'a', '9', 'differs'), ferry.emit('acme', 'a', '3', $1)`, generated)
	if notice := operator.Await(1)[0].Body; !strings.Contains(notice, `"tenant":"acme","event_id":"differs"`) || !strings.Contains(notice, sources(f)[2].Name) {
		t.Errorf("the notice is %s", notice)
	}
	awaitRows(b, 0, "ferry.emitted")
	equal(t, "a repeat over HTTP", f.Do("POST /v1/tenants/acme/events", `{"type":"a","data":1,"id":"same"}`).Status, 200)
	equal(t, "a conflict over HTTP", f.Do("POST /v1/tenants/acme/events", `{"type":"a","data":9,"id":"same"}`).Status, 409)
	equal(t, "events", f.Count(`SELECT count(*) FROM ferry.all_events WHERE tenant = 'acme'`), 3)
	equal(t, "notices", f.Count(`SELECT count(*) FROM ferry.all_events WHERE type = 'event.conflict'`), 1)

	_, err := a.Pool.Exec(t.Context(), `SELECT ferry.emit('acme', 'a', '9', 'same')`)
	if refusal, ok := errors.AsType[*pgconn.PgError](err); !ok || refusal.Code != "23505" {
		t.Errorf("a conflict at the source, after its event has left, gave %v", err)
	}
}

func TestAGeneratedIDRepeatsBeforeAndAfterItIsAccepted(t *testing.T) {
	t.Parallel()
	f := ft.Open(t, pgtest.URL(t))
	var waiting string
	ft.Must(t, f.Pool.QueryRow(t.Context(), `SELECT ferry.emit('acme', 'a', '1')`).Scan(&waiting))
	ids := []string{waiting, f.Emit("other", "a", "1")}
	for range 2 {
		for i, tenant := range []string{"acme", "other"} {
			f.Exec(`SELECT ferry.emit($1, 'a', '1', $2)`, tenant, ids[i])
			for data, want := range map[int]int{1: 200, 2: 409} {
				equal(t, "status", f.Do("POST /v1/tenants/"+tenant+"/events", ft.Object{"type": "a", "data": data, "id": ids[i]}).Status, want)
			}
		}
		if f.Count(`SELECT count(*) FROM ferry.emitted`) > 0 {
			awaitRows(f.Run(), 0, "ferry.emitted")
		}
	}
	equal(t, "events, and ids that have a row", []int{f.Count(`SELECT count(*) FROM ferry.all_events`), f.Count(`SELECT count(*) FROM ferry.ids`)}, []int{2, 0})
}

func TestAnOpenClaimHoldsUpOnlyItsOwnTenant(t *testing.T) {
	t.Parallel()
	app := application(t)
	f, receiver := ft.Start(t, takingFrom(app.DatabaseURL)), ft.Receive(t, nil)
	f.AddEndpoint("acme", receiver.URL, ft.Object{"body": "raw", "ordered": true})
	f.AddEndpoint("other", receiver.URL, ft.Object{"body": "raw"})
	open := openEmit(t, f.Pool, `SELECT ferry.emit('acme', 'a', '0', 'busy')`)
	app.Exec(`SELECT ferry.emit('acme', 'a', '2', 'busy'), ferry.emit('acme', 'a', '3'), ferry.emit('other', 'a', '1', 'free')`)
	receiver.Await(1)
	ft.Must(t, open.Rollback(t.Context()))
	equal(t, "bodies", bodies(receiver.Await(3)), numbers(1, 3))
}

func TestASourceThatIsAwayStopsNoOtherAndIsTakenUpAgain(t *testing.T) {
	t.Parallel()
	away, near := application(t), application(t)
	name := pgtest.NewSwitch(t, away.DatabaseURL)
	name.Point("")
	f, receiver := ft.Start(t, takingFrom(name.URL, near.DatabaseURL, pgtest.URL(t))), ft.Receive(t, nil)
	f.AddEndpoint("acme", receiver.URL, ft.Object{"body": "raw"})
	emitNumbers(away, "acme", 2, 2)
	emitNumbers(near, "acme", 1, 1)
	receiver.Await(1)

	all := sources(f)
	equal(t, "who answers", []bool{all[0].Answers && all[0].Own, all[1].Answers, all[2].Answers, all[3].Answers}, []bool{true, false, true, false})
	equal(t, "the advice for a database without an outbox", strings.Contains(*all[3].Error, "ferry outbox sql"), true)
	parsed, err := url.Parse(name.URL)
	ft.Must(t, err)
	password, _ := parsed.User.Password()
	shown := f.Do("GET /v1/sources", nil).Body + f.Do("GET /metrics", nil).Body
	equal(t, "shows the password", strings.Contains(shown, password), false)
	equal(t, "the metric", strings.Contains(shown, `ferry_source_up{source="`+all[1].Name+`"} 0`), true)

	name.Point(away.DatabaseURL)
	equal(t, "bodies", bodies(receiver.Await(2)), numbers(1, 2))
}

func TestWaitingEventsAreCountedAndAnAliasIsOneSource(t *testing.T) {
	t.Parallel()
	app, own := application(t), pgtest.URL(t)
	f := ft.Open(t, own, takingFrom(app.DatabaseURL, pgtest.NewSwitch(t, app.DatabaseURL).URL, pgtest.NewSwitch(t, own).URL))
	emitNumbers(app, "acme", 1, 3)
	app.Exec(`UPDATE ferry.outbox_events SET emitted_at = emitted_at - interval '1 hour' WHERE seq = 2`)
	sources(f) // an alias is known for one once the source before it has answered
	all := sources(f)
	equal(t, "waiting", []int64{int64(len(all)), *all[0].Waiting, *all[1].Waiting}, []int64{2, 0, 3})
	equal(t, "the oldest is an hour old", *all[1].OldestAge >= 3600 && *all[1].OldestAge < 3700 && *all[0].OldestAge == 0, true)
	awaitRows(app, 3, "ferry.emitted")
	f.Run()
	awaitRows(app, 0, "ferry.emitted")
	equal(t, "events", f.Count(`SELECT count(*) FROM ferry.all_events`), 3)
}

func TestLargeEventsOfManyTenantsAllGetTheirTurn(t *testing.T) {
	t.Parallel()
	f := ft.Open(t, pgtest.URL(t))
	f.Exec(`SELECT ferry.emit('t' || n % 6, 'a', to_json(repeat('x', 1000000)), n::text) FROM generate_series(1, 24) n`)
	awaitRows(f.Run(), 0, "ferry.emitted")
	equal(t, "events in order", f.Count(`SELECT count(*) FROM (
		SELECT id::int - lag(id::int, 1, 0) OVER (PARTITION BY tenant ORDER BY key) AS step, size FROM ferry.all_events) e WHERE step BETWEEN 1 AND 6 AND size = 1000002`), 24)
}

func TestChannelsNarrowWhatAnEndpointGets(t *testing.T) {
	f := start(t)
	receiver := ft.Receive(t, nil)
	all := f.AddEndpoint("acme", receiver.URL+"/all", ft.Object{"body": "raw"})
	f.AddEndpoint("acme", receiver.URL+"/eu", ft.Object{"body": "raw", "channels": []string{" eu", "ch"}})
	f.Exec(`SELECT ferry.emit('acme', 'a', '1'), ferry.emit('acme', 'a', '2', channels => '{us}'), ferry.emit('acme', 'a', '3', channels => '{us,eu,ch}')`)
	f.OK("POST /v1/tenants/acme/events", `{"type": "a", "data": 4, "channels": ["ch"]}`)
	f.Await(6, "status=succeeded")
	var got []string
	for _, r := range receiver.Requests() {
		got = append(got, r.Path+" "+r.Body)
	}
	equal(t, "requests", slices.Sorted(slices.Values(got)), []string{"/all 1", "/all 2", "/all 3", "/all 4", "/eu 3", "/eu 4"})

	late := f.AddEndpoint("acme", receiver.URL, ft.Object{"channels": []string{"us"}})
	progress := replay(f, late, ft.Object{"since": "1h", "include": []string{"missed"}})
	ft.Eventually(t, "the replay has finished", func() bool { return progress().Status == "finished" })
	equal(t, "missed", len(f.Deliveries("endpoint_id="+late.ID)), 2)
	equal(t, "a bad channel", f.Do("PATCH "+all.Path, `{"channels": [""]}`).Status, 422)
}

func TestSourceTimesThatAreFarOffCostNothing(t *testing.T) {
	t.Parallel()
	app, receiver := application(t), ft.Receive(t, nil)
	f := ft.Open(t, pgtest.URL(t), takingFrom(app.DatabaseURL))
	f.AddEndpoint("acme", receiver.URL, ft.Object{"body": "raw", "ordered": true})
	emitNumbers(app, "acme", 1, 4)
	app.Exec(`UPDATE ferry.outbox_events SET emitted_at = emitted_at + ('{1 year, -30 seconds, -20 years, 30 seconds}'::interval[])[seq]`)
	f.Run()
	equal(t, "bodies", bodies(receiver.Await(4)), numbers(1, 4))
	for _, r := range receiver.Requests() {
		f.OK("GET /v1/tenants/acme/events/"+r.ID, nil)
	}
}
