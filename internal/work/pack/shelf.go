package pack

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"reeve/internal/platform/config"
	"reeve/internal/platform/fspath"
	"reeve/internal/platform/hint"
	"reeve/internal/platform/text"
)

// MaxInstalled is how many packs a home can have.
const MaxInstalled = 200

// A Shelf is the packs, indexes and keys of a home. Its callers let one of them change it at a time.
type Shelf struct{ Home config.Home }

func (s Shelf) recordFile(name string) string { return filepath.Join(s.Home.Packs(), name+".json") }

// List returns the installed packs, by name.
func (s Shelf) List() (all []Record, err error) {
	for _, path := range config.PackRecords(s.Home) {
		var r Record
		if err := config.ReadPackRecord(path, &r); err != nil {
			return nil, err
		}
		all = append(all, r)
	}
	return all, nil
}

// Find returns an installed pack.
func (s Shelf) Find(name string) (r Record, err error) {
	if r.Name, err = ParseName(name); err != nil {
		return r, err
	}
	if !fspath.Exists(s.recordFile(r.Name)) {
		return Record{}, hint.With(hint.NotFound.Refusef("no pack %s is installed", r.Name), "List them with: reeve pack list")
	}
	err = config.ReadPackRecord(s.recordFile(r.Name), &r)
	return r, err
}

// Save replaces a pack's record, which is the moment at which a version begins to count.
func (s Shelf) Save(r Record) error {
	data, err := json.Marshal(r)
	if err != nil {
		return err
	}
	return config.WriteFile(s.recordFile(r.Name), data)
}

// Signer names who has signed a pack, if the person trusts their key.
func (s Shelf) Signer(r Record) string { return s.owner(r.Key) }

// A Candidate is a pack that has been fetched, and the one that it would replace, if any.
type Candidate struct {
	Record
	Had   Record
	files *Files
}

// Fetch reads a pack from where it is, and installs nothing.
func (s Shelf) Fetch(ctx context.Context, from Origin, signedOnly bool) (c Candidate, err error) {
	if c.files, err = from.fetch(ctx); err != nil {
		return c, err
	}
	if c.Record, err = Read(c.files, from); err != nil {
		return c, err
	}
	if c.Had, err = s.Find(c.Name); err != nil && !errors.Is(err, hint.NotFound) {
		return c, err
	}
	if c.SignedOnly = signedOnly || c.Had.SignedOnly; c.SignedOnly && s.Signer(c.Record) == "" {
		return c, hint.With(hint.Untrusted.Refusef("%s is not signed by a key that you trust", c.Name), "Get its maker's key from them, and run: reeve pack key trust NAME KEY")
	}
	return c, nil
}

// Consent stands for all that a person says yes to.
func (c Candidate) Consent() string {
	return digest(c.Name, c.Digest, c.Origin.Source, string(c.Origin.Listing), c.Had.Digest)
}

// Changes says how the candidate differs from what is installed in what runs, or in whose it is.
func (c Candidate) Changes() (changes []string) {
	now, had := c.Record, c.Had
	if had.Name == "" {
		return nil
	}
	add := func(what string, a, b any) {
		if !sameJSON(a, b) {
			changes = append(changes, what)
		}
	}
	add("its signing key, which was "+cmp.Or(had.Key, "none"), now.Key, had.Key)
	add("its source, which was "+had.Origin.Source, now.Origin.Source, had.Origin.Source)
	add("its hooks", now.Hooks, had.Hooks)
	add("its MCP servers", now.Servers, had.Servers)
	add("its workflows", now.Workflows, had.Workflows)
	add("its automations", now.Automations, had.Automations)
	add("what its agents run, or may do", unworded(now.Agents), unworded(had.Agents))
	add("what it needs", now.About.Wants, had.About.Wants)
	both := maps.Collect(maps.All(had.Programs))
	maps.Copy(both, now.Programs)
	files := slices.DeleteFunc(slices.Sorted(maps.Keys(both)), func(name string) bool { return now.Programs[name] == had.Programs[name] })
	if len(files) > 0 {
		changes = append(changes, text.Count(len(files), "file")+" that may run: "+text.Shorten(strings.Join(files, ", "), 300))
	}
	return changes
}

// sameJSON compares two values as a record would store them.
func sameJSON(a, b any) bool {
	spell := func(v any) string {
		data, _ := json.Marshal(v) // Both are parts of a record.
		if slices.Contains([]string{"[]", "{}"}, string(data)) {
			return "null"
		}
		return string(data)
	}
	return spell(a) == spell(b)
}

func unworded(agents []config.Agent) []config.Agent {
	agents = slices.Clone(agents)
	for i := range agents {
		agents[i].Description, agents[i].Instructions = "", ""
	}
	return agents
}

// Install has the candidate count from now on. The files of the version before stay, for the
// runs that are under way.
func (s Shelf) Install(c Candidate) (Record, error) {
	if c.Had.Name == "" && len(config.PackRecords(s.Home)) >= MaxInstalled {
		return c.Record, hint.With(hint.TooMany.Refusef("%d packs are installed, which is the limit", MaxInstalled), "Remove one first.")
	}
	dir := c.Dir(s.Home)
	draft := filepath.Join(filepath.Dir(dir), "new")
	if err := errors.Join(os.RemoveAll(draft), os.MkdirAll(c.DataDir(s.Home), 0o700)); err != nil {
		return c.Record, err
	}
	if !fspath.IsDir(dir) {
		if err := c.files.write(draft, true); err != nil {
			return c.Record, errors.Join(err, os.RemoveAll(draft))
		}
		if err := os.Rename(draft, dir); err != nil {
			return c.Record, err
		}
	}
	c.Installed = time.Now().UTC()
	if err := s.Save(c.Record); err != nil || c.Digest == c.Had.Digest {
		return c.Record, err
	}
	return c.Record, s.prune(c.Name, c.Digest, c.Had.Digest)
}

// prune deletes the versions of a pack but those to keep.
func (s Shelf) prune(name string, keep ...string) (err error) {
	dir := filepath.Join(s.Home.Packs(), name)
	versions, _ := os.ReadDir(dir)
	for _, v := range versions {
		if v.Name() == "data" || slices.Contains(keep, v.Name()) {
			continue
		}
		// Under its own name, a folder is always whole.
		gone := filepath.Join(dir, "new")
		if v.Name() != "new" {
			err = errors.Join(err, os.RemoveAll(gone), os.Rename(filepath.Join(dir, v.Name()), gone))
		}
		err = errors.Join(err, os.RemoveAll(gone))
	}
	return err
}

// Remove uninstalls a pack, even one whose record is damaged. What its hooks have saved stays.
func (s Shelf) Remove(name string) (Record, error) {
	r, err := s.Find(name)
	if r.Name == "" {
		return r, err
	}
	if err := os.Remove(s.recordFile(r.Name)); err != nil {
		return r, err
	}
	err = s.prune(r.Name)
	// Each of these goes only if it is empty.
	_, _ = os.Remove(r.DataDir(s.Home)), os.Remove(filepath.Dir(r.DataDir(s.Home)))
	return r, err
}
