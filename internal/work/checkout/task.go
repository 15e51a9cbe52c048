package checkout

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"reeve/internal/platform/git"
	"reeve/internal/platform/hint"
)

// ForTask plans a task's checkout, with a branch named after title. It starts
// from each target's tip, merged with the delivered work of after that this
// lacks, and returns a *ConflictError if they can't be merged. It does not look
// at the person's uncommitted changes.
func ForTask(ctx context.Context, dataDir, id, title string, origins []Origin, after []Plan) (Plan, error) {
	if err := checkID(id); err != nil {
		return Plan{}, err
	}
	if len(origins) == 0 {
		return Plan{}, errors.New("a task needs a repository or a folder")
	}
	c := Open(dataDir, id, Plan{ID: id})
	c.parts = []*Checkout{}
	for _, o := range origins {
		if err := c.include(ctx, o, after); err != nil {
			return Plan{}, err
		}
	}
	branch, err := c.claimName(ctx, title)
	for _, part := range c.parts {
		part.plan.Branch = branch
	}
	return c.Plan(), err
}

// include adds a part for an origin.
func (c *Checkout) include(ctx context.Context, o Origin, after []Plan) error {
	o, source, err := locate(ctx, c.dataDir, o)
	if err != nil {
		return err
	}
	if slices.ContainsFunc(c.parts, func(part *Checkout) bool { return git.SameRepository(part.plan.Source, o.Path) }) {
		return hint.With(hint.Invalidf("the task has the repository %s twice", o.Path), "Name it once, or make two tasks.")
	}
	root := c.freeRoot(filepath.Base(o.Path))
	plan := Plan{Private: true, ID: c.plan.ID, Source: o.Path, Root: root, Dir: root, Target: o.Base, Upstream: o.Upstream, Fork: o.Fork, URL: o.URL, Branch: c.plan.Branch}
	part := c.openBeside(plan)
	if len(c.parts) == 0 {
		part = open(c.dataDir, c.dir, plan)
	}
	if source.IsRepository() {
		part.source = &source
	} else {
		part.plan.Folder, part.plan.Target = true, git.ShadowBranch
	}
	c.parts = append(c.parts, part)
	err = part.chooseStart(ctx, o, after)
	if conflict, ok := errors.AsType[*ConflictError](err); ok {
		conflict.Paths = prefixed(c.Prefix(len(c.parts)-1), conflict.Paths)
	}
	return err
}

// freeRoot returns a folder for one more repository, named as the person's is if it can be.
func (c *Checkout) freeRoot(name string) string {
	if strings.EqualFold(name, ".git") || !filepath.IsLocal(name) {
		name = "files"
	}
	root := filepath.Join(PrivateRoot(c.dataDir, c.plan.ID), strings.TrimSuffix(name, draftSuffix))
	free := root
	for n := 2; slices.ContainsFunc(c.parts, func(part *Checkout) bool { return strings.EqualFold(part.plan.Root, free) }); n++ {
		free = fmt.Sprintf("%s-%d", root, n)
	}
	return free
}

// chooseStart sets the plan's Base, Start and After.
func (c *Checkout) chooseStart(ctx context.Context, o Origin, after []Plan) error {
	works, err := c.worksOf(ctx, after)
	if err != nil {
		return err
	}
	t := Target{Store: c.store, Tip: o.Commit, dataDir: c.dataDir}
	if o.Commit == "" {
		t, err = c.Target(ctx)
	} else if t.Source, err = c.repository(ctx); err == nil {
		err = cmp.Or(c.ensureStore(ctx, o.Commit), c.store.Refresh(ctx, t.Source, o.Commit))
	}
	if err != nil {
		return err
	}
	base, from := t.Tip, ""
	if o.From != "" {
		if from, base, err = t.fork(ctx, o); err != nil {
			return err
		}
	}
	if c.plan.Base, c.plan.After, err = t.gather(ctx, base, works); err != nil || from == "" || from == base {
		return err
	}
	c.plan.Start, err = t.add(ctx, c.plan.Base, Work{Base: base, Commit: from})
	return err
}

// fork returns the tip of the origin's From, and the commit that it shares with the target.
func (t Target) fork(ctx context.Context, o Origin) (from, shared string, err error) {
	if from, err = startOf(ctx, t.Source, o); err != nil {
		return "", "", err
	}
	if err := t.Store.Refresh(ctx, t.Source, from); err != nil {
		return "", "", err
	}
	if shared, err = t.Store.MergeBase(ctx, from, t.Tip); err == nil && shared == "" {
		err = hint.With(hint.Invalidf("%s and %s share no history in %s", o.From, t.Name, o.Path),
			"If it is a shallow clone, run `git fetch --unshallow` there.")
	}
	return from, shared, err
}

// worksOf returns what other tasks have delivered for this one's target, each
// behind the work that it was built on.
func (c *Checkout) worksOf(ctx context.Context, plans []Plan) (works []Work, err error) {
	for _, plan := range plans {
		for _, other := range Open(c.dataDir, plan.ID, plan).Parts() {
			if !plan.Private || !git.SameRepository(other.plan.Source, c.plan.Source) {
				continue
			}
			other.source = c.source
			w, err := other.Work(ctx)
			if err != nil {
				return nil, err
			}
			if other.plan.Target == c.plan.Target {
				works = append(append(works, other.plan.After...), w)
			}
		}
	}
	return works, nil
}

// Retarget gives a task under way another base in a repository that it has, or
// one more repository. It keeps those that origins leaves out. Conflicts are as
// for Absorb. A new repository is filled by the next Prepare.
func (c *Checkout) Retarget(ctx context.Context, origins []Origin) (plan Plan, conflicts []string, err error) {
	if c.plan.ID == "" {
		return Plan{}, nil, errors.New("only a task's checkout has a target")
	}
	if c.parts == nil {
		first := *c
		c.parts = []*Checkout{&first}
	}
	for _, o := range origins {
		named := o.Base != ""
		if o, _, err = locate(ctx, c.dataDir, o); err != nil {
			return Plan{}, nil, err
		}
		n := slices.IndexFunc(c.parts, func(part *Checkout) bool { return git.SameRepository(part.plan.Source, o.Path) })
		var paths []string
		if n < 0 {
			err = c.includeLate(ctx, o)
		} else if part := c.parts[n]; named && o.Base != part.plan.Target {
			paths, err = part.absorb(ctx, o.Base)
			conflicts = append(conflicts, prefixed(c.Prefix(n), paths)...)
		}
		if err != nil {
			return Plan{}, nil, err
		}
	}
	c.plan = c.Plan()
	return c.plan, conflicts, nil
}

// includeLate adds a part to a task under way. Its base is recorded, so that a
// second call, after a kill, gives the same.
func (c *Checkout) includeLate(ctx context.Context, o Origin) error {
	if _, err := c.parts[0].recorded(); err != nil {
		return err
	}
	c.plan.Branch = c.parts[0].plan.Branch
	if err := c.include(ctx, o, nil); err != nil {
		return err
	}
	part := c.parts[len(c.parts)-1]
	r, err := part.load()
	if err != nil {
		return err
	}
	return part.amend(&r)
}
