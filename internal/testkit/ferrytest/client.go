package ferrytest

import (
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"strings"
	"testing"

	"github.com/ferryhook/ferry/admin"
	"github.com/ferryhook/ferry/internal/pathname"
	"github.com/ferryhook/ferry/store"
)

// Object is a JSON object.
type Object = map[string]any

// HTTP is the client for all tests.
// Closing any httptest.Server closes the default transport's idle connections, and a connection counts as idle
// just before a bodiless answer is handed over. So with the default, one test's end could fail another's call.
var HTTP = &http.Client{Transport: &http.Transport{}}

// Client calls the API with one key.
type Client struct {
	T        testing.TB
	URL, Key string
}

// Response is an answer of the API.
type Response struct {
	Status int
	Header http.Header
	Body   string
}

// WithKey returns a client that uses another key.
func (c Client) WithKey(key string) Client {
	c.Key = key
	return c
}

// Do makes a request to a route such as "GET /v1/keys". A string body is sent as it is, and any other as JSON.
func (c Client) Do(route string, body any) Response {
	c.T.Helper()
	text, raw := body.(string)
	if !raw && body != nil {
		encoded, err := json.Marshal(body)
		Must(c.T, err)
		text = string(encoded)
	}
	method, path, _ := strings.Cut(route, " ")
	request, err := http.NewRequestWithContext(c.T.Context(), method, c.URL+path, strings.NewReader(text))
	Must(c.T, err)
	request.Header.Set("Authorization", "Bearer "+c.Key)
	response, err := HTTP.Do(request)
	Must(c.T, err)
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	Must(c.T, err)
	return Response{response.StatusCode, response.Header, string(answer)}
}

// Call makes a request that must succeed, and decodes its answer. A GET is repeated while it gets 503,
// as it may on a busy machine or just after an outage. Use [Client.Do] to see that status.
func Call[T any](c Client, route string, body any) (answer T) {
	c.T.Helper()
	var response Response
	poll(func() bool {
		response = c.Do(route, body)
		return response.Status != http.StatusServiceUnavailable || !strings.HasPrefix(route, "GET ")
	})
	if response.Status/100 != 2 {
		c.T.Fatalf("%s: %d %s", route, response.Status, response.Body)
	}
	if response.Body != "" {
		Must(c.T, json.Unmarshal([]byte(response.Body), &answer))
	}
	return answer
}

// OK makes a request that must succeed.
func (c Client) OK(route string, body any) {
	c.T.Helper()
	Call[any](c, route, body)
}

// Endpoint is a created endpoint.
type Endpoint struct {
	admin.CreatedEndpoint
	// Path is its route, as in /v1/tenants/acme/endpoints/ep_….
	Path string
}

// AddEndpoint creates an endpoint that retries after 100 ms unless settings say otherwise.
// An empty url makes a pull endpoint.
func (c Client) AddEndpoint(tenant, url string, settings Object) Endpoint {
	c.T.Helper()
	body := Object{"url": url, "pull": url == "", "retry": Object{"initial": "100ms", "multiplier": 1}}
	maps.Copy(body, settings)
	list := TenantPath(tenant) + "/endpoints"
	created := Call[admin.CreatedEndpoint](c, "POST "+list, body)
	return Endpoint{created, list + "/" + created.ID}
}

// Emit emits one event, whose data is JSON text, and returns its id.
func (c Client) Emit(tenant, eventType, data string) string {
	c.T.Helper()
	return Call[admin.Emitted](c, "POST "+TenantPath(tenant)+"/events", fmt.Sprintf(`{"type":%q,"data":%s}`, eventType, data)).ID
}

// Deliveries lists up to 250 deliveries that match a query string.
func (c Client) Deliveries(query string) []store.Delivery {
	c.T.Helper()
	return Call[store.Page[store.Delivery]](c, "GET /v1/deliveries?limit=250&"+query, nil).Data
}

// Await waits until exactly count deliveries match a query string.
func (c Client) Await(count int, query string) (found []store.Delivery) {
	c.T.Helper()
	if !poll(func() bool {
		found = c.Deliveries(query)
		return len(found) == count
	}) {
		c.T.Fatalf("gave up waiting until %d deliveries match %q; %d do", count, query, len(found))
	}
	return found
}

// AwkwardNames are tenants and ids that paths, headers, cookies and terminals tend to get wrong.
var AwkwardNames = []string{
	".", "..", "/", "a/b", "a%2Fb", "a/../b", "auth0|123", "日本", "order.7.paid", `a b+c?d#e&f;g="h"\<i>'`, "2027-01-04T10:00:00.125Z", strings.Repeat("é", 128),
}

// TenantPath is a tenant's route.
func TenantPath(tenant string) string { return "/v1/tenants/" + pathname.Escape(tenant) }

// DeliveryPath is a delivery's route.
func DeliveryPath(d store.Delivery) string { return TenantPath(d.Tenant) + "/deliveries/" + d.ID }

// Attempts lists a delivery's attempts, the latest first.
func (c Client) Attempts(d store.Delivery) []store.Attempt {
	c.T.Helper()
	return Call[store.Page[store.Attempt]](c, "GET "+DeliveryPath(d)+"/attempts?limit=250", nil).Data
}
