package git

import (
	"context"
	"slices"
	"strconv"
	"strings"

	"reeve/internal/platform/text"
)

// A Rewrite is the content that a commit gives a file, and what its parents had there.
type Rewrite struct {
	Path string
	Old  []string
	// New is "" if the file is deleted or is a submodule.
	New string
}

// History lists, parents first, the newest limit commits that tips have and base
// lacks, and the files that they change. A merge changes only those that are unlike each parent's.
func (s Store) History(ctx context.Context, base string, tips []string, limit int) (commits []string, rewrites []Rewrite, err error) {
	if err := checkIDs(append([]string{base}, tips...)...); err != nil {
		return nil, nil, err
	}
	list := []string{"rev-list", "--topo-order", "--reverse", "--max-count=" + strconv.Itoa(limit), "^" + base}
	listed, err := s.bare().output(ctx, append(list, tips...)...)
	if err != nil || listed == "" {
		return nil, nil, err
	}
	raw, err := s.bare().feed(ctx, listed+"\n", "diff-tree", "-z", "-r", "-c", "--raw", "--root", "--no-renames", "--no-commit-id", "--stdin")
	for pair := range slices.Chunk(records(raw), 2) {
		// The modes of each parent and of the commit, their ids in that order, and a status.
		about := strings.Fields(strings.TrimLeft(pair[0], ":"))
		sides := len(about) / 2
		r := Rewrite{Path: pair[1]}
		for i := range sides {
			switch e := side(r.Path, about[i], about[sides+i]); {
			case e.Absent() || e.IsSubmodule():
			case i < sides-1:
				r.Old = append(r.Old, e.ID)
			default:
				r.New = e.ID
			}
		}
		rewrites = append(rewrites, r)
	}
	return strings.Fields(listed), rewrites, err
}

// Committed returns the first limit bytes of a file as HEAD has it in the repository
// at root, or nil if there is no such file or repository.
func Committed(ctx context.Context, root, path string, limit int) []byte {
	content := text.Capped{Room: limit}
	if gitDirOf(root) == "" || (runner{root, environment(redirects)}).stream(ctx, nil, &content, "cat-file", "blob", "HEAD:"+path) != nil {
		return nil
	}
	return content.Kept.Bytes()
}
