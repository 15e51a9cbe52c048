package checkout

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"reeve/internal/platform/fspath"
	"reeve/internal/platform/git"
	"reeve/internal/platform/hint"
)

const maxLeftOut = 20

// A Plan says where a run works. It is recorded before anything is made. Its
// paths are absolute, with links resolved.
type Plan struct {
	Private bool `json:"private"`
	// Source is the root of the person's repository, or their folder.
	Source string `json:"source"`
	// Root is the top of the tree that is worked on.
	Root string `json:"root"`
	// Dir is where the agent and the checks run: the same subfolder of Root
	// that the person was in.
	Dir string `json:"dir"`
	// Base is the commit that a private checkout starts from.
	Base string `json:"base,omitempty"`
	// Branch is the name that the work is meant for. A Delivery has the one it got.
	Branch string `json:"branch,omitempty"`
	// LeftOut names the first of the LeftOutCount uncommitted changes that a
	// private checkout lacks.
	LeftOut      []string `json:"left_out,omitempty"`
	LeftOutCount int      `json:"left_out_count,omitempty"`

	// The rest is set for a task alone.

	// ID names the checkout, which all of the task's sessions share.
	ID string `json:"id,omitempty"`
	// Target is the branch that the work lands on.
	Target string `json:"target,omitempty"`
	// Upstream and Fork are as for an Origin.
	Upstream string `json:"upstream,omitempty"`
	Fork     bool   `json:"fork,omitempty"`
	// Published is the last commit of the work that its forge is known to have.
	Published string `json:"published,omitempty"`
	// Start is the commit that the files are filled from, where that is ahead of Base.
	Start string `json:"start,omitempty"`
	// After is the work of other tasks that Base holds and the target lacked.
	After []Work `json:"after,omitempty"`
	// URL is set if Source is Reeve's own clone of it.
	URL string `json:"url,omitempty"`
	// Folder is set if Source is no repository.
	Folder bool `json:"folder,omitempty"`
	// Also lists the task's other repositories, whose Roots lie beside this one.
	Also []Plan `json:"also,omitempty"`
}

// Bases returns the joined Base commits: what a task's work is measured against.
func (p Plan) Bases() string {
	bases := []string{p.Base}
	for _, other := range p.Also {
		bases = append(bases, other.Base)
	}
	return Join(bases)
}

// InPlace plans work on the person's own files, in a repository or not. It
// starts no process.
func InPlace(dir string) Plan {
	if abs, err := filepath.Abs(dir); err == nil {
		dir = fspath.Real(abs)
	}
	root, ok := git.Root(dir)
	if !ok {
		root = dir
	}
	return Plan{Source: root, Root: root, Dir: dir}
}

// Private plans a checkout of its own, from the HEAD of the repository that
// holds dir, with a branch named after title. It changes nothing.
func Private(ctx context.Context, dataDir, id, dir, title string) (Plan, error) {
	if err := checkID(id); err != nil {
		return Plan{}, err
	}
	here, dataDir := InPlace(dir), fspath.Real(dataDir)
	source, base, err := headOf(ctx, here.Source)
	if err != nil {
		return Plan{}, err
	}
	branches, err := source.Branches(ctx)
	if err != nil {
		return Plan{}, err
	}
	leftOut, err := source.Uncommitted(ctx)
	if err != nil {
		return Plan{}, err
	}
	own := ownPaths(here.Source, dataDir)
	leftOut = slices.DeleteFunc(leftOut, func(path string) bool { return within(path, own) })
	root := PrivateRoot(dataDir, id)
	return Plan{
		Private: true, Source: here.Source,
		Root: root, Dir: filepath.Join(root, strings.TrimPrefix(here.Dir, here.Root)),
		Base: base, Branch: freeName(branchPrefix+slug(title), branches),
		LeftOut: leftOut[:min(len(leftOut), maxLeftOut)], LeftOutCount: len(leftOut),
	}, nil
}

func checkID(id string) error {
	if !filepath.IsLocal(id) || filepath.Base(id) != id || id == "." {
		return fmt.Errorf("%q can't name a checkout", id)
	}
	return nil
}

// PrivateRoot is the Root of the private checkout with an id.
func PrivateRoot(dataDir, id string) string {
	return filepath.Join(fspath.Real(dataDir), checkoutsDir, id)
}

func headOf(ctx context.Context, root string) (git.Source, string, error) {
	source, err := git.OpenSource(ctx, root)
	if err != nil {
		return source, "", hint.Invalid(err)
	}
	if !source.IsRepository() {
		return source, "", hint.With(hint.Invalidf("%s is not in a git repository", root),
			"Run `git init` and make a commit, or leave out --worktree to work in place.")
	}
	head, err := source.Resolve(ctx, "HEAD")
	if err == nil && head == "" {
		err = hint.With(hint.Invalidf("%s has no commit to start from", root),
			"Make a first commit, or leave out --worktree to work in place.")
	}
	return source, head, err
}

// within reports whether path is one of the folders, or lies under one.
func within(path string, folders []string) bool {
	return slices.ContainsFunc(folders, func(folder string) bool { return strings.HasPrefix(path+"/", folder+"/") })
}
