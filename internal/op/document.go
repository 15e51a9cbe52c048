package op

import (
	"cmp"
	"context"

	"reeve/internal/guard/access"
	"reeve/internal/platform/hint"
	"reeve/internal/platform/store"
	"reeve/internal/work/board"
)

func documentOps() []Operation {
	return []Operation{WriteDocument(), ShowDocument(), ListDocuments(), ListRevisions()}
}

// DocumentID names one of a task's documents.
type DocumentID struct {
	TaskID
	Name string `json:"name" arg:"NAME" doc:"the document's name; the one named plan is part of each step's brief"`
}

// WriteDocumentInput is a document's next revision.
type WriteDocumentInput struct {
	DocumentID
	Content string `json:"content" arg:"TEXT" audit:"-" doc:"the whole text, in Markdown"`
	Edited
}

// WriteDocument adds a revision, and keeps those before it.
func WriteDocument() Op[WriteDocumentInput, board.Paper] {
	write := func(n *Node, ctx context.Context, in WriteDocumentInput) (p board.Paper, err error) {
		err = n.write(ctx, func(tx *store.Tx) error {
			t, err := board.Find(tx.Reader, in.ID)
			if err == nil {
				p, err = board.Revise(tx, board.Paper{Task: t.ID, Name: in.Name, Revision: in.Revision, By: access.From(ctx).Name, Content: in.Content})
			}
			return err
		})
		p.Content = ""
		return p, err
	}
	return define(write, Spec{
		Name: "document write", Summary: "Write a task's plan or another document, as a new revision", Route: "PUT /v1/tasks/{id}/documents/{name}", Scope: access.Run,
	})
}

// ShowDocumentInput picks a revision.
type ShowDocumentInput struct {
	DocumentID
	Revision int64 `json:"revision,omitempty" value:"N" doc:"an earlier revision"`
}

// ShowDocument reads a document.
func ShowDocument() Op[ShowDocumentInput, board.Paper] {
	return define((*Node).showDocument, Spec{Name: "document show", Summary: "Read a task's plan or another document", Route: "GET /v1/tasks/{id}/documents/{name}", Scope: access.Read})
}

func (n *Node) showDocument(ctx context.Context, in ShowDocumentInput) (board.Paper, error) {
	t, errTask := board.Find(n.Store.Read(ctx), in.ID)
	p, err := board.ReadPaper(n.Store.Read(ctx), t.ID, in.Name, in.Revision)
	if err = cmp.Or(errTask, err); err == nil && p.Revision == 0 {
		err = hint.With(hint.NotFound.Refusef("%s has no document %.80q, or no such revision of it", t.ID, in.Name), "See: reeve document list %s", t.ID)
	}
	return p, err
}

// DocumentsInput picks a page of a task's documents.
type DocumentsInput struct {
	TaskID
	Paging
}

// ListDocuments lists a task's documents, each at its latest revision.
func ListDocuments() Op[DocumentsInput, Page[board.Paper]] {
	list := func(n *Node, ctx context.Context, in DocumentsInput) (Page[board.Paper], error) {
		t, errTask := board.Find(n.Store.Read(ctx), in.ID)
		papers, errPapers := board.Papers(n.Store.Read(ctx), t.ID)
		page, err := pageOf(in.Paging, papers, func(p board.Paper) string { return p.Name })
		return page, cmp.Or(errTask, errPapers, err)
	}
	return define(list, Spec{Name: "document list", Summary: "List a task's documents", Route: "GET /v1/tasks/{id}/documents", Scope: access.Read})
}

// RevisionsInput picks a page of a document's revisions.
type RevisionsInput struct {
	DocumentID
	Paging
}

// ListRevisions lists who wrote a document, and when.
func ListRevisions() Op[RevisionsInput, Page[board.Paper]] {
	list := func(n *Node, ctx context.Context, in RevisionsInput) (Page[board.Paper], error) {
		latest, err := n.showDocument(ctx, ShowDocumentInput{DocumentID: in.DocumentID})
		if err != nil {
			return Page[board.Paper]{}, err
		}
		fetch := func(after store.Place, limit int) ([]board.Paper, error) {
			return board.Revisions(n.Store.Read(ctx), latest.Task, latest.Name, after.Rank, limit)
		}
		return page(in.Paging, fetch, func(p board.Paper) store.Place { return store.Place{Rank: p.Revision} })
	}
	return define(list, Spec{
		Name: "document history", Summary: "List a document's revisions", Route: "GET /v1/tasks/{id}/documents/{name}/revisions", Scope: access.Read,
	})
}
