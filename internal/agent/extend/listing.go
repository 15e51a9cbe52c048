package extend

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"reeve/internal/platform/config"
	"reeve/internal/platform/fspath"
	"reeve/internal/platform/text"
)

const (
	// maxListed is how many tools, and how many prompts, one server may have.
	maxListed = 2000
	// maxListing is the size, in bytes, of the largest listing that is kept.
	maxListing = 16 << 20
	// maxTools and maxPrompts are the bytes that those may have together, and maxListedName
	// those of a name.
	maxTools, maxPrompts, maxListedName = 8 << 20, 1 << 20, 256
	// listingLife is how long a listing is searched without its server being asked.
	listingLife = 7 * 24 * time.Hour
)

// A Listing is what a server offered when it was last asked.
type Listing struct {
	Listed    time.Time `json:"listed"`
	Tools     []Tool    `json:"tools"`
	Prompts   []Prompt  `json:"prompts"`
	Resources bool      `json:"resources"`
	// Cut is set if it has more tools than these.
	Cut bool `json:"cut,omitempty"`
}

// A Tool is one of a server's.
type Tool struct {
	Name        string          `json:"name"`
	Description string          `json:"description"`
	Schema      json.RawMessage `json:"schema,omitempty"`
	// ReadOnly is the server's own word.
	ReadOnly bool `json:"read_only,omitempty"`
}

// A Prompt is a text that a server makes from arguments.
type Prompt struct {
	Name        string `json:"name"`
	Description string `json:"description"`
	// Arguments are in order. The name of one that may be left out ends with "?".
	Arguments []string `json:"arguments,omitempty"`
}

func (p *peer) list(ctx context.Context) (err error) {
	p.changed.Store(false)
	l := Listing{Listed: time.Now().UTC(), Tools: []Tool{}, Prompts: []Prompt{}}
	if offers := p.session.InitializeResult().Capabilities; offers != nil {
		if l.Resources = offers.Resources != nil; offers.Tools != nil {
			err = p.listTools(ctx, &l)
		}
		if offers.Prompts != nil && err == nil {
			p.listPrompts(ctx, &l)
		}
	}
	if err == nil {
		p.listing.Store(&l)
		_ = p.Listings.keep(p.listedAs(), l) // Without it, a later run starts the server to search it.
	}
	return err
}

func (p *peer) listTools(ctx context.Context, l *Listing) error {
	room := maxTools
	for t, err := range p.session.Tools(ctx, nil) {
		if err != nil {
			return err
		}
		if len(t.Name) > maxListedName {
			l.Cut = true
			continue
		}
		listed := Tool{t.Name, p.described(t.Description), p.schemaOf(t), t.Annotations != nil && t.Annotations.ReadOnlyHint}
		if room -= len(listed.Description) + len(listed.Schema); room < 0 || len(l.Tools) == maxListed {
			l.Cut = true
			break
		}
		l.Tools = append(l.Tools, listed)
	}
	slices.SortStableFunc(l.Tools, func(a, b Tool) int { return strings.Compare(a.Name, b.Name) })
	return nil
}

// listPrompts lets a server whose prompts can't be listed keep its tools.
func (p *peer) listPrompts(ctx context.Context, l *Listing) {
	room := maxPrompts
	for offered, err := range p.session.Prompts(ctx, nil) {
		if err != nil || len(l.Prompts) == maxListed {
			return
		} else if offered == nil {
			continue
		}
		prompt := Prompt{Name: offered.Name, Description: p.described(offered.Description)}
		for _, a := range offered.Arguments {
			if a != nil && a.Required {
				prompt.Arguments = append(prompt.Arguments, a.Name)
			} else if a != nil {
				prompt.Arguments = append(prompt.Arguments, a.Name+"?")
			}
		}
		if room -= len(prompt.Name) + len(prompt.Description) + len(strings.Join(prompt.Arguments, " ")); room < 0 {
			return
		}
		l.Prompts = append(l.Prompts, prompt)
	}
}

func (p *peer) described(s string) string {
	return text.Head(p.withhold(text.Clean(s)), maxDescription)
}

// schemaOf stands in for a schema that would have every request refused, or crowd it.
func (p *peer) schemaOf(t *mcp.Tool) json.RawMessage {
	fields, _ := t.InputSchema.(map[string]any)
	schema, err := json.Marshal(fields)
	if schema = []byte(p.withhold(string(schema))); err == nil && fields["type"] == "object" && len(schema) <= maxSchema && json.Valid(schema) {
		return schema
	}
	return json.RawMessage(`{"type":"object","properties":{}}`)
}

// Listings are kept in Dir, so that a session can search a server without starting it.
// They can be lost at any time. A nil one keeps none.
type Listings struct {
	Dir string
	// Root is the workspace, in which a repository's command is a program of its own.
	Root string
}

// listedAs returns what the server's listing is kept under. An editor's is for one workspace.
func (s Server) listedAs() config.MCPServer {
	if !s.FromEditor() {
		return s.Defined
	}
	return config.MCPServer{Name: "editor", Scope: config.Repository, Digest: fmt.Sprintf("%q %q %q %q %q", s.Command, s.Args, s.Env, s.URL, s.Headers)}
}

func (ls *Listings) path(s config.MCPServer) string {
	key := s.Digest
	if s.Scope == config.Repository {
		key += ls.Root
	}
	return filepath.Join(ls.Dir, fmt.Sprintf("%s-%.12x.json", s.Name, sha256.Sum256([]byte(key))))
}

// Of returns a server's listing, or nil if there is no recent one.
func (ls *Listings) Of(s config.MCPServer) (l *Listing) {
	if ls == nil {
		return nil
	}
	file, err := os.Open(ls.path(s))
	if err != nil {
		return nil
	}
	defer func() { _ = file.Close() }()
	if l = new(Listing); json.NewDecoder(io.LimitReader(file, maxListing)).Decode(l) != nil || time.Since(l.Listed) > listingLife {
		return nil
	}
	return l
}

func (ls *Listings) keep(s config.MCPServer, l Listing) error {
	if ls == nil {
		return nil
	}
	ls.sweep()
	data, err := json.Marshal(l)
	if err != nil {
		return err
	}
	return fspath.ReplaceUnsynced(ls.path(s), 0o600, bytes.NewReader(data))
}

// sweep removes the listings that are too old to count.
func (ls *Listings) sweep() {
	entries, _ := os.ReadDir(ls.Dir) // Writing reports it.
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && filepath.Ext(entry.Name()) == ".json" && time.Since(info.ModTime()) > listingLife {
			_ = os.Remove(filepath.Join(ls.Dir, entry.Name())) // Another process may have been first.
		}
	}
}
