package rules

import (
	"path/filepath"
	"slices"
	"strings"
)

// lost stands for a folder, or a path, that can't be known.
const lost = ""

// enter follows cd and pushd.
func (r *reader) enter(c *call) {
	_, operands := optionSyntax{}.split(c.words[1:])
	c.harmless = len(operands) == 1 && len(c.words) == 2 && operands[0].text != "-"
	if len(operands) == 0 && c.words[0].text == "cd" && r.Home != "" {
		operands = []word{{text: r.Home}}
	}
	r.dirsIfOK = []string{lost}
	if len(operands) == 1 && operands[0].text != "-" && !strings.HasPrefix(operands[0].text, "+") {
		r.dirsIfOK = r.dirsAt(operands[0])
	}
	for _, dir := range r.dirsIfOK {
		c.files = append(c.files, access{kind: Read, path: dir})
	}
	r.dirs = union(r.dirs, r.dirsIfOK)
}

func (r *reader) dirsAt(w word) (dirs []string) {
	for _, path := range r.paths(w) {
		if path == lost {
			dirs = union(dirs, []string{lost})
			continue
		}
		// The shell resolves .. before links, and the kernel after them.
		dirs = union(dirs, []string{filepath.Clean(path)})
		if strings.Contains(path, "..") {
			dirs = union(dirs, []string{r.real(path)})
		}
	}
	return dirs
}

func union(dirs, more []string) []string {
	for _, dir := range more {
		if len(dirs) >= maxDirs {
			dir = lost
		}
		dirs = appendNew(slices.Clip(dirs), dir)
	}
	return dirs
}
