package board

import (
	"cmp"
	"fmt"
	"strings"

	"reeve/internal/agent/session"
	"reeve/internal/platform/store"
	"reeve/internal/platform/text"
	"reeve/internal/work/workflow"
)

// maxReports bounds, in bytes, what a brief holds of other tasks' answers.
const maxReports = 16 << 10

// brief posts a prompt to the task's session. The first also tells it of the task.
func (t *Task) brief(tx *store.Tx, prompt string) error {
	task := strings.TrimSpace(t.Title + "\n\n" + t.Description)
	switch {
	case strings.Contains(prompt, workflow.Placeholder):
		prompt = strings.ReplaceAll(prompt, workflow.Placeholder, task)
	case !t.Briefed:
		prompt = task + "\n\n" + prompt
	case prompt == "":
		prompt = "Go on with the task: " + t.Title
	}
	m := session.UserMessage{Source: session.FromPerson, By: t.By}
	parts, err := t.background(tx.Reader)
	if err != nil {
		return err
	}
	if t.CurrentStep().Signal {
		parts = append(parts, "Once this step is finished, and not before, say so with Reeve's task_finish tool.")
	}
	if !t.Briefed {
		m.Attachments = t.Attachments
	}
	m.Text, t.Briefed, t.HandOff = strings.Join(append([]string{strings.TrimSpace(prompt)}, parts...), "\n\n"), true, ""
	_, err = session.Post(tx, t.Session, m)
	return err
}

// background returns what else the agent should know, a paragraph for each.
func (t *Task) background(r store.Reader) (parts []string, err error) {
	add := func(heading, body string) {
		if body = strings.TrimSpace(body); body != "" {
			parts = append(parts, "## "+heading+"\n\n"+body)
		}
	}
	add("From the step before", t.HandOff)
	subtasks, err := Subtasks(r, t.ID)
	add("Its subtasks, which other agents do", reports(subtasks))
	if err != nil || t.Briefed {
		return parts, err
	}
	comments, errComments := Comments(r, t.ID)
	needed, errNeeded := t.Dependencies(r)
	var said, others strings.Builder
	for _, c := range comments {
		fmt.Fprintf(&said, "%s: %s\n\n", c.By, c.Text)
	}
	for _, o := range t.Repositories[1:] {
		fmt.Fprintf(&others, "- %s\n", cmp.Or(o.URL, o.Path))
	}
	add("Comments on the task", said.String())
	add("The tasks that it builds on", reports(needed))
	add("Other repositories of the task, checked out beside this one", others.String())
	if t.Proof != nil {
		add("The work so far", fmt.Sprintf("It is in your files. See it with: git diff %s", t.Checkout.Base))
	}
	if t.Parent != "" {
		parent, err := Find(r, t.Parent)
		add("It is part of a larger task", text.Head(parent.Title+"\n\n"+parent.Description, maxReports))
		errNeeded = cmp.Or(errNeeded, err)
	}
	return parts, cmp.Or(errComments, errNeeded)
}

func reports(tasks []Task) string {
	var b strings.Builder
	for _, t := range tasks {
		if fmt.Fprintf(&b, "- %s (%s): %s", t.ID, t.State, t.Title); t.Proof != nil && t.Proof.Answer != "" {
			fmt.Fprintf(&b, "\n  Its agent said: %s", text.Line(t.Proof.Answer))
		}
		b.WriteString("\n")
	}
	return text.Head(b.String(), maxReports)
}
