package api_test

import (
	"encoding/base64"
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/ferryhook/ferry/delivery"
	"github.com/ferryhook/ferry/internal/testkit/ferrytest"
	"github.com/ferryhook/ferry/internal/testkit/pgtest"
)

const newEndpoint = `{"url":"` + someURL + `"}`

func postOnce(c ferrytest.Client, key, path, body string) ferrytest.Response {
	c.T.Helper()
	request, err := http.NewRequestWithContext(c.T.Context(), http.MethodPost, c.URL+path, strings.NewReader(body))
	must(c.T, err)
	request.Header.Set("Authorization", "Bearer "+c.Key)
	request.Header.Set("Idempotency-Key", key)
	response, err := ferrytest.HTTP.Do(request)
	must(c.T, err)
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	must(c.T, err)
	return ferrytest.Response{Status: response.StatusCode, Header: response.Header, Body: string(answer)}
}

func wantReplay(t *testing.T, got, first ferrytest.Response) {
	t.Helper()
	if got.Status != first.Status || got.Body != first.Body || got.Header.Get("Idempotent-Replayed") != "true" ||
		got.Header.Get("Content-Type") != first.Header.Get("Content-Type") {
		t.Errorf("a repeat got %+v, want a replay of %+v", got, first)
	}
}

func wantEndpoints(node *ferrytest.Node, want int) {
	node.T.Helper()
	if got := node.Count(`SELECT count(*) FROM ferry.endpoints`); got != want {
		node.T.Errorf("there are %d endpoints, want %d", got, want)
	}
}

func TestConcurrentRepeatsCreateOnce(t *testing.T) {
	t.Parallel()
	node := ferrytest.Start(t)
	peer := ferrytest.Open(t, pgtest.PgBouncer(t, node.DatabaseURL))
	endpoint := node.AddEndpoint("acme", ferrytest.Receive(t, nil).URL, nil)
	node.Emit("acme", "a", "1")
	sent := node.Await(1, "status=succeeded")[0]

	for path, body := range map[string]string{
		acme + "/endpoints": `{"pull":true}`, acme + "/portal-links": "", "/v1/keys": `{"scope":"read"}`, "/v1/event-types": `{"name":"a"}`,
		endpoint.Path + "/rotate-secret": "", endpoint.Path + "/replay": `{"since":"1h"}`, ferrytest.DeliveryPath(sent) + "/retry": "",
	} {
		answers := make([]ferrytest.Response, 8)
		var repeats sync.WaitGroup
		for i := range answers {
			repeats.Go(func() { answers[i] = postOnce([]*ferrytest.Node{node, peer}[i%2].Client, path, path, body) })
		}
		repeats.Wait()
		later, firsts := postOnce(peer.Client, path, path, strings.ReplaceAll(body, ":", ": ")), 0
		for _, answer := range answers {
			if wantReplay(t, later, answer); answer.Header.Get("Idempotent-Replayed") == "" {
				firsts++
			}
		}
		if firsts != 1 || later.Status/100 != 2 {
			t.Errorf("%s was carried out %d times, and answered %+v", path, firsts, later)
		}
	}
	wantEndpoints(node, 2)
	if audited, keys := node.Count(`SELECT count(*) FROM ferry.audit WHERE action NOT LIKE 'delivery.%'`), node.Count(`SELECT count(*) FROM ferry.keys`); audited != 6 || keys != 2 {
		t.Errorf("there are %d audit records and %d keys and links, want 6 and 2", audited, keys)
	}
}

func TestAnIdempotencyKeyIsOneCallersForOneRequest(t *testing.T) {
	t.Parallel()
	node := idle(t)
	wantProblem(t, postOnce(node.Client, "", acme+"/endpoints", newEndpoint), 422, "Idempotency-Key must have")
	wantProblem(t, postOnce(node.Client, strings.Repeat("k", 256), acme+"/endpoints", newEndpoint), 422, "Idempotency-Key must have")
	// A refused request does not spend its key.
	wantProblem(t, postOnce(node.Client, "k", acme+"/endpoints", `{"url":"nowhere"}`), 422, "url")
	first := postOnce(node.Client, "k", acme+"/endpoints", newEndpoint)
	wantProblem(t, postOnce(node.Client, "k", acme+"/endpoints", `{"pull":true}`), 422, "Idempotency-Key was used")
	wantProblem(t, postOnce(node.Client, "k", "/v1/tenants/other/endpoints", newEndpoint), 422, "Idempotency-Key was used")
	wantEndpoints(node, 1)

	if other := postOnce(node.WithKey(newKey(node.Client, "admin", "").Token), "k", acme+"/endpoints", newEndpoint); other.Body == first.Body {
		t.Error("another caller got the first one's answer")
	}
	wantEndpoints(node, 2)
	if node.Count(`SELECT count(*) FROM ferry.idempotency WHERE position('request' IN sealed) > 0 OR position('whsec_' IN sealed) > 0`) > 0 {
		t.Error("an answer is stored in the clear")
	}

	node.Exec(`UPDATE ferry.idempotency SET created_at = now() - interval '24 hours'`)
	again := postOnce(node.Client, "k", acme+"/endpoints", newEndpoint)
	must(t, node.Engine.Store().PruneRecords(t.Context(), time.Time{}))
	wantReplay(t, postOnce(node.Client, "k", acme+"/endpoints", newEndpoint), again)
	wantEndpoints(node, 3)
	if got := node.Count(`SELECT count(*) FROM ferry.idempotency`); got != 1 {
		t.Errorf("%d answers are left, want the one that has not expired", got)
	}
}

func TestAFailureHalfwayNeverCreatesTwice(t *testing.T) {
	t.Parallel()
	node := idle(t)
	node.Exec(`CREATE FUNCTION public.die() RETURNS trigger LANGUAGE plpgsql AS $$
		BEGIN PERFORM pg_terminate_backend(pg_backend_pid()), pg_sleep(60); END $$`)

	node.Exec(`CREATE CONSTRAINT TRIGGER at_commit AFTER INSERT ON ferry.idempotency INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION public.die()`)
	wantProblem(t, postOnce(node.Client, "k", acme+"/endpoints", newEndpoint), 503, "unavailable")
	wantEndpoints(node, 0)
	node.Exec(`DROP TRIGGER at_commit ON ferry.idempotency`)

	node.Exec(`CREATE TRIGGER before_the_answer BEFORE UPDATE OF sealed ON ferry.idempotency FOR EACH ROW EXECUTE FUNCTION public.die()`)
	if got := postOnce(node.Client, "k", acme+"/endpoints", newEndpoint); got.Status != http.StatusCreated {
		t.Errorf("the repeat of a request that had no effect got %+v", got)
	}
	node.Exec(`UPDATE ferry.idempotency SET created_at = now() - interval '1 minute'`)
	wantProblem(t, postOnce(node.Client, "k", acme+"/endpoints", newEndpoint), 409, "its answer was lost")
	wantEndpoints(node, 1)
}

func TestKeptAnswersFollowTheSecretKey(t *testing.T) {
	t.Parallel()
	node, next := idle(t), base64.StdEncoding.EncodeToString([]byte(strings.Repeat("n", 32)))
	withKeys := func(keys string) *ferrytest.Node {
		return ferrytest.Open(t, node.DatabaseURL, func(c *delivery.Config) { c.SecretKey = keys })
	}
	first := postOnce(node.Client, "k", acme+"/endpoints", newEndpoint)
	must(t, withKeys(next+","+ferrytest.SecretKey).Engine.Store().Reseal(t.Context()))
	rotated := withKeys(next)
	wantReplay(t, postOnce(rotated.Client, "k", acme+"/endpoints", newEndpoint), first)

	node.Exec(`UPDATE ferry.idempotency SET sealing_key = 'gone'`)
	wantProblem(t, postOnce(rotated.Client, "k", acme+"/endpoints", newEndpoint), 409, "can no longer be decrypted")
	wantEndpoints(node, 1)
}

func TestKeptAnswersAreErasedByTenant(t *testing.T) {
	t.Parallel()
	node := idle(t)
	postOnce(node.Client, "1", acme+"/endpoints", newEndpoint)
	postOnce(node.Client, "2", "/v1/keys", `{"scope":"read","tenant":"acme"}`)
	postOnce(node.Client, "4", "/v1/bulk", `{"action":"cancel","filter":{"tenant":"acme"}}`)
	postOnce(node.Client, "5", "/v1/keys", "\uFEFF"+`{"scope":"read","tenant":"acme"}`)
	other := postOnce(node.Client, "3", "/v1/tenants/other/endpoints", newEndpoint)

	node.OK("DELETE "+acme, nil)

	wantReplay(t, postOnce(node.Client, "3", "/v1/tenants/other/endpoints", newEndpoint), other)
	if got := node.Count(`SELECT count(*) FROM ferry.idempotency`); got != 1 {
		t.Errorf("%d answers are left, want only the other tenant's", got)
	}
}
