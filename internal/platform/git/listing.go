package git

import (
	"context"
	"fmt"
	"path"
	"strconv"
	"strings"

	"reeve/internal/platform/text"
)

// A Listed is one name in a tree.
type Listed struct {
	Name, Mode, ID string
	// Size is 0 for all but a blob.
	Size int64
}

// List returns what a tree holds at a path: nothing or one entry, or with a final
// slash the entries of that folder. The empty path is the top folder.
func (s Store) List(ctx context.Context, tree, at string) (all []Listed, err error) {
	if err := checkIDs(tree); err != nil {
		return nil, err
	}
	args := []string{"--literal-pathspecs", "ls-tree", "-z", "--long", "--full-tree", tree}
	if at != "" {
		args = append(args, "--", at)
	}
	lines, err := s.bare().list(ctx, args...)
	for _, line := range lines {
		about, name, _ := strings.Cut(line, "\t")
		words := strings.Fields(about)
		if len(words) != 4 {
			return nil, fmt.Errorf("git ls-tree printed %.100q", line)
		}
		size, _ := strconv.ParseInt(words[3], 10, 64) // It is "-" for a folder.
		all = append(all, Listed{path.Base(name), words[0], words[2], size})
	}
	return all, err
}

// BlobStart returns up to limit bytes of a blob.
func (s Store) BlobStart(ctx context.Context, id string, limit int) ([]byte, error) {
	if err := checkIDs(id); err != nil {
		return nil, err
	}
	content := text.Capped{Room: limit}
	err := s.bare().stream(ctx, nil, &content, "cat-file", "blob", id)
	return content.Kept.Bytes(), err
}
