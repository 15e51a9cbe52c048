package rules

import (
	"cmp"
	"fmt"
	"net/netip"
	"strconv"
	"strings"

	"reeve/internal/platform/hint"
)

// A hostPattern is what a Net rule holds. A port of 0 is any.
type hostPattern struct {
	name string
	port int
}

// parseHostPattern also returns the canonical spelling.
func parseHostPattern(pattern string) (hostPattern, string, error) {
	name, port, err := splitHost(strings.TrimSuffix(cmp.Or(pattern, "*"), ":*"))
	if err != nil || name != "*" && !isHost(strings.TrimPrefix(name, "*.")) {
		err = fmt.Errorf("%q is not a host, with or without a port", pattern)
		return hostPattern{}, "", hint.With(err, "Write example.com, *.example.com, example.com:443 or an IP address.")
	}
	return hostPattern{name, port}, joinHost(name, port), nil
}

// matches takes a port of 0 for any: every deny catches that, and only an allow
// with no port covers it.
func (h hostPattern) matches(host string, port int, d Decision) bool {
	portFits := h.port == 0 || h.port == port || port == 0 && d != Allow
	return portFits && starred(h.name).matches(host)
}

// parseDestination reads a host, host:port or URL.
func parseDestination(s string) (host string, port int, err error) {
	scheme, address, isURL := strings.Cut(s, "://")
	if !isURL {
		scheme, address = "", s
	}
	if end := strings.IndexAny(address, "/?#"); end >= 0 {
		address = address[:end]
	}
	host, port, err = splitHost(address[strings.LastIndex(address, "@")+1:])
	if err != nil || !isHost(host) {
		return "", 0, fmt.Errorf("%q is not a host, host:port or URL", s)
	}
	switch strings.ToLower(scheme) {
	case "http":
		port = cmp.Or(port, 80)
	case "https":
		port = cmp.Or(port, 443)
	}
	return host, port, nil
}

func splitHost(s string) (host string, port int, err error) {
	colon := strings.LastIndex(s, ":")
	if colon < 0 || strings.Count(s, ":") > 1 && !strings.HasSuffix(s[:colon], "]") {
		return canonicalHost(s), 0, nil
	}
	n, err := strconv.ParseUint(s[colon+1:], 10, 16)
	if err == nil && n == 0 {
		err = strconv.ErrRange
	}
	return canonicalHost(s[:colon]), int(n), err
}

func joinHost(host string, port int) string {
	switch {
	case port == 0:
		return host
	case strings.Contains(host, ":"):
		host = "[" + host + "]"
	}
	return host + ":" + strconv.Itoa(port)
}

func canonicalHost(host string) string {
	host = strings.TrimRight(strings.ToLower(host), ".")
	if address, err := netip.ParseAddr(strings.Trim(host, "[]")); err == nil {
		return address.WithZone("").Unmap().String()
	}
	return host
}

func isHost(name string) bool {
	if _, err := netip.ParseAddr(name); err == nil {
		return true
	}
	return len(name) <= 253 && all(strings.Split(name, "."), func(label string) bool {
		return label != "" && strings.Trim(label, "abcdefghijklmnopqrstuvwxyz0123456789-_") == ""
	})
}

// IsLocal reports a host that is plainly this machine or on a private network.
func IsLocal(host string) bool {
	address, err := netip.ParseAddr(host)
	return err == nil && (!address.IsGlobalUnicast() || address.IsPrivate()) || strings.HasSuffix("."+host, ".localhost")
}
