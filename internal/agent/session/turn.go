package session

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"reeve/internal/platform/store"
)

// An Agent is a driver, with the bounds that it works within.
type Agent struct {
	Name, Model, Mode string
	Driver            Driver
	Gate              Gate
	Budget            *Budget
	// Window is the model's, or 0 if that is unknown.
	Window int
	// Drafts, if set, is given each answer as it is written.
	Drafts *Drafts
	// Dir is the folder to work in, and Root the top of its workspace.
	Dir, Root string
	// Intake, if set, sees a person's messages first.
	Intake Intake
	// Brief tells of what happened before a turn.
	Brief func(ctx context.Context, turn int) (string, error)
}

// Turn gives the inbox to an agent, lets it work, and records how that ended.
// It returns what ended the turn early, which Ending puts a name to.
func (r *Runner) Turn(ctx context.Context, a Agent) (err error) {
	if r.box == nil {
		r.box = a.Gate.Sandbox(ctx, r, true)
	}
	in := Input{Session: r.ID, Dir: a.Dir, Root: a.Root, Box: r.box, Masker: r.masker, Hidden: a.Gate.Hides()}
	started := TurnStarted{Agent: a.Name, Model: a.Model, Mode: a.Mode, Sandbox: r.box.Level(), Executor: r.box.Executor(), Dir: a.Dir, Window: a.Window}
	ctx, endSpan := traceTurn(ctx, &started)
	defer func() { endSpan(err) }()
	in.Enclosure = func() Enclosure {
		e := a.Gate.Enclosure(ctx, r)
		e.Masker = r.masker
		return e
	}
	in.Brief = func(ctx context.Context) (string, error) { return a.Brief(ctx, started.Turn) }
	t := intaker{Runner: r, intake: a.Intake}
	if err := t.seeUnanswered(ctx); err != nil {
		return err
	}
	err = t.take(ctx, "", func(tx *store.Tx) error {
		// A message that interrupts is for the next turn, not for this one.
		if err := ctx.Err(); err != nil {
			return err
		}
		last, _, err := store.Last[TurnStarted](tx.Reader, r.ID)
		if err != nil {
			return err
		}
		started.Turn = last.Turn + 1
		if in.Messages, err = unanswered(tx.Reader, r.ID); err != nil {
			return err
		}
		if err := cmp.Or(tx.Append(r.ID, started), t.repeat(tx, in.Messages)); err != nil {
			return err
		}
		taken, err := t.deliver(tx, "")
		in.Messages = append(in.Messages, taken...)
		if err == nil && !slices.ContainsFunc(in.Messages, func(m UserMessage) bool { return m.Source != FromCriteria }) {
			return t.refusal
		}
		return err
	})
	if err != nil {
		return err
	}

	pad, done := a.Drafts.open(r.ID)
	defer done()
	ctx = store.As(ctx, "agent "+a.Name)
	answer, err := a.Driver.Turn(ctx, in, r.host(a, pad))
	// A turn whose results could not be stored stays open, so that recovery
	// reports them as unknown.
	if errors.Is(err, errUnrecorded) {
		return err
	}
	outcome, reason := Ending(ctx, err)
	return errors.Join(err, pad.settle(func() error { return r.Record(ctx, TurnEnded{started.Turn, outcome, reason, answer}) }))
}

// Between lets a driver see to its own affairs outside a turn, as when it compacts. It has no sandbox.
func (r *Runner) Between(ctx context.Context, a Agent, do func(context.Context, Input, Host) error) error {
	return do(ctx, Input{Session: r.ID, Dir: a.Dir, Root: a.Root, Masker: r.masker, Hidden: a.Gate.Hides()}, r.host(a, new(pad)))
}

// unanswered returns the messages that entered the ledger with no turn to take them.
func unanswered(r store.Reader, id string) (messages []UserMessage, err error) {
	_, ended, errEnded := store.Last[TurnEnded](r, id)
	_, said, errSaid := store.Last[UserMessage](r, id)
	if err = errors.Join(errEnded, errSaid); err == nil && said > ended {
		_, err = ReplayKept(r, id, ended, store.On(func(m UserMessage) { messages = append(messages, m) }))
	}
	return messages, err
}
