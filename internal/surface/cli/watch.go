package cli

import (
	"cmp"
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
	"reeve/internal/guard/rules"
	"reeve/internal/op"
	"reeve/internal/platform/model"
	"reeve/internal/platform/store"
	"reeve/internal/platform/text"
	"reeve/internal/surface/wording"
	"reeve/internal/work/rewind"
	"reeve/internal/work/verify"
)

// How many lines are shown of a diff, and of a failure's output.
const (
	diffLines    = 10
	excerptLines = 8
)

// A watcher shows a run to a person as it happens.
type watcher struct {
	*status
	s      *screen
	handle store.Handler

	run verify.RunStarted
	// model is the one that last answered.
	model string
	// attempt is the number of the last that was judged.
	attempt int
	// diffs holds those of the calls under way; one that was asked about is "".
	diffs map[string]string
	// streamed is set while a message is being shown as it is written. Without
	// a terminal, held is a message that may turn out to be the answer.
	streamed bool
	held     string
	// prompting is set if asks are put to a person here, and waits if they are
	// left for one elsewhere.
	prompting, waits bool
	// unattended counts the calls that were refused for want of a person.
	unattended int
}

func watch(s *screen) *watcher {
	w := &watcher{status: showStatus(s), s: s, diffs: map[string]string{}}
	w.handle = store.Each(
		store.Try(w.onRun),
		store.On(w.onRunEnded),
		store.On(func(c verify.SetupStarted) { w.doing(c.Command) }),
		store.On(func(c verify.SetupFinished) { w.evidence("set-up: ", c.Evidence) }),
		store.On(func(c verify.CheckoutReady) { w.notes(c.Notes()...) }),
		store.On(w.onChecks),
		store.On(func(c verify.CheckFinished) { w.evidence("", c.Evidence) }),
		store.On(func(c verify.CheckRepeated) { w.again(c.Evidence) }),
		store.On(w.onChecksEnded),
		store.On(w.onConsulted),
		store.On(w.onAdvised),
		store.On(func(j verify.Judged) { w.s.judgements(j.Judgements) }),
		store.On(func(o verify.OutputRefused) { w.notes("The answer goes back, as " + text.Line(o.Reason)) }),
		store.On(w.onExam),
		store.On(func(c verify.ExamChecked) { w.evidence("", c.Evidence) }),
		store.On(func(c verify.CommandStarted) { w.doing(c.Command) }),
		store.On(func(c verify.CommandFinished) { w.evidence("", c.Evidence) }),
		store.On(func(h verify.HandedOff) {
			w.notes(fmt.Sprintf("%s takes over from %s: %s.", h.To, h.From, strings.TrimSuffix(h.Reason, ".")))
		}),
		store.On(w.onTurn),
		store.On(func(r session.ModelRequested) {
			if r.Purpose == "" {
				w.doing("waiting for the model")
			}
		}),
		store.On(w.onPrompted),
		store.On(func(g external.Governed) { w.notes(g.Findings()...) }),
		store.On(func(t rewind.Taken) {
			if t.Failed != "" {
				w.notes(t.Warning())
			}
		}),
		store.On(w.onReceipt),
		store.On(func(b spend.Warning) { w.notes(b.Summary()) }),
		store.On(w.onMessage),
		store.On(w.onToolStarted),
		store.On(w.onToolFinished),
		store.On(w.onAsk),
		store.On(w.onAnswer),
		store.On(func(r gate.Referred) { w.aside("Left to you by " + gate.ByJudge + ": " + text.Line(r.Reason)) }),
		store.On(func(b builtin.Briefed) { w.instructions(b.Files) }),
		store.On(w.onNote),
		store.On(func(s subagent.Started) { w.aside(text.Line(fmt.Sprintf("The subagent %s begins: %s", s, s.Title))) }),
		store.On(func(e subagent.Ended) { w.aside(fmt.Sprintf("The subagent %s has ended: %s", e.Session, e.Outcome)) }),
		store.On(func(f hook.Finished) {
			if news := f.News(); news != "" {
				w.aside(text.Shorten(text.Line(news), 400))
			}
		}),
		store.On(func(k builtin.Compacted) { w.notes(k.Report()) }),
		store.On(func(p builtin.Pruned) { w.aside(p.Report()) }),
		store.On(func(s builtin.Waiting) {
			w.aside("Asleep until there is news of " + text.Line(s.For))
			w.doing("asleep")
		}),
	)
	return w
}

// Event implements session.Listener.
func (w *watcher) Event(e store.Event) {
	if err := w.handle(e); err != nil {
		w.notes(err.Error())
	}
}

// Delta implements session.Listener.
func (w *watcher) Delta(d model.Delta) {
	if d.Kind == model.ThinkingPart {
		w.doing("thinking")
		return
	}
	words := text.Clean(d.Text)
	if !w.streamed {
		words = strings.TrimLeft(words, " \n")
	}
	if w.s.terminal && words != "" {
		w.streamed = true
		w.s.write(words)
	}
}

func (w *watcher) onRun(e store.Event, run verify.RunStarted) error {
	// A run that is left to the workers starts again, with its sandbox, when one takes it.
	if run.Served && run.Sandbox == "" {
		w.doing("waiting for a worker")
		return nil
	}
	w.run, w.model, w.attempt = run, run.Model, 0
	w.s.line(w.s.paint(bold, text.Line(run.Title)))
	w.aside(text.Dotted("session "+e.Stream, agentName(run.Agent), wording.Model(run.Model), run.Mode+" mode", "sandbox: "+run.Sandbox, capsOf(run.Caps)))
	if plan := run.Checkout; plan.Private {
		w.aside("in a checkout of its own, from " + short(plan.Base))
		if plan.LeftOutCount > 0 {
			w.notes(fmt.Sprintf("Left out, as not committed: %s.", some(plan.LeftOut, plan.LeftOutCount)))
		}
	}
	w.notes(run.Notes...)
	if !run.Proves() && run.OutputSchema == "" && run.Mode != string(rules.PlanMode) {
		if command := cmp.Or(verify.Suggest(run.Checkout.Dir), verify.Suggest(run.Checkout.Source)); command != "" {
			w.notes(fmt.Sprintf("No checks are set, so nothing will be proved. Try: --verify %q", command))
		}
	}
	w.doing("getting ready")
	w.waits = op.OnAskOf(run) == gate.WaitOnAsk
	return nil
}

func (w *watcher) onRunEnded(r verify.RunEnded) {
	if w.streamed = false; w.run.Served && r.Outcome == session.Interrupted {
		w.notes("The work was interrupted, and goes on when a server takes it up.")
		w.doing("waiting for the server")
	}
}

func capsOf(caps session.Caps) string {
	var parts []string
	if caps.MaxCalls > 0 {
		parts = append(parts, text.Count(caps.MaxCalls, "model call"))
	}
	if caps.MaxCost > 0 {
		parts = append(parts, session.Dollars(caps.MaxCost))
	}
	if caps.TimeoutMS > 0 {
		parts = append(parts, text.TookMS(caps.TimeoutMS))
	}
	if len(parts) == 0 {
		return ""
	}
	return "at most " + strings.Join(parts, ", ")
}

func (w *watcher) onChecks(c verify.ChecksStarted) {
	w.attempt = c.Attempt
	w.doing(strings.Join(c.Checks, "; "))
	switch {
	case len(c.Checks) == 0:
	case c.Attempt == 0:
		w.heading("Checks before the work")
	default:
		w.heading(fmt.Sprintf("Checks after attempt %d of %d", c.Attempt, max(w.run.Attempts, c.Attempt)))
	}
}

func (w *watcher) onChecksEnded(c verify.ChecksEnded) {
	if c.Objection != nil {
		w.s.linef("  %s %s", w.s.mark(false), text.Line(c.Objection.Reason))
	}
}

func (w *watcher) onConsulted(c verify.Consulted) {
	w.heading(text.Line(fmt.Sprintf("A %s looks at the work (%s)", c.Role, c.Model)))
	w.doing("waiting for the " + text.Line(c.Role))
}

func (w *watcher) onAdvised(a verify.Advised) {
	w.aside(text.Line(cmp.Or(a.Advice, "It gave no advice: "+a.Reason)))
}

func (w *watcher) onExam(e verify.ExamStarted) {
	w.doing(strings.Join(e.Checks, "; "))
	if e.Purpose == verify.Red {
		w.heading("Checks with only the new tests, of which one must fail")
	} else {
		w.heading("Checks for the " + text.Line(e.Purpose))
	}
}

// again shows a check's second try, without the output that the first has shown.
func (w *watcher) again(e verify.Evidence) {
	e.Excerpt = ""
	w.evidence("again: ", e)
}

func (w *watcher) onTurn(session.TurnStarted) {
	if w.attempt > 0 {
		w.s.line("  " + w.s.paint(yellow, "Not done: the failure goes back to the agent."))
		w.s.line("")
		w.s.paragraph(w.held)
		w.held = ""
		return
	}
	w.s.line("")
}

func (w *watcher) onPrompted(p external.Prompted) {
	// Such an agent names its model in its own way, and has no fallback to announce.
	w.model = ""
	w.aside(text.Line(p.Summary()))
	w.notes(p.Notes...)
}

func (w *watcher) onReceipt(r session.ModelCalled) {
	w.charge(r.Receipt)
	if r.RetryInMS > 0 {
		w.notes(fmt.Sprintf("%s: %s. Trying again in %s.", r.Model, strings.TrimSuffix(r.Error, "."), text.TookMS(r.RetryInMS)))
	}
	if r.Error != "" {
		w.streamed = false
	} else if r.Purpose == "" && w.model != "" && r.Model != w.model {
		w.notes(fmt.Sprintf("%s failed, so %s took over.", w.model, r.Model))
		w.model = r.Model
	}
}

func (w *watcher) onMessage(m session.AssistantMessage) {
	w.s.endLine()
	switch {
	case w.streamed:
	case len(m.Calls()) == 0 && !w.s.terminal:
		w.held = m.Text()
	default:
		w.s.paragraph(m.Text())
	}
	w.streamed = false
}

func (w *watcher) onToolStarted(t session.ToolStarted) {
	// Words that a call follows were not the answer.
	w.s.paragraph(w.held)
	w.held = ""
	w.doing(t.Tool + " " + t.Summary)
	for _, t := range t.Each() {
		if t.ReplacedBlob != "" && !w.run.Checkout.Private {
			w.aside(fmt.Sprintf("%s is saved first: reeve blob get %s", text.Line(t.Summary), t.ReplacedBlob))
		} else if t.ReplacedFile != "" {
			w.aside(text.Line(t.Summary + " is saved first, as " + t.ReplacedFile))
		}
	}
	if _, asked := w.diffs[t.CallID]; !asked {
		w.diffs[t.CallID] = t.Action.Diff
	}
}

func (w *watcher) onToolFinished(t session.ToolFinished) {
	mark, outcome := w.s.paint(accent, "•"), t.Brief
	if t.Status != session.ToolOK {
		mark = w.s.paint(red, "✗")
	}
	if t.DurationMS >= 1000 {
		outcome = text.Dotted(outcome, text.TookMS(t.DurationMS))
	}
	name, outcome := fit(text.Line(t.Tool), 20), fit(text.Line(outcome), 40)
	subject := fit(text.Line(text.Head(t.Summary, 1000)), max(w.s.width()-len(name)-len(outcome)-8, 20))
	w.s.linef("  %s %s %s  %s", mark, w.s.paint(bold, name), subject, w.s.paint(dim, outcome))
	switch t.Status {
	case session.ToolOK:
		w.s.diff(text.Clean(w.diffs[t.CallID]), diffLines)
	case session.ToolRefused, session.ToolNotRun:
		w.s.indented([]string{text.Line(t.Output)}, 1, dimly)
	default:
	}
	delete(w.diffs, t.CallID)
}

func (w *watcher) onAsk(o ask.Opened) {
	w.doing("waiting for an answer")
	if w.prompting || w.waits {
		w.diffs[o.CallID] = ""
	}
	if !w.prompting && w.waits {
		a := ask.Ask{ID: o.Ask, Question: o.Question}
		w.s.question(a)
		if o.DiffBlob != "" {
			w.notes("That is only the start of the diff; reeve ask list shows all of it.")
		}
		w.aside("Waiting for: " + answerCommand(a))
	}
}

func (w *watcher) onAnswer(a ask.Settled) {
	switch a.By {
	case gate.Unattended:
		w.unattended++
	case gate.ByJudge:
		w.aside("Allowed by " + gate.ByJudge + ": " + text.Line(a.Text))
	}
}

func (w *watcher) onNote(n builtin.Noted) {
	w.instructions(n.Files)
	if words := map[builtin.NoteKind]string{
		builtin.TodosNote:  "The agent stopped with to-dos open, and is asked to go on.",
		builtin.CutOffNote: "The answer was cut off at the output limit; the agent is asked to go on.",
		builtin.RepeatNote: "The agent is repeating itself, and has been warned.",
	}[n.Kind]; words != "" {
		w.notes(words)
	}
}

func (w *watcher) instructions(files []builtin.InstructionFile) {
	for _, f := range files {
		if f.Cut {
			w.notes(fmt.Sprintf("%s was cut: the agent is given its first %d KiB.", f.Path, builtin.MaxInstructions>>10))
		}
	}
}

func (w *watcher) evidence(prefix string, e verify.Evidence) {
	w.s.linef("  %s %s  %s", w.s.mark(e.Passed), prefix+text.Line(e.Command), w.s.paint(dim, text.Dotted(e.Status(), text.TookMS(e.DurationMS))))
	if e.Excerpt != "" {
		w.s.indented(strings.Split(strings.TrimSpace(text.Clean(e.Excerpt)), "\n"), excerptLines, dimly)
	}
}

func (w *watcher) heading(words string) {
	w.s.paragraph(w.held)
	w.held = ""
	w.s.line("")
	w.s.line(w.s.paint(bold, words))
}

func (w *watcher) aside(words string) { w.s.line("  " + w.s.paint(dim, words)) }

func (w *watcher) notes(sentences ...string) {
	for _, words := range sentences {
		w.s.linef("  %s %s", w.s.paint(yellow, "!"), text.Line(words))
	}
}

func dimly(string) style { return dim }
