// Package automation sets work going by itself: a trigger, a filter and an action.
//
// Each occasion has a key, and a firing is a row that is unique by that key, so whatever
// is delivered, polled or scheduled twice, or by two processes, fires once. A firing
// starts in the transaction that makes its task or posts its message.
package automation

import (
	"cmp"
	"fmt"
	"strings"

	"reeve/internal/agent/session"
	"reeve/internal/platform/text"
)

// A Definition is an automation as a person writes it. Its JSON is a stored format.
type Definition struct {
	Name        string `yaml:"name,omitempty" json:"name"`
	Description string `yaml:"description,omitempty" json:"description,omitempty"`
	// Workspace is the folder that it works in. A repository's own has none.
	Workspace string  `yaml:"workspace,omitempty" json:"workspace,omitempty"`
	On        Trigger `yaml:"on" json:"on"`
	// If has globs for fields of the occasion. Each field must match one of its own.
	If map[string][]string `yaml:"if,omitempty" json:"if,omitempty"`
	Do Action              `yaml:"do" json:"do"`
	// Notify names the channels that hear what its script prints, and of its pausing.
	Notify []string `yaml:"notify,omitempty" json:"notify,omitempty"`
	Policy `yaml:",inline"`
}

// A Trigger has one of its first eight fields, and the rest say more of that.
type Trigger struct {
	Cron    string `yaml:"cron,omitempty" json:"cron,omitempty" value:"EXPR" doc:"fire at these times: five fields, or @daily and the like"`
	Every   string `yaml:"every,omitempty" json:"every,omitempty" value:"TIME" doc:"fire at this interval, such as 30m"`
	At      string `yaml:"at,omitempty" json:"at,omitempty" value:"TIME" doc:"fire once, such as at 2030-01-02 15:04"`
	Webhook string `yaml:"webhook,omitempty" json:"webhook,omitempty" value:"SECRET" doc:"fire at a delivery that is signed with the secret of this name"`
	Forge   string `yaml:"forge,omitempty" json:"forge,omitempty" value:"WHAT" doc:"fire at the workspace's forge: issue, pull_request, comment or ci_failed"`
	Tracker string `yaml:"tracker,omitempty" json:"tracker,omitempty" value:"NAME" doc:"fire at the issues of this tracker"`
	Event   string `yaml:"event,omitempty" json:"event,omitempty" value:"TYPE" doc:"fire at Reeve's own events of this type, such as task.landed"`
	Log     string `yaml:"log,omitempty" json:"log,omitempty" value:"FILE" doc:"fire at the errors that are added to this file"`

	TZ      string `yaml:"tz,omitempty" json:"tz,omitempty" value:"ZONE" doc:"the time zone of cron, at or look, such as Europe/Berlin (default: the server's)"`
	Look    string `yaml:"look,omitempty" json:"look,omitempty" value:"EXPR" doc:"look at the forge or tracker only at the times of this cron expression"`
	Project string `yaml:"project,omitempty" json:"project,omitempty" value:"KEY" doc:"the tracker's project or team"`
	Label   string `yaml:"label,omitempty" json:"label,omitempty" value:"WORD" doc:"only issues or pull requests with this label"`
	Query   string `yaml:"query,omitempty" json:"query,omitempty" value:"TEXT" doc:"only those that this search finds"`
	Mention string `yaml:"mention,omitempty" json:"mention,omitempty" value:"WORD" doc:"what a comment must begin with (default /reeve)"`
	Branch  string `yaml:"branch,omitempty" json:"branch,omitempty" value:"NAME" doc:"the branch of ci_failed (default: the forge's)"`
	Match   string `yaml:"match,omitempty" json:"match,omitempty" value:"REGEXP" doc:"the lines of the log that begin an error"`
}

// What happens at a forge.
const (
	OnIssue    = "issue"
	OnPull     = "pull_request"
	OnComment  = "comment"
	OnCIFailed = "ci_failed"
)

// IsSchedule reports a trigger that goes by the clock.
func (t Trigger) IsSchedule() bool { return t.Cron != "" || t.Every != "" || t.At != "" }

// HasTimes reports one that fires, or looks, at times that are known ahead.
func (t Trigger) HasTimes() bool { return t.IsSchedule() || t.Look != "" }

// IsPolled reports one that is found by looking.
func (t Trigger) IsPolled() bool { return t.Forge != "" || t.Tracker != "" || t.Log != "" }

func (t Trigger) String() string {
	only := func(what, value string) string {
		if value == "" {
			return ""
		}
		return " " + what + " " + value
	}
	switch picked := only("labelled", t.Label) + only("matching", t.Query) + only("at cron", t.Look) + only("in", t.TZ); {
	case t.Cron != "":
		return "cron " + t.Cron + only("in", t.TZ)
	case t.Every != "":
		return "every " + t.Every
	case t.At != "":
		return "at " + t.At + only("in", t.TZ)
	case t.Webhook != "":
		return "a webhook signed with " + t.Webhook
	case t.Forge != "":
		return map[string]string{
			OnIssue: "an issue", OnPull: "a pull request", OnComment: "a comment with " + t.mention(), OnCIFailed: "a CI failure" + only("on", t.Branch),
		}[t.Forge] + picked
	case t.Tracker != "":
		return "an issue of " + t.Project + " in " + t.Tracker + picked
	case t.Event != "":
		return "the event " + t.Event
	case t.Log != "":
		return "an error in " + t.Log
	}
	return "by hand"
}

func (t Trigger) mention() string { return cmp.Or(t.Mention, "/reeve") }

// An Action has one of its fields.
type Action struct {
	Task *Work `yaml:"task,omitempty" json:"task,omitempty"`
	// Plan starts a goal from the saved plan that is its workflow.
	Plan    *Plan    `yaml:"plan,omitempty" json:"plan,omitempty"`
	Message *Message `yaml:"message,omitempty" json:"message,omitempty"`
	// Script is a command, which gets the occasion as JSON on stdin.
	Script string  `yaml:"script,omitempty" json:"script,omitempty"`
	Triage *Triage `yaml:"triage,omitempty" json:"triage,omitempty"`
}

// Work is a task to be made. Its title and description may hold {{field}}.
type Work struct {
	Title       string   `yaml:"title,omitempty" json:"title,omitempty"`
	Description string   `yaml:"description,omitempty" json:"description,omitempty"`
	Workflow    string   `yaml:"workflow,omitempty" json:"workflow,omitempty"`
	Agent       string   `yaml:"agent,omitempty" json:"agent,omitempty"`
	Model       string   `yaml:"model,omitempty" json:"model,omitempty"`
	Mode        string   `yaml:"mode,omitempty" json:"mode,omitempty"`
	Deny        []string `yaml:"deny,omitempty" json:"deny,omitempty"`
	Verify      []string `yaml:"verify,omitempty" json:"verify,omitempty"`
	Criteria    []string `yaml:"criteria,omitempty" json:"criteria,omitempty"`
	Attempts    *int     `yaml:"attempts,omitempty" json:"attempts,omitempty"`
	AllowEmpty  bool     `yaml:"allow_empty,omitempty" json:"allow_empty,omitempty"`
	Base        string   `yaml:"base,omitempty" json:"base,omitempty"`
	Priority    string   `yaml:"priority,omitempty" json:"priority,omitempty"`
	Labels      []string `yaml:"labels,omitempty" json:"labels,omitempty"`
	NoStart     bool     `yaml:"no_start,omitempty" json:"no_start,omitempty"`
	Land        bool     `yaml:"land,omitempty" json:"land,omitempty"`
	PullRequest *bool    `yaml:"pull_request,omitempty" json:"pull_request,omitempty"`
	Merge       bool     `yaml:"merge,omitempty" json:"merge,omitempty"`
}

// A Plan is a goal to be made.
type Plan struct {
	Work   `yaml:",inline"`
	Params map[string]string `yaml:"params,omitempty" json:"params,omitempty"`
	// Approved lets it go ahead unasked. Its workflow's other approvals stay.
	Approved bool `yaml:"approved,omitempty" json:"approved,omitempty"`
}

// A Message is for a session that exists.
type Message struct {
	Session string `yaml:"session" json:"session"`
	Text    string `yaml:"text" json:"text"`
}

// A Triage counts errors, and has each new one looked into.
type Triage struct {
	// Error says which fields are the error, if not the usual ones.
	Error string `yaml:"error,omitempty" json:"error,omitempty"`
	// Tracker and Project say where issues are filed, if not at the workspace's forge.
	Tracker string   `yaml:"tracker,omitempty" json:"tracker,omitempty"`
	Project string   `yaml:"project,omitempty" json:"project,omitempty"`
	Labels  []string `yaml:"labels,omitempty" json:"labels,omitempty"`
	Agent   string   `yaml:"agent,omitempty" json:"agent,omitempty"`
	Model   string   `yaml:"model,omitempty" json:"model,omitempty"`
}

// TriageWorkflow is the one that looks into a failure.
const TriageWorkflow = "triage-failure"

// Work returns the task that the action makes, or nil.
func (a Action) Work() *Work {
	switch {
	case a.Plan != nil:
		return &a.Plan.Work
	case a.Triage != nil:
		return &Work{Workflow: TriageWorkflow, Agent: a.Triage.Agent, Model: a.Triage.Model, PullRequest: new(false)}
	}
	return a.Task
}

func (a Action) String() string {
	switch {
	case a.Task != nil && a.Task.Title == "":
		return strings.TrimSpace("make a task " + a.Task.Workflow)
	case a.Task != nil:
		return "make the task " + text.Line(a.Task.Title)
	case a.Plan != nil:
		return "start the plan " + a.Plan.Workflow
	case a.Message != nil:
		return "message session " + a.Message.Session
	case a.Triage != nil:
		return "triage new errors"
	case a.Script != "":
		return "run " + text.Line(a.Script)
	}
	return ""
}

// A Policy says what becomes of firings that can't start at their time, and what they may cost.
type Policy struct {
	Missed     string  `yaml:"missed,omitempty" json:"missed,omitempty" value:"WORD" doc:"times missed while no server ran: skip, once (the default), or how many to catch up"`
	Overlap    string  `yaml:"overlap,omitempty" json:"overlap,omitempty" value:"WORD" doc:"while the last is under way: skip (a schedule's default), queue, replace or allow"`
	MaxCost    float64 `yaml:"max_cost,omitempty" json:"max_cost,omitempty" value:"USD" doc:"cap on the cost of one firing (default 20)"`
	MaxTurns   int     `yaml:"max_turns,omitempty" json:"max_turns,omitempty" value:"N" doc:"cap on the model calls of each of its runs"`
	Timeout    string  `yaml:"timeout,omitempty" json:"timeout,omitempty" value:"TIME" doc:"cap on the time of each of its runs"`
	DailyRuns  int     `yaml:"daily_runs,omitempty" json:"daily_runs,omitempty" value:"N" doc:"cap on the firings that start in a day (default 100, or for a script 2000)"`
	DailyCost  float64 `yaml:"daily_cost,omitempty" json:"daily_cost,omitempty" value:"USD" doc:"cap on the cost of a day (default 50)"`
	PauseAfter int     `yaml:"pause_after,omitempty" json:"pause_after,omitempty" value:"N" doc:"pause after this many failures in a row (default 3)"`
}

// The choices for Overlap.
const (
	Skip    = "skip"
	Queue   = "queue"
	Replace = "replace"
	Allow   = "allow"
)

// InForce returns the policy with its defaults.
func (d Definition) InForce() Policy {
	p, overlap, runs := d.Policy, Allow, 100
	if d.Do.Script != "" {
		overlap, runs = Queue, 2000
	}
	if d.On.IsSchedule() {
		overlap, p.Missed = Skip, cmp.Or(p.Missed, "once")
	}
	p.Overlap, p.DailyRuns, p.PauseAfter = cmp.Or(p.Overlap, overlap), cmp.Or(p.DailyRuns, runs), cmp.Or(p.PauseAfter, 3)
	p.MaxCost, p.DailyCost = cmp.Or(p.MaxCost, 20), cmp.Or(p.DailyCost, 50)
	return p
}

// Caps words those in force.
func (d Definition) Caps() string {
	p := d.InForce()
	if d.Do.Script != "" {
		return text.Count(p.DailyRuns, "firing") + " a day"
	}
	return fmt.Sprintf("%s a firing; %s and %s a day", session.Dollars(p.MaxCost), session.Dollars(p.DailyCost), text.Count(p.DailyRuns, "firing"))
}
