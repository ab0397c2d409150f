package svix_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ferryhook/ferry/internal/testkit/ferrytest"
)

func TestReceiversSeeWhatSvixSent(t *testing.T) {
	c := start(t)
	receiver := ferrytest.Receive(t, func(w http.ResponseWriter, r ferrytest.Request) {
		if r.Number == 1 {
			http.Error(w, "not yet", http.StatusBadRequest)
		}
	})
	c.addApp(nowhere)
	c.expect(204, "DELETE "+acme+"/endpoint/main", "")
	e := c.AddEndpoint("acme", receiver.URL, nil) // as the portal makes one
	const payload = `{"b": 1.0, "a":"<é>"}`
	sent := c.expect(202, "POST "+acme+"/msg", `{"eventType":"a","eventId":"order.7","payload":`+payload+`}`).has(payload, `"id":"msg_`)
	got := receiver.Await(2)[1]
	if h := got.Header; got.Body != payload || h.Get("svix-id") != sent.ID || got.ID != sent.ID || h.Get("svix-signature") != h.Get("webhook-signature") {
		t.Errorf("message %s arrived as %v", sent.ID, got)
	}
	c.get(acme + "/msg/order.7").has(sent.text)

	attempts := c.await(acme+"/attempt/msg/order.7", `"statusText":"success"`).has(`"responseStatusCode":400`, "not yet", e.ID)
	failed := acme + "/msg/" + sent.ID + "/attempt/" + attempts.ids()[1]
	for _, filter := range []string{"status=2", "status_code_class=400"} {
		if ids := c.get(acme + "/attempt/endpoint/" + e.ID + "?with_msg=true&" + filter).has(`"eventId":"order.7"`).ids(); !slices.Equal(ids, attempts.ids()[1:]) {
			t.Errorf("%s gives %v", filter, ids)
		}
	}
	c.get(failed).has("not yet")
	c.expect(204, "DELETE "+failed+"/content", "")
	c.get(failed).has(`"responseStatusCode":400`).lacks("not yet")
	c.get(acme+"/msg/order.7/endpoint").has(e.ID, `"status":0`)

	c.expect(202, "POST "+acme+"/msg/order.7/endpoint/"+e.ID+"/resend", "")
	receiver.Await(3)
	c.expect(204, "DELETE "+acme+"/msg/order.7/content", "")
	c.get(acme + "/msg/" + sent.ID).has(`"payload":{"expired":true}`)
}

func TestEventIDsAndIdempotencyKeys(t *testing.T) {
	c := start(t)
	c.addApp(nowhere)
	const plain, named = `{"eventType":"a","payload":{"n":1}}`, `{"eventType":"a","eventId":"e","tags":["t"],"payload":{"n":1}}`
	for i, body := range []string{plain, named} {
		key := fmt.Sprint("idempotency-key: ", i)
		first := c.expect(202, "POST "+acme+"/msg", body, key).lacks("idempotency")
		c.expect(202, "POST "+acme+"/msg", body, key).has(first.text)
		c.expect(409, "POST "+acme+"/msg", strings.Replace(body, "1", "2", 1), key)
	}
	c.expect(409, "POST "+acme+"/msg", named, "idempotency-key: another").has("eventId")
	c.expect(409, "POST "+acme+"/msg", named)
	if listed := c.get(acme + "/msg").has(`"tags":["t"]`).ids(); len(listed) != 2 {
		t.Errorf("the messages are %v", listed)
	}

	// Another application has ids of its own, and can come about with its first message.
	withApp := strings.Replace(named, "{", `{"application":{"name":"Globex","uid":"globex"},`, 1)
	c.expect(404, "POST /app/globex/msg", named)
	c.expect(422, "POST /app/other/msg", withApp)
	c.expect(202, "POST /app/globex/msg?with_content=false", withApp).has(`"payload":{}`).lacks(c.get(acme + "/msg/e").ID)
	c.expect(409, "POST /app/globex/msg", withApp)
	c.expect(422, "POST "+acme+"/msg", `{"eventType":"a"}`).has(`"loc":["body","payload"]`)
}

func TestRecoveringAndReplaying(t *testing.T) {
	c := start(t)
	var well atomic.Bool
	receiver := ferrytest.Receive(t, func(w http.ResponseWriter, _ ferrytest.Request) {
		if !well.Load() {
			w.WriteHeader(http.StatusNotFound)
		}
	})
	c.addApp(receiver.URL)
	const endpoint, late = acme + "/endpoint/main", acme + "/endpoint/late"
	since := `{"since":"` + time.Now().Add(-time.Hour).Format(time.RFC3339) + `"`
	c.expect(202, "POST "+acme+"/msg", `{"eventType":"a","payload":{}}`)
	c.expect(202, "POST "+acme+"/msg", `{"eventType":"b","payload":{}}`)
	c.expect(202, "POST "+acme+"/msg", `{"eventType":"c","payload":{},"deliverAt":"`+time.Now().Add(time.Hour).Format(time.RFC3339)+`"}`)
	c.await(endpoint+"/stats", `"fail":2`).has(`"pending":1`)
	c.get(endpoint+"/msg?status=2&event_types=b,c").has(`"eventType":"b"`).lacks(`"eventType":"a"`, `"eventType":"c"`)

	well.Store(true)
	task := c.expect(202, "POST "+endpoint+"/recover", since+"}").has(`"task":"endpoint.recover"`)
	c.await(endpoint+"/stats", `"success":2`)
	c.await("/background-task/"+task.ID, `"finished"`).has(`"endpoint.recover"`, `"messagesSent":2`)

	other := ferrytest.Receive(t, nil)
	c.expect(201, "PUT "+late, `{"url":"`+other.URL+`"}`)
	c.expect(202, "POST "+late+"/replay-missing", since+"}")
	c.await(late+"/stats", `"success":2`)
	c.expect(202, "POST "+late+"/bulk-replay", since+`,"eventTypes":["b"]}`)
	other.Await(3)
	c.get("/background-task?task=endpoint.bulk-replay").has(`"endpoint.bulk-replay"`).lacks(task.ID)
}

// Each list is read forwards to its end and then back again, with every page size.
func TestIteratorsGoBothWays(t *testing.T) {
	c := start(t)
	c.addApp(ferrytest.Receive(t, ferrytest.Status(404)).URL)
	var messages []string
	for i := range 5 {
		c.expect(201, "POST /app", fmt.Sprintf(`{"name":"%d"}`, i))
		c.expect(201, "POST /event-type", fmt.Sprintf(`{"name":"-t%d","description":""}`, i))
		c.expect(201, "POST "+acme+"/endpoint", `{"url":"`+ferrytest.Receive(t, nil).URL+`"}`)
		messages = slices.Insert(messages, 0, c.expect(202, "POST "+acme+"/msg", fmt.Sprintf(`{"eventType":"a","payload":{},"channels":["c%d"]}`, i%2)).ID)
	}
	c.await(acme+"/endpoint/main/stats", `"fail":5`)
	c.Await(0, "status=pending")
	if listed := c.get(acme + "/msg").ids(); !slices.Equal(listed, messages) {
		t.Errorf("the messages are %v, want %v", listed, messages)
	}
	for path, count := range map[string]int{
		"/app?": 6, "/app?order=descending": 6, "/event-type?": 5, acme + "/endpoint?": 6, acme + "/msg?": 5, acme + "/msg?channel=c0": 3,
		acme + "/endpoint/main/msg?": 5, acme + "/attempt/endpoint/main?": 10, acme + "/attempt/endpoint/main?channel=c1": 4,
		acme + "/attempt/msg/" + messages[0] + "?": 7, acme + "/msg/" + messages[0] + "/endpoint?": 6,
	} {
		all := c.get(path).ids()
		if len(all) != count {
			t.Fatalf("%s has %d items, want %d", path, len(all), count)
		}
		for limit := 1; limit <= count; limit++ {
			var page answer
			var forwards []string
			for paged := fmt.Sprint(path, "&limit=", limit, "&iterator="); !page.Done; forwards = append(forwards, page.ids()...) {
				page = c.get(paged + page.Iterator)
			}
			backwards := page.ids()
			for page.Done = false; !page.Done; backwards = append(page.ids(), backwards...) {
				page = c.get(fmt.Sprint(path, "&limit=", limit, "&iterator=", page.PrevIterator))
			}
			if !slices.Equal(forwards, all) || !slices.Equal(backwards, all) {
				t.Errorf("%s by %d: forwards %v, backwards %v, want %v", path, limit, forwards, backwards, all)
			}
		}
		c.expect(422, "GET "+path+"&iterator=nonsense", "").has(`"loc":["query","iterator"]`)
		c.expect(422, "GET "+path+"&limit=251", "")
	}
}

func TestAPageOfLargePayloadsEndsEarly(t *testing.T) {
	c := start(t)
	c.expect(201, "PUT "+acme, `{"name":"Acme"}`)
	for range 3 {
		c.expect(202, "POST "+acme+"/msg?with_content=false", `{"eventType":"a","payload":{"a":"`+strings.Repeat("x", 900<<10)+`"}}`)
	}
	first := c.get(acme + "/msg")
	if rest := c.get(acme + "/msg?iterator=" + first.Iterator); first.Done || len(first.ids()) != 2 || !rest.Done || len(rest.ids()) != 1 {
		t.Errorf("the pages have %v and %v", first.ids(), rest.ids())
	}
}

func TestAFilterThatCannotBeReadIsRefused(t *testing.T) {
	c := start(t)
	c.expect(201, "PUT "+acme, `{"name":"Acme"}`)
	c.expect(400, "GET "+acme+"/msg?tag=50%", "").has("not percent-encoded")
	c.expect(400, "GET "+acme+"/msg?tag=a;b", "").has("not percent-encoded")
	c.get(acme + "/msg?tag=a%3Bb%25&event_types[0]=a")
}

func TestOnlyAListMayHaveSeveralValues(t *testing.T) {
	c := start(t)
	c.expect(201, "PUT "+acme, `{"name":"Acme"}`)
	c.expect(422, "GET "+acme+"/msg?tag=a&tag=b", "").has(`"query","tag"`, "more than once")
	c.expect(422, "POST "+acme+"/msg?with_content=true&with_content=false", `{"eventType":"a","payload":{}}`).has("with_content")
	c.get(acme + "/msg?tag=a&tag=a&event_types=a&event_types=b&event_types[]=c&event_types[]=d").has(`"data":[]`)
}

func TestAReplayOfNoEventTypesIsRefused(t *testing.T) {
	c := start(t)
	c.addApp(ferrytest.Receive(t, nil).URL)
	const route = "POST " + acme + "/endpoint/main/bulk-replay"
	for _, types := range []string{`[]`, `[" "]`} {
		c.expect(422, route, `{"since":"1h","eventTypes":`+types+`}`).has("eventTypes", "is empty")
	}
	c.expect(202, route, `{"since":"1h","eventTypes":null}`)
}
