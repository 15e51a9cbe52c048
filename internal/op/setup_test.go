package op_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"reeve/internal/agent/roster"
	"reeve/internal/guard/access"
	"reeve/internal/op"
	"reeve/internal/platform/config"
	"reeve/internal/platform/hint"
	"reeve/internal/platform/model/connect"
	"reeve/internal/platform/model/modeltest"
	"reeve/internal/platform/store/storetest"
)

// A setup is a node whose agents, settings and providers an administrator changes.
type setup struct {
	*testing.T
	ctx  context.Context
	node *op.Node
	env  map[string]string
}

func newSetup(t *testing.T, settings string) *setup {
	ollama := httptest.NewServer(&modeltest.Server{Installed: []modeltest.Installed{{Name: "small", Window: 8192}}})
	t.Cleanup(ollama.Close)
	s := &setup{T: t, ctx: access.With(t.Context(), access.Owner("me")), env: map[string]string{"OLLAMA_HOST": ollama.URL}}
	home := config.Home{Config: t.TempDir(), Data: t.TempDir()}
	db, err := storetest.Open(t, home.Data, op.Folds()...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = db.Close() })
	getenv := func(name string) string { return s.env[name] }
	s.node = &op.Node{Home: home, Store: db, Getenv: getenv, Settings: config.NewCache(home, getenv, nil).Load}
	s.put(home.Config+"/config.yaml", settings)
	return s
}

func (s *setup) put(path, content string) {
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(content), 0o600)); err != nil {
		s.Fatal(err)
	}
}

// holds checks that the JSON of a value has each text, and no secret.
func (s *setup) holds(value any, texts ...string) {
	s.Helper()
	data, err := json.Marshal(value)
	for _, want := range texts {
		if !strings.Contains(string(data), want) {
			s.Errorf("want %s in %s", want, data)
		}
	}
	if err != nil || strings.Contains(string(data), "HUSHED") {
		s.Errorf("%v, or a secret in %s", err, data)
	}
}

func succeeds[In, Out any](s *setup, o op.Op[In, Out], in In) Out {
	s.Helper()
	out, err := o.Call(s.ctx, s.node, in)
	if err != nil {
		s.Fatalf("%s: %v", o.Name, err)
	}
	return out
}

func isRefused[In, Out any](s *setup, o op.Op[In, Out], in In, kind hint.Kind, want string) {
	s.Helper()
	_, err := o.Call(s.ctx, s.node, in)
	if !hint.IsInvalid(err) || hint.KindOf(err) != kind || !strings.Contains(fmt.Sprint(err, hint.Of(err)), want) {
		s.Errorf("%s: got %v (%q), want %q, %s", o.Name, err, hint.KindOf(err), kind, want)
	}
}

func TestEveryVersionOfASavedAgentIsKept(t *testing.T) {
	s, name := newSetup(t, ""), op.AgentName{Name: "Reviewer"}
	create := op.CreateAgentInput{AgentName: name, Once: op.Once{RequestID: "once"}, AgentFields: op.AgentFields{
		Model: "compat/m", Instructions: "Be brief.", RuleOptions: op.RuleOptions{Deny: []string{"Read(.env)"}},
	}}
	succeeds(s, op.CreateAgent(), create)
	s.holds(succeeds(s, op.CreateAgent(), create), `"name":"reviewer"`, `"revision":1`, `"scope":"agent"`)

	edit := op.EditAgentInput{AgentName: name, AgentFields: op.AgentFields{MaxCost: 2}, Unset: []string{"model"}, Edited: op.Edited{Revision: 1}}
	s.holds(succeeds(s, op.EditAgent(), edit), `"driver":"builtin","instructions":"Be brief.","permissions":{"deny":["Read(.env)"]},"caps":{"max_cost":2}`)
	isRefused(s, op.EditAgent(), edit, hint.Conflict, "revision 2, not 1")
	isRefused(s, op.EditAgent(), op.EditAgentInput{AgentName: name, Unset: []string{"models"}}, "", "The fields are")
	isRefused(s, op.EditAgent(), op.EditAgentInput{AgentName: op.AgentName{Name: "builtin"}}, hint.NotFound, "no saved agent")

	succeeds(s, op.ArchiveAgent(), op.ArchiveAgentInput{AgentName: name})
	s.holds(succeeds(s, op.ListAgents(), op.AgentsInput{Archived: true}), `"archived":true`)
	if live := succeeds(s, op.ListAgents(), op.AgentsInput{}).Items; slices.ContainsFunc(live, func(a op.ListedAgent) bool { return a.Source != "builtin" }) {
		t.Errorf("got %+v", live)
	}
	succeeds(s, op.UnarchiveAgent(), op.ArchiveAgentInput{AgentName: name})

	first := succeeds(s, op.ListAgentVersions(), op.AgentVersionsInput{AgentName: name, Paging: op.Paging{Limit: 3}})
	rest := succeeds(s, op.ListAgentVersions(), op.AgentVersionsInput{AgentName: name, Paging: op.Paging{Cursor: first.Next}})
	if first.Items[0].Revision != 4 || len(rest.Items) != 1 || rest.Items[0].Model != "compat/m" {
		t.Errorf("got %+v, then %+v", first, rest)
	}
}

func TestARepositorysAgentIsShownOnlyWhileTrusted(t *testing.T) {
	s, dir := newSetup(t, ""), t.TempDir()
	s.put(dir+"/.reeve/agents/theirs.md", "---\n---\nOne.")
	show := op.ShowAgentInput{AgentName: op.AgentName{Name: "theirs"}, Within: op.Within{Dir: dir}}
	isRefused(s, op.ShowAgent(), show, hint.Untrusted, "reeve trust")
	s.holds(succeeds(s, op.ShowSettings(), show.Within).Problems, "(agents)")
	s.holds(succeeds(s, op.TrustWorkspace(), op.TrustInput{Dir: dir}), `"instructions":"One."`)
	if a := succeeds(s, op.ShowAgent(), show); a.Source != roster.Repository {
		t.Errorf("got %+v", a)
	}
	s.put(dir+"/.reeve/agents/theirs.md", "---\n---\nTwo.")
	isRefused(s, op.ShowAgent(), show, hint.Untrusted, "reeve trust")
}

func TestSettingsAreEditedWithoutTheirSecretsBeingShown(t *testing.T) {
	const token = "ghp_HUSHEDabcdefghijklmnopqrstuvwxyz0123"
	before := "# " + token + "\nproviders:\n  mine: {base_url: 'http://127.0.0.1:1/v1?k=HUSHED', headers: {X-Pass: HUSHED}}\n"
	s := newSetup(t, before)
	shown := succeeds(s, op.ShowSettings(), op.Within{})
	s.holds(shown, `"base_url":"http://127.0.0.1:1/v1"`, `"stall_timeout":"30m0s"`, `"problems":[]`)

	replace := op.SettingsText{Text: *shown.Text + "attempts: 7\n", Edited: op.Edited{Revision: shown.Revision}}
	s.holds(succeeds(s, op.ReplaceSettings(), replace), `"attempts":7`)
	isRefused(s, op.ReplaceSettings(), replace, hint.Conflict, "has changed")
	isRefused(s, op.ReplaceSettings(), op.SettingsText{}, "", "empty")
	deny := op.SettingKey{Key: "permissions.deny"}
	isRefused(s, op.SetSetting(), op.SettingInput{SettingKey: deny, Value: "Raed(x)"}, "", "nothing was changed")
	s.holds(succeeds(s, op.SetSetting(), op.SettingInput{SettingKey: deny, Value: "Read(x)"}), `"deny":["Read(x)"]`)
	succeeds(s, op.UnsetSetting(), op.SettingKey{Key: "permissions"})
	if after, err := os.ReadFile(shown.File); err != nil || string(after) != before+"attempts: 7\n" {
		t.Errorf("got %s, %v", after, err)
	}
}

func TestBrokenSettingsAreShownAndCanBeMended(t *testing.T) {
	s := newSetup(t, "attempts: 0")
	if shown := succeeds(s, op.ShowSettings(), op.Within{}); shown.Settings != nil || len(shown.Problems) != 1 {
		t.Errorf("got %+v", shown)
	}
	s.holds(succeeds(s, op.SetSetting(), op.SettingInput{SettingKey: op.SettingKey{Key: "attempts"}, Value: "2"}), `"problems":[]`)
	s.put(s.node.Home.Config+"/config.yaml", "atempts: 4")
	s.holds(succeeds(s, op.ShowSettings(), op.Within{}), `"attempts":2`, `config.yaml:1: unknown key`, "Did you mean")
}

func TestProvidersAreListedAndTriedWithoutShowingAKey(t *testing.T) {
	fake := modeltest.New(modeltest.Sequence(modeltest.Reply{Text: "OK"}, modeltest.Reply{Status: 500, Error: "down"}, modeltest.Reply{Text: "OK"}))
	fake.Key = "HUSHED-key"
	server := httptest.NewServer(fake)
	defer server.Close()
	s := newSetup(t, "providers:\n  mine:\n    base_url: "+modeltest.Compat.BaseURL(server.URL)+
		"\n    api_key_env: MY_KEY\n    headers: {X-Pass: HUSHED}\n    models: {m: {context_window: 99, price: {input: 1, output: 2}}}")
	mine := op.TestProviderInput{Name: "mine"}
	s.holds(succeeds(s, op.ListProviders(), op.Paging{}), `"key_set":false,"headers":["X-Pass"],"problem":"MY_KEY is not set"`)
	isRefused(s, op.TestProvider(), mine, "", "MY_KEY is not set")
	isRefused(s, op.TestProvider(), op.TestProviderInput{Name: "mien"}, hint.NotFound, `Did you mean "mine"?`)
	isRefused(s, op.TestProvider(), op.TestProviderInput{Name: "scripted", Model: "x"}, "", "no server")

	s.env["MY_KEY"] = "HUSHED-wrong"
	s.holds(succeeds(s, op.TestProvider(), mine), `"ok":false`, "Check the key in MY_KEY")
	s.env["MY_KEY"] = fake.Key
	s.holds(succeeds(s, op.ListProviders(), op.Paging{}), `"key_variable":"MY_KEY","key_set":true`)
	s.holds(succeeds(s, op.TestProvider(), mine), `"ok":true,"model":"mine/m"`, `"cost_usd":0.0`)
	s.holds(succeeds(s, op.TestProvider(), mine), `"ok":false`, "down")

	var models []connect.ModelInfo
	for in := (op.ModelsInput{Paging: op.Paging{Limit: 20}}); ; {
		page := succeeds(s, op.ListModels(), in)
		if models, in.Cursor = slices.Concat(models, page.Items), page.Next; page.Next == "" {
			break
		}
	}
	s.holds(models, `"anthropic/claude-haiku-4-5","source":"catalog","context_window":200000,"price":{"input":1,"output":5`,
		`"mine/m","source":"settings","context_window":99,"price":{"input":1`, `"ollama/small","source":"ollama","context_window":8192,"price":{"input":0`)
}
