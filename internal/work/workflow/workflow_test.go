package workflow_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"reeve/internal/platform/hint"
	"reeve/internal/work/workflow"
)

func read(source string) (workflow.File, error) {
	return workflow.Read("f.yaml", source, []string{"claude"})
}

func builtins(t testing.TB) (sources []string) {
	paths, _ := filepath.Glob("builtin/*.yaml")
	for _, path := range paths {
		data, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		sources = append(sources, string(data))
	}
	return sources
}

func TestTheBuiltInWorkflowsDrawNoWarning(t *testing.T) {
	for _, source := range builtins(t) {
		if f, err := read(source); err != nil || len(f.Warnings) > 0 {
			t.Errorf("%.30q: %v %v", source, err, f.Warnings)
		}
	}
}

func TestMistakesNameTheirLinesAndTheFix(t *testing.T) {
	for step, want := range map[string]string{
		"{name: a}":                                    `f.yaml:3: the step on line 2 is also named "a"`,
		"{name: Next}":                                 "can't be named Next",
		"{wip: 1}":                                     "has no name",
		"{name: B, wpi: 1}":                            `Did you mean "wip"`,
		"{name: B, wip: -1}":                           "at least 0",
		"{name: B, start: true}":                       "only one step",
		"{name: B, mode: plna}":                        `Did you mean "plan"`,
		"{name: B, proof: blue}":                       "unknown proof",
		"{name: B, mode: plan, proof: red}":            "plan mode writes none",
		"{name: B, auto_archive: 7}":                   "has no unit",
		"{name: B, verify: ! grep x}":                  "as a tag",
		"{name: B, pull_from: Z}":                      `unknown step "Z"`,
		"{name: B, pull_from: B}":                      "pull from each other: B ← B",
		"{name: B, on_enter: start_agnet}":             `Did you mean "start_agent"`,
		"{name: B, on_enter: run}":                     "run needs an argument",
		"{name: B, on_enter: {land: now}}":             "takes no argument",
		"{name: B, on_enter: {run: x, move: A}}":       "must hold one key",
		"{name: B, on_enter: {move: next}}":            "B has no next step",
		"{name: B, on_enter: [move: A, land]}":         "follows a move",
		"{name: B, on_exit: land}":                     "can't be done in on_exit",
		"{name: B, on_turn_start: verify}":             "can't be done in on_turn_start",
		"{name: B, on_landed: approval}":               "can't be done in on_landed",
		"{name: B, pull_from: A, on_enter: {move: A}}": "go round A → B → A with no agent",
	} {
		_, err := read("steps:\n- {name: A, start: true}\n- " + step)
		if !hint.IsInvalid(err) || !strings.HasPrefix(err.Error(), "f.yaml:") || !strings.Contains(err.Error()+hint.Of(err), want) {
			t.Errorf("%s: got %v (%s), want %s", step, err, hint.Of(err), want)
		}
	}
}

func TestALoopWithNoBoundOfItsOwnDrawsAWarning(t *testing.T) {
	const loop = "STEPS:\n- {Name: A, On_Enter: Start_Agent, on_turn_complete: [%s MOVE: a]}\n"
	for source, warnings := range map[string]int{
		strings.Replace(loop, "%s", "", 1):                    1,
		strings.Replace(loop, "%s", "", 1) + "max_moves: 6\n": 0,
		strings.Replace(loop, "%s", "approval,", 1):           0,
	} {
		if f, err := read(source); err != nil || len(f.Warnings) != warnings {
			t.Errorf("%s: %v %v", source, err, f.Warnings)
		}
	}
}

const kandev = `version: 1
type: kandev_workflow
workflows:
  - name: Kanban
    prompt: Be brief.
    agent_profile: {agent_name: Claude Code, model: big}
    steps:
      - name: Check
        position: 5
        allow_manual_move: true
        auto_archive_after_hours: 48
        agent_profile: {agent_name: Stranger}
        events:
          on_enter: [{type: run_code_review}]
          on_turn_start: [{type: move_to_previous}]
          on_turn_complete: [{type: move_to_next}]
          on_heartbeat: [{type: queue_run}]
      - {name: Inbox, position: 0, color: grey, is_start_step: true, events: {}}
      - name: Think
        position: 2
        prompt: "{{task_prompt}} Use save_kandev, then step_complete_kandev."
        wip_limit: 2
        pull_from_step_position: 0
        auto_advance_requires_signal: true
        cancel_triggers_turn_complete: true
        events:
          on_enter: [{type: auto_start_agent}, {type: enable_plan_mode}, {type: reset_agent_context}]
          on_turn_complete: [{type: move_to_step, config: {step_position: 5, requires_approval: true}}]
          on_exit: [{type: disable_plan_mode}]
`

func TestKandevsFilesCarryOverOrSayWhatDoesNot(t *testing.T) {
	got, err := read(kandev)
	want, errWant := read(`
name: kandev-kanban
agent: claude
steps:
  - {name: Inbox, start: true}
  - name: Think
    prompt: "Be brief.\n\n{{task}} Use save_kandev, then task_finish."
    mode: plan
    wip: 2
    pull_from: Inbox
    signal: true
    on_enter: [fresh_context, start_agent]
    on_turn_complete: [approval, move: Check]
  - {name: Check, auto_archive: 2d, on_turn_start: {move: previous}}`)
	if diff := cmp.Diff(want.Workflows, got.Workflows); err != nil || errWant != nil || diff != "" {
		t.Fatal(err, errWant, diff)
	}
	left := []string{
		":6: model of the agent", ":18: color", ":25: cancel_triggers_turn_complete", "save_kandev", "the agent Stranger",
		":14: run_code_review in Check", "move_to_next in Check", "on_heartbeat in Check",
	}
	for i, what := range left {
		if len(got.Warnings) != len(left) || !strings.Contains(got.Warnings[i], what) {
			t.Fatalf("no word of %s in %q", what, got.Warnings)
		}
	}
	if _, err := read(strings.Replace(kandev, "step_position: 5", "step_position: 4", 1)); err == nil || !strings.Contains(err.Error(), "f.yaml:28:") {
		t.Errorf("a move to nowhere gave %v", err)
	}
}

// Whatever is accepted is written as a file that means the same.
func FuzzRead(f *testing.F) {
	for _, source := range append(builtins(f), kandev) {
		f.Add(source)
	}
	f.Fuzz(func(t *testing.T, source string) {
		file, err := read(source)
		if err != nil {
			if !hint.IsInvalid(err) {
				t.Fatal(err)
			}
			return
		}
		for _, w := range file.Workflows {
			data, errWrite := w.YAML()
			again, err := read(string(data))
			if diff := cmp.Diff([]workflow.Workflow{w}, again.Workflows, cmpopts.EquateEmpty()); errWrite != nil || err != nil || diff != "" {
				t.Fatal(errWrite, err, diff)
			}
		}
	})
}
