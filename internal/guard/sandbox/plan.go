package sandbox

import (
	"cmp"
	"maps"
	"net/netip"
	"os"
	"path/filepath"
	"slices"

	"reeve/internal/platform/fspath"
)

const defaultMaxProcesses = 4096

// An access is what commands can do at a path and, until a deeper one says
// otherwise, beneath it.
type access int

const (
	hidden access = iota
	readOnly
	readWrite
)

// A region is a path where access changes.
type region struct {
	path   string
	access access
}

// A plan is a policy laid over the files as they are, ready for any level.
type plan struct {
	policy
	scratch scratch
	env     []string
	regions []region // a folder precedes its contents
	// pinned are the writable folders above a guarded path. To rename one would
	// move that path from under its rule.
	pinned []string
	// guarded are the paths in writable folders that must not change.
	guarded []string
	// landmarks are the paths whose coming, going or replacing spoils the plan.
	landmarks []landmark
	// fragile are those that only a mount guards, and that no command can change.
	fragile []landmark
}

func newPlan(b Bounds, s scratch, env []string) (*plan, error) {
	if err := b.check(); err != nil {
		return nil, err
	}
	b.Cache = cmp.Or(b.Cache, s.caches())
	p := &plan{policy: b.policy(), scratch: s, env: env}
	if err := os.MkdirAll(p.privateCaches(), 0o700); err != nil {
		return nil, err
	}
	hide, err := p.expand(p.hide)
	if err != nil {
		return nil, err
	}
	protect, err := p.expand(p.protect)
	if err != nil {
		return nil, err
	}
	p.openPrograms()
	marked := sorted(slices.Concat(p.readable, p.secrets, p.fixed, hide, protect))
	p.survey(marked)
	p.divide(marked)
	return p, nil
}

// openPrograms keeps Reeve, and the folders on PATH, in reach when they lie in
// the host's temp folder.
func (p *plan) openPrograms() {
	self, _ := os.Executable() // Without a name there is nothing to open.
	temps := []string{realPath("/tmp"), realPath(os.TempDir())}
	for _, path := range append(filepath.SplitList(lookup(p.env, "PATH")), self) {
		hider := nearest(path, p.secrets)
		if path == realPath(path) && path != hider && slices.Contains(temps, hider) && !matchesUpTo("", path, p.hide) {
			p.readable = append(p.readable, path)
		}
	}
}

func (p *plan) accessAt(path string) access {
	switch {
	case p.canWrite(path):
		return readWrite
	case p.canRead(path):
		return readOnly
	}
	return hidden
}

// divide finds, among the marked paths, those where access changes.
func (p *plan) divide(marked []string) {
	pinned := map[string]bool{}
	for _, path := range marked {
		here, above := p.accessAt(path), p.accessAt(filepath.Dir(path))
		if here == above {
			continue
		}
		guarded := path
		for dir := filepath.Dir(path); dir != "/"; dir = filepath.Dir(dir) {
			switch {
			case nearest(filepath.Dir(dir), p.writable) == "":
			case isPlain(dir):
				pinned[dir] = true
			case fspath.Exists(dir):
				guarded = dir // It is a link, and where it leads is marked too.
			}
		}
		if above == readWrite {
			p.guarded = append(p.guarded, guarded)
		}
		if isPlain(path) {
			p.regions = append(p.regions, region{path, here})
		}
	}
	p.pinned, p.guarded = slices.Sorted(maps.Keys(pinned)), sorted(p.guarded)
}

// isPlain reports whether path exists and passes through no link.
func isPlain(path string) bool { return fspath.Exists(path) && realPath(path) == path }

// A confinement is what a supervisor does to itself before its first command.
type confinement struct {
	Level Level
	// Read and Write are the paths that Landlock grants.
	Read, Write []string
	// Listen asks for a listener on the supervisor's own loopback.
	Listen bool
	// Loopback is listened on under bubblewrap, and allowed under Landlock.
	Loopback []netip.AddrPort
	// ProxyPort is the proxy's, on the host's loopback.
	ProxyPort int
	// Watch lists the guarded paths that the level can't block.
	Watch []string
	// Subfolders is where to guard the settings of every folder.
	Subfolders   territory
	MaxProcesses int
	MaxMemory    int64
}

func (p *plan) confinement(level Level) *confinement {
	return &confinement{Level: level, Subfolders: p.territory(), MaxProcesses: cmp.Or(p.MaxProcesses, defaultMaxProcesses), MaxMemory: p.MaxMemory}
}
