package op

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"reeve/internal/agent/session"
	"reeve/internal/guard/access"
	"reeve/internal/guard/rules"
	"reeve/internal/platform/config"
	"reeve/internal/platform/hint"
	"reeve/internal/platform/model"
	"reeve/internal/platform/model/connect"
	"reeve/internal/platform/store"
	"reeve/internal/work/checkout"
	"reeve/internal/work/fork"
	"reeve/internal/work/verify"
)

// choose lays the request's options over the session's, and its agent over the settings.
func (l *launch) choose(ctx context.Context, sameWork bool) (err error) {
	if l.choice, err = chosen(l.Store.Read(ctx), l.session.ID, sameWork); err != nil {
		return err
	}
	l.modeBefore = l.Mode
	if l.Options, err = l.in.over(l.Options); err != nil {
		return err
	}
	l.pin, l.newPin, err = l.pinned(ctx, l.ws, l.session.ID, l.Agent)
	l.ws = l.ws.as(l.pin)
	return err
}

// checkWidening refuses a request that gives an agent more than it has, unless
// the caller could also have said yes to its asks.
func (l *launch) checkWidening(ctx context.Context) error {
	var what string
	switch mode := cmp.Or(l.modeBefore, l.ws.settings.Permissions.Mode); {
	case config.LooserMode(strings.ToLower(l.in.Mode), strings.ToLower(mode)):
		what = "a looser mode than " + mode
	case len(l.in.Allow) > 0:
		what = "an allow rule"
	case l.in.BaseURL != "":
		what = "a base URL"
	default:
		return nil
	}
	if err := access.From(ctx).Need(access.Approve); err != nil {
		return fmt.Errorf("%s is for a person to choose: %w", what, err)
	}
	return notFromWithin(ctx, l.session.ID)
}

// model names the run's model, or is "" if one has to be looked for.
func (l *launch) model(last string) string { return cmp.Or(l.Model, l.ws.settings.Model, last) }

func (l *launch) connect(ctx context.Context) (*model.Client, error) {
	choice := connect.Choice{
		Model: l.model(l.session.Model), BaseURL: l.BaseURL,
		Thinking: cmp.Or(l.Thinking, l.pin.Thinking), Fallbacks: orElse(l.Fallbacks, l.ws.settings.FallbackModels),
	}
	client, err := connect.Open(ctx, choice, l.ws.settings.Providers, l.keys.getenv)
	if err != nil && l.keys.locked != nil {
		err = fmt.Errorf("%w (and %w)", err, l.keys.locked)
	}
	// A base URL is kept with its model, so that it never comes to serve another.
	if err == nil && l.BaseURL != "" {
		l.Model = client.Name()
	}
	return client, err
}

// plan settles all that the run will do.
func (l *launch) plan(ctx context.Context) (run verify.RunStarted, client *model.Client, err error) {
	if err := l.choose(ctx, l.progress.Resumable() || !l.prompted); err != nil {
		return run, nil, err
	}
	if err := l.checkWidening(ctx); err != nil {
		return run, nil, err
	}
	if client, err = l.connect(ctx); err != nil {
		return run, nil, err
	}
	last, settings := l.progress.Started, l.ws.settings
	run = verify.RunStarted{
		Run: last.Run + 1, Title: cmp.Or(l.title(), last.Title, l.session.Title), Prompted: l.prompted, Served: l.shift != nil,
		Model: client.Name(), Mode: cmp.Or(strings.ToLower(l.Mode), settings.Permissions.Mode),
		Attempts: *cmp.Or(l.Attempts, &settings.Attempts), AllowEmpty: l.AllowEmpty,
	}
	if l.progress.Resumable() {
		run.Run, run.Title = last.Run, last.Title
	}
	// Only a worker that carries a run on keeps its watcher.
	if l.shift == nil || !l.progress.Interrupted() {
		l.Watcher = l.in.Watcher
	}
	if run.Options, err = json.Marshal(l.choice); err != nil {
		return run, nil, err
	}
	if err := l.planChecks(&run); err != nil {
		return run, nil, err
	}
	if run.Caps, err = l.resolve(settings.Caps); err != nil {
		return run, nil, err
	}
	if err := meterable(client, run.Caps); err != nil {
		return run, nil, err
	}
	if run.Checkout, err = l.checkout(ctx); err != nil {
		return run, nil, err
	}
	if run.Checkout.Private {
		run.Copy, run.Setup = orElse(l.Copy, settings.Worktree.Copy), cmp.Or(l.Setup, settings.Worktree.Setup)
		run.SetupTimeoutMS = settings.Worktree.SetupTimeout.Milliseconds()
	}
	return run, client, l.keys.refuseInCommands(append([]string{run.Setup}, run.Checks...))
}

func (l *launch) planChecks(run *verify.RunStarted) (err error) {
	last, settings := l.progress.Started, l.ws.settings
	run.Checks = orElse(l.Verify, settings.Verify, last.Checks)
	// A plan changes nothing, so it is held to no check that was not asked for,
	// unless the session has work that is still unproved.
	unproved := len(last.Checks) > 0 && (!l.progress.Succeeded() || !run.Prompted)
	if run.Mode == string(rules.PlanMode) && !unproved {
		run.Checks = l.in.Verify
	} else if offer := settings.Offer; len(l.Verify) == 0 && len(offer.Verify) > 0 && !offer.Trusted {
		return hint.With(hint.Untrusted.Refusef("this repository's settings name its checks, and you have not trusted them as they are"),
			"Read them with `reeve trust --show` and run `reeve trust`, or give --verify.")
	}
	run.CheckTimeoutMS, err = duration("--verify-timeout", l.VerifyTimeout, settings.VerifyTimeout)
	return err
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
func (l *launch) title() string { return session.Title(l.keys.masker.Mask(l.prompt)) }

// checkout says where the run works. A session stays where it began.
func (l *launch) checkout(ctx context.Context) (checkout.Plan, error) {
	last := l.progress.Started
	switch {
	case !l.Worktree && (len(l.Copy) > 0 || l.Setup != ""):
		return last.Checkout, hint.Invalidf("--copy and --setup need --worktree")
	case last.Run > 0 && l.Worktree && !last.Checkout.Private:
		return last.Checkout, hint.With(hint.Invalidf("session %s works in place, and can't move to a worktree", l.session.ID),
			"Leave out --worktree, or start a new session.")
	case last.Run > 0:
		return last.Checkout, nil
	case l.Worktree:
		forked, _, errForked := store.Last[fork.Forked](l.Store.Read(ctx), l.session.ID)
		plan, err := checkout.Private(ctx, l.Home.Data, l.session.ID, l.session.Dir, cmp.Or(l.title(), l.session.Title))
		plan.Base = cmp.Or(forked.Base(), plan.Base)
		return plan, cmp.Or(errForked, err)
	}
	return checkout.InPlace(l.session.Dir), nil
}
