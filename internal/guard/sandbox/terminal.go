package sandbox

import (
	"errors"
	"os"
	"syscall"

	"github.com/creack/pty"
	"golang.org/x/sys/unix"
)

// openTerminal returns a pseudo-terminal as a command's input, and Reeve's end of its output.
func openTerminal() (in *stdin, output *os.File, err error) {
	master, slave, err := pty.Open()
	if err != nil {
		return nil, nil, err
	}
	defer closeAll(master)
	errSize := pty.Setsize(master, &pty.Winsize{Rows: 50, Cols: 200})
	output, errOutput := pollable(master)
	writer, errWriter := pollable(master)
	if err := errors.Join(errSize, errOutput, errWriter); err != nil {
		closeAll(slave, output, writer)
		return nil, nil, err
	}
	return &stdin{reader: slave, writer: writer}, output, nil
}

// pollable returns a copy of a file that takes deadlines.
func pollable(f *os.File) (*os.File, error) {
	raw, err := f.SyscallConn()
	if err != nil {
		return nil, err
	}
	var copied int
	var errCopy error
	err = raw.Control(func(fd uintptr) {
		if errCopy = syscall.SetNonblock(int(fd), true); errCopy == nil {
			copied, errCopy = unix.FcntlInt(fd, unix.F_DUPFD_CLOEXEC, 0)
		}
	})
	if err = errors.Join(err, errCopy); err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(copied), "terminal"), nil
}
