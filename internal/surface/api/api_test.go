package api_test

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/url"
	"reflect"
	"strings"
	"testing"
	"time"

	"reeve/internal/guard/access"
	"reeve/internal/op"
	"reeve/internal/platform/config"
	"reeve/internal/platform/hint"
	"reeve/internal/platform/store"
	"reeve/internal/surface/api"
)

// A made is an operation that a test makes up, since the server is for any.
type made[In, Out any] struct {
	route string
	do    func(In) (Out, error)
}

func offer[In, Out any](route string, do func(In) (Out, error)) op.Operation {
	return made[In, Out]{route, do}
}

func (m made[In, Out]) Describe() op.Spec {
	return op.Spec{Name: m.route, Route: m.route, Scope: access.Read}
}

func (made[In, Out]) Types() (in, out reflect.Type) {
	return reflect.TypeFor[In](), reflect.TypeFor[Out]()
}

func (m made[In, Out]) Invoke(_ context.Context, _ *op.Node, in any) (any, error) {
	return m.do(*in.(*In))
}

type none struct{}

func newServer(options api.Options, operations ...op.Operation) *api.Server {
	options.Token = "secret"
	return api.New(&op.Node{
		Log:      slog.New(slog.DiscardHandler),
		Settings: func(string, func(config.Offer) bool) (config.Settings, error) { return config.Settings{}, nil },
	}, operations, options)
}

func newRequest(route string, body io.Reader) *http.Request {
	method, path, _ := strings.Cut(route, " ")
	r := httptest.NewRequest(method, "http://localhost"+path, body)
	r.Header.Set("Authorization", "Bearer secret")
	return r
}

func send(s *api.Server, r *http.Request) *httptest.ResponseRecorder {
	w := httptest.NewRecorder()
	s.ServeHTTP(w, r)
	return w
}

func TestAnErrorKeepsItsMeaningAsAProblem(t *testing.T) {
	plain := errors.New("it failed")
	for err, status := range map[error]int{
		hint.NotFound.Refusef("x"): 404, hint.Conflict.Refusef("x"): 409, hint.Untrusted.Refusef("x"): 409,
		hint.Unauthenticated.Refusef("x"): 401, hint.Forbidden.Refusef("x"): 403, hint.TooLarge.Refusef("x"): 413,
		hint.TooMany.Refusef("x"): 429, hint.NoRoom.Mark(plain): 507, hint.Unavailable.Mark(plain): 503,
		hint.With(hint.Invalid(plain), "Use 100%% less."): 400, plain: 500,
	} {
		got := send(newServer(api.Options{}, offer("GET /x", func(none) (none, error) { return none{}, err })), newRequest("GET /x", nil))
		var p api.Problem
		if json.Unmarshal(got.Body.Bytes(), &p) != nil || got.Code != status || got.Header().Get("Content-Type") != api.MediaProblem {
			t.Errorf("%#v gave %d, want %d: %s", err, got.Code, status, got.Body)
		}
		back := p.Err()
		if back.Error() != err.Error() || hint.Of(back) != hint.Of(err) || hint.KindOf(back) != hint.KindOf(err) || hint.IsInvalid(back) != hint.IsInvalid(err) {
			t.Errorf("%#v came back as %#v", err, back)
		}
	}
}

func TestAPanicIsAProblemThatShowsNothing(t *testing.T) {
	s := newServer(api.Options{}, offer("GET /x", func(none) (none, error) { panic("private") }))
	if got := send(s, newRequest("GET /x", nil)); got.Code != 500 || strings.Contains(got.Body.String(), "private") {
		t.Errorf("%d %s", got.Code, got.Body)
	}
}

type inner struct {
	List []string `json:"list"`
}

type outer struct {
	inner
	Items   []inner          `json:"items"`
	ByName  map[string]inner `json:"by_name"`
	Empty   map[string]int   `json:"empty"`
	Pointer *inner           `json:"pointer"`
	Absent  *inner           `json:"absent"`
	Any     any              `json:"any"`
	Raw     json.RawMessage  `json:"raw"`
	Left    []string         `json:"left,omitzero"`
	When    time.Time        `json:"when,omitzero"`
}

func TestListsAreNeverNull(t *testing.T) {
	shared := outer{Items: []inner{{}}, ByName: map[string]inner{"a": {}}, Pointer: &inner{}, Any: inner{}}
	got := send(newServer(api.Options{}, offer("GET /x", func(none) (outer, error) { return shared, nil })), newRequest("GET /x", nil)).Body.String()
	want := `{"list":[],"items":[{"list":[]}],"by_name":{"a":{"list":[]}},"empty":{},"pointer":{"list":[]},"absent":null,"any":{"list":[]},"raw":null}` + "\n"
	if got != want || shared.Items[0].List != nil || shared.Pointer.List != nil {
		t.Errorf("got %s, and the original is %+v", got, shared)
	}
}

// Event has the name of a type in another package.
type Event struct {
	Theirs store.Event `json:"theirs"`
	Outer  outer       `json:"outer"`
}

func TestTheDocumentSaysWhatIsSentAndWhatIsNeeded(t *testing.T) {
	type input struct {
		ID   string `json:"id" arg:"ID"`
		Name string `json:"name" arg:"NAME"`
		Note string `json:"note"`
		op.Once
	}
	s := newServer(api.Options{}, offer("POST /x/{id}", func(input) (Event, error) { return Event{}, nil }))
	document := send(s, newRequest("GET /v1/openapi.json", nil)).Body.String()
	for _, want := range []string{
		`"openapi":"3.1.0"`, `"theirs":{"$ref":"#/components/schemas/StoreEvent"}`, `"required":["name"]`, `"in":"header","name":"Idempotency-Key"`,
		`"absent":{"anyOf":[{"$ref":"#/components/schemas/Inner"},{"type":"null"}]}`, `"raw":{}`, `"list":{"items":{"type":"string"},"type":"array"}`,
		`"required":["items","by_name","empty","pointer","absent","any","raw","list"]`,
	} {
		if !strings.Contains(document, want) {
			t.Errorf("the document lacks %s:\n%s", want, document)
		}
	}
}

func TestNoBrowserRunsADocument(t *testing.T) {
	s := newServer(api.Options{}, offer("GET /x", func(none) (op.Document, error) {
		return op.Document{MediaType: "text/html", Write: func(w io.Writer) error {
			_, err := io.WriteString(w, "<script>")
			return err
		}}, nil
	}))
	h := send(s, newRequest("GET /x", nil)).Header()
	if h.Get("Content-Type") != "text/html" || h.Get("X-Content-Type-Options") != "nosniff" || h.Get("Content-Disposition") != "attachment" ||
		!strings.Contains(strings.Join(h.Values("Content-Security-Policy"), ";"), "sandbox") {
		t.Errorf("the headers are %v", h)
	}
}

type endless struct{}

func (endless) Read(p []byte) (int, error) { return len(p), nil }

type upload struct {
	Content io.Reader `json:"content"`
}

func drain(in upload) (int64, error) { return io.Copy(io.Discard, in.Content) }

func TestBodiesAreBounded(t *testing.T) {
	s := newServer(api.Options{}, offer("POST /raw", drain), offer("POST /json", func(none) (none, error) { return none{}, nil }))
	declared := newRequest("POST /raw", nil)
	declared.ContentLength = store.MaxBlob + 1
	for r, status := range map[*http.Request]int{
		newRequest("POST /raw", io.LimitReader(endless{}, store.MaxBlob)): 200,
		newRequest("POST /raw", endless{}):                                413,
		newRequest("POST /json", endless{}):                               413,
		declared:                                                          413,
	} {
		if got := send(s, r); got.Code != status {
			t.Errorf("%s: %d, want %d: %s", r.URL, got.Code, status, got.Body)
		}
	}
}

func TestMiddlewareLearnsTheRoute(t *testing.T) {
	var routes []string
	s := newServer(api.Options{Middleware: []func(http.Handler) http.Handler{func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			next.ServeHTTP(w, r)
			routes = append(routes, r.Pattern)
		})
	}}})
	stranger := newRequest("GET /v1/openapi.json", nil)
	stranger.Header.Del("Authorization")
	if a, b := send(s, newRequest("GET /v1/openapi.json", nil)).Code, send(s, stranger).Code; a != 200 || b != 401 || routes[0] != "GET /v1/openapi.json" {
		t.Errorf("statuses %d and %d, routes %q", a, b, routes)
	}
}

func TestAServerAnswersToWhereItListens(t *testing.T) {
	for _, c := range []struct {
		listen, host string
		status       int
	}{
		{"127.0.0.1", "192.0.2.1", 403}, {"192.0.2.1", "192.0.2.1:7878", 200}, {"box.example", "Box.example", 200},
		{"0.0.0.0", "192.0.2.1", 200}, {"", "[2001:db8::1]:80", 200}, {"0.0.0.0", "box.example", 403}, {"", "", 403},
	} {
		r := newRequest("GET /healthz", nil)
		r.Host = c.host
		if got := send(newServer(api.Options{Host: c.listen}), r).Code; got != c.status {
			t.Errorf("%+v: %d", c, got)
		}
	}
}

func TestADrainingServerIsAliveAndNotReady(t *testing.T) {
	s := newServer(api.Options{})
	s.Drain()
	if alive, ready := send(s, newRequest("GET /healthz", nil)).Code, send(s, newRequest("GET /readyz", nil)).Code; alive != 200 || ready != 503 {
		t.Errorf("health %d, readiness %d", alive, ready)
	}
}

func FuzzInputIsTakenOrRefused(f *testing.F) {
	type input struct {
		ID    string         `json:"id"`
		Count *int           `json:"count"`
		Rate  float64        `json:"rate"`
		Flag  bool           `json:"flag"`
		When  time.Time      `json:"when"`
		Items []inner        `json:"items"`
		Map   map[string]int `json:"map"`
	}
	echo := func(in input) (input, error) { return in, nil }
	s := newServer(api.Options{}, offer("GET /x/{id}", echo), offer("POST /x/{id}", echo))
	f.Add("a", "count=1&flag=true&rate=NaN", `{"items":[{"lst":[]}]}`)
	f.Add("%", "when=2026-01-31T09:00:00Z&items={}", `{"count":1e99,"when":"x","map":{"a":"b"}}`)
	f.Fuzz(func(t *testing.T, id, query, body string) {
		get, post := newRequest("GET /x/"+url.PathEscape(id), nil), newRequest("POST /x/"+url.PathEscape(id), strings.NewReader(body))
		get.URL.RawQuery = query
		for _, r := range []*http.Request{get, post} {
			if got := send(s, r); got.Code != 200 && got.Code != 400 && got.Code != 404 || !json.Valid(got.Body.Bytes()) {
				t.Errorf("%s: %d %s", r.Method, got.Code, got.Body)
			}
		}
	})
}
