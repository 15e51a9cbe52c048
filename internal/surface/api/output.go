package api

import (
	"bytes"
	"encoding/json"
	"log/slog"
	"net/http"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"reeve/internal/op"
)

const (
	mediaJSON = "application/json"
	// A client that takes longer than writeTimeout over writeChunk bytes is dropped.
	writeTimeout, writeChunk = 30 * time.Second, 64 << 10
)

// A response gives each write a deadline, and keeps what the log needs.
type response struct {
	http.ResponseWriter
	control *http.ResponseController
	status  int
	caller  string
	// broken is set once the client has stopped taking the answer.
	broken bool
}

func newResponse(w http.ResponseWriter) *response {
	h := w.Header()
	h.Set("X-Content-Type-Options", "nosniff")
	h.Set("Content-Security-Policy", "default-src 'none'; frame-ancestors 'none'")
	h.Set("Cross-Origin-Resource-Policy", "same-origin")
	h.Set("Referrer-Policy", "same-origin")
	h.Set("Cache-Control", "no-store")
	return &response{ResponseWriter: w, control: http.NewResponseController(w)}
}

func (r *response) Unwrap() http.ResponseWriter { return r.ResponseWriter }

func (r *response) WriteHeader(status int) {
	r.status = status
	r.ResponseWriter.WriteHeader(status)
}

func (r *response) Write(data []byte) (written int, err error) {
	if r.status == 0 {
		r.status = http.StatusOK
	}
	for chunk := range slices.Chunk(data, writeChunk) {
		_ = r.control.SetWriteDeadline(time.Now().Add(writeTimeout))
		n, err := r.ResponseWriter.Write(chunk)
		if written += n; err != nil {
			r.broken = true
			return written, err
		}
	}
	return written, nil
}

// log names the route and never the URL, which may hold a sign-in code. The text
// of a refusal stays out too, since it may quote what the client sent.
func (s *Server) log(r *http.Request, out *response, took time.Duration, err error) {
	level := slog.LevelInfo
	attrs := []any{"method", r.Method, "route", r.Pattern, "status", out.status, "ms", took.Milliseconds(), "caller", out.caller, "from", peer(r)}
	switch {
	case err == nil && isSafe(r):
		level = slog.LevelDebug
	case err == nil, out.broken, r.Context().Err() != nil:
	default:
		p := problemOf(err)
		attrs = append(attrs, "code", p.Code)
		if p.Status >= http.StatusInternalServerError && !s.draining.Load() || p.Code == codeInternal {
			level, attrs = slog.LevelError, append(attrs, "error", err)
		}
	}
	s.node.Log.Log(r.Context(), level, "request", attrs...)
}

// encode appends value's JSON and a newline. It leaves an event's data as it was hashed.
func encode(b *bytes.Buffer, value any) error {
	encoder := json.NewEncoder(b)
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}

func writeJSON(w http.ResponseWriter, status int, mediaType string, value any) error {
	var b bytes.Buffer
	if err := encode(&b, value); err != nil {
		return err
	}
	w.Header().Set("Content-Type", mediaType)
	w.Header().Set("Content-Length", strconv.Itoa(b.Len()))
	w.WriteHeader(status)
	_, err := w.Write(b.Bytes())
	return err
}

// writeDocument sends what an agent may have written, so no browser may run it.
func writeDocument(w http.ResponseWriter, d op.Document) error {
	w.Header().Set("Content-Type", d.MediaType)
	w.Header().Set("Content-Disposition", "attachment")
	w.Header().Add("Content-Security-Policy", "sandbox")
	return d.Write(w)
}

// WithoutNulls returns a copy of value in which no list or map is nil.
func WithoutNulls(value any) any { return filled(reflect.ValueOf(value)).Interface() }

func filled(original reflect.Value) reflect.Value {
	v := reflect.New(original.Type()).Elem()
	v.Set(original)
	fill(v)
	return v
}

// fill copies before it descends, since what v refers to may be shared.
func fill(v reflect.Value) {
	switch t := v.Type(); {
	case t.Kind() == reflect.Struct:
		for i := range t.NumField() {
			f := t.Field(i)
			tag := f.Tag.Get("json")
			omitted := tag == "-" || strings.Contains(tag, ",omit") && v.Field(i).IsZero()
			if (f.IsExported() || f.Anonymous) && !omitted {
				fill(v.Field(i))
			}
		}
	case !v.CanSet(), t == reflect.TypeFor[json.RawMessage]():
	case t.Kind() == reflect.Slice:
		v.Set(reflect.AppendSlice(reflect.MakeSlice(t, 0, v.Len()), v))
		for i := range v.Len() {
			fill(v.Index(i))
		}
	case t.Kind() == reflect.Map:
		entries := reflect.MakeMapWithSize(t, v.Len())
		for key, value := range v.Seq2() {
			entries.SetMapIndex(key, filled(value))
		}
		v.Set(entries)
	case t.Kind() == reflect.Pointer && !v.IsNil():
		v.Set(filled(v.Elem()).Addr())
	case t.Kind() == reflect.Interface && !v.IsNil():
		v.Set(filled(v.Elem()))
	}
}
