package session

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"reeve/internal/agent/tool"
	"reeve/internal/guard/rules"
	"reeve/internal/platform/model"
	"reeve/internal/platform/store"
	"reeve/internal/platform/text"
	"reeve/internal/platform/trace"
)

// maxInlineDiff is the size, in bytes, above which a diff is stored as a blob.
const maxInlineDiff = 16 << 10

// errUnrecorded marks a failure to store the result of something that was done.
var errUnrecorded = errors.New("a result could not be recorded")

func unrecorded(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%w: %w", errUnrecorded, err)
}

// Do is the only place where an agent's effect runs: gate, intent, run, result.
func (h host) Do(ctx context.Context, e Effect) error {
	done := ToolFinished{CallID: e.CallID, Tool: e.Tool, Summary: e.Summary}
	ctx, span := trace.Start(ctx, trace.Internal, "execute_tool")
	defer endToolSpan(span, &done)
	refusal := h.admit(ctx, e)
	if refusal == nil && e.Before != nil {
		refusal = e.Before(ctx, e.CallID)
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if halt, ok := errors.AsType[*Halt](refusal); ok {
		return halt
	}
	if refusal != nil {
		done.Status, done.Output, done.Brief = ToolRefused, "Refused: "+refusal.Error(), "refused"
		err := h.Record(ctx, done)
		if e.Refused != nil {
			e.Refused(refusal)
		}
		return err
	}

	if err := h.Write(ctx, func(tx *store.Tx) error { return h.recordIntent(tx, e) }); err != nil {
		return err
	}
	start := time.Now()
	shown, hide := h.Showing(ctx, e.CallID)
	result := e.Run(shown)
	if hide(); e.Then != nil {
		e.Then(ctx, &result)
	}
	done.DurationMS = time.Since(start).Milliseconds()
	note, halt := h.aftermathOf(e)
	if note != "" {
		result.Text = strings.TrimSpace(result.Text + "\n" + note)
	}
	if err := h.Write(ctx, func(tx *store.Tx) error { return h.recordResult(tx, &done, result) }); err != nil {
		return unrecorded(err)
	}
	return cmp.Or(halt, result.Halt)
}

// aftermathOf leaves what the sandbox has refused to the command that a call at the socket came from.
func (h host) aftermathOf(e Effect) (note string, halt error) {
	if strings.HasPrefix(e.CallID, SocketCall) {
		return "", nil
	}
	return h.gate.Aftermath()
}

// admit screens all of an effect's claims first, so that nobody is asked about one
// part of something that another part rules out.
func (h host) admit(ctx context.Context, e Effect) error {
	if e.Veto != nil {
		return e.Veto
	}
	if len(e.Claims) == 0 {
		return h.gate.Admit(ctx, h.Runner, e)
	}
	for _, screen := range []bool{true, false} {
		for _, c := range e.Claims {
			if c.Doubtful && !screen {
				continue
			}
			part := Effect{CallID: c.ID, Tool: e.Tool, Call: tool.Call{Action: c.Action, Summary: c.Summary}, Screen: screen, Doubt: e.Doubt}
			if err := h.gate.Admit(ctx, h.Runner, part); err != nil {
				return err
			}
		}
	}
	return nil
}

func (h host) Witness(ctx context.Context, sights ...Sight) error {
	record := func(tx *store.Tx) error {
		for _, s := range sights {
			if err := h.recordSight(tx, s); err != nil {
				return err
			}
		}
		return nil
	}
	return h.endAnswer(func() error { return unrecorded(h.Write(ctx, record)) })
}

func (h host) recordSight(tx *store.Tx, s Sight) error {
	if s.Said != nil {
		return tx.Append(h.ID, AssistantMessage{Message: *s.Said, Stop: model.StopEnd})
	}
	if s.Begun {
		if err := h.recordIntent(tx, s.Effect); err != nil {
			return err
		}
	}
	if s.Result == nil {
		return nil
	}
	return h.recordResult(tx, &ToolFinished{CallID: s.Effect.CallID, Tool: s.Effect.Tool, Summary: s.Effect.Summary}, *s.Result)
}

func (h host) Aftermath() (string, error) { return h.gate.Aftermath() }

func (h host) recordIntent(tx *store.Tx, e Effect) error {
	intent, err := h.intentOf(tx, e.Call)
	intent.CallID, intent.Tool = e.CallID, e.Tool
	if err != nil {
		return err
	}
	return tx.Append(h.ID, intent)
}

// intentOf saves what a call will replace.
func (h host) intentOf(tx *store.Tx, e tool.Call) (intent ToolStarted, err error) {
	intent.Summary = e.Summary
	if intent.Action, intent.DiffBlob, err = Inline(tx, e.Action); err != nil {
		return intent, err
	}
	for _, part := range e.Parts {
		part.Action.Diff = ""
		saved, err := h.intentOf(tx, part)
		if err != nil {
			return intent, err
		}
		intent.Parts = append(intent.Parts, saved)
	}
	if old := string(e.Replaces); old == "" || !e.Private && tx.Mask(old) == old {
		intent.ReplacedBlob, err = tx.PutBlob(e.Replaces)
	} else {
		intent.ReplacedFile, err = h.store.SetAside(e.Replaces)
	}
	return intent, err
}

func (h host) recordResult(tx *store.Tx, done *ToolFinished, result tool.Result) (err error) {
	done.Status, done.Output, done.Brief, done.State, done.Images = ToolOK, result.Text, result.Brief, result.State, nil
	if result.IsError {
		done.Status = ToolFailed
	}
	if done.OutputBlob, err = tx.PutBlob([]byte(tx.Mask(string(result.Full)))); err != nil {
		return err
	}
	for _, image := range result.Images {
		name, err := tx.PutBlob(image.Data)
		if err != nil {
			return err
		}
		done.Images = append(done.Images, Image{image.MediaType, name})
	}
	if todos := done.State.Todos; todos != nil {
		return tx.Append(h.ID, *done, TodosChanged{*todos})
	}
	return tx.Append(h.ID, *done)
}

// Inline makes an action small enough for an event. A long diff is cut, and the
// whole of it becomes the blob that is named.
func Inline(tx *store.Tx, a rules.Action) (_ rules.Action, blob string, err error) {
	if a.Diff = tx.Mask(a.Diff); len(a.Diff) > maxInlineDiff {
		blob, err = tx.PutBlob([]byte(a.Diff))
		a.Diff = text.Head(a.Diff, maxInlineDiff)
	}
	return a, blob, err
}
