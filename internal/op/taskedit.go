package op

import (
	"cmp"
	"context"
	"reflect"
	"slices"
	"strings"

	"reeve/internal/guard/access"
	"reeve/internal/platform/hint"
	"reeve/internal/platform/store"
	"reeve/internal/work/board"
	"reeve/internal/work/checkout"
)

// EditTaskInput gives the parts of a task that are to change.
type EditTaskInput struct {
	TaskID
	Edited
	Title       string       `json:"title,omitempty" value:"TEXT" doc:"a new title; the branch of a task under way is named after it"`
	Description *string      `json:"description,omitempty" audit:"-" value:"TEXT" doc:"a new description, for an agent that has yet to be told of the task"`
	Priority    string       `json:"priority,omitempty" value:"WORD" doc:"urgent, high, normal or low"`
	Labels      []string     `json:"labels,omitzero" flag:"label" value:"WORD" doc:"the labels, in place of those that it has; repeatable, and empty for none"`
	After       []string     `json:"after,omitzero" value:"ID" doc:"the tasks that it waits on, in place of those that it has; repeatable, and empty for none"`
	Base        string       `json:"base,omitempty" value:"BRANCH" doc:"another branch to land on"`
	Repo        []string     `json:"repo,omitempty" value:"PATH|URL[#BRANCH]" doc:"one more repository, or another base for one that it has; repeatable"`
	Dir         string       `json:"dir,omitempty" cli:"dir" doc:"the folder that a relative path is taken from"`
	Attachments []Attachment `json:"attachments,omitempty" cli:"-" doc:"more files, for an agent that has yet to be told of the task"`
	Options
}

// given names the fields that an edit sets.
func (in EditTaskInput) given() (names []string) {
	for _, f := range Fields(reflect.TypeOf(in)) {
		if !slices.Contains([]string{"id", "revision", "dir"}, f.Name) && !reflect.ValueOf(in).FieldByIndex(f.Index).IsZero() {
			names = append(names, f.Name)
		}
	}
	return names
}

// EditTask changes a task. Its options hold from its next run on.
func EditTask() Op[EditTaskInput, TaskDetail] {
	return define((*Node).editTask, Spec{
		Name: "task edit", Summary: "Change a task's words, dependencies, repositories, agent, checks or caps", Route: "PATCH /v1/tasks/{id}", Scope: access.Run,
	})
}

func (n *Node) editTask(ctx context.Context, in EditTaskInput) (d TaskDetail, err error) {
	read, err := board.Find(n.Store.Read(ctx), in.ID)
	if err != nil {
		return d, err
	}
	given := in.given()
	if len(given) == 0 {
		return d, hint.With(hint.Invalidf("there is nothing to change"), "See: reeve task edit --help")
	}
	agent := agentOf(ctx)
	var foreign []string
	if agent != nil {
		if foreign, err = vetEdit(n.Store.Read(ctx), *agent, read, &in); err != nil {
			return d, err
		}
	}
	// What needs git or the settings is settled outside the transaction, so an edit
	// that comes in between makes this one stale.
	wanted, err := n.editedTask(ctx, read, in)
	if err != nil {
		return d, err
	}
	attachments, err := n.attach(ctx, in.Attachments)
	if err != nil {
		return d, err
	}
	return n.changeTask(ctx, read.ID, func(tx *store.Tx, t *board.Task) error {
		if err := store.CheckRevision("task "+t.ID, cmp.Or(in.Revision, read.Revision), t.Revision); err != nil {
			return err
		}
		if agent != nil {
			if err := noteEdit(tx, *agent, t, wanted, foreign); err != nil {
				return err
			}
		} else if in.Title != "" {
			t.Delegation.FirstTitle = ""
		}
		t.Revision++
		t.Retitle(wanted.Title)
		t.Description, t.Priority, t.Labels, t.Agent, t.Options = wanted.Description, wanted.Priority, wanted.Labels, wanted.Agent, wanted.Options
		errs := []error{t.Attach(tx, attachments), tx.Append(t.ID, board.Edited{Fields: given, By: access.From(ctx).Name})}
		if in.After != nil {
			errs = append(errs, t.SetAfter(tx, splitCommas(in.After)))
		}
		if len(in.Verify)+len(in.Criteria) > 0 {
			errs = append(errs, t.SetChecks(orElse(in.Verify, t.Verify), orElse(in.Criteria, t.Criteria)))
		}
		if in.Base != "" || len(in.Repo) > 0 {
			errs = append(errs, t.SetRepositories(wanted.Repositories))
		}
		return cmp.Or(errs...)
	})
}

// editedTask returns the task as an edit wants it.
func (n *Node) editedTask(ctx context.Context, t board.Task, in EditTaskInput) (_ board.Task, err error) {
	if t.Title, t.Description, err = taskWords(cmp.Or(in.Title, t.Title), *cmp.Or(in.Description, &t.Description)); err != nil {
		return t, err
	}
	if t.Priority, err = board.ParsePriority(cmp.Or(in.Priority, string(t.Priority))); err != nil {
		return t, err
	}
	if in.Labels != nil {
		if t.Labels, err = checkLabels(in.Labels); err != nil {
			return t, err
		}
	}
	if len(t.Attachments)+len(in.Attachments) > MaxAttachments {
		return t, hint.Invalidf("a task takes at most %d attachments", MaxAttachments)
	}
	if in.Base != "" || len(in.Repo) > 0 {
		if t.Repositories, err = n.withRepos(ctx, t, in); err != nil {
			return t, err
		}
	}
	if reflect.ValueOf(in.Options).IsZero() {
		return t, nil
	}
	if t.Pursuit != nil {
		return t, hint.With(hint.Conflict.Refusef("%s is a goal, whose terms hold for its tasks too", t.ID), "Change them with: reeve goal amend %s", t.ID)
	}
	if t.Goal != "" {
		err = access.From(ctx).Need(access.Approve)
	}
	if err := cmp.Or(err, n.notFromWithinTask(ctx, t)); err != nil {
		return t, err
	}
	return t, n.chooseFor(ctx, &t, in.Options)
}

func (n *Node) withRepos(ctx context.Context, t board.Task, in EditTaskInput) ([]checkout.Origin, error) {
	origins := slices.Clone(t.Repositories)
	origins[0].Base = cmp.Or(strings.TrimSpace(in.Base), origins[0].Base)
	more, err := parseRepos(cmp.Or(in.Dir, t.Dir), in.Repo)
	if err != nil {
		return nil, err
	}
	for _, o := range more {
		if i := slices.IndexFunc(origins, func(had checkout.Origin) bool { return had.Path == o.Path || o.URL != "" && had.URL == o.URL }); i >= 0 {
			origins[i].Base = cmp.Or(o.Base, origins[i].Base)
		} else {
			origins = append(origins, o)
		}
	}
	return n.locateAll(ctx, origins)
}
