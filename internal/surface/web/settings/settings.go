// Package settings is the pages on which a person sets Reeve up. No key or token is
// ever part of one. An editor keeps unsaved text over a reload, and never saves over a
// newer revision unasked. What a caller may not do is left out, with the reason.
package settings

import (
	"strings"

	"github.com/a-h/templ"

	"reeve/internal/op"
	"reeve/internal/surface/web/ui"
)

// A section is one entry of the settings' own navigation.
type section struct{ path, name string }

func sections() []section {
	return []section{
		{"workspaces", "Workspaces"}, {"providers", "Providers and keys"}, {"agents", "Agents"}, {"workflows", "Workflows"},
		{"mcp", "MCP servers"}, {"skills", "Skills and prompts"}, {"hooks", "Hooks"}, {"packs", "Packs"}, {"channels", "Channels"},
		{"rules", "Rules"}, {"budgets", "Budgets"}, {"people", "People"}, {"access", "Tokens and sign-in"}, {"nodes", "Nodes and queues"},
		{"audit", "Audit log"}, {"file", "Settings file"},
	}
}

// Routes returns the pages'.
func Routes() []ui.Route {
	return []ui.Route{
		{Path: "/settings", Show: func(*ui.Request) ui.Page { return ui.Redirect(pathTo("workspaces")) }},
		{Path: "/settings/workspaces", Show: listWorkspaces},
		{Path: "/settings/workspaces/{id}", Show: showWorkspace},
		{Path: "/settings/providers", Show: listProviders},
		{Path: "/settings/agents", Show: listAgents},
		{Path: "/settings/agents/{name}", Show: showAgent},
		{Path: "/settings/new-agent", Show: newAgent},
		{Path: "/settings/workflows", Show: listWorkflows},
		{Path: "/settings/workflows/{name}", Show: showWorkflow},
		{Path: "/settings/new-workflow", Show: newWorkflow},
		{Path: "/settings/skills", Show: listSkills},
		{Path: "/settings/skills/{name}", Show: showSkill},
		{Path: "/settings/hooks", Show: listHooks},
		{Path: "/settings/packs", Show: listPacks},
		{Path: "/settings/packs/{name}", Show: showPack},
		{Path: "/settings/mcp", Show: listMCP},
		{Path: "/settings/channels", Show: listChannels},
		{Path: "/settings/rules", Show: showRules},
		{Path: "/settings/budgets", Show: showBudgets},
		{Path: "/settings/people", Show: showPeople},
		{Path: "/settings/access", Show: showAccess},
		{Path: "/settings/nodes", Show: showNodes},
		{Path: "/settings/audit", Show: showAudit},
		{Path: "/settings/file", Show: showFile},
	}
}

func pathTo(steps ...string) string { return ui.Path("settings", strings.Join(steps, "/")) }

// page puts a body under one of the sections.
func page(under, title string, body templ.Component) ui.Page {
	return ui.Page{Title: title + " · Settings", Section: "/settings", Body: frame(under, body), Scripts: []string{"settings.js"}}
}

// Value returns the setting in force that keys lead to, or the zero value.
func Value[T any](view op.SettingsView, keys ...string) T {
	var at any = view.Settings
	for _, key := range keys {
		section, _ := at.(map[string]any)
		at = section[key]
	}
	value, _ := at.(T)
	return value
}

// setting is the input that sets a key. A form gives its own value.
func setting(key, value string) op.SettingInput {
	return op.SettingInput{SettingKey: op.SettingKey{Key: key}, Value: value}
}
