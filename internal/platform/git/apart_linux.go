package git

import "syscall"

// apart keeps the terminal's Ctrl-C from git, and ends git when Reeve dies.
func apart() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGTERM}
}
