// Package rest makes the command line's requests, to Ferry's API and to Svix's.
package rest

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/cenkalti/backoff/v4"

	"github.com/ferryhook/ferry/internal/exactjson"
)

var client = &http.Client{
	Transport: http.DefaultTransport.(*http.Transport).Clone(), // so that nothing else in the process can close its connections
	Timeout:   90 * time.Second,                                // longer than Ferry lets any request take
	// A redirect would turn a POST into a GET, whose success would pass for the POST's.
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
}

// Server is an API that takes a bearer token. Call is safe for concurrent use.
type Server struct {
	URL, Token string
	// Name is the product's, and Setting is where the user gave the URL. Both are for messages.
	Name, Setting string
	// Patience is how long a request is repeated while the server is unavailable.
	// Leave it zero unless every request is safe to repeat.
	Patience time.Duration
	// Retrying, if set, is told why a request is repeated.
	Retrying func(error, time.Duration)

	reached atomic.Bool
	// pausedUntil holds all requests back after one was told to slow down. It is in Unix nanoseconds.
	pausedUntil atomic.Int64
}

// Error is a request that was refused, or got no whole answer.
type Error struct {
	Status int // zero without an answer
	Cause  error
	// Unsure says that this try or an earlier one may have taken effect.
	Unsure bool
}

func (e *Error) Error() string { return e.Cause.Error() }
func (e *Error) Unwrap() error { return e.Cause }

// StatusOf is zero unless err tells of an answer.
func StatusOf(err error) int {
	if failed, ok := errors.AsType[*Error](err); ok {
		return failed.Status
	}
	return 0
}

// Call makes a request to a route such as "GET /v1/keys". A json.RawMessage body goes byte for byte.
func (s *Server) Call(ctx context.Context, route string, body any) (_ json.RawMessage, err error) {
	payload, raw := body.(json.RawMessage)
	if !raw && body != nil {
		if payload, err = exactjson.Marshal(body); err != nil {
			return nil, err
		}
	}
	// To backoff, zero would mean for ever.
	waits := backoff.NewExponentialBackOff(backoff.WithMaxInterval(5*time.Second), backoff.WithMaxElapsedTime(max(s.Patience, 1)))
	unsure := false
	return backoff.RetryNotifyWithData(func() (json.RawMessage, error) {
		answer, err := s.try(ctx, route, payload)
		if failed, ok := errors.AsType[*Error](err); ok {
			unsure = unsure || failed.Unsure
			if failed.Unsure = unsure; s.mayRecover(failed.Status) {
				return nil, err
			}
		}
		return answer, backoff.Permanent(err)
	}, backoff.WithContext(waits, ctx), s.Retrying)
}

func (s *Server) mayRecover(status int) bool {
	switch status {
	case 0:
		return s.reached.Load() // an address that has never answered is more likely wrong
	case http.StatusRequestTimeout, http.StatusTooManyRequests:
		return true
	}
	return status >= http.StatusInternalServerError && status != http.StatusNotImplemented
}

func (s *Server) try(ctx context.Context, route string, payload []byte) (json.RawMessage, error) {
	if err := Sleep(ctx, time.Until(time.Unix(0, s.pausedUntil.Load()))); err != nil {
		return nil, err
	}
	method, path, _ := strings.Cut(route, " ")
	request, err := http.NewRequestWithContext(ctx, method, s.URL+path, bytes.NewReader(payload))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Authorization", "Bearer "+s.Token)
	request.Header.Set("Content-Type", "application/json")
	response, err := client.Do(request)
	if err != nil {
		failed, ok := errors.AsType[*net.OpError](err)
		return nil, &Error{Unsure: !ok || failed.Op != "dial",
			Cause: fmt.Errorf("cannot reach %s at %s: %w (is it running, and is %s right?)", s.Name, request.URL.Host, errors.Unwrap(err), s.Setting)}
	}
	defer response.Body.Close()
	s.reached.Store(true)
	answer, err := io.ReadAll(response.Body)
	switch status := response.StatusCode; {
	case err != nil:
		return nil, &Error{Unsure: true, Cause: fmt.Errorf("the answer from %s broke off: %w", request.URL.Host, err)}
	case status == http.StatusNoContent, status/100 == 2 && json.Valid(answer):
		return answer, nil
	case status == http.StatusTooManyRequests:
		s.slowDown(response.Header.Get("Retry-After"))
	}
	detail := detailOf(answer)
	if detail == "" { // as in a proxy's error page
		detail = fmt.Sprintf("%s answered %s, and not as %s does", request.URL.Host, response.Status, s.Name)
	}
	return nil, &Error{response.StatusCode, errors.New(detail), response.StatusCode >= http.StatusInternalServerError}
}

func (s *Server) slowDown(retryAfter string) {
	wait := time.Second
	if seconds, err := strconv.ParseUint(retryAfter, 10, 31); err == nil {
		wait = time.Duration(seconds) * time.Second
	} else if at, err := http.ParseTime(retryAfter); err == nil {
		wait = time.Until(at)
	}
	s.pausedUntil.Store(max(s.pausedUntil.Load(), time.Now().Add(min(wait, s.Patience)).UnixNano()))
}

// detailOf reads an error's text. Svix has a list in its place when it refuses a field.
func detailOf(answer []byte) string {
	var (
		plain   struct{ Detail string }
		invalid struct{ Detail []struct{ Msg string } }
	)
	if json.Unmarshal(answer, &invalid) == nil && len(invalid.Detail) > 0 {
		return invalid.Detail[0].Msg
	}
	_ = json.Unmarshal(answer, &plain)
	return plain.Detail
}

// Sleep waits for the duration, or until ctx ends.
func Sleep(ctx context.Context, duration time.Duration) error {
	select {
	case <-time.After(duration):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
