// Package model is the one view that Reeve has of every language model: a
// conversation goes in, a finished message and a receipt come out.
//
// A caller never sees half an answer, a call without an id of its own, or an
// attempt that was not metered.
package model

import (
	"encoding/json"
	"strings"
)

// Role says who a message is from. Tool results travel in User messages.
type Role string

// The roles.
const (
	User      Role = "user"
	Assistant Role = "assistant"
)

// A Message is one entry of a conversation. Assistant messages are stored in
// the ledger as JSON, so the field names here are a stored format.
type Message struct {
	Role  Role   `json:"role"`
	Parts []Part `json:"parts"`
	// Origin is the PROVIDER/MODEL that wrote an assistant message. Thinking
	// and Replay data go back to that origin alone.
	Origin string `json:"origin,omitempty"`
}

// PartKind says which fields of a Part are set.
type PartKind string

// The kinds of part.
const (
	TextPart     PartKind = "text"
	ThinkingPart PartKind = "thinking"
	ImagePart    PartKind = "image"
	CallPart     PartKind = "tool_call"
	ResultPart   PartKind = "tool_result"
)

// A Part is one block of a message.
type Part struct {
	Kind   PartKind `json:"kind"`
	Text   string   `json:"text,omitempty"`
	Image  *Image   `json:"image,omitempty"`
	Call   *Call    `json:"call,omitempty"`
	Result *Result  `json:"result,omitempty"`
	// Replay is whatever the origin needs back with this part, such as a
	// signature or encrypted reasoning. Only its provider reads it.
	Replay string `json:"replay,omitempty"`
}

// An Image is a picture that FitImage has made safe for every provider.
type Image struct {
	MediaType string `json:"media_type"`
	Data      []byte `json:"data"`
}

// A Call is the model's request to run a tool.
type Call struct {
	// ID is valid for every provider and unique in the conversation.
	ID   string `json:"id"`
	Name string `json:"name"`
	// Arguments is always a JSON object; it is {} when Problem is set.
	Arguments json.RawMessage `json:"arguments"`
	// Problem tells the model why the call can't be run: its arguments were
	// cut off, or were not JSON.
	Problem string `json:"problem,omitempty"`
}

// A Result answers the Call with the same id.
type Result struct {
	CallID  string  `json:"call_id"`
	Text    string  `json:"text"`
	Images  []Image `json:"images,omitempty"`
	IsError bool    `json:"is_error,omitempty"`
}

// A Tool describes something that the model may call.
type Tool struct {
	Name        string
	Description string
	// Schema is a JSON Schema for an object.
	Schema json.RawMessage
}

// Text joins the message's text parts.
func (m Message) Text() string {
	var texts []string
	for _, p := range m.Parts {
		if p.Kind == TextPart {
			texts = append(texts, p.Text)
		}
	}
	return strings.Join(texts, "")
}

// Calls lists the message's tool calls, in order.
func (m Message) Calls() []Call {
	var calls []Call
	for _, p := range m.Parts {
		if p.Kind == CallPart {
			calls = append(calls, *p.Call)
		}
	}
	return calls
}
