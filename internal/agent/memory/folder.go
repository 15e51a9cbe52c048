package memory

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"reeve/internal/platform/config"
	"reeve/internal/platform/fspath"
	"reeve/internal/platform/hint"
	"reeve/internal/platform/text"
)

const (
	// Dir is the folder, in the home's data, that holds all notes.
	Dir = "memory"
	// MaxNotes is how many one folder takes.
	MaxNotes   = 2000
	archiveDir = "archive"
)

// A Scope says who is given a note.
type Scope string

// The scopes, from the narrowest.
const (
	Agent     Scope = "agent" // one agent, in one workspace
	Workspace Scope = "workspace"
	User      Scope = "user"
)

// ParseScope reads a scope's name, in any letter case.
func ParseScope(word string) (Scope, error) {
	if s := Scope(strings.ToLower(strings.TrimSpace(word))); s == Agent || s == Workspace || s == User {
		return s, nil
	}
	return "", hint.With(hint.Invalidf("%.40q is not a scope", word), "Use user, workspace or agent.")
}

// On reports whether the settings have the scope in use.
func (s Scope) On(m config.Memory) bool {
	return m.Enabled && map[Scope]bool{Agent: m.Scopes.Agent, Workspace: m.Scopes.Workspace, User: m.Scopes.User}[s]
}

// A Library is the notes of a home, as seen from the workspace at Root, which may be none.
type Library struct{ Data, Root string }

// A Folder holds the notes of one scope.
type Folder struct {
	Scope Scope
	Agent string
	// key is its path in the memory, and so the same in a home that has moved.
	key, Path string
}

// Folder returns that of a scope. Only the agent scope has an agent.
func (l Library) Folder(scope Scope, agent string) (Folder, error) {
	f := Folder{Scope: scope, key: string(User)}
	switch {
	case scope != User && l.Root == "":
		return f, hint.With(hint.Invalidf("notes of the %s scope belong to a workspace, and none is named", scope), "Name one, or use the scope user.")
	case scope != User:
		f.key = filepath.Join("workspaces", slug(filepath.Base(l.Root), 4)+"-"+digest(l.Root)[:8])
	}
	if scope == Agent {
		// An agent that is spelled out as a command has a name that no folder can have.
		var unfit error
		if f.Agent, unfit = config.ParseAgentName(cmp.Or(agent, config.BuiltinAgent)); unfit != nil {
			f.Agent = slug(agent, 3) + "-" + digest(agent)[:4]
		}
		f.key = filepath.Join(f.key, "agents", f.Agent)
	}
	f.Path = filepath.Join(l.Data, Dir, f.key)
	return f, nil
}

// Folders returns the user's, the workspace's and one agent's, or with "" every agent's.
func (l Library) Folders(agent string) []Folder {
	user, _ := l.Folder(User, "")
	shared, err := l.Folder(Workspace, "")
	if err != nil {
		return []Folder{user}
	}
	all, agents := []Folder{user, shared}, []string{agent}
	if agent == "" {
		agents, _ = namesIn(filepath.Join(shared.Path, "agents")) // Then there are none.
	}
	for _, name := range agents {
		own, _ := l.Folder(Agent, name)
		all = append(all, own)
	}
	return all
}

// slug returns a name for a file, made of a text's first words.
func slug(s string, count int) string {
	words := strings.FieldsFunc(strings.ToLower(text.Head(s, 200)), func(r rune) bool { return (r < 'a' || r > 'z') && (r < '0' || r > '9') })
	return cmp.Or(text.Head(strings.Join(words[:min(len(words), count)], "-"), 48), "note")
}

func namesIn(dir string) (names []string, err error) {
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for _, e := range entries {
		if !strings.HasPrefix(e.Name(), ".") {
			names = append(names, e.Name())
		}
	}
	return names, err
}

// Read returns the notes of some folders: those in use, or the archived ones.
func Read(archived bool, folders ...Folder) (notes []Note, err error) {
	for _, f := range folders {
		names, err := namesIn(f.dir(archived))
		if err != nil {
			return nil, fmt.Errorf("read the notes: %w", err)
		}
		for _, name := range names {
			if strings.EqualFold(filepath.Ext(name), ".md") {
				notes = append(notes, f.read(name, archived))
			}
		}
	}
	return notes, nil
}

// Find returns the note with an id, archived or not.
func Find(id string, folders ...Folder) (Note, error) {
	for _, archived := range []bool{false, true} {
		notes, err := Read(archived, folders...)
		if err != nil {
			return Note{}, err
		}
		if i := slices.IndexFunc(notes, func(n Note) bool { return strings.EqualFold(n.ID, strings.TrimSpace(id)) }); i >= 0 {
			return notes[i], nil
		}
	}
	return Note{}, hint.With(hint.NotFound.Refusef("there is no note %.40q here", id), "List them with: reeve memory list")
}

func (f Folder) dir(archived bool) string {
	if archived {
		return filepath.Join(f.Path, archiveDir)
	}
	return f.Path
}

func (f Folder) read(name string, archived bool) Note {
	n := Note{
		ID: digest(f.key + "/" + name)[:8], Scope: f.Scope, Agent: f.Agent, Archived: archived,
		File: filepath.Join(f.dir(archived), name), Kept: true, folder: f,
	}
	info, err := os.Stat(n.File)
	var source []byte
	if err == nil {
		n.used = info.ModTime().UTC()
		source, err = config.ReadFile(n.File)
	}
	switch {
	case err != nil:
		n.Problem = text.Line(err.Error())
	case len(source) > 2*MaxWritten:
		n.Problem = fmt.Sprintf("it is longer than %d KiB; add such documents with: reeve knowledge add", MaxWritten>>10)
	default:
		n.parse(string(source))
	}
	return n
}

// freeName returns a file's name that no note has, in use or archived.
func (f Folder) freeName(stem string) string {
	name := stem + ".md"
	for i := 2; fspath.Exists(filepath.Join(f.dir(false), name)) || fspath.Exists(filepath.Join(f.dir(true), name)); i++ {
		name = fmt.Sprintf("%s-%d.md", stem, i)
	}
	return name
}

// Save adds a note, unless one says the same and is kept as well as it would be.
func (f Folder) Save(n Note) (Note, error) {
	had, err := Read(false, f)
	if err != nil {
		return n, err
	}
	if i := slices.IndexFunc(had, func(h Note) bool { return h.Text == n.Text && (h.Kept || !n.Kept) }); i >= 0 {
		had[i].touch()
		return had[i], nil
	}
	if len(had) >= MaxNotes {
		return n, hint.With(hint.TooMany.Refusef("the %s scope has %d notes, which is the most", f.Scope, MaxNotes), "Forget some, or run: reeve memory tidy")
	}
	// With the text's digest in its name, two saves at once never write over each other.
	name := f.freeName(slug(n.Text, 6) + "-" + digest(n.Text)[:6])
	if n.Created.IsZero() {
		n.Created = time.Now()
	}
	err = config.WriteFile(filepath.Join(f.Path, name), n.format())
	return f.read(name, false), err
}

// Rewrite replaces the note's text, and leaves its front matter as it was written.
func (n Note) Rewrite(words string) (Note, error) {
	if n.Problem != "" {
		return n, hint.With(hint.Conflict.Refusef("note %s can't be read: %s", n.ID, n.Problem), "Edit %s by hand.", n.File)
	}
	source := []byte(strings.TrimSpace(n.head) + "\n" + words + "\n")
	// With the agent's very words, its sum would have the note taken for the agent's again.
	var edited Note
	edited.parse(string(source))
	if n.Text, n.Kept = words, true; n.head == "" || !edited.Kept {
		source = n.format()
	}
	err := config.WriteFile(n.File, source)
	return n.folder.read(filepath.Base(n.File), n.Archived), err
}

// Archive takes the note out of use, or with false brings it back.
func (n Note) Archive(archived bool) (Note, error) {
	if n.Archived == archived {
		return n, nil
	}
	n.touch()
	return n.moveTo(n.folder, archived)
}

func (n Note) moveTo(f Folder, archived bool) (Note, error) {
	name := filepath.Base(n.File)
	if fspath.Exists(filepath.Join(f.dir(archived), name)) {
		name = f.freeName(strings.TrimSuffix(name, filepath.Ext(name)))
	}
	err := cmp.Or(os.MkdirAll(f.dir(archived), 0o700), os.Rename(n.File, filepath.Join(f.dir(archived), name)))
	return f.read(name, archived), err
}

// Move gives the note another scope, on a person's word.
func (n Note) Move(to Folder, person string) (Note, error) {
	if !n.Kept {
		n.Kept, n.ApprovedBy = true, person
		if err := config.WriteFile(n.File, n.format()); err != nil {
			return n, err
		}
	}
	if to == n.folder {
		return Find(n.ID, to)
	}
	return n.moveTo(to, false)
}

// touch keeps an agent's note from ageing. At worst it is archived early.
func (n Note) touch() {
	if !n.Kept && time.Since(n.used) > time.Hour {
		_ = os.Chtimes(n.File, time.Time{}, time.Now())
	}
}
