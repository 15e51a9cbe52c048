package external

import (
	"slices"
	"sync"
	"time"
)

// The bounds of a Pool.
const (
	maxKept = 8
	maxIdle = 5 * time.Minute
)

// A Pool keeps agents' processes between turns, frozen. Its zero value is ready.
type Pool struct {
	mu     sync.Mutex
	kept   []*keeping // the oldest first
	closed bool
	ending sync.WaitGroup
}

type keeping struct {
	*process
	session string
	// terms are all that must be the same for the process to serve another turn.
	terms string
	// grace is how long it gets to end by itself.
	grace time.Duration
	idle  *time.Timer
}

// take returns a session's process, thawed, or nil if there is none on those terms.
func (pool *Pool) take(session, terms string) *process {
	k := pool.remove(func(k *keeping) bool { return k.session == session })
	if k == nil {
		return nil
	}
	defer pool.ending.Done()
	switch {
	case k.isGone() || k.cell.Thaw() != nil:
		k.closeAfter(0)
	case k.terms != terms:
		k.close()
	default:
		return k.process
	}
	return nil
}

// put keeps a process, or ends one that can't be kept from changing files. If its files
// are to be checked, it is never woken just to end: it could change them after the check.
func (pool *Pool) put(p *process, session, terms string, checked bool) {
	if p.isGone() || p.cell.Freeze() != nil {
		p.closeAfter(0)
		return
	}
	k := &keeping{process: p, session: session, terms: terms}
	if !checked {
		k.grace = p.patience.Close
	}
	pool.mu.Lock()
	k.idle = time.AfterFunc(maxIdle, func() { pool.evict(k) })
	pool.kept = append(pool.kept, k)
	oldest, crowded := pool.kept[0], pool.closed || len(pool.kept) > maxKept
	pool.mu.Unlock()
	if crowded {
		pool.evict(oldest)
	}
}

// remove hands a process over. Close waits until the caller is done with ending.
func (pool *Pool) remove(matches func(*keeping) bool) *keeping {
	pool.mu.Lock()
	defer pool.mu.Unlock()
	i := slices.IndexFunc(pool.kept, matches)
	if i < 0 {
		return nil
	}
	k := pool.kept[i]
	k.idle.Stop()
	pool.kept = slices.Delete(pool.kept, i, i+1)
	pool.ending.Add(1)
	return k
}

func (pool *Pool) evict(k *keeping) {
	if pool.remove(func(other *keeping) bool { return other == k }) != nil {
		defer pool.ending.Done()
		if k.grace > 0 && k.cell.Thaw() != nil {
			k.grace = 0
		}
		k.closeAfter(k.grace)
	}
}

// Close ends every process, and keeps none from then on.
func (pool *Pool) Close() {
	pool.mu.Lock()
	pool.closed = true
	kept := slices.Clone(pool.kept)
	pool.mu.Unlock()
	var all sync.WaitGroup
	for _, k := range kept {
		all.Go(func() { pool.evict(k) })
	}
	all.Wait()
	pool.ending.Wait()
}
