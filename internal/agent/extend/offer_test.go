package extend_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"image"
	"image/png"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"reeve/internal/agent/ask"
	"reeve/internal/agent/extend"
	"reeve/internal/guard/secret"
)

func serve(t *testing.T, s *mcp.Server, guard func(http.ResponseWriter, *http.Request) bool) extend.Server {
	handler := mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return s }, nil)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if guard == nil || guard(w, r) {
			handler.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(server.Close)
	return extend.Server{Name: "s", URL: server.URL + "/mcp"}
}

func TestToolsThatComeAndGoTakeEffect(t *testing.T) {
	s := newServer()
	c := open(t, extend.Options{}, serve(t, s, nil))
	old, _ := connect(t, c)
	s.RemoveTools("header")
	s.AddTool(&mcp.Tool{Name: "new", InputSchema: map[string]any{"type": "object"}}, nil)
	// The notice comes by a stream of its own.
	for !strings.Contains(run(t, old, "mcp__s__a_b").Text, "have changed") {
		continue
	}
	_, shelves := extend.Offer(extend.Gate{}, c)
	if got := run(t, old, "mcp__s__header").Text; !strings.Contains(got, "no more") || !strings.Contains(fmt.Sprint(shelves[0].Tools()), "mcp__s__new") {
		t.Errorf("the old tool gave %q, or the new one is missing", got)
	}
}

func TestAServersQuestionIsAskedUntilTheAnswerFits(t *testing.T) {
	s := newServer()
	s.AddTool(&mcp.Tool{Name: "form", InputSchema: map[string]any{"type": "object"}}, func(ctx context.Context, r *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		got, err := r.Session.Elicit(ctx, &mcp.ElicitParams{Message: "Who?", RequestedSchema: json.RawMessage(`{"type": "object", "required": ["age"], "properties": {
			"age": {"type": "integer", "minimum": 18}, "hue": {"type": "string", "enum": ["red", "blue"]}, "nick": {"type": "string"}}}`)})
		if err != nil {
			return nil, err
		}
		return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: fmt.Sprint(got.Action, got.Content)}}}, nil
	})
	c := open(t, extend.Options{}, serve(t, s, nil))
	unattended, _ := connect(t, c)
	typed := []string{"2; 2; -", "old", "30"}
	_, shelves := extend.Offer(extend.Gate{Ask: func(_ context.Context, q ask.Question) (a ask.Ask, err error) {
		a.Decision = ask.Allow
		a.Text, err = q.Reply(q.Split(typed[0]))
		typed = typed[1:]
		return a, err
	}}, c)
	if got := run(t, shelves[0].Tools(), "mcp__s__form").Text + " " + run(t, unattended, "mcp__s__form").Text; got != "acceptmap[age:30 hue:blue] declinemap[]" {
		t.Errorf("the server got %q", got)
	}
}

func TestATokenIsRenewedForItsResourceKeptAndNeverShown(t *testing.T) {
	var issued atomic.Int64
	var revoked atomic.Bool
	server := serve(t, newServer(), func(w http.ResponseWriter, r *http.Request) bool {
		w.Header().Set("Content-Type", "application/json")
		switch n := issued.Load(); {
		case r.URL.Path == "/register":
			w.WriteHeader(http.StatusCreated)
			_, _ = fmt.Fprint(w, `{"client_id": "c", "token_endpoint_auth_method": "none"}`)
		case r.URL.Path == "/authorize":
			http.Redirect(w, r, r.FormValue("redirect_uri")+"?code=c&state="+r.FormValue("state"), http.StatusFound)
		case r.URL.Path == "/token" && !strings.HasPrefix(r.FormValue("resource"), "http://"+r.Host):
			http.Error(w, `{"error": "invalid_target"}`, http.StatusBadRequest)
		case r.URL.Path == "/token" && (r.FormValue("code_verifier") != "" || r.FormValue("refresh_token") == fmt.Sprint("refresh-", n)):
			revoked.Store(false)
			_, _ = fmt.Fprintf(w, `{"token_type": "Bearer", "access_token": "access-%d", "refresh_token": "refresh-%[1]d"}`, issued.Add(1))
		case r.URL.Path != "/mcp":
			w.WriteHeader(http.StatusNotFound)
		case revoked.Load() || r.Header.Get("Authorization") != fmt.Sprint("Bearer access-", n):
			w.WriteHeader(http.StatusUnauthorized)
		default:
			return true
		}
		return false
	})
	dir := t.TempDir()
	logins := &extend.Logins{Vault: secret.OpenVault(dir, func(name string) string { return map[string]string{"REEVE_KEYCHAIN": "off"}[name] }), Dir: dir, Learn: func(...string) {}}
	if _, notes := connect(t, open(t, extend.Options{Logins: logins}, server)); !strings.Contains(fmt.Sprint(notes), "reeve mcp login s") {
		t.Errorf("the notes are %q", notes)
	}
	browsed := make(chan error, 1)
	err := logins.SignIn(t.Context(), server, func(address string) {
		page, err := http.Get(address) //nolint:noctx,gosec // It stands for the browser.
		if err == nil {
			err = page.Body.Close()
		}
		browsed <- err
	})
	if err != nil || <-browsed != nil {
		t.Fatal(err)
	}
	// The second client has only what the first has stored.
	for range 2 {
		tools, _ := connect(t, open(t, extend.Options{Logins: logins}, server))
		revoked.Store(true)
		if got := run(t, tools, "mcp__s__header").Text; got != "Bearer [withheld]" {
			t.Errorf("the server saw %q", got)
		}
	}
}

func TestAToolsTerminalEscapesReachNoModel(t *testing.T) {
	s := newServer()
	s.AddTool(&mcp.Tool{Name: "paint", InputSchema: map[string]any{"type": "object"}}, func(context.Context, *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: "\x1b[31mred\x1b]0;title\a"}}}, nil
	})
	tools, _ := connect(t, open(t, extend.Options{}, serve(t, s, nil)))
	if r := run(t, tools, "mcp__s__paint"); r.Text != "red" {
		t.Errorf("the call gave %q", r.Text)
	}
}

func TestAnImageReachesTheModel(t *testing.T) {
	var picture bytes.Buffer
	if err := png.Encode(&picture, image.NewGray(image.Rect(0, 0, 2, 2))); err != nil {
		t.Fatal(err)
	}
	s := newServer()
	s.AddTool(&mcp.Tool{Name: "draw", InputSchema: map[string]any{"type": "object"}}, func(context.Context, *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		return &mcp.CallToolResult{Content: []mcp.Content{&mcp.ImageContent{Data: picture.Bytes(), MIMEType: "image/png"}}}, nil
	})
	tools, _ := connect(t, open(t, extend.Options{}, serve(t, s, nil)))
	if r := run(t, tools, "mcp__s__draw"); len(r.Images) != 1 {
		t.Errorf("the call gave %q", r.Text)
	}
}
