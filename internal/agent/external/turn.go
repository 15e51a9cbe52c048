package external

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	acp "github.com/coder/acp-go-sdk"

	"reeve/internal/agent/session"
	"reeve/internal/agent/tool"
	"reeve/internal/guard/rules"
	"reeve/internal/platform/hint"
)

const (
	// beat is how often what has piled up is written to the ledger.
	beat = 50 * time.Millisecond
	// maxRequests is how many of an agent's requests may be under way at once.
	maxRequests = 256
	// maxUrged is how often in a turn an agent that stops at a refusal is told to go on.
	maxUrged = 10
)

// A turn is the state of one prompt. One goroutine, in listen, owns it. Each request
// that can take long has a goroutine of its own, which uses only host, agent, known and halt.
type turn struct {
	*Driver
	session.Input
	host   session.Host
	agent  *process
	tools  *tool.Set
	leash  leash
	stance Stance
	// cutOff is why the last try at this turn was ended, if there was one.
	cutOff error

	transcript
	meter     meter
	calls     calls
	known     known
	terminals map[string]*terminal

	// halt ends the turn early. cancel tells the agent so, once.
	halt   context.CancelCauseFunc
	cancel func()
	// requests are those under way, and waiting counts the ones that the agent is
	// waiting on.
	requests      sync.WaitGroup
	open, waiting atomic.Int32
	// refusal is why the latest permission request was refused, if it was.
	refusal atomic.Pointer[string]
	urged   int
	// lateErr is the first failure of a request that was cut short.
	lateErr atomic.Pointer[error]
}

func newTurn(d *Driver, in session.Input, host session.Host) *turn {
	t := &turn{
		Driver: d, Input: in, host: host, terminals: map[string]*terminal{},
		calls:      calls{open: map[string]*call{}, finished: map[string]bool{}},
		known:      known{served: map[rules.Action]bool{}, edited: map[string]bool{}},
		transcript: transcript{ledger: host, masker: in.Masker},
	}
	t.tools = t.newTools()
	return t
}

// converse sends the prompt, and serves the agent until it has answered.
func (t *turn) converse(ctx context.Context, prompt []acp.ContentBlock) error {
	ctx, t.halt = context.WithCancelCause(ctx)
	defer t.halt(nil)
	id := acp.SessionId(t.agent.SessionID)
	var answered atomic.Bool
	t.cancel = sync.OnceFunc(func() {
		if !answered.Load() {
			t.agent.send(message{Method: acp.AgentMethodSessionCancel, Params: encode(acp.CancelNotification{SessionId: id})})
		}
	})
	end, err := t.listen(ctx, t.agent.request(acp.AgentMethodSessionPrompt, acp.PromptRequest{SessionId: id, Prompt: prompt}))
	answered.Store(true)
	// An agent fails in many ways when it is cancelled, and the cancelling is the cause of all.
	err = cmp.Or(context.Cause(ctx), err)
	return errors.Join(err, t.windUp(ctx, end, err))
}

// listen returns the answer to the prompt with this id.
func (t *turn) listen(ctx context.Context, id string) (ending, error) {
	tick := time.NewTicker(beat)
	defer tick.Stop()
	halted, heard, paused := ctx.Done(), time.Now(), t.Enclosure().Spec.Paused
	wasPaused := paused()
	var graceOver <-chan time.Time
	for {
		select {
		case m, alive := <-t.agent.inbox:
			switch heard = time.Now(); {
			case !alive:
				return ending{}, t.agent.ended()
			case m.Method != "":
				t.handle(ctx, m)
			case string(m.ID) != id:
			case m.Error != nil:
				return ending{}, t.agent.explain("finish its turn", m.Error)
			default:
				end := lenient[ending](m.Result)
				if id = t.urge(ctx, end); id == "" {
					return end, t.judge(end)
				}
			}
		case <-tick.C:
			t.showRunning()
			t.save(ctx)
			// An agent that waits for Reeve, or for a person, is not silent.
			if now := paused(); t.waiting.Load() > 0 || now != wasPaused {
				heard, wasPaused = time.Now(), now
			} else if limit := t.agent.patience.Silence; time.Since(heard) > limit {
				return ending{}, t.agent.silent("said nothing for", limit)
			}
		case <-halted:
			t.cancel()
			halted, graceOver = nil, time.After(t.agent.patience.Cancel)
		case <-graceOver:
			t.agent.closeAfter(0)
			return ending{}, context.Cause(ctx)
		}
	}
}

// urge prompts again an agent that takes a refusal for a cancel, as Codex does. It
// returns the id of that prompt, or "" if the turn is over.
func (t *turn) urge(ctx context.Context, end ending) string {
	refusal := t.refusal.Swap(nil)
	if end.StopReason != "cancelled" || refusal == nil || ctx.Err() != nil || t.urged == maxUrged {
		return ""
	}
	t.urged++
	words := "Your last call was not allowed, and nobody has cancelled the work. Go on without that call.\n\n" + *refusal
	return t.agent.request(acp.AgentMethodSessionPrompt, acp.PromptRequest{SessionId: acp.SessionId(t.agent.SessionID), Prompt: []acp.ContentBlock{acp.TextBlock(words)}})
}

// judge turns every reason to stop but the end of the work into an error.
func (t *turn) judge(end ending) error {
	switch end.StopReason {
	case "end_turn":
		return nil
	case "max_tokens":
		return &session.Halt{Outcome: session.Limit, Reason: "the agent reached its token limit (max_tokens)"}
	case "max_turn_requests":
		return &session.Halt{Outcome: session.Limit, Reason: "the agent reached its limit of model calls in a turn (max_turn_requests)"}
	case "refusal":
		return hint.With(errors.New("the agent refused to go on (refusal)"), "Reword the request, or go on with another agent.")
	case "cancelled":
		return hint.With(errors.New("the agent cancelled its own turn"), "Some agents stop when a call is refused. Allow it, or say how to do without.")
	}
	return fmt.Errorf("the agent stopped for a reason that ACP does not have: %q", brief(t.Masker, end.StopReason, 60))
}

func (t *turn) handle(ctx context.Context, m message) {
	switch {
	case m.Method == acp.ClientMethodSessionUpdate:
		if n := lenient[struct {
			SessionID string
			Update    update
		}](m.Params); n.SessionID == t.agent.SessionID || n.SessionID == "" {
			t.update(ctx, n.Update)
		}
	case m.isRequest():
		// What the agent said before it asked is shown before the ask.
		t.endMessage()
		t.save(ctx)
		t.serve(ctx, m)
	}
}

func (t *turn) update(ctx context.Context, u update) {
	t.agent.track(u)
	switch u.SessionUpdate {
	case "agent_message_chunk", "agent_thought_chunk":
		words := lenient[block](u.Content).String()
		// This is how Gemini CLI announces a change of mode.
		if mode, ok := strings.CutPrefix(words, "[MODE_UPDATE] "); ok && slices.Contains(t.agent.modes(), mode) {
			t.update(ctx, update{SessionUpdate: "current_mode_update", CurrentModeID: mode})
			return
		}
		t.step(len(words))
		t.say(u.SessionUpdate == "agent_thought_chunk", u.MessageID, words)
	case "tool_call", "tool_call_update":
		t.report(ctx, u.report, u.SessionUpdate == "tool_call")
	case "plan":
		t.plan(ctx, u.Entries)
	case "usage_update":
		t.usage(ctx, u)
	case "current_mode_update", "config_option_update":
		if err := t.leash.check(t.agent); err != nil {
			t.stance = t.leash.stance(t.agent)
			t.halt(err)
		}
	}
	if t.isFull() {
		t.save(ctx)
	}
}

func (t *turn) serve(ctx context.Context, m message) {
	var err error
	switch m.Method {
	case acp.ClientMethodSessionRequestPermission:
		t.govern(ctx, m)
	case acp.ClientMethodFsReadTextFile:
		err = t.readFile(ctx, m)
	case acp.ClientMethodFsWriteTextFile:
		err = t.writeFile(ctx, m)
	case acp.ClientMethodTerminalCreate:
		err = t.createTerminal(ctx, m)
	case acp.ClientMethodTerminalOutput, acp.ClientMethodTerminalWaitForExit, acp.ClientMethodTerminalKill, acp.ClientMethodTerminalRelease:
		err = t.useTerminal(m)
	default:
		t.agent.fail(m, codeNoMethod, "Method not found")
	}
	if err != nil {
		t.agent.fail(m, codeBadParams, err.Error())
	}
}

// start serves a request in a goroutine that windUp waits for.
func (t *turn) start(serve func()) {
	if t.open.Add(1) > maxRequests {
		t.halt(fmt.Errorf("the agent has over %d requests under way", maxRequests))
	}
	t.requests.Go(func() {
		defer t.open.Add(-1)
		serve()
	})
}

// save writes what has piled up, and ends the turn if that fails.
func (t *turn) save(ctx context.Context) { t.failIf(t.flush(ctx)) }

// failIf ends the turn with an error, and keeps it even if the turn is ending anyway.
func (t *turn) failIf(err error) {
	if err != nil {
		t.halt(err)
		t.lateErr.CompareAndSwap(nil, &err)
	}
}

// windUp leaves no call without a result, and no prompt without a receipt.
func (t *turn) windUp(ctx context.Context, end ending, failure error) error {
	t.endMessage()
	t.abandonCalls(ctx)
	t.halt(nil)
	t.requests.Wait()
	ctx = context.WithoutCancel(ctx)
	err := errors.Join(t.flush(ctx), t.closeMeter(ctx, end, failure))
	if commands := t.agent.commands; commands != nil && !slices.Equal(commands, t.memory.commands) {
		err = cmp.Or(err, t.host.Record(ctx, Offered{commands}))
	}
	if late := t.lateErr.Load(); late != nil && !errors.Is(failure, *late) {
		err = errors.Join(err, *late)
	}
	return err
}
