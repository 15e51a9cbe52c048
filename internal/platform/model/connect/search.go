package connect

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"reeve/internal/platform/config"
	"reeve/internal/platform/hint"
	"reeve/internal/platform/model"
	"reeve/internal/platform/model/wire"
)

const (
	searchTime = 2 * time.Minute
	// searchInput is a high guess at the tokens of the pages that one search reads, and searchOutput its limit.
	searchInput, searchOutput = 30_000, 4000
	searchPrompt              = "Search the web once for what follows. Say briefly what each of the best results says, with its URL.\n\n"
)

// A Searcher is a model whose provider searches the web for it.
type Searcher struct {
	model.Spec
	// URL is the provider's origin.
	URL string
	at  place
}

// OpenSearcher is Open for a model of Anthropic or OpenAI that is to search.
func OpenSearcher(ctx context.Context, name string, providers map[string]config.Provider, getenv func(string) string) (s Searcher, err error) {
	o := opener{providers: providers, getenv: getenv}
	provider, id, _ := strings.Cut(name, "/")
	if !slices.Contains([]string{"anthropic", "openai"}, o.apiOf(provider)) {
		return s, hint.With(hint.Invalidf("Reeve can't search the web through %s", name), "Set web_search.model to a model of anthropic or openai.")
	}
	tuning := overlay(providers[provider].Tuning, providers[provider].Models[id])
	if s.at, err = o.locate(provider, "", tuning.Headers); err != nil {
		return s, hint.Invalid(err)
	}
	s.URL = s.at.server.Origin()
	s.Spec, err = specify(ctx, s.at, id, tuning)
	return s, err
}

// Likely is the usage to set money aside for.
func (Searcher) Likely() model.Usage {
	return model.Usage{InputTokens: searchInput, OutputTokens: searchOutput, Estimated: true}
}

// Search makes one attempt, and returns what was found and the tokens that it took.
func (s Searcher) Search(ctx context.Context, query string) (string, model.Usage, error) {
	path, body := "responses", map[string]any{
		"model": s.ID, "input": searchPrompt + query, "max_output_tokens": searchOutput, "max_tool_calls": 1, "store": false,
		"tools": []any{map[string]any{"type": "web_search"}},
	}
	if s.at.api == "anthropic" {
		path, body = "v1/messages", map[string]any{
			"model": s.ID, "max_tokens": searchOutput, "messages": []any{map[string]any{"role": "user", "content": searchPrompt + query}},
			"tools": []any{map[string]any{"type": "web_search_20250305", "name": "web_search", "max_uses": 1}},
		}
	}
	var answer struct {
		Content, Output []any
		Usage           model.Usage
		Status          string
	}
	ctx, cancel := context.WithTimeout(ctx, searchTime)
	defer cancel()
	if err := s.at.server.Fetch(ctx, path, wire.JSON(body), &answer); err != nil {
		said := err.Error()
		for _, secret := range s.at.secrets {
			said = strings.ReplaceAll(said, secret, "[key]")
		}
		if _, refused := errors.AsType[*model.Failure](err); refused {
			return "", model.Usage{}, errors.New(said)
		}
		return "", s.Likely(), errors.New(said)
	}
	var got findings
	got.gather(append(answer.Content, answer.Output...))
	used, found := cmp.Or(answer.Usage, s.Likely()), strings.TrimSpace(got.words.String()+"\n"+got.sources.String())
	switch {
	case got.failure != "" && got.sources.Len() == 0:
		// What the model says then is from its memory.
		return "", used, fmt.Errorf("the search by %s failed: %.60s", s.Name, got.failure)
	case found == "" && answer.Status != "" && answer.Status != "completed":
		return "", used, fmt.Errorf("the search by %s has no answer: it ended as %.60s", s.Name, answer.Status)
	}
	return found, used, nil
}

type findings struct {
	words, sources strings.Builder
	failure        string
}

// gather takes the words and the cited pages from blocks, which both providers nest.
func (f *findings) gather(value any) {
	// A search that fails at Anthropic has an error in the place of its list, under a status of success.
	if failed, ok := value.(map[string]any); ok && failed["type"] == "web_search_tool_result_error" {
		f.failure = fmt.Sprint(failed["error_code"])
	}
	blocks, _ := value.([]any)
	for _, b := range blocks {
		block, _ := b.(map[string]any)
		switch block["type"] {
		case "text", "output_text":
			fmt.Fprint(&f.words, block["text"])
		case "web_search_result", "url_citation":
			fmt.Fprintf(&f.sources, "\n%v\n%v\n", block["title"], block["url"])
		case "web_search_call":
			if block["status"] == "failed" {
				f.failure = "no reason given"
			}
		}
		f.gather(block["content"])
		f.gather(block["annotations"])
	}
}
