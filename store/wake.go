package store

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"
)

// Wake says that an endpoint has new work.
type Wake struct {
	Endpoint int64
	At       time.Time // by the database's clock; zero for now
}

// Worker is a node that asks for sleeping lanes to run.
type Worker struct {
	Node   int64
	Room   int     // how many it takes
	Except []int64 // those that it has just handed over to others
}

// The lease's row is locked as in sendAs, but only if a lane is due, so that an idle poll writes nothing.
// The endpoint and its version are both read as they were before the update, so a change that came just before it shows as a newer version.
var claimDue = `
	WITH due AS MATERIALIZED (
		SELECT endpoint FROM ferry.lanes WHERE due_at <= now() AND ` + unowned + ` AND (endpoint = ANY ($3::bigint[])) IS NOT TRUE
		ORDER BY due_at LIMIT $2 FOR UPDATE SKIP LOCKED
	), claimed AS (
		UPDATE ferry.lanes SET node = $1, due_at = NULL WHERE endpoint = ANY (ARRAY(SELECT endpoint FROM due))
			AND CASE WHEN EXISTS (SELECT FROM due) THEN EXISTS (SELECT FROM ferry.nodes WHERE id = $1 FOR KEY SHARE SKIP LOCKED) END
		RETURNING endpoint)
	SELECT ` + endpointColumns + ` FROM claimed, LATERAL (SELECT * FROM ferry.lanes WHERE endpoint = claimed.endpoint OFFSET 0) l,
		LATERAL (SELECT * FROM ferry.endpoints WHERE key = l.endpoint OFFSET 0) p`

// claimDue makes the node the owner of the lanes that have been due the longest, and reads their endpoints, deleted ones too.
func (w Worker) claimDue(b *pgx.Batch, claimed *[]Endpoint) {
	if w.Room > 0 {
		b.Queue(claimDue, w.Node, w.Room, w.Except).Query(scanAll(claimed, scanEndpoint))
	}
}

// Wake notes committed work on its lanes, one entry for each, and claims sleeping lanes that are due.
// The row lock orders this against a lane that is going to sleep.
func (s *Store) Wake(ctx context.Context, wakes []Wake, worker Worker) (claimed []Endpoint, err error) {
	const at = `CASE WHEN node > 0 THEN now() ELSE greatest(now(), ($2::timestamptz[])[array_position($1::bigint[], endpoint)], paused_until) END`
	err = s.send(ctx, func(b *pgx.Batch) {
		b.Queue(`UPDATE ferry.lanes SET due_at = `+at+` WHERE endpoint = ANY ($1::bigint[]) AND `+sends+` AND coalesce(due_at, 'infinity') > `+at,
			column(wakes, func(w *Wake) int64 { return w.Endpoint }), column(wakes, func(w *Wake) *time.Time { return nullable(w.At) }))
		worker.claimDue(b, &claimed)
	})
	return claimed, err
}

// LaneVersion is a running lane, and the version of its endpoint.
type LaneVersion struct{ Endpoint, Version int64 }

// News is what a node learns by polling.
type News struct {
	Claimed   []Endpoint    // of sleeping lanes that were due
	Woken     []LaneVersion // its own lanes for which other nodes have work or a change
	Catalogue int64         // the catalogue's version
	Asked     int64         // changes that it has been asked to acknowledge; 0 if it has done so for all
}

// Poll reads a node's news.
func (s *Store) Poll(ctx context.Context, node int64, worker Worker) (news News, err error) {
	err = s.send(ctx, func(b *pgx.Batch) {
		b.Queue(`SELECT catalogue, coalesce((SELECT asked FROM ferry.nodes WHERE id = $1 AND asked > answered), 0) FROM ferry.settings`, node).
			QueryRow(into(&news.Catalogue, &news.Asked))
		b.Queue(`UPDATE ferry.lanes SET due_at = NULL WHERE endpoint = ANY (ARRAY(
				SELECT endpoint FROM ferry.lanes WHERE due_at IS NOT NULL AND due_at <= now() AND node + 0 = $1 FOR UPDATE SKIP LOCKED))
			RETURNING endpoint, version`, node).Query(collect(&news.Woken))
		worker.claimDue(b, &news.Claimed)
	})
	return news, err
}

// owingEndpoints starts a statement with owing: each endpoint that is owed anything.
// It hops along the index, so its cost does not depend on the backlog.
const owingEndpoints = `
	WITH RECURSIVE owing AS (
		(SELECT endpoint FROM ferry.owed ORDER BY endpoint, event LIMIT 1)
		UNION ALL
		SELECT o.* FROM owing, LATERAL (SELECT endpoint FROM ferry.owed WHERE endpoint > owing.endpoint ORDER BY endpoint, event LIMIT 1) o
	)`

// Sweep makes every sleeping lane due that has work which its last owner did not know of.
func (s *Store) Sweep(ctx context.Context) error {
	return s.send(ctx, func(b *pgx.Batch) {
		b.Queue(promoteStopped)
		b.Queue(owingEndpoints + `
			UPDATE ferry.lanes l SET due_at = now()
			WHERE endpoint = ANY (ARRAY(SELECT endpoint FROM owing)) AND node IS NULL AND ` + sends + `
				AND coalesce(paused_until <= now(), true) AND coalesce(due_at > now(), true)
				AND (EXISTS (SELECT FROM ferry.owed WHERE in_line AND endpoint = l.endpoint AND position > l.checked_to AND NOT waiting ORDER BY position OFFSET 0)
					OR EXISTS (SELECT FROM ferry.owed WHERE waiting AND endpoint = l.endpoint AND due_at <= now() AND (l.due_at IS NULL OR position > l.checked_to)
						ORDER BY due_at OFFSET 0))`)
	})
}
