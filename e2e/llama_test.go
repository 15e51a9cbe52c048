//go:build e2e

package e2e

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"
)

const (
	llamaModel    = "compat/smollm2"
	llamaSettings = "providers: {compat: {temperature: 0, max_output_tokens: 200, retries: 0}}"
	llamaWindow   = "2048"
)

func TestLlamaStreamsATurnAndCachesItForTheNext(t *testing.T) {
	tap := newTap(t, startLlama(t))
	u := newUser(t, llamaSettings)

	first := u.run(0, "What is the capital of France?", "--model", llamaModel, "--base-url", tap.url+"/v1")
	checkAgainstStream(t, first, tap.take())

	second := u.run(0, "And what is the capital of Italy?", "--continue")
	checkAgainstStream(t, second, tap.take())
	if second.Session != first.Session || second.Usage.Cached < first.Usage.Input {
		t.Errorf("session %s began with %+v, and session %s went on with %+v; want all of the first request cached",
			first.Session, first.Usage, second.Session, second.Usage)
	}
}

func TestLlamasContextTooLongIsRecognised(t *testing.T) {
	server := startLlama(t)
	// With retries left on, a single receipt shows that none was made.
	r := newUser(t, "").run(1, strings.Repeat("one two three ", 1000), "--model", llamaModel, "--base-url", server.String()+"/v1")

	if r.Outcome != "failed" || !strings.Contains(r.Reason, "does not fit the model's context window") || !strings.Contains(r.Hint, "larger window") {
		t.Errorf("%s: %s\n%s", r.Outcome, r.Reason, r.Hint)
	}
	receipts := eventsOf[struct{ Error string }](t, r, "model.called")
	if len(receipts) != 1 || !strings.Contains(receipts[0].Error, llamaWindow) {
		t.Errorf("receipts %+v, want one refusal in which the server names its window", receipts)
	}
}

// checkAgainstStream holds a run's answer and receipt to what the server sent.
func checkAgainstStream(t *testing.T, r report, stream string) {
	t.Helper()
	pieces, counted := readStream(t, stream)
	t.Logf("%q in %d pieces, %+v", r.Answer, len(pieces), counted)
	if r.Outcome != "completed" || r.Answer == "" {
		t.Errorf("outcome %q, answer %q", r.Outcome, r.Answer)
	}
	if len(pieces) < 2 || strings.TrimSpace(strings.Join(pieces, "")) != r.Answer {
		t.Errorf("the server sent %q, want several pieces that make %q", pieces, r.Answer)
	}
	receipts := eventsOf[tokens](t, r, "model.called")
	if counted.Input == 0 || counted.Output == 0 || r.Usage != counted || !slices.Equal(receipts, []tokens{counted}) {
		t.Errorf("the server counted %+v; the receipts are %+v, and their sum %+v", counted, receipts, r.Usage)
	}
}

func readStream(t *testing.T, stream string) (pieces []string, counted tokens) {
	t.Helper()
	for line := range strings.Lines(stream) {
		if !strings.HasPrefix(line, "data: {") {
			continue
		}
		var chunk struct {
			Choices []struct{ Delta struct{ Content string } }
			Usage   *struct {
				Input   int    `json:"prompt_tokens"`
				Output  int    `json:"completion_tokens"`
				Details tokens `json:"prompt_tokens_details"`
			}
		}
		must(t, json.Unmarshal([]byte(strings.TrimPrefix(line, "data: ")), &chunk))
		if len(chunk.Choices) > 0 && chunk.Choices[0].Delta.Content != "" {
			pieces = append(pieces, chunk.Choices[0].Delta.Content)
		}
		if u := chunk.Usage; u != nil {
			counted = tokens{Input: u.Input, Output: u.Output, Cached: u.Details.Cached}
		}
	}
	return pieces, counted
}

// startLlama serves the model on a free loopback port until the test ends.
func startLlama(t *testing.T) *url.URL {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, need(t, "REEVE_E2E_LLAMA_SERVER", "llama.cpp's llama-server"),
		"--model", need(t, "REEVE_E2E_MODEL", "the file that e2e/testdata/make_gguf.py writes"),
		"--host", "127.0.0.1", "--port", "0", "--offline", "--ctx-size", llamaWindow, "--parallel", "1",
		// Its threads spin while they wait for each other, so on a busy machine one is the fastest.
		"--threads", "1")
	log, err := cmd.StderrPipe()
	must(t, err)
	must(t, cmd.Start())
	var draining sync.WaitGroup
	t.Cleanup(func() {
		draining.Wait()
		_ = cmd.Wait() // killed, as the test's context has ended
	})

	var said strings.Builder
	for lines := bufio.NewScanner(io.TeeReader(log, &said)); lines.Scan(); {
		if _, address, ok := strings.Cut(lines.Text(), "server is listening on "); ok {
			draining.Go(func() { _, _ = io.Copy(io.Discard, log) })
			server, err := url.Parse(address)
			must(t, err)
			return server
		}
	}
	t.Fatalf("llama-server did not start:\n%s", &said)
	return nil
}

// A tap passes a server's answers on as they come, and keeps a copy.
type tap struct {
	url  string
	mu   sync.Mutex
	seen bytes.Buffer
}

func newTap(t *testing.T, server *url.URL) *tap {
	p, proxy := &tap{}, httputil.NewSingleHostReverseProxy(server)
	proxy.ModifyResponse = func(r *http.Response) error {
		r.Body = struct {
			io.Reader
			io.Closer
		}{io.TeeReader(r.Body, p), r.Body}
		return nil
	}
	front := httptest.NewServer(proxy)
	t.Cleanup(front.Close)
	p.url = front.URL
	return p
}

func (p *tap) Write(data []byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.seen.Write(data)
}

// take returns what has passed since it was last called.
func (p *tap) take() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return string(p.seen.Next(p.seen.Len()))
}
