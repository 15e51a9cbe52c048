package main

import (
	"context"
	"fmt"
	"slices"
)

const (
	kilobyte = 1000
	megabyte = 1000 * kilobyte

	firstRequestLimit = 8 * kilobyte
)

// sideBySide compares Reeve with its peers.
func sideBySide(ctx context.Context, l *lab) (section, error) {
	var answers, steps, answersWeighed, stepsWeighed [][]outcome
	for _, series := range []struct {
		into  *[][]outcome
		runs  int
		trial trial
	}{
		{&answers, l.runs, trial{}},
		{&steps, l.stepRuns, trial{steps: l.steps}},
		{&answersWeighed, l.stepRuns, trial{weigh: true}},
		{&stepsWeighed, 1, trial{steps: l.steps, weigh: true}},
	} {
		progress("Running each agent %d times with %d steps", series.runs, series.trial.steps)
		var err error
		if *series.into, err = l.rounds(ctx, series.runs, series.trial); err != nil {
			return section{}, err
		}
	}
	peak := func(o outcome) float64 { return float64(o.peakBytes) / megabyte }
	elapsed := medians(fmt.Sprintf("One-answer run, median of %d", l.runs), "%.0f ms", answers,
		func(o outcome) float64 { return milliseconds(o.elapsed) })
	step := medians(fmt.Sprintf("Time per step over %d steps, median of %d", l.steps, l.stepRuns), "%.1f ms", steps,
		func(o outcome) float64 { return mean(gaps(o.visits)) })
	memory := medians("Peak memory, one answer", "%.0f MB", answersWeighed, peak)
	stepMemory := medians(fmt.Sprintf("Peak memory, %d steps", l.steps), "%.0f MB", stepsWeighed, peak)
	request := medians("First request", "%.1f KB", answers,
		func(o outcome) float64 { return float64(o.visits[0].size) / kilobyte })

	s := section{rows: []row{elapsed, step, memory, stepMemory, request}}
	for _, a := range l.agents {
		s.columns = append(s.columns, a.name)
	}
	if len(l.peers) > 0 {
		s.targets = []target{
			elapsed.against("A one-answer run takes at most a fifth of the fastest peer's time", 1.0/5),
			memory.against("A one-answer run takes at most half of the leanest peer's memory", 1.0/2),
			step.against("A step costs no more than in any peer", 1),
		}
	}
	s.targets = append(s.targets,
		target{"The first request is at most 8 KB", "%.2f KB", request.values[0], firstRequestLimit / kilobyte})
	return s, nil
}

// medians makes a row with each agent's median of a figure.
func medians(label, format string, byAgent [][]outcome, figure func(outcome) float64) row {
	r := row{label: label, format: format}
	for _, outcomes := range byAgent {
		var figures []float64
		for _, o := range outcomes {
			figures = append(figures, figure(o))
		}
		r.values = append(r.values, median(figures))
	}
	return r
}

// against holds Reeve, the row's first value, to a share of the best peer's.
func (r row) against(promise string, share float64) target {
	return target{promise, r.format, r.values[0], slices.Min(r.values[1:]) * share}
}

func median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

func mean(values []float64) (sum float64) {
	for _, v := range values {
		sum += v
	}
	return sum / float64(len(values))
}
