package delivery

import (
	"errors"
	"net/http"
	"net/url"
	"time"

	"github.com/ferryhook/ferry/internal/egress"
	"github.com/ferryhook/ferry/internal/expr"
	"github.com/ferryhook/ferry/internal/version"
	"github.com/ferryhook/ferry/signing"
	"github.com/ferryhook/ferry/store"
)

// target is one version of an endpoint, made ready for sending. It is never changed.
type target struct {
	store.Endpoint
	url               *url.URL
	header            http.Header
	private           []string // values to keep out of the log, should an answer echo them
	signer            *signing.Signer
	filter, transform *expr.Program
	identity          *identity
}

// newTarget returns a target even with an error, though not one to send to.
func (e *Engine) newTarget(endpoint store.Endpoint) (*target, error) {
	t := &target{Endpoint: endpoint}
	credentials, err := e.store.Credentials(endpoint)
	if err != nil {
		return t, err
	}
	if err := t.compile(); err != nil || t.Pull {
		return t, err
	}
	t.header = http.Header{
		"Content-Type": {"application/json"},
		"User-Agent":   {"Ferry/" + version.Number},
		// Never sent, but allows a resend when a kept-alive connection turns out to be closed.
		"Idempotency-Key": {},
	}
	for name, value := range credentials.Headers {
		t.header.Set(name, value)
		t.private = append(t.private, value)
	}
	for _, secret := range credentials.Secrets {
		t.private = append(t.private, secret.Value)
	}
	var errs [3]error
	t.url, errs[0] = egress.ParseURL(t.URL)
	t.signer, errs[1] = signing.NewSigner(t.Signatures, t.SignatureHeader, credentials.Secrets)
	t.identity, errs[2] = e.identities.of(e.client, endpoint, credentials)
	return t, errors.Join(errs[:]...)
}

// spacing is the time between requests that the rate limit asks for.
func (t *target) spacing() time.Duration {
	if t.RatePerSecond == 0 {
		return 0
	}
	return time.Duration(float64(time.Second) / t.RatePerSecond)
}

func (t *target) compile() (err error) {
	if t.filter, err = expr.Filter(t.Filter); err == nil {
		t.transform, err = expr.Transform(t.Transform)
	}
	return err
}
