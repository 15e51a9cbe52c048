package op

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"net/http"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"reeve/internal/guard/access"
	"reeve/internal/platform/fspath"
	"reeve/internal/platform/hint"
	"reeve/internal/work/board"
	"reeve/internal/work/checkout"
)

// How much is shown of a text, of an image and of a folder.
const maxShownText, maxShownImage, maxShownEntries = 512 << 10, 16 << 20, 2000

func fileOps() []Operation {
	return []Operation{TaskFiles(), TaskImage(), FindTaskFiles(), FindSessionFiles()}
}

// FileInput names a file or a folder of a task.
type FileInput struct {
	TaskID
	Path string `json:"path,omitempty" arg:"[PATH]" doc:"from the repository's root; in a task's other repositories, ../NAME/PATH"`
}

// A FileView is a folder's entries, or a file's text.
type FileView struct {
	Task string `json:"task"`
	// Path is empty for the top folder.
	Path string `json:"path"`
	checkout.Entry
	Live    bool             `json:"live" doc:"it is from the checkout, and not from the work as it was delivered"`
	Entries []checkout.Entry `json:"entries,omitempty" doc:"folders first; the top folder lists the task's other repositories as ../NAME"`
	Hidden  int              `json:"hidden,omitempty" doc:"how many entries are not shown, as a Read rule covers them or they were copied in"`
	Text    string           `json:"text,omitempty" doc:"a file's text with its secrets masked, or where a link leads"`
	Binary  bool             `json:"binary,omitempty"`
	Image   string           `json:"image,omitempty" doc:"its media type, if task image gives it"`
	Cut     bool             `json:"cut,omitempty" doc:"there is more than 512 KiB of text, or than 2,000 entries"`
}

// TaskFiles lists a folder of a task, or reads a file.
func TaskFiles() Op[FileInput, FileView] {
	return define((*Node).taskFiles, Spec{
		Name: "task files", Summary: "List a folder of a task's files, or print one of them", Route: "GET /v1/tasks/{id}/files", Scope: access.Read,
	})
}

func (n *Node) taskFiles(ctx context.Context, in FileInput) (FileView, error) {
	v, _, err := n.lookAt(ctx, in, maxShownText)
	return v, err
}

// TaskImage gives an image among a task's files.
func TaskImage() Op[FileInput, Document] {
	return define((*Node).taskImage, Spec{
		Name: "task image", Summary: "Write out an image among a task's files", Route: "GET /v1/tasks/{id}/image", Scope: access.Read,
	})
}

func (n *Node) taskImage(ctx context.Context, in FileInput) (Document, error) {
	v, content, err := n.lookAt(ctx, in, maxShownImage)
	if err == nil && v.Image == "" {
		// Secrets can't be masked in any other binary file.
		err = hint.With(hint.Invalidf("%.200q is no PNG, JPEG, GIF, WebP or SVG of at most %d MiB", v.Path, maxShownImage>>20), "Read text with: reeve task files %s PATH", v.Task)
	}
	if !v.Binary {
		content = []byte(v.Text)
	}
	return Document{v.Image, func(w io.Writer) error {
		_, err := w.Write(content)
		return err
	}}, err
}

func noFilesYet(t board.Task) error {
	return hint.With(hint.Conflict.Refusef("%s has no files yet", t.ID), "It gets a checkout when it starts: reeve work --task %s", t.ID)
}

// lookAt returns the raw content too, up to limit bytes.
func (n *Node) lookAt(ctx context.Context, in FileInput, limit int) (v FileView, content []byte, err error) {
	t, err := board.Find(n.Store.Read(ctx), in.ID)
	if err != nil {
		return v, nil, err
	} else if !t.Fixed {
		return v, nil, noFilesYet(t)
	}
	s, err := n.taskShowcase(ctx, t)
	if err != nil {
		return v, nil, err
	}
	part, own, err := s.locate(in.Path)
	if err != nil {
		return v, nil, err
	}
	root := s.parts[part].Root
	v = FileView{Task: t.ID, Path: strings.TrimSuffix(s.prefix(part)+own, "/."), Live: fspath.IsDir(root)}
	var seen checkout.Sight
	if v.Live {
		seen, err = checkout.OnDisk(root).Look(ctx, own, limit)
	} else {
		err = s.delivered(ctx, part, func(files checkout.Stored) (err error) {
			seen, err = files.Look(ctx, own, limit)
			return err
		})
	}
	if errors.Is(err, fs.ErrNotExist) {
		err = hint.With(hint.NotFound.Refusef("%s has no file %.200q", t.ID, v.Path), "Links are not followed. Search with: reeve task find %s NAME", t.ID)
	}
	if v.Entry = seen.Entry; err != nil {
		return v, nil, err
	}
	if v.Kind == checkout.Folder {
		s.list(&v, filepath.Join(root, own), seen.Entries)
		return v, nil, nil
	}
	return v, seen.Content, s.read(ctx, &v, seen.Content)
}

func (s showcase) list(v *FileView, dir string, entries []checkout.Entry) {
	isFile := func(e checkout.Entry) int { return map[bool]int{true: 1}[e.Kind != checkout.Folder] }
	slices.SortFunc(entries, func(a, b checkout.Entry) int { return cmp.Or(isFile(a)-isFile(b), strings.Compare(a.Name, b.Name)) })
	if v.Path == "." {
		v.Path, v.Name = "", filepath.Base(dir)
		for n := 1; n < len(s.parts); n++ {
			v.Entries = append(v.Entries, checkout.Entry{Name: path.Clean(s.prefix(n)), Kind: checkout.Folder})
		}
	}
	for _, e := range entries {
		switch v.Cut = len(v.Entries) == maxShownEntries; {
		case v.Cut:
			return
		case isGitFolder(e.Name):
		case s.hides(filepath.Join(dir, e.Name)):
			v.Hidden++
		default:
			v.Entries = append(v.Entries, e)
		}
	}
}

func (s showcase) read(ctx context.Context, v *FileView, content []byte) error {
	mediaType := http.DetectContentType(content)
	isRaster := slices.Contains([]string{"image/png", "image/jpeg", "image/gif", "image/webp"}, mediaType)
	// A text can begin like an image, and must still be masked.
	v.Binary = bytes.IndexByte(content, 0) >= 0
	switch {
	case v.Kind != checkout.File || v.Size > maxShownImage:
	case v.Binary && isRaster:
		v.Image = mediaType
	case !v.Binary && strings.EqualFold(path.Ext(v.Name), ".svg"):
		v.Image = "image/svg+xml"
	}
	if v.Binary {
		return nil
	}
	s.keys.masker.Learn(checkout.Open(s.Home.Data, v.Task, s.parts[0]).CopiedSecrets(ctx, orElse(s.Copy, s.ws.settings.Worktree.Copy))...)
	var masked strings.Builder
	w := s.keys.masker.Writer(&masked)
	_, err := w.Write(content)
	// Left open, the writer holds back what may be the first half of a secret.
	if v.Cut = v.Size > int64(len(content)); !v.Cut {
		err = cmp.Or(err, w.Close())
	}
	v.Text = strings.ToValidUTF8(masked.String(), "\uFFFD")
	return err
}
