package secret

import (
	"cmp"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"strings"
)

// A catalog is all that a scanner looks for. It never changes.
type catalog struct {
	key   []byte
	forms []string
	// known, longest first, and shapes are filed by their first byte.
	known  [256][]string
	shapes [256][]shape
	// openings holds the first two bytes of all that a scanner must stop at.
	openings pairSet
}

func newCatalog(key []byte, forms []string) *catalog {
	slices.SortFunc(forms, func(a, b string) int { return cmp.Or(len(b)-len(a), strings.Compare(a, b)) })
	c := &catalog{key: key, forms: slices.Compact(forms)}
	for _, form := range c.forms {
		c.known[form[0]] = append(c.known[form[0]], form)
		c.openings.add(form)
	}
	for _, s := range shapes() {
		c.shapes[s.prefix[0]] = append(c.shapes[s.prefix[0]], s)
		c.openings.add(s.prefix)
	}
	c.openings.add(placeholderPrefix)
	return c
}

// placeholder is keyed, so that it is no test of a guess at a weak password.
func (c *catalog) placeholder(secret string) string {
	mac := hmac.New(sha256.New, c.key)
	mac.Write([]byte(secret))
	return placeholderPrefix + hex.EncodeToString(mac.Sum(nil)[:placeholderDigits/2])
}

// A pairSet is a set of the first two bytes of strings.
type pairSet [256][4]uint64

// add takes a string of one byte to be followed by any other.
func (p *pairSet) add(s string) {
	if len(s) == 1 {
		p[s[0]] = [4]uint64{1<<64 - 1, 1<<64 - 1, 1<<64 - 1, 1<<64 - 1}
		return
	}
	p[s[0]][s[1]/64] |= 1 << (s[1] % 64)
}

func (p *pairSet) has(a, b byte) bool { return p[a][b/64]&(1<<(b%64)) != 0 }
