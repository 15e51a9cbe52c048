// Package awake keeps the machine from falling asleep while it is idle. The hold ends
// with this process, however that ends.
package awake

import (
	"bufio"
	"os/exec"
	"runtime"
	"time"
)

// patience is how long the system has to grant the hold.
const patience = 2 * time.Second

// Keep holds sleep off until release is called, and reports whether it could.
func Keep(why string) (held bool, release func()) {
	// The command runs only once the hold is granted, and until its input closes.
	const hold = "echo; exec cat"
	cmd := exec.Command("systemd-inhibit", "--what=idle:sleep", "--who=reeve", "--why="+why, "/bin/sh", "-c", hold)
	if runtime.GOOS == "darwin" {
		cmd = exec.Command("caffeinate", "-i", "/bin/sh", "-c", hold)
	}
	input, errInput := cmd.StdinPipe()
	output, errOutput := cmd.StdoutPipe()
	if errInput != nil || errOutput != nil || cmd.Start() != nil {
		return false, func() {}
	}
	giveUp := time.AfterFunc(patience, func() { _, _ = cmd.Process.Kill(), output.Close() })
	_, err := bufio.NewReader(output).ReadByte()
	giveUp.Stop()
	return err == nil, func() { _, _ = input.Close(), cmd.Wait() }
}
