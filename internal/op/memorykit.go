package op

import (
	"cmp"
	"context"
	"encoding/json"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"reeve/internal/agent/builtin"
	"reeve/internal/agent/desk"
	"reeve/internal/agent/memory"
	"reeve/internal/agent/session"
	"reeve/internal/platform/config"
	"reeve/internal/platform/fspath"
	"reeve/internal/platform/text"
)

const memoryNote builtin.NoteKind = "memory"

func isMemoryTool(name string) bool {
	return strings.HasPrefix(name, "memory_") || strings.HasPrefix(name, "knowledge_")
}

// addMemory gives any agent the tools of memory at its desk, and a few notes to begin with.
// Nothing that goes wrong in memory fails the run.
func (o outfitter) addMemory(_ context.Context, k *kit) error {
	set, purse := o.ws.settings.Memory, &lent{session.Meter{Runner: o.runner, Budget: o.gate.Budget}, o.run.Caps}
	reads := o.lineage != nil || o.run.Mode == planMode || o.run.Reading
	tools := o.desk.Tools
	o.desk.Tools = sync.OnceValue(func() []desk.Tool {
		return purse.pay(slices.DeleteFunc(tools(), func(t desk.Tool) bool {
			return isMemoryTool(t.Name) && (!set.Enabled || reads && !t.Annotations.ReadOnlyHint)
		}))
	})
	if !set.Enabled || len(o.pin.Tools) > 0 && !slices.Contains(o.pin.Tools, desk.Name) {
		return nil
	}
	k.Shelves = append(k.Shelves, o.desk.Shelf("memory: remember, search notes, knowledge base", isMemoryTool))
	if o.lineage != nil {
		return nil
	}
	if o.session.Turns == 0 && fspath.Exists(filepath.Join(o.Home.Data, memory.Dir)) {
		o.offerNotes(k, purse)
	}
	if set.Auto && memory.Agent.On(set) && !reads {
		k.Compacting = append(k.Compacting, func(ctx context.Context, leaving builtin.Leaving) error {
			if err := o.saveLeaving(ctx, purse, leaving.Transcript); err != nil && ctx.Err() == nil {
				o.Log.WarnContext(ctx, "no notes were saved before compaction", "session", o.session.ID, "error", err)
			}
			return nil
		})
	}
	return nil
}

// pay has the run pay for the model calls of memory's tools.
func (purse *lent) pay(tools []desk.Tool) []desk.Tool {
	for i, t := range tools {
		if isMemoryTool(t.Name) {
			tools[i].Run = func(ctx context.Context, arguments json.RawMessage) *mcp.CallToolResult {
				return t.Run(context.WithValue(ctx, lentKey{}, purse), arguments)
			}
		}
	}
	return tools
}

// mind returns that of the run's agent. The run must be recorded.
func (o outfitter) mind(ctx context.Context, purse *lent) (*mind, error) {
	m, err := o.mindAt(ctx, o.ws.root)
	if err == nil {
		m.keys, m.purse = o.keys, purse
		m.own, err = session.Find(o.Store.Read(ctx), o.session.ID)
	}
	return m, err
}

// offerNotes has the first message followed by the notes that match it. They are in the
// ledger from then on, so every later request begins the same.
func (o outfitter) offerNotes(k *kit, purse *lent) {
	offered := false
	offer := func(ctx context.Context, prompt string) string {
		if offered {
			return ""
		}
		offered = true
		m, err := o.mind(ctx, purse)
		var found memory.Found[memory.Note]
		if err == nil {
			found, err = m.index(ctx).Notes(ctx, prompt, memory.Offered, m.inUse()...)
		}
		if err != nil || found.Warning != "" {
			o.Log.WarnContext(ctx, "the search of memory fell short", "session", o.session.ID, "warning", found.Warning, "error", err)
		}
		return memory.Offer(found.Matches)
	}
	k.Tell = append(k.Tell, func(ctx context.Context, in session.Input) (builtin.Noted, error) {
		var prompt string
		for _, m := range in.Messages {
			prompt += m.Words() + "\n"
		}
		return builtin.Noted{Kind: memoryNote, Text: offer(ctx, prompt)}, nil
	})
	if o.pin.Driver == config.ACPDriver {
		k.intake = append(k.intake, func(ctx context.Context, m session.UserMessage) (string, error) {
			// A command of the agent's own would take the notes for its arguments.
			if !strings.HasPrefix(m.Words(), "/") {
				if notes := offer(ctx, m.Words()); notes != "" {
					return m.Words() + "\n\n" + notes, nil
				}
			}
			return m.Words(), nil
		})
	}
}

func (o outfitter) saveLeaving(ctx context.Context, purse *lent, transcript string) error {
	m, err := o.mind(ctx, purse)
	if err != nil {
		return err
	}
	client, err := m.memoryModel(ctx, o.client)
	if err != nil {
		return err
	}
	lessons, err := m.reflect(ctx, client, memory.Work{Record: text.Ends(transcript, recordFor(client))})
	return cmp.Or(err, m.keep(ctx, lessons.Notes, memory.AtCompaction))
}
