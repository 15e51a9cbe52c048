package sandbox

import (
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"reeve/internal/platform/fspath"
)

const (
	// maxSettings is how much is read of a file of settings.
	maxSettings = 1 << 20
	// maxIncludes is how many files of git settings are followed.
	maxIncludes = 64
)

// A repository is what commands may do to a checkout's git folders.
type repository struct {
	// readable and writable lie outside the checkout: a linked worktree has some.
	readable, writable []string
	// fixed can make git run code later.
	fixed []string
}

func findRepository(checkout, home string) (r repository) {
	if checkout == "" {
		return r
	}
	dotGit := filepath.Join(checkout, ".git")
	own, common := realPath(dotGit), realPath(dotGit)
	if own != dotGit || !fspath.IsDir(dotGit) {
		r.fixed = []string{dotGit}
	}
	if target, ok := strings.CutPrefix(readSettings(dotGit), "gitdir: "); ok {
		own = realPath(resolve(checkout, strings.TrimSpace(target)))
		common = own
		// Only a repository that names this worktree in return is opened to it.
		back := realPath(resolve(own, strings.TrimSpace(readSettings(filepath.Join(own, "gitdir")))))
		if back == dotGit && filepath.Base(filepath.Dir(own)) == "worktrees" {
			common = filepath.Dir(filepath.Dir(own))
			r.readable, r.writable = []string{common}, []string{own}
			for _, name := range []string{"objects", "refs", "logs", "reftable"} {
				r.writable = append(r.writable, filepath.Join(common, name))
			}
		}
	}
	if !fspath.IsDir(own) {
		return r
	}
	r.fixed = append(r.fixed, withTargets(own, strings.Fields("config config.worktree commondir gitdir hooks info/attributes modules"))...)
	if others := filepath.Join(own, "worktrees"); fspath.Exists(others) {
		r.fixed = append(r.fixed, others)
	}
	r.fixed = append(r.fixed, withTargets(common, []string{"objects/info/alternates"})...)
	for key, path := range gitSettings(filepath.Join(checkout, ".gitmodules")) {
		if key == "submodule.path" && fspath.Exists(filepath.Join(checkout, path, ".git")) {
			r.fixed = append(r.fixed, filepath.Join(checkout, path, ".git"))
		}
	}
	files := []string{filepath.Join(common, "config"), filepath.Join(own, "config.worktree"), "/etc/gitconfig"}
	if home != "" {
		files = append(files, filepath.Join(home, ".gitconfig"), filepath.Join(home, ".config/git/config"))
	}
	r.fixed = append(r.fixed, withTargets("/", namedBySettings(files, checkout, home))...)
	return r
}

// namedBySettings returns the hooks and further settings that git's files point to.
func namedBySettings(files []string, checkout, home string) (paths []string) {
	for i := 0; i < min(len(files), maxIncludes); i++ {
		for key, value := range gitSettings(files[i]) {
			if rest, ok := strings.CutPrefix(value, "~/"); ok {
				value = filepath.Join(home, rest)
			}
			switch {
			case value == "":
			case key == "include.path", key == "includeif.path":
				included := resolve(filepath.Dir(files[i]), value)
				files, paths = append(files, included), append(paths, included)
			case key == "core.hookspath" && filepath.Base(value) == "_":
				// Husky's hooks run the scripts in the folder above them.
				paths = append(paths, resolve(checkout, filepath.Dir(value)))
			case key == "core.hookspath", key == "core.fsmonitor" && strings.Contains(value, "/"):
				paths = append(paths, resolve(checkout, value))
			}
		}
	}
	return paths
}

// gitSettings yields each "section.key", in lower case and without its
// subsection, and its value.
func gitSettings(file string) func(func(key, value string) bool) {
	return func(yield func(key, value string) bool) {
		section := ""
		for line := range strings.Lines(strings.ReplaceAll(readSettings(file), "\\\n", "")) {
			line = strings.TrimSpace(line)
			if header, ok := strings.CutPrefix(line, "["); ok {
				header, line, _ = strings.Cut(header, "]")
				section, _, _ = strings.Cut(header, " ")
			}
			key, value, ok := strings.Cut(line, "=")
			if ok && !yield(strings.ToLower(section+"."+strings.TrimSpace(key)), gitValue(value)) {
				return
			}
		}
	}
}

// gitValue removes a value's quotes, backslashes and comment.
func gitValue(raw string) string {
	var value []byte
	quoted := false
	for i := 0; i < len(raw) && (quoted || raw[i] != '#' && raw[i] != ';'); i++ {
		switch {
		case raw[i] == '"':
			quoted = !quoted
		case raw[i] == '\\' && i+1 < len(raw):
			i++
			fallthrough
		default:
			value = append(value, raw[i])
		}
	}
	return strings.TrimSpace(string(value))
}

// readSettings returns the start of a regular file, or "". A FIFO that a
// command has left in its place does not block it.
func readSettings(path string) string {
	f, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return ""
	}
	defer closeAll(f)
	if info, err := f.Stat(); err != nil || !info.Mode().IsRegular() {
		return ""
	}
	data, _ := io.ReadAll(io.LimitReader(f, maxSettings)) // What could be read is all there is to go by.
	return string(data)
}
