package eval

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"reeve/internal/platform/fspath"
	"reeve/internal/platform/git"
	"reeve/internal/platform/text"
	"reeve/internal/work/audit"
)

// maxFiles is how many a commit may change and still be one task.
const maxFiles = 200

// An unfit is the reason why a commit or an instance makes no task, and a command's output that shows it.
type unfit struct{ reason, detail string }

func (u unfit) Error() string { return u.reason }

func unfitf(format string, args ...any) error { return unfit{reason: fmt.Sprintf(format, args...)} }

// A candidate returns a task with its answer, or as much of it as is known and an unfit.
type candidate func(context.Context) (Instance, error)

// candidates lists all that may become tasks, always in the same order.
func (w *work) candidates(ctx context.Context) (all []candidate, err error) {
	if w.plan.File != "" {
		return w.shelf.stocked()
	}
	source, err := git.OpenSource(ctx, w.plan.Root)
	if err != nil {
		return nil, err
	}
	commits, err := source.Log(ctx, w.plan.Head, w.plan.Depth)
	for _, id := range commits {
		all = append(all, func(ctx context.Context) (Instance, error) { return w.fromCommit(ctx, source, id) })
	}
	return all, err
}

// fromCommit splits a commit into its tests and the rest.
func (w *work) fromCommit(ctx context.Context, source git.Source, id string) (Instance, error) {
	commit, err := source.Read(ctx, id)
	in := Instance{ID: id[:12], Repo: filepath.Base(w.plan.Root), Statement: strings.TrimSpace(text.Clean(commit.Message))}
	switch {
	case err != nil:
		return in, err
	case len(commit.Parents) > 1:
		return in, unfitf("it is a merge")
	case len(commit.Parents) == 0:
		return in, unfitf("it has no parent")
	case in.Statement == "":
		return in, unfitf("it has no message")
	}
	if in.Base, err = source.Resolve(ctx, commit.Parents[0]); err != nil {
		return in, err
	} else if in.Base == "" {
		return in, unfitf("its parent is not in this shallow clone")
	}
	paths, err := source.ChangedPaths(ctx, in.Base, id)
	isTest := audit.NewSuite(w.plan.Subfolder, w.plan.Checks, "").HoldsTests
	tests := slices.DeleteFunc(slices.Clone(paths), func(path string) bool { return !isTest(path) })
	rest := slices.DeleteFunc(slices.Clone(paths), isTest)
	switch {
	case err != nil:
		return in, err
	case len(tests) == 0:
		return in, unfitf("it changes no test")
	case len(rest) == 0:
		return in, unfitf("it changes only tests")
	case len(paths) > maxFiles:
		return in, unfitf("it changes more than %d files", maxFiles)
	}
	if in.TestPatch, err = source.Patch(ctx, in.Base, id, tests, maxPatch+1); err != nil {
		return in, err
	}
	in.Patch, err = source.Patch(ctx, in.Base, id, rest, maxPatch+1)
	return in, err
}

// repositoryOf opens the repository that has an instance's base, and returns that commit's whole id.
func (w *work) repositoryOf(ctx context.Context, in Instance) (source git.Source, base string, err error) {
	root := w.plan.Root
	if w.plan.Repos != "" {
		names := []string{in.Repo, strings.ReplaceAll(in.Repo, "/", "__"), filepath.Base(in.Repo)}
		i := slices.IndexFunc(names, func(name string) bool {
			return filepath.IsLocal(name) && fspath.Exists(filepath.Join(w.plan.Repos, name, ".git"))
		})
		if i < 0 {
			return source, "", unfitf("%s has no clone of %.100q", w.plan.Repos, in.Repo)
		}
		root = fspath.Real(filepath.Join(w.plan.Repos, names[i]))
	}
	if source, err = git.OpenSource(ctx, root); err != nil {
		return source, "", err
	}
	if base, err = source.Resolve(ctx, in.Base); err == nil && base == "" {
		err = unfitf("its base commit is not in %s", root)
	}
	return source, base, err
}
