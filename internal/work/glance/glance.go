// Package glance keeps what a task's card shows of its work: who is doing what, how
// the checks stand, and how large the change is.
//
// It is folded from the events as they happen, so that reading it takes no git and
// no ledger, however long the task has run.
package glance

import (
	"cmp"
	"encoding/json"
	"time"

	"reeve/internal/platform/store"
	"reeve/internal/work/board"
	"reeve/internal/work/workflow"
)

// A Glance is a task's work in brief.
type Glance struct {
	// Agent is the one that last worked on it, or else the one that is to.
	Agent string `json:"agent"`
	// Activity says what is being done, such as "Editing parse.go". It is empty at rest.
	Activity string    `json:"activity,omitempty"`
	Since    time.Time `json:"since,omitzero"`
	Checks   Checks    `json:"checks"`
	Diff     Diff      `json:"diff"`
	// BlockedBy lists the tasks that it waits on, and that have not succeeded.
	BlockedBy []string `json:"blocked_by,omitempty"`
	// Ask is the oldest open ask of the task or its agents.
	Ask string `json:"ask,omitempty"`
}

// Checks counts those of the latest attempt. The rest of Total have not run on its files.
type Checks struct {
	Passed int `json:"passed"`
	Failed int `json:"failed"`
	Total  int `json:"total"`
}

// A Diff is the size of the work when it was last checked or delivered.
type Diff struct {
	Files   int `json:"files"`
	Added   int `json:"added"`
	Deleted int `json:"deleted"`
}

// A record is the part of a Glance that is stored.
type record struct {
	Glance
	// Tree is what Checks and Diff are of.
	Tree string `json:"tree,omitempty"`
	// InFlux is set from when a run may change the files until they are measured again.
	InFlux bool `json:"in_flux,omitempty"`
}

func decode(data []byte) (r record, err error) {
	if len(data) > 0 {
		err = json.Unmarshal(data, &r)
	}
	return r, err
}

// Of returns a task's Glance.
func Of(r store.Reader, t board.Task) (Glance, error) {
	var rec record
	var errs [4]error
	if t.Started {
		var data []byte
		data, errs[0] = store.Optional(store.One(r, store.Column[[]byte], `SELECT data FROM glances WHERE tenant = $1 AND task = $2`, t.ID))
		rec, errs[1] = decode(data)
	}
	g := rec.Glance
	// A landing that is refused for the last time stops the task before any event says so.
	if t.Head().Kind == board.Absorb {
		g.Checks = Checks{}
	}
	// A failure is worth showing while it is mended, but a pass only for the files that passed.
	if g.Checks.Failed == 0 && (rec.InFlux || awaitsChecks(t)) {
		g.Checks = Checks{}
	}
	g.Agent, g.Checks.Total = cmp.Or(g.Agent, t.NextAgent()), max(g.Checks.Total, len(t.Verify))
	switch {
	case t.Reason == board.IsLanding:
		g.Activity, g.Since = "Landing", t.Updated
	case t.State != board.Running:
		g.Activity, g.Since = "", time.Time{}
	case g.Activity == "":
		g.Activity, g.Since = "Starting", t.Updated
	}
	g.BlockedBy, errs[2] = t.Unmet(r)
	if g.Ask = t.Ask; g.Ask == "" && (t.State == board.Waiting || t.State == board.Running) {
		g.Ask, errs[3] = store.Optional(store.One(r, store.Column[string], `SELECT id FROM asks WHERE tenant = $1 AND decision = ''
			AND session IN (SELECT id FROM sessions WHERE tenant = $1 AND task = $2 AND task <> '') ORDER BY created, id LIMIT 1`, t.ID))
	}
	return g, cmp.Or(errs[:]...)
}

// awaitsChecks reports a task whose checks are to run again, as its files or the checks have changed.
func awaitsChecks(t board.Task) bool {
	head := t.Head()
	return head.Kind == workflow.Verify || head.Judging && t.State != board.Running
}
