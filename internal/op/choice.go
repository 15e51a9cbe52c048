package op

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"reeve/internal/agent/roster"
	"reeve/internal/platform/config"
	"reeve/internal/platform/store"
	"reeve/internal/work/verify"
)

// Configured is the event that sets a session's options for its runs to come.
type Configured struct {
	Options Options `json:"options"`
}

// Pinned is the event that fixes a session's agent, as that is at the time.
type Pinned struct {
	roster.Agent
}

func (Configured) EventType() string { return "session.configured" }
func (Pinned) EventType() string     { return "agent.pinned" }

// Verbatim keeps the checks as they were given.
func (Configured) Verbatim() {}

// A choice is the options of a run, as its start records them.
type choice struct {
	Options
	// Configured is the seq of the latest such event that they take account of.
	Configured int64   `json:"configured,omitempty"`
	Watcher    Watcher `json:"watcher,omitempty"`
	succession
	// lastCaps are those of the last run, under any that were set since.
	lastCaps CapOptions
}

// A succession says how far a piece of work has passed down its fallback agents.
type succession struct {
	// Line is those that the agents before named, and that are still to come.
	Line  []string `json:"line,omitempty"`
	Tried []string `json:"tried,omitempty"`
	// AttemptsBefore is what those have used. Each agent has attempts of its own.
	AttemptsBefore int `json:"attempts_before,omitempty"`
}

// chosen returns the options that a session's next run starts from. Caps, a schema and
// --allow-empty that were given for one piece of work carry over only to the same.
func chosen(r store.Reader, sessionID string, sameWork bool) (c choice, err error) {
	run, _, errRun := store.Last[verify.RunStarted](r, sessionID)
	set, seq, err := store.Last[Configured](r, sessionID)
	if err = errors.Join(errRun, err); err == nil && run.Options != nil {
		err = json.Unmarshal(run.Options, &c)
	}
	work, standing := c.Options, set.Options
	if seq > c.Configured {
		c.Options, c.Configured = standing, seq
		c.CapOptions = CapOptions{cmp.Or(standing.MaxTurns, work.MaxTurns), cmp.Or(standing.MaxCost, work.MaxCost), cmp.Or(standing.Timeout, work.Timeout)}
		c.AllowEmpty = c.AllowEmpty || work.AllowEmpty
	}
	if c.lastCaps = c.CapOptions; !sameWork {
		c.CapOptions, c.AllowEmpty, c.succession = standing.CapOptions, standing.AllowEmpty, succession{}
		c.OutputSchema = standing.OutputSchema
	}
	return c, err
}

// pinned returns a session's agent: the version that it began with, unless another
// agent is named.
func (n *Node) pinned(ctx context.Context, w site, sessionID, name string) (a roster.Agent, isNew bool, err error) {
	pin, seq, err := store.Last[Pinned](n.Store.Read(ctx), sessionID)
	if err != nil || seq > 0 && (name == "" || name == pin.Name || pin.Source != roster.Given && strings.EqualFold(name, pin.Name)) {
		return pin.Agent, false, err
	}
	a, err = n.resolveAgent(ctx, w, name)
	return a, true, err
}

// as returns the site with an agent's layer over its settings.
func (w site) as(a roster.Agent) site {
	s := &w.settings
	if a.Driver == config.BuiltinAgent {
		s.Model, s.FallbackModels = cmp.Or(a.Model, s.Model), orElse(a.FallbackModels, s.FallbackModels)
	}
	s.Permissions.Mode, s.Rules = cmp.Or(a.Permissions.Mode, s.Permissions.Mode), slices.Concat(s.Rules, a.Rules)
	s.Caps, s.Executor = a.Caps.Over(s.Caps), cmp.Or(a.Executor, s.Executor)
	return w
}
