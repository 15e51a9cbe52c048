package op

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"reeve/internal/agent/ask"
	"reeve/internal/agent/session"
	"reeve/internal/guard/rules"
	"reeve/internal/platform/hint"
	"reeve/internal/platform/model"
	"reeve/internal/platform/model/connect"
	"reeve/internal/platform/store"
	"reeve/internal/work/checkout"
	"reeve/internal/work/verify"
	workspaces "reeve/internal/work/workspace"
)

const builtinAgent = "builtin"

// A launch turns a request, the session's past and the settings into a run.
// Every mistake is found before anything is recorded.
type launch struct {
	*Node
	in       RunInput
	session  session.Session
	ws       workspace
	keys     secrets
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
	files := checkout.Open(l.Home.Data, l.session.ID, run.Checkout)
	agent, err := l.agent(ctx, &run, options, client, files)
	if err != nil {
		return ended, err
	}
	if err := runner.Write(ctx, func(tx *store.Tx) error { return l.record(tx, run) }); err != nil {
		return ended, err
	}
	return verify.Run(ctx, runner, &l.progress, agent, files)
}

func (l *launch) connect(ctx context.Context, o *Options) (*model.Client, error) {
	choice := connect.Choice{
		Model: cmp.Or(o.Model, l.ws.settings.Model, l.progress.Started.Model), BaseURL: o.BaseURL,
		Thinking: o.Thinking, Fallbacks: orElse(o.Fallbacks, l.ws.settings.FallbackModels),
	}
	client, err := connect.Open(ctx, choice, l.ws.settings.Providers, l.keys.getenv)
	if err != nil && l.keys.locked != nil {
		err = fmt.Errorf("%w (and %w)", err, l.keys.locked)
	}
	// A base URL is kept with its model, so that it never comes to serve another.
	if err == nil && o.BaseURL != "" {
		o.Model = client.Name()
	}
	return client, err
}

// plan settles all that the run will do.
func (l *launch) plan(ctx context.Context, o Options, client *model.Client) (run verify.RunStarted, err error) {
	last, settings := l.progress.Started, l.ws.settings
	run = verify.RunStarted{
		Run: last.Run + 1, Title: cmp.Or(l.title(), last.Title), Prompted: l.in.Prompt != "",
		Model: client.Name(), Mode: cmp.Or(strings.ToLower(o.Mode), settings.Permissions.Mode),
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
	} else if offer := settings.Offer; len(o.Verify) == 0 && len(offer.Verify) > 0 && !offer.Trusted {
		return run, hint.With(hint.Untrusted.Refusef("this repository's settings name its checks, and you have not trusted them as they are"),
			"Read them with `reeve trust --show` and run `reeve trust`, or give --verify.")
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
	if err := meterable(client, run.Caps); err != nil {
		return run, err
	}
	if run.Checkout, err = l.checkout(ctx, o); run.Checkout.Private {
		run.Copy, run.Setup = orElse(o.Copy, settings.Worktree.Copy), cmp.Or(o.Setup, settings.Worktree.Setup)
		run.SetupTimeoutMS = settings.Worktree.SetupTimeout.Milliseconds()
	}
	// Commands are run from the ledger, which must hold no secret.
	if commands := strings.Join(run.Checks, "\n") + "\n" + run.Setup; l.keys.masker.Mask(commands) != commands {
		return run, hint.With(hint.Invalidf("a check or the set-up command holds a secret"),
			"Put it in an environment variable, and name that under sandbox.env in your settings.")
	}
	return run, err
}

// meterable refuses a cost cap that would hold nothing back.
func meterable(client *model.Client, caps session.Caps) error {
	if unpriced := client.Unpriced(); len(unpriced) > 0 && caps.MaxCost > 0 && caps.MaxCalls == 0 && caps.TimeoutMS == 0 {
		return hint.With(hint.Invalidf("--max-cost can't be enforced: the price of %s is unknown", strings.Join(unpriced, " and ")),
			"Set its price under providers: in the settings, or add --max-turns or --timeout.")
	}
	return nil
}

// title is masked before it is cut, which could leave half a secret.
func (l *launch) title() string { return session.Title(l.keys.masker.Mask(l.in.Prompt)) }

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
		return checkout.Private(ctx, l.Home.Data, l.session.ID, l.session.Dir, l.title())
	}
	return checkout.InPlace(l.session.Dir), nil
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
		w, err := workspaces.Ensure(tx, l.ws.root, "")
		if err != nil {
			return err
		}
		if err := session.Create(tx, id, session.Created{Workspace: w.ID, Dir: l.session.Dir, Title: l.title(), Agent: builtinAgent}); err != nil {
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
