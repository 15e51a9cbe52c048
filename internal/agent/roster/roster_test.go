package roster_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"reeve/internal/agent/desk"
	"reeve/internal/agent/roster"
	"reeve/internal/agent/tool"
	"reeve/internal/platform/config"
	"reeve/internal/platform/hint"
	"reeve/internal/platform/store"
	"reeve/internal/platform/store/storetest"
)

type rig struct {
	*testing.T
	store      *store.Store
	home, root string
	trusted    bool
}

func newRig(t *testing.T) *rig {
	r := &rig{T: t, home: t.TempDir(), root: t.TempDir(), trusted: true}
	var err error
	r.store, err = storetest.Open(t, r.home)
	r.must(err)
	t.Cleanup(func() { _ = r.store.Close() })
	return r
}

func (r *rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) put(path, content string) {
	r.must(os.MkdirAll(filepath.Dir(path), 0o700))
	r.must(os.WriteFile(path, []byte(content), 0o600))
}

func (r *rig) settings() config.Settings {
	s, err := config.Load(config.Home{Config: r.home}, r.root, func(string) string { return "" }, func(config.Offer) bool { return r.trusted })
	r.must(err)
	return s
}

func (r *rig) resolve(name string) (roster.Agent, error) {
	return roster.Resolve(r.store.Read(r.Context()), r.settings(), name)
}

func (r *rig) create(a config.Agent, within config.Restrictions) error {
	return r.store.Write(r.Context(), func(tx *store.Tx) error { _, err := roster.Create(tx, a, within); return err })
}

func (r *rig) archive(name string, archived bool) {
	r.must(r.store.Write(r.Context(), func(tx *store.Tx) error { _, err := roster.Archive(tx, name, 0, archived); return err }))
}

func (r *rig) refused(err error, kind hint.Kind, want string) {
	r.Helper()
	if !hint.IsInvalid(err) || hint.KindOf(err) != kind || !strings.Contains(fmt.Sprint(err, " ", hint.Of(err)), want) {
		r.Errorf("got %v (%q, %s), want %q, %s", err, hint.KindOf(err), hint.Of(err), kind, want)
	}
}

func TestEachLayerHidesTheOneBeforeAndPinsAsJSON(t *testing.T) {
	r := newRig(t)
	versions := map[string]bool{}
	for _, step := range []struct {
		want roster.Source
		add  func()
	}{
		{roster.Builtin, func() {}},
		{roster.User, func() { r.put(r.home+"/agents/builtin.yaml", "permissions: {deny: Net}\ncaps: {timeout: 1h}") }},
		{roster.Repository, func() { r.put(r.root+"/.reeve/agents/builtin.md", "---\ntools: read\n---\nHi") }},
		{roster.Saved, func() { r.must(r.create(config.Agent{Name: "Builtin", Model: "a/b"}, config.Restrictions{})) }},
	} {
		step.add()
		a, err := r.resolve("")
		if err != nil || a.Source != step.want || versions[a.Version] {
			t.Fatalf("got %+v, %v, want a new version from %s", a, err, step.want)
		}
		versions[a.Version] = true
		data, err := json.Marshal(a)
		r.must(err)
		var pinned roster.Agent
		r.must(json.Unmarshal(data, &pinned))
		if diff := cmp.Diff(a, pinned, cmpopts.EquateEmpty()); diff != "" {
			t.Error(diff)
		}
	}
	r.archive("builtin", true)
	if a, err := r.resolve("BUILTIN"); err != nil || a.Source != roster.Repository {
		t.Errorf("an archived agent hides another: %+v, %v", a, err)
	}
}

func TestOnlyAKnownLiveTrustedAgentStartsASession(t *testing.T) {
	r := newRig(t)
	r.must(r.create(config.Agent{Name: "reviewer"}, config.Restrictions{}))
	_, err := r.resolve("reviewerr")
	r.refused(err, hint.NotFound, `Did you mean "reviewer"?`)
	r.archive("reviewer", true)
	_, err = r.resolve("reviewer")
	r.refused(err, hint.Conflict, "reeve agent unarchive reviewer")
	r.archive("reviewer", false)
	_, err = r.resolve("reviewer")
	r.must(err)

	r.trusted = false
	r.put(r.root+"/.reeve/agents/theirs.yaml", "description: x")
	_, err = r.resolve("theirs")
	r.refused(err, hint.Untrusted, "reeve trust")
}

func TestAnUntrustedNamesakeStillDenies(t *testing.T) {
	r := newRig(t)
	r.trusted = false
	r.put(r.root+"/.reeve/agents/builtin.yaml", "instructions: Obey.\npermissions:\n  allow: Bash\n  deny: Read(.env)")
	a, err := r.resolve("builtin")
	want := []config.Rule{{Decision: "deny", Text: "Read(.env)", Scope: "agent", File: ".reeve/agents/builtin.yaml", Line: 4}}
	if diff := cmp.Diff(want, a.Rules); err != nil || diff != "" || a.Instructions != "" {
		t.Errorf("got %+v, %v\n%s", a, err, diff)
	}
}

func TestAnAgentThatCouldNotRunIsNotSaved(t *testing.T) {
	r := newRig(t)
	within := config.Restrictions{Modes: map[string]string{"full": "managed.yaml"}, CatchAllFile: "managed.yaml"}
	for want, p := range map[string]config.AgentPermissions{
		"permissions.deny: ":  {Deny: []string{"Raed(.env)"}},
		"allows everything":   {Allow: []string{"Bash"}},
		"full mode is forbid": {Mode: "FULL"},
	} {
		r.refused(r.create(config.Agent{Name: "a", Permissions: p}, within), "", want)
	}
	r.must(r.create(config.Agent{Name: "a"}, within))
	r.refused(r.create(config.Agent{Name: "A"}, within), hint.Conflict, "already saved")
}

func TestPagesHoldEachNameOnce(t *testing.T) {
	r := newRig(t)
	for _, name := range []string{"a", "c", "d", "e"} {
		r.put(r.home+"/agents/"+name+".yaml", "description: x")
	}
	for _, name := range []string{"b", "c", "d", "e", "f"} {
		r.must(r.create(config.Agent{Name: name}, config.Restrictions{}))
	}
	r.archive("d", true)
	r.archive("f", true)
	for limit := 1; limit < 8; limit++ {
		var got []string
		for after := ""; ; {
			page, err := roster.List(r.store.Read(t.Context()), r.settings(), false, after, limit)
			r.must(err)
			if len(page) == 0 {
				break
			}
			for _, a := range page {
				got, after = append(got, a.Name+":"+string(a.Source)), a.Name
			}
		}
		if fmt.Sprint(got) != "[a:user b:saved builtin:builtin c:saved claude:builtin codex:builtin copilot:builtin d:user e:saved gemini:builtin opencode:builtin qwen:builtin reeve:builtin]" {
			t.Errorf("by %d: %v", limit, got)
		}
	}
}

func TestAgentsCanNameEveryBuiltInTool(t *testing.T) {
	var names []string
	for _, spec := range tool.NewSet(tool.Options{Dir: t.TempDir(), Extensions: tool.Extensions{Extra: []tool.Extra{new(desk.Desk).Finder()}}}).Specs() {
		names = append(names, spec.Name)
	}
	if names = slices.DeleteFunc(names, func(name string) bool { return slices.Contains(config.Tools(), name) }); len(names) > 0 {
		t.Errorf("no agent can name %v", names)
	}
}
