package tui

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"reeve/internal/agent/builtin"
	"reeve/internal/agent/session"
	"reeve/internal/agent/subagent"
	"reeve/internal/guard/rules"
	"reeve/internal/platform/model"
	"reeve/internal/platform/store"
	"reeve/internal/platform/text"
	"reeve/internal/surface/tui/paint"
	"reeve/internal/surface/wording"
	"reeve/internal/work/fork"
	"reeve/internal/work/verify"
)

// Folded, a message keeps so many of its lines, and so do a diff, an output and a failure's output.
const foldedMessage, foldedDiff, foldedOutput, foldedFailure = 12, 20, 3, 8

// A transcript turns a session's events into lines.
type transcript struct {
	*page
	cli CommandLine
	// unfolded is set if nothing is left out.
	unfolded bool
	draft    draft
	// calls are those that have begun and not ended.
	calls []session.ToolStarted
	// edited is set once the run under way has edited a file.
	edited bool
	// echoed has the request ids of the messages that were printed as they were sent.
	echoed map[string]bool
}

func (t *transcript) handler() store.Handler {
	return store.Each(
		store.On(t.onDelta), store.On(t.onMessage), store.On(t.onAnswer), store.On(t.onResult), store.On(t.onRunEnded),
		store.On(func(c session.ToolStarted) { t.calls = append(t.calls, c) }),
		store.On(func(c session.ModelCalled) {
			if c.Error != "" && c.Purpose == "" {
				t.dropDraft()
			}
		}),
		store.On(func(session.TurnEnded) { t.abandon() }),
		store.On(func(c session.TodosChanged) {
			if t.unfolded || !slices.ContainsFunc(c.Todos, isOpenTodo) {
				t.add(doings, t.Rewrap(todoList(t.Painter, c.Todos))...)
			}
		}),
		store.On(func(c verify.CheckoutReady) {
			for _, note := range c.Notes() {
				t.remark(wording.Warn, note)
			}
		}),
		store.On(func(c builtin.Compacted) { t.aside(c.Report(), either(c.Before == 0, "", c.Text())) }),
		store.On(func(s subagent.Started) {
			t.remark(wording.Plain, fmt.Sprintf("The subagent %s begins: %s", s, s.Title))
		}),
		store.On(func(f fork.Forked) { t.remark(wording.Plain, "Forked from "+f.From+", which stays as it was.") }),
		wording.Evidence(t.onEvidence), wording.Remarks(t.remark),
	)
}

func (t *transcript) onMessage(m session.UserMessage) {
	switch {
	case !m.Source.Prompts():
		if t.unfolded || m.Source != session.FromCriteria && m.Source != session.FromCommand {
			t.aside(wording.Heading(m.Source)+".", m.Text)
		}
	case t.echoed[m.RequestID]:
		delete(t.echoed, m.RequestID)
	default:
		words := m.Text
		for _, file := range m.Attachments {
			if !strings.Contains(words, file.Name) {
				words += "\n[" + file.Name + "]"
			}
		}
		t.said(either(m.Source == session.FromAgent, "An agent says: ", "") + words)
	}
}

// said prints a person's words.
func (t *transcript) said(words string) {
	lines, more := t.fold(paint.Split(paint.Clean(strings.TrimSpace(words))), foldedMessage, false)
	rows := t.Hang(t.In(paint.Accent.And(paint.Bold), "› "), t.In(paint.Bold, strings.Join(lines, "\n")))
	t.add(alone, append(either(t.unfolded, rows, first(rows, 3*foldedMessage)), more...)...)
}

// aside is a line of Reeve's own, which unfolds to a text.
func (t *transcript) aside(title, words string) {
	if t.remark(wording.Plain, title); t.unfolded {
		t.output(words, 0)
	}
}

// fold keeps the first or the last lines, and returns a line that says how many it has left out.
func (t *transcript) fold(lines []string, keep int, end bool) (kept, more []string) {
	if t.unfolded || len(lines) <= keep+1 {
		return lines, nil
	}
	more = []string{t.In(paint.Dim, fmt.Sprintf("  … %s %s · ctrl+o", text.Count(len(lines)-keep, "line"), either(end, "before", "more")))}
	return either(end, last(lines, keep), first(lines, keep)), more
}

func (t *transcript) onDelta(d session.Delta) {
	if d.At == 0 && d.Kind != model.ThinkingPart && t.draft.said.Len() > 0 {
		t.dropDraft()
	}
	if d.Kind != model.ThinkingPart {
		t.thought(t.draft.thought)
	}
	t.answerLines(func() []string { return t.draft.add(*t.Painter, d) })
}

// answerLines adds what render returns, and parts the first lines of an answer from the last of another.
func (t *transcript) answerLines(render func() []string) {
	if !t.draft.stream.Started() && t.last == answer {
		t.last = alone
	}
	t.add(answer, render()...)
}

func (t *transcript) thought(thinking string) {
	if t.draft.thoughtShown || strings.TrimSpace(thinking) == "" {
		return
	}
	style := paint.Dim.And(paint.Italic)
	if t.draft.thoughtShown = true; t.unfolded {
		t.add(alone, t.Hang(t.In(paint.Dim, "∴ "), t.In(style, paint.Clean(thinking)))...)
	} else {
		t.add(doings, t.In(paint.Dim, "∴ ")+t.In(style, paint.Fit(text.Line(text.Head(thinking, 1000)), t.Width-2)))
	}
}

func (t *transcript) onAnswer(m session.AssistantMessage) {
	rest, continues := t.draft.rest(m.Text())
	if !t.draft.stream.Started() {
		t.thought(wording.Thinking(m.Message))
		t.draft.stream, rest = paint.Stream{}, m.Text()
	} else if !continues {
		t.remark(wording.Plain, "The answer, as it was recorded:")
		t.draft.stream, rest = paint.Stream{}, m.Text()
	}
	t.answerLines(func() []string {
		return append(t.draft.stream.Add(*t.Painter, rest), t.draft.stream.End(*t.Painter)...)
	})
	t.draft = draft{}
}

// dropDraft ends an answer that will not be recorded. What has been read of it stays, marked.
func (t *transcript) dropDraft() {
	if strings.TrimSpace(t.draft.said.String()) != "" {
		t.answerLines(func() []string { return t.draft.stream.End(*t.Painter) })
		t.remark(wording.Plain, "That answer was cut short, and is not part of the conversation.")
	}
	t.draft = draft{}
}

// abandon gives up what a turn has left unfinished.
func (t *transcript) abandon() {
	t.dropDraft()
	for _, c := range t.calls {
		t.add(doings, callLine(t.Painter, t.In(paint.Warn, "!"), c.Tool, c.Summary, "unfinished"))
	}
	t.calls = nil
}

func callLine(p *paint.Painter, mark, tool, subject, outcome string) string {
	tool, outcome = paint.Fit(text.Line(tool), 24), paint.Fit(text.Line(outcome), max(p.Width/3, 10))
	subject = paint.Fit(text.Line(text.Head(subject, 2000)), max(p.Width-paint.Width(tool+outcome)-5, 10))
	return strings.TrimRight(mark+" "+strings.TrimLeft(p.In(paint.Bold, tool)+" "+subject, " ")+"  "+p.In(paint.Dim, outcome), " ")
}

func (t *transcript) onResult(r session.ToolFinished) {
	var call session.ToolStarted
	if i := slices.IndexFunc(t.calls, func(c session.ToolStarted) bool { return c.CallID == r.CallID }); i >= 0 {
		call = t.calls[i]
		t.calls = slices.Delete(t.calls, i, i+1)
	}
	ok := r.Status == session.ToolOK
	t.edited = t.edited || ok && call.Action.Kind == rules.Edit
	if ok && r.State.Todos != nil {
		return
	}
	subject, took := cmp.Or(r.Summary, call.Summary), either(r.DurationMS >= 1000, text.TookMS(r.DurationMS), "")
	t.add(doings, callLine(t.Painter, either(ok, t.In(paint.Accent, "●"), t.In(paint.Bad, "✗")), r.Tool, subject, text.Dotted(r.Brief, took)))
	if command := call.Action.Command; t.unfolded && (strings.Contains(command, "\n") || len(command) > t.Width/2) {
		t.add(doings, t.Break("  $ ", strings.Join(t.Code("sh", paint.Reveal(command)), "\n"))...)
	}
	switch {
	case !ok:
		t.output(r.Output, foldedFailure)
	case call.Action.Diff != "":
		lines, more := t.fold(t.Hunks(call.Action.Diff), foldedDiff, false)
		for _, line := range lines {
			t.add(doings, t.inset("  "+line))
		}
		t.add(doings, more...)
	case t.unfolded, call.Action.Kind == rules.Bash && !strings.HasPrefix(r.Output, "[No output"), call.Action.Kind == rules.Mcp:
		t.output(r.Output, foldedOutput)
	}
	if blob := cmp.Or(r.OutputBlob, call.DiffBlob); t.unfolded && blob != "" {
		t.add(doings, t.In(paint.Dim, "  There is more: reeve blob get "+text.Line(blob)))
	}
}

// inset keeps a folded line to one row.
func (t *transcript) inset(line string) string {
	return either(t.unfolded, line, paint.Fit(line, t.Width))
}

// output adds the end of what a command has printed.
func (t *transcript) output(output string, keep int) {
	lines, more := t.fold(paint.Split(paint.Clean(output)), keep, true)
	t.add(doings, more...)
	for _, line := range lines {
		t.add(doings, t.inset("  "+t.In(paint.Dim, line)))
	}
}

func (t *transcript) onEvidence(occasion string, e verify.Evidence) {
	mark := either(e.Passed, t.In(paint.Good, "✓"), t.In(paint.Bad, "✗"))
	t.add(doings, t.Hang(mark+" ", text.Line(e.Command)+"  "+t.Line(paint.Dim, text.Dotted(occasion, e.Status(), text.TookMS(e.DurationMS))))...)
	t.output(e.Excerpt, foldedFailure)
}

// onRunEnded has a chat end in a quiet line, and all else in its verdict.
func (t *transcript) onRunEnded(r verify.RunEnded) {
	edited := t.edited || r.ChangedFiles > 0
	t.edited = false
	t.abandon()
	cost := text.Dotted(text.TookMS(r.DurationMS), either(r.Usage.Calls == 0, "", r.Usage.Cost()))
	passes := len(r.Checks) > 0 && !slices.ContainsFunc(r.Checks, func(c verify.Result) bool { return !c.Passed })
	switch {
	case r.Outcome == session.Unverified && passes && r.ChangedFiles == 0 && len(r.Judgements) == 0:
		// In a conversation that is mostly the answer to a question.
		t.add(alone, t.remarkLines(wording.Plain, text.Dotted("unverified", r.Reason, cost))...)
	case r.Outcome == session.Completed:
		unproved := either(edited, "on the agent's word: /verify runs a check", "")
		t.add(alone, t.remarkLines(wording.Plain, text.Dotted("completed", unproved, r.Branch, cost))...)
	case r.Outcome == session.Aborted:
		t.add(alone, t.remarkLines(wording.Warn, text.Dotted("Interrupted", r.Reason, cost))...)
	case r.Outcome == session.Interrupted:
		t.remark(wording.Plain, "Paused: "+r.Reason+".")
	default:
		t.painted(t.cli.Verdict(r))
		t.lines = append(t.lines, t.Hang("  ", t.In(paint.Dim, strings.TrimSpace(cost+"\n"+paint.Clean(r.Hint))))...)
	}
}

// replay adds events that are in the past, less the turns that have been rewound.
func replay(events []store.Event, handle store.Handler) error {
	var skipped session.Skipped
	for _, e := range events {
		if w, ok := payload[session.Rewound](e); ok {
			skipped = w.Skipped
		}
	}
	for _, e := range events {
		if !skipped.Has(e.Seq) {
			if err := handle(e); err != nil {
				return err
			}
		}
	}
	return nil
}
