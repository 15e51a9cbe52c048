package op

import (
	"cmp"
	"context"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"reeve/internal/agent/session"
	"reeve/internal/agent/tool"
	"reeve/internal/guard/access"
	"reeve/internal/platform/fspath"
	"reeve/internal/platform/hint"
	"reeve/internal/platform/store"
	"reeve/internal/work/board"
	"reeve/internal/work/checkout"
	"reeve/internal/work/verify"
)

const (
	// A search by name looks at up to maxSearched files, for up to searchTime.
	maxSearched, searchTime = 200_000, 2 * time.Second
	// It returns usualMatches, or as many as are asked for up to maxMatches.
	usualMatches, maxMatches = 20, 200
)

// A NameSearch looks for files by their paths.
type NameSearch struct {
	Match string `json:"match,omitempty" arg:"[TEXT]" doc:"letters that the path has in this order, in any case"`
	Limit int    `json:"limit,omitempty" value:"N" doc:"at most this many; 20 unless given, and 200 at most"`
}

// A FileMatch is a file that a search has found.
type FileMatch struct {
	Path     string `json:"path" doc:"from the repository's root"`
	Relative string `json:"relative" doc:"from the folder that the agent works in"`
}

// FileMatches are the best matches, the best first.
type FileMatches struct {
	Items []FileMatch `json:"items"`
	More  bool        `json:"more" doc:"others match too, or not all files were looked at"`
}

// TaskSearchInput looks among a task's files.
type TaskSearchInput struct {
	TaskID
	NameSearch
}

// FindTaskFiles searches a task's files by name, or before it has any, its repository's.
func FindTaskFiles() Op[TaskSearchInput, FileMatches] {
	return define((*Node).findTaskFiles, Spec{Name: "task find", Summary: "Find a task's files by name", Route: "GET /v1/tasks/{id}/paths", Scope: access.Read})
}

func (n *Node) findTaskFiles(ctx context.Context, in TaskSearchInput) (found FileMatches, err error) {
	t, err := board.Find(n.Store.Read(ctx), in.ID)
	if err != nil {
		return found, err
	}
	s, err := n.taskShowcase(ctx, t)
	if err != nil {
		return found, err
	}
	return s.search(ctx, in.NameSearch)
}

// SessionSearchInput looks among the files that a session works on.
type SessionSearchInput struct {
	SessionID
	NameSearch
}

// FindSessionFiles searches by name the files that a session works on, be it a task's or not.
func FindSessionFiles() Op[SessionSearchInput, FileMatches] {
	return define((*Node).findSessionFiles, Spec{
		Name: "session find", Summary: "Find by name the files that a session works on", Route: "GET /v1/sessions/{id}/paths", Scope: access.Read,
	})
}

func (n *Node) findSessionFiles(ctx context.Context, in SessionSearchInput) (found FileMatches, err error) {
	l := &launch{Node: n}
	if l.session, err = session.Find(n.Store.Read(ctx), in.ID); err != nil {
		return found, err
	} else if l.session.Task != "" {
		return n.findTaskFiles(ctx, TaskSearchInput{TaskID{l.session.Task}, in.NameSearch})
	}
	run, _, err := store.Last[verify.RunStarted](n.Store.Read(ctx), l.session.ID)
	if err = cmp.Or(err, l.know(ctx)); err != nil {
		return found, err
	}
	if !fspath.IsDir(run.Checkout.Root) {
		run.Checkout = checkout.InPlace(l.session.Dir)
	}
	s, err := l.showcaseOf(run.Checkout)
	if err != nil {
		return found, err
	}
	return s.search(ctx, in.NameSearch)
}

func (s showcase) search(ctx context.Context, in NameSearch) (found FileMatches, err error) {
	if len(in.Match) > MaxName || in.Limit < 0 {
		return found, hint.Invalidf("a search takes at most %d bytes, and a limit that is not negative", MaxName)
	}
	type match struct {
		path string
		rank int
	}
	var matches []match
	wanted := strings.ToLower(strings.TrimSpace(in.Match))
	found.More, err = s.eachPath(ctx, func(path string) {
		if rank, ok := closeness(strings.ToLower(path), wanted); ok {
			matches = append(matches, match{path, rank})
		}
	})
	slices.SortFunc(matches, func(a, b match) int {
		return cmp.Or(a.rank-b.rank, len(a.path)-len(b.path), strings.Compare(a.path, b.path))
	})
	for _, m := range matches {
		if len(found.Items) == min(cmp.Or(in.Limit, usualMatches), maxMatches) {
			found.More = true
			break
		}
		// Judging a path costs more than finding it, so only the best are judged.
		if full := filepath.Join(s.parts[0].Root, m.path); !s.hides(full) {
			relative, _ := filepath.Rel(s.parts[0].Dir, full) // Both are absolute.
			found.Items = append(found.Items, FileMatch{m.path, relative})
		}
	}
	return found, err
}

// eachPath hands over the files that git does not ignore, and reports whether it stopped short.
func (s showcase) eachPath(ctx context.Context, visit func(string)) (short bool, err error) {
	walk, cancel := context.WithTimeout(ctx, searchTime)
	defer cancel()
	seen := 0
	for n := 0; n < len(s.parts) && err == nil; n++ {
		take := func(path string) bool {
			visit(s.prefix(n) + path)
			seen++
			return seen < maxSearched
		}
		if fspath.IsDir(s.parts[n].Root) {
			err = tool.EachFile(walk, s.parts[n].Root, take)
		} else if s.parts[n].ID != "" {
			err = s.delivered(ctx, n, func(files checkout.Stored) error {
				paths, err := files.Paths(ctx)
				slices.Values(paths)(take)
				return err
			})
		}
	}
	return seen >= maxSearched || walk.Err() != nil, err
}

// closeness ranks a path for what a person has typed. The lowest is the best.
func closeness(file, typed string) (rank int, ok bool) {
	name := path.Base(file)
	rank = slices.Index([]bool{strings.HasPrefix(name, typed), strings.Contains(name, typed), strings.Contains(file, typed)}, true)
	switch {
	case rank >= 0:
		return rank, true
	case hasInOrder(name, typed):
		return 3, true
	}
	return 4, hasInOrder(file, typed)
}

func hasInOrder(s, letters string) (ok bool) {
	for _, letter := range letters {
		if _, s, ok = strings.Cut(s, string(letter)); !ok {
			return false
		}
	}
	return true
}
