package compat

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"reeve/internal/platform/model"
)

// A fragment is a piece of a tool call. No field of it can be relied on.
type fragment struct {
	Index    *int
	ID       string
	Function struct {
		Name      string
		Arguments arguments
	}
	ExtraContent json.RawMessage `json:"extra_content"`
}

// arguments is a piece of JSON text. Some servers send the object itself.
type arguments string

func (a *arguments) UnmarshalJSON(data []byte) error {
	if json.Unmarshal(data, (*string)(a)) != nil {
		*a = arguments(data)
	}
	return nil
}

// An assembler puts fragments together into the calls that were meant. Where
// indexes and ids mislead, it goes by whether a call's arguments are whole.
type assembler struct {
	draft *model.Draft
	calls []*call
}

type call struct {
	*model.Block
	index *int
}

func (a *assembler) add(f fragment) {
	name, args := f.Function.Name, string(f.Function.Arguments)
	c := a.find(f)
	switch {
	case f.ID == "" && name == "" && args == "" && (c == nil || f.ExtraContent == nil):
		return
	case c == nil || c.endedBy(f):
		c = &call{Block: a.draft.Open(model.CallPart), index: f.Index}
		a.calls = append(a.calls, c)
	case args == c.String() && isWhole(args), args == "{}" && c.String() != "" && isWhole(c.String()):
		// The server closes the call by sending it again, or with a blank.
		args = ""
	}
	c.ID = cmp.Or(c.ID, f.ID)
	switch {
	case strings.HasPrefix(name, c.Name):
		c.Name = name
	case c.String() == "":
		c.Name += name
	}
	if len(f.ExtraContent) > 0 && f.ExtraContent[0] == '{' {
		c.Replay = string(f.ExtraContent)
	}
	c.Write(args)
}

// find returns the call that f most likely belongs to, or nil.
func (a *assembler) find(f fragment) *call {
	sameID := func(c *call) bool { return f.ID != "" && c.ID == f.ID }
	sameIndex := func(c *call) bool { return f.Index != nil && c.index != nil && *c.index == *f.Index }
	for _, matches := range []func(*call) bool{
		func(c *call) bool { return sameID(c) && sameIndex(c) },
		// Under a new index, an old id and a name are a call with a repeated id.
		func(c *call) bool { return sameID(c) && (f.Index == nil || f.Function.Name == "" || c.inArguments()) },
		sameIndex,
		func(*call) bool { return f.Index == nil || f.Function.Name == "" && !a.opensCall(f) },
	} {
		for _, c := range slices.Backward(a.calls) {
			if matches(c) {
				return c
			}
		}
	}
	return nil
}

// opensCall reports whether f, which has a new index and no name, begins a call
// whose name comes later. If not, the server numbers fragments and not calls.
func (a *assembler) opensCall(f fragment) bool {
	return f.ID != "" && f.Function.Arguments == "" || isWhole(a.calls[len(a.calls)-1].String())
}

// endedBy reports whether f begins another call, although it points to c.
func (c *call) endedBy(f fragment) bool {
	name, args := f.Function.Name, strings.TrimSpace(string(f.Function.Arguments))
	newID := f.ID != "" && c.ID != "" && f.ID != c.ID
	switch {
	case name == "" || c.Name == "":
		return newID && isWhole(c.String()) && (args == "" || args[0] == '{')
	case c.String() == "":
		return newID && (name != c.Name || args == "")
	case name != c.Name:
		return true
	case !isWhole(c.String()):
		return newID && args == ""
	default:
		return newID || strings.HasPrefix(args, "{") && args != "{}" && (f.ID == "" || args != c.String())
	}
}

func (c *call) inArguments() bool { return c.String() != "" && !isWhole(c.String()) }

func isWhole(args string) bool {
	args = strings.TrimSpace(args)
	return strings.HasSuffix(args, "}") && json.Valid([]byte(args))
}
