package connect_test

import (
	"bytes"
	"encoding/json"
	"image"
	"image/png"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"

	"reeve/internal/platform/config"
	"reeve/internal/platform/model"
	"reeve/internal/platform/model/connect"
	"reeve/internal/platform/model/modeltest"
)

const testKey = "sk-test-0123456789"

type (
	reply     = modeltest.Reply
	providers = map[string]config.Provider
	env       map[string]string
)

func (e env) get(name string) string { return e[name] }

// eachAPI runs test for all five at once, since some wait out a real backoff.
func eachAPI(t *testing.T, test func(*testing.T, modeltest.API)) {
	var all sync.WaitGroup
	for _, api := range modeltest.APIs() {
		all.Go(func() { t.Run(string(api), func(t *testing.T) { test(t, api) }) })
	}
	all.Wait()
}

func serve(t *testing.T, h http.Handler) string {
	server := httptest.NewServer(h)
	t.Cleanup(server.Close)
	return server.URL
}

// A rig is a client and the fake that it calls.
type rig struct {
	t      *testing.T
	root   string
	client *model.Client
	seen   modeltest.Recorder

	mu       sync.Mutex
	requests []modeltest.Request
}

func newRig(t *testing.T, name string, tuning config.Tuning, replies ...reply) *rig {
	t.Helper()
	r, next := &rig{t: t}, modeltest.Sequence(replies...)
	root := serve(t, &modeltest.Server{Key: testKey, Answer: func(req modeltest.Request) reply {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.requests = append(r.requests, req)
		return next(req)
	}})
	api, _, _ := strings.Cut(name, "/")
	settings := providers{api: {BaseURL: modeltest.API(api).BaseURL(root), APIKeyEnv: "KEY", Tuning: tuning}}
	r.client = open(t, connect.Choice{Model: name}, settings, env{"KEY": testKey})
	return r
}

func plainRig(t *testing.T, api modeltest.API, replies ...reply) *rig {
	t.Helper()
	return newRig(t, string(api)+"/m", config.Tuning{Price: &config.Price{Input: 1, Output: 10}}, replies...)
}

func open(t *testing.T, choice connect.Choice, settings providers, e env) *model.Client {
	t.Helper()
	client, err := connect.Open(t.Context(), choice, settings, e.get)
	if err != nil {
		t.Fatal(err)
	}
	return client
}

func request(messages ...model.Message) model.Request {
	return model.Request{System: "Be brief.", CacheKey: "session-1", Messages: messages, Tools: []model.Tool{{
		Name: "read", Description: "Reads a file.",
		Schema: []byte(`{"$schema":"x","type":"object","additionalProperties":false,"required":["path"],
			"properties":{"path":{"type":"string"},"limit":{"type":["integer","null"]}}}`),
	}, {Name: "bare"}}}
}

func (r *rig) try(messages ...model.Message) (model.Response, error) {
	r.seen = modeltest.Recorder{}
	return r.client.Complete(r.t.Context(), request(messages...), &r.seen)
}

// ask demands an answer at the first attempt. The answer passes through JSON,
// as it does through the ledger.
func (r *rig) ask(messages ...model.Message) model.Response {
	r.t.Helper()
	response, err := r.try(messages...)
	if err != nil || len(r.seen.Failures) > 0 {
		r.t.Fatalf("error %v after failures %+v", err, r.seen.Failures)
	}
	stored, err := json.Marshal(response.Message)
	if response.Message = (model.Message{}); err != nil || json.Unmarshal(stored, &response.Message) != nil {
		r.t.Fatalf("the message can't be stored: %v", err)
	}
	return response
}

func (r *rig) last() modeltest.Request {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.requests[len(r.requests)-1]
}

// sent returns as JSON the member of the last body at a dotted path, or "".
func (r *rig) sent(path string) string {
	value := json.RawMessage(r.last().Body)
	for key := range strings.SplitSeq(path, ".") {
		var object map[string]json.RawMessage
		var list []json.RawMessage
		if i, err := strconv.Atoi(key); err == nil && json.Unmarshal(value, &list) == nil && i < len(list) {
			value = list[i]
		} else if json.Unmarshal(value, &object) == nil {
			value = object[key]
		}
	}
	return string(value)
}

func user(text string) model.Message {
	return model.Message{Role: model.User, Parts: []model.Part{{Kind: model.TextPart, Text: text}}}
}

// results answers each of m's calls, a message for each.
func results(m model.Message, images ...model.Image) []model.Message {
	var out []model.Message
	for _, c := range m.Calls() {
		result := &model.Result{CallID: c.ID, Text: "result of " + string(c.Arguments), Images: images}
		out = append(out, model.Message{Role: model.User, Parts: []model.Part{{Kind: model.ResultPart, Result: result}}})
	}
	return out
}

func extend(history []model.Message, answer model.Message) []model.Message {
	return append(append(history, answer), results(answer)...)
}

func reads(paths ...string) []modeltest.Call {
	var calls []modeltest.Call
	for _, path := range paths {
		calls = append(calls, modeltest.Call{Name: "read", Arguments: `{"path":"` + path + `"}`})
	}
	return calls
}

func picture(t *testing.T) model.Image {
	var data bytes.Buffer
	if err := png.Encode(&data, image.NewGray(image.Rect(0, 0, 2, 2))); err != nil {
		t.Fatal(err)
	}
	return model.Image{MediaType: "image/png", Data: data.Bytes()}
}

func countImages(r modeltest.Request) (n int) {
	for _, m := range r.Messages {
		for _, p := range m.Parts {
			if p.Image != nil {
				n++
			} else if p.Result != nil {
				n += len(p.Result.Images)
			}
		}
	}
	return n
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func contains(t *testing.T, got, want string) {
	t.Helper()
	if !strings.Contains(got, want) {
		t.Errorf("%q does not hold %q", got, want)
	}
}
