package egress

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"sync/atomic"
	"time"
)

const (
	// Enough for hundreds of endpoints that hang with every request open, and within the usual limits on files.
	defaultMaxConns = 16384
	maxHeaderBytes  = 64 << 10
	// Below the minute after which many load balancers drop a connection without a word.
	idleTimeout = 50 * time.Second
	// A silent HTTP/2 connection goes after twice this, which leaves time to resend within the default timeout.
	pingInterval = 5 * time.Second
)

// Config configures a [Client]. The zero value works.
type Config struct {
	Policy
	// RootCAs replaces the system's roots. To add to them, start from x509.SystemCertPool.
	RootCAs *x509.CertPool
	// Proxy is an http or https proxy that allows CONNECT to IP addresses. Its own address is not checked.
	Proxy *url.URL
	// MaxConns bounds the open sockets, busy or idle. The default is 16,384.
	MaxConns int
	// Resolver looks up targets, also behind a proxy. Nil means the system's.
	Resolver *net.Resolver
}

// Client is an http.RoundTripper that connects only where its policy allows. It follows no redirects, inflates no
// bodies and ignores HTTP_PROXY. It is safe for concurrent use.
type Client struct {
	config    Config
	budget    *budget
	tls       *tls.Config
	transport *http.Transport
	fresh     *http.Transport // opens a connection for each request
}

// NewClient returns a client with a socket budget of its own.
func NewClient(config Config) *Client {
	config.MaxConns = cmp.Or(max(config.MaxConns, 0), defaultMaxConns)
	return newClient(config, newBudget(config.MaxConns))
}

// WithCertificate returns a client for mutual TLS. It shares the socket budget but no connections, because a
// connection keeps the identity it was opened with.
func (c *Client) WithCertificate(certificate tls.Certificate) *Client {
	derived := newClient(c.config, c.budget)
	// tls.Config.Certificates would withhold the certificate from a server that does not list its issuer.
	derived.tls.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &certificate, nil }
	return derived
}

func newClient(config Config, budget *budget) *Client {
	c := &Client{config: config, budget: budget}
	c.tls = &tls.Config{RootCAs: config.RootCAs, MinVersion: tls.VersionTLS12, NextProtos: []string{"h2", "http/1.1"}}
	maxIdle := max(config.MaxConns/2, 1) // the other half stays free for new hosts
	c.transport = &http.Transport{
		DialContext:            c.dialPlain,
		DialTLSContext:         c.dialTLS,
		MaxIdleConns:           maxIdle,
		MaxIdleConnsPerHost:    maxIdle, // thousands of endpoints may share a host
		IdleConnTimeout:        idleTimeout,
		DisableCompression:     true,
		MaxResponseHeaderBytes: maxHeaderBytes,
		ForceAttemptHTTP2:      true,
		HTTP2:                  &http.HTTP2Config{SendPingTimeout: pingInterval, PingTimeout: pingInterval},
	}
	c.fresh = c.transport.Clone()
	c.fresh.DisableKeepAlives = true
	return c
}

// CloseIdleConnections closes this client's idle connections, but not those of clients derived from it.
func (c *Client) CloseIdleConnections() { c.transport.CloseIdleConnections() }

// RoundTrip sends the request; its context bounds the whole exchange. Pass an error to [Explain].
//
// If a kept-alive connection turns out to be dead, a request that has GetBody and an Idempotency-Key entry is sent
// once more, on a new one. An entry with no values has that effect without being sent.
func (c *Client) RoundTrip(request *http.Request) (*http.Response, error) {
	// Left to itself, net/http would try every idle connection in turn, and a receiver that
	// drops the connection on this request would get it that many times.
	first := *request
	if isReplayable(request) {
		first.GetBody = func() (io.ReadCloser, error) { return nil, errResend }
	}
	response, e, err := send(c.transport, &first)
	if err != nil && isReplayable(request) && (errors.Is(err, errResend) || e.lostReusedHTTP2(err)) {
		again := *request
		if again.Body, err = request.GetBody(); err != nil {
			return nil, err
		}
		response, e, err = send(c.fresh, &again)
	}
	if err != nil {
		return nil, markUnreadableAnswer(err, e.answered.Load())
	}
	if response.StatusCode == http.StatusSwitchingProtocols {
		// This body is the bare connection, where a read would ignore the context and could block for ever.
		_ = response.Body.Close()
		response.Body = http.NoBody
	}
	return response, nil
}

var errResend = errors.New("the request must be sent again")

func send(transport *http.Transport, request *http.Request) (*http.Response, *exchange, error) {
	e := &exchange{Context: request.Context()}
	e.trace.GotConn = func(info httptrace.GotConnInfo) { e.conn = info }
	e.trace.GotFirstResponseByte = func() { e.answered.Store(true) }
	response, err := transport.RoundTrip(request.WithContext(httptrace.WithClientTrace(e, &e.trace)))
	return response, e, err
}

func isReplayable(request *http.Request) bool {
	_, idempotent := request.Header["Idempotency-Key"]
	return idempotent && request.GetBody != nil
}

// exchange is a request's context, with what net/http's errors leave out about how far the request got.
// A dial finds it through Value, as net/http passes on no cancellation.
type exchange struct {
	context.Context
	trace    httptrace.ClientTrace
	conn     httptrace.GotConnInfo
	answered atomic.Bool
}

func (e *exchange) lostReusedHTTP2(err error) bool {
	if e.Err() != nil || !e.conn.Reused || e.answered.Load() || errors.As(err, new(streamError)) {
		return false
	}
	conn, isTLS := e.conn.Conn.(*tls.Conn)
	return isTLS && conn.ConnectionState().NegotiatedProtocol == "h2"
}

type exchangeKey struct{}

func (e *exchange) Value(key any) any {
	if key == (exchangeKey{}) {
		return e
	}
	return e.Context.Value(key)
}
