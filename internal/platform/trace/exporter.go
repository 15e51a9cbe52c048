package trace

import (
	"context"
	"errors"
	"log/slog"
	"math/rand/v2"
	"sync/atomic"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/sdk/resource"
	sdk "go.opentelemetry.io/otel/sdk/trace"
	otel "go.opentelemetry.io/otel/trace"
)

const (
	firstBackoff = time.Second
	// closeTimeout is how long a process that is ending waits for its collector.
	closeTimeout = 2 * time.Second
	// longestQuiet bounds the wait that a collector may ask for.
	longestQuiet = time.Hour
)

// An Exporter sends spans in batches, from a queue that drops what it has no room
// for. A nil Exporter stands for traces being off.
type Exporter struct {
	provider *sdk.TracerProvider
	tracer   otel.Tracer
	courier  *courier
}

// NewExporter returns the exporter that the OTEL_ variables ask for, or nil.
func NewExporter(getenv func(string) string, version string, log *slog.Logger) *Exporter {
	to, on := findCollector(getenv)
	if !on {
		return nil
	}
	service := []attribute.KeyValue{attribute.String("service.name", "reeve")}
	if version != "" {
		service = append(service, attribute.String("service.version", version))
	}
	// The provider reports an attribute that can't be read, and the rest still count.
	about, _ := resource.New(context.Background(), resource.WithAttributes(service...), resource.WithFromEnv())
	c := &courier{to: to, log: log, closing: make(chan struct{})}
	c.patience, c.giveUp = context.WithCancel(context.Background())
	provider := sdk.NewTracerProvider(sdk.WithBatcher(c), sdk.WithResource(about))
	return &Exporter{provider, provider.Tracer("reeve"), c}
}

// Failures counts the requests to the collector that have failed.
func (e *Exporter) Failures() int64 {
	if e == nil {
		return 0
	}
	return e.courier.failures.Load()
}

// Close gives the spans that wait one last try.
func (e *Exporter) Close() {
	if e == nil {
		return
	}
	close(e.courier.closing)
	defer time.AfterFunc(closeTimeout, e.courier.giveUp).Stop()
	_ = e.provider.Shutdown(context.Background())
}

// A courier is the SDK's SpanExporter, which is given one batch at a time.
type courier struct {
	to  collector
	log *slog.Logger

	closing chan struct{}
	// patience ends when Close has waited long enough.
	patience context.Context
	giveUp   context.CancelFunc

	failures atomic.Int64
	// failing has an outage logged once.
	failing bool
	// quietUntil is when the collector wants to hear again. Spans whose time is up before then are dropped.
	quietUntil time.Time
}

// ExportSpans tries a batch until it is taken or refused, or its time is up. It
// logs a failure itself, as the SDK would print each one.
func (c *courier) ExportSpans(ctx context.Context, spans []sdk.ReadOnlySpan) error {
	body, err := encode(spans)
	if err != nil {
		return err
	}
	for wait := firstBackoff; c.try(body); wait *= 2 {
		select {
		case <-time.After(max(wait/2+rand.N(wait), time.Until(c.quietUntil))):
		case <-ctx.Done():
			return nil
		case <-c.closing:
			c.try(body)
			return nil
		}
	}
	return nil
}

func (c *courier) try(body []byte) (again bool) {
	if time.Now().Before(c.quietUntil) {
		return true
	}
	err := c.to.send(c.patience, body)
	passing, again := errors.AsType[setback](err)
	c.quietUntil = time.Now().Add(min(passing.wait, longestQuiet))
	if err != nil && !c.failing {
		c.log.Warn("traces can't be sent", "error", err, "hint", "Check the collector, and OTEL_EXPORTER_OTLP_ENDPOINT.")
	}
	if c.failing = err != nil; c.failing {
		c.failures.Add(1)
	}
	return again
}

// Shutdown implements sdk.SpanExporter.
func (c *courier) Shutdown(context.Context) error {
	c.giveUp()
	return nil
}
