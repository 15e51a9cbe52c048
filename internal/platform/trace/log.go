package trace

import (
	"context"
	"log/slog"
)

// Logger returns a logger that adds the ids of the trace and span, to each record
// whose context has them.
func Logger(log *slog.Logger) *slog.Logger { return slog.New(handler{log.Handler()}) }

type handler struct{ slog.Handler }

func (h handler) Handle(ctx context.Context, r slog.Record) error {
	if c := From(ctx); c.Valid() {
		r = r.Clone()
		r.AddAttrs(slog.String("trace_id", c.span.TraceID().String()), slog.String("span_id", c.span.SpanID().String()))
	}
	return h.Handler.Handle(ctx, r)
}

func (h handler) WithAttrs(attrs []slog.Attr) slog.Handler {
	return handler{h.Handler.WithAttrs(attrs)}
}

func (h handler) WithGroup(name string) slog.Handler { return handler{h.Handler.WithGroup(name)} }
