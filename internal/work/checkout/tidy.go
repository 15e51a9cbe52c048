package checkout

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"reeve/internal/platform/git"
)

const maxTidyRounds = 8

// Tidy undoes what checks did to a private checkout's files, so that its
// snapshot is tree again. Ignored files stay. In place it does nothing, since a
// change there may be the person's.
func (c *Checkout) Tidy(ctx context.Context, tree string) error {
	if !c.plan.Private {
		return nil
	}
	for round := 0; ; round++ {
		restore, remove, err := c.mess(ctx, tree)
		switch {
		case err != nil || len(restore)+len(remove) == 0:
			return err
		case round == maxTidyRounds:
			return fmt.Errorf("%q keeps changing in the checkout", slices.Concat(restore, remove)[0].Path)
		case len(restore) > 0:
			// A changed .gitignore can make ignored files look new, so nothing is
			// removed until the rest is back.
			err = c.store.Restore(ctx, restore)
		default:
			err = c.remove(remove)
		}
		if err != nil {
			return fmt.Errorf("tidy the checkout: %w", err)
		}
	}
}

// mess returns the entries to write and to remove for the files to be tree again.
func (c *Checkout) mess(ctx context.Context, tree string) (restore, remove []git.Entry, err error) {
	now, err := c.Snapshot(ctx)
	if err != nil || now == tree {
		return nil, nil, err
	}
	r, err := c.load()
	if err != nil {
		return nil, nil, err
	}
	bySetup, err := c.differences(ctx, r.Start, r.Ready)
	if err != nil {
		return nil, nil, err
	}
	byChecks, err := c.store.Differences(ctx, tree, now)
	for _, d := range byChecks {
		want := d.From
		if setup, ok := bySetup[want.Path]; ok && setup.From == want {
			want = setup.To
		}
		switch {
		case want.IsSubmodule() || d.To.IsSubmodule():
		case want.Absent():
			remove = append(remove, want)
		default:
			restore = append(restore, want)
		}
	}
	return restore, remove, err
}

// remove deletes files, and the folders that this empties. New .gitignore files
// go alone, as they too can make ignored files look new.
func (c *Checkout) remove(files []git.Entry) error {
	rules := slices.DeleteFunc(slices.Clone(files), func(e git.Entry) bool { return filepath.Base(e.Path) != ".gitignore" })
	if len(rules) > 0 {
		files = rules
	}
	root, err := os.OpenRoot(c.plan.Root)
	if err != nil {
		return err
	}
	defer func() { _ = root.Close() }()
	for _, file := range files {
		if err := root.Remove(file.Path); err != nil && !errors.Is(err, os.ErrNotExist) {
			return err
		}
		dir := filepath.Dir(file.Path)
		for !within(c.plan.Dir, []string{filepath.Join(c.plan.Root, dir)}) && root.Remove(dir) == nil {
			dir = filepath.Dir(dir)
		}
	}
	return nil
}
