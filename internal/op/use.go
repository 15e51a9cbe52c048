package op

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"strings"

	"reeve/internal/agent/roster"
	"reeve/internal/guard/access"
	"reeve/internal/platform/config"
	"reeve/internal/platform/hint"
	"reeve/internal/platform/model/connect"
	"reeve/internal/platform/text"
)

// UseInput is who is to do new tasks: an agent, or Reeve's own with a model.
type UseInput struct {
	Agent   string `json:"agent,omitempty" value:"NAME" doc:"an agent that speaks ACP"`
	Model   string `json:"model,omitempty" value:"MODEL" doc:"PROVIDER/MODEL for Reeve's own agent, or PROVIDER for its usual one"`
	BaseURL string `json:"base_url,omitempty" value:"URL" doc:"where that provider is served, for one that takes no key"`
	Key     string `json:"key,omitempty" cli:"-" audit:"-" doc:"that provider's key, which is stored if it works and can never be read back"`
}

// UseLocal returns the input that picks a model of a local server.
func UseLocal(s connect.LocalServer, id string) UseInput {
	if s.API == "ollama" {
		return UseInput{Model: "ollama/" + id}
	}
	return UseInput{Model: "local/" + id, BaseURL: s.BaseURL}
}

// InUse is who new tasks get.
type InUse struct {
	Agent string `json:"agent"`
	Model string `json:"model,omitempty"`
}

// Use tries an agent or a model, and changes the settings only if it works.
func Use() Op[UseInput, InUse] {
	return define((*Node).use, Spec{
		Name: "use", Summary: "Test an agent or a model, and make it the one that new tasks get", Route: "POST /v1/settings/use", Scope: access.Admin,
	})
}

func (n *Node) use(ctx context.Context, in UseInput) (InUse, error) {
	settings, keys, err := n.keyedSettings(ctx)
	switch {
	case err != nil:
		return InUse{}, err
	case in.Agent != "" && in == UseInput{Agent: in.Agent}:
		return n.useAgent(ctx, in.Agent, settings, keys)
	case in.Agent == "" && in.Model != "":
		return n.useModel(ctx, in, settings)
	}
	return InUse{}, hint.With(hint.Invalidf("give either an agent or a model"), "See what there is with: reeve discover")
}

func (n *Node) useAgent(ctx context.Context, name string, settings config.Settings, keys secrets) (InUse, error) {
	// Unlike a run, this takes no command that is spelled out.
	if _, err := roster.Find(n.Store.Read(ctx), settings, name); err != nil {
		return InUse{}, err
	}
	agents, err := n.toCheck(ctx, settings, name)
	if err != nil {
		return InUse{}, err
	}
	if err := n.checkAgent(ctx, &Checkup{}, agents[0], settings, keys); err != nil {
		return InUse{}, failedTest(keys, agents[0].Name, err)
	}
	_, err = n.setAll(ctx, [][2]string{{"board.agent", agents[0].Name}})
	return InUse{Agent: agents[0].Name}, err
}

func (n *Node) useModel(ctx context.Context, in UseInput, settings config.Settings) (InUse, error) {
	name, err := oneLine("model", in.Model)
	if err != nil {
		return InUse{}, err
	}
	provider, id, _ := strings.Cut(name, "/")
	provider, in.Key = strings.ToLower(provider), strings.TrimSpace(in.Key)
	variable := connect.KeyVariable(provider, settings.Providers)
	if err := n.checkAccess(in, provider, variable, settings.Providers[provider]); err != nil {
		return InUse{}, err
	}
	var changes [][2]string
	if in.BaseURL != "" {
		settings.Providers = withBaseURL(settings.Providers, provider, in.BaseURL)
		changes = append(changes, [2]string{"providers." + provider + ".base_url", in.BaseURL})
	}
	model, err := n.tryModel(ctx, provider, id, settings, variable, in.Key)
	if err == nil && in.Key != "" {
		err = n.vault().Set(ctx, variable, in.Key)
	}
	if err != nil {
		return InUse{}, err
	}
	if settings.Board.Agent != "" {
		changes = append(changes, [2]string{"board.agent", config.BuiltinAgent})
	}
	_, err = n.setAll(ctx, append(changes, [2]string{"model", model}))
	return InUse{config.BuiltinAgent, model}, err
}

// checkAccess refuses a key that would not be the one used, and a URL that would get a stored one.
func (n *Node) checkAccess(in UseInput, provider, variable string, set config.Provider) error {
	switch {
	case in.BaseURL != "" && (variable != "" || len(set.Headers) > 0):
		return hint.With(hint.Invalidf("the provider %.60q has a key or headers, which must not go to another URL unseen", provider),
			"Give the server a name of its own, as in local/MODEL, or edit the provider's base_url in the settings.")
	case in.Key != "" && variable == "":
		return hint.With(hint.Invalidf("provider %.60q takes no key", provider), "First set its api_key_env in your settings.")
	case in.Key != "" && n.Getenv(variable) != "":
		return hint.With(hint.Conflict.Refusef("%s is set in Reeve's environment, and would be used in place of this key", variable), "Start Reeve without it.")
	}
	return nil
}

func withBaseURL(providers map[string]config.Provider, name, url string) map[string]config.Provider {
	moved := map[string]config.Provider{}
	maps.Copy(moved, providers)
	p := moved[name]
	p.BaseURL = url
	moved[name] = p
	return moved
}

// tryModel makes one small call, with key for the variable if one is given, and returns the model's whole name.
func (n *Node) tryModel(ctx context.Context, provider, id string, settings config.Settings, variable, key string) (string, error) {
	keys, err := n.secrets(ctx, settings, key)
	if err != nil {
		return "", err
	}
	probe, err := connect.Try(ctx, provider, id, settings, func(name string) string {
		if name == variable {
			return cmp.Or(key, keys.getenv(name))
		}
		return keys.getenv(name)
	})
	if err == nil && !probe.OK {
		err = failedTest(keys, probe.Model, hint.With(errors.New(probe.Error), "%s", probe.Advice))
	}
	return probe.Model, err
}

func failedTest(keys secrets, what string, why error) error {
	return hint.With(hint.Invalidf("%s failed its test, so nothing was changed: %s", what, keys.masker.Mask(text.Clean(why.Error()))), "%s", hint.Of(why))
}
