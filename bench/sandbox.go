package main

import (
	"context"
	"fmt"
	"slices"
)

// sandboxCost measures what its sandbox adds to a step, for each agent that has
// one: the same steps are run with it and without, in turn.
func sandboxCost(ctx context.Context, l *lab) (section, error) {
	pairs := *l
	pairs.agents = nil
	s := section{}
	for _, a := range l.agents {
		if a.confinedCommand == nil {
			continue
		}
		confined := a
		confined.name, confined.command = a.name+"-confined", a.confinedCommand
		if err := l.settle(ctx, confined); err != nil {
			return s, err
		}
		if err := l.proveConfined(ctx, a, confined); err != nil {
			return s, err
		}
		pairs.agents, s.columns = append(pairs.agents, a, confined), append(s.columns, a.name)
	}
	progress("Running each agent %d times with its sandbox and without", l.stepRuns)
	outcomes, err := pairs.rounds(ctx, l.stepRuns, trial{steps: l.steps})
	if err != nil {
		return s, err
	}
	steps := medians("", "", outcomes, func(o outcome) float64 { return mean(gaps(o.visits)) })
	without, with := row{label: "A step with no sandbox", format: "%.1f ms"}, row{label: "A step in the sandbox", format: "%.1f ms"}
	added := row{label: fmt.Sprintf("Added, with its start-up spread over %d steps", l.steps), format: "%.1f ms"}
	for pair := range slices.Chunk(steps.values, 2) {
		without.values, with.values = append(without.values, pair[0]), append(with.values, pair[1])
		added.values = append(added.values, pair[1]-pair[0])
	}
	s.rows = []row{without, with, added}
	if len(s.columns) > 1 {
		s.targets = []target{added.against("The sandbox adds to a command at most a fifth of what Codex's adds", 1.0/5)}
	}
	return s, nil
}

// proveConfined fails unless a write to the agent's home works without the
// sandbox and not in it, so that no silent fallback is taken for a cheap sandbox.
func (l *lab) proveConfined(ctx context.Context, free, confined agent) error {
	for a, test := range map[*agent]string{&free: "", &confined: "! "} {
		a.precondition = test + `touch "$HOME/probe" 2>/dev/null && `
		if _, err := l.run(ctx, *a, trial{steps: 1}); err != nil {
			return fmt.Errorf("the sandbox is not as expected: %w", err)
		}
	}
	return nil
}
