package web_test

import (
	"cmp"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/http/httptest"
	"net/url"
	"os"
	"strings"
	"testing"

	"github.com/ferryhook/ferry/admin"
	"github.com/ferryhook/ferry/api"
	"github.com/ferryhook/ferry/internal/testkit/ferrytest"
	"github.com/ferryhook/ferry/internal/testkit/pgtest"
	"github.com/ferryhook/ferry/web"
)

func TestMain(m *testing.M) { os.Exit(pgtest.Main(m)) }

type object = ferrytest.Object

// site is a node whose URL serves the pages too.
type site struct{ *ferrytest.Node }

func start(t *testing.T, config web.Config) site {
	t.Helper()
	return site{ferrytest.Start(t)}.restarted(config)
}

// restarted serves the same engine at a new address, with other settings.
func (s site) restarted(config web.Config) site {
	t, node := s.T, new(*s.Node)
	server := httptest.NewUnstartedServer(nil)
	node.URL = "http://" + server.Listener.Addr().String()
	config.APIKey, config.PublicURL = ferrytest.APIKey, cmp.Or(config.PublicURL, node.URL)
	pages, err := web.New(node.Engine, config)
	ferrytest.Must(t, err)
	server.Config.Handler, err = api.New(node.Engine, api.Config{APIKey: config.APIKey, PublicURL: node.URL, Pages: pages})
	ferrytest.Must(t, err)
	server.Start()
	t.Cleanup(server.Close)
	return site{node}
}

func (s site) link(tenant string) string {
	return ferrytest.Call[admin.Link](s.Client, "POST "+ferrytest.TenantPath(tenant)+"/portal-links", nil).URL
}

func (s site) key(input object) admin.NewKey {
	return ferrytest.Call[admin.NewKey](s.Client, "POST /v1/keys", input)
}

// pageOf turns a route of the API into the dashboard's page for the same thing.
func pageOf(route string) string { return strings.TrimPrefix(route, "/v1") }

// visitor keeps cookies, and follows no redirect.
type visitor struct {
	site
	client *http.Client
}

func (s site) visitor() visitor {
	jar, _ := cookiejar.New(nil)
	return visitor{s, &http.Client{Transport: ferrytest.HTTP.Transport, Jar: jar, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}}
}

func (s site) signedIn(key string) visitor {
	v := s.visitor()
	v.expect(http.StatusSeeOther, "POST /sign-in", url.Values{"key": {key}})
	return v
}

func (v visitor) enter(link string, headers ...string) ferrytest.Response {
	v.T.Helper()
	return v.expect(http.StatusSeeOther, "GET "+strings.TrimPrefix(link, v.URL), nil, headers...)
}

func (v visitor) expect(status int, route string, form url.Values, headers ...string) ferrytest.Response {
	v.T.Helper()
	response := v.request(route, form, headers...)
	if response.Status != status {
		v.T.Errorf("%s %v: status %d, want %d\n%.3000s", route, headers, response.Status, status, response.Body)
	}
	return response
}

// request asks for a route such as "GET /keys", with headers such as "Origin: null".
func (v visitor) request(route string, form url.Values, headers ...string) ferrytest.Response {
	v.T.Helper()
	method, path, _ := strings.Cut(route, " ")
	request, err := http.NewRequestWithContext(v.T.Context(), method, v.URL+path, strings.NewReader(form.Encode()))
	ferrytest.Must(v.T, err)
	for _, header := range append(headers, "Content-Type: application/x-www-form-urlencoded") {
		name, value, _ := strings.Cut(header, ": ")
		request.Header.Set(name, value)
	}
	response, err := v.client.Do(request)
	ferrytest.Must(v.T, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	ferrytest.Must(v.T, err)
	return ferrytest.Response{Status: response.StatusCode, Header: response.Header, Body: string(body)}
}

func contains(t testing.TB, text string, wanted ...string) {
	t.Helper()
	for _, part := range wanted {
		if !strings.Contains(text, part) {
			t.Errorf("%q is missing from %.3000s", part, text)
		}
	}
}

func lacks(t testing.TB, text string, unwanted ...string) {
	t.Helper()
	for _, part := range unwanted {
		if strings.Contains(text, part) {
			t.Errorf("%q should not be in %.3000s", part, text)
		}
	}
}
