package builtin

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// files are those that the agent has touched, each with the seq of the last time.
type files map[string]int64

// list names them from dir, the latest first, in about limit bytes.
func (f files) list(dir string, limit int) string {
	paths := slices.SortedFunc(maps.Keys(f), func(a, b string) int { return cmp.Compare(f[b], f[a]) })
	var lines strings.Builder
	for i, path := range paths {
		if lines.Len() > limit {
			fmt.Fprintf(&lines, "and %d more, which recall can find\n", len(paths)-i)
			break
		}
		lines.WriteString(strings.TrimPrefix(path, dir+"/") + "\n")
	}
	return lines.String()
}
