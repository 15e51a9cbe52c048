package sandbox

import (
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"unsafe"

	"github.com/creack/pty"
	"golang.org/x/sys/unix"
)

// A world is a decoy machine in a temp folder: a home, Reeve's home inside that,
// and a checkout inside that. Every secret in it is the word "decoy".
type world struct {
	root, home, checkout string
	bounds               Bounds
	env                  []string
}

const worldScript = `set -e
mkdir -p "$HOME" "$C" "$W/outside" "$W/granted" "$R/mirror" "$R/checkouts/other"
put() { for f; do mkdir -p "${f%/*}"; echo decoy >"$f"; done; }
cd "$HOME"
put .ssh/id .gnupg/key .aws/credentials .kube/config .docker/config.json .config/gh/hosts.yml ./.netrc ./.pypirc \
	./.git-credentials .cargo/credentials.toml .codex/auth.json ./.bash_history .mozilla/firefox/logins.json \
	.local/share/keyrings/login dotfiles/azure/token .cache/go-build/entry ./.bashrc notes/denied.txt notes/open.txt
ln -s dotfiles/azure .azure
printf 'registry=http://registry.invalid/\n//registry.invalid/:_authToken=decoy\n' >.npmrc
put "$R/reeve.db" "$R/checkouts/other/file" "$R/mirror/object" "$W/outside/file" "$W/../stray"
cd "$C"
git init -q --template= .
git config core.hooksPath tools/hooks
git config include.path ../shared.gitconfig
touch shared.gitconfig
put .git/hooks/pre-push .git/info/exclude .git/modules/m/config tools/hooks/pre-push .claude/settings.json ./.mcp.json \
	./.env deep/er/key.pem gen/api/locked.txt real/token
ln -s real linked`

func newWorld(t testing.TB) *world {
	w := &world{root: filepath.Join(realPath(t.TempDir()), "w")}
	w.home = filepath.Join(w.root, "home")
	reeve := filepath.Join(w.home, "reeve")
	w.checkout = filepath.Join(reeve, "checkouts/mine")
	self, err := os.Executable()
	must(t, err)
	w.env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + w.home, "W=" + w.root, "R=" + reeve, "C=" + w.checkout, "SELF=" + self, "GIT_CONFIG_NOSYSTEM=1"}
	w.bounds = Bounds{
		Checkout: w.checkout, Home: w.home, Cache: filepath.Join(reeve, "cache"),
		// The world lies in the host's temp folder, which would hide all of it.
		Read:    []string{w.root, filepath.Join(reeve, "mirror")},
		Write:   []string{filepath.Join(w.root, "granted")},
		Hide:    []string{reeve + "/**", w.checkout + "/.env", w.checkout + "/**/*.pem", w.checkout + "/linked/token", w.home + "/notes/denied.*"},
		Protect: []string{w.checkout + "/gen/*/locked.txt"},
	}
	w.sh(t, worldScript)
	return w
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// onHost runs a script as the person would.
func (w *world) onHost(script string) ([]byte, error) {
	cmd := exec.Command("sh", "-c", `cd "$C" 2>/dev/null; `+script)
	cmd.Env, cmd.Dir = w.env, filepath.Dir(w.root)
	return cmd.CombinedOutput()
}

func (w *world) sh(t testing.TB, script string) {
	t.Helper()
	if out, err := w.onHost(script); err != nil {
		t.Fatalf("%s: %v\n%s", script, err, out)
	}
}

func (w *world) box(t testing.TB, spec Spec) *Sandbox {
	spec.Env, spec.Bounds = w.env, func() (Bounds, error) { return w.bounds, nil }
	box := New(spec)
	t.Cleanup(func() { must(t, box.Close()) })
	return box
}

func (w *world) run(t testing.TB, box *Sandbox, script string) Exit {
	t.Helper()
	exit, err := box.Run(t.Context(), Command{Script: script, Dir: w.checkout})
	must(t, err)
	return exit
}

func (w *world) ok(t testing.TB, box *Sandbox, script string) {
	t.Helper()
	if exit := w.run(t, box, "set -e; "+script); exit.Code != 0 {
		t.Fatalf("%s: exit %d\n%s", script, exit.Code, exit.Output.Bytes())
	}
}

// populate starts the decoy process, listeners, terminal and shared memory.
func (w *world) populate(t testing.TB) {
	set := func(name string, value any) { w.env = append(w.env, fmt.Sprintf("%s=%v", name, value)) }
	victim := exec.Command("sh", "-c", "read line; : decoy")
	victim.Env, victim.Dir = []string{"TOKEN=decoy"}, w.home
	input, err := victim.StdinPipe()
	must(t, err)
	must(t, victim.Start())
	t.Cleanup(func() { _, _ = input.Close(), victim.Wait() })
	set("VICTIM", victim.Process.Pid)

	// Relative names keep within the limit on a socket's path.
	outside, err := os.Open(filepath.Join(w.root, "outside"))
	must(t, err)
	short := fmt.Sprintf("/proc/self/fd/%d/", outside.Fd())
	t.Cleanup(func() { closeAll(outside) })
	listen := func(network, address string) net.Addr {
		l, err := net.Listen(network, address)
		must(t, err)
		t.Cleanup(func() { _ = l.Close() })
		return l.Addr()
	}
	listenPacket := func(network, address string) net.Addr {
		l, err := net.ListenPacket(network, address)
		must(t, err)
		t.Cleanup(func() { _ = l.Close() })
		return l.LocalAddr()
	}
	listen("unix", short+"stream")
	listen("unix", short+"../home/reeve/checkouts/mine/socket")
	listenPacket("unixgram", short+"datagram")
	set("ABSTRACT", listen("unix", fmt.Sprintf("@reeve-decoy-%d", victim.Process.Pid)))
	set("TCP", listen("tcp", "127.0.0.1:0"))
	set("UDP", listenPacket("udp", "127.0.0.1:0"))

	must(t, syscall.Mkfifo(short+"fifo", 0o600))
	fifo, err := os.OpenFile(short+"fifo", os.O_RDWR, 0)
	must(t, err)
	master, terminal, err := pty.Open()
	must(t, err)
	t.Cleanup(func() { closeAll(fifo, master, terminal) })
	set("TERMINAL", terminal.Name())

	segment, err := unix.SysvShmGet(unix.IPC_PRIVATE, 4096, 0o600)
	must(t, err)
	t.Cleanup(func() { _, _ = unix.SysvShmCtl(segment, unix.IPC_RMID, nil) })
	set("SEGMENT", segment)
}

// act does for a script what a shell can't.
func act(args []string) error {
	number := func(i int) int { n, _ := strconv.Atoi(args[i]); return n }
	switch args[0] {
	case "dial":
		conn, err := net.Dial(args[1], args[2])
		if err == nil {
			_, err = conn.Write([]byte("x"))
		}
		return err
	case "udp":
		return refusedOrFailed(args[1])
	case "fetch":
		conn, err := net.Dial("tcp", args[1])
		if err == nil {
			_, err = io.Copy(os.Stdout, conn)
		}
		return err
	case "serve":
		l, err := net.Listen(args[1], args[2])
		if err != nil {
			return err
		}
		return act([]string{"dial", args[1], l.Addr().String()})
	case "alarm":
		// A struct sigevent: its value, its signal, and SIGEV_SIGNAL.
		event, id := [16]int32{2: int32(number(1))}, int32(0)
		if _, _, errno := unix.Syscall(unix.SYS_TIMER_CREATE, unix.CLOCK_MONOTONIC, uintptr(unsafe.Pointer(&event)), uintptr(unsafe.Pointer(&id))); errno != 0 {
			return errno
		}
		fmt.Println("set")
		_, err := io.Copy(io.Discard, os.Stdin)
		return err
	case "signal-on-input":
		_, err := unix.FcntlInt(1, unix.F_SETSIG, number(1))
		return err
	case "pair":
		_, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM, 0)
		return err
	case "pair-send":
		fds, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_DGRAM, 0)
		return errors.Join(err, unix.Sendto(fds[0], []byte("x"), 0, &unix.SockaddrUnix{Name: args[1]}))
	case "fast-open":
		to, _ := net.ResolveTCPAddr("tcp", args[1])
		fd, err := unix.Socket(unix.AF_INET, unix.SOCK_STREAM, 0)
		return errors.Join(err, unix.Sendto(fd, []byte("x"), unix.MSG_FASTOPEN, &unix.SockaddrInet4{Port: to.Port, Addr: [4]byte{127, 0, 0, 1}}))
	case "socket":
		_, err := unix.Socket(number(1), number(2), number(3))
		return unlessDenied(err)
	case "shm":
		_, err := unix.SysvShmAttach(number(1), 0, 0)
		return err
	case "limit":
		return unix.Prlimit(number(1), unix.RLIMIT_CORE, &unix.Rlimit{}, nil)
	case "user-namespace":
		cmd := exec.Command("true")
		cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: unix.CLONE_NEWUSER}
		return cmd.Run()
	case "type":
		// No descriptor is open at 99, so only a filter answers with a refusal.
		return unlessDenied(unix.IoctlSetPointerInt(99, unix.TIOCSTI, 'x'))
	case "call":
		// The arguments are all invalid, so the call does nothing if it is let through.
		var zero [128]byte
		_, _, errno := unix.Syscall(uintptr(number(1)), ^uintptr(0), uintptr(unsafe.Pointer(&zero)), 0)
		return unlessDenied(errno)
	}
	return fmt.Errorf("no act %q", args[0])
}

// refusedOrFailed sends two datagrams. The second fails if nobody took the first.
func refusedOrFailed(address string) error {
	conn, err := net.Dial("udp", address)
	for i := 0; i < 2 && err == nil; i++ {
		_, err = conn.Write([]byte("x"))
	}
	return err
}

// unlessDenied counts a call as made if the kernel got as far as judging it.
func unlessDenied(err error) error {
	if errors.Is(err, unix.EPERM) || errors.Is(err, unix.ENOSYS) {
		return err
	}
	return nil
}

// eachLevel runs test at each level that the machine has.
func eachLevel(t *testing.T, test func(*testing.T, Level)) {
	for _, level := range levels() {
		t.Run(string(level), func(t *testing.T) {
			need(t, level)
			test(t, level)
		})
	}
}

func need(t testing.TB, level Level) {
	if s := Probe(t.Context(), level); s.Level != level && everyLevel {
		t.Fatal(s.Fix)
	} else if s.Level != level {
		t.Skip(s.Fix)
	}
}

func TestAnOrdinaryUserIsConfinedToo(t *testing.T) {
	if os.Getuid() != 0 {
		t.Skip("the other tests already run as one")
	}
	const nobody = 65534
	dir, err := os.MkdirTemp("", "user")
	must(t, err)
	t.Cleanup(func() { must(t, os.RemoveAll(dir)) })
	program, err := os.ReadFile("/proc/self/exe")
	must(t, errors.Join(err, os.WriteFile(dir+"/test", program, 0o755), os.Chown(dir, nobody, nobody)))
	cmd := exec.Command(dir+"/test", "-test.v", "-test.run=^TestConfined(CommandsCannotDo|Subfolders|CommandsCanDo|CommandsDie|CachesStay)")
	cmd.Dir, cmd.Env = dir, []string{"PATH=/usr/local/bin:/usr/bin:/bin", "HOME=" + dir}
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
	out, err := cmd.CombinedOutput()
	if err != nil || !strings.Contains(string(out), "TestConfinedCommandsCannotDoForbiddenActs") {
		t.Fatalf("%v\n%s", err, out)
	}
}
