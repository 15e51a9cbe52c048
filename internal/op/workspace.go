package op

import (
	"context"
	"net/http"
	"path/filepath"
	"strings"

	"reeve/internal/guard/access"
	"reeve/internal/platform/fspath"
	"reeve/internal/platform/git"
	"reeve/internal/platform/hint"
	"reeve/internal/platform/store"
	"reeve/internal/platform/text"
	"reeve/internal/work/checkout"
	"reeve/internal/work/workspace"
)

// MaxName is the length, in bytes, of the longest name or title.
const MaxName = 200

func workspaceOps() []Operation {
	return []Operation{AddWorkspace(), ListWorkspaces(), ShowWorkspace(), EditWorkspace(), TrustWorkspace()}
}

// AddWorkspaceInput names a folder.
type AddWorkspaceInput struct {
	Path string `json:"path" arg:"PATH" doc:"a repository or folder; absolute, unless dir is given. In a tenant, also a URL to clone"`
	Dir  string `json:"dir,omitempty" cli:"dir" doc:"the folder that a relative path starts from"`
	Name string `json:"name,omitempty" value:"NAME" doc:"what to call it (default: the folder's name)"`
	Once
}

// AddWorkspace adds a folder, or returns the workspace that it already is.
func AddWorkspace() Op[AddWorkspaceInput, workspace.Workspace] {
	return define((*Node).addWorkspace, Spec{
		Name: "workspace add", Summary: "Add a repository or folder to work in",
		Route: "POST /v1/workspaces", Scope: access.Run, Status: http.StatusCreated,
	})
}

func (n *Node) addWorkspace(ctx context.Context, in AddWorkspaceInput) (w workspace.Workspace, err error) {
	path, err := folder(in.Dir, in.Path)
	// A tenant may have no folder to name.
	if err != nil && n.isGuest() && git.IsURL(in.Path) {
		var clone checkout.Origin
		clone, err = n.locateOrigin(ctx, checkout.Origin{URL: strings.TrimSpace(in.Path)})
		path = clone.Path
	}
	if err != nil {
		return w, err
	}
	if in.Name, err = oneLine("name", in.Name); err != nil {
		return w, err
	}
	id, err := n.create(ctx, in.Once, "", func(tx *store.Tx) (string, error) {
		w, err := workspace.Ensure(tx, path, in.Name)
		return w.ID, err
	})
	if err != nil {
		return w, err
	}
	return workspace.Find(n.Store.Read(ctx), id)
}

// folder returns the real path of a folder that exists.
func folder(from, path string) (string, error) {
	if !filepath.IsAbs(path) {
		path = filepath.Join(from, path)
	}
	if !filepath.IsAbs(path) {
		return "", hint.With(hint.Invalidf("%.80q %w", path, errRelative), "Give the folder's whole path, on the machine that Reeve runs on.")
	}
	if !fspath.IsDir(path) {
		return "", hint.With(hint.Invalidf("%.200q is not a folder", path), "Give a folder that exists on the machine that Reeve runs on.")
	}
	return fspath.Real(path), nil
}

// oneLine tidies a name or a title.
func oneLine(what, given string) (string, error) {
	if len(given) > MaxName {
		return "", hint.Invalidf("the %s is longer than %d bytes", what, MaxName)
	}
	return strings.TrimSpace(text.Line(given)), nil
}

// WorkspacesInput picks workspaces.
type WorkspacesInput struct {
	Archived bool `json:"archived,omitempty" doc:"list the archived ones instead"`
	Paging
}

// ListWorkspaces lists workspaces.
func ListWorkspaces() Op[WorkspacesInput, Page[workspace.Workspace]] {
	return define((*Node).listWorkspaces, Spec{
		Name: "workspace list", Summary: "List the repositories and folders that Reeve works in",
		Route: "GET /v1/workspaces", Scope: access.Read,
	})
}

func (n *Node) listWorkspaces(ctx context.Context, in WorkspacesInput) (Page[workspace.Workspace], error) {
	fetch := func(after store.Place, limit int) ([]workspace.Workspace, error) {
		return workspace.List(n.Store.Read(ctx), in.Archived, after, limit)
	}
	return page(in.Paging, fetch, func(w workspace.Workspace) store.Place { return placeAt(w.Created, w.ID) })
}

// workspaceID completes the start of an id, if one is given.
func workspaceID(r store.Reader, typed string) (string, error) {
	if typed == "" {
		return "", nil
	}
	w, err := workspace.Find(r, typed)
	return w.ID, err
}

// WorkspaceID names one workspace.
type WorkspaceID struct {
	ID string `json:"id" arg:"ID" doc:"the workspace's id, or the start of it"`
}

// ShowWorkspace describes a workspace.
func ShowWorkspace() Op[WorkspaceID, workspace.Workspace] {
	show := func(n *Node, ctx context.Context, in WorkspaceID) (workspace.Workspace, error) {
		return workspace.Find(n.Store.Read(ctx), in.ID)
	}
	return define(show, Spec{Name: "workspace show", Summary: "Show a workspace", Route: "GET /v1/workspaces/{id}", Scope: access.Read})
}

// EditWorkspaceInput changes what it gives.
type EditWorkspaceInput struct {
	WorkspaceID
	Name     string `json:"name,omitempty" value:"NAME" doc:"a new name"`
	Archived *bool  `json:"archived,omitempty" doc:"leave it out of lists; its sessions and files stay"`
	Edited
}

// EditWorkspace renames or archives a workspace.
func EditWorkspace() Op[EditWorkspaceInput, workspace.Workspace] {
	return define((*Node).editWorkspace, Spec{
		Name: "workspace edit", Summary: "Rename or archive a workspace", Route: "PATCH /v1/workspaces/{id}", Scope: access.Run,
	})
}

func (n *Node) editWorkspace(ctx context.Context, in EditWorkspaceInput) (w workspace.Workspace, err error) {
	if in.Name, err = oneLine("name", in.Name); err != nil {
		return w, err
	}
	err = n.write(ctx, func(tx *store.Tx) (err error) {
		if w, err = workspace.Find(tx.Reader, in.ID); err != nil {
			return err
		}
		if err := store.CheckRevision("workspace "+w.ID, in.Revision, w.Revision); err != nil {
			return err
		}
		if in.Name != "" {
			w.Name = in.Name
		}
		if in.Archived != nil {
			w.Archived = *in.Archived
		}
		return workspace.Save(tx, &w)
	})
	return w, err
}
