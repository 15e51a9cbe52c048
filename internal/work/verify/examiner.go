package verify

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"reeve/internal/agent/session"
	"reeve/internal/guard/sandbox"
	"reeve/internal/platform/fspath"
	"reeve/internal/platform/store"
	"reeve/internal/work/checkout"
)

// An Examiner runs commands that are the person's own, and records what it sees
// in a session's ledger.
type Examiner struct {
	Runner *session.Runner
	Gate   session.Gate
	Files  *checkout.Checkout
	// Run has the checks, the files to copy, the set-up command and the time limits.
	Run RunStarted
}

// The purposes of an exam that the examiner itself knows.
const (
	// Preflight checks a tree that holds no work. As with a baseline, a failure is not tried again.
	Preflight = "preflight"
	// Red checks the base with only the new tests, which is expected to fail.
	Red = "red"
	// WarmUp runs on the base, once, and keeps its build cache for later copies.
	WarmUp = "a warm-up"
)

// Check runs set-up and the checks on a clean copy of any tree, and leaves the
// Progress of the session's run alone. A failed set-up is an ErrSetup.
func (e Examiner) Check(ctx context.Context, purpose, tree string) ([]Evidence, error) {
	if len(e.Run.Checks) == 0 && (purpose != Preflight || e.Run.Setup == "") {
		return nil, nil
	}
	if err := e.Runner.Record(ctx, ExamStarted{purpose, tree, e.Run.Checks}); err != nil {
		return nil, err
	}
	finished := func(seen Evidence) store.Payload { return ExamChecked{purpose, seen} }
	s := sitting{tree: tree, checks: e.Run.Checks, attempt: 1, finished: finished}
	if purpose == Preflight || purpose == Red || purpose == WarmUp {
		s.attempt, s.isBase = 0, purpose == WarmUp
		return e.sit(ctx, s)
	}
	return e.sitTwice(ctx, s, finished)
}

// Prepare makes the checkout ready if it is not.
func (e Examiner) Prepare(ctx context.Context) error {
	prepared, err := e.prepare(ctx)
	if err != nil || !prepared.Made {
		return err
	}
	return e.Runner.Record(ctx, CheckoutReady{prepared})
}

// Clear saves what only the checkout holds, runs the clean-up command in it, and deletes
// it. If that command fails, the checkout stays.
func (e Examiner) Clear(ctx context.Context) (checkout.Saved, error) {
	saved, err := e.Files.Save(ctx, e.Runner.Secrets)
	if err != nil {
		return saved, fmt.Errorf("it could not be saved: %w", err)
	}
	if e.Run.Cleanup != "" && fspath.IsDir(e.Files.Plan().Dir) {
		if seen, err := e.run(ctx, e.Run.Cleanup); err != nil || !seen.Passed {
			return saved, cmp.Or(err, fmt.Errorf("the clean-up command `%s` %s", seen.Command, seen.Status()))
		}
	}
	return saved, e.Files.Delete()
}

// Command makes the checkout ready if it is not, and runs a script in it, in a fresh sandbox.
func (e Examiner) Command(ctx context.Context, script string) (Evidence, error) {
	if err := e.Prepare(ctx); err != nil {
		return Evidence{}, err
	}
	return e.run(ctx, script)
}

func (e Examiner) run(ctx context.Context, script string) (Evidence, error) {
	if err := e.Runner.Record(ctx, CommandStarted{script}); err != nil {
		return Evidence{}, err
	}
	box := e.Gate.Sandbox(ctx, e.Runner, false)
	command := sandbox.Command{Script: script, Dir: e.Files.Plan().Dir, Timeout: milliseconds(e.Run.CheckTimeoutMS)}
	seen, err := e.witness(ctx, box, command, func(seen Evidence) store.Payload { return CommandFinished{seen} })
	return seen, errors.Join(err, box.Close())
}

// A sitting is some checks, run in order on one copy of a tree.
type sitting struct {
	tree   string
	checks []string
	// attempt is 0 where a failure is no fault of the work.
	attempt int
	// isBase says that the tree holds no code of an agent's, so its cache can be kept.
	isBase bool
	// again marks a second try, in which a pass is flaky.
	again    bool
	finished func(Evidence) store.Payload
}

// sitTwice gives the checks that fail one more try, on a fresh copy. One that
// timed out gets none, as that would double the wait.
func (e Examiner) sitTwice(ctx context.Context, s sitting, repeated func(Evidence) store.Payload) ([]Evidence, error) {
	all, err := e.sit(ctx, s)
	s.checks, s.again, s.finished = nil, true, repeated
	for _, seen := range all {
		if !seen.Passed && !seen.TimedOut {
			s.checks = append(s.checks, seen.Command)
		}
	}
	if err != nil || len(s.checks) == 0 {
		return all, err
	}
	second, err := e.sit(ctx, s)
	for _, seen := range second {
		excuse(all, seen)
	}
	// With no second try, the first stands.
	if errors.Is(err, ErrSetup) {
		err = nil
	}
	return all, err
}

// excuse puts the evidence of a second try, if it passed, in place of the failure.
func excuse(all []Evidence, second Evidence) {
	if i := slices.IndexFunc(all, func(e Evidence) bool { return e.Command == second.Command && !e.Passed }); i >= 0 && second.Passed {
		all[i] = second
	}
}

func (e Examiner) sit(ctx context.Context, s sitting) (all []Evidence, err error) {
	clean, err := e.Files.CleanCopy(ctx, s.tree, e.Run.Copy)
	if err != nil {
		return nil, err
	}
	// A copy that stays is removed before the next is made, and takes nothing from the evidence.
	defer func() { _ = clean.Remove() }()
	if err := clean.Warm(ctx); err != nil {
		return nil, fmt.Errorf("copy the build cache: %w", err)
	}
	box := e.Gate.Elsewhere(ctx, e.Runner, session.Site{Root: clean.Root, Also: clean.Also, Borrowed: clean.Borrowed(), Cache: clean.Cache})
	all, err = e.sitIn(ctx, box, clean, s)
	if err = errors.Join(err, box.Close()); err != nil || !s.isBase {
		return all, err
	}
	return all, clean.KeepCache()
}

func (e Examiner) sitIn(ctx context.Context, box *sandbox.Sandbox, clean *checkout.Copy, s sitting) (all []Evidence, err error) {
	if e.Run.Setup != "" {
		if err := e.setUp(ctx, box, clean.Root, s.tree); err != nil {
			return nil, err
		}
	}
	for i := range s.checks {
		if i > 0 {
			err = clean.Rewind(ctx)
		} else if len(s.checks) > 1 {
			err = clean.Settle(ctx)
		}
		if err != nil {
			return all, err
		}
		seen, err := e.runCheck(ctx, box, clean.Dir, s, i)
		if err != nil {
			return all, err
		}
		all = append(all, seen)
	}
	return all, nil
}

// runCheck runs one of a sitting's checks in dir.
func (e Examiner) runCheck(ctx context.Context, box *sandbox.Sandbox, dir string, s sitting, i int) (seen Evidence, err error) {
	endSpan := traceCheck(ctx, s.attempt, i)
	command := sandbox.Command{Script: s.checks[i], Dir: dir, Timeout: milliseconds(e.Run.CheckTimeoutMS)}
	_, err = e.witness(ctx, box, command, func(raw Evidence) store.Payload {
		seen = raw
		seen.Tree, seen.Flaky = s.tree, s.again && raw.Passed
		return s.finished(seen)
	})
	endSpan(seen, err)
	return seen, err
}
