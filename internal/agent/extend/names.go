package extend

import (
	"crypto/sha256"
	"fmt"
	"strings"
)

// maxName is the longest name that every provider takes for a tool.
const maxName = 64

// names holds the names that are taken. Rules ignore letter case, so it does too.
type names map[string]bool

// claim returns wanted, or if that is too long or taken, a name like it that
// depends on what it stands for.
func (taken names) claim(wanted, standsFor string) string {
	name := wanted
	for try := 0; name == "" || len(name) > maxName || taken[strings.ToLower(name)]; try++ {
		sum := sha256.Sum256(fmt.Append(nil, standsFor, try))
		name = fmt.Sprintf("%.*s_%x", maxName-9, wanted, sum[:4])
	}
	taken[strings.ToLower(name)] = true
	return name
}

// plain keeps the characters that every provider takes in a name, and those of also.
func plain(name, also string) string {
	return strings.Map(func(r rune) rune {
		if 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9' || r == '-' || strings.ContainsRune(also, r) {
			return r
		}
		return '_'
	}, name)
}
