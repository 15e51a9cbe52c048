package tool

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"unicode/utf8"
)

// maxBuffer is the size, in bytes, of the largest file that goes through an editor.
const maxBuffer = 1 << 20

const unsavedNote = "This is the text in the person's editor, which is not saved. Commands, searches and checks see the saved file, until you change it"

// Buffers are the files as a person's editor holds them, saved or not. Each
// method takes a real path, and returns within a bounded time.
type Buffers interface {
	// Covers reports whether a path is in the editor's project.
	Covers(path string) bool
	// Read returns fs.ErrNotExist for a file that the editor does not know.
	Read(path string) (string, error)
	// Write may save the file, or only change its buffer.
	Write(path, text string) error
}

// A buffer is a file as the person sees it, beside what is on disk.
type buffer struct {
	path string
	// saved is what the disk holds, if onDisk.
	saved  []byte
	onDisk bool
	linked bool // it has other hard links
	// content is what the tools work on: saved, unless the person has typed since.
	content []byte
	// shared is set if the editor is to hear of changes, and synced if it holds
	// just what the disk does.
	shared, synced bool
}

func (b buffer) unsaved() bool { return !bytes.Equal(b.saved, b.content) }
func (b buffer) exists() bool  { return b.onDisk || b.unsaved() }

// state is the State of an agent that knows what the buffer holds.
func (b buffer) state() State {
	state := sawContent(b.path, b.content)
	if b.synced {
		state.Synced = map[string]string{b.path: hash([]byte(newDocument(b.content).text))}
	}
	return state
}

// fitsEditor reports content that an editor can be trusted to keep as it is.
func fitsEditor(content []byte) bool {
	return len(content) <= maxBuffer && utf8.Valid(content) && !isBinary(content) && wideOrder(content) == nil
}

// look reads a file that need not exist.
func (s *Set) look(path string) (buffer, error) {
	b, err := readSaved(path)
	if err != nil {
		return b, err
	}
	return s.overlay(b)
}

// readSaved is look for the disk alone.
func readSaved(path string) (buffer, error) {
	f, err := openFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return buffer{path: path}, nil
	} else if err != nil {
		return buffer{}, err
	}
	defer f.close()
	saved, err := f.content()
	return buffer{path: path, saved: saved, onDisk: true, linked: f.stat.Nlink > 1}, err
}

// overlay lays the editor's text over what the disk holds.
func (s *Set) overlay(b buffer) (buffer, error) {
	b.content = b.saved
	if b.shared = s.buffers != nil && s.buffers.Covers(b.path) && !s.hidden(b.path) && fitsEditor(b.saved); !b.shared {
		return b, nil
	}
	held, err := s.buffers.Read(b.path)
	// Editors have no one way to say that there is no such file.
	if errors.Is(err, fs.ErrNotExist) || err != nil && !b.onDisk {
		return b, nil
	} else if err != nil {
		return b, fmt.Errorf("the editor did not give its text: %w", err)
	}
	s.mu.Lock()
	lastSynced := s.synced[b.path]
	s.mu.Unlock()
	disk, typed := newDocument(b.saved), newDocument([]byte(held)).text
	// A buffer that is as it was when it was last saved is only behind the disk.
	if b.synced = typed == disk.text; !b.synced && hash([]byte(typed)) != lastSynced {
		b.content = disk.rewritten(typed)
	}
	return b, nil
}

// save gives a file new content, and returns it as it then is. The disk ends
// with exactly that content, whether the editor saves it, reformats it or only
// holds it, since the disk is what the checks see.
func (s *Set) save(b buffer, content []byte, ready *draft) (after buffer, err error) {
	after = buffer{path: b.path, saved: content, onDisk: true, content: content, synced: b.shared && fitsEditor(content)}
	if after.synced {
		if b, err = s.tellEditor(b, content); err != nil {
			return after, err
		}
	}
	if b.onDisk {
		return after, replace(b.path, b.saved, content, ready)
	}
	return after, create(b.path, content, ready)
}

// tellEditor changes the buffer, and returns what the disk holds afterwards.
func (s *Set) tellEditor(b buffer, content []byte) (buffer, error) {
	switch now, err := s.look(b.path); {
	case err != nil:
		return b, err
	case now.onDisk != b.onDisk || !bytes.Equal(now.saved, b.saved) || !bytes.Equal(now.content, b.content):
		return b, errChanged
	}
	// What Reeve may not write itself, the editor must not write for it.
	if err := writable(b); err != nil {
		return b, err
	}
	if err := s.buffers.Write(b.path, string(bytes.TrimPrefix(content, []byte(string(byteOrderMark))))); err != nil {
		return b, fmt.Errorf("the editor did not take the change: %w", err)
	}
	return readSaved(b.path)
}

// writable tries a file's mode, or makes the folders of a new one.
func writable(b buffer) error {
	if b.onDisk {
		return replace(b.path, b.saved, b.saved, nil)
	}
	dir, err := openFolder(filepath.Dir(b.path), true)
	if err == nil {
		dir.close()
	}
	return err
}
