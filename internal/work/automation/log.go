package automation

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"time"

	"reeve/internal/platform/hint"
	"reeve/internal/platform/text"
)

const (
	logPause = 2 * time.Second
	// maxRead bounds, in bytes, what one look reads of a log, and maxEntry one error of it.
	maxRead, maxEntry = 4 << 20, 16 << 10
	// quiet is how long a log must rest before its last error is taken to be whole.
	quiet = time.Second
)

func (t Trigger) pattern() (*regexp.Regexp, error) {
	re, err := text.Pattern(cmp.Or(t.Match, `(?i)\b(error|fatal|panic|critical|traceback)\b|[a-z](Error|Exception)\b`))
	return re, hint.With(hint.Invalid(err), "Write it in the syntax of Go's regexp package.")
}

func (a Automation) logPath() string {
	if filepath.IsAbs(a.On.Log) {
		return a.On.Log
	}
	return filepath.Join(a.Dir, a.On.Log)
}

func inodeOf(info fs.FileInfo) uint64 { return info.Sys().(*syscall.Stat_t).Ino }

// endOf returns where a log ends. One that is not there yet is read from its start.
func endOf(path string) (inode uint64, size int64) {
	info, err := os.Stat(path)
	if err != nil {
		return 0, 0
	}
	return inodeOf(info), info.Size()
}

// readLog finds the errors that have been added. A file that is another or shorter has been rotated.
func (a Automation) readLog(s *Sighting) error {
	begins, errPattern := a.On.pattern()
	file, err := os.OpenFile(a.logPath(), os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return hint.With(err, "It is read as soon as it is there.")
	}
	defer func() { _ = file.Close() }()
	info, err := file.Stat()
	if err = cmp.Or(errPattern, err); err != nil || !info.Mode().IsRegular() {
		return cmp.Or(err, fmt.Errorf("%s is no plain file", file.Name()))
	}
	mark := &s.Mark
	if inodeOf(info) != mark.Inode || info.Size() < mark.Offset {
		mark.Inode, mark.Offset, mark.Looked = inodeOf(info), 0, info.ModTime().UTC()
	}
	data := make([]byte, min(info.Size()-mark.Offset, maxRead))
	n, err := file.ReadAt(data, mark.Offset)
	if err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	entries, read := Entries(data[:n], begins, n < maxRead && time.Since(info.ModTime()).Abs() > quiet)
	if read == 0 && n == maxRead {
		entries, read = Entries(data, begins, true)
	}
	for _, e := range entries {
		first, _, _ := strings.Cut(e.Text, "\n")
		s.Occasions = append(s.Occasions, Occasion{
			Key: fmt.Sprintf("log %.8x", sha256.Sum256(fmt.Append(nil, *mark, e.Offset))), Summary: first, Data: object("text", e.Text),
		})
	}
	if mark.Offset += int64(read); len(entries) == maxAtALook || n == maxRead {
		s.Pause = 0
	}
	return nil
}

// An Entry is a line that begins an error, with the lines of its stack.
type Entry struct {
	Offset int
	Text   string
}

// Entries finds the errors in part of a log, and says how many bytes it has dealt with. Unless
// the part is whole, what it ends in is left for the next time.
func Entries(data []byte, begins *regexp.Regexp, whole bool) (entries []Entry, read int) {
	// These are the lines of Go's, Java's, Python's and Node's stacks that are not indented.
	goesOn := regexp.MustCompile(`^(\s|$|goroutine \d|created by |\[signal |Caused by|Traceback |During handling|The above exception|[\w./*()\[\]·-]+\(.*\)\s*$)`)
	var open *Entry
	var indented, python bool
	at := 0
	for raw := range bytes.Lines(data) {
		if !whole && !bytes.HasSuffix(raw, []byte("\n")) {
			break
		}
		line := strings.TrimPrefix(strings.TrimRight(text.Clean(string(raw[:min(len(raw), maxEntry)])), "\n"), "\ufeff")
		switch {
		// Python names the error last.
		case open != nil && (goesOn.MatchString(line) || python && indented):
			if len(open.Text) < maxEntry {
				open.Text += "\n" + line
			}
		case open != nil:
			if entries, open, python = append(entries, Entry{open.Offset, strings.TrimSpace(open.Text)}), nil, false; len(entries) == maxAtALook {
				return entries, at
			}
			fallthrough
		default:
			if begins.MatchString(line) {
				open = &Entry{at, line}
			}
		}
		python = open != nil && (python || strings.Contains(line, "Traceback (most recent"))
		indented, at = strings.HasPrefix(line, " "), at+len(raw)
	}
	switch {
	case open == nil:
	case whole:
		entries = append(entries, Entry{open.Offset, strings.TrimSpace(open.Text)})
	default:
		at = open.Offset
	}
	return entries, at
}
