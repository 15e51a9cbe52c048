package main

import (
	"bytes"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"sync"
	"time"

	"reeve/internal/platform/model/modeltest"
)

const maxRequest = 64 << 20

// A server is the one model that every agent talks to. It follows one script at
// a time, and notes when each request is in and when its answer is ready, so
// that its own work can be left out of every figure.
type server struct {
	*httptest.Server

	mu     sync.Mutex
	model  *modeltest.Server
	visits []visit
	// buffer is reused, so that reading a request leaves no garbage to collect
	// on the agent's time.
	buffer bytes.Buffer
}

// A visit is one request, as the server saw it.
type visit struct {
	received, answered time.Time
	size               int
}

func startServer() *server {
	s := &server{}
	s.Server = httptest.NewServer(s)
	return s
}

func (s *server) baseURL() string { return modeltest.OpenAI.BaseURL(s.URL) }

// record follows a script while client runs, and returns the visits it paid.
func (s *server) record(answer func(modeltest.Request) modeltest.Reply, client func() error) ([]visit, error) {
	s.follow(modeltest.New(answer))
	err := client()
	return s.follow(nil), err
}

func (s *server) follow(model *modeltest.Server) (earlier []visit) {
	s.mu.Lock()
	defer s.mu.Unlock()
	earlier, s.visits, s.model = s.visits, nil, model
	return earlier
}

func (s *server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.model == nil || r.Method != http.MethodPost {
		http.NotFound(w, r)
		return
	}
	s.buffer.Reset()
	if _, err := s.buffer.ReadFrom(io.LimitReader(r.Body, maxRequest)); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	v := visit{received: time.Now(), size: s.buffer.Len()}
	held := r.WithContext(r.Context())
	held.Body = io.NopCloser(&s.buffer)
	answer := httptest.NewRecorder()
	s.model.ServeHTTP(answer, held)
	v.answered = time.Now()
	s.visits = append(s.visits, v)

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
