package verify

import (
	"context"
	"path"
	"slices"

	"github.com/bmatcuk/doublestar/v4"
)

func (r RunStarted) isProtected(file string) bool { return Covers(r.Protect, file) }

// Covers reports whether a glob matches a file, or a folder above it.
func Covers(globs []string, file string) bool {
	for ; file != "." && file != ".."; file = path.Dir(file) {
		if slices.ContainsFunc(globs, func(glob string) bool { return doublestar.MatchUnvalidated(path.Clean(glob), file) }) {
			return true
		}
	}
	return false
}

// protect puts the protected paths back as the base has them, in the snapshot
// and in the files, once the ledger says where the agent's versions are kept.
func (p *prover) protect(ctx context.Context, snapshot string) (string, error) {
	if len(p.Started.Protect) == 0 || !p.Started.Checkout.Private {
		return snapshot, nil
	}
	base, err := p.checkout.Given(ctx, p.base())
	if err != nil {
		return snapshot, err
	}
	_, paths, err := p.checkout.Graft(ctx, snapshot, base, p.Started.isProtected)
	if err != nil || len(paths) == 0 {
		return snapshot, err
	}
	if err := p.record(ctx, Restored{paths[:min(len(paths), maxChanges)], snapshot}); err != nil {
		return "", err
	}
	tree, _, err := p.checkout.PutBack(ctx, snapshot, base, p.Started.isProtected)
	return tree, err
}
