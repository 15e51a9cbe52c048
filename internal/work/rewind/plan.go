package rewind

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"reeve/internal/platform/hint"
)

// A Choice picks the changes to take back.
type Choice struct {
	// Since is the seq from which those of turns and of rewinds go.
	Since int64
	// Only keeps to those of the rewind at Since.
	Only bool
	// Unknown takes those of unknown authors too.
	Unknown bool
	// Keep lists files and folders that stay as they are.
	Keep []string
}

func (c Choice) keeps(name string) bool {
	return slices.ContainsFunc(c.Keep, func(given string) bool { return within(name, given) })
}

// within reports whether a path is that which a person gave, or lies under it.
func within(name, given string) bool {
	given = path.Clean(given)
	return given == "." || strings.HasPrefix(name+"/", given+"/")
}

func (c Choice) takes(s step) bool {
	switch {
	case c.Only:
		return s.seq == c.Since
	case s.who.By == Unknown:
		return c.Unknown && s.seq >= c.Since
	}
	return s.who.By != Person && s.seq >= c.Since
}

// A Plan says how the files are to change.
type Plan struct {
	h     *History
	moves map[string]move
	// merged has the contents that no snapshot holds, by id.
	merged map[string]string
	// Conflicts keep a plan from being carried out.
	Conflicts []Conflict
	// Unknown lists the paths with changes that stay since nobody can tell whose they are,
	// and LeftOut those that the turns made, grew or deleted outside the snapshots.
	Unknown, LeftOut []string
}

type move struct{ from, to version }

// A Conflict is a path where taking a change back would lose a later one.
type Conflict struct {
	Path string `json:"path"`
	Why  string `json:"why"`
}

func (h *History) newPlan() *Plan {
	return &Plan{h: h, moves: map[string]move{}, merged: map[string]string{}}
}

// Revert plans to take some changes back, and to keep all others.
func (h *History) Revert(c Choice) (*Plan, error) {
	if err := h.check(c); err != nil {
		return nil, err
	}
	p := h.newPlan()
	for _, path := range h.paths() {
		if err := p.revert(path, c); err != nil {
			return nil, err
		}
		if slices.ContainsFunc(h.steps[path], func(s step) bool { return !c.Only && s.who.By == Unknown && s.seq >= c.Since && !c.Unknown }) {
			p.Unknown = append(p.Unknown, path)
		}
	}
	for _, path := range slices.Sorted(maps.Keys(h.missed)) {
		if c.takes(h.missed[path]) {
			p.LeftOut = append(p.LeftOut, path)
		}
	}
	return p, p.fit()
}

// check refuses a choice that would quietly do other than what was asked.
func (h *History) check(c Choice) error {
	seqs := slices.Sorted(maps.Keys(h.taken))
	if i, _ := slices.BinarySearch(seqs, c.Since); i < len(seqs) && !c.Only && h.taken[seqs[i]].Failed != "" {
		first := h.taken[seqs[i]]
		return hint.With(hint.Conflict.Refusef("turn %d has no snapshot, as %s", first.Turn, first.Failed),
			"Rewind the conversation alone, with --conversation. For snapshots, work in a smaller folder, or list what is not source in .gitignore.")
	}
	for _, given := range c.Keep {
		if !slices.ContainsFunc(h.paths(), func(name string) bool { return within(name, given) }) {
			return hint.With(hint.Invalidf("--keep names %.200q, where nothing has changed", given), "Give the path as --dry-run lists it.")
		}
	}
	return nil
}

// revert takes back a path's steps, the latest first.
func (p *Plan) revert(path string, c Choice) error {
	steps := p.h.steps[path]
	if !slices.ContainsFunc(steps, c.takes) || c.keeps(path) {
		return nil
	}
	now, err := p.h.current(path)
	if err != nil {
		return err
	}
	result := now
	for i := len(steps) - 1; i >= 0; i-- {
		if !c.takes(steps[i]) {
			continue
		}
		// Steps in a row go as one, so that what they did and undid is in nobody's way.
		after := steps[i].to
		for i > 0 && c.takes(steps[i-1]) && steps[i-1].to == steps[i].from {
			i--
		}
		var why string
		if result, why, err = p.merge(after, result, steps[i].from); err != nil || why != "" {
			p.Conflicts = append(p.Conflicts, Conflict{path, why})
			return err
		}
	}
	p.set(path, now, result)
	return nil
}

func (p *Plan) set(path string, from, to version) {
	if p.moves[path] = (move{from, to}); from == to {
		delete(p.moves, path)
	}
}

// merge returns now less the change from before to after, or why that can't be had.
func (p *Plan) merge(after, now, before version) (_ version, why string, _ error) {
	if v, ok := pick(after, now, before); ok {
		return v, "", nil
	}
	switch {
	case now.Mode == leftOut:
		return now, "it is now too large for a snapshot, or can't be read", nil
	case now.Mode.IsDir() && after.Mode.IsDir():
		return now, "", nil
	case now.absent():
		return now, "it has been deleted since", nil
	case before.absent():
		return now, "it would be deleted, and has been changed since", nil
	case !now.isFile() || !after.isFile() || !before.isFile():
		return now, "it has been replaced since", nil
	}
	mode, _ := pick(after.Mode, now.Mode, before.Mode)
	if id, ok := pick(after.ID, now.ID, before.ID); ok {
		return version{mode, id}, "", nil
	}
	base, errBase := p.content(after)
	ours, errOurs := p.content(now)
	theirs, errTheirs := p.content(before)
	if err := cmp.Or(errBase, errOurs, errTheirs); err != nil || !isText(base) || !isText(ours) || !isText(theirs) {
		return now, "it is binary, and has been changed since", err
	}
	merged, line := merge(base, ours, theirs)
	if line > 0 {
		return now, fmt.Sprintf("the same lines have been changed since, near line %d", line), nil
	}
	return version{mode, p.add(merged)}, "", nil
}

func (p *Plan) add(content string) (id string) {
	id = idOf([]byte(content))
	p.merged[id] = content
	return id
}

func (p *Plan) content(v version) (string, error) {
	if content, ok := p.merged[v.ID]; ok {
		return content, nil
	}
	return p.h.content(v)
}

func (p *Plan) paths() []string { return slices.Sorted(maps.Keys(p.moves)) }

// fit makes the moves agree with each other: what stays or comes back has its folders.
func (p *Plan) fit() error {
	for _, name := range slices.Backward(p.paths()) {
		if m := p.moves[name]; m.from.Mode.IsDir() && !m.to.Mode.IsDir() {
			if err := p.fitRemoval(name, m); err != nil {
				return err
			}
		}
	}
	for _, name := range p.paths() {
		for dir := path.Dir(name); !p.moves[name].to.absent() && dir != "." && dir != ".."; dir = path.Dir(dir) {
			now, err := p.h.current(dir)
			if err != nil {
				return err
			}
			then := now
			if m, moved := p.moves[dir]; moved {
				then = m.to
			}
			if then.absent() {
				p.set(dir, now, version{Mode: usualFolder})
			} else if !then.Mode.IsDir() {
				p.Conflicts = append(p.Conflicts, Conflict{name, "something else has taken the place of its folder"})
				break
			}
		}
	}
	return nil
}

// fitRemoval keeps a folder that holds more than goes with it.
func (p *Plan) fitRemoval(dir string, m move) error {
	names, err := p.h.namesIn(dir)
	stays := slices.ContainsFunc(names, func(name string) bool {
		m, moved := p.moves[dir+"/"+name]
		return !moved || !m.to.absent()
	})
	if stays {
		if delete(p.moves, dir); !m.to.absent() {
			p.Conflicts = append(p.Conflicts, Conflict{dir, "it is now a folder with other files in it"})
		}
	}
	return err
}

// Refusal is nil unless the plan has conflicts.
func (p *Plan) Refusal() error {
	const most = 10
	if len(p.Conflicts) == 0 {
		return nil
	}
	var named []string
	for _, c := range p.Conflicts[:min(len(p.Conflicts), most)] {
		named = append(named, fmt.Sprintf("%q: %s", c.Path, c.Why))
	}
	if more := len(p.Conflicts) - most; more > 0 {
		named = append(named, fmt.Sprintf("and %d more", more))
	}
	return hint.With(hint.Conflict.Refusef("nothing was changed, since later edits would be lost. %s", strings.Join(named, "; ")),
		"Leave a file as it is with --keep PATH, or go hunk by hunk with: reeve session changes %s", p.h.session)
}
