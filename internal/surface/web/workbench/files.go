package workbench

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/a-h/templ"

	"reeve/internal/op"
	"reeve/internal/platform/hint"
	"reeve/internal/platform/text"
	"reeve/internal/surface/syntax"
	"reeve/internal/surface/web/task"
	"reeve/internal/surface/web/ui"
	"reeve/internal/work/checkout"
)

// maxLines is how many lines of a file a page shows, and maxFound how many matches.
const maxLines, maxFound = 10_000, 100

// A browsing is what the Files tab shows: a file or a folder, or what a search has found.
type browsing struct {
	op.FileView
	task string
	// asked is the path that was asked for, and err why that is not shown.
	asked string
	err   error
	// readme is a folder's, if it has one.
	readme op.FileView
	source bool
	match  string
	found  op.FileMatches
}

func filesPage(r *ui.Request) ui.Page {
	return task.Frame(r, "files", func(t op.TaskDetail) templ.Component {
		b := browsing{task: t.ID, asked: r.PathValue("path"), match: r.Query("match"), source: r.Query("as") == "source"}
		// A browser would resolve the ../ that begins a path in another repository.
		if repo := r.Query("repo"); repo != "" {
			b.asked = path.Join("..", repo, b.asked)
		}
		id := op.TaskID{ID: t.ID}
		b.FileView, b.err = ui.Try(r, op.TaskFiles(), op.FileInput{TaskID: id, Path: b.asked})
		switch {
		case errors.Is(b.err, hint.Conflict):
			return notStarted("folder", "No files yet")
		case b.match != "":
			b.found, b.err = ui.Try(r, op.FindTaskFiles(), op.TaskSearchInput{TaskID: id, NameSearch: op.NameSearch{Match: b.match, Limit: maxFound}})
		case b.err == nil:
			if i := slices.IndexFunc(b.Entries, isReadme); i >= 0 {
				// The folder is worth showing without it.
				b.readme, _ = ui.Try(r, op.TaskFiles(), op.FileInput{TaskID: id, Path: path.Join(b.Path, b.Entries[i].Name)})
			}
		}
		return files(b)
	})
}

func isReadme(e checkout.Entry) bool {
	return e.Kind == checkout.File && strings.EqualFold(e.Name, "README.md")
}

// url is the page of one of the task's paths.
func (b browsing) url(file string) string {
	repo := ""
	if rest, ok := strings.CutPrefix(file, "../"); ok {
		repo, file, _ = strings.Cut(rest, "/")
	}
	return ui.With(strings.TrimSuffix(ui.TaskURL(b.task, "files", file), "/"), "repo", repo)
}

// crumbs lead from the top folder to what was asked for.
func (b browsing) crumbs() []ui.Link {
	links, at := []ui.Link{{Name: "Files", URL: b.url("")}}, ""
	for name := range strings.SplitSeq(b.asked, "/") {
		if at = path.Join(at, name); name != "" && name != ".." {
			links = append(links, ui.Link{Name: revealed(name), URL: b.url(at)})
		}
	}
	links[len(links)-1].Current = b.match == ""
	return links
}

func (b browsing) imageURL() string {
	return ui.With(ui.Path("v1", "tasks", b.task, "image"), "path", b.Path)
}

// renders reports whether a text has a form that is easier to look at.
func (b browsing) renders() bool {
	return b.Kind == checkout.File && !b.Binary && (b.Image != "" || slices.Contains([]string{".md", ".markdown"}, strings.ToLower(path.Ext(b.Name))))
}

func (b browsing) forms() []ui.Link {
	return []ui.Link{
		{Name: "Preview", URL: b.url(b.Path), Current: !b.source},
		{Name: "Source", URL: ui.With(b.url(b.Path), "as", "source"), Current: b.source},
	}
}

// lines returns those that are shown, and whether the file has more.
func (b browsing) lines() (lines []syntax.Line, cut bool) {
	shown := strings.SplitN(strings.TrimSuffix(b.Text, "\n"), "\n", maxLines+1)
	cut, shown = b.Cut || len(shown) > maxLines, shown[:min(len(shown), maxLines)]
	for i, line := range shown {
		shown[i] = text.Reveal(strings.TrimSuffix(line, "\r"))
	}
	return syntax.Of(b.Name).Lines(strings.Join(shown, "\n")), cut
}

func size(bytes int64) string {
	if bytes < 1000 {
		return fmt.Sprint(bytes, " B")
	}
	return text.Size(bytes)
}
