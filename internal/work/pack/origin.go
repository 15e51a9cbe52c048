package pack

import (
	"context"
	"encoding/json"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"reeve/internal/platform/fspath"
	"reeve/internal/platform/git"
	"reeve/internal/platform/hint"
	"reeve/internal/platform/text"
)

// fetchTime bounds the fetching of one repository, and maxDownload its bytes. It may hold many packs.
const fetchTime, maxDownload = 5 * time.Minute, 256 << 20

// An Origin is where a pack or an index comes from.
type Origin struct {
	// Source is a git URL, or the absolute path of a folder or a zip file.
	Source string `json:"source"`
	// Ref is a branch, tag or commit, and Path the pack's folder inside the source.
	Ref  string `json:"ref,omitempty"`
	Path string `json:"path,omitempty"`
	// Commit is the one that was fetched.
	Commit string `json:"commit,omitempty"`
	// Index and Entry name the listing that led here, and Listing is what that says of a plugin.
	Index   string          `json:"index,omitempty"`
	Entry   string          `json:"entry,omitempty"`
	Listing json.RawMessage `json:"-"`
}

func (o Origin) String() string {
	return text.Dotted(o.Index, o.Source, o.Path, strings.TrimPrefix(o.Ref, o.Commit), text.Head(o.Commit, 12))
}

func (o Origin) isLocal() bool { return !git.IsURL(o.Source) || strings.HasPrefix(o.Source, "file:") }

// fetch reads the files, or with only just those, and notes the commit.
func (o *Origin) fetch(ctx context.Context, only ...string) (*Files, error) {
	if o.Path = path.Clean(o.Path); !fs.ValidPath(o.Path) {
		return nil, hint.Invalidf("%.80q is not a folder inside the source", o.Path)
	} else if o.Path == "." {
		o.Path = ""
	}
	switch info, err := os.Stat(o.Source); {
	case git.IsURL(o.Source):
		return o.fetchGit(ctx, only)
	case o.Ref != "":
		return nil, hint.With(hint.Invalidf("only a git URL has a ref"), "Give the repository as file://%s.", o.Source)
	case err != nil:
		return nil, hint.Invalid(err)
	case info.IsDir():
		return o.readFolder(only)
	case !info.Mode().IsRegular() || info.Size() > MaxBytes:
		return nil, hint.TooLarge.Refusef("%s is not a zip file of at most %d MiB", o.Source, MaxBytes>>20)
	}
	data, err := os.ReadFile(o.Source)
	if err != nil {
		return nil, hint.Invalid(err)
	}
	return readZip(data, o.Path)
}

func (o *Origin) readFolder(only []string) (*Files, error) {
	dir := fspath.Real(filepath.Join(o.Source, o.Path))
	if !fspath.Within(dir, fspath.Real(o.Source)) {
		return nil, hint.Invalidf("%s leads out of %s", o.Path, o.Source)
	}
	if len(only) == 0 {
		return ReadFolder(dir)
	}
	f := newFiles()
	for _, name := range only {
		if info, err := os.Lstat(filepath.Join(dir, name)); err == nil {
			if err := f.add(name, info, func() (io.ReadCloser, error) { return os.Open(filepath.Join(dir, name)) }); err != nil {
				return nil, err
			}
		}
	}
	return f, nil
}

func (o *Origin) fetchGit(ctx context.Context, only []string) (*Files, error) {
	ctx, cancel := context.WithTimeout(ctx, fetchTime)
	defer cancel()
	f := newFiles()
	commit, got, err := git.Glimpse(ctx, o.Source, o.Ref, maxDownload, func(r git.RemoteFile) (bool, error) {
		name, ok := beneath(r.Path, o.Path)
		if !ok || len(only) > 0 && !slices.Contains(only, name) {
			return false, nil
		}
		mode, plain := map[string]fs.FileMode{"100644": 0o644, "100755": 0o755}[r.Mode]
		if !plain {
			mode = fs.ModeSymlink
		}
		return f.admit(name, mode, int64(r.Size))
	})
	for _, r := range got {
		name, _ := beneath(r.Path, o.Path)
		f.fill(name, []byte(r.Data))
	}
	o.Commit = commit
	return f, err
}
