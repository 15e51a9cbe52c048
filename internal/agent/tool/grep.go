package tool

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"runtime"
	"strings"
	"sync"

	"github.com/bmatcuk/doublestar/v4"
	"golang.org/x/sys/unix"

	"reeve/internal/guard/rules"
)

const grepSchema = `{"type": "object", "required": ["pattern"], "properties": {
	"pattern": {"type": "string"}, "path": {"type": "string"}, "glob": {"type": "string"}}}`

const (
	maxMatches   = 200
	maxSearchers = 8
	// lookAhead is how many files may be open ahead of the one being reported.
	lookAhead = 32
)

func (s *Set) prepareGrep(args *arguments) (Call, error) {
	pattern, dir := args.required("pattern", "regex", "query"), args.searchPath()
	glob := strings.TrimPrefix(args.optional("glob", "include", "file_pattern"), "./")
	if args.truth("ignore_case", args.takeUnlisted("ignore_case", "case_insensitive", "-i")) {
		pattern = "(?i)" + pattern
	}
	root, pathErr := s.resolve(dir)
	m, err := newMatcher(pattern, s.masker)
	return Call{
		Action:  rules.Action{Kind: rules.Read, Path: root},
		Summary: s.searchSummary(pattern, dir),
		Run:     func(ctx context.Context) Result { return s.grep(ctx, m, root, glob) },
	}, errors.Join(pathErr, err, checkGlob(glob))
}

// A search is one open file on its way through a searcher.
type search struct {
	file    *file
	path    string
	done    chan struct{}
	matches []match
	err     error
}

// grep searches many files at once, and reports them in the order of the walk.
func (s *Set) grep(ctx context.Context, m *matcher, root, glob string) Result {
	ctx, cancel := context.WithTimeoutCause(ctx, fileTime, errSlowSearch)
	defer cancel()
	waiting, inOrder := make(chan *search, lookAhead), make(chan *search, lookAhead)
	var workers sync.WaitGroup
	for range min(runtime.NumCPU(), maxSearchers) {
		workers.Go(func() { m.serve(ctx, waiting) })
	}
	var left skipped
	var unread int
	var err error
	workers.Go(func() {
		defer close(inOrder)
		defer close(waiting)
		left, err = s.openEach(ctx, root, glob, func(f *file, path string) {
			next := &search{file: f, path: path, done: make(chan struct{})}
			waiting <- next
			inOrder <- next
		})
	})
	lines := listing{limit: maxMatches}
	for next := range inOrder {
		<-next.done
		if next.err != nil && ctx.Err() == nil {
			unread++
		}
		for _, found := range next.matches {
			if !lines.add(fmt.Sprintf("%s:%d:%s", s.show(next.path), found.line, found.text)) {
				cancel()
			}
		}
	}
	workers.Wait()
	if err != nil {
		return s.fileFailure(root, err)
	}
	left.unreadable += unread
	return lines.result(ctx, "line", left)
}

// openEach hands over root if it is a file, or else each file in it that glob
// picks. It counts what it left out.
func (s *Set) openEach(ctx context.Context, root, glob string, take func(*file, string)) (skipped, error) {
	f, err := openFile(root)
	if err == nil {
		take(f, root)
	}
	if !errors.Is(err, errFolder) {
		return skipped{}, err
	}
	w := walk{root: root, depth: maxDepth, hides: s.hidden}
	w.wants = func(entry fs.DirEntry, rel string) bool { return entry.Type().IsRegular() && s.picks(glob, root, rel) }
	w.visit = func(dir folder, entry fs.DirEntry, rel string) bool {
		if f, err := dir.openListed(entry.Name(), unix.O_RDONLY); err == nil {
			take(f, path.Join(root, rel))
		} else {
			w.unreadable++
		}
		return true
	}
	err = w.run(ctx, s.dir)
	return w.skipped, err
}

// picks matches a glob against a file's name or, if it has a slash, its path
// from the search's folder or the project's. A leading ! turns it round.
func (s *Set) picks(glob, root, rel string) bool {
	glob, negated := strings.CutPrefix(glob, "!")
	switch {
	case glob == "":
		return true
	case !strings.Contains(glob, "/"):
		return doublestar.MatchUnvalidated(glob, path.Base(rel)) != negated
	}
	return (doublestar.MatchUnvalidated(glob, rel) || doublestar.MatchUnvalidated(glob, s.show(path.Join(root, rel)))) != negated
}
