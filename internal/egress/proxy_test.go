package egress

import (
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"testing"
)

// proxyTo starts a proxy that wants a password, and tunnels only to the target's IP address and port.
func proxyTo(t *testing.T, config *tls.Config, target *receiver) (*receiver, *url.URL) {
	address := target.Listener.Addr().String()
	proxy := receive(t, config, func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Proxy-Authorization") != "Basic ZmVycnk6aHVudGVyMg==" {
			w.WriteHeader(http.StatusProxyAuthRequired)
			return
		}
		if r.Method != http.MethodConnect || r.RequestURI != address {
			w.WriteHeader(http.StatusForbidden)
			return
		}
		upstream, err := net.Dial("tcp", address)
		if err != nil {
			w.WriteHeader(http.StatusBadGateway)
			return
		}
		defer upstream.Close()
		conn, _, _ := http.NewResponseController(w).Hijack()
		defer conn.Close()
		fmt.Fprint(conn, "HTTP/1.1 200 OK\r\n\r\n")
		go func() { _, _ = io.Copy(conn, upstream) }()
		_, _ = io.Copy(upstream, conn)
	})
	u, err := ParseProxyURL(proxy.named("ferry:hunter2@127.0.0.1"))
	must(t, err)
	return proxy, u
}

func TestProxyGetsTheCheckedAddressAndTheTargetItsName(t *testing.T) {
	secure, roots := identity(t, nextYear)
	names := resolveTo(t, "127.0.0.1")
	for _, proxyConfig := range []*tls.Config{nil, secure} {
		for want, targetConfig := range map[string]*tls.Config{"hooks.test[]": nil, "hooks.test[] hooks.test HTTP/2.0": secure} {
			target := receive(t, targetConfig, func(w http.ResponseWriter, r *http.Request) {
				host, _, _ := net.SplitHostPort(r.Host)
				fmt.Fprint(w, host, r.Header["Proxy-Authorization"])
				if r.TLS != nil {
					fmt.Fprint(w, " ", r.TLS.ServerName, " ", r.Proto)
				}
			})
			proxy, proxyURL := proxyTo(t, proxyConfig, target)
			config := Config{RootCAs: roots, Proxy: proxyURL, Resolver: names}
			expectFailure(t, client(t, config), target.named("hooks.test"), ReasonBlocked, "FERRY_ALLOW_NETWORKS")
			config.Policy = loopback
			expectAnswer(t, client(t, config), target.named("hooks.test"), want)
			if got := proxy.connections.Load(); got != 1 {
				t.Errorf("the proxy saw %d connections, want only the allowed one", got)
			}
		}
	}
}

func TestProxyFailures(t *testing.T) {
	target := receive(t, nil, echo)
	proxy, _ := proxyTo(t, nil, target)
	for address, want := range map[string]string{
		proxy.Listener.Addr().String():       "the proxy answered 407 Proxy Authentication Required",
		serveTCP(t, answerWith("hello\r\n")): "the proxy gave no HTTP answer",
		closedAddress(t, "127.0.0.1:0"):      "cannot reach the proxy: connection refused",
	} {
		proxyURL := &url.URL{Scheme: "http", User: url.UserPassword("stranger", "hunter2"), Host: address}
		expectFailure(t, client(t, Config{Policy: loopback, Proxy: proxyURL}), target.URL, ReasonProxy, want)
	}
	if target.connections.Load() != 0 {
		t.Error("a request went round the proxy")
	}
	for _, raw := range []string{"socks5://a:hunter2@proxy.test", "http://a:hunter2@", "http://a:hunter2@proxy.test:x"} {
		if _, err := ParseProxyURL(raw); err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s gave %v", raw, err)
		}
	}
}

func TestAProxyThatResolvesGetsTheNameOnlyOnceItIsChecked(t *testing.T) {
	asked := make(chan string, 10)
	proxy := receive(t, nil, func(w http.ResponseWriter, r *http.Request) {
		asked <- r.Method + " " + r.RequestURI + " " + r.UserAgent()
		w.Header().Set("X-Smokescreen-Error", "no rule allows this host")
		w.WriteHeader(http.StatusProxyAuthRequired)
	})
	resolvingTo := func(addrs ...string) *Client {
		proxyURL, err := ParseProxyURL(" " + proxy.URL + "\n")
		must(t, err)
		return client(t, Config{
			AllowNetworks: []netip.Prefix{netip.MustParsePrefix("127.0.0.1/32")}, Resolver: resolveTo(t, addrs...),
			Proxy: proxyURL, ProxyResolves: true, UserAgent: "Acme/1",
		})
	}
	expectFailure(t, resolvingTo("127.0.0.2"), "https://hooks.test", ReasonBlocked, "127.0.0.2 is not a public address")
	expectFailure(t, resolvingTo("127.0.0.1"), "https://hooks.test", ReasonProxy, "407 Proxy Authentication Required: no rule allows this host")
	if got := <-asked; got != "CONNECT hooks.test:443 Acme/1" || len(asked) > 0 {
		t.Errorf("the proxy was asked %q, and %d more", got, len(asked))
	}
}

func TestAnUnknownProxysRefusalIsNotTheReceivers(t *testing.T) {
	proxy, proxyURL := proxyTo(t, nil, receive(t, nil, echo))
	other := receive(t, nil, echo)
	expectFailure(t, client(t, Config{Policy: loopback, Proxy: proxyURL}), other.URL, ReasonProxy, "the proxy answered 403 Forbidden")
	if proxy.connections.Load() != 2 || other.connections.Load() != 0 {
		t.Error("want a tunnel and a plain request to be tried, and both refused")
	}
}
