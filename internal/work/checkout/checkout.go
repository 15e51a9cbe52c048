// Package checkout gives a run the files that it works on: the person's own,
// or a private clone whose result comes back as a branch.
//
// The person's files, index, HEAD and config are never written. What is copied
// in or made by set-up is never taken for the agent's work. Every step can be
// killed at any point and called again.
package checkout

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"reeve/internal/platform/fspath"
	"reeve/internal/platform/git"
	"reeve/internal/platform/hint"
)

// The folders of the data folder that belong to this package.
const (
	checkoutsDir = "checkouts" // by id: the work trees that agents write
	snapshotsDir = "snapshots" // by id: Reeve's git directory and record for each
	mirrorsDir   = "mirrors"   // by repository: the objects
)

// A Checkout is one run's view of its files. The caller holds the session's
// lease, and calls one method at a time.
type Checkout struct {
	plan    Plan
	dataDir string
	dir     string // under snapshotsDir
	store   git.Store
}

// A record is how far a private checkout has come.
type record struct {
	// Start is the commit that the folder was filled from.
	Start string `json:"start"`
	// Ready is the tree as set-up left it, and "" until set-up has passed.
	Ready      string      `json:"ready,omitempty"`
	Prepared   Prepared    `json:"prepared"`
	Submodules []submodule `json:"submodules,omitempty"`
	Delivered  Delivery    `json:"delivered,omitzero"`
	// Intended is a delivery that may or may not have happened.
	Intended Delivery `json:"intended,omitzero"`
}

// Open returns the checkout that plan describes, kept under the absolute path
// dataDir. It starts no process and writes nothing.
func Open(dataDir, id string, plan Plan) *Checkout {
	dataDir = fspath.Real(dataDir)
	dir := filepath.Join(dataDir, snapshotsDir, id)
	return &Checkout{plan, dataDir, dir, git.Store{
		Dir:      filepath.Join(dir, "git"),
		WorkTree: plan.Root,
		Hidden:   ownPaths(plan.Root, dataDir),
	}}
}

// ownPaths returns the paths under root that hold Reeve's data, which are
// nobody's work.
func ownPaths(root, dataDir string) []string {
	switch rel, err := filepath.Rel(root, dataDir); {
	case err != nil || !filepath.IsLocal(rel):
		return nil
	case rel == ".":
		return []string{checkoutsDir, snapshotsDir, mirrorsDir}
	default:
		return []string{rel}
	}
}

// createStore makes store from the repository or folder at root.
func (c *Checkout) createStore(ctx context.Context, store git.Store, root string) error {
	source, err := git.OpenSource(ctx, root)
	if err != nil {
		return err
	}
	return store.Create(ctx, source, filepath.Join(c.dataDir, mirrorsDir))
}

// load returns the record, which is zero if none has been saved.
func (c *Checkout) load() (record, error) {
	var r record
	data, err := c.read("record.json")
	if err == nil && data != nil {
		err = json.Unmarshal(data, &r)
	}
	if err != nil {
		return record{}, fmt.Errorf("read the checkout's record in %s: %w", c.dir, err)
	}
	return r, c.store.Unlock()
}

// loadReady is load for the steps that need Prepare to have passed.
func (c *Checkout) loadReady() (record, error) {
	r, err := c.load()
	if err == nil && r.Ready == "" {
		err = hint.With(fmt.Errorf("the checkout at %s is not set up", c.plan.Root), "Run again with --continue.")
	}
	return r, err
}

func (c *Checkout) save(r record) error {
	data, err := json.Marshal(r)
	if err != nil {
		return err
	}
	return c.write("record.json", data)
}

// read returns one of the checkout's own files, or nil if it is absent.
func (c *Checkout) read(name string) ([]byte, error) {
	data, err := os.ReadFile(filepath.Join(c.dir, name))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return data, err
}

// write replaces one of the checkout's own files, durably and in one step.
func (c *Checkout) write(name string, data []byte) error {
	path := filepath.Join(c.dir, name)
	f, err := os.OpenFile(path+".new", os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	_, err = f.Write(data)
	if err := errors.Join(err, f.Sync(), f.Close()); err != nil {
		return err
	}
	return os.Rename(f.Name(), path)
}
