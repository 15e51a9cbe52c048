// Package desk lets an agent use Reeve's own tools. Its processes reach them over
// MCP, on a socket that opens to one session's key, and only during that session's
// turns. So no check can use them, and no call escapes the gate or the ledger.
//
// The socket is a port on the loopback, since sandboxes forbid Unix sockets.
package desk

import (
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net"
	"net/netip"
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"reeve/internal/agent/extend"
	"reeve/internal/agent/tool"
	"reeve/internal/guard/rules"
	"reeve/internal/guard/sandbox"
	"reeve/internal/platform/text"
)

const (
	// Name is the server's, to agents and in rules.
	Name = "reeve"
	// Variable holds ADDRESS/KEY for an agent's processes.
	Variable = "REEVE_TOOLS"
	// keyPrefix gives a key a shape that every ledger masks.
	keyPrefix = "reeve_desk_"
)

// A Tool is one thing that an agent can ask of Reeve. Its failures are results.
type Tool struct {
	*mcp.Tool
	Run func(ctx context.Context, arguments json.RawMessage) *mcp.CallToolResult
}

// call readies a use of the tool for the gate. If it runs, its answer goes to give.
func (t Tool) call(arguments json.RawMessage, give func(*mcp.CallToolResult)) tool.Call {
	name := Name + "." + t.Name
	return tool.Call{
		Action: rules.Action{Kind: rules.Mcp, Command: name, Own: true}, Summary: name + " " + string(arguments),
		Run: func(ctx context.Context) tool.Result {
			answer := t.Run(ctx, arguments)
			give(answer)
			r := tool.Result{Text: text.Ends(Words(answer), maxResult), IsError: answer.IsError, Brief: "done"}
			if r.IsError {
				r.Brief = "failed"
			}
			return r
		},
	}
}

// Words returns the text of an answer.
func Words(answer *mcp.CallToolResult) string {
	var parts []string
	for _, content := range answer.Content {
		if c, ok := content.(*mcp.TextContent); ok {
			parts = append(parts, c.Text)
		}
	}
	return strings.Join(parts, "\n")
}

// A Hall holds the desks of one process. Its zero value is ready, and listens from its
// first desk on.
type Hall struct {
	mu      sync.Mutex
	address netip.AddrPort
	secret  string
	stop    func()
	turns   map[string]*turn // by key
}

// A Desk is one run's.
type Desk struct {
	// Instructions tell a model how the tools are used.
	Instructions string
	// Tools is called only once the agent wants them.
	Tools func() []Tool
	// Awaits returns a *session.Halt if the agent has asked something that it must wait for.
	Awaits func(context.Context) error

	hall    *Hall
	address netip.AddrPort
	key     string
}

// Desk returns a session's desk. Its address and key are the same for each run, since
// an agent's process may outlast one.
func (h *Hall) Desk(session string) (*Desk, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.stop == nil {
		listener, err := net.ListenTCP("tcp4", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
		if err != nil {
			return &Desk{hall: h}, err
		}
		h.address = netip.AddrPortFrom(netip.AddrFrom4([4]byte{127, 0, 0, 1}), listener.Addr().(*net.TCPAddr).AddrPort().Port())
		h.secret, h.stop = rand.Text(), h.serve(listener)
	}
	mac := hmac.New(sha256.New, []byte(h.secret))
	mac.Write([]byte(session))
	return &Desk{hall: h, address: h.address, key: fmt.Sprintf("%s%.16x", keyPrefix, mac.Sum(nil))}, nil
}

// Close stops listening, and waits until every connection has ended.
func (h *Hall) Close() {
	h.mu.Lock()
	stop := h.stop
	h.mu.Unlock()
	if stop != nil {
		stop()
	}
}

func (d *Desk) location() string { return d.address.String() + "/" + d.key }

// Furnish puts the desk's socket in a sandbox.
func (d *Desk) Furnish(box sandbox.Spec) sandbox.Spec {
	if d.key == "" {
		return box
	}
	others := box.Forward
	box.Env, box.Loopback = append(Without(box.Env), Variable+"="+d.location()), append(slices.Clip(box.Loopback), d.address)
	box.Forward = func(listener net.Listener, address netip.AddrPort) (stop func()) {
		if address != d.address {
			return others(listener, address)
		}
		return d.hall.serve(listener)
	}
	return box
}

// Without returns an environment that leads to no desk.
func Without(env []string) []string {
	return slices.DeleteFunc(slices.Clone(env), func(v string) bool { return strings.HasPrefix(v, Variable+"=") })
}

// Among adds the desk to the servers that an agent starts by itself, in the place of any
// with its name. It is a bridge on stdio, which no proxy can come between, unless overHTTP.
func (d *Desk) Among(servers []extend.Server, overHTTP bool) []extend.Server {
	self, err := os.Executable()
	if err != nil || d.key == "" {
		return servers
	}
	servers = slices.DeleteFunc(servers, func(s extend.Server) bool { return strings.EqualFold(s.Name, Name) })
	if overHTTP {
		return append(servers, extend.Server{Name: Name, URL: "http://" + d.address.String() + "/mcp", Headers: map[string]string{"Authorization": "Bearer " + d.key}})
	}
	return append(servers, extend.Server{Name: Name, Command: self, Args: []string{"mcp"}, Env: map[string]string{Variable: d.location()}})
}

// Has reports whether server.tool names one of the desk's tools.
func (d *Desk) Has(name string) bool {
	name, ours := strings.CutPrefix(name, Name+".")
	return ours && d.key != "" && d.find(name).Tool != nil
}

func (d *Desk) find(name string) Tool {
	for _, t := range d.Tools() {
		if t.Name == name {
			return t
		}
	}
	return Tool{}
}
