package tool

import (
	"bytes"
	"context"
	"errors"
	"fmt"

	"reeve/internal/guard/rules"
)

// maxEditLines bounds the time and memory of a diff.
const maxEditLines = 1_000_000

var (
	errStale   = errors.New("it has changed since you last read or wrote it, so nothing was written; read it again, then redo the change")
	errTooTall = errors.New("it has over a million lines, too many for this tool; use bash")
)

// A target is a file that is about to be changed, as it is beforehand.
type target struct {
	*document
	view
	buffer buffer
	path   string
	exists bool
}

// load reads a file that is to be changed, unless the agent's idea of it is stale.
func (s *Set) load(path string) (target, error) {
	b, err := s.look(path)
	if err != nil || !b.exists() {
		return target{document: newDocument(nil), buffer: b, path: path}, err
	}
	content := b.content
	if bytes.Count(content, []byte{'\n'}) > maxEditLines {
		return target{}, errTooTall
	}
	s.mu.Lock()
	seen, known := s.seen[path]
	s.mu.Unlock()
	if known && seen != hash(content) {
		return target{}, errStale
	}
	d := newDocument(content)
	return target{document: d, view: newView(s.masker, d.text), buffer: b, path: path, exists: true}, nil
}

// refusal is the call for a change that can't be made. Why it can't is news of
// the file's content, so the gate must first allow reading it.
func (s *Set) refusal(path string, why func() Result) Call {
	return Call{
		Action:  rules.Action{Kind: rules.Read, Path: path},
		Summary: s.show(path),
		Run:     func(context.Context) Result { return why() },
	}
}

// change is the call that gives a target new content. did is its report so far.
func (s *Set) change(t target, content []byte, did string) Call {
	diff, brief := t.diff(s.masker, s.show(t.path), content)
	// The diff is stored before the gate has spoken, so it must not quote a hidden file.
	if t.exists && s.hidden(t.path) {
		diff = fmt.Sprintf("(The file is hidden, so no diff is shown: %s, leaving content with the hash %.16s.)\n", brief, hash(content))
	}
	call := Call{Action: rules.Action{Kind: rules.Edit, Path: t.path, Diff: diff}, Summary: s.show(t.path), Original: t.text}
	call.Writes = []Writing{{Path: t.path, New: string(content)}}
	if call.Private = s.hidden(t.path); t.buffer.linked || t.buffer.unsaved() {
		// The first is written in place, which a crash can leave half done. Of the
		// second, the diff does not show what the disk loses.
		call.Replaces = t.buffer.saved
	}
	call.Run = func(context.Context) Result {
		after, err := s.save(t.buffer, content, nil)
		if err != nil {
			return s.fileFailure(t.path, err)
		}
		return Result{Text: fmt.Sprintf("%s (%s).", did, brief), Brief: brief, State: after.state()}
	}
	return call
}
