package trace

import (
	"context"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	otel "go.opentelemetry.io/otel/trace"

	"reeve/internal/platform/text"
)

// maxValue is the length, in characters, of the longest name or attribute.
const maxValue = 200

// The kinds of span, which say how one stands to other programs.
const (
	Internal = otel.SpanKindInternal
	Server   = otel.SpanKindServer
	Client   = otel.SpanKindClient
)

// A Span times one piece of work. It takes names and numbers, and has no way to
// record an error's text. A nil Span is one that nobody collects, and its methods
// do nothing.
type Span struct{ span otel.Span }

type exporterKey struct{}

// WithExporter has spans that start under the context it returns go to e, which
// may be nil.
func WithExporter(ctx context.Context, e *Exporter) context.Context {
	return context.WithValue(ctx, exporterKey{}, e)
}

// Start begins a span under the place that ctx is at, or else a new trace.
func Start(ctx context.Context, kind otel.SpanKind, name string) (context.Context, *Span) {
	exporter, _ := ctx.Value(exporterKey{}).(*Exporter)
	if exporter == nil {
		return ctx, nil
	}
	ctx, span := exporter.tracer.Start(ctx, text.Shorten(name, maxValue), otel.WithSpanKind(kind))
	if !span.IsRecording() {
		return ctx, nil
	}
	return ctx, &Span{span}
}

// Rename is for a span whose name is known only once its work is done.
func (s *Span) Rename(name string) {
	if s != nil {
		s.span.SetName(text.Shorten(name, maxValue))
	}
}

// String adds an attribute, unless it is empty. A collector is trusted with names,
// and never with what people, models or commands have written.
func (s *Span) String(key, value string) {
	if s != nil && value != "" {
		s.span.SetAttributes(attribute.String(key, text.Shorten(value, maxValue)))
	}
}

// Int adds an attribute.
func (s *Span) Int(key string, value int) {
	if s != nil {
		s.span.SetAttributes(attribute.Int(key, value))
	}
}

// Link names a cause of the span other than its parent.
func (s *Span) Link(c Context) {
	if s != nil {
		s.span.AddLink(otel.Link{SpanContext: c.span})
	}
}

// Fail marks the span as failed. The class is a word from a short list.
func (s *Span) Fail(class string) {
	if s != nil {
		s.span.SetStatus(codes.Error, "")
		s.String("error.type", class)
	}
}

// End hands the span to its exporter.
func (s *Span) End() {
	if s != nil {
		s.span.End()
	}
}
