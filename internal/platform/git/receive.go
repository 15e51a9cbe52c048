package git

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Receive copies a commit from the store, with as much of its history as the
// source lacks. The source has most of that on the branches given, or failing
// those under base, which the person may have pruned. Unlike a fetch, this starts no maintenance.
func (s Source) Receive(ctx context.Context, from Store, commit, base string, branches ...string) error {
	if s.shadowed {
		return nil
	}
	mirror, err := os.Readlink(from.path("objects"))
	if err != nil {
		return err
	}
	has, err := s.sharedWith(ctx, mirror, base, branches)
	if err != nil || slices.Contains(has, commit) {
		return err
	}
	revs := strings.Join(append([]string{commit}, has...), "\n^") + "\n"
	objects, err := from.bare().feed(ctx, revs, "rev-list", "--objects", "--no-object-names", "--stdin")
	if err == nil && !s.link(from, strings.Fields(objects)) {
		err = from.send(ctx, from.bare(), revs, s.git)
	}
	if err != nil {
		return err
	}
	return noteWhole(mirror, commit)
}

// sharedWith returns commits that both the source and its mirror have, with all their history.
func (s Source) sharedWith(ctx context.Context, mirror, base string, branches []string) (has []string, err error) {
	known := whole(mirror)
	for _, branch := range branches {
		if tip, err := s.Tip(ctx, branch); err != nil {
			return nil, err
		} else if slices.Contains(known, tip) {
			has = append(has, tip)
		}
	}
	if len(has) > 0 {
		return has, nil
	}
	if err = s.git.run(ctx, "rev-list", "--quiet", "--objects", base, "--not", "--branches", "--tags", "--remotes"); refused(err) {
		return nil, nil
	}
	return []string{base}, err
}

// link shares the files of a store's objects with the source. It reports false
// if it takes git: one is packed, or the repository's files are for a group.
func (s Source) link(from Store, ids []string) bool {
	if s.settings["core.sharedrepository"] != "" {
		return false
	}
	for _, id := range slices.Backward(ids) {
		to := filepath.Join(s.common, "objects", id[:2], id[2:])
		if os.MkdirAll(filepath.Dir(to), 0o777) != nil || share(from.loosePath(id), to) != nil {
			return false
		}
	}
	return true
}

// send copies the objects that revs select, one to a line, between two repositories.
func (s Store) send(ctx context.Context, from runner, revs string, to runner, options ...string) error {
	pack, err := os.Create(s.path("outgoing.pack"))
	if err != nil {
		return err
	}
	defer func() { _, _ = pack.Close(), os.Remove(pack.Name()) }()
	if err := from.stream(ctx, strings.NewReader(revs), pack, "pack-objects", "--quiet", "--revs", "--stdout", "--window=0"); err != nil {
		return err
	}
	if _, err := pack.Seek(0, 0); err != nil {
		return err
	}
	return to.stream(ctx, pack, nil, append([]string{"unpack-objects", "-q"}, options...)...)
}
