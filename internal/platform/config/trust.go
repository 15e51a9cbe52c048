package config

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
)

// An Offer is the part of a repository's settings that runs commands or widens
// what an agent may do. It counts only once the person trusts it.
type Offer struct {
	Allow       []string         `json:"allow,omitempty"`
	Verify      []string         `json:"verify,omitempty"`
	Setup       string           `json:"setup,omitempty"`
	Cleanup     string           `json:"cleanup,omitempty"`
	Serve       string           `json:"serve,omitempty"`
	Executor    string           `json:"executor,omitempty"`
	Agents      []Agent          `json:"agents,omitempty"`
	Workflows   []DefinitionFile `json:"workflows,omitempty"`
	Automations []DefinitionFile `json:"automations,omitempty"`
	// MCP has the servers as they are Shown.
	MCP []MCPServer `json:"mcp_servers,omitempty"`
	// Hooks are as they are Shown, and HookDigest stands for them whole.
	Hooks      []Hook `json:"hooks,omitempty"`
	HookDigest string `json:"hook_digest,omitempty"`
	// Skills names the folders of skills, commands and saved prompts.
	Skills []string `json:"skills,omitempty"`
	// Trusted is set if the person has trusted just this.
	Trusted bool `json:"trusted"`
}

// Digest changes whenever the offer does.
func (o Offer) Digest() string {
	spelled := fmt.Appendf(nil, "%q %q %q %q %q", o.Allow, o.Verify, o.Setup, o.Cleanup, o.Serve)
	for _, a := range o.Agents {
		spelled = fmt.Append(spelled, a.Digest())
	}
	for _, w := range slices.Concat(o.Workflows, o.Automations) {
		spelled = fmt.Appendf(spelled, " %q %s", w.File, w.Digest)
	}
	for _, s := range o.MCP {
		spelled = fmt.Append(spelled, " mcp "+s.Digest)
	}
	if spelled = append(spelled, o.HookDigest...); o.Executor != "" {
		spelled = fmt.Append(spelled, " executor "+o.Executor)
	}
	for _, folder := range o.Skills {
		spelled = fmt.Append(spelled, " skills "+folder)
	}
	return fmt.Sprintf("%x", sha256.Sum256(spelled))
}

// Parts names what the offer holds.
func (o Offer) Parts() (parts []string) {
	if len(o.Allow) > 0 {
		parts = append(parts, "allow rules")
	}
	if len(o.Verify) > 0 {
		parts = append(parts, "checks")
	}
	if o.Setup != "" {
		parts = append(parts, "set-up command")
	}
	if o.Cleanup != "" {
		parts = append(parts, "clean-up command")
	}
	if o.Serve != "" {
		parts = append(parts, "dev server")
	}
	if o.Executor != "" {
		parts = append(parts, "executor")
	}
	if len(o.Hooks) > 0 {
		parts = append(parts, "hooks")
	}
	if len(o.Agents) > 0 {
		parts = append(parts, "agents")
	}
	if len(o.Workflows) > 0 {
		parts = append(parts, "workflows")
	}
	if len(o.Automations) > 0 {
		parts = append(parts, "automations")
	}
	if len(o.MCP) > 0 {
		parts = append(parts, "MCP servers")
	}
	if len(o.Skills) > 0 {
		parts = append(parts, "skills and commands")
	}
	return parts
}

func offerOf(layers []Layer) (o Offer) {
	for _, l := range layers {
		if l.Scope != Repository {
			continue
		}
		o.Workflows, o.Skills = append(o.Workflows, l.workflows...), append(o.Skills, l.skills...)
		o.Automations = append(o.Automations, l.automations...)
		o.Verify = append(o.Verify, l.Settings.Verify...)
		o.Setup, o.Cleanup = cmp.Or(l.Settings.Worktree.Setup, o.Setup), cmp.Or(l.Settings.Worktree.Cleanup, o.Cleanup)
		o.Serve, o.Executor = cmp.Or(l.Settings.Worktree.Serve, o.Serve), cmp.Or(l.Settings.Executor, o.Executor)
		for _, rule := range l.rules() {
			if rule.Decision == "allow" {
				o.Allow = append(o.Allow, rule.Text)
			}
		}
		for _, s := range l.mcpServers() {
			o.MCP = append(o.MCP, s.Shown())
		}
		for _, h := range l.hooks {
			if whole, _ := json.Marshal(h); h.Skipped == "" { // Its only number is finite.
				o.Hooks, o.HookDigest = append(o.Hooks, h.Shown()), fmt.Sprintf("%x", sha256.Sum256(append(whole, o.HookDigest...)))
			}
		}
		for _, d := range l.agents {
			o.Agents = append(o.Agents, d.Agent)
		}
	}
	return o
}

// distrusted returns the layer as if it set nothing of its offer. Even an empty
// list of checks goes, as it would clear the person's own.
func (l Layer) distrusted() Layer {
	l.Settings.Permissions.Allow, l.agents, l.workflows = nil, nil, nil
	l.hooks, l.automations = nil, nil
	l.imported = slices.DeleteFunc(slices.Clone(l.imported), func(r Rule) bool { return r.Decision == "allow" })
	l.Settings.MCPServers = nil
	l.lines = maps.Clone(l.lines)
	delete(l.lines, address("").child("verify"))
	delete(l.lines, address("").child("executor"))
	delete(l.lines, address("").child("worktree").child("setup"))
	delete(l.lines, address("").child("worktree").child("cleanup"))
	delete(l.lines, address("").child("worktree").child("serve"))
	return l
}
