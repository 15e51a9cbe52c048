package outbox

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"time"

	"reeve/internal/platform/hint"
	"reeve/internal/platform/store"
)

const (
	// maxAttempts, with waits that double from firstWait up to longestWait, lasts about half a day.
	maxAttempts            = 24
	firstWait, longestWait = time.Second, time.Hour
	// maxLanes bounds those that are offered at one look.
	maxLanes = 32
	// inFlight is how long a service may still be at work on a request whose answer has been lost.
	inFlight = 15 * time.Second
	cutShort = "it was being sent when Reeve was stopped"
)

// A Courier takes letters to one kind of service.
type Courier interface {
	// Send makes one attempt. After any error but a *Refusal, the letter may have arrived.
	Send(ctx context.Context, l Letter) (Receipt, error)
	// Find looks for a letter that may have arrived, or returns ErrNoLookUp.
	Find(ctx context.Context, l Letter) (_ Receipt, found bool, err error)
}

// ErrNoLookUp says that a service can't tell whether a letter has arrived.
var ErrNoLookUp = errors.New("the service has no way to look it up")

// A Refusal is an attempt that is known to have done nothing.
type Refusal struct {
	Err error
	// Passing is set if a later one may do better, and Wait is the least time until that.
	Passing bool
	Wait    time.Duration
	// Lapsed is set if the letter's cause has gone.
	Lapsed bool
}

func (r *Refusal) Error() string { return r.Err.Error() }
func (r *Refusal) Unwrap() error { return r.Err }

// Answered sorts the error that came with an HTTP status. After a server's own failure,
// nobody knows what it has done.
func Answered(status int, wait time.Duration, err error) error {
	switch {
	case wait > 0, status == 429, status == 408:
		return &Refusal{Err: err, Passing: true, Wait: wait}
	case status == 502, status == 504:
		// The server behind that gateway may still be at work.
		return err
	case status >= 500:
		return ownFailure{err}
	}
	return &Refusal{Err: err}
}

// An ownFailure is a server's word that it has ended an attempt, with any result.
type ownFailure struct{ error }

func (f ownFailure) Unwrap() error { return f.error }

// DueLanes returns the lanes whose first letter is to be tried.
func DueLanes(r store.Reader, now time.Time) ([]string, error) {
	return store.All(r, store.Column[string], `SELECT lane FROM outbox o WHERE tenant = $1 AND due > 0 AND due <= $2
		AND number = (SELECT min(number) FROM outbox WHERE tenant = $1 AND lane = o.lane AND due > 0) LIMIT $3 + 0`, now.UnixMicro(), maxLanes)
}

// Deliver tries a lane's letters in order, until one has to wait. The store must mask.
func Deliver(ctx context.Context, s *store.Store, lane string, couriers map[string]Courier) error {
	lease, err := s.Acquire(ctx, fmt.Sprintf("outbox %.8x", sha256.Sum256([]byte(lane))))
	if _, held := errors.AsType[*store.HeldError](err); held {
		return nil
	} else if err != nil {
		return err
	}
	defer lease.Release(ctx)
	for ctx.Err() == nil {
		l, err := store.Optional(store.One(s.Read(ctx), store.JSON[Letter], selectLetters+`AND lane = $2 AND due > 0 ORDER BY number LIMIT 1`, lane))
		if err != nil || l.ID == "" || l.Due.After(time.Now()) {
			return err
		}
		if err := (&round{Letter: l, lease: lease}).run(ctx, couriers[l.Courier]); err != nil {
			return err
		}
	}
	return nil
}

// A round is one look-up, if need be, and one attempt.
type round struct {
	Letter
	lease *store.Lease
}

func (r *round) run(ctx context.Context, c Courier) error {
	if r.Attempts++; c == nil {
		return r.end(ctx, Failed, fmt.Errorf("this version has no courier %q", r.Courier))
	}
	if r.InDoubt {
		receipt, found, err := c.Find(ctx, r.Letter)
		switch {
		case errors.Is(err, ErrNoLookUp):
			return r.end(ctx, Unknown, fmt.Errorf("%s, and %w", cmp.Or(r.Error, cutShort), err))
		case err != nil:
			return r.setback(ctx, err)
		case found:
			r.Receipt, r.InDoubt = receipt, false
			return r.end(ctx, Sent, nil)
		case time.Now().Before(r.Settles):
			r.Due = r.Settles
			return r.end(ctx, Pending, errors.New(cmp.Or(r.Error, cutShort)))
		}
	}
	r.InDoubt, r.Settles, r.Error = true, time.Now().Add(inFlight).UTC(), ""
	if wanted, err := r.record(ctx, r.save); !wanted || err != nil {
		return err
	}
	receipt, err := c.Send(ctx, r.Letter)
	if dial, ok := errors.AsType[*net.OpError](err); ok && dial.Op == "dial" {
		err = &Refusal{Err: err, Passing: true}
	}
	if _, refused := errors.AsType[*Refusal](err); refused || err == nil {
		r.Receipt, r.InDoubt = receipt, false
	}
	r.Settles = time.Time{}
	if _, over := errors.AsType[ownFailure](err); r.InDoubt && !over {
		r.Settles = time.Now().Add(inFlight).UTC()
	}
	if err != nil {
		return r.setback(ctx, err)
	}
	return r.end(ctx, Sent, nil)
}

func (r *round) setback(ctx context.Context, err error) error {
	refusal, refused := errors.AsType[*Refusal](err)
	if r.Lapsed = refused && refusal.Lapsed; r.Lapsed {
		return r.end(ctx, Dropped, err)
	}
	if refused && !refusal.Passing || r.Attempts >= maxAttempts {
		return r.end(ctx, Failed, err)
	}
	wait := min(firstWait<<(r.Attempts-1), longestWait)
	if wait += rand.N(wait / 4); refused {
		wait = max(wait, refusal.Wait)
	}
	r.Due = time.Now().Add(wait).UTC()
	return r.end(ctx, Pending, err)
}

func (r *round) end(ctx context.Context, state State, why error) error {
	if r.State, r.Error = state, ""; why != nil {
		r.Error = hint.Lines(why)
	}
	if state != Pending {
		r.Due = time.Time{}
	}
	_, err := r.record(ctx, r.announce)
	return err
}

// record leaves alone a letter that has been dropped meanwhile, unless it has arrived.
func (r *round) record(ctx context.Context, write func(*store.Tx) error) (wanted bool, err error) {
	err = r.lease.Write(ctx, func(tx *store.Tx) error {
		now, err := Find(tx.Reader, r.ID)
		if wanted = now.State == Pending; err != nil || !wanted && r.State != Sent {
			return err
		}
		return write(tx)
	})
	return wanted, err
}
