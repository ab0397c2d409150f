package main

import (
	"fmt"
	"sync/atomic"
	"time"
)

// each runs a row on a node of its own, which has the work's endpoints.
func (b *bench) each(works []work, measure func(*node, work)) {
	for _, w := range works {
		if chosen(w.name) {
			func() {
				n, w := b.newNode(), b.prepared(w)
				defer n.drop()
				n.endpoints = n.addEndpoints(w)
				measure(n, w)
			}()
		}
	}
}

func (n *node) settledRate(w work) float64 {
	defer n.settle()
	return n.rate(w, n.overHTTP)
}

// besideBaseline gives a node of the build that -baseline names, with the same endpoints. Drop it afterwards.
func (b *bench) besideBaseline(w work) *node {
	old := b.newNodeOf(b.buildBaseline())
	old.addEndpoints(w)
	return old
}

func (b *bench) throughput() {
	table("Deliveries a second", "Limit", "Ferry", *baseline, "Ferry ÷ "+*baseline, "Outpost", "Ferry ÷ Outpost")
	b.each([]work{
		{name: "100 endpoints"},
		{name: "20 tenants with 10 endpoints each", tenants: 20, fanOut: 10, events: 3000},
		{name: "5,000 endpoints", tenants: 5000},
		{name: "100 endpoints that take 100 ms", delay: 100 * time.Millisecond},
		{name: "16 KiB payloads", bytes: 16 << 10, events: 8000},
		{name: "1 MiB payloads", bytes: 1 << 20, events: 300},
	}, func(n *node, w work) {
		old := b.besideBaseline(w)
		defer old.drop()
		measures := []func() float64{
			func() float64 { return b.limit(w) }, func() float64 { return n.settledRate(w) }, func() float64 { return old.settledRate(w) },
		}
		if outpost := b.outpost(w); outpost != nil {
			measures = append(measures, func() float64 { return b.rate(w, outpost) })
		}
		rates := interleave(measures...)
		cells := []any{w.name, rates[0], rates[1]}
		for _, other := range rates[2:] {
			cells = append(cells, other, fmt.Sprintf("%.2fx", rates[1]/other))
		}
		row(cells...)
	})
}

func (b *bench) latency() {
	table("From emit to arrival", "Ferry over HTTP", "Ferry through SQL", *baseline+" over HTTP", *baseline+" through SQL", "Outpost over HTTP")
	b.each([]work{
		{name: "p99 at 100 events a second", events: 600, rate: 100},
		{name: "The same, each to a sleeping endpoint", tenants: 600, events: 600, rate: 100, asleep: true},
		{name: "Slowest of four, each after a pause of 2 s", events: 4, idle: true},
	}, func(n *node, w work) {
		old := b.besideBaseline(w)
		defer old.drop()
		var measures []func() time.Duration
		measure := func(on *node, emit publish) {
			measures = append(measures, func() time.Duration {
				for w.asleep && on != nil && must(on.Lanes(b.ctx)) > 0 {
					b.pause(time.Second)
				}
				if w.idle {
					return b.slowestAfterPauses(w, emit)
				}
				b.latencyOfOne(w, emit) // ends the pause, whose cost has a row of its own
				return quantile(b.latencies(w, emit), .99)
			})
		}
		for _, on := range []*node{n, old} {
			measure(on, on.overHTTP)
			measure(on, on.throughSQL)
		}
		if outpost := b.outpost(w); outpost != nil {
			measure(nil, outpost)
		}
		cells := []any{w.name}
		for _, p99 := range interleave(measures...) {
			cells = append(cells, p99)
		}
		row(cells...)
	})
}

func (b *bench) latencyOfOne(w work, emit publish) time.Duration {
	w.events = 1
	return b.latencies(w, emit)[0]
}

// slowestAfterPauses varies the pause, so that the events meet an idle node's poll at different points.
func (b *bench) slowestAfterPauses(w work, emit publish) (slowest time.Duration) {
	for i := range w.events {
		b.pause(2*time.Second + time.Duration(i)*25*time.Millisecond)
		slowest = max(slowest, b.latencyOfOne(w, emit))
	}
	return slowest
}

// drain times a node from its start until a backlog that SQL emitted while it was down has arrived.
func (b *bench) drain() {
	table("Draining a backlog", "Limit", "Deliveries a second", "Of the limit", "Peak memory", "Disk for each", "WAL for each")
	b.each([]work{
		{name: "1,000,000 of 1 KiB", events: 1_000_000},
		{name: "2,000 of 1 MiB", events: 2000, bytes: 1 << 20},
	}, func(n *node, w work) {
		n.Stop()
		before := b.limit(w)
		t, wal, disk := b.receiver.expect(w), n.number(walSQL), n.number(diskSQL)
		check(n.emitAll(t))
		n.exec(`CHECKPOINT`)
		rate := b.timed(func() *tally { n.start(); return t })
		n.settle()
		perDelivery := func(bytes float64) string { return fmt.Sprintf("%.0f B", bytes/float64(w.events)) }
		wal, disk = n.number(walSQL)-wal, n.number(diskSQL)-disk
		limit := (before + b.limit(w)) / 2
		row(w.name, limit, rate, percent(rate, limit), n.peakMemory(), perDelivery(disk), perDelivery(wal))
	})
}

// emitCost compares ferry.emit with a plain insert. The engine runs, and shares the cores with the writers.
func (b *bench) emitCost() {
	table("Commits a second, 16 writers", "Plain insert", "ferry.emit", "Share")
	unwanted := map[string]any{"event_types": []string{"other"}}
	for _, flush := range []string{"0", "2000"} {
		suffix := map[string]string{"2000": ", 2 ms flush"}[flush]
		b.administer("ALTER ROLE ALL SET commit_siblings = 0; ALTER ROLE ALL SET commit_delay = " + flush)
		b.each([]work{
			{name: "One database, draining" + suffix, settings: unwanted},
			{name: "One database, draining and delivering" + suffix},
			{name: "A source, draining" + suffix, settings: unwanted, source: true},
			{name: "A source, draining and delivering" + suffix, source: true},
		}, func(n *node, w work) {
			application := n
			if w.source {
				application = n.addSource()
				defer application.db.Close()
			}
			application.exec(`CREATE TABLE plain (key bigserial PRIMARY KEY, tenant text, type text, data json)`)
			b.receiver.expect(w)
			commits := func(sql string) func() float64 {
				return func() float64 {
					defer n.settle()
					defer application.settle()
					var count atomic.Int64
					payload, started := string(appendPayload(nil, 0, payloadTail(w.bytes))), time.Now()
					check(b.inParallel(16, 16, func(int) (err error) {
						for err == nil && time.Since(started) < 2*time.Second {
							_, err = application.db.Exec(b.ctx, sql, w.tenant(int(count.Add(1))), payload)
						}
						return err
					}))
					return float64(count.Load()) / time.Since(started).Seconds()
				}
			}
			rates := interleave(commits(`INSERT INTO plain (tenant, type, data) VALUES ($1, 'bench.event', $2::text::json)`),
				commits(`SELECT ferry.emit($1, 'bench.event', $2::text)`))
			row(w.name, rates[0], rates[1], percent(rates[1], rates[0]))
		})
	}
	b.administer("ALTER ROLE ALL RESET ALL")
}
