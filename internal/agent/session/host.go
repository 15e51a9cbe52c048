package session

import (
	"context"
	"io"

	"reeve/internal/platform/model"
	"reeve/internal/platform/store"
)

// host is the Host of one turn.
type host struct {
	*Runner
	Meter
	gate   Gate
	intake Intake
	// streams mask the answer under way, whose pieces may split a secret.
	streams map[model.PartKind]io.WriteCloser
	pad     *pad
}

func (r *Runner) host(a Agent, p *pad) host {
	return host{r, Meter{Runner: r, Budget: a.Budget}, a.Gate, a.Intake, map[model.PartKind]io.WriteCloser{}, p}
}

func (h host) Streamed(d model.Delta) {
	if h.streams[d.Kind] == nil {
		h.streams[d.Kind] = h.masker.Writer(&deltaWriter{Runner: h.Runner, kind: d.Kind, pad: h.pad})
	}
	_, _ = io.WriteString(h.streams[d.Kind], d.Text)
}

// endAnswer ends the answer under way, and has record store what came of it.
func (h host) endAnswer(record func() error) error {
	for _, stream := range h.streams {
		_ = stream.Close()
	}
	clear(h.streams)
	return h.pad.settle(record)
}

func (h host) Failed(ctx context.Context, r model.Receipt) error {
	return h.endAnswer(func() error { return h.Charge(ctx, r) })
}

func (h host) Answered(ctx context.Context, r model.Response) error {
	message, err := sealed(r, h.masker)
	if err != nil {
		return err
	}
	return h.endAnswer(func() error { return h.Charge(ctx, r.Receipt, message) })
}

func (h host) Steer(ctx context.Context) (bool, error) {
	if waiting, err := CountInbox(h.Read(ctx), h.ID, Steer); err != nil || waiting == 0 {
		return false, err
	}
	t := intaker{Runner: h.Runner, intake: h.intake}
	return true, t.take(ctx, Steer, func(tx *store.Tx) error {
		// A turn that has been cancelled would never answer them.
		if err := ctx.Err(); err != nil {
			return err
		}
		_, err := t.deliver(tx, Steer)
		return err
	})
}

// A deltaWriter passes pieces of an unfinished answer to listeners alone.
type deltaWriter struct {
	*Runner
	kind model.PartKind
	pad  *pad
	at   int
}

func (w *deltaWriter) Write(p []byte) (int, error) {
	d := Delta{w.kind, string(p), w.at}
	w.at += len(p)
	w.pad.add(d)
	w.mu.Lock()
	defer w.mu.Unlock()
	w.stir()
	w.store.Signal(w.ID, d)
	w.listener.Delta(model.Delta{Kind: w.kind, Text: string(p)})
	return len(p), nil
}
