//go:build e2e

package e2e

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"testing"

	"reeve/internal/platform/model/modeltest"
)

// readSpans fails on a field or a type that OTLP lacks. Protobuf's own JSON has
// ids in base64 where OTLP's has hex, so they are encoded back to be compared.
const readSpans = `
import base64, sys
from google.protobuf.json_format import Parse
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

for s in Parse(sys.argv[1], ExportTraceServiceRequest()).resource_spans[0].scope_spans[0].spans:
    assert len(bytes.fromhex(base64.b64encode(s.trace_id).decode())) == 16
    assert 0 < s.start_time_unix_nano < s.end_time_unix_nano
    numbers = {a.key: a.value.int_value for a in s.attributes}
    print(s.name, s.SpanKind.Name(s.kind), s.status.StatusCode.Name(s.status.code), numbers.get("gen_ai.usage.input_tokens", 0) > 0)
`

const readMetrics = `
import sys, urllib.request
from prometheus_client.parser import text_string_to_metric_families

request = urllib.request.Request(sys.argv[1], headers={"Authorization": "Bearer " + sys.argv[2]})
page = urllib.request.urlopen(request).read().decode()
for family in text_string_to_metric_families(page):
    assert family.type != "unknown" and family.documentation, family
    for s in family.samples:
        if s.name in ("reeve_runs_total", "reeve_model_call_duration_seconds_count"):
            print(family.type, *s.labels.values(), int(s.value))
`

func TestTheOfficialParsersReadMetricsAndSpans(t *testing.T) {
	python := need(t, "REEVE_E2E_PYTHON", "a Python that has e2e/testdata/requirements.txt installed")
	model := httptest.NewServer(modeltest.New(modeltest.Steps(modeltest.Reply{Text: "Done."})))
	defer model.Close()
	exports := make(chan string, 1)
	collector := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		exports <- string(body)
	}))
	defer collector.Close()
	u := newUser(t, fmt.Sprintf("model: compat/fake\nproviders:\n  compat: {base_url: %q}\n", model.URL+"/v1"))
	u.env = append(u.env, "REEVE_TOKEN="+apiToken, "REEVE_KEYCHAIN=off")
	url := u.serve()
	u.env = append(u.env, "OTEL_EXPORTER_OTLP_ENDPOINT="+collector.URL, "OTEL_BSP_SCHEDULE_DELAY=3600000")
	u.exits(3, os.Getenv(binaryVariable), "run", "--verify", "false", "--attempts", "1", "Say done")
	if len(exports) == 0 {
		t.Fatal("the run ended and sent no spans")
	}

	want := `check SPAN_KIND_INTERNAL STATUS_CODE_UNSET False
chat fake SPAN_KIND_CLIENT STATUS_CODE_UNSET True
turn SPAN_KIND_INTERNAL STATUS_CODE_UNSET False
check SPAN_KIND_INTERNAL STATUS_CODE_ERROR False
run SPAN_KIND_INTERNAL STATUS_CODE_ERROR False`
	if got := u.exits(0, python, "-c", readSpans, <-exports); got != want {
		t.Errorf("the spans are\n%s", got)
	}
	if got := u.exits(0, python, "-c", readMetrics, url+"/metrics", apiToken); got != "counter unverified 1\nhistogram compat fake 1" {
		t.Errorf("the metrics are\n%s", got)
	}
}
