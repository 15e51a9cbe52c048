package git

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"reeve/internal/platform/fspath"
	"reeve/internal/platform/text"
)

// Log lists the newest limit commits of a commit's history, itself first.
func (s Source) Log(ctx context.Context, commit string, limit int) ([]string, error) {
	if err := checkIDs(commit); err != nil {
		return nil, err
	}
	ids, err := s.asStored().output(ctx, "rev-list", "--date-order", fmt.Sprint("--max-count=", limit), commit)
	return strings.Fields(ids), err
}

// Read returns one of the source's commits.
func (s Source) Read(ctx context.Context, id string) (Commit, error) {
	if err := checkIDs(id); err != nil {
		return Commit{}, err
	}
	body, err := s.asStored().output(ctx, "cat-file", "commit", id)
	return parseCommit(body + "\n"), err
}

// ChangedPaths lists the files that differ between two commits.
func (s Source) ChangedPaths(ctx context.Context, from, to string) ([]string, error) {
	if err := checkIDs(from, to); err != nil {
		return nil, err
	}
	return s.asStored().list(ctx, "diff-tree", "-z", "-r", "--no-renames", "--ignore-submodules=none", "--name-only", from, to)
}

// Patch returns the first limit bytes of the diff of some paths between two commits, in the form that Store.Apply takes.
func (s Source) Patch(ctx context.Context, from, to string, paths []string, limit int) (string, error) {
	if err := checkIDs(from, to); err != nil {
		return "", err
	}
	patch := text.Capped{Room: limit}
	err := s.asStored().stream(ctx, nil, &patch, append([]string{
		"--literal-pathspecs", "diff-tree", "-p", "-r", "--binary", "--no-renames", "--no-ext-diff", "--no-textconv", "--ignore-submodules=none",
		"--src-prefix=a/", "--dst-prefix=b/", from, to, "--",
	}, paths...)...)
	return patch.Kept.String(), err
}

// asStored runs git with no object standing in for another.
func (s Source) asStored() runner { return s.git.with("GIT_NO_REPLACE_OBJECTS=1") }

// Excerpt makes a new repository at dir, whose one branch is at commit and has its newest
// depth commits. It has no other object but that commit's LFS files, none checked out, and no path that leads to the source.
func (s Source) Excerpt(ctx context.Context, dir, commit string, depth int) error {
	if err := errors.Join(checkIDs(commit), os.MkdirAll(dir, 0o700)); err != nil {
		return err
	}
	commits, cut, err := s.newest(ctx, commit, depth)
	if err != nil {
		return err
	}
	objects, err := s.asStored().feed(ctx, strings.Join(commits, "\n")+"\n", "rev-list", "--objects", "--no-walk", "--stdin")
	if err != nil {
		return err
	}
	isGits := func(name string) bool { return strings.HasPrefix(name, "GIT_") }
	there := runner{dir, environment(isGits)}.with("HOME="+os.DevNull, "XDG_CONFIG_HOME="+os.DevNull, "GIT_CONFIG_NOSYSTEM=1")
	if err := there.run(ctx, "init", "--template=", "--initial-branch=main", "--object-format="+s.format); err != nil {
		return err
	}
	if err := os.WriteFile(filepath.Join(dir, ".git", "shallow"), []byte(strings.Join(cut, "\n")+"\n"), 0o600); err != nil {
		return err
	}
	pack, err := os.Create(filepath.Join(dir, ".git", "incoming.pack"))
	if err != nil {
		return err
	}
	defer func() { _, _ = pack.Close(), os.Remove(pack.Name()) }()
	if err := s.asStored().stream(ctx, strings.NewReader(objects+"\n"), pack, "pack-objects", "--quiet", "--stdout"); err != nil {
		return err
	}
	if _, err := pack.Seek(0, io.SeekStart); err != nil {
		return err
	}
	if err := there.stream(ctx, pack, nil, "index-pack", "--stdin"); err != nil {
		return err
	}
	if err := s.lendLFSOf(ctx, dir, commit); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(dir, ".git", "refs", "heads", "main"), []byte(commit+"\n"), 0o600)
}

// A Submodule is a commit that a tree names, and the person's copy of its repository.
type Submodule struct {
	Source
	Path, Commit string
}

// Submodules lists those of a commit, and theirs in turn, as far as the person's copies have them.
func (s Source) Submodules(ctx context.Context, commit string) (all []Submodule, err error) {
	if err := checkIDs(commit); err != nil {
		return nil, err
	}
	lines, err := s.asStored().list(ctx, "ls-tree", "-z", "-r", "-d", "--full-tree", commit)
	if err != nil {
		return nil, err
	}
	for _, line := range lines {
		about, path, _ := strings.Cut(line, "\t")
		id, isSubmodule := strings.CutPrefix(about, "160000 commit ")
		theirs := filepath.Join(s.root, path)
		if !isSubmodule || !filepath.IsLocal(path) || gitDirOf(theirs) == "" {
			continue
		}
		sub := Submodule{Path: path}
		if sub.Source, err = OpenSource(ctx, theirs); err != nil {
			return nil, err
		}
		if sub.Commit, err = sub.Resolve(ctx, id); err != nil {
			return nil, err
		} else if sub.Commit == "" {
			continue
		}
		nested, err := sub.Submodules(ctx, id)
		if err != nil {
			return nil, err
		}
		all = append(all, sub)
		for _, n := range nested {
			all = append(all, Submodule{n.Source, filepath.Join(path, n.Path), n.Commit})
		}
	}
	return all, nil
}

// newest returns the newest commits of a history, and those of them at which it is cut off.
func (s Source) newest(ctx context.Context, commit string, depth int) (commits, cut []string, err error) {
	out, err := s.asStored().output(ctx, "rev-list", "--date-order", "--parents", fmt.Sprint("--max-count=", depth), commit)
	parents := map[string][]string{}
	for line := range strings.Lines(out) {
		ids := strings.Fields(line)
		commits, parents[ids[0]] = append(commits, ids[0]), ids[1:]
	}
	for _, id := range commits {
		// The end of a history that is itself shallow shows no parents.
		if len(parents[id]) == 0 || slices.ContainsFunc(parents[id], func(parent string) bool { return !slices.Contains(commits, parent) }) {
			cut = append(cut, id)
		}
	}
	return commits, cut, err
}

// Places lists the folders of this machine that the source knows to hold its history or its
// files: its own, its other worktrees, those it borrows objects from, and its remotes.
func (s Source) Places(ctx context.Context) ([]string, error) {
	places := []string{s.root, cmp.Or(s.common, s.root)}
	worktrees, err := s.git.output(ctx, "worktree", "list", "--porcelain")
	for line := range strings.SplitSeq(worktrees, "\n") {
		if path, ok := strings.CutPrefix(line, "worktree "); ok {
			places = append(places, path)
		}
	}
	objects := filepath.Join(s.common, "objects")
	for line := range strings.FieldsFuncSeq(readText(filepath.Join(objects, "info", "alternates")), func(r rune) bool { return r == '\n' }) {
		lender := filepath.Dir(resolve(objects, line))
		places = append(places, strings.TrimSuffix(lender, "/.git"))
	}
	for key, url := range s.settings {
		if strings.HasPrefix(key, "remote.") && strings.HasSuffix(key, ".url") && url != "" {
			places = append(places, strings.TrimSuffix(resolve(s.root, strings.TrimPrefix(url, "file://")), "/.git"))
		}
	}
	places = slices.DeleteFunc(places, func(path string) bool { return !fspath.IsDir(path) })
	for i, path := range places {
		places[i] = fspath.Real(path)
	}
	return slices.Compact(slices.Sorted(slices.Values(places))), err
}

// ErrPatch matches the error of a patch that git has read and turned down.
var ErrPatch = errors.New("does not apply")

// Apply returns a tree or commit with a patch applied to it. It touches no file.
func (s Store) Apply(ctx context.Context, tree, patch string) (string, error) {
	if err := errors.Join(checkIDs(tree), s.Unlock(), removeIfThere(s.path(scratchIndex))); err != nil {
		return "", err
	}
	git := s.bare().with("GIT_INDEX_FILE="+s.path(scratchIndex), "GIT_WORK_TREE="+s.Dir)
	if err := git.run(ctx, "read-tree", tree); err != nil {
		return "", err
	}
	if patch != "" {
		// Data sets often lose a patch's last newline.
		_, err := git.feed(ctx, strings.TrimSuffix(patch, "\n")+"\n\n", "apply", "--cached", "--whitespace=nowarn", "-")
		if refused(err) {
			return "", fmt.Errorf("%w: %w", ErrPatch, err)
		} else if err != nil {
			return "", err
		}
	}
	return git.output(ctx, "write-tree", "--missing-ok")
}

// WithFile returns a tree or commit with a file's content set in it.
func (s Store) WithFile(ctx context.Context, tree, path, content string) (string, error) {
	blob, err := s.bare().feed(ctx, content, "hash-object", "-w", "--no-filters", "--stdin")
	if err != nil {
		return "", err
	}
	return s.Graft(ctx, tree, []Entry{{path, "100644", blob}})
}
