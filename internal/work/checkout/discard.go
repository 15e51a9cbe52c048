package checkout

import (
	"fmt"
	"os"

	"reeve/internal/platform/fspath"
)

// Discard forgets a checkout that was planned and never made.
func (c *Checkout) Discard() error {
	if fspath.Exists(c.plan.Root) {
		return fmt.Errorf("%s has been made, and may hold work", c.plan.Root)
	}
	return os.RemoveAll(c.dir)
}
