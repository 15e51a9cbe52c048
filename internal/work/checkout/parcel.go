package checkout

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"reeve/internal/platform/fspath"
)

// sentFile lists the objects that other machines can be taken to have.
const sentFile = "sent"

// A Parcel is what another machine needs, beside some packs of objects, to go on with one repository's checkout.
// It has the files as they would be committed: nothing ignored, and none of the agent's own commits that are undelivered.
type Parcel struct {
	// Files are Reeve's own for the checkout, by name.
	Files map[string][]byte `json:"files"`
	// Sent are the objects that it and the earlier ones name.
	Sent []string `json:"sent"`
}

// Wrap returns the parcel of a checkout of one repository, and writes a pack of what the earlier ones lacked, if anything.
// That has every object which the record, the plan or the text named gives the id of.
func (c *Checkout) Wrap(ctx context.Context, named []byte, pack func(write func(io.Writer) error) error) (p Parcel, err error) {
	r, err := c.load()
	if err = cmp.Or(err, c.ensureStore(ctx)); err != nil {
		return p, err
	}
	if r.Carried == "" && c.isReady(r) && (r.Absorbed == nil || r.Absorbed.From == "") {
		if r.Carried, err = c.workTree(ctx, r); err != nil {
			return p, err
		}
	}
	// What set-up has made is made again, and may hold copied secrets.
	if r.Submodules = nil; r.Ready != "" {
		r.Ready = r.Start
	}
	p.Files = map[string][]byte{}
	for _, name := range []string{landingFile, putBackFile, baselineFile} {
		if data, err := c.read(name); err != nil {
			return p, err
		} else if data != nil {
			p.Files[name] = data
		}
	}
	plan, _ := json.Marshal(c.plan)
	p.Files["record.json"], _ = json.Marshal(r)
	ids := regexp.MustCompile(`\b[0-9a-f]{40}(?:[0-9a-f]{24})?\b`).FindAllString(string(slices.Concat(p.Files["record.json"], plan, named)), -1)
	sent, err := c.listed(sentFile)
	if err != nil {
		return p, err
	}
	p.Sent = slices.Sorted(maps.Keys(sent))
	if ids = slices.DeleteFunc(ids, func(id string) bool { return sent[id] }); len(ids) == 0 {
		return p, nil
	}
	wanted, errWanted := c.store.Having(ctx, ids)
	common, err := c.common(ctx)
	if err = cmp.Or(errWanted, err); err != nil {
		return p, err
	}
	known := slices.Concat(p.Sent, common)
	if wanted = slices.DeleteFunc(wanted, func(id string) bool { return slices.Contains(known, id) }); len(wanted) == 0 {
		return p, nil
	}
	p.Sent = append(p.Sent, wanted...)
	return p, pack(func(w io.Writer) error { return c.store.Pack(ctx, w, wanted, known) })
}

// common returns what every machine can fetch from the repository itself.
func (c *Checkout) common(ctx context.Context) ([]string, error) {
	if c.plan.Target == "" {
		return c.store.Having(ctx, []string{c.plan.Base})
	}
	source, err := c.repository(ctx)
	if err != nil || c.plan.Folder {
		return nil, err
	}
	// A clone's own branches may be ahead of what the others have been sent.
	tip, err := source.Fetched(ctx, "origin/"+c.plan.Target)
	if c.plan.URL == "" {
		tip, err = tipOf(ctx, source, c.plan.Target, c.plan.Upstream)
	}
	if err = cmp.Or(err, c.store.Refresh(ctx, source, tip)); err != nil {
		return nil, err
	}
	return c.store.Having(ctx, []string{tip})
}

// NoteSent is called once a parcel is stored.
func (c *Checkout) NoteSent(p Parcel) error {
	return errors.Join(c.write(sentFile, []byte(strings.Join(p.Sent, "\x00"))), c.write(wrappedFile, p.Files["record.json"]))
}

// wrappedFile is the record as it was last sent or received.
const wrappedFile = "wrapped.json"

// Unwrap makes a checkout of one repository what a parcel says, with the objects of all its packs.
// The folder is filled by the next Prepare.
func (c *Checkout) Unwrap(ctx context.Context, p Parcel, packs []io.Reader) error {
	source, err := c.open(ctx)
	if err == nil {
		err = cmp.Or(c.ensureStore(ctx), c.store.Mirror(ctx, source))
	}
	for i := 0; i < len(packs) && err == nil; i++ {
		err = c.store.Unpack(ctx, packs[i])
	}
	for _, name := range []string{landingFile, putBackFile, baselineFile, "record.json"} {
		if data, ok := p.Files[name]; ok && err == nil {
			err = c.write(name, data)
		}
	}
	return cmp.Or(err, c.NoteSent(p))
}

// Supersede deletes all that this machine has of a checkout that another has gone on with. Files
// that had changed since they were last sent are saved first, and it returns the archive.
func (c *Checkout) Supersede(ctx context.Context) (saved string, err error) {
	var unsent []string
	for _, part := range c.Parts() {
		r, err := part.load()
		if err != nil || !part.isReady(r) {
			continue
		}
		var sent record
		data, _ := part.read(wrappedFile)
		_ = json.Unmarshal(data, &sent) // With none, all since the start is unsent.
		tree, err := part.workTree(ctx, r)
		if err != nil {
			unsent = append(unsent, part.plan.Root)
			continue
		}
		changed, err := part.differences(ctx, cmp.Or(sent.Carried, r.Start), tree)
		if err != nil {
			return "", err
		}
		for path := range changed {
			if _, err := os.Lstat(filepath.Join(part.plan.Root, path)); err == nil {
				unsent = append(unsent, filepath.Join(part.plan.Root, path))
			}
		}
	}
	if saved, err = archive(ctx, c.dataDir, c.Folder(), unsent); err != nil {
		return "", err
	}
	return saved, errors.Join(c.Delete(), removeTree(c.Folder()+draftSuffix), removeTree(c.dir))
}

// ID names the checkout among all.
func (c *Checkout) ID() string { return filepath.Base(c.dir) }

// IsHere reports whether this machine has a record of the checkout.
func (c *Checkout) IsHere() bool { return fspath.IsDir(c.dir) }

// carry brings a folder that has just been made ready to the files that another machine left.
func (c *Checkout) carry(ctx context.Context, r *record) error {
	if r.Carried == "" {
		return nil
	}
	from := r.Start
	if r.Absorbed != nil {
		from = r.Absorbed.To
	}
	changes, err := c.store.Differences(ctx, from, r.Carried)
	if err == nil {
		err = c.rewrite(ctx, r, changes)
	}
	if err == nil {
		err = c.forgetSetup(ctx, r, changes)
	}
	if err != nil {
		return err
	}
	r.Carried, r.Prepared.Remade = "", false
	return c.save(*r)
}

// Branches names those that a checkout of one repository has delivered to.
func (c *Checkout) Branches() []string {
	r, _ := c.recorded() // Wrap has just read it.
	if r.Delivered.Branch == "" {
		return nil
	}
	return []string{r.Delivered.Branch, r.Delivered.Branch + "-saved"}
}
