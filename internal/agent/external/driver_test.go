package external_test

import (
	"context"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"reeve/internal/agent/cell"
	"reeve/internal/agent/external"
	"reeve/internal/agent/external/acptest"
	"reeve/internal/agent/gate"
	"reeve/internal/agent/session"
	"reeve/internal/guard/rules"
	"reeve/internal/guard/sandbox"
	"reeve/internal/guard/secret"
	"reeve/internal/platform/config"
	"reeve/internal/platform/store"
	"reeve/internal/platform/store/storetest"
)

func TestMain(m *testing.M) {
	sandbox.Supervise()
	testscript.Main(m, map[string]func(){"fake-acp": acptest.Main})
}

// A bench runs a driver's turns in a real session, as a server's runs would.
type bench struct {
	*testing.T
	dir    string
	store  *store.Store
	runner *session.Runner
	masker *secret.Masker
	pool   external.Pool
}

func newBench(t *testing.T, script acptest.Script) *bench {
	t.Parallel()
	b := &bench{T: t, dir: t.TempDir()}
	script.Log = "log"
	data, err := json.Marshal(script)
	b.must(err)
	b.must(os.WriteFile(filepath.Join(b.dir, "script"), data, 0o600))
	b.store, err = storetest.Open(t, t.TempDir())
	b.must(err)
	b.masker, err = secret.NewMasker(t.TempDir(), nil)
	b.must(err)
	t.Cleanup(func() { b.must(b.store.Close()) })
	b.runner = b.newSession()
	return b
}

func (b *bench) newSession() *session.Runner {
	r, err := session.Take(b.Context(), b.store, store.NewID(), b.masker, nil)
	b.must(err)
	b.Cleanup(func() {
		b.pool.Close()
		b.must(r.Release(context.WithoutCancel(b.Context())))
	})
	return r
}

func (b *bench) must(err error) {
	if b.Helper(); err != nil {
		b.Fatal(err)
	}
}

func (b *bench) turn(d *external.Driver) error {
	d.Pool, d.Spec = &b.pool, cell.Spec{Agent: config.Agent{Command: "fake-acp script"}, Getenv: os.Getenv}
	g := &gate.Gate{Policy: rules.Policy{Mode: rules.FullMode, Workspace: b.dir}, Budget: session.NewBudget(session.Caps{})}
	g.Spec.Env = os.Environ()
	return b.runner.Turn(b.Context(), session.Agent{
		Name: "fake", Driver: d, Gate: g, Budget: g.Budget, Dir: b.dir, Root: b.dir,
		Brief: func(context.Context, int) (string, error) { return "", nil },
	})
}

// heard counts how often a text is in the messages to the agent.
func (b *bench) heard(text string) int {
	log, err := os.ReadFile(filepath.Join(b.dir, "log"))
	b.must(err)
	return strings.Count(string(log), text)
}

func (b *bench) starts() int { return b.heard(`"initialize"`) }

func TestASilentAgentIsEndedWithItsLastWords(t *testing.T) {
	hang := []acptest.Step{{Stderr: "still thinking\n", Wait: "forever"}}
	modes := acptest.Object{"sessionId": "s", "modes": acptest.Object{"availableModes": []acptest.Object{{"id": "m"}}}}
	for want, script := range map[string]acptest.Script{
		"said nothing for":                {Turns: []acptest.Turn{{Steps: hang}}},
		"did not answer initialize":       {Before: map[string][]acptest.Step{"initialize": hang}},
		"did not answer session/set_mode": {Before: map[string][]acptest.Step{"session/set_mode": hang}},
	} {
		t.Run(want, func(t *testing.T) {
			script.Results = map[string]acptest.Object{"session/new": modes}
			patience := external.Patience{Start: time.Minute, Silence: 2 * time.Second, Mode: 3 * time.Second}
			if script.Before["initialize"] != nil {
				patience.Start = 3 * time.Second
			}
			err := newBench(t, script).turn(&external.Driver{Mode: "m", Patience: patience})
			if err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), "still thinking") {
				t.Fatalf("got %v", err)
			}
		})
	}
}

func TestAProcessServesLaterRunsOnlyOnTheSameTerms(t *testing.T) {
	b := newBench(t, acptest.Script{})
	for i, run := range []struct {
		model  string
		starts int
	}{{"", 1}, {"", 1}, {"other", 2}, {"other", 2}} {
		if b.must(b.turn(&external.Driver{Model: run.model})); b.starts() != run.starts {
			t.Fatalf("after run %d the agent was started %d times, want %d", i+1, b.starts(), run.starts)
		}
	}
}

func TestProbeDescribesAnAgentWithoutPromptingIt(t *testing.T) {
	b := newBench(t, acptest.Script{Results: map[string]acptest.Object{
		"session/new": {"sessionId": "s", "models": acptest.Object{"currentModelId": "a", "availableModels": []acptest.Object{{"modelId": "a"}}}},
	}})
	spec := cell.Spec{Agent: config.Agent{Command: "fake-acp script"}, Getenv: os.Getenv}
	d, err := external.Probe(t.Context(), spec, b.dir, session.Enclosure{Spec: sandbox.Spec{Env: os.Environ()}, Masker: b.masker}, b.masker)
	if err != nil || d.Name != "fake" || !d.SignedIn || d.Stance != external.Unknown || len(d.Models) != 1 {
		t.Fatalf("got %+v, %v", d, err)
	}
}
