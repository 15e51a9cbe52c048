package modeltest

import (
	"context"

	"reeve/internal/platform/model"
)

// A Recorder is a model.Observer that keeps what it is told about one call.
type Recorder struct {
	Estimates, Failures []model.Receipt
	// Text and Thinking are what the latest attempt has streamed.
	Text, Thinking string
}

// Attempting implements model.Observer.
func (r *Recorder) Attempting(_ context.Context, q model.Quote) (float64, error) {
	r.Estimates = append(r.Estimates, q.Estimate)
	r.Text, r.Thinking = "", ""
	return 0, nil
}

// Streamed implements model.Observer.
func (r *Recorder) Streamed(d model.Delta) {
	if d.Kind == model.ThinkingPart {
		r.Thinking += d.Text
	} else {
		r.Text += d.Text
	}
}

// Failed implements model.Observer. Like a ledger, it needs a live context.
func (r *Recorder) Failed(ctx context.Context, receipt model.Receipt) error {
	if ctx.Err() == nil {
		r.Failures = append(r.Failures, receipt)
	}
	return ctx.Err()
}
