package rewind

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"reeve/internal/agent/tool"
)

// A claim is what a call says that it writes.
type claim struct {
	writes []tool.Writing
	// late is set if Reeve hears of the call once it is over, and so did not see the files just before.
	late bool
}

func (c *claim) paths() (paths []string) {
	for _, w := range c.writes {
		paths = append(paths, w.Path)
	}
	return paths
}

// markOf stands for a path in the ledger, which would mask one that holds a secret.
func markOf(path string) string { return idOf([]byte(path))[:16] }

// prove returns the marks of the paths that differ between two snapshots by just what the claims
// say, and those of the folders that were made for them.
func (f *Files) prove(from, to string, claims []*claim) (marks []string, err error) {
	var claimed []string
	for _, c := range claims {
		claimed = append(claimed, c.paths()...)
	}
	if from == "" || len(claimed) == 0 {
		return nil, nil
	}
	moves := map[string]move{}
	if err := f.compare(from, to, "", func(name string, from, to version) { moves[name] = move{from, to} }); err != nil {
		return nil, err
	}
	for name, m := range moves {
		if !slices.Contains(claimed, f.Whole(name)) {
			continue
		}
		before, errBefore := f.content(m.from)
		after, err := f.content(m.to)
		if err = cmp.Or(errBefore, err); err != nil {
			return nil, err
		}
		if !m.follows(claims, f.Whole(name), before, after) {
			continue
		}
		marks = append(marks, markOf(name))
		for dir := path.Dir(name); moves[dir].from.absent() && moves[dir].to.Mode.IsDir(); dir = path.Dir(dir) {
			marks = append(marks, markOf(dir))
		}
	}
	slices.Sort(marks)
	return slices.Compact(marks), nil
}

// follows reports whether the claims, or the first few, lead from one content of a file to the other.
func (m move) follows(claims []*claim, whole, content, after string) bool {
	if m.to.absent() {
		return m.from.isFile() && slices.ContainsFunc(claims, func(c *claim) bool { return slices.Contains(c.writes, tool.Writing{Path: whole, Gone: true}) })
	}
	if !m.to.isFile() || !m.from.absent() && m.from.Mode != m.to.Mode {
		return false
	}
	for _, c := range claims {
		for _, w := range c.writes {
			switch {
			case w.Path != whole || w.Gone:
				continue
			case w.Old != "":
				// Its size is bounded before it is made, as the words are the agent's.
				if len(content)+strings.Count(content, w.Old)*(len(w.New)-len(w.Old)) > maxFile {
					return false
				}
				content = strings.ReplaceAll(content, w.Old, w.New)
			case c.late && !m.from.absent():
				// A whole new text may hold what the person wrote since the last snapshot.
				return false
			default:
				content = w.New
			}
			if content == after {
				return true
			}
		}
	}
	return false
}
