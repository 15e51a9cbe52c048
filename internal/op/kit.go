package op

import (
	"context"
	"errors"
	"slices"

	"reeve/internal/agent/builtin"
	"reeve/internal/agent/gate"
	"reeve/internal/agent/session"
	"reeve/internal/agent/tool"
	"reeve/internal/platform/model"
	"reeve/internal/work/checkout"
	"reeve/internal/work/verify"
)

// A kit is all that features add to a run.
type kit struct {
	// Extensions are for the built-in agent alone.
	builtin.Extensions
	// around wraps each turn of any driver. The last is outermost.
	around []func(session.Driver) session.Driver
	// intake sees each of a person's messages, in order. Its Words are what the one before has made of it.
	intake []session.Intake
	// closers run when the run is over, however it ends.
	closers []func() error
	// aids are for the verifier.
	aids verify.Aids
	// driver is the one that they are all for, once it is made.
	driver session.Driver
}

// An outfitter has what a run's kit is made from. The run is not recorded yet, so it can
// take notes, and a new session still has no row.
type outfitter struct {
	*launch
	run    *verify.RunStarted
	gate   *gate.Gate
	runner *session.Runner
	files  *checkout.Checkout
	// client is nil unless the agent is the built-in one.
	client *model.Client
}

// outfit has each feature add its part. None may start a process or call a model here.
func (o outfitter) outfit(ctx context.Context) (*kit, error) {
	k := new(kit)
	k.Bell = tool.NewBell()
	type feature = func(context.Context, *kit) error
	features := []feature{
		o.addAids,
		o.addEditor,
		o.addDesk,
		o.addSkills,
		o.addMCP,
		o.addCallerTools,
		o.addConferring,
		o.addSubagents,
		// Hooks see the calls at the desk, and snapshots see what hooks change.
		o.addHooks,
		o.addMemory,
		o.addValues,
		o.addTools,
		o.addVision,
		o.addSnapshots,
		o.addSharing,
	}
	if o.isJudge() {
		features = []feature{o.addAids, o.addHooks}
	}
	for _, add := range features {
		if err := add(ctx, k); err != nil {
			return nil, errors.Join(err, k.close())
		}
	}
	return k, nil
}

func (k *kit) wrap(driver session.Driver) session.Driver {
	k.driver = driver
	for _, around := range k.around {
		driver = around(driver)
	}
	return driver
}

// takeIn joins the intakes, or is nil if there are none.
func (k *kit) takeIn() session.Intake {
	if len(k.intake) == 0 {
		return nil
	}
	return func(ctx context.Context, m session.UserMessage) (_ string, err error) {
		for i := 0; i < len(k.intake) && err == nil; i++ {
			m.Expanded, err = k.intake[i](ctx, m)
		}
		return m.Words(), err
	}
}

func (k *kit) close() (err error) {
	for _, closer := range slices.Backward(k.closers) {
		err = errors.Join(err, closer())
	}
	return err
}
