package connect_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"reeve/internal/platform/model/connect"
	"reeve/internal/platform/model/modeltest"
)

func embed(t *testing.T, handle http.HandlerFunc, texts ...string) ([][]float32, error) {
	e, err := connect.OpenEmbedder(t.Context(), "compat/m", providers{"compat": {BaseURL: serve(t, handle)}}, env{}.get)
	if err != nil {
		t.Fatal(err)
	}
	vectors, _, err := e.Embed(t.Context(), texts, new(modeltest.Recorder))
	return vectors, err
}

func TestATextThatIsTooLongToEmbedIsCutUntilItFits(t *testing.T) {
	long := strings.Repeat("語", 400)
	for status, refusal := range map[int]string{
		500: "input (726 tokens) is too large to process. increase the physical batch size (current batch size: 512)", // llama.cpp
		400: "This model's maximum context length is 512 tokens.",                                                     // vLLM
	} {
		taken := make(chan []string, 1)
		takes := func(most int) http.HandlerFunc {
			return func(w http.ResponseWriter, r *http.Request) {
				var in struct{ Input []string }
				if json.NewDecoder(r.Body).Decode(&in) != nil || slices.ContainsFunc(in.Input, func(s string) bool { return len(s) > most }) {
					http.Error(w, `{"error":{"message":"`+refusal+`"}}`, status)
					return
				}
				taken <- in.Input
				_, _ = io.WriteString(w, `{"data":[{"index":0,"embedding":[2,0]},{"index":1,"embedding":[0,2]}]}`)
			}
		}
		texts := []string{"short", long}
		vectors, err := embed(t, takes(700), texts...)
		if err != nil {
			t.Fatal(err)
		}
		equal(t, "vectors", vectors, [][]float32{{1, 0}, {0, 1}})
		equal(t, "the caller's texts", texts, []string{"short", long})
		if got := <-taken; got[0] != "short" || len(got[1]) < 500 || !utf8.ValidString(got[1]) || !strings.HasPrefix(long, got[1]) {
			t.Errorf("the model was given %q", got)
		}
		_, err = embed(t, takes(1), texts...)
		contains(t, fmt.Sprint(err), refusal)
	}
}

func TestAnEmbeddingThatFailsUnderAStatusOfSuccessSaysWhy(t *testing.T) {
	_, err := embed(t, func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, `{"error":{"code":502,"message":"The model is down"}}`)
	}, "a")
	contains(t, fmt.Sprint(err), "HTTP 502: The model is down")
}
