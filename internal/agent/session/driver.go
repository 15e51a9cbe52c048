package session

import (
	"context"
	"encoding/json"

	"reeve/internal/agent/tool"
	"reeve/internal/guard/egress"
	"reeve/internal/guard/rules"
	"reeve/internal/guard/sandbox"
	"reeve/internal/guard/secret"
	"reeve/internal/platform/model"
	"reeve/internal/platform/store"
)

// A Driver runs one turn of one kind of agent, and returns its answer.
type Driver interface {
	Turn(ctx context.Context, in Input, host Host) (answer string, err error)
}

// Input is what a turn starts with.
type Input struct {
	Session string
	// Messages are those that no turn has had. They are already in the ledger. With
	// none, the turn carries on where the last one stopped.
	Messages []UserMessage
	// Dir is the folder to work in, and Root the top of its workspace.
	Dir, Root string
	// Box is for the Run functions of effects, and for nothing else.
	Box *sandbox.Sandbox
	// Masker hides secrets, and Hidden reports a file that no search may show.
	Masker *secret.Masker
	Hidden func(path string) bool
	// Enclosure returns the bounds for an agent's own process.
	Enclosure func() Enclosure
	// Brief tells of the turns before this one, or is "" if there were none.
	Brief func(context.Context) (string, error)
}

// An Enclosure is the makings of a sandbox with the bounds of the agent's commands.
type Enclosure struct {
	Spec sandbox.Spec
	// Proxy is not part of Spec yet. It is nil if nothing is confined.
	Proxy *egress.Proxy
	// Furnish, if set, adds what only the agent's own sandboxes get.
	Furnish func(sandbox.Spec) sandbox.Spec
	// Masker is the ledger's, and is to learn what the agent is handed.
	Masker *secret.Masker
}

// Open returns a sandbox, by a spec that was made from the enclosure's.
func (e Enclosure) Open(spec sandbox.Spec) *sandbox.Sandbox {
	if e.Furnish != nil {
		spec = e.Furnish(spec)
	}
	return sandbox.New(spec)
}

// A Host is all that a driver can do. Its methods are safe to call together,
// and an error from any of them ends the turn.
type Host interface {
	// Observer meters model calls, and stops them at a cap.
	model.Observer
	// Allowance is the money left under the cost cap, or 0 if there is no cap.
	Allowance() float64
	// Answered records a model's answer together with its receipt.
	Answered(ctx context.Context, r model.Response) error
	// Charge records a receipt that no answer came with, and events beside it.
	Charge(ctx context.Context, r model.Receipt, with ...store.Payload) error
	// Witness records, in one write, what an agent says or does by itself.
	Witness(ctx context.Context, sights ...Sight) error
	// Aftermath is the gate's, for what the agent's own process was refused.
	Aftermath() (note string, halt error)
	// Do takes an effect through the gate, and records what came of it.
	Do(ctx context.Context, e Effect) error
	// Steer moves the messages that are meant for the agent's next step to the
	// ledger, and reports whether there were any.
	Steer(ctx context.Context) (bool, error)
	// Aside returns the meter for the calls that a driver makes beside the agent's own.
	Aside(purpose string) Meter
	// Await returns once bell yields or a message waits, which it moves to the ledger.
	Await(ctx context.Context, bell <-chan struct{}) error
	// Printed shows listeners the output so far of a call that the agent runs by itself.
	Printed(callID, output string)
	// Record appends events to the ledger.
	Record(ctx context.Context, events ...store.Payload) error
	// Replay hands over the events after a seq, and returns the last one's.
	Replay(ctx context.Context, after int64, handle store.Handler) (int64, error)
	// Blob returns a blob that an event names.
	Blob(ctx context.Context, name string) ([]byte, error)
}

// SocketCall begins the id of a call that a process has made at Reeve's socket, which is
// no part of a model's conversation.
const SocketCall = "socket:"

// An Effect is a call that an agent wants to make.
type Effect struct {
	CallID, Tool string
	tool.Call
	// Claims, if there are any, are what the gate judges in place of Action. All must pass.
	Claims []Claim
	// Arguments are the call's as the agent gave them, if it gave any. Prepare, if set, makes the call from others.
	Arguments json.RawMessage
	Prepare   func(json.RawMessage) (tool.Call, error)
	// Veto, if set, refuses the effect unjudged. Doubt is a reason to ask a person even where the rules allow it.
	Veto  error
	Doubt string
	// Then, if set, follows Run and may amend its result. It may run commands.
	Then func(context.Context, *tool.Result)
	// Refused, if set, is told why the gate did not let the effect through.
	Refused func(why error)
	// Screen has the gate refuse what is denied outright, and ask about nothing.
	Screen bool
}

// A Claim is one of the actions of an effect that has several.
type Claim struct {
	// ID is the call id of any ask about it. An earlier answer under that id stands.
	ID, Summary string
	Action      rules.Action
	// Doubtful marks an action that the effect only may have. It must not be denied.
	Doubtful bool
}

// A Sight is something that an agent has said or done without the gate.
type Sight struct {
	// Said is a message, or else Effect, which is not run, has Begun, has a Result, or both.
	Said   *model.Message
	Effect Effect
	Begun  bool
	Result *tool.Result
}

// A Gate decides what an agent may do, and bounds it.
type Gate interface {
	// Admit returns nil to let an effect through, a *Halt to end the turn with
	// the effect still to come, or the refusal.
	Admit(ctx context.Context, r *Runner, e Effect) error
	// Sandbox returns a new sandbox: the agent's, or one for checks and set-up.
	Sandbox(ctx context.Context, r *Runner, forAgent bool) *sandbox.Sandbox
	// Elsewhere returns a new sandbox for checks that has a site in place of the
	// agent's files and caches, which it can't see.
	Elsewhere(ctx context.Context, r *Runner, site Site) *sandbox.Sandbox
	// Enclosure returns the makings of the agent's sandbox.
	Enclosure(ctx context.Context, r *Runner) Enclosure
	// Aftermath says what the commands just run were refused as they ran, and
	// returns a *Halt if that now waits for a person.
	Aftermath() (note string, halt error)
	// Idle is told that the agent begins to wait for something, and resume that it has ended.
	Idle() (resume func() error)
	// Hides returns a test for the files that a search must pass over.
	Hides() func(path string) bool
}

// A Site is a copy of the files that an agent works on.
type Site struct {
	// Root stands for the workspace, and Also for the repositories beside it.
	Root string
	Also []string
	// Borrowed are folders that it reads from, and Cache is for its build caches.
	Borrowed []string
	Cache    string
}

// A Listener follows a session as it runs. It gets one call at a time, each
// event once and in order, and must not call back into the session.
type Listener interface {
	Event(store.Event)
	Delta(model.Delta)
}
