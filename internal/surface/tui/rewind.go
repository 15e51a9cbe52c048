package tui

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"reeve/internal/agent/session"
	"reeve/internal/op"
	"reeve/internal/platform/text"
	"reeve/internal/surface/tui/paint"
	"reeve/internal/surface/wording"
	"reeve/internal/work/rewind"
)

// maxPages bounds how much of a list is read for one screen.
const maxPages = 25

// pages reads a list whole, or its first maxPages pages. It runs beside the loop.
func pages[In, Item any](a *app, o op.Op[In, op.Page[Item]], in *In, paging *op.Paging) (all []Item, more bool, err error) {
	for range maxPages {
		page, err := o.Call(a.ctx, a.node, *in)
		if all, paging.Cursor = append(all, page.Items...), page.Next; err != nil || page.Next == "" {
			return all, false, err
		}
	}
	return all, true, nil
}

func (a *app) rewind(argument string) {
	t := a.talk
	number, ok := a.turnIn(argument)
	if !ok {
		return
	} else if t.running {
		a.flash("The agent is at work. Esc interrupts it.")
		return
	}
	in := op.SessionTurnsInput{SessionID: t.session()}
	a.inTurn(func() func() step {
		return func() step {
			turns, _, err := pages(a, op.ListSessionTurns(), &in, &in.Paging)
			slices.SortFunc(turns, func(x, y rewind.Turn) int { return x.Turn - y.Turn })
			return func() {
				if i := slices.IndexFunc(turns, func(t rewind.Turn) bool { return t.Turn == number }); err != nil {
					a.fail(err)
				} else if number > 0 {
					a.previewRewind(op.RewindScope{Turn: number}, either(i < 0, nil, turns[max(i, 0):]))
				} else {
					a.chooseTurn(turns)
				}
			}
		}
	})
}

func (a *app) chooseTurn(turns []rewind.Turn) {
	p := a.pick("Go back to before which turn?", "There is none to go back to.")
	if a.talk.detail.Rewound != nil {
		p.all = append(p.all, choice{label: "Undo the last rewind", act: func() { a.previewRewind(op.RewindScope{Undo: true}, nil) }})
	}
	for i, turn := range slices.Backward(turns) {
		if !turn.Rewound {
			label := fmt.Sprintf("%d. %s", turn.Turn, cmp.Or(turn.Prompt, "(the agent went on)"))
			p.all = append(p.all, choice{label: label, detail: ago(turn.Started), act: func() { a.previewRewind(op.RewindScope{Turn: turn.Turn}, turns[i:]) }})
		}
	}
	p.filter()
}

// previewRewind shows what would change, and offers the ways. The first of taken is the turn that it goes back to.
func (a *app) previewRewind(scope op.RewindScope, taken []rewind.Turn) {
	scope.SessionID = a.talk.session()
	do(a, op.PreviewRewind(), scope, func(r op.Rewind) {
		for _, conflict := range r.Conflicts {
			scope.Keep = append(scope.Keep, conflict.Path)
		}
		way := func(label, detail string, change func(*op.RewindScope)) choice {
			in := op.RewindInput{RewindScope: scope}
			change(&in.RewindScope)
			return choice{label: label, detail: detail, act: func() { do(a, op.RewindSession(), in, func(r op.Rewind) { a.rewound(r, taken) }) }}
		}
		doubtful := len(r.Unconfirmed) > 0
		ways := []choice{way(either(scope.Undo, "Undo it", "Rewind the files and the conversation"), either(doubtful, "also what may be yours", ""), func(s *op.RewindScope) { s.Confirm = doubtful })}
		if doubtful {
			ways = append(ways, way("The same, but keep what may be mine", "", func(s *op.RewindScope) { s.KeepUnknown = true }))
		}
		if !scope.Undo && r.ChangedFiles > 0 {
			ways = append(ways, way("Only the conversation", "", func(s *op.RewindScope) { s.Conversation, s.Keep = true, nil }),
				way("Only the files", "", func(s *op.RewindScope) { s.Files, s.Confirm = true, doubtful }))
		}
		a.choose(either(scope.Undo, "Undo the last rewind?", fmt.Sprintf("Go back to before turn %d?", scope.Turn)), a.rewindLines(r), append(ways, choice{label: "Cancel"})...)
	})
}

func (a *app) rewindLines(r op.Rewind) (lines []string) {
	paths := func(heading string, names []string) {
		if len(names) > 0 {
			lines = append(lines, a.Hang("  "+a.In(paint.Warn, "! "), heading+": "+text.Line(strings.Join(names, ", ")))...)
		}
	}
	var conflicts []string
	for _, c := range r.Conflicts {
		conflicts = append(conflicts, c.Path+" ("+c.Why+")")
	}
	paths("Left as they are, since they can't be taken back cleanly", conflicts)
	paths("Changed while a command ran, by it or by you", r.Unconfirmed)
	paths("Kept, since nobody can tell who changed them", r.Unknown)
	paths("Not covered, being ignored, too large or unreadable", r.LeftOut)
	lines = append(lines, a.In(paint.Dim, "  "+either(r.ChangedFiles == 0, "No file would change.", text.Count(r.ChangedFiles, "path")+" would change. /rewind can undo that.")))
	for _, c := range r.Changes {
		lines = append(lines, "  "+a.Line(paint.Bold, c.Path)+"  "+a.Line(paint.Dim, text.Dotted(c.Status, c.Note)))
		for _, line := range a.Hunks(c.Diff) {
			lines = append(lines, "  "+line)
		}
	}
	return lines
}

// rewound puts the message that was taken back in the composer, ready to edit.
func (a *app) rewound(r op.Rewind, taken []rewind.Turn) {
	if r.Conversation && len(taken) > 0 {
		a.inTurn(func() func() step {
			in := op.EventsInput{SessionID: op.SessionID{ID: r.Session}, Paging: op.Paging{Limit: 10}}
			in.After, in.Type = taken[0].Seq-1, []string{session.UserMessage{}.EventType()}
			return func() step {
				// Without it, the history still has the message.
				page, _ := op.ListEvents().Call(a.ctx, a.node, in)
				for _, e := range page.Items {
					if m, _ := payload[session.UserMessage](e); m.Source == session.FromPerson && (len(taken) == 1 || e.Seq < taken[1].Seq) {
						return func() { a.restore(m.Text) }
					}
				}
				return func() {}
			}
		})
	}
}

// showDiff shows what the conversation's turns have changed, or a task's whole change.
func (a *app) showDiff(string) {
	if task := a.talk.detail.Task; task != "" {
		a.review(task).tab = changesTab
		return
	}
	in, done := op.HunksInput{SessionID: a.talk.session()}, a.errand("Reading the changes")
	a.inTurn(func() func() step {
		return func() step {
			hunks, more, err := pages(a, op.ListHunks(), &in, &in.Paging)
			return func() {
				if done(); err != nil {
					a.fail(err)
				} else if len(hunks) == 0 {
					a.out.remark(wording.Plain, "No file has changed since this conversation began.")
				} else {
					a.page("Changes since this conversation began"+either(more, ", the first of them", ""), a.hunkLines(hunks))
				}
			}
		}
	})
}

func (a *app) hunkLines(hunks []rewind.Hunk) (lines []string) {
	for _, k := range hunks {
		lines = append(lines, a.Line(paint.Bold, k.Path)+"  "+a.Line(paint.Dim, text.Dotted(k.String(), k.Note)))
		lines = append(append(lines, a.Hunks(k.Diff)...), "")
	}
	return lines
}
