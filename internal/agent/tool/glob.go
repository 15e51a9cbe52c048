package tool

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"reeve/internal/guard/rules"
	"reeve/internal/platform/fspath"
	"reeve/internal/platform/text"
)

const globSchema = `{"type": "object", "required": ["pattern"], "properties": {
	"pattern": {"type": "string"}, "path": {"type": "string"}}}`

func (s *Set) prepareGlob(args *arguments) (Call, error) {
	given, dir := args.required("pattern", "glob", "glob_pattern"), args.searchPath()
	// The pattern's fixed start belongs to the path, where the gate can judge it.
	base, pattern := doublestar.SplitPattern(given)
	if dir != "" && !path.IsAbs(base) && !strings.HasPrefix(given, "~/") {
		base = dir + "/" + base
	}
	if pattern == "" {
		pattern = "**"
	}
	root, err := s.resolve(base)
	return Call{
		Action:  rules.Action{Kind: rules.Read, Path: root},
		Summary: s.searchSummary(given, dir),
		Run: func(ctx context.Context) Result {
			ctx, cancel := context.WithTimeoutCause(ctx, fileTime, errSlowSearch)
			defer cancel()
			r, found := s.glob(ctx, root, pattern)
			if found || r.IsError || strings.Contains(given, "/") || strings.Contains(given, "**") {
				return r
			}
			// In other agents' tools, *.go matches at any depth.
			if r, found = s.glob(ctx, root, "**/"+pattern); found {
				r.Text = withNotes(r.Text, "Nothing matched at the top, so these match **/"+pattern)
			}
			return r
		},
	}, errors.Join(err, checkGlob(pattern))
}

func (s *Set) searchSummary(pattern, dir string) string {
	if dir == "" || dir == "." || dir == s.dir {
		return pattern
	}
	return pattern + " in " + s.show(dir)
}

func checkGlob(pattern string) error {
	if err := fspath.CheckGlob(pattern); err != nil {
		return err
	}
	if !doublestar.ValidatePattern(pattern) {
		return fmt.Errorf(`%q is not a valid glob; close each [ and {, or put \ before it`, text.Shorten(pattern, 100))
	}
	return nil
}

func (s *Set) glob(ctx context.Context, root, pattern string) (r Result, found bool) {
	names := listing{limit: maxNames}
	w := walk{
		root: root, depth: maxDepth, hides: s.hidden,
		wants: func(_ fs.DirEntry, rel string) bool { return doublestar.MatchUnvalidated(pattern, rel) },
		visit: func(_ folder, _ fs.DirEntry, rel string) bool { return names.add(s.show(path.Join(root, rel))) },
	}
	if !strings.Contains(pattern, "**") {
		w.depth = strings.Count(pattern, "/")
	}
	if err := w.run(ctx, s.dir); err != nil {
		return s.fileFailure(root, err), false
	}
	return names.result(ctx, "file", w.skipped), names.count > 0
}
