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
	// renamed is set when the name comes again after whole arguments. That is
	// an echo, or the start of another call if more arguments follow.
	renamed bool
}

func (a *assembler) add(f fragment) {
	name, args := f.Function.Name, string(f.Function.Arguments)
	c := a.find(f)
	switch {
	case f.ID == "" && name == "" && args == "" && (c == nil || f.ExtraContent == nil):
		return
	case c == nil || c.endedBy(f):
		if c != nil && c.renamed {
			name = cmp.Or(name, c.Name)
		}
		c = &call{Block: a.draft.Open(model.CallPart), index: f.Index}
		a.calls = append(a.calls, c)
	}
	c.ID = cmp.Or(c.ID, f.ID)
	c.renamed = name != "" && args == "" && c.whole()
	switch {
	case strings.HasPrefix(name, c.Name):
		c.Name = name
	case c.String() == "":
		c.Name += name
	}
	if len(f.ExtraContent) > 0 && f.ExtraContent[0] == '{' {
		c.Replay = string(f.ExtraContent)
	}
	c.addArguments(args)
}

func (c *call) addArguments(args string) {
	switch so := c.String(); {
	case args == "{}" && c.whole():
	case so == "{}" && opensObject(args), repeats(so, args):
		c.Replace(args)
	default:
		c.Write(args)
	}
}

// repeats reports whether next is all of the arguments, those so far included.
// After a colon or inside a list it may instead be a nested object that begins
// as its parent does.
func repeats(so, next string) bool {
	end := strings.TrimSpace(so)
	return len(end) > 1 && strings.HasPrefix(next, so) && !strings.ContainsAny(end[len(end)-1:], ":[,") && json.Valid([]byte(next))
}

// find returns the call that f most likely belongs to, or nil.
func (a *assembler) find(f fragment) *call {
	sameID := func(c *call) bool { return f.ID != "" && c.ID == f.ID }
	sameIndex := func(c *call) bool { return f.Index != nil && c.index != nil && *c.index == *f.Index }
	for _, matches := range []func(*call) bool{
		func(c *call) bool { return sameID(c) && sameIndex(c) },
		// Under a new index, an old id and a name are a call with a repeated id.
		func(c *call) bool { return sameID(c) && (f.Index == nil || f.Function.Name == "") },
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
	return f.ID != "" && f.Function.Arguments == "" || a.calls[len(a.calls)-1].whole()
}

// endedBy reports whether f begins another call, although it points to c.
func (c *call) endedBy(f fragment) bool {
	name, args := f.Function.Name, string(f.Function.Arguments)
	newID := f.ID != "" && c.ID != "" && f.ID != c.ID
	switch {
	case c.renamed && opensObject(args):
		return true
	case name == "" || c.Name == "":
		return newID && c.whole() && (args == "" || opensObject(args))
	case c.String() == "":
		return newID && (name != c.Name || args == "")
	case name != c.Name:
		return true
	case !c.whole():
		return newID && (args == "" || opensObject(args))
	default:
		return newID || opensObject(args) && args != "{}" && c.String() != "{}" && args != c.String()
	}
}

func (c *call) whole() bool {
	args := strings.TrimSpace(c.String())
	return strings.HasSuffix(args, "}") && json.Valid([]byte(args))
}

func opensObject(args string) bool { return strings.HasPrefix(strings.TrimSpace(args), "{") }
