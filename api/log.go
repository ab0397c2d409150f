package api

import (
	"net/http"

	"github.com/ferryhook/ferry/internal/exactjson"
	"github.com/ferryhook/ferry/internal/ops"
	"github.com/ferryhook/ferry/store"
)

type eventWithData store.Event

func (e eventWithData) exactJSON() ([]byte, error) {
	data := e.Data
	e.Data = nil
	return exactjson.MarshalWith(e, "data", data)
}

func (h *Handler) logRoutes() {
	const event, tag, one = tenantPath + "/events/{id}", "Deliveries", tenantPath + "/deliveries/{id}"
	type (
		eventList struct {
			TenantParam
			Type string `query:"type"`
			ops.Range
			PageParams
		}
		tenantList struct {
			TenantParam
			ops.DeliveryQuery
			PageParams
		}
		fullList struct {
			Tenant string `query:"tenant"`
			ops.DeliveryQuery
			PageParams
		}
	)

	route(h, "Events", spec{id: "listEvents", route: "GET " + tenantPath + "/events", summary: "List a tenant's events", needs: ops.Read},
		func(c *call, p *eventList, _ none) (store.Page[store.Event], error) {
			return h.ops.Events(c, c.caller, p.Tenant, p.Type, p.Range, p.paging())
		})
	route(h, "Events", spec{id: "getEvent", route: "GET " + event, summary: "Get an event with its data", needs: ops.Read},
		func(c *call, p *ItemParams, _ none) (eventWithData, error) {
			event, err := h.ops.Event(c, c.caller, p.Tenant, p.ID)
			return eventWithData(event), err
		})
	route(h, "Events", spec{id: "eraseEvent", route: "DELETE " + event, summary: "Erase an event's data and cancel what is open", needs: ops.Administer, status: http.StatusNoContent},
		func(c *call, p *ItemParams, _ none) (none, error) {
			return none{}, h.ops.EraseEvent(c, c.caller, p.Tenant, p.ID)
		})

	route(h, tag, spec{id: "listDeliveries", route: "GET " + tenantPath + "/deliveries", summary: "List a tenant's deliveries", needs: ops.Read},
		func(c *call, p *tenantList, _ none) (store.Page[store.Delivery], error) {
			return h.ops.Deliveries(c, c.caller, p.Tenant, p.DeliveryQuery, p.paging())
		})
	route(h, tag, spec{id: "listAllDeliveries", route: "GET /v1/deliveries", summary: "List deliveries across tenants", needs: ops.Read},
		func(c *call, p *fullList, _ none) (store.Page[store.Delivery], error) {
			return h.ops.Deliveries(c, c.caller, p.Tenant, p.DeliveryQuery, p.paging())
		})
	route(h, tag, spec{id: "getDelivery", route: "GET " + one, summary: "Get a delivery", needs: ops.Read},
		func(c *call, p *ItemParams, _ none) (store.Delivery, error) {
			return h.ops.Delivery(c, c.caller, p.Tenant, p.ID)
		})
	route(h, tag, spec{id: "listAttempts", route: "GET " + one + "/attempts", summary: "List a delivery's attempts", needs: ops.Read},
		func(c *call, p *itemPageParams, _ none) (store.Page[store.Attempt], error) {
			return h.ops.Attempts(c, c.caller, p.Tenant, p.ID, p.paging())
		})
	route(h, tag, spec{id: "retryDelivery", route: "POST " + one + "/retry", summary: "Make one more attempt now", needs: ops.Manage, status: http.StatusAccepted},
		func(c *call, p *ItemParams, _ none) (store.Delivery, error) {
			return h.ops.Retry(c, c.caller, p.Tenant, p.ID)
		})
	route(h, tag, spec{id: "cancelDelivery", route: "POST " + one + "/cancel", summary: "Cancel an open delivery", needs: ops.Manage},
		func(c *call, p *ItemParams, _ none) (store.Delivery, error) {
			return h.ops.Cancel(c, c.caller, p.Tenant, p.ID)
		})
	route(h, tag, spec{id: "getStats", route: "GET /v1/stats", summary: "Count attempts over time, and the backlog", needs: ops.Read},
		func(c *call, q *ops.StatsQuery, _ none) (ops.Stats, error) { return h.ops.Stats(c, c.caller, *q) })
}
