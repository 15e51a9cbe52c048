package board

import (
	"strings"
	"time"

	"reeve/internal/platform/hint"
	"reeve/internal/platform/store"
	"reeve/internal/platform/text"
)

// The bounds of a task's documents.
const (
	MaxPaper     = 64 << 10 // bytes
	MaxPapers    = 50
	MaxRevisions = 200 // of each
	maxPaperName = 64
)

// PlanName names the document that a task's agents are given with their brief.
const PlanName = "plan"

// A Paper is one revision of a task's document.
type Paper struct {
	Task     string    `json:"task"`
	Name     string    `json:"name"`
	Revision int64     `json:"revision"`
	By       string    `json:"by"`
	Created  time.Time `json:"created"`
	Size     int       `json:"size"`
	// Content is left out of lists.
	Content string `json:"content,omitempty"`
}

// Revised announces a revision, in the task's stream.
type Revised struct {
	Name     string `json:"name"`
	Revision int64  `json:"revision"`
	By       string `json:"by"`
}

func (Revised) EventType() string { return "task.document" }

const (
	paperColumns = `SELECT task, name, revision, author, created, size, `
	papersOfTask = ` FROM documents AS d WHERE tenant = $1 AND task = $2 `
)

func scanPaper(row store.Row) (p Paper, err error) {
	var created int64
	err = row.Scan(&p.Task, &p.Name, &p.Revision, &p.By, &created, &p.Size, &p.Content)
	p.Created = store.Time(created)
	return p, err
}

// ReadPaper returns a revision of a document, or with 0 the latest. It is zero if there is none.
func ReadPaper(r store.Reader, task, name string, revision int64) (Paper, error) {
	return store.Optional(store.One(r, scanPaper, paperColumns+`content`+papersOfTask+`AND name = $3 AND (revision = $4 OR $4 = 0) ORDER BY revision DESC LIMIT 1`,
		task, strings.ToLower(name), revision))
}

// Papers returns the latest revision of each of a task's documents.
func Papers(r store.Reader, task string) ([]Paper, error) {
	return store.All(r, scanPaper, paperColumns+`''`+papersOfTask+
		`AND revision = (SELECT max(revision) FROM documents WHERE tenant = $1 AND task = $2 AND name = d.name) ORDER BY name`, task)
}

// Revisions returns a document's revisions after one, in order.
func Revisions(r store.Reader, task, name string, after int64, limit int) ([]Paper, error) {
	return store.All(r, scanPaper, paperColumns+`''`+papersOfTask+`AND name = $3 AND revision > $4 ORDER BY revision LIMIT $5 + 0`,
		task, strings.ToLower(name), after, limit)
}

// Revise adds p as a document's next revision, unless it says what the last does. A
// revision in p is the one that its author has read.
func Revise(tx *store.Tx, p Paper) (Paper, error) {
	p.Name, p.Content = strings.ToLower(p.Name), tx.Mask(text.Clean(p.Content))
	last, errLast := ReadPaper(tx.Reader, p.Task, p.Name, 0)
	others, err := Papers(tx.Reader, p.Task)
	switch {
	case errLast != nil:
		return p, errLast
	case err != nil:
		return p, err
	case p.Name == "" || len(p.Name) > maxPaperName || strings.Trim(p.Name, ".") == "" || strings.Trim(p.Name, "abcdefghijklmnopqrstuvwxyz0123456789._-") != "":
		return p, hint.Invalidf("a document's name is up to %d letters, digits, dots, dashes and underscores, not %.80q", maxPaperName, p.Name)
	case len(p.Content) > MaxPaper:
		return p, hint.With(hint.TooLarge.Refusef("a document takes at most %d KiB", MaxPaper>>10), "Split it.")
	case last.Revision > 0 && last.Content == p.Content:
		return last, nil
	case last.Revision == 0 && len(others) >= MaxPapers, last.Revision >= MaxRevisions:
		return p, hint.Invalidf("a task takes at most %d documents, of %d revisions each", MaxPapers, MaxRevisions)
	}
	if err := store.CheckRevision("document "+p.Name, p.Revision, last.Revision); err != nil {
		return p, err
	}
	p.Revision, p.Created, p.Size = last.Revision+1, tx.Now, len(p.Content)
	err = tx.Exec(`INSERT INTO documents (tenant, task, name, revision, author, created, size, content) VALUES ($1, $2, $3, $4, $5, $6, $7, $8)`,
		p.Task, p.Name, p.Revision, p.By, p.Created.UnixMicro(), p.Size, p.Content)
	if err != nil {
		return p, err
	}
	return p, tx.Append(p.Task, Revised{p.Name, p.Revision, p.By})
}
