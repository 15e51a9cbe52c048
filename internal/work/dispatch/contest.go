package dispatch

import (
	"cmp"
	"context"
	_ "embed" // for the prompt
	"fmt"

	"reeve/internal/agent/session"
	"reeve/internal/platform/store"
	"reeve/internal/platform/text"
	"reeve/internal/work/board"
	"reeve/internal/work/checkout"
)

//go:embed compare.md
var comparePrompt string

// maxCompared is how many bytes of diffs a judge is shown, of all ways together.
const maxCompared = 64 << 10

// compare sets a judge to rank the ways that are tied. It is told nothing that their agents said.
func (h *hand) compare(ctx context.Context, item board.Item) (upshot, error) {
	ways, errWays := board.OfGoal(h.Store.Read(ctx), h.ID)
	ranking, err := h.Contest.Rank(h.Store.Read(ctx), ways)
	if err = cmp.Or(errWays, err); err != nil {
		return nil, err
	}
	question, tied := fmt.Sprintf("%s\n## The task\n\n%s\n\n%s", comparePrompt, h.Title, text.Head(h.Description, maxCompared/4)), ranking.Tied()
	for _, id := range tied {
		patch, err := h.Hands.Patch(ctx, id, maxCompared/len(tied))
		if err != nil {
			patch = "It can't be shown: " + err.Error()
		}
		question += "\n\n" + session.Relayed("The diff of "+id, cmp.Or(patch, "Nothing has changed."))
	}
	return func(tx *store.Tx, t *board.Task) error {
		if !t.Holds(item) {
			return nil
		}
		t.Finish(item)
		return t.CallUmpire(tx, question)
	}, ctx.Err()
}

// take gives a task the files of the way that is kept.
func (h *hand) take(ctx context.Context, item board.Item) (upshot, error) {
	if err := h.Hands.Vacate(ctx, h.Task); err != nil {
		return nil, err
	}
	var taken string
	err := h.withFiles(ctx, func(files *checkout.Checkout) (err error) {
		taken, err = files.Take(ctx, h.Contest.Taken, cmp.Or(item.Arg, h.Branch))
		return err
	})
	if err != nil {
		return nil, err
	}
	return func(_ *store.Tx, t *board.Task) error {
		t.Finish(item)
		t.Contest.Taken = taken
		return nil
	}, nil
}
