package op

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"reeve/internal/agent/memory"
	"reeve/internal/guard/access"
	"reeve/internal/platform/hint"
)

// TidyInput says whether to tidy, or only to tell.
type TidyInput struct {
	DryRun bool `json:"dry_run,omitempty" doc:"say what would be archived, and call no model"`
	Within
}

// Tidied lists what went to the archive.
type Tidied struct {
	Archived []memory.Retired `json:"archived"`
}

// TidyMemory merges agents' notes and ages them out, as a server does every hour.
func TidyMemory() Op[TidyInput, Tidied] {
	return define(withMind((*mind).tidy), Spec{
		Name: "memory tidy", Summary: "Archive agents' notes that repeat others, or have long gone unused", Route: "POST /v1/memory/tidy", Scope: access.Approve,
	})
}

func (m *mind) tidier(ctx context.Context) memory.Tidier {
	return memory.Tidier{Index: m.index(ctx), MaxAge: m.settings.Memory.MaxAge}
}

func (m *mind) tidy(ctx context.Context, in TidyInput) (Tidied, error) {
	done, t, folders := Tidied{[]memory.Retired{}}, m.tidier(ctx), m.inUse()
	if t.DryRun = in.DryRun; m.settings.Memory.Auto {
		t.Think = m.thinker(nil)
	}
	wider := slices.DeleteFunc(slices.Clone(folders), func(f memory.Folder) bool { return f.Scope == memory.Agent })
	for _, f := range folders[len(wider):] {
		retired, err := t.Tidy(ctx, f, wider...)
		if done.Archived = append(done.Archived, retired...); err != nil {
			return done, err
		}
	}
	return done, m.enabled()
}

// IndexInput says how much to index.
type IndexInput struct {
	Rebuild bool `json:"rebuild,omitempty" doc:"throw the whole index away first; embeddings are then paid for again"`
	Within
}

// Indexed counts what can be searched.
type Indexed struct {
	Notes   int           `json:"notes"`
	Bases   []memory.Base `json:"knowledge"`
	Warning string        `json:"warning,omitempty"`
}

// IndexMemory does at once all that searches would catch up on.
func IndexMemory() Op[IndexInput, Indexed] {
	return define(withMind((*mind).indexAll), Spec{
		Name: "memory index", Summary: "Index and embed all notes and documents now", Route: "POST /v1/memory/index", Scope: access.Approve,
	})
}

func (m *mind) indexAll(ctx context.Context, in IndexInput) (out Indexed, err error) {
	bases, hider, err := m.knowledge(ctx)
	if err == nil && in.Rebuild {
		err = m.Store.Write(ctx, memory.Clear)
	}
	if err != nil {
		return out, err
	}
	x := m.index(ctx)
	ofNotes, notes, errNotes := x.Follow(ctx, m.inUse()...)
	ofBases, leftOut, err := x.FollowBases(ctx, hider, bases...)
	if err = cmp.Or(errNotes, err); err != nil {
		return out, err
	}
	if out.Notes, out.Warning = len(notes), leftOut; x.Embedder != nil {
		if _, err := x.Embed(ctx, append(ofNotes, ofBases...), maxErrandCalls); err != nil {
			out.Warning = strings.TrimSpace(leftOut + " Not all is embedded, though all can be found by its words: " + hint.Sentences(err))
		}
	}
	out.Bases, err = memory.Bases(m.Store.Read(ctx), m.Root)
	return out, cmp.Or(err, x.Sweep(ctx))
}
