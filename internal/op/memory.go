package op

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"os"
	"slices"
	"strings"
	"time"

	"reeve/internal/agent/memory"
	"reeve/internal/guard/access"
	"reeve/internal/platform/config"
	"reeve/internal/platform/hint"
)

const usualRecalled, maxRecalled = 5, 50

func memoryOps() []Operation {
	return []Operation{
		DescribeMemory(), ListMemories(), SearchMemory(), ShowMemory(), SaveMemory(), EditMemory(), MoveMemory(), ForgetMemory(), RestoreMemory(), TidyMemory(), IndexMemory(),
		ListKnowledge(), AddKnowledge(), RemoveKnowledge(), SearchKnowledge(), AskKnowledge(), ShowKnowledgeAnswer(),
	}
}

// MemoryStatus says what is on, and where the notes are.
type MemoryStatus struct {
	Enabled        bool          `json:"enabled"`
	Auto           bool          `json:"auto"`
	Strict         bool          `json:"strict"`
	EmbeddingModel string        `json:"embedding_model,omitempty"`
	Scopes         []MemoryScope `json:"scopes"`
}

// A MemoryScope is one folder of notes.
type MemoryScope struct {
	Scope  memory.Scope `json:"scope"`
	Agent  string       `json:"agent,omitempty"`
	On     bool         `json:"on"`
	Notes  int          `json:"notes"`
	Folder string       `json:"folder"`
}

// DescribeMemory says how memory stands in a workspace.
func DescribeMemory() Op[Within, MemoryStatus] {
	status := func(m *mind, _ context.Context, _ Within) (MemoryStatus, error) {
		set := m.settings.Memory
		s, folders := MemoryStatus{set.Enabled, set.Auto, set.Strict, set.EmbeddingModel, nil}, m.Folders("")
		if len(folders) == 2 {
			folders = m.Folders(config.BuiltinAgent)
		}
		for _, f := range folders {
			notes, err := memory.Read(false, f)
			if err != nil {
				return s, err
			}
			s.Scopes = append(s.Scopes, MemoryScope{f.Scope, f.Agent, f.Scope.On(set), len(notes), f.Path})
		}
		return s, nil
	}
	return define(withMind(status), Spec{Name: "memory status", Summary: "Show what memory has on, and where its files are", Route: "GET /v1/memory", Scope: access.Read})
}

// MemoriesInput picks notes.
type MemoriesInput struct {
	Scope    string `json:"scope,omitempty" value:"SCOPE" doc:"only those of user, workspace or agent"`
	Archived bool   `json:"archived,omitempty" doc:"list those that were forgotten, merged or aged out instead"`
	Within
	Paging
}

// ListMemories lists a workspace's notes and the user's, the newest first.
func ListMemories() Op[MemoriesInput, Page[memory.Note]] {
	return define(withMind((*mind).listNotes), Spec{Name: "memory list", Summary: "List the notes in memory", Route: "GET /v1/memory/notes", Scope: access.Read})
}

func (m *mind) listNotes(_ context.Context, in MemoriesInput) (p Page[memory.Note], err error) {
	folders := m.Folders("")
	if in.Scope != "" {
		scope, err := memory.ParseScope(in.Scope)
		if err != nil {
			return p, err
		}
		folders = slices.DeleteFunc(folders, func(f memory.Folder) bool { return f.Scope != scope })
	}
	notes, errRead := memory.Read(in.Archived, folders...)
	p, err = pageOf(in.Paging, notes, func(n memory.Note) string { return fmt.Sprint(math.MaxInt64/2-n.Created.Unix(), n.ID) })
	for i, n := range p.Items {
		p.Items[i] = m.shown(n)
	}
	return p, cmp.Or(errRead, err)
}

func (m *mind) shown(n memory.Note) memory.Note {
	n.Text = m.keys.masker.Mask(n.Text)
	return n
}

// QueryInput is a search.
type QueryInput struct {
	Query string `json:"query" arg:"QUERY" doc:"what to look for, in any words"`
	Limit int    `json:"limit,omitempty" value:"N" doc:"how many matches: 5 unless given, and 50 at most"`
	Within
}

func (in QueryInput) check() (limit int, err error) {
	switch {
	case strings.TrimSpace(in.Query) == "" || len(in.Query) > MaxAnswerText:
		err = hint.Invalidf("the query must have from 1 to %d bytes", MaxAnswerText)
	case in.Limit < 0 || in.Limit > maxRecalled:
		err = hint.Invalidf("the limit must be from 1 to %d", maxRecalled)
	}
	return cmp.Or(in.Limit, usualRecalled), err
}

// NotesFound is the notes that match a query, best first.
type NotesFound memory.Found[memory.Note]

// SearchMemory finds notes by their words, and by their meaning if a model is set for that.
func SearchMemory() Op[QueryInput, NotesFound] {
	search := func(m *mind, ctx context.Context, in QueryInput) (NotesFound, error) {
		limit, err := in.check()
		if err = cmp.Or(err, m.enabled()); err != nil {
			return NotesFound{}, err
		}
		found, err := m.index(ctx).Notes(ctx, in.Query, limit, m.inUse()...)
		return NotesFound(found), err
	}
	return define(withMind(search), Spec{
		Name: "memory search", Summary: "Search the notes that were remembered from earlier sessions", Route: "GET /v1/memory/search", Scope: access.Read,
	})
}

// MemoryID names a note.
type MemoryID struct {
	ID string `json:"id" arg:"ID" doc:"the note's id"`
	Within
}

// ShowMemory returns one, archived or not.
func ShowMemory() Op[MemoryID, memory.Note] {
	show := func(m *mind, _ context.Context, in MemoryID) (memory.Note, error) {
		return m.change(in.ID, func(n memory.Note) (memory.Note, error) { return n, nil })
	}
	return define(withMind(show), Spec{Name: "memory show", Summary: "Read a note, and where it came from", Route: "GET /v1/memory/notes/{id}", Scope: access.Read})
}

func (m *mind) change(id string, do func(memory.Note) (memory.Note, error)) (memory.Note, error) {
	n, err := memory.Find(id, m.Folders(m.own.Agent)...)
	if err == nil {
		n, err = do(n)
	}
	return m.shown(n), err
}

// writer returns the agent whose notes a caller may change, or "" for a person, who may change any.
func (m *mind) writer(ctx context.Context) (agent string, err error) {
	switch {
	case m.own.Parent != "":
		return "", hint.With(hint.Forbidden.Refusef("a subagent only reads memory"), "Say it in your answer instead.")
	case m.own.Mode == planMode:
		return "", hint.Forbidden.Refusef("in plan mode, memory is only read")
	case m.own.ID != "":
		return m.own.Agent, m.enabled()
	case access.From(ctx).Need(access.Approve) != nil:
		return guest, m.enabled()
	}
	return "", nil
}

// SaveMemoryInput is something to remember.
type SaveMemoryInput struct {
	Text  string `json:"text" arg:"TEXT" audit:"-" doc:"one lasting fact, in a few sentences that stand alone"`
	Scope string `json:"scope,omitempty" value:"SCOPE" doc:"who is given it: agent (one agent in this workspace; an agent's default), workspace (a person's default) or user; from an agent, those two wait for a person's approval"`
	Agent string `json:"agent,omitempty" value:"NAME" doc:"whose it is, in the agent scope"`
	Within
}

// NoteSaved says what became of a note.
type NoteSaved struct {
	Note *memory.Note `json:"note,omitempty" doc:"absent if all that there is waits for approval"`
	Ask  string       `json:"ask,omitempty" doc:"the ask by which a person can give it the wider scope; nothing waits for that"`
}

// SaveMemory remembers something.
func SaveMemory() Op[SaveMemoryInput, NoteSaved] {
	return define(withMind((*mind).saveNote), Spec{
		Name: "memory save", Summary: "Remember a fact or a preference for later sessions, as a note", Route: "POST /v1/memory/notes", Scope: access.Run,
	})
}

func (m *mind) saveNote(ctx context.Context, in SaveMemoryInput) (out NoteSaved, err error) {
	agent, err := m.writer(ctx)
	if err != nil {
		return out, err
	}
	usual, limit := memory.Agent, memory.MaxNote
	if agent == "" {
		limit = memory.MaxWritten
	}
	if agent == "" && in.Agent == "" {
		usual = memory.Workspace
	}
	words, errText := m.scrub(in.Text, limit)
	to, err := m.folderOf(cmp.Or(in.Scope, string(usual)), cmp.Or(agent, in.Agent))
	if err = cmp.Or(errText, err); err != nil {
		return out, err
	}
	n := memory.Note{Text: words, Kept: agent == "", Origin: memory.Origin{
		By: cmp.Or(m.own.Agent, access.From(ctx).Name), How: memory.OnRequest, Created: time.Now(), Session: m.own.ID, Task: m.own.Task,
	}}
	if agent == "" {
		n, err = to.Save(n)
		made(ctx, n.ID)
		return NoteSaved{Note: &n}, err
	}
	if !to.Scope.On(m.settings.Memory) {
		return out, hint.With(hint.Conflict.Refusef("the %s scope of memory is turned off", to.Scope), "Give another scope.")
	}
	if memory.Agent.On(m.settings.Memory) {
		out.Note, err = m.saveOwn(ctx, agent, n)
	}
	if err == nil && to.Scope != memory.Agent {
		out.Ask, err = m.propose(ctx, proposal{Agent: agent, Scope: to.Scope, Text: n.Text, Origin: n.Origin})
	}
	return out, err
}

func (m *mind) scrub(given string, limit int) (string, error) {
	words, err := memory.Check(given, limit)
	return m.keys.masker.Mask(words), err
}

func (m *mind) folderOf(scope, agent string) (memory.Folder, error) {
	parsed, err := memory.ParseScope(scope)
	if err != nil {
		return memory.Folder{}, err
	}
	return m.Folder(parsed, agent)
}

// saveOwn adds to an agent's own notes. It tidies them first, as a home with no server has nobody else to.
func (m *mind) saveOwn(ctx context.Context, agent string, n memory.Note) (*memory.Note, error) {
	own, err := m.Folder(memory.Agent, agent)
	if err == nil {
		_, err = m.tidier(ctx).Tidy(ctx, own)
	}
	if err == nil {
		n, err = own.Save(n)
	}
	return &n, err
}

// EditMemoryInput is a note's new text.
type EditMemoryInput struct {
	MemoryID
	Text string `json:"text" arg:"TEXT" audit:"-" doc:"its new text"`
	Edited
}

// EditMemory replaces a note's text, which makes it a person's.
func EditMemory() Op[EditMemoryInput, memory.Note] {
	edit := func(m *mind, _ context.Context, in EditMemoryInput) (memory.Note, error) {
		return m.change(in.ID, func(n memory.Note) (memory.Note, error) {
			words, err := m.scrub(in.Text, memory.MaxWritten)
			if in.Revision != 0 && in.Revision != n.Revision {
				err = hint.With(hint.Conflict.Refusef("note %s has changed since you read it", n.ID), "Read it again, and repeat your edit.")
			}
			if err != nil {
				return n, err
			}
			return n.Rewrite(words)
		})
	}
	return define(withMind(edit), Spec{Name: "memory edit", Summary: "Replace the text of a note", Route: "PATCH /v1/memory/notes/{id}", Scope: access.Approve})
}

// MoveMemoryInput is a note's new scope.
type MoveMemoryInput struct {
	MemoryID
	Scope string `json:"scope" arg:"SCOPE" doc:"user, workspace or agent"`
	Agent string `json:"agent,omitempty" value:"NAME" doc:"whose it is, in the agent scope"`
}

// MoveMemory gives a note another scope, and with that another id.
func MoveMemory() Op[MoveMemoryInput, memory.Note] {
	move := func(m *mind, ctx context.Context, in MoveMemoryInput) (memory.Note, error) {
		return m.change(in.ID, func(n memory.Note) (memory.Note, error) {
			to, err := m.folderOf(in.Scope, cmp.Or(in.Agent, n.Agent))
			if err != nil {
				return n, err
			}
			return n.Move(to, access.From(ctx).Name)
		})
	}
	return define(withMind(move), Spec{Name: "memory move", Summary: "Give a note another scope", Route: "POST /v1/memory/notes/{id}/move", Scope: access.Approve})
}

// ForgetMemoryInput names a note to be rid of.
type ForgetMemoryInput struct {
	MemoryID
	Purge bool `json:"purge,omitempty" doc:"delete its file, and keep no copy in the archive"`
}

// ForgetMemory archives a note. An agent can do that only to those that it saved.
func ForgetMemory() Op[ForgetMemoryInput, memory.Note] {
	return define(withMind((*mind).forgetNote), Spec{
		Name: "memory forget", Summary: "Forget a note that is wrong or out of date", Route: "POST /v1/memory/notes/{id}/forget", Scope: access.Run,
	})
}

func (m *mind) forgetNote(ctx context.Context, in ForgetMemoryInput) (memory.Note, error) {
	agent, err := m.writer(ctx)
	if err != nil {
		return memory.Note{}, err
	}
	own, _ := m.Folder(memory.Agent, agent) // Without a workspace, no note is in it.
	return m.change(in.ID, func(n memory.Note) (memory.Note, error) {
		switch {
		case agent != "" && (n.Kept || in.Purge || n.Scope != memory.Agent || n.Agent != own.Agent):
			return n, hint.With(hint.Forbidden.Refusef("only a person can do that to note %s", n.ID), "Tell them what is wrong with it.")
		case in.Purge:
			x := m.index(ctx)
			errRemove := os.Remove(n.File)
			_, _, err := x.Follow(ctx, m.Folders("")...)
			return n, cmp.Or(errRemove, err, x.Sweep(ctx))
		}
		return n.Archive(true)
	})
}

// RestoreMemory brings one back from the archive.
func RestoreMemory() Op[MemoryID, memory.Note] {
	restore := func(m *mind, _ context.Context, in MemoryID) (memory.Note, error) {
		return m.change(in.ID, func(n memory.Note) (memory.Note, error) { return n.Archive(false) })
	}
	return define(withMind(restore), Spec{
		Name: "memory restore", Summary: "Bring a note back from the archive", Route: "POST /v1/memory/notes/{id}/restore", Scope: access.Approve,
	})
}
