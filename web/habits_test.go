package web_test

import (
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/ferryhook/ferry/admin"
	"github.com/ferryhook/ferry/internal/testkit/ferrytest"
	"github.com/ferryhook/ferry/internal/testkit/pgtest"
	"github.com/ferryhook/ferry/web"
)

func TestThePortalCarriesOnlyTheProductsName(t *testing.T) {
	t.Parallel()
	database := pgtest.NewSwitch(t, pgtest.URL(t))
	s := site{ferrytest.Open(t, database.URL)}.restarted(web.Config{ProductName: "Shop", FrameOrigins: []string{"https://app.example.com"}})
	receiver := ferrytest.Receive(t, nil)
	endpoint, v, link := "/portal/acme/endpoints/"+s.AddEndpoint("acme", receiver.URL, nil).ID, s.customer(), s.link("acme")
	check := func(status int, route string, form url.Values, wanted string) {
		t.Helper()
		page := v.expect(status, route, form)
		contains(t, page.Body, "· Shop</title>", wanted)
		contains(t, page.Header.Get("Content-Security-Policy"), "frame-ancestors https://app.example.com")
		lacks(t, page.Body, "Ferry", "FERRY", "ferry.", "icon.svg", `href="/endpoints"`)
	}
	for _, page := range []string{"/portal/acme/", "/portal/acme/events", "/portal/acme/event-types", endpoint, endpoint + "/settings", endpoint + "/secret"} {
		check(200, "GET "+page, nil, "plain.svg")
	}
	check(422, "POST "+endpoint+"/settings", url.Values{"headers": {"Host: a"}}, "may not set Host")
	check(200, "POST "+endpoint+"/test", nil, "The test arrived")
	contains(t, receiver.Await(1)[0].Body, `"webhook.test"`)

	form := v.filled(endpoint, url.Values{"description": {"typed meanwhile"}})
	stopped := httptest.NewServer(nil)
	stopped.Close()
	database.Point(stopped.URL)
	database.Cut()
	check(503, "GET "+strings.TrimPrefix(link, s.URL), nil, "Try again")
	check(503, "GET "+endpoint, nil, "Try again")
	check(503, "POST "+endpoint+"/settings", form, `value="typed meanwhile"`)
}

func TestAnExpiredDashboardLinkLeadsToTheSignIn(t *testing.T) {
	t.Parallel()
	s := start(t, web.Config{})
	service, err := admin.New(s.Engine, admin.Config{APIKey: ferrytest.APIKey})
	ferrytest.Must(t, err)
	link, err := service.SignInLink(t.Context(), service.Root(), time.Hour)
	ferrytest.Must(t, err)
	s.visitor().enter(link.URL)
	s.Exec(`UPDATE ferry.keys SET expires_at = now()`)
	contains(t, s.visitor().expect(401, "GET "+link.URL, nil).Body, "This link has expired", `action="/sign-in"`)
}

func TestTimeFiltersTakeWhatThePagesShow(t *testing.T) {
	t.Parallel()
	s := start(t, web.Config{})
	e, v := s.AddEndpoint("acme", "", nil), s.signedIn(ferrytest.APIKey)
	event := s.Emit("acme", "order.paid", "1")
	emitted := s.Await(1, "")[0].CreatedAt
	shown := find(t, v.expect(200, "GET /deliveries", nil).Body, `<time [^>]*>(.*?)</time>`)
	inTokyo := emitted.UTC().Add(9 * time.Hour).Format("2006-01-02 15:04")
	for _, list := range []string{"/deliveries?", "/events?", "/deliveries/export?format=csv&"} {
		for query, want := range map[string]bool{
			"since=" + shown: true, "until=" + shown: false,
			"zone=Asia/Tokyo&since=" + inTokyo: true, "since=" + inTokyo: false,
		} {
			if got := strings.Contains(v.expect(200, "GET "+list+strings.ReplaceAll(query, " ", "+"), nil).Body, event); got != want {
				t.Errorf("%s%s has the event: %v, want %v", list, query, got, want)
			}
		}
	}
	contains(t, v.expect(200, "GET /deliveries?zone=Asia/Tokyo&since=2020-01-04+13:10", nil).Body, "since=2020-01-04&#43;13%3A10%3A00&#43;%2B09%3A00")
	contains(t, v.expect(200, "GET /deliveries?since=", nil).Body, `placeholder="Any time"`)
	contains(t, v.expect(422, "POST "+pageOf(e.Path)+"/replay", url.Values{"since": {""}}).Body, "is required")
}

func TestATypeThatTheCatalogueLacksIsQueriedOnce(t *testing.T) {
	t.Parallel()
	s := start(t, web.Config{})
	v, form := s.customer(), url.Values{"pull": {"true"}, "event_types": {"order.paid, order.*, order.piad, ordr.*"}}
	v.expect(303, "POST /portal/acme/endpoints/new", form) // there is no catalogue yet
	s.OK("PUT /v1/event-types/order.paid", object{})
	page := v.expect(422, "POST /portal/acme/endpoints/new", form).Body
	contains(t, page, "has order.piad, ordr.*, which the catalogue does not list")
	made := v.expect(303, "POST /portal/acme/endpoints/new", submitted(t, page)).Header.Get("Location")
	contains(t, v.expect(200, "GET "+strings.Replace(made, "?", "/settings?", 1), nil).Body, "order.piad")
	contains(t, s.signedIn(ferrytest.APIKey).expect(422, "POST /defaults", url.Values{"event_types": {"order.piad"}}).Body, "the catalogue does not list")
}

func TestSearchFindsEndpointsAsPeopleSpellThem(t *testing.T) {
	t.Parallel()
	s := site{ferrytest.Open(t, pgtest.URL(t))}.restarted(web.Config{}) // the engine does not run, so nothing can be sent
	wanted, other := s.AddEndpoint("Globex", "https://bücher.example/café/my hooks", nil), s.AddEndpoint("acme", "", nil)
	v := s.signedIn(ferrytest.APIKey)
	for _, text := range []string{"café", "CAFÉ", "caf%C3%A9", "/my hooks", "bücher.example", "globex", "Glob"} {
		page := v.expect(200, "GET /endpoints?search="+url.QueryEscape(text), nil).Body
		contains(t, page, wanted.ID)
		lacks(t, page, other.ID)
	}
}

func TestAReplayWithNothingTickedSendsNothing(t *testing.T) {
	t.Parallel()
	s := start(t, web.Config{})
	v, route := s.signedIn(s.Key), "POST "+pageOf(s.AddEndpoint("acme", ferrytest.Receive(t, nil).URL, nil).Path)+"/replay"
	contains(t, v.expect(422, route, url.Values{"since": {"1h"}}).Body, "needs at least one box ticked")
	lacks(t, v.expect(422, route, url.Values{"since": {"1h"}, "count": {""}}).Body, "events match")
	lacks(t, s.Do("GET /v1/bulk", nil).Body, "replay")
	v.expect(303, route, url.Values{"since": {"1h"}, "include": {"failed"}})
}
