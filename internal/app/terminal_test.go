package app_test

import (
	"bufio"
	"strings"
	"testing"

	"github.com/creack/pty"

	"reeve/internal/agent/ask"
	"reeve/internal/platform/model/modeltest"
)

func TestAPersonAnswersAtTheTerminal(t *testing.T) {
	typedAhead := make(chan struct{})
	w := newWorld(t, func(r modeltest.Request) modeltest.Reply {
		<-typedAhead
		return modeltest.Steps(bash("touch refused # \x1b[2K"), bash("touch allowed"), bash("touch elsewhere"), say("All \x1b]0;title\adone."))(r)
	})
	cmd := w.command("run", "Work", "--mode", "ask")
	terminal, err := pty.Start(cmd)
	w.must(err)
	defer func() { _ = terminal.Close() }()
	reader, screen := bufio.NewReader(terminal), ""
	expect := func(words string) {
		t.Helper()
		for from := len(screen); !strings.Contains(screen[from:], words); {
			b, err := reader.ReadByte()
			if err != nil {
				t.Fatalf("no %q in:\n%s", words, screen)
			}
			screen += string([]byte{b})
		}
	}
	typeIn := func(keys string) {
		_, err := terminal.WriteString(keys)
		w.must(err)
	}

	typeIn("yes\n")
	expect("yes\r\n")
	close(typedAhead)
	expect(`touch refused # \x1b[2K`)
	expect("Allow?")
	typeIn("n use the makefile\n")
	expect("Allow?")
	typeIn("y\n")
	expect("Allow?")
	query[any](w, "ask", "answer", query[[]ask.Ask](w, "ask", "list")[0].ID, "allow")
	expect("Next:")
	w.must(cmd.Wait())

	w.contains("the refusal", w.asked()[1].LastText(), "use the makefile")
	if files := w.sh("ls"); files != "README\nallowed\nelsewhere" || strings.Contains(screen, "\x1b]") || strings.Count(screen, "done.") != 1 {
		t.Errorf("files %q, screen %q", files, screen)
	}
}
