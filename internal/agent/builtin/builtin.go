// Package builtin is Reeve's own agent: a loop of model calls and tool calls.
// It knows no storage and no screen. All that the model sees is derived from
// the ledger, so a session that is taken up again sends the same bytes.
package builtin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"reeve/internal/agent/session"
	"reeve/internal/agent/tool"
	"reeve/internal/platform/hint"
	"reeve/internal/platform/model"
	"reeve/internal/platform/store"
)

// How often one turn is pressed to go on, for each reason.
const (
	maxTodoNudges = 2
	maxCutOffs    = 3
)

// A Model answers requests.
type Model interface {
	Complete(ctx context.Context, r model.Request, o model.Observer) (model.Response, error)
	// Window is how many tokens a request may hold, or 0 if that is unknown.
	Window() int
}

// A Driver runs the turns of one session, one at a time.
type Driver struct {
	Model Model
	// Summariser, if set, writes summaries in its place.
	Summariser Model
	// UserDir is the folder that holds the person's own AGENTS.md.
	UserDir string
	// Instructions are the agent's own, and Tools names those that it has, if not all.
	Instructions string
	Tools        []string
	// Aloof keeps the project's instruction files from it, as another agent may have written them.
	Aloof bool
	Extensions

	tools *tool.Set
	talk  conversation
	// density is how many tokens the provider counts for each that is estimated.
	density float64
}

// turn is the state of one turn.
type turn struct {
	*Driver
	session.Input
	host session.Host
	// searched holds the folders whose instructions this turn has looked for.
	searched   map[string]bool
	summariser *summariser
	// waitUntil is set while the agent expects news, and waitedFor is what it last slept for.
	waitUntil time.Time
	waitedFor string
}

// Turn implements session.Driver.
func (d *Driver) Turn(ctx context.Context, in session.Input, host session.Host) (answer string, err error) {
	t, err := d.open(ctx, in, host)
	if err == nil {
		err = t.begin(ctx)
	}
	if err == nil {
		answer, err = t.work(ctx)
	}
	// A summary that is paid for is kept for the next turn.
	return answer, cmp.Or(err, t.endSummary(ctx, err == nil))
}

func (t *turn) work(ctx context.Context) (string, error) {
	for {
		err := t.listen(ctx)
		if err != nil {
			return "", err
		}
		switch {
		case len(t.talk.pending) > 0:
			err = t.runCalls(ctx)
		case !t.talk.answered:
			err = t.callModel(ctx)
		case !t.waitUntil.IsZero() && t.talk.stop == model.StopEnd:
			err = t.wait(ctx)
		default:
			var note *Noted
			if note, err = t.unfinished(); note == nil {
				return t.talk.answer, err
			}
			err = t.host.Record(ctx, *note)
		}
		if err != nil {
			return "", err
		}
	}
}

// open readies the tools, and reads the ledger.
func (d *Driver) open(ctx context.Context, in session.Input, host session.Host) (*turn, error) {
	t := &turn{Driver: d, Input: in, host: host, searched: map[string]bool{}}
	if t.tools == nil {
		t.Shelves = slices.Insert(t.Shelves, 0, tool.Shelve("reminders", d.remindTool()))
		t.tools = tool.NewSet(tool.Options{Dir: t.Dir, Box: t.Box, Masker: t.Masker, Hidden: t.Hidden, Only: t.Tools, Extensions: t.Extensions.Extensions})
		t.talk.restore = t.tools.Restore
	}
	err := t.catchUp(ctx)
	t.talk.restore = nil
	return t, err
}

func (t *turn) begin(ctx context.Context) error {
	if t.talk.answered {
		return nil
	}
	if err := t.dropStaleCalls(ctx); err != nil {
		return err
	}
	tidings, err := t.tidings(ctx)
	if err != nil {
		return err
	}
	return t.note(ctx, append(t.brief(), tidings...)...)
}

// listen catches up, and between steps takes in what the person says meanwhile, and the news.
func (t *turn) listen(ctx context.Context) error {
	if err := t.catchUp(ctx); err != nil || len(t.talk.pending) > 0 {
		return err
	}
	steered, err := t.host.Steer(ctx)
	if err == nil && steered {
		err = t.catchUp(ctx)
	}
	if err != nil {
		return err
	}
	return t.hearNews(ctx)
}

// note records events, if there are any, and takes them in.
func (t *turn) note(ctx context.Context, events ...store.Payload) error {
	if len(events) == 0 {
		return nil
	}
	if err := t.host.Record(ctx, events...); err != nil {
		return err
	}
	return t.catchUp(ctx)
}

func (t *turn) catchUp(ctx context.Context) (err error) {
	blob := func(name string) ([]byte, error) { return t.host.Blob(ctx, name) }
	t.talk.seq, err = t.host.Replay(ctx, t.talk.seq, t.talk.follow(blob, t.Masker))
	return err
}

func (t *turn) request() model.Request {
	tools := t.tools.Specs()
	if t.talk.shortened {
		tools = append(tools, recallSpec())
	}
	return model.Request{
		System: t.talk.system, Tools: tools, Messages: t.talk.messages, CacheKey: t.Session, MaxCost: t.host.Allowance(), TakenIDs: t.talk.asked,
	}
}

// callModel gets the next message, compacting as often as that helps it fit.
func (t *turn) callModel(ctx context.Context) error {
	if err := t.makeRoom(ctx); err != nil {
		return err
	}
	for t.waitedFor = ""; ; {
		response, err := t.Model.Complete(ctx, t.request(), t.host)
		if err == nil {
			return t.host.Answered(ctx, response)
		}
		if !errors.Is(err, model.ErrContextTooLong) {
			return err
		}
		shrunk, failure := t.compact(ctx, Leaving{}, 1)
		if failure != nil {
			return failure
		}
		if !shrunk {
			return hint.With(err, "Nothing more can be left out. Shorten the prompt or AGENTS.md, or use a model with a larger window.")
		}
	}
}

// unfinished returns a note that presses the agent to go on, or nil if its
// answer stands.
func (t *turn) unfinished() (*Noted, error) {
	open := t.talk.openTodos()
	switch {
	case t.talk.stop == model.StopRefusal:
		return nil, errors.New("the model refused to go on")
	case t.talk.stop == model.StopLength && t.talk.notes[CutOffNote] == maxCutOffs:
		return nil, hint.With(errors.New("the model's answers keep being cut off at its output limit"),
			"Raise max_output_tokens for this model in the settings.")
	case t.talk.stop == model.StopLength:
		return &Noted{Kind: CutOffNote, Text: "Your answer was cut off at the output limit. Go on from there, in smaller pieces."}, nil
	case len(open) > 0 && t.talk.notes[TodosNote] < maxTodoNudges:
		return &Noted{Kind: TodosNote, Text: fmt.Sprintf(
			"These to-dos are still open:\n%s\nFinish them, or update the list and say why they are left.", strings.Join(open, "\n"))}, nil
	}
	return nil, nil
}
