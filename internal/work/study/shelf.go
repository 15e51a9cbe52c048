package study

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"reeve/internal/platform/fspath"
	"reeve/internal/platform/git"
	"reeve/internal/platform/hint"
	"reeve/internal/platform/text"
)

// maxPatch is the most bytes of a trial's patch that are kept.
const maxPatch = 32 << 20

// A Shelf is a study's files, which no sandbox shows. They are not events, since they must come back byte for byte.
type Shelf struct{ Data, ID string }

// Shelf returns the study's.
func (l Lab) Shelf() Shelf { return Shelf{l.Data, l.ID} }

// Put writes a file durably and in one step.
func (s Shelf) Put(kind string, name any, data []byte) error {
	return fspath.Replace(Folder(s.Data, s.ID, kind, fmt.Sprint(name)), 0o600, bytes.NewReader(data))
}

// Get reads one.
func (s Shelf) Get(kind string, name any) ([]byte, error) {
	path := Folder(s.Data, s.ID, kind, fmt.Sprint(name))
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		err = hint.With(hint.NotFound.Refusef("the file %s is gone", path), "The figures of %s stay. For its files, or to go on, start anew.", s.ID)
	}
	return data, err
}

// KeepPatch keeps what a session changed between two trees, with known secrets masked. If that is too large it keeps nothing, and says so.
func (s Shelf) KeepPatch(ctx context.Context, sessionID string, in git.Store, mask func(string) string, from, to string) (remark string, err error) {
	patch := text.Capped{Room: maxPatch}
	if from, to, err = withoutSecrets(ctx, &patch.Kept, in, mask, from, to); err != nil {
		return "", err
	}
	if err := in.WritePatch(ctx, &patch, from, to, "", nil, git.PatchForm{Binary: true}); err != nil {
		return "", err
	}
	if patch.Room < 0 {
		patch.Kept.Reset()
		remark = fmt.Sprintf("Its patch is larger than %d MiB, and is not kept.\n", maxPatch>>20)
	}
	return remark, s.Put("patches", sessionID, patch.Kept.Bytes())
}

// withoutSecrets returns two trees whose differences hold no known secret, and writes a remark on each file that it alters.
// It masks the files, since a patch breaks up a secret of several lines, and encodes one in a binary file.
func withoutSecrets(ctx context.Context, remarks *bytes.Buffer, in git.Store, mask func(string) string, from, to string) (_, _ string, err error) {
	differences, err := in.Differences(ctx, from, to)
	if err != nil {
		return "", "", err
	}
	var ids []string
	for _, d := range differences {
		for _, e := range []git.Entry{d.From, d.To} {
			if !e.Absent() && !e.IsSubmodule() {
				ids = append(ids, e.ID)
			}
		}
	}
	blobs, err := in.Blobs(ctx, ids, maxPatch, 4*maxPatch)
	unread := func(e git.Entry) bool {
		_, read := blobs[e.ID]
		return !read && !e.Absent() && !e.IsSubmodule()
	}
	var leftOut []git.Entry
	for _, d := range differences {
		if unread(d.From) || unread(d.To) {
			leftOut = append(leftOut, d.From)
			fmt.Fprintf(remarks, "# %q is left out: it is too large to be searched for a secret.\n", d.To.Path)
			continue
		}
		masked := false
		for tree, e := range map[*string]git.Entry{&from: d.From, &to: d.To} {
			if content := mask(blobs[e.ID]); err == nil && content != blobs[e.ID] {
				*tree, err = in.WithFile(ctx, *tree, e.Path, content)
				masked = true
			}
		}
		if masked {
			fmt.Fprintf(remarks, "# A secret is masked in %q.\n", d.To.Path)
		}
	}
	if err == nil && len(leftOut) > 0 {
		to, err = in.Graft(ctx, to, leftOut)
	}
	return from, to, err
}

// Patch returns what a session changed.
func (s Shelf) Patch(sessionID string) ([]byte, error) { return s.Get("patches", sessionID) }
