// Package workflow describes the steps that a task moves through, and what each
// does. The built-in workflows are files in the format that users write. Every workflow
// that it hands out has been checked: each move leads somewhere, and each action can be done.
package workflow

import (
	"slices"
	"strings"

	"reeve/internal/work/goal"
)

// DefaultMaxMoves bounds the loops of a workflow that sets no bound of its own.
const DefaultMaxMoves = 25

// A Workflow is the columns of a board.
type Workflow struct {
	Name        string `json:"name" yaml:"name"`
	Description string `json:"description,omitempty" yaml:"description,omitempty"`
	// Agent works where neither the step nor the task names one.
	Agent string `json:"agent,omitempty" yaml:"agent,omitempty"`
	// MaxMoves is how many moves a task may make by itself, with no person acting between.
	MaxMoves int `json:"max_moves,omitempty" yaml:"max_moves,omitempty"`
	// Plan makes it a template: a goal starts from that, with the values of Params put in.
	Params goal.Params `json:"params,omitempty" yaml:"params,omitempty"`
	Plan   *goal.Plan  `json:"plan,omitempty" yaml:"plan,omitempty"`
	Steps  []Step      `json:"steps" yaml:"steps"`
}

// A Step is one column.
type Step struct {
	Name string `json:"name" yaml:"name"`
	// Start marks the step that new tasks are put in, if that is not the first.
	Start bool `json:"start,omitempty" yaml:"start,omitempty"`
	// Prompt is what StartAgent says. Placeholder stands for the task's own words.
	Prompt string `json:"prompt,omitempty" yaml:"prompt,omitempty"`
	Agent  string `json:"agent,omitempty" yaml:"agent,omitempty"`
	// Mode can only narrow the task's.
	Mode string `json:"mode,omitempty" yaml:"mode,omitempty"`
	// Verify lists checks that hold in this step, beside the task's.
	Verify []string `json:"verify,omitempty" yaml:"verify,omitempty"`
	Proof  Proof    `json:"proof,omitempty" yaml:"proof,omitempty"`
	// WIP is how many tasks the step holds at once. Zero is no bound.
	WIP int `json:"wip,omitempty" yaml:"wip,omitempty"`
	// PullFrom names the step whose tasks come here once they are at rest.
	PullFrom    string   `json:"pull_from,omitempty" yaml:"pull_from,omitempty"`
	AutoArchive Duration `json:"auto_archive,omitempty" yaml:"auto_archive,omitempty"`
	// Signal has a turn count as complete only once the agent says that the step is.
	Signal bool `json:"signal,omitempty" yaml:"signal,omitempty"`

	OnEnter             []Action `json:"on_enter,omitempty" yaml:"on_enter,omitempty"`
	OnTurnStart         []Action `json:"on_turn_start,omitempty" yaml:"on_turn_start,omitempty"`
	OnTurnComplete      []Action `json:"on_turn_complete,omitempty" yaml:"on_turn_complete,omitempty"`
	OnExit              []Action `json:"on_exit,omitempty" yaml:"on_exit,omitempty"`
	OnChildrenCompleted []Action `json:"on_children_completed,omitempty" yaml:"on_children_completed,omitempty"`
	OnLanded            []Action `json:"on_landed,omitempty" yaml:"on_landed,omitempty"`
}

// Placeholder stands for the task's title and description in a prompt.
const Placeholder = "{{task}}"

// A Proof says what a step's turns must show.
type Proof string

// The proofs. With none named, a step in plan mode takes None, and any other Green.
const (
	Green    Proof = "green"     // the checks pass
	None     Proof = "none"      // only the step's own checks count
	Red      Proof = "red"       // there is a new test, and it fails
	RedGreen Proof = "red_green" // the checks pass, and the new tests fail without the change
)

func proofs() []Proof { return []Proof{Green, None, Red, RedGreen} }

// Wants returns the step's proof.
func (s Step) Wants() Proof {
	switch {
	case s.Proof != "":
		return s.Proof
	case s.Mode == "plan":
		return None
	}
	return Green
}

// An Action is one thing that a step does. In a file it is its kind alone, or
// "kind: argument".
type Action struct {
	Kind Kind   `json:"kind" yaml:"-"`
	Arg  string `json:"arg,omitempty" yaml:"-"`
}

// A Kind of action.
type Kind string

// The kinds.
const (
	StartAgent   Kind = "start_agent"   // with the step's prompt, or else the argument
	FreshContext Kind = "fresh_context" // the next turn is in a new session
	Run          Kind = "run"           // the argument, in the task's checkout
	Verify       Kind = "verify"        // the files as they are
	Approval     Kind = "approval"      // by a person, who is asked the argument
	Move         Kind = "move"          // to Next, Previous or a step's name; nothing after it is done
	Land         Kind = "land"
	TakePlan     Kind = "take_plan" // a goal's planner's answer, to the step that its intake leads to
	RunPlan      Kind = "run_plan"  // its tasks, until their work is on the goal's branch
)

func kinds() []Kind {
	return []Kind{StartAgent, FreshContext, Run, Verify, Approval, Move, Land, TakePlan, RunPlan}
}

// The steps that a move can name by their place.
const (
	Next     = "next"
	Previous = "previous"
)

// Step returns the step with a name, in any letter case.
func (w Workflow) Step(name string) (Step, bool) { return w.Destination("", name) }

// Has reports whether there is a step with a name, in any letter case.
func (w Workflow) Has(name string) bool { return w.index(name) >= 0 }

// Destination returns the step that a move from one leads to.
func (w Workflow) Destination(from, to string) (Step, bool) {
	i := w.index(to)
	if here := w.index(from); i < 0 && here >= 0 && strings.EqualFold(to, Next) {
		i = here + 1
	} else if i < 0 && strings.EqualFold(to, Previous) {
		i = here - 1
	}
	if i < 0 || i >= len(w.Steps) {
		return Step{}, false
	}
	return w.Steps[i], true
}

func (w Workflow) index(name string) int {
	return slices.IndexFunc(w.Steps, func(s Step) bool { return strings.EqualFold(s.Name, strings.TrimSpace(name)) })
}

// First returns the step that new tasks are put in.
func (w Workflow) First() Step {
	return w.Steps[max(slices.IndexFunc(w.Steps, func(s Step) bool { return s.Start }), 0)]
}

// Puller returns the first step that pulls from one.
func (w Workflow) Puller(from string) (Step, bool) {
	if i := slices.IndexFunc(w.Steps, func(s Step) bool { return strings.EqualFold(s.PullFrom, from) }); i >= 0 {
		return w.Steps[i], true
	}
	return Step{}, false
}

// Names lists the steps, in order.
func (w Workflow) Names() (names []string) {
	for _, s := range w.Steps {
		names = append(names, s.Name)
	}
	return names
}

// A Trigger is a moment in a step, by its key in a file, and what is done then.
type Trigger struct {
	Name    string
	Actions []Action
}

// Triggers lists all of a step's.
func (s Step) Triggers() []Trigger {
	return []Trigger{
		{"on_enter", s.OnEnter}, {"on_turn_start", s.OnTurnStart}, {"on_turn_complete", s.OnTurnComplete},
		{"on_exit", s.OnExit}, {"on_children_completed", s.OnChildrenCompleted}, {"on_landed", s.OnLanded},
	}
}

// Does reports whether the step has an action of a kind.
func (s Step) Does(kind Kind) bool {
	return slices.ContainsFunc(s.Triggers(), func(t Trigger) bool {
		return slices.ContainsFunc(t.Actions, func(a Action) bool { return a.Kind == kind })
	})
}

// Does reports whether any step has an action of a kind.
func (w Workflow) Does(kind Kind) bool {
	return slices.ContainsFunc(w.Steps, func(s Step) bool { return s.Does(kind) })
}

// OnlyReads reports whether a task can change nothing in it, and so has nothing for the workspace's checks to prove.
func (w Workflow) OnlyReads() bool {
	return !slices.ContainsFunc(w.Steps, func(s Step) bool { return s.Mode != "plan" || s.Does(Verify) || s.Does(Run) || s.Does(Land) })
}

// Commands returns those that the step's actions run.
func (s Step) Commands() (commands []string) {
	for _, t := range s.Triggers() {
		for _, a := range t.Actions {
			if a.Kind == Run {
				commands = append(commands, a.Arg)
			}
		}
	}
	return commands
}
