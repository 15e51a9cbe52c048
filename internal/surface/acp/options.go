package acp

import (
	"context"
	"slices"
	"strings"

	sdk "github.com/coder/acp-go-sdk"

	"reeve/internal/agent/session"
	"reeve/internal/op"
	"reeve/internal/platform/hint"
	"reeve/internal/work/verify"
)

// The ids of the config options.
const (
	modeOption  = "mode"
	modelOption = "model"
)

// newOptions is why a run is stopped and taken up again. A run's gate, sandbox and
// model are fixed at its start, so that is how a change reaches work under way.
const newOptions = "its mode or model was changed in the editor"

func forNewOptions(r verify.RunEnded) bool {
	return r.Outcome == session.Interrupted && r.Reason == newOptions
}

func describeMode(mode string) (name string, description *string) {
	return strings.ToUpper(mode[:1]) + mode[1:], new(map[string]string{
		"plan":      "Reads, and changes nothing",
		"ask":       "Asks before each edit and command",
		"edits":     "Edits freely, and asks before commands",
		"sandboxed": "Edits, and runs commands in the sandbox; asks to leave it",
		"auto":      "As sandboxed, with a model answering the asks that it finds safe",
		"full":      "Runs everything, unconfined",
	}[mode])
}

func modesOf(c op.Choices) *sdk.SessionModeState {
	state := &sdk.SessionModeState{CurrentModeId: sdk.SessionModeId(c.Mode)}
	for _, mode := range c.Modes {
		name, description := describeMode(mode)
		state.AvailableModes = append(state.AvailableModes, sdk.SessionMode{Id: sdk.SessionModeId(mode), Name: name, Description: description})
	}
	return state
}

func optionsOf(c op.Choices) []sdk.SessionConfigOption {
	options := []sdk.SessionConfigOption{menu(modeOption, "Mode", sdk.SessionConfigOptionCategoryMode, c.Mode, c.Modes, describeMode)}
	if c.Model != "" {
		byName := func(model string) (string, *string) { return model, nil }
		options = append(options, menu(modelOption, "Model", sdk.SessionConfigOptionCategoryModel, c.Model, c.Models, byName))
	}
	return options
}

func menu(id sdk.SessionConfigId, name string, category sdk.SessionConfigOptionCategory, current string, values []string,
	describe func(string) (string, *string),
) sdk.SessionConfigOption {
	items := make(sdk.SessionConfigSelectOptionsUngrouped, len(values))
	for i, value := range values {
		items[i].Value = sdk.SessionConfigValueId(value)
		items[i].Name, items[i].Description = describe(value)
	}
	option := sdk.NewSessionConfigOptionSelect(sdk.SessionConfigValueId(current), sdk.SessionConfigSelectOptions{Ungrouped: &items})
	option.Select.Id, option.Select.Name, option.Select.Category = id, name, &category
	return option
}

// SetSessionMode is the older way to set the mode option.
func (a *agent) SetSessionMode(ctx context.Context, in sdk.SetSessionModeRequest) (sdk.SetSessionModeResponse, error) {
	return handle(ctx, a, func(ctx context.Context) (sdk.SetSessionModeResponse, error) {
		_, err := a.set(ctx, in.SessionId, modeOption, string(in.ModeId))
		return sdk.SetSessionModeResponse{}, err
	})
}

// SetSessionConfigOption sets the mode or the model.
func (a *agent) SetSessionConfigOption(ctx context.Context, in sdk.SetSessionConfigOptionRequest) (sdk.SetSessionConfigOptionResponse, error) {
	return handle(ctx, a, func(ctx context.Context) (out sdk.SetSessionConfigOptionResponse, err error) {
		if in.ValueId == nil {
			return out, hint.Invalidf("no option is true or false")
		}
		out.ConfigOptions, err = a.set(ctx, in.ValueId.SessionId, in.ValueId.ConfigId, string(in.ValueId.Value))
		return out, err
	})
}

func (a *agent) set(ctx context.Context, id sdk.SessionId, option sdk.SessionConfigId, value string) ([]sdk.SessionConfigOption, error) {
	t, err := a.thread(id)
	if err != nil {
		return nil, err
	}
	before, err := op.SessionChoices().Call(ctx, a.node, t.name())
	if err != nil {
		return nil, err
	}
	after, edit := before, op.EditSessionInput{SessionEdit: op.SessionEdit{SessionID: t.name()}}
	switch {
	case option == modeOption && value != "":
		edit.Mode, after.Mode = value, strings.ToLower(value)
	case option == modelOption && slices.Contains(before.Models, value):
		edit.Model, after.Model = value, value
	case option == modelOption:
		return nil, hint.With(hint.Invalidf("%.80q is not among the models", value), "Choose one of: %s", strings.Join(before.Models, ", "))
	default:
		return nil, hint.Invalidf("the option %.40q can't be %.80q", option, value)
	}
	if after.Mode != before.Mode || after.Model != before.Model {
		if _, err := op.EditSession().Call(ctx, a.node, edit); err != nil {
			return nil, err
		}
		t.view.optionsChanged()
	}
	if after.Mode != before.Mode {
		t.send(sdk.SessionUpdate{CurrentModeUpdate: &sdk.SessionCurrentModeUpdate{CurrentModeId: sdk.SessionModeId(after.Mode)}})
	}
	t.send(sdk.SessionUpdate{ConfigOptionUpdate: &sdk.SessionConfigOptionUpdate{ConfigOptions: optionsOf(after)}})
	return optionsOf(after), nil
}

// optionsChanged stops the run at once if it only waits for a person, and else
// between two of its steps.
func (v *view) optionsChanged() {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.outdated = true; v.asking > 0 {
		v.betweenSteps()
	}
}

// betweenSteps stops a run whose options are outdated, unless that would cut a
// call short. An ask stays open, and the next run judges its call afresh.
func (v *view) betweenSteps() {
	if v.outdated && !v.replaying && v.running() == nil {
		v.stop(&session.Halt{Outcome: session.Interrupted, Reason: newOptions})
	}
}
