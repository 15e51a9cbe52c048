package optimize

import (
	"cmp"
	"context"
	"path"
	"path/filepath"
	"reflect"
	"slices"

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
