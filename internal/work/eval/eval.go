// Package eval measures agents on tasks whose answers are known: the commits of a repository,
// or the instances of a SWE-bench file.
//
// A task counts only if its tests fail before the true change and pass after it. An agent works
// in a repository made for it alone, which ends at the task's base and has none of those tests.
// Its score is Reeve's own run of them, on a clean copy of its work.
package eval

import (
	"encoding/json"
	"maps"
	"slices"

	"reeve/internal/agent/session"
	"reeve/internal/platform/store"
	"reeve/internal/work/study"
	"reeve/internal/work/verify"
)

// The events of an evaluation. Their names and fields are a stored and public format.

// Planned holds all that is needed to carry an evaluation on.
type Planned struct {
	// Root is the person's repository or folder, and Subfolder is where in a checkout the checks run.
	Root      string `json:"root"`
	Subfolder string `json:"subfolder,omitempty"`
	// Head is the newest commit to look at, and Depth how many to look at, if the tasks come from history.
	Head  string `json:"head,omitempty"`
	Depth int    `json:"depth,omitempty"`
	// File is set if they come from a SWE-bench file, and Repos if its repositories are not Root.
	File  string `json:"file,omitempty"`
	Repos string `json:"repos,omitempty"`
	// Count is how many tasks to keep.
	Count int `json:"count"`
	// Checks is empty if nothing is scored, and the agents' patches are all that is wanted.
	Checks   []string  `json:"checks"`
	Protect  []string  `json:"protect,omitempty"`
	Entrants []Entrant `json:"entrants"`
	Parallel int       `json:"parallel"`
	// Hide lists the places that the agents can't read, beside each task's repository.
	Hide []string `json:"hide,omitempty"`
	// Unsealed is set if the agents run with no sandbox, and so could look the answers up.
	Unsealed bool `json:"unsealed,omitempty"`
}

// Verbatim keeps the commands as they were given.
func (Planned) Verbatim() {}

// An Entrant is an agent with a model.
type Entrant struct {
	// Name tells it from the others.
	Name    string          `json:"name"`
	Agent   string          `json:"agent"`
	Model   string          `json:"model,omitempty"`
	Options json.RawMessage `json:"options"`
}

// A Task is a commit or an instance that has been looked at.
type Task struct {
	// N is its place among all of those, from 1.
	N     int    `json:"n"`
	ID    string `json:"id"`
	Title string `json:"title"`
	// Base is the commit that the work starts from, and Tests lists the hidden files.
	Base  string   `json:"base,omitempty"`
	Tests []string `json:"tests,omitempty"`
	// Dropped says why it is not used, with Detail from a command's output.
	Dropped string `json:"dropped,omitempty"`
	Detail  string `json:"detail,omitempty"`
	// Session has the evidence, if any check was run.
	Session string `json:"session,omitempty"`
}

// Sifted says whether a task is kept.
type Sifted struct{ Task }

// Sifting is the intent to run a task's tests before and after its true change.
type Sifting struct {
	Task    string `json:"task"`
	Session string `json:"session"`
}

// Attempting is the intent to have an entrant try a task.
type Attempting struct {
	Task    string `json:"task"`
	Entrant string `json:"entrant"`
	Session string `json:"session"`
}

// Voided says that an attempt could not start, and is to be made again.
type Voided struct {
	Attempting
	Reason string `json:"reason"`
}

// An Attempt is one entrant's try at one task.
type Attempt struct {
	Attempting
	// Scored is unset while it is under way.
	Scored   bool `json:"scored"`
	Verified bool `json:"verified"`
	// Reason says why not, with Detail from a command's output.
	Reason string `json:"reason,omitempty"`
	Detail string `json:"detail,omitempty"`
	// Outcome is that of the agent's own run, which has no checks.
	Outcome      session.Outcome   `json:"outcome,omitempty"`
	Checks       []verify.Evidence `json:"checks,omitempty"`
	ChangedFiles int               `json:"changed_files"`
	Usage        session.Usage     `json:"usage"`
	DurationMS   int64             `json:"duration_ms"`
}

// Scored is the result of an attempt.
type Scored struct{ Attempt }

func (Planned) EventType() string    { return "eval.planned" }
func (Sifting) EventType() string    { return "eval.sifting" }
func (Sifted) EventType() string     { return "eval.sifted" }
func (Attempting) EventType() string { return "eval.attempting" }
func (Voided) EventType() string     { return "eval.voided" }
func (Scored) EventType() string     { return "eval.scored" }

// An Evaluation is a digest of one stream.
type Evaluation struct {
	study.Standing
	Plan Planned `json:"plan"`
	// Scores has one for each entrant, over the tasks that all of them have finished.
	Scores   []Score   `json:"scores"`
	Tasks    []Task    `json:"tasks"`
	Dropped  []Task    `json:"dropped"`
	Attempts []Attempt `json:"attempts"`

	// voids counts, for each entrant at each task, the attempts that could not start.
	voids map[[2]string]int
}

func (a Attempting) key() [2]string { return [2]string{a.Task, a.Entrant} }

// Read returns an evaluation as it stands.
func Read(r store.Reader, id string) (e Evaluation, err error) {
	e.voids = map[[2]string]int{}
	attempts := Grid{}
	tasks := map[int]Task{}
	e.Standing, err = study.Read(r, id, store.Each(
		store.On(func(p Planned) { e.Plan = p }),
		store.On(func(s Sifted) { tasks[s.N] = s.Task }),
		store.On(func(a Attempting) { attempts[a.key()] = Attempt{Attempting: a, Usage: session.NoUsage()} }),
		store.On(func(v Voided) { delete(attempts, v.key()); e.voids[v.key()]++ }),
		store.On(func(s Scored) { attempts[s.key()] = s.Attempt }),
	))
	for _, n := range slices.Sorted(maps.Keys(tasks)) {
		if tasks[n].Dropped != "" {
			e.Dropped = append(e.Dropped, tasks[n])
			continue
		}
		e.Tasks = append(e.Tasks, tasks[n])
		for _, entrant := range e.Plan.Entrants {
			if a := attempts.At(tasks[n].ID, entrant.Name); a.Session != "" {
				e.Attempts = append(e.Attempts, a)
			}
		}
	}
	e.Scores = e.scores()
	return e, err
}

// A Grid has the attempts that have begun.
type Grid map[[2]string]Attempt

// Grid returns the evaluation's.
func (e Evaluation) Grid() Grid {
	grid := Grid{}
	for _, a := range e.Attempts {
		grid[a.key()] = a
	}
	return grid
}

// At returns an entrant's attempt at a task, which is zero if it has not begun.
func (g Grid) At(task, entrant string) Attempt { return g[[2]string{task, entrant}] }

// IsScored reports whether the attempts are put to any test.
func (p Planned) IsScored() bool { return len(p.Checks) > 0 }
