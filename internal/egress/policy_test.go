package egress

import (
	"errors"
	"net/netip"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestCheckAddrKnowsWhatIsPublic(t *testing.T) {
	const public = `1.1.1.1 9.255.255.255 11.0.0.0 100.63.255.255 100.128.0.0 168.63.129.17 172.15.255.255 172.32.0.0
		192.0.1.1 198.17.255.255 198.20.0.0 223.255.255.255 2001:200::1 2606:4700::1111 2a00:1450::1
		::ffff:1.1.1.1 64:ff9b::1.1.1.1 2606:4700::200:5efe:1.1.1.1`
	const notPublic = `0.0.0.0 0.1.2.3 10.0.0.0 10.255.255.255 100.64.0.0 100.100.100.200 100.127.255.255 127.0.0.1
		127.255.255.255 168.63.129.16 169.254.169.254 169.254.170.2 172.16.0.0 172.31.255.255 192.0.0.192 192.0.2.1
		192.31.196.1 192.52.193.1 192.88.99.1 192.168.0.1 192.175.48.1 198.18.0.0 198.19.255.255 198.51.100.1
		203.0.113.1 224.0.0.1 239.255.255.255 240.0.0.1 255.255.255.255
		:: ::1 ::1%lo 100::1 fc00::1 fd00:ec2::254 fd20:ce::254 fe80::1 fe80::1%eth0 fec0::1 ff02::1 ff0e::1 2001:2::1
		2001:10::1 2001:db8::1 2001:db8::1%eth0 2620:4f:8000::1 3ffe::1 3fff::1 5f00::1 64:ff9b:1::1.1.1.1
		::ffff:127.0.0.1 ::1.1.1.1 2002:101:101::1 2001:0:101:101::1`
	for text := range strings.FieldsSeq(public) {
		if err := (Policy{}).CheckAddr(netip.MustParseAddr(text), false); err != nil {
			t.Errorf("%s: %v", text, err)
		}
	}
	for text := range strings.FieldsSeq(notPublic) {
		if err := (Policy{AllowHTTP: true}).CheckAddr(netip.MustParseAddr(text), false); !errors.As(err, new(*BlockedError)) {
			t.Errorf("%s: got %v, want it blocked", text, err)
		}
	}
	if (Policy{}).CheckAddr(netip.Addr{}, false) == nil {
		t.Error("the zero address is allowed")
	}
}

func TestCheckAddrFollowsTheSettings(t *testing.T) {
	office := Policy{AllowNetworks: []netip.Prefix{netip.MustParsePrefix("10.1.0.0/16")}}
	for _, c := range []struct {
		policy      Policy
		addr, needs string
	}{
		{office, "10.1.2.3", ""},
		{office, "::ffff:10.1.2.3", ""},
		{office, "64:ff9b::10.1.2.3", "FERRY_ALLOW_NETWORKS"},
		{office, "10.2.0.1", "FERRY_ALLOW_NETWORKS"},
		{office, "1.1.1.1", "FERRY_ALLOW_HTTP"},
		{Policy{AllowHTTP: true}, "1.1.1.1", ""},
		{Policy{AllowHTTP: true}, "10.1.2.3", "FERRY_ALLOW_NETWORKS"},
	} {
		err := c.policy.CheckAddr(netip.MustParseAddr(c.addr), true)
		if (err == nil) != (c.needs == "") || err != nil && !strings.Contains(err.Error(), c.needs) {
			t.Errorf("%+v gave %v", c, err)
		}
	}
}

func TestNoSpellingHidesAPrivateAddress(t *testing.T) {
	private := []string{"0.0.0.0/8", "10.0.0.0/8", "100.64.0.0/10", "127.0.0.0/8", "169.254.0.0/16", "172.16.0.0/12", "192.168.0.0/16", "224.0.0.0/3"}
	// Each form is an IPv6 address, and the offset at which it carries an IPv4 one.
	forms := map[string]int{
		"::ffff:0:0": 12, "::": 12, "::ffff:0:0:0": 12, "64:ff9b::": 12, "64:ff9b:1::": 12, "2002::1": 2,
		"2001::1": 4, "2606:4700::5efe:0:0": 12, "2606:4700::200:5efe:0:0": 12,
	}
	rapid.Check(t, func(t *rapid.T) {
		network := netip.MustParsePrefix(rapid.SampledFrom(private).Draw(t, "network"))
		v4, host := network.Addr().As4(), rapid.Uint32().Draw(t, "host")>>network.Bits()
		for i := range v4 {
			v4[i] |= byte(host >> (24 - 8*i))
		}
		spellings := []netip.Addr{netip.AddrFrom4(v4)}
		for form, offset := range forms {
			v6 := netip.MustParseAddr(form).As16()
			copy(v6[offset:], v4[:])
			spellings = append(spellings, netip.AddrFrom16(v6), netip.AddrFrom16(v6).WithZone("eth0"))
		}
		for _, addr := range spellings {
			if (Policy{AllowHTTP: true}).CheckAddr(addr, false) == nil {
				t.Fatalf("%s is allowed", addr)
			}
		}
	})
}
