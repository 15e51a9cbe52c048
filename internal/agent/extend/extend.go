// Package extend gives an agent the tools, resources and prompts of MCP servers. A server
// starts when it is first needed. Each start and each call is an action for the gate, each
// result and each wait is bounded, and a server that hangs or dies costs only its own
// tools. The secrets that a server is given are kept out of all that this package returns.
package extend

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"reeve/internal/guard/sandbox"
	"reeve/internal/platform/config"
	"reeve/internal/platform/text"
)

// MaxServers is how many servers an editor may give a session.
const MaxServers = config.MaxMCPServers

// A Server says how to reach an MCP server: by its Command, or at its URL.
type Server struct {
	Name    string
	Command string
	Args    []string
	Env     map[string]string
	URL     string
	Headers map[string]string

	// Defined is what the settings say of it, with the variables filled in. It is zero for
	// an editor's server.
	Defined config.MCPServer
	// Unusable says why it can't be started.
	Unusable error
	secrets  []string
}

// FromSettings returns a server of the settings.
func FromSettings(written config.MCPServer, getenv func(string) string) Server {
	d, err := written.Expand(getenv)
	return Server{d.Name, d.Command, d.Args, d.Env, d.URL, d.Headers, d, err, secretsOf(d, getenv)}
}

// FromEditor reports whether an editor has given the server, and no settings define it.
func (s Server) FromEditor() bool { return s.Defined.Name == "" }

// Label is the server's name as rules spell it.
func (s Server) Label() string { return plain(s.Name, "") }

// Options say how a Client runs its servers.
type Options struct {
	// Dir is the folder that commands start in. They get Environ, or without that only
	// those variables of Getenv that any program needs, such as PATH.
	Dir     string
	Environ []string
	Getenv  func(string) string
	// Confine, if set, returns the sandbox of a server that is not to be unconfined: with
	// the spec's Env and Filter, and able to read the programs.
	Confine func(spec sandbox.Spec, programs []string) *sandbox.Sandbox
	// Listings, if set, keeps what each server offers, and Logins its OAuth tokens.
	Listings *Listings
	Logins   *Logins
	// Version is Reeve's own.
	Version string
	// StartTime and CallTime bound the waits. Zero means 20 seconds and 5 minutes.
	StartTime, CallTime time.Duration
}

// A Client holds some servers. A nil one has none.
type Client struct{ peers []*peer }

// New returns a client, and starts nothing.
func New(servers []Server, o Options) *Client {
	o.StartTime, o.CallTime = cmp.Or(o.StartTime, 20*time.Second), cmp.Or(o.CallTime, 5*time.Minute)
	c, taken := &Client{}, names{}
	for _, s := range servers {
		c.peers = append(c.peers, newPeer(s, o, taken.claim(s.Label(), s.Name)))
	}
	return c
}

func (c *Client) all() []*peer {
	if c == nil {
		return nil
	}
	return c.peers
}

func refresh(ctx context.Context, g Gate, peers []*peer) (notes []string) {
	failures := make([]error, len(peers))
	var starting sync.WaitGroup
	for i, p := range peers {
		starting.Go(func() { failures[i] = p.refresh(ctx, g) })
	}
	starting.Wait()
	for i, p := range peers {
		if err := failures[i]; err != nil && !errors.Is(err, errGivenUp) {
			notes = append(notes, p.leftOut(err))
		} else if err == nil && p.listing.Load().Cut {
			notes = append(notes, fmt.Sprintf("Some tools of the MCP server %s are left out, as a server may have at most %d, of %d MiB together, with names of %d bytes.",
				p.label, maxListed, maxTools>>20, maxListedName))
		}
	}
	return notes
}

func (p *peer) leftOut(err error) string {
	return fmt.Sprintf("The MCP server %s is left out: %s", p.label, text.Shorten(text.Line(p.explain(err)), 700))
}

// Close ends every server that the client started, and waits until it is gone.
func (c *Client) Close() {
	var closing sync.WaitGroup
	for _, p := range c.all() {
		closing.Go(p.close)
	}
	closing.Wait()
}

// Probe starts one server, and returns what it offers.
func Probe(ctx context.Context, s Server, o Options) (Listing, error) {
	p := New([]Server{s}, o).peers[0]
	defer p.close()
	if err := p.refresh(ctx, Gate{}); err != nil {
		return Listing{}, p.safe(err)
	}
	return *p.listing.Load(), nil
}
