// Package acptest is an ACP agent for tests: a real process that does what a Script
// says. Give Main a name with testscript.Main, and run `NAME SCRIPT.json`.
//
// To show what it hears, it echoes each message that it gets to the script's Log.
package acptest

import (
	"bufio"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
)

// An Object is any JSON object.
type Object = map[string]any

// A Script is the whole behaviour of an agent. Its zero value opens a session, and ends
// each turn at once. In any string of it, $CWD is the agent's folder and $TERMINAL the
// id of its latest terminal.
type Script struct {
	// Results answers methods by name, in place of the usual answer. Errors refuses them,
	// though a refusal with the code -32000 only until authenticate succeeds.
	Results map[string]Object `json:"results,omitempty"`
	Errors  map[string]Object `json:"errors,omitempty"`
	// Before has steps to take before the answer to a method.
	Before map[string][]Step `json:"before,omitempty"`
	// A prompt runs the first turn that it fits and that this process has not run, or
	// else the last that it fits.
	Turns []Turn `json:"turns,omitempty"`
	// Log is a file to which each message received is added, as a line.
	Log string `json:"log,omitempty"`
}

// A Turn is the answer to a prompt.
type Turn struct {
	// When is text that the prompt must hold.
	When  string `json:"when,omitempty"`
	Steps []Step `json:"steps,omitempty"`
	// Result is an end_turn unless it, or Error, is set.
	Result Object `json:"result,omitempty"`
	Error  Object `json:"error,omitempty"`
}

// A Step is one thing that the agent does. Its fields are acted on in this order.
type Step struct {
	// Times repeats the step, with $N as the count. Pad replaces $PAD with that many bytes.
	Times int `json:"times,omitempty"`
	Pad   int `json:"pad,omitempty"`

	Stdout string `json:"stdout,omitempty"`
	Stderr string `json:"stderr,omitempty"`
	Say    string `json:"say,omitempty"`
	Update Object `json:"update,omitempty"`
	// Ask asks leave for a tool call, with Options or else one of each kind. Without a
	// yes, the call is reported as failed and the step ends; with one, it is reported as
	// completed at the step's end.
	Ask     Object   `json:"ask,omitempty"`
	Options []Object `json:"options,omitempty"`
	// Call is a method of the client's, whose answer the agent waits for and says.
	Call   string `json:"call,omitempty"`
	Params Object `json:"params,omitempty"`
	// Run is a shell command that the agent runs by itself. It says the output.
	Run string `json:"run,omitempty"`
	// Use names an MCP server of the session's, whose first tool the agent calls. It says the result.
	Use string `json:"use,omitempty"`
	// Wait is "cancel" to wait for one, or "forever" to go deaf.
	Wait string `json:"wait,omitempty"`
	// Exit ends the process with this status.
	Exit *int `json:"exit,omitempty"`
}

// SessionID is that of every session, unless the script says otherwise.
const SessionID = "fake-session"

type message struct {
	ID            json.RawMessage
	Method        string
	Params        json.RawMessage
	Result, Error json.RawMessage
}

type agent struct {
	Script
	in                  *bufio.Reader
	session, terminal   string
	ran                 map[int]bool
	servers             []server
	lastID              int
	cancelled, signedIn bool
}

// Main plays the script in the file that the first argument names, until stdin ends.
func Main() {
	a := &agent{in: bufio.NewReader(os.Stdin), session: SessionID, ran: map[int]bool{}}
	data, err := os.ReadFile(os.Args[1])
	must(err)
	dir, err := os.Getwd()
	must(err)
	must(json.Unmarshal([]byte(strings.ReplaceAll(string(data), "$CWD", dir)), &a.Script))
	for {
		if m := a.receive(); m.ID != nil && m.Method != "" {
			a.serve(m)
		}
	}
}

func must(err error) {
	if err != nil {
		fmt.Fprintln(os.Stderr, "acptest:", err)
		os.Exit(1)
	}
}

func (a *agent) receive() (m message) {
	line, err := a.in.ReadBytes('\n')
	if err != nil {
		os.Exit(0)
	}
	if a.Log != "" {
		log, err := os.OpenFile(a.Log, os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600)
		must(err)
		_, err = log.Write(line)
		must(cmp.Or(err, log.Close()))
	}
	must(json.Unmarshal(line, &m))
	a.cancelled = a.cancelled || m.Method == "session/cancel"
	return m
}

func send(m Object) {
	m["jsonrpc"] = "2.0"
	must(json.NewEncoder(os.Stdout).Encode(m))
}

func (a *agent) serve(m message) {
	if a.cancelled = false; m.Method == "session/new" {
		var given struct{ MCPServers []server }
		must(json.Unmarshal(m.Params, &given))
		a.servers = given.MCPServers
	}
	a.play(a.Before[m.Method])
	result, refusal := a.Results[m.Method], a.Errors[m.Method]
	if a.signedIn && refusal["code"] == -32000.0 {
		refusal = nil
	}
	switch {
	case refusal != nil:
	case m.Method == "session/prompt":
		result, refusal = a.prompt(string(m.Params))
	case m.Method == "authenticate":
		a.signedIn = true
	case result != nil:
	case m.Method == "initialize":
		result = Object{"protocolVersion": 1, "agentInfo": Object{"name": "fake", "version": "1.0"}}
	case m.Method == "session/new":
		result = Object{"sessionId": SessionID}
	}
	if id, ok := result["sessionId"].(string); ok {
		a.session = id
	}
	switch {
	case refusal != nil:
		send(Object{"id": m.ID, "error": refusal})
	case result == nil:
		send(Object{"id": m.ID, "result": Object{}})
	default:
		send(Object{"id": m.ID, "result": result})
	}
}

func (a *agent) prompt(words string) (result, refusal Object) {
	var turn Turn
	for i, t := range a.Turns {
		if !strings.Contains(words, t.When) {
			continue
		}
		if turn = t; !a.ran[i] {
			a.ran[i] = true
			break
		}
	}
	switch a.play(turn.Steps); {
	case a.cancelled:
		return Object{"stopReason": "cancelled"}, nil
	case turn.Result == nil:
		return Object{"stopReason": "end_turn"}, turn.Error
	}
	return turn.Result, turn.Error
}

func (a *agent) play(steps []Step) {
	for _, step := range steps {
		template, err := json.Marshal(step)
		must(err)
		for n := 1; n <= max(step.Times, 1) && !a.cancelled; n++ {
			var s Step
			filled := strings.NewReplacer("$N", fmt.Sprint(n), "$TERMINAL", a.terminal, "$PAD", strings.Repeat("x", step.Pad)).Replace(string(template))
			must(json.Unmarshal([]byte(filled), &s))
			a.take(s)
		}
	}
}

func (a *agent) take(s Step) {
	_, _ = io.WriteString(os.Stdout, s.Stdout)
	_, _ = io.WriteString(os.Stderr, s.Stderr)
	if a.say(s.Say); s.Update != nil {
		a.update(s.Update)
	}
	status := "failed"
	if s.Ask == nil || a.ask(s) {
		a.act(s)
		status = "completed"
	}
	if s.Ask != nil {
		a.update(Object{"sessionUpdate": "tool_call_update", "toolCallId": s.Ask["toolCallId"], "status": status})
	}
}

func (a *agent) act(s Step) {
	if s.Call != "" {
		a.say(a.call(s.Call, s.Params) + "\n")
	}
	if s.Run != "" {
		output, _ := exec.Command("sh", "-c", s.Run).CombinedOutput() //nolint:noctx // It ends with the agent's tree.
		a.say(string(output))
	}
	if s.Use != "" {
		a.say(a.use(s.Use) + "\n")
	}
	for s.Wait == "forever" || s.Wait == "cancel" && !a.cancelled {
		a.receive()
	}
	if s.Exit != nil {
		os.Exit(*s.Exit)
	}
}

func (a *agent) update(u Object) {
	send(Object{"method": "session/update", "params": Object{"sessionId": a.session, "update": u}})
}

func (a *agent) say(words string) {
	if words != "" {
		a.update(Object{"sessionUpdate": "agent_message_chunk", "content": Object{"type": "text", "text": words}})
	}
}

func (a *agent) ask(s Step) bool {
	if s.Options == nil {
		for _, kind := range []string{"allow_always", "allow_once", "reject_always", "reject_once"} {
			s.Options = append(s.Options, Object{"optionId": kind, "name": kind, "kind": kind})
		}
	}
	return strings.Contains(a.call("session/request_permission", Object{"toolCall": s.Ask, "options": s.Options}), `"allow_`)
}

// call returns the result or the error, as JSON.
func (a *agent) call(method string, params Object) string {
	if params == nil {
		params = Object{}
	}
	a.lastID++
	params["sessionId"] = a.session
	send(Object{"id": a.lastID, "method": method, "params": params})
	for {
		if m := a.receive(); m.Method == "" && string(m.ID) == fmt.Sprint(a.lastID) {
			var created struct{ TerminalID string }
			_ = json.Unmarshal(m.Result, &created) // Most results name no terminal.
			a.terminal = cmp.Or(created.TerminalID, a.terminal)
			return string(m.Result) + string(m.Error)
		}
	}
}
