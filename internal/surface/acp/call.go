package acp

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	sdk "github.com/coder/acp-go-sdk"

	"reeve/internal/agent/session"
	"reeve/internal/agent/tool"
	"reeve/internal/guard/rules"
	"reeve/internal/op"
	"reeve/internal/platform/model"
	"reeve/internal/platform/text"
	"reeve/internal/work/verify"
)

// maxShown is how many bytes of a call's output an editor gets.
const maxShown = 32 << 10

// A call is a tool call, or a check, that the editor has been told of.
type call struct {
	id        sdk.ToolCallId
	arguments json.RawMessage
	started   bool
	// content is its diffs or its terminal, which stay in place of its output.
	content []sdk.ToolCallContent
}

// announce shows a call that the agent wants to make, unless it is shown already.
func (v *view) announce(c model.Call) *call {
	if v.calls[c.ID] == nil {
		v.calls[c.ID] = &call{id: sdk.ToolCallId(c.ID), arguments: c.Arguments}
		v.send(sdk.SessionUpdate{ToolCall: &sdk.SessionUpdateToolCall{
			ToolCallId: sdk.ToolCallId(c.ID), Title: text.Line(c.Name), Kind: kindOfTool(c.Name), Status: sdk.ToolCallStatusPending, RawInput: c.Arguments,
		}})
	}
	return v.calls[c.ID]
}

func kindOfTool(name string) sdk.ToolKind {
	return cmp.Or(map[string]sdk.ToolKind{
		"read": sdk.ToolKindRead, "edit": sdk.ToolKindEdit, "write": sdk.ToolKindEdit, "bash": sdk.ToolKindExecute,
		"grep": sdk.ToolKindSearch, "glob": sdk.ToolKindSearch, "todo": sdk.ToolKindThink,
	}[name], sdk.ToolKindOther)
}

// describe tells of a call by the action that the gate judges, and not by the
// model's spelling of it, so that a client can judge by the same.
func (v *view) describe(c *call, name, summary string, a rules.Action) sdk.ToolCallUpdate {
	kind, title := kindOfTool(name), strings.TrimSpace(name+" "+summary)
	input := map[string]any{}
	_ = json.Unmarshal(c.arguments, &input) // A call may have none.
	if input == nil {
		input = map[string]any{}
	}
	locations, content := []sdk.ToolCallLocation{}, []sdk.ToolCallContent{}
	switch path := v.spelled(a.Path); a.Kind {
	case rules.Bash:
		kind, title, input = sdk.ToolKindExecute, summary, map[string]any{"command": a.Command, "cwd": path, "outside": a.Outside}
	case rules.Net:
		kind, input = sdk.ToolKindFetch, map[string]any{"host": a.Host, "port": a.Port}
	case rules.Mcp:
		title, input = summary, map[string]any{"tool": a.Command, "arguments": input}
	case rules.Read:
		if input["path"], locations = path, append(locations, sdk.ToolCallLocation{Path: path}); kind == sdk.ToolKindOther {
			kind = sdk.ToolKindRead
		}
	case rules.Edit:
		var line *int64
		content, line = changesIn(path, a.Diff)
		kind, input["path"], locations = sdk.ToolKindEdit, path, append(locations, sdk.ToolCallLocation{Path: path, Line: line})
	}
	raw, _ := json.Marshal(input) // It holds only what JSON held.
	return sdk.ToolCallUpdate{
		ToolCallId: c.id, Title: sdk.PatchSet(text.Line(title)), Kind: sdk.PatchSet(kind), RawInput: sdk.PatchSet(json.RawMessage(raw)),
		Locations: sdk.PatchSet(locations), Content: sdk.PatchSet(content),
	}
}

func (v *view) toolStarted(s session.ToolStarted) {
	if s.DiffBlob != "" {
		s.Action.Diff = cmp.Or(v.blob(s.DiffBlob), s.Action.Diff)
	}
	c := v.announce(model.Call{ID: s.CallID, Name: s.Tool})
	d := v.describe(c, s.Tool, s.Summary, s.Action)
	c.content, _ = d.Content.Value()
	c.started = true
	v.send(sdk.SessionUpdate{ToolCallUpdate: &sdk.SessionToolCallUpdate{
		ToolCallId: c.id, Status: sdk.PatchSet(sdk.ToolCallStatusInProgress),
		Title: d.Title, Kind: d.Kind, RawInput: d.RawInput, Locations: d.Locations, Content: d.Content,
	}})
}

// blob is "" for one that has been pruned.
func (v *view) blob(name string) string {
	var content strings.Builder
	if document, err := op.GetBlob().Call(v.ctx, v.agent.node, op.BlobName{Hash: name}); err == nil {
		_ = document.Write(&content) // A builder takes all.
	}
	return content.String()
}

// running returns a call that is under way, if any. A command runs alone.
func (v *view) running() *call {
	for _, c := range v.calls {
		if c.started {
			return c
		}
	}
	return nil
}

func (v *view) toolFinished(f session.ToolFinished) {
	// It was shown as cut short when its run ended.
	if v.calls[f.CallID] == nil && (f.Status == session.ToolNotRun || f.Status == session.ToolUnknown) {
		return
	}
	c := v.announce(model.Call{ID: f.CallID, Name: f.Tool})
	if !c.started && f.Summary != "" {
		v.send(sdk.UpdateToolCall(c.id, sdk.WithUpdateTitle(text.Line(f.Tool+" "+f.Summary))))
	}
	v.finish(c, f.Status == session.ToolOK, f.Output)
	if f.State.Todos != nil {
		v.send(planOf(*f.State.Todos))
	}
	v.betweenSteps()
}

func (v *view) finish(c *call, ok bool, output string) {
	delete(v.calls, string(c.id))
	status, content := sdk.ToolCallStatusCompleted, c.content
	if !ok {
		// A diff that failed was not made.
		status, content = sdk.ToolCallStatusFailed, slices.DeleteFunc(content, func(c sdk.ToolCallContent) bool { return c.Diff != nil })
	}
	if len(content) == 0 {
		content = []sdk.ToolCallContent{fenced(output)}
	}
	v.send(sdk.UpdateToolCall(c.id, sdk.WithUpdateStatus(status), sdk.WithUpdateContent(content)))
}

// fenced keeps output from being read as Markdown.
func fenced(output string) sdk.ToolCallContent {
	output, fence := strings.TrimSuffix(text.Ends(text.Clean(output), maxShown), "\n"), "```"
	for strings.Contains(output, fence) {
		fence += fence
	}
	return sdk.ToolContent(sdk.TextBlock(fence + "\n" + output + "\n" + fence))
}

// planOf leaves out what was cancelled, for which a plan has no status.
func planOf(todos []tool.Todo) sdk.SessionUpdate {
	entries := []sdk.PlanEntry{}
	for _, todo := range todos {
		if todo.Status != "cancelled" {
			entries = append(entries, sdk.PlanEntry{Content: todo.Content, Priority: sdk.PlanEntryPriorityMedium, Status: sdk.PlanEntryStatus(todo.Status)})
		}
	}
	return sdk.UpdatePlan(entries...)
}

func roundName(attempt int) string {
	if attempt == 0 {
		return "Check, before the work"
	}
	return fmt.Sprint("Check, attempt ", attempt)
}

func (v *view) checksStarted(seq int64, round string, commands []string) {
	v.checks = nil
	for i, command := range commands {
		c := &call{id: sdk.ToolCallId(fmt.Sprintf("check:%d:%d", seq, i))}
		v.calls[string(c.id)], v.checks = c, append(v.checks, c)
		v.send(sdk.StartToolCall(c.id, round+": "+text.Line(command), sdk.WithStartKind(sdk.ToolKindExecute),
			sdk.WithStartStatus(sdk.ToolCallStatusInProgress), sdk.WithStartRawInput(map[string]string{"command": command})))
	}
}

func (v *view) checkFinished(e verify.Evidence) {
	if len(v.checks) == 0 {
		return
	}
	c, evidence := v.checks[0], "It "+e.Status()
	if v.checks = v.checks[1:]; e.Tree != "" {
		evidence += fmt.Sprintf(" on tree %.12s", e.Tree)
	}
	v.send(sdk.UpdateToolCall(c.id, sdk.WithUpdateRawOutput(e)))
	v.finish(c, e.Passed, evidence+".\n"+e.Excerpt)
}
