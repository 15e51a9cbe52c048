// Package extend gives an agent the tools of MCP servers. Each call is an action
// for the gate, each result and each wait is bounded, and a server that hangs or
// dies costs only its own tools. What a server is given in its environment and
// headers is kept out of all that this package returns.
package extend

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"reeve/internal/agent/tool"
	"reeve/internal/platform/text"
)

const (
	// MaxServers is how many servers a Client takes.
	MaxServers = 32
	// maxTools is how many tools it offers in all. With Reeve's own, that is under
	// the 128 that OpenAI accepts.
	maxTools = 100
	// maxStarts is how often in a row a server may fail to start before it is given up.
	maxStarts = 3
)

// A Server says how to reach an MCP server: by its Command, or at its URL.
type Server struct {
	Name    string
	Command string
	Args    []string
	Env     map[string]string
	URL     string
	Headers map[string]string
}

// Options say how a Client runs its servers.
type Options struct {
	// Dir is the folder that commands start in. Of Getenv they get only the
	// variables that any program needs, such as PATH.
	Dir    string
	Getenv func(string) string
	// Version is Reeve's own.
	Version string
	// StartTime and CallTime bound the waits. Zero means 20 seconds and 5 minutes.
	StartTime, CallTime time.Duration
}

// A Client holds the servers of one session. A nil one has none.
type Client struct {
	mu    sync.Mutex
	peers []*peer
}

// New returns a client, which starts nothing until Tools is called.
func New(servers []Server, o Options) *Client {
	o.StartTime, o.CallTime = cmp.Or(o.StartTime, 20*time.Second), cmp.Or(o.CallTime, 5*time.Minute)
	c, taken := &Client{}, names{}
	for _, s := range servers[:min(len(servers), MaxServers)] {
		c.peers = append(c.peers, &peer{Server: s, Options: o, label: taken.claim(plain(s.Name, ""), s.Name), withhold: withholder(s)})
	}
	return c
}

// Servers lists the servers, for an agent that reaches them by itself.
func (c *Client) Servers() (servers []Server) {
	if c != nil {
		for _, p := range c.peers {
			servers = append(servers, p.Server)
		}
	}
	return servers
}

// Tools starts the servers that are not running, and returns the tools of all that
// answer, always in the same order. The notes tell a person what is left out.
func (c *Client) Tools(ctx context.Context) (tools []tool.Extra, notes []string) {
	if c == nil {
		return nil, nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	failures := make([]error, len(c.peers))
	var starting sync.WaitGroup
	for i, p := range c.peers {
		starting.Go(func() { failures[i] = p.ready(ctx) })
	}
	starting.Wait()
	taken := names{}
	for i, p := range c.peers {
		if err := failures[i]; err != nil && !errors.Is(err, errGivenUp) {
			notes = append(notes, fmt.Sprintf("The MCP server %s is left out: %s", p.label, text.Shorten(text.Line(p.withhold.Replace(err.Error())), 500)))
		}
		offered := p.offer(taken)
		if room := maxTools - len(tools); len(offered) > room {
			notes = append(notes, fmt.Sprintf("Some tools of the MCP server %s are left out, as a session takes at most %d.", p.label, maxTools))
			offered = offered[:room]
		}
		tools = slices.Concat(tools, offered)
	}
	return tools, notes
}

// Close ends every server that the client started, and waits until it is gone.
func (c *Client) Close() {
	if c == nil {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	var closing sync.WaitGroup
	for _, p := range c.peers {
		closing.Go(p.disconnect)
	}
	closing.Wait()
}
