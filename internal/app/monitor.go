package app

import (
	"context"
	"log/slog"
	"net/http"
	"os"
	"runtime"
	"time"

	"reeve/internal/op"
	"reeve/internal/platform/config"
	"reeve/internal/platform/metrics"
	"reeve/internal/platform/trace"
	"reeve/internal/surface/api"
	"reeve/internal/work/monitor"
)

// traceCommand puts a command in the trace of whoever started it. The function that
// it returns sends the command's last spans.
func traceCommand(ctx context.Context) (context.Context, func()) {
	exporter := trace.NewExporter(os.Getenv, "", slog.New(slog.NewTextHandler(os.Stderr, nil)))
	return trace.With(trace.WithExporter(ctx, exporter), trace.Parse(os.Getenv("TRACEPARENT"))), exporter.Close
}

// traceServer is traceCommand for a server, whose work is no part of the trace of
// whoever started it.
func traceServer(ctx context.Context, node *op.Node, version string) (context.Context, *trace.Exporter) {
	node.Log = trace.Logger(node.Log)
	exporter := trace.NewExporter(os.Getenv, version, node.Log)
	return trace.With(trace.WithExporter(ctx, exporter), trace.Context{}), exporter
}

// monitoredAPI returns the API, or a worker's probes, with its requests watched and with GET /metrics.
func monitoredAPI(ctx context.Context, node *op.Node, options api.Options, exporter *trace.Exporter) (*api.Server, error) {
	requests, started := api.NewMonitor(exporter), time.Now()
	options.Middleware = append(options.Middleware, requests.Wrap)
	own := func(p *metrics.Page) {
		running, waiting := node.Turns()
		p.Gauge("reeve_build_info", "The versions of Reeve and Go.", 1, "version", options.Version, "goversion", runtime.Version())
		p.Gauge("reeve_turns_running", "Turns that this node runs.", float64(running))
		p.Gauge("reeve_turns_waiting", "Turns that stand in line for a place.", float64(waiting))
		p.Total("reeve_trace_export_failures_total", "Requests to the collector that failed.", float64(exporter.Failures()))
		p.Process(started)
	}
	// The ledgers are the whole cluster's, so each worker would only count the same work again.
	if !node.Role.Serves {
		probes := api.NewProbes(node, options)
		requests.Offer(probes, func(_ *http.Request, p *metrics.Page) error {
			own(p)
			return nil
		})
		return probes, nil
	}
	work, err := monitor.New(ctx, node.Store)
	if err != nil {
		return nil, err
	}
	server := api.New(node, op.All(), options)
	requests.Offer(server, func(r *http.Request, p *metrics.Page) error {
		own(p)
		// Without settings, fewer models have labels of their own.
		settings, _ := node.Settings("", func(config.Offer) bool { return false })
		return work.Report(r.Context(), settings, p)
	})
	return server, nil
}
