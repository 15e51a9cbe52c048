package op

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"reeve/internal/agent/ask"
	"reeve/internal/agent/session"
	"reeve/internal/guard/access"
	"reeve/internal/platform/hint"
	"reeve/internal/platform/store"
	"reeve/internal/platform/text"
	"reeve/internal/work/board"
)

// maxInquiries is how many asks of its own an agent may have open.
const maxInquiries = 4

// An Asked says how an agent's question stands.
type Asked struct {
	Ask    string `json:"ask"`
	Status string `json:"status" doc:"waiting, answered or declined"`
	Answer string `json:"answer,omitempty"`
	Advice string `json:"advice,omitempty"`
}

// AskPersonInput is an agent's questions.
type AskPersonInput struct {
	Questions []ask.Query `json:"questions" required:"true" audit:"-" doc:"one to four, each with its options"`
}

// AskPerson puts an agent's questions to a person. Its task waits from the turn's end on.
// Gemini CLI drops a tool that is named ask_user.
func AskPerson() Op[AskPersonInput, Asked] {
	askPerson := func(n *Node, ctx context.Context, in AskPersonInput) (Asked, error) {
		return n.putQuestion(ctx, func(tx *store.Tx, a access.Agent, t board.Task) (ask.Ask, error) {
			if err := ask.CheckQueries(in.Questions); err != nil {
				return ask.Ask{}, err
			}
			return inquire(tx, a, t, inquiry(t, in.Questions))
		})
	}
	return define(askPerson, Spec{Name: "ask person", Summary: "Ask the user one to four questions, as a task's agent", Route: "POST /v1/questions", Scope: access.Run})
}

// AskParentInput is a subtask's question.
type AskParentInput struct {
	Question string `json:"question" arg:"QUESTION" audit:"-" doc:"what you need to know"`
}

// AskParent puts a question to the agent of the parent task. A person can answer it too.
func AskParent() Op[AskParentInput, Asked] {
	askParent := func(n *Node, ctx context.Context, in AskParentInput) (Asked, error) {
		return n.putQuestion(ctx, func(tx *store.Tx, a access.Agent, t board.Task) (ask.Ask, error) {
			q := inquiry(t, []ask.Query{{Text: strings.TrimSpace(in.Question)}})
			switch q.To, q.Reason = t.Parent, "its agent has asked that of "+t.Parent; {
			case t.Parent == "":
				return ask.Ask{}, hint.With(hint.Invalidf("%s has no parent", t.ID), "Ask the user.")
			case q.Queries[0].Text == "" || len(in.Question) > MaxAnswerText:
				return ask.Ask{}, hint.Invalidf("the question must have from 1 to %d bytes", MaxAnswerText)
			}
			asked, err := inquire(tx, a, t, q)
			if err != nil || !asked.Created.Equal(tx.Now) {
				return asked, err
			}
			m := voiced(ctx, session.UserMessage{Text: in.Question, Delivery: session.Steer})
			m.Text += fmt.Sprintf("\n\nYour subtask %s waits for the answer. Give it with Reeve's task_message tool.", t.ID)
			err = alter(tx, t.Parent, func(parent *board.Task) error { return cmp.Or(parent.Prod(), parent.Hear(tx, m)) })
			return asked, hint.With(err, "Ask the user instead.")
		})
	}
	return define(askParent, Spec{Name: "ask parent", Summary: "Ask the parent task's agent a question, as a subtask's agent", Route: "POST /v1/questions/parent", Scope: access.Run})
}

func inquiry(t board.Task, queries []ask.Query) ask.Question {
	return ask.Question{Kind: ask.Inquiry, Queries: queries, Summary: queries[0].Text, Reason: "the agent of " + t.ID + " needs to know"}
}

func (n *Node) putQuestion(ctx context.Context, open func(*store.Tx, access.Agent, board.Task) (ask.Ask, error)) (out Asked, err error) {
	a := agentOf(ctx)
	if a == nil {
		return out, hint.With(hint.Forbidden.Refusef("only a task's agent asks questions"), "See those that wait with: reeve ask list")
	}
	err = n.write(ctx, func(tx *store.Tx) error {
		t, err := board.Find(tx.Reader, a.Task)
		if err != nil {
			return err
		}
		asked, err := open(tx, *a, t)
		out = Asked{Ask: asked.ID, Answer: asked.Text, Status: map[ask.Decision]string{"": "waiting", ask.Allow: "answered", ask.Deny: "declined"}[asked.Decision]}
		if asked.Decision == "" {
			out.Advice = "End your turn once you have done what you can without the answer. It comes as a message."
		}
		return err
	})
	return out, err
}

// inquire opens an ask that an agent's task waits for, unless it has asked the same before.
func inquire(tx *store.Tx, a access.Agent, t board.Task, q ask.Question) (ask.Ask, error) {
	if t.State == board.Cancelled {
		return ask.Ask{}, hint.Conflict.Refusef("%s is cancelled", t.ID)
	}
	q.CallID = fmt.Sprintf("%s %.8x", q.Kind, sha256.Sum256(fmt.Appendf(nil, "%q %q %q", q.Queries, q.Repos, q.To)))
	q.Tool, q.Workspace = string(q.Kind), t.Repositories[0].Path
	if q.Kind == ask.Inquiry {
		q.Summary = text.Shorten(text.Line(tx.Mask(q.Summary)), 200)
	}
	open, errOpen := openInquiries(tx.Reader, a.Session)
	asked, isNew, err := ask.Open(tx, a.Session, q)
	if isNew && len(open) >= maxInquiries {
		return asked, hint.With(hint.TooMany.Refusef("%d of your asks wait already", len(open)), "End your turn, and wait for their answers.")
	}
	return asked, cmp.Or(errOpen, err)
}

func openInquiries(r store.Reader, sessionID string) ([]ask.Ask, error) {
	open, err := ask.ListOpen(r, sessionID, store.Place{}, MaxPage)
	return slices.DeleteFunc(open, func(a ask.Ask) bool { return !a.IsAgents() }), err
}

// answerAgent settles what an agent has asked, and tells it in a message. That starts a
// turn if none is under way, unless the task takes no more work.
func (n *Node) answerAgent(ctx context.Context, a ask.Ask, in AnswerInput) (out Answered, err error) {
	s, err := session.Find(n.Store.Read(ctx), a.Session)
	if err != nil {
		return out, err
	}
	answer, words, err := replyTo(a, in)
	if answer.By = access.From(ctx).Name; err != nil {
		return out, err
	}
	read, err := board.Find(n.Store.Read(ctx), s.Task)
	origins := read.Repositories
	if err == nil && a.Kind == ask.Repository && answer.Decision == ask.Allow {
		origins, err = n.withRepos(ctx, read, EditTaskInput{Repo: a.Repos})
	}
	if err != nil {
		return out, err
	}
	err = n.write(ctx, func(tx *store.Tx) error {
		return alter(tx, s.Task, func(t *board.Task) (err error) {
			if out.Ask, err = ask.Settle(tx, a.ID, answer); err != nil {
				return err
			}
			t.Moves, t.Delegation.Prods = 0, 0
			if !slices.Equal(origins, read.Repositories) {
				err = cmp.Or(store.CheckRevision("task "+t.ID, read.Revision, t.Revision), t.SetRepositories(origins))
				t.Revision++
				t.RetargetFirst()
			}
			return cmp.Or(err, t.TellSession(tx, s.ID, voiced(ctx, session.UserMessage{Text: words, Delivery: session.Steer})))
		})
	})
	if err != nil {
		return out, err
	}
	out.Task = s.Task
	out.Running, err = n.hasWorkers(ctx)
	return out, err
}

// replyTo reads a person's answer, and words it for the agent.
func replyTo(a ask.Ask, in AnswerInput) (answer ask.Answer, words string, err error) {
	answer = ask.Answer{Decision: ParseAnswer(in.Decision).Decision, Text: strings.TrimSpace(in.Text)}
	switch word := strings.ToLower(in.Decision); {
	case len(in.Decision)+len(in.Text)+len(strings.Join(in.Answers, "")) > MaxAnswerText:
		err = hint.Invalidf("the answer is longer than %d KiB", MaxAnswerText>>10)
	case in.Remember != "":
		err = hint.Invalidf("this answer to ask %s can't be remembered", a.ID)
	case a.Kind == ask.Repository && answer.Decision == "":
		err = hint.With(hint.Invalidf("%.40q is not an answer", in.Decision), "Answer allow or deny.")
	case a.Kind == ask.Repository && answer.Decision == ask.Allow:
		words = "You may have the repository that you asked for. It is checked out beside this one, at the latest in your next turn. " + answer.Text
	case a.Kind == ask.Repository:
		words = "You can't have the repository that you asked for. " + answer.Text
	case word == string(ask.Deny):
		words = "I won't answer your question. Go on as you think best. " + answer.Text
	default:
		if word != string(ask.Allow) {
			answer.Text = strings.TrimSpace(in.Decision + " " + answer.Text)
		}
		answer.Decision = ask.Allow
		if in.Answers == nil {
			in.Answers = a.Split(answer.Text)
		}
		answer.Text, err = a.Reply(in.Answers)
		words = fmt.Sprintf("My answer to your ask %s:\n%s", a.ID, answer.Text)
	}
	return answer, strings.TrimSpace(words), err
}
