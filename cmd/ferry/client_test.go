package main

import (
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/ferryhook/ferry/admin"
	"github.com/ferryhook/ferry/cmd/ferry/cli"
	"github.com/ferryhook/ferry/internal/testkit/ferrytest"
	"github.com/ferryhook/ferry/signing"
	"github.com/ferryhook/ferry/store"
)

const hostileText = "a\x1b[2J\u009b\u202e\rb"

func TestEndpointCommands(t *testing.T) {
	s := newShell(t)
	receiver := ferrytest.Receive(t, ferrytest.Status(http.StatusTeapot))
	s.ferry("endpoints create", receiver.URL).exits(cli.ExitUsage, "--tenant")
	e := printed[admin.CreatedEndpoint](s.ferry("endpoints create -t acme --json --ordered --event-types order.*,user.created --retry-initial 2s"+
		" --metadata team=a;b --filter data.n>1", receiver.URL, "--header", "X-Team: a,b", "--description", "note \u009b\u202e"))
	s.ferry("endpoints list").exits(0, e.ID+` +acme +enabled .*order.\*, user.created`)
	s.ferry("endpoints show", e.ID).exits(0, `ordered +true`, `retry.initial +2s`, `headers.X-Team`, `metadata.team +a;b`, `filter +data.n>1`)
	s.ferry("endpoints preview", e.ID, "--data", `{"n":2}`, "--transform", "@"+tempFile(t, `{"m": data.n}`)).exits(0, `matches +true`, `{"m":2}`)
	s.ferry("endpoints test", e.ID).exits(cli.ExitFailed, `status_code +418`)

	changed := printed[store.Endpoint](s.ferry("endpoints update --json --no-ordered --batch-max-events 5 --clear filter,retry.initial,headers.x-team", e.ID))
	if changed.Ordered || changed.Filter != "" || changed.Retry != admin.DefaultSettings().Retry || len(changed.Headers) > 0 ||
		changed.Batch.MaxEvents != 5 || changed.URL != e.URL || changed.Description != e.Description {
		t.Errorf("got %+v", changed.Settings)
	}
	s.ferry("endpoints update --clear fliter", e.ID).exits(cli.ExitUsage, "choose from .*filter")
	s.ferry("endpoints update --timeout 90s", e.ID).exits(cli.ExitFailed, "timeout .* above")
	s.ferry("endpoints disable", e.ID).exits(0, `status +disabled`)
	s.ferry("endpoints enable", e.ID).exits(0, `status +enabled`)
	rotated := printed[admin.Secret](s.ferry("endpoints rotate-secret --json --overlap 0s", e.ID))
	if now := printed[admin.Secret](s.ferry("endpoints secret --json", e.ID)); now.Secret != rotated.Secret || now.Secret == e.Secret.Secret {
		t.Errorf("the secret was %v, was rotated to %v, and is %v", e.Secret, rotated, now)
	}
	s.ferry("endpoints show -t other", e.ID).exits(cli.ExitNotFound)
	s.ferry("endpoints delete", e.ID).exits(0)
	s.ferry("endpoints show", e.ID).exits(cli.ExitNotFound)
}

func TestDeliveryCommands(t *testing.T) {
	s := newShell(t)
	receiver := ferrytest.Receive(t, func(w http.ResponseWriter, r ferrytest.Request) {
		if r.Number == 1 {
			w.WriteHeader(http.StatusBadRequest)
			_, _ = io.WriteString(w, hostileText)
		}
	})
	e := s.AddEndpoint("acme", receiver.URL, nil)
	s.AddEndpoint("other", receiver.URL, nil)
	tail := s.ferry("deliveries tail --interval 20ms")
	s.pipe(strings.NewReader(eventLines(1, 3)), "emit").exits(0)
	failed := s.Await(3, "status=failed")
	tail.await(failed[0].ID + ` +failed +attempts 1`)

	page := printed[store.Page[store.Delivery]](s.ferry("deliveries list --json -n 2 --status failed"))
	s.ferry("deliveries list --cursor", *page.NextCursor).exits(0, `ERROR\n`+failed[2].ID+`.* e1 .*400.*\n$`)
	s.ferry("deliveries show", failed[1].ID).exits(0, `status_code +400`, `response_body +a\\x1b\[2J`)
	s.ferry("deliveries show --json", failed[1].ID).exits(0, `"attempts":\[{"number":1`, `\\u009b`)
	s.ferry("deliveries retry", failed[0].ID).exits(0)
	tail.await(failed[0].ID + ` +succeeded +attempts 2`)
	s.ferry("deliveries replay --since 1h", e.ID).exits(0, `status +finished`, `queued +2`)
	s.Await(3, "status=succeeded")
	tail.stop()

	s.ferry("endpoints disable", e.ID).exits(0)
	id := s.Emit("acme", "n", "{\"a\": \"\u009b\"}")
	s.ferry("deliveries cancel", s.Await(1, "status=held")[0].ID).exits(0, `status +cancelled`)
	s.ferry("events list -t acme").exits(0, id)
	s.ferry("events show -t acme", id).exits(0, `data +{"a": "\\u009b"}`)
	s.ferry("events erase -t acme", id).exits(0)
	s.ferry("events show -t acme", id).exits(0, `erased +true`)
	s.ferry("stats").exits(0, `total.attempts +6`, `backlog.disabled_endpoints +1`, `START +ATTEMPTS`)
}

func TestCatalogueAndKeyCommands(t *testing.T) {
	s := newShell(t)
	s.ferry("event-types put shop/order --description Sold --example 1 --schema", "@"+tempFile(t, `{"type":"integer"}`)).exits(0)
	s.ferry("event-types list").exits(0, `shop/order .* Sold`)
	s.ferry("event-types show shop/order").exits(0, `schema +{"type": ?"integer"}`)
	s.ferry("emit acme shop/order true").exits(cli.ExitFailed, "integer")
	s.ferry("event-types delete shop/order").exits(0)
	s.ferry("event-types show shop/order").exits(cli.ExitNotFound)

	key := printed[admin.NewKey](s.ferry("keys create --json --scope emit -t acme"))
	s.ferry("keys list").exits(0, key.ID+` +emit +acme`)
	other := printed[admin.NewKey](s.ferry("keys create --json --scope read -t globex"))
	s.ferry("keys list -t globex").exits(0, `^ID .*\n`+other.ID+`.*\n$`)
	s.ferry("emit n 1 --api-key", key.Token).exits(0)
	s.ferry("keys list --api-key", key.Token).exits(cli.ExitDenied)
	s.ferry("keys revoke", key.ID).exits(0)
	s.ferry("emit n 1 --api-key", key.Token).exits(cli.ExitDenied, "revoked")
}

func TestPullAcknowledges(t *testing.T) {
	s := newShell(t)
	e := printed[admin.CreatedEndpoint](s.ferry("endpoints create -t acme --json --pull --body raw"))
	id := s.Emit("acme", "n", "{\"a\":\r\n1}")
	s.ferry("pull", e.ID).exits(0, id+`  n  attempt 1  {"a":  1}`)
	follow := launch(t, nil, "pull", e.ID, "--server", s.URL, "--token", e.PullToken, "--follow", "--json")
	follow.await(`"event_id":"` + s.Emit("acme", "n", "2"))
	s.Await(2, "status=succeeded")
	follow.stop()
}

func TestListenVerifiesEveryScheme(t *testing.T) {
	s := newShell(t)
	secret := signing.GenerateSecret()
	for _, scheme := range signing.Schemes() {
		tenant := string(scheme)
		listener := launch(t, nil, "listen", "0", "--scheme", tenant, "--secret", secret, "--fail-first", "1")
		url := listener.await(`http://127.0.0.1:\d+`)[0]
		s.AddEndpoint(tenant, url, ferrytest.Object{"signatures": []string{tenant}, "secret": secret})
		s.Emit(tenant, "n", "\"\u009b\"")
		s.ferry("deliveries retry", s.Await(1, "status=succeeded&tenant="+tenant)[0].ID).exits(0)
		listener.await(`attempt 3  signature ok  DUPLICATE`)
		wrong := s.AddEndpoint(tenant, url, ferrytest.Object{"signatures": []string{tenant}})
		s.ferry("endpoints test", wrong.ID).exits(cli.ExitFailed, `status_code +401`)
		listener.stop(`attempt 1  signature ok  -> 500`, `attempt 2  signature ok  -> 200`, `bad signature: no signature matches`)
	}
}

func TestListenReadsASecretFromAFile(t *testing.T) {
	s := newShell(t)
	secret := signing.GenerateSecret()
	listener := launch(t, nil, "listen", "0", "--scheme", "github", "--secret", "another", "--secret", "@"+tempFile(t, secret+"\r\n"))
	e := s.AddEndpoint("acme", listener.await(`http://127.0.0.1:\d+`)[0], ferrytest.Object{"signatures": []string{"github"}, "secret": secret})
	s.ferry("endpoints test", e.ID).exits(0)
	listener.stop("signature ok")
}

func TestAnExportEscapesControlCharacters(t *testing.T) {
	s := newShell(t)
	s.AddEndpoint("acme", ferrytest.Receive(t, nil).URL, ferrytest.Object{"transform": `{"a": 1}[data]`})
	s.Emit("acme", "n", `"\u001b[2J\u009b\u202e"`)
	failed := s.Await(1, "status=failed")[0]
	s.ferry("deliveries export").exits(0, `no such key: \\x1b\[2J\\u009b\\u202e,`)
	if exported := printed[store.Delivery](s.ferry("deliveries export --format jsonl")); *exported.LastError != *failed.LastError {
		t.Errorf("JSON Lines has the error %q, want %q", *exported.LastError, *failed.LastError)
	}
}

func TestHelpVersionAndCompletion(t *testing.T) {
	t.Parallel()
	launch(t, nil, "endpoints", "create", "--help").exits(0, "--oauth2-token-url")
	launch(t, nil, "endponts").exits(cli.ExitUsage, "endpoints")
	launch(t, nil, "version", "--json").exits(0, `^{"version":"`)
	launch(t, nil, "completion", "bash").exits(0, "ferry complete --")
	launch(t, nil, "complete", "--", "deliveries", "re").exits(0, "^retry\nreplay\n$")
	launch(t, nil, "complete", "--", "deliveries", "list", "--te").exits(0, "^--tenant\n$")
	launch(t, nil, "complete", "--", "keys", "create", "--scope", "").exits(0, "^admin\nemit\nread\n$")
}
