package app_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"testing"

	"reeve/internal/op"
	"reeve/internal/platform/model/modeltest"
)

func (w *world) mock(handler http.Handler) string {
	server := httptest.NewServer(handler)
	w.Cleanup(server.Close)
	return server.URL
}

// localServer serves Chat Completions, and lists its models as llama.cpp does.
func (w *world) localServer(models string) string {
	mux := http.NewServeMux()
	mux.Handle("/", modeltest.New(modeltest.Steps(say("OK"))))
	mux.HandleFunc("GET /v1/models", func(out http.ResponseWriter, _ *http.Request) {
		_, _ = fmt.Fprintf(out, `{"object": "list", "data": [%s]}`, models)
	})
	return w.mock(mux) + "/v1"
}

func TestDiscoveryFindsAgentsKeysAndLocalModels(t *testing.T) {
	w := profiledWorld(t, "true")
	// A test starts the agent in an empty folder, so its script is made there.
	w.write("../tools/fake-acp", "#!/bin/sh\necho '{}' > script.json; exec "+w.sh("command -v fake-acp")+" script.json")
	w.env = append(w.env, "PATH="+w.sh("chmod +x ../tools/*; echo ~/tools")+":"+os.Getenv("PATH"))
	ollama := w.mock(&modeltest.Server{Installed: []modeltest.Installed{
		{Name: "coder", Capabilities: []string{"tools"}}, {Name: "embedder", Capabilities: []string{"embedding"}}, {Name: "big:cloud", Capabilities: []string{"tools"}},
	}})
	local := w.localServer(`{"id": "qwen"}, {"id": "odd\u001b[2J"}`)
	page := w.mock(http.HandlerFunc(func(out http.ResponseWriter, _ *http.Request) { _, _ = fmt.Fprint(out, "<html>") }))
	silent := w.mock(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }))
	w.env = append(w.env, "OLLAMA_HOST="+ollama, "REEVE_LOCAL_SERVERS="+silent+","+page+", "+local, "OPENAI_API_KEY=an-openai-key")
	w.sh("echo a-google-key | reeve login google")

	d := query[op.Discovery](w.world, "discover")
	if got, want := fmt.Sprint(d.Servers), fmt.Sprintf("[{ollama %s [coder]} {compat %s [qwen]}]", ollama, local); got != want {
		t.Errorf("the servers are %s, want %s", got, want)
	}
	if len(d.Providers) != 2 || d.Providers[0].KeyFrom != "vault" || d.Providers[1].KeyFrom != "environment" {
		t.Errorf("the providers are %+v", d.Providers)
	}
	if i := slices.IndexFunc(d.Agents, func(a op.FoundAgent) bool { return a.Name == "fake" }); i < 0 || !d.Agents[i].NeedsLogin {
		t.Errorf("the agents are %+v", d.Agents)
	}
	w.contains("a signed-out agent's test", w.sh("! reeve use --agent fake"), "nothing was changed", "reeve agent login fake")
	w.sh("echo a-token | reeve agent login fake")
	shown := w.sh("reeve discover")
	w.contains("what was found", shown, "signed in", "reeve use --model ollama/coder", "reeve use --model local/qwen --base-url "+local)
	w.lacks("what was found", shown, "an-openai-key", "a-google-key")

	w.sh("reeve use --agent fake")
	if d := query[op.Discovery](w.world, "discover"); d.Agent != "fake" {
		t.Errorf("new tasks get %s", d.Agent)
	}
	w.sh("reeve use --model local/qwen --base-url " + local)
	w.contains("the settings", w.read(w.home+"/config.yaml"), "agent: builtin", "model: local/qwen", local)
}

func TestAKeyIsKeptOnlyIfItWorksAndGoesOnlyToItsProvider(t *testing.T) {
	w := newWorld(t, nil)
	const key = "the-right-key-0123456789"
	w.env = append(w.env, "ANTHROPIC_BASE_URL="+w.mock(&modeltest.Server{Key: key, Answer: modeltest.Steps(say("OK"))}), "OPENAI_API_KEY=an-openai-key")
	w.must(os.Remove(w.home + "/config.yaml"))
	s := w.serve()
	const route = "POST /v1/settings/use"
	w.contains("a wrong key", s.refused(400, route, object{"model": "anthropic", "key": "a-wrong-key"}).Detail, "failed its test")
	s.refused(400, route, object{"model": "openai/gpt", "base_url": w.url + "/v1"})
	s.refused(409, route, object{"model": "openai", "key": key})
	s.refused(400, route, object{"agent": "acp:touch ran"})
	s.refused(400, route, object{})
	if w.read(w.home+"/config.yaml")+w.sh("reeve secret list --json") != "[]" || len(w.asked()) > 0 {
		t.Error("a refused choice has changed something, or made a call")
	}
	used := request[op.InUse](s, route, object{"model": "anthropic", "key": " " + key + "\n"})
	w.contains("the settings", w.read(w.home+"/config.yaml"), "model: "+used.Model)
	w.contains("the test", w.sh("reeve provider test anthropic"), "answered")
	acpWorld{w}.lacks("the audit log", s.expect(200, "GET /v1/audit", nil).body, key)
}

func TestInspectingAFolderSuggestsItsCheckAndShowsWhatThereIsToTrust(t *testing.T) {
	w := newWorld(t, nil)
	w.write("go.mod", "module example\n")
	w.write(".reeve/config.yaml", "verify: [make check]\n")
	w.commit()
	s := w.serve()
	i := request[op.Inspection](s, "GET /v1/inspection", nil)
	if i.Root != w.dir || !i.Repository || i.Suggested != "go test ./..." || i.Trusted || len(i.Checks) > 0 {
		t.Errorf("%+v", i)
	}
	request[object](s, "POST /v1/trust", object{"dir": i.Root, "digest": i.Digest})
	w.contains("the folder", w.sh("reeve workspace inspect"), "Trusted", "make check")
	w.write(".reeve/config.yaml", "verify: [make other]\n")
	if i := query[op.Inspection](w, "workspace", "inspect"); i.Trusted || !i.Changed {
		t.Errorf("after an edit: %+v", i)
	}
}
