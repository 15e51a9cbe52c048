// Package external drives another maker's agent over the Agent Client Protocol, and
// governs it. What the agent asks leave for passes the one gate, by its arguments and
// never by its title. What it does without asking is bounded by its sandbox, and
// counted. All of it reaches the ledger as the built-in agent's work would.
package external

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	acp "github.com/coder/acp-go-sdk"

	"reeve/internal/agent/cell"
	"reeve/internal/agent/extend"
	"reeve/internal/agent/session"
	"reeve/internal/agent/tool"
	"reeve/internal/guard/rules"
	"reeve/internal/platform/hint"
)

// A Driver runs the turns of one ACP agent, in one run.
type Driver struct {
	cell.Spec
	Pool *Pool
	// Model is the one to ask the agent for, and Mode a mode of its own that the
	// person has pinned. Either may be empty.
	Model, Mode string
	Caps        session.Caps
	// Unconfined says that the agent should be confined, and nothing can do it.
	Unconfined bool
	// Checked says that checks will judge what the agent leaves.
	Checked bool
	// Files, if set, shows what the agent changes and does not report.
	Files    Files
	MCP      []extend.Server
	Patience Patience
	// Own, if set, reports a server.tool that is Reeve's own.
	Own func(tool string) bool

	memory memory
	// steps counts the model calls that the agent seems to have made in this run.
	steps int
}

// maxRestarts is how often in a turn an agent whose sandbox has lost a guard gets a new one.
const maxRestarts = 3

// Turn implements session.Driver.
func (d *Driver) Turn(ctx context.Context, in session.Input, host session.Host) (answer string, err error) {
	for range 1 + maxRestarts {
		if answer, err = d.try(ctx, in, host, err); !errors.Is(err, cell.ErrUnguarded) || ctx.Err() != nil {
			break
		}
	}
	return answer, err
}

// try gives the turn to one process. cutOff is what ended the try before, if any.
func (d *Driver) try(ctx context.Context, in session.Input, host session.Host, cutOff error) (answer string, err error) {
	if d.memory.seq, err = host.Replay(ctx, d.memory.seq, d.memory.follow(in.Session)); err != nil {
		return "", err
	}
	t := newTurn(d, in, host)
	t.cutOff = cutOff
	terms := d.terms(in)
	before := t.snapshot(ctx)
	if t.agent = d.Pool.take(in.Session, fmt.Sprint(terms, d.memory.talk, d.memory.lastPrompt)); t.agent != nil {
		t.agent.masker = in.Masker
		t.agent.cell.Rebind(in.Enclosure())
	}
	prompt, err := t.prepare(ctx)
	if err != nil {
		if t.agent != nil {
			t.agent.close()
		}
		return "", t.withAftermath(err)
	}
	err = t.converse(ctx, prompt)
	ctx = context.WithoutCancel(ctx)
	var errMemory error
	d.memory.seq, errMemory = host.Replay(ctx, d.memory.seq, d.memory.follow(in.Session))
	d.Pool.put(t.agent, in.Session, fmt.Sprint(terms, d.memory.talk, d.memory.lastPrompt), d.Checked)
	err = errors.Join(t.withAftermath(err), errMemory, host.Record(ctx, t.verdict(ctx, before)))
	return t.answer, err
}

// terms describes all that a process is started with.
func (d *Driver) terms(in session.Input) string {
	spec := in.Enclosure().Spec
	terms := []any{d.Agent, d.Profiles.All(), d.Model, d.Mode, d.MCP, in.Dir, spec.Level, spec.Env}
	if spec.Executor != nil {
		terms = append(terms, spec.Executor.Name())
	}
	if spec.Bounds != nil {
		bounds, err := spec.Bounds()
		terms = append(terms, bounds, err == nil)
	}
	return string(encode(terms))
}

// prepare readies the agent for the turn's prompt, and returns that.
func (t *turn) prepare(ctx context.Context) (prompt []acp.ContentBlock, err error) {
	event := Prompted{For: t.Session, Origin: Kept}
	if t.agent == nil {
		if err := t.connect(ctx, &event); err != nil {
			return nil, err
		}
	}
	if t.cutOff != nil {
		event.Notes = append(event.Notes, fmt.Sprintf("Started again in a new sandbox, as %s.", brief(t.Masker, t.cutOff.Error(), 500)))
	}
	p := t.agent
	note, err := p.chooseModel(ctx, t.Model)
	if err != nil {
		return nil, err
	} else if note != "" && event.Origin != Kept {
		event.Notes = append(event.Notes, note)
	}
	if t.leash, err = p.settleMode(ctx, t.Mode); err != nil {
		return nil, err
	}
	if prompt, err = t.prompt(ctx, event.Origin != New); err != nil {
		return nil, err
	}
	model, _ := p.models()
	t.stance = t.leash.stance(p)
	event.Name, event.Version, event.AgentSession = p.AgentInfo.Name, p.AgentInfo.Version, p.SessionID
	event.Mode, event.Stance, event.Model = brief(t.Masker, p.mode(), 100), t.stance, brief(t.Masker, model, 200)
	if err := t.openMeter(ctx, event, len(prompt[0].Text.Text)); err != nil {
		return nil, err
	}
	return prompt, t.host.Record(ctx, event)
}

func (t *turn) connect(ctx context.Context, event *Prompted) (err error) {
	if err := t.leaveToStart(ctx); err != nil {
		return err
	}
	if t.agent, err = spawn(ctx, t.Spec, t.Dir, t.Enclosure(), t.Masker, t.Patience); err != nil {
		return err
	}
	if err := t.agent.initialize(ctx); err != nil {
		return err
	}
	servers, notes := t.agent.servers(t.MCP)
	event.Notes = notes
	event.Origin, err = t.agent.open(ctx, t.Dir, servers, t.memory.talk)
	if event.Origin == New && t.memory.talk != "" {
		event.Notes = append(event.Notes, "The agent can't take up its earlier session, so it is briefed from the ledger.")
	}
	return err
}

// leaveToStart asks a person before an agent runs with nothing around it.
func (t *turn) leaveToStart(ctx context.Context) error {
	if !t.Unconfined {
		return nil
	}
	var refusal error
	e := t.effect("agent", tool.Call{
		Action: rules.Action{Kind: rules.Bash, Command: t.Agent.Command, Path: t.Dir, Outside: true}, Summary: t.Agent.Command,
		Run: func(context.Context) tool.Result { return tool.Result{Brief: "starts unconfined"} },
	})
	e.Refused = func(why error) { refusal = why }
	if err := t.host.Do(ctx, e); err != nil || refusal == nil {
		return err
	}
	why, _, _ := strings.Cut(refusal.Error(), ". ")
	return hint.With(fmt.Errorf("the agent was not started, as there is no sandbox to hold it: %s", why),
		"See `reeve doctor` for how to get a sandbox. Or answer the ask, or run it with --mode full.")
}

func (t *turn) prompt(ctx context.Context, remembers bool) ([]acp.ContentBlock, error) {
	words, err := t.Prompt(ctx, remembers)
	if !remembers && t.Agent.Instructions != "" {
		words = t.Agent.Instructions + "\n\n" + words
	}
	for _, mark := range slices.Sorted(maps.Keys(t.memory.parked)) {
		if q := t.memory.parked[mark]; len(t.Messages) == 0 {
			words += fmt.Sprintf("\n\nThis call was put off until a person could answer. If you still need it, make it again, unchanged: %s %s", q.Tool, q.Summary)
		}
	}
	if t.cutOff != nil {
		words += "\n\nYou were restarted while working on this. Look at what is done already, and go on from there."
	}
	words += t.memory.reminder
	blocks := []acp.ContentBlock{acp.TextBlock(words)}
	for _, m := range t.Messages {
		for _, a := range m.Attachments {
			if a.Image != nil && t.agent.AgentCapabilities.PromptCapabilities.Image {
				data, errBlob := t.host.Blob(ctx, a.Image.Blob)
				blocks, err = append(blocks, acp.ImageBlock(base64.StdEncoding.EncodeToString(data), a.Image.MediaType)), cmp.Or(err, errBlob)
			}
		}
	}
	return blocks, err
}

// withAftermath adds what the sandbox refused the agent's own process. That is often
// the cause of a failure, and the agent seldom knows.
func (t *turn) withAftermath(err error) error {
	note, halt := t.host.Aftermath()
	switch _, halted := errors.AsType[*session.Halt](err); {
	case halted:
		return err
	case halt != nil, err == nil, note == "":
		return cmp.Or(halt, err)
	}
	return fmt.Errorf("%w\n%s", err, strings.TrimSpace(note))
}
