package egress

import (
	"context"
	"errors"
	"io"
	"net"
	"net/netip"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

func TestGuardAppliesWhenDialling(t *testing.T) {
	config, roots := identity(t, nextYear)
	c := client(t, Config{AllowHTTP: true, RootCAs: roots, Resolver: resolveTo(t, "127.0.0.1")})
	for _, server := range []*receiver{receive(t, nil, echo), receive(t, config, echo)} {
		expectFailure(t, c, server.URL, ReasonBlocked, "FERRY_ALLOW_NETWORKS")
		expectFailure(t, c, server.named("hooks.test"), ReasonBlocked, "127.0.0.1 is not a public address")
		if server.connections.Load() != 0 {
			t.Error("a blocked server was dialled")
		}
	}
}

func TestNameIsResolvedOncePerConnection(t *testing.T) {
	var lookups atomic.Int64
	counting := resolver(t, func() []string { lookups.Add(1); return []string{"127.0.0.1"} })
	expectAnswer(t, client(t, Config{Policy: loopback, Resolver: counting}), receive(t, nil, echo).named("hooks.test"), payload)
	if got := lookups.Load(); got != 1 {
		t.Errorf("%d look-ups: a second one could answer with an unchecked address", got)
	}
}

func TestFallsBackFromARefusingAddress(t *testing.T) {
	server := receive(t, nil, echo)
	_, port, _ := net.SplitHostPort(server.Listener.Addr().String())
	closedAddress(t, "127.0.0.2:"+port)
	for _, addrs := range [][]string{{"127.0.0.2", "127.0.0.1"}, {"127.0.0.1", "127.0.0.2"}} {
		expectAnswer(t, client(t, Config{Policy: loopback, Resolver: resolveTo(t, addrs...)}), server.named("hooks.test"), payload)
	}
}

func TestFallsBackFromASilentAddress(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		silent, live := netip.MustParseAddr("127.0.0.2"), netip.MustParseAddr("127.0.0.1")
		winner, _ := net.Pipe()
		loser, loserPeer := net.Pipe()
		start := time.Now()
		conn, err := connectToFirst(t.Context(), []netip.Addr{silent, live}, func(ctx context.Context, addr netip.Addr) (net.Conn, error) {
			if addr == live {
				return winner, nil
			}
			<-ctx.Done()
			return loser, nil
		})
		if conn != winner || time.Since(start) != fallbackDelay {
			t.Errorf("got %v, %v after %v", conn, err, time.Since(start))
		}
		if _, err := loserPeer.Read(make([]byte, 1)); !errors.Is(err, io.EOF) {
			t.Errorf("the late connection was not closed: %v", err)
		}
	})
}

func TestShortlistKeepsBothIPVersions(t *testing.T) {
	v4 := netip.MustParseAddr("127.0.0.1")
	got := shortlist(append(slices.Repeat([]netip.Addr{netip.IPv6Loopback()}, 20), v4))
	if len(got) != maxAddresses || got[1] != v4 {
		t.Errorf("got %v", got)
	}
}

func TestStalledHandshakeEndsWithItsRequest(t *testing.T) {
	t.Parallel()
	closed := make(chan struct{})
	address := serveTCP(t, func(conn *net.TCPConn) { _, _ = io.Copy(io.Discard, conn); close(closed) })
	ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
	defer cancel()
	_, err := post(ctx, client(t, Config{Policy: loopback}), "https://"+address)
	if reason, _ := Explain(err); reason != ReasonTimeout {
		t.Errorf("got %s from %v", reason, err)
	}
	select {
	case <-closed:
	case <-time.After(maxDialTime / 2):
		t.Error("the socket outlived its request")
	}
}
