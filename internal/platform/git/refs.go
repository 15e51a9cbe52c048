package git

import (
	"cmp"
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Refs that are kept as files are read without starting git, in git's own
// order: the loose ones first, since packing removes them last.

// Tip returns the commit that a branch is at, or "" if there is no such branch.
func (s Source) Tip(ctx context.Context, branch string) (string, error) {
	return s.ref(ctx, "refs/heads/"+branch)
}

// Fetched returns the commit that a remote's branch, such as origin/main, was last seen at, or "".
func (s Source) Fetched(ctx context.Context, branch string) (string, error) {
	return s.ref(ctx, "refs/remotes/"+branch)
}

// ref reads a ref as git's files have it, and leaves any other kind to git.
func (s Source) ref(ctx context.Context, ref string) (string, error) {
	if !isRefName(ref) {
		return "", nil
	}
	if id := readRef(s.common, ref); s.hasRefFiles() && (id == "" || isID(id)) {
		return id, nil
	}
	return s.Resolve(ctx, ref)
}

func (s Source) hasRefFiles() bool {
	return cmp.Or(s.settings["extensions.refstorage"], "files") == "files"
}

// readRef returns what a git directory's files hold for a ref, or "".
func readRef(gitDir, ref string) string {
	if loose := readText(filepath.Join(gitDir, ref)); loose != "" {
		return loose
	}
	before, _, found := strings.Cut(readText(filepath.Join(gitDir, "packed-refs"))+"\n", " "+ref+"\n")
	if !found {
		return ""
	}
	return before[strings.LastIndexByte(before, '\n')+1:]
}

// isRefName rules out what git would read as a path or an expression.
func isRefName(ref string) bool {
	return filepath.Clean(ref) == ref && !strings.Contains(ref, "..") && !strings.Contains(ref, "@{") &&
		!strings.HasSuffix(ref, ".lock") && !strings.ContainsAny(ref, " ~^:?*[\\\n\x00")
}

// refsUnder returns the full names of the refs in a folder such as refs/heads, in order.
func (s Source) refsUnder(ctx context.Context, folder string) ([]string, error) {
	if !s.hasRefFiles() {
		out, err := s.git.output(ctx, "for-each-ref", "--format=%(refname)", folder)
		return strings.FieldsFunc(out, func(r rune) bool { return r == '\n' }), err
	}
	var names []string
	err := fs.WalkDir(os.DirFS(s.common), folder, func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && isRefName(name) {
			names = append(names, name)
		}
		return ignoreAbsent(err)
	})
	for line := range strings.SplitSeq(readText(filepath.Join(s.common, "packed-refs")), "\n") {
		if _, name, _ := strings.Cut(line, " "); strings.HasPrefix(name, folder+"/") {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names), err
}

// tags returns the source's tags, as the lines of a packed-refs file.
func (s Source) tags(ctx context.Context) (string, error) {
	if names, err := s.refsUnder(ctx, "refs/tags"); err != nil || len(names) == 0 {
		return "", err
	}
	return s.git.output(ctx, "for-each-ref", "--format=%(objectname) %(refname)", "refs/tags")
}
