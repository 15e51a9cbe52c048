package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"

	"golang.org/x/sync/errgroup"

	"reeve/internal/platform/model/modeltest"
)

const (
	// window is how many steps, or bare requests, a run adds to one figure.
	window  = 50
	bareKey = "bare"
)

// A milestone is what is known about one step of the long runs.
type milestone struct {
	step    int
	request []byte
	// The times, in milliseconds, of Reeve's steps up to this one, and of a bare
	// client that sends its request, without and with encoding it.
	reeve, sending, encoding []float64
}

// longRun asks whether a late step costs more than an early one by no more than
// the cost of writing and sending its longer request.
func longRun(ctx context.Context, l *lab) (section, error) {
	if l.longSteps == 0 {
		return section{}, nil
	}
	early, late := &milestone{step: l.steps}, &milestone{step: l.longSteps}
	twin := l.agents[0]
	twin.name += "-twin"
	if err := l.settle(ctx, twin); err != nil {
		return section{}, err
	}
	progress("Running Reeve %d times with %d steps", l.stepRuns, l.longSteps)
	for range l.stepRuns {
		if err := takeTurns(ctx, l, twin, early, late); err != nil {
			return section{}, err
		}
		if err := errors.Join(early.timeBareClient(ctx, l.server), late.timeBareClient(ctx, l.server)); err != nil {
			return section{}, fmt.Errorf("the bare client: %w", err)
		}
	}
	growth := func(label, format string, from, to float64) row {
		return row{label, format, []float64{from, to, to - from}}
	}
	size := growth("The request", "%.0f KB", float64(len(early.request))/kilobyte, float64(len(late.request))/kilobyte)
	step := growth("Reeve's whole step", "%.2f ms", median(early.reeve), median(late.reeve))
	sending := growth("A bare client sends that request", "%.2f ms", median(early.sending), median(late.sending))
	encoding := growth("A bare client encodes and sends it", "%.2f ms", median(early.encoding), median(late.encoding))
	promise := fmt.Sprintf("From step %d to step %d, a step grows no more than encoding and sending its request does", early.step, late.step)
	return section{
		columns: []string{fmt.Sprint("Step ", early.step), fmt.Sprint("Step ", late.step), "Growth"},
		rows:    []row{size, step, sending, encoding},
		targets: []target{{promise, step.format, step.values[2], encoding.values[2]}},
	}, nil
}

// takeTurns runs Reeve to the late milestone and its twin to the early one. They
// make their last steps in turn, since the machine's speed drifts by more than
// the growth in the time that one run takes from one milestone to the other.
func takeTurns(ctx context.Context, l *lab, twin agent, early, late *milestone) error {
	group, ctx := errgroup.WithContext(ctx)
	steps := min(window, early.step)
	run := func(a agent, m *milestone, mine <-chan struct{}, theirs chan<- struct{}) error {
		o, err := l.run(ctx, a, trial{steps: m.step, observe: func(step int, r modeltest.Request) {
			if m.step-steps <= step && step <= m.step {
				m.request = r.Body
				theirs <- struct{}{}
				if step < m.step || m == early {
					await(ctx, mine)
				}
			}
		}})
		if err == nil {
			m.reeve = append(m.reeve, gaps(o.visits)[m.step-steps:]...)
		}
		return err
	}
	// There is room for every turn, so that handing one over never blocks.
	earlyTurn, lateTurn := make(chan struct{}, steps+1), make(chan struct{}, steps+1)
	group.Go(func() error { return run(twin, early, earlyTurn, lateTurn) })
	await(ctx, lateTurn)
	group.Go(func() error { return run(l.agents[0], late, lateTurn, earlyTurn) })
	return group.Wait()
}

func await(ctx context.Context, turn <-chan struct{}) {
	select {
	case <-turn:
	case <-ctx.Done():
	}
}

// bareRequest is a Responses request as typed values, which is the form that
// encoding/json writes fastest.
type bareRequest struct {
	Model        string          `json:"model"`
	Stream       bool            `json:"stream"`
	Instructions string          `json:"instructions"`
	Tools        json.RawMessage `json:"tools"`
	Input        []struct {
		Type      string `json:"type"`
		Role      string `json:"role,omitempty"`
		Content   string `json:"content,omitempty"`
		CallID    string `json:"call_id,omitempty"`
		Name      string `json:"name,omitempty"`
		Arguments string `json:"arguments,omitempty"`
		Output    string `json:"output,omitempty"`
	} `json:"input"`
}

func (m *milestone) timeBareClient(ctx context.Context, s *server) error {
	var decoded bareRequest
	if err := json.Unmarshal(m.request, &decoded); err != nil {
		return err
	}
	sending, err := timePosts(ctx, s, func() ([]byte, error) { return m.request, nil })
	if err != nil {
		return err
	}
	encoding, err := timePosts(ctx, s, func() ([]byte, error) { return json.Marshal(decoded) })
	m.sending, m.encoding = append(m.sending, sending...), append(m.encoding, encoding...)
	return err
}

// timePosts sends one request after another, on the clock that times a step.
func timePosts(ctx context.Context, s *server, body func() ([]byte, error)) ([]float64, error) {
	visits, err := s.record(bareKey, modeltest.Steps(modeltest.Reply{Text: finalAnswer}), func() error {
		for range window + 1 {
			data, err := body()
			if err != nil {
				return err
			}
			if err := post(ctx, s, data); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return gaps(visits), nil
}

func post(ctx context.Context, s *server, body []byte) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, s.baseURL()+"/responses", bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set("Authorization", "Bearer "+bareKey)
	response, err := s.Client().Do(request)
	if err != nil {
		return err
	}
	answer, err := io.ReadAll(io.LimitReader(response.Body, megabyte))
	if response.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s: %s", response.Status, answer)
	}
	return errors.Join(err, response.Body.Close())
}
