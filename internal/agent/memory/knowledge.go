package memory

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"reeve/internal/agent/tool"
	"reeve/internal/platform/fspath"
	"reeve/internal/platform/store"
	"reeve/internal/platform/text"
)

// The bounds of a knowledge base.
const (
	MaxBases                  = 20
	maxDocuments              = 5000
	maxDocument, maxBaseBytes = 1 << 20, 32 << 20
)

// A Base is a folder of documents that can be searched.
type Base struct {
	Folder string `json:"folder"`
	// Root is that of its workspace, and empty if it is for all.
	Root     string `json:"workspace_root,omitempty"`
	Files    int    `json:"files"`
	Passages int    `json:"passages"`
}

// Bases returns those of the workspace at root, and those for all.
func Bases(r store.Reader, root string) ([]Base, error) {
	return store.All(r, func(row store.Row) (b Base, err error) {
		err = row.Scan(&b.Folder, &b.Root, &b.Files, &b.Passages)
		return b, err
	}, `SELECT b.folder, min(b.root), count(DISTINCT p.name), count(DISTINCT p.id) FROM knowledge_bases b
		LEFT JOIN memory_passages p ON p.tenant = $1 AND p.source = b.folder
		WHERE b.tenant = $1 AND b.root IN ('', $2) GROUP BY b.folder ORDER BY b.folder`, root)
}

// Add lists the base, unless it is listed.
func (b Base) Add(tx *store.Tx) error {
	return tx.Exec(`INSERT INTO knowledge_bases (tenant, root, folder) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING`, b.Root, b.Folder)
}

// Remove takes it off the list.
func (b Base) Remove(tx *store.Tx) error {
	return tx.Exec(`DELETE FROM knowledge_bases WHERE tenant = $1 AND root = $2 AND folder = $3`, b.Root, b.Folder)
}

// A Hider returns, for a base's folder, the test for the files that may not be read.
type Hider func(folder string) func(path string) bool

// FollowBases brings the index in line with the documents of some bases. It returns their
// sources, and says what is left out.
func (x Index) FollowBases(ctx context.Context, hider Hider, bases ...Base) (sources []string, warning string, err error) {
	for _, b := range bases {
		leftOut, err := x.followBase(ctx, b.Folder, hider(b.Folder))
		if err != nil {
			return nil, "", err
		}
		sources, warning = append(sources, b.Folder), strings.TrimSpace(warning+" "+leftOut)
	}
	return sources, warning, nil
}

func (x Index) followBase(ctx context.Context, folder string, hides func(string) bool) (leftOut string, err error) {
	r, err := x.refresh(ctx, folder)
	if err != nil {
		return "", err
	}
	var files, size int64
	errWalk := tool.OpenEach(ctx, folder, hides, func(name string, info fs.FileInfo, read func() ([]byte, error)) bool {
		if info.Size() > maxDocument {
			leftOut = fmt.Sprintf("Files over %d MiB, such as %s, are left out.", maxDocument>>20, filepath.Join(folder, name))
			return true
		}
		if files, size = files+1, size+info.Size(); files > maxDocuments || size > maxBaseBytes {
			leftOut = fmt.Sprintf("%s has over %d files or %d MiB, so those from %s on are left out.", folder, maxDocuments, maxBaseBytes>>20, name)
			return false
		}
		err = r.meet(ctx, name, fmt.Sprint(info.Size(), info.ModTime().UnixNano()), func() string {
			content, _ := read() // What can't be read has no passages.
			if s := text.Decode(content); !strings.Contains(s, "\x00") && !bytes.HasPrefix(content, []byte("%PDF-")) {
				return s
			}
			return ""
		})
		return err == nil
	})
	if errWalk != nil {
		leftOut = fmt.Sprintf("%s can't be read: %v.", folder, errWalk)
	}
	if err != nil || ctx.Err() != nil {
		return "", cmp.Or(err, ctx.Err())
	}
	return text.Line(leftOut), r.finish(ctx)
}

// Passages returns those of some bases that best match a query.
func (x Index) Passages(ctx context.Context, query string, limit int, hider Hider, bases ...Base) (found Found[Passage], err error) {
	sources, leftOut, err := x.FollowBases(ctx, hider, bases...)
	if err != nil {
		return found, err
	}
	found, err = x.rank(ctx, sources, query)
	// Someone with other rules may have brought the index up to date meanwhile.
	for _, b := range bases {
		hides := hider(b.Folder)
		found.Matches = slices.DeleteFunc(found.Matches, func(p Passage) bool { return fspath.Within(p.File, b.Folder) && hides(p.File) })
	}
	found.Matches, found.Warning = found.Matches[:min(len(found.Matches), limit)], strings.TrimSpace(leftOut+" "+found.Warning)
	for i, p := range found.Matches {
		found.Matches[i].Text = scrubbed(p.Text, x.Masker)
	}
	return found, err
}
