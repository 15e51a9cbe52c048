package op

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/url"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"reeve/internal/agent/ask"
	"reeve/internal/agent/extend"
	"reeve/internal/agent/gate"
	"reeve/internal/agent/session"
	"reeve/internal/guard/rules"
	"reeve/internal/guard/sandbox"
	"reeve/internal/platform/config"
	"reeve/internal/platform/hint"
)

// mcpStartTime leaves room for a package manager to fetch a server.
const mcpStartTime = time.Minute

// mcpServer fills a server's variables in, and has its secrets masked.
func (w site) mcpServer(written config.MCPServer, keys secrets) extend.Server {
	s := extend.FromSettings(written, keys.getenv)
	// What the vault holds is a secret under any name.
	for _, name := range written.Takes {
		if value := keys.getenv(name); keys.masker.Mask(value) != value {
			s = s.WithSecret(value)
		}
	}
	keys.masker.Learn(s.Secrets()...)
	if written.Unconfined && w.settings.Restrictions.CheckMode(string(rules.FullMode)) != nil {
		s.Unusable = fmt.Errorf("it is unconfined, and an administrator forbids the mode %s", rules.FullMode)
	}
	return s
}

func (w site) mcpServers(keys secrets) (servers []extend.Server) {
	for _, written := range w.settings.MCP() {
		if !written.Disabled {
			servers = append(servers, w.mcpServer(written, keys))
		}
	}
	return servers
}

// mcpOptions lack only the sandbox. In every mode, a server has no secret that its settings don't name.
func (n *Node) mcpOptions(w site, keys secrets, dir string) extend.Options {
	state := filepath.Join(n.Home.Data, "mcp")
	o := extend.Options{
		Dir: dir, Environ: keys.confined, Getenv: n.Getenv, StartTime: mcpStartTime, Version: Version(),
		Listings: &extend.Listings{Dir: state, Root: w.root},
		Logins:   &extend.Logins{Vault: n.vault(), Dir: state, Learn: keys.masker.Learn},
	}
	if n.isGuest() {
		o.Confine = noSandbox
	}
	return o
}

// addMCP offers the built-in agent the servers of the editor and of the settings, and people the prompts.
func (o outfitter) addMCP(ctx context.Context, k *kit) error {
	if problem := o.ws.settings.MCPProblem; problem != "" {
		if err := o.ws.guardedWithoutMCP(); err != nil {
			return err
		}
		o.run.Notes = append(o.run.Notes, "Some MCP servers are left out: "+problem)
	}
	servers, options := o.ws.mcpServers(o.keys), o.mcpOptions(o.ws, o.keys, o.run.Checkout.Dir)
	options.Confine = func(spec sandbox.Spec, programs []string) *sandbox.Sandbox { return o.confineMCP(ctx, spec, programs) }
	if len(servers) > 0 {
		k.intake = append(k.intake, o.mcpPrompts(servers, options))
	}
	if o.client == nil {
		return nil
	}
	editors, own := extend.New(o.editorsMCP(), options), extend.New(servers, options)
	k.closers = append(k.closers, func() error {
		editors.Close()
		own.Close()
		return nil
	})
	for _, s := range servers {
		if s.Unusable != nil {
			o.run.Notes = append(o.run.Notes, fmt.Sprintf("The MCP server %s is left out: %v", s.Name, s.Unusable))
		}
	}
	direct, shelves := extend.Offer(extend.Gate{Start: o.admitMCP, Ask: o.askForMCP, Planning: o.mcpPlanning, Paused: o.gate.Budget.Paused}, editors, own)
	k.Extra, k.Shelves = append(k.Extra, direct...), append(k.Shelves, shelves...)
	return nil
}

// guardedWithoutMCP refuses to leave a broken .mcp.json out if that ends the trust in the
// repository's hooks or workflows, which may be what holds an agent back.
func (w site) guardedWithoutMCP() error {
	if offer := w.settings.Offer; offer.Trusted || w.trusted.Digest == "" || offer.HookDigest == "" && len(offer.Workflows) == 0 {
		return nil
	}
	return hint.With(hint.Invalidf("%s", w.settings.MCPProblem),
		"Without it, this repository's hooks and workflows are not trusted either. Mend it, or run: reeve trust")
}

// editorsMCP leaves out the editor's servers that the person's own settings name, which is
// how they turn one off or let it out of the sandbox.
func (o outfitter) editorsMCP() []extend.Server {
	return slices.DeleteFunc(slices.Clone(o.in.Editor.MCP), func(s extend.Server) bool {
		own, named := o.ws.settings.MCPServers[strings.ToLower(s.Label())]
		return named && own.Name != "" && own.Scope != config.Repository
	})
}

// confineMCP gives a server the bounds of the agent's commands, in a sandbox of its own:
// those can't read its keys, and it can't reach Reeve's tools.
func (o outfitter) confineMCP(ctx context.Context, own sandbox.Spec, programs []string) *sandbox.Sandbox {
	e := o.gate.Enclosure(ctx, o.runner)
	spec := e.Spec.Here()
	spec.Env, spec.Filter = own.Env, own.Filter
	if e.Proxy != nil {
		spec.Proxy, spec.Bounds = e.Proxy.Serve, func() (sandbox.Bounds, error) {
			b, err := e.Spec.Bounds()
			b.Programs = slices.Concat(b.Programs, programs)
			return b, err
		}
	}
	return sandbox.New(spec)
}

// mcpStart lists the actions that the start of a server comes to. A person has chosen the
// server, so only a rule holds it back. But where nothing confines it, a repository's
// command is asked about like any other: the agent may have edited what it runs.
func mcpStart(p rules.Policy, label string, s extend.Server) []rules.Action {
	exposed := !p.Confined && s.Command != "" && s.Defined.Scope == config.Repository && !s.Defined.Unconfined
	actions := []rules.Action{{Kind: rules.Mcp, Command: label + ".@start", Own: !exposed}}
	if host := mcpHost(s); host.Host != "" && p.Decide(host).Rule != nil {
		actions = append(actions, host)
	}
	return actions
}

// mcpHost is the action of connecting to a server. It has no Host for one on stdio.
func mcpHost(s extend.Server) rules.Action {
	u, err := url.Parse(s.URL)
	if err != nil {
		return rules.Action{}
	}
	port, _ := strconv.Atoi(cmp.Or(u.Port(), map[string]string{"http": "80", "https": "443"}[u.Scheme]))
	return rules.Action{Kind: rules.Net, Host: strings.ToLower(u.Hostname()), Port: port}
}

// allowedHostsOf lists those shared servers on this machine that the rules let an agent reach.
// Its sandbox has a loopback of its own, on which nothing is asked about.
func (o outfitter) allowedHostsOf(shared []extend.Server) (hosts []string) {
	for _, s := range shared {
		a := mcpHost(s)
		if a.Host != "localhost" && !net.ParseIP(a.Host).IsLoopback() || o.gate.Policy.Mode == rules.FullMode {
			continue
		}
		if host := net.JoinHostPort(a.Host, strconv.Itoa(a.Port)); o.gate.Policy.Decide(a).Decision == rules.Allow {
			hosts = append(hosts, host)
		} else if o.gate.Policy.Confined {
			o.run.Notes = append(o.run.Notes, fmt.Sprintf("This agent reaches the MCP server %s only with the allow rule Net(%s).", s.Name, host))
		}
	}
	return hosts
}

func (o outfitter) admitMCP(ctx context.Context, callID, label string, s extend.Server) error {
	policy, err := o.gate.Current(o.runner.Read(ctx), o.runner.ID)
	if err != nil {
		return err
	}
	for _, action := range mcpStart(confinedHere(o.gate, policy), label, s) {
		e := session.Effect{CallID: callID + "#" + string(action.Kind), Tool: "mcp__" + label}
		e.Action, e.Summary = action, strings.TrimSpace("start "+label+" "+MCPAddress(s.Defined.Shown()))
		if err := o.gate.Admit(ctx, o.runner, e); err != nil {
			return err
		}
	}
	return nil
}

// askForMCP declines where an ask would end the turn, as the server could not wait for the answer.
func (o outfitter) askForMCP(ctx context.Context, q ask.Question) (ask.Ask, error) {
	if o.gate.Prompt == nil && o.gate.OnAsk == gate.StopOnAsk {
		return ask.Ask{Answer: ask.Answer{Decision: ask.Deny}}, nil
	}
	return o.gate.Ask(ctx, o.runner, q)
}

func (o outfitter) mcpPlanning(ctx context.Context) bool {
	policy, err := o.gate.Current(o.runner.Read(ctx), o.runner.ID)
	return err != nil || policy.Mode == rules.PlanMode
}

// sharedMCP lists the servers for an agent that starts them by itself, inside its own
// sandbox, and so can read all that they are given.
func (o outfitter) sharedMCP() (shared []extend.Server) {
	logins := o.mcpOptions(o.ws, o.keys, "").Logins
	for _, s := range append(o.editorsMCP(), o.ws.mcpServers(o.keys)...) {
		var why string
		held := func(a rules.Action) bool { return o.gate.Policy.Decide(a).Decision != rules.Allow }
		switch {
		case slices.ContainsFunc(shared, func(other extend.Server) bool { return strings.EqualFold(other.Name, s.Name) }):
			continue
		case s.Unusable != nil:
			why = s.Unusable.Error()
		case slices.ContainsFunc(mcpStart(confinedHere(o.gate, o.gate.Policy), s.Label(), s), held):
			why = "the rules don't let it start unasked"
		case s.FromEditor():
			// The editor has given it, with its secrets, to whichever agent answers.
			shared = append(shared, s)
			continue
		case s.Defined.Unconfined || logins.Has(s) || s.Defined.OAuth.Grant != "":
			why = "only Reeve's own agent gets one that is unconfined or signed in to"
		case s.HasSecrets() && !s.Defined.ShareSecrets:
			why = "this agent could read its secrets. To allow that, set share_secrets for it"
		default:
			shared = append(shared, s)
			continue
		}
		o.run.Notes = append(o.run.Notes, fmt.Sprintf("The MCP server %s is left out: %s", s.Name, why))
	}
	return shared
}
