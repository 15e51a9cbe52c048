package tool

import (
	"context"
	"io/fs"
)

// EachFile hands over the files that the search tools would find under root, by their
// paths from it, until visit returns false or ctx ends.
func EachFile(ctx context.Context, root string, visit func(path string) bool) error {
	w := walk{
		root: root, depth: maxDepth,
		hides: func(string) bool { return false },
		wants: func(fs.DirEntry, string) bool { return true },
		visit: func(_ folder, _ fs.DirEntry, rel string) bool { return visit(rel) },
	}
	return w.run(ctx, root)
}
