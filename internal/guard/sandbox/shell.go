package sandbox

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

const (
	// MaxScript is the size in bytes of the longest script.
	MaxScript = 512 << 10
	// scriptPiece is under Linux's limit on one environment variable.
	scriptPiece = 100 << 10
)

// unattended overrides whatever would make a program wait for a person, or
// draw for a terminal.
func unattended() []string {
	return []string{
		"TERM=dumb", "NO_COLOR=1", "CLICOLOR=0",
		"PAGER=cat", "GIT_PAGER=cat", "GH_PAGER=cat", "MANPAGER=cat", "SYSTEMD_PAGER=cat", "AWS_PAGER=",
		"EDITOR=true", "VISUAL=true", "GIT_EDITOR=true", "GIT_SEQUENCE_EDITOR=true",
		"GIT_TERMINAL_PROMPT=0", "GIT_ASKPASS=", "GCM_INTERACTIVE=never", "SSH_ASKPASS_REQUIRE=never",
		"GH_PROMPT_DISABLED=1", "DEBIAN_FRONTEND=noninteractive", "PIP_NO_INPUT=1", "PYTHONUNBUFFERED=1",
	}
}

// without returns env less the named variables.
func without(env []string, names ...string) []string {
	return slices.DeleteFunc(slices.Clone(env), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return slices.Contains(names, name)
	})
}

// checked returns c with an absolute folder, or says why it can't run.
func (c Command) checked() (Command, error) {
	if len(c.Script) > MaxScript {
		return c, fmt.Errorf("the command is %d bytes long, and the limit is %d: put it in a file and run that", len(c.Script), MaxScript)
	}
	if strings.ContainsRune(c.Script, 0) {
		return c, errors.New(`the command holds a NUL byte: write it as printf '\0'`)
	}
	var err error
	c.Dir, err = filepath.Abs(c.Dir)
	return c, err
}

// A shell is the program that runs scripts.
type shell struct {
	path string
	args []string
	// dirFD is the descriptor on which it reports its last folder: one that
	// scripts are unlikely to use, though plain sh can't count past 9.
	dirFD int
}

func findShell() shell {
	for _, name := range []string{"bash", "/bin/bash"} {
		if path, err := exec.LookPath(name); err == nil {
			// Without --norc, bash reads ~/.bashrc whenever Reeve runs over SSH.
			return shell{path, []string{"bash", "--norc", "-c"}, 97}
		}
	}
	return plainShell()
}

func plainShell() shell { return shell{"/bin/sh", []string{"sh", "-c"}, 7} }

// invocation returns the arguments and environment that run script in dir.
//
// The script travels in variables, so that it may be longer than one argument
// and so that its own `pkill -f NAME` does not match its shell. The folder is
// reported twice, since a script may either exit or replace the trap.
func (sh shell) invocation(script, dir string) (args, env []string) {
	env = append(without(os.Environ(), "PWD", "OLDPWD"), "PWD="+dir)
	var joined, names string
	for piece := range slices.Chunk([]byte(script), scriptPiece) {
		name := fmt.Sprintf("REEVE_SCRIPT_%d", len(env))
		env = append(env, name+"="+string(piece))
		joined, names = joined+"$"+name, names+" "+name
	}
	report := fmt.Sprintf(`command printf "%%s\0" "${PWD-}" >&%d || :`, sh.dirFD)
	wrapper := fmt.Sprintf(`_reeve=%s; unset _reeve_code%s; trap '{ %s; } 2>/dev/null' EXIT; eval "$_reeve"; `+
		`{ _reeve_code=$?; set +x; %[3]s; } 2>/dev/null; exit $_reeve_code`, joined, names, report)
	return append(slices.Clone(sh.args), wrapper), env
}
