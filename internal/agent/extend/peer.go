package extend

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

var errGivenUp = errors.New("the server was given up")

// A peer is one server, and the connection to it if there is one.
type peer struct {
	Server
	Options
	// label is the server's name in rules and in the names of its tools.
	label    string
	withhold *strings.Replacer

	session *mcp.ClientSession
	link    link
	tools   []*mcp.Tool
	failed  int // starts, in a row
}

// A link carries a connection.
type link interface {
	mcp.Transport
	// lastWords is what the server printed that was not a message.
	lastWords() string
	// cut ends the link, and every wait on it.
	cut()
}

// ready lists the server's tools afresh, which also finds one that has died.
func (p *peer) ready(ctx context.Context) error {
	if p.failed >= maxStarts {
		return errGivenUp
	}
	if p.session != nil && p.bounded(ctx, p.list) == nil {
		return nil
	}
	p.disconnect()
	err := p.start(ctx)
	if err == nil {
		p.failed = 0
		return nil
	}
	p.disconnect()
	if p.link != nil && p.link.lastWords() != "" {
		err = fmt.Errorf("%w; it printed: %s", err, p.link.lastWords())
	}
	switch {
	case errors.Is(err, errSilent):
		// To wait for it again would hold up every prompt.
		p.failed = maxStarts
	case ctx.Err() == nil:
		p.failed++
	}
	return err
}

var errSilent = errors.New("it did not answer")

// bounded cuts the link if do takes too long, as nothing less ends every wait.
func (p *peer) bounded(ctx context.Context, do func(context.Context) error) error {
	ctx, cancel := context.WithTimeoutCause(ctx, p.StartTime, fmt.Errorf("%w in %v", errSilent, p.StartTime))
	defer cancel()
	defer context.AfterFunc(ctx, p.link.cut)()
	if err := do(ctx); err != nil {
		return cmp.Or(context.Cause(ctx), err)
	}
	return nil
}

func (p *peer) start(ctx context.Context) error {
	switch {
	case p.Command != "":
		p.link = newProcess(p.Server, p.Options)
	case p.URL != "":
		p.link = newEndpoint(p.Server)
	default:
		return errors.New("Reeve reaches servers only on stdio and by streamable HTTP") //nolint:staticcheck // It is a name.
	}
	client := mcp.NewClient(&mcp.Implementation{Name: "reeve", Version: p.Version}, &mcp.ClientOptions{Capabilities: &mcp.ClientCapabilities{}})
	return p.bounded(ctx, func(ctx context.Context) (err error) {
		if p.session, err = client.Connect(ctx, p.link, nil); err != nil {
			return err
		}
		return p.list(ctx)
	})
}

func (p *peer) list(ctx context.Context) error {
	p.tools = nil
	if offers := p.session.InitializeResult().Capabilities; offers == nil || offers.Tools == nil {
		return nil
	}
	for t, err := range p.session.Tools(ctx, nil) {
		if err != nil {
			return err
		}
		if p.tools = append(p.tools, t); len(p.tools) > maxTools {
			break
		}
	}
	slices.SortStableFunc(p.tools, func(a, b *mcp.Tool) int { return strings.Compare(a.Name, b.Name) })
	return nil
}

func (p *peer) disconnect() {
	if p.link != nil {
		p.link.cut()
	}
	if p.session != nil {
		_ = p.session.Close() // The link is cut, so there is nothing left to fail.
	}
	p.session, p.tools = nil, nil
}
