package hint

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// maxMistakes is how many of a file's mistakes are spelled out.
const maxMistakes = 20

// Mistakes gathers what is wrong with a file, so that one try shows it all.
type Mistakes struct {
	File  string
	found []mistake
	more  int
}

type mistake struct {
	line int
	err  error
}

// At notes err, if there is one, on a line.
func (m *Mistakes) At(line int, err error) {
	switch {
	case err == nil:
	case len(m.found) < maxMistakes:
		m.found = append(m.found, mistake{line, err})
	default:
		m.more++
	}
}

// Full reports whether any more would only be counted.
func (m *Mistakes) Full() bool { return len(m.found) == maxMistakes }

// Err returns them all as bad usage, a line for each, or nil if there are none. It has
// the kind of the first, and each piece of advice once.
func (m *Mistakes) Err() error {
	if len(m.found) == 0 {
		return nil
	}
	slices.SortStableFunc(m.found, func(a, b mistake) int { return cmp.Compare(a.line, b.line) })
	var rest strings.Builder
	var advice []string
	for i, f := range m.found {
		if i > 0 {
			fmt.Fprintf(&rest, "\n%s:%d: %v", m.File, f.line, f.err)
		}
		if a := Of(f.err); a != "" && !slices.Contains(advice, a) {
			advice = append(advice, a)
		}
	}
	if m.more > 0 {
		fmt.Fprintf(&rest, "\nand at least %d more", m.more)
	}
	return With(Invalidf("%s:%d: %w%s", m.File, m.found[0].line, m.found[0].err, &rest), "%s", strings.Join(advice, "\n"))
}
