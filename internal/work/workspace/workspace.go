// Package workspace lists the repositories and folders that Reeve works in. A
// folder is listed once, however often and by whatever link it is added.
package workspace

import (
	"path/filepath"
	"time"

	"reeve/internal/platform/hint"
	"reeve/internal/platform/store"
)

// A Workspace is a repository or a folder.
type Workspace struct {
	ID string `json:"id"`
	// Path is absolute, with links resolved.
	Path     string    `json:"path"`
	Name     string    `json:"name"`
	Archived bool      `json:"archived"`
	Revision int64     `json:"revision"`
	Created  time.Time `json:"created"`
}

const selectWorkspaces = `SELECT id, path, name, archived, revision, created FROM workspaces WHERE tenant = $1 `

func scan(row store.Row) (w Workspace, err error) {
	var created int64
	err = row.Scan(&w.ID, &w.Path, &w.Name, &w.Archived, &w.Revision, &created)
	w.Created = store.Time(created)
	return w, err
}

// Ensure returns the workspace at a real path, which it adds if need be.
func Ensure(tx *store.Tx, path, name string) (Workspace, error) {
	if name == "" {
		name = filepath.Base(path)
	}
	err := tx.Exec(`INSERT INTO workspaces (tenant, id, path, name, created) VALUES ($1, $2, $3, $4, $5) ON CONFLICT DO NOTHING`,
		store.NewID(), path, tx.Mask(name), tx.Now.UnixMicro())
	if err != nil {
		return Workspace{}, err
	}
	return At(tx.Reader, path)
}

// At returns the workspace at a real path, or the zero one.
func At(r store.Reader, path string) (Workspace, error) {
	return store.Optional(store.One(r, scan, selectWorkspaces+`AND path = $2`, path))
}

// Find returns the workspace with this id, or the only one whose id begins so.
func Find(r store.Reader, id string) (Workspace, error) {
	w, err := store.ByPrefix(r, "workspace", scan, selectWorkspaces, id)
	return w, hint.With(err, "List them with: reeve workspace list")
}

// List returns the workspaces that come after a place, oldest first.
func List(r store.Reader, archived bool, after store.Place, limit int) ([]Workspace, error) {
	return store.All(r, scan, selectWorkspaces+`AND archived = $2 AND (created, id) > ($3, $4) ORDER BY created, id LIMIT $5`,
		archived, after.Rank, after.ID, limit)
}

// Save stores a workspace's name and whether it is archived, as its next revision.
func Save(tx *store.Tx, w *Workspace) error {
	w.Revision++
	w.Name = tx.Mask(w.Name)
	return tx.Exec(`UPDATE workspaces SET name = $3, archived = $4, revision = $5 WHERE tenant = $1 AND id = $2`,
		w.ID, w.Name, w.Archived, w.Revision)
}
