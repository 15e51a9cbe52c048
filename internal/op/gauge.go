package op

import (
	"context"
	"errors"

	"reeve/internal/agent/builtin"
	"reeve/internal/agent/external"
	"reeve/internal/agent/session"
	"reeve/internal/agent/tool"
	"reeve/internal/guard/access"
	"reeve/internal/platform/config"
	"reeve/internal/platform/store"
)

// maxReceipts is how many of the latest receipts are searched for one of the agent's own.
const maxReceipts = 50

func gaugeOps() []Operation { return []Operation{GaugeSession(), ReadDraft(), ListSlashCommands()} }

// A Gauge says how far a session has come.
type Gauge struct {
	Todos   []tool.Todo `json:"todos"`
	Context ContextUse  `json:"context"`
	Sandbox string      `json:"sandbox,omitempty" doc:"the level that its latest turn ran at"`
}

// ContextUse is how full an agent's context is.
type ContextUse struct {
	Used      int  `json:"used,omitempty" doc:"in tokens; absent if unknown"`
	Window    int  `json:"window,omitempty" doc:"how many a request may hold, beside the room for its answer; absent if unknown"`
	Estimated bool `json:"estimated,omitempty"`
}

// GaugeSession costs the same few lookups, however long the session is.
func GaugeSession() Op[SessionID, Gauge] {
	return define((*Node).gaugeSession, Spec{
		Name: "session progress", Summary: "Show a session's to-dos, and how full its context is", Route: "GET /v1/sessions/{id}/progress", Scope: access.Read,
	})
}

func (n *Node) gaugeSession(ctx context.Context, in SessionID) (g Gauge, err error) {
	r := n.Store.Read(ctx)
	s, err := session.Find(r, in.ID)
	if err != nil {
		return g, err
	}
	plan, _, errPlan := session.LastKept[session.TodosChanged](r, s.ID)
	turn, _, errTurn := store.Last[session.TurnStarted](r, s.ID)
	g = Gauge{Todos: plan.Todos, Sandbox: turn.Sandbox}
	g.Context, err = contextUse(r, s.ID, turn)
	return g, errors.Join(errPlan, errTurn, err)
}

// contextUse goes by what an ACP agent reports, or else by the last call of Reeve's own.
func contextUse(r store.Reader, id string, turn session.TurnStarted) (use ContextUse, err error) {
	pin, pinned, errPin := store.Last[Pinned](r, id)
	if pin.Driver != config.BuiltinAgent {
		metered, seq, err := store.Last[external.Metered](r, id)
		if seq > pinned {
			use = ContextUse{Used: metered.Used, Window: metered.Size}
		}
		return use, errors.Join(errPin, err)
	}
	isOwn := func(c session.ModelCalled) bool { return c.Purpose == "" && c.Error == "" }
	call, called, errCall := store.LastThat(r, id, maxReceipts, isOwn)
	compaction, compacted, err := store.Last[builtin.Compacted](r, id)
	pruning, pruned, errPruning := store.Last[builtin.Pruned](r, id)
	if pruned > compacted {
		compacted, compaction.TokensAfter = pruned, pruning.TokensAfter
	}
	if use = (ContextUse{call.InputTokens + call.OutputTokens, turn.Window, call.Estimated}); compacted > called {
		use.Used, use.Estimated = compaction.TokensAfter, true
	}
	// The window is not that of a model which stood in for another.
	if called > 0 && call.Model != turn.Model {
		use.Window = 0
	}
	return use, errors.Join(errPin, errCall, errPruning, err)
}

// Drafted is the answer that follows a session's events.
type Drafted struct {
	Seq   int64          `json:"seq" doc:"that of the latest event before it"`
	Draft *session.Draft `json:"draft,omitempty" doc:"absent unless this server is being given an answer"`
}

// ReadDraft lets one who starts to listen in mid-answer have it from its start.
func ReadDraft() Op[SessionID, Drafted] {
	read := func(n *Node, ctx context.Context, in SessionID) (d Drafted, err error) {
		s, err := session.Find(n.Store.Read(ctx), in.ID)
		if err == nil {
			d.Draft, d.Seq, err = n.drafts.Read(n.Store.Read(ctx), s.ID)
		}
		return d, err
	}
	return define(read, Spec{
		Name: "session draft", Summary: "Show the answer that a server's agent is writing", Route: "GET /v1/sessions/{id}/draft", Scope: access.Read,
	})
}
