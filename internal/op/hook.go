package op

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"reeve/internal/agent/builtin"
	"reeve/internal/agent/gate"
	"reeve/internal/agent/hook"
	"reeve/internal/guard/access"
	"reeve/internal/guard/rules"
	"reeve/internal/platform/config"
	"reeve/internal/platform/fspath"
	"reeve/internal/platform/model/connect"
	"reeve/internal/platform/store"
	"reeve/internal/platform/text"
	"reeve/internal/work/board"
	"reeve/internal/work/workflow"
)

func hookOps() []Operation { return []Operation{ListHooks()} }

// A ListedHook is a hook, with no header's value, and how it stands.
type ListedHook struct {
	config.Hook
	Guards  bool   `json:"guards" doc:"whether it refuses by failing"`
	Warning string `json:"warning,omitempty" doc:"why it does not do what its author meant"`
	place   int
}

// ListHooks lists the hooks of every layer, also those that do not run.
func ListHooks() Op[SkillsInput, Page[ListedHook]] {
	return define((*Node).listHooks, Spec{Name: "hook list", Summary: "List the hooks, and say which do not run", Route: "GET /v1/hooks", Scope: access.Read})
}

func (n *Node) listHooks(ctx context.Context, in SkillsInput) (Page[ListedHook], error) {
	settings, err := n.settingsWithin(ctx, in.Within)
	if err != nil {
		return Page[ListedHook]{}, err
	}
	keys, err := n.secrets(ctx, settings)
	if err != nil {
		return Page[ListedHook]{}, err
	}
	hooks := slices.Clone(settings.Hooks)
	for _, h := range settings.Offer.Hooks {
		if h.Skipped = "not trusted; see: reeve trust --show"; !settings.Offer.Trusted {
			hooks = append(hooks, h)
		}
	}
	all := make([]ListedHook, len(hooks))
	for i, h := range hooks {
		h = h.Shown()
		h.Command, h.Args = keys.masker.Mask(h.Command), slices.Clone(h.Args)
		for j, arg := range h.Args {
			h.Args[j] = keys.masker.Mask(arg)
		}
		all[i] = ListedHook{h, h.Guards(), keys.masker.Mask(hookWarning(h)), i}
	}
	return pageOf(in.Paging, all, func(h ListedHook) string { return fmt.Sprintf("%06d", h.place) })
}

func hookWarning(h config.Hook) string {
	switch {
	case h.Skipped != "":
		return ""
	case h.Broken != "":
		return fmt.Sprint("it refuses all that it guards: ", hook.Unrunnable(h))
	}
	return h.Misses()
}

// addHooks has the hooks run around any agent's turns, calls and asks.
func (o outfitter) addHooks(ctx context.Context, k *kit) error {
	if warned := slices.IndexFunc(o.ws.settings.Hooks, func(h config.Hook) bool { return hookWarning(h) != "" }); warned >= 0 {
		h := o.ws.settings.Hooks[warned]
		o.run.Notes = append(o.run.Notes, text.Line(fmt.Sprintf("Of a %s hook in %s, %s. See all with: reeve hook list", h.Event, h.File, hookWarning(h))))
	}
	common := hook.Input{"session_id": o.session.ID, "permission_mode": claudeMode(o.gate.Policy.Mode), "agent_type": o.pin.Name}
	r := o.hookRunner(o.ws, o.keys, o.gate, o.session.ID, o.run.Checkout.Dir, o.gate.Policy.Mode == rules.PlanMode)
	if r == nil {
		return nil
	}
	r.Common, r.Record = common, o.runner.Record
	s := &hook.Session{Runner: r, Resumed: o.progress.Started.Run > 0, Builtin: o.pin.Driver == config.BuiltinAgent, Forgets: o.pin.Driver == config.ScriptDriver}
	switch {
	case o.session.Parent != "":
		s.Subagent, common["agent_id"], common["session_id"] = o.pin.Name, o.session.ID, o.session.Parent
	case o.task != nil && !o.run.Reading && !o.run.WantRed && o.run.Mode != string(rules.PlanMode) && o.task.CurrentStep().Wants() != workflow.None:
		s.Task = taskFields(o.task.Task)
	}
	o.gate.Hooks, k.around = s, append(k.around, s.Around)
	if s.Subagent == "" {
		k.intake = append(k.intake, s.Intake)
	}
	k.Compacting = append(k.Compacting, s.Compacting)
	k.closers = append(k.closers, func() error {
		ctx := context.WithoutCancel(ctx)
		if s.CompactedApart() {
			done, _, err := store.Last[builtin.Compacted](o.runner.Read(ctx), o.session.ID)
			return errors.Join(err, s.Compacted(ctx, done), r.Settle(ctx))
		}
		if err := r.Settle(ctx); err != nil || !s.Started() || s.Subagent != "" || !r.Has("SessionEnd") {
			return err
		}
		return o.fireApart(ctx, o.ws, o.keys, o.session.ID, o.runner.Record, hook.Occasion{
			Event: "SessionEnd", Names: []string{"other"}, Input: hook.Input{"session_id": o.session.ID, "reason": "other"},
		})
	})
	return nil
}

func claudeMode(mode rules.Mode) string {
	switch mode {
	case rules.AskMode:
		return "default"
	case rules.EditsMode, rules.SandboxedMode:
		return "acceptEdits"
	case rules.FullMode:
		return "bypassPermissions"
	}
	return string(mode)
}

func taskFields(t board.Task) hook.Input {
	return hook.Input{"task_id": t.ID, "task_subject": t.Title, "task_description": t.Description}
}

// hookRunner returns the runner of a workspace's hooks, or nil if it has none. They get a
// sandbox of their own with the gate's bounds, and the gate keeps the agent from their scripts.
func (n *Node) hookRunner(w site, keys secrets, g *gate.Gate, owner, dir string, readOnly bool) *hook.Runner {
	r := &hook.Runner{Dir: dir, Root: g.Policy.Workspace, Policy: g.Policy, Masker: keys.masker, Getenv: keys.lend(w.settings), Packs: map[string][2]string{}}
	r.Hooks = slices.DeleteFunc(slices.Clone(w.settings.Hooks), func(h config.Hook) bool { return h.Skipped != "" })
	if len(r.Hooks) == 0 {
		return nil
	}
	r.MayAllow = w.settings.Restrictions.CatchAllFile == ""
	own := &gate.Gate{Policy: g.Policy, Amended: g.Amended, Confinement: g.Confinement, Parent: g.Parent}
	own.Spec, own.Policy = g.Spec.Here(), confinedHere(g, g.Policy)
	own.Furnish, own.Policy.Library = nil, slices.Clone(g.Policy.Library)
	homes := []string{fspath.Real(n.Home.Config), fspath.Real(config.ClaudeHome(n.Getenv))}
	for _, p := range w.settings.Packs {
		r.Packs[p.Name] = [2]string{p.Dir(n.Home), p.DataDir(n.Home)}
		own.Bounds.Write = append(slices.Clip(own.Bounds.Write), p.DataDir(n.Home))
	}
	for _, h := range r.Hooks {
		for _, path := range r.Scripts(h) {
			rel, _ := filepath.Rel(r.Root, path)
			// A private checkout may have yet to be made.
			if info, err := os.Stat(filepath.Join(w.root, rel)); filepath.IsLocal(rel) && err == nil && info.Mode().IsRegular() {
				g.Bounds.Protect = append(slices.Clip(g.Bounds.Protect), fspath.EscapeGlob(path))
			} else if !filepath.IsLocal(rel) && h.Scope == config.User && fspath.Exists(path) && n.mayRunScript(path) {
				own.Policy.Library = append(own.Policy.Library, withNeighbours(path, homes))
			}
		}
	}
	own.Bounds.Protect = g.Bounds.Protect
	r.Box = own.Apart(n.Store, owner, readOnly)
	return r
}

// withNeighbours returns the folder of a script that is in a hooks folder of one of the homes, and else just the script.
func withNeighbours(script string, homes []string) string {
	for _, home := range homes {
		if dir := filepath.Join(home, "hooks"); fspath.Within(fspath.Real(filepath.Dir(script)), dir) {
			return dir
		}
	}
	return script
}

// lend reads variables for the headers of hooks, which never get a key of Reeve's own.
func (s secrets) lend(settings config.Settings) func(string) string {
	return func(name string) string {
		if name == "REEVE_TOKEN" || slices.ContainsFunc(connect.KeyVariables(settings.Providers), func(key string) bool { return strings.EqualFold(key, name) }) {
			return ""
		}
		return s.getenv(name)
	}
}
