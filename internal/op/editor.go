package op

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"reeve/internal/agent/extend"
	"reeve/internal/agent/session"
	"reeve/internal/agent/tool"
	"reeve/internal/guard/access"
	"reeve/internal/guard/rules"
	"reeve/internal/platform/config"
	"reeve/internal/platform/model/connect"
)

// An Editor is what a person's editor lends to a run. Any part may be unset.
type Editor struct {
	Buffers tool.Buffers
	// Terminal is the Run of a tool.Terminal.
	Terminal func(ctx context.Context, dir string, argv []string) (output string, code int, err error)
	// MCP has the editor's servers, which each run starts as it does those of the settings.
	MCP []extend.Server
}

// addEditor gives the built-in agent the editor's buffers and terminal.
func (o outfitter) addEditor(_ context.Context, k *kit) error {
	editor := o.in.Editor
	// The editor knows nothing of a private checkout.
	if !o.run.Checkout.Private {
		k.Buffers = editor.Buffers
		if o.gate.Spec.Executor == nil {
			k.Terminal = tool.Terminal{Run: editor.Terminal, All: o.gate.Policy.Mode == rules.FullMode, Env: o.gate.Spec.Env}
		}
	}
	return nil
}

// Choices are the mode and model of a session's next run, and what else they may be.
type Choices struct {
	Mode  string
	Modes []string
	// Model is "" if the agent chooses its own. Window is its size in tokens, if known.
	Model  string
	Window int
	Models []string
	// NoKey says why the model can't be called, if that is for want of a key.
	NoKey error
	// unusable says so whatever the cause.
	unusable error
}

// SessionChoices lists what a person may pick from. It is for surfaces with a
// menu, and is not among All.
func SessionChoices() Op[SessionID, Choices] {
	return define((*Node).sessionChoices, Spec{Name: "session choices", Summary: "List a session's modes and models", Route: "GET /v1/sessions/{id}/choices", Scope: access.Read})
}

func (n *Node) sessionChoices(ctx context.Context, in SessionID) (c Choices, err error) {
	l := &launch{Node: n}
	if l.session, err = session.Find(n.Store.Read(ctx), in.ID); err != nil {
		return c, err
	}
	if err := l.look(ctx); err != nil {
		return c, err
	}
	return l.choices(ctx)
}

func (l *launch) choices(ctx context.Context) (c Choices, err error) {
	if err := l.choose(ctx, false); err != nil {
		return c, err
	}
	settings := l.ws.settings
	c.Mode = cmp.Or(strings.ToLower(l.Mode), settings.Permissions.Mode)
	c.Modes = slices.DeleteFunc(config.Modes(), func(mode string) bool { return settings.Restrictions.CheckMode(mode) != nil })
	if l.pin.Driver != config.BuiltinAgent {
		return c, nil
	}
	c.Model = l.model()
	client, unusable := l.connect(ctx)
	if unusable == nil {
		c.Model, c.Window = client.Name(), client.Window()
	}
	c.NoKey, c.unusable = l.keyless(c.Model, unusable), unusable
	c.Models, err = l.usableModels(ctx, c.Model)
	return c, err
}

// keyless returns the error of connecting to a model, if a key would mend it.
func (l *launch) keyless(model string, err error) error {
	lacksKey := func(p connect.ProviderInfo) bool {
		return p.Name == provider(model) && p.KeyVariable != "" && !p.KeySet
	}
	if model == "" || slices.ContainsFunc(connect.Providers(l.ws.settings.Providers, l.keys.getenv), lacksKey) {
		return err
	}
	return nil
}

// usableModels lists the current model, and those of the providers that have a
// key or that the person has set up.
func (l *launch) usableModels(ctx context.Context, current string) ([]string, error) {
	settings := l.ws.settings
	names := []string{current}
	for _, p := range connect.Providers(settings.Providers, l.keys.getenv) {
		if _, own := settings.Providers[p.Name]; p.Problem != "" || !own && !p.KeySet && p.Name != provider(current) {
			continue
		}
		models, err := connect.Models(ctx, p.Name, settings, l.keys.getenv)
		if err != nil {
			return nil, err
		}
		for _, m := range models {
			names = append(names, m.Name)
		}
	}
	return slices.DeleteFunc(union(names, nil), func(name string) bool { return name == "" }), nil
}
