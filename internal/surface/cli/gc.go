package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"os/signal"
	"slices"

	"github.com/spf13/cobra"

	"reeve/internal/op"
	"reeve/internal/platform/text"
	"reeve/internal/work/checkout"
)

func (c *cli) gcCommand() *cobra.Command { return view(c, op.Collect(), c.showCollection) }

func (c *cli) showCollection(all op.Collection) {
	var freed int64
	for _, one := range all.Checkouts {
		fate := "kept: " + text.Line(one.Kept)
		if one.Deleted {
			fate, freed = either(all.DryRun, "would go", "deleted")+either(one.Unsaved, ", once its changes are saved", ""), freed+one.Bytes
		}
		c.out.linef("%-14s %-12s %9s  %s", text.Line(one.ID), cmp.Or(one.Owner, "orphan"), text.Size(one.Bytes), fate)
		c.out.saved(one.Saved)
	}
	c.out.sweepings(all.Executors, all.DryRun)
	c.out.linef("%s %s.", either(all.DryRun, "This would free", "Freed"), text.Size(freed))
	for _, dir := range slices.Sorted(maps.Keys(all.Others)) {
		c.out.line(c.out.paint(dim, fmt.Sprintf("Never cleaned: %9s  %s", text.Size(all.Others[dir]), text.Line(dir))))
	}
}

// saved gives the commands that bring back what a deleted checkout held.
func (s *screen) saved(saved checkout.Saved) {
	for _, branch := range saved.Branches {
		s.line("  Its changes are saved: git switch " + quote(branch))
	}
	if saved.Archive != "" {
		s.line("  Its other files are saved: tar -xzf " + quote(saved.Archive))
	}
	if saved.Dropped > 0 {
		s.linef("  Not saved, as ignored by git and large: %s", text.Count(saved.Dropped, "file"))
	}
}

func (c *cli) openTaskCommand() *cobra.Command {
	var script string
	cmd := command(c, op.OpenTask(), func(ctx context.Context, n *op.Node, in op.OpenTaskInput) error {
		code := exitOK
		in.Visit = func(dir string, env []string) (err error) {
			code, err = c.shell(dir, env, script)
			return err
		}
		t, err := op.OpenTask().Call(ctx, n, in)
		if err == nil && t.Due && t.Rechecking && ctx.Err() == nil {
			if t, err = c.seeThrough(ctx, n, t); err == nil {
				c.showPutBack(t)
			}
		}
		if err != nil {
			return err
		}
		if c.advise(t); code != exitOK {
			return exitCode(code)
		}
		return nil
	})
	cmd.Flags().StringVarP(&script, "command", "c", "", "run this `COMMAND` in place of a shell")
	cmd.Long = cmd.Short + ".\n\nThe shell is yours, and is not confined. No agent works on the task until you leave it.\nThe checks then run on what you changed, and it goes to the task's branch.\nChanges to protected paths are put back."
	return cmd
}

// showPutBack says which of the person's edits did not last.
func (c *cli) showPutBack(t op.TaskDetail) {
	if t.Result == nil {
		return
	}
	for _, r := range t.Result.Restored {
		// The tree of several repositories is no name that git knows.
		if c.err.restored(r); len(t.Repositories) <= 1 {
			c.err.linef("    Get the edits again, as a patch: reeve task open %s -c 'git diff --binary HEAD %s'", t.ID, r.Tree)
		}
	}
}

// shell runs the person's own, and returns its exit code.
func (c *cli) shell(dir string, env []string, script string) (int, error) {
	cmd := exec.Command(cmp.Or(os.Getenv("SHELL"), "/bin/sh")) //nolint:noctx // Only the person ends their shell.
	if script != "" {
		cmd.Args = append(cmd.Args, "-c", script)
	} else {
		c.err.linef("You are in %s. Leave the shell to go on.", text.Line(dir))
	}
	cmd.Dir, cmd.Stdin, cmd.Stdout, cmd.Stderr = dir, os.Stdin, os.Stdout, os.Stderr
	cmd.Env = append(cmd.Environ(), env...)
	interrupts := make(chan os.Signal, 1)
	signal.Notify(interrupts, os.Interrupt)
	defer signal.Stop(interrupts)
	err := cmd.Run()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		return max(exit.ExitCode(), exitFailed), nil
	}
	return exitOK, err
}
