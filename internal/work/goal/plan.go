// Package goal says what a goal is held to, and how it is split into tasks. It checks
// plans, whoever wrote them, and words them for people and for planners. The board
// carries them out.
package goal

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"reeve/internal/platform/config"
	"reeve/internal/platform/hint"
)

// The bounds of a goal.
const (
	MaxTasks   = 24 // in one plan
	MaxReplans = 3
)

// An Intake is the way that a request is taken.
type Intake string

// The intakes. With none, the planner picks.
const (
	AsTurn Intake = "turn" // a question, which gets an answer and changes nothing
	AsTask Intake = "task" // a change that one agent makes
	AsPlan Intake = "plan" // a project, split into tasks
)

// ParseIntake reads a person's word for one. It returns none for auto.
func ParseIntake(word string) (Intake, error) {
	intake, ok := map[string]Intake{
		"": "", "auto": "", "turn": AsTurn, "question": AsTurn, "task": AsTask, "change": AsTask, "plan": AsPlan, "project": AsPlan,
	}[strings.ToLower(strings.TrimSpace(word))]
	if !ok {
		return "", hint.Invalidf("the intake must be auto, turn, task or plan, not %.40q", word)
	}
	return intake, nil
}

// A Contract is what a goal's result is held to.
type Contract struct {
	Checks   []string `json:"checks,omitempty" yaml:"checks,omitempty" doc:"commands that must pass"`
	Criteria []string `json:"criteria,omitempty" yaml:"criteria,omitempty" doc:"statements that a judge must accept"`
	// MayChange has globs of the tests, and of what runs the checks, that the work may weaken.
	MayChange []string `json:"may_change,omitempty" yaml:"may_change,omitempty"`
}

// Terms lists the checks and then the criteria.
func (c Contract) Terms() []string { return slices.Concat(c.Checks, c.Criteria) }

// With returns the contract with all of another's added.
func (c Contract) With(other Contract) Contract {
	return Contract{distinct(c.Checks, other.Checks), distinct(c.Criteria, other.Criteria), distinct(c.MayChange, other.MayChange)}
}

// Beyond returns what the contract has and another lacks.
func (c Contract) Beyond(other Contract) Contract {
	less := func(all, had []string) []string {
		return slices.DeleteFunc(slices.Clone(all), func(s string) bool { return slices.Contains(had, s) })
	}
	return Contract{less(c.Checks, other.Checks), less(c.Criteria, other.Criteria), less(c.MayChange, other.MayChange)}
}

func distinct(lists ...[]string) (all []string) {
	for _, s := range slices.Concat(lists...) {
		if s = strings.TrimSpace(s); !slices.Contains(all, s) {
			all = append(all, s)
		}
	}
	return all
}

// A Plan is how a goal is to be reached.
type Plan struct {
	Intake   Intake `json:"intake" yaml:"intake" doc:"turn, task or plan"`
	Summary  string `json:"summary,omitempty" yaml:"summary,omitempty"`
	Contract `yaml:",inline"`
	Tasks    []Piece `json:"tasks,omitempty" yaml:"tasks,omitempty"`
}

// A Piece is one task of a plan.
type Piece struct {
	// Key is what the plan's other tasks call it.
	Key         string   `json:"key" yaml:"key"`
	Title       string   `json:"title" yaml:"title"`
	Description string   `json:"description,omitempty" yaml:"description,omitempty"`
	Role        string   `json:"role,omitempty" yaml:"role,omitempty" doc:"worker (the default), tester or reviewer"`
	After       []string `json:"after,omitempty" yaml:"after,omitempty"`
	Checks      []string `json:"checks,omitempty" yaml:"checks,omitempty"`
	Criteria    []string `json:"criteria,omitempty" yaml:"criteria,omitempty"`
	// Covers quotes the goal's checks and criteria that it works towards, beside its own.
	Covers []string `json:"covers,omitempty" yaml:"covers,omitempty"`
	// Output is the JSON Schema of its answer, which the tasks after it are given.
	Output Schema `json:"output,omitempty" yaml:"output,omitempty"`
}

// A Schema is the text of a JSON Schema. In JSON it may also be written as itself.
type Schema string

// UnmarshalJSON implements json.Unmarshaler.
func (s *Schema) UnmarshalJSON(data []byte) error {
	if json.Unmarshal(data, (*string)(s)) != nil {
		*s = Schema(data)
	}
	return nil
}

// Read reads a plan from JSON.
func Read(data []byte) (p Plan, err error) {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&p); err != nil {
		return p, fmt.Errorf("this is no plan: %w", err)
	}
	return p, nil
}

// Commands lists all that the plan would have Reeve run.
func (p Plan) Commands() []string {
	all := p.Checks
	for _, piece := range p.Tasks {
		all = distinct(all, piece.Checks)
	}
	return all
}

// Under returns the plan with another contract. Its tasks cover nothing that this lacks.
func (p Plan) Under(c Contract) Plan {
	p.Contract, p.Tasks = c, slices.Clone(p.Tasks)
	for i, piece := range p.Tasks {
		p.Tasks[i].Covers = slices.DeleteFunc(slices.Clone(piece.Covers), func(s string) bool { return !slices.Contains(c.Terms(), s) })
	}
	return p
}

// Covering returns the plan with all that no task covers left to the last one that changes files.
func (p Plan) Covering() Plan {
	p.Tasks = slices.Clone(p.Tasks)
	for i, piece := range slices.Backward(p.Tasks) {
		if piece.Role != config.Reviewer {
			open := slices.DeleteFunc(p.Terms(), func(term string) bool { return covered([]string{term}, p.Tasks) == nil })
			p.Tasks[i].Covers = distinct(piece.Covers, open)
			break
		}
	}
	return p
}

// Waves groups the tasks of a checked plan so that each waits only on those of earlier waves.
func (p Plan) Waves() (waves [][]Piece) {
	next := map[string]int{}
	for _, piece := range p.Tasks {
		wave := 0
		for _, key := range piece.After {
			wave = max(wave, next[key])
		}
		if next[piece.Key] = wave + 1; wave == len(waves) {
			waves = append(waves, nil)
		}
		waves[wave] = append(waves[wave], piece)
	}
	return waves
}
