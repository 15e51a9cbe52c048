package op

import (
	"context"
	"net/http"
	"reflect"
	"slices"
	"strings"

	"reeve/internal/agent/roster"
	"reeve/internal/guard/access"
	"reeve/internal/platform/config"
	"reeve/internal/platform/hint"
	"reeve/internal/platform/store"
	"reeve/internal/work/workspace"
)

func agentOps() []Operation {
	return []Operation{
		ListAgents(), ShowAgent(), CreateAgent(), EditAgent(), ArchiveAgent(), UnarchiveAgent(), ListAgentVersions(),
		CheckAgents(), InstallAgent(), LoginAgent(),
	}
}

// resolveAgent returns the agent that a new session in w gets for a name: the
// built-in one for "". Its rules can all be read, and are not forbidden.
func (n *Node) resolveAgent(ctx context.Context, w site, name string) (roster.Agent, error) {
	a, err := roster.Resolve(n.Store.Read(ctx), w.settings, name)
	if err != nil {
		return a, err
	}
	return a, roster.CheckRules(a.Rules, w.settings.Restrictions)
}

// Within says whose settings count besides the user's.
type Within struct {
	Workspace string `json:"workspace,omitempty" value:"ID" doc:"count this workspace's settings"`
	Dir       string `json:"dir,omitempty" cli:"dir" doc:"count the settings of the repository that holds this folder"`
}

// rootOf returns the root of the repository that is meant, or "" for none.
func (n *Node) rootOf(ctx context.Context, in Within) (string, error) {
	if in.Workspace != "" {
		w, err := workspace.Find(n.Store.Read(ctx), in.Workspace)
		return workspaceRoot(w.Path), err
	}
	if in.Dir == "" {
		return "", nil
	}
	dir, err := folder("", in.Dir)
	return workspaceRoot(dir), err
}

func (n *Node) settingsWithin(ctx context.Context, in Within) (config.Settings, error) {
	root, err := n.rootOf(ctx, in)
	if err != nil {
		return config.Settings{}, err
	}
	if root == "" {
		return n.userSettings()
	}
	w, err := n.site(ctx, root)
	return w.settings, err
}

// AgentsInput picks agents.
type AgentsInput struct {
	Archived bool `json:"archived,omitempty" doc:"list the archived ones instead"`
	Within
	Paging
}

// ListAgents lists the agents of every layer, by name.
func ListAgents() Op[AgentsInput, Page[ListedAgent]] {
	return define((*Node).listAgents, Spec{
		Name: "agent list", Summary: "List the agents that can do work", Route: "GET /v1/agents", Scope: access.Read,
	})
}

func (n *Node) listAgents(ctx context.Context, in AgentsInput) (Page[ListedAgent], error) {
	settings, err := n.settingsWithin(ctx, in.Within)
	if err != nil {
		return Page[ListedAgent]{}, err
	}
	fetch := func(after store.Place, limit int) ([]ListedAgent, error) {
		agents, err := roster.List(n.Store.Read(ctx), settings, in.Archived, after.ID, limit)
		all := make([]ListedAgent, len(agents))
		for i, a := range agents {
			all[i] = n.listed(a, settings)
		}
		return all, err
	}
	return page(in.Paging, fetch, func(a ListedAgent) store.Place { return store.Place{ID: a.Name} })
}

// AgentName names one agent.
type AgentName struct {
	Name string `json:"name" arg:"NAME" doc:"the agent's name"`
}

// ShowAgentInput names an agent, and where to look for it.
type ShowAgentInput struct {
	AgentName
	Within
}

// ShowAgent describes the agent that a name stands for.
func ShowAgent() Op[ShowAgentInput, roster.Agent] {
	return define((*Node).showAgent, Spec{Name: "agent show", Summary: "Show an agent", Route: "GET /v1/agents/{name}", Scope: access.Read})
}

func (n *Node) showAgent(ctx context.Context, in ShowAgentInput) (roster.Agent, error) {
	settings, err := n.settingsWithin(ctx, in.Within)
	if err != nil {
		return roster.Agent{}, err
	}
	return roster.Find(n.Store.Read(ctx), settings, in.Name)
}

// AgentFields are the parts of an agent, side by side so that each can be a flag.
type AgentFields struct {
	Description    string   `json:"description,omitempty" value:"TEXT" doc:"what the agent is for"`
	Driver         string   `json:"driver,omitempty" value:"NAME" doc:"what runs its turns: builtin, acp or script"`
	Command        string   `json:"command,omitempty" value:"COMMAND" doc:"the shell command that starts an acp or script agent"`
	Profile        string   `json:"profile,omitempty" value:"NAME" doc:"the profile whose login, hosts and variables it gets"`
	AgentMode      string   `json:"agent_mode,omitempty" value:"MODE" doc:"a mode of an acp agent's own to keep it in"`
	FallbackAgents []string `json:"fallback_agents,omitempty" value:"AGENT" doc:"an agent that takes over when its quota or attempts are spent; repeatable"`
	Executor       string   `json:"executor,omitempty" value:"NAME" doc:"where its commands run: one of the executors in the settings, or local"`
	config.Reach
	Model          string   `json:"model,omitempty" value:"MODEL" doc:"its model: PROVIDER/MODEL, or an acp agent's own name for it"`
	Thinking       string   `json:"thinking,omitempty" value:"EFFORT" doc:"off, minimal, low, medium, high or max"`
	FallbackModels []string `json:"fallback_models,omitempty" value:"MODEL" doc:"a model to try when its own fails; repeatable"`
	Instructions   string   `json:"instructions,omitempty" value:"TEXT" audit:"-" doc:"what it is told, besides Reeve's own prompt"`
	Tools          []string `json:"tools,omitempty" value:"TOOL" doc:"a built-in tool that it has; repeatable (default: all)"`
	RuleOptions
	MaxTurns int     `json:"max_turns,omitempty" value:"N" doc:"cap on model calls"`
	MaxCost  float64 `json:"max_cost,omitempty" value:"USD" doc:"cap on cost, in US dollars"`
	Timeout  string  `json:"timeout,omitempty" value:"TIME" doc:"cap on time, such as 30m"`
}

func fieldsOf(a config.Agent) AgentFields {
	return AgentFields{
		a.Description, a.Driver, a.Command, a.Profile, a.AgentMode, a.FallbackAgents, a.Executor, a.Reach,
		a.Model, a.Thinking, a.FallbackModels, a.Instructions, a.Tools,
		RuleOptions(a.Permissions), a.Caps.MaxTurns, a.Caps.MaxCost, a.Caps.Timeout,
	}
}

func (f AgentFields) agent(name string) config.Agent {
	return config.Agent{
		Name: name, Description: f.Description, Driver: f.Driver, Model: f.Model, Thinking: f.Thinking,
		Command: f.Command, Profile: f.Profile, AgentMode: f.AgentMode, FallbackAgents: f.FallbackAgents, Executor: f.Executor, Reach: f.Reach,
		FallbackModels: f.FallbackModels, Instructions: f.Instructions, Tools: f.Tools,
		Permissions: config.AgentPermissions(f.RuleOptions),
		Caps:        config.AgentCaps{MaxTurns: f.MaxTurns, MaxCost: f.MaxCost, Timeout: f.Timeout},
	}
}

// CreateAgentInput is a new agent.
type CreateAgentInput struct {
	AgentName
	AgentFields
	Once
}

// CreateAgent saves an agent for every workspace.
func CreateAgent() Op[CreateAgentInput, roster.Agent] {
	return define((*Node).createAgent, Spec{
		Name: "agent create", Summary: "Save a new agent", Route: "POST /v1/agents", Scope: access.Admin, Status: http.StatusCreated,
	})
}

func (n *Node) createAgent(ctx context.Context, in CreateAgentInput) (roster.Agent, error) {
	settings, err := n.userSettings()
	if err != nil {
		return roster.Agent{}, err
	}
	name, err := n.create(ctx, in.Once, "", func(tx *store.Tx) (string, error) {
		a, err := roster.Create(tx, in.agent(in.Name), settings.Restrictions)
		return a.Name, err
	})
	if err != nil {
		return roster.Agent{}, err
	}
	return roster.Latest(n.Store.Read(ctx), name)
}

// EditAgentInput changes what it gives. A list replaces the agent's list.
type EditAgentInput struct {
	AgentName
	AgentFields
	Unset []string `json:"unset,omitempty" value:"FIELD" doc:"a field to clear, such as model; repeatable"`
	Edited
}

// EditAgent saves a new version of an agent. Sessions keep the one they began with.
func EditAgent() Op[EditAgentInput, roster.Agent] {
	return define((*Node).editAgent, Spec{
		Name: "agent edit", Summary: "Save a new version of an agent", Route: "PATCH /v1/agents/{name}", Scope: access.Admin,
	})
}

func (n *Node) editAgent(ctx context.Context, in EditAgentInput) (a roster.Agent, err error) {
	changed, err := in.changed()
	if err != nil {
		return a, err
	}
	settings, err := n.userSettings()
	if err != nil {
		return a, err
	}
	change := func(a *config.Agent) {
		fields := fieldsOf(*a)
		for _, index := range changed {
			reflect.ValueOf(&fields).Elem().FieldByIndex(index).Set(reflect.ValueOf(in.AgentFields).FieldByIndex(index))
		}
		*a = fields.agent(a.Name)
	}
	err = n.write(ctx, func(tx *store.Tx) (err error) {
		a, err = roster.Edit(tx, in.Name, in.Revision, settings.Restrictions, change)
		return err
	})
	return a, err
}

// changed returns the index of each field that is given, or is to be cleared.
func (in EditAgentInput) changed() (indexes [][]int, _ error) {
	var names []string
	for _, f := range Fields(reflect.TypeFor[AgentFields]()) {
		names = append(names, f.Name)
		if slices.Contains(in.Unset, f.Name) || !reflect.ValueOf(in.AgentFields).FieldByIndex(f.Index).IsZero() {
			indexes = append(indexes, f.Index)
		}
	}
	for _, name := range in.Unset {
		if !slices.Contains(names, name) {
			return nil, hint.With(hint.Invalidf("an agent has no field %.40q to clear", name), "The fields are %s.", strings.Join(names, ", "))
		}
	}
	return indexes, nil
}

// ArchiveAgentInput names a saved agent.
type ArchiveAgentInput struct {
	AgentName
	Edited
}

// ArchiveAgent keeps a saved agent from starting sessions.
func ArchiveAgent() Op[ArchiveAgentInput, roster.Agent] {
	return define(archivingAgent(true), Spec{
		Name: "agent archive", Summary: "Keep an agent from starting sessions", Route: "POST /v1/agents/{name}/archive", Scope: access.Admin,
	})
}

// UnarchiveAgent undoes ArchiveAgent.
func UnarchiveAgent() Op[ArchiveAgentInput, roster.Agent] {
	return define(archivingAgent(false), Spec{
		Name: "agent unarchive", Summary: "Let an archived agent start sessions again", Route: "POST /v1/agents/{name}/unarchive", Scope: access.Admin,
	})
}

func archivingAgent(archived bool) func(*Node, context.Context, ArchiveAgentInput) (roster.Agent, error) {
	return func(n *Node, ctx context.Context, in ArchiveAgentInput) (a roster.Agent, err error) {
		err = n.write(ctx, func(tx *store.Tx) (err error) {
			a, err = roster.Archive(tx, in.Name, in.Revision, archived)
			return err
		})
		return a, err
	}
}

// AgentVersionsInput names a saved agent.
type AgentVersionsInput struct {
	AgentName
	Paging
}

// ListAgentVersions lists every revision of a saved agent, the newest first.
func ListAgentVersions() Op[AgentVersionsInput, Page[roster.Agent]] {
	return define((*Node).listAgentVersions, Spec{
		Name: "agent versions", Summary: "List every version of a saved agent", Route: "GET /v1/agents/{name}/versions", Scope: access.Read,
	})
}

func (n *Node) listAgentVersions(ctx context.Context, in AgentVersionsInput) (Page[roster.Agent], error) {
	fetch := func(after store.Place, limit int) ([]roster.Agent, error) {
		return roster.Versions(n.Store.Read(ctx), in.Name, after.Rank, limit)
	}
	return page(in.Paging, fetch, func(a roster.Agent) store.Place { return store.Place{Rank: a.Revision} })
}
