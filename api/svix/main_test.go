package svix_test

import (
	"cmp"
	"encoding/json"
	"io"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/ferryhook/ferry/internal/testkit/ferrytest"
	"github.com/ferryhook/ferry/internal/testkit/pgtest"
)

func TestMain(m *testing.M) { os.Exit(pgtest.Main(m)) }

type object = ferrytest.Object

// client calls /api/v1.
type client struct{ *ferrytest.Node }

func start(t *testing.T) client {
	t.Parallel()
	return client{ferrytest.Start(t)}
}

func (c client) withKey(key string) client {
	node := *c.Node
	node.Client = node.WithKey(key)
	return client{&node}
}

func (c client) do(route, body string, headers ...string) (int, string) {
	c.T.Helper()
	method, path, _ := strings.Cut(route, " ")
	request, err := http.NewRequestWithContext(c.T.Context(), method, c.URL+"/api/v1"+path, strings.NewReader(body))
	ferrytest.Must(c.T, err)
	for _, header := range append(headers, "Authorization: Bearer "+c.Key) {
		name, value, _ := strings.Cut(header, ": ")
		request.Header.Set(name, value)
	}
	response, err := ferrytest.HTTP.Do(request)
	ferrytest.Must(c.T, err)
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	ferrytest.Must(c.T, err)
	return response.StatusCode, string(answer)
}

// answer is a response's text, with the members that tests go on from.
type answer struct {
	t    testing.TB
	text string

	ID, Key, Token, URL, Name string
	Iterator, PrevIterator    string
	Done                      bool
	Data                      json.RawMessage
}

func (c client) expect(status int, route, body string, headers ...string) answer {
	c.T.Helper()
	got, text := c.do(route, body, headers...)
	if got != status {
		c.T.Fatalf("%s %.200s: status %d, want %d: %.500s", route, body, got, status, text)
	}
	a := answer{t: c.T, text: text}
	if text != "" {
		ferrytest.Must(c.T, json.Unmarshal([]byte(text), &a))
	}
	return a
}

func (c client) get(path string) answer {
	c.T.Helper()
	return c.expect(http.StatusOK, "GET "+path, "")
}

// await polls until an answer holds some text.
func (c client) await(path, wanted string) (a answer) {
	c.T.Helper()
	ferrytest.Eventually(c.T, path+" has "+wanted, func() bool {
		a = c.get(path)
		return strings.Contains(a.text, wanted)
	})
	return a
}

func (a answer) has(parts ...string) answer {
	a.t.Helper()
	for _, part := range parts {
		if !strings.Contains(a.text, part) {
			a.t.Errorf("%s is missing from %.1500s", part, a.text)
		}
	}
	return a
}

func (a answer) lacks(parts ...string) answer {
	a.t.Helper()
	for _, part := range parts {
		if strings.Contains(a.text, part) {
			a.t.Errorf("%s should not be in %.1500s", part, a.text)
		}
	}
	return a
}

// ids gives the id, or else the name, of each item of a list.
func (a answer) ids() (ids []string) {
	var items []struct{ ID, Name string }
	ferrytest.Must(a.t, json.Unmarshal(a.Data, &items))
	for _, item := range items {
		ids = append(ids, cmp.Or(item.ID, item.Name))
	}
	return ids
}

const acme = "/app/acme"

// addApp creates the application acme with the endpoint main.
func (c client) addApp(url string) {
	c.T.Helper()
	c.expect(201, "POST /app", `{"name":"Acme","uid":"acme"}`)
	c.OK("PATCH /v1/tenants/acme", `{"endpoint_defaults":{"retry":{"initial":"100ms","multiplier":1,"max_attempts":2}}}`)
	c.expect(201, "POST "+acme+"/endpoint", `{"uid":"main","url":"`+url+`"}`)
}
