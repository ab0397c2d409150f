// Package delivery is Ferry's engine. It takes committed events in, and runs one River job, a lane,
// for each endpoint that has work. It runs in any process that has a pgx pool.
package delivery

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/x509"
	"database/sql"
	"fmt"
	"log/slog"
	"net/netip"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/riverqueue/river"
	"go.opentelemetry.io/otel/trace"

	"github.com/ferryhook/ferry/delivery/internal/intake"
	"github.com/ferryhook/ferry/delivery/internal/lane"
	"github.com/ferryhook/ferry/delivery/internal/mail"
	"github.com/ferryhook/ferry/delivery/internal/pull"
	"github.com/ferryhook/ferry/delivery/internal/render"
	"github.com/ferryhook/ferry/delivery/internal/send"
	"github.com/ferryhook/ferry/delivery/internal/upkeep"
	"github.com/ferryhook/ferry/internal/egress"
	"github.com/ferryhook/ferry/migrations"
	"github.com/ferryhook/ferry/store"
)

// Config needs only SecretKey.
type Config struct {
	// SecretKey encrypts stored credentials: the base64 of 32 bytes, or a comma-separated
	// list of such keys, of which the first encrypts.
	SecretKey string
	// AllowNetworks may be called although they are not public, also over plain http.
	AllowNetworks []netip.Prefix
	// AllowHTTP allows plain http to public hosts.
	AllowHTTP bool
	// RootCAs replaces the system's roots.
	RootCAs *x509.CertPool
	// Proxy is an http or https egress proxy.
	Proxy *url.URL
	// ProxyResolves gives the proxy host names instead of checked addresses.
	ProxyResolves bool
	// UserAgent replaces Ferry/<version>.
	UserAgent string
	// SMTPURL turns mail to tenants on: smtp://user:password@host:587, or smtps://… for implicit TLS.
	// MailFrom is then the sender's address, and ProductName the name that the mail carries.
	SMTPURL, MailFrom, ProductName string
	// Sources are the URLs of further Postgres databases to take events from. The pool's own is always one.
	Sources []string
	// Retention is how long finished events and their logs are kept; 720h if zero.
	Retention time.Duration
	// Logger is slog's default if nil.
	Logger *slog.Logger
	// TracerProvider turns tracing on.
	TracerProvider trace.TracerProvider
}

// Engine delivers webhooks. Any number of engines may share a database.
type Engine struct {
	store     *store.Store
	jobs      *river.Client[*sql.Tx]
	laneQueue string // this engine's own, so that the jobs it inserts start here
	log       *slog.Logger
	tracer    trace.Tracer // nil when tracing is off
	metrics   *metrics
	retention time.Duration
	policy    egress.Policy
	client    *send.Client
	renderer  *render.Renderer

	intake *intake.Intake
	lanes  *lane.Lanes
	pulls  *pull.Service
	upkeep *upkeep.Upkeep
	mailer *mail.Mailer // nil when mail is off

	// starting is held while River starts, because an insert at that time races with it.
	starting sync.RWMutex
	stopping context.Context
	stop     context.CancelFunc
}

// New checks the schema and the key, and returns an engine that is not yet running.
// It opens connections of its own with the pool's configuration, which should allow ten or more.
func New(ctx context.Context, pool *pgxpool.Pool, config Config) (*Engine, error) {
	if config.Retention < 0 {
		return nil, fmt.Errorf("retention %s is negative", config.Retention)
	}
	if err := egress.CheckUserAgent(config.UserAgent); err != nil {
		return nil, fmt.Errorf("FERRY_USER_AGENT: %w", err)
	}
	db, err := store.New(pool, config.SecretKey)
	if err != nil {
		return nil, err
	}
	if err := migrations.Check(ctx, pool); err != nil {
		return nil, err
	}
	if err := db.CheckKeys(ctx); err != nil {
		return nil, err
	}
	if err := db.Reseal(ctx); err != nil {
		return nil, fmt.Errorf("encrypt with the new key: %w", err)
	}
	policy := egress.Policy{AllowNetworks: config.AllowNetworks, AllowHTTP: config.AllowHTTP}
	e := &Engine{
		store:     db,
		laneQueue: "lanes_" + strings.ToLower(rand.Text()),
		log:       cmp.Or(config.Logger, slog.Default()),
		retention: cmp.Or(config.Retention, 720*time.Hour),
		policy:    policy,
		renderer:  render.New(db),
	}
	e.stopping, e.stop = context.WithCancel(context.Background())
	e.metrics = newMetrics(e)
	db.LogOutages(e.log)
	if config.TracerProvider != nil {
		e.tracer = config.TracerProvider.Tracer("github.com/ferryhook/ferry")
	}
	e.client = send.NewClient(egress.Config{
		Policy: policy, RootCAs: config.RootCAs, Proxy: config.Proxy, ProxyResolves: config.ProxyResolves, UserAgent: config.UserAgent,
	}, e.tracer)
	e.lanes = lane.New(lane.Config{
		Store: db, Renderer: e.renderer, Client: e.client, Log: e.log,
		InsertJobs: e.insertLaneJobs, OnSent: e.metrics.sent, OnRecorded: e.recorded,
	})
	e.pulls = &pull.Service{Store: db, Renderer: e.renderer, OnRecorded: e.recorded}
	if e.intake, err = intake.New(ctx, db, config.Sources, e.renderer, e.lanes, e.log); err != nil {
		return nil, err
	}
	// Before anything is accepted, so that after a long stop new events do not share a slot with expired ones.
	if err := db.RotateSlots(ctx, e.retention); err != nil {
		return nil, err
	}
	e.upkeep = &upkeep.Upkeep{
		Store: db, Intake: e.intake, Lanes: e.lanes, Log: e.log, Retention: e.retention, Stopping: e.stopping,
		Insert: e.insertJob,
	}
	if config.SMTPURL != "" {
		e.mailer, err = mail.New(mail.Config{SMTPURL: config.SMTPURL, From: config.MailFrom, ProductName: config.ProductName, RootCAs: config.RootCAs}, db, e.log)
		if err != nil {
			return nil, err
		}
	}
	e.jobs, err = e.newRiver(db.Pool())
	return e, err
}

// Longer than the longest attempt and the lease together.
const drainLimit = 75 * time.Second

// Run delivers until ctx ends, then finishes and records the requests in flight.
// It rides out database outages. An engine runs once.
func (e *Engine) Run(ctx context.Context) error {
	defer e.client.Close()
	defer e.stop()
	probe, err := send.Spool(nil) // now, and not when the first large event fails
	if err != nil {
		return fmt.Errorf("TMPDIR must be writable: %w", err)
	}
	probe.Close()
	giveUpLease, err := e.lanes.Start(e.stopping)
	if err != nil {
		return err
	}
	defer giveUpLease()
	work, endWork := context.WithCancel(context.WithoutCancel(ctx))
	defer endWork()
	if err := e.startRiver(work); err != nil {
		return fmt.Errorf("start River: %w", err)
	}
	var intake sync.WaitGroup
	defer intake.Wait()
	intake.Go(func() { e.intake.Run(e.stopping) })

	<-ctx.Done()
	e.stop()
	drain, cancel := context.WithTimeout(work, drainLimit)
	defer cancel()
	return e.jobs.Stop(drain)
}

func (e *Engine) recorded(results []store.Result, notices bool) {
	if e.metrics.recorded(results); notices {
		e.intake.Nudge()
	}
}

// Store is the engine's database, for the API and pages.
func (e *Engine) Store() *store.Store { return e.store }

// Logger is the engine's logger.
func (e *Engine) Logger() *slog.Logger { return e.log }

// Tracer is nil unless tracing is on.
func (e *Engine) Tracer() trace.Tracer { return e.tracer }

// CheckURL normalises a URL, or says why the engine would refuse to call it.
func (e *Engine) CheckURL(raw string) (*url.URL, error) { return e.policy.ParseURL(raw) }

// Changed is called after a change to endpoints or deliveries has committed. It returns
// once the lanes that the change has touched can start no request that goes against it.
func (e *Engine) Changed(ctx context.Context, owners store.Owners) error {
	return e.lanes.Changed(ctx, owners)
}

// CatalogueChanged is Changed for the event types, which every lane goes by.
func (e *Engine) CatalogueChanged(ctx context.Context) error { return e.lanes.CatalogueChanged(ctx) }
