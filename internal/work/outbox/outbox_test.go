package outbox_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"reeve/internal/platform/store"
	"reeve/internal/work/outbox"
)

// A service fails its first attempts, and may carry the very first out all the same, late.
type service struct {
	failure   error
	failures  int
	takes     time.Duration
	noLookUp  bool
	attempts  int
	arrivesAt time.Time
}

func (s *service) Send(context.Context, outbox.Letter) (outbox.Receipt, error) {
	if s.attempts++; s.attempts == 1 && s.takes > 0 {
		s.arrivesAt = time.Now().Add(s.takes)
	}
	if s.attempts <= s.failures {
		return outbox.Receipt{}, s.failure
	}
	return outbox.Receipt{ID: "made"}, nil
}

func (s *service) Find(context.Context, outbox.Letter) (outbox.Receipt, bool, error) {
	if s.noLookUp {
		return outbox.Receipt{}, false, outbox.ErrNoLookUp
	}
	return outbox.Receipt{ID: "found"}, !s.arrivesAt.IsZero() && time.Now().After(s.arrivesAt), nil
}

func TestALetterIsSentAgainOnlyIfItCannotHaveArrived(t *testing.T) {
	why := errors.New("no")
	for name, c := range map[string]struct {
		service
		want  string
		least time.Duration
	}{
		"a gateway gives up on a slow server": {service{failure: outbox.Answered(504, 0, why), failures: 1, takes: 10 * time.Second}, "sent found 1", 10 * time.Second},
		"no answer, and nothing made":         {service{failure: why, failures: 1}, "sent made 2", 15 * time.Second},
		"no answer, and no look-up":           {service{failure: why, failures: 1, noLookUp: true}, "unknown  1", 0},
		"a rate limit":                        {service{failure: outbox.Answered(429, time.Hour, why), failures: 1, noLookUp: true}, "sent made 2", time.Hour},
		"a refusal":                           {service{failure: outbox.Answered(403, 0, why), failures: 1}, "failed  1", 0},
		"a service that stays down":           {service{failure: outbox.Answered(503, 0, why), failures: 100}, "failed  24", 11 * time.Hour},
	} {
		synctest.Test(t, func(t *testing.T) {
			s, err := store.Open(t.Context(), t.TempDir())
			if err != nil {
				t.Fatal(err)
			}
			defer func() { _ = s.Close() }()
			var l outbox.Letter
			began := time.Now()
			err = s.Write(t.Context(), func(tx *store.Tx) (err error) {
				l, err = outbox.Put(tx, outbox.Letter{Key: "k", Lane: "l", Courier: "c"}, "words")
				return err
			})
			for err == nil && l.State == outbox.Pending {
				time.Sleep(time.Until(l.Due))
				if err = outbox.Deliver(t.Context(), s, "l", map[string]outbox.Courier{"c": &c.service}); err == nil {
					l, err = outbox.Find(s.Read(t.Context()), l.ID)
				}
			}
			if got := fmt.Sprintf("%s %s %d", l.State, l.Receipt.ID, c.attempts); err != nil || got != c.want || time.Since(began) < c.least {
				t.Errorf("%s: %q after %s, want %q: %v", name, got, time.Since(began), c.want, err)
			}
		})
	}
}
