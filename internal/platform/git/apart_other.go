//go:build !linux

package git

import "syscall"

// apart keeps git from the terminal, with its Ctrl-C and where ssh would prompt.
// With no signal for a parent's death here, a git that outlives Reeve ends with
// its one step, or its pipes.
func apart() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setsid: true}
}
