package connect

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"reeve/internal/platform/config"
	"reeve/internal/platform/model"
	"reeve/internal/platform/model/catalog"
)

const (
	defaultRetries = 4
	// defaultOutput leaves most of a window for input, and is still more than
	// one step of an agent writes.
	defaultOutput = 32_000
	hostedStall   = 5 * time.Minute
	// localStall allows for loading a model and reading a long prompt on a CPU.
	localStall = 15 * time.Minute
)

// overlay lays a model's settings over its provider's.
func overlay(under, over config.Tuning) config.Tuning {
	headers := map[string]string{}
	for _, layer := range []map[string]string{under.Headers, over.Headers} {
		for name, value := range layer {
			headers[http.CanonicalHeaderKey(name)] = value
		}
	}
	return config.Tuning{
		ContextWindow:   cmp.Or(over.ContextWindow, under.ContextWindow),
		MaxOutputTokens: cmp.Or(over.MaxOutputTokens, under.MaxOutputTokens),
		Price:           cmp.Or(over.Price, under.Price),
		Thinking:        cmp.Or(over.Thinking, under.Thinking),
		Temperature:     cmp.Or(over.Temperature, under.Temperature),
		TopP:            cmp.Or(over.TopP, under.TopP),
		TopK:            cmp.Or(over.TopK, under.TopK),
		Images:          cmp.Or(over.Images, under.Images),
		Headers:         headers,
		Retries:         cmp.Or(over.Retries, under.Retries),
		StallTimeout:    cmp.Or(over.StallTimeout, under.StallTimeout),
	}
}

// specify lays the settings over what is known of the model.
func specify(ctx context.Context, p place, id string, t config.Tuning) (model.Spec, error) {
	effort := model.Effort(t.Thinking)
	if !slices.Contains([]model.Effort{"", model.Off, model.Minimal, model.Low, model.Medium, model.High, model.Max}, effort) {
		return model.Spec{}, fmt.Errorf("thinking is %q, and must be off, minimal, low, medium, high or max", effort)
	}
	s := model.Spec{
		Name: p.provider + "/" + id, ID: id,
		Images:      true,
		Thinking:    model.Thinking{Effort: effort},
		Temperature: t.Temperature, TopP: t.TopP, TopK: t.TopK,
		Retries: *cmp.Or(t.Retries, new(defaultRetries)),
		Stall:   cmp.Or(t.StallTimeout, localStall),
	}
	switch p.api {
	case "compat":
		// "max" is a word that few of these servers know.
		if p.provider != "deepseek" && !strings.Contains(p.server.Host(), "deepseek.") {
			s.Thinking.Effort = effort.Among([]model.Effort{model.Off, model.Minimal, model.Low, model.Medium, model.High})
		}
	case "ollama":
		askOllama(ctx, p, &s)
	default:
		s.Stall = cmp.Or(t.StallTimeout, hostedStall)
		if entry, ok := catalog.Lookup(p.api, id); ok {
			applyEntry(&s, entry)
		}
	}
	s.Window = cmp.Or(t.ContextWindow, s.Window)
	s.MaxOutput = cmp.Or(t.MaxOutputTokens, s.MaxOutput)
	s.Images = *cmp.Or(t.Images, &s.Images)
	if t.Price != nil {
		s.Price = &model.Price{Rates: model.Rates{
			Input: t.Price.Input, Output: t.Price.Output,
			CacheRead:  *cmp.Or(t.Price.CacheRead, &t.Price.Input),
			CacheWrite: *cmp.Or(t.Price.CacheWrite, &t.Price.Input),
		}}
	}
	return s, nil
}

func applyEntry(s *model.Spec, e catalog.Entry) {
	s.Window, s.Images, s.Price = e.Window, e.Images, &e.Price
	s.MaxOutput = min(e.MaxOutput, defaultOutput)
	if s.Thinking.Effort == model.High || s.Thinking.Effort == model.Max {
		s.MaxOutput = min(e.MaxOutput, 2*defaultOutput)
	}
	s.Thinking = model.Thinking{Style: e.Thinking, Effort: s.Thinking.Effort.Among(e.Efforts), Known: true}
	if e.Thinking == model.NoThinking {
		s.Thinking = model.Thinking{Style: model.NoThinking}
	}
	if !e.Sampling {
		s.Temperature, s.TopP, s.TopK = nil, nil, nil
	}
}
