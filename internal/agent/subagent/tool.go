package subagent

import (
	"cmp"
	"context"
	_ "embed"
	"encoding/json"
	"fmt"
	"strings"
	"sync"

	"reeve/internal/agent/tool"
	"reeve/internal/guard/rules"
	"reeve/internal/platform/hint"
	"reeve/internal/platform/model"
)

//go:embed subagent.md
var description string

const (
	schema = `{"type":"object","required":["prompt"],"properties":{"agent":{"type":"string"},"prompt":{"type":"string"},` +
		`"background":{"type":"boolean"},"session":{"type":"string"},"worktree":{"type":"boolean"}}}`
	maxPrompt = 64 << 10
)

// Shelf holds the tool that starts them.
func (t *Team) Shelf() tool.Shelf {
	return tool.Shelf{Topic: "subagents (explore, plan, review, parallel work)", Tools: sync.OnceValue(func() []tool.Extra {
		spec := model.Tool{Name: "subagent", Description: description + t.Agents(), Schema: json.RawMessage(schema)}
		return []tool.Extra{{Tool: spec, Prepare: t.prepare, ReadOnly: true}}
	})}
}

func (t *Team) prepare(raw json.RawMessage) (tool.Call, error) {
	var r Request
	if json.Unmarshal(raw, &r) != nil || strings.TrimSpace(r.Prompt) == "" || len(r.Prompt) > maxPrompt {
		return tool.Call{}, fmt.Errorf("subagent takes {agent, prompt, background, session, worktree}, with a prompt of up to %d KiB", maxPrompt>>10)
	}
	run := func(ctx context.Context) tool.Result {
		m, err := t.start(ctx, r)
		switch {
		case err != nil:
			return tool.Result{IsError: true, Brief: "not started", Text: "No subagent was started: " + hint.Sentences(err)}
		case r.Background:
			return tool.Result{Brief: "started", Text: fmt.Sprintf("The subagent %s is at work. Go on, or answer and sleep: its answer will wake you.", m)}
		}
		return t.await(ctx, m)
	}
	return tool.Call{
		Action: rules.Action{Kind: rules.Mcp, Command: "reeve.subagent", Own: true}, Summary: cmp.Or(r.Session, r.Agent, "builtin") + ": " + r.Prompt, Run: run,
	}, nil
}
