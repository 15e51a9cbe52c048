package op

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"reeve/internal/agent/ask"
	"reeve/internal/agent/session"
	"reeve/internal/guard/access"
	"reeve/internal/guard/sandbox"
	"reeve/internal/platform/hint"
	"reeve/internal/platform/store"
	"reeve/internal/work/board"
	"reeve/internal/work/worker"
)

// MaxAnswerText is the length, in bytes, of the longest reason for a refusal.
const MaxAnswerText = 16 << 10

func askOps() []Operation { return []Operation{ListAsks(), AnswerAsk()} }

// AsksInput picks open asks.
type AsksInput struct {
	Session string `json:"session" value:"ID" doc:"only those of this session"`
	Paging
}

// ListAsks lists what waits for a person.
func ListAsks() Op[AsksInput, Page[ask.Ask]] {
	return define((*Node).listAsks, Spec{
		Name: "ask list", Summary: "List what waits for a person, the oldest first",
		Route: "GET /v1/asks", Scope: access.Read,
	})
}

func (n *Node) listAsks(ctx context.Context, in AsksInput) (_ Page[ask.Ask], err error) {
	r := n.Store.Read(ctx)
	var only session.Session
	if in.Session != "" {
		if only, err = session.Find(r, in.Session); err != nil {
			return Page[ask.Ask]{}, err
		}
	}
	fetch := func(after store.Place, limit int) ([]ask.Ask, error) { return ask.ListOpen(r, only.ID, after, limit) }
	return page(in.Paging, fetch, func(a ask.Ask) store.Place { return placeAt(a.Created, a.ID) })
}

// AnswerInput settles one ask.
type AnswerInput struct {
	ID       string   `json:"id" arg:"ID" doc:"the ask's id, or the start of it"`
	Decision string   `json:"decision" arg:"allow|deny|ANSWER" doc:"whether the call may run; or the answer to a question: an option's number or any words, with semicolons between those for several"`
	Remember string   `json:"remember,omitempty" value:"SCOPE" doc:"let a yes stand for this session, or always in this workspace"`
	Text     string   `json:"text" value:"REASON" doc:"the reason for a refusal, or a remark on a plan, which the agent reads"`
	Plan     string   `json:"plan,omitempty" value:"TEXT" audit:"-" doc:"a plan of your own, in place of the one that is asked about"`
	Answers  []string `json:"answers,omitempty" cli:"-" doc:"with the decision allow, an answer to each of an agent's questions"`
}

// An Answered is a settled ask.
type Answered struct {
	ask.Ask
	// Running is set if a process runs the session, and so will act on the answer.
	Running bool `json:"running"`
}

// AnswerAsk settles an ask.
func AnswerAsk() Op[AnswerInput, Answered] {
	return define((*Node).answerAsk, Spec{
		Name: "ask answer", Summary: "Allow or refuse what an agent asked to do, or answer its question",
		Route: "POST /v1/asks/{id}/answer", Scope: access.Approve,
	})
}

func (n *Node) answerAsk(ctx context.Context, in AnswerInput) (out Answered, err error) {
	if out.Ask, err = ask.Find(n.Store.Read(ctx), in.ID); err != nil {
		return out, err
	} else if out.IsAgents() {
		return n.answerAgent(ctx, out.Ask, in)
	}
	answer, err := readAnswer(out.Ask, in)
	if answer.By = access.From(ctx).Name; err != nil {
		return out, err
	}
	if out.Kind == ask.Memory {
		return n.answerProposal(ctx, out.Ask, answer)
	}
	if err := notFromWithin(ctx, out.Session); err != nil {
		return out, err
	}
	// Probed first, because a waiting run may be over soon after its answer.
	if out.Running, err = n.Store.Held(ctx, out.Session); err != nil {
		return out, err
	}
	id := out.ID
	err = n.write(ctx, func(tx *store.Tx) (err error) {
		if out.Ask, err = ask.Settle(tx, id, answer); err != nil {
			return err
		}
		s, err := session.Find(tx.Reader, out.Session)
		if out.Task = s.Task; err != nil || s.Task != "" {
			out.Running = out.Running || n.pool.Load() != nil
			return cmp.Or(err, board.AttendGoal(tx, s.Task), alter(tx, s.Task, nil))
		}
		stands, err := standingOf(tx.Reader, out.Session)
		if err != nil || !stands.run.Served || !stands.unparked() {
			return err
		}
		out.Running = n.pool.Load() != nil
		return worker.Wake(tx, out.Session)
	})
	return out, err
}

func readAnswer(a ask.Ask, in AnswerInput) (answer ask.Answer, err error) {
	if a.Kind == ask.Inquiry {
		answer, _, err = replyTo(a, in)
		return answer, err
	}
	answer = ParseAnswer(in.Decision)
	if answer.Text = strings.TrimSpace(in.Text); in.Remember != "" {
		answer.Remember = ParseAnswer(in.Remember).Remember
	}
	switch edited := strings.TrimSpace(strings.ReplaceAll(in.Plan, "\r\n", "\n")); {
	case in.Remember != "" && answer.Remember == "":
		err = hint.Invalidf("--remember must be session or always, not %.40q", in.Remember)
	case answer.Decision == "":
		err = hint.With(hint.Invalidf("%.40q is not an answer", in.Decision), "Answer allow or deny.")
	case len(in.Text) > MaxAnswerText:
		err = hint.Invalidf("the reason is longer than %d KiB", MaxAnswerText>>10)
	case edited != "" && a.Kind != ask.Plan:
		err = hint.Invalidf("ask %s is not about a plan", a.ID)
	case len(edited) > ask.MaxPlan:
		err = hint.Invalidf("the plan is longer than %d KiB", ask.MaxPlan>>10)
	case edited != "" && edited != a.Plan:
		answer.Text = ask.Edited(edited, answer.Text)
	}
	return answer, err
}

// notFromWithin keeps an agent from deciding what it may do itself.
func notFromWithin(ctx context.Context, sessionID string) error {
	if slices.Contains(access.From(ctx).Within, sandbox.OwnerMark(sessionID)) {
		return hint.Forbidden.Refusef("this comes from a command of session %s, and only a person decides what its agent may do", sessionID)
	}
	return nil
}

// ParseAnswer reads a person's word for an answer. Any other gives the zero one.
func ParseAnswer(word string) ask.Answer {
	switch strings.ToLower(word) {
	case "allow", "once", "yes", "y":
		return ask.Answer{Decision: ask.Allow}
	case "session", "s":
		return ask.Answer{Decision: ask.Allow, Remember: ask.ForSession}
	case "always", "workspace", "a":
		return ask.Answer{Decision: ask.Allow, Remember: ask.ForWorkspace}
	case "deny", "no", "n":
		return ask.Answer{Decision: ask.Deny}
	}
	return ask.Answer{}
}
