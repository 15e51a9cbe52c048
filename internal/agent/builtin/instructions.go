package builtin

import (
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"

	"reeve/internal/platform/fspath"
	"reeve/internal/platform/model"
	"reeve/internal/platform/store"
	"reeve/internal/platform/text"
)

// MaxInstructions is how many bytes of one AGENTS.md the agent is given.
const MaxInstructions = 32 << 10

// brief returns what the agent must be told at the start of a turn: everything
// the first time, and after that only the instructions that have changed.
func (t *turn) brief() []store.Payload {
	var found instructions
	found.add("your agent's definition", t.Instructions, t.talk.instructions)
	if path := findInstructions(t.UserDir); path != "" {
		found.read(path, t.talk.instructions)
	}
	t.search(&found, t.Dir)
	if t.talk.system != "" {
		return found.note()
	}
	where := fmt.Sprintf("Working folder: %s (%s)\n", t.Dir, runtime.GOOS)
	return []store.Payload{Briefed{where + found.text, found.files, model.EstimateTokens(model.Request{Tools: t.tools.Specs()})}}
}

// instructionsForTouched returns a note with the instructions, not yet given,
// that hold for the paths just worked on.
func (t *turn) instructionsForTouched() []store.Payload {
	var found instructions
	for _, path := range t.talk.touched {
		t.search(&found, path)
	}
	t.talk.touched = nil
	return found.note()
}

// search reads the instructions from the workspace's root down to path.
func (t *turn) search(found *instructions, path string) {
	if t.Aloof || t.searched[path] || !fspath.Within(path, t.Root) {
		return
	}
	t.searched[path] = true
	t.search(found, filepath.Dir(path))
	// This read passes no gate, so a link must not lead it out of the workspace,
	// or to a file that a rule hides.
	if file := findInstructions(path); file != "" && fspath.Within(file, t.Root) && !t.Hidden(file) {
		found.read(file, t.talk.instructions)
	}
}

// ReadInstructions returns the instructions at the top of a workspace, or "".
func ReadInstructions(root string) string {
	var found instructions
	if path := findInstructions(root); filepath.Dir(path) == root {
		found.read(path, nil)
	}
	return found.text
}

// findInstructions returns the real path of a folder's AGENTS.md, else of its
// CLAUDE.md, in any letter case; or "".
func findInstructions(dir string) string {
	entries, _ := os.ReadDir(dir)
	for _, name := range []string{"AGENTS.md", "CLAUDE.md"} {
		i := slices.IndexFunc(entries, func(e os.DirEntry) bool { return !e.IsDir() && strings.EqualFold(e.Name(), name) })
		if i < 0 {
			continue
		}
		if path, err := filepath.EvalSymlinks(filepath.Join(dir, entries[i].Name())); err == nil {
			return path
		}
	}
	return ""
}

// instructions gathers files into one text.
type instructions struct {
	text  string
	files []InstructionFile
}

func (in *instructions) read(path string, known map[string]string) {
	// UTF-16 takes twice the bytes of the text that it holds.
	data, err := readStart(path, 2*MaxInstructions+4)
	content := strings.TrimSpace(text.Clean(text.Decode(data)))
	if err != nil {
		content = fmt.Sprintf("[It could not be read: %v]", err)
	}
	in.add(path, content, known)
}

// add adds instructions, unless the agent already has them as they are now.
func (in *instructions) add(path, content string, known map[string]string) {
	file := InstructionFile{path, fmt.Sprintf("%x", sha256.Sum256([]byte(content))), len(content) > MaxInstructions}
	if content == "" || known[path] == file.Hash || slices.Contains(in.files, file) {
		return
	}
	if file.Cut {
		content = fmt.Sprintf("%s\n[Cut at %d KiB. Read the file for the rest.]", text.Head(content, MaxInstructions), MaxInstructions>>10)
	}
	in.text += fmt.Sprintf("\nFollow these instructions from %s. Where they differ from earlier ones, they win for that folder.\n\n%s\n", path, content)
	in.files = append(in.files, file)
}

func (in *instructions) note() []store.Payload {
	if len(in.files) == 0 {
		return nil
	}
	return []store.Payload{Noted{Kind: InstructionsNote, Text: strings.TrimSpace(in.text), Files: in.files}}
}

// readStart reads the first bytes of a file, and does not wait for a FIFO.
func readStart(path string, limit int64) ([]byte, error) {
	f, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK|syscall.O_NOFOLLOW, 0)
	if err != nil {
		return nil, err
	}
	defer func() { _ = f.Close() }()
	if info, err := f.Stat(); err != nil || !info.Mode().IsRegular() {
		return nil, err
	}
	return io.ReadAll(io.LimitReader(f, limit))
}
