package egress

import (
	"cmp"
	"errors"
	"net"
	"net/netip"
	"net/url"
	"strconv"
	"strings"
	"unicode/utf8"

	"golang.org/x/net/idna"
)

const maxHost = 253

// A target is a host, in its one spelling, and a port.
type target struct {
	host string
	port int
}

func (t target) String() string { return net.JoinHostPort(t.host, strconv.Itoa(t.port)) }

func targetOf(u *url.URL) (target, error) {
	host, err := normalise(u.Hostname())
	if err != nil {
		return target{}, err
	}
	usual := map[string]string{"http": "80", "https": "443", "ssh": "22"}[u.Scheme]
	port, err := strconv.ParseUint(cmp.Or(u.Port(), usual), 10, 16)
	if err != nil || port == 0 {
		return target{}, errors.New("its port is not a number from 1 to 65535")
	}
	return target{host, int(port)}, nil
}

// normalise gives a host the spelling that rules are matched against.
func normalise(host string) (string, error) {
	if len(host) > 4*maxHost {
		return "", errors.New("its name is too long")
	}
	if address, err := netip.ParseAddr(host); err == nil && address.Zone() == "" {
		return address.Unmap().String(), nil
	}
	// Real names have underscores, and hyphens in any place.
	profile := idna.New(idna.MapForLookup(), idna.BidiRule(), idna.StrictDomainName(false), idna.CheckHyphens(false))
	name, err := profile.ToASCII(host)
	name = strings.TrimSuffix(name, ".")
	if err != nil || !utf8.ValidString(host) || !isName(name) {
		return "", errors.New("it is not a valid host name")
	}
	// Some resolvers take 127.1, 0x7f000001 and 0177.0.0.1 for addresses.
	last := name[strings.LastIndexByte(name, '.')+1:]
	digits, isHex := strings.CutPrefix(last, "0x")
	if strings.Trim(last, "0123456789") == "" || isHex && strings.Trim(digits, "0123456789abcdef") == "" {
		return "", errors.New("an IPv4 address must be written as four decimal numbers")
	}
	return name, nil
}

func isName(name string) bool {
	for label := range strings.SplitSeq(name, ".") {
		if label == "" || len(label) > 63 || strings.Trim(label, "abcdefghijklmnopqrstuvwxyz0123456789-_") != "" {
			return false
		}
	}
	return len(name) <= maxHost
}
