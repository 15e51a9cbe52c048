package review

import (
	"cmp"
	"context"
	"slices"
	"time"

	"reeve/internal/agent/session"
	"reeve/internal/platform/hint"
	"reeve/internal/platform/store"
	"reeve/internal/platform/text"
	"reeve/internal/work/board"
	"reeve/internal/work/checkout"
	"reeve/internal/work/verify"
)

// A Turn is one go of an agent at a task. One that a crash cut off counts with the
// turn that carried it on, and a reviewer's does not count.
type Turn struct {
	// Number counts from 1, over all the task's sessions.
	Number  int       `json:"number"`
	Session string    `json:"session"`
	Agent   string    `json:"agent"`
	Started time.Time `json:"started"`

	task string
	// from and to are the files before and after it. Until it has ended, to is zero.
	from, to checkout.Version
}

// Turns lists a task's turns.
func Turns(r store.Reader, t board.Task) ([]Turn, error) {
	all, err := history(r, t)
	all = slices.DeleteFunc(all, func(turn Turn) bool { return turn.task != t.ID })
	for i := range all {
		all[i].Number = i + 1
	}
	return all, err
}

// A mark is an event that says something of a checkout's files.
type mark struct {
	store.Event
	task string
}

// history lists the turns of all the tasks that work in one's checkout, in order.
func history(r store.Reader, t board.Task) (turns []Turn, err error) {
	marks, err := marksOf(r, t)
	if err != nil {
		return nil, err
	}
	var files checkout.Version
	var task string
	bases := map[string]string{} // by session
	seen := func(sessionID, tree string) {
		files = checkout.Version{Base: bases[sessionID], Tree: tree}
		if last := len(turns) - 1; last >= 0 && turns[last].to.Tree == "" {
			turns[last].to = files
		}
	}
	handle := store.Each(
		store.Try(func(e store.Event, run verify.RunStarted) error {
			files, bases[e.Stream] = cmp.Or(files, run.Checkout.First()), run.Checkout.Bases()
			return nil
		}),
		store.Try(func(e store.Event, turn session.TurnStarted) error {
			if len(turns) == 0 || turns[len(turns)-1].to.Tree != "" {
				turns = append(turns, Turn{Session: e.Stream, Agent: turn.Agent, Started: e.Time, task: task, from: files})
			}
			return nil
		}),
		store.Try(func(e store.Event, checks verify.ChecksStarted) error {
			if checks.Attempt > 0 {
				seen(e.Stream, checks.Tree)
			}
			return nil
		}),
		store.Try(func(e store.Event, run verify.RunEnded) error {
			if run.Tree != "" {
				seen(e.Stream, run.Tree)
			}
			return nil
		}),
	)
	for i := 0; i < len(marks) && err == nil; i++ {
		task = marks[i].task
		err = handle(marks[i].Event)
	}
	return turns, err
}

func marksOf(r store.Reader, t board.Task) (marks []mark, err error) {
	tasks, err := board.InCheckout(r, t.Owner())
	if err != nil {
		return nil, err
	}
	types := []string{verify.RunStarted{}.EventType(), session.TurnStarted{}.EventType(), verify.ChecksStarted{}.EventType(), verify.RunEnded{}.EventType()}
	for _, task := range tasks {
		sessions, err := session.OfTask(r, task.ID)
		sessions = slices.DeleteFunc(sessions, func(s session.Session) bool { return task.IsReviewer(s.ID) })
		for i := 0; i < len(sessions) && err == nil; i++ {
			_, err = r.Replay(sessions[i].ID, 0, func(e store.Event) error {
				if slices.Contains(types, e.Type) {
					marks = append(marks, mark{e, task.ID})
				}
				return nil
			})
		}
		if err != nil {
			return nil, err
		}
	}
	slices.SortFunc(marks, func(a, b mark) int { return cmp.Compare(a.Position, b.Position) })
	return marks, nil
}

// OfTurn returns what one turn changed.
func (c *Change) OfTurn(ctx context.Context, number int) (Span, error) {
	turns, err := Turns(c.reader, c.task)
	if err != nil {
		return Span{}, err
	}
	if number < 1 || number > len(turns) {
		return Span{}, hint.With(hint.NotFound.Refusef("%s has had %s, and there is no turn %d", c.task.ID, text.Count(len(turns), "turn"), number),
			"List them with: reeve task turns %s", c.task.ID)
	}
	return c.spanOf(ctx, turns[number-1])
}

// spanOf starts from the files that the turn was given, with any merge of the target in them.
func (c *Change) spanOf(ctx context.Context, turn Turn) (Span, error) {
	to := cmp.Or(turn.to, c.latest)
	from, err := c.view.Apply(ctx, turn.from.Tree, turn.from.Base, to.Base)
	return Span{From: from, To: to.Tree, Live: c.Live && turn.to.Tree == "", base: to.Base}, err
}

// ownPart returns what a task has done in a checkout that it shares. What others did
// between its turns is on both sides, and so does not show.
func (c *Change) ownPart(ctx context.Context) (Span, error) {
	turns, err := history(c.reader, c.task)
	if err != nil {
		return Span{}, err
	}
	part := Span{From: c.latest.Tree, To: c.latest.Tree, base: c.latest.Base}
	turns = slices.DeleteFunc(turns, func(turn Turn) bool { return turn.task != c.task.ID })
	for i, turn := range turns {
		s, err := c.spanOf(ctx, turn)
		if i > 0 && err == nil {
			s.From, err = c.view.Apply(ctx, part.From, part.To, s.From)
		}
		if part = s; err != nil {
			return Span{}, err
		}
	}
	return part, nil
}
