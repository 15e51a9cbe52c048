package tool

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strings"

	"reeve/internal/guard/rules"
	"reeve/internal/platform/text"
)

// maxProposed is the size in bytes of the largest change that Propose shows as a diff.
const maxProposed = 4 << 20

// Touch describes a read or edit that another maker's agent carries out by itself.
// The call has no Run.
func (s *Set) Touch(kind rules.Kind, name string) (Call, error) {
	path, err := s.resolve(name)
	if err != nil {
		return Call{}, err
	}
	if s.isScratch(path) {
		kind = rules.Internal
	}
	return Call{Action: rules.Action{Kind: kind, Path: path}, Summary: s.show(path)}, nil
}

// Propose is Touch for an edit whose text is known. With nothing before it, after
// is the whole file.
func (s *Set) Propose(name, before, after string) (Call, error) {
	call, err := s.Touch(rules.Edit, name)
	if err != nil {
		return call, err
	}
	path := call.Action.Path
	call.Writes = []Writing{{Path: path, Old: before, New: after}}
	if call.Private = s.hidden(path); call.Private || len(before)+len(after) > maxProposed {
		call.Action.Diff = fmt.Sprintf("(The file is hidden or too large, so no diff is shown. The new text has the hash %.16s.)\n", hash([]byte(after)))
	} else {
		t := target{document: newDocument([]byte(before)), exists: before != ""}
		call.Action.Diff, _ = t.diff(s.masker, call.Summary, []byte(after))
	}
	// The diff does not show what a whole new text replaces, and an agent that writes
	// a placeholder by itself does not put the secret back.
	if _, err := s.masker.Restore(after, ""); err != nil || before == "" {
		saved, _ := readSaved(path) // What can't be read can't be saved.
		call.Replaces = saved.saved
	}
	return call, nil
}

// ReadText is a read that hands a file's whole masked text to give, and not to the
// ledger. It hands over an error that is fs.ErrNotExist for a file that is not there.
func (s *Set) ReadText(name string, give func(content string, err error)) (Call, error) {
	call, err := s.Touch(rules.Read, name)
	path := call.Action.Path
	call.Run = func(context.Context) Result {
		b, err := s.look(path)
		switch {
		case err != nil:
		case !b.exists():
			err = fs.ErrNotExist
		case isBinary(b.content):
			err = errors.New("it is not text")
		}
		if err != nil {
			give("", err)
			return s.fileFailure(path, err)
		}
		shown := s.masker.Mask(newDocument(b.content).text)
		give(shown, nil)
		return Result{Brief: text.Count(strings.Count(strings.TrimSuffix(shown, "\n"), "\n")+1, "line")}
	}
	return call, err
}
