package main

import (
	"bytes"
	"cmp"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"runtime"
	"strings"
	"sync"
	"time"

	"reeve/internal/platform/model/modeltest"
)

const maxRequest = 64 << 20

// A server is the one model that every agent talks to. It tells its clients
// apart by their keys.
type server struct {
	*httptest.Server

	mu         sync.Mutex
	recordings map[string]*recording // by key
}

// A recording serves one client. It notes when each request is in and when its
// answer is ready, so that the server's work can be left out of every figure.
type recording struct {
	mu     sync.Mutex
	model  *modeltest.Server
	visits []visit
	// buffer is reused, so that it does not grow on the client's time.
	buffer bytes.Buffer
}

// A visit is one request, as the server saw it.
type visit struct {
	received, answered time.Time
	size               int
}

func startServer() *server {
	s := &server{recordings: map[string]*recording{}}
	s.Server = httptest.NewServer(s)
	return s
}

func (s *server) baseURL() string { return modeltest.OpenAI.BaseURL(s.URL) }

// record runs client, answers the requests that carry key, and returns them.
func (s *server) record(key string, answer func(modeltest.Request) modeltest.Reply, client func() error) ([]visit, error) {
	c := &recording{model: modeltest.New(answer)}
	s.mu.Lock()
	s.recordings[key] = c
	s.mu.Unlock()

	err := client()
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.visits, err
}

func (s *server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	c := s.recordings[cmp.Or(r.Header.Get("X-Goog-Api-Key"), strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "))]
	s.mu.Unlock()
	if c == nil || r.Method != http.MethodPost {
		http.NotFound(w, r)
		return
	}
	c.serve(w, r)
}

func (c *recording) serve(w http.ResponseWriter, r *http.Request) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.buffer.Reset()
	if _, err := c.buffer.ReadFrom(io.LimitReader(r.Body, maxRequest)); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	v := visit{received: time.Now(), size: c.buffer.Len()}
	held := r.WithContext(r.Context())
	held.Body = io.NopCloser(&c.buffer)
	answer := httptest.NewRecorder()
	c.model.ServeHTTP(answer, held)
	// Left to itself, the collector would take the cores during the agent's step.
	runtime.GC()
	v.answered = time.Now()
	c.visits = append(c.visits, v)

	maps.Copy(w.Header(), answer.Header())
	w.WriteHeader(answer.Code)
	_, _ = answer.Body.WriteTo(w)
}

// gaps lists the client's time, in milliseconds, from each answer to the last
// byte of its next request.
func gaps(visits []visit) []float64 {
	var times []float64
	for i, v := range visits[1:] {
		times = append(times, milliseconds(v.received.Sub(visits[i].answered)))
	}
	return times
}

func milliseconds(d time.Duration) float64 { return d.Seconds() * 1000 }
