package external

import (
	"encoding/json"
	"fmt"
	"strings"
)

// What agents send is read into these types and not the SDK's. Those drop or reject
// what the schema lacks, such as the older models API, and parse a union many times.

// The codes of errors.
const (
	codeNoMethod  = -32601
	codeBadParams = -32602
	codeInternal  = -32603
	codeSignIn    = -32000
	codeNotFound  = -32002
	codeCancelled = -32800
)

type rpcError struct {
	Code    int             `json:"code"`
	Message string          `json:"message"`
	Data    json.RawMessage `json:"data,omitempty"`
}

func (e *rpcError) Error() string {
	if len(e.Data) <= len("null") {
		return e.Message
	}
	return fmt.Sprintf("%s %s", e.Message, e.Data)
}

// A greeting is the answer to initialize.
type greeting struct {
	ProtocolVersion   json.RawMessage
	AgentInfo         struct{ Name, Version string }
	AuthMethods       []SignIn
	AgentCapabilities struct {
		LoadSession         bool
		PromptCapabilities  struct{ Image bool }
		McpCapabilities     struct{ HTTP bool }
		SessionCapabilities struct{ Resume *struct{} }
	}
}

// A SignIn is a way to sign in that an agent offers.
type SignIn struct {
	ID          string `json:"id"`
	Name        string `json:"name"`
	Description string `json:"description,omitempty"`
	// Type is "terminal" for a program to run, with Args added to the agent's command.
	Type string                     `json:"type,omitempty"`
	Args []string                   `json:"args,omitempty"`
	Meta map[string]json.RawMessage `json:"_meta,omitempty"`
}

// settings are the answer to a new, loaded or resumed session.
type settings struct {
	SessionID string
	Modes     struct {
		CurrentModeID  string
		AvailableModes []struct{ ID string }
	}
	Models struct {
		CurrentModelID  string
		AvailableModels []struct{ ModelID, Name string }
	}
	ConfigOptions []option
}

type option struct {
	ID, Category, Type string
	// CurrentValue is a string, or a boolean.
	CurrentValue any
	Options      []choice
}

// A choice is a value of an option, or a group of them.
type choice struct {
	Value, Name string
	Options     []choice
}

func (o option) current() string { return fmt.Sprint(o.CurrentValue) }

func (o option) choices() (all []choice) {
	for _, c := range o.Options {
		if all = append(all, c.Options...); c.Options == nil {
			all = append(all, c)
		}
	}
	return all
}

// An update has the fields of every kind of session update.
type update struct {
	SessionUpdate string
	report
	MessageID         string
	Entries           json.RawMessage
	AvailableCommands []Command
	CurrentModeID     string
	ConfigOptions     []option
	Used, Size        int
	Cost              struct {
		Amount   float64
		Currency string
	}
}

// A report is what one message says of a tool call.
type report struct {
	ToolCallID, Title, Kind, Status string
	// Content is a list of pieces, or in a chunk of a message one block.
	Content             json.RawMessage
	Locations           []struct{ Path string }
	RawInput, RawOutput json.RawMessage
	Meta                json.RawMessage `json:"_meta"`
}

type piece struct {
	Type                   string
	Content                block
	Path, OldText, NewText string
}

type block struct {
	Type, Text, URI string
	Resource        struct{ Text, URI string }
}

func (b block) String() string {
	switch {
	case b.Type == "text" || b.Text != "":
		return b.Text
	case b.Resource.Text != "":
		return b.Resource.Text
	case b.Type == "":
		return ""
	}
	return "[" + strings.TrimSpace(b.Type+" "+b.URI+b.Resource.URI) + "]"
}

// An ending is the answer to a prompt.
type ending struct {
	StopReason string
	Usage      struct{ TotalTokens, InputTokens, OutputTokens, ThoughtTokens, CachedReadTokens, CachedWriteTokens int }
}

// lenient reads what it can. A field of the wrong type costs only that field.
func lenient[T any](data json.RawMessage) (value T) {
	_ = json.Unmarshal(data, &value)
	return value
}
