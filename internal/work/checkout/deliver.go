package checkout

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"reeve/internal/guard/sandbox"
	"reeve/internal/platform/git"
	"reeve/internal/platform/hint"
	"reeve/internal/platform/text"
)

// maxNames bounds the branch names that one delivery tries.
const maxNames = 64

// A Delivery is a commit in the person's repository, and the branch that has it.
type Delivery struct {
	Branch string `json:"branch"`
	Commit string `json:"commit"`
}

// Deliver commits tree, and brings the commit into the person's repository as a
// branch. Later deliveries add to that branch, unless someone else has moved it
// or checked it out: then they go to a new one. While the work amounts to no
// change there is no branch, and the Delivery is zero. The agent's own commits are
// left out if they hold one of secrets.
func (c *Checkout) Deliver(ctx context.Context, tree, message string, secrets Secrets) (Delivery, error) {
	if !c.plan.Private {
		return Delivery{}, errors.New("only a private checkout delivers a branch")
	}
	if c.parts != nil {
		return c.deliverAll(ctx, tree, message, secrets)
	}
	r, err := c.loadReady()
	if err != nil {
		return Delivery{}, err
	}
	if err := c.deliver(ctx, &r, tree, message, secrets); err != nil {
		return r.Delivered, hint.With(fmt.Errorf("deliver the branch: %w", err), "The work is kept in %s.", c.plan.Root)
	}
	return r.Delivered, nil
}

func (c *Checkout) deliver(ctx context.Context, r *record, tree, message string, secrets Secrets) error {
	if err := c.finishDelivery(ctx, r); err != nil {
		return err
	}
	commit := c.head(*r)
	last, err := c.store.Read(ctx, commit)
	if err != nil || tree == last.Tree && commit == c.plan.Base && r.Delivered.Commit == "" {
		return err
	}
	source, err := c.repository(ctx)
	if err != nil {
		return err
	}
	// The same files under another subject are news too: they have been proved since.
	message = cmp.Or(strings.TrimSpace(text.Clean(message)), "Work by Reeve") + "\n"
	if c.plan.Upstream != "" {
		message = git.Inert(message)
	}
	isNews := tree != last.Tree || commit != r.Delivered.Commit || !strings.HasPrefix(message, last.Subject()+"\n")
	if tree == last.Tree && commit == c.theirs(*r) && r.Absorbed == nil {
		// An empty commit on top would only cost the pull request its approvals.
		isNews = false
	} else if !isNews {
		fit, err := c.publishable(ctx, *r, secrets, last.Parents)
		if isNews = !slices.Equal(fit, last.Parents); err != nil {
			return err
		}
	}
	if isNews {
		if !r.Tainted {
			if r.Tainted, err = c.mayLeak(ctx, secrets, c.plan.Base, append(r.Absorbed.earlier(), commit)...); err != nil {
				return err
			}
		}
		if commit, err = c.commit(ctx, *r, source, tree, message, secrets); err != nil {
			return err
		}
	} else if there, err := source.Contains(ctx, cmp.Or(r.Delivered.Branch, c.plan.Branch), commit); err != nil || there && commit == r.Delivered.Commit {
		return err
	}
	return c.publish(ctx, r, source, Delivery{cmp.Or(r.Delivered.Branch, c.plan.Branch), commit})
}

// head returns the commit that the agent was given to build on.
func (c *Checkout) head(r record) string {
	if r.Absorbed != nil {
		return c.plan.Base
	}
	return cmp.Or(r.Delivered.Commit, c.plan.Start, c.plan.Base)
}

// commit puts tree on top of the agent's own commits, and of what came before a merge.
func (c *Checkout) commit(ctx context.Context, r record, source git.Source, tree, message string, secrets Secrets) (string, error) {
	parent, err := c.adopt(ctx, r)
	if err != nil {
		return "", err
	}
	if leaks, err := c.mayLeak(ctx, secrets, c.head(r), parent); err != nil {
		return "", err
	} else if leaks {
		parent = c.head(r)
	}
	parents, err := c.publishable(ctx, r, secrets, append(r.Absorbed.earlier(), parent))
	if err != nil {
		return "", err
	}
	return c.store.Write(source.NewCommit(tree, message, parents...))
}

// adopt returns the last of the agent's own commits if they can be kept, and else the head.
func (c *Checkout) adopt(ctx context.Context, r record) (string, error) {
	barred, err := c.foreign()
	if err != nil {
		return "", err
	}
	bySetup, err := c.differences(ctx, r.Start, r.Ready)
	if err != nil {
		return "", err
	}
	for path := range bySetup {
		barred[path] = true
	}
	putBack, err := c.listed(putBackFile)
	if err != nil {
		return "", err
	}
	// What is undone in the files would be live again for whoever checks out such a commit.
	return c.store.Adopt(ctx, c.head(r), func(path string) bool {
		return barred[path] || putBack[path] || sandbox.GuardsSetting(path)
	})
}

// publish moves or makes a branch, recording each name before it tries it.
func (c *Checkout) publish(ctx context.Context, r *record, source git.Source, d Delivery) error {
	err := source.Receive(ctx, c.store, d.Commit, c.plan.Base, c.plan.Target, r.Delivered.Branch)
	if err != nil {
		return err
	}
	var tried []string
	for range maxNames {
		r.Intended = d
		if err := c.save(*r); err != nil {
			return err
		}
		from := ""
		if d.Branch == r.Delivered.Branch {
			from = r.Delivered.Commit
		}
		if err = source.MoveBranch(ctx, d.Branch, from, d.Commit); err == nil {
			return c.settle(ctx, r)
		} else if !errors.Is(err, git.ErrBranchTaken) {
			return err
		}
		branches, err := source.Branches(ctx)
		if err != nil {
			return err
		}
		tried = append(tried, d.Branch)
		d.Branch = freeName(c.plan.Branch, append(branches, tried...))
	}
	return err
}

// finishDelivery looks up a delivery that a kill cut short, and retries it if
// it did not happen.
func (c *Checkout) finishDelivery(ctx context.Context, r *record) error {
	if r.Intended == (Delivery{}) {
		return nil
	}
	source, err := c.repository(ctx)
	if err != nil {
		return err
	}
	there, err := source.Contains(ctx, r.Intended.Branch, r.Intended.Commit)
	if err != nil {
		return err
	}
	if there {
		return c.settle(ctx, r)
	}
	return c.publish(ctx, r, source, r.Intended)
}

// settle records that the intended delivery happened, and puts the checkout's
// own HEAD and index on it.
func (c *Checkout) settle(ctx context.Context, r *record) error {
	// The branch is safe by now. A clone that the agent has broken beyond this
	// costs it no more than a confusing `git status`.
	if err := c.store.Align(ctx, r.Intended.Branch, r.Intended.Commit, r.Intended.Commit); err != nil && !errors.Is(err, git.ErrBrokenClone) {
		return err
	}
	r.Delivered, r.DeliveredOn, r.Intended, r.Absorbed = r.Intended, c.plan.Base, Delivery{}, nil
	return c.save(*r)
}

func (c *Checkout) repository(ctx context.Context) (git.Source, error) {
	source, err := c.open(ctx)
	if err == nil && !source.IsRepository() {
		err = fmt.Errorf("%s is not a git repository", c.plan.Source)
	}
	return source, err
}
