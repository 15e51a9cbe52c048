package rewind

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	"reeve/internal/platform/hint"
)

// A Choice picks the changes to take back.
type Choice struct {
	// Since is the seq from which those of turns and of rewinds go.
	Since int64
	// Only keeps to those of the rewind at Since.
	Only bool
	// Those that a turn has likely made go only if Confirmed, and stay with KeepUnknown. Given
	// neither, they are in a plan that can't be carried out. Unknown takes those of all unknown authors.
	Confirmed, KeepUnknown, Unknown bool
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
		return (c.Unknown || s.who.likely() && !c.KeepUnknown) && s.seq >= c.Since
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
	// Unconfirmed lists the paths that keep it from being carried out until a person confirms.
	Unconfirmed []string
	// doubted has the paths where it takes back a change of an unknown author.
	doubted map[string]bool
}

type move struct{ from, to version }

// A Conflict is a path where taking a change back would lose a later one.
type Conflict struct {
	Path string `json:"path"`
	Why  string `json:"why"`
}

func (h *History) newPlan() *Plan {
	return &Plan{h: h, moves: map[string]move{}, merged: map[string]string{}, doubted: map[string]bool{}}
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
	}
	for _, path := range slices.Sorted(maps.Keys(h.missed)) {
		if c.takes(h.missed[path]) {
			p.LeftOut = append(p.LeftOut, path)
		}
	}
	err := p.fit()
	for _, path := range p.paths() {
		if p.doubted[path] && !c.Confirmed && !c.Unknown {
			p.Unconfirmed = append(p.Unconfirmed, path)
		}
	}
	return p, err
}

// standing returns a path's steps, less the latest rewinds in the choice with what they wholly
// took back. So nobody confirms a change twice, and one that is gone is not brought back.
func (c Choice) standing(steps []step) []step {
	for i := len(steps) - 1; i > 0 && !c.Only; i-- {
		if steps[i].who.By != reeve {
			continue
		}
		first := i
		for steps[first].from != steps[i].to {
			if first--; first < 0 {
				return steps
			}
			if s := steps[first]; s.seq < c.Since || s.to != steps[first+1].from || s.who.By == Person || s.who == (Who{By: Unknown}) {
				return steps
			}
		}
		steps, i = slices.Concat(steps[:first], steps[i+1:]), first
	}
	return steps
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
	steps := c.standing(p.h.steps[path])
	if slices.ContainsFunc(steps, func(s step) bool { return !c.Only && s.who.By == Unknown && s.seq >= c.Since && !c.takes(s) }) {
		p.Unknown = append(p.Unknown, path)
	}
	if !slices.ContainsFunc(steps, c.takes) || c.keeps(path) {
		return nil
	}
	now, err := p.h.current(path)
	if err != nil {
		return err
	}
	result := now
	p.doubted[path] = slices.ContainsFunc(steps, func(s step) bool { return s.who.By == Unknown && c.takes(s) })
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

// Refusal is nil unless the plan has conflicts, or changes to confirm.
func (p *Plan) Refusal() error {
	if len(p.Conflicts) > 0 {
		named := firstOf(p.Conflicts, "; ", func(c Conflict) string { return fmt.Sprintf("%q: %s", c.Path, c.Why) })
		return hint.With(hint.Conflict.Refusef("nothing was changed, since later edits would be lost. %s", named),
			"Leave a file as it is with --keep PATH, or go hunk by hunk with: reeve session changes %s", p.h.session)
	}
	if len(p.Unconfirmed) > 0 {
		named := firstOf(p.Unconfirmed, ", ", strconv.Quote)
		return hint.With(hint.Conflict.Refusef("nothing was changed, since these changed while the agent was at work, and nobody can tell whether by it or by you: %s", named),
			"See them with --dry-run. Then add --confirm to take them back, or --keep-unknown to keep them.")
	}
	return nil
}

func firstOf[T any](all []T, between string, word func(T) string) string {
	const most = 10
	var named []string
	for _, one := range all[:min(len(all), most)] {
		named = append(named, word(one))
	}
	if more := len(all) - most; more > 0 {
		named = append(named, fmt.Sprintf("and %d more", more))
	}
	return strings.Join(named, between)
}
