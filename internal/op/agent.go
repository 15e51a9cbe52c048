package op

import (
	"cmp"
	"context"
	"path/filepath"
	"strings"
	"sync"

	"reeve/internal/agent/desk"
	"reeve/internal/agent/gate"
	"reeve/internal/agent/session"
	"reeve/internal/guard/egress"
	"reeve/internal/guard/rules"
	"reeve/internal/guard/sandbox"
	"reeve/internal/platform/fspath"
	"reeve/internal/platform/model"
	"reeve/internal/platform/model/connect"
	"reeve/internal/platform/store"
	"reeve/internal/work/checkout"
	"reeve/internal/work/verify"
)

// guard returns the gate for a run's files, and notes in run how well that confines.
func (l *launch) guard(ctx context.Context, run *verify.RunStarted, files *checkout.Checkout) (*gate.Gate, error) {
	g, support, err := l.gate(ctx, l.ws, l.RuleOptions, run.Checkout.Root)
	if err != nil {
		return nil, err
	}
	g.Run, g.OnAsk, g.Prompt, g.Budget = run.Run, gate.OnAsk(l.OnAsk), l.in.Prompter, session.NewBudget(run.Caps)
	if l.task != nil {
		g.OnAsk, g.Budget.Shared = l.task.onAsk(l.OnAsk), l.task.shared
	} else if l.shift != nil {
		g.OnAsk, g.Rest = OnAskOf(*run), l.shift.Rest
	}
	g.Amended, g.Policy.Shared = l.amended, filepath.Join(fspath.Real(l.Home.Data), session.AttachmentsDir(l.session.ID))
	g.Spec.Env, g.Spec.Filter, g.Borrowed = l.keys.confined, l.keys.masker.Writer, files.Borrowed
	for _, other := range run.Checkout.Also {
		g.Policy.Also = append(g.Policy.Also, rules.Copy{Workspace: other.Root, Origin: other.Source})
	}
	if g.Policy.Mode == rules.FullMode {
		g.Spec.Env = l.keys.unconfined
	}
	if g.Spec.Env = desk.Without(l.task.environment(g.Spec.Env)); l.ws.settings.Sandbox.Registries {
		g.Registries = sync.OnceValue(func() []egress.Registry { return egress.Registries(ctx, l.keys.confined, g.Policy.Home) })
	}
	if l.lineage != nil {
		l.lineage.bind(g, run, l.session.ID)
	}
	l.bindTrial(g)
	if err := l.sendAway(g, &support); err != nil {
		return nil, err
	}
	run.Sandbox = string(support.Level)
	for _, note := range []string{weakness(support, g.Policy.Mode), l.ws.ignored()} {
		if note != "" {
			run.Notes = append(run.Notes, note)
		}
	}
	return g, nil
}

// agent puts the driver behind its gate. Its kit is to be closed.
func (l *launch) agent(ctx context.Context, runner *session.Runner, run *verify.RunStarted, h hire, files *checkout.Checkout) (session.Agent, *kit, error) {
	g, err := l.guard(ctx, run, files)
	if err != nil {
		return session.Agent{}, nil, err
	}
	if err := reachExecutor(ctx, g, run); err != nil {
		return session.Agent{}, nil, err
	}
	if g.Budget.Purse, err = l.purse(run, h.unpriced); err != nil {
		return session.Agent{}, nil, err
	}
	if g.Policy.Mode == rules.AutoMode {
		if g.Judge, err = l.judge(ctx, h.client, run); err != nil {
			return session.Agent{}, nil, err
		}
	}
	if l.keys.locked != nil {
		run.Notes = append(run.Notes, "Some stored secrets can be neither used nor masked: "+l.keys.locked.Error())
	}
	run.Notes = append(run.Notes, l.notes...)
	if l.task != nil {
		g.Budget.Purse = familyPurse{g.Budget.Purse, l.Node, l.task.ID}
	}
	g.Budget.Purse = firingPurse{g.Budget.Purse, l.task}
	o := outfitter{l, run, g, runner, files, h.client}
	k, err := o.outfit(ctx)
	if err != nil {
		return session.Agent{}, nil, err
	}
	return session.Agent{
		Name: l.pin.Name, Model: run.Model, Mode: run.Mode, Dir: run.Checkout.Dir, Root: run.Checkout.Root,
		Driver: k.wrap(h.driver(o, k)), Gate: g, Budget: g.Budget, Window: h.window(), Drafts: &l.drafts, Intake: k.takeIn(),
	}, k, nil
}

// amended returns the run's rules if the session's have been edited since its start.
func (l *launch) amended(r store.Reader) ([]rules.Rule, error) {
	set, seq, err := store.Last[Configured](r, l.session.ID)
	if err != nil || seq <= l.Configured {
		return nil, err
	}
	amended, err := l.ws.rules(set.Options.RuleOptions)
	return append([]rules.Rule{}, amended...), err
}

// judge returns auto mode's judge: by the model that is set for it, else the agent's
// own, else that of the settings.
func (l *launch) judge(ctx context.Context, client *model.Client, run *verify.RunStarted) (_ *gate.Judge, err error) {
	name := l.ws.settings.Permissions.JudgeModel
	if name == "" && client == nil {
		if name = l.ws.settings.Model; name == "" {
			run.Notes = append(run.Notes, "No model is set to judge asks, so they all go to a person. Set permissions.judge_model.")
			return nil, nil
		}
	}
	if name != "" {
		if client, err = connect.Open(ctx, connect.Choice{Model: name}, l.ws.settings.Providers, l.keys.getenv); err != nil {
			return nil, err
		}
	}
	return &gate.Judge{Model: client, Instructions: l.ws.trusted.Instructions}, cmp.Or(meterable(client.Unpriced(), run.Caps), l.priced(client.Unpriced(), run.Caps))
}

// weakness says how the sandbox falls short, or is "".
func weakness(s sandbox.Support, mode rules.Mode) string {
	var fallback string
	if s.Level == sandbox.None && (mode == rules.SandboxedMode || mode == rules.AutoMode) {
		fallback = "So commands are asked about."
	}
	if s.Weaker == "" {
		return ""
	}
	return strings.Join(strings.Fields(s.Weaker+" "+fallback+" "+cmp.Or(s.Fix, "See: reeve doctor")), " ")
}
