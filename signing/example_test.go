package signing_test

import (
	"bytes"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"time"

	"github.com/ferryhook/ferry/signing"
)

func Example() {
	secret := signing.GenerateSecret()

	// The receiver's handler sees only verified requests.
	verifier, err := signing.NewVerifier(signing.Standard, "", secret)
	if err != nil {
		log.Fatal(err)
	}
	receiver := verifier.Middleware(time.Now, http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		fmt.Printf("received %s: %s\n", r.Header.Get("webhook-id"), body)
	}))

	// The sender signs the exact bytes that it sends.
	signer, err := signing.NewSigner([]signing.Scheme{signing.Standard}, "", []signing.Secret{{Value: secret}})
	if err != nil {
		log.Fatal(err)
	}
	body := []byte(`{"order":7}`)
	for _, sentAt := range []time.Time{time.Now(), time.Now().Add(-time.Hour)} {
		request, response := httptest.NewRequest(http.MethodPost, "/webhooks", bytes.NewReader(body)), httptest.NewRecorder()
		signer.Sign(request.Header, signing.Message{ID: "evt_1", Time: sentAt, Body: body})
		receiver.ServeHTTP(response, request)
		fmt.Printf("%d %q\n", response.Code, response.Body)
	}
	// Output:
	// received evt_1: {"order":7}
	// 200 ""
	// 401 "the timestamp is more than five minutes old\n"
}
