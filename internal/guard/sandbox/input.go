package sandbox

import (
	"context"
	"errors"
	"os"
	"sync"
	"syscall"
	"time"
)

// ErrNoInput says that a command's standard input is closed.
var ErrNoInput = errors.New("its standard input is closed")

// Input says what a command finds on its standard input.
type Input int

// The kinds of input.
const (
	// NoInput is /dev/null.
	NoInput Input = iota
	// LateInput reads as empty until OpenInput, and as OpenedInput afterwards:
	// it is a pipe that has no writer at first. On macOS it is NoInput.
	LateInput
	// OpenedInput waits for what Write sends.
	OpenedInput
	// TerminalInput is OpenedInput on a pseudo-terminal, which the output goes to too.
	TerminalInput
)

// A stdin is Reeve's side of a command's standard input.
type stdin struct {
	mu     sync.Mutex
	late   bool
	reader *os.File // the command's end, kept only while a writer may be made from it
	writer *os.File
}

func newStdin(kind Input) (s *stdin, err error) {
	s = &stdin{late: kind == LateInput && reopensPipes}
	if kind != OpenedInput && !s.late {
		s.reader, err = os.Open(os.DevNull)
		return s, err
	}
	if s.reader, s.writer, err = os.Pipe(); s.late {
		closeAll(s.writer)
		s.writer = nil
	}
	return s, err
}

func (s *stdin) handedOver() {
	if !s.late {
		closeAll(s.reader)
	}
}

// open returns the writing end, and first makes it if it is late.
func (s *stdin) open() (_ *os.File, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.late {
		s.writer, err = reopenPipe(s.reader)
		s.late = false
		closeAll(s.reader)
	}
	if err == nil && s.writer == nil {
		err = ErrNoInput
	}
	return s.writer, err
}

func (s *stdin) close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	closeAll(s.reader, s.writer)
	s.late, s.writer = false, nil
}

// OpenInput makes a command with LateInput wait for what Write sends.
func (p *Process) OpenInput() error {
	_, err := p.stdin.open()
	if err == nil && p.running != nil {
		p.running.OpenInput()
	}
	return err
}

// CloseInput lets the command read to the end of its input.
func (p *Process) CloseInput() { p.stdin.close() }

// Write sends data to the command, and returns how much it took before ctx ended.
func (p *Process) Write(ctx context.Context, data []byte) (int, error) {
	w, err := p.stdin.open()
	if err != nil {
		return 0, err
	}
	// A deadline can fail to be set only on a closed pipe, which Write reports.
	_ = w.SetWriteDeadline(time.Time{})
	defer context.AfterFunc(ctx, func() { _ = w.SetWriteDeadline(time.Now()) })()
	n, err := w.Write(data)
	switch {
	case errors.Is(err, syscall.EPIPE), errors.Is(err, os.ErrClosed):
		err = ErrNoInput
	case err != nil && ctx.Err() != nil:
		err = context.Cause(ctx)
	}
	return n, err
}
