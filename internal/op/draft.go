package op

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"reeve/internal/agent/session"
	"reeve/internal/guard/access"
	"reeve/internal/platform/config"
	"reeve/internal/platform/hint"
	"reeve/internal/platform/store"
	"reeve/internal/platform/text"
	"reeve/internal/work/board"
	"reeve/internal/work/checkout"
	"reeve/internal/work/workflow"
	"reeve/internal/work/workspace"
)

// The limits of a task's input.
const (
	MaxLabels       = 20
	MaxRepositories = 8
)

// TaskTerms are the parts of a new task that many can have in common.
type TaskTerms struct {
	Workspace string   `json:"workspace,omitempty" value:"ID" doc:"the workspace to work in"`
	Dir       string   `json:"dir,omitempty" cli:"dir" doc:"a folder to work in, if no workspace is named"`
	Repo      []string `json:"repo,omitempty" value:"PATH|URL[#BRANCH]" doc:"work on this repository or folder instead, from this base branch; repeatable"`
	Base      string   `json:"base,omitempty" value:"BRANCH" doc:"the branch to start from and land on (default: the one that is checked out)"`
	From      string   `json:"from,omitempty" value:"BRANCH" doc:"go on from this branch, which exists"`
	Workflow  string   `json:"workflow,omitempty" value:"NAME" doc:"the steps that it goes through (default kanban, or for a goal: goal)"`
	Priority  string   `json:"priority,omitempty" value:"WORD" doc:"urgent, high, normal (the default) or low"`
	Labels    []string `json:"labels,omitempty" flag:"label" value:"WORD" doc:"a label; repeatable"`
	NoStart   bool     `json:"no_start,omitempty" doc:"leave it alone until it is started or moved"`
	Land      bool     `json:"land,omitempty" doc:"land it as soon as it is proved"`
	Options

	// upstream is the remote-tracking branch that stands in for Base, if any.
	upstream string
	// fork is set if From is a stranger's.
	fork bool
}

// A TaskDraft is all that a new task can be given.
type TaskDraft struct {
	Title       string       `json:"title" arg:"TITLE" doc:"what to do, in a line"`
	Description string       `json:"description,omitempty" audit:"-" value:"TEXT" doc:"the rest of what the agent is told"`
	After       []string     `json:"after,omitempty" value:"ID" doc:"a task that must be proved first; repeatable"`
	Parent      string       `json:"parent,omitempty" value:"ID" doc:"the task that this is a subtask of, and inherits from"`
	Share       bool         `json:"share,omitempty" doc:"work in the parent's checkout, and on its branch"`
	ExternalID  string       `json:"external_id,omitempty" value:"ID" doc:"its id elsewhere; a repeat in the workspace returns the same task"`
	Role        string       `json:"role,omitempty" cli:"-" doc:"for an agent in a goal: worker (the default), tester, reviewer or planner"`
	Attachments []Attachment `json:"attachments,omitempty" cli:"-" doc:"files that go with it"`
	TaskTerms
}

// A drafter turns drafts into tasks, and finds every mistake before anything is
// recorded. Drafts with the same terms cost one look at the repository.
type drafter struct {
	*Node
	// forGoal is set if the task is to be one.
	forGoal bool
	settled map[string]board.Task
	located map[checkout.Origin]checkout.Origin
	looks   map[string]*launch
	flows   map[[2]string]workflow.Workflow
}

// remembered returns what a map has for a key, or else finds it and keeps it there.
func remembered[K comparable, V any](m *map[K]V, key K, find func() (V, error)) (V, error) {
	if v, ok := (*m)[key]; ok {
		return v, nil
	}
	v, err := find()
	if *m == nil {
		*m = map[K]V{}
	}
	if err == nil {
		(*m)[key] = v
	}
	return v, err
}

// lookAt returns a launch that has a folder's settings and secrets, which it reads once.
func (d *drafter) lookAt(ctx context.Context, dir string) (*launch, error) {
	seen, err := remembered(&d.looks, dir, func() (*launch, error) {
		l := &launch{Node: d.Node, session: session.Session{ID: store.NewID(), Dir: dir}}
		return l, l.look(ctx)
	})
	return &launch{Node: d.Node, session: seen.session, ws: seen.ws, keys: seen.keys}, err
}

func (d *drafter) flow(ctx context.Context, w site, name string) (workflow.Workflow, error) {
	return remembered(&d.flows, [2]string{w.root, name}, func() (workflow.Workflow, error) { return d.workflow(ctx, w, name) })
}

// draft returns the task that add is to store. The parent is zero for a task with none.
func (d *drafter) draft(ctx context.Context, in TaskDraft, parent board.Task) (t board.Task, err error) {
	key, err := json.Marshal([]any{in.TaskTerms, parent.Options, parent.Dir, parent.Repositories, parent.Verify, parent.Labels, parent.Priority, parent.Workflow})
	if err != nil {
		return t, err
	}
	if t, err = remembered(&d.settled, string(key), func() (board.Task, error) { return d.settle(ctx, in.TaskTerms, parent) }); err != nil {
		return t, err
	}
	if t.Title, t.Description, err = taskWords(in.Title, in.Description); err != nil {
		return t, err
	}
	if t.ExternalID, err = oneLine("external id", in.ExternalID); err != nil {
		return t, err
	}
	if in.Land {
		if err := access.From(ctx).Need(access.Approve); err != nil {
			return t, fmt.Errorf("to land is for a person to choose: %w", err)
		}
		t.Wish = &board.Wish{}
	}
	if t.Parent, t.After, t.By = parent.ID, splitCommas(in.After), access.From(ctx).Name; in.Share {
		if parent.Title == "" || len(in.Repo) > 0 || in.Base != "" || in.From != "" {
			return t, hint.Invalidf("--share needs --parent, and takes that task's repositories")
		}
		t.Shares, t.Wish = parent.Owner(), nil
	}
	t.Attachments, err = d.attach(ctx, in.Attachments)
	return t, err
}

// taskWords takes a title that is too long for one as the start of the description.
func taskWords(title, description string) (_, _ string, err error) {
	title, description = strings.TrimSpace(title), strings.TrimSpace(strings.ReplaceAll(description, "\r\n", "\n"))
	if len(title)+len(description) > MaxPrompt {
		return "", "", hint.With(hint.TooLarge.Refusef("the task's text is longer than %d MiB", MaxPrompt>>20), "Attach it as a file.")
	}
	if len(title) > MaxName || strings.Contains(title, "\n") {
		title, description = session.Title(title), strings.TrimSpace(title+"\n\n"+description)
	}
	if title = strings.TrimSpace(text.Line(title)); title == "" {
		return "", "", hint.With(hint.Invalidf("the title is empty"), `Say what to do: reeve task add "Fix the date parser"`)
	}
	return title, description, nil
}

func splitCommas(given []string) (words []string) {
	for word := range strings.SplitSeq(strings.Join(given, ","), ",") {
		if word = strings.TrimSpace(text.Line(word)); word != "" && !slices.Contains(words, word) {
			words = append(words, word)
		}
	}
	return words
}

func checkLabels(given []string) ([]string, error) {
	labels := splitCommas(given)
	if len(labels) > MaxLabels || slices.ContainsFunc(labels, func(l string) bool { return len(l) > MaxName }) {
		return nil, hint.Invalidf("a task takes at most %d labels, of at most %d bytes each", MaxLabels, MaxName)
	}
	return labels, nil
}

// settle lays the terms over the parent's, and those over the workspace's settings.
func (d *drafter) settle(ctx context.Context, in TaskTerms, parent board.Task) (t board.Task, err error) {
	t.Held, t.Priority = in.NoStart, parent.Priority
	if in.Priority != "" {
		if t.Priority, err = board.ParsePriority(in.Priority); err != nil {
			return t, err
		}
	}
	if t.Labels, err = checkLabels(slices.Concat(parent.Labels, in.Labels)); err != nil {
		return t, err
	}
	if t.Dir, t.Repositories, err = d.locate(ctx, in, parent); err != nil {
		return t, err
	}
	l, err := d.lookAt(ctx, t.Dir)
	if err != nil {
		return t, err
	}
	if t.Flow = parent.Flow; in.Workflow != "" || parent.Title == "" || parent.Pursuit != nil {
		if t.Flow, err = d.flow(ctx, l.ws, cmp.Or(in.Workflow, l.ws.settings.Board.Workflow, workflow.Default)); err != nil {
			return t, err
		}
	}
	if _, plans := t.Flow.Planning(); plans && !d.forGoal {
		return t, hint.With(hint.Invalidf("the workflow %s is for goals", t.Flow.Name), "Use it with: reeve goal TEXT --workflow %s", t.Flow.Name)
	} else if d.forGoal && !plans {
		return t, hint.With(hint.Invalidf("the workflow %s has no take_plan, so it is not for goals", t.Flow.Name), "Start from the built-in one: reeve workflow export goal")
	}
	t.Options, t.Agent, t.Verify = parent.Options, parent.Agent, parent.Verify
	t.UsualAgent = cmp.Or(l.ws.settings.Board.Agent, config.BuiltinAgent)
	return t, l.layOver(ctx, &t, in.Options)
}

// chooseFor lays options over a task's, and checks them as a run would. A key for the
// model need not be there until the task starts.
func (n *Node) chooseFor(ctx context.Context, t *board.Task, given Options) error {
	l := &launch{Node: n, session: session.Session{ID: cmp.Or(t.Session, store.NewID()), Dir: t.Dir}}
	if err := l.look(ctx); err != nil {
		return err
	}
	return l.layOver(ctx, t, given)
}

func (l *launch) layOver(ctx context.Context, t *board.Task, given Options) error {
	if err := given.check(); err != nil {
		return err
	}
	given.anchor(t.Dir)
	had, err := optionsOf(*t)
	if err != nil {
		return err
	}
	// Only what is new can widen anything.
	l.in.Options, l.task = given, &assignment{Task: *t}
	l.before.ownMode, l.before.settingsMode = had.Mode, l.ws.settings.Permissions.Mode
	l.before.ownExecutor, l.before.settingsExecutor = had.Executor, l.ws.settings.Executor
	if l.Options, err = given.over(had); err != nil {
		return err
	}
	if err := l.checkWidening(ctx); err != nil {
		return err
	}
	own := l.Options
	t.Agent, t.Verify, t.Criteria = own.Agent, own.Verify, own.Criteria
	own.Agent, own.Verify, own.Criteria = "", nil, nil
	if t.Options, err = json.Marshal(own); err != nil {
		return err
	}
	return l.checkSteps(ctx, *t)
}

// checkSteps finds what would keep any step's agent from running.
func (l *launch) checkSteps(ctx context.Context, t board.Task) error {
	site, checked := l.ws, map[string]bool{}
	for _, step := range t.Flow.Steps {
		if t.Step = step.Name; checked[step.Agent] {
			continue
		}
		checked[step.Agent], l.ws, l.task = true, site, &assignment{Task: t}
		err := l.choose(ctx, false)
		if err == nil {
			_, errSuccessors := l.checkSuccessors(ctx)
			err = cmp.Or(errSuccessors, l.checkRules(), l.keys.refuseIn(l.Options, l.pin.Command), l.checkModel(ctx))
		}
		if err != nil && step.Agent != "" {
			return fmt.Errorf("step %s of %s: %w", step.Name, t.Flow.Name, err)
		} else if err != nil {
			return err
		}
	}
	return nil
}

// optionsOf returns all that was chosen for a task's runs.
func optionsOf(t board.Task) (o Options, err error) {
	if t.Options != nil {
		err = json.Unmarshal(t.Options, &o)
	}
	o.Agent, o.Verify, o.Criteria = t.Agent, slices.Clone(t.Verify), slices.Clone(t.Criteria)
	return o, err
}

// addDrafted stores a task, unless its workspace has one with its external id.
func addDrafted(tx *store.Tx, t board.Task) (_ board.Task, isNew bool, err error) {
	w, err := workspace.Ensure(tx, t.Repositories[0].Path, "")
	if err != nil {
		return t, false, err
	}
	if earlier, err := board.ByExternalID(tx.Reader, w.ID, t.ExternalID); err != nil || earlier.ID != "" {
		return earlier, false, err
	}
	t.Workspace = w.ID
	t, err = board.Add(tx, t)
	return t, true, err
}
