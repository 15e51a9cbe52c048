package tool

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"path/filepath"
	"strings"

	"reeve/internal/guard/rules"
	"reeve/internal/platform/model"
	"reeve/internal/platform/text"
)

const readSchema = `{"type": "object", "required": ["path"], "properties": {
	"path": {"type": "string"}, "offset": {"type": "integer"}, "limit": {"type": "integer"}}}`

const (
	maxReadLines = 2000
	maxReadBytes = 48 << 10
	maxLineBytes = 2000
	// maxListed is how many of a folder's entries are read, and maxNames shown.
	maxListed = 10_000
	maxNames  = 500
)

func (s *Set) prepareRead(args *arguments) (Call, error) {
	path, err := s.resolve(args.filePath())
	p := page{
		first: max(int(args.number("offset", "start_line", "line")), 1),
		limit: min(cmp.Or(int(args.number("limit", "lines")), maxReadLines), maxReadLines),
	}
	return Call{
		Action:  rules.Action{Kind: rules.Read, Path: path},
		Summary: s.show(path),
		Run:     func(ctx context.Context) Result { return s.read(ctx, path, p) },
	}, err
}

func (s *Set) read(ctx context.Context, path string, p page) Result {
	ctx, cancel := context.WithTimeoutCause(ctx, fileTime, errors.New("reading it took too long; use bash"))
	defer cancel()
	f, err := openFile(path)
	if errors.Is(err, errFolder) {
		return s.readFolder(path)
	}
	if errors.Is(err, fs.ErrNotExist) {
		return s.readBuffer(ctx, buffer{path: path}, p)
	}
	if err != nil {
		return s.fileFailure(path, err)
	}
	defer f.close()
	var r Result
	content, err := f.content()
	switch {
	case errors.Is(err, errTooBig):
		r, err = s.readLarge(ctx, f, p)
	case err == nil:
		r = s.readBuffer(ctx, buffer{path: path, saved: content, onDisk: true}, p)
	}
	if err != nil {
		return s.fileFailure(path, err)
	}
	return r
}

// readBuffer shows a file as the person sees it.
func (s *Set) readBuffer(ctx context.Context, saved buffer, p page) Result {
	path := saved.path
	b, err := s.overlay(saved)
	if err != nil || !b.exists() {
		return s.fileFailure(path, cmp.Or(err, fs.ErrNotExist))
	}
	r, err := s.readWhole(ctx, filepath.Base(path), b.content, p)
	if err != nil {
		return s.fileFailure(path, err)
	}
	if r.State = b.state(); b.unsaved() {
		r.Text = withNotes(r.Text, unsavedNote)
	}
	return r
}

func (s *Set) readWhole(ctx context.Context, name string, content []byte, p page) (Result, error) {
	kind := http.DetectContentType(content)
	if strings.HasPrefix(kind, "image/") && (isBinary(content) || kind == "image/jpeg") {
		image, err := model.FitImage(content)
		if err != nil {
			return failure("bad image", "%s can't be shown as an image: %v.", name, err), nil
		}
		return Result{Text: "The image " + name + ".", Brief: "image", Images: []model.Image{image}}, nil
	}
	if kind == "application/pdf" {
		return s.readPDF(ctx, name, content, p), nil
	}
	if strings.EqualFold(filepath.Ext(name), ".ipynb") {
		if r, ok := s.readNotebook(newDocument(content).text, p); ok {
			return r, nil
		}
	}
	if isBinary(content) {
		return binaryFailure(name, content, int64(len(content))), nil
	}
	shown := s.masker.Mask(newDocument(content).text)
	p.total = strings.Count(strings.TrimSuffix(shown, "\n"), "\n") + 1
	return p.render(ctx, strings.NewReader(shown))
}

// readLarge pages through a file without holding it.
func (s *Set) readLarge(ctx context.Context, f *file, p page) (Result, error) {
	start := make([]byte, sniffSize)
	if n, _ := f.ReadAt(start, 0); bytes.HasPrefix(start, []byte("%PDF-")) {
		return Result{}, errTooBig
	} else if bytes.IndexByte(start[:n], 0) >= 0 {
		return binaryFailure(f.Name(), start[:n], f.stat.Size), nil
	}
	return p.render(ctx, masked(s.masker, io.NewSectionReader(f, 0, f.stat.Size)))
}

func binaryFailure(name string, start []byte, size int64) Result {
	return failure("binary", "%s is binary (%s, %d bytes). To look inside, use bash: file, xxd or strings.",
		name, http.DetectContentType(start), size)
}

// A page is the lines that a call asks for.
type page struct {
	first, limit int
	total        int // the lines in the file, or 0 if they are not counted
}

func (p page) render(ctx context.Context, content io.Reader) (Result, error) {
	lines := bufio.NewReaderSize(content, 64<<10)
	var b strings.Builder
	var cutNote, moreNote string
	last := 0
	for {
		line, size, err := nextLine(ctx, lines, last+1 >= p.first)
		if err != nil {
			return Result{}, err
		}
		if size == 0 {
			break
		}
		if last+1-p.first >= p.limit || b.Len()+len(line) > maxReadBytes {
			moreNote = p.moreNote(last)
			break
		}
		if last++; last < p.first {
			continue
		}
		if len(line) > maxLineBytes {
			line = fmt.Sprintf("%s… [%d bytes in all]", text.Head(line, maxLineBytes), size)
			cutNote = cmp.Or(cutNote, fmt.Sprintf("Long lines are cut. To see more, use bash: sed -n %dp FILE | cut -b %d-%d", last, maxLineBytes+1, 5*maxLineBytes))
		}
		b.WriteString(numbered(last, line))
	}
	switch {
	case last == 0:
		return Result{Text: "[The file is empty]", Brief: "empty"}, nil
	case last < p.first:
		return failure("past the end", "The file has only %s, and offset is %d.", text.Count(last, "line"), p.first), nil
	}
	return Result{Text: withNotes(b.String(), cutNote, moreNote), Brief: text.Count(last-p.first+1, "line")}, nil
}

func (p page) moreNote(last int) string {
	of := ""
	if p.total > 0 {
		of = fmt.Sprint(" of ", p.total)
	}
	return fmt.Sprintf("Lines %d-%d%s. For more, read with offset %d", p.first, last, of, last+1)
}

// nextLine passes one line and returns its size, which is 0 at the end. If it
// is wanted, it also returns enough of its start to show.
func nextLine(ctx context.Context, lines *bufio.Reader, wanted bool) (start string, size int, err error) {
	for {
		piece, err := lines.ReadSlice('\n')
		if size == 0 && wanted {
			start = strings.TrimSuffix(visible(string(piece[:min(len(piece), 2*maxLineBytes)])), "\n")
		}
		size += len(piece)
		switch {
		case ctx.Err() != nil:
			return "", 0, context.Cause(ctx)
		case err == nil, errors.Is(err, io.EOF):
			return start, size, nil
		case !errors.Is(err, bufio.ErrBufferFull):
			return "", 0, err
		}
	}
}

func numbered(number int, line string) string { return fmt.Sprintf("%d\t%s\n", number, line) }

func (s *Set) readFolder(path string) Result {
	names, hidden, err := s.listFolder(path)
	if err != nil {
		return s.fileFailure(path, err)
	}
	note := fmt.Sprintf("%s is a folder, with %s", s.show(path), text.Count(len(names), "item"))
	found := listing{limit: maxNames}
	for _, name := range names {
		if !found.add(name) {
			note = fmt.Sprintf("%s is a folder, with more items than these. Use glob to narrow them down", s.show(path))
			break
		}
	}
	return Result{Text: withNotes(found.String(), note, hiddenNote(hidden)), Brief: text.Count(found.count, "item")}
}

// listFolder returns sorted names, with a slash after each that is a folder,
// and counts those that it hides.
func (s *Set) listFolder(path string) (names []string, hidden int, err error) {
	dir, err := openFolder(path, false)
	if err != nil {
		return nil, 0, err
	}
	defer dir.close()
	entries, err := dir.entries(maxListed)
	for _, entry := range entries {
		switch {
		case s.hidden(filepath.Join(path, entry.Name())):
			hidden++
		case entry.IsDir():
			names = append(names, entry.Name()+"/")
		default:
			names = append(names, entry.Name())
		}
	}
	return names, hidden, err
}
