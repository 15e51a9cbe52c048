package depot

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"reeve/internal/platform/fspath"
	"reeve/internal/platform/store"
	"reeve/internal/work/checkout"
)

const checkoutShelf = "checkout-"

// A checkoutNote says which version of a checkout this node has.
type checkoutNote struct {
	Version int64 `json:"version"`
	// Own is set if this node wrote that version, and Parcels is what it last sent.
	Own     bool   `json:"own,omitempty"`
	Parcels string `json:"parcels,omitempty"`
	// Plan lets a sweep clear the checkout away.
	Plan checkout.Plan `json:"plan"`
}

func (d Depot) shares(files *checkout.Checkout) bool { return d.Store.Shared() && files.Plan().Private }

// Gather brings this node's record of a checkout, and its clones, up to the last that any node has kept.
func (d Depot) Gather(ctx context.Context, files *checkout.Checkout) error {
	return d.Take(ctx, files, nil)
}

// Take is Gather for the holder of the checkout's lease, who is about to change the files. What any other node has
// of them is stale from then on, even if this one dies before it keeps anything.
func (d Depot) Take(ctx context.Context, files *checkout.Checkout, write Write) error {
	if !d.shares(files) {
		return nil
	}
	for _, part := range files.Parts() {
		if err := d.GatherClone(ctx, part.Plan().URL); err != nil {
			return err
		}
	}
	shelf := checkoutShelf + files.ID()
	return follow(d, shelf, func(note *checkoutNote) error {
		version, err := versionOf(d.Store.Read(ctx), shelf)
		if err == nil && version > 0 && (version != note.Version || !files.IsHere()) {
			*note = checkoutNote{}
			version, err = d.fetch(ctx, shelf, files)
		}
		if err != nil {
			return fmt.Errorf("fetch the checkout from the other nodes: %w", err)
		} else if version > 0 {
			note.Version, note.Plan = version, files.Plan()
		}
		if write == nil || note.Own {
			return nil
		}
		err = write(ctx, func(tx *store.Tx) (err error) {
			version, err = put(tx, shelf, item{name: "taken", mode: 0o600})
			return err
		})
		if err == nil {
			*note = checkoutNote{Version: version, Own: true, Plan: files.Plan()}
		}
		return err
	})
}

func (d Depot) fetch(ctx context.Context, shelf string, files *checkout.Checkout) (version int64, err error) {
	items, err := d.since(ctx, shelf, 0)
	if err = cmp.Or(err, d.supersede(ctx, files)); err != nil || len(items) == 0 {
		return 0, err
	}
	var parcels []checkout.Parcel
	packs := map[string][]io.Reader{}
	for _, i := range items {
		if part, _, isPack := strings.Cut(i.name, "/"); isPack {
			packs[part] = append(packs[part], d.open(ctx, i))
		} else if i.name == "parcels" {
			err = json.NewDecoder(d.open(ctx, i)).Decode(&parcels)
		}
	}
	for n, part := range files.Parts() {
		if err == nil && n < len(parcels) {
			err = part.Unwrap(ctx, parcels[n], packs[fmt.Sprint(n)])
		}
	}
	return items[len(items)-1].version, err
}

func (d Depot) supersede(ctx context.Context, files *checkout.Checkout) error {
	saved, err := files.Supersede(ctx)
	if saved != "" {
		d.Log.Warn("another node has gone on with a checkout; what only this one had of it is saved", "checkout", files.ID(), "archive", saved)
	}
	return err
}

// Keep stores a checkout's files and its branch, for the holder of its lease. Any object whose id is in named is stored too.
func (d Depot) Keep(ctx context.Context, files *checkout.Checkout, write Write, named any) error {
	if !d.shares(files) || !files.IsHere() {
		return nil
	}
	ctx = context.WithoutCancel(ctx)
	text, err := json.Marshal(named)
	if err != nil {
		return err
	}
	shelf := checkoutShelf + files.ID()
	err = follow(d, shelf, func(note *checkoutNote) error {
		items, parcels, err := d.wrap(ctx, files, text)
		data, _ := json.Marshal(parcels)
		listing, _ := digest("parcels", bytesOf(data))
		if err != nil || listing.blobs == note.Parcels {
			return err
		}
		var version int64
		err = write(ctx, func(tx *store.Tx) (err error) {
			if listing, err = slice("parcels", bytesOf(data), tx.PutBlob); err == nil {
				version, err = put(tx, shelf, append(items, listing)...)
			}
			return err
		})
		if err == nil {
			*note = checkoutNote{version, true, listing.blobs, files.Plan()}
		}
		for n := 0; n < len(parcels) && err == nil; n++ {
			err = files.Parts()[n].NoteSent(parcels[n])
		}
		return err
	})
	for _, part := range files.Parts() {
		if err == nil && part.Plan().URL != "" {
			err = d.KeepBranches(ctx, part.Plan().URL, write, part.Branches()...)
		}
	}
	if err != nil {
		return fmt.Errorf("share the checkout with the other nodes: %w", err)
	}
	return nil
}

func (d Depot) wrap(ctx context.Context, files *checkout.Checkout, named []byte) (packs []item, parcels []checkout.Parcel, err error) {
	for n, part := range files.Parts() {
		parcel, err := part.Wrap(ctx, named, func(write func(io.Writer) error) error {
			pack, err := d.stage(ctx, fmt.Sprint(n, "/", store.NewID()), write)
			packs = append(packs, pack)
			return err
		})
		if parcels = append(parcels, parcel); err != nil {
			return nil, nil, err
		}
	}
	return packs, parcels, nil
}

// Drop forgets a checkout that is deleted for good. Retention then takes its packs.
func Drop(tx *store.Tx, id string) error {
	return cmp.Or(
		tx.Exec(`DELETE FROM shelved_blobs WHERE tenant = $1 AND shelf = $2`, checkoutShelf+id),
		tx.Exec(`DELETE FROM shelved WHERE tenant = $1 AND shelf = $2`, checkoutShelf+id))
}

// Sweep frees this node's disk of the checkouts that other nodes have gone on with.
func (d Depot) Sweep(ctx context.Context) (errs error) {
	notes, _ := filepath.Glob(filepath.Join(fspath.EscapeGlob(d.notePath("")), checkoutShelf+"*.lock"))
	for _, lock := range notes {
		shelf := strings.TrimSuffix(filepath.Base(lock), ".lock")
		if _, err := os.Stat(d.notePath(shelf)); err != nil || ctx.Err() != nil {
			continue
		}
		errs = errors.Join(errs, follow(d, shelf, func(note *checkoutNote) error {
			version, err := versionOf(d.Store.Read(ctx), shelf)
			if err != nil || version <= note.Version || note.Plan.Root == "" {
				return err
			}
			if err := d.supersede(ctx, checkout.Open(d.Home.Data, strings.TrimPrefix(shelf, checkoutShelf), note.Plan)); err != nil {
				return err
			}
			return os.Remove(d.notePath(shelf))
		}))
	}
	return errs
}
