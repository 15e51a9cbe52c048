package app_test

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"reeve/internal/agent/session"
	"reeve/internal/op"
	"reeve/internal/platform/model"
	"reeve/internal/platform/model/modeltest"
)

const (
	traceID, parentID = "4bf92f3577b34da6a3ce929d0e0e4736", "00f067aa0ba902b7"
	traceparent       = "00-" + traceID + "-" + parentID + "-01"
)

// A collector takes OTLP, unless it is down.
type collector struct {
	down     atomic.Bool
	answered chan struct{}

	mu     sync.Mutex
	raw    string
	header http.Header
	spans  []span
}

type span struct {
	TraceID, SpanID, ParentSpanID, Name string
	Status                              struct{ Code int }
	Links                               []struct{ TraceID string }
}

// collect has the world's processes send their spans to a new collector.
func (w *world) collect(env ...string) *collector {
	c := &collector{answered: make(chan struct{}, 1000)}
	server := httptest.NewServer(http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
		defer func() { c.answered <- struct{}{} }()
		if c.down.Load() {
			out.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		body, _ := io.ReadAll(r.Body)
		var export struct {
			ResourceSpans []struct{ ScopeSpans []struct{ Spans []span } }
		}
		if err := json.Unmarshal(body, &export); err != nil || r.URL.Path != "/v1/traces" {
			w.Errorf("the collector got %s: %v", r.URL, err)
			return
		}
		c.mu.Lock()
		defer c.mu.Unlock()
		c.raw, c.header, c.spans = c.raw+string(body), r.Header, append(c.spans, export.ResourceSpans[0].ScopeSpans[0].Spans...)
	}))
	w.Cleanup(server.Close)
	w.env = append(append(w.env, "OTEL_EXPORTER_OTLP_ENDPOINT="+server.URL), env...)
	return c
}

func (c *collector) all() []span {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.spans)
}

// tree lists the spans under one, as paths, with a ! after those that failed.
func (c *collector) tree(parent, above string) (paths []string) {
	for _, s := range c.all() {
		if s.ParentSpanID == parent && s.TraceID == traceID {
			paths = append(paths, above+s.Name+strings.Repeat("!", s.Status.Code/2))
			paths = append(paths, c.tree(s.SpanID, above+s.Name+" > ")...)
		}
	}
	return paths
}

func (c *collector) named(name string) []span {
	return slices.DeleteFunc(c.all(), func(s span) bool { return s.Name != name })
}

func (w *world) lacks(what, got string, unwanted ...string) {
	w.Helper()
	for _, word := range unwanted {
		if strings.Contains(got, word) {
			w.Errorf("%s holds %q:\n%s", what, word, got)
		}
	}
}

func TestMetricsCountWorkAndHoldNobodysWords(t *testing.T) {
	w, fake := puppetWorld(t)
	s := w.serve()
	scrape := func() string { return s.expect(200, "GET /metrics", nil).body }
	c := s.chat(object{"verify": []string{"test -e made"}})
	c.send(op.StartedNow, "go")
	(<-fake).with(modeltest.Reply{Status: 503, RetryAfter: "0"})
	reply := calls(call("Shell", "command", "touch made"), call("private_tool"))
	reply.Usage = model.Usage{InputTokens: 400_000, OutputTokens: 50_000}
	(<-fake).with(reply)
	last := <-fake
	queued := c.send(op.QueuedUp, "later")
	w.contains("a scrape in mid-turn", scrape(), "reeve_turns_running 1\n", "reeve_messages_queued 1\n", "reeve_http_streams_open 1\n")
	s.expect(200, "DELETE "+c.path+"/messages/"+queued.ID, nil)
	last.with(modeltest.Reply{Text: "ok", Usage: model.Usage{InputTokens: 40_000, OutputTokens: 10_000}})
	c.ends(session.Verified)
	// The events that a fork copies have been counted already.
	request[object](s, "POST "+c.path+"/fork", object{})

	asking := s.chat(object{"mode": "ask", "model": "compat/private-model"})
	asking.send(op.StartedNow, "go")
	(<-fake).with(bash("touch other"))
	asking.await("ask.opened")
	s.expect(404, "GET /private/path", nil)
	s.expect(404, "GET /v1/sessions/private", nil)
	s.expect(405, "PRIVATE /v1/sessions", nil)
	s.refused(401, "GET /metrics", nil, "Authorization", "")
	s.refused(403, "GET /metrics", nil, "Reeve-Scopes", "run approve")
	got := scrape()
	w.contains("the metrics", got,
		`reeve_runs_total{outcome="verified"} 1`+"\n", `reeve_checks_total{result="passed"} 1`+"\n", "reeve_asks_open 1\n", "reeve_messages_queued 0\n",
		`reeve_model_calls_total{provider="compat",model="fake"} 3`+"\n", `reeve_model_calls_total{provider="compat",model="other"} 1`+"\n",
		`reeve_model_errors_total{provider="compat",model="fake"} 1`+"\n", `reeve_model_cost_usd_total{provider="compat",model="fake"} 0.5`+"\n",
		`reeve_model_tokens_total{provider="compat",model="fake",type="input"} 440000`+"\n",
		`reeve_model_call_duration_seconds_count{provider="compat",model="fake"} 3`+"\n",
		`reeve_tool_calls_total{tool="bash",status="ok"} 1`+"\n", `reeve_tool_calls_total{tool="other",status="not_run"} 1`+"\n",
		`reeve_tool_duration_seconds_bucket{tool="bash",le="+Inf"} 1`+"\n",
		`reeve_http_requests_total{route="POST /v1/sessions/{id}/messages",status="202"}`, `reeve_http_request_duration_seconds_count{route="POST /v1/sessions"} 2`,
		"reeve_build_info{version=", "go_goroutines ", "process_cpu_seconds_total ")
	w.lacks("the metrics", strings.ToLower(got), "private", c.id)

	s.restart()
	w.lacks("a new server's metrics", scrape(), "reeve_runs_total{")
}

func TestMetricsCountEachTenantsWorkUnderItsName(t *testing.T) {
	w := teamWorld(t, obedient)
	s := w.serve()
	old := s.team("old")
	old.runs("Before the start")
	s.restart()
	acme := s.team("acme")
	old.runs("Hello")
	acme.expect(200, "POST /v1/settings/set", object{"key": "model", "value": "compat/private-model"})
	acme.runs("RUN: true")
	c := s.chat(object{})
	c.send(op.StartedNow, "go")
	c.ends(session.Completed)
	s.expect(200, "PATCH /v1/tenants/old", object{"suspended": true})

	acme.refused(403, "GET /metrics", nil)
	got := s.expect(200, "GET /metrics", nil).body
	w.contains("the metrics", got, "# TYPE reeve_runs_total counter\n"+`reeve_runs_total{outcome="completed"} 1`+"\n"+
		`reeve_runs_total{outcome="completed",tenant="acme"} 1`+"\n"+`reeve_runs_total{outcome="completed",tenant="old"} 1`+"\n",
		"reeve_asks_open 0\n"+`reeve_asks_open{tenant="acme"} 0`+"\n", `reeve_model_calls_total{provider="compat",model="other",tenant="acme"} 2`+"\n",
		`reeve_tool_duration_seconds_bucket{tool="bash",tenant="acme",le="+Inf"} 1`+"\n")
	w.lacks("the metrics", got, "private")
}

func TestAWorkerAnswersProbesAndItsOwnMetricsAndNothingElse(t *testing.T) {
	w, fake := puppetWorld(t)
	s, worker := w.serve("--no-turns"), w.node("worker")
	worker.expect(200, "GET /healthz", nil, "Authorization", "")
	worker.expect(200, "GET /readyz", nil, "Authorization", "")
	worker.refused(401, "GET /metrics", nil, "Authorization", "")
	for _, route := range []string{"GET /", "GET /v1/tasks", "POST /v1/runs", "POST /mcp", "GET /signin", "POST /webhooks/automations/x"} {
		w.contains(route, worker.refused(404, route, nil).Detail, "a worker")
	}
	c := s.chat(object{})
	s.expect(202, "POST "+c.path+"/messages", object{"text": "go"})
	asked := <-fake
	got := worker.expect(200, "GET /metrics", nil).body
	w.contains("the worker's metrics", got, "reeve_turns_running 1\n", "process_cpu_seconds_total ")
	w.lacks("the worker's metrics", got, "reeve_asks_open", "reeve_runs_total")

	// While it drains it is alive, and not ready.
	worker.signal(syscall.SIGTERM)
	for ready := 200; ready == 200; {
		answer, err := worker.try("GET /readyz", nil)
		w.must(err)
		ready = answer.status
	}
	worker.expect(503, "GET /readyz", nil)
	worker.expect(200, "GET /healthz", nil)
	asked.with(say("Done."))
	if c.ends(session.Completed); worker.wait() != 0 {
		t.Errorf("the worker ended with %v", worker.cmd.ProcessState)
	}
	w.fails("reeve worker --listen 7878", "not an address")
}

func TestAMessagesTraceReachesEveryPartOfItsRun(t *testing.T) {
	w := newWorld(t, modeltest.Steps(calls(call("Shell", "command", "echo private > made; env > env.txt; false")), say("private answer")))
	col := w.collect("OTEL_SERVICE_NAME=night-shift", "OTEL_EXPORTER_OTLP_HEADERS=x-team=open%20sesame", "OTEL_BSP_SCHEDULE_DELAY=3600000")
	s := w.serve()
	c := s.chat(object{"verify": []string{"grep private made"}})
	answer := s.expect(202, "POST "+c.path+"/messages", object{"text": "private words"}, "traceparent", traceparent)
	c.ends(session.Verified)
	s.stop()

	const request = "POST /v1/sessions/{id}/messages"
	const run, turn = request + " > run", request + " > run > turn"
	want := []string{request, run, run + " > check", turn, turn + " > chat fake", turn + " > execute_tool bash!", turn + " > chat fake", run + " > check"}
	if got := col.tree(parentID, ""); !slices.Equal(got, want) {
		t.Fatalf("the trace is\n%s", strings.Join(got, "\n"))
	}
	w.contains("the response", answer.header.Get("traceparent"), traceID+"-"+col.named(request)[0].SpanID+"-01")
	w.contains("the model's request", w.lastAsked().Header.Get("traceparent"), traceID+"-"+col.named("chat fake")[1].SpanID+"-01")
	w.contains("the spans", col.raw, "night-shift", "gen_ai.usage.output_tokens", c.id)
	w.lacks("the spans", col.raw, "private", s.token, w.dir)
	w.contains("the collector's header", col.header.Get("X-Team"), "open sesame")
	w.contains("a command's environment", w.read("env.txt"), "PATH=")
	w.lacks("a command's environment", w.read("env.txt"), "sesame")
	if n := strings.Count(s.log(), `"trace_id":"`+traceID); n != 2 {
		t.Errorf("%d lines of the log name the trace, want the request's and the run's:\n%s", n, s.log())
	}
}

func TestTracesOutliveAKillInTheInboxAndInATurn(t *testing.T) {
	const second, third = "11111111111111111111111111111111", "22222222222222222222222222222222"
	w, fake := puppetWorld(t)
	col := w.collect()
	s := w.serve()
	c := s.chat(nil)
	send := func(trace string) {
		s.expect(202, "POST "+c.path+"/messages", object{"text": "go"}, "traceparent", "00-"+trace+"-"+parentID+"-01")
	}
	send(traceID)
	<-fake
	s.restart()
	w.contains("the resumed call", (<-fake).Header.Get("traceparent"), traceID)
	send(second)
	send(third)
	s.restart()
	c.rejoin()
	w.contains("the next call", (<-fake).with(say("ok")).Header.Get("traceparent"), second)
	c.ends(session.Completed)
	s.stop()
	if runs := col.named("run"); len(runs) != 1 || runs[0].TraceID != second || len(runs[0].Links) != 1 || runs[0].Links[0].TraceID != third {
		t.Errorf("the runs are %+v", runs)
	}
}

func TestWithNoCollectorATraceIsOnlyPassedOn(t *testing.T) {
	w := newWorld(t, func(modeltest.Request) modeltest.Reply { return say("ok") })
	col := w.collect("OTEL_SDK_DISABLED=true")
	w.env = append(w.env, "TRACEPARENT=00-33333333333333333333333333333333-"+parentID+"-01")
	s := w.serve()
	c := s.chat(nil)
	for _, test := range [][2]string{
		{traceparent, traceparent}, {"", ""}, {"nonsense", ""}, {strings.ToUpper(traceparent), ""}, {"00-" + strings.Repeat("0", 32) + "-" + parentID + "-01", ""},
	} {
		answer := s.expect(202, "POST "+c.path+"/messages", object{"text": "go"}, "traceparent", test[0])
		c.ends(session.Completed)
		if back, on := answer.header.Get("traceparent"), w.lastAsked().Header.Get("traceparent"); back != test[1] || on != test[1] {
			t.Errorf("for %q the response has %q and the model got %q", test[0], back, on)
		}
	}
	client := s.remote()
	client.env = append(client.env, "TRACEPARENT="+traceparent)
	query[op.Sent](client, "message", "send", c.id, "go")
	c.ends(session.Completed)
	w.contains("a command's trace", w.lastAsked().Header.Get("traceparent"), traceparent)
	if s.stop(); len(col.all()) > 0 {
		t.Errorf("spans were sent: %+v", col.all())
	}
}

func TestACommandLineRunIsTracedIfItsParentIsSampled(t *testing.T) {
	w := newWorld(t, modeltest.Steps(say("ok")))
	col := w.collect("TRACEPARENT=00-" + traceID + "-" + parentID + "-00")
	w.run(0, "go")
	if got := w.lastAsked().Header.Get("traceparent"); len(col.all()) > 0 || !strings.Contains(got, traceID) || !strings.HasSuffix(got, "-00") {
		t.Errorf("the model got %q, and the collector %+v", got, col.all())
	}
	w.env = append(w.env, "TRACEPARENT="+traceparent)
	w.run(0, "go")
	if got := col.tree(parentID, ""); !slices.Equal(got, []string{"run", "run > turn", "run > turn > chat fake"}) {
		t.Errorf("the trace is %q", got)
	}
}

func TestWorkGoesOnWhileTheCollectorIsDown(t *testing.T) {
	w := newWorld(t, modeltest.Steps(say("ok")))
	col := w.collect("OTEL_BSP_SCHEDULE_DELAY=1")
	col.down.Store(true)
	s := w.serve()
	s.expect(200, "GET /healthz", nil)
	<-col.answered
	c := s.chat(nil)
	c.send(op.StartedNow, "go")
	c.ends(session.Completed)
	<-col.answered
	w.lacks("the metrics", s.expect(200, "GET /metrics", nil).body, "reeve_trace_export_failures_total 0\n")
	col.down.Store(false)
	s.stop()
	if len(col.named("GET /healthz")) != 1 || len(col.named("run")) != 1 || strings.Count(s.log(), "traces can't be sent") != 1 {
		t.Errorf("the collector got %+v, and the log is\n%s", col.all(), s.log())
	}
}
