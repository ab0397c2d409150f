package signing

import (
	"crypto/ed25519"
	"crypto/hmac"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"
)

// Tolerance is how far a signed timestamp may be from the receiver's clock, either way.
const Tolerance = 5 * time.Minute

// Far more than a rotation needs. Each Ed25519 signature costs a pass over the body, so there has to be a limit.
const maxSignatures = 32

// The reasons for which [Verifier.Verify] refuses a request. Test for them with errors.Is.
var (
	ErrMissingHeader = errors.New("missing header")
	ErrBadTimestamp  = errors.New("the timestamp is not a number of Unix seconds")
	ErrTooOld        = errors.New("the timestamp is more than five minutes old")
	ErrTooNew        = errors.New("the timestamp is more than five minutes in the future")
	ErrNoMatch       = errors.New("no signature matches: check the secret, and verify the raw body")
)

// Verifier checks the requests of one scheme. It is safe for concurrent use.
type Verifier struct {
	format     format
	macs       []*mac
	publicKeys []ed25519.PublicKey
}

// NewVerifier returns a verifier that accepts a signature by any of the secrets. For [Ed25519] give the "whpk_"
// public key; the secret works too. hexHeader names the header of the [Hex] scheme and may be empty.
func NewVerifier(scheme Scheme, hexHeader string, secrets ...string) (*Verifier, error) {
	if err := scheme.check(hexHeader); err != nil {
		return nil, err
	}
	if len(secrets) == 0 {
		return nil, errNoSecret
	}
	v := &Verifier{format: scheme.format(hexHeader)}
	for _, secret := range secrets {
		var key []byte
		var err error
		if scheme == Ed25519 {
			key, err = publicKey(secret)
			v.publicKeys = append(v.publicKeys, key)
		} else {
			key, err = hmacKey(scheme, secret)
			v.macs = append(v.macs, &mac{key: key})
		}
		if err != nil {
			return nil, err
		}
	}
	return v, nil
}

// Verify returns nil if the request carries a good signature of body, and its timestamp, if the scheme signs one,
// is within [Tolerance] of now. body must be the bytes as received. Signatures are compared in constant time.
func (v *Verifier) Verify(h http.Header, body []byte, now time.Time) error {
	f := &v.format
	header, id := h.Get(f.header), h.Get(f.idHeader)
	signatures, timestamp := f.parse(header)
	if !f.timeInline() {
		timestamp = h.Get(f.timeHeader)
	}
	switch {
	case header == "":
		return fmt.Errorf("%w %s", ErrMissingHeader, f.header)
	case id == "" && f.signed == idTimeBody:
		return fmt.Errorf("%w %s", ErrMissingHeader, f.idHeader)
	case timestamp == "" && f.timeHeader != "":
		return fmt.Errorf("%w %s", ErrMissingHeader, f.timeHeader)
	}
	if f.signed != bodyOnly {
		if err := checkTimestamp(timestamp, now); err != nil {
			return err
		}
	}
	if !v.matches(signatures, id, timestamp, body) {
		return ErrNoMatch
	}
	return nil
}

// parse skips malformed entries and those of other versions, so that a sender is free to add some.
func (f *format) parse(header string) (signatures [][]byte, inlineTimestamp string) {
	for header != "" && len(signatures) < maxSignatures {
		entry, rest := header, ""
		if f.separator != "" {
			entry, rest, _ = strings.Cut(header, f.separator)
		}
		entry, header = strings.TrimSpace(entry), rest
		if text, found := strings.CutPrefix(entry, f.label); found {
			signature, err := f.decode(text)
			if err != nil {
				signature = nil // matches nothing, yet counts towards the limit
			}
			signatures = append(signatures, signature)
		} else if text, found := strings.CutPrefix(entry, "t="); found {
			inlineTimestamp = text
		}
	}
	return signatures, inlineTimestamp
}

func checkTimestamp(text string, now time.Time) error {
	// Compared as integers, because a huge value would wrap around as a time.Time.
	seconds, err := strconv.ParseUint(text, 10, 63)
	switch {
	case err != nil:
		return ErrBadTimestamp
	case int64(seconds) < now.Add(-Tolerance).Unix():
		return ErrTooOld
	case int64(seconds) > now.Add(Tolerance).Unix():
		return ErrTooNew
	}
	return nil
}

func (v *Verifier) matches(signatures [][]byte, id, timestamp string, body []byte) bool {
	for _, mac := range v.macs {
		want := mac.sum(v.format.signed, id, timestamp, body)
		for _, signature := range signatures {
			if hmac.Equal(signature, want[:]) {
				return true
			}
		}
	}
	for _, key := range v.publicKeys {
		signed := append(v.format.signed.appendPreamble(nil, id, timestamp), body...)
		for _, signature := range signatures {
			if ed25519.Verify(key, signed, signature) {
				return true
			}
		}
	}
	return false
}
