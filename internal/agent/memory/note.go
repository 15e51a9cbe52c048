// Package memory keeps Markdown notes that outlive a session, and searches them and
// folders of documents.
//
// The files are the truth. The index is brought up to date before each search, so it
// follows edits by hand and can be thrown away. Nothing is deleted unless a person asks
// for that: what is forgotten, merged or aged goes to an archive.
package memory

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"strconv"
	"strings"
	"time"

	"reeve/internal/platform/config"
	"reeve/internal/platform/hint"
	"reeve/internal/platform/text"
)

const (
	// MaxNote is the length, in bytes, of the longest note that an agent saves.
	MaxNote = 2 << 10
	// MaxWritten is that of the longest that a person writes.
	MaxWritten = 64 << 10
)

// A Way is how a note came to be.
type Way string

// The ways.
const (
	ByHand       Way = "by hand"
	OnRequest    Way = "on request"
	AtCompaction Way = "before compaction"
	ByReflection Way = "by reflection"
	ByMerging    Way = "by merging"
)

// An Origin says where a note came from.
type Origin struct {
	By      string    `json:"by"`
	How     Way       `json:"how"`
	Created time.Time `json:"created"`
	Session string    `json:"session,omitempty"`
	Task    string    `json:"task,omitempty"`
	// Merged has the ids of the notes that it replaces.
	Merged     string `json:"merged,omitempty"`
	ApprovedBy string `json:"approved_by,omitempty"`
}

// Told words it for a person.
func (o Origin) Told() string {
	told := fmt.Sprintf("saved %s by %s", o.How, o.By)
	if o.How == ByHand {
		told = "written by hand"
	}
	for _, part := range [][2]string{{" for task ", o.Task}, {" in session ", o.Session}, {" from ", o.Merged}, {", approved by ", o.ApprovedBy}} {
		if part[1] != "" {
			told += part[0] + part[1]
		}
	}
	return told
}

// A Note is one file.
type Note struct {
	ID    string `json:"id"`
	Scope Scope  `json:"scope"`
	Agent string `json:"agent,omitempty"`
	Text  string `json:"text"`
	Origin
	// Kept is set if a person wrote, edited or approved it. It is never merged away or aged.
	Kept     bool   `json:"kept"`
	Archived bool   `json:"archived,omitempty"`
	File     string `json:"file"`
	// Revision changes with its text.
	Revision int64 `json:"revision"`
	// Problem says why its file can't be read.
	Problem string `json:"problem,omitempty"`

	folder Folder
	// head is its front matter as written, and used when it was last changed or recalled.
	head string
	used time.Time
}

// Title is its first line.
func (n Note) Title() string {
	first, _, _ := strings.Cut(cmp.Or(n.Text, n.Problem), "\n")
	return text.Shorten(text.Line(strings.TrimLeft(first, "# ")), 100)
}

// Check returns a text as a note holds it, unless it is empty or longer than limit.
func Check(given string, limit int) (string, error) {
	if len(given) > limit {
		return "", hint.With(hint.TooLarge.Refusef("the note is longer than %d KiB", limit>>10), "Keep each note to one fact.")
	}
	if given = tidied(given); given == "" {
		return "", hint.Invalidf("the note is empty")
	}
	return given, nil
}

func tidied(s string) string {
	return strings.TrimSpace(strings.ReplaceAll(text.Clean(text.Decode([]byte(s))), "\ufeff", ""))
}

func digest(s string) string { return fmt.Sprintf("%.16x", sha256.Sum256([]byte(s))) }

func revisionOf(s string) int64 {
	n, _ := strconv.ParseInt(digest(s)[:12], 16, 64) // It is hexadecimal, and JavaScript can hold it.
	return n
}

// parse fills the note from its file. Its sum is that of the text as an agent left it, so
// an edit by hand shows.
func (n *Note) parse(source string) {
	source = tidied(source)
	keys, body := config.LooseFrontMatter(source)
	n.Text, n.head, n.Revision = body, strings.TrimSuffix(source, body), revisionOf(body)
	field := func(key string) string { return text.Shorten(text.Line(keys[key]), 200) }
	n.Origin = Origin{
		By: cmp.Or(field("by"), "a person"), How: cmp.Or(Way(field("how")), ByHand), Created: n.used,
		Session: field("session"), Task: field("task"), Merged: field("merged"), ApprovedBy: field("approved-by"),
	}
	if created, err := time.Parse(time.RFC3339, keys["created"]); err == nil {
		n.Created = created
	}
	n.Kept = keys["sum"] != digest(body)[:8]
}

func (n Note) format() []byte {
	fields := [][2]string{
		{"by", n.By}, {"how", string(n.How)}, {"created", n.Created.UTC().Format(time.RFC3339)},
		{"session", n.Session}, {"task", n.Task}, {"merged", n.Merged}, {"approved_by", n.ApprovedBy},
	}
	if !n.Kept {
		fields = append(fields, [2]string{"sum", digest(n.Text)[:8]})
	}
	source := []byte("---\n")
	for _, f := range fields {
		if f[1] != "" {
			source = fmt.Appendf(source, "%s: %q\n", f[0], text.Line(f[1]))
		}
	}
	return fmt.Appendf(source, "---\n%s\n", n.Text)
}
