package app_test

import (
	"bufio"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/interp"
	"mvdan.cc/sh/v3/syntax"

	"reeve/docs/doctest"
	"reeve/internal/platform/model/modeltest"
)

// A reader types a page's commands, one after another, in the project of a world.
// Each must succeed and print what the page shows, and the test fails if one is left untyped.
type reader struct {
	*world
	page string
	// blocks has the commands that are still to be typed.
	blocks [][]doctest.Command
	// own pairs each of the page's placeholders with what this reader has in its place.
	own   []string
	shell *interp.Runner
	out   *os.File
	// server is the last that was started, as if in a terminal of its own.
	server *server
}

// diligent does any work by adding a file, which is what makes the project's check pass.
func diligent(r modeltest.Request) modeltest.Reply {
	if len(r.Tools) == 0 || len(r.Results()) > 0 {
		return say("Done.")
	}
	return bash(fmt.Sprintf("echo done > %.4x.work", sha256.Sum256(r.Body)))
}

// projectFor gives a world a repository with a check, no settings, and providers that lead to its fake model.
func projectFor(w *world) *world {
	if _, err := exec.LookPath("make"); err != nil {
		lacking(w.T, "make")
	}
	w.must(os.Remove(w.home + "/config.yaml"))
	w.write("Makefile", "test:\n\tls *.work\n")
	w.commit()
	w.sh("git branch -M main && git config user.name P && git config user.email p@example.com")
	// No real browser is to open.
	for _, opener := range []string{"xdg-open", "open"} {
		w.program("../bin/"+opener, "")
	}
	w.env = append(w.env, "PATH="+w.path("../bin")+":"+os.Getenv("PATH"), "TMPDIR="+w.TempDir(), "ANTHROPIC_BASE_URL="+w.url, "OLLAMA_HOST="+w.url)
	return w
}

func (w *world) program(path, script string) {
	w.write(path, "#!/bin/sh\n"+script+"\n")
	w.must(os.Chmod(w.path(path), 0o700))
}

// toType returns a page's blocks of commands, less those that are not run.
func toType(t *testing.T, page doctest.Page) (blocks [][]doctest.Command) {
	for _, code := range page.Code {
		block, err := code.Commands()
		if err != nil {
			t.Fatalf("%s:%d: %v", page.Path, code.Line, err)
		}
		block = slices.DeleteFunc(block, func(c doctest.Command) bool {
			return slices.ContainsFunc(notRun, func(e excuse) bool { return e.covers(page.Path, c) })
		})
		if len(block) > 0 {
			blocks = append(blocks, block)
		}
	}
	return blocks
}

// reads opens a page. A recipe's files are copied, with the reader's own values in them too.
func (w *world) reads(path string, own ...string) *reader {
	page, err := doctest.ReadPage("../..", path)
	w.must(err)
	r := &reader{world: w, page: path, blocks: toType(w.T, page), own: append(own, "API_KEY=…", "API_KEY=a-key-for-the-fake-model")}
	if strings.HasPrefix(path, "examples/") {
		files, _ := filepath.Glob("../../" + filepath.Dir(path) + "/*")
		for _, file := range files {
			content, err := os.ReadFile(file)
			w.must(err)
			w.write("../recipe/"+filepath.Base(file), strings.NewReplacer(r.own...).Replace(string(content)))
		}
	}
	r.newTerminal()
	w.Cleanup(func() {
		if len(r.blocks) > 0 && !w.Failed() && !w.Skipped() {
			w.Errorf("%s:%d: no test runs this command", path, r.blocks[0][0].Line)
		}
	})
	return r
}

// newTerminal forgets what the page has exported so far.
func (r *reader) newTerminal(env ...string) {
	var err error
	r.out, err = os.CreateTemp(r.TempDir(), "terminal")
	r.must(err)
	out := r.out
	r.Cleanup(func() { _ = out.Close() })
	r.shell, err = interp.New(interp.Dir(r.dir), interp.StdIO(nil, out, out), interp.ExecHandlers(r.execute),
		interp.Env(expand.ListEnviron(slices.Concat(r.env, env, []string{"recipe=" + r.path("../recipe")})...)))
	r.must(err)
}

// has gives the reader something of their own for a placeholder, in place of what they had.
func (r *reader) has(placeholder, value string) {
	r.own = append([]string{placeholder, value}, r.own...)
}

// copies takes the next command off the page, for the caller to run.
func (r *reader) copies() doctest.Command {
	r.Helper()
	if len(r.blocks) == 0 {
		r.Fatalf("%s has no more commands", r.page)
	}
	c, own := r.blocks[0][0], strings.NewReplacer(r.own...)
	if r.blocks[0] = r.blocks[0][1:]; len(r.blocks[0]) == 0 {
		r.blocks = r.blocks[1:]
	}
	c.Text, c.Shown = own.Replace(c.Text), own.Replace(c.Shown)
	return c
}

// enters runs the next command, and returns what it has printed, which must hold all that is wanted.
func (r *reader) enters(wants ...string) string {
	r.Helper()
	c, before := r.copies(), len(r.read(r.out.Name()))
	file, err := syntax.NewParser().Parse(strings.NewReader(c.Text), "")
	r.must(err)
	for _, statement := range file.Stmts {
		err = errors.Join(err, r.shell.Run(r.Context(), statement))
	}
	where, printed := fmt.Sprintf("%s:%d", r.page, c.Line), r.read(r.out.Name())[before:]
	if err != nil {
		r.Fatalf("%s: %s: %v\n%s", where, c.Text, err, printed)
	}
	r.contains("the output of "+where, printed, wants...)
	r.compares(c, printed)
	return printed
}

// compares looks for each line that the page shows. A machine may have rows to add, which can widen a column.
func (r *reader) compares(c doctest.Command, printed string) {
	r.Helper()
	for line := range strings.Lines(c.Shown) {
		if !strings.Contains(strings.Join(strings.Fields(printed), " "), strings.Join(strings.Fields(line), " ")) {
			r.Errorf("%s:%d shows %q, and the command prints:\n%s", r.page, c.Line, line, printed)
		}
	}
}

// types enters the rest of a block.
func (r *reader) types(wants ...string) (printed string) {
	r.Helper()
	for left := len(r.blocks); len(r.blocks) == left; {
		printed += r.enters()
	}
	r.contains("the output of a block of "+r.page, printed, wants...)
	return printed
}

// aside returns the next command as a process, for a terminal of its own.
func (r *reader) aside() *exec.Cmd {
	cmd := exec.CommandContext(r.Context(), "sh", "-c", "exec "+r.copies().Text)
	cmd.Dir, cmd.Env = r.dir, slices.Clone(r.env)
	for name, value := range r.shell.Vars {
		cmd.Env = append(cmd.Env, name+"="+value.String())
	}
	return cmd
}

// answers enters a command that puts a question at the terminal.
func (r *reader) answers(question, answer string, wants ...string) {
	r.Helper()
	s := r.sitAt(r.aside())
	s.see(question)
	s.press(answer + enter)
	s.see(wants...)
	s.exit(0)
}

// watches leaves the next command running, and returns its first line that holds some words.
// Nothing tells when such a command has begun to listen, so the cause of that line is repeated until it comes.
func (r *reader) watches(words string, cause func()) string {
	r.Helper()
	cmd, seen := r.aside(), make(chan string, 1)
	stdout, err := cmd.StdoutPipe()
	cmd.Stderr, cmd.Cancel = r.out, func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	r.must(errors.Join(err, cmd.Start()))
	r.Cleanup(func() { _ = cmd.Wait() })
	go func() {
		lines := bufio.NewScanner(stdout)
		for lines.Scan() && !strings.Contains(lines.Text(), words) {
			continue
		}
		seen <- lines.Text()
	}()
	for end := time.Now().Add(patience); cause != nil && len(seen) == 0 && time.Now().Before(end); {
		cause()
	}
	defer time.AfterFunc(patience, func() { _ = cmd.Process.Kill() }).Stop()
	line := <-seen
	if line == "" {
		r.Fatalf("%s never said %q\n%s", cmd, words, r.read(r.out.Name()))
	}
	return line
}

// execute leaves a server running, on a free port, once it has said where it is.
func (r *reader) execute(next interp.ExecHandlerFunc) interp.ExecHandlerFunc {
	return func(ctx context.Context, args []string) error {
		if args[0] != "reeve" || args[1] != "serve" && args[1] != "worker" && !slices.Contains(args, "--web") {
			return next(ctx, args)
		}
		cmd := r.command(slices.Concat(args[1:], []string{"--listen", "127.0.0.1:0"})...)
		cmd.Env, cmd.Stderr = []string{"REEVE_TOKEN=" + readersToken}, r.out
		for name, value := range interp.HandlerCtx(ctx).Env.Each {
			if value.Exported {
				cmd.Env = append(cmd.Env, name+"="+value.String())
			}
		}
		stdout, err := cmd.StdoutPipe()
		if err := errors.Join(err, cmd.Start()); err != nil {
			return err
		}
		line, err := bufio.NewReader(stdout).ReadString('\n')
		r.server = &server{w: r.world, token: readersToken, cmd: cmd, base: regexp.MustCompile(`^https?://[^/\s]+`).FindString(line), client: &http.Client{
			CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		}}
		r.Cleanup(r.server.kill)
		return err
	}
}

const readersToken = "the-token-of-the-readers-server"
