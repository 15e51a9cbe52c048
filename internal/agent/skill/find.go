package skill

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"reeve/internal/platform/config"
	"reeve/internal/platform/fspath"
	"reeve/internal/platform/text"
)

const (
	// maxFiles bounds the files and folders that are looked at in one place, and maxDepth
	// how deep they lie.
	maxFiles, maxDepth = 2000, 3
	// maxHeld bounds the bytes of all entries together.
	maxHeld = 32 << 20
	maxName = 100
)

// A Place is a folder of entries of one kind, or one such entry.
type Place struct {
	Kind  Kind
	Path  string
	Scope config.Scope
	// Within, if set, is a real folder that no link may lead out of.
	Within string
	// Pack names the pack that Within is.
	Pack string
}

// In returns the places that a folder of settings has.
func In(dir string, scope config.Scope, within string) (places []Place) {
	for _, kind := range []Kind{Skill, Command, Prompt} {
		places = append(places, Place{Kind: kind, Path: filepath.Join(dir, string(kind)+"s"), Scope: scope, Within: within})
	}
	return places
}

// Read returns what the places hold. Of two namesakes, the one from the earlier place
// counts. hidden, unless nil, reports a real path that must not be read.
func Read(places []Place, hidden func(path string) bool) Library {
	r := reader{taken: map[string]bool{}, hidden: hidden}
	for _, r.Place = range places {
		r.seen = 0
		r.visit(r.Path, nil)
	}
	return r.Library
}

type reader struct {
	Library
	Place
	hidden     func(string) bool
	taken      map[string]bool
	seen, held int
}

// visit reads a file or folder, which the names lead to from the place.
func (r *reader) visit(path string, names []string) {
	info, err := os.Stat(path)
	if err != nil {
		return
	}
	if len(names) == 0 && !info.IsDir() {
		names = []string{filepath.Base(path)}
	}
	if !info.IsDir() {
		if name := strings.Join(names, ":"); r.Kind != Skill && isMarkdown(name) && !strings.EqualFold(name, "readme.md") {
			r.add(path, name[:len(name)-len(".md")])
		}
		return
	}
	inside, _ := os.ReadDir(path) // A folder that is closed to the person holds nothing of theirs.
	if i := slices.IndexFunc(inside, func(e os.DirEntry) bool { return strings.EqualFold(e.Name(), "SKILL.md") }); i >= 0 && r.Kind == Skill {
		r.add(filepath.Join(path, inside[i].Name()), filepath.Base(path))
		return
	}
	for _, e := range inside {
		if r.seen++; r.seen > maxFiles {
			r.keep(Entry{Name: filepath.Base(r.Path), File: r.Path, Problem: fmt.Sprintf("the folder holds more than the limit of %d files", maxFiles)})
			return
		}
		if e.Name()[0] != '.' && len(names) < maxDepth {
			r.visit(filepath.Join(path, e.Name()), append(slices.Clip(names), e.Name()))
		}
	}
}

func isMarkdown(name string) bool { return strings.EqualFold(filepath.Ext(name), ".md") }

func (r *reader) add(path, name string) {
	e, target := Entry{Name: name, File: path}, fspath.Real(path)
	data, err := r.read(target)
	if err == nil {
		var given string
		given, err = e.parse(text.Decode(data))
		// The folder of an installed pack is named for its content.
		if e.File = target; filepath.Dir(target) == r.Within {
			e.Name = cmp.Or(given, r.Pack, name)
		}
	}
	if err != nil {
		e.Problem = err.Error()
	}
	if !r.keep(e) || err != nil {
		return
	}
	if r.Kind == Skill && r.Pack == "" && filepath.Dir(target) != r.Within {
		if all := fspath.Real(r.Path); fspath.Within(target, all) && all != r.Within && fspath.Within(all, cmp.Or(r.Within, "/")) {
			r.open(all)
		}
		// A link to some other note makes no skill of the folder that this lies in.
		if strings.EqualFold(filepath.Base(target), "SKILL.md") {
			r.open(filepath.Dir(target))
		}
	}
}

func (r *reader) open(folder string) {
	if !slices.ContainsFunc(r.Folders, func(had string) bool { return fspath.Within(folder, had) }) {
		r.Folders = append(r.Folders, folder)
	}
}

// read passes no gate, so a link must lead it neither out of the place nor to what is hidden.
func (r *reader) read(target string) ([]byte, error) {
	switch {
	case r.Within != "" && (!fspath.Within(target, r.Within) || !isMarkdown(target)):
		return nil, fmt.Errorf("it is a link to something other than Markdown in the %s", r.Scope)
	case r.Scope == config.Repository && r.hidden != nil && r.hidden(target):
		return nil, errors.New("a rule hides it")
	case r.held > maxHeld:
		return nil, fmt.Errorf("those before it reach the limit of %d MiB in all", maxHeld>>20)
	}
	data, err := config.ReadFile(target)
	if r.held += len(data); err != nil {
		return nil, fmt.Errorf("it %w", err)
	}
	return data, nil
}

// keep adds an entry, unless a namesake hides it.
func (r *reader) keep(e Entry) bool {
	e.Kind, e.Source, e.Pack = r.Kind, r.Scope, r.Pack
	e.Name = text.Shorten(strings.ToLower(strings.Join(strings.FieldsFunc(e.Name, func(c rune) bool { return !isInName(c) }), "-")), maxName)
	if r.Pack != "" {
		e.Name, e.packDir = r.Pack+":"+e.Name, r.Within
	}
	if e.Name == "" || r.taken[e.Called()] {
		return false
	}
	r.taken[e.Called()], r.Entries = true, append(r.Entries, e)
	return true
}

func isInName(c rune) bool {
	return unicode.IsLetter(c) || unicode.IsDigit(c) || strings.ContainsRune("-_:.", c)
}
