// Package memory is the pages on which people read, edit and turn off what agents
// remember, and ask the knowledge base.
package memory

import (
	"slices"
	"strings"

	"github.com/a-h/templ"

	"reeve/internal/agent/memory"
	"reeve/internal/op"
	"reeve/internal/surface/web/ui"
	"reeve/internal/work/workspace"
)

const (
	top = "/memory"
	// mostMatches is how many a search shows.
	mostMatches = 20
)

// Routes returns the pages'.
func Routes() []ui.Route {
	return []ui.Route{
		{Path: top, Show: showing(notes)},
		{Path: top + "/archive", Show: showing(archive)},
		{Path: top + "/notes/{id}", Show: showing(note)},
		{Path: top + "/knowledge", Show: showing(knowledge)},
		{Path: top + "/options", Show: showing(options)},
	}
}

// A view is the memory of one workspace.
type view struct {
	*ui.Request
	op.Within
	workspaces []workspace.Workspace
	status     op.MemoryStatus
}

func showing(body func(view) templ.Component) func(*ui.Request) ui.Page {
	return func(r *ui.Request) ui.Page {
		v := view{Request: r, Within: op.Within{Workspace: r.Query("workspace")}, workspaces: ui.Read(r, op.ListWorkspaces(), op.WorkspacesInput{}).Items}
		if v.Workspace == "" && len(v.workspaces) > 0 {
			v.Workspace = v.workspaces[0].ID
		}
		v.status = ui.Read(r, op.DescribeMemory(), v.Within)
		return ui.Page{Title: "Memory", Section: top, Body: frame(v, body(v))}
	}
}

// to returns the address of another of the pages, for the same workspace.
func (v view) to(under string) string { return ui.With(top+under, "workspace", v.Workspace) }

func (v view) tabs() (links []ui.Link) {
	for _, tab := range [][2]string{{"Notes", ""}, {"Archive", "/archive"}, {"Knowledge", "/knowledge"}, {"Options", "/options"}} {
		links = append(links, ui.Link{Name: tab[0], URL: v.to(tab[1]), Current: v.URL.Path == top+tab[1]})
	}
	return links
}

// scopes lists those that a note can be given here, the usual one first.
func (v view) scopes() []memory.Scope {
	if v.Workspace == "" {
		return []memory.Scope{memory.User}
	}
	return []memory.Scope{memory.Workspace, memory.User, memory.Agent}
}

func (v view) isOn(scope memory.Scope) bool {
	return slices.ContainsFunc(v.status.Scopes, func(s op.MemoryScope) bool { return s.Scope == scope && s.On })
}

func (v view) query() op.QueryInput {
	return op.QueryInput{Query: v.Query("q"), Limit: mostMatches, Within: v.Within}
}

func (v view) list(archived bool) op.Page[memory.Note] {
	return ui.Read(v.Request, op.ListMemories(), op.MemoriesInput{Archived: archived, Within: v.Within, Paging: op.Paging{Cursor: v.Query("cursor")}})
}

func notes(v view) templ.Component {
	if v.Query("q") == "" {
		return noteList(v, v.list(false), "", nil)
	}
	found, err := ui.Try(v.Request, op.SearchMemory(), v.query())
	return noteList(v, op.Page[memory.Note]{Items: found.Matches}, found.Warning, err)
}

func archive(v view) templ.Component { return archiveList(v, v.list(true)) }

func note(v view) templ.Component {
	id := op.MemoryID{ID: v.PathValue("id"), Within: v.Within}
	return oneNote(v, id, ui.Read(v.Request, op.ShowMemory(), id))
}

func knowledge(v view) templ.Component {
	var result templ.Component = templ.NopComponent
	if id := v.Query("answer"); id != "" {
		result = answer(ui.Read(v.Request, op.ShowKnowledgeAnswer(), op.AnswerID{ID: id}))
	} else if v.Query("q") != "" {
		result = passages(ui.Try(v.Request, op.SearchKnowledge(), v.query()))
	}
	return bases(v, ui.Read(v.Request, op.ListKnowledge(), op.KnowledgeInput{Within: v.Within}).Items, result)
}

func scopeOf(n memory.Note) string { return strings.TrimSpace(string(n.Scope) + " " + n.Agent) }

func whoGets(scope memory.Scope) string {
	return map[memory.Scope]string{
		memory.User: "Every agent in every workspace", memory.Workspace: "Every agent in this workspace", memory.Agent: "One agent in this workspace",
	}[scope]
}
