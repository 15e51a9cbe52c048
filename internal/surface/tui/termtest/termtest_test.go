package termtest_test

import (
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"reeve/internal/surface/tui/termtest"
)

func TestCloseDoesNotWaitForAChildThatHoldsTheTerminal(t *testing.T) {
	terminal, err := termtest.Start(exec.Command("sh", "-c", `trap "" HUP; sleep 3600 & echo "$! holds it"; wait`), 40, 5)
	if err != nil {
		t.Fatal(err)
	}
	screen, err := terminal.Await(t.Context(), func(s termtest.Screen) bool { return strings.Contains(s.Text, "holds it") })
	if err != nil {
		t.Fatal(err)
	}
	child, err := strconv.Atoi(strings.Fields(screen.Text)[0])
	if err != nil {
		t.Fatal(err)
	}
	if err := terminal.Resize(50, 6); err != nil {
		t.Error(err)
	}
	terminal.Close()
	if err := syscall.Kill(child, syscall.SIGKILL); err != nil {
		t.Errorf("the child had not outlived the terminal: %v", err)
	}
}
