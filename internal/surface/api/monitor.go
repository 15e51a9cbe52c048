package api

import (
	"cmp"
	"net/http"
	"strconv"
	"strings"
	"time"

	"reeve/internal/guard/access"
	"reeve/internal/platform/hint"
	"reeve/internal/platform/metrics"
	"reeve/internal/platform/trace"
)

// A Monitor counts, times and traces the requests of a server.
type Monitor struct {
	exporter          *trace.Exporter
	requests, latency *metrics.Family
}

// NewMonitor returns a monitor whose spans go to an exporter, which may be nil.
func NewMonitor(exporter *trace.Exporter) *Monitor {
	seconds := []float64{0.001, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10}
	return &Monitor{
		exporter: exporter,
		requests: metrics.Counter("reeve_http_requests_total", "Requests that have been answered.", "route", "status"),
		latency:  metrics.Histogram("reeve_http_request_duration_seconds", "How long requests took, streams apart.", seconds, "route"),
	}
}

// Wrap is a Middleware.
func (m *Monitor) Wrap(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		ctx := trace.With(trace.WithExporter(r.Context(), m.exporter), trace.Extract(r.Header))
		ctx, span := trace.Start(ctx, trace.Server, "")
		trace.Inject(ctx, w.Header())
		r = r.WithContext(ctx)
		out, began := &statusWriter{ResponseWriter: w}, time.Now()
		// An answer that is cut short ends in a panic.
		defer func() {
			status := cmp.Or(out.status, http.StatusOK)
			m.count(r, status, w.Header().Get("Content-Type") == MediaStream, time.Since(began))
			endRequestSpan(span, r, status)
		}()
		next.ServeHTTP(out, r)
	})
}

func (m *Monitor) count(r *http.Request, status int, stream bool, took time.Duration) {
	route := r.Pattern
	if route == "" || route == anyRoute {
		route = metrics.Other
	}
	m.requests.Add(1, route, strconv.Itoa(status))
	if !stream {
		m.latency.Add(took.Seconds(), route)
	}
}

// endRequestSpan names the route and never the URL, which may hold a sign-in code.
func endRequestSpan(span *trace.Span, r *http.Request, status int) {
	method := "_OTHER"
	switch r.Method {
	case http.MethodGet, http.MethodHead, http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete, http.MethodOptions:
		method = r.Method
	}
	_, route, _ := strings.Cut(r.Pattern, " ")
	span.Rename(strings.TrimSpace(strings.Replace(method, "_OTHER", "HTTP", 1) + " " + route))
	span.String("http.request.method", method)
	span.String("http.route", route)
	span.Int("http.response.status_code", status)
	if status >= http.StatusInternalServerError {
		span.Fail(strconv.Itoa(status))
	}
	span.End()
}

// Offer adds GET /metrics to a server: its own figures, and what more writes.
func (m *Monitor) Offer(s *Server, more func(*http.Request, *metrics.Page) error) {
	s.Guarded("GET /metrics", access.Read, func(w http.ResponseWriter, r *http.Request) error {
		if NodeOf(r.Context()) != s.node {
			return hint.With(hint.Forbidden.Refusef("the metrics are for the server's operator"), "For a tenant's own figures, see: reeve usage")
		}
		var page metrics.Page
		if err := more(r, &page); err != nil {
			return err
		}
		page.Families(m.requests, m.latency)
		page.Gauge("reeve_http_streams_open", "Event streams that are open.", float64(s.streams.open()))
		w.Header().Set("Content-Type", metrics.MediaType)
		_, err := page.WriteTo(w)
		return err
	})
}

func (s *streams) open() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.count
}

type statusWriter struct {
	http.ResponseWriter
	status int
}

func (w *statusWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }

func (w *statusWriter) WriteHeader(status int) {
	w.status = status
	w.ResponseWriter.WriteHeader(status)
}
