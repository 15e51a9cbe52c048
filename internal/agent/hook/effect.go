package hook

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync"

	"reeve/internal/agent/session"
	"reeve/internal/agent/tool"
	"reeve/internal/guard/rules"
	"reeve/internal/platform/text"
)

// A host runs the hooks of each effect of one turn.
type host struct {
	session.Host
	*Session

	mu sync.Mutex
	// unheard is what hooks have said of calls whose results the agent does not read from Reeve.
	unheard []string
}

func (h *host) Do(ctx context.Context, e session.Effect) error {
	before, err := h.screen(ctx, &e)
	if err != nil {
		return err
	}
	if why := before.Refusal(); why != "" {
		e.Veto = errors.New(why)
		if before.Failure == "" {
			e.Veto = errors.New("a hook says: " + why)
		}
	}
	if before.Doubt != "" {
		e.Doubt = "a hook wants a person to decide: " + before.Doubt
	}
	if before.Allow {
		h.allowed.Store(e.CallID, true)
		defer h.allowed.Delete(e.CallID)
	}
	h.calls.Store(e.CallID, e.Arguments)
	defer h.calls.Delete(e.CallID)
	var after Verdict
	var errAfter error
	if before.Context != "" || h.Has("PostToolUse", "PostToolUseFailure") {
		e.Then = func(ctx context.Context, result *tool.Result) {
			if ctx.Err() == nil {
				after, errAfter = h.review(ctx, e, *result)
			}
			h.amend(result, before, after)
		}
	}
	if err := cmp.Or(h.Host.Do(ctx, e), errAfter); err != nil {
		return err
	}
	return halted(cmp.Or(before.Halt, after.Halt))
}

func halted(reason string) error {
	if reason == "" {
		return nil
	}
	return &session.Halt{Outcome: session.Unverified, Reason: "a hook has stopped the work: " + reason}
}

// fireAll fires an event for each action of an effect.
func (h *host) fireAll(ctx context.Context, event string, e session.Effect, more func(rules.Action, Input)) (all Verdict, err error) {
	var actions []rules.Action
	for _, c := range e.Claims {
		if !c.Doubtful && !slices.Contains(actions, c.Action) {
			actions = append(actions, c.Action)
		}
	}
	if len(actions) < 2 {
		actions = []rules.Action{e.Action}
	}
	for i := 0; i < len(actions) && err == nil && h.Has(event); i++ {
		o := describe(event, e.Tool, actions[i], e.Arguments)
		if o.Input["tool_use_id"] = e.CallID; more != nil {
			more(actions[i], o.Input)
		}
		var v Verdict
		if v, err = h.Fire(ctx, o); sameJSON(v.Input, o.Input["tool_input"]) {
			v.Input = nil
		}
		allowed := v.Allow && (i == 0 || all.Allow)
		all.add(v)
		all.Allow = allowed
	}
	return all, err
}

func sameJSON(raw json.RawMessage, value any) bool {
	var in Input
	return json.Unmarshal(raw, &in) == nil && reflect.DeepEqual(in, value)
}

// screen runs the hooks that come before a call. If they change it, all of them see it once more.
func (h *host) screen(ctx context.Context, e *session.Effect) (Verdict, error) {
	first, err := h.fireAll(ctx, "PreToolUse", *e, nil)
	if err != nil || first.Input == nil || first.Refusal() != "" {
		return first, err
	}
	if e.Prepare == nil {
		return Verdict{Block: fmt.Sprintf("make the call with this input instead: %s", h.tidy(string(first.Input)))}, nil
	}
	arguments := restore(e.Action, first.Input)
	call, unfit := e.Prepare(arguments)
	if unfit != nil {
		return Verdict{Failure: "a hook changed the call into one that can't be made: " + unfit.Error()}, nil
	}
	e.Call, e.Arguments, e.Claims = call, arguments, session.ClaimsOf(e.CallID, call)
	again, err := h.fireAll(ctx, "PreToolUse", *e, nil)
	again.Allow, again.Doubt = again.Allow || first.Allow, cmp.Or(again.Doubt, first.Doubt)
	again.Context = strings.TrimSpace("It changed the call to: " + call.Summary + "\n" + cmp.Or(again.Context, first.Context))
	return again, err
}

func (h *host) review(ctx context.Context, e session.Effect, result tool.Result) (Verdict, error) {
	if result.IsError {
		return h.fireAll(ctx, "PostToolUseFailure", e, func(_ rules.Action, in Input) { in["error"], in["is_interrupt"] = result.Text, false })
	}
	return h.fireAll(ctx, "PostToolUse", e, func(a rules.Action, in Input) { in["tool_response"] = response(a, result) })
}

// amend gives a result what hooks have to say of it.
func (h *host) amend(result *tool.Result, before, after Verdict) {
	if after.Output != nil {
		result.Text, result.Full, result.Images = text.Ends(text.Clean(replacement(after.Output)), maxReplaced), nil, nil
	}
	for _, words := range []string{before.Context, after.Context, after.Block, after.Failure} {
		if words != "" {
			result.Text = strings.TrimRight(result.Text, "\n") + "\n[From a hook: " + words + "]"
		}
	}
	if objection := cmp.Or(after.Block, after.Failure); objection != "" && !h.Builtin {
		h.mu.Lock()
		defer h.mu.Unlock()
		if len(h.unheard) < maxAtOnce {
			h.unheard = append(h.unheard, objection)
		}
	}
}

// maxReplaced bounds the bytes of an output that a hook gives in place of a call's.
const maxReplaced = 48 << 10
