package kanban

import (
	"slices"
	"strings"

	"reeve/internal/op"
	"reeve/internal/surface/web/ui"
)

// filterNames are the parts of the URL's query that narrow the tasks, beside the workflow.
func filterNames() []string {
	return []string{"q", "workspace", "state", "priority", "agent", "label", "step", "parent", "archived"}
}

func readFilter(r *ui.Request) op.TaskFilter {
	return op.TaskFilter{
		Search: r.Query("q"), Workspace: r.Query("workspace"), Workflow: strings.ToLower(r.Query("workflow")), State: r.Query("state"),
		Priority: r.Query("priority"), Agent: r.Query("agent"), Label: r.Query("label"), Step: r.Query("step"), Parent: r.Query("parent"),
		Archived: r.Query("archived") != "",
	}
}

// link returns the board's URL with these changes. It keeps the view and the filter, and
// not how far the person had scrolled.
func (s *scene) link(pairs ...string) string {
	var kept []string
	for _, name := range append(filterNames(), "view", "workflow") {
		kept = append(kept, name, s.Query(name))
	}
	return ui.With("/board", append(kept, pairs...)...)
}

func (s *scene) unfiltered() string {
	return ui.With("/board", "view", string(s.view), "workflow", s.Query("workflow"))
}

func (s *scene) isFiltered() bool {
	return slices.ContainsFunc(filterNames(), func(name string) bool { return s.Query(name) != "" })
}

// chips lists the filters that are set, each with the link that lifts it. The search shows in its own box.
func (s *scene) chips() (chips []ui.Link) {
	for _, name := range filterNames() {
		words := name + ": " + s.Query(name)
		switch name {
		case "workspace":
			words = name + ": " + nameIn(s.workspaces, s.Query(name))
		case "archived":
			words = name
		}
		if name != "q" && s.Query(name) != "" {
			chips = append(chips, ui.Link{Name: words, URL: s.link(name, "")})
		}
	}
	return chips
}

func (s *scene) views() []ui.Link {
	link := func(name string, v view, key string) ui.Link {
		return ui.Link{Name: name, URL: s.link("view", string(v)), Current: s.view == v, Key: key}
	}
	return []ui.Link{link("Columns", asColumns, "1"), link("List", asList, "2"), link("Graph", asGraph, "3")}
}

// tabs lists the workflows that have tasks, if there is a choice. Columns are those of one
// workflow, so only the other views can show all at once.
func (s *scene) tabs() (tabs []ui.Link) {
	names := workflows(s.all.Groups, s.matching.Groups)
	if s.filter.Workflow != "" && !slices.Contains(names, s.filter.Workflow) {
		names = append(names, s.filter.Workflow)
	}
	if len(names) < 2 {
		return nil
	}
	if s.view != asColumns {
		tabs = append(tabs, ui.Link{Name: "All", URL: s.link("workflow", ""), Current: s.filter.Workflow == "", Count: s.matching.Total})
	}
	for _, name := range names {
		tabs = append(tabs, ui.Link{Name: name, URL: s.link("workflow", name, "step", ""), Current: name == s.filter.Workflow, Count: tally(s.matching, name, "")})
	}
	return tabs
}

// suggestions lists what the tasks on the page have of something, each once.
func (s *scene) suggestions(of func(op.Task) []string) (words []string) {
	for _, t := range s.shown {
		words = append(words, of(t)...)
	}
	slices.Sort(words)
	return slices.Compact(words)
}

func agentOf(t op.Task) []string  { return []string{t.Glance.Agent} }
func labelsOf(t op.Task) []string { return t.Labels }
