package remote_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"reflect"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"testing/synctest"

	"pgregory.net/rapid"

	"reeve/internal/guard/access"
	"reeve/internal/op"
	"reeve/internal/platform/config"
	"reeve/internal/platform/hint"
	"reeve/internal/platform/store"
	"reeve/internal/platform/store/storetest"
	"reeve/internal/surface/api"
	"reeve/internal/surface/remote"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// nodeAt returns a node whose operations go to a handler.
func nodeAt(t *testing.T, h http.Handler) *op.Node {
	server := httptest.NewServer(h)
	t.Cleanup(server.Close)
	return &op.Node{Remote: must(remote.New(server.URL, "secret", config.Home{})).Call}
}

func serve(t *testing.T, operations ...op.Operation) (client, server *op.Node) {
	home := config.Home{Config: t.TempDir(), Data: t.TempDir()}
	server = &op.Node{
		Home: home, Store: must(storetest.Open(t, home.Data)), Log: slog.New(slog.DiscardHandler), Getenv: func(string) string { return "" },
		Settings: func(string, func(config.Offer) bool) (config.Settings, error) { return config.Settings{}, nil },
	}
	t.Cleanup(func() { _ = server.Store.Close() })
	return nodeAt(t, api.New(server, operations, api.Options{Token: "secret"})), server
}

type anyInput struct {
	ID    string   `json:"id"`
	Text  string   `json:"text"`
	List  []string `json:"list,omitempty"`
	Count *int     `json:"count"`
	Cost  *float64 `json:"cost"`
	Flag  *bool    `json:"flag"`
	op.Once
}

// echo is an operation that gives its input back.
type echo string

func (e echo) Describe() op.Spec { return op.Spec{Route: string(e), Scope: access.Read} }
func (echo) Types() (in, out reflect.Type) {
	return reflect.TypeFor[anyInput](), reflect.TypeFor[anyInput]()
}
func (echo) Invoke(_ context.Context, _ *op.Node, in any) (any, error) { return *in.(*anyInput), nil }

func TestAnyInputArrivesAsItWasGiven(t *testing.T) {
	routes := []echo{"GET /x/{id}/y", "POST /x/{id}"}
	client, _ := serve(t, routes[0], routes[1])
	rapid.Check(t, func(r *rapid.T) {
		in := rapid.Make[anyInput]().Draw(r, "input")
		in.ID = rapid.OneOf(rapid.SampledFrom([]string{".", "..", "a/../b", "%2F", "?#"}), rapid.StringN(2, 9, -1)).Draw(r, "id")
		if len(in.List) == 0 {
			in.List = nil
		}
		for _, route := range routes {
			var out anyInput
			if err := client.Remote(t.Context(), route.Describe(), in, &out); err != nil || !reflect.DeepEqual(in, out) {
				r.Fatalf("%s: %+v arrived as %+v: %v", route, in, out, err)
			}
		}
	})
}

func TestFilesGoUpAndComeDownWhole(t *testing.T) {
	client, _ := serve(t, op.All()...)
	file := bytes.Repeat([]byte{0, 0xff, '\n'}, 1<<20)
	blob := must(op.PutBlob().Call(t.Context(), client, op.BlobInput{Content: bytes.NewReader(file)}))
	var back bytes.Buffer
	if err := must(op.GetBlob().Call(t.Context(), client, op.BlobName{Hash: blob.Hash})).Write(&back); err != nil || !bytes.Equal(back.Bytes(), file) {
		t.Errorf("%d bytes came back: %v", back.Len(), err)
	}
	if _, err := op.PutBlob().Call(t.Context(), client, op.BlobInput{Content: bytes.NewReader(make([]byte, store.MaxBlob+1))}); !errors.Is(err, hint.TooLarge) {
		t.Errorf("a file over the limit gave %v", err)
	}
}

// breaking is an operation whose document fails part of the way through.
type breaking struct{ op.Operation }

func (breaking) Invoke(context.Context, *op.Node, any) (any, error) {
	return op.Document{MediaType: "text/plain", Write: func(w io.Writer) error {
		_, _ = w.Write(make([]byte, 1<<16))
		return errors.New("the disk failed")
	}}, nil
}

func TestHalfADocumentIsAnError(t *testing.T) {
	client, _ := serve(t, breaking{op.GetBlob()})
	if err := must(op.GetBlob().Call(t.Context(), client, op.BlobName{Hash: "a"})).Write(io.Discard); err == nil {
		t.Error("it passed for whole")
	}
}

type note struct{}

func (note) EventType() string { return "note" }

func TestAFeedThatLosesItsConnectionMissesNothing(t *testing.T) {
	_, server := serve(t)
	add := func() {
		if err := server.Store.Write(t.Context(), func(tx *store.Tx) error { return tx.Append("s", note{}, note{}) }); err != nil {
			t.Error(err)
		}
	}
	// Each server ends its streams, and events come while there is none.
	servers := make(chan *api.Server, 9)
	client := nodeAt(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s := api.New(server, op.All(), api.Options{Token: "secret"})
		servers <- s
		s.ServeHTTP(w, r)
		add()
	}))
	var in op.FollowAllInput
	in.Tail = new(0)
	feed := must(op.FollowAllEvents().Call(t.Context(), client, in))
	(<-servers).EndStreams()
	var seen []int64
	enough := errors.New("enough")
	err := feed.Follow(t.Context(), func(e store.Event) error {
		if seen = append(seen, e.Position); len(seen) == 6 {
			return enough
		}
		if len(seen)%2 == 0 {
			(<-servers).EndStreams()
		}
		return nil
	})
	if !errors.Is(err, enough) || !slices.Equal(seen, []int64{1, 2, 3, 4, 5, 6}) {
		t.Errorf("saw %v, then %v", seen, err)
	}
}

type transport func(*http.Request) (*http.Response, error)

func (t transport) RoundTrip(r *http.Request) (*http.Response, error) { return t(r) }

// stalled is a connection on which nothing more comes.
type stalled struct{ context.Context }

func (s stalled) Read([]byte) (int, error) {
	<-s.Done()
	return 0, s.Err()
}

func TestAFeedDropsHalfAnEventAndGivesUpInTheEnd(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var cursors []string
		client := must(remote.New("http://localhost", "secret", config.Home{}))
		client.Transport = transport(func(r *http.Request) (*http.Response, error) {
			cursors = append(cursors, r.Header.Get(api.HeaderLastEvent))
			if len(cursors) > 2 {
				return nil, errors.New("refused")
			}
			var end io.Reader = stalled{r.Context()}
			if len(cursors) == 2 {
				end = iotest.ErrReader(io.ErrUnexpectedEOF)
			}
			frames := fmt.Sprintf(": heartbeat\n\nid: %d\ndata: {\"position\":%[1]d,\"seq\":1}\n\nevent: delta\ndata: {}\n\nid: 9\ndata: {\"pos", len(cursors))
			return &http.Response{StatusCode: 200, Header: http.Header{api.HeaderAfter: {"0"}}, Body: io.NopCloser(io.MultiReader(strings.NewReader(frames), end))}, nil
		})
		handled := 0
		err := must(op.FollowAllEvents().Call(t.Context(), &op.Node{Remote: client.Call}, op.FollowAllInput{})).Follow(t.Context(), func(store.Event) error {
			handled++
			return nil
		})
		if !errors.Is(err, hint.Unavailable) || handled != 4 || len(cursors) < 10 || !slices.Equal(cursors[:4], []string{"", "1", "2", "2"}) {
			t.Errorf("%d events, cursors %q, then %v", handled, cursors, err)
		}
	})
}

func TestTheTokenGoesNowhereElse(t *testing.T) {
	elsewhere := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("the redirect was followed") }))
	defer elsewhere.Close()
	_, err := op.WhoAmI().Call(t.Context(), nodeAt(t, http.RedirectHandler(elsewhere.URL, http.StatusTemporaryRedirect)), struct{}{})
	if !strings.Contains(hint.Of(err), "never sent on") {
		t.Errorf("a redirect gave %v", err)
	}
	home := config.Home{Data: t.TempDir()}
	must(access.OwnToken("", home.Data))
	for server, offered := range map[string]bool{"http://localhost:1": true, "http://[::1]:1/": true, "https://reeve.example": false, "http://127.0.0.1.example": false} {
		if _, err := remote.New(server, "", home); (err == nil) != offered {
			t.Errorf("the home's token, for %s: %v", server, err)
		}
	}
}
