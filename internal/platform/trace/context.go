// Package trace carries W3C trace context, and sends spans to an OpenTelemetry
// collector. Tracing never holds work up and never fails it. With no collector a
// caller's context is passed on as it came, and with neither nothing is added.
package trace

import (
	"context"
	"net/http"

	"go.opentelemetry.io/otel/propagation"
	otel "go.opentelemetry.io/otel/trace"
)

// Header is the name of the HTTP header that carries a Context.
const Header = "traceparent"

// A Context is a place in a trace. The zero Context is none.
type Context struct{ span otel.SpanContext }

// Parse reads a traceparent. One that is malformed gives the zero Context.
func Parse(traceparent string) Context {
	return From(propagation.TraceContext{}.Extract(context.Background(), propagation.MapCarrier{Header: traceparent}))
}

// Valid reports whether c is a place in a trace.
func (c Context) Valid() bool { return c.span.IsValid() }

// String returns c as a traceparent, or "" if it is none.
func (c Context) String() string {
	headers := propagation.MapCarrier{}
	propagation.TraceContext{}.Inject(With(context.Background(), c), headers)
	return headers[Header]
}

// With makes c the parent of spans that start under the context it returns.
func With(ctx context.Context, c Context) context.Context {
	return otel.ContextWithSpanContext(ctx, c.span)
}

// From returns the place that ctx is at.
func From(ctx context.Context) Context { return Context{otel.SpanContextFromContext(ctx)} }

// Extract returns the place that headers name. Two of them name none.
func Extract(h http.Header) Context {
	if values := h.Values(Header); len(values) == 1 {
		return Parse(values[0])
	}
	return Context{}
}

// Inject has headers name the place that ctx is at, if it is at one.
func Inject(ctx context.Context, h http.Header) {
	if c := From(ctx); c.Valid() {
		h.Set(Header, c.String())
	}
}
