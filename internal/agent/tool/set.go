package tool

import (
	"cmp"
	"context"
	"embed"
	"encoding/json"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"reeve/internal/guard/rules"
	"reeve/internal/guard/sandbox"
	"reeve/internal/guard/secret"
	"reeve/internal/platform/model"
	"reeve/internal/platform/text"
)

//go:embed descriptions
var descriptions embed.FS

// Options say where a Set's tools work.
type Options struct {
	// Dir is the folder where the agent works.
	Dir string
	// Box runs the commands. Closing it ends the background jobs.
	Box *sandbox.Sandbox
	// YieldAfter is when a command with no timeout becomes a job. Zero means two minutes.
	YieldAfter time.Duration
	// Masker hides the secrets in files. It may be nil.
	Masker *secret.Masker
	// Hidden reports a real path that searches and listings must skip. It may be nil.
	Hidden func(path string) bool
	// Only names the tools of the set, if that is not to be all.
	Only []string
	Extensions
}

// A Set is the tools of one session, with what they remember. It is safe for
// concurrent use.
type Set struct {
	dir        string // a real path
	box        *sandbox.Sandbox
	yieldAfter time.Duration
	masker     *secret.Masker
	hidden     func(path string) bool
	tools      []definition
	extra      []Extra
	shelves    []Shelf
	after      []func(context.Context, Call, *Result)
	buffers    Buffers
	terminal   Terminal
	jobs       jobTable
	bell       Bell

	mu       sync.Mutex
	seen     map[string]string
	synced   map[string]string
	shellDir string
	loaded   []string
}

// A definition is one tool.
type definition struct {
	name     string
	readOnly bool
	schema   string
	prepare  func(*arguments) (Call, error)
}

// NewSet returns the tools, with nothing remembered.
func NewSet(o Options) *Set {
	s := &Set{dir: o.Dir, box: o.Box, yieldAfter: cmp.Or(o.YieldAfter, 2*time.Minute), seen: map[string]string{}}
	s.masker, s.buffers, s.terminal, s.synced = o.Masker, o.Buffers, o.Terminal, map[string]string{}
	for _, fit := range o.Fit {
		fit(s, &o.Extensions)
	}
	s.extra, s.shelves, s.after, s.bell = o.Extra, o.Shelves, o.After, o.Bell
	s.hidden = func(path string) bool { return o.Hidden != nil && o.Hidden(path) && !s.isScratch(path) }
	// A folder that can't be resolved is reported by each call that needs it.
	if abs, err := filepath.Abs(o.Dir); err == nil {
		resolved, _ := realPath(abs)
		s.dir = cmp.Or(resolved, abs)
	}
	s.shellDir = s.dir
	s.tools = []definition{
		{"read", true, readSchema, s.prepareRead},
		{"write", false, writeSchema, s.prepareWrite},
		{"edit", false, editSchema, s.prepareEdit},
		{"bash", false, bashSchema, s.prepareBash},
		{"grep", true, grepSchema, s.prepareGrep},
		{"glob", true, globSchema, s.prepareGlob},
		{"todo", false, todoSchema, prepareTodo},
		{"job", false, jobSchema, s.prepareJob},
		{"access", false, accessSchema, s.prepareAccess},
	}
	if len(o.Only) > 0 {
		s.keepOnly(o.Only)
	}
	if len(s.shelves) > 0 {
		s.tools = append(s.tools, definition{searchName, false, searchSchema, s.prepareSearch})
	}
	return s
}

// keepOnly drops the tools that are not named. A shelved one that is named needs no
// search, and naming the search keeps all of them.
func (s *Set) keepOnly(names []string) {
	s.tools = slices.DeleteFunc(s.tools, func(d definition) bool { return !slices.Contains(names, d.name) })
	s.extra = slices.DeleteFunc(slices.Concat(s.extra, s.shelved()), func(e Extra) bool { return !slices.Contains(names, e.Name) })
	if !slices.Contains(names, searchName) {
		s.shelves = nil
	}
}

// Specs describes the tools to a model, the same way every time until more are loaded.
func (s *Set) Specs() []model.Tool {
	specs := make([]model.Tool, len(s.tools))
	for i, d := range s.tools {
		description, _ := descriptions.ReadFile("descriptions/" + d.name + ".md") // A test finds one that is missing.
		schema := strings.Join(strings.Fields(d.schema), "")
		specs[i] = model.Tool{Name: d.name, Description: strings.TrimSpace(string(description)), Schema: json.RawMessage(schema)}
		if d.name == searchName {
			specs[i].Description += s.topics()
		}
	}
	for _, e := range slices.Concat(s.extra, s.loadedTools()) {
		if !slices.ContainsFunc(specs, func(had model.Tool) bool { return had.Name == e.Name }) {
			specs = append(specs, e.Tool)
		}
	}
	return specs
}

// ReadOnly reports whether calls of a tool may run beside each other.
func (s *Set) ReadOnly(name string) bool {
	if e, ok := s.findExtra(name); ok {
		return e.ReadOnly
	}
	d, err := s.find(name)
	return err == nil && d.readOnly
}

// findExtra also finds a shelved tool that no search has loaded, as a model may know its name.
func (s *Set) findExtra(name string) (Extra, bool) {
	if e, ok := named(s.extra, name); ok || slices.ContainsFunc(s.tools, func(d definition) bool { return d.name == name }) {
		return e, ok
	}
	return named(s.shelved(), name)
}

// Prepare checks a call and says what it would do. It changes nothing, and its
// error, which is for the model, holds nothing from any file.
func (s *Set) Prepare(name string, raw json.RawMessage) (Call, error) {
	if e, ok := s.findExtra(name); ok {
		call, err := e.Prepare(raw)
		return s.tidied(call, func() string { return "" }), err
	}
	d, err := s.find(name)
	if err != nil {
		return Call{}, err
	}
	args := parseArguments(raw)
	call, err := d.prepare(args)
	if args.err != nil {
		return Call{}, fmt.Errorf("%w; %s takes {%s}", args.err, d.name, strings.Join(args.known, ", "))
	}
	if err != nil {
		return Call{}, err
	}
	if a := &call.Action; (a.Kind == rules.Read || a.Kind == rules.Edit) && s.isScratch(a.Path) {
		a.Kind = rules.Internal
	}
	return s.tidied(call, args.unusedNote), nil
}

// tidied gives a call what all have: clean text, and a memory of its result.
func (s *Set) tidied(call Call, note func() string) Call {
	run := call.Run
	call.Summary = text.Shorten(text.Line(s.masker.Mask(call.Summary)), 200)
	call.Run = func(ctx context.Context) Result {
		if err := context.Cause(ctx); err != nil {
			return failure("not run", "The call was not run: %v.", err)
		}
		r := run(ctx)
		for _, after := range s.after {
			after(ctx, call, &r)
		}
		r.Text = text.Clean(withNotes(r.Text, note()))
		s.Restore(r.State)
		return r
	}
	return call
}

// isScratch reports a path in the sandbox's temp folder, which is the session's own.
func (s *Set) isScratch(path string) bool {
	_, ok := s.box.InTemp(path)
	return ok
}

// Restore takes up what an earlier call left to remember. A call that this Set
// ran is remembered already, and restoring it again does no harm.
func (s *Set) Restore(state State) {
	s.jobs.countFrom(state.Job)
	s.mu.Lock()
	defer s.mu.Unlock()
	maps.Copy(s.seen, state.Seen)
	maps.Copy(s.synced, state.Synced)
	s.shellDir = cmp.Or(state.Dir, s.shellDir)
	s.keepLoaded(state.Loaded)
}

func (s *Set) find(name string) (definition, error) {
	// Some models put a namespace before the name, as in functions.read.
	wanted := plainName(name[strings.LastIndexByte(name, '.')+1:])
	switch wanted {
	case "readfile", "writefile", "editfile", "todowrite":
		wanted = strings.TrimSuffix(strings.Replace(wanted, "todowrite", "todo", 1), "file")
	case "shell":
		wanted = "bash"
	}
	var names []string
	for _, d := range s.tools {
		if plainName(d.name) == wanted {
			return d, nil
		}
		names = append(names, d.name)
	}
	return definition{}, fmt.Errorf("there is no tool %q; use one of %s", text.Shorten(name, 60), strings.Join(names, ", "))
}

func failure(brief, format string, args ...any) Result {
	return Result{IsError: true, Brief: brief, Text: fmt.Sprintf(format, args...)}
}

// withNotes puts Reeve's own remarks under a tool's output, each in brackets.
func withNotes(output string, notes ...string) string {
	for _, note := range notes {
		if note == "" {
			continue
		}
		if output != "" && !strings.HasSuffix(output, "\n") {
			output += "\n"
		}
		output += "[" + note + "]"
	}
	return output
}
