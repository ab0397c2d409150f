package egress

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
)

var proxyPorts = map[string]string{"http": "80", "https": "443"}

// ParseProxyURL parses the value for [Config.Proxy]. The error never quotes it, as it may hold a password.
func ParseProxyURL(raw string) (*url.URL, error) {
	u, err := url.Parse(raw)
	if err != nil || proxyPorts[u.Scheme] == "" || u.Hostname() == "" {
		return nil, errors.New("the proxy URL must have the form http[s]://[user:password@]host[:port]")
	}
	return u, nil
}

// tunnel connects through the proxy to an IP address and port. The proxy never learns the name, so it cannot
// resolve it to anything that was not checked.
func (c *Client) tunnel(ctx context.Context, target string) (net.Conn, error) {
	proxy := c.config.Proxy
	if proxyPorts[proxy.Scheme] == "" {
		return nil, &failure{reason: ReasonProxy, text: "the proxy is neither an http nor an https proxy"}
	}
	conn, err := c.budget.dial(ctx, c.transport, net.JoinHostPort(proxy.Hostname(), cmp.Or(proxy.Port(), proxyPorts[proxy.Scheme])))
	if err == nil && proxy.Scheme == "https" {
		conn, err = handshake(ctx, conn, &tls.Config{RootCAs: c.config.RootCAs, ServerName: proxy.Hostname(), MinVersion: tls.VersionTLS12})
	}
	if err != nil {
		_, text := Explain(err)
		return nil, &failure{ReasonProxy, "cannot reach the proxy: " + text, err}
	}
	stop := context.AfterFunc(ctx, func() { _ = conn.Close() })
	err = requestTunnel(conn, target, proxy.User)
	if !stop() {
		err = ctx.Err()
	}
	if err != nil {
		_ = conn.Close()
		return nil, err
	}
	return conn, nil
}

func requestTunnel(conn net.Conn, target string, user *url.Userinfo) error {
	request := &http.Request{Method: http.MethodConnect, URL: &url.URL{Opaque: target}, Host: target, Header: http.Header{}}
	if user != nil {
		password, _ := user.Password()
		request.Header.Set("Proxy-Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte(user.Username()+":"+password)))
	}
	if err := request.Write(conn); err != nil {
		return &failure{ReasonProxy, "the proxy closed the connection", err}
	}
	// Dropping the reader loses nothing: in both HTTP and TLS the client speaks first.
	response, err := http.ReadResponse(bufio.NewReader(io.LimitReader(conn, maxHeaderBytes)), request) //nolint:bodyclose // the body is the tunnel
	if err != nil {
		return &failure{ReasonProxy, "the proxy gave no HTTP answer", err}
	}
	if response.StatusCode/100 != 2 {
		return &failure{reason: ReasonProxy, text: fmt.Sprintf("the proxy answered %d %s", response.StatusCode, http.StatusText(response.StatusCode))}
	}
	return nil
}
