package tool

import (
	"bytes"
	"errors"
	"strings"
	"unicode"
)

const writeSchema = `{"type": "object", "required": ["path", "content"], "properties": {
	"path": {"type": "string"}, "content": {"type": "string"}}}`

func (s *Set) prepareWrite(args *arguments) (Call, error) {
	name, content := args.filePath(), args.present("content", "contents", "text", "file_text")
	path, err := s.resolve(name)
	if err = errors.Join(args.err, err); err != nil {
		return Call{}, err
	}
	if strings.HasSuffix(name, "/") {
		return Call{}, errors.New("the path ends in a slash; name a file, and its folders are made for you")
	}
	t, err := s.load(path)
	if err != nil {
		return s.refusal(path, func() Result { return s.fileFailure(path, err) }), nil
	}
	if content, err = s.masker.Restore(content, t.text); err != nil {
		return s.foreignPlaceholder(path, err), nil
	}
	if !t.exists {
		return s.change(t, []byte(content), "Created "+s.show(path)), nil
	}
	after := t.rewritten(content)
	call := s.change(t, after, "Wrote "+s.show(path))
	if !bytes.Equal(t.raw, after) && !t.buffer.unsaved() {
		call.Replaces = t.raw
	}
	return call, nil
}

// rewritten returns content in the file's own encoding and line ends. Lines that
// stay keep their very bytes. A CRLF in content is meant, and is written as it is.
func (d *document) rewritten(content string) []byte {
	outgrowsLatin1 := func(r rune) bool { return r > unicode.MaxLatin1 && r != unicode.ReplacementChar }
	if isBinary(d.raw) || d.isLatin1() && strings.ContainsFunc(content, outgrowsLatin1) {
		return []byte(content)
	}
	if d.start > 0 {
		content = strings.TrimPrefix(content, string(byteOrderMark))
	}
	if strings.Contains(content, "\r\n") {
		out, latin1 := bytes.Clone(d.raw[:d.start]), d.isLatin1()
		for _, r := range content {
			out = d.encode(out, r, latin1)
		}
		return out
	}
	return d.apply(differences(d.text, content))
}
