package tool

import "github.com/aymanbagabas/go-udiff"

// What follows lets snapshots see files, and hooks see arguments, as the tools do.

// ChangedLines returns the edits, of whole lines, that turn one text into another.
func ChangedLines(before, after string) []udiff.Edit { return changedLines(before, after) }

// Ignore is the rules of git's ignore files that hold in a folder. The zero one has none.
type Ignore struct{ rules ignoreRules }

// Within returns the rules that hold inside a folder, given those around it.
func (i Ignore) Within(path string) Ignore {
	dir, err := openFolder(path, false)
	if err != nil {
		return i
	}
	defer dir.close()
	return Ignore{i.rules.within(dir, path)}
}

// Ignores judges an entry of the folder, by its whole path.
func (i Ignore) Ignores(path string, isDir bool) bool { return i.rules.ignores(path, isDir) }

// PlainName is the same for all the spellings of an argument's name that a tool takes.
func PlainName(name string) string { return plainName(name) }
