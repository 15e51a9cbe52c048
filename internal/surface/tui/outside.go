package tui

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"

	tea "charm.land/bubbletea/v2"

	"reeve/internal/op"
	"reeve/internal/platform/hint"
	"reeve/internal/platform/text"
)

// editOutside lends the terminal to the person's editor. If the text can't be taken, it stays in its file.
func (a *app) editOutside(words, extension string, done func(string)) {
	file, err := os.CreateTemp("", "reeve-*"+extension)
	if err == nil {
		_, err = file.WriteString(words)
		err = errors.Join(err, file.Close())
	}
	if err != nil {
		a.fail(err)
		return
	}
	// The variable may hold arguments, as it may for git.
	editor := exec.Command("sh", "-c", cmp.Or(os.Getenv("VISUAL"), os.Getenv("EDITOR"), "vi")+` "$1"`, "sh", file.Name())
	a.cmds = append(a.cmds, tea.ExecProcess(editor, func(err error) tea.Msg {
		var edited []byte
		if err == nil {
			edited, err = readAtMost(file.Name(), op.MaxPrompt)
		}
		return step(func() {
			if err != nil {
				a.fail(hint.With(fmt.Errorf("the edit was not taken: %w", err), "It is in %s. Your editor is the one that VISUAL or EDITOR names.", file.Name()))
				return
			}
			_ = os.Remove(file.Name())
			done(strings.TrimRight(text.Clean(text.Decode(edited)), "\n"))
		})
	}))
}

// readAtMost reads a plain file, which a FIFO or a device is not.
func readAtMost(path string, limit int64) ([]byte, error) {
	if info, err := os.Stat(path); err != nil {
		return nil, err
	} else if !info.Mode().IsRegular() || info.Size() > limit {
		return nil, fmt.Errorf("%s is not a plain file of at most %s", path, text.Size(limit))
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	return io.ReadAll(io.LimitReader(file, limit))
}
