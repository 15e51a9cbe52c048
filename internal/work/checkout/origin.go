package checkout

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"path/filepath"
	"strings"

	"reeve/internal/platform/fspath"
	"reeve/internal/platform/git"
	"reeve/internal/platform/hint"
	"reeve/internal/platform/text"
)

// An Origin is where a task's files come from, and where its work lands.
type Origin struct {
	// Path is a repository or a plain folder, absolute and real.
	Path string `json:"path"`
	// URL is set if Path is Reeve's own clone of it.
	URL string `json:"url,omitempty"`
	// Base is the branch that work starts from and lands on. A plain folder has none.
	Base string `json:"base,omitempty"`
	// From is an existing branch to go on from. The work is measured against
	// the commit that it shares with Base.
	From string `json:"from,omitempty"`
	// Commit, in place of those, is where work starts that is never to land.
	Commit string `json:"commit,omitempty"`
	// Upstream, such as origin/main, stands in for that Base. The work then lacks what the
	// person has not pushed.
	Upstream string `json:"upstream,omitempty"`
	// Fork is set if From is a stranger's.
	Fork bool `json:"fork,omitempty"`
}

// Tracks reports whether Upstream counts, which it does not once there is another Base.
func (o Origin) Tracks() bool { return tracks(o.Upstream, o.Base) }

func tracks(upstream, branch string) bool {
	_, name, _ := strings.Cut(upstream, "/")
	return name != "" && name == branch
}

// tipOf returns a branch's commit, or that of the upstream which stands in for it.
func tipOf(ctx context.Context, source git.Source, branch, upstream string) (string, error) {
	if tracks(upstream, branch) {
		return source.Fetched(ctx, upstream)
	}
	return source.Tip(ctx, branch)
}

// Locate clones an origin that is a URL, fills in its Base, and checks that work can start from it.
func Locate(ctx context.Context, dataDir string, o Origin) (Origin, error) {
	o, _, err := locate(ctx, fspath.Real(dataDir), o)
	return o, err
}

// locate is Locate, and also returns the source that it has opened.
func locate(ctx context.Context, dataDir string, o Origin) (_ Origin, source git.Source, err error) {
	if o.URL == "" && git.IsURL(o.Path) && !fspath.Exists(o.Path) {
		o.URL = o.Path
	}
	if o.URL != "" {
		o.Path, err = cloneOf(ctx, dataDir, o.URL, o.Base)
	} else {
		o.Path, err = rootOf(o.Path)
	}
	if err == nil {
		source, err = git.OpenSource(ctx, o.Path)
	}
	switch {
	case err != nil:
		return Origin{}, source, err
	case o.Commit != "":
	case source.IsRepository():
		o.Base, err = checkBranches(ctx, source, o)
	case o.Base != "" || o.From != "":
		err = hint.With(hint.Invalidf("%s is not a git repository, so it has no branch %q", o.Path, cmp.Or(o.Base, o.From)), "Leave the branch out.")
	}
	return o, source, err
}

func rootOf(path string) (string, error) {
	switch root := InPlace(path).Root; {
	case !fspath.IsDir(cmp.Or(path, ".")):
		return "", hint.With(hint.Invalidf("%s is not a folder", path), "Give the folder of a repository, or its URL.")
	case git.IsBare(root):
		return "", hint.With(hint.Invalidf("%s is a bare repository", root), "Give one of its worktrees, or the URL file://%s.", root)
	default:
		return root, nil
	}
}

// cloneOf returns Reeve's clone of url, brought up to date.
func cloneOf(ctx context.Context, dataDir, url, base string) (string, error) {
	dir, err := CloneDir(dataDir, url)
	if err != nil {
		return "", err
	}
	return dir, git.Follow(ctx, url, dir, base, filepath.Join(dataDir, mirrorsDir))
}

// CloneDir returns where that clone is, or would be.
func CloneDir(dataDir, url string) (string, error) {
	name, err := git.CheckURL(url)
	sum := sha256.Sum256([]byte(url))
	return filepath.Join(fspath.Real(dataDir), clonesDir, fmt.Sprintf("%x", sum[:8]), name), err
}

// Fetch makes that clone, or brings it up to date.
func Fetch(ctx context.Context, dataDir, url string) error {
	_, err := cloneOf(ctx, fspath.Real(dataDir), url, "")
	return err
}

// checkBranches returns the origin's base, once it is sure that its branches exist.
func checkBranches(ctx context.Context, source git.Source, o Origin) (base string, err error) {
	if base = o.Base; base == "" {
		if base, err = source.DefaultBranch(ctx); err != nil {
			return "", err
		}
	}
	if tip, err := tipOf(ctx, source, base, o.Upstream); err != nil {
		return "", err
	} else if tip == "" {
		return "", noSuchBranch(ctx, source, o, base)
	}
	if o.From != "" {
		_, err = startOf(ctx, source, o)
	}
	return base, err
}

// startOf returns the commit of the origin's From, which may be a remote's branch.
func startOf(ctx context.Context, source git.Source, o Origin) (string, error) {
	tip, err := source.Tip(ctx, o.From)
	for _, name := range []string{o.From, "origin/" + o.From} {
		if tip == "" && err == nil {
			tip, err = source.Fetched(ctx, name)
		}
	}
	if tip == "" && err == nil {
		err = noSuchBranch(ctx, source, o, o.From)
	}
	return tip, err
}

func noSuchBranch(ctx context.Context, source git.Source, o Origin, name string) error {
	branches, err := source.Branches(ctx)
	if err != nil {
		return err
	}
	where := cmp.Or(o.URL, o.Path)
	missing := hint.Invalidf("%s has no branch %q", where, name)
	head, _ := source.Resolve(ctx, "HEAD") // With none, the advice is only less exact.
	fetched, _ := source.Fetched(ctx, "origin/"+name)
	switch near := text.Nearest(name, branches); {
	case head == "" && (len(branches) == 0 || o.Base == ""):
		return hint.With(hint.Invalidf("%s has no commit to start from", where), "Make a first commit.")
	case name == "":
		return hint.With(hint.Invalidf("HEAD is detached in %s, so there is no branch to land on", where), "Name one with --base, or check one out.")
	case fetched != "":
		return hint.With(missing, "Make it with: git branch %s origin/%[1]s", name)
	case near != "":
		return hint.With(missing, "Did you mean %q?", near)
	}
	return hint.With(missing, "`git branch` lists those that it has.")
}

// IsClone reports whether a real path is the top of a clone that Locate has made.
func IsClone(dataDir, root string) bool {
	return filepath.Dir(filepath.Dir(root)) == filepath.Join(fspath.Real(dataDir), clonesDir)
}
