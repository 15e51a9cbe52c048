package checkout

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"

	"reeve/internal/platform/fspath"
	"reeve/internal/platform/git"
)

// claimsDir lies beside a repository's mirror. It has a link for each branch
// name that a task has been promised, to that task's record.
const claimsDir = "names"

// claimName returns a branch name that is free in every repository, and that no
// other task will be given while this one's record lasts.
func (c *Checkout) claimName(ctx context.Context, title string) (string, error) {
	var taken []string
	for _, part := range c.Parts() {
		source, err := part.repository(ctx)
		if err != nil {
			return "", err
		}
		branches, err := source.Branches(ctx)
		if err != nil {
			return "", err
		}
		taken = append(taken, branches...)
	}
	dir := filepath.Join(c.mirrors(), c.Parts()[0].source.Name(), claimsDir)
	if err := errors.Join(os.MkdirAll(dir, 0o700), os.MkdirAll(c.dir, 0o700)); err != nil {
		return "", err
	}
	holder := func(name string) string {
		link, _ := os.Readlink(filepath.Join(dir, path.Base(name)))
		return link
	}
	taken = slices.DeleteFunc(taken, func(name string) bool { return path.Dir(name)+"/" == branchPrefix && holder(name) == c.dir })
	for {
		name := freeName(branchPrefix+slug(title), taken)
		claim := filepath.Join(dir, path.Base(name))
		if was := holder(name); was != "" && !fspath.Exists(was) {
			_ = os.Remove(claim) // Another task may be doing the same.
		}
		if err := os.Symlink(c.dir, claim); err == nil || holder(name) == c.dir {
			return name, nil
		} else if !errors.Is(err, fs.ErrExist) {
			return "", err
		}
		taken = append(taken, name)
	}
}

// Rename names the branch after a new title, whether it has been delivered or
// not. If the person has moved the old one or checked it out, that stays too.
func (c *Checkout) Rename(ctx context.Context, title string) (Plan, error) {
	name, err := c.claimName(ctx, title)
	for _, part := range c.Parts() {
		if err == nil {
			err = part.rename(ctx, name)
		}
	}
	if err != nil {
		return Plan{}, fmt.Errorf("rename the branch: %w", err)
	}
	c.plan = c.Plan()
	return c.plan, nil
}

func (c *Checkout) rename(ctx context.Context, name string) error {
	r, err := c.recorded()
	if err != nil {
		return err
	}
	if err := c.finishDelivery(ctx, &r); err != nil {
		return err
	}
	old := r.Delivered
	for _, was := range []string{old.Branch, c.plan.Branch} {
		// The clone is the agent's, and the name there only a convenience.
		_ = c.store.RenameClone(was, name)
	}
	if c.plan.Branch = name; old.Branch == "" || old.Branch == name {
		return errors.Join(os.MkdirAll(c.dir, 0o700), c.amend(&r))
	}
	if there, err := c.source.Contains(ctx, name, old.Commit); err != nil {
		return err
	} else if !there {
		if err := c.source.Receive(ctx, c.store, old.Commit, c.plan.Base, old.Branch); err != nil {
			return err
		}
		if err := c.source.MoveBranch(ctx, name, "", old.Commit); err != nil {
			return err
		}
	}
	r.Delivered.Branch = name
	if err := c.amend(&r); err != nil {
		return err
	}
	if err := c.source.MoveBranch(ctx, old.Branch, old.Commit, ""); !errors.Is(err, git.ErrBranchTaken) {
		return err
	}
	return nil
}
