package op

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"reeve/internal/guard/access"
	"reeve/internal/platform/hint"
	"reeve/internal/platform/store"
	"reeve/internal/platform/text"
	"reeve/internal/work/backlog"
	"reeve/internal/work/board"
	"reeve/internal/work/worker"
	"reeve/internal/work/workspace"
)

func backlogOps() []Operation { return []Operation{ImportTasks(), ExportTasks()} }

// ImportTasksInput is a backlog file. Its terms hold for every task that gives none of its own.
type ImportTasksInput struct {
	Content io.Reader `json:"content" audit:"-" doc:"a Markdown checklist, YAML, JSON or CSV, of at most 32 MiB"`
	Name    string    `json:"name,omitempty" cli:"-" doc:"the file's name, for its format and for messages"`
	Format  string    `json:"format,omitempty" value:"FORMAT" doc:"markdown, yaml, json or csv (default: by the file's name, else its content)"`
	DryRun  bool      `json:"dry_run,omitempty" doc:"show what would be added, and add nothing"`
	Again   bool      `json:"again,omitempty" doc:"add the tasks that have no id even if they were imported before"`
	Trust   bool      `json:"trust,omitempty" doc:"let the file loosen the mode, allow more, raise caps, and choose repositories, a base URL and landing"`
	TaskTerms
}

// An ImportedTask is a task that a file names.
type ImportedTask struct {
	Task
	Line int `json:"line"`
	// New is unset for one that was on the board already, and is left as it was.
	New bool `json:"new"`
}

// Imported is what came of a backlog file.
type Imported struct {
	Items []ImportedTask `json:"items"`
	// Skipped counts the file's tasks that have ended.
	Skipped int `json:"skipped"`
	// Commands are those that the new tasks will run, each once.
	Commands []TaskCommand `json:"commands"`
	Notes    []string      `json:"notes"`
	DryRun   bool          `json:"dry_run,omitempty"`
	Attended
}

// A TaskCommand is a command that tasks will run.
type TaskCommand struct {
	Role    string `json:"role" doc:"check, agent or set-up"`
	Command string `json:"command"`
}

// ImportTasks puts a file's tasks on the board: all of them, or none.
func ImportTasks() Op[ImportTasksInput, Imported] {
	return define((*Node).importTasks, Spec{
		Name: "task import", Summary: "Put the tasks of a Markdown checklist, YAML, JSON or CSV on the board", Route: "POST /v1/tasks/import", Scope: access.Run,
	})
}

// An intake is an import under way.
type intake struct {
	drafter
	backlog.Backlog
	in ImportTasksInput
	// workspaceID is that of the command's terms, or "" if it has no task yet.
	workspaceID string
	// tasks holds a draft for each open entry, or the task once it is on the board.
	tasks    map[*backlog.Entry]*taken
	mistakes hint.Mistakes
	notes    []string
	// bases are the branches that the file, and not the command, has new tasks land on.
	bases []string
}

type taken struct {
	board.Task
	// terms are what its subtasks start from.
	terms TaskTerms
	isNew bool
}

// errDryRun takes a transaction back.
var errDryRun = errors.New("a dry run")

func (n *Node) importTasks(ctx context.Context, in ImportTasksInput) (out Imported, err error) {
	x := &intake{drafter: drafter{Node: n}, in: in, tasks: map[*backlog.Entry]*taken{}}
	if err := x.read(ctx); err != nil {
		return out, err
	}
	if err := x.draftAll(ctx); err != nil {
		return out, err
	}
	drafted := *x
	err = n.write(ctx, func(tx *store.Tx) error {
		// Adding a task changes it, so each try starts from the drafts.
		x.tasks, x.mistakes = maps.Clone(drafted.tasks), drafted.mistakes
		for e, t := range x.tasks {
			x.tasks[e] = new(*t)
		}
		if err := x.addAll(tx); err != nil || !in.DryRun {
			return cmp.Or(err, worker.Stir(tx))
		}
		return errDryRun
	})
	if err != nil && !errors.Is(err, errDryRun) {
		return out, err
	}
	return x.report(ctx)
}

func (x *intake) read(ctx context.Context) error {
	_, errPriority := board.ParsePriority(cmp.Or(x.in.Priority, string(board.Normal)))
	if err := cmp.Or(errPriority, x.in.check()); err != nil {
		return err
	}
	_, origins, err := x.locate(ctx, x.in.TaskTerms, board.Task{})
	if err != nil {
		return err
	}
	r := x.Store.Read(ctx)
	w, errWorkspace := workspace.At(r, origins[0].Path)
	x.workspaceID = w.ID
	x.Backlog, err = backlog.Read(backlog.Source{
		Name: x.in.Name, Format: x.in.Format, Content: x.in.Content, Terms: fileTerms(),
		OnBoard: func(name string) string { return x.onBoard(r, name).ID },
	})
	x.mistakes.File = x.File
	return cmp.Or(errWorkspace, err)
}

// onBoard finds a task by its id, its external id, or the title that it was imported by.
// A bare number is no id here: in a file it more likely means an item or a tracker's issue.
func (x *intake) onBoard(r store.Reader, name string) (t board.Task) {
	if board.IsID(strings.ToLower(name)) {
		t, _ = board.Find(r, name)
	}
	for _, id := range []string{name, strings.TrimPrefix(name, "#"), backlog.TitleID(name)} {
		if t.ID == "" {
			t, _ = board.ByExternalID(r, x.workspaceID, id)
		}
	}
	return t
}

// earlier returns the task that an entry was exported from or imported as, if there is one.
func (x *intake) earlier(r store.Reader, e *backlog.Entry) (board.Task, error) {
	if i := slices.IndexFunc(e.IDs, board.IsID); i >= 0 {
		if t, err := board.Find(r, e.IDs[i]); err == nil && t.Title == e.Title && t.Workspace == cmp.Or(e.Workspace, x.workspaceID) {
			return t, nil
		}
	}
	if x.in.Again && len(e.IDs) == 0 {
		e.ExternalID = ""
	}
	return board.ByExternalID(r, x.workspaceID, e.ExternalID)
}

// addAll adds the tasks in the file's order, and then links those that wait on later ones.
func (x *intake) addAll(tx *store.Tx) (err error) {
	unlinked := map[*backlog.Entry]bool{}
	for _, e := range x.ParentsFirst() {
		t := x.tasks[e]
		if t == nil || !t.isNew {
			continue
		}
		if parent := x.tasks[x.parentOf(e)]; parent != nil {
			if t.Parent = parent.ID; t.Shares != "" {
				t.Shares = parent.Owner()
			}
		}
		unlinked[e] = slices.ContainsFunc(e.After, func(l backlog.Link) bool {
			needed := x.tasks[l.Entry]
			return needed != nil && (needed.ID == draftID || unlinked[l.Entry])
		})
		if !unlinked[e] {
			t.After = x.after(e)
		}
		t.Task, t.isNew, err = addDrafted(tx, t.Task)
		for i := 0; i < len(e.Comments) && t.isNew && err == nil; i++ {
			err = tx.Append(t.ID, board.Comment{Text: e.Comments[i], By: t.By})
		}
		if err != nil {
			return x.placed(e, err)
		}
	}
	for _, e := range x.AwaitedFirst() {
		if t := x.tasks[e]; unlinked[e] && t.isNew {
			if t.Task, err = board.Change(tx, t.ID, func(t *board.Task) error { return t.SetAfter(tx, x.after(e)) }); err != nil {
				return x.placed(e, err)
			}
		}
	}
	return nil
}

func (x *intake) placed(e *backlog.Entry, err error) error {
	if !hint.IsInvalid(err) {
		return err
	}
	x.mistakes.At(e.Line, err)
	return x.mistakes.Err()
}

// after returns the ids of what an entry waits for. What has ended is not waited for.
func (x *intake) after(e *backlog.Entry) (ids []string) {
	for _, l := range e.After {
		if needed := x.tasks[l.Entry]; needed != nil {
			ids = append(ids, needed.ID)
		} else if l.Entry == nil {
			ids = append(ids, l.Task)
		}
	}
	return ids
}

// parentOf returns the nearest entry above e that has not ended, or nil.
func (*intake) parentOf(e *backlog.Entry) *backlog.Entry {
	for e.Parent != nil && e.Parent.Entry != nil {
		if e = e.Parent.Entry; e.Standing == backlog.Open {
			return e
		}
	}
	return nil
}

// maxNotes bounds what an import remarks on.
const maxNotes = 20

func (x *intake) note(e *backlog.Entry, format string, args ...any) {
	if len(x.notes) < maxNotes {
		x.notes = append(x.notes, fmt.Sprintf("%s:%d: ", x.File, e.Line)+fmt.Sprintf(format, args...))
	}
}

func (x *intake) report(ctx context.Context) (out Imported, err error) {
	out = Imported{Items: []ImportedTask{}, Notes: x.notes, DryRun: x.in.DryRun}
	if len(x.PassedOver) > 0 {
		out.Notes = append(out.Notes, "Passed over: "+strings.Join(x.PassedOver, ", "))
	}
	for _, base := range x.bases {
		out.Notes = append(out.Notes, "The file sets a base, to start from and land on: "+base)
	}
	listed := map[TaskCommand]bool{}
	for _, e := range x.Entries {
		t := x.tasks[e]
		if t == nil {
			out.Skipped++
			continue
		}
		described, _, err := x.describeTask(ctx, t.Task)
		if err != nil {
			return out, err
		}
		out.Items = append(out.Items, ImportedTask{described, e.Line, t.isNew})
		for _, c := range commandsOf(t.Task) {
			if t.isNew && !listed[c] {
				listed[c], out.Commands = true, append(out.Commands, c)
			}
		}
	}
	out.Attended, err = x.attended(ctx)
	return out, err
}

func commandsOf(t board.Task) (commands []TaskCommand) {
	o, _ := optionsOf(t) // They were just encoded.
	for _, agent := range append([]string{o.Agent}, o.FallbackAgents...) {
		if strings.Contains(agent, ":") {
			commands = append(commands, TaskCommand{"agent", agent})
		}
	}
	if o.Setup != "" {
		commands = append(commands, TaskCommand{"set-up", o.Setup})
	}
	for _, check := range o.Verify {
		commands = append(commands, TaskCommand{"check", check})
	}
	return commands
}

func quoted(title string) string { return fmt.Sprintf("%q", text.Shorten(title, 60)) }
