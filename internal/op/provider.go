package op

import (
	"context"
	"strings"

	"reeve/internal/guard/access"
	"reeve/internal/platform/config"
	"reeve/internal/platform/model/connect"
	"reeve/internal/platform/text"
)

func providerOps() []Operation {
	return []Operation{ListProviders(), AddProvider(), TestProvider(), ListModels()}
}

// keyedSettings returns the user's settings, which alone say where a provider
// is, and the keys that go with them.
func (n *Node) keyedSettings(ctx context.Context) (config.Settings, secrets, error) {
	settings, err := n.userSettings()
	if err != nil {
		return settings, secrets{}, err
	}
	keys, err := n.secrets(ctx, settings)
	return settings, keys, err
}

// ListProviders lists the providers, and never a key or a header's value.
func ListProviders() Op[Paging, Page[connect.ProviderInfo]] {
	return define((*Node).listProviders, Spec{
		Name: "provider list", Summary: "List the providers of models, and whether each has its key",
		Route: "GET /v1/providers", Scope: access.Read,
	})
}

func (n *Node) listProviders(ctx context.Context, in Paging) (Page[connect.ProviderInfo], error) {
	settings, keys, err := n.keyedSettings(ctx)
	if err != nil {
		return Page[connect.ProviderInfo]{}, err
	}
	return pageOf(in, n.providers(settings, keys), func(p connect.ProviderInfo) string { return p.Name })
}

func (n *Node) providers(settings config.Settings, keys secrets) []connect.ProviderInfo {
	all := connect.Providers(settings.Providers, keys.getenv)
	for i, p := range all {
		all[i].BaseURL = keys.masker.Mask(p.BaseURL)
		switch {
		case p.KeySet && n.Getenv(p.KeyVariable) != "":
			all[i].KeyFrom = "environment"
		case p.KeySet:
			all[i].KeyFrom = "vault"
		}
	}
	return all
}

// TestProviderInput names a provider.
type TestProviderInput struct {
	Name  string `json:"name" arg:"PROVIDER" doc:"the provider's name"`
	Model string `json:"model,omitempty" value:"ID" doc:"the model to call (default: the one in the settings, or the provider's usual one)"`
}

// TestProvider makes one small, real call.
func TestProvider() Op[TestProviderInput, connect.Probe] {
	return define((*Node).testProvider, Spec{
		Name: "provider test", Summary: "Make one small call, to see that a provider answers",
		Route: "POST /v1/providers/{name}/test", Scope: access.Run,
	})
}

func (n *Node) testProvider(ctx context.Context, in TestProviderInput) (connect.Probe, error) {
	id, err := oneLine("model", in.Model)
	if err != nil {
		return connect.Probe{}, err
	}
	settings, keys, err := n.keyedSettings(ctx)
	if err != nil {
		return connect.Probe{}, err
	}
	probe, err := connect.Try(ctx, in.Name, strings.TrimPrefix(id, in.Name+"/"), settings, keys.getenv)
	probe.Error = keys.masker.Mask(text.Clean(probe.Error))
	return probe, err
}

// ModelsInput picks models.
type ModelsInput struct {
	Provider string `json:"provider,omitempty" value:"NAME" doc:"only this provider's"`
	Paging
}

// ListModels lists the models of the catalogue, the settings and Ollama.
func ListModels() Op[ModelsInput, Page[connect.ModelInfo]] {
	return define((*Node).listModels, Spec{
		Name: "model list", Summary: "List the known models, with their windows and prices", Route: "GET /v1/models", Scope: access.Read,
	})
}

func (n *Node) listModels(ctx context.Context, in ModelsInput) (Page[connect.ModelInfo], error) {
	settings, keys, err := n.keyedSettings(ctx)
	if err != nil {
		return Page[connect.ModelInfo]{}, err
	}
	all, err := connect.Models(ctx, in.Provider, settings, keys.getenv)
	if err != nil {
		return Page[connect.ModelInfo]{}, err
	}
	return pageOf(in.Paging, all, func(m connect.ModelInfo) string { return m.Name })
}
