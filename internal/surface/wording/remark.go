package wording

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
	"reeve/internal/platform/model"
	"reeve/internal/platform/store"
	"reeve/internal/platform/text"
	"reeve/internal/work/rewind"
	"reeve/internal/work/verify"
)

// A Tone says how a remark is to be taken.
type Tone string

// The tones.
const (
	Plain Tone = "plain"
	Good  Tone = "good"
	Warn  Tone = "warn"
	Bad   Tone = "bad"
)

// Remarks handles the events that come down to a line of Reeve's own. The words are not cleaned.
func Remarks(remark func(Tone, string)) store.Handler {
	say := func(tone Tone, words ...string) {
		if joined := strings.TrimSpace(strings.Join(words, " ")); joined != "" {
			remark(tone, joined)
		}
	}
	return store.Each(
		store.On(func(r verify.RunStarted) { say(Warn, r.Notes...) }),
		store.On(func(j verify.Judged) {
			for _, j := range j.Judgements {
				say(map[bool]Tone{true: Good, false: Bad}[j.Passed], j.Criterion+":", j.Status()+".", j.Telling().Reason)
			}
		}),
		store.On(func(h verify.HandedOff) { say(Warn, h.To, "takes over from", h.From+":", h.Reason) }),
		store.On(func(c verify.ChecksEnded) {
			if c.Objection != nil {
				say(Bad, "The attempt does not count:", c.Objection.Reason)
			}
		}),
		store.On(func(r verify.Restored) { say(Warn, "Protected, and put back:", strings.Join(r.Paths, ", ")) }),
		store.On(func(session.Recovered) { say(Warn, "Reeve has recovered. No call is run twice.") }),
		store.On(func(w session.Rewound) { say(Warn, w.Summary()) }),
		store.On(func(t rewind.Taken) { say(Warn, t.Warning()) }),
		store.On(func(a ask.Settled) { say(Plain, answerTo(a)) }),
		store.On(func(h hook.Finished) { say(Warn, text.Shorten(h.News(), 1000)) }),
		store.On(func(r gate.Referred) { say(Plain, "Left to a person:", r.Reason) }),
		store.On(func(c session.ModelCalled) {
			if c.RetryInMS > 0 {
				say(Warn, "The model's call failed, and is tried again after", text.TookMS(c.RetryInMS)+":", c.Error)
			}
		}),
		store.On(func(p builtin.Pruned) { say(Plain, p.Report()) }),
		store.On(func(w builtin.Waiting) { say(Plain, "Asleep until there is news of", w.For) }),
		store.On(func(p external.Prompted) {
			if p.Origin != external.Kept || len(p.Notes) > 0 {
				say(map[bool]Tone{true: Plain, false: Warn}[p.Stance == external.Asks], append([]string{p.Summary()}, p.Notes...)...)
			}
		}),
		store.On(func(g external.Governed) { say(Warn, g.Findings()...) }),
		store.On(func(w spend.Warning) { say(Warn, w.Summary()) }),
	)
}

func answerTo(a ask.Settled) string {
	switch {
	case a.Decision == ask.Withdrawn:
		return ""
	case a.Decision == ask.Deny && a.Text != "":
		return "Denied by " + a.By + ": " + a.Text
	case a.Decision == ask.Deny:
		return "Denied by " + a.By + "."
	case a.Text != "":
		return "Answered by " + a.By + ": " + a.Text
	case a.CallID == "":
		return "Approved by " + a.By + "."
	}
	return "Allowed by " + a.By + "."
}

// Evidence handles each command that Reeve has run to prove something, with the occasion in a few words.
func Evidence(show func(occasion string, e verify.Evidence)) store.Handler {
	return store.Each(
		store.On(func(s verify.SetupFinished) { show("set-up", s.Evidence) }),
		store.On(func(c verify.CheckFinished) {
			if c.Attempt == 0 {
				show("before the work", c.Evidence)
			} else {
				show(fmt.Sprint("attempt ", c.Attempt), c.Evidence)
			}
		}),
		store.On(func(c verify.CheckRepeated) { show("tried again", c.Evidence) }),
		store.On(func(c verify.ExamChecked) { show(strings.ReplaceAll(c.Purpose, "_", " "), c.Evidence) }),
		store.On(func(c verify.CommandFinished) { show("command", c.Evidence) }),
	)
}

// Thinking returns what a message holds of its model's thinking.
func Thinking(m model.Message) string {
	var thoughts []string
	for _, p := range m.Parts {
		if p.Kind == model.ThinkingPart {
			thoughts = append(thoughts, p.Text)
		}
	}
	return strings.TrimSpace(strings.Join(thoughts, "\n\n"))
}
