// Package callback holds the tools that a caller of the API supplies. A call passes the
// gate like any other, is announced in the ledger, and waits a bounded time for its result there.
package callback

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"

	"reeve/internal/agent/session"
	"reeve/internal/agent/tool"
	"reeve/internal/guard/rules"
	"reeve/internal/platform/config"
	"reeve/internal/platform/hint"
	"reeve/internal/platform/model"
	"reeve/internal/platform/shape"
	"reeve/internal/platform/store"
	"reeve/internal/platform/text"
)

// The limits of a run's tools. Sizes are in bytes.
const (
	MaxTools      = 32
	MaxDefinition = 16 << 10 // a description and its schema together
	MaxResult     = 1 << 20
	maxShown      = 24 << 10 // of a result, to the model

	defaultWait = 2 * time.Minute
	maxWait     = 20 * time.Minute // short of the time after which a silent turn has stalled
)

// A CallerTool is a tool that runs in the caller's own program.
type CallerTool struct {
	Name        string         `json:"name" doc:"up to 48 lower-case letters, digits and _; the model sees caller__NAME, and rules say Mcp(caller.NAME)"`
	Description string         `json:"description" doc:"what the model is told of it"`
	Schema      map[string]any `json:"schema,omitempty" doc:"a JSON Schema of type object, which its arguments must fit"`
	ReadOnly    bool           `json:"read_only,omitempty" doc:"it changes nothing, so it may be called in plan mode"`
	Timeout     string         `json:"timeout,omitempty" doc:"how long a call waits for its result (default 2m, at most 20m)"`
}

var validName = regexp.MustCompile(`^[a-z][a-z0-9_]{0,47}$`)

// Check refuses tools that can't be offered.
func Check(tools []CallerTool) error {
	_, err := read(tools)
	return err
}

// A checked is a tool that is fit to offer.
type checked struct {
	CallerTool
	source json.RawMessage
	schema shape.Schema
	wait   time.Duration
}

func read(tools []CallerTool) ([]checked, error) {
	if len(tools) > MaxTools {
		return nil, hint.Invalidf("a run takes at most %d caller_tools", MaxTools)
	}
	all, seen := make([]checked, len(tools)), map[string]bool{}
	for i, t := range tools {
		var err error
		if all[i], err = t.check(); seen[t.Name] {
			err = errors.New("it is given twice")
		}
		if seen[t.Name] = true; err != nil {
			return nil, hint.Invalidf("the caller's tool %.60q: %w", t.Name, err)
		}
	}
	return all, nil
}

func (t CallerTool) check() (c checked, err error) {
	c = checked{CallerTool: t, wait: defaultWait}
	if len(t.Schema) == 0 {
		c.Schema = map[string]any{"type": "object", "properties": map[string]any{}}
	}
	if t.Timeout != "" {
		c.wait, err = config.ParseDuration(t.Timeout)
	}
	if err == nil {
		c.source, err = json.Marshal(c.Schema)
	}
	switch {
	case err != nil:
	case !validName.MatchString(t.Name):
		err = errors.New("a name is a lower-case letter, and up to 47 more letters, digits and _")
	case strings.TrimSpace(t.Description) == "":
		err = errors.New("it needs a description")
	case len(t.Description)+len(c.source) > MaxDefinition:
		err = fmt.Errorf("its description and schema are longer than %d KiB", MaxDefinition>>10)
	case c.wait <= 0 || c.wait > maxWait:
		err = fmt.Errorf("its timeout must be above 0, and at most %s", text.Took(maxWait))
	case c.Schema["type"] != "object":
		err = errors.New(`its schema must have "type": "object"`)
	default:
		c.schema, err = shape.Parse(string(c.source))
	}
	return c, err
}

// Offer returns the tools for a runner's agent. Planning reports whether that is in plan mode.
func Offer(tools []CallerTool, r *session.Runner, planning func(context.Context) bool) ([]tool.Extra, error) {
	all, err := read(tools)
	extras := make([]tool.Extra, len(all))
	for i, t := range all {
		extras[i] = tool.Extra{
			Tool:    model.Tool{Name: "caller__" + t.Name, Description: t.Description, Schema: t.source},
			Prepare: func(arguments json.RawMessage) (tool.Call, error) { return t.prepare(r, planning, arguments) },
		}
	}
	return extras, err
}

func (t checked) prepare(r *session.Runner, planning func(context.Context) bool, arguments json.RawMessage) (tool.Call, error) {
	arguments, err := t.schema.Read(string(arguments))
	if err != nil {
		return tool.Call{}, fmt.Errorf("the input is refused: %w", err)
	}
	called := Called{Tool: t.Name, Arguments: arguments}
	return tool.Call{
		// Whoever started the run has chosen the tool, so only a rule holds it back.
		Action:  rules.Action{Kind: rules.Mcp, Command: "caller." + t.Name, Own: true},
		Summary: "caller." + t.Name + " " + string(arguments),
		Before: func(ctx context.Context, callID string) error {
			if called.CallID = callID; !t.ReadOnly && planning(ctx) {
				return errors.New("in plan mode, only a tool that is marked read-only may be called")
			}
			return nil
		},
		Run: func(ctx context.Context) tool.Result { return t.run(ctx, r, called) },
	}, nil
}

var errAnswered = errors.New("the call is answered")

func (t checked) run(ctx context.Context, r *session.Runner, called Called) tool.Result {
	// The head is read first, so that the answer comes after it.
	head, err := r.Read(ctx).Head(r.ID)
	if err == nil {
		err = r.Record(ctx, called)
	}
	if err != nil {
		return tool.Result{Text: "The call was not run: " + err.Error(), IsError: true, Brief: "not run"}
	}
	waiting, stop := context.WithTimeoutCause(ctx, t.wait, fmt.Errorf("the caller gave no result within %s", text.Took(t.wait)))
	defer stop()
	var result tool.Result
	err = r.Follow(waiting, head, store.Try(func(_ store.Event, a Answered) error {
		if a.CallID != called.CallID {
			return nil
		}
		result = a.result()
		return errAnswered
	}))
	if errors.Is(err, errAnswered) {
		return result
	}
	return tool.Result{Text: fmt.Sprintf("Outcome unknown: %v. It may or may not have run.", cmp.Or(context.Cause(waiting), err)), IsError: true, Brief: "no result"}
}

func (a Answered) result() tool.Result {
	r := tool.Result{Text: text.Ends(cmp.Or(a.Text, "(no output)"), maxShown), IsError: a.IsError, Brief: text.Count(strings.Count(a.Text, "\n")+1, "line")}
	if len(a.Text) > maxShown {
		r.Full = []byte(a.Text)
	}
	return r
}
