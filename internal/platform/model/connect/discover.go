package connect

import (
	"cmp"
	"context"
	"errors"
	"time"

	"reeve/internal/platform/hint"
	"reeve/internal/platform/model"
	"reeve/internal/platform/model/catalog"
	"reeve/internal/platform/model/ollama"
)

const (
	// ollamaPatience bounds the questions to Ollama before a run begins.
	ollamaPatience = 3 * time.Second
	// ollamaWindow is the most asked for by default, since it costs memory.
	ollamaWindow = 32_768

	gettingStarted = "Export ANTHROPIC_API_KEY, OPENAI_API_KEY or GEMINI_API_KEY; or start Ollama and `ollama pull qwen3-coder`;\n" +
		"or name any Chat Completions server: --model compat/NAME --base-url http://127.0.0.1:8080/v1"
)

// discover picks a model when none is named.
func (o opener) discover(ctx context.Context) (string, error) {
	for _, provider := range []string{"anthropic", "openai", "google"} {
		if o.keyHolder(provider) != "" {
			return provider + "/" + catalog.Default(provider), nil
		}
	}
	p, err := o.locate("ollama", o.choice.BaseURL, o.providers["ollama"].Headers)
	if err != nil {
		return "", err
	}
	ctx, cancel := context.WithTimeout(ctx, ollamaPatience)
	defer cancel()
	none := hint.With(errors.New("no model is set, and none was found"), gettingStarted)
	if !o.mayLookFor("ollama") {
		return "", none
	}
	installed, err := ollama.Installed(ctx, p.server)
	if err != nil {
		return "", none
	}
	for _, id := range installed {
		// Code is not sent off the machine by a guess.
		details, err := ollama.Show(ctx, p.server, id)
		if err == nil && details.Can("tools") && details.RemoteHost == "" && !ollama.InCloud(id) {
			return "ollama/" + id, nil
		}
	}
	return "", hint.With(errors.New("no model is set, and Ollama has no local one that can use tools"), gettingStarted)
}

// keyHolder names the variable that holds a provider's key, or is "" if none does.
func (o opener) keyHolder(provider string) string {
	variables := makerOf(provider).keyVars
	if named := o.providers[provider].APIKeyEnv; named != "" {
		variables = []string{named}
	}
	name, _ := o.firstSet(variables)
	return name
}

// askOllama fills s with what Ollama knows. A server that is down or lacks the
// model is left to the first call, which has retries and fallbacks.
func askOllama(ctx context.Context, p place, s *model.Spec) {
	ctx, cancel := context.WithTimeout(ctx, ollamaPatience)
	defer cancel()
	details, _ := ollama.Show(ctx, p.server, s.ID)
	s.Window = min(cmp.Or(details.Window(), ollamaWindow), ollamaWindow)
	if details.RemoteHost == "" && !ollama.InCloud(s.ID) && p.server.Host() != "ollama.com" {
		s.Price = &model.Price{}
	}
	if len(details.Capabilities) > 0 {
		s.Images = details.Can("vision")
		if !details.Can("thinking") {
			s.Thinking = model.Thinking{Style: model.NoThinking}
		}
	}
}
