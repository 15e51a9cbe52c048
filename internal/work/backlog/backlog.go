// Package backlog reads and writes lists of tasks: Markdown checklists, YAML, JSON and
// CSV. It drops no task and no check in silence: what it can't place is a mistake with
// its line, or is named as passed over. What it writes, it reads.
package backlog

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"

	"reeve/internal/platform/config"
	"reeve/internal/platform/hint"
	"reeve/internal/platform/text"
)

// The limits of a file. Tasks that have ended count only towards maxEntries.
const (
	MaxBytes   = 32 << 20
	MaxTasks   = 10_000
	maxEntries = 100_000
	maxLines   = 1_000_000
	maxTaken   = 1_000_000 // values, in all fields that Reeve reads
	// maxPiece bounds the bytes of a line of Markdown, a row of CSV, and a text in YAML or JSON.
	maxPiece = 1 << 20
	// maxParagraphs bounds the fields that make up one description.
	maxParagraphs = 100
)

// A Format is a way to write a backlog.
type Format string

// The formats.
const (
	Markdown Format = "markdown"
	YAML     Format = "yaml"
	JSON     Format = "json"
	CSV      Format = "csv"
)

// ParseFormat reads a format's name, or the ending of its files.
func ParseFormat(word string) (Format, error) {
	switch strings.ToLower(strings.TrimSpace(word)) {
	case "markdown", "md":
		return Markdown, nil
	case "yaml", "yml":
		return YAML, nil
	case "json", "jsonl", "ndjson":
		return JSON, nil
	case "csv", "tsv":
		return CSV, nil
	}
	return "", hint.With(hint.Invalidf("unknown format %.40q", word), "The formats are markdown, yaml, json and csv.")
}

// A Standing says whether a task is still to be done.
type Standing int

// The standings.
const (
	Open    Standing = iota
	Done             // others can build on it
	Dropped          // it has ended, with nothing to build on
)

// An Entry is one task of a file.
type Entry struct {
	Line int
	// IDs are the names that the file gives it, the most lasting first.
	IDs                []string
	Title, Description string
	Standing           Standing
	Comments           []string
	// Workspace is the one that it was exported from.
	Workspace string
	Terms     []Term

	// ExternalID is its first id, or else is made from its title and its parent's.
	ExternalID string
	// Parent and After are what it is part of and waits for.
	Parent *Link
	After  []Link

	// parent and after are as they were written. number is its place in a numbered list.
	parent, after Term
	number        string
	paragraphs    int
}

// A Term is a field whose meaning is the caller's to know.
type Term struct {
	Line   int
	Name   string
	Values []string
}

// A Link is to another entry, or else to the task on the board with an id.
type Link struct {
	Entry *Entry
	Task  string
}

// A Backlog is a file that has been read.
type Backlog struct {
	File    string
	Entries []*Entry
	// PassedOver names the fields that mean nothing to Reeve.
	PassedOver []string
}

// A Source is a file to read.
type Source struct {
	// Name is for messages, and tells the format unless Format does. Failing both, the content does.
	Name, Format string
	Content      io.Reader
	// Terms maps the fields that the caller knows, beside a task's words and links, to
	// whether they take a list.
	Terms map[string]bool
	// OnBoard returns the id of the task that a name stands for outside the file, or "".
	OnBoard func(name string) string
}

// A reader fills a backlog.
type reader struct {
	Backlog
	terms    map[string]bool
	mistakes hint.Mistakes
	taken    int
}

// Read reads a backlog, and links its tasks. It reports many mistakes at once.
func Read(s Source) (Backlog, error) {
	name := cmp.Or(text.Line(s.Name), "stdin")
	r := &reader{Backlog: Backlog{File: name}, terms: s.Terms, mistakes: hint.Mistakes{File: name}}
	source, err := readText(name, s.Content)
	if err != nil {
		return Backlog{}, err
	}
	format, err := ParseFormat(cmp.Or(s.Format, strings.TrimPrefix(filepath.Ext(name), ".")))
	if err != nil && s.Format != "" {
		return Backlog{}, err
	} else if err != nil {
		format = guess(source)
	}
	if err := r.parse(format, source); err != nil {
		return Backlog{}, err
	}
	if r.isFull() {
		return Backlog{}, hint.With(hint.TooLarge.Refusef("%s holds more than %d tasks, ended or not, or %d values in their fields", name, maxEntries, maxTaken), "Split it.")
	}
	if open := slices.DeleteFunc(slices.Clone(r.Entries), func(e *Entry) bool { return e.Standing != Open }); len(open) > MaxTasks {
		r.mistakes.At(open[MaxTasks].Line, hint.With(hint.TooLarge.Refusef("a file takes at most %d tasks, and this has %d", MaxTasks, len(open)), "Split it."))
		return Backlog{}, r.mistakes.Err()
	}
	if len(r.Entries) == 0 && r.mistakes.Err() == nil {
		r.mistakes.At(1, hint.With(errors.New("there is no task in the file"), "Write them as:\n%s", format.example()))
	}
	r.link(s.OnBoard)
	return r.Backlog, r.mistakes.Err()
}

func (r *reader) isFull() bool { return len(r.Entries) > maxEntries || r.taken > maxTaken }

func tooLong(what string) error {
	return hint.TooLarge.Refusef("the %s is longer than %d MiB", what, maxPiece>>20)
}

func readText(name string, content io.Reader) (string, error) {
	data, err := io.ReadAll(io.LimitReader(content, MaxBytes+1))
	if err != nil {
		return "", hint.Invalidf("%s can't be read: %w", name, err)
	}
	if len(data) > MaxBytes {
		return "", hint.With(hint.TooLarge.Refusef("%s is larger than the limit of %d MiB", name, MaxBytes>>20), "Split it.")
	}
	source := strings.TrimRight(text.Decode(data), "\x00\x1a")
	if strings.Contains(source, "\x00") {
		return "", hint.With(hint.Invalidf("%s is not text", name), "Save a spreadsheet as CSV.")
	}
	if strings.Count(source, "\n") > maxLines {
		return "", hint.With(hint.TooLarge.Refusef("%s has more than the limit of %d lines", name, maxLines), "Split it.")
	}
	return source, nil
}

func (r *reader) parse(format Format, source string) (err error) {
	var root config.Node
	switch format {
	case Markdown:
		r.markdown(source)
		return nil
	case CSV:
		r.csv(source)
		return nil
	case JSON:
		root, err = readJSON(r.File, source)
	default:
		root, err = config.ReadTree(r.File, source)
	}
	if err == nil && r.fits(root) {
		r.root(root)
	}
	return err
}

func (r *reader) fits(n config.Node) bool {
	if max(len(n.Key), len(n.Value)) > maxPiece {
		r.mistakes.At(n.Line, tooLong("text"))
		return false
	}
	return !slices.ContainsFunc(n.Children, func(child config.Node) bool { return !r.fits(child) })
}

// guess tells a format by content. YAML may hold a checklist in a description, so
// whichever comes first decides.
func guess(source string) Format {
	source = strings.TrimSpace(source)
	if strings.HasPrefix(source, "{") || strings.HasPrefix(source, "[") && strings.IndexAny(strings.TrimSpace(source[1:]), `{"]`) == 0 {
		return JSON
	}
	if _, _, found := findHeader(source); found && !isItem(source) {
		return CSV
	}
	for line := range strings.Lines(source) {
		rest, bulleted := strings.CutPrefix(strings.TrimSpace(line), "- ")
		key, value, isPair := strings.Cut(strings.Trim(rest, " {"), ":")
		switch key = fold(key); {
		case isItem(line):
			return Markdown
		case isPair && bulleted && slices.Contains([]string{"title", "id", "external_id"}, fieldOf(key)):
			return YAML
		case isPair && isTaskList(key) && strings.TrimSpace(value) == "" && !checklistFollows(source, line):
			return YAML
		}
	}
	return Markdown
}

func checklistFollows(source, line string) bool {
	_, rest, _ := strings.Cut(source, line)
	return isItem(strings.TrimSpace(rest))
}

func (f Format) example() string {
	const title, check = "Fix the date parser", "go test ./..."
	switch f {
	case YAML:
		return fmt.Sprintf("  - title: %s\n    verify: %s", title, check)
	case JSON:
		return fmt.Sprintf(`  [{"title": %q, "verify": [%q]}]`, title, check)
	case CSV:
		return fmt.Sprintf("  title,verify\n  %s,%s", title, check)
	default:
		return fmt.Sprintf("  - [ ] %s\n    verify: %s", title, check)
	}
}
