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

// putBackFile lists, in the same way, the paths that PutBack has ever changed.
const putBackFile = "put-back"

func (c *Checkout) foreign() (map[string]bool, error) { return c.listed(foreignFile) }

// addForeign adds to the foreign files, and returns them all.
func (c *Checkout) addForeign(paths []string) (map[string]bool, error) {
	return c.addListed(foreignFile, paths)
}

func (c *Checkout) saveForeign(paths []string) error { return c.saveListed(foreignFile, paths) }

func (c *Checkout) listed(file string) (map[string]bool, error) {
	data, err := c.read(file)
	paths := map[string]bool{}
	for path := range strings.FieldsFuncSeq(string(data), func(r rune) bool { return r == 0 }) {
		paths[path] = true
	}
	return paths, err
}

func (c *Checkout) addListed(file string, paths []string) (map[string]bool, error) {
	all, err := c.listed(file)
	if err != nil || len(paths) == 0 {
		return all, err
	}
	for _, path := range paths {
		all[path] = true
	}
	return all, c.saveListed(file, slices.Sorted(maps.Keys(all)))
}

func (c *Checkout) saveListed(file string, paths []string) error {
	return c.write(file, []byte(strings.Join(paths, "\x00")))
}
