package modeltest

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"reeve/internal/platform/model"
)

const (
	maxRequest     = 64 << 20
	keepAliveEvery = 10 * time.Millisecond
)

// A Server is an http.Handler that serves every API, each at its own path.
type Server struct {
	// Answer scripts the model. It is called concurrently if requests are.
	Answer func(Request) Reply
	// Key, if set, is the only key accepted. Otherwise Anthropic, OpenAI and
	// Google need some key, and Compat and Ollama need none.
	Key string
	// Installed lists Ollama's models. If it is nil, every name is a model that
	// can do everything, and "fake" is the one listed.
	Installed []Installed
}

// New returns a server that answers as answer says.
func New(answer func(Request) Reply) *Server { return &Server{Answer: answer} }

// An Installed is one of Ollama's models.
type Installed struct {
	Name         string
	Capabilities []string
	Window       int
}

// A dialect is one API's way to say things.
type dialect interface {
	// decode fills in the request from its body, or says why it is rejected.
	decode(r *Request) error
	// answer writes a reply up to its terminal events, and finish writes those.
	answer(s *stream, r Request, reply Reply)
	finish(s *stream, r Request, reply Reply)
	// refusal is the body for an HTTP error.
	refusal(status int, message string) any
	overloaded(s *stream)
	tooLong() string
}

var errNotFound = errors.New("not found")

type object = map[string]any

func (s *Server) route(u *url.URL) (API, dialect) {
	switch path := u.Path; {
	case strings.HasSuffix(path, "/v1/chat/completions"):
		return Compat, &chat{}
	case strings.HasSuffix(path, "/v1/messages"):
		return Anthropic, messages{}
	case strings.HasSuffix(path, "/v1/responses"):
		return OpenAI, &responses{}
	case strings.HasSuffix(path, ":streamGenerateContent"):
		_, name, _ := strings.Cut(strings.TrimSuffix(path, ":streamGenerateContent"), "/models/")
		return Google, gemini{model: name, sse: u.Query().Get("alt") == "sse"}
	case strings.HasSuffix(path, "/api/chat"):
		return Ollama, ollama{s}
	default:
		return "", nil
	}
}

func (s *Server) ServeHTTP(w http.ResponseWriter, in *http.Request) {
	api, d := s.route(in.URL)
	if d == nil || in.Method != http.MethodPost {
		s.serveInstalled(w, in)
		return
	}
	refuse := func(status int, message string) { writeJSON(w, status, d.refusal(status, message)) }
	if !s.authorised(api, in.Header) {
		refuse(http.StatusUnauthorized, "invalid or missing API key")
		return
	}
	r, err := s.accept(api, d, in)
	if errors.Is(err, errNotFound) {
		refuse(http.StatusNotFound, err.Error())
		return
	}
	if err != nil {
		refuse(http.StatusBadRequest, err.Error())
		return
	}
	switch reply := s.Answer(r); {
	case reply.Fault == TooLong:
		refuse(http.StatusBadRequest, d.tooLong())
	case reply.Status != 0:
		if reply.RetryAfter != "" {
			w.Header().Set("Retry-After", reply.RetryAfter)
		}
		refuse(reply.Status, cmp.Or(reply.Error, http.StatusText(reply.Status), "Overloaded"))
	default:
		respond(&stream{w: w, api: api}, d, r, reply.complete(r))
	}
}

func (s *Server) authorised(api API, header http.Header) bool {
	key := strings.TrimPrefix(header.Get("Authorization"), "Bearer ")
	switch api {
	case Anthropic:
		key = cmp.Or(header.Get("X-Api-Key"), key)
	case Google:
		key = header.Get("X-Goog-Api-Key")
	}
	if s.Key != "" {
		return key == s.Key
	}
	return key != "" || api == Compat || api == Ollama
}

func (s *Server) accept(api API, d dialect, in *http.Request) (Request, error) {
	body, err := io.ReadAll(io.LimitReader(in.Body, maxRequest))
	if err != nil {
		return Request{}, err
	}
	r := Request{API: api, Header: in.Header, Body: body, Context: in.Context()}
	if err := d.decode(&r); err != nil {
		return r, err
	}
	return r, r.check()
}

// complete fills in the reply's defaults.
func (reply Reply) complete(r Request) Reply {
	size := len(reply.Thinking) + len(reply.Text)
	reply.Calls = slices.Clone(reply.Calls)
	for i := range reply.Calls {
		c := &reply.Calls[i]
		c.ID = cmp.Or(c.ID, fmt.Sprintf("call_%d_%d", r.Step(), i))
		c.Arguments = cmp.Or(c.Arguments, "{}")
		size += len(c.Name) + len(c.Arguments)
	}
	if reply.Usage == (model.Usage{}) && !reply.NoUsage {
		reply.Usage = model.Usage{InputTokens: len(r.Body)/4 + 1, OutputTokens: size/4 + 1}
	}
	return reply
}

// reason picks an API's word for why the reply ends.
func (reply Reply) reason(end, calls, length, refusal string) string {
	switch {
	case reply.Stop == model.StopLength:
		return length
	case reply.Stop == model.StopRefusal:
		return refusal
	case len(reply.Calls) > 0:
		return calls
	default:
		return end
	}
}

func respond(s *stream, d dialect, r Request, reply Reply) {
	s.w.Header().Set("Content-Type", "text/event-stream")
	if r.API == Ollama {
		s.w.Header().Set("Content-Type", "application/x-ndjson")
	}
	d.answer(s, r, reply)
	switch reply.Fault {
	case Cut:
	case Overloaded:
		d.overloaded(s)
	case Stall:
		for r.Context.Err() == nil {
			s.keepAlive()
			select {
			case <-r.Context.Done():
			case <-time.After(keepAliveEvery):
			}
		}
	default:
		d.finish(s, r, reply)
	}
}

// A stream writes events as its API frames them. A client that has gone is no
// concern of the fake's, so errors in writing are dropped.
type stream struct {
	w    http.ResponseWriter
	api  API
	sent int
}

func (s *stream) send(event object) {
	if s.api == OpenAI {
		event["sequence_number"] = s.sent
	}
	s.sent++
	data, _ := json.Marshal(event)
	switch s.api {
	case Ollama:
		s.raw("%s\n", data)
	case Anthropic, OpenAI:
		s.raw("event: %s\ndata: %s\n\n", event["type"], data)
	case Google:
		s.raw("data: %s\r\n\r\n", data)
	default:
		s.raw("data: %s\n\n", data)
	}
}

func (s *stream) raw(format string, args ...any) { _, _ = fmt.Fprintf(s.w, format, args...) }

func (s *stream) keepAlive() {
	switch s.api {
	case Anthropic:
		s.send(object{"type": "ping"})
	case Ollama:
		s.raw("\n")
	default:
		s.raw(": keep-alive\n\n")
	}
	_ = http.NewResponseController(s.w).Flush()
}

func writeJSON(w http.ResponseWriter, status int, body any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body)
}

// pieces splits s in two, so that a client has to put it together.
func pieces(s string) []string {
	runes := []rune(s)
	return slices.DeleteFunc([]string{string(runes[:len(runes)/2]), string(runes[len(runes)/2:])},
		func(piece string) bool { return piece == "" })
}
