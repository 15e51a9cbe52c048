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
	var words, sources strings.Builder
	gather(append(answer.Content, answer.Output...), &words, &sources)
	return words.String() + "\n" + sources.String(), cmp.Or(answer.Usage, s.Likely()), nil
}

// gather takes the words and the cited pages from blocks, which both providers nest.
func gather(value any, words, sources *strings.Builder) {
	blocks, _ := value.([]any)
	for _, b := range blocks {
		block, _ := b.(map[string]any)
		switch block["type"] {
		case "text", "output_text":
			fmt.Fprint(words, block["text"])
		case "web_search_result", "url_citation":
			fmt.Fprintf(sources, "\n%v\n%v\n", block["title"], block["url"])
		}
		gather(block["content"], words, sources)
		gather(block["annotations"], words, sources)
	}
}
