// Package ferrytest runs Ferry inside a test: a real database, engine, API and receivers, all on loopback.
package ferrytest

import (
	"context"
	"log/slog"
	"net/http/httptest"
	"net/netip"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/ferryhook/ferry/admin"
	"github.com/ferryhook/ferry/api"
	"github.com/ferryhook/ferry/delivery"
	"github.com/ferryhook/ferry/internal/testkit/pgtest"
	"github.com/ferryhook/ferry/migrations"
	"github.com/ferryhook/ferry/store"
)

// The keys of every test node.
const (
	APIKey    = "test-admin-key-0123456789abcdef"
	SecretKey = "MDEyMzQ1Njc4OWFiY2RlZjAxMjM0NTY3ODlhYmNkZWY="
)

// Patience is how long a test waits for something that should happen; generous, for a busy machine.
const Patience = 90 * time.Second

// Option changes a node's configuration.
type Option func(*delivery.Config)

// Node is one Ferry process. Its API client uses the admin key.
type Node struct {
	Client
	DatabaseURL string
	Pool        *pgxpool.Pool
	Engine      *delivery.Engine
	Admin       *admin.Service
	// Stop drains the engine, if it was started. The API stays up.
	Stop func()
}

// Start runs a node on a database of its own.
func Start(t testing.TB, options ...Option) *Node {
	t.Helper()
	return Open(t, pgtest.URL(t), options...).Run()
}

// Open migrates a database and serves the API on it, with the engine not yet running.
func Open(t testing.TB, databaseURL string, options ...Option) *Node {
	t.Helper()
	pool, err := store.Connect(t.Context(), databaseURL)
	Must(t, err)
	t.Cleanup(pool.Close)
	Must(t, migrations.Up(t.Context(), pool))

	config := delivery.Config{
		SecretKey:     SecretKey,
		AllowNetworks: []netip.Prefix{netip.MustParsePrefix("127.0.0.0/8")},
		Logger:        slog.New(slog.NewTextHandler(t.Output(), nil)),
	}
	for _, option := range options {
		option(&config)
	}
	engine, err := delivery.New(t.Context(), pool, config)
	Must(t, err)

	server := httptest.NewUnstartedServer(nil)
	service, err := admin.New(engine, admin.Config{APIKey: APIKey, PublicURL: "http://" + server.Listener.Addr().String()})
	Must(t, err)
	handler, err := api.New(engine, api.Config{Admin: service})
	Must(t, err)
	server.Config.Handler = handler
	server.Start()
	t.Cleanup(server.Close)
	t.Cleanup(handler.Close)
	return &Node{T: t, URL: server.URL, Key: APIKey, DatabaseURL: databaseURL, Pool: pool, Engine: engine, Admin: service, Stop: func() {}}
}

// Run starts the node's engine, which stops when the test ends.
func (n *Node) Run() *Node {
	ctx, cancel := context.WithCancel(context.Background())
	stopped := make(chan error, 1)
	go func() { stopped <- n.Engine.Run(ctx) }()
	n.Stop = sync.OnceFunc(func() {
		cancel()
		if err := <-stopped; err != nil {
			n.T.Errorf("the engine failed: %v", err)
		}
	})
	n.T.Cleanup(n.Stop)
	return n
}

// Peer runs another node on the same database.
func (n *Node) Peer(options ...Option) *Node {
	n.T.Helper()
	return Open(n.T, n.DatabaseURL, options...).Run()
}

// Exec runs SQL that must succeed.
func (n *Node) Exec(sql string, args ...any) {
	n.T.Helper()
	_, err := n.Pool.Exec(n.T.Context(), sql, args...)
	Must(n.T, err)
}

// Count runs SQL that selects one number. It tries again after a lost connection or a lost race for a lock.
func (n *Node) Count(sql string, args ...any) (count int) {
	n.T.Helper()
	var err error
	poll(func() bool {
		err = n.Pool.QueryRow(n.T.Context(), sql, args...).Scan(&count)
		return err == nil || !store.Transient(err)
	})
	Must(n.T, err)
	return count
}

// Must ends the test on an error.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Eventually polls for a state that nothing signals, such as a row in the log.
func Eventually(t testing.TB, what string, reached func() bool) {
	t.Helper()
	if !poll(reached) {
		t.Fatalf("gave up waiting until %s", what)
	}
}

// poll reports whether a state was reached within Patience.
func poll(reached func() bool) bool {
	tick := time.Tick(20 * time.Millisecond)
	for deadline := time.Now().Add(Patience); !reached(); <-tick {
		if time.Now().After(deadline) {
			return false
		}
	}
	return true
}
