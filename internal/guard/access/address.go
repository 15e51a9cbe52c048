package access

import (
	"net/netip"
	"net/url"
	"strings"

	"reeve/internal/platform/hint"
)

// ParseServer reads the URL of a server. Its error names only where the URL came
// from, since one that is wrong may hold a password.
func ParseServer(source, given string) (*url.URL, error) {
	u, err := url.Parse(strings.TrimSuffix(given, "/"))
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" || *u != (url.URL{Scheme: u.Scheme, Host: u.Host}) {
		return nil, hint.With(hint.Invalidf("%s is not the URL of a server", source),
			"Give a scheme and a host with no path, such as http://127.0.0.1:7878 or https://reeve.example.com.")
	}
	return u, nil
}

// IsLoopback reports whether a host, with no port, can only be this machine.
func IsLoopback(host string) bool {
	ip, err := netip.ParseAddr(host)
	return strings.EqualFold(host, "localhost") || err == nil && ip.IsLoopback()
}

// maxPath bounds where a sign-in link may lead.
const maxPath = 2000

// IsOwnPath reports a path, with any query, that a browser can only take for one on
// the server that sent it. Browsers read a backslash as a slash, and skip white space.
func IsOwnPath(path string) bool {
	odd := func(r rune) bool { return r <= ' ' || r > '~' || r == '\\' }
	return strings.HasPrefix(path, "/") && !strings.HasPrefix(path, "//") && len(path) <= maxPath && !strings.ContainsFunc(path, odd)
}
