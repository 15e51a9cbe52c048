package executor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"reeve/internal/guard/sandbox"
	"reeve/internal/platform/config"
	"reeve/internal/platform/hint"
	"reeve/internal/platform/mux"
	"reeve/internal/platform/text"
)

// A visit is one link to an outpost, and all that is done over it.
type visit struct {
	x       *Executor
	spec    sandbox.Spec
	recipe  recipe
	carrier *carrier
	link    *mux.Link
	far     far
	// work is all that the visit has started. outputs are the parts that deliver what programs print.
	work, outputs sync.WaitGroup
	noteUndone    func([]string)

	lastID          atomic.Int64
	running         atomic.Int64
	frozen, closing atomic.Bool

	files
	listeners
}

func (x *Executor) connect(ctx context.Context, spec sandbox.Spec, h hello) (_ *visit, err error) {
	v := &visit{x: x, spec: spec, noteUndone: func([]string) {}}
	h.Identity, h.Level = x.identity(), sandbox.None
	if err = x.noteUse(); err != nil {
		return nil, err
	}
	if x.Kind == config.SSH {
		if v.carrier, err = x.redialSSH(ctx); x.Confines() && h.Sweep == nil {
			h.Level = sandbox.Level(cmp.Or(x.level, x.Executor.Level))
		}
	} else if v.recipe, err = x.recipe(ctx); err == nil {
		v.carrier, err = x.runContainer(ctx, v.recipe)
	}
	if err == nil {
		linked := make(chan struct{})
		v.link = mux.New(mux.Near, v.carrier.r, v.carrier.to, v.carrier.cut, func(s *mux.Stream) {
			<-linked
			v.serve(s)
		})
		close(linked)
		if err = v.during(ctx, func() error { return v.greet(h) }); err != nil {
			v.hangUp()
			err = v.explain(err)
		}
	}
	if err != nil && h.Pool == "" {
		return nil, x.failure(err)
	} else if err != nil {
		return nil, err
	}
	return v, nil
}

func (v *visit) greet(h hello) error {
	s, r, err := ask(v.link, request{Verb: verbHello, Hello: &h})
	if err != nil {
		return err
	}
	s.Close()
	if r.Far == nil || !filepath.IsAbs(r.Far.Program) || h.Pool != "" && !filepath.IsAbs(r.Far.Files) {
		return errors.New("the outpost did not say where it is")
	}
	v.far = *r.Far
	for _, words := range []*string{&v.far.System, (*string)(&v.far.Support.Level), &v.far.Support.Weaker, &v.far.Support.Fix} {
		*words = text.Shorten(text.Line(*words), maxSaid)
	}
	if h.Level != sandbox.None && v.far.Support.Level == sandbox.None {
		return hint.With(fmt.Errorf("%s has no sandbox", v.x.Host), "%s Or set executors.%s.level to none, and commands are asked about.", v.far.Support.Fix, v.x.Title)
	}
	return nil
}

// during runs f, and ends the link if ctx does and f does not soon.
func (v *visit) during(ctx context.Context, f func() error) error {
	finished := make(chan struct{})
	defer close(finished)
	defer context.AfterFunc(ctx, func() {
		select {
		case <-finished:
		case <-time.After(2 * time.Second):
			v.link.Fail(context.Cause(ctx))
		}
	})()
	return f()
}

// tell asks for something that takes no time. An outpost that gives no answer is given up.
func (v *visit) tell(q request) error {
	defer time.AfterFunc(patience, func() { v.link.Fail(fmt.Errorf("it gave no answer for %v", patience)) }).Stop()
	s, r, err := ask(v.link, q)
	if err != nil {
		return err
	}
	s.Close()
	for _, path := range r.Undone[:min(len(r.Undone), maxUndone)] {
		v.noteUndone([]string{v.inward().of(text.Shorten(path, maxSaid))})
	}
	return nil
}

// explain adds what ssh or the engine said of a link that broke.
func (v *visit) explain(err error) error {
	if words := v.carrier.complaints.or(nil); words != nil && hint.Of(err) == "" {
		return fmt.Errorf("%w (%w)", err, words)
	}
	return err
}

// awaitCommands lets the last of what programs have printed arrive, unless nobody takes it.
func (v *visit) awaitCommands() {
	delivered := make(chan struct{})
	v.work.Go(func() {
		defer close(delivered)
		v.outputs.Wait()
	})
	select {
	case <-delivered:
	case <-time.After(patience / 6):
	}
}

// hangUp ends the link, and waits until nothing is left of the visit.
func (v *visit) hangUp() {
	v.link.Close()
	v.work.Wait()
	v.carrier.leave()
}
