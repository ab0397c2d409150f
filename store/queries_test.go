package store_test

import (
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	ft "github.com/ferryhook/ferry/internal/testkit/ferrytest"
	"github.com/ferryhook/ferry/internal/testkit/pgtest"
	"github.com/ferryhook/ferry/store"
)

func TestMain(m *testing.M) { os.Exit(pgtest.Main(m)) }

func TestSuccessesAreCountedBesideAnyNumberOfFailures(t *testing.T) {
	t.Parallel()
	node := ft.Open(t, pgtest.URL(t))
	db, logged := node.Engine.Store(), 0
	e, err := db.Endpoint(t.Context(), "acme", node.AddEndpoint("acme", "", nil).ID)
	ft.Must(t, err)
	log := func(count int, status store.Status) {
		node.Exec(`INSERT INTO ferry.delivery_log_1 (event, endpoint, status) SELECT $1::int + n, $2, $3 FROM generate_series(1, $4::int) n`, logged, e.Key, status, count)
		logged += count
	}
	want := func(failed int64) {
		t.Helper()
		capped := min(failed, store.MaxCounted)
		for _, filter := range []store.DeliveryFilter{{}, {Tenant: "acme"}, {EndpointID: e.ID}} {
			if got, err := db.Standing(t.Context(), filter); err != nil || got != (store.Standing{Succeeded: 7, Failed: capped, FailedTotal: capped}) {
				t.Errorf("%+v: %+v, %v; want 7 succeeded and %d failed", filter, got, err, capped)
			}
		}
		if got, err := db.CountsOf(t.Context(), e.Key, time.Time{}, time.Time{}); err != nil || got != (store.DeliveryCounts{Succeeded: 7, Failed: failed, Cancelled: 2}) {
			t.Errorf("the endpoint has %+v, %v", got, err)
		}
	}
	log(store.MaxCounted-1, store.Failed)
	log(2, store.Cancelled)
	log(7, store.Succeeded)
	want(store.MaxCounted - 1)
	log(5, store.Failed)
	want(store.MaxCounted + 4)
}

func TestPruningRemovesAllThatHasExpired(t *testing.T) {
	t.Parallel()
	node := ft.Open(t, pgtest.URL(t))
	node.Exec(`INSERT INTO ferry.stats (endpoint, seconds, bucket, attempts, succeeded, failed, duration_ms)
		SELECT n, 60, now() - CASE WHEN n = 1 THEN interval '24h' ELSE '26h' END, 1, 1, 0, 1 FROM generate_series(1, 25000) n`)
	ft.Must(t, node.Engine.Store().PruneRecords(t.Context(), time.Now()))
	if left := node.Count(`SELECT count(*) FROM ferry.stats`); left != 1 {
		t.Errorf("%d minutes are left, want the one that has not expired", left)
	}
}

func TestAnAttemptIsListedAlthoughItsNodesClockWasBehind(t *testing.T) {
	t.Parallel()
	node := ft.Start(t)
	node.AddEndpoint("acme", ft.Receive(t, nil).URL, nil)
	node.Emit("acme", "a", "1")
	d, db := node.Await(1, "status=succeeded")[0], node.Engine.Store()
	ft.Must(t, db.FoldStats(t.Context()))
	node.Exec(`UPDATE ferry.delivery_log SET started_at = started_at - interval '4min';
		UPDATE ferry.stats SET bucket = bucket - interval '4min' WHERE seconds = 60`)

	until := node.Attempts(d)[0].StartedAt.Truncate(time.Minute).Add(time.Minute)
	page, err := db.AttemptsIn(t.Context(), store.AttemptFilter{Since: until.Add(-time.Minute), Until: until}, store.Paging{Limit: 10})
	ft.Must(t, err)
	walked, err := db.WalkAttempts(t.Context(), store.AttemptWalk{Tenant: "acme", Until: until}, store.Window{Limit: 10})
	if ft.Must(t, err); len(page.Data) != 1 || len(walked.Items) != 1 {
		t.Errorf("the lists have %d and %d attempts, want 1 each", len(page.Data), len(walked.Items))
	}
}

func TestATenantIsFoundByItsIDInAnyLetterCase(t *testing.T) {
	t.Parallel()
	for _, encoding := range []string{"UTF8", "LATIN1", "SQL_ASCII"} {
		node := ft.Open(t, pgtest.Encoded(t, encoding))
		node.AddEndpoint("Émile.Zoë", "", nil)
		db := node.Engine.Store()
		for text, want := range map[string]int{"émile": 1, "E.ZOË": 1, "ile.": 1, "i.e": 0, "Жук": 0, strings.Repeat("é", 256): 0, strings.Repeat("é", 9000): 0} {
			tenants, err := db.Tenants(t.Context(), store.TenantFilter{Search: text, Limit: 10})
			if err != nil || len(tenants.Data) != want {
				t.Errorf("%s: %.20q found %d tenants, want %d: %v", encoding, text, len(tenants.Data), want, err)
			}
			endpoints, err := db.Endpoints(t.Context(), store.EndpointFilter{Search: text, Limit: 10})
			if err != nil || len(endpoints.Data) != want {
				t.Errorf("%s: %.20q found %d endpoints, want %d: %v", encoding, text, len(endpoints.Data), want, err)
			}
		}
	}
}

func TestErasingAnEventNamesTheNodeThatMayHaveLoadedItsNotice(t *testing.T) {
	t.Parallel()
	node := ft.Open(t, pgtest.URL(t))
	db, ctx := node.Engine.Store(), t.Context()
	operator, err := db.Endpoint(ctx, "_ferry", node.AddEndpoint("_ferry", "", ft.Object{"event_types": []string{"delivery.failed"}}).ID)
	ft.Must(t, err)
	event, err := db.Event(ctx, "acme", node.Emit("acme", "a", "1"))
	ft.Must(t, err)
	notice := (&store.Endpoint{Tenant: "acme"}).Notice("delivery.failed", store.NoticeDetails{EventID: event.ID}, 0)
	_, _, err = db.Accept(ctx, []store.Incoming{store.NewIncoming(store.SampleEvent("_ferry", notice.Type, notice.Data), false)}, store.AcceptOptions{})
	ft.Must(t, err)
	owner, err := db.Join(ctx)
	ft.Must(t, err)
	_, err = db.Claim(ctx, owner, []int64{operator.Key})
	ft.Must(t, err)

	erased, err := db.EraseEvent(ctx, event, store.AuditRecord{})
	if ft.Must(t, err); !slices.Contains(erased.Owners, owner) {
		t.Errorf("the erasure waits for the nodes %v, want %d", erased.Owners, owner)
	}
}

func TestErasingManyEndpointsLooksAtEachOnlyAFewTimes(t *testing.T) {
	t.Parallel()
	const endpoints = 200
	node := ft.Open(t, pgtest.URL(t))
	node.Exec(`WITH made AS (
			INSERT INTO ferry.endpoints (deleted, id, tenant, settings, search, sealing_key, sealed)
			SELECT true, n::text, 'acme', '{}', '', '', '' FROM generate_series(1, $1::int) n RETURNING key
		)
		INSERT INTO ferry.delivery_log_1 (event, endpoint, status) SELECT key, key, 'succeeded' FROM made`, endpoints)
	db := node.Engine.Store()
	ft.Must(t, db.EraseDeleted(t.Context()))
	if left := node.Count(`SELECT count(*) FROM ferry.endpoints`); left != 0 {
		t.Fatalf("%d endpoints are left", left)
	}

	db.Pool().Reset() // a session reports its counts when it ends
	const counts = ` FROM pg_stat_user_tables WHERE relid = 'ferry.delivery_log_1'::regclass`
	ft.Eventually(t, "the deletions are counted", func() bool { return node.Count(`SELECT n_tup_del`+counts) == endpoints })
	if scans := node.Count(`SELECT idx_scan + seq_scan` + counts); scans > 10*endpoints {
		t.Errorf("the log was searched %d times for %d endpoints", scans, endpoints)
	}
}
