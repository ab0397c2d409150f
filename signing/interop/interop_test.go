// Package interop tests signing against other people's libraries. It is a module of its own, so that they are no
// dependency of Ferry.
package interop

import (
	"net/http"
	"testing"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
	stripewebhook "github.com/stripe/stripe-go/v85/webhook"

	"github.com/ferryhook/ferry/signing"
)

var bodies = []string{"", `{"id":7}`, `{"z":9007199254740993, "a":"<&>é😀","n":1.10}`, "\x00\xff%s\r\n"}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestTheirLibrariesVerifyOurSignatures(t *testing.T) {
	current, previous, stranger := signing.GenerateSecret(), signing.GenerateSecret(), signing.GenerateSecret()
	signer, err := signing.NewSigner([]signing.Scheme{signing.Ed25519, signing.Standard, signing.Stripe}, "",
		[]signing.Secret{{Value: current}, {Value: previous, ExpiresAt: time.Now().Add(time.Hour)}})
	must(t, err)
	for _, body := range bodies {
		h := http.Header{}
		signer.Sign(h, signing.Message{ID: "evt_1", Time: time.Now(), Body: []byte(body)})
		for secret, valid := range map[string]bool{current: true, previous: true, stranger: false} {
			standard, err := standardwebhooks.NewWebhook(secret)
			must(t, err)
			if err := standard.Verify([]byte(body), h); (err == nil) != valid {
				t.Errorf("Standard Webhooks on %q: %v, want valid = %t", body, err, valid)
			}
			if err := stripewebhook.ValidatePayload([]byte(body), h.Get("Stripe-Signature"), secret); (err == nil) != valid {
				t.Errorf("Stripe on %q: %v, want valid = %t", body, err, valid)
			}
		}
	}
}

func TestWeVerifyTheirSignatures(t *testing.T) {
	secret, now := signing.GenerateSecret(), time.Unix(1700000000, 0)
	standard, err := standardwebhooks.NewWebhook(secret)
	must(t, err)
	for _, body := range bodies {
		signature, err := standard.Sign("evt_1", now, []byte(body))
		must(t, err)
		stripe := stripewebhook.GenerateTestSignedPayload(&stripewebhook.UnsignedPayload{Payload: []byte(body), Secret: secret, Timestamp: now})
		h := http.Header{
			"Webhook-Id": {"evt_1"}, "Webhook-Timestamp": {"1700000000"}, "Webhook-Signature": {signature},
			"Stripe-Signature": {stripe.Header},
		}
		for _, scheme := range []signing.Scheme{signing.Standard, signing.Stripe} {
			verifier, err := signing.NewVerifier(scheme, "", secret)
			must(t, err)
			if err := verifier.Verify(h, []byte(body), now); err != nil {
				t.Errorf("%s on %q: %v", scheme, body, err)
			}
		}
	}
}
