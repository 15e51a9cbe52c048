package git

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"reeve/internal/platform/text"
)

// The names of the two sides of a merge, as conflict markers show them.
const (
	ourLabel   = "task"
	theirLabel = "target"
)

// A Merged is the result of a merge. Where it conflicts, the tree has markers.
type Merged struct {
	Tree      string
	Conflicts []string
}

// Merge applies to the tree onto what changed from the tree base to the tree
// work. It touches no file, and no merge driver is defined in a store.
func (s Store) Merge(ctx context.Context, base, work, onto string) (Merged, error) {
	switch {
	case base == onto || work == onto:
		return Merged{Tree: work}, nil
	case base == work:
		return Merged{Tree: onto}, nil
	}
	if err := s.stageMerge(base, work, onto); err != nil {
		return Merged{}, err
	}
	out := text.Capped{Room: maxOutput}
	err := s.bare().stream(ctx, nil, &out, "merge-tree", "--write-tree", "-z", "--name-only", "--no-messages", ourLabel, theirLabel)
	fields := records(out.Kept.String())
	switch {
	case err == nil && len(fields) == 1:
		return Merged{Tree: fields[0]}, nil
	case saidNo(err) && len(fields) > 1:
		return Merged{fields[0], fields[1:]}, nil
	case saidNo(err) && len(fields) == 1:
		// Some conflicts, such as a folder that was split in two, belong to no file.
		return Merged{fields[0], []string{"."}}, nil
	}
	if version, _ := Version(ctx); version != "" && CanMerge(version) != nil {
		return Merged{}, CanMerge(version)
	}
	return Merged{}, errors.Join(errors.New("can't merge"), err)
}

// stageMerge gives three trees a history of their own, which is how git before
// 2.40 is told the base of a merge.
func (s Store) stageMerge(base, work, onto string) error {
	nobody := Identity{"Reeve", "reeve@localhost"}.At(time.Unix(0, 0).UTC())
	root, err := s.Write(Commit{base, nil, nobody, nobody, "base"})
	if err != nil {
		return err
	}
	for label, tree := range map[string]string{ourLabel: work, theirLabel: onto} {
		side, err := s.Write(Commit{tree, []string{root}, nobody, nobody, label})
		if err != nil {
			return err
		}
		if err := os.WriteFile(s.path("refs/"+label), []byte(side+"\n"), 0o600); err != nil {
			return err
		}
	}
	return nil
}

// Marked returns those of paths that hold the markers of a Merge in tree.
func (s Store) Marked(ctx context.Context, tree string, paths []string) ([]string, error) {
	if err := checkIDs(tree); err != nil || len(paths) == 0 {
		return nil, err
	}
	markers := fmt.Sprintf("^(<{7,} %s|>{7,} %s)(:.*)?\r?$", ourLabel, theirLabel)
	found, err := s.bare().list(ctx, "grep", "-z", "-l", "-E", markers, tree)
	if saidNo(err) {
		return nil, nil
	}
	return slices.DeleteFunc(slices.Clone(paths), func(path string) bool { return !slices.Contains(found, tree+":"+path) }), err
}

// MergeBase returns the nearest commit that two others share, or "".
func (s Store) MergeBase(ctx context.Context, a, b string) (string, error) {
	switch err := checkIDs(a, b); {
	case err != nil:
		return "", err
	case s.isJustBefore(a, b):
		return a, nil
	case s.isJustBefore(b, a):
		return b, nil
	}
	base, err := s.bare().output(ctx, "merge-base", a, b)
	if saidNo(err) {
		return "", nil
	}
	return base, err
}

// Holds reports whether commit is in the history of tip. Nothing is in that of "".
func (s Store) Holds(ctx context.Context, tip, commit string) (bool, error) {
	if tip == "" {
		return false, nil
	}
	base, err := s.MergeBase(ctx, commit, tip)
	if refused(err) && saidNo(s.bare().run(ctx, "cat-file", "-e", commit)) {
		return false, nil
	}
	return base == commit, err
}

// isJustBefore answers the commonest question about history from the last few
// commits. False means that it takes git to tell.
func (s Store) isJustBefore(commit, tip string) bool {
	const few = 24
	queue := []string{tip}
	for i := 0; i < min(len(queue), few) && !slices.Contains(queue, commit); i++ {
		if c, ok := s.readLoose(queue[i]); ok {
			queue = append(queue, c.Parents...)
		}
	}
	return slices.Contains(queue, commit)
}

// Between lists the first limit commits that tip has and base lacks, the newest first.
func (s Store) Between(ctx context.Context, base, tip string, limit int) ([]string, error) {
	if c, ok := s.readLoose(tip); ok && slices.Equal(c.Parents, []string{base}) {
		return []string{tip}, nil
	}
	out, err := s.bare().output(ctx, "rev-list", "--topo-order", fmt.Sprint("--max-count=", limit), tip, "^"+base)
	return strings.Fields(out), err
}

// Covers reports whether tip's history has all of commit's, merges apart.
func (s Store) Covers(ctx context.Context, tip, commit string) (bool, error) {
	if s.isJustBefore(commit, tip) {
		return true, nil
	}
	lacking, err := s.bare().output(ctx, "rev-list", "--no-merges", "--max-count=1", commit, "^"+tip)
	return lacking == "", err
}
