package tie

import (
	"cmp"
	"context"
	"fmt"

	"reeve/internal/platform/git"
	"reeve/internal/platform/store"
	"reeve/internal/work/board"
	"reeve/internal/work/service"
)

const overtaken = "someone else has rewritten its branch; to go on from there, add a task with its URL"

// A drift is how the forge's history and that of the proved work have come apart.
type drift struct {
	// theirs is a commit that someone else has put the pull request's branch at.
	theirs string
	// forward is set if that keeps what the branch had, and joined if the work has it.
	forward, joined bool
	// lacking is the tip of the forge's base, if that lacks commits which the work builds on.
	lacking string
}

func (l *look) fetchBase(ctx context.Context, c *service.Connection) error {
	return c.Fetch(ctx, l.Upstream.Root, "refs/heads/"+l.Upstream.Base, l.Upstream.Tracking())
}

func (l *look) seeDrift(ctx context.Context, c *service.Connection) error {
	source, err := git.OpenSource(ctx, l.Upstream.Root)
	if err != nil {
		return err
	}
	if p := l.Pull; p.Key != "" && l.pull.Commit != p.Commit && l.pull.Commit != p.Pushing {
		if err := l.seeTheirs(ctx, c, source); err != nil {
			return err
		}
	}
	if l.Pull.Commit == l.result.Commit {
		return nil
	}
	if err := l.seeBase(ctx, source); err != nil || l.lacking == "" {
		return err
	}
	return cmp.Or(l.fetchBase(ctx, c), l.seeBase(ctx, source))
}

// seeTheirs goes by the branch itself, as a pull request may show a push late.
func (l *look) seeTheirs(ctx context.Context, c *service.Connection, source git.Source) error {
	p, plan, tracking := l.Pull, l.task.Checkout, l.Upstream.TrackingPull(l.Pull.Key)
	if err := c.Fetch(ctx, l.Upstream.Root, "refs/heads/"+p.Head, tracking); err != nil {
		return err
	}
	tip, err := source.Fetched(ctx, tracking)
	if err != nil || tip == p.Commit || tip == p.Pushing {
		return err
	}
	had := p.Commit
	if p.Adopted {
		had = cmp.Or(plan.Published, plan.Start, had)
	}
	if l.forward, err = source.Builds(ctx, tip, had); err != nil {
		return err
	}
	l.theirs = tip
	if l.joined, err = source.Builds(ctx, l.result.Commit, tip); err != nil || l.joined || !l.forward {
		return err
	}
	// They may have merged the base in, whose changes are then not the task's.
	return l.fetchBase(ctx, c)
}

func (l *look) seeBase(ctx context.Context, source git.Source) (err error) {
	if l.lacking, err = source.Fetched(ctx, l.Upstream.Tracking()); err != nil || l.lacking == "" {
		l.lacking = l.task.Checkout.Base
		return err
	}
	published, err := source.Builds(ctx, l.lacking, l.task.Checkout.Base)
	if published {
		l.lacking = ""
	}
	return err
}

// catchUp has the task merge in what it must before its work is pushed, and reports whether that is done.
func (l *look) catchUp(tx *store.Tx) (done bool, err error) {
	p := l.Pull
	if l.theirs != "" && p.Pushing != "" {
		if err := l.lapse(tx, l.pushPurpose(), "someone else has pushed first"); err != nil {
			return false, err
		}
		p.Pushing = ""
	}
	switch {
	case l.theirs == "":
	case !l.forward:
		p.Note = overtaken
		return false, nil
	case !l.joined:
		return false, l.join(tx, l.theirs, l.theirs)
	default:
		p.Shared = true
		if err := l.noteTip(tx, l.theirs, tx.Now); err != nil {
			return false, err
		}
	}
	switch {
	case l.lacking == "":
		return true, nil
	case !l.hasHeard("join " + l.lacking):
		// What it builds on may be there by now in another form, as after a squash.
		return false, l.join(tx, "", l.lacking)
	}
	p.Note = fmt.Sprintf("builds on commits that %s lacks, and would publish them; push %s first", l.Upstream.Tracking(), l.Upstream.Base)
	return false, nil
}

// join takes a commit as board.Task.Join does, and the one that it stands for.
func (l *look) join(tx *store.Tx, commit, tip string) error {
	p := l.Pull
	if !l.hasRounds() {
		return l.giveUp(tx)
	}
	p.Heard, p.Note = append(p.Heard, "join "+tip), fmt.Sprintf("merges %.10s in", tip)
	p.Joins++
	return l.change(tx, func(t *board.Task) error { return t.Join(commit) })
}
