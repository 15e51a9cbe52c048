package tool

import (
	"context"
	"io/fs"
	"os"
)

// OpenEach visits the regular files under a folder that a search would: none that git
// ignores or that is hidden, and none behind a link. It stops when visit returns false.
func OpenEach(ctx context.Context, root string, hides func(path string) bool, visit func(rel string, info fs.FileInfo, read func() ([]byte, error)) bool) error {
	w := walk{
		root: root, depth: maxDepth, hides: hides,
		wants: func(entry fs.DirEntry, _ string) bool { return entry.Type().IsRegular() },
		visit: func(dir folder, entry fs.DirEntry, rel string) bool {
			f, err := dir.openListed(entry.Name(), os.O_RDONLY)
			if err != nil {
				return true
			}
			defer f.close()
			info, err := f.Stat()
			return err != nil || visit(rel, info, f.content)
		},
	}
	return w.run(ctx, root)
}
