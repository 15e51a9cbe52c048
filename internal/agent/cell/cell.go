// Package cell runs the whole process of an agent that is not Reeve's own. It and
// all that it starts are held in a sandbox of their own, which dies with Reeve.
package cell

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"os"
	"strings"
	"sync/atomic"

	"reeve/internal/agent/profile"
	"reeve/internal/agent/session"
	"reeve/internal/guard/egress"
	"reeve/internal/guard/sandbox"
	"reeve/internal/platform/config"
	"reeve/internal/platform/text"
)

// lastWords is how many bytes of an agent's stderr explain a failure.
const lastWords = 2000

// A Spec says which agent to run.
type Spec struct {
	Agent config.Agent
	// Profiles are those that Reeve knows, the agent's own among them.
	Profiles profile.Set
	// Getenv reads the person's environment and stored secrets. The agent gets
	// only the variables that are named for it.
	Getenv func(string) string
}

// A Cell is an agent's process. Its stdin and stdout are raw; its stderr is masked.
type Cell struct {
	// Stdout is the agent's, until all that hold it have ended or the cell closes.
	Stdout *os.File
	*sandbox.Process

	box   *sandbox.Sandbox
	proxy atomic.Pointer[egress.Proxy]
}

// Start starts an agent in a folder.
func Start(ctx context.Context, spec Spec, dir string, within session.Enclosure) (*Cell, error) {
	c := &Cell{}
	if c.Rebind(within); within.Proxy != nil {
		within.Spec.Proxy = c.serveProxy
	}
	c.box = sandbox.New(within.Spec)
	reader, writer, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer func() { _ = writer.Close() }()
	c.Stdout = reader
	c.Process, err = c.box.Start(ctx, sandbox.Command{Script: spec.Agent.Command, Dir: dir, Input: sandbox.OpenedInput, Stdout: writer})
	if err != nil {
		return nil, errors.Join(err, c.Close())
	}
	return c, nil
}

// Rebind has a later run's gate decide about the agent's connections.
func (c *Cell) Rebind(within session.Enclosure) { c.proxy.Store(within.Proxy) }

func (c *Cell) serveProxy(listener net.Listener) (env []string, stop func()) {
	proxy := &egress.Proxy{
		Decide: func(ctx context.Context, host string, port int) egress.Verdict {
			return c.proxy.Load().Decide(ctx, host, port)
		},
		NamesAddress: func(address netip.Addr, port int) bool { return c.proxy.Load().NamesAddress(address, port) },
		Refused:      func(host, reason string) { c.proxy.Load().Refused(host, reason) },
		Getenv:       c.proxy.Load().Getenv,
	}
	return proxy.Serve(listener)
}

// LastWords returns the last lines of what an agent printed on stderr.
func LastWords(stderr sandbox.Output) string {
	return strings.TrimSpace(text.Tail(text.Clean(string(stderr.Bytes())), lastWords))
}

// Freeze stops the agent's whole tree, so that it changes no file between turns.
func (c *Cell) Freeze() error { return c.box.Freeze() }

// Thaw lets the tree run again.
func (c *Cell) Thaw() error { return c.box.Thaw() }

// End ends the agent's whole tree, and waits until that is gone. Stdout can then be
// read to its end.
func (c *Cell) End() error { return c.box.Close() }

// Close is End, and releases Stdout.
func (c *Cell) Close() error { return errors.Join(c.End(), c.Stdout.Close()) }
