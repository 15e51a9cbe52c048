package acp

import (
	"cmp"
	"context"
	"strings"
	"sync"

	sdk "github.com/coder/acp-go-sdk"

	"reeve/internal/agent/external"
	"reeve/internal/agent/session"
	"reeve/internal/platform/model"
	"reeve/internal/platform/store"
	"reeve/internal/platform/text"
	"reeve/internal/work/verify"
)

// A view turns a session's events into the editor's updates, live or from the past.
type view struct {
	*thread
	replaying bool

	mu sync.Mutex
	// ctx is the run's, and stop ends it.
	ctx    context.Context
	stop   context.CancelCauseFunc
	usage  session.Usage
	window int
	// streamed holds the kinds of text that the message under way has shown.
	streamed map[model.PartKind]bool
	// spoke is set once the turn has said something, and inText once the prompt's
	// answer has, so that the next message needs a paragraph of its own.
	spoke, inText bool
	// noted holds the notes that have been shown, since each run repeats them.
	noted map[string]bool
	// calls are those that have not ended, and checks those still to come in a round.
	calls  map[string]*call
	checks []*call
	// asking counts the open permission requests, and outdated says that the run
	// has yet to take up a change of options.
	asking   int
	outdated bool
}

func newView(t *thread) *view {
	return &view{thread: t, stop: func(error) {}, streamed: map[model.PartKind]bool{}, noted: map[string]bool{}, calls: map[string]*call{}}
}

// begin readies the view for a run, and returns the run's context.
func (v *view) begin(ctx context.Context, spent session.Usage, window int) (context.Context, context.CancelCauseFunc) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.ctx, v.stop = context.WithCancelCause(ctx)
	v.usage, v.window, v.outdated, v.inText = spent, window, false, false
	return v.ctx, v.stop
}

// Delta implements session.Listener.
func (v *view) Delta(d model.Delta) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.write(d.Kind, d.Text)
	v.streamed[d.Kind] = true
}

// Event implements session.Listener. One that it can't read is not shown.
func (v *view) Event(e store.Event) {
	v.mu.Lock()
	defer v.mu.Unlock()
	_ = store.Each(
		store.On(func(c session.Created) { v.title(c.Title) }), store.On(func(c session.Changed) { v.title(c.Title) }),
		store.On(v.runStarted), store.On(v.runEnded), store.On(v.turnEnded),
		store.On(v.userSaid), store.On(v.agentSaid), store.On(v.charged),
		store.On(func(p external.Prompted) { v.note(append([]string{p.Summary()}, p.Notes...)) }),
		store.On(func(g external.Governed) {
			for _, finding := range g.Findings() {
				v.say("> " + text.Line(finding))
			}
		}),
		store.On(v.toolStarted), store.On(v.toolFinished),
		store.On(func(s verify.SetupStarted) { v.checksStarted(e.Seq, "Set-up", []string{s.Command}) }),
		store.On(func(s verify.ChecksStarted) { v.checksStarted(e.Seq, roundName(s.Attempt), s.Checks) }),
		store.On(func(f verify.SetupFinished) { v.checkFinished(f.Evidence) }),
		store.On(func(f verify.CheckFinished) { v.checkFinished(f.Evidence) }),
	)(e)
}

func (v *view) write(kind model.PartKind, words string) {
	switch words = text.Clean(words); {
	case words == "":
	case kind == model.ThinkingPart:
		v.send(sdk.UpdateAgentThoughtText(words))
	case kind == model.TextPart:
		if v.inText && !v.streamed[kind] {
			words = "\n\n" + words
		}
		v.spoke, v.inText = true, true
		v.send(sdk.UpdateAgentMessageText(words))
	}
}

// say adds a paragraph of Reeve's own.
func (v *view) say(words string) {
	clear(v.streamed)
	v.write(model.TextPart, words)
}

// tell is say for those who don't hold the lock.
func (v *view) tell(words string) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.inText = false
	v.say(words)
}

func (v *view) title(title string) {
	if title != "" {
		v.send(sdk.SessionUpdate{SessionInfoUpdate: &sdk.SessionSessionInfoUpdate{Title: sdk.PatchSet(title)}})
	}
}

func (v *view) runStarted(r verify.RunStarted) { v.note(r.Notes) }

// note says each thing once in a session.
func (v *view) note(notes []string) {
	for _, note := range notes {
		if !v.noted[note] && !v.replaying {
			v.noted[note] = true
			v.say("> " + text.Line(note))
		}
	}
}

func (v *view) userSaid(m session.UserMessage) {
	v.spoke = false
	if !v.replaying || m.Source != session.FromPerson {
		return
	}
	words := m.Text
	for _, a := range m.Attachments {
		words += "\n[Attached: " + a.Name + "]"
	}
	v.inText = false
	v.send(sdk.UpdateUserMessageText(text.Clean(words)))
}

func (v *view) agentSaid(m session.AssistantMessage) {
	makesCalls := false
	for _, p := range m.Parts {
		if p.Call != nil {
			makesCalls = true
			v.announce(*p.Call)
		} else if !v.streamed[p.Kind] {
			v.write(p.Kind, p.Text)
		}
	}
	if clear(v.streamed); makesCalls {
		v.betweenSteps()
	}
}

// turnEnded shows the answer of an agent that has no messages, such as a script.
func (v *view) turnEnded(e session.TurnEnded) {
	if !v.spoke {
		v.say(e.Answer)
	}
}

func (v *view) charged(c session.ModelCalled) {
	v.usage = v.usage.Plus(c.Receipt)
	if c.RetryInMS > 0 && !v.replaying {
		v.say("> The model's answer failed, and is asked for again: " + text.Shorten(text.Line(c.Error), 200))
	}
	// The protocol has no way to report usage without the window.
	if c.Purpose != "" || c.Error != "" || v.window == 0 {
		return
	}
	update := &sdk.SessionUsageUpdate{Used: int64(c.InputTokens + c.OutputTokens), Size: int64(v.window)}
	if v.usage.CostUSD != nil {
		update.Cost = &sdk.Cost{Amount: *v.usage.CostUSD, Currency: "USD"}
	}
	v.send(sdk.SessionUpdate{UsageUpdate: update})
}

func (v *view) runEnded(r verify.RunEnded) {
	if forNewOptions(r) {
		return
	}
	for _, c := range v.calls {
		v.finish(c, false, "It did not run to its end.")
	}
	v.checks = nil
	// Live, a failure is the prompt's error.
	if r.Outcome != session.Failed || v.replaying {
		v.say(verdict(r))
	}
}

// verdict says how a run ended, unless the agent's answer is all there is to it.
func verdict(r verify.RunEnded) string {
	var lines []string
	switch reason := text.Line(r.Reason); r.Outcome {
	case session.Completed:
	case session.Verified:
		lines = append(lines, "**Verified:** "+cmp.Or(r.Grounds(), text.Count(len(r.Checks), "check")+" passed")+".")
	case session.Unverified:
		lines = append(lines, "**Not verified:** "+reason+". This work is not done.")
	case session.Failed:
		lines = append(lines, "**Failed:** "+reason+".")
	default:
		lines = append(lines, "**Stopped:** "+reason+". To go on, send /continue.")
	}
	if len(r.Unseen) > 0 {
		lines = append(lines, "A Read rule hid these from the checks: "+strings.Join(r.Unseen, ", "))
	}
	for _, check := range r.Checks {
		if check.Flaky {
			lines = append(lines, "Flaky, as it passed only on a second try: "+text.Line(check.Command))
		}
	}
	for _, flag := range r.Flags {
		lines = append(lines, "Flagged: "+text.Line(flag.String()))
	}
	for _, restored := range r.Restored {
		lines = append(lines, "Protected, and put back: "+strings.Join(restored.Paths, ", "))
	}
	if r.Lingering != nil {
		lines = append(lines, r.Lingering.Warning()...)
	}
	if r.Branch != "" {
		lines = append(lines, "The work is on the branch `"+r.Branch+"`.")
	}
	return strings.TrimSpace(strings.Join(append(lines, r.Hint), "\n\n"))
}
