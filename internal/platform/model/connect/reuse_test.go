package connect_test

import (
	"io"
	"net/http"
	"slices"
	"sync"
	"testing"

	"pgregory.net/rapid"

	"reeve/internal/platform/config"
	"reeve/internal/platform/model"
	"reeve/internal/platform/model/connect"
	"reeve/internal/platform/model/modeltest"
)

func pick[T any](t *rapid.T, choices ...T) T { return rapid.SampledFrom(choices).Draw(t, "choice") }

// A shape is the choices that make a message. A change to one of them gives a
// message that differs in one field, which is the hardest to tell apart.
type shape [13]uint8

func (s shape) message(own string) model.Message {
	of := func(i int, choices ...string) string { return choices[int(s[i])%len(choices)] }
	text := of(0, "plain", "<\"é\u2028\xff]}\n", "")
	image := model.Image{MediaType: of(1, "image/png", "image/gif"), Data: []byte(of(2, "one", "two"))}
	call := model.Call{ID: of(3, "a", "b"), Name: of(4, "read", "bare"), Arguments: []byte(of(5, `{}`, `{ "n": [1] }`))}
	result := model.Result{CallID: call.ID, Text: text, IsError: s[6]%2 == 1, Images: []model.Image{image}[:s[7]%2]}
	replay := of(8, `{"signed":1}`, `{"signed":2}`, "")
	parts := []model.Part{
		{Kind: model.PartKind(of(9, "thinking", "text")), Text: text, Replay: replay},
		{Kind: model.CallPart, Call: &call, Replay: replay},
		{Kind: model.ResultPart, Result: &result},
		{Kind: model.ImagePart, Image: &image},
	}
	return model.Message{Role: model.Role(of(10, "assistant", "user")), Origin: of(11, own, "other/m"), Parts: parts[:4-s[12]%4]}
}

// edited returns shapes grown, cut short, compacted, changed in one choice,
// replaced, or as they are.
func edited(t *rapid.T, shapes []shape) []shape {
	some := rapid.SliceOfN(rapid.Make[shape](), 1, 6).Draw(t, "messages")
	shapes = slices.Clone(shapes)
	if len(shapes) == 0 {
		return some
	}
	at := rapid.IntRange(0, len(shapes)-1).Draw(t, "at")
	switch pick(t, "change", "change", "grow", "grow", "cut", "compact", "replace", "repeat") {
	case "change":
		shapes[at][rapid.IntRange(0, len(shape{})-1).Draw(t, "field")]++
	case "grow":
		return append(shapes, some...)
	case "cut":
		return shapes[:at]
	case "compact":
		return slices.Delete(shapes, at/2, at)
	case "replace":
		return some
	}
	return shapes
}

// A mirror is a server that notes each body that it is sent, and refuses it.
type mirror struct {
	mu     sync.Mutex
	bodies []string
}

func (m *mirror) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	// Opening a client for Ollama asks about the model.
	if r.URL.Path == "/api/show" {
		http.NotFound(w, r)
		return
	}
	body, _ := io.ReadAll(r.Body)
	m.mu.Lock()
	defer m.mu.Unlock()
	m.bodies = append(m.bodies, string(body))
	w.WriteHeader(http.StatusBadRequest)
}

// during returns the bodies that come while send runs.
func (m *mirror) during(send func()) []string {
	m.mu.Lock()
	m.bodies = nil
	m.mu.Unlock()
	send()
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.bodies
}

func TestEarlierRequestsNeverChangeWhatIsSent(t *testing.T) {
	eachAPI(t, func(t *testing.T, api modeltest.API) {
		name, server := string(api)+"/m", &mirror{}
		settings := providers{string(api): {BaseURL: serve(t, server), Tuning: config.Tuning{ContextWindow: 1 << 20}}}
		newClient := func() *model.Client { return open(t, connect.Choice{Model: name}, settings, nil) }
		rapid.Check(t, func(rt *rapid.T) {
			send := func(client *model.Client, req model.Request) {
				_, _ = client.Complete(t.Context(), req, &modeltest.Recorder{})
			}
			var shapes []shape
			var requests []model.Request
			for range 10 {
				shapes = edited(rt, shapes)
				req := request()
				req.System = pick(rt, "", "Be brief.")
				for _, s := range shapes {
					req.Messages = append(req.Messages, s.message(name))
				}
				requests = append(requests, req)
			}
			client := newClient()
			var fresh, inTurn []string
			for _, req := range requests {
				fresh = append(fresh, server.during(func() { send(newClient(), req) })...)
				inTurn = append(inTurn, server.during(func() { send(client, req) })...)
			}
			if len(fresh) != len(requests) || !slices.Equal(inTurn, fresh) {
				rt.Fatalf("in turn:\n%s\nfrom new clients:\n%s", inTurn, fresh)
			}
			atOnce := server.during(func() {
				var all sync.WaitGroup
				for _, req := range requests {
					all.Go(func() { send(client, req) })
				}
				all.Wait()
			})
			slices.Sort(fresh)
			if slices.Sort(atOnce); !slices.Equal(atOnce, fresh) {
				rt.Fatalf("at once:\n%s\nfrom new clients:\n%s", atOnce, fresh)
			}
		})
	})
}
