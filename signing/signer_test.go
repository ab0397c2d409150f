package signing_test

import (
	"encoding/base64"
	"errors"
	"flag"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/ferryhook/ferry/signing"
)

const secret = "whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw"

var (
	message = signing.Message{ID: "evt_1", Type: "order.created", Time: time.Unix(1700000000, 0), Body: []byte(`{"id":7}`)}

	signsID      = []signing.Scheme{signing.Standard, signing.Ed25519, signing.Svix, signing.XWebhook}
	signsTime    = append([]signing.Scheme{signing.Stripe, signing.Slack}, signsID...)
	holdsSeveral = []signing.Scheme{signing.Standard, signing.Ed25519, signing.Svix, signing.Stripe}
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1") // repeatable; pass -rapid.seed=0 to explore
	os.Exit(m.Run())
}

func expect(t rapid.TB, got, want error) {
	t.Helper()
	if !errors.Is(got, want) {
		t.Fatalf("got %v, want %v", got, want)
	}
}

func sign(t rapid.TB, scheme signing.Scheme, m signing.Message, secrets ...signing.Secret) http.Header {
	t.Helper()
	signer, err := signing.NewSigner([]signing.Scheme{scheme}, "", secrets)
	expect(t, err, nil)
	h := http.Header{}
	signer.Sign(h, m)
	return h
}

func verifier(t rapid.TB, scheme signing.Scheme, secrets ...string) *signing.Verifier {
	t.Helper()
	v, err := signing.NewVerifier(scheme, "", secrets...)
	expect(t, err, nil)
	return v
}

func TestOnlyTheSignedMessageVerifies(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		key := rapid.SliceOfN(rapid.Byte(), 1, 100).Draw(t, "key")
		secret := "whsec_" + base64.StdEncoding.EncodeToString(key)
		m := signing.Message{
			ID:   rapid.StringMatching(`[A-Za-z0-9_:-]{1,200}`).Draw(t, "id"),
			Time: time.Unix(rapid.Int64Range(0, 1<<34).Draw(t, "time"), 0),
			Body: rapid.SliceOfN(rapid.Byte(), 1, 2000).Draw(t, "body"),
		}
		changed := slices.Clone(m.Body)
		changed[rapid.IntRange(0, len(changed)-1).Draw(t, "index")] ^= rapid.ByteMin(1).Draw(t, "mask")

		for _, scheme := range signing.Schemes() {
			h, v := sign(t, scheme, m, signing.Secret{Value: secret}), verifier(t, scheme, secret)
			forge := func(from, to string) http.Header {
				forged := h.Clone()
				for name := range forged {
					if value := forged.Get(name); value == from || strings.HasPrefix(value, "t="+from+",") {
						forged.Set(name, strings.Replace(value, from, to, 1))
					}
				}
				return forged
			}
			expect(t, v.Verify(h, m.Body, m.Time), nil)
			expect(t, v.Verify(h, changed, m.Time), signing.ErrNoMatch)
			expect(t, verifier(t, scheme, signing.GenerateSecret()).Verify(h, m.Body, m.Time), signing.ErrNoMatch)
			if slices.Contains(signsID, scheme) && v.Verify(forge(m.ID, m.ID+"x"), m.Body, m.Time) == nil {
				t.Fatalf("%s accepted another id", scheme)
			}
			if slices.Contains(signsTime, scheme) {
				expect(t, v.Verify(forge(fmt.Sprint(m.Time.Unix()), fmt.Sprint(m.Time.Unix()+1)), m.Body, m.Time), signing.ErrNoMatch)
			}
		}
	})
}

func TestRotation(t *testing.T) {
	secrets := []signing.Secret{
		{Value: signing.GenerateSecret(), ExpiresAt: message.Time.Add(3 * time.Hour)},
		{Value: signing.GenerateSecret(), ExpiresAt: message.Time.Add(time.Hour)},
		{Value: signing.GenerateSecret(), ExpiresAt: message.Time.Add(2 * time.Hour)},
	}
	for _, step := range []struct {
		after time.Duration
		live  []int
	}{{time.Hour - 1, []int{0, 1, 2}}, {time.Hour, []int{0, 2}}, {2 * time.Hour, []int{0}}, {3 * time.Hour, nil}} {
		m := message
		m.Time = m.Time.Add(step.after)
		for _, scheme := range signing.Schemes() {
			h := sign(t, scheme, m, secrets...)
			var signers []int
			for i, secret := range secrets {
				if verifier(t, scheme, signing.GenerateSecret(), secret.Value).Verify(h, m.Body, m.Time) == nil {
					signers = append(signers, i)
				}
			}
			want := step.live
			if !slices.Contains(holdsSeveral, scheme) {
				want = want[max(0, len(want)-1):]
			}
			if !slices.Equal(signers, want) {
				t.Errorf("%s after %v: signed by the secrets %v, want %v", scheme, step.after, signers, want)
			}
		}
	}
}

func TestUnsuitableSettings(t *testing.T) {
	zeros := func(n int) string { return base64.StdEncoding.EncodeToString(make([]byte, n)) }
	for _, c := range []struct {
		scheme                  signing.Scheme
		hexHeader, secret, want string
	}{
		{"md5", "", secret, "unknown signature scheme"},
		{signing.GitHub, "", " ", "empty"},
		{signing.Standard, "", "hunter22", "does not suit the standard scheme"},
		{signing.Standard, "", "whsec_", "does not suit the standard scheme"},
		{signing.Svix, "", "whsec_hunter 2!", "does not suit the svix scheme"},
		{signing.Ed25519, "", "whsk_" + zeros(31), "32 or 64 bytes"},
		{signing.Ed25519, "", "whsk_" + zeros(64), "public half"},
		{signing.Ed25519, "", "whpk_" + zeros(31), "public"},
		{signing.Stripe, "", "whpk_" + zeros(32), "public"},
		{signing.Hex, "X-A\r\nB", secret, "not a valid header name"},
	} {
		_, signerErr := signing.NewSigner([]signing.Scheme{c.scheme}, c.hexHeader, []signing.Secret{{Value: c.secret}})
		_, verifierErr := signing.NewVerifier(c.scheme, c.hexHeader, c.secret)
		for _, err := range []error{signerErr, verifierErr} {
			if err == nil || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), "hunter") {
				t.Errorf("%+v gave %v", c, err)
			}
		}
	}
	for _, taken := range []string{"webhook-id", "DUB-SIGNATURE"} {
		if _, err := signing.NewSigner([]signing.Scheme{signing.Hex, signing.Dub}, taken, []signing.Secret{{Value: secret}}); err == nil {
			t.Errorf("the hex scheme was allowed to overwrite %s", taken)
		}
	}
	if _, err := signing.NewSigner(nil, "", nil); err == nil {
		t.Error("a signer with no secret was allowed")
	}
	if _, err := signing.NewVerifier(signing.Standard, ""); err == nil {
		t.Error("a verifier with no secret was allowed")
	}
}

func TestParseScheme(t *testing.T) {
	for _, want := range signing.Schemes() {
		if got, err := signing.ParseScheme(" " + strings.ToUpper(string(want)) + "\n"); got != want {
			t.Errorf("got %q (%v), want %q", got, err, want)
		}
	}
	if _, err := signing.ParseScheme("md5"); err == nil || !strings.Contains(err.Error(), "stripe") {
		t.Errorf("got %v, want an error that lists the schemes", err)
	}
}

func TestConcurrentUse(t *testing.T) {
	signer, err := signing.NewSigner(nil, "", []signing.Secret{{Value: secret}})
	expect(t, err, nil)
	v := verifier(t, signing.Standard, secret)
	var group sync.WaitGroup
	for i := range 8 {
		group.Go(func() {
			m, h := message, http.Header{}
			m.Body = make([]byte, 1000*i)
			for range 200 {
				signer.Sign(h, m)
				if err := v.Verify(h, m.Body, m.Time); err != nil {
					t.Error(err)
				}
			}
		})
	}
	group.Wait()
}

func TestSignAllocatesLittle(t *testing.T) {
	signer, err := signing.NewSigner(nil, "", []signing.Secret{{Value: secret}})
	expect(t, err, nil)
	h := http.Header{}
	if got := testing.AllocsPerRun(100, func() { signer.Sign(h, message) }); got > 3 {
		t.Errorf("%v allocations, want only the timestamp, the signature and the header values", got)
	}
}
