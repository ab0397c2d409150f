package main

import (
	"bytes"
	"context"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/ferryhook/ferry/api"
	"github.com/ferryhook/ferry/delivery"
	ft "github.com/ferryhook/ferry/internal/testkit/ferrytest"
	"github.com/ferryhook/ferry/internal/testkit/pgtest"
	"github.com/ferryhook/ferry/migrations"
	"github.com/ferryhook/ferry/store"
)

// opener opens the pool that an engine is given.
type opener func(ctx context.Context, url string) (*pgxpool.Pool, error)

// onEachPool runs a test on Ferry's own pool, and on a plain one such as an application has.
func onEachPool(t *testing.T, test func(*testing.T, opener)) {
	t.Parallel()
	for name, open := range map[string]opener{"own pool": store.Connect, "application's pool": pgxpool.New} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, open)
		})
	}
}

// observed is a node in this process, whose log can be read.
type observed struct {
	*ft.Node
	receiver *ft.Receiver

	mu  sync.Mutex
	log bytes.Buffer
}

func (n *observed) Write(line []byte) (int, error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.log.Write(line)
	return n.T.Output().Write(line)
}

func (n *observed) logged(text string) bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	return strings.Contains(n.log.String(), text)
}

func observe(t *testing.T, open opener, databaseURL string) *observed {
	pool, err := open(t.Context(), databaseURL)
	ft.Must(t, err)
	t.Cleanup(pool.Close)
	ft.Must(t, migrations.Up(t.Context(), pool))
	n := &observed{Node: &ft.Node{T: t, Key: ft.APIKey, Pool: pool}, receiver: ft.Receive(t, nil)}
	n.Engine, err = delivery.New(t.Context(), pool, delivery.Config{SecretKey: ft.SecretKey,
		AllowNetworks: []netip.Prefix{netip.MustParsePrefix("127.0.0.0/8")}, Logger: slog.New(slog.NewTextHandler(n, nil))})
	ft.Must(t, err)
	t.Cleanup(n.Engine.Store().Pool().Close)
	handler, err := api.New(n.Engine, api.Config{APIKey: ft.APIKey, PublicURL: "http://localhost"})
	ft.Must(t, err)
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	n.URL = server.URL
	n.Run()
	n.awaitWhole()
	return n
}

// awaitWhole waits until a new endpoint gets an event, which takes the API, the router, River and the lease.
func (n *observed) awaitWhole() {
	n.T.Helper()
	began, tenant := time.Now(), store.NewID("tenant")
	for _, call := range []struct{ route, body string }{
		{"GET /readyz", ""},
		{"POST /v1/tenants/" + tenant + "/endpoints", `{"url":"` + n.receiver.URL + `"}`},
		{"POST /v1/tenants/" + tenant + "/events", `{"id":"` + tenant + `","type":"order.created","data":1}`},
	} {
		ft.Eventually(n.T, call.route+" succeeds", func() bool { return n.Do(call.route, call.body).Status/100 == 2 })
	}
	ft.Eventually(n.T, "the event is delivered", func() bool { return len(n.Deliveries("status=succeeded&tenant="+tenant)) > 0 })
	n.T.Logf("whole after %s", time.Since(began))
	ft.Eventually(n.T, "the metric is up", func() bool { return strings.Contains(n.Do("GET /metrics", nil).Body, "\nferry_database_up 1\n") })
}

// awaitOutage waits until readiness, the metrics and the log all name the cause.
func (n *observed) awaitOutage(cause, words string) {
	n.T.Helper()
	ft.Eventually(n.T, "readiness says "+words, func() bool {
		got := n.Do("GET /readyz", nil)
		return got.Status == http.StatusServiceUnavailable && strings.Contains(got.Body, words)
	})
	ft.Eventually(n.T, "the metrics say "+cause, func() bool {
		metrics := n.Do("GET /metrics", nil).Body
		return strings.Contains(metrics, "\nferry_database_up 0\n") && strings.Contains(metrics, `ferry_database_outage{cause="`+cause+`"} 1`)
	})
	ft.Eventually(n.T, "the log says "+cause, func() bool { return n.logged("cause=" + cause) })
}

// mustRefuseEmits makes enough calls at once to fill the pool with connections of this spell.
func (n *observed) mustRefuseEmits() {
	var calls sync.WaitGroup
	for range 30 {
		calls.Go(func() {
			n.Do("GET /v1/tenants/acme/endpoints/ep_none", nil)
			if got := n.Do("POST /v1/tenants/acme/events", `{"type":"order.created","data":1}`); got.Status != http.StatusServiceUnavailable {
				n.T.Errorf("an emit got %d %s, want 503", got.Status, got.Body)
			}
		})
	}
	calls.Wait()
}

func TestANodeLeavesAStandbyThatTheNameLedToForAWhile(t *testing.T) {
	onEachPool(t, func(t *testing.T, open opener) {
		primary := pgtest.Server(t)
		name := pgtest.NewSwitch(t, primary.URL("postgres"))
		n := observe(t, open, name.URL)

		name.Point(pgtest.Standby(t, primary).URL("postgres"))
		name.Cut()
		n.awaitOutage("standby", "standby")
		n.mustRefuseEmits()
		for _, list := range []string{"/v1/endpoints", "/v1/deliveries"} {
			ft.Eventually(t, list+" can be read", func() bool { return n.Do("GET "+list, nil).Status == http.StatusOK })
		}

		name.Point(primary.URL("postgres"))
		n.awaitWhole()
		ft.Eventually(t, "the log tells of the return", func() bool { return n.logged("takes writes again") })
	})
}

func TestReadOnlyIsObeyedAndThenForgotten(t *testing.T) {
	spell := func(t *testing.T, open opener, direct, url string) {
		n := observe(t, open, url)
		database := pgtest.Name(t, direct)
		pgtest.Exec(t, direct, `ALTER DATABASE `+database+` SET default_transaction_read_only = on`,
			`SELECT pg_terminate_backend(pid, 10000) FROM pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid()`)
		n.awaitOutage("read_only", "read-only")
		n.mustRefuseEmits()

		pgtest.Exec(t, direct, `ALTER DATABASE `+database+` RESET default_transaction_read_only`)
		n.awaitWhole()
		if got := n.Count(`SELECT count(*) FROM ferry.all_events WHERE tenant = 'acme'`); got != 0 {
			t.Errorf("%d events were written during the spell", got)
		}
	}
	t.Run("behind PgBouncer", func(t *testing.T) {
		t.Parallel()
		direct := pgtest.URL(t)
		spell(t, store.Connect, direct, pgtest.PgBouncer(t, direct))
	})
	onEachPool(t, func(t *testing.T, open opener) {
		direct := pgtest.URL(t)
		spell(t, open, direct, direct)
	})
}

func TestConnectionsThatGoSilentInAFailoverAreCut(t *testing.T) {
	onEachPool(t, func(t *testing.T, open opener) {
		primary := pgtest.Server(t)
		standby := pgtest.SynchronousStandby(t, primary)
		name := pgtest.NewSwitch(t, primary.URL("postgres"))
		n := observe(t, open, name.URL)

		name.Point("")
		name.Silence()
		ft.Must(t, primary.Crash())
		// This call has no deadline, so only the cut can end it.
		stuck := make(chan int, 1)
		go func() { stuck <- n.Do("GET /v1/tenants/acme/endpoints/ep_none", nil).Status }()
		n.awaitOutage("silent", "does not answer")

		pgtest.Exec(t, standby.URL("postgres"), `ALTER SYSTEM RESET synchronous_standby_names`, `SELECT pg_reload_conf()`)
		pgtest.Promote(t, standby)
		name.Point(standby.URL("postgres"))
		n.awaitWhole()
		ft.Eventually(t, "the stuck call has ended", func() bool { return len(stuck) > 0 })
		name.Cut() // or the application's own pool could not close
	})
}

func TestAConnectionToTheNewServerOutlivesTheCut(t *testing.T) {
	t.Parallel()
	direct := pgtest.URL(t)
	name := pgtest.NewSwitch(t, direct)
	pool := connect(t, name.URL)
	old, err := pool.Acquire(t.Context())
	ft.Must(t, err)
	defer old.Release()
	ft.Eventually(t, "the pool is watched", func() bool {
		return count(t, pool, `SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND query LIKE 'SELECT pg_is_in_recovery%'`) > 0
	})
	name.Silence()
	pool.Reset()
	fresh, err := pool.Acquire(t.Context())
	ft.Must(t, err)
	defer fresh.Release()

	cut := make(chan error, 1)
	go func() { cut <- old.Ping(t.Context()) }()
	ft.Eventually(t, "the old connection is cut", func() bool {
		ft.Must(t, fresh.Ping(t.Context()))
		return len(cut) > 0
	})
	ft.Must(t, fresh.Ping(t.Context()))
}

func TestALongStatementIsNotTakenForSilence(t *testing.T) {
	t.Parallel()
	_, err := connect(t, pgtest.URL(t)).Exec(t.Context(), `SELECT pg_sleep(4)`)
	ft.Must(t, err)
}

func TestCommitsThatWaitForAMissingStandbyAreTold(t *testing.T) {
	t.Parallel()
	primary := pgtest.Server(t)
	standby := pgtest.SynchronousStandby(t, primary)
	n := observe(t, store.Connect, primary.URL("postgres"))
	ft.Must(t, standby.Stop())
	n.awaitOutage("slow", "synchronous standby")
	ft.Must(t, standby.Restart(t.Context()))
	n.awaitWhole()
}

// As on a real full disk, what needs a new page or file fails, and an update in place succeeds.
func TestAFullDiskIsToldUntilThereIsRoom(t *testing.T) {
	t.Parallel()
	database := pgtest.URL(t)
	n := observe(t, store.Connect, database)
	pgtest.Exec(t, database,
		`CREATE FUNCTION public.no_page() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE disk_full; END $$`,
		`CREATE FUNCTION public.no_file() RETURNS event_trigger LANGUAGE plpgsql AS $$
			BEGIN PERFORM nextval('public.files'); RAISE disk_full; END $$`,
		`CREATE SEQUENCE public.files`,
		`CREATE TRIGGER no_page BEFORE INSERT ON ferry.event_log_1 EXECUTE FUNCTION public.no_page()`,
		`CREATE EVENT TRIGGER no_file ON ddl_command_start WHEN TAG IN ('CREATE TABLE AS') EXECUTE FUNCTION public.no_file()`)
	n.mustRefuseEmits()
	ft.Eventually(t, "Ferry has looked for room twice", func() bool { return n.Count(`SELECT last_value FROM public.files`) >= 2 })
	n.awaitOutage("disk_full", "disk is full")

	pgtest.Exec(t, database, `DROP FUNCTION public.no_page, public.no_file CASCADE`)
	n.awaitWhole()
}

func TestAPoolOpensWhileItsServerIsAway(t *testing.T) {
	t.Parallel()
	if _, err := store.Open("FERRY_SOURCES", "postgres://user:hunter2@host:port/x"); err == nil ||
		!strings.HasPrefix(err.Error(), "FERRY_SOURCES ") || strings.Contains(err.Error(), "hunter2") {
		t.Errorf("a bad URL gave %v, want the setting's name and no password", err)
	}
	direct := pgtest.URL(t)
	pooled := pgtest.PgBouncer(t, direct)
	name := pgtest.NewSwitch(t, pooled)
	name.Point("")
	pool, err := store.Open("FERRY_SOURCES", name.URL)
	ft.Must(t, err)
	t.Cleanup(pool.Close)
	name.Point(pooled)
	for range 5 { // a named statement would be missing on the pooler's next server connection
		count(t, pool, `SELECT 1`)
	}
	if got := count(t, pool, `SELECT count(*) FROM pg_prepared_statements`); got != 0 {
		t.Errorf("the pooler's server connection holds %d named statements", got)
	}
}
