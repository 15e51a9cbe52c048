//go:build !linux

package git

import "syscall"

// apart keeps the terminal's Ctrl-C from git. With no signal for a parent's
// death here, a git that outlives Reeve ends with its one step, or its pipes.
func apart() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true}
}
