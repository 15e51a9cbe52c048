package connect

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"reeve/internal/platform/config"
	"reeve/internal/platform/hint"
	"reeve/internal/platform/model"
	"reeve/internal/platform/model/catalog"
	"reeve/internal/platform/model/ollama"
)

// maxInstalled bounds the models that are taken from one Ollama.
const maxInstalled = 200

// A ProviderInfo describes a provider, and holds no secret.
type ProviderInfo struct {
	Name        string   `json:"name"`
	API         string   `json:"api"`
	BaseURL     string   `json:"base_url,omitempty"`
	KeyVariable string   `json:"key_variable,omitempty" doc:"the variable or secret that its key is read from"`
	KeySet      bool     `json:"key_set"`
	KeyFrom     string   `json:"key_from,omitempty" doc:"environment or vault, if the key is set"`
	Headers     []string `json:"headers,omitempty" doc:"the names of the headers that the settings add"`
	Problem     string   `json:"problem,omitempty" doc:"why it can't be called as it is set up"`
}

// Providers describes the makers' providers and those in the settings, by name.
// It reaches no network.
func Providers(providers map[string]config.Provider, getenv func(string) string) (all []ProviderInfo) {
	o := opener{providers: providers, getenv: getenv}
	for _, name := range o.served() {
		o := o.lent(name)
		holder, headers := o.keyHolder(name), providers[name].Headers
		info := ProviderInfo{
			Name: name, API: o.apiOf(name), Headers: slices.Sorted(maps.Keys(headers)),
			KeyVariable: cmp.Or(holder, KeyVariable(name, providers)), KeySet: holder != "",
		}
		if urls, err := o.urls(name, ""); err == nil {
			info.BaseURL = config.BareURL(urls.target().String())
		}
		if _, err := o.locate(name, "", headers); err != nil {
			info.Problem = err.Error()
		}
		all = append(all, info)
	}
	return all
}

// served names the providers that have a server.
func (o opener) served() []string {
	return slices.DeleteFunc(o.names(), func(name string) bool { return name == "scripted" })
}

// pick checks a provider's name, and puts it in lower case.
func (o opener) pick(typed string) (string, error) {
	name := strings.ToLower(typed)
	if name == "scripted" {
		return "", hint.Invalidf("the provider scripted replays files, and has no server")
	}
	if !slices.Contains(o.served(), name) {
		return "", hint.NotFound.Mark(hint.Invalid(o.unknown(name)))
	}
	return name, nil
}

// A ModelInfo describes a model, with the settings laid over what is known of it.
type ModelInfo struct {
	Name   string     `json:"name" doc:"PROVIDER/MODEL"`
	Source string     `json:"source" doc:"how Reeve knows of it: catalog, settings or ollama"`
	Window int        `json:"context_window,omitempty" doc:"in tokens; absent if unknown"`
	Price  *PriceInfo `json:"price,omitempty" doc:"US dollars for a million tokens; absent if unknown"`
}

// A PriceInfo is a model's usual rates.
type PriceInfo struct {
	Input      float64 `json:"input"`
	Output     float64 `json:"output"`
	CacheRead  float64 `json:"cache_read"`
	CacheWrite float64 `json:"cache_write"`
}

// Models describes the models of one provider, or of all for "". It reaches the
// network only to ask Ollama, and passes over one that does not answer.
func Models(ctx context.Context, only string, settings config.Settings, getenv func(string) string) (all []ModelInfo, err error) {
	o := opener{providers: settings.Providers, getenv: getenv}
	names := o.served()
	if only != "" {
		if only, err = o.pick(only); err != nil {
			return nil, err
		}
		names = []string{only}
	}
	for _, provider := range names {
		all = append(all, o.models(ctx, provider, settings)...)
	}
	return all, nil
}

func (o opener) models(ctx context.Context, provider string, settings config.Settings) (all []ModelInfo) {
	ctx, cancel := context.WithTimeout(ctx, ollamaPatience)
	defer cancel()
	own := o.providers[provider]
	// A provider that lacks its key has models all the same.
	p, unreachable := o.locate(provider, "", own.Headers)
	sources := map[string]string{}
	note := func(source string, ids []string) {
		for _, id := range ids {
			sources[id] = source
		}
	}
	note("settings", namedIn(settings, provider))
	switch {
	case p.api == provider && p.api != "ollama":
		note("catalog", catalog.IDs(p.api))
	case p.api == "ollama" && unreachable == nil && o.mayLookFor(provider):
		installed, _ := ollama.Installed(ctx, p.server)
		note("ollama", installed[:min(len(installed), maxInstalled)])
	case p.api == "ollama":
		p.api = "compat" // Only the settings can speak for it.
	}
	for _, id := range slices.Sorted(maps.Keys(sources)) {
		if spec, err := specify(ctx, p, id, overlay(own.Tuning, own.Models[id])); err == nil {
			all = append(all, ModelInfo{spec.Name, sources[id], spec.Window, priceInfo(spec.Price)})
		}
	}
	return all
}

// namedIn lists the ids of a provider's models that the settings name, the main
// one first.
func namedIn(s config.Settings, provider string) (ids []string) {
	for _, name := range slices.Concat([]string{s.Model, s.Permissions.JudgeModel}, s.FallbackModels) {
		if id, ok := strings.CutPrefix(name, provider+"/"); ok {
			ids = append(ids, id)
		}
	}
	return append(ids, slices.Sorted(maps.Keys(s.Providers[provider].Models))...)
}

func priceInfo(p *model.Price) *PriceInfo {
	if p == nil {
		return nil
	}
	return new(PriceInfo(p.Rates))
}
