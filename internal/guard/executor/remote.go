package executor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"sync"

	"reeve/internal/guard/sandbox"
)

// maxUndone is how many paths TakeUndone names.
const maxUndone = 20

// A remote is a sandbox at an executor. It outlasts its visits: when the link drops, the commands that
// were running end in an error, and the next one makes a new link. None is ever started twice.
type remote struct {
	x    *Executor
	spec sandbox.Spec

	mu    sync.Mutex
	visit *visit

	noting sync.Mutex
	undone []string
}

func (r *remote) Start(ctx context.Context, o sandbox.Order) (sandbox.Running, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	// A link that has lain idle may be found dead only by using it.
	for tries := 0; ; tries++ {
		isNew := r.visit == nil
		err := r.ready(ctx, o.Bounds)
		if err == nil {
			break
		}
		// A clean copy has what its set-up made, which a new one would lack.
		if isNew || tries > 0 || ctx.Err() != nil || o.Bounds.Disposable {
			return nil, r.x.failure(err)
		}
	}
	running, err := r.visit.start(ctx, o)
	if err != nil {
		return nil, r.x.failure(err)
	}
	return running, nil
}

// ready leaves a visit whose files are in step, or none.
func (r *remote) ready(ctx context.Context, b sandbox.Bounds) (err error) {
	isNew := r.visit == nil
	if isNew {
		pool := digest(r.x.Workspace, fmt.Sprint(b.Disposable, r.x.bare))
		if r.visit, err = r.x.connect(ctx, r.spec, hello{Pool: pool, Proxy: r.spec.Proxy != nil && r.x.Confines(), Loopback: r.spec.Loopback}); err != nil {
			return err
		}
		r.visit.noteUndone = r.note
	}
	v := r.visit
	err = v.during(ctx, func() error { return v.lay(b) })
	if err == nil && isNew && !r.x.bare {
		v.work.Go(v.keepInStep)
		err = v.runFirst(ctx, b)
	}
	if err != nil {
		v.hangUp()
		r.visit = nil
		return cmp.Or(context.Cause(ctx), v.explain(err))
	}
	return nil
}

func (r *remote) current() (*visit, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.visit == nil {
		return nil, sandbox.ErrClosed
	}
	return r.visit, nil
}

func (r *remote) Dial(ctx context.Context, port int) (net.Conn, error) {
	v, err := r.current()
	if err != nil {
		return nil, err
	}
	return v.dial(ctx, port)
}

func (r *remote) Freeze() error {
	v, err := r.current()
	if err != nil {
		return nil //nolint:nilerr // Nothing runs.
	}
	if err := v.tell(request{Verb: verbFreeze}); err != nil {
		return err
	}
	v.frozen.Store(true)
	return v.exchange(false)
}

func (r *remote) Thaw() error {
	v, err := r.current()
	if err != nil {
		return nil //nolint:nilerr // Nothing runs.
	}
	if err := v.exchange(true); err != nil {
		return err
	}
	v.frozen.Store(false)
	return v.tell(request{Verb: verbThaw})
}

func (r *remote) note(paths []string) {
	r.noting.Lock()
	defer r.noting.Unlock()
	for _, path := range paths {
		if len(r.undone) < maxUndone && !slices.Contains(r.undone, path) {
			r.undone = append(r.undone, path)
		}
	}
}

func (r *remote) TakeUndone() (paths []string) {
	r.noting.Lock()
	defer r.noting.Unlock()
	paths, r.undone = r.undone, nil
	return paths
}

// Close brings back what the commands did last. A link that had dropped already was the fate of
// its commands, and is no error here.
func (r *remote) Close() (err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	v := r.visit
	if r.visit = nil; v == nil {
		return nil
	}
	defer v.hangUp()
	if v.link.Err() != nil {
		return nil
	}
	v.closing.Store(true)
	if err = v.tell(request{Verb: verbEnd}); err == nil {
		v.awaitCommands()
		err = v.exchange(false)
	}
	if err != nil {
		return r.x.failure(errors.Join(errors.New("the last changes to the files may not have come back"), err))
	}
	return nil
}
