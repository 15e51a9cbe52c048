package messenger

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/coder/websocket"

	"reeve/internal/platform/hint"
	"reeve/internal/platform/text"
	"reeve/internal/work/outbox"
)

func serve(t *testing.T, handle http.HandlerFunc) string {
	server := httptest.NewServer(handle)
	t.Cleanup(server.Close)
	return server.URL
}

func TestASessionThatDiscordHasEndedIsNotResumed(t *testing.T) {
	for code, forgotten := range map[websocket.StatusCode]bool{4000: false, 4003: true, 4007: true, 4008: false, 4009: true} {
		base := serve(t, func(w http.ResponseWriter, r *http.Request) {
			if conn, err := websocket.Accept(w, r, nil); err == nil {
				_ = conn.Write(r.Context(), websocket.MessageText, []byte(`{"op":10,"d":{"heartbeat_interval":45000}}`))
				_, _, _ = conn.Read(r.Context())
				_ = conn.Close(code, "")
			}
		})
		kept := string(encode(gatewaySession{Base: base, URL: base, ID: "one", Seq: 1}))
		err := (&discord{base: base}).Listen(t.Context(), Ear{Resume: kept, Keep: func(resume string) error { kept = resume; return nil }})
		if forgotten != (kept == "") {
			t.Errorf("after %v, what is kept is %q", err, kept)
		}
	}
}

func TestATelegramGroupThatWasUpgradedIsNamedByItsNewID(t *testing.T) {
	base := serve(t, func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, `{"ok":false,"description":"Bad Request: group chat was upgraded to a supergroup chat","parameters":{"migrate_to_chat_id":-1001234567890}}`, http.StatusBadRequest)
	})
	_, err := (&telegram{base: base}).Send(t.Context(), Message{Title: "Hi"}, "")
	if _, refused := errors.AsType[*outbox.Refusal](err); !refused || !strings.Contains(hint.Of(err), "-1001234567890") {
		t.Errorf("%v: %s", err, hint.Of(err))
	}
}

func TestAWebhookMayAskForAWaitByDate(t *testing.T) {
	now := time.Now().UTC()
	url := serve(t, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Date", now.Format(http.TimeFormat))
		w.Header().Set("Retry-After", now.Add(time.Hour).Format(http.TimeFormat))
		w.WriteHeader(http.StatusServiceUnavailable)
	})
	_, err := (&hook{url, "secret"}).Send(t.Context(), Message{Title: "Hi"}, "")
	if refusal, ok := errors.AsType[*outbox.Refusal](err); !ok || refusal.Wait != time.Hour {
		t.Errorf("%#v", err)
	}
}

func TestSlackSaysWhichPartItRefuses(t *testing.T) {
	base := serve(t, func(w http.ResponseWriter, _ *http.Request) {
		_, _ = w.Write([]byte(`{"ok":false,"error":"invalid_blocks","response_metadata":{"messages":["[ERROR] must be a valid url"]}}`))
	})
	if _, err := (&slack{base: base}).Send(t.Context(), Message{Title: "Hi"}, ""); err == nil || !strings.HasSuffix(err.Error(), "invalid_blocks [ERROR] must be a valid url") {
		t.Error(err)
	}
}

func TestSlackIsAskedForAFileThatAnEventOnlyNames(t *testing.T) {
	base := serve(t, func(w http.ResponseWriter, r *http.Request) {
		switch id := r.FormValue("file"); {
		case r.URL.Path == "/files.info" && id == "external":
			_, _ = w.Write([]byte(`{"ok":true,"file":{"id":"external","mode":"external"}}`))
		case r.URL.Path == "/files.info":
			_, _ = w.Write(encode(object{"ok": true, "file": object{"id": id, "url_private_download": "http://" + r.Host + "/" + id}}))
		case r.URL.Path == "/shared":
			_, _ = w.Write([]byte("the content"))
		default:
			http.Redirect(w, r, "/?redir="+r.URL.Path, http.StatusFound)
		}
	})
	for id, want := range map[string]string{"shared": "the content", "external": "not kept at Slack", "unreadable": "files:read"} {
		event := `{"event":{"type":"message","subtype":"file_share","user":"U1","files":[{"id":"` + id + `","mode":"file_access","file_access":"check_file_info"}]}}`
		file := (&slack{base: base}).input(slackEnvelope{Payload: []byte(event)}, "U0").Files[0]
		data, err := file.Fetch(t.Context())
		if err != nil {
			data = []byte(hint.Lines(err))
		}
		if file.Name != id || !strings.Contains(string(data), want) || (err == nil) != (id == "shared") {
			t.Errorf("%q gave %q", file.Name, data)
		}
	}
}

func TestAThreadThatSlackLetsNoBotReadHasNoLookUp(t *testing.T) {
	for problem, none := range map[string]bool{"missing_scope": true, "not_allowed_token_type": true, "ratelimited": false} {
		base := serve(t, func(w http.ResponseWriter, _ *http.Request) {
			_, _ = w.Write(encode(object{"ok": false, "error": problem}))
		})
		_, err := (&slack{base: base}).Find(t.Context(), Message{Place: Place{"C1", "1.0"}}, "mark", time.Now())
		if err == nil || errors.Is(err, outbox.ErrNoLookUp) != none || !strings.Contains(err.Error(), problem) {
			t.Errorf("%s gave %v", problem, err)
		}
	}
}

func TestAnAnswerOrFrameOfTooManyValuesIsNotDecodedButAFileIsTaken(t *testing.T) {
	crowd := []byte("[" + strings.Repeat("1,", text.MaxValues) + "1]")
	base := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/socket" {
			_, _ = w.Write(crowd)
		} else if conn, err := websocket.Accept(w, r, nil); err == nil {
			_, _ = conn.Write(t.Context(), websocket.MessageText, crowd), conn.Write(t.Context(), websocket.MessageText, []byte("[2]"))
			_, _, _ = conn.Read(t.Context())
		}
	})
	if _, err := (&slack{base: base}).Send(t.Context(), Message{Title: "Hi"}, ""); !errors.Is(err, text.ErrCrowded) {
		t.Errorf("an answer: %v", err)
	}
	if file, err := download(t.Context(), "Slack", base, nil); err != nil || len(file) != len(crowd) {
		t.Errorf("a file of %d bytes: %v", len(file), err)
	}
	s, err := dial[[]int](t.Context(), base+"/socket")
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = s.CloseNow() }()
	if frame, err := s.read(t.Context()); err != nil || len(frame) != 1 {
		t.Errorf("a frame of %d values: %v", len(frame), err)
	}
}
