package config

// Goal says how goals are pursued, and who judges criteria.
type Goal struct {
	// Judges is how many must all accept. They take JudgeModels in turn.
	Judges          int      `yaml:"judges"`
	JudgeModels     []string `yaml:"judge_models"`
	StrategistModel string   `yaml:"strategist_model"`
	// OnRestart is resume or pause: what a server that starts does with goals under way.
	OnRestart string `yaml:"on_restart"`
	// Roles names the agent of each.
	Roles Team[string] `yaml:"roles"`
	// MayStart says how many tasks of each role those of a role may start in one goal, unasked.
	MayStart Team[Team[int]] `yaml:"may_start"`
}

// A Team has a value for each role.
type Team[T any] struct {
	Planner  T `yaml:"planner" json:"planner,omitempty"`
	Worker   T `yaml:"worker" json:"worker,omitempty"`
	Reviewer T `yaml:"reviewer" json:"reviewer,omitempty"`
	Tester   T `yaml:"tester" json:"tester,omitempty"`
}

// The roles.
const (
	Planner  = "planner"
	Worker   = "worker"
	Reviewer = "reviewer"
	Tester   = "tester"
)

// Roles lists them all.
func Roles() []string { return []string{Planner, Worker, Reviewer, Tester} }

// Of returns the place of a role's value, or nil if there is no such role.
func (t *Team[T]) Of(role string) *T {
	return map[string]*T{Planner: &t.Planner, Worker: &t.Worker, Reviewer: &t.Reviewer, Tester: &t.Tester}[role]
}

func usualGoal() Goal {
	return Goal{Judges: 1, OnRestart: "resume", MayStart: Team[Team[int]]{
		Planner: Team[int]{Worker: 48, Reviewer: 12, Tester: 12},
		Worker:  Team[int]{Worker: 4, Reviewer: 2, Tester: 2},
	}}
}
