package op

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"reeve/internal/agent/ask"
	"reeve/internal/agent/builtin"
	"reeve/internal/agent/gate"
	"reeve/internal/agent/session"
	"reeve/internal/guard/rules"
	"reeve/internal/platform/config"
	"reeve/internal/platform/hint"
	"reeve/internal/platform/model"
	"reeve/internal/platform/model/connect"
	"reeve/internal/platform/store"
	"reeve/internal/work/checkout"
	"reeve/internal/work/verify"
)

const builtinAgent = "builtin"

// A launch turns a request, the session's past and the settings into a run.
// Every mistake is found before anything is recorded.
type launch struct {
	*Node
	in       RunInput
	session  session.Session
	settings config.Settings
	progress verify.Progress
}

// over reports whether going on with no prompt would have nothing to do.
func (l *launch) over(repeatOf int) bool {
	if repeatOf > 0 {
		return !l.progress.Resumable()
	}
	last := l.progress.Started
	// A person's own files may have changed since they passed.
	mayBeStale := len(last.Checks) > 0 && !last.Checkout.Private
	return l.progress.Succeeded() && !mayBeStale && (len(l.in.Verify) == 0 || slices.Equal(l.in.Verify, last.Checks))
}

func (l *launch) start(ctx context.Context, runner *session.Runner) (ended verify.RunEnded, err error) {
	options, err := l.in.over(l.progress.Started.Options, l.progress.Resumable() || l.in.Prompt == "")
	if err != nil {
		return ended, err
	}
	client, err := l.connect(ctx, &options)
	if err != nil {
		return ended, err
	}
	run, err := l.plan(ctx, options, client)
	if err != nil {
		return ended, err
	}
	agent := l.agent(run, options, client)
	if err := runner.Write(ctx, func(tx *store.Tx) error { return l.record(tx, run) }); err != nil {
		return ended, err
	}
	return verify.Run(ctx, runner, &l.progress, agent, checkout.Open(l.Home.Data, l.session.ID, run.Checkout))
}

func (l *launch) connect(ctx context.Context, o *Options) (*model.Client, error) {
	choice := connect.Choice{
		Model: cmp.Or(o.Model, l.settings.Model, l.progress.Started.Model), BaseURL: o.BaseURL,
		Thinking: o.Thinking, Fallbacks: orElse(o.Fallbacks, l.settings.FallbackModels),
	}
	client, err := connect.Open(ctx, choice, l.settings.Providers, l.Getenv)
	// A base URL is kept with its model, so that it never comes to serve another.
	if err == nil && o.BaseURL != "" {
		o.Model = client.Name()
	}
	return client, err
}

// plan settles all that the run will do.
func (l *launch) plan(ctx context.Context, o Options, client *model.Client) (run verify.RunStarted, err error) {
	last, settings := l.progress.Started, l.settings
	run = verify.RunStarted{
		Run: last.Run + 1, Title: cmp.Or(session.Title(l.in.Prompt), last.Title), Prompted: l.in.Prompt != "",
		Model: client.Name(), Mode: cmp.Or(o.Mode, settings.Permissions.Mode),
		Checks:   orElse(o.Verify, settings.Verify, last.Checks),
		Attempts: *cmp.Or(o.Attempts, &settings.Attempts), AllowEmpty: o.AllowEmpty,
	}
	if l.progress.Resumable() {
		run.Run, run.Title = last.Run, last.Title
	}
	// A plan changes nothing, so it is held to no check that was not asked for,
	// unless the session has work that is still unproved.
	unproved := len(last.Checks) > 0 && (!l.progress.Succeeded() || !run.Prompted)
	if run.Mode == string(rules.PlanMode) && !unproved {
		run.Checks = l.in.Verify
	}
	if run.Options, err = json.Marshal(o); err != nil {
		return run, err
	}
	if run.CheckTimeoutMS, err = duration("--verify-timeout", o.VerifyTimeout, settings.VerifyTimeout); err != nil {
		return run, err
	}
	if run.Caps, err = o.resolve(settings.Caps); err != nil {
		return run, err
	}
	if unpriced := client.Unpriced(); len(unpriced) > 0 && run.Caps.MaxCost > 0 && run.Caps.MaxCalls == 0 && run.Caps.TimeoutMS == 0 {
		return run, hint.With(hint.Invalidf("--max-cost can't be enforced: the price of %s is unknown", strings.Join(unpriced, " and ")),
			"Set its price under providers: in the settings, or add --max-turns or --timeout.")
	}
	if run.Checkout, err = l.checkout(ctx, o); run.Checkout.Private {
		run.Copy, run.Setup = orElse(o.Copy, settings.Worktree.Copy), cmp.Or(o.Setup, settings.Worktree.Setup)
		run.SetupTimeoutMS = settings.Worktree.SetupTimeout.Milliseconds()
	}
	return run, err
}

// checkout says where the run works. A session stays where it began.
func (l *launch) checkout(ctx context.Context, o Options) (checkout.Plan, error) {
	last := l.progress.Started
	switch {
	case !o.Worktree && (len(o.Copy) > 0 || o.Setup != ""):
		return last.Checkout, hint.Invalidf("--copy and --setup need --worktree")
	case last.Run > 0 && o.Worktree && !last.Checkout.Private:
		return last.Checkout, hint.With(hint.Invalidf("session %s works in place, and can't move to a worktree", l.session.ID),
			"Leave out --worktree, or start a new session.")
	case last.Run > 0:
		return last.Checkout, nil
	case o.Worktree:
		return checkout.Private(ctx, l.Home.Data, l.session.ID, l.session.Dir, l.session.Title)
	}
	return checkout.InPlace(l.session.Dir), nil
}

func (l *launch) agent(run verify.RunStarted, o Options, client *model.Client) session.Agent {
	budget := session.NewBudget(run.Caps)
	g := &gate.Gate{
		Policy: rules.Policy{Mode: rules.Mode(run.Mode), Workspace: run.Checkout.Root},
		OnAsk:  gate.OnAsk(o.OnAsk), Prompt: l.in.Ask, Budget: budget,
	}
	return session.Agent{
		Name: builtinAgent, Model: run.Model, Mode: run.Mode, Dir: run.Checkout.Dir, Root: run.Checkout.Root,
		Driver: &builtin.Driver{Model: client, UserDir: l.Home.Config}, Gate: g, Budget: budget,
	}
}

// record stores the session, the run and its prompt together, or none of them.
func (l *launch) record(tx *store.Tx, run verify.RunStarted) error {
	id := l.session.ID
	if l.in.RequestID != "" {
		first, err := tx.Claim(requestScope, l.in.RequestID, store.Request{Fingerprint: l.in.fingerprint(), Made: fmt.Sprint(id, " ", run.Run)})
		if !first {
			return cmp.Or(err, errRequestTaken)
		}
	}
	if l.session.Created.IsZero() {
		if err := session.Create(tx, id, session.Created{Dir: l.session.Dir, Title: l.session.Title}); err != nil {
			return err
		}
	}
	if err := tx.Append(id, run); err != nil || !run.Prompted {
		return err
	}
	// New words come before any call that still waits for a yes.
	if err := ask.WithdrawAll(tx, id); err != nil {
		return err
	}
	return session.Post(tx, id, session.UserMessage{Source: session.FromPerson, Text: l.in.Prompt})
}

// commandEnv is the environment of a session's commands: ours, less every key.
func (n *Node) commandEnv(settings config.Settings) []string {
	secret := append(connect.KeyVariables(settings.Providers), "REEVE_TOKEN")
	return slices.DeleteFunc(slices.Clone(n.Environ), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return slices.Contains(secret, name)
	})
}
