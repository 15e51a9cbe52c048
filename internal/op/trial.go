package op

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"

	"reeve/internal/agent/gate"
	"reeve/internal/agent/session"
	"reeve/internal/platform/config"
	"reeve/internal/platform/fspath"
	"reeve/internal/platform/store"
	"reeve/internal/work/board"
	"reeve/internal/work/checkout"
	"reeve/internal/work/study"
	"reeve/internal/work/verify"
	"reeve/internal/work/worker"
)

// A trial is what a study asks of one of its sessions.
type trial struct {
	study.Trial
	// home is the person's folder, whose settings hold.
	home   string
	shared *session.Shared
	// shift is the pool's, of the job that it is part of.
	shift *worker.Shift
}

// ownSite returns the site whose settings hold for the launch.
func (l *launch) ownSite(ctx context.Context) (site, error) {
	t := l.in.trial
	if t == nil {
		return l.site(ctx, l.session.Dir)
	}
	w, err := l.site(ctx, t.home)
	s := &w.settings
	// The study alone says what the work is held to.
	if s.Verify, s.Offer.Verify, s.RedGreen = nil, nil, false; t.Seal != nil {
		s.Protect, s.MCPServers, s.WebSearch.Engine, s.Memory = nil, nil, "", config.Memory{}
	}
	return w, err
}

// seal returns that of the trial that the launch is, or works for.
func (l *launch) seal() *study.Seal {
	switch {
	case l.in.trial != nil:
		return l.in.trial.Seal
	case l.lineage != nil:
		return l.lineage.parent.seal()
	}
	return nil
}

// bindTrial holds a gate to its study's budget, and to its seal.
func (l *launch) bindTrial(g *gate.Gate) {
	if l.in.trial != nil {
		g.Budget.Shared = l.in.trial.shared
	}
	if seal := l.seal(); seal != nil {
		g.Policy.Private, g.Bounds.Cache = slices.Concat(g.Policy.Private, seal.Hide), seal.Cache
		for _, path := range seal.Hide {
			g.Bounds.Hide = append(g.Bounds.Hide, fspath.EscapeGlob(path))
		}
	}
}

// Record implements study.Hands.
func (s *sitting) Record(ctx context.Context, events ...store.Payload) error {
	return s.lease.Write(ctx, func(tx *store.Tx) error { return tx.Append(s.ID, events...) })
}

// Enlist implements study.Hands.
func (s *sitting) Enlist(ctx context.Context, t study.Trial, events ...store.Payload) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return s.lease.Write(ctx, func(tx *store.Tx) error {
		created := session.Created{Workspace: s.Workspace, Dir: t.Dir, Title: session.Title(tx.Mask(t.Title)), Agent: config.BuiltinAgent, Study: s.ID}
		return cmp.Or(session.Create(tx, t.Session, created), tx.Append(s.ID, append(events, study.Enlisted{Session: t.Session})...))
	})
}

func (s *sitting) input(ctx context.Context, t study.Trial) (in RunInput, err error) {
	in = RunInput{Session: t.Session, trial: &trial{t, s.Dir, s.hands.shared, shiftOf(ctx)}}
	err = json.Unmarshal(t.Options, &in.Options)
	in.Verify, in.Protect = t.Checks, t.Protect
	return in, err
}

// Run implements study.Hands.
func (s *sitting) Run(ctx context.Context, t study.Trial, prompt string) (verify.RunEnded, error) {
	in, err := s.input(ctx, t)
	if err != nil {
		return verify.RunEnded{}, err
	}
	in.Prompt, in.RequestID = prompt, "trial "+t.Session
	l := &launch{Node: s.Node, in: in, session: session.Session{ID: t.Session}}
	// In a drain, giving up the place ends the job.
	defer func() { in.trial.shift.Rest() }()
	if err := in.trial.shift.Begin(l.provider(ctx)); err != nil {
		return verify.RunEnded{}, err
	}
	// The study has its entry in the audit log already.
	result, err := s.runOnce(context.WithValue(ctx, callKey{}, &call{audited: true}), in)
	if err == nil {
		err = study.Unfair(s.Store.Read(context.WithoutCancel(ctx)), t.Session, result.RunEnded)
	}
	return result.RunEnded, err
}

// Examine implements study.Hands.
func (s *sitting) Examine(ctx context.Context, t study.Trial, checks []string, use func(verify.Examiner) error) (err error) {
	l := &launch{Node: s.Node}
	if l.in, err = s.input(ctx, t); err != nil {
		return err
	}
	if l.session, err = session.Find(s.Store.Read(ctx), t.Session); err != nil {
		return err
	}
	return l.examine(ctx, checks, use)
}

// Rehearse implements study.Hands.
func (s *sitting) Rehearse(ctx context.Context, t board.Task, event func(string) store.Payload) (err error) {
	if t.Title, t.Description, err = taskWords(t.Title, ""); err != nil {
		return err
	}
	t.Workspace, t.Study, t.By = s.Workspace, s.ID, s.ID
	return s.lease.Write(ctx, func(tx *store.Tx) error {
		added, err := board.Add(tx, t)
		if err != nil {
			return err
		}
		return tx.Append(s.ID, study.Enlisted{Task: added.ID}, event(added.ID))
	})
}

// Strike implements study.Hands. The task itself is put away last, so one that is archived has left nothing.
func (s *sitting) Strike(ctx context.Context, id string) error {
	t, err := board.Find(s.Store.Read(ctx), id)
	if err != nil || t.Archived && t.Delegation.Root == "" {
		return err
	}
	for _, subtask := range t.Delegation.Delegates {
		if err := s.Strike(ctx, subtask); err != nil {
			return err
		}
	}
	if t.Checkout.ID != "" {
		files := checkout.Open(s.Home.Data, t.ID, t.Checkout)
		if err := cmp.Or(s.hands.Vacate(ctx, t), files.Withdraw(ctx)); err != nil {
			return err
		}
		// With its session deleted, there is nowhere to record a clean-up command.
		if err = s.hands.Examine(ctx, t, nil, func(e verify.Examiner) error { return study.Dismantle(ctx, e) }); ctx.Err() == nil {
			err = files.Delete()
		}
		if err != nil {
			return err
		}
	}
	return s.lease.Write(ctx, func(tx *store.Tx) error {
		_, err := board.Change(tx, id, func(t *board.Task) error { return t.Strike(tx) })
		return err
	})
}
