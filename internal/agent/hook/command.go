package hook

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"

	"reeve/internal/guard/sandbox"
	"reeve/internal/platform/config"
	"reeve/internal/platform/fspath"
)

const (
	// maxReply bounds what a hook sends back, in bytes.
	maxReply = 1 << 20
	// lastOutput is how long a process that a hook has left behind can keep its reply open.
	lastOutput = time.Second
)

var errLongReply = fmt.Errorf("its output is over the limit of %d MiB", maxReply>>20)

// variables returns those that a hook's command has, each as NAME=value.
func (r *Runner) variables(h config.Hook) (env []string) {
	values := map[string]string{"PLUGIN_ROOT": r.Packs[h.Pack][0], "PLUGIN_DATA": r.Packs[h.Pack][1]}
	if !h.Outside {
		values["PROJECT_DIR"] = r.Root
	}
	for name, value := range values {
		if value != "" {
			env = append(env, "CLAUDE_"+name+"="+value, "REEVE_"+strings.Replace(name, "PLUGIN", "PACK", 1)+"="+value)
		}
	}
	return env
}

func quoted(word string) string { return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'" }

// script returns a hook's command for the shell. With arguments, no word of it is the shell's to read.
func (r *Runner) script(h config.Hook) string {
	if h.Args == nil {
		return h.Command
	}
	words := append([]string{h.Command}, h.Args...)
	for i := range words {
		for _, variable := range r.variables(h) {
			name, value, _ := strings.Cut(variable, "=")
			words[i] = strings.ReplaceAll(words[i], "${"+name+"}", value)
		}
		words[i] = quoted(words[i])
	}
	return strings.Join(words, " ")
}

// Scripts returns the paths that a hook's command names, and that are programs if there are such files.
func (r *Runner) Scripts(h config.Hook) (paths []string) {
	file, err := syntax.NewParser().Parse(strings.NewReader(r.script(h)), "")
	if err != nil {
		return nil
	}
	env := &expand.Config{Env: expand.ListEnviron(append(r.variables(h), "HOME="+r.Policy.Home, "PWD="+r.dir(h))...)}
	for node := range syntax.Preorder(file) {
		call, _ := node.(*syntax.CallExpr)
		for i := 0; call != nil && i < len(call.Args); i++ {
			word, err := expand.Literal(env, call.Args[i])
			isSource := slices.Contains(strings.Fields(".sh .bash .zsh .py .js .mjs .cjs .ts .rb .pl .php .lua .jq .awk"), filepath.Ext(word))
			if err != nil || !isSource && (i > 0 || !strings.Contains(word, "/")) {
				continue
			}
			if !filepath.IsAbs(word) {
				word = filepath.Join(r.dir(h), word)
			}
			paths = append(paths, filepath.Clean(word))
		}
	}
	return paths
}

// dir keeps a command that is not confined away from the files that an agent can write.
func (r *Runner) dir(h config.Hook) string {
	if h.Outside {
		return "/"
	}
	return r.Dir
}

func (r *Runner) command(ctx context.Context, h config.Hook, input string) (got reply, err error) {
	if h.Outside {
		for _, path := range r.Scripts(h) {
			if target := fspath.Real(path); fspath.Within(target, r.Root) || fspath.Within(target, cmp.Or(r.Policy.Origin, r.Root)) {
				return got, fmt.Errorf("%s is in the workspace, where an agent can change it, so it is not run outside the sandbox", path)
			}
		}
	} else if r.Box.Level() != string(sandbox.None) && h.Scope == config.User {
		got.advice = "\n(It runs in the sandbox. If it has to reach your home, desktop or network, give it \"outside\": true.)"
	}
	script := r.script(h)
	for _, variable := range r.variables(h) {
		script = "export " + quoted(variable) + "; " + script
	}
	replies, stdout, err := os.Pipe()
	if err != nil {
		return got, err
	}
	defer func() { _ = replies.Close() }()
	p, err := r.Box.Start(ctx, sandbox.Command{Script: script, Dir: r.dir(h), Input: sandbox.OpenedInput, Stdout: stdout, Outside: h.Outside})
	if _ = stdout.Close(); err != nil {
		return got, err
	}
	defer p.Release()
	var pipes sync.WaitGroup
	var said []byte
	pipes.Go(func() {
		defer p.CloseInput()
		_, _ = p.Write(ctx, []byte(input)) // A hook need not read its input.
	})
	pipes.Go(func() {
		if said, _ = io.ReadAll(io.LimitReader(replies, maxReply+1)); len(said) > maxReply {
			p.Stop()
		}
	})
	select {
	case <-p.Done():
	case <-ctx.Done():
		p.Stop()
	}
	exit, err := p.Wait()
	err = cmp.Or(context.Cause(ctx), err)
	p.CloseInput()
	_ = replies.SetReadDeadline(time.Now().Add(lastOutput))
	if pipes.Wait(); len(said) > maxReply {
		err = errors.Join(errLongReply, context.Cause(ctx))
	}
	got.code, got.stdout, got.stderr = exit.Code, string(said), exit.Output.Text(maxWords)
	return got, err
}
