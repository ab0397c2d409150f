package delivery

import (
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v4"

	"github.com/ferryhook/ferry/internal/egress"
	"github.com/ferryhook/ferry/store"
)

// class is what an answer, or the lack of one, means.
type class string

const (
	success   class = "success"
	throttled class = "throttled" // 429: retried, and not held against the endpoint
	transient class = "transient" // retried
	refused   class = "refused"   // a 4xx that a retry is unlikely to change
	gone      class = "gone"
)

// outcome is how a request went.
type outcome struct {
	store.Answer
	class      class
	reason     egress.Reason // why nothing was answered
	retryAfter time.Duration
}

func answered(status int, header http.Header, now time.Time) outcome {
	o := outcome{Answer: store.Answer{StatusCode: status}, class: transient}
	switch {
	case status/100 == 2:
		o.class = success
		return o
	case status == http.StatusTooManyRequests:
		o.class = throttled
	case status == http.StatusGone:
		o.class = gone
	case status/100 == 4 && status != http.StatusRequestTimeout:
		o.class = refused
	}
	o.Error = strings.TrimSpace(fmt.Sprintf("answered %d %s", status, http.StatusText(status)))
	if location := header.Get("Location"); status/100 == 3 && location != "" {
		o.Error = logText(o.Error + ", a redirect to " + location + " that is not followed")
	}
	if status == http.StatusTooManyRequests || status == http.StatusServiceUnavailable {
		o.retryAfter = parseRetryAfter(header.Get("Retry-After"), now)
	}
	return o
}

func unanswered(err error, timeout store.Duration) outcome {
	o := outcome{class: transient}
	o.reason, o.Error = egress.Explain(err)
	if token, ok := errors.AsType[tokenError](err); ok {
		o.Error = token.Error()
	} else if o.reason == egress.ReasonTimeout {
		o.Error = "timeout: no answer within " + timeout.String()
	}
	o.Error = logText(o.Error)
	return o
}

// parseRetryAfter reads seconds or a date. Anything else, and the past, is no wait.
func parseRetryAfter(value string, now time.Time) time.Duration {
	value = strings.TrimSpace(value)
	// Out of range, ParseUint gives the largest value, which later limits cut down.
	if seconds, err := strconv.ParseUint(value, 10, 31); err == nil || errors.Is(err, strconv.ErrRange) {
		return time.Duration(seconds) * time.Second
	}
	if date, err := http.ParseTime(value); err == nil {
		return max(date.Sub(now), 0)
	}
	return 0
}

func (o outcome) retryable(policy store.RetryPolicy) bool {
	return o.class == transient || o.class == throttled || o.class == refused && policy.ClientErrors
}

// overloaded reports whether the receiver may do better with fewer requests at a time.
func (o outcome) overloaded() bool {
	switch o.StatusCode {
	case http.StatusTooManyRequests, http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout:
		return true
	}
	return o.reason == egress.ReasonTimeout
}

// decide gives a delivery's status after its tries-th attempt and, if that is pending, the wait for the next.
func decide(o outcome, policy store.RetryPolicy, tries int) (store.Status, time.Duration) {
	switch {
	case o.class == success:
		return store.Succeeded, 0
	case !o.retryable(policy) || tries >= policy.MaxAttempts:
		return store.Failed, 0
	}
	return store.Pending, min(max(retryWait(policy, tries), o.retryAfter), time.Duration(policy.MaxInterval))
}

// retryWait is initial × multiplier^(tries-1), give or take a fifth.
func retryWait(policy store.RetryPolicy, tries int) (wait time.Duration) {
	schedule := backoff.NewExponentialBackOff(
		backoff.WithInitialInterval(time.Duration(policy.Initial)),
		backoff.WithMultiplier(policy.Multiplier),
		backoff.WithMaxInterval(time.Duration(policy.MaxInterval)),
		backoff.WithRandomizationFactor(0.2),
		backoff.WithMaxElapsedTime(0),
	)
	for range tries {
		wait = schedule.NextBackOff()
	}
	return wait
}
