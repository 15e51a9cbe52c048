// Package web is Reeve in a browser. Pages are rendered on the server and kept
// live over one stream. They only read, and only through operations: whatever a
// person does goes to an operation's own route, so the pages can do nothing that
// the API can't.
package web

//go:generate go run github.com/a-h/templ/cmd/templ@v0.3.1118 generate -log-level warn -include-version=false

import (
	"net/http"
	"slices"

	"reeve/internal/guard/access"
	"reeve/internal/surface/api"
	"reeve/internal/surface/web/assets"
	"reeve/internal/surface/web/automations"
	"reeve/internal/surface/web/changes"
	"reeve/internal/surface/web/chat"
	"reeve/internal/surface/web/goals"
	"reeve/internal/surface/web/inbox"
	"reeve/internal/surface/web/kanban"
	"reeve/internal/surface/web/memory"
	"reeve/internal/surface/web/rewind"
	"reeve/internal/surface/web/settings"
	"reeve/internal/surface/web/studies"
	"reeve/internal/surface/web/task"
	"reeve/internal/surface/web/ui"
	"reeve/internal/surface/web/usage"
	"reeve/internal/surface/web/welcome"
	"reeve/internal/surface/web/workbench"
)

func routes() []ui.Route {
	return slices.Concat(
		ownRoutes(),
		inbox.Routes(),
		kanban.Routes(),
		task.Routes(),
		goals.Routes(),
		chat.Routes(),
		rewind.Routes(),
		workbench.Routes(),
		automations.Routes(),
		memory.Routes(),
		usage.Routes(),
		studies.Routes(),
		settings.Routes(),
		welcome.Routes(),
		changes.Routes(),
	)
}

func ownRoutes() []ui.Route {
	return []ui.Route{{Path: "/bell", Show: ui.Bell}, {Path: "/palette", Show: palette}}
}

// Mount adds the pages to a server.
func Mount(server *api.Server) {
	for _, route := range routes() {
		server.Guarded("GET "+route.Path, access.Read, func(w http.ResponseWriter, r *http.Request) error {
			return route.Serve(api.NodeOf(r.Context()), w, r)
		})
	}
	server.Guarded("GET /live", access.Read, func(w http.ResponseWriter, r *http.Request) error {
		feed, err := live(api.NodeOf(r.Context()), r)
		if err != nil {
			return err
		}
		return server.Stream(w, r, feed)
	})
	// These hold nothing of the home's, and are needed before a person has signed in.
	server.Open("GET /assets/{version}/{name...}", assets.Serve)
	server.Open("GET /worker.js", assets.ServeWorker)
	server.Open("GET /invitation", func(w http.ResponseWriter, r *http.Request) error {
		return ui.Write(w, r, http.StatusOK, ui.Bare("Invitation", invitation(r.URL.Query().Get("code"))))
	})
	server.Open("GET /offline", func(w http.ResponseWriter, r *http.Request) error {
		return ui.Write(w, r, http.StatusOK, ui.Bare("No connection", offline(), "offline.js"))
	})
}

// Choose asks a person which of their tenants to sign in to.
func Choose(w http.ResponseWriter, r *http.Request, tenants []string, next string) error {
	return ui.Write(w, r, http.StatusOK, ui.Bare("Choose a tenant", chooseTenant(tenants, next)))
}

// Explain shows a browser why it gets no page. signInAt is where a provider can sign it in, or "".
func Explain(w http.ResponseWriter, r *http.Request, p api.Problem, signInAt string) {
	page := ui.Document(ui.Page{Title: p.Title, Body: problem(p)}, ui.Visit{})
	if p.Status == http.StatusUnauthorized {
		page = ui.Bare("Sign in", signIn(r.URL.Path == "/signin", signInAt), "signin.js")
	}
	_ = ui.Write(w, r, p.Status, page) // A browser that has gone can't be told.
}
