package tool

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"reeve/internal/guard/rules"
	"reeve/internal/guard/sandbox"
	"reeve/internal/platform/fspath"
	"reeve/internal/platform/text"
)

const bashSchema = `{"type": "object", "required": ["command"], "properties": {
	"command": {"type": "string"}, "timeout": {"type": "number"}, "background": {"type": "boolean"},
	"wake": {"type": "string"}, "tty": {"type": "boolean"}, "outside": {"type": "boolean"}}}`

// maxOutput is how much of a command's output the model sees at once.
const maxOutput = 24 << 10

var errPlaceholder = errors.New("the command holds a secret's placeholder, which means nothing to it and could overwrite the secret; " +
	"use edit or write, which put the secret back in the file that it came from")

func (s *Set) prepareBash(args *arguments) (Call, error) {
	c := sandbox.Command{Script: args.required("command", "cmd", "script"), Timeout: args.seconds("timeout", "timeout_seconds")}
	background := args.flag("background", "run_in_background", "is_background")
	c.Outside = args.flag("outside", "unsandboxed", "dangerously_disable_sandbox")
	if args.flag("tty", "pty") {
		c.Input = sandbox.TerminalInput
	}
	wake, err := s.newWatch(args.optional("wake"))
	if err != nil {
		return Call{}, err
	}
	if _, err := s.masker.Restore(c.Script, ""); err != nil {
		return Call{}, errPlaceholder
	}
	// To ignore this one would run the command in the wrong place.
	asked := args.scalar("workdir", args.takeUnlisted("workdir", "cwd", "working_directory", "directory"))
	current, goneNote := s.currentDir(), ""
	if onHost, err := s.resolve(current); err != nil || !fspath.IsDir(onHost) {
		current, goneNote = s.dir, fmt.Sprintf("%s is gone, so this command started in %s", current, s.dir)
	}
	c.Dir, err = s.resolve(cmp.Or(asked, current))
	if name, ok := s.box.InTemp(c.Dir); ok {
		c.Dir = name
	}
	return Call{
		Action:  rules.Action{Kind: rules.Bash, Path: c.Dir, Command: c.Script, Outside: c.Outside},
		Summary: c.Script,
		Run: func(ctx context.Context) Result {
			if now, _ := realPath(c.Dir); now != c.Dir {
				return s.fileFailure(c.Dir, errLink)
			}
			run := s.foreground
			if background || wake != nil {
				run = func(ctx context.Context, c sandbox.Command) Result { return s.background(ctx, c, wake) }
			} else if s.terminal.takes(c) {
				run = s.inTerminal
			}
			r := run(ctx, c)
			if goneNote != "" {
				r.Text, r.State.Dir = withNotes(r.Text, goneNote), cmp.Or(r.State.Dir, s.dir)
			}
			return r
		},
	}, err
}

func (s *Set) currentDir() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.shellDir
}

// foreground waits for a command, until it ends or becomes a job.
func (s *Set) foreground(ctx context.Context, c sandbox.Command) Result {
	var yield <-chan time.Time
	if c.Timeout == 0 {
		yield = time.After(s.yieldAfter)
		if !searchesPipes(c.Script) {
			c.Input = cmp.Or(c.Input, sandbox.LateInput)
		}
	}
	p, err := s.box.Start(ctx, c)
	if err != nil {
		return failure("not run", "The command was not run: %v.", err)
	}
	select {
	case <-p.Done():
		defer p.Release()
		return s.finished(p, c.Dir)
	case <-yield:
		return s.yield(p, c)
	case <-ctx.Done():
		return stopped(p, context.Cause(ctx))
	}
}

// searchesPipes reports a script that may run ripgrep or its like. Given a pipe
// for input, even an empty one, they search that in place of the folder.
func searchesPipes(script string) bool {
	return slices.ContainsFunc(wordsOf(script), func(word string) bool { return word == "rg" || word == "ag" || word == "ack" })
}

func wordsOf(script string) []string {
	return strings.FieldsFunc(script, func(r rune) bool { return strings.ContainsRune(" \t\n;&|()`'\"/", r) })
}

// finished reports a command that ended in the foreground, and follows it to
// the folder where it did.
func (s *Set) finished(p *sandbox.Process, began string) Result {
	exit, err := p.Wait()
	r := outputResult(exit.Output)
	r.Brief, r.IsError = ending(exit, err)
	switch {
	case err != nil:
		r.Text = withNotes(r.Text, "Unfinished: "+err.Error())
	case exit.TimedOut:
		r.Text = withNotes(r.Text, "It timed out, and was ended with all that it started. Give a longer timeout, or set background")
	case exit.Code != 0:
		r.Text = withNotes(r.Text, fmt.Sprint("Exit code ", exit.Code))
	case r.Text == "":
		r.Text = "[No output; exit code 0]"
	}
	r.Text = withBound(r.Text, s.box.Explain(exit))
	if dir, err := realPath(exit.Dir); err == nil && strings.HasPrefix(exit.Dir, "/") && !exit.TimedOut && dir != began {
		r.Text, r.State.Dir = withNotes(r.Text, "The shell's folder is now "+dir), dir
	}
	return r
}

// withBound tells the agent which bound of the sandbox a command met, if any.
func withBound(output, bound string) string {
	if bound != "" {
		return withNotes(output, bound+" "+waysOut)
	}
	return output
}

// ending says in a word or two how a command ended, and whether that was badly.
func ending(exit sandbox.Exit, err error) (brief string, failed bool) {
	switch {
	case err != nil:
		return "ended", true
	case exit.TimedOut:
		return "timed out", true
	}
	return fmt.Sprint("exit ", exit.Code), exit.Code != 0
}

func outputResult(output sandbox.Output) Result { return outputWithin(output, maxOutput) }

func outputWithin(output sandbox.Output, limit int) Result {
	r := Result{Text: output.Text(limit)}
	if !output.Fits(limit) {
		r.Text = withNotes(r.Text, "The output was cut. To see the rest, filter it, or send it to a file and read that")
		r.Full = output.Bytes()
	}
	return r
}

// stopped ends a command that can't be waited for any longer.
func stopped(p *sandbox.Process, why error) Result {
	defer p.Release()
	p.Stop()
	r := outputResult(p.Take())
	r.Text, r.Brief, r.IsError = withNotes(r.Text, "The command was stopped: "+why.Error()), "stopped", true
	return r
}

// yield turns a command that is still running into a job.
func (s *Set) yield(p *sandbox.Process, c sandbox.Command) Result {
	if err := s.jobs.makeRoom(); err != nil {
		return stopped(p, fmt.Errorf("it ran for %v, and %w", s.yieldAfter, err))
	}
	id := s.addJob(p, c).id
	actions := "read, write to or stop"
	if errors.Is(p.OpenInput(), sandbox.ErrNoInput) {
		actions = "read or stop"
	}
	r := outputResult(p.Take())
	r.Text = withNotes(r.Text, fmt.Sprintf("Still running after %v, as job %d. Use the job tool to %s it", s.yieldAfter, id, actions))
	r.Brief, r.State.Job = fmt.Sprint("job ", id), id
	return r
}

func (s *Set) background(ctx context.Context, c sandbox.Command, wake *watch) Result {
	if err := s.jobs.makeRoom(); err != nil {
		return failure("not run", "The command was not run: %v.", err)
	}
	c.Input = cmp.Or(c.Input, sandbox.OpenedInput)
	p, err := s.box.Start(ctx, c)
	if err != nil {
		return failure("not run", "The command was not run: %v.", err)
	}
	j := s.addJob(p, c)
	return Result{
		Text:  fmt.Sprintf("Started job %d. Use the job tool to read, write to or stop it.", j.id) + j.watchBy(wake),
		Brief: fmt.Sprint("job ", j.id),
		State: State{Job: j.id},
	}
}

func (s *Set) addJob(p *sandbox.Process, c sandbox.Command) *job {
	j := &job{Process: p, box: s.box, name: text.Shorten(text.Line(s.masker.Mask(c.Script)), 100), isTerminal: c.Input == sandbox.TerminalInput}
	s.jobs.add(j)
	return j
}
