package git

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"reeve/internal/platform/fspath"
	"reeve/internal/platform/hint"
)

// weighEvery is how often a download is held to its limit.
const weighEvery = 50 * time.Millisecond

// A RemoteFile is an entry of another repository's tree.
type RemoteFile struct {
	Path string
	// Mode is git's: 100644, 100755, 120000 for a link, or 160000 for a submodule.
	Mode string
	Size int
	Data string
	id   string
}

// Glimpse reads the files of one commit of a repository, with nothing checked out, so that no
// hook, filter or submodule comes into it. The ref is a branch, a tag or a whole commit id, or
// "" for the default. want sees each file before any is read, and must bound their sizes.
// The download is given up once it is over limit bytes.
func Glimpse(ctx context.Context, url, ref string, limit int64, want func(RemoteFile) (bool, error)) (commit string, files []RemoteFile, err error) {
	if _, err := CheckURL(url); err != nil {
		return "", nil, err
	}
	if strings.IndexAny(ref, "-+^") == 0 || strings.ContainsAny(ref, ": \t\n*") {
		return "", nil, hint.Invalidf("%.80q is not a branch, a tag or a commit", ref)
	}
	scratch, err := fspath.NewScratch("")
	if err != nil {
		return "", nil, err
	}
	defer scratch.Discard()
	dir := scratch.Dir
	git := reaching(dir).with("GIT_DIR=" + dir)
	if err := git.run(ctx, "init", "--quiet", "--bare", "--template="); err != nil {
		return "", nil, err
	}
	// Kept as the pack that it comes in, the download is quick to weigh.
	err = git.reachWithin(ctx, limit, "fetch", "--quiet", "--keep", "--depth=1", "--no-tags", "--no-recurse-submodules", "--", url, cmp.Or(ref, "HEAD"))
	switch {
	case errors.Is(err, hint.TooLarge):
		return "", nil, hint.With(err, "Clone it yourself, and give the folder.")
	case errors.Is(err, hint.Forbidden):
		return "", nil, err
	case err != nil:
		return "", nil, hint.With(hint.Invalidf("%s: %w", url, err), "See that `git ls-remote %s` works without asking for anything. A commit needs its whole id.", url)
	}
	if commit, err = git.output(ctx, "rev-parse", "--verify", "FETCH_HEAD^{commit}"); err != nil {
		return "", nil, err
	}
	files, err = git.wanted(ctx, commit, want)
	return commit, files, err
}

// reachWithin is reach for a command that must not fill the runner's folder past limit bytes.
func (r runner) reachWithin(ctx context.Context, limit int64, args ...string) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	ended := make(chan error, 1)
	go func() { ended <- r.reach(ctx, args...) }()
	tooLarge := hint.TooLarge.Refusef("the repository's download is larger than the limit of %d MiB", limit>>20)
	for {
		select {
		case err := <-ended:
			if weigh(r.dir) > limit {
				return tooLarge
			}
			return err
		case <-time.After(weighEvery):
			if weigh(r.dir) > limit {
				cancel()
				<-ended //nolint:errcheck // It only reports the cancelling.
				return tooLarge
			}
		}
	}
}

// weigh adds up the sizes of the files in a folder, which git may be changing.
func weigh(dir string) (size int64) {
	_ = filepath.Walk(dir, func(_ string, info os.FileInfo, err error) error {
		if err == nil {
			size += info.Size()
		}
		return nil
	})
	return size
}

func (r runner) wanted(ctx context.Context, commit string, want func(RemoteFile) (bool, error)) (files []RemoteFile, err error) {
	entries, err := r.list(ctx, "ls-tree", "-r", "-l", "-z", commit)
	if err != nil {
		return nil, err
	}
	var ids strings.Builder
	for _, entry := range entries {
		about, path, _ := strings.Cut(entry, "\t")
		fields := strings.Fields(about)
		if len(fields) != 4 {
			return nil, fmt.Errorf("git ls-tree printed %.100q", entry)
		}
		f := RemoteFile{Path: path, Mode: fields[0], id: fields[2]}
		f.Size, _ = strconv.Atoi(fields[3]) // A submodule has none.
		if ok, err := want(f); err != nil {
			return nil, err
		} else if ok {
			files = append(files, f)
			ids.WriteString(f.id + "\n")
		}
	}
	batch, err := r.feed(ctx, ids.String(), "cat-file", "--batch")
	if err != nil || len(files) == 0 {
		return nil, err
	}
	blobs, err := readBatch(bufio.NewReader(strings.NewReader(batch+"\n")), maxOutput, maxOutput)
	for i, f := range files {
		files[i].Data = blobs[f.id]
	}
	return files, err
}
