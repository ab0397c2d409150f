package egress

import (
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"

	"golang.org/x/net/idna"
)

const maxURLBytes = 2048

var (
	errURLTooLong = fmt.Errorf("the URL is above the limit of %d bytes", maxURLBytes)
	errBadHost    = errors.New("the URL's host is not a valid name or IP address")

	// Looser than idna.Lookup, because real hosts have underscores and doubled hyphens.
	hostProfile = idna.New(idna.MapForLookup(), idna.BidiRule(), idna.StrictDomainName(false), idna.CheckHyphens(false))
	hostName    = regexp.MustCompile(`^([a-z0-9_-]+\.)*[a-z0-9_-]+\.?$`)
	// Resolvers disagree on hosts such as 2130706433, 0x7f.1 and 010.0.0.1, so none of these is accepted.
	endsInNumber = regexp.MustCompile(`(^|\.)([0-9]+|0x[0-9a-f]*)\.?$`)
)

// ParseURL is the package's [ParseURL], and also refuses a target that the policy is sure to block.
// It looks up no names: those are checked when they are dialled.
func (p Policy) ParseURL(raw string) (*url.URL, error) {
	u, err := ParseURL(raw)
	if err != nil {
		return nil, err
	}
	if err := p.checkHost(u.Hostname(), u.Scheme == "http"); err != nil {
		return nil, err
	}
	return u, nil
}

func (p Policy) checkHost(host string, plainHTTP bool) error {
	if addr, err := netip.ParseAddr(host); err == nil {
		return p.CheckAddr(addr, plainHTTP)
	}
	if strings.HasSuffix("."+strings.TrimSuffix(host, "."), ".localhost") && p.CheckAddr(netip.IPv6Loopback(), plainHTTP) != nil {
		return p.CheckAddr(netip.AddrFrom4([4]byte{127, 0, 0, 1}), plainHTTP)
	}
	if plainHTTP && !p.AllowHTTP && len(p.AllowNetworks) == 0 {
		return &BlockedError{PlainHTTP: true}
	}
	return nil
}

// ParseURL checks the form of an http or https URL and applies no policy. The result is plain ASCII with no
// fragment, and parsing it again changes nothing. Errors never quote the URL, which may hold a token.
func ParseURL(raw string) (*url.URL, error) {
	raw, _, _ = strings.Cut(strings.TrimSpace(raw), "#")
	if len(raw) > maxURLBytes {
		return nil, errURLTooLong
	}
	u, err := url.Parse(raw)
	switch {
	case err != nil || !utf8.ValidString(raw):
		return nil, errors.New("the URL is malformed: check its host, port and % escapes")
	case u.Scheme != "https" && u.Scheme != "http" || u.Opaque != "":
		return nil, errors.New("the URL must start with https:// or http://")
	case u.User != nil:
		return nil, errors.New("the URL must not hold a user or password: send them in a custom Authorization header")
	}
	host, err := normalHost(u)
	if err != nil {
		return nil, err
	}
	if u.Port() != "" {
		port, err := strconv.ParseUint(u.Port(), 10, 16)
		if err != nil || port == 0 {
			return nil, errors.New("the URL's port must be between 1 and 65535")
		}
		host += ":" + strconv.FormatUint(port, 10)
	}
	u.Host, u.RawQuery = host, escapeQuery(u.RawQuery)
	if len(u.String()) > maxURLBytes {
		return nil, errURLTooLong
	}
	return u, nil
}

func normalHost(u *url.URL) (string, error) {
	if strings.HasPrefix(u.Host, "[") {
		addr, err := netip.ParseAddr(u.Hostname())
		if err != nil || !addr.Is6() || addr.Zone() != "" {
			return "", errBadHost
		}
		return "[" + addr.String() + "]", nil
	}
	host, err := hostProfile.ToASCII(u.Hostname())
	if err != nil || !utf8.ValidString(u.Host) || !hostName.MatchString(host) || !fitsDNS(host) {
		return "", errBadHost
	}
	if endsInNumber.MatchString(host) {
		if _, err := netip.ParseAddr(host); err != nil {
			return "", errors.New("an IPv4 address must be written as four decimal numbers with no leading zeros")
		}
	}
	return host, nil
}

func fitsDNS(host string) bool {
	for label := range strings.SplitSeq(host, ".") {
		if len(label) > 63 {
			return false
		}
	}
	return len(strings.TrimSuffix(host, ".")) <= 253
}

// escapeQuery escapes only what cannot go in a request line. net/url sends a query exactly as it was typed.
func escapeQuery(query string) string {
	var escaped strings.Builder
	for _, b := range []byte(query) {
		if b <= ' ' || b > '~' {
			fmt.Fprintf(&escaped, "%%%02X", b)
		} else {
			escaped.WriteByte(b)
		}
	}
	return escaped.String()
}
