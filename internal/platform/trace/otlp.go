package trace

import (
	"encoding/json"
	"strconv"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	sdk "go.opentelemetry.io/otel/sdk/trace"
	otel "go.opentelemetry.io/otel/trace"
)

// This is the part of OTLP's JSON encoding that a Span needs, since the official
// exporter's protobuf and gRPC slow down every start. Ids are in hex, 64-bit
// numbers are strings, and enumerations are numbers.

// statusError is OTLP's number, which is not that of codes.Error.
const statusError = 2

type object = map[string]any

// encode makes an ExportTraceServiceRequest of one or more spans.
func encode(spans []sdk.ReadOnlySpan) ([]byte, error) {
	encoded := make([]object, len(spans))
	for i, s := range spans {
		encoded[i] = encodeSpan(s)
	}
	return json.Marshal(object{"resourceSpans": []object{{
		"resource":   object{"attributes": encodeAttributes(spans[0].Resource().Attributes())},
		"scopeSpans": []object{{"scope": object{"name": spans[0].InstrumentationScope().Name}, "spans": encoded}},
	}}})
}

func encodeSpan(s sdk.ReadOnlySpan) object {
	span := encodeIDs(s.SpanContext())
	span["name"], span["kind"], span["attributes"] = s.Name(), int(s.SpanKind()), encodeAttributes(s.Attributes())
	span["startTimeUnixNano"] = strconv.FormatInt(s.StartTime().UnixNano(), 10)
	span["endTimeUnixNano"] = strconv.FormatInt(s.EndTime().UnixNano(), 10)
	if s.Parent().IsValid() {
		span["parentSpanId"] = s.Parent().SpanID().String()
	}
	if s.Status().Code == codes.Error {
		span["status"] = object{"code": statusError}
	}
	links := []object{}
	for _, link := range s.Links() {
		links = append(links, encodeIDs(link.SpanContext))
	}
	span["links"] = links
	return span
}

func encodeIDs(c otel.SpanContext) object {
	return object{"traceId": c.TraceID().String(), "spanId": c.SpanID().String()}
}

func encodeAttributes(attributes []attribute.KeyValue) []object {
	encoded := make([]object, len(attributes))
	for i, a := range attributes {
		value := object{"stringValue": a.Value.AsString()}
		if a.Value.Type() == attribute.INT64 {
			value = object{"intValue": strconv.FormatInt(a.Value.AsInt64(), 10)}
		}
		encoded[i] = object{"key": a.Key, "value": value}
	}
	return encoded
}
