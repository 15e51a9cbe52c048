package op

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"reeve/internal/agent/extend"
	"reeve/internal/guard/access"
	"reeve/internal/guard/egress"
	"reeve/internal/guard/rules"
	"reeve/internal/guard/sandbox"
	"reeve/internal/platform/config"
	"reeve/internal/platform/fspath"
	"reeve/internal/platform/hint"
)

func mcpOps() []Operation {
	return []Operation{ListMCP(), ListMCPCatalogue(), AddMCP(), RemoveMCP(), TestMCP(), GetMCPPrompt(), SignOutOfMCP()}
}

// An MCPInfo is a server, without its secrets.
type MCPInfo struct {
	config.MCPServer
	// State is ready, untested, disabled, untrusted or broken.
	State    string `json:"state"`
	SignedIn bool   `json:"signed_in"`
	// Tools counts those of its last listing.
	Tools int `json:"tools"`
}

// MCPListInput picks the settings whose servers are listed.
type MCPListInput struct {
	Within
	Paging
}

// An mcpSite is where a person uses a server, outside any session.
type mcpSite struct {
	site
	keys    secrets
	options extend.Options
}

func (n *Node) mcpSite(ctx context.Context, in Within) (m mcpSite, err error) {
	if m.root, err = n.rootOf(ctx, in); err != nil {
		return m, err
	}
	if m.settings, err = n.settingsWithin(ctx, in); err != nil {
		return m, err
	}
	m.keys, err = n.secrets(ctx, m.settings)
	m.options = n.mcpOptions(m.site, m.keys, m.root)
	return m, err
}

// ListMCP lists the servers, and starts none.
func ListMCP() Op[MCPListInput, Page[MCPInfo]] {
	return define((*Node).listMCP, Spec{Name: "mcp list", Summary: "List the MCP servers that agents can use", Route: "GET /v1/mcp/servers", Scope: access.Read})
}

func (n *Node) listMCP(ctx context.Context, in MCPListInput) (Page[MCPInfo], error) {
	m, err := n.mcpSite(ctx, in.Within)
	if err != nil {
		return Page[MCPInfo]{}, err
	}
	var all []MCPInfo
	for _, written := range m.settings.WithMCP(m.settings.Offer.MCP...).MCP() {
		info := MCPInfo{MCPServer: written.Shown(), State: "untrusted"}
		if _, counts := m.settings.MCPServers[written.Name]; counts {
			info = m.describe(written)
		}
		all = append(all, info)
	}
	return pageOf(in.Paging, all, func(s MCPInfo) string { return s.Name })
}

func (m mcpSite) describe(written config.MCPServer) MCPInfo {
	s := m.mcpServer(written, m.keys)
	info := MCPInfo{MCPServer: written.Shown(), State: "untested", SignedIn: m.options.Logins.Has(s)}
	info.URL = m.keys.masker.Mask(info.URL)
	for i, arg := range info.Args {
		info.Args[i] = m.keys.masker.Mask(arg)
	}
	for name, value := range info.Env {
		info.Env[name] = m.keys.masker.Mask(value)
	}
	switch listing := m.options.Listings.Of(written); {
	case written.Disabled:
		info.State = "disabled"
	case s.Unusable != nil:
		info.State, info.Problem = "broken", s.Unusable.Error()
	case listing != nil:
		info.State, info.Tools = "ready", len(listing.Tools)
	}
	return info
}

// MCPName names a server.
type MCPName struct {
	Name string `json:"name" arg:"NAME" doc:"the server's name"`
	Within
}

func (n *Node) findMCP(ctx context.Context, in MCPName) (mcpSite, extend.Server, error) {
	m, err := n.mcpSite(ctx, in.Within)
	name := strings.ToLower(in.Name)
	written, found := m.settings.MCPServers[name]
	switch {
	case err != nil:
	case found:
		return m, m.mcpServer(written, m.keys), nil
	case slices.ContainsFunc(m.settings.Offer.MCP, func(s config.MCPServer) bool { return s.Name == name }):
		err = hint.With(hint.Untrusted.Refusef("%s is this repository's, and you have not trusted its settings as they are", name),
			"Read them with `reeve trust --show`, and run `reeve trust`.")
	default:
		err = hint.With(hint.NotFound.Refusef("there is no MCP server %.60q", in.Name), "List them with: reeve mcp list")
	}
	return m, extend.Server{}, err
}

// withMCP lets use start a server, in a sandbox that can write no file of the workspace
// and that asks nobody.
func (n *Node) withMCP(ctx context.Context, in MCPName, use func(extend.Server, extend.Options) error) error {
	m, s, err := n.findMCP(ctx, in)
	if err != nil {
		return err
	} else if s.Defined.Disabled {
		return hint.Invalidf("%s is disabled in %s", s.Name, s.Defined.File)
	}
	if m.root == "" {
		scratch, err := fspath.NewScratch("")
		if err != nil {
			return err
		}
		defer scratch.Discard()
		m.options.Dir = scratch.Dir
	}
	g, _, err := n.gate(ctx, m.site, RuleOptions{}, m.options.Dir)
	if err != nil {
		return err
	}
	for _, action := range mcpStart(g.Policy, s.Name, s) {
		if verdict := g.Policy.Decide(action); verdict.Decision == rules.Deny {
			return hint.Forbidden.Mark(errors.New(verdict.Reason))
		}
	}
	if m.settings.Sandbox.Registries {
		g.Registries = sync.OnceValue(func() []egress.Registry { return egress.Registries(ctx, m.keys.confined, g.Policy.Home) })
	}
	m.options.Confine = func(spec sandbox.Spec, programs []string) *sandbox.Sandbox {
		g.Spec.Env, g.Spec.Filter, g.Bounds.Programs = spec.Env, spec.Filter, programs
		return g.Apart(n.Store, "", true)
	}
	return use(s, m.options)
}

// An MCPProbe is what came of starting a server.
type MCPProbe struct {
	Name   string `json:"name"`
	OK     bool   `json:"ok"`
	Error  string `json:"error,omitempty"`
	Advice string `json:"advice,omitempty"`
	extend.Listing
}

// TestMCP starts a server, and keeps its listing for sessions to search.
func TestMCP() Op[MCPName, MCPProbe] {
	return define((*Node).testMCP, Spec{
		Name: "mcp test", Summary: "Start an MCP server, and list what it offers", Route: "POST /v1/mcp/servers/{name}/test", Scope: access.Run,
	})
}

func (n *Node) testMCP(ctx context.Context, in MCPName) (probe MCPProbe, err error) {
	err = n.withMCP(ctx, in, func(s extend.Server, o extend.Options) error {
		listing, err := extend.Probe(ctx, s, o)
		if probe = (MCPProbe{Name: s.Name, OK: err == nil, Listing: listing}); err != nil {
			probe.Error, probe.Advice = err.Error(), hint.Of(err)
		}
		if err != nil && s.Command != "" && !s.Defined.Unconfined {
			probe.Advice = cmp.Or(probe.Advice, "It runs in the sandbox. Allow what it needs with a Net or Read rule, or set unconfined for it.")
		}
		for i := range probe.Tools {
			probe.Tools[i].Schema = nil
		}
		return ctx.Err()
	})
	return probe, err
}

// MCPPromptInput asks a server for one of its prompts.
type MCPPromptInput struct {
	MCPName
	Prompt    string   `json:"prompt" arg:"PROMPT" doc:"the prompt's name"`
	Arguments []string `json:"arguments,omitempty" cli:"-" doc:"its arguments: in order, or as name=value"`
}

// An MCPPrompt is the text that a server has made.
type MCPPrompt struct {
	Text string `json:"text"`
}

// GetMCPPrompt starts a server to have it make a prompt.
func GetMCPPrompt() Op[MCPPromptInput, MCPPrompt] {
	get := func(n *Node, ctx context.Context, in MCPPromptInput) (out MCPPrompt, err error) {
		err = n.withMCP(ctx, in.MCPName, func(s extend.Server, o extend.Options) (err error) {
			out.Text, err = extend.PromptText(ctx, s, o, in.Prompt, in.Arguments)
			if err == nil || ctx.Err() != nil || hint.KindOf(err) != "" || hint.IsInvalid(err) {
				return err
			}
			advice := cmp.Or(hint.Of(err), "Look into it with: reeve mcp test "+s.Name)
			return hint.With(hint.Unavailable.Mark(fmt.Errorf("the MCP server %s failed: %w", s.Name, err)), "%s", advice)
		})
		return out, err
	}
	return define(get, Spec{Name: "mcp prompt", Summary: "Print one of an MCP server's prompts", Route: "POST /v1/mcp/servers/{name}/prompt", Scope: access.Run})
}

// MCPSignIn is a sign-in under way.
type MCPSignIn struct {
	MCPName
	// Show is given the address for the person's browser.
	Show func(address string) `json:"-" cli:"-" audit:"-"`
}

// SignInToMCP has no route, since the browser has to come back to this process. It is not among All.
func SignInToMCP() Op[MCPSignIn, MCPInfo] {
	signIn := func(n *Node, ctx context.Context, in MCPSignIn) (MCPInfo, error) {
		m, s, err := n.findMCP(ctx, in.MCPName)
		if err == nil {
			err = m.options.Logins.SignIn(ctx, s, in.Show)
		}
		return MCPInfo{MCPServer: config.MCPServer{Name: s.Name}, SignedIn: err == nil}, err
	}
	return define(signIn, Spec{Name: "mcp login", Summary: "Sign in to an MCP server, in your browser", Scope: access.Admin})
}

// SignOutOfMCP removes a server's tokens from the vault.
func SignOutOfMCP() Op[MCPName, MCPInfo] {
	signOut := func(n *Node, ctx context.Context, in MCPName) (MCPInfo, error) {
		m, s, err := n.findMCP(ctx, in)
		if err != nil {
			return MCPInfo{}, err
		}
		if m.options.Logins.Has(s) {
			err = m.options.Logins.SignOut(ctx, s)
		}
		return m.describe(m.settings.MCPServers[s.Name]), err
	}
	return define(signOut, Spec{Name: "mcp logout", Summary: "Forget your sign-in to an MCP server", Route: "DELETE /v1/mcp/servers/{name}/login", Scope: access.Admin})
}
