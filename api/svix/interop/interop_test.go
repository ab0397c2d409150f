// Package interop_test drives Ferry with Svix's own Go SDK. It is a module of its own, so that Ferry does not depend on that.
package interop_test

import (
	"errors"
	"net/http"
	"net/url"
	"os"
	"reflect"
	"testing"
	"time"

	svix "github.com/svix/svix-webhooks/go"

	"github.com/ferryhook/ferry/internal/testkit/ferrytest"
	"github.com/ferryhook/ferry/internal/testkit/pgtest"
)

func TestMain(m *testing.M) { os.Exit(pgtest.Main(m)) }

// must fails a test by a panic, which shows the line.
func must[T any](value T, err error) T {
	if err != nil {
		if refusal, ok := errors.AsType[*svix.Error](err); ok {
			err = errors.Join(err, errors.New(string(refusal.Body())))
		}
		panic(err)
	}
	return value
}

func same(t *testing.T, got, want any) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func statusOf[T any](_ T, err error) int {
	if refusal, ok := errors.AsType[*svix.Error](err); ok {
		return refusal.Status()
	}
	return 0
}

func connect(t *testing.T) *svix.Svix {
	t.Parallel()
	node := ferrytest.Start(t)
	return must(svix.New(node.Key, &svix.SvixOptions{ServerUrl: must(url.Parse(node.URL))}))
}

func TestManaging(t *testing.T) {
	client, ctx := connect(t), t.Context()
	acme := svix.ApplicationIn{Name: "Acme", Uid: new("acme")}
	app := must(client.Application.Create(ctx, acme, nil))
	same(t, statusOf(client.Application.Create(ctx, acme, nil)), http.StatusConflict)
	same(t, must(client.Application.GetOrCreate(ctx, acme, nil)).Id, app.Id)
	same(t, must(client.Application.Patch(ctx, "acme", svix.ApplicationPatch{Name: new("Acme Ltd")})).Uid, acme.Uid)
	same(t, must(client.Application.List(ctx, nil)).Data[0].Name, "Acme Ltd")

	must(client.EventType.Create(ctx, svix.EventTypeIn{Name: "order.paid", Description: "Paid"}, nil))
	must(client.EventType.Update(ctx, "order.paid", svix.EventTypeUpdate{Description: "Settled"}))
	same(t, must(client.EventType.List(ctx, nil)).Data[0].Description, "Settled")

	in := svix.EndpointIn{Url: "http://127.0.0.1:1/", Uid: new("main"), FilterTypes: []string{"order.paid"}, RateLimit: new(uint16(5))}
	must(client.Endpoint.Create(ctx, app.Id, in, nil))
	patched := must(client.Endpoint.Patch(ctx, "acme", "main", svix.EndpointPatch{Disabled: new(true)}))
	same(t, []any{patched.FilterTypes, patched.RateLimit, *patched.Disabled}, []any{in.FilterTypes, in.RateLimit, true})
	same(t, len(must(client.Endpoint.List(ctx, "acme", nil)).Data), 1)
	headers := map[string]string{"X-Team": "blue"}
	ferrytest.Must(t, client.Endpoint.UpdateHeaders(ctx, "acme", "main", svix.EndpointHeadersIn{Headers: headers}))
	same(t, must(client.Endpoint.GetHeaders(ctx, "acme", "main")).Headers, headers)
	same(t, must(client.Authentication.AppPortalAccess(ctx, "acme", svix.AppPortalAccessIn{}, nil)).Token != "", true)

	ferrytest.Must(t, client.Application.Delete(ctx, "acme"))
	same(t, statusOf(client.Application.Get(ctx, app.Id)), http.StatusNotFound)
}

func TestSendingAndReceiving(t *testing.T) {
	client, ctx, receiver := connect(t), t.Context(), ferrytest.Receive(t, nil)
	must(client.Application.Create(ctx, svix.ApplicationIn{Name: "Acme", Uid: new("acme")}, nil))
	endpoint := must(client.Endpoint.Create(ctx, "acme", svix.EndpointIn{Url: receiver.URL}, nil))
	payload := map[string]any{"order": "7"}
	message := must(client.Message.Create(ctx, "acme", svix.MessageIn{EventType: "order.paid", EventId: new("paid-7"), Payload: payload}, nil))

	request := receiver.Await(1)[0]
	verifier := must(svix.NewWebhook(must(client.Endpoint.GetSecret(ctx, "acme", endpoint.Id)).Key))
	ferrytest.Must(t, verifier.Verify([]byte(request.Body), request.Header))
	same(t, []string{request.Header.Get("svix-id"), request.Body}, []string{message.Id, `{"order":"7"}`})

	ferrytest.Eventually(t, "the success is counted", func() bool { return must(client.Endpoint.GetStats(ctx, "acme", endpoint.Id, nil)).Success == 1 })
	same(t, must(client.Message.Get(ctx, "acme", "paid-7", nil)).Payload, payload)
	same(t, must(client.Message.List(ctx, "acme", nil)).Data[0].Id, message.Id)
	attempt := must(client.MessageAttempt.ListByMsg(ctx, "acme", message.Id, nil)).Data[0]
	same(t, must(client.MessageAttempt.ListByEndpoint(ctx, "acme", endpoint.Id, nil)).Data[0], attempt)
	same(t, must(client.MessageAttempt.Get(ctx, "acme", message.Id, attempt.Id)).ResponseStatusCode, int16(http.StatusOK))
	same(t, must(client.MessageAttempt.ListAttemptedMessages(ctx, "acme", endpoint.Id, nil)).Data[0].Id, message.Id)
	same(t, must(client.MessageAttempt.ListAttemptedDestinations(ctx, "acme", message.Id, nil)).Data[0].Id, endpoint.Id)

	ferrytest.Must(t, client.MessageAttempt.Resend(ctx, "acme", message.Id, endpoint.Id, nil))
	receiver.Await(2)
	task := must(client.Endpoint.Recover(ctx, "acme", endpoint.Id, svix.RecoverIn{Since: time.Now().Add(-time.Hour)}, nil))
	same(t, string(task.Task), "endpoint.recover")
}
