package op

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"

	"reeve/internal/agent/roster"
	"reeve/internal/guard/access"
	"reeve/internal/platform/config"
	"reeve/internal/platform/hint"
	"reeve/internal/platform/store"
	"reeve/internal/platform/text"
	"reeve/internal/work/workflow"
)

func workflowOps() []Operation {
	return []Operation{ListWorkflows(), ShowWorkflow(), ValidateWorkflow(), ImportWorkflow(), ExportWorkflow(), DeleteWorkflow()}
}

// workflow returns the workflow that a name stands for in a workspace.
func (n *Node) workflow(ctx context.Context, w site, name string) (workflow.Workflow, error) {
	d, err := workflow.Find(n.Store.Read(ctx), w.settings, name)
	return d.Workflow, err
}

// WorkflowsInput says whose workflows count.
type WorkflowsInput struct {
	Within
	Paging
}

// ListWorkflows lists the workflows of every layer, by name.
func ListWorkflows() Op[WorkflowsInput, Page[workflow.Definition]] {
	return define((*Node).listWorkflows, Spec{
		Name: "workflow list", Summary: "List the workflows that a task can take", Route: "GET /v1/workflows", Scope: access.Read,
	})
}

func (n *Node) listWorkflows(ctx context.Context, in WorkflowsInput) (p Page[workflow.Definition], err error) {
	settings, err := n.settingsWithin(ctx, in.Within)
	if err != nil {
		return p, err
	}
	all, err := workflow.List(n.Store.Read(ctx), settings)
	if err != nil {
		return p, err
	}
	for _, d := range workflow.FromFiles(settings.Offer.Workflows) {
		if !slices.ContainsFunc(all, func(listed workflow.Definition) bool { return listed.Name == d.Name }) {
			d.Problem = "not trusted; see: reeve trust --show"
			all = append(all, d)
		}
	}
	return pageOf(in.Paging, all, func(d workflow.Definition) string { return d.Name })
}

// WorkflowName names one workflow.
type WorkflowName struct {
	Name string `json:"name" arg:"NAME" doc:"the workflow's name"`
}

// ShowWorkflowInput names a workflow, and where to look for it.
type ShowWorkflowInput struct {
	WorkflowName
	Revision int64 `json:"revision,omitempty" value:"N" doc:"a saved one as it was at this revision, even if it has been deleted"`
	Within
}

// ShowWorkflow describes the workflow that a name stands for.
func ShowWorkflow() Op[ShowWorkflowInput, workflow.Definition] {
	return define((*Node).showWorkflow, Spec{
		Name: "workflow show", Summary: "Show a workflow's steps, and what each does", Route: "GET /v1/workflows/{name}", Scope: access.Read,
	})
}

func (n *Node) showWorkflow(ctx context.Context, in ShowWorkflowInput) (workflow.Definition, error) {
	if in.Revision != 0 {
		return workflow.AtRevision(n.Store.Read(ctx), in.Name, in.Revision)
	}
	settings, err := n.settingsWithin(ctx, in.Within)
	if err != nil {
		return workflow.Definition{}, err
	}
	return workflow.Find(n.Store.Read(ctx), settings, in.Name)
}

// ExportWorkflow writes a workflow as a file that ImportWorkflow reads.
func ExportWorkflow() Op[ShowWorkflowInput, Document] {
	export := func(n *Node, ctx context.Context, in ShowWorkflowInput) (Document, error) {
		d, errShow := n.showWorkflow(ctx, in)
		data, err := d.YAML()
		return Document{"application/yaml", func(w io.Writer) error {
			_, err := w.Write(data)
			return err
		}}, cmp.Or(errShow, err)
	}
	return define(export, Spec{Name: "workflow export", Summary: "Write a workflow out as YAML", Route: "GET /v1/workflows/{name}/export", Scope: access.Read})
}

// WorkflowFileInput is a file of workflows.
type WorkflowFileInput struct {
	Content io.Reader `json:"content" audit:"-" doc:"YAML in Reeve's format or Kandev's, of at most 256 KiB"`
	File    string    `json:"file,omitempty" cli:"-" doc:"the file's name, for messages and for a workflow that has none"`
	Within
}

// ValidateWorkflow reads a file, and saves nothing.
func ValidateWorkflow() Op[WorkflowFileInput, workflow.File] {
	validate := func(n *Node, ctx context.Context, in WorkflowFileInput) (workflow.File, error) {
		unaudited(ctx)
		return n.readWorkflows(ctx, in)
	}
	return define(validate, Spec{
		Name: "workflow validate", Summary: "Find the mistakes in a workflow file", Route: "POST /v1/workflows/validate", Scope: access.Run,
	})
}

func (n *Node) readWorkflows(ctx context.Context, in WorkflowFileInput) (f workflow.File, err error) {
	name := cmp.Or(text.Line(in.File), "stdin")
	data, err := io.ReadAll(io.LimitReader(in.Content, config.MaxFileSize+1))
	if err != nil {
		return f, hint.Invalidf("%s can't be read: %w", name, err)
	} else if len(data) > config.MaxFileSize {
		return f, hint.TooLarge.Refusef("%s is larger than the limit of %d KiB", name, config.MaxFileSize>>10)
	}
	settings, err := n.settingsWithin(ctx, in.Within)
	if err != nil {
		return f, err
	}
	r := n.Store.Read(ctx)
	agents, errAgents := roster.List(r, settings, false, "", MaxPage)
	var names []string
	for _, a := range agents {
		names = append(names, a.Name)
	}
	if f, err = workflow.Read(name, text.Decode(data), names); err != nil {
		return workflow.File{}, err
	}
	// An agent may be another workspace's, or be defined later.
	for _, w := range f.Workflows {
		for _, s := range append([]workflow.Step{{Name: w.Name, Agent: w.Agent}}, w.Steps...) {
			if _, err := roster.Resolve(r, settings, s.Agent); err != nil {
				f.Warnings = append(f.Warnings, fmt.Sprintf("%s: %s: %v", name, s.Name, err))
			}
		}
	}
	return f, errAgents
}

// ImportWorkflowInput is a file of workflows to save.
type ImportWorkflowInput struct {
	WorkflowFileInput
	New bool `json:"new,omitempty" doc:"refuse a name that a workflow has already"`
	Edited
}

// SavedWorkflows are those of one file.
type SavedWorkflows struct {
	Items    []workflow.Definition `json:"items"`
	Warnings []string              `json:"warnings"`
}

// ImportWorkflow saves a file's workflows for every workspace. Tasks keep the one they began with.
func ImportWorkflow() Op[ImportWorkflowInput, SavedWorkflows] {
	return define((*Node).importWorkflows, Spec{
		Name: "workflow import", Summary: "Save the workflows of a file, Reeve's or Kandev's", Route: "POST /v1/workflows/import", Scope: access.Admin,
	})
}

func (n *Node) importWorkflows(ctx context.Context, in ImportWorkflowInput) (SavedWorkflows, error) {
	f, err := n.readWorkflows(ctx, in.WorkflowFileInput)
	if err != nil {
		return SavedWorkflows{}, err
	}
	out := SavedWorkflows{Warnings: f.Warnings}
	for _, w := range f.Workflows {
		had, err := n.showWorkflow(ctx, ShowWorkflowInput{WorkflowName: WorkflowName{w.Name}, Within: in.Within})
		if in.New && had.Name != "" {
			return SavedWorkflows{}, hint.With(hint.Conflict.Refusef("there is a workflow %s already", w.Name), "Give this one another name.")
		}
		if err == nil && had.Source != workflow.Saved {
			out.Warnings = append(out.Warnings, fmt.Sprintf("%s hides the %s workflow of that name, in every workspace", w.Name, had.Source))
		}
	}
	err = n.write(ctx, func(tx *store.Tx) error {
		out.Items = nil
		for _, w := range f.Workflows {
			d, err := workflow.Save(tx, w, f, in.Revision)
			if out.Items = append(out.Items, d); err != nil {
				return err
			}
			made(ctx, d.Name)
		}
		return nil
	})
	return out, err
}

// DeleteWorkflowInput names a saved workflow.
type DeleteWorkflowInput struct {
	WorkflowName
	Edited
}

// DeleteWorkflow keeps new tasks from taking a saved workflow, and returns it as it was.
func DeleteWorkflow() Op[DeleteWorkflowInput, workflow.Definition] {
	remove := func(n *Node, ctx context.Context, in DeleteWorkflowInput) (d workflow.Definition, err error) {
		err = n.write(ctx, func(tx *store.Tx) (err error) {
			d, err = workflow.Delete(tx, in.Name, in.Revision)
			return err
		})
		return d, err
	}
	return define(remove, Spec{
		Name: "workflow delete", Summary: "Delete a saved workflow; its tasks keep it", Route: "DELETE /v1/workflows/{name}", Scope: access.Admin,
	})
}
