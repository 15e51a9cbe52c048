package sandbox

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"reeve/internal/platform/fspath"

	"github.com/bmatcuk/doublestar/v4"
)

// Bounds say what confined commands can touch. Everything else is read-only,
// but for the standard secrets, which are hidden.
type Bounds struct {
	Checkout string
	// Also lists more checkouts, which are opened and guarded as Checkout is.
	Also []string
	// ReadOnly makes the checkout read-only too.
	ReadOnly bool
	// Disposable marks checkouts that are deleted afterwards, and that nothing unconfined
	// ever runs in. Their settings and git folders need no guard.
	Disposable bool
	// Write and Read are more paths, absolute. Like Checkout, each opens a way
	// into a hidden folder. One that does not exist opens nothing to commands.
	Write, Read []string
	// Programs are files and folders of programs, absolute, that stay readable with
	// their libraries and the links to them even in the host's temp folder. They
	// open no other hidden place.
	Programs []string
	// Hide and Protect are absolute doublestar globs of what can't be read, and
	// of what can't be written. A match on a folder covers all that is in it.
	// They win inside Checkout, Write and Read, but not by matching an ancestor.
	Hide, Protect []string
	// Home is the person's home.
	Home string
	// Cache is a folder of Reeve's for this workspace's build caches. Without
	// one they last until the sandbox closes.
	Cache string
	// MaxProcesses caps processes and threads together, and MaxMemory the bytes
	// of data in each process. Zero is 4096, and the machine's memory. A
	// negative number is no cap.
	MaxProcesses int
	MaxMemory    int64
}

// CanRead reports whether a real, absolute path is open to reading. The host's
// /tmp, /proc and /dev are not, since commands see their own.
func (b Bounds) CanRead(path string) bool {
	canRead, _ := b.Judges()
	return canRead(path)
}

// CanWrite reports whether a real, absolute path is open to writing.
func (b Bounds) CanWrite(path string) bool {
	_, canWrite := b.Judges()
	return canWrite(path)
}

// Judges returns CanRead and CanWrite for many paths in a row. It looks up links
// and git's settings once, which those do at every call.
func (b Bounds) Judges() (canRead, canWrite func(path string) bool) {
	judge := func(can func(string) bool) func(string) bool {
		return func(path string) bool { return path == os.DevNull || filepath.IsAbs(path) && can(filepath.Clean(path)) }
	}
	p := b.policy()
	return judge(p.canRead), judge(p.canWrite)
}

func (b Bounds) equal(c Bounds) bool {
	return b.Checkout == c.Checkout && b.ReadOnly == c.ReadOnly && b.Disposable == c.Disposable && b.Home == c.Home && b.Cache == c.Cache &&
		b.MaxProcesses == c.MaxProcesses && b.MaxMemory == c.MaxMemory &&
		slices.Equal(b.Also, c.Also) && slices.Equal(b.Write, c.Write) && slices.Equal(b.Read, c.Read) && slices.Equal(b.Programs, c.Programs) &&
		slices.Equal(b.Hide, c.Hide) && slices.Equal(b.Protect, c.Protect)
}

func (b Bounds) clone() Bounds {
	b.Write, b.Read, b.Hide, b.Protect = slices.Clone(b.Write), slices.Clone(b.Read), slices.Clone(b.Hide), slices.Clone(b.Protect)
	b.Programs, b.Also = slices.Clone(b.Programs), slices.Clone(b.Also)
	return b
}

func (b Bounds) check() error {
	for _, path := range slices.Concat([]string{b.Checkout, cmp.Or(b.Home, "/"), cmp.Or(b.Cache, "/")}, b.Also, b.Write, b.Read, b.Hide, b.Protect) {
		if !filepath.IsAbs(path) {
			return fmt.Errorf("the sandbox needs absolute paths, and %q is not one", path)
		}
	}
	for _, glob := range slices.Concat(b.Hide, b.Protect) {
		if !doublestar.ValidatePattern(glob) {
			return fmt.Errorf("the sandbox can't read the pattern %q: check its brackets", glob)
		}
	}
	_, err := os.Stat(b.Checkout)
	return err
}

// A policy is Bounds with the standard lists added and links resolved. The file
// tools and every level take their answers from it.
type policy struct {
	Bounds
	writable, readable []string
	hide, protect      []string // globs
	secrets            []string // the standard hidden paths
	fixed              []string // the standard read-only paths
	shortcuts          []shortcut
}

func (b Bounds) policy() policy {
	p := policy{Bounds: b, hide: realGlobs(b.Hide), protect: realGlobs(b.Protect)}
	p.Checkout, p.Home, p.Cache = realPath(b.Checkout), realPath(b.Home), realPath(b.Cache)
	guarded := p.guardedCheckout()
	repo := findRepository(guarded, p.Home)
	p.readable = slices.Concat([]string{p.Checkout}, repo.readable, systemPrograms(), b.opened(b.Read))
	p.writable = b.opened(b.Write)
	if b.ReadOnly {
		p.writable = slices.DeleteFunc(p.writable, func(path string) bool { return fspath.Within(path, p.Checkout) })
		p.protect = append(p.protect, fspath.EscapeGlob(p.Checkout))
	} else if p.Checkout != "" {
		p.writable = slices.Concat(p.writable, []string{p.Checkout}, repo.writable)
	}
	p.readable = append(p.readable, p.writable...)
	p.secrets = slices.Concat(withTargets(p.Home, homeSecrets()), withTargets("/", append(systemSecrets(), movedSecrets()...)))
	p.fixed = slices.Concat(repo.fixed, withTargets(guarded, checkoutSettings()), withTargets(p.Home, homeSettings()))
	for _, other := range b.Also {
		p.include(realPath(other))
	}
	if p.Cache != "" {
		p.secrets = append(p.secrets, p.Cache)
		p.readable = append(p.readable, filepath.Join(p.Cache, privateCaches))
	}
	p.openNamedPrograms()
	return p
}

// include opens one more checkout, which is a private one and so has its own .git.
func (p *policy) include(checkout string) {
	p.readable = append(p.readable, checkout)
	if p.ReadOnly {
		p.protect = append(p.protect, fspath.EscapeGlob(checkout))
	} else {
		p.writable = append(p.writable, checkout)
	}
	if !p.Disposable {
		p.fixed = slices.Concat(p.fixed, findRepository(checkout, p.Home).fixed, withTargets(checkout, checkoutSettings()))
	}
}

// guardedCheckout returns the checkout if its settings are to be guarded, or else "".
func (b Bounds) guardedCheckout() string {
	if b.Disposable {
		return ""
	}
	return b.Checkout
}

// opened resolves the links in paths. It drops a path that leaves a writable
// folder by a link, since a command may have put that there.
func (b Bounds) opened(paths []string) (resolved []string) {
	for _, path := range paths {
		target := realPath(path)
		escapes := func(root string) bool {
			return fspath.Within(filepath.Clean(path), filepath.Clean(root)) && !fspath.Within(target, realPath(root))
		}
		if filepath.IsAbs(path) && !escapes(b.Checkout) && !slices.ContainsFunc(slices.Concat(b.Also, b.Write), escapes) {
			resolved = append(resolved, target)
		}
	}
	return resolved
}

func (p policy) canRead(path string) bool { return !p.isHidden(path, nearest(path, p.readable)) }

func (p policy) canWrite(path string) bool {
	root := nearest(path, p.writable)
	return root != "" && !p.isHidden(path, root) && !matchesUpTo(root, path, p.protect) && nearest(path, p.fixed) == "" &&
		!inSettings(p.guardedCheckout(), path)
}

// isHidden reports whether something hides path on the way down from root.
func (p policy) isHidden(path, root string) bool {
	return len(nearest(path, p.secrets)) > len(root) || matchesUpTo(root, path, p.hide)
}

// matchesUpTo reports whether a glob matches path, root or a folder between them.
func matchesUpTo(root, path string, globs []string) bool {
	for ; len(path) >= len(root); path = filepath.Dir(path) {
		if slices.ContainsFunc(globs, func(glob string) bool { return doublestar.MatchUnvalidated(glob, path) }) {
			return true
		}
		if path == "/" {
			break
		}
	}
	return false
}

// nearest returns the deepest of folders that path is within, or "".
func nearest(path string, folders []string) (deepest string) {
	for _, folder := range folders {
		if len(folder) > len(deepest) && fspath.Within(path, folder) {
			deepest = folder
		}
	}
	return deepest
}

// realPath is fspath.Real, but "" for a path that is unset or not absolute.
func realPath(path string) string {
	if !filepath.IsAbs(path) {
		return ""
	}
	return fspath.Real(filepath.Clean(path))
}

// resolve makes a path absolute, from dir.
func resolve(dir, path string) string {
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(dir, path)
}

// withTargets returns names as paths in the real folder dir, and where those
// that pass through a link lead.
func withTargets(dir string, names []string) (paths []string) {
	if dir == "" {
		return nil
	}
	for _, name := range names {
		path := resolve(dir, name)
		paths = append(paths, path)
		first, _, _ := strings.Cut(name, "/")
		if _, err := os.Lstat(filepath.Join(dir, first)); err != nil && !filepath.IsAbs(name) {
			continue
		}
		if target := realPath(path); target != path {
			paths = append(paths, target)
		}
	}
	return paths
}
