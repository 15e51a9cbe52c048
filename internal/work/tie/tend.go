package tie

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"reeve/internal/platform/hint"
	"reeve/internal/platform/store"
	"reeve/internal/work/attention"
	"reeve/internal/work/board"
	"reeve/internal/work/forge"
	"reeve/internal/work/outbox"
	"reeve/internal/work/service"
	"reeve/internal/work/verify"
)

// maxTroubles is how many looks in a row may fail before a person is told.
const maxTroubles = 5

// A Tender looks after ties.
type Tender struct {
	// Store masks what the task's workspace keeps secret.
	Store    *store.Store
	Services service.Directory
	// Proof returns a task's evidence as Markdown.
	Proof func(ctx context.Context, task string) (string, error)
}

// A look is one reconciling. It reads first, and then decides in one transaction.
type look struct {
	Tie
	task board.Task
	// stirs and due are those of its row when it was read.
	stirs, due int64
	// result is that of the task's evidence, and held says why its work can't be offered, if so.
	result verify.RunEnded
	held   string
	proof  string
	sight
	drift
	// merging is the purpose of the letter by which this look has it merged, if it does.
	merging string
}

// A sight is what the forge showed of the pull request.
type sight struct {
	pull   forge.Pull
	said   []forge.Comment
	run    service.Run
	logs   string
	merges bool
	// baseHasCI is set if it has no check, and its base has.
	baseHasCI bool
	// whole is set if all of that was read, which is only while it has the proved work.
	whole bool
}

// Tend does what a task's tie has left to do.
func (t Tender) Tend(ctx context.Context, task string) error {
	l, err := read(t.Store.Read(ctx), task)
	if err != nil || l.Task == "" {
		return err
	}
	trouble := t.see(ctx, l)
	if ctx.Err() != nil {
		return nil
	}
	err = t.record(ctx, l, trouble, func(tx *store.Tx, l *look) error {
		if err := l.decide(tx, trouble == nil); err != nil {
			return err
		}
		return l.recall(tx)
	})
	if err == nil || ctx.Err() != nil {
		return err
	}
	// Left due, it would have the forge read at every sweep.
	l, errRead := read(t.Store.Read(ctx), task)
	if errRead != nil {
		return errRead
	}
	return t.record(ctx, l, err, func(*store.Tx, *look) error { return nil })
}

func (t Tender) record(ctx context.Context, seen *look, trouble error, decide func(*store.Tx, *look) error) error {
	return t.Store.Write(ctx, func(tx *store.Tx) error {
		// It decides on a copy, or a second try would take for done what the first has lost.
		l := new(*seen)
		if l.Pull != nil {
			l.Pull = new(*l.Pull)
		}
		// If anything has happened meanwhile, the tie is still due.
		if stirs, err := stirsOf(tx.Reader, l.Task); err != nil || stirs != l.stirs {
			return err
		}
		before := l.standing()
		if err := cmp.Or(l.noteTrouble(tx, trouble), decide(tx, l)); err != nil {
			return err
		}
		if l.standing() != before {
			if err := tx.Append(l.Task, l.standing()); err != nil {
				return err
			}
		}
		return l.rest(tx, t.Services.Pause(l.watches(), trouble))
	})
}

func stirsOf(r store.Reader, task string) (int64, error) {
	return store.Optional(store.One(r, store.Column[int64], `SELECT stirs FROM ties WHERE tenant = $1 AND task = $2`, task))
}

func read(r store.Reader, task string) (l *look, err error) {
	l = new(look)
	if l.stirs, err = stirsOf(r, task); err != nil {
		return nil, err
	}
	if l.due, err = store.Optional(store.One(r, store.Column[int64], `SELECT due FROM ties WHERE tenant = $1 AND task = $2`, task)); err != nil {
		return nil, err
	}
	if l.Tie, err = Of(r, task); err != nil {
		return nil, err
	}
	if l.task, err = board.Find(r, task); err != nil {
		return nil, err
	}
	ended, errResult := l.task.Evidence().Read(r)
	l.result = *cmp.Or(ended, &l.result)
	l.held, err = l.task.Withheld(r)
	switch {
	case l.held != "" || l.Pull == nil:
	case !l.task.Tracks() || len(l.task.Repositories) > 1:
		l.held = "the task has been given another base or repository"
	case l.result.Commit == "":
		l.held = "there is no change to offer"
	case l.task.State != board.Verified && l.Pull.Unchecked != l.task.Proof.Tree:
		l.held = "no check proves the work; to offer it all the same: reeve task pr " + task
	}
	return l, cmp.Or(errResult, err)
}

func (l *look) ref() forge.Ref { return forge.Ref{Key: l.Pull.Key, Pull: true} }

// watching reports whether the pull request may have news that matters.
func (l *look) watching() bool {
	return l.Pull != nil && l.Pull.State != Merged && l.task.State != board.Cancelled && !l.task.Archived && l.task.Landing == nil
}

// offered reports whether the forge has the task's work as that is proved.
func (l *look) offered() bool {
	return l.held == "" && l.Pull.Pushing == "" && l.Pull.Commit == l.result.Commit && l.pull.Commit == l.result.Commit
}

// see does all the reading that a decision may need.
func (t Tender) see(ctx context.Context, l *look) (err error) {
	if !l.watching() || l.held != "" && l.Pull.Key == "" {
		return nil
	}
	c, err := t.Services.Open(ctx, l.Upstream.Place)
	if err != nil {
		return err
	}
	if l.Pull.Key != "" {
		if l.pull, err = c.Forge.Pull(ctx, l.Pull.Key); err != nil || l.pull.Closed || l.held != "" {
			return err
		}
	}
	if l.proof, err = t.Proof(ctx, l.Task); err != nil {
		return err
	}
	if !l.offered() {
		return l.seeDrift(ctx, c)
	}
	if l.said, err = c.Heard(ctx, l.ref()); err != nil {
		return err
	}
	if l.run, err = c.RunOf(ctx, l.pull.Commit); err != nil {
		return err
	}
	if l.whole, l.merges = true, l.Pull.Merge || c.Merges(); l.merges && len(l.run) == 0 && !l.Pull.HasCI {
		l.baseHasCI, err = hasCI(ctx, c, l.Upstream.Base)
	}
	if err != nil || !l.hasRounds() {
		return err
	}
	if l.logs = c.Logs(ctx, l.newFailures()); l.newConflict() {
		return l.fetchBase(ctx, c)
	}
	return nil
}

func hasCI(ctx context.Context, c *service.Connection, branch string) (bool, error) {
	tip, err := c.Forge.Tip(ctx, branch)
	if err != nil {
		return false, err
	}
	run, err := c.RunOf(ctx, tip)
	return len(run) > 0, err
}

func (l *look) decide(tx *store.Tx, seen bool) error {
	if err := l.report(tx); err != nil || !seen || !l.watching() {
		return err
	}
	switch {
	case l.pull.Merged:
		l.Pull.State, l.Pull.Note = Merged, ""
		return l.change(tx, func(t *board.Task) error {
			return t.MergedAt(tx, l.Pull.URL, l.pull.Commit == l.result.Commit && l.held == "")
		})
	case l.pull.Closed && l.Pull.State == Closed:
		l.Pull.Note = "reopen it, and the work goes there again"
		return nil
	case l.pull.Closed:
		l.Pull.State, l.Pull.Note = Closed, ""
		return l.change(tx, func(t *board.Task) error { return t.Cancel(tx, "the close of "+l.Pull.URL) })
	}
	if l.Pull.State == Closed {
		l.Pull.State = Open
	}
	if done, err := l.catchUp(tx); !done || err != nil {
		return err
	}
	if done, err := l.offer(tx); !done || err != nil {
		return err
	}
	return l.follow(tx)
}

// recall takes back the letters that have not gone, and that nothing calls for any more.
func (l *look) recall(tx *store.Tx) error {
	p := l.Pull
	if p == nil {
		return nil
	}
	// A merge that has happened is left to its letter's look-up.
	if p.Merging != l.merging && !l.pull.Merged {
		if err := l.lapse(tx, p.Merging, "the pull request is not known to be ready any more"); err != nil {
			return err
		}
	}
	if p.Merging = l.merging; l.watching() {
		return nil
	}
	const why = "its task has ended"
	return cmp.Or(l.lapse(tx, l.pushPurpose(), why), l.lapse(tx, opening, why))
}

func (l *look) lapse(tx *store.Tx, purpose, why string) error {
	return outbox.Lapse(tx, l.Task+" "+purpose, why)
}

func (l *look) change(tx *store.Tx, change func(*board.Task) error) (err error) {
	l.task, err = board.Change(tx, l.Task, change)
	return err
}

// post sees to it that there is one letter for a purpose, and returns that.
func (l *look) post(tx *store.Tx, purpose, summary string, e service.Errand) (outbox.Letter, error) {
	lane := l.Task + " " + e.Service
	if e.Do == service.Comment {
		lane = fmt.Sprint(e.Service, " ", service.Link{Place: e.Place, Ref: e.On})
	}
	return e.Put(tx, outbox.Letter{Key: l.Task + " " + purpose, Lane: lane, Task: l.Task, Summary: summary})
}

func (l *look) notice(kind attention.Kind, words string) attention.Notice {
	return attention.Notice{About: "tie " + l.Task, Kind: kind, Title: l.Task + " " + l.task.Title, Text: words, Page: "/tasks/" + l.Task}
}

func (l *look) noteTrouble(tx *store.Tx, trouble error) error {
	if trouble == nil {
		told := l.Troubles >= maxTroubles
		if l.Trouble, l.Troubles = "", 0; told {
			return l.notice("", "").Post(tx, l.Task)
		}
		return nil
	}
	l.Trouble = tx.Mask(hint.Lines(trouble))
	if l.Troubles++; l.Troubles != maxTroubles {
		return nil
	}
	return l.notice(attention.Failure, "Its pull request can't be read: "+l.Trouble).Post(tx, l.Task)
}

// rest stores the tie, with when it is next looked at. What this look has done to the task keeps it due.
func (l *look) rest(tx *store.Tx, pause time.Duration) error {
	var due int64
	// One that is proved and not open yet may wait for another task to land.
	if l.Trouble != "" || l.watching() && (l.Pull.Key != "" || l.lacking != "" || l.task.State.Succeeded() && len(l.task.After) > 0) {
		due = tx.Now.Add(pause).UnixMicro()
	}
	data, err := json.Marshal(l.Tie)
	if err != nil {
		return err
	}
	return tx.Exec(`UPDATE ties SET data = $3, due = CASE WHEN stirs = $4 AND due = $6 THEN $5 ELSE due END, stirs = stirs + 1 WHERE tenant = $1 AND task = $2`,
		l.Task, data, l.stirs, due, l.due)
}

func (l *look) hasHeard(id string) bool { return slices.Contains(l.Pull.Heard, id) }
