package verify

import (
	"encoding/json"
	"time"

	"reeve/internal/agent/session"
	"reeve/internal/platform/git"
	"reeve/internal/work/checkout"
)

// The events of a run. Their names and fields are a stored and public format.

// RunStarted holds all that is needed to carry a run on after a crash.
type RunStarted struct {
	// Run counts from 1 in a session. A run that is resumed keeps its number.
	Run int `json:"run"`
	// Title is the subject of the run's commit, and Prompted is set if a prompt
	// came with this start.
	Title    string `json:"title"`
	Prompted bool   `json:"prompted"`
	// Served is set if the run is a worker's to carry on, and no command's.
	Served bool `json:"served,omitempty"`

	// Options is what the person chose for the run, before settings filled the
	// gaps. Only the operation that starts runs reads it.
	Options json.RawMessage `json:"options"`

	// Successor is the agent that takes over if this one's quota or attempts are spent.
	Agent     string `json:"agent"`
	Successor string `json:"successor,omitempty"`

	Model string       `json:"model"`
	Mode  string       `json:"mode"`
	Caps  session.Caps `json:"caps"`
	// Sandbox is the level that commands run at, and Notes is what the person
	// should know of what is weaker or ignored.
	Sandbox string   `json:"sandbox"`
	Notes   []string `json:"notes,omitempty"`

	Checks         []string `json:"checks,omitempty"`
	CheckTimeoutMS int64    `json:"check_timeout_ms"`
	Attempts       int      `json:"attempts"`
	AllowEmpty     bool     `json:"allow_empty,omitempty"`

	Checkout       checkout.Plan `json:"checkout"`
	Copy           []string      `json:"copy,omitempty"`
	Setup          string        `json:"setup,omitempty"`
	SetupTimeoutMS int64         `json:"setup_timeout_ms,omitempty"`
}

// Verbatim keeps the run's commands as they were given.
func (RunStarted) Verbatim() {}

// SetupStarted is the intent to run the set-up command.
type SetupStarted struct {
	Command string `json:"command"`
}

// SetupFinished is what came of the set-up command.
type SetupFinished struct {
	Evidence
}

// CheckoutReady says that a private checkout is made, and what it lacks.
type CheckoutReady struct {
	checkout.Prepared
}

// FilesFound is the tree of a person's own files as a run goes on. What changed
// since the last one ended is not the agent's work.
type FilesFound struct {
	Tree string `json:"tree"`
}

// ChecksStarted opens a round of checks on one tree.
type ChecksStarted struct {
	// Attempt is 0 for the baseline, which is taken before the work.
	Attempt int      `json:"attempt"`
	Tree    string   `json:"tree"`
	Checks  []string `json:"checks,omitempty"`
	Work
}

// CheckFinished is the evidence of one check.
type CheckFinished struct {
	Attempt int `json:"attempt"`
	Evidence
}

// ChecksEnded closes a round.
type ChecksEnded struct {
	Attempt int `json:"attempt"`
	// Complete is set if every check ran.
	Complete bool `json:"complete"`
	// LeftTree is the tree as the checks left it.
	LeftTree string `json:"left_tree"`
}

// RunEnded is the result of a run.
type RunEnded struct {
	// Run is 0 for one that could not even start.
	Run     int             `json:"run"`
	Outcome session.Outcome `json:"outcome"`
	Reason  string          `json:"reason,omitempty"`
	// Hint says what to do about a failure.
	Hint string `json:"hint,omitempty"`
	// ResumeAt is when the provider's quota resets, if that stopped the run.
	ResumeAt time.Time `json:"resume_at,omitzero"`
	// Answer is the agent's last word, which is a claim and no more.
	Answer string        `json:"answer"`
	Branch string        `json:"branch"`
	Commit string        `json:"commit,omitempty"`
	Usage  session.Usage `json:"usage"`
	// Checks is the latest attempt's evidence.
	Checks   []Result `json:"checks"`
	Attempts int      `json:"attempts"`
	Work
	Caveats
	DurationMS int64 `json:"duration_ms"`
}

// Caveats name the files for which a verified result may promise too much.
type Caveats struct {
	// Unseen are in the tree, but a rule hid them from the checks.
	Unseen []string `json:"unseen,omitempty"`
	// Uncommitted were edited by the agent's file tools and seen by the checks,
	// but are not on the branch: ignored, copied in, or made by set-up.
	Uncommitted []string `json:"uncommitted,omitempty"`
}

// Work is what the agent has changed.
type Work struct {
	// Changes lists the first maxChanges of the ChangedFiles.
	Changes      []git.Change `json:"changes,omitempty"`
	ChangedFiles int          `json:"changed_files,omitempty"`
}

func (RunStarted) EventType() string    { return "run.started" }
func (SetupStarted) EventType() string  { return "setup.started" }
func (SetupFinished) EventType() string { return "setup.finished" }
func (CheckoutReady) EventType() string { return "checkout.ready" }
func (FilesFound) EventType() string    { return "files.found" }
func (ChecksStarted) EventType() string { return "checks.started" }
func (CheckFinished) EventType() string { return "check.finished" }
func (ChecksEnded) EventType() string   { return "checks.ended" }
func (RunEnded) EventType() string      { return "run.ended" }
