package acp

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	sdk "github.com/coder/acp-go-sdk"

	"reeve/internal/agent/ask"
	"reeve/internal/guard/rules"
	"reeve/internal/op"
	"reeve/internal/platform/model"
	"reeve/internal/platform/text"
)

// ask is a gate.Prompt. Any answer but one of those offered is a refusal.
func (t *thread) ask(ctx context.Context, a ask.Ask) (ask.Answer, error) {
	// An editor offers one choice at a time, and takes no words.
	if a.Kind == ask.Inquiry && (len(a.Queries) > 1 || len(a.Queries[0].Options) == 0) {
		return ask.Answer{Decision: ask.Deny, By: t.agent.caller.Name, Text: "The person's editor can show only one question at a time, with options."}, nil
	}
	request := sdk.RequestPermissionRequest{SessionId: t.id, ToolCall: t.view.beginAsk(a), Options: answersTo(a)}
	defer t.view.endAsk(a)
	if ctx.Err() != nil {
		return ask.Answer{}, context.Cause(ctx)
	}
	response, err := t.agent.conn.RequestPermission(ctx, request)
	selected := response.Outcome.Selected
	switch {
	case err != nil:
		return ask.Answer{}, cmp.Or(context.Cause(ctx), fmt.Errorf("the editor could not ask the person: %w", err))
	case selected == nil:
		// The editor's own cancel may come second, and the agent must not go on meanwhile.
		t.view.cancel()
		return ask.Answer{}, context.Canceled
	case !slices.ContainsFunc(request.Options, func(o sdk.PermissionOption) bool { return o.OptionId == selected.OptionId }):
		return ask.Answer{}, fmt.Errorf("the editor answered %.40q, which was not offered", selected.OptionId)
	}
	answer := op.ParseAnswer(string(selected.OptionId))
	if a.Kind == ask.Inquiry && answer.Decision == "" {
		answer = ask.Answer{Decision: ask.Allow, Text: string(selected.OptionId)}
	}
	answer.By = t.agent.caller.Name
	return answer, nil
}

// answersTo shows the rules that a lasting yes would add.
func answersTo(a ask.Ask) []sdk.PermissionOption {
	options := []sdk.PermissionOption{{OptionId: "once", Name: "Allow once", Kind: sdk.PermissionOptionKindAllowOnce}}
	if a.Kind == ask.Inquiry {
		options = nil
		for i, option := range a.Queries[0].Options {
			options = append(options, sdk.PermissionOption{OptionId: sdk.PermissionOptionId(strconv.Itoa(i + 1)), Name: option, Kind: sdk.PermissionOptionKindAllowOnce})
		}
	}
	grants := text.Line(strings.Join(a.Grants, ", "))
	if a.Action.Widen {
		// Such a yes always holds for the session.
		options[0].Name = "Allow for this session"
	} else if grants != "" {
		options = append(options, sdk.PermissionOption{OptionId: "session", Name: "Allow " + grants + " for this session", Kind: sdk.PermissionOptionKindAllowAlways})
	}
	if grants != "" {
		options = append(options, sdk.PermissionOption{OptionId: "always", Name: "Always allow " + grants + " in this project", Kind: sdk.PermissionOptionKindAllowAlways})
	}
	return append(options, sdk.PermissionOption{OptionId: "no", Name: "No", Kind: sdk.PermissionOptionKindRejectOnce})
}

func (v *view) beginAsk(a ask.Ask) sdk.ToolCallUpdate {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.asking++
	v.betweenSteps()
	d := v.describe(v.announce(model.Call{ID: a.CallID, Name: a.Tool}), a.Tool, a.Summary, a.Action)
	content, _ := d.Content.Value()
	// A title is one short line, and a person must see all that they allow.
	if command := text.Reveal(a.Action.Command + a.Plan); command != "" && command != a.Summary {
		content = append(content, fenced(command))
	}
	d.Content = sdk.PatchSet(append(content, sdk.ToolContent(sdk.TextBlock("Asked because "+text.Line(a.Reason)+"."))))
	return d
}

func (v *view) endAsk(a ask.Ask) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.asking--
	// An ask about a host that a command reached has no result of its own to end it.
	if c := v.calls[a.CallID]; c != nil && c.arguments == nil && a.Action.Kind == rules.Net {
		v.finish(c, true, "The question is settled.")
	}
}

func (v *view) cancel() {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.stop(nil)
}
