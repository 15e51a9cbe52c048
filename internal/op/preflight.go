package op

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"reeve/internal/agent/session"
	"reeve/internal/platform/config"
	"reeve/internal/platform/hint"
	"reeve/internal/platform/store"
	"reeve/internal/work/board"
	"reeve/internal/work/checkout"
	"reeve/internal/work/dispatch"
	"reeve/internal/work/verify"
)

// A Precheck is one thing that was looked at before the night's work.
type Precheck struct {
	What   string `json:"what"`
	Status Health `json:"status"`
	Detail string `json:"detail,omitempty"`
}

// preflight finds what would make every task fail, before any money is spent. It looks
// once at each agent, and at each target with its set-up.
func (w *night) preflight(ctx context.Context) error {
	seen := map[string]bool{}
	once := func(key ...any) bool {
		k := fmt.Sprintf("%q", key)
		defer func() { seen[k] = true }()
		return !seen[k]
	}
	return w.each(ctx, func(t board.Task) error {
		if t.Due.IsZero() && t.State != board.Blocked || t.State.Succeeded() {
			return nil
		}
		for _, step := range t.Flow.Steps {
			if t.Step = step.Name; once(t.Dir, t.Options, t.Agent, t.Flow.Agent, t.NextAgent()) {
				if err := w.checkAgentOf(ctx, t, once); err != nil {
					return unworkable(t, err)
				}
			}
		}
		o, err := optionsOf(t)
		if err != nil || t.Fixed || t.Shares != "" || t.Serves() || !once(fmt.Sprint(t.Repositories), o.Setup, o.Copy) {
			return err
		}
		if err := w.checkBaseline(ctx, t, o); err != nil {
			return unworkable(t, err)
		}
		return nil
	})
}

func unworkable(t board.Task, err error) error {
	return hint.With(hint.Invalidf("%s can't be worked on: %w", t.ID, err), "%s\nNothing was started.", hint.Of(err))
}

func (w *night) checked(c Precheck) {
	if w.in.Follower != nil {
		w.in.Follower.Checked(c)
	}
}

func (w *night) checkAgentOf(ctx context.Context, t board.Task, once func(...any) bool) error {
	t.Agenda = nil
	l := &launch{Node: w.Node, session: session.Session{ID: store.NewID(), Dir: t.Dir}, task: &assignment{Task: t}}
	if err := l.look(ctx); err != nil {
		return err
	}
	if err := l.choose(ctx, false); err != nil {
		return err
	}
	h, err := l.hire(ctx)
	if err != nil {
		return err
	}
	// The default caps on time and calls stand beside a cost cap only for one who never set that.
	asked, _ := w.in.resolve(config.Caps{})
	if err := cmp.Or(l.checkRules(), meterable(h.unpriced, asked)); err != nil || !once(l.pin.Name, h.model) {
		return err
	}
	c := Precheck{What: "agent " + l.pin.Name, Status: Sound, Detail: h.model}
	if l.pin.Driver == config.ACPDriver {
		if err := w.checkAgent(ctx, &Checkup{}, l.pin, l.ws.settings, l.keys); err != nil {
			return hint.With(errors.New(l.keys.masker.Mask(err.Error())), "%s", hint.Of(err))
		}
	}
	if len(h.unpriced) > 0 && l.pin.Driver != config.ScriptDriver {
		c.Status, c.Detail = Weak, "its price is unknown, so only the caps on time and calls hold it"
	}
	w.checked(c)
	return nil
}

// checkBaseline runs set-up and the workspace's checks on a task's target. Checks that
// fail there may be what the tasks are to mend, so they stop nothing.
func (w *night) checkBaseline(ctx context.Context, t board.Task, o Options) error {
	site, err := w.site(ctx, t.Dir)
	if err != nil {
		return err
	}
	if len(t.Verify) == 0 || w.d.Scope.Landing {
		if err := site.trustedChecks(); err != nil {
			return err
		}
	}
	t.Title, t.After = "preflight", nil
	if t.Checkout, err = dispatch.PlanCheckout(ctx, w.Store.Read(ctx), w.Home.Data, t); err != nil {
		// That is this task's trouble, and it will say so.
		w.checked(Precheck{What: "target of " + t.ID, Status: Weak, Detail: err.Error()})
		return nil
	}
	defer func() { _ = checkout.Open(w.Home.Data, t.ID, t.Checkout).Discard() }()
	checks := t.AtRoot(site.settings.Verify)
	if len(checks) == 0 && cmp.Or(o.Setup, site.settings.Worktree.Setup) == "" {
		return nil
	}
	if err := w.write(ctx, func(tx *store.Tx) error { return w.lendSession(tx, &t) }); err != nil {
		return err
	}
	return w.hands.Examine(ctx, t, checks, func(e verify.Examiner) error {
		evidence, err := e.Check(ctx, verify.Preflight, t.Checkout.Bases())
		if err != nil {
			return err
		}
		c := Precheck{What: "baseline of " + cmp.Or(t.Checkout.Target, t.Dir), Status: Sound, Detail: "set-up and checks pass"}
		if i := slices.IndexFunc(evidence, func(e verify.Evidence) bool { return !e.Passed }); i >= 0 {
			c.Status, c.Detail = Weak, fmt.Sprintf("`%s` %s already, and nothing lands until it passes", evidence[i].Command, evidence[i].Status())
		}
		w.checked(c)
		return nil
	})
}

// lendSession gives t the session of the stored task, which it makes if need be.
func (w *night) lendSession(tx *store.Tx, t *board.Task) error {
	stored, err := board.Change(tx, t.ID, func(t *board.Task) error { return t.EnsureSession(tx) })
	t.Session = stored.Session
	return err
}
