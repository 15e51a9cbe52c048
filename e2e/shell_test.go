//go:build e2e

package e2e

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"reeve/internal/surface/tui/termtest"
)

func TestRealShellsComplete(t *testing.T) {
	reeve := os.Getenv(binaryVariable)
	u := newUser(t, "model: compat/fake\nproviders: {compat: {base_url: 'http://127.0.0.1:1/v1'}}\n")
	u.env = append(u.env, "PATH="+filepath.Dir(reeve)+":"+os.Getenv("PATH"), "TERM=xterm", "LANG=C.UTF-8", "GIT_CONFIG_COUNT=2",
		"GIT_CONFIG_KEY_0=user.name", "GIT_CONFIG_VALUE_0=P", "GIT_CONFIG_KEY_1=user.email", "GIT_CONFIG_VALUE_1=p@example.com")
	u.git("init", "--quiet")
	u.git("commit", "--quiet", "--allow-empty", "--message", "Start")
	const title = "Quote: $(touch ran) `touch ran`"
	for _, task := range []string{"Fix the parser", title} {
		u.exits(0, reeve, "task", "add", task, "--no-start")
	}
	for shell, c := range map[string]struct{ flag, setUp string }{
		"bash": {"--norc", "source /usr/share/bash-completion/bash_completion; source <(reeve completion bash); bind 'set show-all-if-ambiguous on'"},
		"zsh":  {"--no-rcs", "bindkey -e; autoload compinit; compinit -D -u; source <(reeve completion zsh)"},
		"fish": {"--no-config", "reeve completion fish | source"},
	} {
		t.Run(shell, func(t *testing.T) {
			ctx, cancel := context.WithTimeout(t.Context(), patience)
			defer cancel()
			cmd := exec.CommandContext(ctx, shell, c.flag)
			cmd.Dir, cmd.Env = u.dir, u.env
			terminal, err := termtest.Start(cmd, 160, 40)
			must(t, err)
			defer terminal.Close()
			for _, step := range [][]string{
				{c.setUp + "; printf 'set%s\\n' -up\n", "set-up"},
				{"reeve task la\t", "reeve task land"},
				{"t1 --strate\t", "t1 --strategy"},
				{"sq\t", "--strategy squash"},
				{"\x15reeve run --model compat/f\t", "--model compat/fake"},
				{"\x15reeve task show t\t", "Fix the parser", title},
			} {
				must(t, terminal.Type(step[0]))
				for _, want := range step[1:] {
					_, err := terminal.Await(ctx, func(s termtest.Screen) bool { return strings.Contains(s.Text, want) })
					must(t, err)
				}
			}
			if _, err := os.Stat(filepath.Join(u.dir, "ran")); err == nil {
				t.Error("the shell ran a task's title")
			}
		})
	}
}

func TestTheManualPageIsValidRoff(t *testing.T) {
	u := newUser(t, "")
	page := u.exits(0, os.Getenv(binaryVariable), "man")
	must(t, os.WriteFile(filepath.Join(u.dir, "reeve.1"), []byte(page+"\n"), 0o600))
	u.exits(0, "mandoc", "-T", "lint", "-W", "warning", "reeve.1")
	shown := strings.Join(strings.Fields(u.exits(0, "sh", "-c", `mandoc -T ascii reeve.1 | sed 's/.\x08//g'`)), " ")
	for _, want := range []string{"reeve task land ID", "--strategy WORD merge (the default)", "~/.config/reeve/config.yaml", "`git apply`", `--verify "go test ./..."`} {
		if !strings.Contains(shown, want) {
			t.Errorf("the page does not show %q", want)
		}
	}
}
