package monitor

import (
	"slices"
	"strings"

	"reeve/internal/platform/config"
	"reeve/internal/platform/metrics"
	"reeve/internal/platform/model/catalog"
)

// modelLabels splits a PROVIDER/MODEL. Any client can name any model, so one keeps
// its name only if the catalog or the server's settings have it.
func modelLabels(name string, s config.Settings) (provider, model string) {
	provider, model, _ = strings.Cut(name, "/")
	p, configured := s.Providers[provider]
	if !configured && provider != "scripted" && !slices.Contains(config.APIs(), provider) {
		return metrics.Other, metrics.Other
	}
	_, tuned := p.Models[model]
	if tuned || name == s.Model || slices.Contains(s.FallbackModels, name) || slices.Contains(catalog.IDs(provider), model) {
		return provider, model
	}
	return provider, metrics.Other
}
