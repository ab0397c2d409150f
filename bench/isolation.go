package main

// isolation measures healthy endpoints at 100 events a second, first alone and then beside a bad neighbour.
func (b *bench) isolation() {
	table("Healthy endpoints beside", "p99 when quiet", "p99", "Slowest", "Peak memory")
	for _, c := range []struct {
		name      string
		neighbour work
		seconds   int
	}{
		{"1,000 hanging endpoints with 200 events each", work{tenants: 1000, events: 200_000, settings: map[string]any{"url": b.receiver.plain.URL + "/hang"}}, 20},
		{"one tenant's burst of 1,000,000 events", work{tenants: 1, events: 1_000_000, bytes: 100}, 20},
		{"one tenant's 500 events to 1,000 endpoints", work{tenants: 1, fanOut: 1000, events: 500}, 20},
	} {
		b.each([]work{{name: c.name, events: 100 * c.seconds, rate: 100}}, func(n *node, w work) {
			short := w
			short.events = scaled(600)
			b.latencies(short, n.overHTTP) // opens the connections, as they are in the second measurement
			quiet := quantile(b.latencies(short, n.overHTTP), .99)

			neighbour := b.prepared(c.neighbour)
			n.addEndpoints(neighbour)
			check(n.emitAll(b.receiver.expect(neighbour)))
			if neighbour.settings != nil {
				for n.number(`SELECT count(*) FROM (SELECT FROM ferry.unrouted LIMIT 1) u`) > 0 || b.receiver.hanging.Load() < int64(neighbour.tenants) {
					b.latencies(work{tenants: w.tenants, fanOut: 1, events: 100, rate: 100, bytes: w.bytes, prefix: w.prefix}, n.overHTTP)
				}
			}
			busy := b.latencies(w, n.overHTTP)
			row(c.name, quiet, quantile(busy, .99), quantile(busy, 1), n.peakMemory())
		})
	}
}
