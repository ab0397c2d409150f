package api

import (
	"net/http"

	"github.com/ferryhook/ferry/internal/exactjson"
	"github.com/ferryhook/ferry/internal/ops"
	"github.com/ferryhook/ferry/store"
)

// endpointInput is documented by its fields and read as a patch.
type endpointInput struct {
	store.Settings
	Secret string `json:"secret,omitempty" doc:"Only when creating: an existing secret to keep. Generated if absent."`
	patch  ops.Patch
}

func (in *endpointInput) UnmarshalJSON(body []byte) error {
	return exactjson.Unmarshal(body, &in.patch)
}

// EndpointParams narrows a list of endpoints.
type EndpointParams struct {
	Status string `query:"status" doc:"enabled, disabled, or failing: enabled with a streak of failures."`
	Search string `query:"search" doc:"Part of the id, URL or description."`
	PageParams
}

func (h *Handler) listEndpoints(c *call, tenant string, p EndpointParams) (store.Page[store.Endpoint], error) {
	return h.ops.Endpoints(c, c.caller, store.EndpointFilter{Tenant: tenant, Status: p.Status, Search: p.Search, Paging: p.paging()})
}

func (h *Handler) endpointRoutes() {
	const tag, list, one = "Endpoints", tenantPath + "/endpoints", tenantPath + "/endpoints/{id}"
	type (
		tenantList struct {
			TenantParam
			EndpointParams
		}
		fullList struct {
			Tenant string `query:"tenant"`
			EndpointParams
		}
		replayParams struct {
			ItemParams
			ReplayID string `path:"replay_id"`
		}
	)

	route(h, tag, spec{id: "createEndpoint", route: "POST " + list, summary: "Create an endpoint", needs: ops.Manage, status: http.StatusCreated},
		func(c *call, p *TenantParam, in endpointInput) (ops.CreatedEndpoint, error) {
			return h.ops.CreateEndpoint(c, c.caller, p.Tenant, in.patch)
		})
	route(h, tag, spec{id: "listEndpoints", route: "GET " + list, summary: "List a tenant's endpoints", needs: ops.Read},
		func(c *call, p *tenantList, _ none) (store.Page[store.Endpoint], error) {
			return h.listEndpoints(c, p.Tenant, p.EndpointParams)
		})
	route(h, tag, spec{id: "listAllEndpoints", route: "GET /v1/endpoints", summary: "List endpoints across tenants", needs: ops.Read},
		func(c *call, p *fullList, _ none) (store.Page[store.Endpoint], error) {
			return h.listEndpoints(c, p.Tenant, p.EndpointParams)
		})
	route(h, tag, spec{id: "getEndpoint", route: "GET " + one, summary: "Get an endpoint", needs: ops.Read},
		func(c *call, p *ItemParams, _ none) (store.Endpoint, error) {
			return h.ops.Endpoint(c, c.caller, p.Tenant, p.ID)
		})
	route(h, tag, spec{id: "updateEndpoint", route: "PATCH " + one, summary: "Change an endpoint; null restores a default", needs: ops.Manage},
		func(c *call, p *ItemParams, in endpointInput) (store.Endpoint, error) {
			return h.ops.UpdateEndpoint(c, c.caller, p.Tenant, p.ID, in.patch)
		})
	route(h, tag, spec{id: "deleteEndpoint", route: "DELETE " + one, summary: "Delete an endpoint and its deliveries", needs: ops.Manage, status: http.StatusNoContent},
		func(c *call, p *ItemParams, _ none) (none, error) {
			return none{}, h.ops.DeleteEndpoint(c, c.caller, p.Tenant, p.ID)
		})
	route(h, tag, spec{id: "enableEndpoint", route: "POST " + one + "/enable", summary: "Enable an endpoint and send what is held", needs: ops.Manage},
		func(c *call, p *ItemParams, _ none) (store.Endpoint, error) {
			return h.ops.SetEnabled(c, c.caller, p.Tenant, p.ID, true)
		})
	route(h, tag, spec{id: "disableEndpoint", route: "POST " + one + "/disable", summary: "Disable an endpoint and hold its deliveries", needs: ops.Manage},
		func(c *call, p *ItemParams, _ none) (store.Endpoint, error) {
			return h.ops.SetEnabled(c, c.caller, p.Tenant, p.ID, false)
		})
	route(h, tag, spec{id: "getSecret", route: "GET " + one + "/secret", summary: "Reveal an endpoint's secret", needs: ops.Manage},
		func(c *call, p *ItemParams, _ none) (ops.Secret, error) {
			return h.ops.Secret(c, c.caller, p.Tenant, p.ID)
		})
	route(h, tag, spec{id: "rotateSecret", route: "POST " + one + "/rotate-secret", summary: "Rotate an endpoint's secret", needs: ops.Manage, optional: true},
		func(c *call, p *ItemParams, rotation ops.Rotation) (ops.Secret, error) {
			return h.ops.RotateSecret(c, c.caller, p.Tenant, p.ID, rotation)
		})
	route(h, tag, spec{id: "testEndpoint", route: "POST " + one + "/test", summary: "Send a test event and return the answer", needs: ops.Manage, optional: true},
		func(c *call, p *ItemParams, sample ops.Sample) (ops.TestResult, error) {
			return h.ops.Test(c, c.caller, p.Tenant, p.ID, sample)
		})
	route(h, tag, spec{id: "previewExpressions", route: "POST " + tenantPath + "/preview", summary: "Try a filter and a transform on a sample event", needs: ops.Read},
		func(c *call, p *TenantParam, in ops.PreviewInput) (ops.Preview, error) {
			return h.ops.Preview(c, c.caller, p.Tenant, in)
		})

	route(h, "Replays", spec{id: "startReplay", route: "POST " + one + "/replay", summary: "Send a time range's events again", needs: ops.Manage, status: http.StatusAccepted},
		func(c *call, p *ItemParams, in ops.ReplayInput) (store.Replay, error) {
			return h.ops.StartReplay(c, c.caller, p.Tenant, p.ID, in)
		})
	route(h, "Replays", spec{id: "listReplays", route: "GET " + one + "/replays", summary: "List an endpoint's replays", needs: ops.Read},
		func(c *call, p *itemPageParams, _ none) (store.Page[store.Replay], error) {
			return h.ops.Replays(c, c.caller, p.Tenant, p.ID, p.paging())
		})
	route(h, "Replays", spec{id: "getReplay", route: "GET " + one + "/replays/{replay_id}", summary: "Get a replay's progress", needs: ops.Read},
		func(c *call, p *replayParams, _ none) (store.Replay, error) {
			return h.ops.Replay(c, c.caller, p.Tenant, p.ID, p.ReplayID)
		})
}
