// Package modeltest is a fake of the five APIs that Reeve speaks, at the wire.
// One function scripts them all. Each rejects what the real service rejects, so
// a client that passes here has sent a well-formed conversation.
//
// It shares no encoding or decoding with the providers, and needs no testing.T.
package modeltest

import (
	"context"
	"net/http"
	"strings"
	"sync/atomic"

	"reeve/internal/platform/model"
)

// An API is a wire format, named as the provider that speaks it.
type API string

// The APIs.
const (
	Anthropic API = "anthropic" // Messages
	OpenAI    API = "openai"    // Responses
	Compat    API = "compat"    // Chat Completions
	Google    API = "google"    // Gemini
	Ollama    API = "ollama"    // /api/chat
)

// APIs lists every API.
func APIs() []API { return []API{Anthropic, OpenAI, Compat, Google, Ollama} }

// BaseURL is what to give a client of this API, for a Server at root.
func (a API) BaseURL(root string) string {
	if a == OpenAI || a == Compat {
		return root + "/v1"
	}
	return root
}

// A Request is one that the fake has accepted.
type Request struct {
	API    API
	Model  string
	System string
	Tools  []model.Tool
	// Messages alternate in role: neighbours of one role are joined.
	Messages []model.Message
	Header   http.Header
	Body     []byte
	// Context ends when the client goes away.
	Context context.Context
}

// Step counts the answers already in the conversation.
func (r Request) Step() int {
	n := 0
	for _, m := range r.Messages {
		if m.Role == model.Assistant {
			n++
		}
	}
	return n
}

// Results lists the tool results in the last message.
func (r Request) Results() []model.Result {
	var results []model.Result
	for _, p := range r.Messages[len(r.Messages)-1].Parts {
		if p.Kind == model.ResultPart {
			results = append(results, *p.Result)
		}
	}
	return results
}

// LastText joins the results and text of the last message, a line apart.
func (r Request) LastText() string {
	var lines []string
	for _, p := range r.Messages[len(r.Messages)-1].Parts {
		switch p.Kind {
		case model.ResultPart:
			lines = append(lines, p.Result.Text)
		case model.TextPart:
			lines = append(lines, p.Text)
		}
	}
	return strings.Join(lines, "\n")
}

// A Reply is what the fake is to answer.
type Reply struct {
	Thinking string
	Text     string
	Calls    []Call
	// Stop may be StopLength or StopRefusal; else the content decides.
	Stop model.Stop
	// Usage defaults to a count by size. NoUsage reports none.
	Usage   model.Usage
	NoUsage bool

	// Status, if set, refuses the request with Error as the message.
	Status     int
	Error      string
	RetryAfter string
	// Fault, if set, takes the place of the end of the stream.
	Fault Fault
}

// A Call is a tool call to make.
type Call struct {
	// ID defaults to one that is new in the conversation.
	ID   string
	Name string
	// Namespace is the group that the tool was offered in. Only Responses has those.
	Namespace string
	// Arguments is sent as it is. Gemini and Ollama carry only objects, so for
	// anything else they report a malformed call, as they do.
	Arguments string
}

// A Fault is a way for an answer to go wrong.
type Fault string

// The faults.
const (
	// Cut closes the stream with no terminal event.
	Cut Fault = "cut"
	// Overloaded sends an error in mid-stream.
	Overloaded Fault = "overloaded"
	// Stall sends only keep-alives, until the client goes away.
	Stall Fault = "stall"
	// TooLong refuses the request as too long for the window, in the API's words.
	TooLong Fault = "too_long"
)

// Steps answers with the reply at Request.Step, and so survives a resume. Past
// the last, it repeats the last.
func Steps(replies ...Reply) func(Request) Reply {
	return func(r Request) Reply { return replies[min(r.Step(), len(replies)-1)] }
}

// Sequence answers each request, retries too, with the next reply. Past the
// last, it repeats the last.
func Sequence(replies ...Reply) func(Request) Reply {
	var served atomic.Int64
	return func(Request) Reply { return replies[min(int(served.Add(1)), len(replies))-1] }
}
