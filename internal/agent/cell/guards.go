package cell

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"sync"
	"time"

	"reeve/internal/platform/fspath"
	"reeve/internal/platform/hint"
	"reeve/internal/platform/text"
)

// watchEvery is about how long an agent can run with a guard gone.
const watchEvery = 50 * time.Millisecond

// ErrUnguarded is why an agent can't run on in the sandbox that it has.
var ErrUnguarded = errors.New("was changed from outside the sandbox, which takes its guard off")

// watchGuards kills the tree as soon as a path that it must not touch lies open to it.
func (c *Cell) watchGuards() (end func()) {
	ctx, stop := context.WithCancel(context.Background())
	var watching sync.WaitGroup
	watching.Go(func() {
		tick := time.NewTicker(watchEvery)
		defer tick.Stop()
		for {
			select {
			case <-ctx.Done():
				return
			case <-tick.C:
			}
			if path := c.Exposed(); path != "" {
				c.exposed.Store(&path)
				// A frozen tree gets no time to end by itself. One that outlasts this dies with its supervisor.
				_, _ = c.box.Freeze(), c.box.Close()
				return
			}
		}
	})
	return func() {
		stop()
		watching.Wait()
	}
}

// Unguarded returns an ErrUnguarded if the tree was ended for that.
func (c *Cell) Unguarded() error {
	path := c.exposed.Load()
	if path == nil {
		return nil
	}
	return hint.With(fmt.Errorf("the agent was stopped: %s %w", text.Line(*path), ErrUnguarded),
		"Its work so far is kept. Go on with the session, which starts it in a new sandbox.")
}

// Undone returns the guarded paths whose change was undone since the last call, those
// in root from there. It is up to date once the tree is frozen or ended.
func (c *Cell) Undone(root string) []string {
	paths, root := c.TakeUndone(), fspath.Real(root)
	for i, path := range paths {
		if short, err := filepath.Rel(root, path); err == nil && filepath.IsLocal(short) {
			path = short
		}
		paths[i] = text.Line(path)
	}
	return paths
}
