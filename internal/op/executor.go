package op

import (
	"cmp"
	"context"
	"maps"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"reeve/internal/agent/gate"
	"reeve/internal/agent/roster"
	"reeve/internal/guard/access"
	"reeve/internal/guard/executor"
	"reeve/internal/guard/rules"
	"reeve/internal/guard/sandbox"
	"reeve/internal/platform/config"
	"reeve/internal/platform/fspath"
	"reeve/internal/platform/hint"
	"reeve/internal/work/verify"
)

// redials is how often a run tries again to reach a host, so that a passing fault costs no night's work.
const redials = 4

func executorOps() []Operation { return []Operation{ListExecutors(), TestExecutor()} }

// executor returns one of the site's, for work behind a gate.
func (n *Node) executor(w site, name string, g *gate.Gate) (*executor.Executor, error) {
	defined, err := w.settings.ExecutorNamed(name)
	if err == nil && n.isGuest() {
		defined, err = n.host.lendable(name)
	}
	x := n.executorBy(name, defined)
	if x.Workspace = w.root; g != nil {
		own := &gate.Gate{Policy: g.Policy, Confinement: g.Confinement}
		own.Policy.Workspace, own.Policy.Also = w.root, nil
		if x.Unconfined = g.Policy.Mode == rules.FullMode; x.Devcontainer != "" {
			x.Hides = own.Hides()
		}
	}
	return x, err
}

// executorBy reaches an executor as the server's user. What is kept there goes by this node's
// own folder, which sets each tenant's copies and containers apart.
func (n *Node) executorBy(name string, defined config.Executor) *executor.Executor {
	server := n.hostOrSelf()
	x := &executor.Executor{Executor: defined, Title: name, Data: fspath.Real(n.Home.Data), Home: server.Getenv("HOME"), Environ: server.Environ, Inherited: n.Environ}
	if n.isGuest() {
		all := server.usableSettings().Executors
		for _, other := range slices.Sorted(maps.Keys(all)) {
			x.Beside = append(x.Beside, all[other])
		}
	}
	return x
}

// lendable returns an executor of the server's, if it can hold a tenant. That is asked at each use, as its settings may change.
func (n *Node) lendable(name string) (x config.Executor, err error) {
	settings, err := n.userSettings()
	if err == nil {
		x, err = settings.ExecutorNamed(name)
	}
	switch {
	case err != nil:
	case x.Devcontainer != "":
		err = hint.With(hint.Invalidf("the executor %s can't be lent: by its devcontainer.json a tenant would choose the image", name), "The operator can lend one that has an image.")
	case x.Level == string(sandbox.None):
		err = hint.With(hint.Invalidf("the executor %s can't be lent: it has no sandbox", name), "The operator can remove its level: none.")
	}
	return x, err
}

// executorName returns where the run's commands go: by its options, else its agent, else the settings.
func (l *launch) executorName() string {
	if l.lineage != nil && l.lineage.gate != nil && l.lineage.gate.Gate.Spec.Executor != nil {
		return l.lineage.gate.Gate.Spec.Executor.Name()
	}
	return cmp.Or(l.Executor, l.ws.settings.Executor, config.LocalExecutor)
}

// sendAway has a gate's commands run at the run's executor, if it has one.
func (l *launch) sendAway(g *gate.Gate, support *sandbox.Support) error {
	name := l.executorName()
	if name == config.LocalExecutor {
		return nil
	}
	x, err := l.executor(l.ws, name, g)
	if err != nil {
		return err
	}
	x.Redials, *support = redials, sandbox.Support{Level: sandbox.Level(x.Level())}
	g.Spec.Executor, g.Spec.Carried = x, l.ws.settings.Sandbox.Env
	g.Policy.Confined = x.Confines()
	// The next container is made from these.
	if guarded := x.Devcontainer; guarded != "" && g.Policy.Workspace == l.ws.root {
		if dir := filepath.Dir(guarded); dir != "." {
			guarded = dir
		}
		g.Bounds.Protect = append(slices.Clip(g.Bounds.Protect), fspath.EscapeGlob(filepath.Join(l.ws.root, guarded)))
	}
	return nil
}

// reachExecutor makes sure of a run's executor before anything is recorded, and notes how well it confines.
func reachExecutor(ctx context.Context, g *gate.Gate, run *verify.RunStarted) error {
	x, away := g.Spec.Executor.(*executor.Executor)
	if !away {
		return nil
	}
	report, err := x.Try(ctx)
	run.Sandbox, run.Notes = string(report.Level), append(run.Notes, report.Notes...)
	if report.Weaker != "" {
		run.Notes = append(run.Notes, "At "+x.Title+": "+weakness(report.Support, g.Policy.Mode))
	}
	return err
}

// executorWidening names a choice of executor that gives an agent more, or is "". Only the step from
// this machine into a container gives nothing.
func (l *launch) executorWidening(asked string, had roster.Agent) string {
	current := cmp.Or(l.before.ownExecutor, had.Executor, l.before.settingsExecutor, config.LocalExecutor)
	x, unknown := l.ws.settings.ExecutorNamed(asked)
	if asked == "" || asked == current || current == config.LocalExecutor && unknown == nil && x.Kind != config.SSH {
		return ""
	}
	return "another executor than " + current
}

// checkExecutor finds a misspelt one before the night's work.
func (l *launch) checkExecutor() (err error) {
	if name := l.executorName(); name != config.LocalExecutor {
		_, err = l.executor(l.ws, name, nil)
	}
	return err
}

// An ExecutorInfo is an executor, as the settings define it.
type ExecutorInfo struct {
	Name    string `json:"name"`
	Kind    string `json:"kind"`
	Target  string `json:"target" doc:"its host, image or devcontainer.json; a tenant is not shown a host"`
	Default bool   `json:"default" doc:"whether your own settings choose it"`
}

// ListExecutors lists the places where commands can run.
func ListExecutors() Op[Paging, Page[ExecutorInfo]] {
	return define((*Node).listExecutors, Spec{Name: "executor list", Summary: "List the containers and hosts where commands can run", Route: "GET /v1/executors", Scope: access.Read})
}

func (n *Node) listExecutors(_ context.Context, in Paging) (Page[ExecutorInfo], error) {
	settings, err := n.userSettings()
	if err != nil {
		return Page[ExecutorInfo]{}, err
	}
	var all []ExecutorInfo
	for _, name := range slices.Sorted(maps.Keys(settings.Executors)) {
		x, _ := settings.ExecutorNamed(name) // It is there.
		all = append(all, ExecutorInfo{name, x.Kind, cmp.Or(x.Host, x.Image, x.Devcontainer), name == settings.Executor})
	}
	return pageOf(in, all, func(x ExecutorInfo) string { return x.Name })
}

// TestExecutorInput names an executor.
type TestExecutorInput struct {
	Name string `json:"name" arg:"EXECUTOR" doc:"the executor's name"`
	Dir  string `json:"dir,omitempty" cli:"dir" doc:"a folder of the repository that has its devcontainer.json"`
}

// An ExecutorTest is what came of reaching an executor.
type ExecutorTest struct {
	Name       string   `json:"name"`
	OK         bool     `json:"ok"`
	System     string   `json:"system,omitempty" doc:"such as linux/amd64"`
	Sandbox    string   `json:"sandbox,omitempty" doc:"the level that commands run at there"`
	DurationMS int64    `json:"duration_ms"`
	Notes      []string `json:"notes,omitempty"`
	Error      string   `json:"error,omitempty"`
	Advice     string   `json:"advice,omitempty"`
}

// TestExecutor connects to an executor, and runs a command there.
func TestExecutor() Op[TestExecutorInput, ExecutorTest] {
	return define((*Node).testExecutor, Spec{
		Name: "executor test", Summary: "Connect to an executor, and run a command in its sandbox", Route: "POST /v1/executors/{name}/test", Scope: access.Admin,
	})
}

func (n *Node) testExecutor(ctx context.Context, in TestExecutorInput) (t ExecutorTest, err error) {
	if t.Name, err = config.ParseExecutorName(in.Name); err != nil {
		return t, err
	} else if t.Name == config.LocalExecutor {
		return t, hint.With(hint.Invalidf("local is this machine, and has no connection to test"), "See its sandbox with: reeve doctor")
	}
	var w site
	if in.Dir != "" {
		w, err = n.site(ctx, in.Dir)
	} else {
		w.settings, err = n.userSettings()
	}
	if err != nil {
		return t, err
	}
	g, _, err := n.gate(ctx, w, RuleOptions{}, w.root)
	if err != nil {
		return t, err
	}
	x, err := n.executor(w, t.Name, g)
	if err != nil {
		return t, err
	}
	began := time.Now()
	report, err := x.Try(ctx)
	if err == nil {
		err = x.Rehearse(ctx)
	}
	t.OK, t.System, t.Sandbox, t.Notes, t.DurationMS = err == nil, report.System, string(report.Level), report.Notes, time.Since(began).Milliseconds()
	if report.Weaker != "" {
		t.Notes = append(t.Notes, weakness(report.Support, g.Policy.Mode))
	}
	if err != nil {
		t.Error, t.Advice = err.Error(), hint.Of(err)
	}
	return t, nil
}

// A Sweeping is what was removed at one executor, or in a dry run would be.
type Sweeping struct {
	Executor string   `json:"executor"`
	Removed  []string `json:"removed,omitempty"`
	Error    string   `json:"error,omitempty"`
}

// sweepExecutors removes the containers and copies that no process uses. One that can't be reached holds up no other.
// A tenant's are removed also from an executor that is no longer lent to it.
func (n *Node) sweepExecutors(ctx context.Context, all, dryRun bool) []Sweeping {
	settings, _ := n.hostOrSelf().userSettings() // Broken settings define none, and must not hold up a clean-up.
	names := slices.Sorted(maps.Keys(settings.Executors))
	found := make([]Sweeping, len(names))
	var sweepers sync.WaitGroup
	for i, name := range names {
		sweepers.Go(func() {
			defined, _ := settings.ExecutorNamed(name) // It is there.
			removed, err := n.executorBy(name, defined).Sweep(ctx, all, dryRun)
			if found[i] = (Sweeping{Executor: name, Removed: removed}); err != nil {
				found[i].Error = err.Error()
			}
		})
	}
	sweepers.Wait()
	return slices.DeleteFunc(found, func(s Sweeping) bool { return len(s.Removed) == 0 && s.Error == "" })
}

// sweepAtStart clears up after the last process, beside a server's work.
func (n *Node) sweepAtStart(ctx context.Context) (wait func()) {
	var sweeping sync.WaitGroup
	sweeping.Go(func() {
		if err := fspath.SweepTemp(); err != nil {
			n.Log.Warn("the temp folder could not be cleaned up", "error", err)
		}
		for _, s := range n.sweepExecutors(ctx, false, false) {
			if s.Error != "" && ctx.Err() == nil {
				n.Log.Warn("an executor could not be cleaned up", "executor", s.Executor, "error", s.Error)
			} else if len(s.Removed) > 0 {
				n.Log.Info("removed what was left at an executor", "executor", s.Executor, "count", len(s.Removed))
			}
		}
	})
	return sweeping.Wait
}

// confinedHere returns the rules for a program that stays on this machine, whatever the executor.
func confinedHere(g *gate.Gate, p rules.Policy) rules.Policy {
	if g.Spec.Executor != nil {
		p.Confined = g.Spec.Level != sandbox.None
	}
	return p
}
