// Package checkout gives a run the files that it works on: the person's own,
// or a private clone whose result comes back as a branch. A task has one such
// clone for each of its repositories, which start from the branch that it lands on.
//
// The person's files, index, HEAD and config are never written. What is copied
// in or made by set-up is never taken for the agent's work. Every step can be
// killed at any point and called again.
package checkout

import (
	"cmp"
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
	clonesDir    = "clones"    // by URL: Reeve's own copy of a repository
)

// A Checkout is one run's view of its files. The caller holds the session's
// lease, and calls one method at a time.
type Checkout struct {
	plan    Plan
	dataDir string
	dir     string // under snapshotsDir
	store   git.Store
	source  *git.Source // once it has been opened
	// parts has a checkout for each repository, if there are several.
	parts []*Checkout
}

// A record is how far a private checkout has come.
type record struct {
	// Start is the tree that the folder was filled from.
	Start string `json:"start"`
	// Ready is the tree as set-up left it, and "" until set-up has passed.
	Ready      string      `json:"ready,omitempty"`
	Prepared   Prepared    `json:"prepared"`
	Submodules []submodule `json:"submodules,omitempty"`
	Delivered  Delivery    `json:"delivered,omitzero"`
	// Intended is a delivery that may or may not have happened.
	Intended Delivery `json:"intended,omitzero"`
	// DeliveredOn is the Base that the delivered work was built on.
	DeliveredOn string `json:"delivered_on,omitempty"`
	// Tainted is set if a commit beneath the last delivery may hold a secret.
	Tainted bool `json:"tainted,omitempty"`
	// Joined is the last commit of other people's that was merged into the files.
	Joined string `json:"joined,omitempty"`
	// Amended overrules the plan, since a caller may die before it stores the new one.
	Amended *amendment `json:"amended,omitempty"`
	// Absorbed is a merge into the files that no delivery has had yet.
	Absorbed *absorption `json:"absorbed,omitempty"`
	// Carried is the tree of the files as another machine left them, until the folder here holds that.
	Carried string `json:"carried,omitempty"`
	// Conflicts are the files in which the last such merge left something to settle.
	Conflicts []string `json:"conflicts,omitempty"`
}

// An amendment is the part of a plan that can change once work is under way.
type amendment struct {
	Base   string `json:"base"`
	Branch string `json:"branch"`
	Target string `json:"target"`
	After  []Work `json:"after,omitempty"`
}

// Open returns the checkout that plan describes, kept under the absolute path
// dataDir by the plan's ID, or else by id. It starts no process and writes nothing.
func Open(dataDir, id string, plan Plan) *Checkout {
	dataDir = fspath.Real(dataDir)
	dir := filepath.Join(dataDir, snapshotsDir, cmp.Or(plan.ID, id))
	c := open(dataDir, dir, plan)
	if len(plan.Also) > 0 {
		first := plan
		first.Also = nil
		c.parts = []*Checkout{open(dataDir, dir, first)}
		for _, other := range plan.Also {
			c.parts = append(c.parts, c.openBeside(other))
		}
	}
	return c
}

func open(dataDir, dir string, plan Plan) *Checkout {
	return &Checkout{plan: plan, dataDir: dataDir, dir: dir, store: git.Store{
		Dir:      filepath.Join(dir, "git"),
		WorkTree: plan.Root,
		Hidden:   ownPaths(plan.Root, dataDir),
	}}
}

func (c *Checkout) openBeside(plan Plan) *Checkout {
	return open(c.dataDir, filepath.Join(c.dir, "also", filepath.Base(plan.Root)), plan)
}

// ownPaths returns the paths under root that hold Reeve's data, which are
// nobody's work.
func ownPaths(root, dataDir string) []string {
	switch rel, err := filepath.Rel(root, dataDir); {
	case err != nil || !filepath.IsLocal(rel):
		return nil
	case rel == ".":
		return []string{checkoutsDir, snapshotsDir, mirrorsDir, clonesDir, copiesDir}
	default:
		return []string{rel}
	}
}

// open returns the repository or folder that the checkout is of.
func (c *Checkout) open(ctx context.Context) (git.Source, error) {
	if c.source == nil {
		source, err := git.OpenSource(ctx, c.plan.Source)
		if err == nil && c.plan.Folder {
			source, err = source.Shadow(ctx, c.mirrors(), ownPaths(c.plan.Source, c.dataDir))
		}
		if err != nil {
			return source, err
		}
		c.source = &source
	}
	return *c.source, nil
}

func (c *Checkout) mirrors() string { return filepath.Join(c.dataDir, mirrorsDir) }

// ensureStore makes the store, unless it is there. It is quicker if told the commits that are needed.
func (c *Checkout) ensureStore(ctx context.Context, commits ...string) error {
	if c.store.Exists() {
		return nil
	}
	source, err := c.open(ctx)
	if err != nil {
		return err
	}
	return c.store.Create(ctx, source, c.mirrors(), commits...)
}

// recorded returns the record, which is zero if none has been saved, and brings
// the plan up to date with it. It is safe while another process uses the checkout.
func (c *Checkout) recorded() (record, error) {
	var r record
	data, err := c.read("record.json")
	if err == nil && data != nil {
		err = json.Unmarshal(data, &r)
	}
	if err != nil {
		return record{}, fmt.Errorf("read the checkout's record in %s: %w", c.dir, err)
	}
	if a := r.Amended; a != nil {
		c.plan.Base, c.plan.Branch, c.plan.Target, c.plan.After = a.Base, a.Branch, a.Target, a.After
	}
	return r, nil
}

// load returns the record, and clears away what a killed process left.
func (c *Checkout) load() (record, error) {
	r, err := c.recorded()
	if err != nil {
		return r, err
	}
	return r, c.store.Unlock()
}

// amend saves the record, with the plan as it stands.
func (c *Checkout) amend(r *record) error {
	r.Amended = &amendment{c.plan.Base, c.plan.Branch, c.plan.Target, c.plan.After}
	return c.save(*r)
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
	if _, err = f.Write(data); err == nil && len(data) > 0 {
		err = f.Sync()
	}
	if err := errors.Join(err, f.Close()); err != nil {
		return err
	}
	return os.Rename(f.Name(), path)
}
