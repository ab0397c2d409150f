package send

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/ferryhook/ferry/internal/egress"
	"github.com/ferryhook/ferry/internal/urlsecret"
	"github.com/ferryhook/ferry/store"
)

// Class is what an answer, or the lack of one, means.
type Class string

// The classes.
const (
	Success   Class = "success"
	Throttled Class = "throttled" // 429: retried, and not held against the endpoint
	Transient Class = "transient" // retried
	Refused   Class = "refused"   // a 4xx that a retry is unlikely to change
	Gone      Class = "gone"
)

// Outcome is how a request went.
type Outcome struct {
	store.Answer
	Class      Class
	Reason     egress.Reason // why nothing was answered
	RetryAfter time.Duration
}

// Answered classifies an HTTP answer.
func Answered(status int, header http.Header, now time.Time) Outcome {
	o := Outcome{StatusCode: status, Class: Transient}
	switch {
	case status/100 == 2:
		o.Class = Success
		return o
	case status == http.StatusTooManyRequests:
		o.Class = Throttled
	case status == http.StatusGone:
		o.Class = Gone
	case status/100 == 4 && status != http.StatusRequestTimeout:
		o.Class = Refused
	}
	o.Error = strings.TrimSpace(fmt.Sprintf("answered %d %s", status, http.StatusText(status)))
	if location := header.Get("Location"); status/100 == 3 && location != "" {
		o.Error += ", a redirect to " + urlsecret.Hide(location) + " that is not followed"
	}
	if status == http.StatusTooManyRequests || status == http.StatusServiceUnavailable {
		o.RetryAfter = retryAfter(header, now)
	}
	return o
}

func unanswered(err error, timeout store.Duration) Outcome {
	o := Outcome{Class: Transient}
	o.Reason, o.Error = egress.Explain(err)
	if token, ok := errors.AsType[tokenError](err); ok {
		o.Error, o.RetryAfter = token.Error(), token.retryAfter()
	} else if o.Reason == egress.ReasonTimeout {
		o.Error = "timeout: no answer within " + timeout.String()
	}
	return o
}

// Overloaded reports whether the receiver may do better with fewer requests at a time.
func (o Outcome) Overloaded() bool {
	switch o.StatusCode {
	case http.StatusTooManyRequests, http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout:
		return true
	}
	return o.Reason == egress.ReasonTimeout
}
