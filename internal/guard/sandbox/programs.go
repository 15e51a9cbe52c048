package sandbox

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"reeve/internal/platform/fspath"
)

// maxLinks is how many links are followed on the way to one program, as in Linux.
const maxLinks = 40

// A shortcut is a symbolic link of the host's, which commands are to find too.
type shortcut struct{ path, target string }

// openNamedPrograms makes Bounds.Programs readable, with what they load.
func (p *policy) openNamedPrograms() {
	for _, named := range p.Programs {
		for _, path := range p.opened([]string{named}) {
			if !p.mayOpen(path) {
				continue
			}
			p.shortcuts = append(p.shortcuts, linksTo(named)...)
			for _, part := range p.opened(installation(path)) {
				if p.mayOpen(part) && !p.canRead(part) {
					p.readable = append(p.readable, part)
				}
			}
		}
	}
}

// mayOpen reports whether path is readable, or is hidden only by lying in a temp folder.
func (p *policy) mayOpen(path string) bool {
	if p.canRead(path) {
		return true
	}
	hider := nearest(path, p.secrets)
	isTemp := slices.Contains([]string{realPath("/tmp"), realPath("/var/tmp"), realPath(os.TempDir())}, hider)
	return isTemp && path != hider && !matchesUpTo("", path, p.hide) && fspath.Exists(path)
}

// installation returns a program or a folder of programs, and the places that
// Node, Python and the loader look in on its behalf.
func installation(path string) []string {
	paths, dir := []string{path}, path
	if !fspath.IsDir(path) {
		dir = filepath.Dir(path)
	}
	if filepath.Base(dir) == "bin" {
		for _, name := range []string{"lib", "lib64", "libexec", "pyvenv.cfg"} {
			paths = append(paths, filepath.Join(filepath.Dir(dir), name))
		}
	}
	needsPackage := slices.Contains([]string{".js", ".mjs", ".cjs", ".ts"}, filepath.Ext(path))
	for ; dir != "/"; dir = filepath.Dir(dir) {
		paths = append(paths, filepath.Join(dir, "node_modules"))
		if needsPackage && fspath.Exists(filepath.Join(dir, "package.json")) {
			needsPackage = false
			// The folder around a node_modules is some project, and not the program.
			if !fspath.Within(path, filepath.Join(dir, "node_modules")) {
				paths = append(paths, dir)
			}
		}
	}
	return paths
}

// linksTo lists the links that the kernel follows on its way along path.
func linksTo(path string) (links []shortcut) {
	at, rest := "/", strings.Split(path, "/")
	for len(rest) > 0 && len(links) < maxLinks {
		next := filepath.Join(at, rest[0])
		rest = rest[1:]
		target, err := os.Readlink(next)
		if err != nil {
			at = next
			continue
		}
		links, rest = append(links, shortcut{next, target}), append(strings.Split(target, "/"), rest...)
		if filepath.IsAbs(target) {
			at = "/"
		}
	}
	return links
}
