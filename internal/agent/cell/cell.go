// Package cell runs the whole process of an agent that is not Reeve's own. It and
// all that it starts are held in a sandbox of their own, which dies with Reeve. They
// get the checkout, a private home, and the variables, hosts and ports that are named
// for them.
package cell

import (
	"context"
	"errors"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"reeve/internal/agent/profile"
	"reeve/internal/agent/session"
	"reeve/internal/guard/egress"
	"reeve/internal/guard/sandbox"
	"reeve/internal/guard/secret"
	"reeve/internal/platform/text"
)

// lastWords is how many bytes of an agent's stderr explain a failure.
const lastWords = 2000

// A Cell is an agent's process. Its stdin and stdout are raw; its stderr is masked.
type Cell struct {
	// Stdout is the agent's, until all that hold it have ended or the cell closes.
	Stdout *os.File
	*sandbox.Process

	spec   Spec
	reach  reach
	box    *sandbox.Sandbox
	proxy  atomic.Pointer[egress.Proxy]
	masker atomic.Pointer[secret.Masker]
	// leaveHome shares the login for the last time.
	leaveHome func() error
	// endWatch waits for the watch on the guards, which sets exposed if it ends the tree.
	endWatch func()
	exposed  atomic.Pointer[string]
}

// Start starts an agent in a folder.
func Start(ctx context.Context, spec Spec, dir string, within session.Enclosure) (*Cell, error) {
	if err := spec.Installed(); err != nil && within.Spec.Executor == nil {
		return nil, err
	}
	c := &Cell{spec: spec, leaveHome: func() error { return nil }, endWatch: func() {}}
	c.Rebind(within)
	home, err := c.enterHome(within.Spec.Owner)
	if err != nil {
		return nil, err
	}
	reader, writer, err := os.Pipe()
	if err != nil {
		return nil, errors.Join(err, c.leaveHome())
	}
	defer func() { _ = writer.Close() }()
	c.box, c.Stdout = within.Open(c.confine(within, home)), reader
	c.Process, err = c.box.Start(ctx, sandbox.Command{Script: spec.Agent.Command, Dir: dir, Input: sandbox.OpenedInput, Stdout: writer})
	if err != nil {
		return nil, errors.Join(err, c.Close())
	}
	c.endWatch = c.watchGuards()
	return c, nil
}

// enterHome returns the agent's private home, or "" if its profile needs none.
func (c *Cell) enterHome(session string) (dir string, err error) {
	if len(c.spec.state()) == 0 {
		return "", nil
	}
	h, err := openHome(c.spec, session)
	if err != nil {
		return "", err
	}
	if err := h.share(c.masker.Load()); err != nil {
		return "", errors.Join(err, h.root.Close())
	}
	ctx, stop := context.WithCancel(context.Background())
	var sharing sync.WaitGroup
	sharing.Go(func() { h.keepSharing(ctx, c.masker.Load) })
	c.leaveHome = sync.OnceValue(func() error {
		stop()
		sharing.Wait()
		defer func() { _ = h.root.Close() }()
		// A token that can't be carried out stays, for the next start to try again.
		if err := h.share(c.masker.Load()); err != nil {
			return err
		}
		return errors.Join(h.forgetLogin(), h.forgetSettings())
	})
	return h.dir, nil
}

// confine turns the bounds of the agent's commands into those of its process.
func (c *Cell) confine(within session.Enclosure, home string) sandbox.Spec {
	box := within.Spec
	env := c.spec.environment(box.Env, home)
	box.Env, c.reach = env.list(), c.spec.reach(env)
	p := c.spec.Profile
	box.Carried = slices.Concat(box.Carried, p.Env, p.Login.Env, c.spec.Agent.Env, c.spec.Keys(), slices.Collect(maps.Keys(p.Set)), slices.Collect(maps.Keys(p.SetWithKey)))
	if within.Proxy != nil {
		box.Proxy, box.Loopback, box.Forward = c.serveProxy, c.openPorts(), c.forward
	}
	if within.Spec.Bounds == nil {
		return box
	}
	box.Bounds = func() (sandbox.Bounds, error) {
		b, err := within.Spec.Bounds()
		b.Programs = c.spec.programs()
		if home != "" {
			b.Write = append(slices.Clip(b.Write), home)
		}
		if c.spec.Profile.Name != "" && c.spec.Data != "" {
			b.Read = append(slices.Clip(b.Read), profile.Dir(c.spec.Data, c.spec.Profile))
		}
		return b, err
	}
	return box
}

// Rebind has a later run's gate decide about the agent's connections, and its ledger
// mask what the agent holds.
func (c *Cell) Rebind(within session.Enclosure) {
	within.Masker.Learn(c.spec.secrets()...)
	c.masker.Store(within.Masker)
	if within.Proxy != nil {
		c.proxy.Store(within.Proxy)
	}
}

// LastWords returns the last lines of what an agent printed on stderr.
func LastWords(stderr sandbox.Output) string {
	// Node.js warns of the variable by which the sandbox leads it to the proxy.
	lines := slices.DeleteFunc(strings.Split(text.Clean(string(stderr.Bytes())), "\n"), func(line string) bool {
		return strings.Contains(line, "[UNDICI-EHPA]") || strings.HasPrefix(line, "(Use `node --trace-warnings")
	})
	return strings.TrimSpace(text.Tail(strings.Join(lines, "\n"), lastWords))
}

// Freeze stops the agent's whole tree, so that it changes no file between turns.
func (c *Cell) Freeze() error { return c.box.Freeze() }

// Thaw lets the tree run again, unless its sandbox does not fit the files any more.
func (c *Cell) Thaw() error {
	if c.Stale() {
		return ErrUnguarded
	}
	return c.box.Thaw()
}

// End ends the agent's whole tree, and waits until that is gone. Stdout can then be
// read to its end.
func (c *Cell) End() error {
	c.endWatch()
	return errors.Join(c.box.Close(), c.leaveHome())
}

// Close is End, and releases Stdout.
func (c *Cell) Close() error { return errors.Join(c.End(), c.Stdout.Close()) }
