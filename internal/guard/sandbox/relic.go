package sandbox

import (
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
)

// A relic is a file, link or folder as it was. Nil is the absence of one.
type relic struct {
	info    fs.FileInfo
	content string            // a file's, or a link's target
	entries map[string]*relic // a folder's; nil if it has too many, or lies too deep
	// partial is set for a file whose content is too much to keep.
	partial bool
}

func rememberAll(paths []string, before map[string]*relic, depth int) map[string]*relic {
	kept, room := map[string]*relic{}, int64(maxKeptBytes)
	for _, path := range paths {
		kept[path] = remember(path, before[path], depth, &room)
	}
	return kept
}

func remember(path string, before *relic, depth int, room *int64) *relic {
	info, err := os.Lstat(path)
	if err != nil {
		return nil
	}
	if *room -= entryBytes; info.Mode().IsRegular() {
		if info.Size() > min(maxSettings, *room) {
			return &relic{info: info, partial: true}
		}
		*room -= info.Size()
	}
	if !info.IsDir() && before != nil && isUnchanged(before.info, info) {
		return before
	}
	r := &relic{info: info, content: contentOf(path, info)}
	if !info.IsDir() || depth == 0 || *room <= 0 {
		return r
	}
	if entries, err := os.ReadDir(path); err == nil && len(entries) <= maxKept {
		r.entries = map[string]*relic{}
		for _, entry := range entries {
			var old *relic
			if before != nil {
				old = before.entries[entry.Name()]
			}
			r.entries[entry.Name()] = remember(filepath.Join(path, entry.Name()), old, depth-1, room)
		}
	}
	return r
}

func contentOf(path string, info fs.FileInfo) string {
	if info.Mode().IsRegular() {
		return readSettings(path)
	}
	target, _ := os.Readlink(path) // Only a link has one.
	return target
}

// isUnchanged goes by the time of change, which no command can set back.
func isUnchanged(was, is fs.FileInfo) bool {
	return os.SameFile(was, is) && was.Size() == is.Size() && changedAt(was.Sys().(*syscall.Stat_t)) == changedAt(is.Sys().(*syscall.Stat_t))
}

func (r *relic) matches(path string, info fs.FileInfo) bool {
	if r == nil || info == nil {
		return r == nil && info == nil
	}
	return r.info.Mode() == info.Mode() && (info.IsDir() || isUnchanged(r.info, info) || !r.partial && r.content == contentOf(path, info))
}
