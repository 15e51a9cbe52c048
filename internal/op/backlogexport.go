package op

import (
	"cmp"
	"context"
	"io"
	"strings"

	"reeve/internal/guard/access"
	"reeve/internal/work/backlog"
	"reeve/internal/work/board"
)

// ExportTasksInput picks a format.
type ExportTasksInput struct {
	Format    string `json:"format,omitempty" value:"FORMAT" doc:"json (the default), yaml, csv or markdown"`
	Workspace string `json:"workspace,omitempty" value:"ID" doc:"only those of this workspace"`
}

// An exportedTask also spells its repositories as a new task takes them.
type exportedTask struct {
	TaskDetail
	Base string   `json:"base,omitempty"`
	From string   `json:"from,omitempty"`
	Repo []string `json:"repo,omitempty"`
}

// ExportTasks writes the whole board out, as a file that ImportTasks reads.
func ExportTasks() Op[ExportTasksInput, Document] {
	return define((*Node).exportTasks, Spec{
		Name: "task export", Summary: "Write every task out as JSON, YAML, CSV or Markdown", Route: "GET /v1/tasks/export", Scope: access.Read,
	})
}

func (n *Node) exportTasks(ctx context.Context, in ExportTasksInput) (Document, error) {
	r := n.Store.Read(ctx)
	format, errFormat := backlog.ParseFormat(cmp.Or(in.Format, string(backlog.JSON)))
	id, err := workspaceID(r, in.Workspace)
	return Document{format.MediaType(), func(to io.Writer) error {
		w := backlog.NewWriter(to, format, fileTerms())
		write := func(t board.Task) error {
			d, err := n.showTask(ctx, TaskID{t.ID})
			if err := cmp.Or(err, ctx.Err()); err != nil {
				return err
			}
			return w.Write(exported(d))
		}
		for _, archived := range []bool{false, true} {
			if err := board.Each(r, board.Filter{Workspace: id, Archived: archived}, write); err != nil {
				return err
			}
		}
		return w.Close()
	}}, cmp.Or(errFormat, err)
}

func exported(d TaskDetail) exportedTask {
	// In a file, ask is a list of rules. Asks still has the approval.
	d.Ask = ""
	t, first := exportedTask{TaskDetail: d}, d.Repositories[0]
	if d.Shares != "" {
		return t
	}
	if t.Base, t.From = first.Base, first.From; len(d.Repositories) > 1 {
		for _, o := range d.Repositories {
			t.Repo = append(t.Repo, strings.TrimSuffix(cmp.Or(o.URL, o.Path)+"#"+o.Base, "#"))
		}
	}
	return t
}
