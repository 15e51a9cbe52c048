package external

import (
	"context"
	"path/filepath"
	"time"

	"reeve/internal/platform/fspath"
	"reeve/internal/platform/git"
)

const (
	// snapshotTime is how long a snapshot may take. A turn goes on without one.
	snapshotTime = 20 * time.Second
	// maxListed is how many unreported changes an event names.
	maxListed = 100
)

// Files are those that an agent works on.
type Files interface {
	Snapshot(ctx context.Context) (tree string, err error)
	Changes(ctx context.Context, from, to string) ([]git.Change, error)
}

// snapshot returns "" if there is none to be had.
func (t *turn) snapshot(ctx context.Context) string {
	if t.Files == nil {
		return ""
	}
	ctx, cancel := context.WithTimeout(ctx, snapshotTime)
	defer cancel()
	tree, _ := t.Files.Snapshot(ctx) // The verdict says that nothing was compared.
	return tree
}

// verdict says what went past the gate since a snapshot.
func (t *turn) verdict(ctx context.Context, before string) Governed {
	g := Governed{Stance: t.stance, Unasked: t.calls.unasked, Undone: t.agent.cell.Undone(t.Root)}
	if before == "" {
		return g
	}
	after := t.snapshot(ctx)
	if g.Compared = after != ""; !g.Compared || after == before {
		return g
	}
	changes, err := t.Files.Changes(ctx, before, after)
	g.Compared = err == nil
	root := fspath.Real(t.Root)
	for _, c := range changes {
		if t.known.named(root, filepath.Join(root, c.Path)) {
			continue
		}
		if g.Unreported++; len(g.Paths) < maxListed {
			g.Paths = append(g.Paths, c.Path)
		}
	}
	return g
}
