package git

import (
	"context"
	"errors"
	"io"
	"slices"

	"reeve/internal/platform/text"
)

// Beside makes a second store at dir, over the same work tree, which starts from a copy
// of this one's index. It can take snapshots and merge while this one is in use.
func (s Store) Beside(dir string) (Store, error) {
	twin, err := s.Twin(dir, s.WorkTree)
	if twin.Hidden = s.Hidden; err != nil {
		return twin, err
	}
	for _, name := range []string{"index", "clone-config"} {
		err = errors.Join(err, ignoreAbsent(copyFile(s.path(name), twin.path(name))))
	}
	return twin, err
}

// A PatchForm says what a patch holds beyond changed text and three lines around it.
type PatchForm struct {
	// Binary adds the content of binary files, and Whole all the other lines of each file.
	Binary, Whole bool
}

// WritePatch writes the diff of some paths between two trees, or of all if none is
// given, with prefix before each. With binary, it holds the content of binary files.
func (s Store) WritePatch(ctx context.Context, w io.Writer, from, to, prefix string, paths []string, form PatchForm) error {
	if err := checkIDs(from, to); err != nil {
		return err
	}
	options := []string{
		"--literal-pathspecs", "diff-tree", "-p", "-r", "--no-renames", "--no-ext-diff", "--no-textconv", "--ignore-submodules=none",
		"--src-prefix=a/" + prefix, "--dst-prefix=b/" + prefix,
	}
	if form.Binary {
		options = append(options, "--binary")
	}
	if form.Whole {
		options = append(options, "--unified=100000000")
	}
	return s.bare().stream(ctx, nil, w, slices.Concat(options, []string{from, to, "--"}, paths)...)
}

// ReadFile returns what a tree holds at a path. It reports false if that is no
// file, or is larger than limit bytes.
func (s Store) ReadFile(ctx context.Context, tree, path string, limit int) (string, bool, error) {
	if err := checkIDs(tree); err != nil {
		return "", false, err
	}
	content := text.Capped{Room: limit}
	err := s.bare().stream(ctx, nil, &content, "cat-file", "blob", tree+":"+path)
	if refused(err) {
		return "", false, nil
	}
	return content.Kept.String(), err == nil && content.Room >= 0, err
}
