package op

import (
	"context"
	"errors"
	"slices"
	"time"

	"reeve/internal/guard/access"
	"reeve/internal/platform/store"
	"reeve/internal/work/board"
	"reeve/internal/work/channel"
	"reeve/internal/work/outbox"
	"reeve/internal/work/service"
	"reeve/internal/work/worker"
)

func outboxOps() []Operation {
	return []Operation{ListLetters(), ShowLetter(), RetryLetter(), DropLetter()}
}

func (n *Node) outboxDuty() duty {
	return duty{"outbox", outbox.DueLanes, func(ctx context.Context, lane string) error {
		// While the settings are broken, letters wait.
		_, keys, err := n.keyedSettings(ctx)
		if err != nil {
			return err
		}
		return outbox.Deliver(ctx, n.Store.Masking(keys.masker), lane, n.couriers(keys))
	}}
}

// resendWithin is how long a wait for a letter's next attempt keeps `reeve work` from ending.
const resendWithin = 10 * time.Second

func (n *Node) nothingToResend(ctx context.Context) (bool, error) {
	lanes, err := outbox.DueLanes(n.Store.Read(ctx), time.Now().Add(resendWithin))
	return len(lanes) == 0, err
}

// unsent returns the latest letters of tasks that wait, or have failed since a time.
func unsent(r store.Reader, since time.Time) ([]outbox.Letter, error) {
	const most = 20
	pending, errPending := outbox.List(r, outbox.Pending, "", 0, most)
	failed, err := outbox.List(r, outbox.Failed, "", 0, most)
	return slices.DeleteFunc(append(pending, failed...), func(l outbox.Letter) bool {
		return l.Task == "" || l.State == outbox.Failed && l.Updated.Before(since)
	}), errors.Join(errPending, err)
}

// couriers are by the names that letters give.
func (n *Node) couriers(keys secrets) map[string]outbox.Courier {
	return map[string]outbox.Courier{
		service.Courier:  n.directory(keys),
		outbox.ForPeople: channel.Courier{Store: n.Store, Settings: n.usableSettings(), Getenv: keys.getenv},
	}
}

// LettersInput picks letters.
type LettersInput struct {
	State string `json:"state,omitempty" value:"WORD" doc:"only those that are pending, sent, failed, unknown or dropped"`
	Task  string `json:"task,omitempty" value:"ID" doc:"only those of this task"`
	Paging
}

// ListLetters lists the outbox, newest first.
func ListLetters() Op[LettersInput, Page[outbox.Letter]] {
	list := func(n *Node, ctx context.Context, in LettersInput) (p Page[outbox.Letter], err error) {
		r := n.Store.Read(ctx)
		state, err := outbox.ParseState(in.State)
		var t board.Task
		if in.Task != "" && err == nil {
			t, err = board.Find(r, in.Task)
		}
		if err != nil {
			return p, err
		}
		fetch := func(after store.Place, limit int) ([]outbox.Letter, error) {
			return outbox.List(r, state, t.ID, after.Rank, limit)
		}
		return page(in.Paging, fetch, func(l outbox.Letter) store.Place { return store.Place{Rank: l.Number} })
	}
	return define(list, Spec{Name: "outbox list", Summary: "List what Reeve has done at other services, or is to", Route: "GET /v1/outbox", Scope: access.Read})
}

// LetterID names one letter.
type LetterID struct {
	ID string `json:"id" arg:"ID" doc:"the letter's id, or the start of it"`
}

// ShowLetter describes a letter.
func ShowLetter() Op[LetterID, outbox.Letter] {
	show := func(n *Node, ctx context.Context, in LetterID) (outbox.Letter, error) {
		return outbox.Find(n.Store.Read(ctx), in.ID)
	}
	return define(show, Spec{Name: "outbox show", Summary: "Show a letter, and what came of it", Route: "GET /v1/outbox/{id}", Scope: access.Read})
}

// RetryLetter has a letter sent again.
func RetryLetter() Op[LetterID, outbox.Letter] {
	return changingLetter("retry", "Send a letter now; one whose delivery is unknown may arrive twice", outbox.Retry)
}

// DropLetter gives a letter up.
func DropLetter() Op[LetterID, outbox.Letter] {
	return changingLetter("drop", "Give up a letter that has not been sent", outbox.Drop)
}

func changingLetter(verb, summary string, change func(*store.Tx, string) (outbox.Letter, error)) Op[LetterID, outbox.Letter] {
	do := func(n *Node, ctx context.Context, in LetterID) (l outbox.Letter, err error) {
		err = n.write(ctx, func(tx *store.Tx) (err error) {
			if l, err = change(tx, in.ID); err != nil {
				return err
			}
			return worker.Stir(tx)
		})
		return l, err
	}
	return define(do, Spec{Name: "outbox " + verb, Summary: summary, Route: "POST /v1/outbox/{id}/" + verb, Scope: access.Approve})
}
