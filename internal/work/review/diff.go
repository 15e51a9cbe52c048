package review

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"

	"reeve/internal/platform/git"
	"reeve/internal/platform/hint"
	"reeve/internal/platform/text"
)

// The bounds of what is read. A file that is asked for alone may fill a page.
const (
	maxPageLines = 20_000   // changed lines
	maxPageSize  = 4 << 20  // bytes of patch
	maxFileLines = 5_000    // changed lines of a file among others
	maxFileSize  = 1 << 20  // bytes of its patch
	maxLineSize  = 4 << 10  // bytes
	maxWholeSize = 32 << 20 // bytes of one file's patch, where none may be missing
)

// A File is one that differs, and how.
type File struct {
	git.Change
	// OldMode and NewMode are git's, such as 100755, where they are not the same.
	OldMode string `json:"old_mode,omitempty"`
	NewMode string `json:"new_mode,omitempty"`
	Hunks   []Hunk `json:"hunks,omitempty"`
	// Truncated is set if there is more than Hunks holds, and Masked if they held a secret.
	Truncated bool `json:"truncated,omitempty"`
	Masked    bool `json:"masked,omitempty"`
}

// Changes lists the files that differ in a span: all, or one, or those of a folder.
func (c *Change) Changes(ctx context.Context, s Span, only string) ([]git.Change, error) {
	all, err := c.view.Changes(ctx, s.From, s.To)
	if only = c.clean(only); err != nil || only == "." {
		return all, err
	}
	picked := slices.DeleteFunc(slices.Clone(all), func(f git.Change) bool { return !strings.HasPrefix(f.Path+"/", only+"/") })
	if len(picked) == 0 {
		return nil, c.unchanged(only, all)
	}
	return picked, nil
}

// clean returns a path as a diff has it. Agents often give it from the root of the disk.
func (c *Change) clean(name string) string {
	name = path.Clean(name)
	if plan, _ := c.task.Plan(c.reader); plan.Root != "" {
		if rest, inside := strings.CutPrefix(name, plan.Root+"/"); inside {
			return rest
		} else if rest, beside := strings.CutPrefix(name, path.Dir(plan.Root)+"/"); beside {
			return "../" + rest
		}
	}
	return name
}

func (c *Change) unchanged(name string, all []git.Change) error {
	var paths []string
	for _, f := range all {
		paths = append(paths, f.Path)
	}
	err := hint.NotFound.Refusef("%.200q is not in this diff of %s", name, c.task.ID)
	if i := slices.IndexFunc(paths, func(p string) bool { return path.Base(p) == path.Base(name) }); i >= 0 {
		return hint.With(err, "Did you mean %q?", paths[i])
	} else if near := text.Nearest(name, paths); near != "" {
		return hint.With(err, "Did you mean %q?", near)
	}
	return hint.With(err, "List its files with: reeve task diff %s --stat", c.task.ID)
}

// Files returns the hunks of as many of the changes as fit a page, and at least one.
func (c *Change) Files(ctx context.Context, s Span, changes []git.Change, alone bool) (files []File, err error) {
	mostLines, mostSize := maxFileLines, maxFileSize
	if alone {
		mostLines, mostSize = maxWholeSize, maxPageSize
	}
	var paths []string
	lines, places := 0, map[string]int{}
	for i, change := range changes {
		f := File{Change: change, Truncated: change.Added+change.Deleted > mostLines}
		if !f.Truncated {
			if lines += change.Added + change.Deleted; lines > maxPageLines && i > 0 {
				break
			}
			paths, places[f.Path] = append(paths, f.Path), i
		}
		files = append(files, f)
	}
	if len(paths) == 0 {
		return files, nil
	}
	size, full := 0, errors.New("the page is full")
	err = c.sections(ctx, s, paths, false, mostSize, func(sec *section) error {
		i, wanted := places[sec.path]
		if !wanted {
			return nil
		}
		if size += sec.size; size > maxPageSize && i > 0 {
			files = files[:i]
			return full
		}
		files[i].take(sec, c.masker.Mask)
		return nil
	})
	if errors.Is(err, full) {
		err = nil
	}
	return files, err
}

func (f *File) take(s *section, mask func(string) string) {
	f.Masked, f.Truncated = s.mask(mask) || f.Masked, s.truncated || f.Truncated
	for _, line := range s.header {
		switch what, mode, _ := strings.Cut(line, " mode "); what {
		case "old", "deleted file":
			f.OldMode = mode
		case "new", "new file":
			f.NewMode = mode
		}
	}
	for _, h := range s.hunks {
		for i, l := range h.Lines {
			h.Lines[i].Text, h.Lines[i].Cut = strings.Clone(text.Head(l.Text, maxLineSize)), len(l.Text) > maxLineSize
		}
		f.Hunks = append(f.Hunks, h)
	}
}

// sections hands over those of some paths, or of all, as git makes them. They are not masked.
func (c *Change) sections(ctx context.Context, s Span, paths []string, binary bool, limit int, handle func(*section) error) error {
	r, w := io.Pipe()
	done := make(chan error)
	go func() {
		err := c.view.WritePatch(ctx, w, s.From, s.To, paths, git.PatchForm{Binary: binary, Whole: s.Whole})
		done <- errors.Join(err, w.Close())
	}()
	err := parse(r, limit, handle)
	return cmp.Or(err, r.Close(), <-done)
}

// WritePatch writes a span, or its part under one path, as a patch. One to be applied holds
// binary files, and only the secrets that Reeve was given are masked in it: a lookalike,
// such as a test's, must come through whole. Before a file that is not whole is a remark.
func (c *Change) WritePatch(ctx context.Context, w io.Writer, s Span, only string, toApply bool) error {
	var paths []string
	if only = c.clean(only); only != "." {
		paths = []string{only}
	}
	mask := c.masker.Mask
	if toApply {
		mask = c.masker.MaskKnown
	}
	return c.sections(ctx, s, paths, toApply, maxWholeSize, func(sec *section) error {
		hidden, err := c.hidesSecret(ctx, s, sec)
		switch {
		case err != nil:
		case sec.truncated:
			_, err = fmt.Fprintf(w, "# %q is left out: its patch is larger than %d MiB.\n", sec.path, maxWholeSize>>20)
			return err
		case hidden:
			_, err = fmt.Fprintf(w, "# %q is left out: it is binary, and holds a secret or is too large to be searched for one.\n", sec.path)
			return err
		case sec.mask(mask):
			_, err = fmt.Fprintf(w, "# A secret is masked in %q.\n", sec.path)
		}
		if err != nil {
			return err
		}
		return sec.write(w)
	})
}

// hidesSecret reports whether a section has binary content that may hold one.
func (c *Change) hidesSecret(ctx context.Context, s Span, sec *section) (bool, error) {
	if sec.truncated || !slices.Contains(sec.header, "GIT binary patch") {
		return false, nil
	}
	for _, tree := range []string{s.From, s.To} {
		content, whole, err := c.view.ReadFile(ctx, tree, sec.path, maxWholeSize)
		if err != nil || content != "" && !whole || c.masker.MaskKnown(content) != content {
			return true, err
		}
	}
	return false, nil
}
