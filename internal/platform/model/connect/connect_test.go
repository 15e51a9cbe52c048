package connect_test

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"reeve/internal/platform/config"
	"reeve/internal/platform/hint"
	"reeve/internal/platform/model"
	"reeve/internal/platform/model/connect"
	"reeve/internal/platform/model/modeltest"
)

func hello(modeltest.Request) reply { return reply{Text: "Hello."} }

func complete(t *testing.T, c *model.Client, messages ...model.Message) (model.Response, error) {
	return c.Complete(t.Context(), request(messages...), &modeltest.Recorder{})
}

func TestMistakesAreFoundBeforeAnythingIsSent(t *testing.T) {
	root := serve(t, http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("a request was sent") }))
	lab := func(p config.Provider) providers { p.BaseURL = root; return providers{"lab": p} }
	for want, c := range map[string]struct {
		choice   connect.Choice
		settings providers
	}{
		"not PROVIDER/MODEL":         {choice: connect.Choice{Model: "gpt-5"}},
		`Did you mean "anthropic"?`:  {choice: connect.Choice{Model: "antropic/x"}},
		`Did you mean "google"?`:     {choice: connect.Choice{Model: "gemini/x"}},
		"Export GEMINI_API_KEY":      {choice: connect.Choice{Model: "google/x"}},
		"has no base URL":            {choice: connect.Choice{Model: "compat/x"}},
		"not an http or https URL":   {choice: connect.Choice{Model: "compat/x", BaseURL: strings.TrimPrefix(root, "http://")}},
		"user name or password":      {choice: connect.Choice{Model: "compat/x", BaseURL: strings.Replace(root, "//", "//me:hunter2@", 1)}},
		"must be off, minimal":       {choice: connect.Choice{Model: "compat/x", BaseURL: root, Thinking: "hard"}},
		"Export OPENAI_API_KEY":      {choice: connect.Choice{Model: "compat/x", BaseURL: root, Fallbacks: []string{"openai/y"}}},
		"can't read the script":      {choice: connect.Choice{Model: "scripted/" + t.TempDir()}},
		"MY_KEY is not set":          {connect.Choice{Model: "lab/x"}, lab(config.Provider{APIKeyEnv: "MY_KEY"})},
		"BROKEN holds a line break":  {connect.Choice{Model: "lab/x"}, lab(config.Provider{APIKeyEnv: "BROKEN"})},
		`providers.lab.api is "rpc"`: {connect.Choice{Model: "lab/x"}, lab(config.Provider{API: "rpc"})},
		"TEAM is not set":            {connect.Choice{Model: "lab/x"}, lab(config.Provider{Tuning: config.Tuning{Headers: env{"X": "${TEAM}"}}})},
	} {
		_, err := connect.Open(t.Context(), c.choice, c.settings, env{"BROKEN": "hunter2\nx"}.get)
		said := fmt.Sprint(err, " ", hint.Of(err))
		if !hint.IsInvalid(err) || !strings.Contains(said, want) || strings.Contains(said, "hunter2") {
			t.Errorf("want %q, got %q", want, said)
		}
	}
}

func TestKeyGoesOnlyWhereItWasSetFor(t *testing.T) {
	heard := make(chan string, 1)
	listener := func(name string) string {
		return serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			heard <- strings.Join(strings.Fields(name+" "+r.Header.Get("Authorization")+" "+r.Header.Get("X-Team")), " ")
			w.WriteHeader(http.StatusUnauthorized)
		}))
	}
	a, b := listener("a"), listener("b")
	own := config.Provider{BaseURL: a, APIKeyEnv: "OWN", Tuning: config.Tuning{Headers: env{"X-Team": "$1-${TEAM}"}}}
	for _, c := range []struct {
		provider         string
		settings         config.Provider
		exported, flag   string
		want, wantAdvice string
	}{
		{"openai", config.Provider{}, a, "", "a Bearer maker", "Check the key in OPENAI_API_KEY"},
		{"openai", config.Provider{}, a, a + "/", "a Bearer maker", "Check the key"},
		{"openai", config.Provider{}, a, b, "b", "OPENAI_API_KEY was not sent"},
		{"openai", config.Provider{}, a, a + "/other", "a", "was not sent"},
		{"openai", config.Provider{}, "", b, "b Bearer maker", "Check the key"},
		{"openai", config.Provider{BaseURL: a}, "", "", "a Bearer maker", "Check the key"},
		{"openai", config.Provider{BaseURL: a}, "", b, "b", "was not sent"},
		{"openai", config.Provider{BaseURL: a}, b, "", "b Bearer maker", "Check the key"},
		{"openai", own, "", "", "a Bearer own $1-red", "Check the key in OWN"},
		{"openai", own, b, "", "b", "OWN was not sent"},
		{"compat", own, "", b, "b", "providers.compat.base_url and api_key_env"},
		{"compat", config.Provider{APIKeyEnv: "OWN"}, "", b, "b Bearer own", "Check the key"},
		{"compat", config.Provider{}, a, a, "a", "No key was sent"},
		{"lab", config.Provider{API: "openai", BaseURL: a}, a, "", "a", "No key was sent"},
	} {
		e := env{"OPENAI_API_KEY": "maker", "OPENAI_BASE_URL": c.exported, "OWN": "own", "TEAM": "red"}
		_, err := complete(t, open(t, connect.Choice{Model: c.provider + "/m", BaseURL: c.flag}, providers{c.provider: c.settings}, e))
		equal(t, fmt.Sprintf("%+v", c), <-heard, c.want)
		contains(t, hint.Of(err), c.wantAdvice)
	}
}

func TestRedirectToAnotherOriginIsNotFollowed(t *testing.T) {
	other := serve(t, http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("the redirect was followed") }))
	mux := http.NewServeMux()
	mux.Handle("/v1/", modeltest.New(hello))
	mux.Handle("/near/", http.RedirectHandler("/v1/messages", http.StatusTemporaryRedirect))
	mux.Handle("/far/", http.RedirectHandler(other, http.StatusTemporaryRedirect))
	root, e := serve(t, mux), env{"ANTHROPIC_API_KEY": testKey}
	if _, err := complete(t, open(t, connect.Choice{Model: "anthropic/m", BaseURL: root + "/near"}, nil, e)); err != nil {
		t.Error(err)
	}
	_, err := complete(t, open(t, connect.Choice{Model: "anthropic/m", BaseURL: root + "/far"}, nil, e))
	contains(t, fmt.Sprint(err), "redirects to "+other)
}

func TestBaseURLMovesOnlyTheMainProvider(t *testing.T) {
	down := serve(t, modeltest.New(modeltest.Steps(reply{Status: http.StatusBadRequest})))
	e := env{"GEMINI_API_KEY": "unused", "GOOGLE_API_KEY": testKey, "GOOGLE_GEMINI_BASE_URL": serve(t, &modeltest.Server{Key: testKey, Answer: hello})}
	client := open(t, connect.Choice{Model: "compat/a", BaseURL: down + "/v1", Fallbacks: []string{"compat/b", "google/c"}}, nil, e)
	got, err := complete(t, client, user("Hi"))
	equal(t, "answer", []any{err, got.Receipt.Attempt, client.Name()}, []any{nil, 3, "google/c"})
}

func TestKeyInTheEnvironmentPicksTheModel(t *testing.T) {
	e := env{"OLLAMA_HOST": serve(t, modeltest.New(hello))}
	for _, c := range [][2]string{{"GEMINI_API_KEY", "google/"}, {"OPENAI_API_KEY", "openai/"}, {"ANTHROPIC_API_KEY", "anthropic/"}} {
		e[c[0]] = testKey
		client := open(t, connect.Choice{}, nil, e)
		if !strings.HasPrefix(client.Name(), c[1]) || client.Window() == 0 || client.Unpriced() != nil {
			t.Errorf("%s picks %s, with a window of %d", c[0], client.Name(), client.Window())
		}
	}
}

func TestOllamaModelThatCanUseToolsIsPicked(t *testing.T) {
	installed := []modeltest.Installed{
		{Name: "embed"}, {Name: "big:cloud", Capabilities: []string{"tools"}},
		{Name: "coder:7b", Capabilities: []string{"tools"}, Window: 8000},
	}
	e := env{"OLLAMA_HOST": strings.TrimPrefix(serve(t, &modeltest.Server{Answer: hello, Installed: installed}), "http://")}
	client := open(t, connect.Choice{Thinking: "high", Fallbacks: []string{"ollama/big:cloud"}}, nil, e)
	got, err := complete(t, client, user("Hi"))
	equal(t, "answer", []any{err, got.Receipt.Model, got.Receipt.CostUSD, client.Window()}, []any{nil, "ollama/coder:7b", new(0.0), 6000})
	equal(t, "unpriced", client.Unpriced(), []string{"ollama/big:cloud"})

	_, err = complete(t, open(t, connect.Choice{Model: "ollama/absent"}, nil, e))
	contains(t, hint.Of(err), "ollama pull absent")
}

func TestNoModelIsExplainedInThreeLines(t *testing.T) {
	for _, server := range []http.Handler{http.NotFoundHandler(), &modeltest.Server{Installed: []modeltest.Installed{{Name: "embed"}}}} {
		_, err := connect.Open(t.Context(), connect.Choice{}, nil, env{"OLLAMA_HOST": serve(t, server)}.get)
		if !hint.IsInvalid(err) || strings.Count(hint.Of(err), "\n") != 1 {
			t.Errorf("error %v, with advice %q", err, hint.Of(err))
		}
	}
}

func TestKeyVariablesIncludeThoseOfTheSettings(t *testing.T) {
	equal(t, "variables", connect.KeyVariables(providers{"lab": {
		APIKeyEnv: "LAB", Tuning: config.Tuning{Headers: env{"A": "${ONE}:${TWO}"}},
		Models: map[string]config.Tuning{"m": {Headers: env{"B": "${THREE}"}}},
	}}), strings.Fields("ANTHROPIC_API_KEY ANTHROPIC_AUTH_TOKEN GEMINI_API_KEY GOOGLE_API_KEY LAB ONE OPENAI_API_KEY THREE TWO"))
}

func TestScriptGoesOnAfterAResume(t *testing.T) {
	for _, script := range []string{
		"\ufeff- thinking: Hm.\r\n  calls: [{name: read, arguments: {path: a}}]\r\n- text: Done.\r\n",
		`[{"calls": [{"name": "read", "arguments": "{\"path\": \"a\"}"}]}, {"text": "Done."}]`,
	} {
		path := filepath.Join(t.TempDir(), "script")
		if err := os.WriteFile(path, []byte(script), 0o600); err != nil {
			t.Fatal(err)
		}
		resumed := func() *rig { return &rig{t: t, client: open(t, connect.Choice{Model: "scripted/" + path}, nil, nil)} }
		history := extend([]model.Message{user("Go")}, resumed().ask(user("Go")).Message)
		equal(t, "arguments", string(history[1].Calls()[0].Arguments), `{"path":"a"}`)
		last := resumed().ask(history...)
		equal(t, "answer", []any{last.Message.Text(), last.Receipt.CostUSD}, []any{"Done.", new(0.0)})
		_, err := resumed().try(append(history, last.Message, user("More"))...)
		contains(t, fmt.Sprint(err), "the script ends after 2 steps")
	}
}

func TestBadScriptSaysWhy(t *testing.T) {
	for script, want := range (env{"": "no steps", "- txet: Hi": "line 1: field txet", "- thinking: Hm": "step 1 has neither", "- calls: [{}]": "no name"}) {
		path := filepath.Join(t.TempDir(), "script.yaml")
		if err := os.WriteFile(path, []byte(script), 0o600); err != nil {
			t.Fatal(err)
		}
		_, err := connect.Open(t.Context(), connect.Choice{Model: "scripted/" + path}, nil, func(string) string { return "" })
		contains(t, fmt.Sprint(err), want)
	}
}
