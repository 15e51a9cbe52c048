package backlog

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"reeve/internal/platform/hint"
	"reeve/internal/platform/text"
	"reeve/internal/work/board"
)

// An index finds a file's entries by the names that others give them.
type index struct {
	ids, titles, numbers map[string][]*Entry
	onBoard              func(string) string
}

// plain is a name without what people vary in it.
func plain(name string) string {
	return strings.ToLower(strings.Join(strings.Fields(strings.TrimLeft(strings.Trim(name, "\"'“”*` "), "#")), " "))
}

// TitleID is the external id of a task that has a title, and no id or parent.
func TitleID(title string) string { return titleID("", title) }

func titleID(under, title string) string {
	return fmt.Sprintf("title:%.8x", sha256.Sum256([]byte(under+"\n"+plain(title))))
}

// link gives each entry its external id, its parent and what it waits for.
func (r *reader) link(onBoard func(string) string) {
	x := index{map[string][]*Entry{}, map[string][]*Entry{}, map[string][]*Entry{}, onBoard}
	for _, e := range r.Entries {
		for _, id := range e.IDs {
			if had := x.ids[plain(id)]; !slices.Contains(had[max(0, len(had)-1):], e) {
				x.ids[plain(id)] = append(had, e)
			}
		}
		x.titles[plain(e.Title)] = append(x.titles[plain(e.Title)], e)
		if e.number != "" {
			x.numbers[e.number] = append(x.numbers[e.number], e)
		}
	}
	for _, e := range r.Entries {
		if e.Standing == Open && !r.mistakes.Full() {
			r.mistakes.At(e.parent.Line, x.linkParent(e))
			r.mistakes.At(e.after.Line, x.linkAfter(e))
		}
	}
	r.identify()
	if _, err := r.sorted((*Entry).above); err != nil {
		r.mistakes.At(err.line, fmt.Errorf("the tasks would be subtasks of each other: %s", err.path))
	} else if _, err := r.sorted((*Entry).awaited); err != nil {
		r.mistakes.At(err.line, hint.With(fmt.Errorf("the tasks would wait on each other: %s", err.path), "Take one of these dependencies away."))
	}
}

// identify makes external ids that stay the same as items are ticked, added or described.
func (r *reader) identify() {
	seen, first := map[string]int{}, map[string]*Entry{}
	for _, e := range r.Entries {
		if len(e.IDs) > 0 {
			e.ExternalID = e.IDs[0]
			// An id is its workspace's own.
			if key := e.Workspace + " " + e.ExternalID; first[key] == nil {
				first[key] = e
			} else {
				r.mistakes.At(e.Line, fmt.Errorf("the id %.40q is also that of the task on line %d", e.ExternalID, first[key].Line))
			}
			continue
		}
		under := strings.Join(e.parent.Values, "")
		if under == "" && e.Parent != nil {
			under = e.Parent.Entry.ExternalID
		}
		e.ExternalID = titleID(under, e.Title)
		if seen[e.ExternalID]++; seen[e.ExternalID] > 1 {
			e.ExternalID += fmt.Sprint("-", seen[e.ExternalID])
		}
	}
}

func (x index) linkParent(e *Entry) error {
	for _, name := range e.parent.Values {
		link, err := x.find(name)
		if err != nil {
			return fmt.Errorf("parent: %w", err)
		}
		e.Parent = &link
	}
	return nil
}

// linkAfter tries each value whole, since a title may hold commas, and then in parts.
func (x index) linkAfter(e *Entry) error {
	for _, value := range e.after.Values {
		links, err := x.findAll([]string{value})
		if err != nil && among(plain(value), "none nothing n/a - — []") {
			continue
		} else if err != nil {
			links, err = x.findAll(strings.FieldsFunc(strings.Trim(value, "[]"), func(r rune) bool { return r == ',' || r == ';' }))
		}
		if err != nil {
			if links, _ = x.findAll(strings.Fields(value)); links == nil {
				return fmt.Errorf("after: %w", err)
			}
		}
		if e.After = append(e.After, links...); len(e.After) > board.MaxAfter {
			return fmt.Errorf("a task waits on at most %d others", board.MaxAfter)
		}
	}
	return nil
}

func (x index) findAll(names []string) (links []Link, err error) {
	for _, name := range names[:min(len(names), board.MaxAfter+1)] {
		link, err := x.find(strings.TrimSpace(name))
		if err != nil {
			return nil, err
		}
		links = append(links, link)
	}
	return links, nil
}

func (x index) find(name string) (Link, error) {
	for _, by := range []map[string][]*Entry{x.ids, x.titles, x.numbers} {
		if found := by[plain(name)]; len(found) == 1 {
			return Link{Entry: found[0]}, nil
		} else if len(found) > 1 {
			return Link{}, hint.With(fmt.Errorf("%.60q names the tasks on both lines %d and %d", name, found[0].Line, found[1].Line), "Give the one that is meant an id.")
		}
	}
	if id := x.onBoard(name); id != "" {
		return Link{Task: id}, nil
	}
	return Link{}, hint.With(fmt.Errorf("there is no task %.60q", name), "Name a task of the file by its id or title, or one on the board as in t12.")
}

// above returns the entry that e is a subtask of, if there is one.
func (e *Entry) above() []*Entry {
	if e.Parent == nil || e.Parent.Entry == nil {
		return nil
	}
	return []*Entry{e.Parent.Entry}
}

// awaited returns the entries that e can't start without.
func (e *Entry) awaited() (entries []*Entry) {
	for _, link := range e.After {
		if link.Entry != nil {
			entries = append(entries, link.Entry)
		}
	}
	if slices.ContainsFunc(e.Terms, func(t Term) bool { return t.Name == "share" && !among(fold(t.Values[0]), "false no off 0") }) {
		entries = append(entries, e.above()...)
	}
	return entries
}

// ParentsFirst returns the entries in the file's order, but each after its parent.
func (b Backlog) ParentsFirst() []*Entry {
	entries, _ := b.sorted((*Entry).above) // Reading refuses a cycle.
	return entries
}

// AwaitedFirst returns the entries in the file's order, but each after those that it waits for.
func (b Backlog) AwaitedFirst() []*Entry {
	entries, _ := b.sorted((*Entry).awaited) // Reading refuses a cycle.
	return entries
}

type cycle struct {
	line int
	path string
}

func (b Backlog) sorted(before func(*Entry) []*Entry) (entries []*Entry, _ *cycle) {
	var path []*Entry
	placed := map[*Entry]bool{}
	var visit func(*Entry) *cycle
	visit = func(e *Entry) *cycle {
		if done, seen := placed[e]; done {
			return nil
		} else if seen {
			return cycleOf(append(path[slices.Index(path, e):], e))
		}
		placed[e], path = false, append(path, e)
		for _, other := range before(e) {
			if c := visit(other); c != nil {
				return c
			}
		}
		placed[e], path, entries = true, path[:len(path)-1], append(entries, e)
		return nil
	}
	for _, e := range b.Entries {
		if c := visit(e); c != nil {
			return nil, c
		}
	}
	return entries, nil
}

func cycleOf(path []*Entry) *cycle {
	var names []string
	for _, e := range path {
		names = append(names, text.Shorten(text.Line(cmp.Or(append(slices.Clone(e.IDs), e.Title)...)), 40))
	}
	return &cycle{path[0].Line, text.Ends(strings.Join(names, " → "), 1000)}
}
