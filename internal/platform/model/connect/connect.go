// Package connect turns a choice of model, the settings and the environment
// into a client. A key goes only to the provider and base URL that it was set
// for, and a mistake is found before anything is sent.
package connect

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"reeve/internal/platform/config"
	"reeve/internal/platform/hint"
	"reeve/internal/platform/model"
	"reeve/internal/platform/model/anthropic"
	"reeve/internal/platform/model/compat"
	"reeve/internal/platform/model/google"
	"reeve/internal/platform/model/ollama"
	"reeve/internal/platform/model/openai"
	"reeve/internal/platform/model/scripted"
	"reeve/internal/platform/text"
)

const maxScript = 16 << 20

// ScriptedPace is the variable that says how long each word of a script takes to arrive.
const ScriptedPace = "REEVE_SCRIPTED_PACE"

// NoScripts is the variable that, if set, refuses scripted models, which read a file.
const NoScripts = "REEVE_NO_SCRIPTS"

// A Choice is what a person asks for.
type Choice struct {
	// Model is PROVIDER/MODEL. Empty picks one from what is at hand.
	Model string
	// BaseURL moves Model's provider, and no other.
	BaseURL string
	// Thinking overrides the settings' effort, for fallbacks too.
	Thinking  string
	Fallbacks []string
}

// Open returns a client for choice. Mistakes in the choice or the settings are
// marked hint.Invalid. It reaches the network only to ask Ollama about a model.
func Open(ctx context.Context, choice Choice, providers map[string]config.Provider, getenv func(string) string) (*model.Client, error) {
	o := opener{choice: choice, providers: providers, getenv: getenv}
	if choice.Model == "" {
		found, err := o.discover(ctx)
		if err != nil {
			return nil, hint.Invalid(err)
		}
		o.choice.Model = found
	}
	var chain []model.Endpoint
	for _, name := range slices.Concat([]string{o.choice.Model}, choice.Fallbacks) {
		if slices.ContainsFunc(chain, func(e model.Endpoint) bool { return e.Name == name }) {
			continue
		}
		endpoint, err := o.endpoint(ctx, name)
		if err != nil {
			return nil, hint.Invalid(err)
		}
		chain = append(chain, endpoint)
	}
	return model.NewClient(chain[0], chain[1:]...), nil
}

type opener struct {
	choice    Choice
	providers map[string]config.Provider
	getenv    func(string) string
}

func (o opener) endpoint(ctx context.Context, name string) (model.Endpoint, error) {
	provider, id, _ := strings.Cut(name, "/")
	if provider == "" || id == "" {
		return model.Endpoint{}, hint.With(fmt.Errorf("the model %q is not PROVIDER/MODEL", name),
			"For example: ollama/qwen3-coder. The providers are %s.", strings.Join(o.names(), ", "))
	}
	if provider == "scripted" && o.getenv(NoScripts) != "" {
		return model.Endpoint{}, hint.With(errors.New("a scripted model is a file on the server, and can't be used here"), "Choose another model.")
	} else if provider == "scripted" {
		return scriptedFile(id, o.getenv(ScriptedPace))
	}
	if !slices.Contains(o.names(), provider) {
		return model.Endpoint{}, o.unknown(provider)
	}
	settings := o.providers[provider]
	tuning := overlay(settings.Tuning, settings.Models[id])
	tuning.Thinking = cmp.Or(o.choice.Thinking, tuning.Thinking)
	moved := ""
	if strings.HasPrefix(o.choice.Model, provider+"/") {
		moved = o.choice.BaseURL
	}
	place, err := o.locate(provider, moved, tuning.Headers)
	if err != nil {
		return model.Endpoint{}, err
	}
	spec, err := specify(ctx, place, id, tuning)
	if err != nil {
		return model.Endpoint{}, err
	} else if settings.Metered && spec.Price == nil {
		return model.Endpoint{}, hint.With(fmt.Errorf("%s is lent under a budget, and the price of %s is unknown", provider, name),
			"Choose a model that has one in `reeve model list`, or ask the server's operator to set its price.")
	}
	return model.Endpoint{Spec: spec, Provider: speak(place, spec), Secrets: place.secrets, KeyAdvice: place.keyAdvice}, nil
}

func speak(p place, spec model.Spec) model.Provider {
	switch p.api {
	case "anthropic":
		return anthropic.New(p.server, spec)
	case "openai":
		return openai.New(p.server, spec)
	case "google":
		return google.New(p.server, spec)
	case "ollama":
		return ollama.New(p.server, spec)
	default:
		return compat.New(p.server, spec)
	}
}

func (o opener) names() []string {
	names := slices.Concat(config.APIs(), []string{"scripted"}, slices.Collect(maps.Keys(o.providers)))
	slices.Sort(names)
	return slices.Compact(names)
}

func (o opener) unknown(provider string) error {
	err := fmt.Errorf("unknown provider %q", provider)
	near := text.Nearest(provider, o.names())
	if provider == "gemini" {
		near = "google"
	}
	if near != "" {
		return hint.With(err, "Did you mean %q?", near)
	}
	return hint.With(err, "The providers are %s. Add another under providers: in config.yaml.", strings.Join(o.names(), ", "))
}

func scriptedFile(path, pace string) (model.Endpoint, error) {
	script, err := readScript(path)
	if err != nil {
		return model.Endpoint{}, hint.With(fmt.Errorf("can't read the script: %w", err),
			"A path from the root has two slashes: scripted//tmp/script.yaml.")
	}
	// The YAML library bounds neither a file's values nor the bytes that its aliases stand for.
	if _, err := config.ReadTree(path, text.Decode(script)); err != nil {
		return model.Endpoint{}, err
	}
	provider, err := scripted.New(script)
	if err != nil {
		return model.Endpoint{}, hint.With(fmt.Errorf("%s: %w", path, err),
			"A script is a list of steps, each with text, thinking or calls: [{name, arguments}].")
	}
	if provider.Pace, err = time.ParseDuration(cmp.Or(pace, "0")); err != nil {
		return model.Endpoint{}, hint.With(fmt.Errorf("%s is %.40q, which is not a time", ScriptedPace, pace), "Give one such as 50ms, or 0.")
	}
	spec := model.Spec{Name: "scripted/" + path, ID: path, Images: true, Price: &model.Price{}}
	return model.Endpoint{Spec: spec, Provider: provider}, nil
}

func readScript(path string) ([]byte, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() || info.Size() > maxScript {
		return nil, fmt.Errorf("%s is not a file of at most %d MiB", path, maxScript>>20)
	}
	return os.ReadFile(path)
}
