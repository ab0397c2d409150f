package signing

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"time"
)

// MaxBodySize is the largest body that [Verifier.Middleware] reads: about twice the largest that Ferry sends.
const MaxBodySize = 8 << 20

// Middleware passes verified requests to next with their body intact. It answers 401 with the reason if
// verification fails, and 413 if the body is above [MaxBodySize]. now is usually time.Now.
func (v *Verifier) Middleware(now func() time.Time, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, MaxBodySize))
		if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
			http.Error(w, "the body is above the 8 MiB limit", http.StatusRequestEntityTooLarge)
			return
		}
		if err != nil {
			// Senders retry after 408, whereas 400 would end the delivery over a network fault.
			http.Error(w, "the body did not arrive whole", http.StatusRequestTimeout)
			return
		}
		if err := v.Verify(r.Header, body, now()); err != nil {
			http.Error(w, err.Error(), http.StatusUnauthorized)
			return
		}
		verified := *r // a handler must not change the request it was given
		verified.Body = io.NopCloser(bytes.NewReader(body))
		next.ServeHTTP(w, &verified)
	})
}
