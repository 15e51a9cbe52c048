package sandbox

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"

	"reeve/internal/platform/fspath"
)

const (
	// privateCaches is the part of Bounds.Cache that commands write directly.
	privateCaches = "private"
	// maxLayers is how many sandboxes of one workspace can have overlays at once.
	maxLayers = 64
	// maxBorrowed is how many files of one of the person's caches are linked to.
	maxBorrowed = 200_000
)

// A cache is where one tool keeps what it has downloaded or built.
type cache struct {
	name, variable string
	// source is the person's own.
	source string
}

// An overlay shows one of the person's caches, and keeps what is written to it
// in a folder of Reeve's.
type overlay struct{ source, upper, work string }

func (p *plan) privateCaches() string { return filepath.Join(p.Cache, privateCaches) }

func (p *plan) caches() []cache {
	user := firstPath(lookup(p.env, "XDG_CACHE_HOME"), filepath.Join(p.Home, ".cache"))
	if runtime.GOOS == "darwin" {
		user = filepath.Join(p.Home, "Library/Caches")
	}
	gopath, _, _ := strings.Cut(p.goSetting("GOPATH"), ":")
	return []cache{
		{"go-build", "GOCACHE", firstPath(p.goSetting("GOCACHE"), filepath.Join(user, "go-build"))},
		{"go-mod", "GOMODCACHE", firstPath(p.goSetting("GOMODCACHE"), filepath.Join(gopath, "pkg/mod"), filepath.Join(p.Home, "go/pkg/mod"))},
		{"npm", "npm_config_cache", firstPath(lookup(p.env, "npm_config_cache"), lookup(p.env, "NPM_CONFIG_CACHE"), filepath.Join(p.Home, ".npm"))},
		{"pip", "PIP_CACHE_DIR", firstPath(lookup(p.env, "PIP_CACHE_DIR"), filepath.Join(user, "pip"))},
		{"uv", "UV_CACHE_DIR", firstPath(lookup(p.env, "UV_CACHE_DIR"), filepath.Join(user, "uv"))},
		{"cargo", "CARGO_HOME", firstPath(lookup(p.env, "CARGO_HOME"), filepath.Join(p.Home, ".cargo"))},
		{"other", "XDG_CACHE_HOME", ""},
	}
}

// goSetting answers as `go env` would, short of the defaults.
func (p *plan) goSetting(name string) string {
	config := firstPath(lookup(p.env, "XDG_CONFIG_HOME"), filepath.Join(p.Home, ".config"))
	if runtime.GOOS == "darwin" {
		config = filepath.Join(p.Home, "Library/Application Support")
	}
	file := readSettings(firstPath(lookup(p.env, "GOENV"), filepath.Join(config, "go/env")))
	return cmp.Or(lookup(p.env, name), lookup(strings.Split(file, "\n"), name))
}

// arrangeCaches gives each tool an overlay in the folder layer, or if that is
// "" a private cache. It returns the variables that point the tools to them.
func (p *plan) arrangeCaches(layer string) (env []string, overlays []overlay, err error) {
	for _, c := range p.caches() {
		c.source = realPath(c.source)
		usable := fspath.IsDir(c.source) && p.accessAt(c.source) == readOnly
		if usable && layer != "" && !fspath.Within(p.Cache, c.source) && !fspath.Within(p.Checkout, c.source) {
			o := overlay{c.source, filepath.Join(layer, c.name), filepath.Join(layer, c.name+".work")}
			err = errors.Join(err, os.MkdirAll(o.upper, 0o700), os.MkdirAll(o.work, 0o700))
			env, overlays = append(env, c.variable+"="+c.source), append(overlays, o)
			continue
		}
		env = append(env, c.variable+"="+filepath.Join(p.privateCaches(), c.name))
		if usable {
			env = append(env, p.borrow(c)...)
		}
	}
	// Go keeps the state of its checksum database beside the module cache.
	if !strings.Contains(p.goSetting("GOPATH"), ":") {
		env = append(env, "GOPATH="+filepath.Join(p.privateCaches(), "go"))
	}
	return env, overlays, err
}

// borrow lets a private cache draw on the person's, which stays read-only.
func (p *plan) borrow(c cache) (env []string) {
	switch {
	case c.name == "go-mod":
		downloads := url.URL{Scheme: "file", Path: filepath.Join(c.source, "cache/download")}
		return []string{"GOPROXY=" + downloads.String() + "," + cmp.Or(p.goSetting("GOPROXY"), p.goDefault("GOPROXY"), "direct")}
	case c.name == "npm" && p.uses("package.json"):
		p.mirror(c, true, "_cacache/index-v5")
		p.mirror(c, false, "_cacache/content-v2")
	case c.name == "cargo":
		p.mirror(c, false, "config.toml", "config", "bin")
		if p.uses("Cargo.toml") {
			p.mirror(c, true, "registry/index")
			p.mirror(c, false, "registry/cache", "git/db")
		}
	}
	return nil
}

// goDefault reads a default from the go.env of the Go on PATH.
func (p *plan) goDefault(name string) string {
	roots := []string{lookup(p.env, "GOROOT")}
	for _, dir := range filepath.SplitList(lookup(p.env, "PATH")) {
		roots = append(roots, filepath.Dir(filepath.Dir(realPath(filepath.Join(dir, "go")))))
	}
	for _, root := range slices.DeleteFunc(roots, func(root string) bool { return !filepath.IsAbs(root) }) {
		if value := lookup(strings.Split(readSettings(filepath.Join(root, "go.env")), "\n"), name); value != "" {
			return value
		}
	}
	return ""
}

// uses reports whether the checkout has a manifest at its top or one folder down.
func (p *plan) uses(manifest string) bool {
	below, _ := fs.Glob(os.DirFS(p.Checkout), "*/"+manifest) // The pattern is well formed.
	return len(below) > 0 || fspath.Exists(filepath.Join(p.Checkout, manifest))
}

// mirror fills a private cache with links to the files in parts of the
// person's, or with copies of those that the tool rewrites. A file that fails
// is only one more to download.
func (p *plan) mirror(c cache, copies bool, parts ...string) {
	// Commands can leave links here, which a Root does not follow out.
	root, err := os.OpenRoot(p.privateCaches())
	if err != nil {
		return
	}
	defer root.Close() //nolint:errcheck // Nothing is written through the folder's own descriptor.
	left := maxBorrowed
	for _, part := range parts {
		_ = filepath.WalkDir(filepath.Join(c.source, part), func(path string, entry fs.DirEntry, err error) error {
			if left--; err != nil || left < 0 {
				return fs.SkipAll
			}
			name := filepath.Join(c.name, strings.TrimPrefix(path, c.source))
			if _, err := root.Lstat(name); err == nil || entry.IsDir() {
				return nil
			}
			_ = root.MkdirAll(filepath.Dir(name), 0o700)
			if info, err := entry.Info(); copies && err == nil && info.Mode().IsRegular() && info.Size() < maxSettings && p.canRead(path) {
				_ = root.WriteFile(name, []byte(readSettings(path)), 0o600)
			} else {
				_ = root.Symlink(path, name)
			}
			return nil
		})
	}
}

// claimLayer locks the first free folder for overlays, since two mounts can't
// share one. The next sandbox to claim it finds it warm.
func (p *plan) claimLayer() (lock *os.File, err error) {
	for i := range maxLayers {
		dir := filepath.Join(p.Cache, fmt.Sprintf("layer-%d", i))
		if err := os.MkdirAll(dir, 0o700); err != nil {
			return nil, err
		}
		if lock, err = os.Open(dir); err != nil {
			return nil, err
		}
		if err = syscall.Flock(int(lock.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); err == nil {
			return lock, nil
		}
		closeAll(lock)
	}
	return nil, err
}
