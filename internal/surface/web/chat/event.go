package chat

import (
	"strings"

	"reeve/internal/agent/builtin"
	"reeve/internal/agent/session"
	"reeve/internal/agent/subagent"
	"reeve/internal/platform/store"
	"reeve/internal/platform/text"
	"reeve/internal/surface/web/ui"
	"reeve/internal/surface/wording"
	"reeve/internal/work/fork"
	"reeve/internal/work/verify"
)

// note adds a line of Reeve's own, unless there are no words.
func (f *fold) note(tone ui.Tone, words ...string) {
	if joined := strings.TrimSpace(strings.Join(words, " ")); joined != "" {
		f.add(note(tone, joined))
	}
}

// folded adds a line of Reeve's own that unfolds to a text.
func (f *fold) folded(title, words string) {
	e := f.add(nil)
	e.view, e.detail, e.size = foldedNote(e, title), ui.Output(words), len(words)
}

func (f *fold) messages() store.Handler {
	return store.Each(
		store.On(func(m session.UserMessage) {
			if !m.Source.Prompts() {
				f.folded(wording.Heading(m.Source), m.Text)
				return
			}
			e := f.add(nil)
			e.view, e.detail, e.size = userMessage(e, m, f.event.Time), said(m.Text), len(m.Text)
		}),
		store.On(func(m session.AssistantMessage) {
			thought := wording.Thinking(m.Message)
			if words := strings.TrimSpace(m.Text()); words != "" || thought != "" {
				e := f.add(nil)
				e.view, e.detail, e.size = agentMessage(e, words), said(thought), len(thought)
			}
		}),
	)
}

func (f *fold) turns() store.Handler {
	return store.Each(
		store.On(func(t session.TurnStarted) { f.add(turnStart(f.session, t)) }),
		store.On(func(t session.TurnEnded) {
			if f.abandon(); t.Outcome != session.Completed {
				f.add(turnEnd(t)).turnEnd = &t
			}
		}),
		store.On(func(r verify.RunEnded) {
			if n := len(f.entries); n > 0 && f.entries[n-1].turnEnd != nil && f.entries[n-1].turnEnd.Outcome == r.Outcome {
				f.entries[n-1].view, f.entries[n-1].turnEnd = runEnd(r), nil
			} else {
				f.add(runEnd(r))
			}
		}),
		store.On(func(c session.CancelRequested) { f.note(ui.Plain, "Stopped by", c.By+".") }),
		store.On(func(k fork.Forked) { f.add(forked(k.From)) }),
	)
}

func (f *fold) checks() store.Handler {
	return wording.Evidence(func(occasion string, e verify.Evidence) { f.add(evidence(f.event.Seq, occasion, e)) })
}

func (f *fold) asides() store.Handler {
	return store.Each(
		wording.Remarks(func(tone wording.Tone, words string) { f.note(ui.Tone(tone), words) }),
		store.On(func(c session.Changed) {
			if c.By != "" && c.Mode != "" {
				f.note(ui.Plain, c.By, "chose", text.Dotted(c.Agent, wording.Model(c.Model), c.Mode+" mode"), "for the next run.")
			}
		}),
		store.On(func(n builtin.Noted) {
			if n.Kind != builtin.DateNote {
				f.folded("Reeve's note to the agent: "+strings.ReplaceAll(string(n.Kind), "_", " "), n.Text)
			}
		}),
		store.On(func(c builtin.Compacted) {
			if c.Before == 0 {
				f.note(ui.Plain, c.Report())
			} else {
				f.folded(c.Report(), c.Text())
			}
		}),
		store.On(func(s subagent.Started) { f.add(delegated(s)) }),
	)
}
