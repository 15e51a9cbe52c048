package checkout

import (
	"cmp"
	"context"
	"io"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strings"

	"reeve/internal/guard/secret"
	"reeve/internal/platform/git"
)

// What is searched of one repository's copied files, and taken from them.
const (
	maxSearchedFiles = 256
	maxSearchedSize  = 256 << 10
	maxCopiedSecrets = 1024
)

// CopiedSecrets returns the values that look secret in the person's files that patterns
// name, less those that the file is committed with. What can't be read can't be copied
// either, and is left for Prepare to report. With no patterns it touches nothing.
func (c *Checkout) CopiedSecrets(ctx context.Context, patterns []string) (values []string) {
	for n, part := range c.Parts() {
		if own := unprefixed(c.Prefix(n), patterns); len(own) > 0 && part.plan.Private {
			values = append(values, part.copiedSecrets(ctx, own)...)
		}
	}
	return values
}

func (c *Checkout) copiedSecrets(ctx context.Context, patterns []string) (values []string) {
	// The checkout's own copies are not read: an agent could have any text masked by writing it there.
	from, err := os.OpenRoot(c.plan.Source)
	if err != nil {
		return nil
	}
	defer func() { _ = from.Close() }()
	cp := copier{from: from, own: ownPaths(c.plan.Source, c.dataDir), found: map[string]fs.FileMode{}}
	for _, pattern := range patterns {
		_ = cp.find(ctx, pattern) // It fails only when the run has ended.
	}
	// A large folder must not crowd out the .env beside it.
	paths := slices.SortedFunc(maps.Keys(cp.found), func(a, b string) int {
		return cmp.Or(strings.Count(a, "/")-strings.Count(b, "/"), strings.Compare(a, b))
	})
	for _, path := range paths[:min(len(paths), maxSearchedFiles)] {
		found := secret.InFile(beginning(from, path))
		if len(found) == 0 {
			continue
		}
		committed := git.Committed(ctx, c.plan.Source, path, maxSearchedSize)
		public := secret.InFile(committed)
		found = slices.DeleteFunc(found, func(value string) bool { return slices.Contains(public, value) })
		if values = append(values, found...); len(values) >= maxCopiedSecrets {
			return values[:maxCopiedSecrets]
		}
	}
	return values
}

// beginning returns what is searched of a regular file.
func beginning(root *os.Root, path string) []byte {
	if info, err := root.Stat(path); err != nil || !info.Mode().IsRegular() {
		return nil
	}
	f, err := root.Open(path)
	if err != nil {
		return nil
	}
	defer func() { _ = f.Close() }()
	data, _ := io.ReadAll(io.LimitReader(f, maxSearchedSize))
	return data
}
