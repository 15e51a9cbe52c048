package depot

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"reeve/internal/platform/fspath"
	"reeve/internal/platform/git"
	"reeve/internal/platform/store"
	"reeve/internal/work/checkout"
)

// A cloneNote says which version of a clone's branches this node has, and where those then stood.
type cloneNote struct {
	Version int64             `json:"version"`
	Tips    map[string]string `json:"tips"`
}

func cloneShelf(url string) string { return fmt.Sprintf("clone-%.8x", sha256.Sum256([]byte(url))) }

// GatherClone makes this node's clone of a URL if need be, and gives it the branches that have been delivered or landed
// on other nodes. Those are not at the URL until someone pushes them. With no URL it does nothing.
func (d Depot) GatherClone(ctx context.Context, url string) error {
	if url == "" || !d.Store.Shared() {
		return nil
	}
	return follow(d, cloneShelf(url), func(note *cloneNote) error { return d.catchUp(ctx, url, note) })
}

func (d Depot) catchUp(ctx context.Context, url string, note *cloneNote) error {
	dir, err := checkout.CloneDir(d.Home.Data, url)
	isHere := fspath.IsDir(dir)
	if !isHere || note.Tips == nil {
		*note = cloneNote{Tips: map[string]string{}}
	}
	items, errItems := d.since(ctx, cloneShelf(url), note.Version)
	if err = cmp.Or(err, errItems); err != nil || isHere && len(items) == 0 {
		return err
	}
	// A pack leaves out what the URL had.
	if err := checkout.Fetch(ctx, d.Home.Data, url); err != nil {
		return err
	}
	source, err := git.OpenSource(ctx, dir)
	for _, i := range items {
		if err == nil && strings.HasPrefix(i.name, "pack/") {
			err = source.Unpack(ctx, d.open(ctx, i))
		}
	}
	for _, i := range items {
		if branch, ok := strings.CutPrefix(i.name, "branch/"); ok && err == nil {
			tip, errRead := io.ReadAll(d.open(ctx, i))
			err, note.Tips[branch] = cmp.Or(errRead, source.SetBranch(ctx, branch, string(tip))), string(tip)
		}
	}
	if err == nil && len(items) > 0 {
		note.Version = items[len(items)-1].version
	}
	return err
}

// KeepTargets shares what has landed in a checkout's clones, for one who holds their queues.
func (d Depot) KeepTargets(ctx context.Context, files *checkout.Checkout, write Write) (err error) {
	for _, part := range files.Parts() {
		if plan := part.Plan(); err == nil {
			err = d.KeepBranches(context.WithoutCancel(ctx), plan.URL, write, checkout.LandingBranches(plan.Target)...)
		}
	}
	return err
}

// KeepBranches stores where some branches of a clone stand, for one who has the sole right to move them.
func (d Depot) KeepBranches(ctx context.Context, url string, write Write, branches ...string) error {
	if url == "" || !d.Store.Shared() {
		return nil
	}
	return follow(d, cloneShelf(url), func(note *cloneNote) error {
		dir, err := checkout.CloneDir(d.Home.Data, url)
		if err != nil {
			return err
		}
		source, err := git.OpenSource(ctx, dir)
		var items []item
		moved := map[string]string{}
		for i := 0; i < len(branches) && err == nil; i++ {
			var tip string
			if tip, err = source.Tip(ctx, branches[i]); err != nil || tip == note.Tips[branches[i]] {
				continue
			}
			if moved[branches[i]] = tip; tip != "" {
				known := slices.DeleteFunc(slices.Collect(maps.Values(note.Tips)), func(tip string) bool { return tip == "" })
				pack, errPack := d.stage(ctx, "pack/"+store.NewID(), func(w io.Writer) error { return source.Pack(ctx, w, tip, known) })
				items, err = append(items, pack), errPack
			}
		}
		if err != nil || len(moved) == 0 {
			return err
		}
		return d.putBranches(ctx, cloneShelf(url), write, note, items, moved)
	})
}

func (d Depot) putBranches(ctx context.Context, shelf string, write Write, note *cloneNote, packs []item, moved map[string]string) error {
	var version int64
	err := write(ctx, func(tx *store.Tx) (err error) {
		items := slices.Clone(packs)
		for branch, tip := range moved {
			i, errTip := slice("branch/"+branch, bytesOf([]byte(tip)), tx.PutBlob)
			items, err = append(items, i), errors.Join(err, errTip)
		}
		if err == nil {
			version, err = put(tx, shelf, items...)
		}
		return err
	})
	if err != nil {
		return err
	} else if note.Tips == nil {
		note.Tips = map[string]string{}
	}
	// If another node has come in between, this version is read again with its.
	if maps.Copy(note.Tips, moved); version == note.Version+1 {
		note.Version = version
	}
	return nil
}
