package main

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"reeve/internal/agent/session"
	"reeve/internal/op"
	"reeve/internal/platform/store"
	"reeve/internal/work/verify"
)

const (
	// Each answer is this many words, at the pace of a slow model.
	crowdWords, wordEvery = 200, 50 * time.Millisecond
	crowdLimit            = 400 // MB
	// backToIdle is how many times its idle memory a server may keep after a crowd.
	backToIdle = 1.5
)

// A chorus is a model that answers nobody until all its clients have asked, and
// then streams to them all at once.
type chorus struct {
	missing  atomic.Int64
	complete chan struct{}
}

func word(i int) string { return fmt.Sprintf("word%d ", i) }

func (c *chorus) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	_, _ = io.Copy(io.Discard, r.Body)
	if c.missing.Add(-1) == 0 {
		close(c.complete)
	}
	select {
	case <-c.complete:
	case <-r.Context().Done():
		return
	}
	w.Header().Set("Content-Type", "text/event-stream")
	for i, tick := 0, time.Tick(wordEvery); i < crowdWords; i++ {
		_, _ = fmt.Fprintf(w, `data: {"choices":[{"index":0,"delta":{"content":%q}}]}`+"\n\n", word(i))
		_ = http.NewResponseController(w).Flush()
		<-tick
	}
	_, _ = io.WriteString(w, `data: {"choices":[{"index":0,"delta":{},"finish_reason":"stop"}]}`+"\n\ndata: [DONE]\n\n")
}

// crowd has many sessions stream at once, each to a listener of its own. It goes
// by the default settings.
func crowd(ctx context.Context, l *lab) (s section, err error) {
	if l.crowd == 0 {
		return s, nil
	}
	progress("Streaming %d sessions at once", l.crowd)
	service := l.reeveService("crowd")
	r, err := service.start(ctx)
	if err != nil {
		return s, err
	}
	defer r.stop()
	var memory []float64
	var took time.Duration
	// Idle is taken after one session, when the program's own pages have been read in.
	for _, size := range []int{1, l.crowd} {
		began := time.Now()
		if err := r.sing(ctx, service, size); err != nil {
			return s, err
		}
		took = time.Since(began)
		r.client.CloseIdleConnections()
		time.Sleep(settling)
		memory = append(memory, r.megabytes("VmRSS"))
	}
	idle, peak, after := memory[0], r.megabytes("VmHWM"), memory[1]
	s.columns = []string{fmt.Sprint(l.crowd, " sessions at once")}
	s.rows = []row{
		{"From the first create to the last result; streaming takes " + (crowdWords * wordEvery).String(), "%.1f s", []float64{took.Seconds()}},
		{"Memory before", "%.0f MB", []float64{idle}}, {"Memory at the peak", "%.0f MB", []float64{peak}}, {"Memory afterwards", "%.0f MB", []float64{after}},
	}
	s.targets = []target{
		{fmt.Sprint(l.crowd, " sessions stream at once, with no error, in under 400 MB"), "%.0f MB", peak, crowdLimit},
		{"Memory then returns to within 1.5 times idle", "%.0f MB", after, idle * backToIdle},
	}
	return s, nil
}

func (r *running) sing(ctx context.Context, s service, size int) error {
	voices := &chorus{complete: make(chan struct{})}
	voices.missing.Store(int64(size))
	model := httptest.NewServer(voices)
	defer model.Close()
	dir, settings := filepath.Join(s.home, "work"), fmt.Sprintf("model: compat/bench\nproviders: {compat: {base_url: %q}}\n", model.URL+"/v1")
	if err := errors.Join(os.MkdirAll(dir, 0o700), os.WriteFile(filepath.Join(s.home, "reeve", "config.yaml"), []byte(settings), 0o600)); err != nil {
		return err
	}
	defer model.CloseClientConnections()
	ctx, cancel := context.WithTimeout(ctx, runTimeout)
	defer cancel()
	group, ctx := errgroup.WithContext(ctx)
	for range size {
		group.Go(func() error { return r.converse(ctx, dir) })
	}
	return group.Wait()
}

// converse fails unless every word of the answer reached the listener live.
func (r *running) converse(ctx context.Context, dir string) error {
	var made op.SessionDetail
	if err := r.call(ctx, "POST /v1/sessions", map[string]string{"dir": dir}, &made); err != nil {
		return err
	}
	stream, err := r.open(ctx, "GET /v1/sessions/"+made.ID+"/events", "text/event-stream", nil)
	if err != nil {
		return err
	}
	defer func() { _ = stream.Close() }()
	if err := r.call(ctx, "POST /v1/sessions/"+made.ID+"/messages", map[string]string{"text": prompt}, nil); err != nil {
		return err
	}
	var streamed strings.Builder
	var ended verify.RunEnded
	follow := store.Each(store.On(func(d session.Delta) { streamed.WriteString(d.Text) }), store.On(func(e verify.RunEnded) { ended = e }))
	for lines := bufio.NewScanner(stream); ended.Outcome == "" && lines.Scan(); {
		var e store.Event
		if data, ok := strings.CutPrefix(lines.Text(), "data: "); ok {
			if err := errors.Join(json.Unmarshal([]byte(data), &e), follow(e)); err != nil {
				return err
			}
		}
	}
	if words := len(strings.Fields(streamed.String())); ended.Outcome != session.Completed || words != crowdWords {
		return fmt.Errorf("a session streamed %d of %d words, and ended %q: %s", words, crowdWords, ended.Outcome, ended.Reason)
	}
	return nil
}
