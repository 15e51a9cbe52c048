package checkout

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"reeve/internal/platform/fspath"
	"reeve/internal/platform/git"
	"reeve/internal/platform/hint"
)

// An absorption is a merge of the target into a checkout's files. The clone's
// HEAD goes to the new base, so the agent sees its own work as the change, and
// no git command of its can take the target's back out.
type absorption struct {
	// From is the tree that the files hold, until they have all been brought to To.
	From string `json:"from,omitempty"`
	To   string `json:"to"`
	// Earlier are the task's commits, which the next delivery has as parents.
	Earlier []string `json:"earlier,omitempty"`
}

func (a *absorption) earlier() []string {
	if a == nil {
		return nil
	}
	return slices.Clone(a.Earlier)
}

// Absorb merges the target's tip into the files, uncommitted work included, and
// returns those that conflict; where it can, it leaves markers in them. The new
// plan's Base is that tip, and the next delivery has it as a parent.
func (c *Checkout) Absorb(ctx context.Context) (plan Plan, conflicts []string, err error) {
	conflicts, err = c.collect(func(part *Checkout, _ []string) ([]string, error) { return part.absorb(ctx, "") })
	if err != nil {
		return Plan{}, nil, fmt.Errorf("merge the target into the checkout: %w", err)
	}
	c.plan = c.Plan()
	return c.plan, conflicts, nil
}

// Unresolved returns those of Absorb's conflicts that still hold markers in tree.
func (c *Checkout) Unresolved(ctx context.Context, tree string) ([]string, error) {
	return c.collect(func(part *Checkout, trees []string) ([]string, error) {
		r, err := part.recorded()
		if err != nil {
			return nil, err
		}
		return part.store.Marked(ctx, trees[0], r.Conflicts)
	}, tree)
}

// absorb merges a branch, or the plan's target if that is "", and makes it the target.
func (c *Checkout) absorb(ctx context.Context, branch string) ([]string, error) {
	r, err := c.load()
	if err != nil {
		return nil, err
	}
	if err := c.finishDelivery(ctx, &r); err != nil {
		return nil, err
	}
	t, err := c.target(ctx, cmp.Or(branch, c.plan.Target))
	if err != nil {
		return nil, err
	}
	base, after, err := t.gather(ctx, t.Tip, c.plan.After)
	if _, ok := errors.AsType[*ConflictError](err); ok {
		// That is for the other task to settle, and this one lands after it.
		base, after, err = t.Tip, nil, nil
	}
	if err != nil {
		return nil, err
	}
	tree, head, err := c.current(ctx, &r)
	if err != nil {
		return nil, err
	}
	marked, err := c.store.Marked(ctx, tree, r.Conflicts)
	if err != nil {
		return nil, err
	}
	if r.Absorbed != nil && r.Absorbed.To == tree {
		marked = r.Conflicts // Nobody has looked at them yet.
	}
	if r.Conflicts = marked; base != c.plan.Base {
		if err := c.plot(ctx, &r, t, base, tree, head); err != nil {
			return nil, err
		}
	}
	c.plan.Base, c.plan.Target, c.plan.After = base, t.Name, after
	if err := c.amend(&r); err != nil {
		return nil, err
	}
	return r.Conflicts, c.finishAbsorbing(ctx, &r)
}

// current returns the task's files, and its last commit. The folder need not be there.
func (c *Checkout) current(ctx context.Context, r *record) (tree, head string, err error) {
	switch head = c.head(*r); {
	case r.Carried != "":
		tree = r.Carried
	case c.isReady(*r):
		if err := c.finishAbsorbing(ctx, r); err != nil {
			return "", "", err
		}
		if tree, err = c.snapshotPrivate(ctx); err == nil {
			head, err = c.adopt(ctx, *r)
		}
	case r.Absorbed != nil:
		tree = r.Absorbed.To
	default:
		tree, err = c.store.TreeOf(ctx, head)
	}
	return tree, head, err
}

func (c *Checkout) isReady(r record) bool { return r.Ready != "" && fspath.IsDir(c.plan.Root) }

// plot works out the merge of base into tree, and puts it in the record.
func (c *Checkout) plot(ctx context.Context, r *record, t Target, base, tree, head string) error {
	w, err := c.Work(ctx)
	if err != nil {
		return err
	}
	span, err := t.Span(ctx, Work{c.plan.Base, head, w.Of}, base)
	if err != nil {
		return err
	}
	merged, err := t.Apply(ctx, span.Since, tree, base)
	if err != nil {
		return err
	}
	next := &absorption{From: tree, To: merged.Tree}
	if !c.isReady(*r) {
		next.From = cmp.Or(r.Start, tree)
	} else if err := c.spareSubmodules(ctx, next); err != nil {
		return err
	}
	if span.Joins {
		if next.Earlier = r.Absorbed.earlier(); head != span.Since {
			next.Earlier = append(next.Earlier, head)
		}
	}
	r.Carried = ""
	r.Absorbed, r.Conflicts = next, slices.Compact(slices.Sorted(slices.Values(slices.Concat(r.Conflicts, merged.Conflicts))))
	return nil
}

// spareSubmodules refuses a merge that would replace a submodule with edits in it.
func (c *Checkout) spareSubmodules(ctx context.Context, a *absorption) error {
	edited, err := c.editedSubmodules(ctx)
	if err != nil || len(edited) == 0 {
		return err
	}
	changed, err := c.differences(ctx, a.From, a.To)
	for path := range changed {
		if slices.ContainsFunc(edited, func(submodule string) bool { return within(submodule, []string{path}) }) {
			return hint.With(fmt.Errorf("the target has changed the submodule %s, which has edits", path), "Save or undo the edits in %s.", c.plan.Root)
		}
	}
	return err
}

// finishAbsorbing brings the files to a merge that has been recorded, if they are not there yet.
func (c *Checkout) finishAbsorbing(ctx context.Context, r *record) error {
	a := r.Absorbed
	if a == nil || a.From == "" || !c.isReady(*r) {
		return nil
	}
	changes, err := c.store.Differences(ctx, a.From, a.To)
	if err != nil {
		return err
	}
	if err := c.rewrite(ctx, r, changes); err != nil {
		return err
	}
	if err := c.forgetSetup(ctx, r, changes); err != nil {
		return err
	}
	err = c.store.Align(ctx, cmp.Or(r.Delivered.Branch, c.plan.Branch), c.plan.Base, a.To)
	if err != nil && !errors.Is(err, git.ErrBrokenClone) {
		return err
	}
	a.From = ""
	return c.save(*r)
}

// rewrite makes changes to the files. Those that were copied in stay as they are.
func (c *Checkout) rewrite(ctx context.Context, r *record, changes []git.Difference) error {
	foreign, err := c.foreign()
	if err != nil {
		return err
	}
	root, err := os.OpenRoot(c.plan.Root)
	if err != nil {
		return err
	}
	defer func() { _ = root.Close() }()
	var written []git.Entry
	for _, d := range changes {
		switch path := d.To.Path; {
		case foreign[path]:
			continue
		case d.From.IsSubmodule() || d.To.IsSubmodule():
			err = c.replaceSubmodule(ctx, r, root, d)
		case d.To.Absent():
			// After a kill, the folder that takes its place may be there already.
			if info, absent := root.Lstat(path); absent == nil && !info.IsDir() {
				err = git.RemoveFile(root, path)
			}
		}
		if err != nil {
			return err
		}
		if !d.To.Absent() && !d.To.IsSubmodule() {
			written = append(written, d.To)
		}
	}
	if len(written) == 0 {
		return nil
	}
	return c.store.Restore(ctx, written)
}

// forgetSetup stops counting as set-up's the files that a merge has written.
func (c *Checkout) forgetSetup(ctx context.Context, r *record, changes []git.Difference) error {
	bySetup, err := c.differences(ctx, r.Start, r.Ready)
	var originals []git.Entry
	for _, d := range changes {
		if setup, ok := bySetup[d.To.Path]; ok {
			originals = append(originals, setup.From)
		}
	}
	if err != nil || len(originals) == 0 {
		return err
	}
	ready, err := c.store.Graft(ctx, r.Ready, originals)
	if err == nil {
		r.Ready = ready
	}
	return err
}
