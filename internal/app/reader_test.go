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

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/interp"
	"mvdan.cc/sh/v3/syntax"

	"reeve/docs/doctest"
	"reeve/internal/platform/model/modeltest"
)

// A reader types a page's shell blocks, one after another, in the project of a world.
// Each command must succeed, and the test fails if a block is left untyped.
type reader struct {
	*world
	page   doctest.Page
	blocks []doctest.Code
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
		w.write("../bin/"+opener, "#!/bin/sh\n")
		w.must(os.Chmod(w.path("../bin/"+opener), 0o700))
	}
	w.env = append(w.env, "PATH="+w.path("../bin")+":"+os.Getenv("PATH"), "TMPDIR="+w.TempDir(), "ANTHROPIC_BASE_URL="+w.url, "OLLAMA_HOST="+w.url)
	return w
}

// reads opens a page. A recipe's files are copied, with the reader's own values in them too.
func (w *world) reads(path string, own ...string) *reader {
	page, err := doctest.ReadPage("../..", path)
	w.must(err)
	r := &reader{world: w, page: page, own: append(own, "API_KEY=…", "API_KEY=a-key-for-the-fake-model")}
	r.blocks = slices.DeleteFunc(page.Code, func(c doctest.Code) bool { return c.Language != "sh" })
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
		if len(r.blocks) > 0 && !w.Failed() {
			w.Errorf("%s:%d: no test runs this block", path, r.blocks[0].Line)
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

// types runs the next block, and returns what it has printed, which must hold all that is wanted.
func (r *reader) types(wants ...string) string {
	r.Helper()
	if len(r.blocks) == 0 {
		r.Fatalf("%s has no more blocks", r.page.Path)
	}
	block, before := r.blocks[0], len(r.read(r.out.Name()))
	r.blocks = r.blocks[1:]
	printed := func() string { return r.read(r.out.Name())[before:] }
	file, err := syntax.NewParser().Parse(strings.NewReader(strings.NewReplacer(r.own...).Replace(block.Text)), "")
	r.must(err)
	for _, line := range file.Stmts {
		if err := r.shell.Run(r.Context(), line); err != nil {
			r.Fatalf("%s:%d: %v\n%s", r.page.Path, block.Line+int(line.Pos().Line()), err, printed())
		}
	}
	r.contains(fmt.Sprintf("the output of %s:%d", r.page.Path, block.Line), printed(), wants...)
	return printed()
}

// execute leaves a server running, on a free port, once it has said where it is.
func (r *reader) execute(next interp.ExecHandlerFunc) interp.ExecHandlerFunc {
	return func(ctx context.Context, args []string) error {
		if args[0] != "reeve" || !slices.Contains(args, "serve") && !slices.Contains(args, "--web") {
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
