package op

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"

	"reeve/internal/agent/ask"
	"reeve/internal/agent/gate"
	"reeve/internal/agent/session"
	"reeve/internal/guard/access"
	"reeve/internal/platform/fspath"
	"reeve/internal/platform/hint"
	"reeve/internal/platform/store"
	"reeve/internal/work/verify"
)

func runOps() []Operation { return []Operation{Run(), StartRun(), WorkSession(), Doctor(), Migrate()} }

// RunInput is one piece of work.
type RunInput struct {
	Prompt string `json:"prompt" audit:"-" arg:"[PROMPT]" doc:"what to do"`
	// Dir is the folder that the person is in.
	Dir         string       `json:"dir" cli:"dir"`
	Session     string       `json:"session" value:"ID" doc:"go on in this session"`
	Continue    bool         `json:"continue" doc:"go on in this folder's latest session"`
	Attachments []Attachment `json:"attachments,omitempty" cli:"-" doc:"files that go with the prompt"`
	Watcher     Watcher      `json:"watcher,omitempty" cli:"-" doc:"who follows this run: with person its asks wait, and with program they are refused unless on_ask is set"`
	Once
	Options

	// Listener follows the run, and Prompter puts questions to a person who is present.
	Listener session.Listener `json:"-"`
	Prompter gate.Prompt      `json:"-"`
	// Editor is what that person's editor lends to the run.
	Editor Editor `json:"-"`

	// trial is set if the run is a study's.
	trial *trial
}

// A RunResult is how a piece of work ended.
type RunResult struct {
	Session string `json:"session"`
	verify.RunEnded
	// Dir is the folder that the person was in, and WorkDir the agent's.
	Dir     string    `json:"dir"`
	WorkDir string    `json:"work_dir"`
	Asks    []ask.Ask `json:"asks,omitempty"`
	// Repeated is set if the work was already over, so that nothing ran.
	Repeated bool `json:"repeated,omitempty"`
}

// Run takes a piece of work to its end.
func Run() Op[RunInput, RunResult] {
	return define((*Node).run, Spec{
		Name: "run", Summary: "Run one piece of work to its end, and prove it",
		Scope: access.Run,
	})
}

const requestScope = "run"

func (n *Node) run(ctx context.Context, in RunInput) (RunResult, error) {
	if err := in.check(); err != nil {
		return RunResult{}, err
	}
	result, err := n.runOnce(ctx, in)
	if errors.Is(err, errRequestTaken) {
		return n.runOnce(ctx, in)
	}
	return result, err
}

func (in *RunInput) check() (err error) {
	in.Prompt = strings.TrimSpace(in.Prompt)
	switch {
	case in.Session != "" && in.Continue:
		return hint.Invalidf("give --session or --continue, not both")
	case in.Prompt == "" && in.Session == "" && !in.Continue:
		return hint.With(hint.Invalidf("the prompt is empty"), `Say what to do: reeve run "Fix the date parser"`)
	case in.Watcher != "" && in.Watcher != APerson && in.Watcher != AProgram:
		return hint.Invalidf("the watcher must be person or program, not %.40q", in.Watcher)
	case len(in.Prompt) > MaxPrompt:
		return hint.With(hint.Invalidf("the prompt is longer than %d MiB", MaxPrompt>>20), "Put the text in a file, and name the file in the prompt.")
	case len(in.RequestID) > MaxRequestID:
		return hint.Invalidf("--request-id is longer than %d bytes", MaxRequestID)
	}
	if in.Session == "" || in.Dir != "" && fspath.IsDir(in.Dir) {
		if in.Dir, err = folder("", in.Dir); err != nil {
			return err
		}
	}
	err = in.Options.check()
	in.anchor(in.Dir)
	return err
}

func (n *Node) runOnce(ctx context.Context, in RunInput) (_ RunResult, err error) {
	l, repeatOf, ended, err := n.launch(ctx, in)
	if err != nil {
		return RunResult{}, err
	}
	s := l.session
	if ended != nil {
		return n.result(ctx, s, *ended, true)
	}
	runner, err := session.Take(ctx, n.Store, s.ID, l.keys.masker, in.Listener)
	if err != nil {
		return RunResult{Session: s.ID}, err
	}
	defer func() { err = errors.Join(err, runner.Release(ctx)) }()

	if err := l.progress.CatchUp(runner.Read(ctx), s.ID); err != nil {
		return RunResult{Session: s.ID}, err
	}
	if !l.prompted && l.over(repeatOf) {
		return n.result(ctx, s, *l.progress.Ended, true)
	}
	result, err := l.startTraced(ctx, runner)
	if err != nil {
		return RunResult{Session: s.ID, Dir: s.Dir}, err
	}
	return n.result(ctx, s, result, false)
}

// launch readies the launch of a request. For one that was made before it returns
// the number of its run, and the result if that run is over for good.
func (n *Node) launch(ctx context.Context, in RunInput) (l *launch, repeatOf int, ended *verify.RunEnded, err error) {
	l = &launch{Node: n, in: in}
	if l.session, repeatOf, err = n.pickSession(ctx, in); err != nil {
		return nil, 0, nil, err
	}
	if repeatOf > 0 {
		if ended, err = finalResult(n.Store.Read(ctx), l.session.ID, repeatOf); ended != nil || err != nil {
			return l, repeatOf, ended, err
		}
		l.in.Prompt, l.in.RequestID = "", ""
	}
	l.prompt, l.prompted = l.in.Prompt, l.in.Prompt != ""
	if l.attachments, err = n.attach(ctx, in.Attachments); err != nil {
		return nil, 0, nil, err
	}
	return l, repeatOf, nil, cmp.Or(untrashed(l.session), unassigned(l.session), l.look(ctx))
}

// pickSession returns the session to work in, which may have yet to be made. If
// the request was made before, it also returns the number of its run.
func (n *Node) pickSession(ctx context.Context, in RunInput) (s session.Session, repeatOf int, err error) {
	r := n.Store.Read(ctx)
	var earlier store.Request
	if in.RequestID != "" {
		earlier, err = r.Request(requestScope, in.RequestID)
	}
	switch {
	case err != nil:
	case earlier.Made != "" && earlier.Fingerprint != in.fingerprint():
		err = hint.With(hint.Conflict.Refusef("request id %q was used for another prompt, folder, check or checkout", in.RequestID), "Give each piece of work an id of its own.")
	case earlier.Made != "":
		if _, err = fmt.Sscan(earlier.Made, &s.ID, &repeatOf); err == nil {
			s, err = session.Find(r, s.ID)
		}
	case in.Session != "":
		s, err = session.Find(r, in.Session)
	case in.Continue:
		s, err = session.Latest(r, in.Dir)
	default:
		s = session.Session{ID: store.NewID(), Dir: in.Dir}
	}
	return s, repeatOf, err
}

func (in RunInput) fingerprint() string {
	return fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%q %q %q %t %t", in.Dir, in.Prompt, slices.Concat(in.Verify, in.Criteria), in.Worktree, in.AllowEmpty)))
}

// finalResult returns a run's result, or nil if the run is not over for good.
func finalResult(r store.Reader, sessionID string, run int) (ended *verify.RunEnded, err error) {
	_, err = r.Replay(sessionID, 0, store.On(func(e verify.RunEnded) {
		if e.Run == run && !e.Resumable() {
			ended = &e
		}
	}))
	return ended, err
}

func (n *Node) result(ctx context.Context, s session.Session, ended verify.RunEnded, repeated bool) (RunResult, error) {
	r := n.Store.Read(ctx)
	started, _, errStarted := store.Last[verify.RunStarted](r, s.ID)
	asks, errAsks := ask.ListOpen(r, s.ID, store.Place{}, MaxPage)
	return RunResult{s.ID, ended, s.Dir, started.Checkout.Dir, asks, repeated}, errors.Join(errStarted, errAsks)
}
