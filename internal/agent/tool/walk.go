package tool

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"strings"

	"reeve/internal/platform/text"
)

const (
	maxDepth = 100
	// maxEntries is how many entries of one folder are searched.
	maxEntries     = 500_000
	maxListingSize = 24 << 10
)

var errSlowSearch = errors.New("the search took too long; give a narrower path")

// A walk visits the files under a folder that git would not ignore, in order of
// name. It follows no links.
type walk struct {
	root  string
	depth int // how many levels of folders to enter
	// wants picks files by their path from root, and hides rules out real paths.
	wants func(entry fs.DirEntry, rel string) bool
	hides func(path string) bool
	// visit gets a file with its open folder, and reports whether to go on.
	visit func(dir folder, entry fs.DirEntry, rel string) bool
	skipped
}

// skipped counts the paths that a search left out, whole or in part.
type skipped struct{ unreadable, hidden int }

func (w *walk) run(ctx context.Context, project string) error {
	dir, err := openFolder(w.root, false)
	if err != nil {
		return err
	}
	defer dir.close()
	w.descend(ctx, dir, "", rulesAround(w.root, project), w.depth)
	return nil
}

func (w *walk) descend(ctx context.Context, dir folder, prefix string, rules ignoreRules, depth int) bool {
	entries, err := dir.entries(maxEntries)
	if err != nil || len(entries) == maxEntries {
		w.unreadable++
	}
	here := path.Join(w.root, prefix)
	rules = rules.within(dir, here)
	here = strings.TrimSuffix(here, "/") + "/"
	for _, entry := range entries {
		name, goOn := entry.Name(), ctx.Err() == nil
		switch {
		case !goOn, name == ".git", rules.ignores(here+name, entry.IsDir()):
		case entry.IsDir() && depth == 0, !entry.IsDir() && !w.wants(entry, prefix+name):
		case w.hides(here + name):
			w.hidden++
		case !entry.IsDir():
			goOn = w.visit(dir, entry, prefix+name)
		default:
			sub, err := dir.enter(name)
			if err != nil {
				w.unreadable++
				continue
			}
			goOn = w.descend(ctx, sub, prefix+name+"/", rules, depth-1)
			sub.close()
		}
		if !goOn {
			return false
		}
	}
	return true
}

// A listing is a bounded list of what was found, one to a line.
type listing struct {
	strings.Builder
	limit, count int
	full         bool
}

// add reports whether there was room for the line.
func (l *listing) add(line string) bool {
	if l.full = l.full || l.count == l.limit || l.Len()+len(line) > maxListingSize; l.full {
		return false
	}
	l.count++
	l.WriteString(strings.ReplaceAll(visible(line), "\n", "␊") + "\n")
	return true
}

// result reports a search, with every way in which it fell short.
func (l *listing) result(ctx context.Context, noun string, left skipped) Result {
	r := Result{Brief: text.Count(l.count, noun)}
	var notes []string
	switch {
	case l.full:
		r.Brief = "over " + r.Brief
		notes = append(notes, fmt.Sprintf("Only the first %s are shown. Narrow the pattern or the path", text.Count(l.count, noun)))
	case ctx.Err() != nil:
		r.IsError = l.count == 0
		notes = append(notes, fmt.Sprintf("Unfinished: %v", context.Cause(ctx)))
	case l.count == 0:
		notes = append(notes, "No matches. What git ignores is skipped, unless path names it")
	}
	if left.unreadable > 0 {
		notes = append(notes, text.Count(left.unreadable, "path")+" could not be read")
	}
	r.Text = withNotes(l.String(), append(notes, hiddenNote(left.hidden))...)
	return r
}
