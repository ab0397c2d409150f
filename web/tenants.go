package web

import (
	"cmp"
	"fmt"
	"io"
	"net/url"
	"time"

	"github.com/ferryhook/ferry/admin"
	"github.com/ferryhook/ferry/internal/export"
	"github.com/ferryhook/ferry/internal/pathname"
	"github.com/ferryhook/ferry/internal/setting"
	"github.com/ferryhook/ferry/store"
)

// TenantPath is the address of a tenant's page in the dashboard.
func (v *visit) TenantPath(tenant string) string {
	return v.Base + "/tenants/" + pathname.Escape(tenant)
}

func listTenants(v *visit) error {
	v.show("Tenants")(v.admin.Tenants(v, v.Caller, store.TenantFilter{Status: v.value("status"), Search: v.value("search"), Paging: v.paging()}))
	return v.render("tenants")
}

// newTenant leaves a tenant that exists as it is, and leads to its settings too.
func newTenant(v *visit) error {
	if tenant := v.value("tenant"); v.posted() {
		if _, err := v.admin.UpdateTenant(v, v.Caller, tenant, nil); v.ok(err) {
			return v.redirect(v.TenantPath(tenant) + "/settings")
		}
	}
	return v.render("tenant-new")
}

func withTenant(serve func(*visit, store.Tenant) error) page {
	return func(v *visit) error {
		t, err := v.admin.Tenant(v, v.Caller, v.tenant())
		if err != nil {
			return err
		}
		v.Data["Tenant"], v.Data["Self"] = t, v.TenantPath(t.ID)
		return serve(v, t)
	}
}

func showTenant(v *visit, t store.Tenant) error {
	v.showStats(t.ID, "")
	v.show("Endpoints")(v.admin.Endpoints(v, v.Caller, store.EndpointFilter{Tenant: t.ID, Limit: 10}))
	return v.render("tenant")
}

func setSuspended(suspend bool, notice string) page {
	return func(v *visit) error {
		_, err := v.admin.SetSuspended(v, v.Caller, v.tenant(), suspend)
		return v.done(err, v.TenantPath(v.tenant()), notice)
	}
}

func eraseTenant(v *visit) error {
	return v.done(v.admin.EraseTenant(v, v.Caller, v.tenant()), v.Base+"/tenants", "deleted")
}

// tenantControls lets the tenant's form find what a person changed as an endpoint's form does.
var tenantControls = []setting.Setting{
	{Name: "name", Kind: setting.Text}, {Name: "email", Kind: setting.Text}, {Name: "metadata", Kind: setting.Object},
	{Name: "limits.max_endpoints", Kind: setting.Integer}, {Name: "limits.max_in_flight", Kind: setting.Integer},
	{Name: "limits.rate_per_second", Kind: setting.Number},
}

func editTenant(v *visit, t store.Tenant) error {
	form := settingsForm{visit: v, declared: tenantControls, current: url.Values{
		"name": {t.Name}, "email": {t.Email}, "metadata": {string(t.Metadata)},
		"limits.max_endpoints":   {orBlank(t.Limits.MaxEndpoints)},
		"limits.max_in_flight":   {orBlank(t.Limits.MaxInFlight)},
		"limits.rate_per_second": {orBlank(t.Limits.RatePerSecond)},
	}}
	return form.saveOrRender("tenant-settings", v.TenantPath(t.ID), func(patch admin.Patch) error {
		_, err := v.admin.UpdateTenant(v, v.Caller, t.ID, patch)
		return err
	})
}

func orBlank[N cmp.Ordered](limit *N) string {
	if limit == nil {
		return ""
	}
	return fmt.Sprint(*limit)
}

// usageQuery starts with this month, unless the form has been sent without a start.
func (v *visit) usageQuery() admin.UsageQuery {
	if !v.Form.Has("since") {
		v.Form.Set("since", time.Now().UTC().Format("2006-01")+"-01")
	}
	return admin.UsageQuery{Tenant: v.value("tenant"), Range: v.timeRange()}
}

func listUsage(v *visit) error {
	v.show("Usage")(v.admin.Usage(v, v.Caller, v.usageQuery(), store.Paging{Limit: 100, Cursor: v.paging().Cursor}))
	return v.render("usage")
}

func exportUsage(v *visit) error {
	v.setHeaders()
	return export.Serve(v.w, "usage", func(start func(export.Format) io.Writer) error {
		return v.admin.ExportUsage(v, v.Caller, v.usageQuery(), v.value("format"), start)
	})
}
