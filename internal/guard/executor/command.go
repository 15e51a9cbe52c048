package executor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"reeve/internal/guard/sandbox"
	"reeve/internal/platform/fspath"
	"reeve/internal/platform/mux"
	"reeve/internal/platform/replica"
	"reeve/internal/platform/text"
)

// batchSize is the most of a program's messages that pass with one exchange of files.
const batchSize = 1 << 20

// A command is one that the outpost has started.
type command struct {
	v      *visit
	id     int
	stream *mux.Stream

	mu              sync.Mutex
	ended, released bool
}

func (v *visit) start(ctx context.Context, o sandbox.Order) (*command, error) {
	outward := v.outward()
	q := &start{
		Script: []byte(outward.of(o.Script)), Dir: []byte(outward.of(fspath.Real(o.Dir))), Input: o.Input, Stdout: o.Stdout != nil,
		Outside: o.Outside, Bounds: v.farBounds(o.Bounds),
	}
	q.Set, q.Env, q.Path = v.environment(o.Bounds)
	c := &command{v: v, id: int(v.lastID.Add(1))}
	var input, output *mux.Stream
	err := v.during(ctx, func() (err error) {
		c.stream, _, err = ask(v.link, request{Verb: verbStart, ID: c.id, Start: q})
		if err == nil && o.Stdin != nil {
			input, _, err = ask(v.link, request{Verb: verbInput, ID: c.id})
		}
		if err == nil && o.Stdout != nil {
			output, _, err = ask(v.link, request{Verb: verbOutput, ID: c.id})
		}
		return err
	})
	if err != nil && v.link.Err() != nil {
		return nil, v.lost()
	} else if err != nil {
		return nil, errors.New(v.inward().of(err.Error()))
	}
	v.running.Add(1)
	v.work.Go(func() { c.follow(o) })
	if input != nil {
		v.work.Go(func() { c.feed(o.Stdin, input, o.Stdout != nil) })
	}
	if output != nil {
		v.outputs.Add(1)
		v.work.Go(func() {
			defer v.outputs.Done()
			c.deliver(output, o.Stdout)
		})
	}
	return c, nil
}

// lost is the fate of a command whose link has ended.
func (v *visit) lost() error {
	if v.closing.Load() {
		return sandbox.ErrClosed
	}
	return fmt.Errorf("the link to the executor %s dropped: %w. The command is not run again: it may have done all, part or none of its work, "+
		"and its last changes to the files are lost", v.x.Title, v.explain(v.link.Err()))
}

// environment parts the commands' variables. What this process merely inherited describes this machine, and stays here.
func (v *visit) environment(b sandbox.Bounds) (set, env, path []string) {
	outward := v.outward()
	for _, entry := range v.recipe.set {
		set = append(set, strings.ReplaceAll(entry, workspaceVariable, outward.of(fspath.Real(b.Checkout))))
	}
	for _, name := range slices.Sorted(maps.Keys(v.x.Set)) {
		set = append(set, name+"="+v.x.Set[name])
	}
	for _, entry := range v.spec.Env {
		switch name, value, _ := strings.Cut(entry, "="); {
		case name == "PATH":
			for _, dir := range filepath.SplitList(outward.of(value)) {
				if fspath.Within(dir, v.far.Files) {
					path = append(path, dir)
				}
			}
		case !slices.Contains(v.x.Inherited, entry), slices.Contains(v.spec.Carried, name), slices.Contains(v.x.Env, name):
			env = append(env, outward.of(entry))
		}
	}
	return set, env, path
}

// follow passes on the command's output, and its end once the files are as it left them.
func (c *command) follow(o sandbox.Order) {
	defer c.stream.Close()
	words, ended := translator{glossary: c.v.inward()}, false
	end := func(e sandbox.Ending, err error) {
		_, _ = o.Output.Write(words.next(nil, true)) // A filter that fails passes nothing on.
		c.v.running.Add(-1)
		ended = true
		o.Ended(e, err)
	}
	for {
		n, err := mux.Receive[news](c.stream)
		if err != nil {
			if !ended {
				c.v.link.Fail(err)
				end(sandbox.Ending{Code: -1}, c.v.lost())
			}
			return
		}
		_, _ = o.Output.Write(words.next(n.Output, false))
		if n.Ending == nil || ended {
			continue
		}
		_, _ = o.Output.Write(words.next(nil, true))
		end(c.settle(n, o.Output))
		c.mu.Lock()
		c.ended = true
		released := c.released
		if c.mu.Unlock(); released {
			return
		}
	}
}

func (c *command) settle(n news, output io.Writer) (sandbox.Ending, error) {
	v, inward := c.v, c.v.inward()
	if v.closing.Load() && n.Error != "" {
		return sandbox.Ending{Code: -1}, sandbox.ErrClosed
	} else if v.exchange(false) != nil {
		return sandbox.Ending{Code: -1}, v.lost()
	}
	untold := v.takeUntold()
	for _, path := range untold.Conflicts {
		_, _ = fmt.Fprintf(output, "\nreeve: %s was also changed outside the executor, so the command's version is kept beside it as *%s*.\n", path, replica.ConflictSuffix)
	}
	e := sandbox.Ending{Code: n.Ending.Code, Undone: untold.Refused, Bound: inward.of(text.Shorten(text.Line(n.Ending.Bound), maxSaid))}
	// A folder that only the far side has means nothing here.
	if dir := filepath.Clean(n.Ending.Dir); fspath.Within(dir, v.far.Files) {
		e.Dir = inward.of(dir)
	}
	if n.Error != "" {
		return e, said(n.Error)
	}
	return e, nil
}

// feed carries a command's input. A program finds the files as they were when each message was sent.
func (c *command) feed(from *os.File, to *mux.Stream, isProgram bool) {
	defer to.Close()
	defer c.closeWithLink(from)()
	if !isProgram {
		_, _ = io.Copy(to, from) // It ends with the command, or with its input.
		return
	}
	c.relay(to, from, c.v.outward(), true)
}

// deliver carries what a program prints. When a message arrives, so have the changes made before it.
func (c *command) deliver(from *mux.Stream, to *os.File) {
	defer from.Close()
	defer c.closeWithLink(to)()
	c.relay(to, from, c.v.inward(), false)
}

func (c *command) relay(to io.Writer, from io.Reader, g glossary, outward bool) {
	words, buf := translator{glossary: g}, make([]byte, batchSize)
	for {
		n, err := from.Read(buf)
		if n > 0 && !c.v.frozen.Load() && c.v.exchange(outward) != nil {
			return
		}
		if _, failed := to.Write(words.next(buf[:n], err != nil)); cmp.Or(err, failed) != nil {
			return
		}
	}
}

// closeWithLink closes a pipe when the link ends, or when done is called.
func (c *command) closeWithLink(pipe *os.File) (done func()) {
	finished := make(chan struct{})
	c.v.work.Go(func() {
		select {
		case <-finished:
		case <-c.v.link.Done():
		}
		closeAll(pipe)
	})
	return func() { close(finished) }
}

func (c *command) Stop() {
	// Losing the link ends every wait.
	if err := c.v.tell(request{Verb: verbStop, ID: c.id}); err != nil {
		c.v.link.Fail(err)
	}
}

func (c *command) OpenInput() { _ = c.stream.Send(nudge{}) } // If that fails, the command has ended.

func (c *command) Release() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.released = true; c.ended {
		c.stream.Close()
	}
}

// runFirst runs a devcontainer's own commands, within the same bounds as any other.
func (v *visit) runFirst(ctx context.Context, b sandbox.Bounds) error {
	ctx, cancel := context.WithTimeoutCause(ctx, arrivalTime, fmt.Errorf("it took more than %v", arrivalTime))
	defer cancel()
	for _, script := range v.recipe.first {
		var printed lastWords
		output, ended := io.WriteCloser(&printed), make(chan error, 1)
		if v.spec.Filter != nil {
			output = v.spec.Filter(output)
		}
		o := sandbox.Order{Bounds: b, Output: output, Ended: func(e sandbox.Ending, err error) {
			if _ = output.Close(); err == nil && e.Code != 0 {
				err = errors.Join(fmt.Errorf("exit status %d", e.Code), printed.or(nil))
			}
			ended <- err
		}}
		o.Script, o.Dir = strings.ReplaceAll(script, workspaceVariable, b.Checkout), b.Checkout
		c, err := v.start(ctx, o)
		if err == nil {
			c.Release()
			err = v.during(ctx, func() error { return <-ended })
		}
		if err != nil {
			return fmt.Errorf("`%s`, of %s: %w", text.Shorten(text.Line(script), 200), v.x.Devcontainer, cmp.Or(context.Cause(ctx), err))
		}
	}
	return nil
}
