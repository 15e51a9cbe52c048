package trace_test

import (
	"bytes"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"reeve/internal/platform/trace"
)

// export makes spans under these variables, closes the exporter, and returns its log.
func export(t *testing.T, spans int, env map[string]string) string {
	var log bytes.Buffer
	e := trace.NewExporter(func(name string) string { return env[name] }, "", slog.New(slog.NewTextHandler(&log, nil)))
	for range spans {
		_, span := trace.Start(trace.WithExporter(t.Context(), e), trace.Internal, "work")
		span.End()
	}
	e.Close()
	return log.String()
}

func TestACollectorThatHangsHoldsUpNeitherWorkNorExit(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		<-r.Context().Done()
	}))
	defer server.Close()
	if log := export(t, 20_000, map[string]string{"OTEL_EXPORTER_OTLP_ENDPOINT": server.URL}); strings.Count(log, "traces can't be sent") != 1 {
		t.Error(log)
	}
}

func TestTheVariablesSayWhereSpansGo(t *testing.T) {
	const all, own = "OTEL_EXPORTER_OTLP_", "OTEL_EXPORTER_OTLP_TRACES_"
	var got string
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if got += r.URL.Path + " " + r.Header.Get("Key"); r.URL.Path == "/moved" {
			http.Redirect(w, r, "/elsewhere", http.StatusTemporaryRedirect)
		}
	}))
	defer server.Close()
	for _, test := range []struct {
		env       map[string]string
		want, log string
	}{
		{map[string]string{all + "ENDPOINT": server.URL + "/base/", all + "HEADERS": "junk, key = a+b=%2C"}, "/base/v1/traces a+b=,", ""},
		{map[string]string{all + "ENDPOINT": server.URL, own + "ENDPOINT": server.URL + "/own", all + "HEADERS": "key=a", own + "HEADERS": "key=b"}, "/own b", ""},
		{map[string]string{own + "ENDPOINT": server.URL + "/moved", all + "HEADERS": "key=a"}, "/moved a", "307"},
		{map[string]string{all + "ENDPOINT": server.URL, "OTEL_TRACES_EXPORTER": "none"}, "", ""},
		{map[string]string{all + "ENDPOINT": server.URL, all + "PROTOCOL": "grpc"}, "", "only HTTP"},
		{map[string]string{all + "ENDPOINT": strings.TrimPrefix(server.URL, "http://")}, "", "not a URL"},
	} {
		got = ""
		if log := export(t, 1, test.env); got != test.want || !strings.Contains(log, test.log) || test.log == "" && log != "" {
			t.Errorf("%v: the collector got %q, and the log is %q", test.env, got, log)
		}
	}
}

func TestACollectorsAnswerIsHeeded(t *testing.T) {
	for _, c := range []struct {
		status           int
		after, body, log string
		spans, requests  int
	}{
		{200, "", `{"partialSuccess":{}}`, "", 1, 1},
		{200, "", `{"partialSuccess":{"rejectedSpans":"1"}}`, "rejected 1", 1, 1},
		{200, "", `{"partialSuccess":{"rejectedSpans":1}}`, "rejected 1", 1, 1},
		{500, "", "", "500", 1, 1},
		{503, "", "", "503", 1, 2},
		{429, "600", "", "429", 1500, 1},
	} {
		requests := 0
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			requests++
			_, _ = io.Copy(io.Discard, r.Body)
			w.Header().Set("Retry-After", c.after)
			w.WriteHeader(c.status)
			_, _ = io.WriteString(w, c.body)
		}))
		log := export(t, c.spans, map[string]string{"OTEL_EXPORTER_OTLP_ENDPOINT": server.URL})
		if server.Close(); requests != c.requests || !strings.Contains(log, c.log) || c.log == "" && log != "" {
			t.Errorf("%+v: after %d requests the log is %q", c, requests, log)
		}
	}
}
