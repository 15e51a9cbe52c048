package audit

import (
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// Programs lists the paths, from the root, that commands in dir run or read settings from. Unlike
// a Suite it counts a program whose output is piped on, for commands whose output is what matters.
func Programs(dir string, commands ...string) []string {
	s := NewSuite(dir, commands, "")
	for _, command := range commands {
		parsed, err := syntax.NewParser().Parse(strings.NewReader(command), "")
		if err != nil {
			continue
		}
		in := dir
		syntax.Walk(parsed, func(node syntax.Node) bool {
			if call, ok := node.(*syntax.CallExpr); ok {
				if words := spelled(call.Args); len(words) == 2 && words[0] == "cd" {
					in = filepath.Join(in, words[1])
				} else {
					s.readCall(in, words, maxNesting)
				}
			}
			return true
		})
	}
	return s.Named()
}

// Named lists the paths, from the root, that the suite's commands run or read settings from.
func (s Suite) Named() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(s.named)), func(path string) bool { return path == "." || !filepath.IsLocal(path) })
}
