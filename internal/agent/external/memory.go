package external

import (
	"strings"

	"reeve/internal/agent/ask"
	"reeve/internal/agent/session"
	"reeve/internal/platform/store"
)

// A memory is what the ledger, up to seq, says of the agent.
type memory struct {
	seq   int64
	agent string
	// talk is the agent's own session, if that has heard all that was said. lastPrompt
	// is the seq of the latest prompt to it.
	talk       string
	lastPrompt int64
	unheard    bool
	// charged is how much of its cost has receipts, and unpriced says that its last
	// prompt had none.
	charged  float64
	unpriced bool
	commands []Command
	// reminder is for the next prompt.
	reminder string
	// parked holds, by their fingerprints, the calls that were asked about and never made.
	parked map[string]ask.Question
}

func (m *memory) follow(sessionID string) store.Handler {
	if m.parked == nil {
		m.parked = map[string]ask.Question{}
	}
	unpark := func(callID string) { delete(m.parked, fingerprintIn(callID)) }
	return store.Each(
		store.On(func(t session.TurnStarted) {
			if m.unheard || t.Agent != m.agent {
				m.talk = ""
			}
			if t.Agent != m.agent {
				m.commands = nil
			}
			m.agent, m.unpriced = t.Agent, m.unpriced && t.Agent == m.agent
		}),
		store.On(func(said session.UserMessage) { m.unheard = m.unheard || said.Source != session.FromRewind }),
		// The agent's own session can't be made to forget.
		store.On(func(w session.Rewound) { m.unheard = m.unheard || w.Conversation }),
		store.Try(func(e store.Event, p Prompted) error {
			m.reminder = ""
			if m.talk, m.lastPrompt, m.unheard = p.AgentSession, e.Seq, p.For != sessionID; p.Origin == New {
				m.charged = 0
			}
			return nil
		}),
		store.On(func(u Metered) {
			if u.TotalUSD > 0 {
				m.charged = u.TotalUSD
			}
			m.unpriced = u.Unpriced || m.unpriced && u.TotalUSD == 0
		}),
		store.On(func(g Governed) { m.reminder = g.Reminder() }),
		store.On(func(o Offered) { m.commands = o.Commands }),
		store.On(func(o ask.Opened) {
			if mark := fingerprintIn(o.CallID); mark != "" {
				id, _, _ := strings.Cut(o.CallID, "/")
				m.parked[mark] = ask.Question{CallID: id, Tool: o.Tool, Summary: o.Summary}
			}
		}),
		store.On(func(a ask.Settled) {
			if a.Decision == ask.Withdrawn {
				unpark(a.CallID)
			}
		}),
		store.On(func(t session.ToolStarted) { unpark(t.CallID) }),
		store.On(func(t session.ToolFinished) { unpark(t.CallID) }),
	)
}
