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
	title, m := cmp.Or(t.Delegation.FirstTitle, t.Title), session.UserMessage{Source: session.FromPerson, By: t.By}
	task := strings.TrimSpace(title + "\n\n" + t.Description)
	if t.ByAgent {
		m.Source, title, task = session.FromAgent, t.ID, session.Relayed("Your task, as written by "+t.By, task)
	} else if t.Outside {
		m.Source, title, task = session.FromAgent, t.ID, session.Relayed("The title of your task, which may be from outside", title)+"\n\n"+t.Description
	}
	if t.Planning() && !t.Briefed {
		job, err := t.plannerBrief(tx.Reader)
		if prompt = strings.TrimSpace(prompt + "\n\n" + job); err != nil {
			return err
		}
	}
	switch {
	case strings.Contains(prompt, workflow.Placeholder):
		prompt = strings.ReplaceAll(prompt, workflow.Placeholder, task)
	case !t.Briefed:
		prompt = task + "\n\n" + prompt
	case prompt == "":
		prompt = "Go on with the task: " + title
	}
	parts, hearsay, err := t.background(tx.Reader)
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
	if _, err = session.Post(tx, t.Session, m); err != nil || len(hearsay) == 0 {
		return err
	}
	_, err = session.Post(tx, t.Session, session.UserMessage{Source: session.FromAgent, Text: session.Relayed("Background to your task", strings.Join(hearsay, "\n\n"))})
	return err
}

// background returns what else the agent should know, a paragraph for each. What
// agents may have written is hearsay, and is kept apart from a person's words.
func (t *Task) background(r store.Reader) (parts, hearsay []string, err error) {
	add := func(to *[]string, heading, body string) {
		if body = strings.TrimSpace(body); body != "" {
			*to = append(*to, "## "+heading+"\n\n"+body)
		}
	}
	add(&hearsay, "From the step before", t.HandOff)
	plan, errPlan := ReadPaper(r, t.ID, PlanName, 0)
	add(&hearsay, "The plan, as last written by "+plan.By, plan.Content)
	subtasks, err := Subtasks(r, t.ID)
	add(&hearsay, "Its subtasks, which other agents do", reports(subtasks))
	if err = cmp.Or(err, errPlan); err != nil || t.Briefed {
		return parts, hearsay, err
	}
	comments, errComments := Comments(r, t.ID)
	// A way is told what its task would be.
	own := *t
	if t.WayOf != "" {
		if own, err = Find(r, t.WayOf); err != nil {
			return nil, nil, err
		}
	}
	needed, errNeeded := own.Dependencies(r)
	var said, relayed, others strings.Builder
	for _, c := range comments {
		to := &said
		if c.ByAgent {
			to = &relayed
		}
		fmt.Fprintf(to, "%s: %s\n\n", c.By, c.Text)
	}
	for _, o := range t.Repositories[1:] {
		fmt.Fprintf(&others, "- %s\n", cmp.Or(o.URL, o.Path))
	}
	add(&parts, "Comments on the task", said.String())
	add(&hearsay, "Comments by agents", text.Tail(relayed.String(), 4*maxReports))
	add(&hearsay, "The tasks that it builds on", reports(needed))
	papers, errPapers := t.sharedPapers(r)
	add(&hearsay, "Documents, which Reeve's document_show tool reads", papers)
	errNeeded = cmp.Or(errNeeded, errPapers)
	add(&parts, "Other repositories of the task, checked out beside this one", others.String())
	if t.Proof != nil {
		add(&parts, "The work so far", fmt.Sprintf("It is in your files. See it with: git diff %s", t.Checkout.Base))
	}
	if t.Parent != "" && t.WayOf == "" {
		parent, err := Find(r, t.Parent)
		to := &parts
		if parent.ByAgent || parent.Outside {
			to = &hearsay
		}
		add(to, "It is part of a larger task", text.Head(cmp.Or(parent.Delegation.FirstTitle, parent.Title)+"\n\n"+parent.Description, maxReports))
		errNeeded = cmp.Or(errNeeded, err)
	}
	return parts, hearsay, cmp.Or(errComments, errNeeded)
}

// reports says what some tasks have found. Each has a fair share of the room, and an
// output is given whole or not at all.
func reports(tasks []Task) string {
	var b strings.Builder
	for _, t := range tasks {
		fmt.Fprintf(&b, "- %s (%s): %s", t.ID, t.State, t.Title)
		switch proof, share := cmp.Or(t.Proof, &Proof{}), maxReports/len(tasks)-len(t.Title)-100; {
		case proof.Output != nil && len(proof.Output) <= share:
			fmt.Fprintf(&b, "\n  Its output: %s", proof.Output)
		case proof.Output != nil:
			b.WriteString("\n  Its output is long. Read it with Reeve's task_show tool.")
		case proof.Answer != "":
			fmt.Fprintf(&b, "\n  Its agent said: %s", text.Shorten(text.Line(proof.Answer), max(share, 100)))
		}
		b.WriteString("\n")
	}
	return text.Head(b.String(), maxReports)
}

// sharedPapers lists the documents of the task's goal, and of the tasks that it builds on.
func (t *Task) sharedPapers(r store.Reader) (string, error) {
	var b strings.Builder
	owners := t.After
	if t.Part != nil {
		owners = append([]string{t.Goal}, owners...)
	}
	for _, id := range owners {
		papers, err := Papers(r, id)
		if err != nil {
			return "", err
		}
		for _, p := range papers {
			fmt.Fprintf(&b, "- %s of %s (%s)\n", p.Name, id, text.Size(int64(p.Size)))
		}
	}
	return text.Head(b.String(), maxReports/4), nil
}
