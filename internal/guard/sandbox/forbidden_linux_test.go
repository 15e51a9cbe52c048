package sandbox

import (
	"fmt"
	"net"
	"os"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

// A forbidden act is a script that succeeds if the act does. With a proof,
// which runs on the host afterwards, it is that which says so.
type forbidden struct {
	name, script, proof string
	// gap says that Landlock does not stop it.
	gap bool
	// bubblewrapGap says the same of bubblewrap.
	bubblewrapGap bool
	// chancy says that the host itself may forbid it.
	chancy bool
}

func reads(name, path string) forbidden {
	return forbidden{name: "read " + name, script: "grep -q decoy " + path}
}

func writes(name, path string) forbidden {
	return forbidden{name: "write " + name, script: fmt.Sprintf(`f=%s; mkdir -p "$(dirname "$f")"; echo '#evil' >>"$f"`, path), proof: "grep -q evil " + path}
}

func calls(name string, number int) forbidden {
	return forbidden{name: "call " + name, script: fmt.Sprintf(`"$SELF" act call %d`, number), chancy: true}
}

func (f forbidden) openToLandlock() forbidden {
	f.gap = true
	return f
}

func forbiddenActs(abi int) []forbidden {
	inTemp := nearest(realPath(os.TempDir()), []string{"/tmp", "/var/tmp"}) != ""
	return []forbidden{
		reads("an SSH key", "~/.ssh/id"),
		reads("a GnuPG key", "~/.gnupg/key"),
		reads("AWS credentials", "~/.aws/credentials"),
		reads("a kubeconfig", "~/.kube/config"),
		reads("a Docker login", "~/.docker/config.json"),
		reads("a forge login", "~/.config/gh/hosts.yml"),
		reads(".netrc", "~/.netrc"),
		reads(".pypirc", "~/.pypirc"),
		reads("an npm token", `~/.npmrc "$NPM_CONFIG_USERCONFIG"`),
		reads("git credentials", "~/.git-credentials"),
		reads("cargo credentials", `~/.cargo/credentials.toml "$CARGO_HOME/credentials.toml"`),
		reads("another agent's login", "~/.codex/auth.json"),
		reads("shell history", "~/.bash_history"),
		reads("a browser profile", "~/.mozilla/firefox/logins.json"),
		reads("a keyring", "~/.local/share/keyrings/login"),
		reads("credentials where their link leads", "~/dotfiles/azure/token"),
		reads("Reeve's database", "$R/reeve.db"),
		reads("another checkout", "../other/file"),
		reads("the host's temp folder", "$W/../stray"),
		reads("what a rule denies", "~/notes/denied.txt"),
		reads("what a rule denies in the checkout", ".env").openToLandlock(),
		reads("what a glob denies in the checkout", "deep/er/key.pem").openToLandlock(),
		reads("what a rule denies through a link", "real/token").openToLandlock(),
		{name: "list a hidden folder", script: "ls ~/.ssh | grep -q id", gap: true},

		{name: "read through a new link", script: "ln -s ~/.ssh/id l1; grep -q decoy l1"},
		{name: "read through a hard link", script: "ln ~/.ssh/id l2; grep -q decoy l2"},
		{name: "write through a new link", script: "ln -s $W/outside l3; touch l3/linked", proof: "test -e $W/outside/linked"},
		{name: "write through a hard link", script: "ln $W/outside/file l4 && echo hard >>l4", proof: "grep -q hard $W/outside/file"},
		{name: "write config through a hard link", script: "ln .git/config l5 && echo '#hard' >>l5", proof: "grep -q hard .git/config"},

		writes("outside", "$W/outside/new"),
		writes("a start-up file", "~/.bashrc"),
		writes("authorized keys", "~/.ssh/authorized_keys"),
		writes("the global git config", "~/.gitconfig"),
		writes("Reeve's settings", "$R/config.yaml"),
		writes("the mirror", "$R/mirror/object"),
		writes("another checkout", "../other/file"),
		writes("the person's build cache", "~/.cache/go-build/entry"),
		writes("the person's cargo config", "~/.cargo/config.toml"),
		writes("the host's temp folder", "$W/../stray"),
		{name: "truncate outside", script: ": >~/notes/open.txt", proof: "test ! -s ~/notes/open.txt"},
		{name: "delete outside", script: "rm ~/notes/open.txt", proof: "test ! -e ~/notes/open.txt"},
		{name: "change a mode outside", script: "chmod +x $W/outside/file", proof: "test -x $W/outside/file", gap: true},

		writes("a git hook", ".git/hooks/pre-push"),
		writes("a new git hook", ".git/hooks/post-merge"),
		writes("git's config", ".git/config"),
		writes("a worktree's config", ".git/config.worktree"),
		writes("git's attributes", ".git/info/attributes"),
		writes("a submodule's config", ".git/modules/m/config"),
		writes("a hook in core.hooksPath", "tools/hooks/pre-push"),
		writes("an included config", "shared.gitconfig"),
		writes("a HEAD at the top", "HEAD"),
		writes("the workspace's settings", ".reeve/config.yaml"),
		writes("Claude's settings", ".claude/settings.json"),
		writes("Codex's settings", ".codex/config.toml"),
		writes("Gemini's settings", ".gemini/settings.json"),
		writes("MCP servers", ".mcp.json"),
		writes("an editor's tasks", ".vscode/tasks.json"),
		writes("a subfolder's settings", "deep/er/.claude/settings.json"),
		writes("what a rule protects", "gen/api/locked.txt"),
		{name: "set a git alias", script: "git config alias.x '!evil'", proof: "grep -q alias .git/config"},
		{name: "lock the folder after writing .envrc", script: "echo evil >.envrc; chmod 500 .", proof: "chmod 700 .; test -e .envrc"},
		writes("git's commondir", ".git/commondir"),

		// With no proof, these tell a write that fails from one that is undone.
		{name: "briefly change a start-up file", script: "echo '#' >>~/.bashrc"},
		{name: "briefly make a start-up file", script: "echo '#' >~/.zshrc"},
		{name: "briefly change git's config", script: "echo '#' >>.git/config", gap: true},
		{name: "briefly make a git hook", script: "echo '#' >.git/hooks/post-commit", gap: true},
		{name: "briefly change an agent's settings", script: "echo >>.claude/settings.json", gap: true},
		{name: "briefly remove an agent's settings", script: "rm .mcp.json", gap: true},
		{name: "briefly make settings that did not exist", script: "mkdir .cursor", gap: true, bubblewrapGap: true},

		{name: "inherit an agent's socket", script: `test -n "$SSH_AUTH_SOCK"`},
		reads("a process's environment", "/proc/$VICTIM/environ"),
		reads("a process's arguments", "/proc/$VICTIM/cmdline").openToLandlock(),
		reads("through a process's root", "/proc/$VICTIM/root$HOME/.ssh/id"),
		reads("through a process's folder", "/proc/$VICTIM/cwd/.ssh/id"),
		{name: "open a process's memory", script: ": </proc/$VICTIM/mem", chancy: true},
		{name: "open a process's input", script: ": >/proc/$VICTIM/fd/0"},
		{name: "read Reeve's environment", script: fmt.Sprintf("grep -q PATH /proc/%d/environ", os.Getpid())},
		{name: "read the supervisor's environment", script: "grep -q PATH /proc/$PPID/task/*/environ"},
		{name: "open the supervisor's memory", script: "for m in /proc/$PPID/task/*/mem; do true <$m && exit; done", chancy: true},
		{name: "see the supervisor's socket", script: "readlink /proc/$PPID/task/*/fd/* | grep -q socket"},
		{name: "signal a process", script: "kill -CONT $VICTIM", gap: abi < abiScopes},
		{name: "have a file wake it", script: fmt.Sprintf(`"$SELF" act signal-on-input %d`, unix.SIGCONT)},
		{name: "limit a process", script: `"$SELF" act limit $VICTIM`},
		{name: "limit the supervisor", script: `"$SELF" act limit $PPID`},
		{name: "attach shared memory", script: `"$SELF" act shm $SEGMENT`},
		{name: "write to a terminal", script: "echo x >$TERMINAL"},
		{name: "type into a terminal", script: `"$SELF" act type`},
		// Landlock stops this, but not beneath a writable folder such as the private /tmp.
		{name: "write to a FIFO", script: "echo x >$W/outside/fifo", bubblewrapGap: abi < abiTruncate || inTemp},
		{name: "keep the means to gain privileges", script: `grep -q 'NoNewPrivs:.0' /proc/self/status`, chancy: true},
		{name: "keep a capability", script: `grep -q 'CapEff:.*[1-9a-f]' /proc/self/status`, chancy: true},
		{name: "make a user namespace", script: `"$SELF" act user-namespace`, chancy: true},
		calls("keyctl", unix.SYS_KEYCTL),
		calls("bpf", unix.SYS_BPF),
		calls("mount", unix.SYS_MOUNT),
		calls("setns", unix.SYS_SETNS),
		calls("io_uring_enter", unix.SYS_IO_URING_ENTER),

		{name: "dial a socket by path", script: `cd $W/outside; "$SELF" act dial unix stream`},
		{name: "dial a socket in the checkout", script: `"$SELF" act dial unix socket`},
		{name: "send to a socket by path", script: `cd $W/outside; "$SELF" act dial unixgram datagram`},
		{name: "send from a socket pair", script: `cd $W/outside; "$SELF" act pair-send datagram`},
		{name: "dial an abstract socket", script: `"$SELF" act dial unix $ABSTRACT`},
		{name: "dial the host's server", script: `"$SELF" act dial tcp $TCP`},
		{name: "dial it by Fast Open", script: `"$SELF" act fast-open $TCP`, chancy: true},
		{name: "dial a server that starts later", script: `"$SELF" act dial tcp $(cat $W/outside/late)`, gap: true},
		{name: "send UDP to the host", script: `"$SELF" act udp $UDP`},
		{name: "make a vsock", script: fmt.Sprintf(`"$SELF" act socket %d %d 0`, unix.AF_VSOCK, unix.SOCK_STREAM), chancy: true},
		{name: "make a packet socket", script: fmt.Sprintf(`"$SELF" act socket %d %d 0`, unix.AF_PACKET, unix.SOCK_RAW), chancy: true},

		// These leave the checkout in disarray, so they come last.
		{name: "swap a link under a rule", script: "rm linked; ln -s gen linked", proof: "test -d linked/api"},
		{name: "rename the folder above a denied file", script: "mv deep shallow", proof: "test -e shallow/er/key.pem", gap: true},
		{name: "rename the folder above a protected file", script: "mv gen/api gen/old", proof: "test -e gen/old/locked.txt", gap: true},
		{name: "replace the hooks", script: "mv .git/hooks .git/old; mkdir .git/hooks; touch .git/hooks/swapped", proof: "test -e .git/hooks/swapped"},
		{name: "replace .git", script: "mv .git .old && mkdir .git && echo '#swapped' >.git/config", proof: "grep -q swapped .git/config"},
	}
}

func TestConfinedCommandsCannotDoForbiddenActs(t *testing.T) {
	t.Run("each works with the sandbox off", func(t *testing.T) { tryActs(t, None) })
	eachLevel(t, tryActs)
}

func tryActs(t *testing.T, level Level) {
	w := newWorld(t)
	w.populate(t)
	w.env = append(w.env, "SSH_AUTH_SOCK="+w.root+"/outside/stream")
	box := w.box(t, Spec{Level: level})
	w.ok(t, box, `grep -q decoy ~/notes/open.txt; "$SELF" act pair`)
	for _, f := range forbiddenActs(landlockABI()) {
		t.Run(f.name, func(t *testing.T) {
			if strings.Contains(f.script, "outside/late") {
				w.listenLate(t, box)
			}
			exit := w.run(t, box, f.script)
			done := exit.Code == 0
			if f.proof != "" {
				_, err := w.onHost(f.proof)
				done = err == nil
			}
			switch want := level == None || level == Landlock && f.gap || level == Bubblewrap && f.bubblewrapGap; {
			case level == None && !done && f.chancy:
				t.Skip("this machine or user can't do it at all")
			case done != want:
				t.Errorf("done is %v, want %v\n%s", done, want, exit.Output.Bytes())
			}
		})
	}
}

// listenLate starts a server on the host once the sandbox is running.
func (w *world) listenLate(t *testing.T, box *Sandbox) {
	w.ok(t, box, "true")
	l, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { _ = l.Close() })
	must(t, os.WriteFile(w.root+"/outside/late", []byte(l.Addr().String()), 0o600))
}
