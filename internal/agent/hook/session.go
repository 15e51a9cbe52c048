package hook

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"reeve/internal/agent/ask"
	"reeve/internal/agent/builtin"
	"reeve/internal/agent/gate"
	"reeve/internal/agent/session"
	"reeve/internal/platform/hint"
	"reeve/internal/platform/store"
)

// MaxSentOn is how often in one turn hooks can send the agent on when it stops.
const MaxSentOn = 8

// A Session has the hooks of one run of an agent.
type Session struct {
	*Runner
	// Resumed is set unless the run is its session's first.
	Resumed bool
	// Subagent names the agent, if another has started it.
	Subagent string
	// Task, if the run is to complete one, has the fields that describe it.
	Task Input
	// Builtin is set for an agent that reads its results from the ledger, and Forgets for
	// one that has to be told all again each time.
	Builtin, Forgets bool

	started bool
	opening Verdict
	manual  atomic.Bool // whether a person asked for the last compaction
	// calls has the arguments of those under way, and allowed those that a hook has let through.
	calls, allowed sync.Map
}

// start runs the hooks that come before all others, once.
func (s *Session) start(ctx context.Context) (err error) {
	if s.started {
		return nil
	}
	s.started = true
	o := Occasion{Event: "SessionStart", Names: []string{"startup"}}
	if s.Resumed {
		o.Names[0] = "resume"
	}
	if o.Input = (Input{"source": o.Names[0]}); s.Subagent != "" {
		o = Occasion{Event: "SubagentStart", Names: []string{s.Subagent}}
	}
	if s.opening, err = s.Fire(ctx, o); err == nil && s.opening.Failure != "" {
		return errors.New(s.opening.Failure)
	}
	return cmp.Or(err, halted(s.opening.Halt))
}

// Intake is a session.Intake.
func (s *Session) Intake(ctx context.Context, m session.UserMessage) (string, error) {
	if err := s.start(ctx); err != nil {
		return "", err
	}
	v, err := s.Fire(ctx, Occasion{Event: "UserPromptSubmit", Input: Input{"prompt": m.Text, "expanded_prompt": m.Words()}})
	switch {
	case err != nil:
		return "", err
	case v.Block != "" || v.Halt != "":
		return "", &session.Refusal{Reason: "a hook has refused the prompt: " + cmp.Or(v.Block, v.Halt)}
	case v.Failure != "":
		return "", hint.With(errors.New(v.Failure), "The prompt is kept. Mend the hook, and go on in this session.")
	case v.Context != "":
		return m.Words() + "\n\n[From a hook: " + v.Context + "]", nil
	}
	return m.Words(), nil
}

// Around returns a driver whose turns have the hooks.
func (s *Session) Around(driver session.Driver) session.Driver { return hooked{s, driver} }

type hooked struct {
	*Session
	driver session.Driver
}

func (d hooked) Turn(ctx context.Context, in session.Input, inner session.Host) (answer string, err error) {
	// Nothing of a hook's may change the files under a check.
	defer func() { err = cmp.Or(err, d.Settle(ctx)) }()
	h := &host{Host: inner, Session: d.Session}
	if err := cmp.Or(d.start(ctx), h.tellOpening(ctx, &in)); err != nil {
		return "", err
	}
	for sentOn := 0; ; sentOn++ {
		if answer, err = d.driver.Turn(ctx, in, h); err != nil {
			d.failed(ctx, err)
			return answer, err
		}
		objection, err := h.stop(ctx, answer, sentOn > 0)
		switch {
		case err != nil || objection == "":
			return answer, err
		case sentOn == MaxSentOn:
			return answer, &session.Halt{Outcome: session.Unverified, Reason: fmt.Sprintf("a hook still objects, after sending the agent on %d times: %s", sentOn, objection)}
		case !d.Forgets:
			in.Messages = nil
		}
		if err := h.tell(ctx, &in, "A hook says that you are not done:\n\n"+objection); err != nil {
			return answer, err
		}
	}
}

func (h *host) tell(ctx context.Context, in *session.Input, words string) error {
	m := session.UserMessage{ID: store.NewID(), Source: session.FromHook, Text: words}
	in.Messages = append(slices.Clip(in.Messages), m)
	return h.Host.Record(ctx, m)
}

// tellOpening passes on the context of the first hooks, unless the agent has just that already.
func (h *host) tellOpening(ctx context.Context, in *session.Input) error {
	const heading = "Context from a hook:\n\n"
	words, last := heading+h.opening.Context, heading
	if h.opening.Context = ""; words == heading {
		return nil
	}
	_, err := h.Replay(ctx, 0, store.On(func(m session.UserMessage) {
		if m.Source == session.FromHook && strings.HasPrefix(m.Text, heading) {
			last = m.Text
		}
	}))
	if err != nil || last == words && h.Builtin {
		return err
	}
	return h.tell(ctx, in, words)
}

// stop returns why the agent is to go on, or "" if it may stop.
func (h *host) stop(ctx context.Context, answer string, sentOn bool) (string, error) {
	if unheard := h.unheard; len(unheard) > 0 {
		h.unheard = nil
		return strings.Join(unheard, "\n\n"), nil
	}
	o := Occasion{Event: "Stop", Input: Input{"stop_hook_active": sentOn, "last_assistant_message": answer}}
	if h.Subagent != "" {
		o.Event, o.Names = "SubagentStop", []string{h.Subagent}
	}
	v, err := h.Fire(ctx, o)
	if err == nil && h.Task != nil && v.Refusal() == "" && v.Context == "" {
		v, err = h.Fire(ctx, Occasion{Event: "TaskCompleted", Input: h.Task})
	}
	if v.Failure != "" {
		err = cmp.Or(err, errors.New(v.Failure))
	}
	return cmp.Or(v.Block, v.Context), cmp.Or(err, halted(v.Halt))
}

func (s *Session) failed(ctx context.Context, cause error) {
	if outcome, reason := session.Ending(ctx, cause); outcome == session.Failed {
		// The turn has a worse error to report.
		_, _ = s.Fire(ctx, Occasion{Event: "StopFailure", Names: []string{"unknown"}, Input: Input{"error": "unknown", "error_details": reason}})
	}
}

// Record has hooks hear of a summary, once that is in the ledger.
func (h *host) Record(ctx context.Context, events ...store.Payload) error {
	err := h.Host.Record(ctx, events...)
	for _, e := range events {
		if k, ok := e.(builtin.Compacted); ok && err == nil {
			err = h.Compacted(ctx, k)
		}
	}
	return err
}

// Compacting tells hooks of one to come. They can't refuse it, as the context would then overflow.
func (s *Session) Compacting(ctx context.Context, l builtin.Leaving) error {
	s.manual.Store(l.Manual)
	return s.compaction(ctx, "PreCompact", Input{"custom_instructions": l.Focus})
}

// Compacted tells hooks of one that is made.
func (s *Session) Compacted(ctx context.Context, k builtin.Compacted) error {
	if k.Before == 0 {
		return nil
	}
	return s.compaction(ctx, "PostCompact", Input{"compact_summary": k.Summary})
}

// CompactedApart reports a compaction that has had no turn around it, so that hooks have yet to hear of its end.
func (s *Session) CompactedApart() bool { return !s.started && s.manual.Load() }

func (s *Session) compaction(ctx context.Context, event string, in Input) error {
	trigger := "auto"
	if s.manual.Load() {
		trigger = "manual"
	}
	in["trigger"] = trigger
	_, err := s.Fire(ctx, Occasion{Event: event, Names: []string{trigger}, Input: in})
	return err
}

// Answer lets hooks answer a new ask for leave. With no decision, it goes on its way.
func (s *Session) Answer(ctx context.Context, a ask.Ask, mayAllow bool) (ask.Answer, error) {
	if a.Kind != "" {
		return ask.Answer{}, nil
	}
	id, _, _ := strings.Cut(a.CallID, "/")
	stored, _ := s.calls.Load(id)
	arguments, _ := stored.(json.RawMessage)
	v, err := s.Fire(ctx, describe("PermissionRequest", a.Tool, a.Action, arguments))
	_, allowed := s.allowed.Load(id)
	switch {
	case err != nil:
		return ask.Answer{}, err
	case v.Refusal() != "":
		return ask.Answer{Decision: ask.Deny, Text: v.Refusal(), By: gate.ByHook}, nil
	case mayAllow && s.MayAllow && (v.Allow || allowed) && v.Doubt == "":
		return ask.Answer{Decision: ask.Allow, By: gate.ByHook}, nil
	}
	return ask.Answer{}, nil
}

// Announce tells hooks that an ask waits for a person.
func (s *Session) Announce(ctx context.Context, a ask.Ask) error {
	kind := "permission_prompt"
	if a.Kind != "" {
		kind = "elicitation_dialog"
	}
	_, err := s.Fire(ctx, Occasion{Event: "Notification", Names: []string{kind}, Input: Input{
		"title": "Reeve needs you", "message": strings.TrimSpace(a.Tool + " " + a.Summary), "notification_type": kind, "ask_id": a.ID,
	}})
	return err
}

// Started reports whether the run has come to any hook.
func (s *Session) Started() bool { return s.started }
