package wire

import (
	"errors"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"reeve/internal/platform/model"
	"reeve/internal/platform/porttest"
	"reeve/internal/platform/text"
)

func events(in io.Reader) (got []string, err error) {
	err = readEvents(in, func(data []byte) (bool, error) {
		got = append(got, string(data))
		return false, nil
	})
	return got, err
}

func TestEventsAreReadInEveryFraming(t *testing.T) {
	long := strings.Repeat("x", 1<<20)
	for stream, want := range map[string][]string{
		"\ufeff: hi\r\n\r\nevent: a\r\ndata: 1\r\n\r\ndata:2\r\n\r\n": {"1", "2"},
		"data: 1\ndata: 2\n\ndata:\n\ndata: 3":                        {"1\n2", "3"},
		"\n{\"a\":1}\n\n{\n}":                                         {`{"a":1}`, "{\n}"},
		"data: " + long + "\n\n":                                      {long},
	} {
		if got, err := events(strings.NewReader(stream)); !slices.Equal(got, want) || !errors.Is(err, ErrUnfinished) {
			t.Errorf("%.60q gave %.60q, %v", stream, got, err)
		}
	}
}

func FuzzEventsDoNotDependOnHowBytesArrive(f *testing.F) {
	for _, seed := range []string{"data: 1\r\n\r\nerror: {}\n", `{"error":{"code":429}} [`, "data", `[{"error":"x"}]`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, stream string) {
		whole, _ := events(strings.NewReader(stream))
		if bytewise, _ := events(iotest.OneByteReader(strings.NewReader(stream))); !slices.Equal(whole, bytewise) {
			t.Errorf("%q, or %q", whole, bytewise)
		}
		if f := parseFailure([]byte(stream)); f.Status != 0 && f.Status < 400 {
			t.Errorf("the status is %d", f.Status)
		}
	})
}

func stream(t *testing.T, base string) error {
	u, err := url.Parse(base)
	if err != nil {
		t.Fatal(err)
	}
	return NewServer(u, nil).Stream(t.Context(), "chat?b=2", JSON(1), func([]byte) (bool, error) { return true, nil })
}

func TestFinishedStreamIsNotHeldOpen(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.RequestURI != "/v1/chat?a=1&b=2" {
			t.Errorf("the request went to %s", r.RequestURI)
		}
		_, _ = io.Copy(io.Discard, r.Body)
		_, _ = io.WriteString(w, "data: 1\n\n")
		_ = http.NewResponseController(w).Flush()
		<-r.Context().Done()
	}))
	defer server.Close()
	if err := stream(t, server.URL+"/v1/?a=1"); err != nil {
		t.Error(err)
	}
}

// The proxy is read once in a process, so the client runs in one of its own.
func TestHTTPSProxyIsUsed(t *testing.T) {
	const child = "REEVE_TEST_BEHIND_PROXY"
	if os.Getenv(child) != "" {
		_ = stream(t, "https://model.invalid")
		return
	}
	asked := make(chan string, 1)
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		asked <- r.Method + " " + r.Host
		w.WriteHeader(http.StatusForbidden)
	}))
	defer proxy.Close()
	cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	cmd.Env = []string{child + "=1", "HTTPS_PROXY=" + proxy.URL}
	if out, err := cmd.CombinedOutput(); err != nil || len(asked) == 0 || <-asked != "CONNECT model.invalid:443" {
		t.Errorf("the proxy was not asked: %v\n%s", err, out)
	}
}

func TestRequestThatNeverArrivedIsAFailure(t *testing.T) {
	untrusted := httptest.NewUnstartedServer(http.NotFoundHandler())
	untrusted.Config.ErrorLog = log.New(io.Discard, "", 0)
	untrusted.StartTLS()
	defer untrusted.Close()
	for base, final := range map[string]bool{untrusted.URL: true, "http://" + porttest.Address(t): false} {
		f, ok := errors.AsType[*model.Failure](stream(t, base+"?key=hunter2"))
		if !ok || f.Final != final || f.Advice == "" || strings.Contains(f.Message, "hunter2") {
			t.Errorf("%s: %+v", base, f)
		}
	}
}

func TestAnAnswerOfTooManyValuesIsNotDecoded(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, "["+strings.Repeat("{},", text.MaxValues)+"{}]")
	}))
	defer server.Close()
	u, _ := url.Parse(server.URL)
	var answer []any
	if err := NewServer(u, nil).Fetch(t.Context(), "models", nil, &answer); !errors.Is(err, text.ErrCrowded) || answer != nil {
		t.Errorf("%d values: %v", len(answer), err)
	}
}
