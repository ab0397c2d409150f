package delivery_test

import (
	"context"
	"encoding/json"
	"net/http"
	"strings"
	"sync"
	"testing"

	ft "github.com/ferryhook/ferry/internal/testkit/ferrytest"
)

type pulled struct {
	ID      string
	Attempt int
	Body    json.RawMessage
}

func TestWhatIsPulledAndNotAcknowledgedComesAgain(t *testing.T) {
	a, b := startTwo(t)
	e := a.AddEndpoint("acme", "", ft.Object{"body": "raw", "timeout": "2s", "filter": "data[0] > 0", "retry": ft.Object{"max_attempts": 2}})
	pull := func(node *ft.Node, query string) []pulled {
		return ft.Call[struct{ Data []pulled }](node.WithKey(e.PullToken), "GET /v1/pull/"+e.ID+"?"+query, nil).Data
	}
	acknowledge := func(m pulled) string {
		return b.WithKey(e.PullToken).Do("POST /v1/pull/"+e.ID+"/ack", ft.Object{"ids": []string{m.ID}}).Body
	}
	a.Exec(`SELECT ferry.emit('acme', 'a', format('[%s, 0]', n), deliver_at => now() + interval '300ms') FROM generate_series(0, 2) n`)

	first, second := pull(a, "limit=1")[0], pull(b, "")[0]
	equal(t, "bodies", []string{string(first.Body), string(second.Body)}, []string{"[1, 0]", "[2, 0]"})
	equal(t, "acknowledging twice", acknowledge(first)+acknowledge(first), "{\"acknowledged\":1}\n{\"acknowledged\":0}\n")
	equal(t, "again", pull(a, ""), []pulled{{second.ID, 2, second.Body}})
	ft.Eventually(t, "its attempts are spent", func() bool {
		equal(t, "a third time", len(pull(b, "wait=0s")), 0)
		return len(a.Deliveries("status=failed")) == 1
	})
	equal(t, "attempts", []int{a.Await(1, "status=failed")[0].Attempts, a.Await(1, "status=succeeded")[0].Attempts}, []int{2, 1})

	a.OK("POST "+e.Path+"/disable", nil)
	a.Emit("acme", "a", "[3]")
	a.Await(1, "status=held")
	equal(t, "while disabled", len(pull(b, "wait=0s")), 0)
	a.OK("POST "+e.Path+"/rotate-secret", `{"overlap": "0s"}`)
	equal(t, "the old token", b.WithKey(e.PullToken).Do("GET /v1/pull/"+e.ID, nil).Status, http.StatusUnauthorized)
}

func pullNow(node *ft.Node, e ft.Endpoint, limit string) []pulled {
	return ft.Call[struct{ Data []pulled }](node.WithKey(e.PullToken), "GET /v1/pull/"+e.ID+"?wait=20s&limit="+limit, nil).Data
}

func TestAPullAnswerIsBoundedByItsRenderedBodies(t *testing.T) {
	node := start(t)
	grow := `["abc"]` + strings.Repeat(".map(a, a+a)", 18) + "[0]" // 768 KiB
	e := node.AddEndpoint("acme", "", ft.Object{"transform": grow, "timeout": "60s", "retry": ft.Object{"max_attempts": 1}})
	emitNumbers(node, "acme", 1, 7)
	node.Await(7, "status=pending")

	for seen := map[string]bool{}; len(seen) < 7; {
		answer := node.WithKey(e.PullToken).Do("GET /v1/pull/"+e.ID+"?wait=0s&limit=250", nil)
		var got struct{ Data []pulled }
		ft.Must(t, json.Unmarshal([]byte(answer.Body), &got))
		if len(got.Data) == 0 || len(answer.Body) > 2<<20 {
			t.Fatalf("after %d deliveries, an answer of %d bytes with %d more", len(seen), len(answer.Body), len(got.Data))
		}
		for _, m := range got.Data {
			equal(t, "attempt, and seen before", []any{m.Attempt, seen[m.ID]}, []any{1, false})
			seen[m.ID] = true
		}
	}
}

func TestPullersOnTwoNodesGetEachDeliveryOnce(t *testing.T) {
	a, b := startTwo(t)
	e := a.AddEndpoint("acme", "", ft.Object{"timeout": "60s"})
	emitNumbers(a, "acme", 1, 120)
	a.Await(120, "status=pending")
	var mu sync.Mutex
	var pullers sync.WaitGroup
	times := map[string]int{}
	for _, node := range []*ft.Node{a, b, a, b} {
		pullers.Go(func() {
			for more := true; more; {
				got := ft.Call[struct{ Data []pulled }](node.WithKey(e.PullToken), "GET /v1/pull/"+e.ID+"?wait=100ms&limit=7", nil).Data
				mu.Lock()
				for _, m := range got {
					if times[m.ID]++; times[m.ID] > 1 {
						t.Errorf("%s was handed out twice", m.ID)
					}
				}
				more = len(times) < 120
				mu.Unlock()
			}
		})
	}
	pullers.Wait()
}

func TestATenantsCostlyPullsHoldUpNoOtherTenant(t *testing.T) {
	node := start(t)
	cheap := node.AddEndpoint("cheap", "", ft.Object{"filter": "data > 0"})
	var costly []ft.Endpoint
	for range 20 {
		costly = append(costly, node.AddEndpoint("costly", "", ft.Object{"filter": "data.exists(a, data.exists(b, a + b < 0))"}))
	}
	node.Exec(`SELECT ferry.emit('costly', 'a', '[' || repeat('1,', 150) || '1]') FROM generate_series(1, 250)`)
	node.Emit("cheap", "a", "1")
	awaitRows(node, 20*250+1, "ferry.owed")

	ctx, cancel := context.WithCancel(t.Context())
	var pullers sync.WaitGroup
	defer pullers.Wait()
	defer cancel()
	for _, e := range costly {
		pullers.Go(func() {
			request, _ := http.NewRequestWithContext(ctx, http.MethodGet, node.URL+"/v1/pull/"+e.ID+"?wait=30s&limit=250", nil)
			request.Header.Set("Authorization", "Bearer "+e.PullToken)
			if response, err := ft.HTTP.Do(request); err == nil {
				response.Body.Close()
			}
		})
	}
	filtered := func() int { return 20*250 + 1 - node.Count(`SELECT count(*) FROM ferry.owed`) }
	ft.Eventually(t, "the costly pulls are at work", func() bool { return filtered() > 0 })
	equal(t, "the other tenant's deliveries", len(pullNow(node, cheap, "1")), 1)
	if done := filtered(); done >= 10*250 {
		t.Errorf("the other tenant waited for %d costly filters", done)
	}
}

func TestAnAcknowledgementEndsADeliveryHoweverOftenItWasRetried(t *testing.T) {
	node := start(t)
	e := node.AddEndpoint("acme", "", ft.Object{"timeout": "60s", "retry": ft.Object{"max_attempts": 1}})
	node.Emit("acme", "a", "1")
	d := node.Await(1, "status=pending")[0]
	retry := func() { node.OK("POST "+ft.DeliveryPath(d)+"/retry", nil) }
	pull := func() { equal(t, "pulled", len(pullNow(node, e, "1")), 1) }
	attempts := 0
	for _, c := range []struct {
		steps    []func()
		attempts int
	}{
		{[]func(){pull}, 1},
		{[]func(){retry, retry, pull}, 1},
		{[]func(){retry, pull, retry, retry}, 1},
		{[]func(){retry, pull, retry, pull}, 2},
	} {
		for _, step := range c.steps {
			step()
		}
		node.WithKey(e.PullToken).OK("POST /v1/pull/"+e.ID+"/ack", ft.Object{"ids": []string{d.ID}})
		attempts += c.attempts
		now := node.Deliveries("")[0]
		equal(t, "status and attempts", []any{string(now.Status), now.Attempts}, []any{"succeeded", attempts})
	}
}
