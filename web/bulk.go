package web

import (
	"cmp"
	"encoding/json"
	"strings"
	"time"

	"github.com/ferryhook/ferry/admin"
	"github.com/ferryhook/ferry/store"
)

// started leads to the page that follows an action.
func (v *visit) started(bulk store.Bulk, err error) error {
	if err != nil {
		return err
	}
	return v.redirect(v.Base + "/bulk/" + bulk.ID)
}

// newBulk shows the count of what a filter selects, and starts the action once that is confirmed.
func newBulk(v *visit) error {
	// The range ends by now, so that what is confirmed has no event that was not counted.
	if until, err := admin.ParseBound("until", v.value("until")); !v.posted() && err == nil && (until.IsZero() || future(&until)) {
		v.Form.Set("until", time.Now().UTC().Format(time.RFC3339Nano))
	}
	bulk, err := v.admin.StartBulk(v, v.Caller, admin.BulkInput{
		Action: v.value("action"), Filter: &admin.BulkFilter{Tenant: v.value("tenant"), DeliveryQuery: v.deliveryQuery()}, DryRun: !v.posted(),
	})
	if err != nil || v.posted() {
		return v.started(bulk, err)
	}
	v.Data["Bulk"] = bulk
	return v.render("deliveries-confirm")
}

func listBulk(v *visit) error {
	v.show("Actions")(v.admin.Bulks(v, v.Caller, v.value("tenant"), "", v.paging()))
	return v.render("deliveries-actions")
}

func showBulk(v *visit) error {
	bulk, err := v.admin.Bulk(v, v.Caller, v.id())
	if err != nil {
		return err
	}
	v.Data["Bulk"] = bulk
	return v.render("deliveries-action")
}

func stopBulk(v *visit) error { return v.started(v.admin.StopBulk(v, v.Caller, v.id())) }

func resendEvent(v *visit) error {
	return v.started(v.admin.ResendEvent(v, v.Caller, v.tenant(), v.id()))
}

func undelivered(v *visit) error {
	tenant := cmp.Or(v.value("tenant"), v.Caller.Tenant)
	if v.posted() {
		return v.started(v.admin.SendUndelivered(v, v.Caller, tenant, v.value("endpoint_id")))
	}
	if tenant != "" {
		v.Data["Tenant"] = tenant
		v.show("Undelivered")(v.admin.Undelivered(v, v.Caller, tenant, v.value("endpoint_id")))
		recent, err := v.admin.Bulks(v, v.Caller, tenant, "", store.Paging{Limit: 1})
		if v.ok(err) && len(recent.Data) > 0 && recent.Data[0].FinishedAt == nil && recent.Data[0].Filter.Status == store.Undelivered {
			v.Data["Running"] = recent.Data[0]
		}
	}
	return v.render("deliveries-undelivered")
}

func replay(v *visit, e store.Endpoint) error {
	if !v.posted() {
		v.Form.Set("since", cmp.Or(v.value("since"), "24h"))
		v.Form.Set("include", "failed")
	}
	if v.posted() || v.Can("manage") {
		input := admin.ReplayInput{Range: v.timeRange(), Include: v.Form["include"], EventID: v.value("event_id"), Labels: v.labels()}
		noneTicked := len(input.Include) == 0 // which the operation would take for its default
		input.DryRun = !v.posted() || v.Form.Has("count") || noneTicked
		replay, err := v.admin.StartReplay(v, v.Caller, e.Tenant, e.ID, input)
		if err == nil && noneTicked {
			err = admin.Invalid("include", "needs at least one box ticked")
		}
		if err == nil && !input.DryRun {
			return v.done(nil, v.endpointPath()+"/replay", "replaying")
		}
		v.show("Counted")(replay, err)
	}
	v.show("Actions")(v.admin.Bulks(v, v.Caller, e.Tenant, e.ID, store.Paging{Limit: 20}))
	return v.render("endpoint-replay")
}

// broadcast counts first. The form then carries the event's id, so sending it twice emits once.
func broadcast(v *visit) error {
	if !v.posted() {
		return v.render("events-broadcast")
	}
	input := admin.BroadcastInput{
		Type: v.value("type"), Data: json.RawMessage(v.value("data")), ID: v.value("id"), Subject: v.value("subject"),
		Channels: commaList(v.value("channels")), Tags: commaList(v.value("tags")), DryRun: !v.Form.Has("send"),
	}
	bulk, err := v.admin.Broadcast(v, v.Caller, input)
	if err == nil && !input.DryRun {
		return v.started(bulk, nil)
	}
	if v.show("Counted")(bulk, err); err == nil {
		v.Form.Set("id", cmp.Or(input.ID, store.NewID("evt")))
	}
	return v.render("events-broadcast")
}

func commaList(text string) (items []string) {
	for item := range strings.SplitSeq(text, ",") {
		if item = strings.TrimSpace(item); item != "" {
			items = append(items, item)
		}
	}
	return items
}
