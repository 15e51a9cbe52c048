package cli

import (
	"context"
	"errors"

	"reeve/internal/op"
	"reeve/internal/platform/store"
	"reeve/internal/work/board"
)

// workOff works a task, and those that work for it, until nothing more can move: itself where it can, and else
// by waiting until nothing is due at the server. With lines it prints their events.
func (c *cli) workOff(ctx context.Context, n *op.Node, in op.WorkInput, lines bool, due func() (bool, error)) (op.WorkResult, error) {
	table := showTable(c.err, false)
	defer table.stop()
	if in.Follower = table; lines {
		in.Follower = boardLines{c.out}
	}
	if n.Remote == nil {
		return op.WorkBoard().Call(ctx, n, in)
	}
	return op.WorkResult{}, awaitServer(ctx, n, in, due)
}

func awaitServer(ctx context.Context, n *op.Node, work op.WorkInput, due func() (bool, error)) error {
	var in op.FollowAllInput
	// The last event is asked for, so that there is a look after the feed has begun.
	in.Tail, in.Deltas = new(1), new(false)
	feed, err := op.FollowAllEvents().Call(ctx, n, in)
	if err != nil {
		return err
	}
	const atRest = exitCode(exitOK)
	looked, ours := false, map[string]bool{work.Task: true}
	err = feed.Follow(ctx, func(e store.Event) error {
		if looked && e.Type != (board.Changed{}).EventType() && e.Stream != work.Task {
			return nil
		}
		if _, known := ours[e.Stream]; !known && looked {
			t, err := op.ShowTask().Call(ctx, n, op.TaskID{ID: e.Stream})
			ours[e.Stream] = err == nil && t.Within() == work.Task
		}
		if looked && !ours[e.Stream] {
			return nil
		} else if looked {
			work.Follower.Event(e.Stream, e)
		}
		more, err := due()
		if looked = true; err == nil && !more {
			return atRest
		}
		return err
	})
	if errors.Is(err, atRest) {
		return nil
	}
	return err
}
