package verify

import (
	"context"
	"errors"
	"fmt"

	"reeve/internal/guard/sandbox"
	"reeve/internal/platform/hint"
	"reeve/internal/platform/store"
)

// makeCheckout makes the private checkout, if the run has one and it is not there.
func (p *prover) makeCheckout(ctx context.Context) error {
	if !p.Started.Checkout.Private {
		return nil
	}
	var setup func(context.Context) error
	if p.Started.Setup != "" {
		setup = p.setUp
	}
	prepared, err := p.checkout.Prepare(ctx, p.Started.Copy, setup)
	if err != nil || p.ready {
		return err
	}
	return p.record(ctx, CheckoutReady{prepared})
}

func (p *prover) setUp(ctx context.Context) error {
	if err := p.record(ctx, SetupStarted{p.Started.Setup}); err != nil {
		return err
	}
	box := p.agent.Gate.Sandbox(ctx, p.Runner, false)
	command := sandbox.Command{Script: p.Started.Setup, Dir: p.Started.Checkout.Root, Timeout: milliseconds(p.Started.SetupTimeoutMS)}
	seen, err := p.witness(ctx, box, command, func(e Evidence) store.Payload { return SetupFinished{e} })
	if err = errors.Join(err, box.Close()); err != nil || seen.Passed {
		return err
	}
	return hint.With(fmt.Errorf("the set-up command `%s` %s", seen.Command, seen.Status()),
		"Mend worktree.setup in the settings, or pass another with --setup.")
}
