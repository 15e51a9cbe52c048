package checkout

import (
	"maps"
	"slices"
	"strings"
)

// Foreign files are those that were copied in, or that set-up added. No
// snapshot reads them. They are listed apart from the record, because a path
// need not be the UTF-8 that JSON requires.
const foreignFile = "foreign"

func (c *Checkout) foreign() (map[string]bool, error) {
	data, err := c.read(foreignFile)
	paths := map[string]bool{}
	for path := range strings.FieldsFuncSeq(string(data), func(r rune) bool { return r == 0 }) {
		paths[path] = true
	}
	return paths, err
}

// addForeign adds to the foreign files, and returns them all.
func (c *Checkout) addForeign(paths []string) (map[string]bool, error) {
	all, err := c.foreign()
	if err != nil || len(paths) == 0 {
		return all, err
	}
	for _, path := range paths {
		all[path] = true
	}
	return all, c.saveForeign(slices.Sorted(maps.Keys(all)))
}

func (c *Checkout) saveForeign(paths []string) error {
	return c.write(foreignFile, []byte(strings.Join(paths, "\x00")))
}
