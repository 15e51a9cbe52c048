package connect_test

import (
	"errors"
	"strings"
	"testing"

	"reeve/internal/platform/config"
	"reeve/internal/platform/model"
	"reeve/internal/platform/model/connect"
	"reeve/internal/platform/model/modeltest"
)

func TestSettingsReachTheWire(t *testing.T) {
	think := func(effort string) config.Tuning { return config.Tuning{Thinking: effort} }
	sampled := config.Tuning{Temperature: new(0.0), TopP: new(0.9), TopK: new(5), MaxOutputTokens: 900}
	for _, c := range []struct {
		model  string
		tuning config.Tuning
		want   map[string]string
	}{
		{"anthropic/claude-sonnet-5-5", sampled, env{
			"temperature": "", "max_tokens": "900", "thinking.type": `"adaptive"`,
			"cache_control.type": `"ephemeral"`, "system.0.cache_control.type": `"ephemeral"`,
		}},
		{"anthropic/claude-sonnet-4-6", sampled, env{"temperature": "0", "top_p": "0.9", "top_k": "5", "thinking": ""}},
		{"anthropic/claude-sonnet-5-5", think("off"), env{"thinking.type": `"adaptive"`, "output_config.effort": `"low"`}},
		{"anthropic/claude-opus-5", think("off"), env{"thinking.type": `"disabled"`, "output_config": ""}},
		{"anthropic/claude-opus-5", think("max"), env{"output_config.effort": `"max"`, "max_tokens": "64000"}},
		{"anthropic/claude-haiku-4-5-20251001", think("medium"), env{"thinking": `{"type":"enabled","budget_tokens":8192}`}},
		{"anthropic/claude-haiku-4-5", config.Tuning{Thinking: "high", MaxOutputTokens: 4000, Temperature: new(0.0)},
			env{"thinking.budget_tokens": "3000", "temperature": ""}},
		{"openai/gpt-5.5", think("max"), env{
			"reasoning": `{"effort":"xhigh","summary":"auto"}`, "store": "false", "prompt_cache_key": `"session-1"`,
			"include.0": `"reasoning.encrypted_content"`, "tools.0.strict": "false",
		}},
		{"openai/gpt-5.5", think("off"), env{"reasoning": `{"effort":"none"}`}},
		{"openai/gpt-5.5", sampled, env{"temperature": "", "max_output_tokens": "900"}},
		{"openai/gpt-4.1", sampled, env{"temperature": "0", "top_p": "0.9"}},
		{"openai/gpt-4.1", think("high"), env{"reasoning": "", "include": ""}},
		{"google/gemini-3.8-flash", think("minimal"), env{"generationConfig.thinkingConfig": `{"includeThoughts":true,"thinkingLevel":"LOW"}`}},
		{"google/gemini-2.5-flash", think("off"), env{"generationConfig.thinkingConfig": `{"thinkingBudget":0}`}},
		{"google/gemini-2.5-pro", think("off"), env{"generationConfig.thinkingConfig.thinkingBudget": "1024"}},
		{"google/m", sampled, env{"generationConfig": `{"maxOutputTokens":900,"temperature":0,"topP":0.9,"topK":5}`}},
		{"compat/m", config.Tuning{}, env{"max_tokens": "", "temperature": "", "reasoning_effort": "", "prompt_cache_key": ""}},
		{"compat/m", sampled, env{"max_tokens": "900", "temperature": "0", "top_p": "0.9", "top_k": "5"}},
		{"compat/m", think("max"), env{"reasoning_effort": `"high"`}},
		{"ollama/m", config.Tuning{}, env{"options": `{"num_ctx":32768}`, "truncate": "false", "shift": "false", "think": ""}},
		{"ollama/m", config.Tuning{ContextWindow: 65536, Thinking: "off"}, env{"options.num_ctx": "65536", "think": "false"}},
		{"ollama/m", think("high"), env{"think": `"high"`}},
		{"ollama/m", sampled, env{"options": `{"num_ctx":32768,"num_predict":900,"temperature":0,"top_p":0.9,"top_k":5}`}},
	} {
		r := newRig(t, c.model, c.tuning, reply{Text: "Hi"})
		r.ask(user("Hi"))
		for path, want := range c.want {
			equal(t, c.model+" "+path, r.sent(path), want)
		}
	}
}

func TestModelSettingsOverrideTheProviders(t *testing.T) {
	settings := providers{"lab": {
		BaseURL: serve(t, modeltest.New(nil)), Tuning: config.Tuning{ContextWindow: 8000},
		Models: map[string]config.Tuning{"org/big": {ContextWindow: 100_000, MaxOutputTokens: 10_000, Price: &config.Price{}}},
	}}
	small := open(t, connect.Choice{Model: "lab/small"}, settings, nil)
	equal(t, "window", small.Window(), 6000)
	big := open(t, connect.Choice{Model: "lab/org/big", Fallbacks: []string{"lab/small", "lab/small", "lab/org/big"}}, settings, nil)
	equal(t, "window", big.Window(), 90_000)
	equal(t, "unpriced", big.Unpriced(), []string{"lab/small"})
}

func TestAnthropicBudgetWaitsForANewTurnAfterAnotherModel(t *testing.T) {
	history := extend([]model.Message{user("Go")}, plainRig(t, modeltest.Compat, reply{Calls: reads("a")}).ask(user("Go")).Message)
	r := newRig(t, "anthropic/claude-haiku-4-5", config.Tuning{Thinking: "low"}, reply{Text: "Done."})
	answer := r.ask(history...).Message
	equal(t, "thinking", r.sent("thinking"), "")
	r.ask(append(history, answer, user("More"))...)
	equal(t, "thinking", r.sent("thinking.type"), `"enabled"`)
}

func TestCacheWritesAndLongContextsArePriced(t *testing.T) {
	usage := model.Usage{InputTokens: 300_000, CachedTokens: 100_000, CacheWriteTokens: 100_000, OutputTokens: 100_000}
	for name, want := range map[string]float64{"anthropic/claude-opus-5": 3.675, "openai/gpt-6-sol": 2.44} {
		equal(t, name, *newRig(t, name, config.Tuning{}, reply{Text: "Hi", Usage: usage}).ask(user("Hi")).Receipt.CostUSD, want)
	}
	if cost := newRig(t, "compat/gpt-6-sol", config.Tuning{}, reply{Text: "Hi"}).ask(user("Hi")).Receipt.CostUSD; cost != nil {
		t.Errorf("an unknown price came to %v", *cost)
	}
}

func TestOpenAIKeepsTheMessagePhase(t *testing.T) {
	r := plainRig(t, modeltest.OpenAI, reply{Text: "Looking.", Calls: reads("a")})
	r.ask(extend([]model.Message{user("Go")}, r.ask(user("Go")).Message)...)
	equal(t, "phase", r.sent("input.1.phase"), `"commentary"`)
}

func TestGeminiBeforeLevelsGetsImagesBesideTheResponse(t *testing.T) {
	r := newRig(t, "google/gemini-2.5-pro", config.Tuning{}, reply{Calls: reads("a", "b")})
	answer := r.ask(user("Go")).Message
	r.ask(append([]model.Message{user("Go"), answer}, results(answer, picture(t))...)...)
	equal(t, "images", []int{countImages(r.last()), len(r.last().Results()[0].Images)}, []int{2, 0})
}

func TestOllamaIsNeverSentMoreThanItsWindow(t *testing.T) {
	r := newRig(t, "ollama/m", config.Tuning{ContextWindow: 1000}, reply{Text: "Hi"})
	if _, err := r.try(user(strings.Repeat("word", 1000))); !errors.Is(err, model.ErrContextTooLong) || len(r.requests) > 0 {
		t.Errorf("error %v after %d requests", err, len(r.requests))
	}
}
