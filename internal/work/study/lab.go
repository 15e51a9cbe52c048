package study

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"

	"reeve/internal/agent/session"
	"reeve/internal/platform/fspath"
	"reeve/internal/platform/hint"
	"reeve/internal/platform/store"
	"reeve/internal/work/audit"
	"reeve/internal/work/board"
	"reeve/internal/work/checkout"
	"reeve/internal/work/verify"
)

// A Lab is what a study works with, for one spell.
type Lab struct {
	// ID is the study's, and Data is Reeve's data folder.
	ID, Data string
	Store    *store.Store
	Hands
}

// A Method reads how a study stands, and returns what is to be done next. It is called again once
// that is done and the study's tasks are at rest, until it returns an error, such as a Verdict.
type Method func(context.Context, Lab) (Batch, error)

// A Batch is jobs for the workers, of which AtOnce may run side by side.
type Batch struct {
	Jobs   []Job
	AtOnce int
}

// A Job is a part of a study. Its error ends the spell, once the others under way have ended.
type Job func(context.Context) error

// Hands do for a study what only the operations can. All may be called from many goroutines.
type Hands interface {
	// Record adds events to the study's stream.
	Record(ctx context.Context, events ...store.Payload) error
	// Enlist makes a trial's session, together with events that name it.
	Enlist(ctx context.Context, t Trial, events ...store.Payload) error
	// Run takes the trial's run to its end, from wherever it stands. One that is over is not run again.
	// A run that only paused is an error, and so is a NoStart.
	Run(ctx context.Context, t Trial, prompt string) (verify.RunEnded, error)
	// Examine lends an examiner of the trial's session, with these checks.
	Examine(ctx context.Context, t Trial, checks []string, use func(verify.Examiner) error) error
	// Rehearse puts a task on the board as the study's own, together with an event that names it.
	Rehearse(ctx context.Context, t board.Task, event func(id string) store.Payload) error
	// Strike takes such a task and its subtasks away, with their folders and branches.
	Strike(ctx context.Context, id string) error
}

// A Trial is one session of a study, and the terms that it works under.
type Trial struct {
	Session, Title string
	// Dir is a folder of the study's own, which stands for the person's.
	Dir  string
	Plan checkout.Plan
	// Options is what the person chose. Only the operations read it.
	Options json.RawMessage
	// Checks are all that its run is held to, and Protect is what that may not change.
	Checks, Protect []string
	// Seal, if set, keeps all that is outside the checkout and may hold an answer from it.
	Seal *Seal
}

// A Seal shuts a trial off from other work, and from Reeve's memory, board and MCP servers.
type Seal struct {
	// Hide lists real paths that nothing in the trial can read.
	Hide []string
	// Cache is the folder for its build caches, which other runs of a workspace share.
	Cache string
}

// A NoStart is the error of an agent that failed before any model had answered it, as with
// a wrong key. That says nothing of how good it is.
type NoStart struct{ Why error }

func (n NoStart) Error() string { return n.Why.Error() }
func (n NoStart) Unwrap() error { return n.Why }

// MaxVoids is how often work that can't start is begun again, before it counts as failed.
const MaxVoids = 3

// Unfair returns an error for a session's run that says nothing of its agent: one that only paused, or a NoStart.
func Unfair(r store.Reader, sessionID string, ended verify.RunEnded) error {
	found, err := session.Find(r, sessionID)
	why := hint.With(errors.New(ended.Reason), "%s", ended.Hint)
	switch {
	case err != nil:
	case ended.Outcome == session.Failed && ended.Resumable():
		err = why
	case ended.Resumable():
		err = &session.Halt{Outcome: ended.Outcome, Reason: ended.Reason}
	case ended.Outcome == session.Failed && ended.Usage.Calls == 0 && (found.Turns > 0 || ended.BadUsage):
		err = NoStart{fmt.Errorf("%s could not start: %w", found.Agent, why)}
	}
	return err
}

// IsNoStart reports whether err is one.
func IsNoStart(err error) bool {
	_, is := errors.AsType[NoStart](err)
	return is
}

// A Verdict is an error that ends a study for good, with an outcome.
type Verdict struct{ session.Halt }

// Conclude returns one.
func Conclude(outcome session.Outcome, reason string) error {
	return &Verdict{session.Halt{Outcome: outcome, Reason: reason}}
}

// Folder returns the path of a study's own folder, or of something in it.
func Folder(dataDir, id string, under ...string) string {
	return filepath.Join(fspath.Real(dataDir), "studies", id, filepath.Join(under...))
}

// Path is in a folder for what the study needs only while it works, which no backup holds.
func (l Lab) Path(under ...string) string {
	return filepath.Join(fspath.Real(l.Data), "labs", l.ID, filepath.Join(under...))
}

// Plan returns that of a session's private checkout of a commit, with its checks in a subfolder.
func (l Lab) Plan(sessionID, source, subfolder, base, branch string) checkout.Plan {
	root := checkout.PrivateRoot(l.Data, sessionID)
	return checkout.Plan{Private: true, Source: source, Root: root, Dir: filepath.Join(root, subfolder), Base: base, Branch: branch}
}

// Dismantle deletes a trial's checkout, after its clean-up command if it has one. The work is in its run's tree.
func Dismantle(ctx context.Context, e verify.Examiner) error {
	if e.Run.Cleanup != "" && fspath.IsDir(e.Files.Plan().Dir) {
		// Its evidence is in the session, and a failure takes nothing from the result.
		if _, err := e.Command(ctx, e.Run.Cleanup); ctx.Err() != nil {
			return err
		}
	}
	return e.Files.Delete()
}

// Audited returns edits as the audit reads them.
func Audited(edits []checkout.Edit) []audit.File {
	files := make([]audit.File, len(edits))
	for i, e := range edits {
		files[i] = audit.File{Path: e.Path, Old: e.Old, New: e.New, Added: e.From.Absent(), Deleted: e.To.Absent(), Unread: e.Unread, ID: e.To.ID}
	}
	return files
}
