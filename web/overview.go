package web

import (
	"cmp"
	"math"
	"time"

	"github.com/ferryhook/ferry/admin"
	"github.com/ferryhook/ferry/store"
)

func overview(v *visit) error {
	tenant := v.value("tenant")
	showSources := v.askSources()
	v.showStats(tenant, "")
	var unwell []store.Endpoint
	for _, status := range []string{"disabled", "failing"} {
		found, err := v.admin.Endpoints(v, v.Caller, store.EndpointFilter{Tenant: tenant, Status: status, Limit: 5})
		v.ok(err)
		unwell = append(unwell, found.Data...)
	}
	v.Data["Endpoints"] = store.Page[store.Endpoint]{Data: unwell}
	if tenant = cmp.Or(tenant, v.Caller.Tenant); tenant != "" {
		if failures, err := v.admin.Failures(v, v.Caller, tenant, ""); v.ok(err) && failures.Failed > 0 {
			v.Data["Failures"] = failures
		}
	}
	showSources()
	return v.render("overview")
}

func (v *visit) showStats(tenant, endpointID string) {
	v.Form.Set("since", cmp.Or(v.value("since"), "24h"))
	q := admin.StatsQuery{Tenant: tenant, EndpointID: endpointID, Since: v.value("since")}
	q.Step = map[string]string{"1h": "2m", "7d": "6h"}[q.Since] // about thirty bars, like the other ranges
	stats, err := v.admin.Stats(v, v.Caller, q)
	if !v.ok(err) {
		return
	}
	count := func(n float64) string { return number(int64(n)) }
	v.Data["Stats"], v.Data["Charts"] = figures{stats, v.Base, q}, []chart{
		chart{Title: "Attempts", Tone: "accent", Outer: "in all", Inner: "succeeded"}.plot(stats, count,
			func(c admin.Counts) (float64, float64) { return float64(c.Attempts), float64(c.Succeeded) }),
		chart{Title: "Failed attempts", Tone: "failed", Outer: "in all", Inner: "with no retry"}.plot(stats, count,
			func(c admin.Counts) (float64, float64) { return float64(c.FailedAttempts), float64(c.Failed) }),
		chart{Title: "Latency", Tone: "scheduled", Outer: "p95", Inner: "median"}.plot(stats, latency,
			func(c admin.Counts) (float64, float64) { return c.P95MS, c.P50MS }),
	}
}

// chart draws two series as bars, the inner one never above the outer.
type chart struct {
	Title, Tone, Outer, Inner string
	Top, Middle               string // the scale's labels
	Start                     time.Time
	Bars                      []bar
}

// A bar's heights are from 0 to 100.
type bar struct {
	Outer, Inner float64
	Start        time.Time
	Label        string
}

func (c chart) plot(stats admin.Stats, format func(float64) string, series func(admin.Counts) (outer, inner float64)) chart {
	peak := 2.0
	for _, point := range stats.Series {
		outer, _ := series(point.Counts)
		peak = max(peak, outer)
	}
	// A round number whose half is whole.
	unit := max(2, math.Pow(10, math.Floor(math.Log10(peak))))
	top := math.Ceil(peak/unit) * unit
	height := func(value float64) float64 { return math.Ceil(value / top * 100) }
	c.Top, c.Middle, c.Start = format(top), format(top/2), stats.Since
	for _, point := range stats.Series {
		outer, inner := series(point.Counts)
		label := format(outer) + " " + c.Outer + ", " + format(inner) + " " + c.Inner
		c.Bars = append(c.Bars, bar{height(outer), height(inner), point.Start, label})
	}
	return c
}
