package op

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"reeve/internal/agent/session"
	"reeve/internal/guard/access"
	"reeve/internal/platform/hint"
	"reeve/internal/platform/store"
	"reeve/internal/work/rewind"
)

// maxListedPaths is how many paths each list of a rewind holds.
const maxListedPaths = 200

func rewindOps() []Operation {
	return []Operation{ForkSession(), ListSessionTurns(), PreviewRewind(), RewindSession(), ListHunks(), AcceptHunk(), RevertHunk()}
}

// SessionTurnsInput picks a page of a session's turns.
type SessionTurnsInput struct {
	SessionID
	Paging
}

// ListSessionTurns lists the turns that a session can go back to, the latest first.
func ListSessionTurns() Op[SessionTurnsInput, Page[rewind.Turn]] {
	list := func(n *Node, ctx context.Context, in SessionTurnsInput) (Page[rewind.Turn], error) {
		s, err := session.Find(n.Store.Read(ctx), in.ID)
		if err != nil {
			return Page[rewind.Turn]{}, err
		}
		fetch := func(after store.Place, limit int) ([]rewind.Turn, error) {
			past, err := rewind.ReadPast(n.Store.Read(ctx), s.ID)
			turns := slices.DeleteFunc(past.Turns, func(t rewind.Turn) bool { return after.Rank > 0 && int64(t.Turn) >= after.Rank })
			slices.Reverse(turns)
			return turns[:min(len(turns), limit)], err
		}
		return page(in.Paging, fetch, func(t rewind.Turn) store.Place { return store.Place{Rank: int64(t.Turn)} })
	}
	return define(list, Spec{Name: "session turns", Summary: "List a session's turns, the latest first", Route: "GET /v1/sessions/{id}/turns", Scope: access.Read})
}

// RewindScope says what a rewind takes back.
type RewindScope struct {
	SessionID
	Turn         int      `json:"turn,omitempty" value:"N" doc:"go back to before this turn, counted from 1"`
	Undo         bool     `json:"undo,omitempty" doc:"take back the latest rewind, undo or reverted hunk"`
	Files        bool     `json:"files,omitempty" doc:"only the files (default: both)"`
	Conversation bool     `json:"conversation,omitempty" doc:"only the conversation (default: both)"`
	Confirm      bool     `json:"confirm,omitempty" doc:"take back what changed while the agent's commands ran, although some may be your own edits"`
	KeepUnknown  bool     `json:"keep_unknown,omitempty" doc:"keep that, and take back only what is known to be the agent's"`
	Unknown      bool     `json:"unknown,omitempty" doc:"take back all changes whose author is unknown, also those between the agent's calls"`
	Keep         []string `json:"keep,omitempty" value:"PATH" doc:"leave this file or folder as it is, from the repository's root; repeatable"`
}

func (in RewindScope) check() error {
	switch {
	case in.Undo && (in.Turn != 0 || in.Files || in.Conversation):
		return hint.Invalidf("--undo takes back what the latest rewind did, and takes no --turn, --files or --conversation")
	case !in.Undo && in.Turn < 1:
		return hint.With(hint.Invalidf("give --turn a number from 1 up, or give --undo"), "List the turns with: reeve session turns %.40s", in.ID)
	case in.KeepUnknown && (in.Confirm || in.Unknown):
		return hint.Invalidf("--keep-unknown keeps what --confirm and --unknown take back; give one or the other")
	case len(in.Keep) > maxListedPaths:
		return hint.Invalidf("--keep takes at most %d paths", maxListedPaths)
	}
	return nil
}

// RewindInput is a rewind to make.
type RewindInput struct {
	RewindScope
	DryRun bool `json:"dry_run,omitempty" doc:"show what would change, and change nothing"`
}

// A Rewind is what was taken back, or would be.
type Rewind struct {
	Session string `json:"session"`
	DryRun  bool   `json:"dry_run,omitempty"`
	// Turn is the one that it goes back to before, if it is no undo and of no hunk.
	Turn         int  `json:"turn,omitempty"`
	Conversation bool `json:"conversation"`
	// ChangedFiles counts the paths, of which Changes and each list below has the first 200.
	ChangedFiles int               `json:"changed_files"`
	Changes      []rewind.Change   `json:"changes"`
	Conflicts    []rewind.Conflict `json:"conflicts,omitempty" doc:"what keeps it from being made"`
	Unconfirmed  []string          `json:"unconfirmed,omitempty" doc:"paths whose changes may be a person's; it is not made without confirm or keep_unknown"`
	Unknown      []string          `json:"unknown,omitempty" doc:"paths with changes that stay, as their author is unknown"`
	LeftOut      []string          `json:"left_out,omitempty" doc:"paths that the turns made or deleted and no snapshot holds: ignored, too large or unreadable"`
	// Branch has the files as they now are, if the session has a checkout and no task.
	Branch string `json:"branch,omitempty"`
}

// PreviewRewind says what a rewind would do. It does not wait for the session.
func PreviewRewind() Op[RewindScope, Rewind] {
	return define((*Node).previewRewind, Spec{
		Name: "session preview", Summary: "Show what a rewind would change", Route: "GET /v1/sessions/{id}/rewind", Scope: access.Read,
	})
}

func (n *Node) previewRewind(ctx context.Context, in RewindScope) (Rewind, error) {
	if err := in.check(); err != nil {
		return Rewind{}, err
	}
	w, err := n.rewinder(ctx, in.ID)
	if err != nil {
		return Rewind{}, err
	}
	defer w.close()
	if err := w.toTurn(ctx, in); err != nil {
		return Rewind{}, err
	}
	out, err := w.describe()
	out.DryRun = true
	return out, err
}

// RewindSession takes a session back to before a turn, or undoes that.
func RewindSession() Op[RewindInput, Rewind] {
	do := func(n *Node, ctx context.Context, in RewindInput) (Rewind, error) {
		if err := in.check(); err != nil || in.DryRun {
			return n.previewRewind(ctx, in.RewindScope)
		}
		return n.takeBack(ctx, in.ID, func(w *rewinder) error { return w.toTurn(ctx, in.RewindScope) })
	}
	return define(do, Spec{
		Name: "session rewind", Summary: "Take a session's files, conversation or both back to before a turn",
		Route: "POST /v1/sessions/{id}/rewind", Scope: access.Run,
	})
}

// toTurn plans a rewind, or an undo.
func (w *rewinder) toTurn(ctx context.Context, in RewindScope) error {
	past, err := rewind.ReadPast(w.Store.Read(ctx), w.session.ID)
	if err != nil {
		return err
	}
	files := in.Files || !in.Conversation
	if in.Undo {
		files = past.Last.Plan != ""
		w.event, err = past.Undo()
	} else {
		w.event, err = past.Before(in.Turn, in.Conversation || !in.Files)
	}
	if err != nil || !files {
		return err
	}
	if err := w.readHistory(ctx); err != nil {
		return err
	}
	// Turns that came after a rewind of files alone stay in the conversation, and so in the files.
	only := in.Undo && !w.event.Conversation
	w.plan, err = w.history.Revert(rewind.Choice{
		Since: w.event.Since, Only: only, Confirmed: in.Confirm, KeepUnknown: in.KeepUnknown, Unknown: in.Unknown, Keep: in.Keep,
	})
	return err
}

func (w *rewinder) describe() (out Rewind, err error) {
	out = Rewind{Session: w.session.ID, Turn: w.event.Turn, Conversation: w.event.Conversation, Changes: []rewind.Change{}}
	if w.plan == nil {
		return out, nil
	}
	masked := func(paths []string) (shown []string) {
		for _, path := range paths[:min(len(paths), maxListedPaths)] {
			shown = append(shown, w.keys.masker.Mask(path))
		}
		return shown
	}
	out.ChangedFiles, out.Unconfirmed = w.plan.Size(), masked(w.plan.Unconfirmed)
	out.Unknown, out.LeftOut = masked(w.plan.Unknown), masked(w.plan.LeftOut)
	for _, c := range w.plan.Conflicts[:min(len(w.plan.Conflicts), maxListedPaths)] {
		out.Conflicts = append(out.Conflicts, rewind.Conflict{Path: w.keys.masker.Mask(c.Path), Why: c.Why})
	}
	out.Changes, err = w.plan.Changes(w.veil, maxListedPaths)
	return out, err
}

// tidings tells an agent that remembers its work which files no longer hold it.
func (r Rewind) tidings() string {
	const most = 30
	var paths []string
	for _, c := range r.Changes[:min(len(r.Changes), most)] {
		paths = append(paths, fmt.Sprintf("%q", c.Path))
	}
	if r.ChangedFiles > most {
		paths = append(paths, fmt.Sprintf("and %d more", r.ChangedFiles-most))
	}
	return "The person has taken back changes to these files, so read them again before you rely on them: " + strings.Join(paths, ", ")
}

// HunksInput picks a page of a session's hunks.
type HunksInput struct {
	SessionID
	File    string `json:"file,omitempty" value:"PATH" doc:"only this file or folder, from the repository's root"`
	Pending bool   `json:"pending,omitempty" doc:"leave out those that are accepted, and the person's own"`
	Paging
}

// ListHunks lists how a session's files differ from what it found, with the author of each part.
func ListHunks() Op[HunksInput, Page[rewind.Hunk]] {
	return define((*Node).listHunks, Spec{
		Name: "session changes", Summary: "List a session's changes by hunk, each with its author", Route: "GET /v1/sessions/{id}/hunks", Scope: access.Read,
	})
}

func (n *Node) listHunks(ctx context.Context, in HunksInput) (p Page[rewind.Hunk], err error) {
	after, limit, errPaging := in.read()
	w, err := n.rewinder(ctx, in.ID)
	if err = cmp.Or(errPaging, err); err != nil {
		return p, err
	}
	defer w.close()
	if err := w.readHistory(ctx); err != nil {
		return p, err
	}
	all, err := w.history.Hunks(in.File)
	all = slices.DeleteFunc(all, func(k rewind.Hunk) bool { return in.Pending && (k.Accepted || k.By == rewind.Person) })
	// Some may have been reverted since the page before.
	start := cmp.Or(slices.IndexFunc(all, func(k rewind.Hunk) bool { return k.ID == after.ID })+1, int(min(max(after.Rank, 0), int64(len(all)))))
	end := min(start+limit, len(all))
	if p.Items = append([]rewind.Hunk{}, all[start:end]...); end < len(all) {
		p.Next = cursor(store.Place{Rank: int64(end), ID: all[end-1].ID})
	}
	return p, errors.Join(err, w.history.Describe(w.veil, p.Items))
}

// HunkID names a hunk of a session.
type HunkID struct {
	SessionID
	Hunk string `json:"hunk" arg:"HUNK" doc:"the hunk's id, or the start of it"`
}

// AcceptHunk marks a hunk as looked at and kept.
func AcceptHunk() Op[HunkID, rewind.Accepted] {
	accept := func(n *Node, ctx context.Context, in HunkID) (a rewind.Accepted, err error) {
		w, err := n.rewinder(ctx, in.ID)
		if err != nil {
			return a, err
		}
		defer w.close()
		hunk, err := w.findHunk(ctx, in.Hunk)
		if err = cmp.Or(notFromWithin(ctx, w.session.ID), err); err != nil {
			return a, err
		}
		a = rewind.Accepted{Hunks: []string{hunk.ID}, By: access.From(ctx).Name}
		return a, n.write(ctx, func(tx *store.Tx) error { return tx.Append(w.session.ID, a) })
	}
	return define(accept, Spec{
		Name: "hunk accept", Summary: "Mark one of a session's changes as kept", Route: "POST /v1/sessions/{id}/hunks/{hunk}/accept", Scope: access.Run,
	})
}

func (w *rewinder) findHunk(ctx context.Context, id string) (rewind.Hunk, error) {
	if err := w.readHistory(ctx); err != nil {
		return rewind.Hunk{}, err
	}
	return w.history.Hunk(strings.TrimSpace(id))
}

// RevertHunkInput is a hunk to take back.
type RevertHunkInput struct {
	HunkID
	Confirm bool `json:"confirm,omitempty" doc:"revert it even though it is, or may be, a person's"`
}

// RevertHunk takes one hunk back.
func RevertHunk() Op[RevertHunkInput, Rewind] {
	revert := func(n *Node, ctx context.Context, in RevertHunkInput) (Rewind, error) {
		return n.takeBack(ctx, in.ID, func(w *rewinder) error {
			hunk, err := w.findHunk(ctx, in.Hunk)
			if err != nil {
				return err
			}
			if hunk.By != rewind.Agent && !in.Confirm {
				return hint.With(hint.Conflict.Refusef("hunk %s is not known to be the agent's, and may be your own work", hunk.ID), "To revert it all the same, add --confirm.")
			}
			w.event = session.Rewound{Hunk: hunk.ID}
			w.plan, err = w.history.RevertHunk(hunk)
			return err
		})
	}
	return define(revert, Spec{
		Name: "hunk revert", Summary: "Take one of a session's changes back", Route: "POST /v1/sessions/{id}/hunks/{hunk}/revert", Scope: access.Run,
	})
}
