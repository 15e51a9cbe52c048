// Package rewind has the pages on which a person takes a session's work back: by
// turn, after a preview, or hunk by hunk.
package rewind

import (
	"strconv"

	"reeve/internal/op"
	"reeve/internal/surface/web/ui"
)

// Routes lists the pages.
func Routes() []ui.Route {
	return []ui.Route{{Path: "/sessions/{id}/rewind", Show: showRewind}, {Path: "/sessions/{id}/changes", Show: showChanges}}
}

func readSession(r *ui.Request) op.SessionDetail {
	return ui.Read(r, op.ShowSession(), op.SessionID{ID: r.PathValue("id")})
}

func pageOf(s op.SessionDetail, title string) ui.Page {
	return ui.Page{Title: title, Section: "/sessions", Watch: ui.Watch{On: "snapshot session hunks turn run", Of: []string{s.ID}}}
}

func showRewind(r *ui.Request) ui.Page {
	s := readSession(r)
	id := op.SessionID{ID: s.ID}
	turns := ui.Read(r, op.ListSessionTurns(), op.SessionTurnsInput{SessionID: id, Paging: op.Paging{Limit: op.MaxPage}}).Items
	scope := op.RewindScope{
		SessionID: id, Turn: r.Number("turn"), Keep: r.URL.Query()["keep"],
		Files: r.Query("what") == "files", Conversation: r.Query("what") == "conversation",
	}
	if scope.Turn == 0 && len(turns) > 0 {
		scope.Turn = turns[0].Turn
	}
	unknown := r.Query("unknown")
	scope.Confirm, scope.KeepUnknown, scope.Unknown = unknown == "confirm", unknown == "keep", unknown == "all"
	p := preview{scope: scope, here: r.Here("turn", strconv.Itoa(scope.Turn))}
	if len(turns) > 0 {
		p.Rewind, p.err = ui.Try(r, op.PreviewRewind(), p.scope)
	}
	page := pageOf(s, "Rewind")
	page.Body = rewindPage(s, turns, p)
	return page
}

// A preview is what a rewind would do, or why there can be none.
type preview struct {
	op.Rewind
	err   error
	scope op.RewindScope
	here  string
}

func showChanges(r *ui.Request) ui.Page {
	s := readSession(r)
	pending := r.Query("pending") != ""
	hunks, err := ui.Try(r, op.ListHunks(), op.HunksInput{SessionID: op.SessionID{ID: s.ID}, Pending: pending, Paging: op.Paging{Cursor: r.Query("cursor")}})
	page := pageOf(s, "Changes")
	page.Body = changesPage(s, hunks, err, pending, r.Here("cursor", hunks.Next))
	return page
}
