package op

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"reeve/internal/agent/gate"
	"reeve/internal/agent/session"
	"reeve/internal/guard/secret"
	"reeve/internal/platform/config"
	"reeve/internal/platform/fspath"
	"reeve/internal/platform/hint"
	"reeve/internal/platform/store"
	"reeve/internal/work/board"
	"reeve/internal/work/checkout"
	"reeve/internal/work/dispatch"
	"reeve/internal/work/land"
	"reeve/internal/work/verify"
	"reeve/internal/work/worker"
	"reeve/internal/work/workflow"
)

// finite fills in the caps of a task's run that nobody has set, since nobody may be watching.
func finite(c session.Caps) session.Caps {
	return session.Caps{MaxCalls: cmp.Or(c.MaxCalls, 500), MaxCost: cmp.Or(c.MaxCost, 20), TimeoutMS: cmp.Or(c.TimeoutMS, (2 * time.Hour).Milliseconds())}
}

// An assignment is the task that a launch is for.
type assignment struct {
	board.Task
	hands
}

// hands are a node's, lent to a dispatcher.
type hands struct {
	node *Node
	// shared, if set, is the caps of all the work together.
	shared *session.Shared
	// refuses is set if asks are to be refused, where a task has not chosen.
	refuses bool
}

// options returns those of the task's next run. The agent is the step's, else the task's,
// else the workflow's, else the workspace's.
func (a *assignment) options(s session.Session, had Options, settings config.Settings) (Options, error) {
	t := a.Task
	if t.Planning() {
		t.Agent, t.Options = t.Pursuit.Crew.Planner.Agent, t.Pursuit.Crew.Planner.Options
	}
	o, err := optionsOf(t)
	o.Agent = cmp.Or(o.Agent, a.Flow.Agent, settings.Board.Agent, config.BuiltinAgent)
	agent := cmp.Or(a.CurrentStep().Agent, o.Agent)
	if s.Task != "" && s.ID != a.Session {
		agent = cmp.Or(s.Agent, agent)
	}
	// Rules that a person has added to the session stay.
	o, errOver := Options{Agent: agent, Worktree: true, RuleOptions: RuleOptions{Allow: had.Allow, Ask: had.Ask, Deny: had.Deny}}.over(o)
	return o, cmp.Or(err, errOver)
}

// onAsk parks the task at an ask, so that its place goes to another.
func (a *assignment) onAsk(chosen string) gate.OnAsk {
	if chosen == string(gate.DenyOnAsk) || chosen == "" && a.refuses {
		return gate.DenyOnAsk
	}
	return gate.StopOnAsk
}

// judging reports whether the run begins with the checks.
func (a *assignment) judging() bool { return a != nil && a.Head().Judging }

// alone reports whether that is all, as there is no agent that a failure should go to.
func (a *assignment) alone() bool {
	return a.judging() && (a.Head().Alone || !a.Briefed || a.CurrentStep().Wants() == workflow.None)
}

// narrowToStep gives the run its step's mode, unless that would let it do more.
func (l *launch) narrowToStep() {
	mode := l.task.CurrentStep().Mode
	if l.task.IsReviewer(l.session.ID) {
		mode = "plan"
	}
	if mode != "" && !l.task.judging() && !config.LooserMode(mode, cmp.Or(strings.ToLower(l.Mode), l.ws.settings.Permissions.Mode)) {
		l.Mode = mode
	}
}

// planForTask holds the run to what its task and its step ask for.
func (l *launch) planForTask(run *verify.RunStarted) {
	t, step := l.task, l.task.CurrentStep()
	run.Task, run.Title, run.Checks = t.ID, t.Title, board.Union(t.Verify, step.Verify)
	run.Later = board.Union(t.Verify, t.AtRoot(l.ws.settings.Verify), t.AtRoot(l.ws.settings.Offer.Verify))
	switch wants := step.Wants(); {
	case t.IsReviewer(l.session.ID):
		run.Reading, run.Checks, run.RedGreen = true, nil, false
		run.Criteria, run.OutputSchema = nil, ""
	case t.judging():
		run.OutputSchema = ""
		if run.Claimed = !l.prompted && !l.resumes(); t.alone() {
			run.Attempts = 1
		}
	case wants == workflow.None, run.Mode == "plan":
		run.Checks, run.RedGreen, run.AllowEmpty = step.Verify, false, true
		// A task that only reads is asked for nothing but its answer.
		if run.Criteria = nil; wants == workflow.None {
			run.OutputSchema = ""
		}
	case wants == workflow.Red:
		run.WantRed, run.RedGreen = len(run.Checks) > 0, false
		run.Criteria, run.OutputSchema = nil, ""
	case wants == workflow.RedGreen:
		run.RedGreen, run.TestsFrom = len(run.Checks) > 0, t.RedTree
	}
	run.Caps = finite(run.Caps)
}

// environment tells a task's commands who they work for, and which ports are theirs.
func (a *assignment) environment(env []string) []string {
	if a == nil {
		return env
	}
	return append(slices.Clone(env), "REEVE_TASK="+a.ID, fmt.Sprint("REEVE_PORT=", a.Port()), fmt.Sprint("REEVE_PORT_COUNT=", board.Ports))
}

// unassigned refuses to run a task's session apart from its task.
func unassigned(s session.Session) error {
	if s.Task == "" {
		return parentless(s)
	}
	return hint.With(hint.Conflict.Refusef("session %s works for task %s", s.ID, s.Task), "Talk to it with: reeve task message %s TEXT", s.Task)
}

func (h hands) Masked(ctx context.Context, t board.Task) (*store.Store, error) {
	o, _ := optionsOf(t) // A run says what is wrong with them.
	if err := h.node.notHere(o.Needs); err != nil {
		return nil, err
	}
	masker, err := h.node.maskerAt(ctx, t.Dir)
	if err != nil {
		return nil, err
	}
	return h.node.Store.Masking(masker), nil
}

// maskerAt returns the masker of what a folder's workspace keeps secret.
func (n *Node) maskerAt(ctx context.Context, dir string) (*secret.Masker, error) {
	// A run there says what is wrong with the settings.
	w, _ := n.site(ctx, dir)
	keys, err := n.secrets(ctx, w.settings)
	if keys.masker == nil {
		return nil, err
	}
	return keys.masker, nil
}

func (h hands) Terms(ctx context.Context, t board.Task) (dispatch.Terms, error) {
	w, err := h.node.site(ctx, t.Dir)
	if err != nil {
		return dispatch.Terms{}, err
	}
	s := w.settings
	return dispatch.Terms{Checks: t.AtRoot(s.Verify), Strategy: land.Strategy(s.Board.Strategy), Rounds: s.Board.LandRounds}, w.trustedChecks()
}

func (h hands) Turn(ctx context.Context, t board.Task, shift *worker.Shift) (bool, error) {
	defer shift.End()
	id := t.Head().Session
	more, err := h.node.serveSession(ctx, id, shift, &assignment{t, h})
	if more || err != nil {
		return more, err
	}
	_, due, err := h.node.dueSession(ctx, id)
	return !due, err
}

func (h hands) Examine(ctx context.Context, t board.Task, checks []string, use func(verify.Examiner) error) (err error) {
	l := &launch{Node: h.node, task: &assignment{t, h}}
	if l.session, err = session.Find(l.Store.Read(ctx), t.Session); err != nil {
		return err
	}
	return l.examine(ctx, checks, use)
}

// examine holds the session, and lends an examiner of its private checkout with these checks.
func (l *launch) examine(ctx context.Context, checks []string, use func(verify.Examiner) error) (err error) {
	// A checkout whose repository is gone can still be saved.
	if err := l.look(ctx); err != nil && (fspath.IsDir(l.session.Dir) || l.keys.masker == nil) {
		return err
	}
	runner, err := session.Take(ctx, l.Store, l.session.ID, l.keys.masker, nil)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, runner.Release(ctx)) }()
	run := verify.RunStarted{Checks: checks}
	if l.task != nil {
		run.Task = l.task.ID
	} else if err := l.progress.CatchUp(runner.Read(ctx), runner.ID); err != nil {
		return err
	}
	if err := l.choose(ctx, false); err != nil {
		return err
	}
	run.CheckTimeoutMS, err = duration("--verify-timeout", l.VerifyTimeout, l.ws.settings.VerifyTimeout)
	if err := cmp.Or(err, l.planCheckout(ctx, &run)); err != nil {
		return err
	}
	files := checkout.Open(l.Home.Data, l.session.ID, run.Checkout)
	g, err := l.guard(ctx, &run, files)
	if err = cmp.Or(err, l.depot().Gather(ctx, files)); err != nil {
		return err
	}
	// No turn is there to park.
	g.OnAsk = gate.DenyOnAsk
	return use(verify.Examiner{Runner: runner, Gate: g, Files: files, Run: run})
}
