package checkout

import (
	"os"
	"path/filepath"
)

// Borrowed lists the folders that a private checkout reads git objects from. It
// goes by Reeve's own stores, since an agent can write the checkout's.
func (c *Checkout) Borrowed() (mirrors []string) {
	if !c.plan.Private {
		return nil
	}
	if c.parts != nil {
		for _, part := range c.parts {
			mirrors = append(mirrors, part.Borrowed()...)
		}
		return mirrors
	}
	for n, store := 0, c.store; ; n++ {
		mirror, err := os.Readlink(filepath.Join(store.Dir, "objects"))
		if err != nil {
			return mirrors
		}
		mirrors, store = append(mirrors, mirror), c.submoduleStore(n, "")
	}
}
