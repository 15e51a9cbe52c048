package api

import (
	"context"
	"net/http"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"reeve/internal/guard/access"
	"reeve/internal/op"
	"reeve/internal/platform/hint"
	"reeve/internal/platform/store"
)

const (
	// maxJSON has room for a prompt whose every byte takes six to escape.
	maxJSON = 8 * op.MaxPrompt
	maxRaw  = store.MaxBlob
	// Bodies over smallBody share maxBodiesHeld bytes, and wait bodyWait for room.
	smallBody, maxBodiesHeld, bodyWait = 64 << 10, 2 * maxRaw, 30 * time.Second
	// A client has bodyTimeout to send JSON, and rawTimeout to send a file.
	bodyTimeout, rawTimeout = time.Minute, 10 * time.Minute

	// A token may save up burstSeconds of its rate, and always minBurst requests.
	burstSeconds, minBurst          = 5, 20
	failuresPerSecond, failureBurst = 1, 100
	maxLimiters                     = 4096
)

// limiters keeps a rate for each of at most maxLimiters keys.
type limiters struct {
	mu  sync.Mutex
	all map[string]*rate.Limiter
}

func (l *limiters) allow(key string, perSecond, burst int) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	limiter := l.all[key]
	if limiter == nil || limiter.Limit() != rate.Limit(perSecond) {
		// Forgetting only ever lets more through.
		if l.all == nil || len(l.all) >= maxLimiters {
			l.all = map[string]*rate.Limiter{}
		}
		limiter = rate.NewLimiter(rate.Limit(perSecond), burst)
		l.all[key] = limiter
	}
	return limiter.Allow()
}

func (s *Server) checkRate(c access.Caller) error {
	limit := s.settings().RateLimit
	if limit <= 0 || s.rates.allow(c.Tenant+" "+c.Person+" "+c.Token, limit, max(burstSeconds*limit, minBurst)) {
		return nil
	}
	return hint.With(hint.TooMany.Refusef("%s has passed its rate of %d requests a second", c.Name, limit),
		"Wait and try again, or raise server.rate_limit in the settings.")
}

// holdBody bounds a request's body, and sets memory aside for it until release.
func (s *Server) holdBody(w http.ResponseWriter, r *http.Request, raw bool) (release func(), err error) {
	limit, timeout := int64(maxJSON), bodyTimeout
	if raw {
		limit, timeout = maxRaw, rawTimeout
	}
	size := r.ContentLength
	r.Body = http.MaxBytesReader(w, r.Body, limit)
	switch {
	case size > limit:
		return nil, errTooLarge(limit)
	case size < 0:
		size = limit
	case size <= smallBody:
		return func() {}, nil
	}
	ctx, cancel := context.WithTimeout(r.Context(), bodyWait)
	defer cancel()
	if s.bodies.Acquire(ctx, size) != nil {
		return nil, hint.With(hint.TooMany.Refusef("too many large requests are under way"), "Wait and try again.")
	}
	_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(timeout))
	return func() { s.bodies.Release(size) }, nil
}

func errTooLarge(limit int64) error {
	return hint.With(hint.TooLarge.Refusef("the body is larger than %d MiB", limit>>20), "Put large content in the workspace, and name it in the message.")
}
