package verify

import (
	"encoding/json"
	"time"

	"reeve/internal/agent/session"
	"reeve/internal/platform/git"
	"reeve/internal/work/audit"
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
	// ClockFrom, if set, is when its time cap began to count, in place of the time that the run itself has worked.
	ClockFrom time.Time `json:"clock_from,omitzero"`
	// Sandbox is the level that commands run at, and Notes is what the person
	// should know of what is weaker or ignored.
	Sandbox string   `json:"sandbox"`
	Notes   []string `json:"notes,omitempty"`

	Checks         []string `json:"checks,omitempty"`
	CheckTimeoutMS int64    `json:"check_timeout_ms"`
	Attempts       int      `json:"attempts"`
	AllowEmpty     bool     `json:"allow_empty,omitempty"`

	// Criteria are decided once the checks pass, by a judge with each of the models in Judges.
	Criteria []string `json:"criteria,omitempty"`
	Judges   []string `json:"judges,omitempty"`
	// OutputSchema is the JSON Schema that the agent's answer must fit.
	OutputSchema string `json:"output_schema,omitempty"`
	// Strict turns down work that weakens its checks, unless a glob of MayChange has the file.
	Strict    bool     `json:"strict,omitempty"`
	MayChange []string `json:"may_change,omitempty"`
	// Persist changes course at a failure that comes twice, first by the model Strategist, if set.
	Persist    bool   `json:"persist,omitempty"`
	Strategist string `json:"strategist,omitempty"`

	// Task is set for a task's run. Its work is measured against the checkout's
	// base, whatever earlier runs and sessions did.
	Task string `json:"task,omitempty"`
	// Later lists checks that the work must pass to land. The audit guards what they run.
	Later []string `json:"later,omitempty"`
	// Protect lists globs of what is put back as the base has it, before any check.
	Protect []string `json:"protect,omitempty"`
	// RedGreen requires new tests that fail without the rest of the work.
	RedGreen bool `json:"red_green,omitempty"`
	// WantRed asks for a failing test alone. Such a run completes, and is never verified.
	WantRed bool `json:"want_red,omitempty"`
	// TestsFrom is a tree whose tests the audit guards, beside the base's.
	TestsFrom string `json:"tests_from,omitempty"`
	// Claimed has the files judged as they are, as the first attempt.
	Claimed bool `json:"claimed,omitempty"`
	// Reading marks a reviewer's run, which judges nothing and delivers nothing.
	Reading bool `json:"reading,omitempty"`

	Checkout       checkout.Plan `json:"checkout"`
	Copy           []string      `json:"copy,omitempty"`
	Setup          string        `json:"setup,omitempty"`
	SetupTimeoutMS int64         `json:"setup_timeout_ms,omitempty"`
	Cleanup        string        `json:"cleanup,omitempty"`
}

// Verbatim keeps the run's commands as they were given.
func (RunStarted) Verbatim() {}

// Proves reports whether the run has anything to hold the work to.
func (r RunStarted) Proves() bool { return len(r.Checks)+len(r.Criteria) > 0 }

// SetupStarted is the intent to run the set-up command.
type SetupStarted struct {
	Command string `json:"command"`
}

// SetupFinished is what came of the set-up command. On a clean copy it names the tree.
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

// CheckRepeated is the second try of a check that failed. If it passed, it counts.
type CheckRepeated struct {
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
	// Objection fails the attempt, whatever the checks said.
	Objection *Objection `json:"objection,omitempty"`
}

// An Objection is a reason to turn an attempt down, and what more the agent is told.
type Objection struct {
	Reason string `json:"reason"`
	Detail string `json:"detail,omitempty"`
}

// Restored says that protected paths are put back. Tree has them as they were left.
type Restored struct {
	Paths []string `json:"paths"`
	Tree  string   `json:"tree"`
}

// ExamStarted opens checks that are no attempt's, such as those before a landing.
type ExamStarted struct {
	Purpose string   `json:"purpose"`
	Tree    string   `json:"tree"`
	Checks  []string `json:"checks,omitempty"`
}

// ExamChecked is the evidence of one of those. A check that is tried again has two.
type ExamChecked struct {
	Purpose string `json:"purpose"`
	Evidence
}

// CommandStarted is the intent to run a command of the person's in the checkout.
type CommandStarted struct {
	Command string `json:"command"`
}

// CommandFinished is what came of it.
type CommandFinished struct {
	Evidence
}

// RunEnded is the result of a run.
type RunEnded struct {
	// Run is 0 for one that could not even start.
	Run     int             `json:"run"`
	Outcome session.Outcome `json:"outcome"`
	Reason  string          `json:"reason,omitempty"`
	// Hint says what to do about a failure.
	Hint string `json:"hint,omitempty"`
	// BadUsage says that it failed for what was asked of it, before the agent did anything.
	BadUsage bool `json:"bad_usage,omitempty"`
	// ResumeAt is when the provider's quota resets, if that stopped the run.
	ResumeAt time.Time `json:"resume_at,omitzero"`
	// Answer is the agent's last word, which is a claim and no more.
	Answer string `json:"answer"`
	Branch string `json:"branch"`
	Commit string `json:"commit,omitempty"`
	// Tree is what a private checkout delivered.
	Tree  string        `json:"tree,omitempty"`
	Usage session.Usage `json:"usage"`
	// Checks is the latest attempt's evidence.
	Checks   []Result `json:"checks"`
	Attempts int      `json:"attempts"`
	// Judgements are models' opinions of the criteria. There are none unless the checks passed.
	Judgements []Judgement `json:"judgements,omitempty"`
	// Output is the answer as a value, if it was to fit a schema.
	Output json.RawMessage `json:"output,omitempty"`
	// Tried lists the attempts that were turned down, if the run was to persist.
	Tried []Try `json:"tried,omitempty"`
	Work
	Caveats
	DurationMS int64 `json:"duration_ms"`
}

// Caveats are what a person should know before they rely on a result.
type Caveats struct {
	// Unseen are in the tree, but a rule hid them from the checks.
	Unseen []string `json:"unseen,omitempty"`
	// Flags are what the audit of a branch found. They leave the outcome alone.
	Flags []audit.Flag `json:"flags,omitempty"`
	// LetPass has the keys of those that are in paths which a person said may change.
	LetPass []string `json:"let_pass,omitempty"`
	// Restored are the edits to protected paths, which the branch lacks.
	Restored []Restored `json:"restored,omitempty"`
	// Lingering is what git still has of settings that the sandbox undid in the person's own files.
	Lingering *Lingering `json:"lingering,omitempty"`
}

// Work is what the agent has changed.
type Work struct {
	// Changes lists the first maxChanges of the ChangedFiles.
	Changes      []git.Change `json:"changes,omitempty"`
	ChangedFiles int          `json:"changed_files,omitempty"`
}

func (RunStarted) EventType() string      { return "run.started" }
func (SetupStarted) EventType() string    { return "setup.started" }
func (SetupFinished) EventType() string   { return "setup.finished" }
func (CheckoutReady) EventType() string   { return "checkout.ready" }
func (FilesFound) EventType() string      { return "files.found" }
func (ChecksStarted) EventType() string   { return "checks.started" }
func (CheckFinished) EventType() string   { return "check.finished" }
func (CheckRepeated) EventType() string   { return "check.repeated" }
func (Restored) EventType() string        { return "files.restored" }
func (ExamStarted) EventType() string     { return "exam.started" }
func (ExamChecked) EventType() string     { return "exam.checked" }
func (CommandStarted) EventType() string  { return "command.started" }
func (CommandFinished) EventType() string { return "command.finished" }
func (ChecksEnded) EventType() string     { return "checks.ended" }
func (RunEnded) EventType() string        { return "run.ended" }
