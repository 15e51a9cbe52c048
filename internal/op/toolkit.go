package op

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"reeve/internal/agent/browse"
	"reeve/internal/agent/fetch"
	"reeve/internal/agent/gate"
	"reeve/internal/agent/lsp"
	"reeve/internal/agent/profile"
	"reeve/internal/agent/session"
	"reeve/internal/agent/tool"
	"reeve/internal/guard/rules"
	"reeve/internal/platform/config"
	"reeve/internal/platform/hint"
)

// addTools shelves the built-in agent's further tools. None starts anything before it is called.
func (o outfitter) addTools(ctx context.Context, k *kit) error {
	if o.client == nil {
		return nil
	}
	servers := &lsp.Pool{
		Servers: lsp.Servers(o.ws.settings.LanguageServers), Admit: o.admitStart("lsp"),
		Installed: func(program string) bool { return o.firstProgram(program) != "" },
		Allows:    func(ctx context.Context, a rules.Action) bool { return o.verdict(ctx, a).Decision == rules.Allow },
	}
	browser := &browse.Browser{
		Program: func() string { return o.firstProgram(browse.Programs()...) }, Admit: o.admitStart("browser"), Getenv: o.Getenv,
		Decide: func(a rules.Action) rules.Verdict { return o.verdict(ctx, a) },
		Reach:  func(ctx context.Context, a rules.Action) error { return o.gate.AdmitHost(ctx, o.runner, a) },
	}
	web := &fetch.Web{Open: func(a rules.Action) (http.RoundTripper, error) {
		policy, err := o.gate.Current(o.runner.Read(ctx), o.runner.ID)
		return o.gate.Reaching(o.runner, a), cmp.Or(err, gate.Unreachable(policy, a))
	}}
	k.After, k.closers = append(k.After, servers.AfterEdit), append(k.closers, servers.Close, browser.Close)
	k.Fit = append(k.Fit, func(tools *tool.Set, x *tool.Extensions) {
		servers.Tools, browser.Tools, web.Tools = tools, tools, tools
		x.Shelves = append(x.Shelves, tool.Shelve("lsp: definitions, references", servers.Tool()), tool.Shelve("web_fetch", web.FetchTool()), tool.Shelve("browser", browser.Tool()))
		if o.ws.settings.WebSearch.Engine != "" {
			x.Shelves = append(x.Shelves, tool.Shelve("web_search", web.SearchTool(func() (fetch.Engine, error) { return o.searchEngine(ctx) })))
		}
		if o.task != nil && o.lineage == nil {
			x.Shelves = append(x.Shelves, tool.Shelve("preview the app for a person", o.previewTool(ctx, tools)))
		}
		if knowsPatches(o.client.Name()) {
			x.Extra = append(x.Extra, tools.PatchTool())
		} else {
			x.Shelves = append(x.Shelves, tool.Shelve("apply_patch", tools.PatchTool()))
		}
	})
	return nil
}

// knowsPatches reports a model that OpenAI has trained on apply_patch, whoever serves it.
func knowsPatches(name string) bool {
	id := strings.ToLower(name[strings.LastIndexByte(name, '/')+1:])
	if older := strings.HasPrefix(id, "gpt-3") || strings.HasPrefix(id, "gpt-4"); older {
		return strings.HasPrefix(id, "gpt-4.1")
	}
	return slices.ContainsFunc([]string{"gpt-", "codex", "o3", "o4"}, func(start string) bool { return strings.HasPrefix(id, start) })
}

// firstProgram returns the path of the first that is on the PATH, or "".
func (n *Node) firstProgram(names ...string) string {
	for _, name := range names {
		if path := profile.Locate(name, n.Getenv("PATH"), n.Getenv("HOME")); path != "" {
			return path
		}
	}
	return ""
}

func (o outfitter) verdict(ctx context.Context, a rules.Action) rules.Verdict {
	policy, err := o.gate.Current(o.runner.Read(ctx), o.runner.ID)
	if err != nil {
		return rules.Verdict{Decision: rules.Deny, Reason: err.Error()}
	}
	return policy.Decide(a)
}

// admitStart takes the command that a tool needs through the gate.
func (o outfitter) admitStart(name string) func(context.Context, string, rules.Action) error {
	return func(ctx context.Context, callID string, start rules.Action) error {
		return o.gate.Admit(ctx, o.runner, session.Effect{CallID: callID + "#start", Tool: name, Call: tool.Call{Action: start, Summary: start.Command}})
	}
}

// examineTools says which of them can be used. It starts none.
func (n *Node) examineTools(ctx context.Context, settings config.Settings) Finding {
	f := Finding{Name: "tools", Status: Sound}
	var usable, lacking []string
	note := func(name string, ok bool) {
		if ok {
			usable = append(usable, name)
		} else {
			lacking = append(lacking, name)
		}
	}
	for _, s := range lsp.Servers(settings.LanguageServers) {
		ok := n.firstProgram(s.Program()) != "" && len(s.Extensions) > 0
		if note(s.Name, ok); !ok && s.Chosen {
			f.Status, f.Fix = Weak, fmt.Sprintf("language_servers.%s needs a command that is on the PATH, and extensions.", s.Name)
		}
	}
	note("browser", n.firstProgram(browse.Programs()...) != "")
	for name, try := range map[string]func(context.Context, config.Settings) (bool, error){"web_search": n.trySearch, "vision_model": n.tryVision} {
		set, err := try(ctx, settings)
		if note(name, set && err == nil); err != nil {
			f.Status, f.Fix = Weak, strings.TrimSpace(fmt.Sprintf("%s %s: %s", f.Fix, name, hint.Sentences(err)))
		}
	}
	slices.Sort(usable)
	slices.Sort(lacking)
	if f.Detail = strings.Join(append([]string{"web_fetch", "apply_patch"}, usable...), ", "); len(lacking) > 0 {
		f.Detail += "; not found or not set: " + strings.Join(lacking, ", ")
	}
	return f
}
