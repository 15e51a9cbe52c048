package op

import (
	"cmp"
	"encoding/json"

	"reeve/internal/agent/gate"
	"reeve/internal/work/verify"
)

// A Watcher is who follows a run that was left to the workers. Unlike an option, it
// holds for that run alone.
type Watcher string

// The watchers.
const (
	// APerson answers asks, so they wait, whatever the session has chosen.
	APerson Watcher = "person"
	// AProgram does not, so they are refused unless the session has chosen otherwise.
	AProgram Watcher = "program"
)

// OnAskOf returns what becomes of a run's asks when its own process prompts nobody.
func OnAskOf(run verify.RunStarted) gate.OnAsk {
	var c choice
	_ = json.Unmarshal(run.Options, &c) // With none, the defaults hold.
	switch {
	case !run.Served, c.Watcher == AProgram:
		return cmp.Or(gate.OnAsk(c.OnAsk), gate.DenyOnAsk)
	case c.Watcher == APerson:
		return gate.WaitOnAsk
	}
	return cmp.Or(gate.OnAsk(c.OnAsk), gate.WaitOnAsk)
}
