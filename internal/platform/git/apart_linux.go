package git

import "syscall"

// apart keeps git from the terminal, with its Ctrl-C and where ssh would prompt,
// and ends git when Reeve dies.
func apart() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setsid: true, Pdeathsig: syscall.SIGTERM}
}
