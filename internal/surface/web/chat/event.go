package chat

import (
	"fmt"
	"strings"

	"reeve/internal/agent/ask"
	"reeve/internal/agent/builtin"
	"reeve/internal/agent/external"
	"reeve/internal/agent/gate"
	"reeve/internal/agent/hook"
	"reeve/internal/agent/session"
	"reeve/internal/agent/spend"
	"reeve/internal/agent/subagent"
	"reeve/internal/platform/model"
	"reeve/internal/platform/store"
	"reeve/internal/platform/text"
	"reeve/internal/surface/web/ui"
	"reeve/internal/work/fork"
	"reeve/internal/work/rewind"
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
				f.folded(headingOf(m.Source), m.Text)
				return
			}
			e := f.add(nil)
			e.view, e.detail, e.size = userMessage(e, m, f.event.Time), said(m.Text), len(m.Text)
		}),
		store.On(func(m session.AssistantMessage) {
			thought := thinkingOf(m.Message)
			if words := strings.TrimSpace(m.Text()); words != "" || thought != "" {
				e := f.add(nil)
				e.view, e.detail, e.size = agentMessage(e, words), said(thought), len(thought)
			}
		}),
	)
}

func headingOf(source session.Source) string {
	switch source {
	case session.FromCriteria:
		return "Reeve told the agent how its work is judged"
	case session.FromVerifier:
		return "Reeve told the agent what to mend"
	case session.FromHook:
		return "A hook told the agent"
	case session.FromHandOff:
		return "Reeve briefed the agent that takes over"
	}
	return "Reeve told the agent"
}

func thinkingOf(m model.Message) string {
	var thoughts []string
	for _, p := range m.Parts {
		if p.Kind == model.ThinkingPart {
			thoughts = append(thoughts, p.Text)
		}
	}
	return strings.TrimSpace(strings.Join(thoughts, "\n\n"))
}

func (f *fold) turns() store.Handler {
	return store.Each(
		store.On(func(r verify.RunStarted) { f.note(ui.Warn, r.Notes...) }),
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
		store.On(func(j verify.Judged) {
			for _, j := range j.Judgements {
				f.note(ui.Either(j.Passed, ui.Good, ui.Bad), j.Criterion+":", j.Status()+".", j.Telling().Reason)
			}
		}),
		store.On(func(h verify.HandedOff) { f.note(ui.Warn, h.To, "takes over from", h.From+":", h.Reason) }),
		store.On(func(session.Recovered) {
			f.note(ui.Warn, "Reeve has recovered. No call is run twice.")
		}),
		store.On(func(c session.CancelRequested) { f.note(ui.Plain, "Stopped by", c.By+".") }),
		store.On(func(w session.Rewound) { f.note(ui.Warn, w.Summary()) }),
		store.On(func(t rewind.Taken) { f.note(ui.Warn, t.Warning()) }),
		store.On(func(k fork.Forked) { f.add(forked(k.From)) }),
	)
}

func (f *fold) checks() store.Handler {
	add := func(what string, e verify.Evidence) { f.add(evidence(f.event.Seq, what, e)) }
	return store.Each(
		store.On(func(s verify.SetupFinished) { add("set-up", s.Evidence) }),
		store.On(func(c verify.CheckFinished) {
			add(ui.Either(c.Attempt == 0, "before the work", fmt.Sprint("attempt ", c.Attempt)), c.Evidence)
		}),
		store.On(func(c verify.CheckRepeated) { add("tried again", c.Evidence) }),
		store.On(func(c verify.ExamChecked) { add(strings.ReplaceAll(c.Purpose, "_", " "), c.Evidence) }),
		store.On(func(c verify.CommandFinished) { add("command", c.Evidence) }),
		store.On(func(c verify.ChecksEnded) {
			if c.Objection != nil {
				f.note(ui.Bad, "The attempt does not count:", c.Objection.Reason)
			}
		}),
		store.On(func(r verify.Restored) { f.note(ui.Warn, "Protected, and put back:", strings.Join(r.Paths, ", ")) }),
	)
}

func (f *fold) asides() store.Handler {
	return store.Each(
		store.On(func(a ask.Settled) { f.note(ui.Plain, answerTo(a)) }),
		store.On(func(h hook.Finished) { f.note(ui.Warn, text.Shorten(h.News(), 1000)) }),
		store.On(func(r gate.Referred) { f.note(ui.Plain, "Left to a person:", r.Reason) }),
		store.On(func(c session.ModelCalled) {
			if c.RetryInMS > 0 {
				f.note(ui.Warn, "The model's call failed, and is tried again after", text.TookMS(c.RetryInMS)+":", c.Error)
			}
		}),
		store.On(func(c session.Changed) {
			if c.By != "" && c.Mode != "" {
				f.note(ui.Plain, c.By, "chose", text.Dotted(c.Agent, ui.ModelName(c.Model), c.Mode+" mode"), "for the next run.")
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
		store.On(func(p builtin.Pruned) { f.note(ui.Plain, p.Report()) }),
		store.On(func(w builtin.Waiting) { f.note(ui.Plain, "Asleep until there is news of", w.For) }),
		store.On(func(p external.Prompted) {
			if p.Origin != external.Kept || len(p.Notes) > 0 {
				f.note(ui.Either(p.Stance == external.Asks, ui.Plain, ui.Warn), append([]string{p.Summary()}, p.Notes...)...)
			}
		}),
		store.On(func(g external.Governed) { f.note(ui.Warn, g.Findings()...) }),
		store.On(func(w spend.Warning) { f.note(ui.Warn, w.Summary()) }),
	)
}

func answerTo(a ask.Settled) string {
	switch {
	case a.Decision == ask.Withdrawn:
		return ""
	case a.Decision == ask.Deny:
		return "Denied by " + a.By + ui.Either(a.Text == "", ".", ": "+a.Text)
	case a.Text != "":
		return "Answered by " + a.By + ": " + a.Text
	}
	return ui.Either(a.CallID == "", "Approved by ", "Allowed by ") + a.By + "."
}
