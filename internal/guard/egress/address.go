package egress

import (
	"net"
	"net/netip"
	"slices"
)

// kindOf says what keeps an address from being public, or returns "".
func kindOf(address netip.Addr, own []net.Addr) string {
	address = address.WithZone("").Unmap()
	switch {
	case address.IsLoopback():
		return "a loopback address"
	case address.IsUnspecified(), within(address, "0.0.0.0/8"):
		return "an unspecified address"
	case address.IsPrivate(), within(address, "100.64.0.0/10", "fec0::/10", "64:ff9b:1::/48"):
		return "a private address"
	case address.IsLinkLocalUnicast():
		return "a link-local address"
	case address.IsMulticast():
		return "a multicast address"
	case isOwn(address, own):
		return "an address of this machine"
	}
	if inner, ok := carried(address); ok {
		return kindOf(inner, own)
	}
	// The second range holds Teredo. All public IPv6 addresses are in the last.
	if within(address, "192.0.0.0/24", "2001::/32", "198.18.0.0/15", "240.0.0.0/4") || !address.Is4() && !within(address, "2000::/3") {
		return "a reserved address"
	}
	return ""
}

// carried returns the IPv4 address that a NAT64 or 6to4 address leads to.
func carried(address netip.Addr) (netip.Addr, bool) {
	switch bytes := address.As16(); {
	case within(address, "64:ff9b::/96"):
		return netip.AddrFromSlice(bytes[12:])
	case within(address, "2002::/16"):
		return netip.AddrFromSlice(bytes[2:6])
	}
	return netip.Addr{}, false
}

func within(address netip.Addr, ranges ...string) bool {
	return slices.ContainsFunc(ranges, func(r string) bool { return netip.MustParsePrefix(r).Contains(address) })
}

func isOwn(address netip.Addr, own []net.Addr) bool {
	return slices.ContainsFunc(own, func(a net.Addr) bool {
		network, ok := a.(*net.IPNet)
		return ok && network.IP.Equal(address.AsSlice())
	})
}
