package depot

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"reeve/internal/platform/config"
	"reeve/internal/platform/fspath"
	"reeve/internal/platform/hint"
	"reeve/internal/platform/store"
)

const homeShelf = "home"

// errOvertaken means that another node has put files on the shelf since this one looked.
var errOvertaken = errors.New("the shelf has changed")

// A homeNote says which version of the home's files this node has, and how each then was.
type homeNote struct {
	Version int64                `json:"version"`
	Files   map[string]knownFile `json:"files"`
}

type knownFile struct {
	Blobs string `json:"blobs"`
	// Stamp changes when the file does.
	Stamp string `json:"stamp"`
}

// shared lists what the nodes have in common, by the folder that it is in. The server's token and the vault's
// key are not among them: those come from each node's environment, and never meet the database.
func (d Depot) shared() map[string]struct {
	dir   string
	names []string
} {
	type part = struct {
		dir   string
		names []string
	}
	return map[string]part{
		"config": {d.Home.Config, config.HomeFiles()},
		"data":   {d.Home.Data, []string{"placeholder.key", "secrets.json", "memory", "packs"}},
	}
}

// pathOf returns "" for a name that is none of those.
func (d Depot) pathOf(name string) string {
	prefix, rest, _ := strings.Cut(name, "/")
	top, _, _ := strings.Cut(rest, "/")
	if part := d.shared()[prefix]; filepath.IsLocal(rest) && filepath.Clean(rest) == rest && slices.Contains(part.names, top) {
		return filepath.Join(part.dir, rest)
	}
	return ""
}

func stampOf(path string) (stamp string, mode fs.FileMode) {
	info, err := os.Stat(path)
	if err != nil || !info.Mode().IsRegular() {
		return "", 0
	}
	return fmt.Sprint(info.Size(), info.ModTime().UnixNano(), info.Mode()), 0o600 | info.Mode()&0o100
}

func fileAt(path string) func(io.Writer) error {
	return func(w io.Writer) error {
		f, err := os.Open(path)
		if err != nil {
			return err
		}
		_, err = io.Copy(w, f)
		return errors.Join(err, f.Close())
	}
}

// GatherHome takes up what other nodes have changed in the home, which costs one query if that is nothing.
func (d Depot) GatherHome(ctx context.Context, seen int64) (version int64, err error) {
	if version, err = versionOf(d.Store.Read(ctx), homeShelf); err != nil || version == seen {
		return seen, err
	}
	err = follow(d, homeShelf, func(note *homeNote) error {
		_, err := d.pull(ctx, note)
		version = note.Version
		return err
	})
	return version, err
}

// KeepHome is GatherHome, and then stores what has changed here. A file that has changed on both
// sides becomes the others', and this node's is set aside, which is a conflict.
func (d Depot) KeepHome(ctx context.Context) error {
	return follow(d, homeShelf, func(note *homeNote) (err error) {
		var lost, more []string
		for err = errOvertaken; errors.Is(err, errOvertaken); lost = append(lost, more...) {
			if more, err = d.pull(ctx, note); err == nil {
				err = d.push(ctx, note)
			}
		}
		if err == nil && len(lost) > 0 {
			err = hint.With(hint.Conflict.Refusef("another node has changed %s meanwhile", strings.Join(lost, ", ")), "Its change stands. Make yours again.")
		}
		return err
	})
}

func (d Depot) pull(ctx context.Context, note *homeNote) (lost []string, err error) {
	items, err := d.since(ctx, homeShelf, note.Version)
	if note.Files == nil {
		note.Files = map[string]knownFile{}
	}
	for _, i := range items {
		path := d.pathOf(i.name)
		if path == "" {
			continue
		}
		conflicts, err := d.setAside(path, note.Files[i.name], i)
		if conflicts {
			lost = append(lost, filepath.Base(path))
		}
		if err == nil {
			err = d.take(ctx, path, i, note)
		}
		if err != nil {
			return lost, fmt.Errorf("take %s from the other nodes: %w", path, err)
		}
	}
	if len(items) > 0 {
		note.Version = items[len(items)-1].version
	}
	return lost, err
}

// setAside saves a file that holds what no other node has seen, before an item replaces it.
func (d Depot) setAside(path string, known knownFile, coming item) (did bool, err error) {
	if stamp, _ := stampOf(path); stamp == "" || stamp == known.Stamp {
		return false, nil
	}
	here, err := digest("", fileAt(path))
	if err != nil || here.blobs == known.Blobs || here.blobs == coming.blobs {
		return false, err
	}
	data, err := os.ReadFile(path)
	if err != nil {
		return false, err
	}
	saved, err := d.Store.SetAside(data)
	d.Log.Warn("a file has changed here and on another node, whose change stands", "file", path, "saved", saved)
	return true, err
}

func (d Depot) take(ctx context.Context, path string, i item, note *homeNote) error {
	if i.mode == 0 {
		delete(note.Files, i.name)
		if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		// A folder that is left empty would be taken for a skill or a pack.
		for dir := filepath.Dir(path); d.pathOf(filepath.Dir(i.name)) != "" && os.Remove(dir) == nil; dir = filepath.Dir(dir) {
			i.name = filepath.Dir(i.name)
		}
		return nil
	}
	// One that is the same is left alone, as it may be mounted read-only.
	if here, err := digest("", fileAt(path)); err != nil || here.blobs != i.blobs {
		if err := fspath.Replace(path, i.mode, d.open(ctx, i)); err != nil {
			return err
		}
	}
	stamp, _ := stampOf(path)
	note.Files[i.name] = knownFile{i.blobs, stamp}
	return nil
}

func (d Depot) push(ctx context.Context, note *homeNote) error {
	names, err := d.list()
	if err != nil {
		return err
	}
	var items []item
	after := maps.Clone(note.Files)
	for _, name := range slices.Compact(slices.Sorted(slices.Values(slices.AppendSeq(names, maps.Keys(note.Files))))) {
		known, wasThere := note.Files[name]
		switch stamp, mode := stampOf(d.pathOf(name)); stamp {
		case known.Stamp:
		case "":
			items = append(items, item{name: name})
			delete(after, name)
		default:
			i, err := d.stage(ctx, name, fileAt(d.pathOf(name)))
			if err != nil {
				return err
			}
			if i.mode, after[name] = mode, (knownFile{i.blobs, stamp}); i.blobs != known.Blobs || !wasThere {
				items = append(items, i)
			}
		}
	}
	version := note.Version
	if len(items) > 0 {
		err = d.Store.Write(ctx, func(tx *store.Tx) (err error) {
			if version, err = put(tx, homeShelf, items...); err == nil && version != note.Version+1 {
				return errOvertaken
			}
			return err
		})
	}
	if err == nil {
		note.Version, note.Files = version, after
	}
	return err
}

// list names the shared files that are here. Hidden ones are drafts and locks, except in a pack.
func (d Depot) list() (names []string, err error) {
	for prefix, part := range d.shared() {
		for _, top := range part.names {
			err = cmp.Or(err, fs.WalkDir(os.DirFS(part.dir), top, func(name string, entry fs.DirEntry, err error) error {
				// A pack's hooks write its data folder, where a link could lead anywhere.
				writable, _ := filepath.Match("packs/*/data", name)
				switch base := filepath.Base(name); {
				case errors.Is(err, fs.ErrNotExist):
				case err != nil:
					return err
				case writable, base == ".git", strings.HasPrefix(base, fspath.Partial), strings.HasPrefix(base, ".") && (top != "packs" || strings.Count(name, "/") < 2):
					if entry.IsDir() {
						return fs.SkipDir
					}
				case len(names) == maxItems/2:
					return hint.TooLarge.Refusef("the home has over %d files to share with the other nodes", maxItems/2)
				case !entry.IsDir():
					names = append(names, prefix+"/"+name)
				}
				return nil
			}))
		}
	}
	return names, err
}
