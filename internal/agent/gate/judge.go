package gate

import (
	"context"
	_ "embed"
	"encoding/json"
	"fmt"
	"strings"

	"reeve/internal/agent/ask"
	"reeve/internal/agent/session"
	"reeve/internal/guard/rules"
	"reeve/internal/platform/model"
	"reeve/internal/platform/store"
	"reeve/internal/platform/text"
)

//go:embed judge.md
var judgePrompt string

// maxCase is the size in bytes of the largest case that is judged. A person gets
// a larger one, since what was cut could be what matters.
const maxCase = 96 << 10

// A Judge answers the asks of auto mode that it finds safe. It sees the person's
// words, instructions that they trust, and the action: never a tool's output or
// the agent's own account, either of which an attacker may have written.
type Judge struct {
	Model interface {
		Complete(ctx context.Context, r model.Request, o model.Observer) (model.Response, error)
	}
	Instructions string
}

type judgedCase struct {
	Requests     []string     `json:"owner_said"`
	Instructions string       `json:"project_instructions,omitempty"`
	Workspace    string       `json:"project_folder"`
	Action       rules.Action `json:"action"`
	Reason       string       `json:"asked_because"`
}

// judge returns a yes, or an error that says why a person must decide.
func (g *Gate) judge(ctx context.Context, r *session.Runner, a ask.Ask) (ask.Answer, error) {
	c := judgedCase{Instructions: g.Judge.Instructions, Workspace: g.Policy.Workspace, Action: a.Action, Reason: a.Reason}
	_, err := session.ReplayKept(r.Read(ctx), r.ID, 0, store.On(func(m session.UserMessage) {
		if m.Source == session.FromPerson {
			c.Requests = append(c.Requests, m.Text)
		}
	}))
	if err != nil {
		return ask.Answer{}, err
	}
	question, err := json.Marshal(c)
	if err != nil || len(question) > maxCase {
		return ask.Answer{}, fmt.Errorf("the case is over %d KiB", maxCase>>10)
	}
	meter := session.Meter{Runner: r, Budget: g.Budget, Purpose: "judge"}
	response, err := g.Judge.Model.Complete(ctx, model.Request{
		System: judgePrompt, MaxCost: meter.Allowance(),
		Messages: []model.Message{{Role: model.User, Parts: []model.Part{{Kind: model.TextPart, Text: string(question)}}}},
	}, meter)
	if err == nil {
		err = meter.Charge(ctx, response.Receipt)
	}
	if err != nil {
		return ask.Answer{}, err
	}

	var ruling struct{ Verdict, Reason string }
	said := strings.TrimPrefix(strings.Trim(response.Message.Text(), "` \n"), "json")
	if response.Stop != model.StopEnd || json.Unmarshal([]byte(said), &ruling) != nil {
		return ask.Answer{}, fmt.Errorf("its answer was no verdict: %s", text.Shorten(text.Line(said), 80))
	}
	if reason := text.Shorten(text.Line(ruling.Reason), 300); ruling.Verdict != "safe" {
		return ask.Answer{}, fmt.Errorf("it said %.20q: %s", ruling.Verdict, reason)
	}
	return ask.Answer{Decision: ask.Allow, Text: text.Shorten(text.Line(ruling.Reason), 300), By: ByJudge}, nil
}
