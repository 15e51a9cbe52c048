package tool

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"reeve/internal/guard/sandbox"
	"reeve/internal/platform/text"
)

const (
	// terminalTime is how long a command with no timeout runs in an editor, where
	// it can't become a job.
	terminalTime = 10 * time.Minute
	// maxTerminalScript keeps a script well under the limit on one argument.
	maxTerminalScript = 32 << 10
)

// A Terminal is a person's editor's, where they can watch a command. It confines
// nothing, so it gets only the commands that would run unconfined anyway.
type Terminal struct {
	// Run runs a program in a folder. When ctx ends it kills it, and returns the
	// output so far beside the error.
	Run func(ctx context.Context, dir string, argv []string) (output string, code int, err error)
	// All says that every command is unconfined, and not only one that asks to be.
	All bool
	// Env is what Reeve's own shell would get. A command gets the editor's
	// variables of the same names, and no others.
	Env []string
}

// takes leaves out a script that may change folder, which only Reeve's own shell
// can follow.
func (t Terminal) takes(c sandbox.Command) bool {
	moves := slices.ContainsFunc(wordsOf(c.Script), func(word string) bool { return word == "cd" || word == "pushd" })
	return t.Run != nil && (t.All || c.Outside) && !moves && len(c.Script) <= maxTerminalScript
}

// argv names the variables to keep, so that no value is sent or shown.
func (t Terminal) argv(script string) []string {
	var kept strings.Builder
	for _, entry := range t.Env {
		if name, _, _ := strings.Cut(entry, "="); isShellName(name) {
			fmt.Fprintf(&kept, `${%[1]s+"%[1]s=$%[1]s"} `, name)
		}
	}
	const unattended = `TERM="${TERM-dumb}" PAGER=cat GIT_PAGER=cat EDITOR=true VISUAL=true GIT_EDITOR=true GIT_TERMINAL_PROMPT=0`
	return []string{"/bin/sh", "-c", "exec env -i " + kept.String() + unattended + ` "$(command -v bash || echo /bin/sh)" -c "$1" </dev/null`, "sh", script}
}

func isShellName(name string) bool {
	const letters = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz_"
	return name != "" && strings.Contains(letters, name[:1]) && strings.Trim(name, letters+"0123456789") == ""
}

func (s *Set) inTerminal(ctx context.Context, c sandbox.Command) Result {
	timedOut := errors.New("it timed out. Give a longer timeout, or set background")
	ctx, cancel := context.WithTimeoutCause(ctx, cmp.Or(c.Timeout, terminalTime), timedOut)
	defer cancel()
	output, code, err := s.terminal.Run(ctx, c.Dir, s.terminal.argv(c.Script))
	output = s.masker.Mask(text.Clean(output))
	r := Result{Text: text.Ends(output, maxOutput), Brief: fmt.Sprint("exit ", code), IsError: err != nil || code != 0}
	if len(output) > maxOutput {
		r.Full = []byte(output)
	}
	switch {
	case err != nil:
		r.Text, r.Brief = withNotes(r.Text, "Unfinished, in the editor's terminal: "+cmp.Or(context.Cause(ctx), err).Error()), "stopped"
	case code != 0:
		r.Text = withNotes(r.Text, fmt.Sprint("Exit code ", code))
	case r.Text == "":
		r.Text = "[No output; exit code 0]"
	}
	return r
}
