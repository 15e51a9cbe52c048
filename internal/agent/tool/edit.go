package tool

import (
	"errors"
	"fmt"
	"io/fs"
	"strings"

	"github.com/aymanbagabas/go-udiff"

	"reeve/internal/platform/text"
)

const editSchema = `{"type": "object", "required": ["path", "old_string", "new_string"], "properties": {
	"path": {"type": "string"}, "old_string": {"type": "string"}, "new_string": {"type": "string"},
	"replace_all": {"type": "boolean"}}}`

// maxReplacements bounds the memory of one replace_all.
const maxReplacements = 100_000

// An edit is a replacement, in the terms of a document's view.
type edit struct {
	from, to string
	all      bool
}

func (s *Set) prepareEdit(args *arguments) (Call, error) {
	path, err := s.resolve(args.filePath())
	from := args.present("old_string", "old_str", "old_text", "old")
	to := args.present("new_string", "new_str", "new_text", "new")
	// The file is matched as it is shown, and the model may spell out a key that it made up.
	e := edit{s.masker.Mask(visible(from)), strings.ReplaceAll(to, "\r\n", "\n"), args.flag("replace_all", "all")}
	if err = errors.Join(args.err, err); err != nil {
		return Call{}, err
	}
	if e.from == e.to && from != "" {
		return Call{}, errors.New("old_string and new_string are the same but for line ends, which an edit keeps, so there is nothing to change")
	}
	t, err := s.load(path)
	if err == nil && !t.exists && from != "" {
		err = fs.ErrNotExist
	}
	if err != nil {
		return s.refusal(path, func() Result { return s.fileFailure(path, err) }), nil
	}
	restored, err := s.masker.Restore(e.to, t.text)
	if err != nil {
		return s.foreignPlaceholder(path, err), nil
	}
	if from == "" && t.text == "" {
		return s.change(t, t.rewritten(to), "Wrote "+s.show(path)), nil
	}
	places := e.places(t.shown)
	if why := e.obstacle(s.show(path), t.view, places, len(restored)); why != nil {
		return s.refusal(path, why), nil
	}
	did := fmt.Sprintf("Edited %s at line %d", s.show(path), lineAt(t.shown, places[0]))
	if len(places) > 1 {
		did += " and " + text.Count(len(places)-1, "more place")
	}
	return s.change(t, t.apply(e.at(t, places, restored)), did), nil
}

// places returns where the old text starts. Overlapping places count when there
// must be only one, since either could be meant.
func (e edit) places(content string) (places []int) {
	step := 1
	if e.all {
		step = len(e.from)
	}
	limit := maxReplacements
	if !e.all {
		limit = maxPlacesShown
	}
	for at := 0; e.from != "" && len(places) <= limit; at += step {
		i := strings.Index(content[at:], e.from)
		if i < 0 {
			break
		}
		at += i
		places = append(places, at)
	}
	return places
}

// obstacle returns what explains why the edit can't be made, or nil if it can.
func (e edit) obstacle(name string, v view, places []int, newSize int) func() Result {
	content := v.shown
	switch {
	case e.from == "":
		return func() Result {
			return failure("no match", "old_string is empty, and %s is not. Give the text to replace, or use write.", name)
		}
	case len(places) == 0:
		return func() Result { return e.absent(name, content) }
	case len(places) > 1 && !e.all:
		return func() Result { return ambiguous(name, content, places) }
	case len(places) > maxReplacements, len(content)+len(places)*(newSize-len(e.from)) > maxFile:
		return func() Result {
			return failure("too large", "This edit of %s is too large for this tool. Use bash.", name)
		}
	case v.cuts(places, len(e.from)):
		return func() Result {
			return failure("secret", "old_string matches part of a secret's placeholder in %s, so nothing was changed. Take in all of the placeholder, or none of it.", name)
		}
	}
	return nil
}

// at returns the edit to the text behind each place, less what the old and new
// text share: the bytes behind that may be of a kind that the model can't write.
func (e edit) at(t target, places []int, restored string) (edits []udiff.Edit) {
	var old string
	var parts []udiff.Edit
	for _, place := range places {
		start, _ := t.locate(place)
		end, _ := t.locate(place + len(e.from))
		if t.text[start:end] != old {
			old = t.text[start:end]
			parts = differences(old, restored)
		}
		edits = append(edits, shifted(parts, start)...)
	}
	return edits
}

func lineAt(content string, offset int) int { return 1 + strings.Count(content[:offset], "\n") }
