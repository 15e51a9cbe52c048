package external

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync"

	acp "github.com/coder/acp-go-sdk"
	"mvdan.cc/sh/v3/syntax"

	"reeve/internal/agent/tool"
	"reeve/internal/guard/rules"
	"reeve/internal/guard/sandbox"
	"reeve/internal/platform/store"
	"reeve/internal/platform/text"
)

// maxTerminals is how many an agent may hold without releasing them.
const maxTerminals = 64

// A terminal is a command that Reeve runs for the agent. It ends with the turn.
type terminal struct {
	stop context.CancelFunc
	// limit is how many of the last bytes of output the agent gets.
	limit int
	// over is closed once the command has ended, or will never run.
	over chan struct{}

	mu      sync.Mutex
	process *sandbox.Process
	output  ends
	exit    *acp.TerminalExitStatus
}

type terminalRequest struct {
	Command, Cwd    string
	Args            []string
	Env             []struct{ Name, Value string }
	OutputByteLimit *int
}

// script returns the request as a shell script, in two parts: harmless variables, and
// what is judged. That includes the variables which change what runs.
func (r terminalRequest) script() (harmless, judged string, err error) {
	for _, v := range r.Env {
		switch export := fmt.Sprintf("export %s=%s\n", v.Name, script([]string{v.Value})); {
		case !syntax.ValidName(v.Name):
			return "", "", fmt.Errorf("%.40q is not the name of a variable", v.Name)
		case rules.IsHarmlessVariable(v.Name):
			harmless += export
		default:
			judged += export
		}
	}
	// With no arguments, agents send a whole shell command.
	if len(r.Args) == 0 {
		return harmless, judged + r.Command, nil
	}
	return harmless, judged + script(append([]string{r.Command}, r.Args...)), nil
}

func (t *turn) createTerminal(ctx context.Context, m message) error {
	var request terminalRequest
	if err := json.Unmarshal(m.Params, &request); err != nil {
		return err
	}
	if len(t.terminals) >= maxTerminals {
		return fmt.Errorf("%d terminals are open; release some", maxTerminals)
	}
	harmless, command, err := request.script()
	if err != nil {
		return err
	}
	call, err := t.tools.Prepare("bash", encode(map[string]string{"command": command, "cwd": cmp.Or(request.Cwd, ".")}))
	if _, placeholder := t.Masker.Restore(harmless, ""); err != nil || placeholder != nil {
		return cmp.Or(err, placeholder)
	}

	running, stop := context.WithCancel(ctx)
	id, term := store.NewID(), &terminal{stop: stop, limit: max(*cmp.Or(request.OutputByteLimit, new(MaxMessage)), 0), over: make(chan struct{})}
	t.terminals[id] = term
	s := &service{Effect: t.effect("bash", call), request: m, answer: t.owe()}
	t.reuseLeave(&s.Effect, func(*leave) bool { return true })
	s.Run = func(ctx context.Context) tool.Result {
		process, err := t.Box.Start(sandbox.SeenAs(running, ctx), sandbox.Command{Script: harmless + call.Action.Command, Dir: call.Action.Path})
		if err != nil {
			s.respond = func() { t.agent.fail(m, codeInternal, err.Error()) }
			return tool.Result{IsError: true, Brief: "not run", Text: err.Error()}
		}
		term.begin(process)
		s.answer(func() { t.agent.reply(m, map[string]string{"terminalId": id}) })
		return t.follow(running, term)
	}
	t.start(func() {
		defer close(term.over)
		t.perform(ctx, s)
	})
	return nil
}

func (term *terminal) begin(process *sandbox.Process) {
	term.mu.Lock()
	defer term.mu.Unlock()
	term.process = process
}

// follow waits for a terminal's command to end, or ends it.
func (t *turn) follow(ctx context.Context, term *terminal) tool.Result {
	defer term.process.Release()
	status := &acp.TerminalExitStatus{}
	select {
	case <-term.process.Done():
	case <-ctx.Done():
		term.process.Stop()
		status.Signal = new("SIGKILL")
	}
	term.mu.Lock()
	defer term.mu.Unlock()
	exit, err := term.process.Wait()
	term.output.add(string(exit.Output.Bytes()))
	if bound := t.Box.Explain(exit); bound != "" {
		term.output.add("\n[" + bound + "]")
	}
	result := t.result(term.output.text(t.Masker))
	result.Brief, result.IsError = "stopped", true
	if term.exit = status; status.Signal == nil && err == nil {
		status.ExitCode = new(int64(exit.Code))
		result.Brief, result.IsError = fmt.Sprint("exit ", exit.Code), exit.Code != 0
	}
	return result
}

func (t *turn) useTerminal(m message) error {
	id := lenient[struct{ TerminalID string }](m.Params).TerminalID
	term := t.terminals[id]
	if term == nil {
		return errors.New("there is no such terminal; each ends with its prompt")
	}
	switch m.Method {
	case acp.ClientMethodTerminalOutput:
		t.agent.reply(m, term.read())
		return nil
	case acp.ClientMethodTerminalRelease:
		delete(t.terminals, id)
		term.stop()
	case acp.ClientMethodTerminalKill:
		term.stop()
	}
	// This wait is not owed: a command that never ends leaves the agent silent.
	t.start(func() {
		<-term.over
		var result any = struct{}{}
		if m.Method == acp.ClientMethodTerminalWaitForExit {
			result = term.read().ExitStatus
		}
		t.agent.reply(m, result)
	})
	return nil
}

// read returns the output so far, which the sandbox has masked.
func (term *terminal) read() acp.TerminalOutputResponse {
	term.mu.Lock()
	defer term.mu.Unlock()
	if term.exit == nil && term.process != nil {
		term.output.add(string(term.process.Take().Bytes()))
	}
	kept := string(term.output.tail)
	if len(term.output.head)+len(kept) == term.output.size {
		kept = string(term.output.head) + kept
	}
	shown := text.Tail(kept, term.limit)
	return acp.TerminalOutputResponse{Output: text.Clean(shown), Truncated: len(shown) < term.output.size, ExitStatus: term.exit}
}
