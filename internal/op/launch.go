package op

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"reeve/internal/agent/ask"
	"reeve/internal/agent/desk"
	"reeve/internal/agent/extend"
	"reeve/internal/agent/roster"
	"reeve/internal/agent/session"
	"reeve/internal/guard/access"
	"reeve/internal/platform/fspath"
	"reeve/internal/platform/hint"
	"reeve/internal/platform/store"
	"reeve/internal/work/checkout"
	"reeve/internal/work/rewind"
	"reeve/internal/work/verify"
	"reeve/internal/work/worker"
	"reeve/internal/work/workspace"
)

// A launch turns a request, the session's past and the settings into a run.
// Every mistake is found before anything is recorded.
type launch struct {
	*Node
	in       RunInput
	session  session.Session
	progress verify.Progress
	// prompted is set if the run has new words to go by, the first of them in prompt.
	prompted    bool
	prompt      string
	attachments []session.Attachment
	// relayed is set if those words are only agents' and answers, which settle no other question.
	relayed bool
	// shift is set if a worker does the run.
	shift *worker.Shift
	// task is set if the run is a task's.
	task *assignment
	// lineage is set if the session is a child.
	lineage *lineage
	// recorder takes the run's snapshots, and those of its subagents.
	recorder *rewind.Recorder

	ws   site
	keys secrets
	// choice and pin are the run's options and agent. newPin is set if the ledger
	// does not name that agent yet.
	choice
	pin    roster.Agent
	newPin bool
	// takesOver is set if the run is another agent's, which has given up.
	takesOver *succession
	desk      *desk.Desk
	// notes are what the person is told of the agent.
	notes []string
	// before has the session's own mode and executor, if any, and those of the settings, as they
	// are without this request and its agent.
	before struct{ ownMode, settingsMode, ownExecutor, settingsExecutor string }
}

// look reads the workspace's settings and the secrets. It gets a masker even if
// the settings are broken, so that this can be recorded.
func (l *launch) look(ctx context.Context) error {
	var errSettings, errSecrets error
	l.ws, errSettings = l.ownSite(ctx)
	l.keys, errSecrets = l.secrets(ctx, l.ws.settings, extend.Secrets(l.in.Editor.MCP...)...)
	if !fspath.IsDir(l.session.Dir) {
		return hint.With(hint.Invalidf("the folder of session %s is gone: %s", l.session.ID, l.session.Dir), "Put it back, or start a new session.")
	}
	return cmp.Or(errSettings, errSecrets)
}

// over reports whether going on with no prompt would have nothing to do.
func (l *launch) over(repeatOf int) bool {
	if repeatOf > 0 {
		return !l.progress.Resumable()
	} else if l.task.judging() {
		return false
	}
	last := l.progress.Started
	// A person's own files may have changed since they passed.
	mayBeStale := last.Proves() && !last.Checkout.Private
	if l.in.Agent != "" && !strings.EqualFold(l.in.Agent, l.session.Agent) {
		return false
	}
	same := slices.Equal(orElse(l.in.Verify, last.Checks), last.Checks) && slices.Equal(orElse(l.in.Criteria, last.Criteria), last.Criteria)
	return l.progress.Succeeded() && l.progress.Answered() && !mayBeStale && same
}

// start records the run, and takes it to its end, by as many agents as that takes.
func (l *launch) start(ctx context.Context, runner *session.Runner) (ended verify.RunEnded, err error) {
	ended, err = l.startAgent(ctx, runner)
	for errors.Is(err, verify.ErrHandOff) || errors.Is(err, verify.ErrRelaunch) {
		if l, err = l.successor(ctx, errors.Is(err, verify.ErrHandOff)); err != nil {
			return ended, err
		}
		if ended, err = l.startAgent(ctx, runner); hint.IsInvalid(err) {
			return verify.Abandon(ctx, runner, &l.progress, checkout.Open(l.Home.Data, l.session.ID, l.progress.Started.Checkout),
				fmt.Errorf("%s can't take over: %w", cmp.Or(l.in.Agent, l.session.Agent), err))
		}
	}
	return ended, err
}

func (l *launch) startAgent(ctx context.Context, runner *session.Runner) (ended verify.RunEnded, err error) {
	run, hired, err := l.plan(ctx)
	if err != nil {
		return ended, err
	}
	files := checkout.Open(l.Home.Data, l.session.ID, run.Checkout)
	if err := l.takeFiles(ctx, runner, files); err != nil {
		return ended, err
	}
	agent, extras, err := l.agent(ctx, runner, &run, hired, files)
	if err != nil {
		return ended, err
	}
	defer func() { err = errors.Join(err, extras.close()) }()
	var watchAfter int64
	err = runner.Write(ctx, func(tx *store.Tx) (err error) {
		if watchAfter, err = l.admit(tx.Reader); err != nil {
			return err
		}
		return l.record(ctx, tx, run)
	})
	if err != nil {
		return ended, err
	}
	ctx, stop := runner.Watch(access.Itself(ctx), watchAfter)
	defer stop()
	if shift := cmp.Or(l.shift, cmp.Or(l.in.trial, &trial{}).shift); shift != nil {
		// A check or a set-up command may be silent for as long as it may take.
		shift.Supervise(runner.Quiet, l.longestCommand(run))
	}
	return verify.Run(ctx, runner, &l.progress, agent, files, extras.aids)
}

func (l *launch) longestCommand(run verify.RunStarted) time.Duration {
	var longest int64
	if len(run.Checks) > 0 {
		longest = run.CheckTimeoutMS
	}
	if run.Setup != "" {
		longest = max(longest, run.SetupTimeoutMS)
	}
	return time.Duration(longest) * time.Millisecond * 11 / 10
}

// admit makes sure that the run is still wanted, and returns the seq after which a
// cancel holds for it.
func (l *launch) admit(r store.Reader) (int64, error) {
	s, err := store.Optional(session.Find(r, l.session.ID))
	if err != nil {
		return 0, err
	}
	if l.shift == nil && l.takesOver == nil {
		head, err := r.Head(l.session.ID)
		return head, cmp.Or(err, untrashed(s))
	}
	stands, err := standingOf(r, s.ID)
	switch {
	case err != nil:
		return 0, err
	case s.Due.IsZero() && l.takesOver == nil, l.prompted && stands.queued == 0:
		return 0, errNothingToDo
	}
	// It may have been cancelled while no process ran it.
	return l.progress.Obeyed(), nil
}

// errRequestTaken means that another process has just used the same request id.
var errRequestTaken = errors.New("the request id was used meanwhile")

// record stores the session, the run and its prompt together, or none of them.
func (l *launch) record(ctx context.Context, tx *store.Tx, run verify.RunStarted) error {
	id := l.session.ID
	if l.in.RequestID != "" {
		first, err := tx.Claim(requestScope, l.in.RequestID, store.Request{Fingerprint: l.in.fingerprint(), Made: fmt.Sprint(id, " ", run.Run)})
		if !first {
			return cmp.Or(err, errRequestTaken)
		}
	}
	if err := l.recordSession(tx); err != nil {
		return err
	}
	made(ctx, id)
	if err := cmp.Or(tx.Append(id, run), auditCall(ctx, tx)); err != nil || !run.Prompted {
		return err
	}
	if l.relayed && l.task != nil {
		return ask.WithdrawCalls(tx, id)
	}
	// New words come before any call that still waits for a yes.
	if err := ask.WithdrawAll(tx, id); err != nil || l.in.Prompt == "" {
		return err
	}
	_, err := say(ctx, tx, id, session.UserMessage{Text: l.in.Prompt, Attachments: l.attachments, RequestID: l.in.RequestID})
	return err
}

// recordSession makes the session if it is new, and pins its agent.
func (l *launch) recordSession(tx *store.Tx) (err error) {
	s := l.session
	if s.Created.IsZero() && s.Workspace == "" {
		var w workspace.Workspace
		w, err = workspace.Ensure(tx, l.ws.root, "")
		s.Workspace = w.ID
	}
	switch {
	case err != nil:
	case s.Created.IsZero():
		err = session.Create(tx, s.ID, session.Created{Workspace: s.Workspace, Dir: s.Dir, Title: cmp.Or(s.Title, l.title()), Agent: l.pin.Name})
	case s.Agent != l.pin.Name:
		err = session.Change(tx, s.ID, session.Changed{Agent: l.pin.Name})
	}
	if err != nil || !l.newPin {
		return err
	}
	return tx.Append(s.ID, Pinned{l.pin})
}
