package op

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"reeve/internal/agent/ask"
	"reeve/internal/agent/session"
	"reeve/internal/guard/access"
	"reeve/internal/guard/rules"
	"reeve/internal/platform/config"
	"reeve/internal/platform/hint"
	"reeve/internal/platform/store"
	"reeve/internal/work/board"
	"reeve/internal/work/checkout"
	"reeve/internal/work/worker"
)

// What follows is where an agent's task add and task edit differ from a person's.

// delegate adds a subtask of the agent's own task, which is held to all that this is. An
// agent with no task only proposes one, for a person to start.
func (n *Node) delegate(ctx context.Context, a access.Agent, in AddTaskInput) (d TaskDetail, err error) {
	r := n.Store.Read(ctx)
	var parent board.Task
	if in.NoStart = in.NoStart || a.Task == ""; a.Task != "" {
		if parent, err = n.inherit(ctx, a, &in.TaskDraft); err != nil {
			return d, err
		}
	}
	if err := checkAfter(r, a, in.After); err != nil {
		return d, err
	}
	t, err := (&drafter{Node: n}).draft(ctx, in.TaskDraft, parent)
	if t.ByAgent = true; err != nil {
		return d, err
	}
	if err := n.castRole(ctx, &t, parent, in.Role); err != nil {
		return d, err
	}
	id, err := n.create(ctx, in.Once, "", func(tx *store.Tx) (_ string, err error) {
		var added board.Task
		if a.Task != "" {
			added, err = board.Delegate(tx, t)
		} else if err = roomToPropose(tx.Reader, a.Workspace, t.By); err == nil {
			added, _, err = addDrafted(tx, t)
		}
		return added.ID, cmp.Or(err, worker.Stir(tx))
	})
	if err != nil {
		return d, err
	}
	return n.showTask(ctx, TaskID{id})
}

// inherit returns the agent's task, and has a draft keep its checks and its session's rules.
func (n *Node) inherit(ctx context.Context, a access.Agent, in *TaskDraft) (parent board.Task, err error) {
	r := n.Store.Read(ctx)
	parent, err = board.Find(r, a.Task)
	own, errOwn := chosen(r, a.Session, true)
	if err = cmp.Or(err, errOwn, ownTask.check(r, a, cmp.Or(in.Parent, a.Task))); err != nil {
		return parent, err
	}
	// With a check of its own, work that must wait for a person could land by itself.
	if len(in.Verify) > 0 && len(parent.Verify) == 0 {
		return parent, hint.Forbidden.Refusef("%s has no checks, so an agent can give its subtasks none", parent.ID)
	}
	for _, check := range in.Verify {
		if !slices.Contains(parent.Verify, check) && err == nil {
			err = n.unasked(ctx, a, rules.Action{Kind: rules.Bash, Command: check})
		}
	}
	in.NoStart = in.NoStart || standsIn(parent, a)
	in.Workspace, in.Verify, in.Deny, in.Ask = "", board.Union(parent.Verify, in.Verify), union(own.Deny, in.Deny), union(own.Ask, in.Ask)
	return parent, err
}

// standsIn reports whether an agent works under a step's or a session's own terms. A
// subtask has the task's, which may be wider, so only a person starts one of its.
func standsIn(t board.Task, a access.Agent) bool {
	step := t.CurrentStep()
	return step.Agent != "" || step.Mode != "" || a.Session != t.Session
}

func roomToPropose(r store.Reader, workspace, by string) error {
	count := 0
	return board.Each(r, board.Filter{Workspace: workspace, State: board.Open}, func(t board.Task) error {
		if t.By == by && t.Held {
			count++
		}
		if count >= board.MaxAgentSubtasks {
			return hint.Forbidden.Refusef("%d tasks of this session wait for a person to start them, which is the most", count)
		}
		return nil
	})
}

// checkAfter keeps an agent from having a task build on another workspace's work.
func checkAfter(r store.Reader, a access.Agent, after []string) (err error) {
	for _, id := range splitCommas(after) {
		err = cmp.Or(err, inWorkspace.check(r, a, id))
	}
	return err
}

// vetEdit refuses an agent's edit that would undo a person's word. It takes out the
// repositories that the task does not have, and returns them.
func vetEdit(r store.Reader, a access.Agent, t board.Task, in *EditTaskInput) (foreign []string, err error) {
	dropped := func(id string) bool {
		return !slices.ContainsFunc(splitCommas(in.After), func(kept string) bool { return board.Number(kept) == board.Number(id) })
	}
	switch {
	case t.Pursuit != nil || t.Part != nil && t.Part.Starter == config.Planner:
		return nil, hint.Forbidden.Refusef("%s is as the plan of %s has it, and only a person can change that", t.ID, t.Goal)
	case in.Title != "" && in.Title != t.Title && t.Delegation.FirstTitle != "":
		return nil, hint.Forbidden.Refusef("an agent sets a title once, and that of %s is set", t.ID)
	case in.Description != nil && !t.ByAgent:
		return nil, hint.With(hint.Forbidden.Refusef("the description of %s is a person's", t.ID), "Add a comment or a document.")
	case in.Description != nil && t.ID == a.Task && len(t.Criteria) > 0:
		return nil, hint.With(hint.Forbidden.Refusef("the description of %s is what its judges go by", t.ID), "Add a comment or a document.")
	case in.After != nil && !t.ByAgent && slices.ContainsFunc(t.After, dropped):
		return nil, hint.Forbidden.Refusef("an agent can only add to what %s waits on: %s", t.ID, strings.Join(t.After, ", "))
	case len(in.Title) > MaxName || strings.Contains(in.Title, "\n"):
		return nil, hint.Invalidf("a title is one line, of at most %d bytes", MaxName)
	case len(in.Repo) > MaxRepositories:
		return nil, hint.Invalidf("a task takes at most %d repositories", MaxRepositories)
	}
	named, err := parseRepos(t.Dir, in.Repo)
	in.Repo = nil
	for _, o := range named {
		repo := strings.TrimSuffix(cmp.Or(o.URL, o.Path)+"#"+o.Base, "#")
		if slices.ContainsFunc(t.Repositories, func(had checkout.Origin) bool { return had.Path == o.Path || o.URL != "" && had.URL == o.URL }) {
			in.Repo = append(in.Repo, repo)
		} else {
			foreign = append(foreign, repo)
		}
	}
	if len(foreign) > 0 && (t.ID != a.Task || t.Shares != "") {
		return nil, hint.Forbidden.Refusef("an agent can ask for a repository only for its own task, if that has a checkout of its own")
	}
	return foreign, cmp.Or(err, checkAfter(r, a, in.After))
}

// noteEdit records what of an edit was an agent's choice, and asks a person for the
// repositories that it wants.
func noteEdit(tx *store.Tx, a access.Agent, t *board.Task, wanted board.Task, foreign []string) error {
	if wanted.Title != t.Title {
		t.Delegation.FirstTitle = t.Title
	}
	if !slices.Equal(wanted.Repositories, t.Repositories) {
		if t.Delegation.Rebased = true; t.Wish != nil {
			t.Wish.ByPerson = false
		}
		if err := t.Prod(); err != nil {
			return err
		}
	}
	if len(foreign) == 0 {
		return nil
	}
	asked, err := inquire(tx, a, *t, ask.Question{
		Kind: ask.Repository, Repos: foreign, Summary: fmt.Sprintf("add %s to %s", strings.Join(foreign, " and "), t.ID),
		Reason: "its agent could then read and change a copy of that, and the task would land there too",
	})
	if err == nil && asked.Decision == ask.Deny {
		return hint.Forbidden.Refusef("the person has said no to that repository. %s", asked.Text)
	}
	return err
}

// voiced returns a message as its caller's. An agent's says so in words that it can't forge.
func voiced(ctx context.Context, m session.UserMessage) session.UserMessage {
	caller := access.From(ctx)
	if m.Source, m.By = session.FromPerson, caller.Name; caller.Agent != nil {
		m.Source, m.Text = session.FromAgent, session.Relayed(fmt.Sprintf("A message from %s, in session %s", caller.Name, caller.Agent.Session), m.Text)
	}
	return m
}
