package op

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"reeve/internal/agent/session"
	"reeve/internal/guard/rules"
	"reeve/internal/platform/config"
	"reeve/internal/platform/hint"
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
	l.before.ownMode, l.before.settingsMode = l.Mode, l.ws.settings.Permissions.Mode
	l.before.ownExecutor, l.before.settingsExecutor = l.Executor, l.ws.settings.Executor
	// Nobody is there to give a cap to a run that a waiting message starts.
	if l.shift != nil {
		l.CapOptions = l.lastCaps
	}
	if l.takesOver != nil {
		l.succession = *l.takesOver
	}
	// An agent that has taken a task's work over keeps it.
	if l.task != nil && len(l.Tried) == 0 {
		l.Options, err = l.task.options(l.session, l.Options, l.ws.settings)
	} else if l.Options, err = l.in.over(l.Options); err == nil && l.task != nil {
		// The task's caps and rules may have been amended since.
		own, _ := optionsOf(l.task.Task) // They were read when the run began.
		l.Options, err = Options{RuleOptions: own.RuleOptions, CapOptions: own.CapOptions, Protect: own.Protect, Executor: own.Executor}.over(l.Options)
	}
	if err != nil {
		return err
	}
	l.pin, l.newPin, err = l.pinned(ctx, l.ws, l.session.ID, l.Agent)
	if l.ws = l.ws.as(l.pin); l.task != nil {
		l.narrowToStep()
	}
	if err != nil || l.pin.Driver != config.BuiltinAgent || l.Model == "" {
		return err
	}
	// Only Reeve's own agent names its model by a provider.
	l.Model, err = config.ParseModel(l.Model)
	return hint.Invalid(err)
}

// resumes reports whether the run is the last one, going on. A worker begins a new
// one for messages that follow a cancel or an interrupt.
func (l *launch) resumes() bool {
	ended := l.progress.Ended
	return l.progress.Resumable() && (l.shift == nil || !l.prompted || ended == nil || ended.Outcome != session.Aborted)
}

// plan settles all that the run will do.
func (l *launch) plan(ctx context.Context) (run verify.RunStarted, h hire, err error) {
	if err := l.choose(ctx, l.resumes() || !l.prompted); err != nil {
		return run, h, err
	}
	if err := l.checkWidening(ctx); err != nil {
		return run, h, err
	}
	if h, err = l.hire(ctx); err != nil && l.task.alone() {
		h = unfitHire(err)
	} else if err != nil {
		return run, h, err
	}
	last, settings := l.progress.Started, l.ws.settings
	if l.Persist {
		settings.Attempts = persistentAttempts
	}
	run = verify.RunStarted{
		Run: last.Run + 1, Title: cmp.Or(l.title(), last.Title, l.session.Title), Prompted: l.prompted, Served: l.shift != nil,
		Agent: l.pin.Name, Model: h.model, Mode: cmp.Or(strings.ToLower(l.Mode), settings.Permissions.Mode),
		Attempts: l.AttemptsBefore + *cmp.Or(l.Attempts, &settings.Attempts), AllowEmpty: l.AllowEmpty,
		OutputSchema: l.OutputSchema, Persist: l.Persist,
	}
	if l.resumes() {
		run.Run, run.Title = last.Run, last.Title
	}
	// Only a worker that carries a run on keeps its watcher.
	if l.shift == nil || !l.progress.Interrupted() {
		l.Watcher = l.in.Watcher
	}
	if run.Options, err = json.Marshal(l.choice); err != nil {
		return run, h, err
	}
	if run.Successor, err = l.checkSuccessors(ctx); err != nil {
		return run, h, err
	}
	if err := l.planChecks(&run); err != nil {
		return run, h, err
	}
	if run.Caps, err = l.resolve(settings.Caps); err != nil {
		return run, h, err
	}
	if err := cmp.Or(l.lineage.bound(&run, h), meterable(h.unpriced, run.Caps), l.planCheckout(ctx, &run), l.planProof(&run)); err != nil {
		return run, h, err
	}
	if l.task != nil {
		l.planForTask(&run)
		if err := l.planForGoal(ctx, &run); err != nil {
			return run, h, err
		}
	}
	if err := l.planCounsel(ctx, &run, h); err != nil {
		return run, h, err
	}
	return run, h, l.keys.refuseIn(l.Options, append([]string{run.Setup, run.Cleanup, l.pin.Command}, run.Checks...)...)
}

// checkSuccessors returns the first, and finds a misspelt one before the night's work.
func (l *launch) checkSuccessors(ctx context.Context) (first string, err error) {
	for _, name := range l.successors() {
		if _, err := l.resolveAgent(ctx, l.ws, name); err != nil {
			return "", fmt.Errorf("a fallback of %s: %w", l.pin.Name, err)
		}
		first = cmp.Or(first, name)
	}
	return first, nil
}

func (l *launch) planChecks(run *verify.RunStarted) (err error) {
	last, settings := l.progress.Started, l.ws.settings
	run.Checks, run.Criteria = orElse(l.Verify, settings.Verify, last.Checks), l.Criteria
	// A plan changes nothing, so it is held to no check that was not asked for,
	// unless the session has work that is still unproved.
	unproved := last.Proves() && (!l.progress.Succeeded() || !run.Prompted)
	switch {
	case l.task != nil:
		run.Checks = l.task.Verify
	case l.lineage != nil:
		// Its parent's work is what is judged.
		run.Checks = nil
	case run.Mode == string(rules.PlanMode) && !unproved:
		run.Checks, run.Criteria = l.in.Verify, l.in.Criteria
	case len(l.Verify) == 0:
		if err := l.ws.trustedChecks(); err != nil {
			return err
		}
	}
	run.CheckTimeoutMS, err = duration("--verify-timeout", l.VerifyTimeout, settings.VerifyTimeout)
	return err
}

// planProof settles what is asked of the work beside its checks. Only a private checkout can be held to it.
func (l *launch) planProof(run *verify.RunStarted) error {
	protect, redGreen := union(l.ws.settings.Protect, l.Protect), l.RedGreen || l.ws.settings.RedGreen
	switch {
	case l.RedGreen && len(run.Checks) == 0 && run.Mode != string(rules.PlanMode):
		return hint.With(hint.Invalidf("--red-green needs a check that runs the tests"), "Give one with --verify.")
	case run.Checkout.Private:
		run.Protect, run.RedGreen = protect, redGreen && len(run.Checks) > 0
		run.Strict, run.MayChange = l.Strict, l.MayChange
	case l.Strict:
		return hint.Invalidf("--strict needs --worktree")
	case len(l.Protect) > 0 || l.RedGreen:
		return hint.Invalidf("--protect and --red-green need --worktree")
	case l.lineage == nil && (len(protect) > 0 || redGreen):
		l.notes = append(l.notes, "The settings protect and red_green hold only with --worktree.")
	}
	return nil
}

// meterable refuses a cost cap that would hold nothing back.
func meterable(unpriced []string, caps session.Caps) error {
	if len(unpriced) > 0 && caps.MaxCost > 0 && caps.MaxCalls == 0 && caps.TimeoutMS == 0 {
		return hint.With(hint.Invalidf("--max-cost can't be enforced: the price of %s is unknown", strings.Join(unpriced, " and ")),
			"Add --max-turns or --timeout. For a model of Reeve's own agent, you can instead set its price under providers: in the settings.")
	}
	return nil
}

// title is masked before it is cut, which could leave half a secret.
func (l *launch) title() string { return session.Title(l.keys.masker.Mask(l.prompt)) }

// planCheckout also has the secrets of the files to be copied masked, before anything can print them.
func (l *launch) planCheckout(ctx context.Context, run *verify.RunStarted) (err error) {
	if run.Checkout, err = l.checkout(ctx); run.Checkout.Private {
		given := l.ws.settings.Worktree
		// A stranger's code is not handed the person's private files, and is not run for the sake of reading it.
		if run.Checkout.Fork {
			if given.Copy = nil; l.task != nil && l.task.Flow.OnlyReads() {
				given.Setup, given.Cleanup = "", ""
			}
		}
		run.Copy, run.Setup, run.SetupTimeoutMS = orElse(l.Copy, given.Copy), cmp.Or(l.Setup, given.Setup), given.SetupTimeout.Milliseconds()
		run.Cleanup = cmp.Or(l.Cleanup, given.Cleanup)
		l.keys.copied = checkout.Open(l.Home.Data, l.session.ID, run.Checkout).CopiedSecrets(ctx, run.Copy)
		l.keys.masker.Learn(l.keys.copied...)
	}
	return err
}

// checkout says where the run works. A session stays where it began.
func (l *launch) checkout(ctx context.Context) (checkout.Plan, error) {
	last := l.progress.Started
	switch {
	case l.in.trial != nil:
		return l.in.trial.Plan, nil
	case l.task != nil:
		return l.task.Plan(l.Store.Read(ctx))
	case l.lineage != nil && !l.Worktree:
		return l.lineage.sharedFiles(), nil
	case !l.Worktree && (len(l.Copy) > 0 || l.Setup != "" || l.Cleanup != ""):
		return last.Checkout, hint.Invalidf("--copy, --setup and --cleanup need --worktree")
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
