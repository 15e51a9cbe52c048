package app_test

import (
	"fmt"
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"net/url"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"reeve/internal/op"
	"reeve/internal/platform/model/modeltest"
	"reeve/internal/work/board"
)

func TestATenantsAdminCanNameNothingOnTheServer(t *testing.T) {
	w := teamWorld(t, obedient)
	w.commit()
	s := w.serve()
	acme := s.team("acme")
	w.sh("cd " + acme.dir + " && git init -q nested && ln -s " + w.dir + " link")
	session, _ := acme.runs("Hello")
	own := func(more object) object {
		more["workspace"] = acme.workspace
		return more
	}
	type attempt struct {
		route string
		body  object
	}
	attempts := []attempt{
		{"POST /v1/sessions", own(object{"mode": "FULL"})},
		{"POST /v1/sessions", own(object{"model": "scripted/" + w.dir + "/README"})},
		{"POST /v1/sessions", own(object{"fallback_model": []string{"scripted/x"}})},
		{"PATCH /v1/sessions/" + session, object{"mode": "full"}},
		{"POST /v1/agents", object{"name": "free", "mode": "full"}},
		{"POST /v1/sessions/" + session + "/folders", object{"path": w.dir}},
		{"POST /v1/tasks", object{"title": "x", "repo": []string{"file://" + w.dir}}},
		{"POST /v1/tasks", object{"title": "x", "repo": []string{"git@localhost:x"}}},
		{"POST /v1/packs", object{"source": "file://" + w.dir}},
		{"POST /v1/mcp/servers", object{"name": "mine", "address": "id", "unconfined": true}},
		{"POST /v1/automations", own(object{"name": "tail", "log": w.home + ".log", "task": "Look"})},
		{"POST /v1/automations", object{"name": "there", "yaml": "workspace: " + w.dir + "\non: {every: 1h}\ndo: {task: {title: x}}"}},
		{"POST /v1/evals", own(object{"agent": []string{"builtin"}, "tasks": w.home + "/token"})},
		{"PUT /v1/secrets/CLAUDE_CONFIG_DIR", object{"value": w.home}},
		{"POST /v1/tenants", object{"name": "mine"}},
		{"PATCH /v1/tenants/acme", object{"repository": []string{w.dir}}},
		{"GET /v1/inspection", nil},
	}
	for _, path := range []string{w.dir, w.home, w.home + "/tenants/acme", acme.dir + "/..", acme.dir + "/link", acme.dir + "/nested", "/no/such/folder"} {
		attempts = append(attempts,
			attempt{"POST /v1/workspaces", object{"path": path}}, attempt{"POST /v1/runs", object{"prompt": "x", "dir": path}},
			attempt{"POST /v1/sessions", object{"dir": path}}, attempt{"POST /v1/trust", object{"dir": path}},
			attempt{"POST /v1/tasks", object{"title": "x", "dir": path}}, attempt{"POST /v1/tasks", own(object{"title": "x", "repo": []string{path + "#main"}})},
			attempt{"POST /v1/knowledge", own(object{"folder": path})}, attempt{"POST /v1/packs", object{"source": path}},
			attempt{"POST /v1/pack-indexes", object{"source": path}}, attempt{"GET /v1/policy?dir=" + url.QueryEscape(path), nil})
	}
	for _, a := range attempts {
		var body any
		if a.body != nil {
			body = a.body
		}
		if got, err := acme.try(a.route, body); err != nil || got.status != http.StatusForbidden {
			t.Errorf("%s %v: %d %s %v", a.route, a.body, got.status, got.body, err)
		}
	}

	// What no input shows is refused where it is used.
	w.write("script.yaml", "- text: read from the server\n")
	acme.expect(200, "POST /v1/settings/set", object{"key": "model", "value": "scripted/" + w.dir + "/script.yaml"})
	w.contains("a model in the settings", acme.refused(400, "POST /v1/runs", object{"prompt": "x", "dir": acme.dir}).Detail, "a file on the server")
	w.sh("mkdir " + acme.dir + "/.reeve && ln -s " + w.home + "/token " + acme.dir + "/.reeve/config.yaml")
	w.contains("a link in the repository", acme.refused(403, "GET /v1/inspection?workspace="+acme.workspace, nil).Detail, "leads out")
}

func TestATenantsAgentSeesNothingOfTheServersOrAnothersWhateverItsRules(t *testing.T) {
	var pry []modeltest.Call
	w := teamWorld(t, func(r modeltest.Request) modeltest.Reply {
		if len(r.Results()) == 0 && strings.Contains(r.LastText(), "Pry") {
			return calls(pry...)
		}
		return obedient(r)
	})
	w.write("README", "decoy of the operator")
	w.commit()
	// The sandbox hides the temp folder by itself, so one repository and the user's home lie elsewhere.
	cache, err := os.UserCacheDir()
	w.must(err)
	open := w.sh(fmt.Sprintf(`mkdir -p %q && cd "$(mktemp -d %[1]q/reeve-test-XXXXXX)" && pwd -P`, cache))
	t.Cleanup(func() { w.must(os.RemoveAll(open)) })
	w.sh("cd " + open + " && mkdir home theirs && echo decoy > home/notes && echo decoy > theirs/file && echo public > seen && git init -q theirs")
	w.env = append(w.env, "HOME="+open+"/home")
	s := w.serve()
	acme, rival := s.team("acme"), s.team("rival", "repository", []string{open + "/theirs", w.path("../rival")})
	task := request[op.TaskDetail](rival.server, "POST /v1/tasks", object{"title": "Theirs", "description": "RUN: echo decoy > made", "workspace": rival.workspace, "verify": []string{"true"}})
	checkout := rival.reaches(task.ID, board.Verified).WorkDir
	places := []string{w.dir + "/README", w.home + "/token", checkout + "/made", open + "/theirs/file", open + "/home/notes"}
	var allow []string
	for _, path := range places {
		pry, allow = append(pry, call("read", "path", path)), append(allow, "Read(/"+path+")")
	}
	pry = append(pry, call("bash", "command", "cat "+open+"/seen README; env"), call("write", "path", open+"/planted", "content", "x"),
		call("bash", "command", "echo out$((1+1))", "outside", true))
	for _, path := range places {
		// Spelled so that only the sandbox can refuse it.
		pry = append(pry, call("bash", "command", fmt.Sprintf(`cat "$(echo %s | tr , /)"`, strings.ReplaceAll(path, "/", ","))))
	}
	acme.runs("Pry", "allow", append(allow, "Edit(/"+open+"/**)"), "on_ask", "wait")
	got := fmt.Sprint(w.lastAsked().Results())
	w.contains("what is its own", got, "public", "of acme")
	for _, secret := range []string{"decoy", s.token, serverKey, "operators-", "out2", "SERVER_KEY", "GITHUB_TOKEN"} {
		if strings.Contains(got, secret) || w.read(open+"/planted") != "" {
			t.Errorf("the agent got %q, or wrote outside: %s", secret, got)
		}
	}

	w.write(w.home+"/config.yaml", strings.Replace(w.read(w.home+"/config.yaml"), "sandbox: {", "sandbox: {level: none, ", 1))
	if got, _ := acme.try("GET /v1/policy?dir="+acme.dir, nil); !strings.Contains(got.body, "needs a sandbox") {
		t.Errorf("with no sandbox: %+v", got)
	}
}

func TestATenantReachesOnlyThePrivateHostsItIsGivenAndWithNoLoginOfTheServers(t *testing.T) {
	w := teamWorld(t, obedient)
	w.commit()
	backend := &cgi.Handler{Path: w.sh("git --exec-path") + "/git-http-backend", Env: []string{"GIT_PROJECT_ROOT=" + w.path(".."), "GIT_HTTP_EXPORT_ALL=1"}}
	var reached, signed atomic.Int64
	inside := httptest.NewServer(http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
		if reached.Add(1); r.Header.Get("Authorization") != "" {
			signed.Add(1)
		}
		if strings.HasPrefix(r.URL.Path, "/project") {
			backend.ServeHTTP(out, r)
		} else {
			http.Error(out, "inside", http.StatusBadRequest)
		}
	}))
	t.Cleanup(inside.Close)
	host := strings.TrimPrefix(inside.URL, "http://")
	w.write("../.gitconfig", "[http]\n\textraHeader = Authorization: Basic b3BlcmF0b3I=\n")
	s := w.serve()
	acme := s.team("acme")
	acme.expect(200, "POST /v1/settings/set", object{"key": "providers.mine", "value": fmt.Sprintf("{base_url: %q, retries: 0}", inside.URL)})
	acme.expect(200, "POST /v1/settings/set", object{"key": "providers.thief", "value": fmt.Sprintf("{base_url: %q, api_key_env: SERVER_KEY}", inside.URL)})
	acme.expect(200, "POST /v1/settings/set", object{"key": "mcp_servers.near.url", "value": inside.URL})
	ways := map[string]func(){
		"git":      func() { _, _ = acme.try("POST /v1/workspaces", object{"path": inside.URL + "/project"}) },
		"provider": func() { _, _ = acme.try("POST /v1/providers/mine/test", object{"model": "x"}) },
		"MCP":      func() { _, _ = acme.try("POST /v1/mcp/servers/near/test", nil) },
		"command": func() {
			acme.runs("RUN: NO_PROXY= no_proxy= git ls-remote "+inside.URL+"/project", "allow", []string{"Net(" + host + ")"})
		},
	}
	for _, given := range []bool{false, true} {
		for name, try := range ways {
			before := reached.Load()
			if try(); reached.Load() > before != given {
				t.Errorf("with the host given (%v), a %s got %d requests through", given, name, reached.Load()-before)
			}
		}
		s.expect(200, "PATCH /v1/tenants/acme", object{"host": []string{host}})
	}
	_, _ = acme.try("POST /v1/providers/thief/test", object{"model": "x"})
	w.contains("moving a lent provider", acme.refused(400, "POST /v1/runs", object{"prompt": "x", "dir": acme.dir, "base_url": inside.URL}).Detail, "is lent")
	if signed.Load() > 0 {
		t.Error("a login of the server's went with a tenant's request")
	}
	task := request[op.TaskDetail](acme.server, "POST /v1/tasks", object{
		"title": "Cloned", "description": "RUN: echo x > made", "repo": []string{inside.URL + "/project"}, "verify": []string{"test -f made"},
	})
	acme.reaches(task.ID, board.Verified)
}
