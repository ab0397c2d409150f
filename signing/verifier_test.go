package signing_test

import (
	"bytes"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/ferryhook/ferry/signing"
)

func TestTolerance(t *testing.T) {
	for _, scheme := range signing.Schemes() {
		h, v := sign(t, scheme, message, signing.Secret{Value: secret}), verifier(t, scheme, secret)
		for age, want := range map[time.Duration]error{300: nil, -300: nil, 301: signing.ErrTooOld, -301: signing.ErrTooNew} {
			if !slices.Contains(signsTime, scheme) {
				want = nil
			}
			expect(t, v.Verify(h, message.Body, message.Time.Add(age*time.Second)), want)
		}
	}
}

func TestVerifySaysWhy(t *testing.T) {
	for _, c := range []struct {
		name          string
		scheme        signing.Scheme
		header, value string // $ stands for the genuine value
		want          error
	}{
		{"no signature", signing.Standard, "webhook-signature", "", signing.ErrMissingHeader},
		{"no id", signing.Svix, "svix-id", "", signing.ErrMissingHeader},
		{"no timestamp", signing.Slack, "X-Slack-Request-Timestamp", "", signing.ErrMissingHeader},
		{"no id where none is signed", signing.GitHub, "X-GitHub-Delivery", "", nil},
		{"no inline timestamp", signing.Stripe, "Stripe-Signature", "v1=00", signing.ErrBadTimestamp},
		{"fractional timestamp", signing.Standard, "webhook-timestamp", "$.5", signing.ErrBadTimestamp},
		{"negative timestamp", signing.Standard, "webhook-timestamp", "-$", signing.ErrBadTimestamp},
		{"largest timestamp", signing.Standard, "webhook-timestamp", "9223372036854775807", signing.ErrTooNew},
		{"empty signature", signing.Standard, "webhook-signature", "v1,", signing.ErrNoMatch},
		{"trailing junk", signing.Dub, "Dub-Signature", "$zz", signing.ErrNoMatch},
		{"junk and other versions", signing.Standard, "webhook-signature", "v2,AAAA  v1,!! junk $", nil},
		{"other inline versions", signing.Stripe, "Stripe-Signature", "v0=00, $", nil},
		{"last signature in reach", signing.Ed25519, "webhook-signature", strings.Repeat("v1a,AAAA ", 31) + "$", nil},
		{"too many signatures", signing.Ed25519, "webhook-signature", strings.Repeat("v1a,AAAA ", 32) + "$", signing.ErrNoMatch},
	} {
		t.Run(c.name, func(t *testing.T) {
			h := sign(t, c.scheme, message, signing.Secret{Value: secret})
			h.Set(c.header, strings.ReplaceAll(c.value, "$", h.Get(c.header)))
			expect(t, verifier(t, c.scheme, secret).Verify(h, message.Body, message.Time), c.want)
		})
	}
}

// The seeds are genuine headers of another body, so nothing that the fuzzer makes of them may verify.
func FuzzVerify(f *testing.F) {
	schemes := signing.Schemes()
	signatureHeader := func(scheme signing.Scheme) string { return signing.Headers([]signing.Scheme{scheme}, "")[2] }
	for i, scheme := range schemes {
		h := sign(f, scheme, message, signing.Secret{Value: secret}, signing.Secret{Value: signing.GenerateSecret()})
		f.Add(uint8(i), h.Get(signatureHeader(scheme)), h.Get("webhook-timestamp"))
	}
	f.Fuzz(func(t *testing.T, index uint8, signature, timestamp string) {
		scheme := schemes[int(index)%len(schemes)]
		h := sign(t, scheme, message, signing.Secret{Value: secret})
		for name := range h {
			if strings.HasSuffix(name, "Timestamp") {
				h.Set(name, timestamp)
			}
		}
		h.Set(signatureHeader(scheme), signature)
		if verifier(t, scheme, secret).Verify(h, []byte("never signed"), message.Time) == nil {
			t.Fatalf("%s accepted %v", scheme, h)
		}
	})
}

func TestMiddleware(t *testing.T) {
	largest := message
	largest.Body = bytes.Repeat([]byte{0xff}, signing.MaxBodySize)
	echo := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { _, _ = io.Copy(w, r.Body) })
	handler := verifier(t, signing.Standard, secret).Middleware(func() time.Time { return message.Time }, echo)
	signed := sign(t, signing.Standard, largest, signing.Secret{Value: secret})

	for _, c := range []struct {
		body   io.Reader
		status int
		answer string
	}{
		{bytes.NewReader(largest.Body), http.StatusOK, string(largest.Body)},
		{strings.NewReader("{}"), http.StatusUnauthorized, signing.ErrNoMatch.Error() + "\n"},
		{bytes.NewReader(make([]byte, signing.MaxBodySize+1)), http.StatusRequestEntityTooLarge, "the body is above the 8 MiB limit\n"},
		{iotest.ErrReader(io.ErrUnexpectedEOF), http.StatusRequestTimeout, "the body did not arrive whole\n"},
	} {
		request, response := httptest.NewRequest(http.MethodPost, "/", c.body), httptest.NewRecorder()
		request.Header = signed
		handler.ServeHTTP(response, request)
		if response.Code != c.status || response.Body.String() != c.answer {
			t.Errorf("got %d %.80q, want %d %.80q", response.Code, response.Body, c.status, c.answer)
		}
	}
}
