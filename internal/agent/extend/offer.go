package extend

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"reeve/internal/agent/ask"
	"reeve/internal/agent/session"
	"reeve/internal/agent/tool"
	"reeve/internal/guard/rules"
	"reeve/internal/platform/model"
	"reeve/internal/platform/text"
)

const (
	// Up to maxDirect tools, of maxDirectBytes together, need no search.
	maxDirect      = 5
	maxDirectBytes = 700
	// maxTopic is how many bytes name the servers to the model.
	maxTopic = 160
)

// A Gate is what a run lends to its servers. The zero one lets all start, and asks nobody.
type Gate struct {
	// Start admits the start of a server, which rules know by its label.
	Start func(ctx context.Context, callID, label string, s Server) error
	// Ask puts a server's question to a person.
	Ask func(context.Context, ask.Question) (ask.Ask, error)
	// Planning reports whether the agent may only read.
	Planning func(context.Context) bool
	// Paused is the time so far that a person has spent deciding.
	Paused func() time.Duration
}

func (g Gate) planning(ctx context.Context) bool { return g.Planning != nil && g.Planning(ctx) }

func (g Gate) paused() time.Duration {
	if g.Paused == nil {
		return 0
	}
	return g.Paused()
}

func (g Gate) admit(ctx context.Context, callID string, p *peer) error {
	if g.Start == nil || p.Unusable != nil || p.running() {
		return nil
	}
	return g.Start(ctx, callID+"#"+p.label, p.label, p.Server)
}

// An offer is the servers of one run.
type offer struct {
	gate  Gate
	peers []*peer
}

// Offer returns a shelf with all that the clients' servers have, and the tools that are
// so few that they need no search. It starts nothing. Of two namesakes, the first counts.
func Offer(g Gate, clients ...*Client) (direct []tool.Extra, shelves []tool.Shelf) {
	o := offer{gate: g}
	var labels []string
	for _, c := range clients {
		for _, p := range c.all() {
			if label := strings.ToLower(p.label); !slices.Contains(labels, label) {
				o.peers, labels = append(o.peers, p), append(labels, label)
			}
		}
	}
	if len(o.peers) == 0 {
		return nil, nil
	}
	direct, _ = o.tools()
	size := 0
	for _, e := range direct {
		size += len(e.Name) + len(e.Description) + len(e.Schema)
	}
	if len(direct) > maxDirect || size > maxDirectBytes {
		direct = nil
	}
	all := func() []tool.Extra {
		own, readers := o.tools()
		return append(own, readers...)
	}
	return direct, []tool.Shelf{{Topic: text.Shorten("the MCP servers "+strings.Join(labels, ", "), maxTopic), Tools: all, Open: o.open}}
}

// open starts the servers of which nothing is known, and has those that run list their tools again.
func (o offer) open(ctx context.Context, callID, _ string) (string, error) {
	var due []*peer
	var notes []string
	for _, p := range o.peers {
		if p.listing.Load() != nil && !p.running() {
			continue
		}
		err := o.gate.admit(ctx, callID, p)
		if _, halts := errors.AsType[*session.Halt](err); halts || ctx.Err() != nil {
			return "", errors.Join(err, ctx.Err())
		} else if err != nil {
			notes = append(notes, p.leftOut(err))
		} else {
			due = append(due, p)
		}
	}
	return strings.Join(append(notes, refresh(ctx, o.gate, due)...), "\n"), nil
}

// tools returns the servers' own, and those that read their resources and prompts.
func (o offer) tools() (own, readers []tool.Extra) {
	taken := names{}
	for _, p := range o.peers {
		l := p.listing.Load()
		if l == nil {
			continue
		}
		add := func(to *[]tool.Extra, t Tool, ruled string, send sender) {
			spec := model.Tool{Name: taken.claim("mcp__"+p.label+"__"+plain(t.Name, ""), ruled), Description: t.Description, Schema: t.Schema}
			*to = append(*to, tool.Extra{Tool: spec, Prepare: func(arguments json.RawMessage) (tool.Call, error) {
				return o.call(p, t, ruled, arguments, send), nil
			}})
		}
		for _, t := range l.Tools {
			// No grant for one tool may hold for another, so a name is never cut for rules.
			ruled := p.label + "." + plain(t.Name, ".")
			if ruled != p.label+"."+t.Name {
				ruled += fmt.Sprintf("_%.4x", sha256.Sum256([]byte(t.Name)))
			}
			add(&own, t, ruled, o.toolSender(p, t.Name))
		}
		if l.Resources {
			add(&readers, resourcesTool(p.label), p.label+".@resources", p.sendResources)
		}
		if len(l.Prompts) > 0 {
			add(&readers, promptsTool(p.label), p.label+".@prompts", p.sendPrompts)
		}
	}
	return own, readers
}

var errNotForPlans = errors.New("plan mode changes nothing, and this tool's server does not say that it only reads")

func (o offer) call(p *peer, t Tool, ruled string, arguments json.RawMessage, send sender) tool.Call {
	var id string
	return tool.Call{
		Action:  rules.Action{Kind: rules.Mcp, Command: ruled},
		Summary: ruled + " " + string(arguments),
		Before: func(ctx context.Context, callID string) error {
			if id = callID; !t.ReadOnly && o.gate.planning(ctx) {
				return errNotForPlans
			}
			return o.gate.admit(ctx, callID, p)
		},
		Run: func(ctx context.Context) tool.Result { return p.run(ctx, o.gate, id, arguments, send) },
	}
}
