package session

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"sync"
	"sync/atomic"
	"time"

	"reeve/internal/guard/sandbox"
	"reeve/internal/guard/secret"
	"reeve/internal/platform/hint"
	"reeve/internal/platform/model"
	"reeve/internal/platform/store"
)

// A Runner holds a session's lease, and is the only way to run its turns.
type Runner struct {
	ID string
	// Recovered is zero unless the last holder died.
	Recovered Recovered

	store  *store.Store
	lease  *store.Lease
	masker *secret.Masker
	box    *sandbox.Sandbox // the agent's, from its first turn on

	taken  time.Time
	active atomic.Int64 // how long after that it last did anything

	mu       sync.Mutex // orders writes with what the listener hears
	listener Listener
	heard    int64
}

// Take leases a session, which need not exist yet, and sets right whatever its
// last holder left unfinished. All that it records or shows is masked. The
// listener may be nil.
func Take(ctx context.Context, s *store.Store, id string, masker *secret.Masker, listener Listener) (*Runner, error) {
	s = s.Masking(masker)
	lease, err := s.Acquire(ctx, id)
	if _, held := errors.AsType[*store.HeldError](err); held {
		return nil, hint.With(hint.Conflict.Mark(fmt.Errorf("session %s is %w", id, err)), "Wait for it to end, or stop that process.")
	}
	if err != nil {
		return nil, err
	}
	if listener == nil {
		listener = nobody{}
	}
	r := &Runner{ID: id, store: s, lease: lease, masker: masker, listener: listener, taken: time.Now()}
	if r.heard, err = r.Read(ctx).Head(id); err == nil {
		err = r.recover(ctx)
	}
	if err != nil {
		lease.Release(ctx)
		return nil, err
	}
	return r, nil
}

// Release ends the session's commands and gives up its lease.
func (r *Runner) Release(ctx context.Context) error {
	defer r.lease.Release(ctx)
	return r.EndJobs()
}

// EndJobs ends whatever the agent has left running.
func (r *Runner) EndJobs() error {
	if r.box == nil {
		return nil
	}
	return r.box.Close()
}

// Dismiss is EndJobs for an agent that gives way to another, with other bounds.
func (r *Runner) Dismiss() error {
	defer func() { r.box = nil }()
	return r.EndJobs()
}

// Mask replaces the secrets in a text.
func (r *Runner) Mask(text string) string { return r.masker.Mask(text) }

// MaskKnown replaces only those that Reeve was given, and nothing that merely looks like one.
func (r *Runner) MaskKnown(text string) string { return r.masker.MaskKnown(text) }

// Secrets yields the places in a text that Mask would replace.
func (r *Runner) Secrets(text string) iter.Seq[secret.Span] { return r.masker.Find(text) }

// Read returns a reader of the store.
func (r *Runner) Read(ctx context.Context) store.Reader { return r.store.Read(ctx) }

// Record appends events to the ledger.
func (r *Runner) Record(ctx context.Context, events ...store.Payload) error {
	return r.Write(ctx, func(tx *store.Tx) error { return tx.Append(r.ID, events...) })
}

// Replay hands over the events after a seq, and returns the last one's.
func (r *Runner) Replay(ctx context.Context, after int64, handle store.Handler) (int64, error) {
	return r.Read(ctx).Replay(r.ID, after, handle)
}

// Blob returns a blob that an event names.
func (r *Runner) Blob(ctx context.Context, name string) ([]byte, error) {
	return r.Read(ctx).Blob(name)
}

// Write runs a transaction under the lease. Once that is on disk, the listener
// hears of the events that it appended.
func (r *Runner) Write(ctx context.Context, change func(*store.Tx) error) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	var events []store.Event
	err := r.lease.Write(ctx, func(tx *store.Tx) error {
		if err := change(tx); err != nil {
			return err
		}
		events = tx.Appended()
		update := digest(tx, r.ID)
		for _, e := range events {
			if err := update(e); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	r.stir()
	return r.announce(ctx, events)
}

type nobody struct{}

func (nobody) Event(store.Event) {}
func (nobody) Delta(model.Delta) {}

func (r *Runner) announce(ctx context.Context, events []store.Event) (err error) {
	// Another process has appended meanwhile, for one by answering an ask.
	if len(events) > 0 && events[0].Seq != r.heard+1 {
		r.heard, err = r.Replay(ctx, r.heard, func(e store.Event) error {
			r.listener.Event(e)
			return nil
		})
		return err
	}
	for _, e := range events {
		r.listener.Event(e)
		r.heard = e.Seq
	}
	return nil
}
