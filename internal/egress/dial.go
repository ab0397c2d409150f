package egress

import (
	"cmp"
	"context"
	"crypto/tls"
	"net"
	"net/netip"
	"slices"
	"time"
)

const (
	// The longest timeout that an endpoint may have, for requests that set none.
	maxDialTime = time.Minute
	// A dial whose request was served by another connection gets this long to finish and join the pool.
	dialGrace = time.Second
	// The head start of each address over the next, as RFC 8305 suggests.
	fallbackDelay = 250 * time.Millisecond
	// Bounds the sockets that one name with many dead addresses can hold.
	maxAddresses = 6
)

func (c *Client) dialPlain(ctx context.Context, _, hostPort string) (net.Conn, error) {
	ctx, cancel := boundToRequest(ctx)
	defer cancel()
	return c.dial(ctx, hostPort, true)
}

func (c *Client) dialTLS(ctx context.Context, _, hostPort string) (net.Conn, error) {
	ctx, cancel := boundToRequest(ctx)
	defer cancel()
	conn, err := c.dial(ctx, hostPort, false)
	if err != nil {
		return nil, err
	}
	config := c.tls.Clone()
	config.ServerName, _, _ = net.SplitHostPort(hostPort)
	return handshake(ctx, conn, config)
}

func boundToRequest(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithTimeout(ctx, maxDialTime)
	request := ctx.Value(exchangeKey{}).(*exchange)
	stop := context.AfterFunc(request, func() { time.AfterFunc(dialGrace, cancel) })
	return ctx, func() { stop(); cancel() }
}

// handshake closes conn if it fails.
func handshake(ctx context.Context, conn net.Conn, config *tls.Config) (net.Conn, error) {
	secured := tls.Client(conn, config)
	if err := secured.HandshakeContext(ctx); err != nil {
		_ = conn.Close()
		return nil, explainHandshake(err)
	}
	return secured, nil
}

// dial resolves the name once and connects to the very addresses that it checked, so DNS rebinding gains nothing.
func (c *Client) dial(ctx context.Context, hostPort string, plainHTTP bool) (net.Conn, error) {
	host, port, err := net.SplitHostPort(hostPort)
	if err != nil {
		return nil, err
	}
	resolved, err := c.config.Resolver.LookupNetIP(ctx, "ip", host)
	if err != nil {
		return nil, err
	}
	var allowed []netip.Addr
	var blocked error
	for _, addr := range resolved {
		if err := c.config.CheckAddr(addr, plainHTTP); err != nil {
			blocked = cmp.Or(blocked, err)
		} else {
			allowed = append(allowed, addr.Unmap())
		}
	}
	if len(allowed) == 0 {
		return nil, cmp.Or[error](blocked, &net.DNSError{Name: host, IsNotFound: true})
	}
	return connectToFirst(ctx, shortlist(allowed), func(ctx context.Context, addr netip.Addr) (net.Conn, error) {
		target := net.JoinHostPort(addr.String(), port)
		if c.config.Proxy != nil {
			return c.tunnel(ctx, target)
		}
		return c.budget.dial(ctx, c.transport, target)
	})
}

// shortlist moves an address of the other IP version to second place, since a whole version is often unreachable.
func shortlist(addrs []netip.Addr) []netip.Addr {
	if i := slices.IndexFunc(addrs, func(addr netip.Addr) bool { return addr.Is4() != addrs[0].Is4() }); i > 1 {
		addrs[1], addrs[i] = addrs[i], addrs[1]
	}
	return addrs[:min(len(addrs), maxAddresses)]
}

// connectToFirst starts on the next address as soon as one fails or is slow, and returns the first connection.
// net.Dialer does so only across IP versions; within one, a silent address would use up the request's time.
func connectToFirst(ctx context.Context, addrs []netip.Addr, connect func(context.Context, netip.Addr) (net.Conn, error)) (net.Conn, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	returned := make(chan struct{})
	defer close(returned)
	connected, failed := make(chan net.Conn), make(chan error, len(addrs))
	try := func(addr netip.Addr) {
		conn, err := connect(ctx, addr)
		if err != nil {
			failed <- err
			return
		}
		select {
		case connected <- conn:
		case <-returned:
			_ = conn.Close()
		}
	}

	var telling error
	for started, failures := 0, 0; failures < len(addrs); {
		if started < len(addrs) {
			go try(addrs[started])
			started++
		}
		select {
		case conn := <-connected:
			return conn, nil
		case err := <-failed:
			failures++
			if telling == nil || isUnreachable(telling) { // having no route to one IP version says little
				telling = err
			}
		case <-time.After(fallbackDelay):
		}
	}
	return nil, telling
}
