package tool

import (
	"io"
	"path/filepath"
	"slices"
	"strings"

	"reeve/internal/platform/fspath"

	"golang.org/x/sys/unix"
)

// maxIgnoreFile is how much of one ignore file is read.
const maxIgnoreFile = 1 << 20

// An ignoreRule is one line of an ignore file, as gitignore(5) defines it.
type ignoreRule struct {
	base     string   // the folder that it applies under, with a final slash
	segments []string // the pattern, split at slashes
	anchored bool     // it matches the whole path from base, not just the name
	dirOnly  bool
	negated  bool
}

// ignoreRules are in rising order of precedence.
type ignoreRules []ignoreRule

func parseIgnore(base, content string) (parsed ignoreRules) {
	for line := range strings.Lines(strings.TrimPrefix(content, string(byteOrderMark))) {
		line = trimUnescapedSpaces(strings.TrimSuffix(strings.TrimSuffix(line, "\n"), "\r"))
		if line == "" || line[0] == '#' {
			continue
		}
		rule := ignoreRule{base: strings.TrimSuffix(base, "/") + "/"}
		line, rule.negated = strings.CutPrefix(line, "!")
		line, rule.dirOnly = strings.CutSuffix(line, "/")
		rule.anchored = strings.Contains(line, "/")
		rule.segments = splitPattern(strings.TrimPrefix(line, "/"))
		parsed = append(parsed, rule)
	}
	return parsed
}

func trimUnescapedSpaces(line string) string {
	trimmed := strings.TrimRight(line, " ")
	if backslashes := len(trimmed) - len(strings.TrimRight(trimmed, `\`)); backslashes%2 == 1 && trimmed != line {
		return trimmed + " "
	}
	return trimmed
}

// ignores judges a path whose own folder is not ignored.
func (rules ignoreRules) ignores(path string, isDir bool) bool {
	name := filepath.Base(path)
	for _, rule := range slices.Backward(rules) {
		switch {
		case rule.dirOnly && !isDir:
		case rule.anchored && matchPath(rule.segments, path[len(rule.base):]),
			!rule.anchored && matchName(rule.segments[0], name):
			return !rule.negated
		}
	}
	return false
}

// within returns the rules that hold inside a folder, given those around it.
func (rules ignoreRules) within(dir folder, path string) ignoreRules {
	if dir.kind(".git") != 0 {
		// A repository is not bound by the rules of one that it lies in.
		rules = parseIgnore(path, smallFile(filepath.Join(commonGitDir(path), "info", "exclude")))
	}
	f, err := dir.open(".gitignore", unix.O_RDONLY)
	if err != nil {
		return rules
	}
	return slices.Concat(rules, parseIgnore(path, startOf(f)))
}

// rulesAround returns the rules that a folder inherits: from its repository's
// root down, or with no repository from project down. One that is itself ignored
// inherits none, since whoever names it wants to see inside.
func rulesAround(path, project string) (rules ignoreRules) {
	chain := []string{path}
	for dir := path; !fspath.Exists(filepath.Join(dir, ".git")); chain = append(chain, dir) {
		if dir == "/" {
			chain = chain[:max(slices.Index(chain, project), 0)+1]
			break
		}
		dir = filepath.Dir(dir)
	}
	for i := len(chain) - 1; i > 0; i-- {
		if dir, err := openFolder(chain[i], false); err == nil {
			rules = rules.within(dir, chain[i])
			dir.close()
		}
		if rules.ignores(chain[i-1], true) {
			rules = nil
		}
	}
	return rules
}

// commonGitDir finds the folder that holds a checkout's info/exclude. In a
// worktree or a submodule, .git is a file that points the way.
func commonGitDir(checkout string) string {
	follow := func(from, to string) string {
		if to = strings.TrimSpace(to); filepath.IsAbs(to) {
			return to
		}
		return filepath.Join(from, to)
	}
	dir := filepath.Join(checkout, ".git")
	if to, ok := strings.CutPrefix(smallFile(dir), "gitdir:"); ok {
		dir = follow(checkout, to)
	}
	return follow(dir, smallFile(filepath.Join(dir, "commondir")))
}

// smallFile returns the start of a regular file, or "" if there is none.
func smallFile(path string) string {
	path, err := realPath(path)
	if err != nil {
		return ""
	}
	f, err := openFile(path)
	if err != nil {
		return ""
	}
	return startOf(f)
}

// startOf reads and closes f. As in git, rules that can't be read are no rules.
func startOf(f *file) string {
	defer f.close()
	content, _ := io.ReadAll(io.LimitReader(f, maxIgnoreFile))
	return string(content)
}
