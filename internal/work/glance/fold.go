package glance

import (
	"encoding/json"
	"strings"

	"reeve/internal/agent/session"
	"reeve/internal/guard/rules"
	"reeve/internal/platform/store"
	"reeve/internal/platform/text"
	"reeve/internal/work/board"
	"reeve/internal/work/verify"
)

// maxActivity is the length, in bytes, of the longest activity.
const maxActivity = 120

// Fold is the store.Fold that keeps the glances.
func Fold(tx *store.Tx, e store.Event) error {
	f := folding{tx: tx}
	take := f.handler(e.Type)
	if take == nil {
		return nil
	}
	task, err := f.load(e.Stream)
	if err != nil || task == "" {
		return err
	}
	if err := take(e); err != nil {
		return err
	}
	data, err := json.Marshal(f.record)
	if err != nil {
		return err
	}
	return tx.Exec(`INSERT INTO glances (tenant, task, agent, data) VALUES ($1, $2, $3, $4)
		ON CONFLICT (tenant, task) DO UPDATE SET agent = $3, data = $4`, task, f.Agent, data)
}

// A folding is a record that takes in one event.
type folding struct {
	record
	tx *store.Tx
}

// load reads the record of the task that a stream belongs to, and returns its id, if there is one.
func (f *folding) load(stream string) (task string, err error) {
	scan := func(row store.Row) (data []byte, err error) {
		err = row.Scan(&task, &data)
		return data, err
	}
	query := `SELECT s.task, g.data FROM sessions s LEFT JOIN glances g ON g.tenant = $1 AND g.task = s.task WHERE s.tenant = $1 AND s.id = $2`
	if board.IsID(stream) {
		query = `SELECT task, data FROM glances WHERE tenant = $1 AND task = $2`
	}
	data, err := store.Optional(store.One(f.tx.Reader, scan, query, stream))
	if err == nil {
		f.record, err = decode(data)
	}
	return task, err
}

// handler returns what takes in events of a type, or nil if they change no glance.
func (f *folding) handler(eventType string) store.Handler {
	// Some events are large, and say all by their type.
	says := func(activity string) store.Handler {
		return func(store.Event) error { f.does(activity); return nil }
	}
	switch eventType {
	case verify.RunStarted{}.EventType():
		return store.On(f.runStarted)
	case verify.SetupStarted{}.EventType():
		return says("Setting up")
	case session.TurnStarted{}.EventType():
		return says("Working")
	case session.ToolStarted{}.EventType():
		return store.On(func(s session.ToolStarted) { f.does(verb(s) + " " + s.Summary) })
	case session.ToolFinished{}.EventType():
		return says("Thinking")
	case verify.CommandStarted{}.EventType():
		return store.On(func(s verify.CommandStarted) { f.does("Running " + s.Command) })
	case verify.ChecksStarted{}.EventType():
		return store.On(f.checksStarted)
	case verify.CheckFinished{}.EventType():
		return store.On(f.checkFinished)
	case verify.CheckRepeated{}.EventType():
		return store.On(f.checkRepeated)
	case verify.RunEnded{}.EventType():
		return store.On(f.runEnded)
	case board.SentBack{}.EventType():
		// What passed alone has failed on the target.
		return store.On(func(board.SentBack) { f.Checks = Checks{} })
	}
	return nil
}

func (f *folding) does(activity string) {
	f.Activity, f.Since = text.Shorten(strings.TrimSpace(text.Line(text.Head(activity, 4*maxActivity))), maxActivity), f.tx.Now
}

func verb(s session.ToolStarted) string {
	switch {
	case s.Tool == "grep", s.Tool == "glob":
		return "Searching for"
	case s.Tool == "todo":
		return "Planning:"
	case s.Action.Kind == rules.Read:
		return "Reading"
	case s.Action.Kind == rules.Edit:
		return "Editing"
	case s.Action.Kind == rules.Bash:
		return "Running"
	case s.Action.Kind == rules.Net:
		return "Fetching"
	case s.Action.Kind == rules.Mcp:
		return "Calling"
	}
	return "Using " + s.Tool
}

func (f *folding) runStarted(r verify.RunStarted) {
	if f.does("Starting"); !r.Reading {
		f.Agent, f.InFlux = r.Agent, true
	}
}

func (f *folding) checksStarted(c verify.ChecksStarted) {
	if c.Attempt == 0 {
		f.does("Checking the base")
		return
	}
	f.does("Checking")
	if f.measure(c.Tree, c.Work); len(c.Checks) > 0 {
		f.Checks = Checks{Total: len(c.Checks)}
	}
}

func (f *folding) checkFinished(c verify.CheckFinished) {
	if c.Attempt > 0 {
		f.count(c.Passed)
	}
}

func (f *folding) checkRepeated(c verify.CheckRepeated) {
	if c.Passed && f.Checks.Failed > 0 {
		f.Checks.Passed, f.Checks.Failed = f.Checks.Passed+1, f.Checks.Failed-1
	}
}

func (f *folding) runEnded(r verify.RunEnded) {
	if f.does(""); r.Tree == "" {
		return
	}
	if f.measure(r.Tree, r.Work); len(r.Checks) > 0 {
		f.Checks = Checks{Total: len(r.Checks)}
	}
	for _, c := range r.Checks {
		if !c.Stale {
			f.count(c.Passed)
		}
	}
}

func (f *folding) count(passed bool) {
	if passed {
		f.Checks.Passed++
	} else {
		f.Checks.Failed++
	}
}

// measure notes the size of the work. Checks that ran on another tree say nothing of it.
func (f *folding) measure(tree string, w verify.Work) {
	if f.InFlux = false; tree != f.Tree {
		f.Tree, f.Checks = tree, Checks{}
	}
	f.Diff = Diff{Files: w.ChangedFiles}
	for _, c := range w.Changes {
		f.Diff.Added, f.Diff.Deleted = f.Diff.Added+c.Added, f.Diff.Deleted+c.Deleted
	}
}
