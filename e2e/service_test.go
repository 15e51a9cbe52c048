//go:build e2e

package e2e

import (
	"bufio"
	"bytes"
	"os"
	"os/exec"
	"strings"
	"syscall"
)

// A service is a running `reeve serve`.
type service struct {
	url string
	cmd *exec.Cmd
}

// serve starts a server, and returns its URL.
func (u user) serve() string { return u.start("127.0.0.1:0").url }

// start starts a server. Unless it is killed, it must last until the test ends, and then drain.
func (u user) start(address string) *service {
	var log bytes.Buffer
	cmd := exec.Command(os.Getenv(binaryVariable), "serve", "--listen", address, "--log-level", "error")
	cmd.Dir, cmd.Env, cmd.Stderr = u.dir, u.env, &log
	stdout, err := cmd.StdoutPipe()
	must(u.t, err)
	must(u.t, cmd.Start())
	url, err := bufio.NewReader(stdout).ReadString('\n')
	if err != nil {
		u.t.Fatalf("the server did not start: %v\n%s", cmd.Wait(), &log)
	}
	u.t.Cleanup(func() {
		if cmd.ProcessState != nil {
			return
		}
		must(u.t, cmd.Process.Signal(syscall.SIGTERM))
		if err := cmd.Wait(); err != nil || u.t.Failed() {
			u.t.Errorf("the server ended with %v, and logged:\n%.8000s", cmd.ProcessState, &log)
		}
	})
	return &service{strings.TrimSpace(url), cmd}
}

// kill ends the server at once.
func (s *service) kill() {
	_ = s.cmd.Process.Kill()
	_ = s.cmd.Wait() // It reports the kill.
}
