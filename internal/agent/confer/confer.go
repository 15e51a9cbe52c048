// Package confer holds the tools by which the built-in agent turns to a person in
// mid-turn: with questions, or with a plan. Both are asks, and wait as any other does.
package confer

import (
	"context"
	_ "embed"
	"encoding/json"
	"fmt"
	"strings"

	"reeve/internal/agent/ask"
	"reeve/internal/agent/builtin"
	"reeve/internal/agent/gate"
	"reeve/internal/agent/session"
	"reeve/internal/agent/tool"
	"reeve/internal/guard/rules"
	"reeve/internal/platform/model"
	"reeve/internal/platform/text"
)

// An Asker returns a question settled, as gate.Gate.Ask does.
type Asker func(context.Context, ask.Question) (ask.Ask, error)

// call returns one whose result comes of the answer to a question.
func (asker Asker) call(q ask.Question, answered func(context.Context, ask.Ask) tool.Result) tool.Call {
	var a ask.Ask
	return tool.Call{
		Action: rules.Action{Kind: rules.Internal}, Summary: q.Summary,
		Before: func(ctx context.Context, callID string) (err error) {
			q.CallID, q.Summary = callID+"#"+string(q.Kind), text.Line(q.Summary)
			a, err = asker(ctx, q)
			return err
		},
		Run: func(ctx context.Context) tool.Result { return answered(ctx, a) },
	}
}

// Questions returns the tool that asks them.
func Questions(asker Asker) tool.Extra {
	const name = "ask_user"
	prepare := func(raw json.RawMessage) (tool.Call, error) {
		var in struct{ Questions []ask.Query }
		if json.Unmarshal(raw, &in) != nil {
			return tool.Call{}, fmt.Errorf("%s takes {questions: [{question, options}]}", name)
		}
		if err := ask.CheckQueries(in.Questions); err != nil {
			return tool.Call{}, err
		}
		q := ask.Question{Kind: ask.Inquiry, Tool: name, Queries: in.Questions, Summary: in.Questions[0].Text, Reason: "the agent needs to know"}
		return asker.call(q, func(_ context.Context, a ask.Ask) tool.Result {
			if a.Decision == ask.Allow {
				return tool.Result{Text: "The person answers:\n" + a.Text, Brief: "answered"}
			}
			return tool.Result{Text: strings.TrimSpace("There is no answer. Choose as you think best, and say what you chose. " + a.Text), Brief: "no answer"}
		}), nil
	}
	return tool.Extra{Prepare: prepare, Tool: model.Tool{
		Name:        name,
		Description: "Ask the user one to four questions, each with two to six short options, and wait for the answers. Ask only what you can't find out or safely choose.",
		Schema: json.RawMessage(`{"type":"object","required":["questions"],"properties":{"questions":{"type":"array","items":{"type":"object",` +
			`"required":["question","options"],"properties":{"question":{"type":"string"},"options":{"type":"array","items":{"type":"string"}}}}}}}`),
	}}
}

//go:embed plan.md
var planning string

// Approved says that a person has agreed to a plan, which is then carried out in a mode.
type Approved struct {
	Plan string `json:"plan"`
	Mode string `json:"mode"`
}

func (Approved) EventType() string { return "plan.approved" }

// PlanNote is the kind of note that says where planning stands.
const PlanNote builtin.NoteKind = "plan"

// Planning returns the note for an agent that is to make a plan.
func Planning() builtin.Noted {
	return builtin.Noted{Kind: PlanNote, Text: strings.TrimSpace(planning)}
}

// Note returns the note for an agent that has left plan mode, with this plan or with none.
func (a Approved) Note() builtin.Noted {
	if a.Plan == "" {
		return builtin.Noted{Kind: PlanNote, Text: "Plan mode is over."}
	}
	return builtin.Noted{Kind: PlanNote, Text: "Plan mode is over. The person has approved this plan. Carry it out.\n\n" + a.Plan}
}

// Plan returns the tool that puts a plan to the person. For a yes it calls approved,
// whose error ends the turn.
func Plan(asker Asker, mode string, approved func(context.Context, Approved) error) tool.Extra {
	const name = "plan"
	prepare := func(raw json.RawMessage) (tool.Call, error) {
		var in struct{ Plan string }
		if json.Unmarshal(raw, &in) != nil || strings.TrimSpace(in.Plan) == "" || len(in.Plan) > ask.MaxPlan {
			return tool.Call{}, fmt.Errorf("plan takes {plan}, as Markdown of up to %d KiB", ask.MaxPlan>>10)
		}
		in.Plan = strings.TrimSpace(in.Plan)
		title, _, _ := strings.Cut(strings.TrimLeft(in.Plan, "# "), "\n")
		q := ask.Question{Kind: ask.Plan, Tool: name, Plan: in.Plan, Summary: title, Reason: "a yes has the agent carry it out, in " + mode + " mode"}
		return asker.call(q, func(ctx context.Context, a ask.Ask) tool.Result {
			switch {
			case a.Decision == ask.Allow:
				return tool.Result{Text: "It is approved, perhaps with changes. Go by the plan in Reeve's note.", Brief: "approved", Halt: approved(ctx, Approved{a.Agreed(), mode})}
			case a.By == gate.Unattended:
				return tool.Result{Text: "Nobody is there to approve it. Give the whole plan as your answer.", Brief: "nobody to ask"}
			case a.Text != "":
				return tool.Result{Text: "It is not approved. Revise it, and call plan again. The person says: " + a.Text, Brief: "sent back"}
			}
			return tool.Result{Text: "The person has refused it.", Brief: "refused", Halt: &session.Halt{Outcome: session.Aborted, Reason: "the plan was refused"}}
		}), nil
	}
	return tool.Extra{Prepare: prepare, Tool: model.Tool{
		Name:        name,
		Description: "Put your plan to the user, in Markdown: a title, the steps with their files, and how you will check it. Once it is approved, you carry it out.",
		Schema:      json.RawMessage(`{"type":"object","required":["plan"],"properties":{"plan":{"type":"string"}}}`),
	}}
}
