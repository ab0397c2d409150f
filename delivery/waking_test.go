package delivery_test

import (
	"strings"
	"testing"

	ft "github.com/ferryhook/ferry/internal/testkit/ferrytest"
	"github.com/ferryhook/ferry/internal/testkit/pgtest"
	"github.com/ferryhook/ferry/store"
)

const laneJobs = `ferry.river_job WHERE kind = '` + store.LaneJobKind + `'`

// loseLaneJobs drops each job that is inserted for a lane, as a failover can, and counts it in ferry.lost.
func loseLaneJobs(f *ft.Node) (mend func()) {
	f.Exec(`CREATE TABLE ferry.lost ();
		CREATE FUNCTION ferry.lose() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN INSERT INTO ferry.lost DEFAULT VALUES; RETURN NULL; END';
		CREATE TRIGGER lose BEFORE INSERT ON ferry.river_job FOR EACH ROW WHEN (NEW.kind = '` + store.LaneJobKind + `') EXECUTE FUNCTION ferry.lose()`)
	return func() { f.Exec(`DROP TRIGGER lose ON ferry.river_job`) }
}

func TestALaneWakesWithoutANewJob(t *testing.T) {
	f := start(t)
	awaitRows(f, 32, laneJobs+` AND state = 'running'`)
	loseLaneJobs(f)
	f.AddEndpoint("acme", ft.Receive(t, nil).URL, nil)
	f.Emit("acme", "a", "1")
	f.Await(1, "status=succeeded")
}

func TestMoreLanesWakeThanThereAreSpareJobs(t *testing.T) {
	f := start(t)
	receiver, open := gated(t, 200)
	for range 100 {
		f.AddEndpoint("acme", receiver.URL, nil)
	}
	f.Emit("acme", "a", "1")
	receiver.Await(100)
	open()
	f.Await(100, "status=succeeded")
}

// waitingForAJob returns a node that has claimed a lane with one delivery, and gets no job for it.
func waitingForAJob(t *testing.T) (f *ft.Node, e ft.Endpoint, receiver *ft.Receiver, mend func()) {
	t.Parallel()
	f, receiver = ft.Open(t, pgtest.URL(t)), ft.Receive(t, nil)
	e, mend = f.AddEndpoint("acme", receiver.URL, nil), loseLaneJobs(f)
	f.Run().Emit("acme", "a", "1")
	awaitRows(f, 1, `ferry.lanes WHERE node > 0 AND EXISTS (SELECT FROM ferry.lost)`)
	return f, e, receiver, mend
}

func TestALaneThatWaitedForItsJobGoesByTheChangesSinceItsClaim(t *testing.T) {
	f, e, receiver, mend := waitingForAJob(t)
	f.OK("PATCH "+e.Path, ft.Object{"url": receiver.URL + "/new"})
	mend()
	equal(t, "path", receiver.Await(1)[0].Path, "/new")
}

func TestANodeThatStopsLeavesALaneWithoutAJobToAnother(t *testing.T) {
	f, _, receiver, mend := waitingForAJob(t)
	f.Stop()
	mend()
	f.Peer().Await(1, "status=succeeded")
	equal(t, "requests", len(receiver.Requests()), 1)
}

func TestALaneThatGetsNoJobGoesToAnotherNode(t *testing.T) {
	f, _, _, _ := waitingForAJob(t)
	ft.Eventually(t, "the node has its queue", func() bool { return f.Count(`SELECT count(*) FROM ferry.river_queue WHERE name LIKE 'lanes%'`) == 1 })
	f.Exec(`CREATE TABLE ferry.broken AS SELECT name FROM ferry.river_queue;
		CREATE OR REPLACE FUNCTION ferry.lose() RETURNS trigger LANGUAGE plpgsql AS
			'BEGIN IF NEW.queue IN (TABLE ferry.broken) THEN RETURN NULL; END IF; RETURN NEW; END'`)
	f.Peer().Await(1, "status=succeeded")
}

func TestRunReturnsIfRiverCannotStart(t *testing.T) {
	t.Parallel()
	f := ft.Open(t, pgtest.URL(t))
	f.Exec(`ALTER TABLE ferry.river_queue ADD CHECK (false)`)
	if err := f.Engine.Run(t.Context()); err == nil || !strings.HasPrefix(err.Error(), "start River") {
		t.Errorf("got %v", err)
	}
}

func TestAClaimWhoseAnswerWasLostIsTakenUp(t *testing.T) {
	f := start(t)
	f.AddEndpoint("acme", ft.Receive(t, nil).URL, nil)
	awaitRows(f, 0, `ferry.lanes WHERE node > 0`)
	f.Exec(`WITH e AS (INSERT INTO ferry.events (tenant, id, type, data) VALUES ('acme', 'x', 'a', '1') RETURNING key),
		claimed AS (UPDATE ferry.lanes SET node = (SELECT id FROM ferry.nodes), due_at = NULL)
		INSERT INTO ferry.owed (event, endpoint, due_at, size) SELECT e.key, p.key, now(), 1 FROM e, ferry.endpoints p`)
	f.Await(1, "status=succeeded")
}

func TestOnlyANodeWithALeaseClaimsLanes(t *testing.T) {
	t.Parallel()
	f := ft.Open(t, pgtest.URL(t))
	f.AddEndpoint("acme", ft.Receive(t, nil).URL, nil)
	db := f.Engine.Store()
	node, err := db.Join(t.Context())
	ft.Must(t, err)
	for _, c := range []struct {
		node    int64
		claimed int
	}{{node + 1, 0}, {node, 1}, {node, 0}} {
		claimed, err := db.Wake(t.Context(), []store.Wake{{Endpoint: 1}}, store.Worker{Node: c.node, Room: 10})
		ft.Must(t, err)
		equal(t, "claimed", len(claimed), c.claimed)
	}
}

func TestJobsThatNoNodeWillFinishArePruned(t *testing.T) {
	t.Parallel()
	f := ft.Open(t, pgtest.URL(t))
	f.Exec(`INSERT INTO ferry.river_job (kind, queue, args, max_attempts, created_at)
		SELECT $1, 'lanes_dead', '{}', 1, now() - age FROM unnest('{2 hours, 1 minute}'::interval[]) age`, store.LaneJobKind)
	f.Exec(`INSERT INTO ferry.river_job (kind, args, max_attempts) VALUES ('ferry_lane', '{"endpoint": 1}', 1)`) // as format 1 leaves it
	ft.Must(t, f.Engine.Store().PruneRecords(t.Context(), f.Engine.Store().Now()))
	equal(t, "jobs left", f.Count(`SELECT count(*) FROM ferry.river_job`), 1)
}
