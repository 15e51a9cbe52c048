//go:build e2e

package e2e

import (
	"bytes"
	"encoding/json"
	"image"
	"image/png"
	"net/http/httptest"
	"os/exec"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"reeve/internal/platform/config"
	"reeve/internal/platform/model"
	"reeve/internal/platform/model/connect"
	"reeve/internal/platform/model/modeltest"
)

// The fakes and the providers have one author. The makers' own SDKs are the
// independent word on both.

func sdkReplies() func(modeltest.Request) modeltest.Reply {
	return modeltest.Steps(modeltest.Reply{
		Thinking: "Both files matter.", Text: "Reading thém.",
		Calls: []modeltest.Call{{Name: "read", Arguments: `{"path":"a"}`}, {Name: "read", Arguments: `{"path":"b"}`}},
		Usage: model.Usage{InputTokens: 100, OutputTokens: 20},
	}, modeltest.Reply{Thinking: "All read.", Text: "Done."})
}

func sdkCheck(t *testing.T, stdin []byte, args ...string) ([]byte, error) {
	python := need(t, "REEVE_E2E_PYTHON", "a Python that has e2e/testdata/requirements.txt installed")
	cmd := exec.CommandContext(t.Context(), python, append([]string{"testdata/sdk_check.py"}, args...)...)
	var stderr bytes.Buffer
	cmd.Stdin, cmd.Stderr = bytes.NewReader(stdin), &stderr
	out, err := cmd.Output()
	if err != nil {
		return stderr.Bytes(), err
	}
	return out, nil
}

func TestMakersSDKsReadTheFakes(t *testing.T) {
	server := httptest.NewServer(modeltest.New(sdkReplies()))
	defer server.Close()
	type answer struct {
		Thinking, Text string
		Calls          []string
		Tokens         [2]int
	}
	want := answer{"Both files matter.", "Reading thém.", []string{"read a", "read b"}, [2]int{100, 20}}
	for _, api := range modeltest.APIs() {
		t.Run(string(api), func(t *testing.T) {
			out, err := sdkCheck(t, nil, "read", string(api), api.BaseURL(server.URL))
			var got answer
			if err != nil || json.Unmarshal(out, &got) != nil {
				t.Fatalf("%v\n%s", err, out)
			}
			if diff := cmp.Diff(want, got); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestRequestsFitTheMakersTypes(t *testing.T) {
	for _, name := range []string{
		"anthropic/claude-sonnet-5-5", "anthropic/claude-haiku-4-5", "openai/gpt-6.2-sol",
		"google/gemini-3.8-flash", "google/gemini-2.5-pro", "compat/m", "ollama/m",
	} {
		t.Run(name, func(t *testing.T) {
			api, _, _ := strings.Cut(name, "/")
			body := sdkLastBody(t, modeltest.API(api), name)
			// The second line shows that the check can fail.
			spoiled := bytes.Replace(body, []byte(`"role":"user"`), []byte(`"role":"user","mood":"calm"`), 1)
			out, err := sdkCheck(t, append(body, spoiled...), "validate", api)
			verdicts := strings.Split(string(out), "\n")
			if err != nil || verdicts[0] != "valid" || !strings.Contains(verdicts[1], "mood") {
				t.Errorf("%v\n%s\n%s", err, out, body)
			}
		})
	}
}

// sdkLastBody returns the third request of a conversation that has thinking,
// calls, an error, and images from both the user and a tool.
func sdkLastBody(t *testing.T, api modeltest.API, name string) []byte {
	bodies, next := make(chan []byte, 3), sdkReplies()
	server := httptest.NewServer(modeltest.New(func(r modeltest.Request) modeltest.Reply {
		bodies <- r.Body
		return next(r)
	}))
	defer server.Close()
	tuning := config.Tuning{Thinking: "high", MaxOutputTokens: 8000, Temperature: new(0.5), Retries: new(0)}
	providers := map[string]config.Provider{string(api): {BaseURL: api.BaseURL(server.URL), APIKeyEnv: "KEY", Tuning: tuning}}
	client, err := connect.Open(t.Context(), connect.Choice{Model: name}, providers, func(v string) string { return map[string]string{"KEY": "key"}[v] })
	var data bytes.Buffer
	if err != nil || png.Encode(&data, image.NewGray(image.Rect(0, 0, 2, 2))) != nil {
		t.Fatal(err)
	}
	picture := model.Image{MediaType: "image/png", Data: data.Bytes()}
	req := model.Request{System: "Be brief.", CacheKey: "session", Tools: []model.Tool{{
		Name: "read", Description: "Reads a file.",
		Schema: []byte(`{"type":"object","properties":{"path":{"type":"string"}},"required":["path"],"additionalProperties":false}`),
	}}}
	parts := []model.Part{{Kind: model.ImagePart, Image: &picture}}
	var last []byte
	for range cap(bodies) {
		req.Messages = append(req.Messages, model.Message{Role: model.User, Parts: append(parts, model.Part{Kind: model.TextPart, Text: "Go on."})})
		var seen modeltest.Recorder
		response, err := client.Complete(t.Context(), req, &seen)
		if err != nil || len(seen.Failures) > 0 {
			t.Fatal(err, seen.Failures)
		}
		req.Messages, parts, last = append(req.Messages, response.Message), nil, <-bodies
		for i, c := range response.Message.Calls() {
			parts = append(parts, model.Part{Kind: model.ResultPart, Result: &model.Result{
				CallID: c.ID, Text: "Output.", IsError: i == 0, Images: []model.Image{picture}[:i],
			}})
		}
	}
	return last
}
