package optimize

import (
	"cmp"
	"context"
	"path"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"reeve/internal/platform/config"
	"reeve/internal/platform/text"
	"reeve/internal/work/study"
	"reeve/internal/work/workflow"
)

// The files that are laid in the folder where the commands run. None of them reaches a branch that stays.
const (
	workflowFile = "reeve-workflow.yaml"
	taskFile     = "reeve-task.md"
	answerFile   = "reeve-answer.md"
)

// A Shelf holds an optimisation's patches, and each version of its workflow that was kept.
type Shelf struct{ study.Shelf }

// KeepWorkflow keeps the workflow's file as a round has it.
func (s Shelf) KeepWorkflow(round int, file []byte) error { return s.Put("workflows", round, file) }

// Workflow returns that.
func (s Shelf) Workflow(round int) ([]byte, error) { return s.Get("workflows", round) }

func (w *work) path(name string) string { return path.Join(filepath.ToSlash(w.o.Plan.Subfolder), name) }

// layWorkflow returns a commit that adds the workflow's file to the base, for agents to edit.
func (w *work) layWorkflow(ctx context.Context) (string, error) {
	file, err := Shelf{w.Shelf()}.Workflow(Baseline)
	if err != nil {
		return "", err
	}
	tree, err := w.objects.WithFile(ctx, w.o.Plan.Base, w.path(workflowFile), string(file))
	if err != nil {
		return "", err
	}
	return w.commit(ctx, tree, "The workflow "+w.o.Plan.Workflow, w.o.Plan.Base)
}

// workflowIn returns the workflow of a tree, and its file.
func (w *work) workflowIn(ctx context.Context, tree string) (workflow.Workflow, string, error) {
	file, found, err := w.objects.ReadFile(ctx, tree, w.path(workflowFile), config.MaxFileSize)
	if err != nil || !found {
		return workflow.Workflow{}, "", cmp.Or(err, faultf("the workflow's file is gone, or too large"))
	}
	read, err := workflow.Read(w.o.Plan.Workflow+".yaml", text.Decode([]byte(file)), nil)
	if err != nil || len(read.Workflows) != 1 {
		return workflow.Workflow{}, "", faultf("the workflow can't be read: %.300v", err)
	}
	return read.Workflows[0], file, nil
}

func (w *work) shelveWorkflow(ctx context.Context, round int, tree string) error {
	_, file, err := w.workflowIn(ctx, tree)
	if err != nil {
		return err
	}
	return Shelf{w.Shelf()}.KeepWorkflow(round, []byte(file))
}

// vetWorkflow returns a fault unless the prompts are all that differs. An agent must not drop a check or an approval for a better figure.
func (w *work) vetWorkflow(ctx context.Context, base, tree string) error {
	was, _, errWas := w.workflowIn(ctx, base)
	is, _, err := w.workflowIn(ctx, tree)
	switch err = cmp.Or(errWas, err); {
	case err != nil:
		return err
	case reflect.DeepEqual(was, is):
		return faultf("no prompt was changed")
	case !reflect.DeepEqual(unprompted(was), unprompted(is)):
		return faultf("it changed more of the workflow than its prompts")
	}
	return nil
}

func unprompted(w workflow.Workflow) workflow.Workflow {
	w.Steps = slices.Clone(w.Steps)
	for i := range w.Steps {
		s := &w.Steps[i]
		s.Prompt = ""
		for _, actions := range []*[]workflow.Action{&s.OnEnter, &s.OnTurnStart, &s.OnTurnComplete, &s.OnExit, &s.OnChildrenCompleted, &s.OnLanded} {
			*actions = slices.Clone(*actions)
			for j, a := range *actions {
				if a.Kind == workflow.StartAgent {
					(*actions)[j].Arg = ""
				}
			}
		}
	}
	return w
}

// A Cue is one turn of an agent's on the way through a workflow.
type Cue struct {
	Step   workflow.Step
	Prompt string
	// Fresh is set if it opens a session.
	Fresh bool
}

// Cues lists the turns of a task on which all goes well and every approval is given. It enters no step twice.
func Cues(w workflow.Workflow) (all []Cue) {
	seen, fresh := map[string]bool{}, true
	for step, more := w.First(), true; more && !seen[step.Name]; {
		seen[step.Name] = true
		actions, turned, to := step.OnEnter, false, ""
		for i := 0; i < len(actions) && to == ""; i++ {
			switch a := actions[i]; a.Kind {
			case workflow.StartAgent:
				if all, fresh = append(all, Cue{step, cmp.Or(a.Arg, step.Prompt), fresh}), false; !turned {
					actions, turned = slices.Concat(actions, step.OnTurnComplete), true
				}
			case workflow.FreshContext:
				fresh = true
			case workflow.Move:
				to = a.Arg
			default:
			}
		}
		fresh = fresh || slices.Contains(step.OnExit, workflow.Action{Kind: workflow.FreshContext})
		if to == "" {
			step, more = w.Puller(step.Name)
		} else {
			step, more = w.Destination(step.Name, to)
		}
	}
	return all
}

// words returns what the agent is told.
func (c Cue) words(task string) string {
	switch {
	case strings.Contains(c.Prompt, workflow.Placeholder):
		return strings.ReplaceAll(c.Prompt, workflow.Placeholder, task)
	case c.Fresh:
		return task + "\n\n" + c.Prompt
	}
	return cmp.Or(c.Prompt, "Go on with the task.")
}
