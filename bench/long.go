package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"

	"reeve/internal/platform/model/modeltest"
)

// window is how many steps, or bare requests, stand behind one figure.
const window = 50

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
	progress("Running Reeve %d times with %d steps", l.stepRuns, l.longSteps)
	for range l.stepRuns {
		if err := passMilestones(ctx, l, early, late); err != nil {
			return section{}, err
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

// passMilestones makes one long run, and adds its times to each milestone.
func passMilestones(ctx context.Context, l *lab, milestones ...*milestone) error {
	o, err := l.run(ctx, l.agents[0], trial{steps: l.longSteps, observe: func(step int, r modeltest.Request) {
		for _, m := range milestones {
			if m.step == step {
				m.request = r.Body
			}
		}
	}})
	if err != nil {
		return err
	}
	for _, m := range milestones {
		m.reeve = append(m.reeve, gaps(o.visits)[max(m.step-window, 0):m.step]...)
		if err := m.timeBareClient(ctx, l.server); err != nil {
			return fmt.Errorf("the bare client: %w", err)
		}
	}
	return nil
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
	visits, err := s.record(modeltest.Steps(modeltest.Reply{Text: finalAnswer}), func() error {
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
	request.Header.Set("Authorization", "Bearer dummy")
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
