// Package welcome takes a person from an empty home to a running task in three
// steps: a repository, who does the work, and the task. All that a step needs is in its
// URL or on the server, so each can be reloaded or come back to.
package welcome

import (
	"cmp"
	"slices"

	"github.com/a-h/templ"

	"reeve/internal/guard/access"
	"reeve/internal/op"
	"reeve/internal/platform/config"
	"reeve/internal/platform/model/connect"
	"reeve/internal/surface/web/settings"
	"reeve/internal/surface/web/ui"
	"reeve/internal/surface/wording"
	"reeve/internal/work/workspace"
)

// The steps' paths.
const (
	repositoryStep = "/welcome"
	agentStep      = "/welcome/agent"
	taskStep       = "/welcome/task"
)

// Routes returns the steps'.
func Routes() []ui.Route {
	return []ui.Route{
		{Path: repositoryStep, Show: orRefusal(chooseRepository)},
		{Path: agentStep, Show: orRefusal(inWorkspace(chooseAgent))},
		{Path: taskStep, Show: orRefusal(inWorkspace(firstTask))},
	}
}

func step(path, workspace, title string, body templ.Component) ui.Page {
	return ui.Page{Title: title, Body: frame(path, workspace, title, body)}
}

func at(path, workspace string) string { return ui.With(path, "workspace", workspace) }

func orRefusal(show func(*ui.Request) ui.Page) func(*ui.Request) ui.Page {
	return func(r *ui.Request) ui.Page {
		if !ui.May(r.Context(), access.Run) {
			return step(repositoryStep, "", "Welcome to Reeve", ui.Lacks(access.Run, "Starting work"))
		}
		return show(r)
	}
}

// inWorkspace sends someone who has skipped the first step back to it.
func inWorkspace(show func(*ui.Request, workspace.Workspace) ui.Page) func(*ui.Request) ui.Page {
	return func(r *ui.Request) ui.Page {
		if r.Query("workspace") == "" {
			return ui.Redirect(repositoryStep)
		}
		return show(r, ui.Read(r, op.ShowWorkspace(), op.WorkspaceID{ID: r.Query("workspace")}))
	}
}

func chooseRepository(r *ui.Request) ui.Page {
	if id := r.Query("workspace"); id != "" {
		found := ui.Read(r, op.InspectFolder(), op.Within{Workspace: id})
		if found.Trusted || len(found.Parts()) == 0 {
			return ui.Redirect(at(agentStep, id))
		}
		return step(repositoryStep, id, "Do you trust this repository's settings?", trust(found, id))
	}
	known := ui.Read(r, op.ListWorkspaces(), op.WorkspacesInput{}).Items
	var started string
	// A folder that can't be inspected is only not suggested.
	if here, _ := ui.Try(r, op.InspectFolder(), op.Within{}); here.Repository {
		started = here.Root
	}
	known = slices.DeleteFunc(known, func(w workspace.Workspace) bool { return w.Path == started })
	return step(repositoryStep, "", "Which repository should Reeve work on?", repositories(started, known))
}

func chooseAgent(r *ui.Request, w workspace.Workspace) ui.Page {
	found := ui.Read(r, op.Discover(), struct{}{})
	keyless := slices.DeleteFunc(ui.Read(r, op.ListProviders(), op.Paging{}).Items, func(p connect.ProviderInfo) bool {
		return p.KeyVariable == "" || p.KeyFrom == "environment"
	})
	return step(agentStep, w.ID, "Who should do the work?", agents(found, keyless, at(taskStep, w.ID)))
}

func firstTask(r *ui.Request, w workspace.Workspace) ui.Page {
	within := op.Within{Workspace: w.ID}
	inForce := ui.Read(r, op.ShowSettings(), within)
	who := worker(settings.Value[string](inForce, "board", "agent"), settings.Value[string](inForce, "model"))
	return step(taskStep, w.ID, "What should it do first?", task(w, ui.Read(r, op.InspectFolder(), within), who))
}

// worker names who new tasks get, or is "" if nobody has been chosen.
func worker(agent, model string) string {
	if cmp.Or(agent, config.BuiltinAgent) != config.BuiltinAgent {
		return agent
	}
	return wording.Model(model)
}
