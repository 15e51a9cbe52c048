package config

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// maxCached bounds the layers that are kept. A repository has four.
	maxCached = 4 * 512
	// clockGrain is the coarsest tick of a file system's clock. A file that is
	// younger can change again and keep its times.
	clockGrain = 2 * time.Second
)

// A Cache serves settings to a process that outlives edits to them. It is safe
// for concurrent use.
type Cache struct {
	home      Home
	getenv    func(string) string
	onProblem func(error)

	mu     sync.Mutex
	layers map[string]*cached
	uses   uint64
}

// cached is the last good layer of one source.
type cached struct {
	layer Layer
	// stamps are those of its files and of all beneath, which it was checked
	// against. They are nil if they prove nothing yet.
	stamps  []stamp
	problem error
	used    uint64
}

// NewCache returns an empty cache. onProblem, unless nil, is told once of each
// mistake that the last good settings stand in for.
func NewCache(home Home, getenv func(string) string, onProblem func(error)) *Cache {
	return &Cache{home: home, getenv: getenv, onProblem: onProblem, layers: map[string]*cached{}}
}

// Load is the package's Load, but reads only the files that have changed. A file
// that has gone bad counts as it last did, while edits to the others still take
// effect; one that was never good is an error. The result's lists can be
// appended to, but their items are shared.
func (c *Cache) Load(repoRoot string, trusts func(Offer) bool) (Settings, error) {
	var layers []Layer
	var stamps []stamp
	for _, s := range sources(c.home, repoRoot, c.getenv) {
		own := s.stamps()
		stamps = append(stamps, own...)
		layer, news, err := c.layer(s, own, stamps, layers)
		if err != nil {
			return Settings{}, err
		}
		if news != nil && c.onProblem != nil {
			c.onProblem(news)
		}
		layers = append(layers, layer)
	}
	return combine(layers, c.getenv, trusts)
}

// layer returns the source's last good layer, and any problem not yet reported.
func (c *Cache) layer(s source, own, stamps []stamp, beneath []Layer) (_ Layer, news, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.uses++
	last := c.layers[s.name]
	if last != nil && slices.Equal(last.stamps, stamps) {
		last.used = c.uses
		return last.layer, nil, nil
	}
	next := &cached{used: c.uses}
	if !slices.ContainsFunc(stamps, func(s stamp) bool { return s.young }) {
		next.stamps = slices.Clone(stamps)
	}
	next.layer, err = s.over(beneath)
	// Many programs empty a file before they write it, and it would lose its deny rules for that moment.
	if last != nil && (slices.ContainsFunc(own, stamp.isBeingSaved) || !slices.EqualFunc(own, s.stamps(), stamp.same)) {
		return last.layer.tightened(beneath), nil, nil
	}
	if err != nil {
		if last == nil {
			return Layer{}, nil, err
		}
		// A failure may pass with no edit, as when descriptors run out.
		next.layer, next.problem, next.stamps = last.layer.tightened(beneath), err, nil
		if s.root != "" {
			next.problem = fmt.Errorf("%s: %w", s.root, err)
		}
		if last.problem == nil || last.problem.Error() != next.problem.Error() {
			news = next.problem
		}
	}
	c.keep(s.name, next)
	return next.layer, news, nil
}

func (c *Cache) keep(name string, next *cached) {
	c.layers[name] = next
	if len(c.layers) > maxCached {
		delete(c.layers, slices.MinFunc(slices.Collect(maps.Keys(c.layers)), func(a, b string) int {
			return cmp.Compare(c.layers[a].used, c.layers[b].used)
		}))
	}
}

// A stamp changes whenever its file does. It has the time of the inode's change,
// which no program can set back.
type stamp struct {
	inode         uint64
	size, changed int64
	young, file   bool
	err           error
}

func (s stamp) isBeingSaved() bool { return s.file && s.young && s.size == 0 }

func (s stamp) same(other stamp) bool {
	other.young = s.young
	return s == other
}

func (s source) stamps() (all []stamp) {
	for _, path := range s.files() {
		all = append(all, stampOf(path))
	}
	return all
}

func stampOf(path string) stamp {
	var info unix.Stat_t
	err := unix.Lstat(path, &info)
	if err != nil {
		return stamp{err: err}
	}
	if info.Mode&unix.S_IFMT == unix.S_IFLNK {
		err = unix.Stat(path, &info)
	}
	changed := time.Unix(info.Ctim.Unix())
	return stamp{info.Ino, info.Size, changed.UnixNano(), time.Since(changed) < clockGrain, info.Mode&unix.S_IFMT == unix.S_IFREG, err}
}
