package automation

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"reeve/internal/platform/hint"
	"reeve/internal/platform/text"
	"reeve/internal/work/service"
)

// An Occasion is what sets an automation off.
type Occasion struct {
	// Key is the same however often it is noticed.
	Key     string `json:"key"`
	Summary string `json:"summary"`
	// Data is an object. Unless Own is set, anyone may have written it.
	Data json.RawMessage `json:"data,omitempty"`
	Own  bool            `json:"own,omitempty"`
	// Item is the issue or pull request that it is about, and Branch the one whose CI has failed.
	Item   *service.Link `json:"item,omitempty"`
	Branch string        `json:"branch,omitempty"`
	// Depth counts the firings that have led to it.
	Depth int `json:"depth,omitempty"`
	// ByHand is set if a person asked for it, which no pause or cap on runs holds back.
	ByHand bool `json:"by_hand,omitempty"`
	// Late is set for one of several times that are caught up, which wait for each other.
	Late bool `json:"late,omitempty"`
	// Refused says why it starts nothing, if that is known from the first.
	Refused string `json:"-"`
}

// AtTime is the occasion of a schedule.
func AtTime(at time.Time) Occasion {
	stamp := at.Format(time.RFC3339)
	return Occasion{Key: "time " + at.UTC().Format(time.RFC3339Nano), Summary: stamp, Own: true, Data: object("time", stamp, "date", at.Format(time.DateOnly))}
}

// object makes JSON of names and their values.
func object(pairs ...any) json.RawMessage {
	all := map[string]any{}
	for pair := range slices.Chunk(pairs, 2) {
		all[pair[0].(string)] = pair[1]
	}
	data, _ := json.Marshal(all) // They are strings, and lists of them.
	return data
}

// DataOf makes an object of any body: a list is its items, and what is no JSON its text.
func DataOf(body []byte) json.RawMessage {
	trimmed := bytes.TrimSpace([]byte(text.Decode(body)))
	switch {
	case len(trimmed) == 0:
		return object()
	case json.Valid(trimmed) && trimmed[0] == '{':
		return trimmed
	case json.Valid(trimmed) && trimmed[0] == '[':
		return object("items", json.RawMessage(trimmed))
	}
	return object("text", string(trimmed))
}

// Fields are an occasion's values by their dotted paths, in lower case. A list gives a path several.
type Fields map[string][]string

// Fields lays the data out.
func (o Occasion) Fields() Fields {
	const maxDepth = 12
	fields := Fields{}
	var walk func(path string, value any, depth int)
	walk = func(path string, value any, depth int) {
		if depth > maxDepth || len(path) > 200 {
			return
		}
		switch value := value.(type) {
		case nil:
		case map[string]any:
			for _, key := range slices.Sorted(maps.Keys(value)) {
				walk(strings.TrimPrefix(path+"."+strings.ToLower(key), "."), value[key], depth+1)
			}
		case []any:
			for _, item := range value {
				walk(path, item, depth+1)
			}
		default:
			fields[path] = append(fields[path], fmt.Sprint(value))
		}
	}
	var whole any
	decoder := json.NewDecoder(bytes.NewReader(o.Data))
	if decoder.UseNumber(); decoder.Decode(&whole) == nil {
		walk("", whole, 0)
	}
	return fields
}

// Get returns a field's values, joined.
func (f Fields) Get(path string) string { return strings.Join(f[strings.ToLower(path)], ", ") }

func (f Fields) String() string {
	var b strings.Builder
	for _, path := range slices.Sorted(maps.Keys(f)) {
		fmt.Fprintf(&b, "%s: %s\n", path, f.Get(path))
	}
	return b.String()
}

// Unmatched names the first field that keeps an occasion from passing a filter, or is "".
// A field passes if a value of it fits one of its globs, and none fits one that begins with "!".
func (f Fields) Unmatched(filter map[string][]string) string {
	for _, path := range slices.Sorted(maps.Keys(filter)) {
		values, wanted, found := f[strings.ToLower(path)], false, false
		for _, glob := range filter[path] {
			glob, negated := strings.CutPrefix(glob, "!")
			fits := slices.ContainsFunc(values, func(value string) bool { return Fits(glob, value) })
			if negated && fits {
				return path
			}
			wanted, found = wanted || !negated, found || fits
		}
		if wanted && !found {
			return path
		}
	}
	return ""
}

// Fits matches a glob, in which a star is any text, in any letter case.
func Fits(glob, value string) bool {
	parts, value := strings.Split(strings.ToLower(glob), "*"), strings.ToLower(value)
	value, ok := strings.CutPrefix(value, parts[0])
	if len(parts) == 1 {
		return ok && value == ""
	}
	for i := 1; i < len(parts)-1 && ok; i++ {
		_, value, ok = strings.Cut(value, parts[i])
	}
	return ok && strings.HasSuffix(value, parts[len(parts)-1])
}

// maxFilled bounds the bytes of the values that go into one template, which may name a long one many times.
const maxFilled = 2 << 20

func (f Fields) fill(template string, put func(path, value string) string) string {
	room, joined := maxFilled, map[string]string{}
	return regexp.MustCompile(`\{\{\s*[\w.-]+\s*\}\}`).ReplaceAllStringFunc(template, func(found string) string {
		path := strings.Trim(found, "{} \t\n")
		key := strings.ToLower(path)
		if joined[key] == "" {
			joined[key] = f.Get(key)
		}
		value := text.Head(put(path, joined[key]), room)
		room -= len(value)
		return value
	})
}

// Fill puts values in as they are. The result is no more to be trusted than they.
func (f Fields) Fill(template string) string {
	return f.fill(template, func(_, value string) string { return value })
}

// isPlain reports a value that can be neither an instruction, a command nor an option.
func isPlain(value string) bool {
	return len(value) <= 100 && regexp.MustCompile(`^(\w[\w./:+-]{0,99})?$`).MatchString(value) && !strings.Contains(value, "..")
}

// Param fills the value of a plan's parameter, which may end up in a command.
func (f Fields) Param(template string) (_ string, err error) {
	return f.fill(template, func(path, value string) string {
		if !isPlain(value) {
			err = hint.With(hint.Invalidf("{{%s}} is more than a plain word, so it can't be a plan's parameter", path), "A plan's checks may hold its parameters.")
		}
		return value
	}), err
}

// Plainly puts only plain values among an author's words, and refers to the rest.
func (o Occasion) Plainly(template string) string { return o.Fields().plainly(template, Fields{}) }

func (f Fields) plainly(template string, named Fields) string {
	return f.fill(template, func(path, value string) string {
		if isPlain(value) {
			return value
		}
		named[strings.ToLower(path)] = []string{value}
		return "[the " + path + " that is quoted below]"
	})
}

// Words returns what an agent is told: the author's words, and then the occasion, quoted.
func (o Occasion) Words(template string) string {
	f, named := o.Fields(), Fields{}
	words := f.plainly(template, named)
	if o.Own {
		return words
	}
	// What the author has named comes first, as a long quotation is cut.
	maps.DeleteFunc(f, func(path string, _ []string) bool { return named[path] != nil })
	return strings.TrimSpace(words + "\n\n" + service.Untrusted("What set this off", cmp.Or(named.String()+f.String(), o.Summary)))
}

// Error returns the text of the error that an occasion reports.
func (o Occasion) Error(template string) string {
	f := o.Fields()
	if template != "" {
		return strings.TrimSpace(f.Fill(template))
	}
	var parts []string
	for path := range strings.FieldsSeq("title error error.type error.message message reason text body stack error.stack stacktrace") {
		if value := strings.Join(f[path], "\n"); value != "" {
			parts = append(parts, value)
		}
	}
	return strings.TrimSpace(cmp.Or(strings.Join(parts, "\n"), f.String()))
}
