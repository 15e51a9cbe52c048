package connect_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"reeve/internal/platform/config"
	"reeve/internal/platform/model"
	"reeve/internal/platform/model/connect"
	"reeve/internal/platform/model/modeltest"
)

// BenchmarkStep1000 sends a history of 1,000 steps again, as a retry does.
func BenchmarkStep1000(b *testing.B) {
	history := []model.Message{user("Go")}
	for i := range 1000 {
		call := &model.Call{ID: fmt.Sprint("call_", i), Name: "read", Arguments: []byte(`{"path":"main.go"}`)}
		result := &model.Result{CallID: call.ID, Text: strings.Repeat("\tfmt.Println(\"hello\")\n", 20)}
		history = append(history,
			model.Message{Role: model.Assistant, Parts: []model.Part{{Kind: model.TextPart, Text: "Reading the next file."}, {Kind: model.CallPart, Call: call}}},
			model.Message{Role: model.User, Parts: []model.Part{{Kind: model.ResultPart, Result: result}}})
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		w.WriteHeader(http.StatusBadRequest)
	}))
	defer server.Close()
	for _, api := range modeltest.APIs() {
		b.Run(string(api), func(b *testing.B) {
			settings := providers{string(api): {BaseURL: server.URL, Tuning: config.Tuning{ContextWindow: 1 << 20}}}
			client, err := connect.Open(b.Context(), connect.Choice{Model: string(api) + "/m"}, settings, env{}.get)
			if err != nil {
				b.Fatal(err)
			}
			b.ReportAllocs()
			for b.Loop() {
				if _, err := client.Complete(b.Context(), request(history...), &modeltest.Recorder{}); !strings.Contains(fmt.Sprint(err), "HTTP 400") {
					b.Fatal(err)
				}
			}
		})
	}
}
