// Package termtest runs a program on a real pseudo-terminal, and shows what a
// terminal emulator makes of its output.
package termtest

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"sync"

	"github.com/charmbracelet/x/vt"
	"github.com/creack/pty"
	"golang.org/x/sys/unix"
)

// A Terminal has one program running in it.
type Terminal struct {
	Cmd *exec.Cmd
	// PTY is the terminal's own end.
	PTY *os.File

	mu       sync.Mutex
	emulator *vt.Emulator
	raw      []byte
	title    string
	bells    int
	// changed is closed, and replaced, at each output. It is nil once there can be no more.
	changed chan struct{}
	workers sync.WaitGroup
}

// A Screen is how a terminal stands at one moment.
type Screen struct {
	// Text is what can be seen, and Scrollback what has left at the top. Neither has styles.
	Text, Scrollback string
	Title            string
	Bells            int
	Alternate        bool
	// X and Y place the cursor, from 0.
	X, Y int
}

// All is the scrollback and then the screen.
func (s Screen) All() string { return s.Scrollback + s.Text }

// Start runs cmd in a terminal of this size, which answers the program's queries.
func Start(cmd *exec.Cmd, columns, rows int) (t *Terminal, err error) {
	t = &Terminal{Cmd: cmd, emulator: vt.NewEmulator(columns, rows), changed: make(chan struct{})}
	t.emulator.SetCallbacks(vt.Callbacks{Bell: func() { t.bells++ }, Title: func(title string) { t.title = title }})
	blocking, err := pty.StartWithSize(cmd, size(columns, rows))
	if err != nil {
		return nil, err
	}
	if t.PTY, err = closable(blocking); err != nil {
		return nil, errors.Join(err, cmd.Process.Kill(), cmd.Wait())
	}
	t.workers.Go(t.show)
	t.workers.Go(func() {
		_, _ = io.Copy(t.PTY, t.emulator)
		// The emulator waits until its answers are read, even if the program has gone.
		_, _ = io.Copy(io.Discard, t.emulator)
	})
	return t, nil
}

// closable replaces a file with one whose Close ends a read, even while a child of the program holds the other end.
func closable(f *os.File) (*os.File, error) {
	defer func() { _ = f.Close() }()
	fd, err := unix.FcntlInt(f.Fd(), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return nil, err
	} else if err := unix.SetNonblock(fd, true); err != nil {
		return nil, errors.Join(err, unix.Close(fd))
	}
	return os.NewFile(uintptr(fd), f.Name()), nil
}

func size(columns, rows int) *pty.Winsize {
	return &pty.Winsize{Cols: uint16(columns), Rows: uint16(rows)}
}

func (t *Terminal) show() {
	for output, open := make([]byte, 32<<10), true; open; {
		n, err := t.PTY.Read(output)
		t.mu.Lock()
		t.raw = append(t.raw, output[:n]...)
		_, _ = t.emulator.Write(output[:n])
		close(t.changed)
		if t.changed, open = make(chan struct{}), err == nil; !open {
			t.changed = nil
			_ = t.emulator.InputPipe().(io.Closer).Close()
		}
		t.mu.Unlock()
	}
}

// Type sends bytes as the keyboard would.
func (t *Terminal) Type(keys string) error {
	_, err := t.PTY.WriteString(keys)
	return err
}

// Resize changes the size of the window, and so signals the program. No line is wrapped anew.
func (t *Terminal) Resize(columns, rows int) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.emulator.Resize(columns, rows)
	return pty.Setsize(t.PTY, size(columns, rows))
}

// Raw returns all that the program has written.
func (t *Terminal) Raw() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return string(t.raw)
}

// Styled returns what can be seen, with the sequences that style it.
func (t *Terminal) Styled() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.emulator.Render()
}

// Screen returns how the terminal stands.
func (t *Terminal) Screen() Screen {
	s, _ := t.look()
	return s
}

func (t *Terminal) look() (Screen, <-chan struct{}) {
	t.mu.Lock()
	defer t.mu.Unlock()
	var scrollback strings.Builder
	for _, line := range t.emulator.Scrollback().Lines() {
		scrollback.WriteString(line.String() + "\n")
	}
	at := t.emulator.CursorPosition()
	return Screen{t.emulator.String(), scrollback.String(), t.title, t.bells, t.emulator.IsAltScreen(), at.X, at.Y}, t.changed
}

// Await returns the first screen that is as wanted. It fails if ctx or the output ends first.
func (t *Terminal) Await(ctx context.Context, wanted func(Screen) bool) (Screen, error) {
	for {
		s, changed := t.look()
		if wanted(s) {
			return s, nil
		} else if changed == nil {
			return s, fmt.Errorf("the program has ended, and left:\n%s", s.All())
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return s, fmt.Errorf("%w, while the terminal had:\n%s", ctx.Err(), s.All())
		}
	}
}

// Close ends the program, if it still runs, and the terminal.
func (t *Terminal) Close() {
	_ = t.Cmd.Process.Kill()
	_ = t.Cmd.Wait()
	_ = t.PTY.Close()
	t.workers.Wait()
}
