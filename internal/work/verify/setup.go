package verify

import (
	"context"
	"errors"
	"fmt"

	"reeve/internal/guard/sandbox"
	"reeve/internal/platform/hint"
	"reeve/internal/platform/store"
	"reeve/internal/work/checkout"
)

// ErrSetup matches the error of a set-up command that ran and failed.
var ErrSetup = errors.New("the set-up command failed")

type setupError struct{ Evidence }

func (s setupError) Error() string {
	return fmt.Sprintf("the set-up command `%s` %s", s.Command, s.Status())
}

func (setupError) Is(target error) bool { return target == ErrSetup }

// makeCheckout makes the private checkout, if the run has one and it is not there.
func (p *prover) makeCheckout(ctx context.Context) error {
	if !p.Started.Checkout.Private {
		return nil
	}
	prepared, err := p.examiner().prepare(ctx)
	if err != nil || p.ready {
		return err
	}
	return p.record(ctx, CheckoutReady{prepared})
}

func (e Examiner) prepare(ctx context.Context) (checkout.Prepared, error) {
	if e.Run.Setup == "" {
		return e.Files.Prepare(ctx, e.Run.Copy, nil)
	}
	return e.Files.Prepare(ctx, e.Run.Copy, func(ctx context.Context) error {
		box := e.Gate.Sandbox(ctx, e.Runner, false)
		return errors.Join(e.setUp(ctx, box, e.Files.Plan().Root, ""), box.Close())
	})
}

// setUp runs the set-up command at root, which is a clean copy of tree unless that is "".
func (e Examiner) setUp(ctx context.Context, box *sandbox.Sandbox, root, tree string) error {
	if err := e.Runner.Record(ctx, SetupStarted{e.Run.Setup}); err != nil {
		return err
	}
	command := sandbox.Command{Script: e.Run.Setup, Dir: root, Timeout: milliseconds(e.Run.SetupTimeoutMS)}
	seen, err := e.witness(ctx, box, command, func(seen Evidence) store.Payload {
		seen.Tree = tree
		return SetupFinished{seen}
	})
	if err != nil || seen.Passed {
		return err
	}
	return hint.With(setupError{seen}, "Mend worktree.setup in the settings, or pass another with --setup.")
}
