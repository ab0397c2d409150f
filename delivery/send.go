package delivery

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"strings"
	"time"

	"github.com/ferryhook/ferry/internal/egress"
	"github.com/ferryhook/ferry/signing"
	"github.com/ferryhook/ferry/store"
)

const (
	// How much of an answer's body, and of its headers, the log keeps.
	keptBytes = 4 << 10
	// Reading on this far, for this long, saves the connection. The status stands either way.
	drainBytes = 64 << 10
	drainTime  = time.Second
)

// request is a body to send, with what signing and tracing need to know of it.
type request struct {
	id, eventType string
	body          []byte
	large         *largeBody // instead of body
	number        int
	traceparent   string
	links         []string // the traceparents of a batch's members
}

// send signs and posts a request. Whatever the receiver does is an outcome; an error is Ferry's own.
func (e *Engine) send(ctx context.Context, t *target, r request) (o outcome, err error) {
	call, cancel := context.WithTimeout(ctx, time.Duration(t.Timeout))
	defer cancel()
	header := make(http.Header, len(t.header)+4)
	maps.Copy(header, t.header)
	if e.tracer != nil {
		span := e.startSpan(call, t, r, header)
		defer func() { endSpan(span, o) }()
	}

	started := time.Now()
	response, token, err := t.post(call, r, header, "")
	if err == nil && response.StatusCode == http.StatusUnauthorized && token != "" {
		_ = response.Body.Close()
		response, token, err = t.post(call, r, header.Clone(), token)
	}
	switch {
	case err == nil:
		o = answered(response.StatusCode, response.Header, time.Now())
		o.Headers, o.Body = keepHeaders(response.Header), keepBody(response, cancel)
		t.redact(&o.Answer, token)
	case ctx.Err() != nil, errors.Is(err, egress.ErrBusy):
		return o, err
	case r.large != nil && r.large.failure() != nil:
		return o, r.large.failure()
	default:
		o = unanswered(err, t.Timeout)
	}
	o.StartedAt, o.Duration = started, time.Since(started)
	e.metrics.sent(o)
	return o, nil
}

// post makes one request, with a token other than the refused one if the endpoint needs any.
func (t *target) post(ctx context.Context, r request, header http.Header, refused string) (_ *http.Response, token string, err error) {
	if t.identity.oauth != nil {
		if token, err = t.identity.bearer(ctx, refused); err != nil {
			return nil, "", err
		}
		header.Set("Authorization", "Bearer "+token)
	}
	small, large := r.body, r.large // GetBody outlives the signing, so it must not hold on to a borrowed body
	body, giveBack, open := small, func() {}, func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(small)), nil }
	if large != nil {
		ctx, open = large.uploads(ctx)
		if body, giveBack, err = large.borrow(ctx); err != nil {
			return nil, "", err
		}
	}
	t.signer.Sign(header, signing.Message{ID: r.id, Type: r.eventType, Time: time.Now(), Body: body})
	giveBack()
	post := http.Request{Method: http.MethodPost, URL: t.url, Header: header, ContentLength: int64(len(body)), GetBody: open}
	post.Body, _ = open()
	response, err := t.identity.client.RoundTrip(post.WithContext(ctx))
	return response, token, err
}

func keepHeaders(header http.Header) []byte {
	kept := make([]byte, 0, 128)
	for name, values := range header {
		value := strings.Join(values, ", ")
		if name == "Set-Cookie" {
			value = store.Hidden
		}
		if len(kept)+len(name)+len(value)+3 <= keptBytes {
			kept = append(append(append(append(kept, name...), ": "...), value...), '\n')
		}
	}
	return kept
}

// keepBody returns a little more than the log keeps, so that redact sees a value that the cut would split.
func keepBody(response *http.Response, cancel context.CancelFunc) []byte {
	defer response.Body.Close()
	if response.ContentLength == 0 {
		return nil
	}
	defer time.AfterFunc(drainTime, cancel).Stop()
	body, _ := io.ReadAll(io.LimitReader(response.Body, 2*keptBytes))
	if len(body) == 2*keptBytes {
		_, _ = io.CopyN(io.Discard, response.Body, drainBytes)
	}
	return body
}

// redact hides the credentials that an answer echoes, and cuts it to what the log keeps.
func (t *target) redact(answer *store.Answer, token string) {
	hide := func(value string) {
		// A shorter value is no secret, and would blot out innocent text.
		if len(value) < 6 {
			return
		}
		for _, text := range [...]*[]byte{&answer.Headers, &answer.Body} {
			if bytes.Contains(*text, []byte(value)) {
				*text = bytes.ReplaceAll(*text, []byte(value), []byte(store.Hidden))
			}
		}
		answer.Error = strings.ReplaceAll(answer.Error, value, store.Hidden)
	}
	for _, value := range t.private {
		hide(value)
		hide(value[strings.LastIndexByte(value, ' ')+1:]) // what follows "Bearer"
	}
	hide(token)
	if len(answer.Body) > keptBytes {
		answer.Body = bytes.Clone(answer.Body[:keptBytes])
	}
}

// logText makes any text fit for the log's error column.
func logText(text string) string { return store.Readable(fmt.Sprintf("%.500s", text)) }
