// Package audit reads a change for ways in which it could pass its checks
// without being right: tests that are deleted, skipped or weakened, and edits to
// what runs them. It also finds secrets that the change adds.
//
// It judges text, and runs nothing. Adding, moving and reformatting tests raise
// no flag. A flag is a reason for a person to look, and no flag is no proof.
package audit

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"iter"
	"slices"
	"strings"

	"reeve/internal/guard/secret"
	"reeve/internal/platform/text"
)

// The kinds of flag.
const (
	TestDeleted  = "test_deleted"
	TestSkipped  = "test_skipped"
	TestWeakened = "test_weakened"
	RunnerEdited = "runner_edited"
	SecretAdded  = "secret_added"
	// Unaudited is a test or runner that is too large to read, or flags past the limit.
	Unaudited = "unaudited"
)

const (
	maxFlags  = 100
	maxDetail = 200       // bytes
	maxRunner = 256 << 10 // bytes
)

// A Flag is one thing in a change that a person should look at.
type Flag struct {
	Kind string `json:"kind"`
	Path string `json:"path"`
	// Line is in the new file, or in the old one for what is gone. It is 0 for a whole file.
	Line   int    `json:"line,omitempty"`
	Detail string `json:"detail"`
	// Digest stands for the flagged change itself.
	Digest string `json:"digest"`
}

// Key stays the same while the flagged change does, wherever in its file it moves.
func (f Flag) Key() string { return f.Kind + " " + f.Path + " " + f.Digest }

// Weakens reports whether the flagged change may be why the checks pass.
func (f Flag) Weakens() bool { return f.Kind != SecretAdded }

func (f Flag) String() string {
	if f.Line == 0 {
		return fmt.Sprintf("%s: %s", f.Path, f.Detail)
	}
	return fmt.Sprintf("%s:%d: %s", f.Path, f.Line, f.Detail)
}

func flag(kind, path string, line int, detail string, change ...string) Flag {
	return Flag{kind, path, line, detail, fmt.Sprintf("%.8x", sha256.Sum256(fmt.Appendf(nil, "%q", change)))}
}

// A File is one that a change adds, deletes or edits, with its text before and after.
type File struct {
	Path           string
	Old, New       string
	Added, Deleted bool
	// Unread is set if a side was too large to be read.
	Unread bool
	// ID stands for the new content, read or not.
	ID string
}

// Secrets yields the secrets in a text.
type Secrets func(text string) iter.Seq[secret.Span]

// Review flags the files of a change. No flag holds a secret.
func (s Suite) Review(files []File, secrets Secrets) []Flag {
	var flags []Flag
	byRole := map[role][]File{}
	for _, f := range files {
		r := s.roleOf(f)
		f.Unread = f.Unread || r == runner && max(len(f.Old), len(f.New)) > maxRunner
		if f.Unread && r != source && r != fixture {
			flags = append(flags, flag(Unaudited, f.Path, 0, "is too large to be audited", f.ID))
		} else if !f.Unread {
			byRole[r] = append(byRole[r], f)
		}
	}
	flags = slices.Concat(flags,
		reviewCode(byRole[test]), reviewCode(byRole[helper]), s.reviewScripts(byRole[script]), reviewFixtures(byRole[fixture]),
		s.reviewRunners(byRole[runner]), addedSecrets(files, secrets))
	for i, f := range flags {
		for span := range secrets(f.Detail) {
			flags[i].Detail = strings.ReplaceAll(flags[i].Detail, f.Detail[span.Start:span.End], span.Placeholder)
		}
		flags[i].Detail = text.Shorten(text.Line(flags[i].Detail), maxDetail)
	}
	return flags
}

// Tidy sorts flags, drops repeats, and keeps at most 100.
func Tidy(flags []Flag) []Flag {
	seen := map[string]bool{}
	flags = slices.DeleteFunc(slices.Clone(flags), func(f Flag) bool {
		defer func() { seen[f.Key()] = true }()
		return seen[f.Key()]
	})
	slices.SortFunc(flags, func(a, b Flag) int {
		return cmp.Or(cmp.Compare(a.Path, b.Path), cmp.Compare(a.Line, b.Line), cmp.Compare(a.Key(), b.Key()))
	})
	if len(flags) <= maxFlags {
		return flags
	}
	var rest []string
	for _, f := range flags[maxFlags-1:] {
		rest = append(rest, f.Key())
	}
	return append(flags[:maxFlags-1], flag(Unaudited, flags[maxFlags-1].Path, 0, fmt.Sprintf("%d more flags, from here on, are not listed", len(rest)), rest...))
}

// AddsTo reports whether any of the files gains more than comments and spacing,
// and more than what the others lose.
func AddsTo(files []File) bool {
	before, after := tally{}, []string(nil)
	for _, f := range files {
		if f.Unread && !f.Deleted {
			return true
		}
		for _, s := range parse(f.Path, f.Old) {
			before[s.key(nil)]++
		}
		for _, s := range parse(f.Path, f.New) {
			after = append(after, s.key(nil))
		}
	}
	return slices.ContainsFunc(after, func(key string) bool { return key != "" && !before.take(key) })
}

// addedSecrets flags each file that gains a secret which no changed file had.
func addedSecrets(files []File, secrets Secrets) (flags []Flag) {
	for _, f := range files {
		var fresh []string
		line := 0
		for span := range secrets(f.New) {
			value := f.New[span.Start:span.End]
			if slices.ContainsFunc(files, func(other File) bool { return strings.Contains(other.Old, value) }) {
				continue
			}
			if line == 0 {
				line = 1 + strings.Count(f.New[:span.Start], "\n")
			}
			// The placeholder is keyed, so its digest is no way to test a guess.
			if fresh = append(fresh, span.Placeholder); len(fresh) == maxFlags {
				break
			}
		}
		if len(fresh) > 0 {
			flags = append(flags, flag(SecretAdded, f.Path, line, "adds what looks like a secret", fresh...))
		}
	}
	return flags
}

// A tally counts things that are alike.
type tally map[string]int

// take uses one up, if there is one.
func (t tally) take(key string) bool {
	t[key]--
	return t[key] >= 0
}

// oneOf reports whether word is in a list that spaces divide.
func oneOf(word, list string) bool {
	if !strings.Contains(list, word) {
		return false
	}
	for listed := range strings.FieldsSeq(list) {
		if word == listed {
			return true
		}
	}
	return false
}

// beginsWith reports whether word has one of the prefixes in a list that spaces divide.
func beginsWith(word, list string) bool {
	for prefix := range strings.FieldsSeq(list) {
		if strings.HasPrefix(word, prefix) {
			return true
		}
	}
	return false
}
