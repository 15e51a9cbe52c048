package channel

import (
	"cmp"
	"fmt"
	"strings"

	"reeve/internal/agent/ask"
	"reeve/internal/agent/session"
	"reeve/internal/guard/rules"
	"reeve/internal/platform/store"
	"reeve/internal/platform/text"
	"reeve/internal/work/attention"
	"reeve/internal/work/board"
	"reeve/internal/work/messenger"
	"reeve/internal/work/verify"
)

func prose(lines ...string) []messenger.Part {
	return []messenger.Part{{Text: strings.TrimSpace(strings.Join(lines, "\n"))}}
}

func (t Teller) link(path string) string {
	if t.Site == "" || path == "" {
		return ""
	}
	return t.Site + path
}

// LinkTo returns the address of a task's or a session's page, or "".
func (t Teller) LinkTo(work string) string {
	if work == "" {
		return t.link("/")
	} else if board.IsID(work) {
		return t.link("/tasks/" + work)
	}
	return t.link("/sessions/" + work)
}

// word puts what Reeve has seen for itself first, and an agent's claim after it.
func (t Teller) word(r store.Reader, n News, e event) (s Saying, err error) {
	s = Saying{Key: "news " + n.ID, Work: n.Work(), Message: messenger.Message{Kind: string(n.Kind), Link: t.LinkTo(n.Work())}}
	switch {
	case n.Kind == attention.Ask:
		a, err := ask.Find(r, n.Ask)
		asked := t.Asking(a, n.Work(), n.Title)
		asked.Key = s.Key
		return asked, err
	case e.notice != nil:
		s.Kind, s.Title, s.Parts, s.Link = "notice", n.Title, messenger.Parse(e.notice.Text), t.link(n.Page)
	case n.Kind == attention.Budget:
		s.Title, s.Parts = "Budget warning", prose(n.Summary)
	case n.Task != "":
		task, err := board.Find(r, n.Task)
		if err != nil {
			return s, err
		}
		ended, err := task.Evidence().Read(r)
		s.Title, s.Parts = fmt.Sprintf("%s is %s: %s", task.ID, task.State, task.Title), prose(task.Reason, task.Hint)
		if task.State == board.Failed {
			s.Title = task.ID + " has failed: " + task.Title
		}
		if task.Landing != nil {
			s.Parts = prose(n.Summary)
		} else if ended != nil {
			s.Parts = append(s.Parts, Result(*ended)...)
		}
		return s, err
	case e.ended != nil:
		s.Title, s.Parts = text.Dotted(string(n.Outcome), n.Title), Result(*e.ended)
		if n.Kind == attention.Failure {
			s.Parts = append(prose(e.ended.Reason, e.ended.Hint), s.Parts...)
		}
	default:
		s.Title, s.Parts = n.Title, prose(n.Summary)
	}
	return s, nil
}

// Result words the end of a run.
func Result(r verify.RunEnded) []messenger.Part {
	var facts []string
	for _, check := range r.Checks {
		verdict := "Failed"
		if check.Stale {
			verdict = "Out of date"
		} else if check.Passed {
			verdict = "Passed"
		}
		facts = append(facts, fmt.Sprintf("%s: `%s`", verdict, text.Shorten(text.Line(check.Command), 100)))
	}
	for _, flag := range r.Flags {
		facts = append(facts, "Flagged: "+text.Line(flag.String()))
	}
	if r.Branch != "" {
		facts = append(facts, fmt.Sprintf("On branch `%s`, for %s.", r.Branch, r.Usage.Cost()))
	}
	if len(facts) == 0 && r.Answer == "" && r.Outcome == session.Completed {
		return prose("It gave no answer.")
	} else if len(facts) > 0 && r.Answer != "" {
		facts = append(facts, "The agent says:")
	}
	return append(prose(facts...), messenger.Parse(r.Answer)...)
}

// Asking words an ask. All that an agent has had a hand in is shown as code, with its
// hidden characters spelled out, so that it can't pass for Reeve's words or hide a part of itself.
func (t Teller) Asking(a ask.Ask, work, title string) Saying {
	s := Saying{Work: work, Ask: a.ID, Message: messenger.Message{Kind: string(attention.Ask), Link: t.LinkTo(work)}}
	show := func(heading, words string) {
		if strings.TrimSpace(words) != "" {
			s.Parts = append(s.Parts, messenger.Part{Text: heading}, messenger.Part{Text: text.Reveal(strings.TrimRight(strings.ReplaceAll(words, "\r\n", "\n"), "\n")), Code: true})
		}
	}
	if s.Title = "Needs you: " + title; board.IsID(work) {
		s.Title = work + " needs you: " + title
	}
	if a.Kind == ask.Inquiry {
		for _, q := range a.Queries {
			for i, option := range q.Options {
				if q.Text += fmt.Sprintf("\n%d. %s", i+1, option); len(a.Queries) == 1 {
					s.Choices = append(s.Choices, Choice{Label: fmt.Sprintf("%d. %s", i+1, option), Decision: ask.Allow, Answer: option})
				}
			}
			show("The agent asks:", q.Text)
		}
		s.Choices = append(s.Choices, Choice{Label: "Decline", Decision: ask.Deny})
		return t.closeAsk(s, a, "Reply with a number or your own words; for several questions, with semicolons between.")
	}
	heading, subject := "It asks to use:", strings.TrimSpace(a.Tool+" "+a.Subject())
	if a.Kind != "" {
		heading, subject = "It asks:", a.Summary
	} else if a.Action.Outside {
		heading = "It asks to use, **outside the sandbox**:"
	}
	show(heading, strings.TrimSpace(subject+"\n"+a.Action.Command))
	if a.Action.Kind == rules.Mcp || a.Action.Kind == rules.Opaque || a.Action.Kind == rules.Net && a.Summary != a.Action.Host {
		show("With:", strings.TrimPrefix(a.Summary, a.Action.Command))
	}
	show("The plan:", a.Plan)
	show("The change:", a.Action.Diff)
	show("Why you are asked:", a.Reason)
	show("For the rest of the session, a yes would allow:", strings.Join(a.Grants, "\n"))
	if !a.Action.Widen {
		s.Choices = append(s.Choices, Choice{Label: "Allow", Decision: ask.Allow})
	}
	if len(a.Grants) > 0 || a.Action.Widen {
		s.Choices = append(s.Choices, Choice{Label: "Allow for the session", Decision: ask.Allow, Remember: ask.ForSession})
	}
	s.Choices = append(s.Choices, Choice{Label: "Deny", Decision: ask.Deny})
	return t.closeAsk(s, a, "")
}

func (t Teller) closeAsk(s Saying, a ask.Ask, advice string) Saying {
	answerThere := fmt.Sprintf("Answer in Reeve, or with: reeve ask answer %s %s", a.ID, a.Answers())
	if why := cmp.Or(t.Barred[a.ID], unseen(a.Question)); t.Format().OneWay {
		advice = answerThere
	} else if why != "" {
		s.Choices, advice = Refusals(s.Choices), "Only a no can be given here, as "+why+". "+answerThere
	}
	s.Parts = append(s.Parts, prose(advice)...)
	return s
}

// unseen says what a yes would allow that Reeve itself has not been shown, as by another maker's agent.
func unseen(q ask.Question) string {
	switch a := q.Action; {
	case a.Kind == rules.Mcp && q.Summary == a.Command, a.Kind == rules.Opaque && a.Command == "":
		return "the call's arguments are not known"
	case (a.Kind == rules.Mcp || a.Kind == rules.Net) && strings.HasSuffix(q.Summary, "…"):
		// An ask has them only in its summary, which is shortened.
		return "the call's arguments are too long to be shown whole"
	case a.Kind == rules.Edit && a.Diff == "" && !a.Widen:
		return "the change is not known"
	}
	return ""
}
