package cli

import (
	"context"
	"errors"
	"slices"

	"reeve/internal/agent/ask"
	"reeve/internal/op"
	"reeve/internal/platform/hint"
	"reeve/internal/platform/store"
	"reeve/internal/platform/text"
	"reeve/internal/work/verify"
)

// An asker puts the asks of a session that another process runs to the person at
// the terminal, one at a time.
type asker struct {
	c       *cli
	n       *op.Node
	session string
	// open holds those that wait. The first is on the screen.
	open []ask.Ask
}

func (q *asker) asking() bool { return len(q.open) > 0 }

// onEvent keeps the prompt in step with the ledger.
func (q *asker) onEvent(ctx context.Context, e store.Event) {
	if opened, ok := payload[ask.Opened](e); ok {
		q.onOpened(ctx, opened)
	}
	if settled, ok := payload[ask.Settled](e); ok {
		if q.asking() && q.open[0].ID == settled.Ask {
			q.c.err.line("  " + q.c.err.paint(dim, text.Line(text.Dotted("Settled elsewhere", string(settled.Decision), settled.By))))
		}
		q.drop(settled.Ask)
	}
	// A run that is taken up again has printed over the prompt.
	if _, ok := payload[verify.RunStarted](e); ok {
		q.show()
	}
}

// onOpened looks the ask up, since it may be settled already, and since its event
// may hold only the start of a diff.
func (q *asker) onOpened(ctx context.Context, opened ask.Opened) {
	page, err := op.ListAsks().Call(ctx, q.n, op.AsksInput{Session: q.session})
	a := ask.Ask{ID: opened.Ask, Question: opened.Question}
	switch i := slices.IndexFunc(page.Items, func(a ask.Ask) bool { return a.ID == opened.Ask }); {
	case i >= 0:
		q.add(page.Items[i])
	case err != nil && opened.DiffBlob == "":
		q.add(a)
	case err != nil:
		q.c.complain("an ask can't be shown: "+err.Error(), "Read it with `reeve ask list`, and then: "+answerCommand(a))
	}
}

func (q *asker) add(a ask.Ask) {
	if q.open = append(q.open, a); len(q.open) == 1 {
		q.show()
	}
}

func (q *asker) drop(id string) {
	shown := q.asking() && q.open[0].ID == id
	if q.open = slices.DeleteFunc(q.open, func(a ask.Ask) bool { return a.ID == id }); shown {
		q.show()
	}
}

func (q *asker) show() {
	if q.asking() {
		q.c.err.question(q.open[0])
		q.c.err.choices(q.open[0])
	}
}

// onLine answers the ask on the screen with a typed line, or asks again.
func (q *asker) onLine(ctx context.Context, line string) (answered op.Answered, ok bool) {
	a := q.open[0]
	answer, ok := readAnswer(a, line)
	if !ok {
		q.c.err.choices(a)
		return answered, false
	}
	in := op.AnswerInput{ID: a.ID, Decision: string(answer.Decision), Remember: string(answer.Remember), Text: answer.Text}
	answered, err := op.AnswerAsk().Call(ctx, q.n, in)
	if err != nil {
		q.c.complain(err.Error(), hint.Of(err))
	}
	if errors.Is(err, hint.Unavailable) || errors.Is(err, hint.TooMany) {
		q.c.err.choices(a)
	} else {
		q.drop(a.ID)
	}
	return answered, err == nil
}
