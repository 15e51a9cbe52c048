package git

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"strings"

	"reeve/internal/platform/text"
)

// A Status says what happened to a file. A renamed file is deleted and added.
type Status string

// The statuses of a change.
const (
	Added    Status = "added"
	Modified Status = "modified"
	Deleted  Status = "deleted"
)

// A Change is one file that differs between two trees, with its counts of lines.
type Change struct {
	Path    string `json:"path"`
	Status  Status `json:"status"`
	Added   int    `json:"added"`
	Deleted int    `json:"deleted"`
	Binary  bool   `json:"binary,omitempty"`
	// Blob is git's id for the file's new content, or for the last of one that is deleted.
	Blob string `json:"-"`
}

// A Difference is what two trees hold at one path.
type Difference struct{ From, To Entry }

// Paths lists the files of a tree.
func (s Store) Paths(ctx context.Context, tree string) ([]string, error) {
	if err := checkIDs(tree); err != nil {
		return nil, err
	}
	return s.bare().list(ctx, "ls-tree", "-r", "-z", "--name-only", tree)
}

// Differences compares two trees or commits, in the order of their paths.
func (s Store) Differences(ctx context.Context, from, to string) ([]Difference, error) {
	lines, err := s.diffTree(ctx, from, to, "--raw")
	return parseDifferences(lines), err
}

func parseDifferences(lines []string) []Difference {
	var all []Difference
	for pair := range slices.Chunk(lines, 2) {
		about, path := strings.Fields(strings.TrimPrefix(pair[0], ":")), pair[1]
		all = append(all, Difference{side(path, about[0], about[2]), side(path, about[1], about[3])})
	}
	return all
}

func side(path, mode, id string) Entry {
	if mode == "000000" {
		return Entry{Path: path}
	}
	return Entry{path, mode, id}
}

// Changes compares two trees or commits, and counts the lines that differ.
func (s Store) Changes(ctx context.Context, from, to string) ([]Change, error) {
	lines, err := s.diffTree(ctx, from, to, "--raw", "--numstat")
	if err != nil {
		return nil, err
	}
	// Each file has two records in the first format, and then one in the second.
	raw := 0
	for raw < len(lines) && strings.HasPrefix(lines[raw], ":") {
		raw += 2
	}
	differences, lines := parseDifferences(lines[:raw]), lines[raw:]
	counts := make(map[string]Change, len(lines))
	for _, line := range lines {
		parts := strings.SplitN(line, "\t", 3)
		added, _ := strconv.Atoi(parts[0])
		deleted, _ := strconv.Atoi(parts[1])
		counts[parts[2]] = Change{Added: added, Deleted: deleted, Binary: parts[0] == "-"}
	}
	changes := make([]Change, len(differences))
	for i, d := range differences {
		changes[i] = counts[d.To.Path]
		changes[i].Path, changes[i].Status, changes[i].Blob = d.To.Path, d.status(), cmp.Or(d.To.ID, d.From.ID)
	}
	return changes, nil
}

func (d Difference) status() Status {
	switch {
	case d.From.Absent():
		return Added
	case d.To.Absent():
		return Deleted
	}
	return Modified
}

// Patch returns the first limit bytes of the diff of some paths between two trees,
// with prefix before each path.
func (s Store) Patch(ctx context.Context, from, to, prefix string, paths []string, limit int) (string, error) {
	if err := checkIDs(from, to); err != nil {
		return "", err
	}
	patch := text.Capped{Room: limit}
	args := append([]string{
		"--literal-pathspecs", "diff-tree", "-p", "-r", "--no-ext-diff", "--no-textconv",
		"--src-prefix=a/" + prefix, "--dst-prefix=b/" + prefix, from, to, "--",
	}, paths...)
	err := s.bare().stream(ctx, nil, &patch, args...)
	return patch.Kept.String(), err
}

func (s Store) diffTree(ctx context.Context, from, to string, formats ...string) ([]string, error) {
	if err := checkIDs(from, to); err != nil || from == to {
		return nil, err
	}
	return s.bare().list(ctx, slices.Concat([]string{"diff-tree", "-z", "-r", "--no-renames", "--ignore-submodules=none"}, formats, []string{from, to})...)
}
