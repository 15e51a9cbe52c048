package config

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"reeve/internal/platform/hint"
)

// BuiltinAgent names Reeve's own driver, and the agent that is always there.
const BuiltinAgent = "builtin"

// The drivers of agents that are programs of their own.
const (
	ACPDriver    = "acp"
	ScriptDriver = "script"
)

// AgentScope is the scope of the rules that an agent brings.
const AgentScope Scope = "agent"

const maxAgentName = 64

// An Agent is a named way to do work. What it leaves unset comes from the
// settings. Its JSON is a stored format.
type Agent struct {
	Name           string `yaml:"name" json:"name" doc:"letters, digits, - and _"`
	Description    string `yaml:"description" json:"description,omitempty" doc:"what the agent is for"`
	Driver         string `yaml:"driver" json:"driver,omitempty" doc:"what runs its turns: builtin, acp or script"`
	Command        string `yaml:"command" json:"command,omitempty" doc:"the shell command that starts an acp or script agent"`
	Profile        string `yaml:"profile" json:"profile,omitempty" doc:"the profile whose login, hosts and variables an acp or script agent gets"`
	Reach          `yaml:",inline"`
	AgentMode      string           `yaml:"agent_mode" json:"agent_mode,omitempty" doc:"a mode of an acp agent's own to keep it in, even one in which it does not ask"`
	FallbackAgents []string         `yaml:"fallback_agents" json:"fallback_agents,omitempty" doc:"agents that take over when its quota or attempts are spent"`
	Model          string           `yaml:"model" json:"model,omitempty" doc:"its model: PROVIDER/MODEL, or an acp agent's own name for it"`
	Thinking       string           `yaml:"thinking" json:"thinking,omitempty" doc:"off, minimal, low, medium, high or max"`
	FallbackModels []string         `yaml:"fallback_models" json:"fallback_models,omitempty" doc:"models to try when its own fails"`
	Instructions   string           `yaml:"instructions" json:"instructions,omitempty" doc:"what it is told, besides Reeve's own prompt"`
	Tools          []string         `yaml:"tools" json:"tools,omitempty" doc:"the built-in tools that it has; none means all"`
	Executor       string           `yaml:"executor" json:"executor,omitempty" doc:"where its commands run: one of the executors in the settings, or local"`
	Permissions    AgentPermissions `yaml:"permissions" json:"permissions,omitzero" doc:"what it may do"`
	Caps           AgentCaps        `yaml:"caps" json:"caps,omitzero" doc:"bounds on each of its runs"`
}

// Digest changes whenever the agent does.
func (a Agent) Digest() string {
	data, _ := json.Marshal(a) // Only a number that is not finite fails, and reading refuses those.
	return fmt.Sprintf("%x", sha256.Sum256(data))
}

// AgentPermissions are an agent's mode, and the rules that it adds.
type AgentPermissions struct {
	Mode  string   `yaml:"mode" json:"mode,omitempty" doc:"what it may do unasked: plan, ask, edits, sandboxed, auto or full"`
	Allow []string `yaml:"allow" json:"allow,omitempty" doc:"rules for what it may do unasked"`
	Ask   []string `yaml:"ask" json:"ask,omitempty" doc:"rules for what it must ask about"`
	Deny  []string `yaml:"deny" json:"deny,omitempty" doc:"rules for what it is refused"`
}

// AgentCaps are Caps as a person writes them. Zero is unset.
type AgentCaps struct {
	MaxTurns int     `yaml:"max_turns" json:"max_turns,omitempty" doc:"the most model calls"`
	MaxCost  float64 `yaml:"max_cost" json:"max_cost,omitempty" doc:"the most US dollars"`
	Timeout  string  `yaml:"timeout" json:"timeout,omitempty" doc:"the most time, such as 30m"`
}

// Over returns the agent's caps, with those beneath for any that it leaves unset.
func (c AgentCaps) Over(beneath Caps) Caps {
	timeout, _ := ParseDuration(c.Timeout) // It was checked when the agent was read.
	return Caps{cmp.Or(c.MaxTurns, beneath.MaxTurns), cmp.Or(c.MaxCost, beneath.MaxCost), cmp.Or(timeout, beneath.Timeout)}
}

// Tools returns the names of the built-in agent's tools.
func Tools() []string {
	return append([]string{"read", "write", "edit", "bash", "grep", "glob", "todo", "job", "access", "skill", "reeve", "tool_search", "remind", "ask_user", "subagent", "plan"}, shelvedTools()...)
}

// A Definition is an agent, and where it was written.
type Definition struct {
	Agent Agent
	Scope Scope
	File  string
	lines map[address]int
}

// Rules returns the agent's rules, each with its file and line.
func (d Definition) Rules() []Rule {
	l := d.layer()
	l.Scope = AgentScope
	return slices.Clip(l.rules())
}

// layer returns the settings that the agent stands in for.
func (d Definition) layer() Layer {
	p := d.Agent.Permissions
	return Layer{Scope: d.Scope, File: d.File, lines: d.lines, Settings: Settings{
		Permissions: Permissions{Mode: p.Mode, Allow: p.Allow, Ask: p.Ask, Deny: p.Deny},
		Caps:        d.Agent.Caps.Over(Caps{}),
	}}
}

// CheckAgent holds an agent that comes from no file to all that a file's is
// held to, and returns it in its usual spelling.
func CheckAgent(given Agent) (a Agent, err error) {
	var l Layer
	if l.lines, err = l.decode(nodeOf(reflect.ValueOf(given)), nil, &a); err != nil {
		return Agent{}, err
	}
	if a.Name, err = ParseAgentName(a.Name); err != nil {
		return Agent{}, err
	}
	if data, err := json.Marshal(a); err != nil || len(data) > maxFileSize {
		return Agent{}, hint.Invalidf("the agent is larger than the limit of %d KiB", maxFileSize>>10)
	}
	return l.suited(a)
}

// ParseAgentName checks an agent's name, and puts it in lower case.
func ParseAgentName(s string) (string, error) {
	if s = strings.TrimSpace(s); !madeOf(s, letters+digits+"-_") || s[0] == '-' || len(s) > maxAgentName {
		return "", hint.With(hint.Invalidf("%s can't be an agent's name", quote(s)),
			`Use up to %d letters, digits, "-" and "_", as in code-reviewer.`, maxAgentName)
	}
	return strings.ToLower(s), nil
}

// nodeOf spells a value as a file would, leaving out what is unset.
func nodeOf(v reflect.Value) *yaml.Node {
	switch v.Kind() {
	case reflect.Struct:
		section := &yaml.Node{Kind: yaml.MappingNode}
		for _, f := range fields(v.Type()) {
			if value := v.FieldByIndex(f.index); !value.IsZero() && (value.Kind() != reflect.Slice || value.Len() > 0) {
				section.Content = append(section.Content, &yaml.Node{Kind: yaml.ScalarNode, Value: f.key}, nodeOf(value))
			}
		}
		return section
	case reflect.Slice:
		list := &yaml.Node{Kind: yaml.SequenceNode}
		for _, item := range v.Seq2() {
			list.Content = append(list.Content, nodeOf(item))
		}
		return list
	default:
		return &yaml.Node{Kind: yaml.ScalarNode, Style: yaml.DoubleQuotedStyle, Value: fmt.Sprint(v.Interface())}
	}
}
