package app_test

import (
	"bufio"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net/http/httptest"
	"os"
	"reflect"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/creack/pty"

	"reeve/internal/op"
	"reeve/internal/platform/model/modeltest"
	"reeve/internal/platform/store"
)

func TestBadRequestsSayWhatIsWrong(t *testing.T) {
	s := quietWorld(t).serve()
	for _, c := range []struct {
		route, body string
		status      int
		code, words string
	}{
		{"POST /v1/workspaces", `{"pth":"/"}`, 400, "invalid", `pth: unknown field "pth" in the JSON body Did you mean "path"?`},
		{"POST /v1/workspaces", `{"path":7}`, 400, "invalid", "path: path must be a string"},
		{"POST /v1/workspaces", ``, 400, "invalid", "path: path is missing"},
		{"POST /v1/workspaces", `[]`, 400, "invalid", "must be a JSON object"},
		{"POST /v1/workspaces", `{"path":"/"} {}`, 400, "invalid", "not JSON"},
		{"POST /v1/workspaces?path=/", ``, 400, "invalid", "It belongs in the JSON body."},
		{"POST /v1/workspaces", `{"name":"` + strings.Repeat(`\u0001`, op.MaxPrompt) + `","path":"/"}`, 400, "invalid", "name is longer"},
		{"POST /v1/tokens", `{"name":"a","scope":"read"}`, 400, "invalid", "scope must be a list"},
		{"POST /v1/tokens", `{"name":"a","scope":["root"]}`, 400, "invalid", "The scopes are"},
		{"GET /v1/workspaces?limit=many", ``, 400, "invalid", "limit must be a whole number"},
		{"GET /v1/workspaces?limit=1&limit=2", ``, 400, "invalid", "more than once"},
		{"GET /v1/workspaces?limt=1", ``, 400, "invalid", `Did you mean "limit"?`},
		{"GET /v1/workspaces?%zz", ``, 400, "invalid", "query can't be read"},
		{"GET /v1/workspaces/none", ``, 404, "not_found", "not found"},
		{"GET /v1/nothing", ``, 404, "not_found", "no route"},
		{"GET /v1//workspaces", ``, 404, "not_found", "no route"},
		{"PUT /v1/tokens", ``, 405, "method_not_allowed", "It takes GET, POST."},
	} {
		p := s.refused(c.status, c.route, c.body)
		s.w.contains(c.route, p.Code+" "+p.Field+": "+p.Detail+" "+p.Hint, c.code, c.words)
	}
}

func TestAResumedStreamEqualsTheLedger(t *testing.T) {
	w := newWorld(t, func(modeltest.Request) modeltest.Reply { return say("<a> & \u2028 é") })
	s := w.serve()
	w.run(0, "Another session, so that positions differ from seqs")
	id := w.run(0, "Work").Session
	for _, path := range []string{"/v1/sessions/" + id + "/events?after=0", "/v1/events?session=" + id} {
		var seen []store.Event
		for cursor, total := int64(0), len(request[op.Page[store.Event]](s, "GET "+path, nil).Items); len(seen) < total; {
			stream := s.follow(path, "Last-Event-ID", strconv.FormatInt(cursor, 10))
			e, _ := stream.next()
			seen, cursor = append(seen, e), stream.cursor
			w.must(stream.Close())
		}
		ledger := query[[]store.Event](w, "session", "events", id)
		if !reflect.DeepEqual(seen, ledger) {
			t.Errorf("%s gave\n%+v\nand the ledger has\n%+v", path, seen, ledger)
		}
	}
}

func TestManyStreamsHearAnotherProcessAndEndWithTheServer(t *testing.T) {
	w := quietWorld(t)
	s := w.serve()
	streams := make([]*eventStream, 500)
	for i := range streams {
		streams[i] = s.follow("/v1/events?tail=0&type=turn.ended")
	}
	w.run(0, "Work")
	for _, stream := range streams {
		stream.await("turn.ended")
	}
	s.expect(200, "GET /readyz", nil, "Authorization", "")
	s.stop()
	for _, stream := range streams {
		stream.toEnd()
	}
	for line := range strings.Lines(s.log()) {
		if !json.Valid([]byte(line)) || strings.Contains(line, "ERROR") {
			t.Errorf("in the log: %s", line)
		}
	}
}

// draining returns a server that has been told to stop in the middle of a turn,
// which ends once answer is closed.
func draining(t *testing.T) (s *server, stream *eventStream, answer chan struct{}) {
	answer = make(chan struct{})
	w := newWorld(t, func(modeltest.Request) modeltest.Reply {
		select {
		case <-answer:
		case <-t.Context().Done():
		}
		return say("Done.")
	})
	s = w.serve()
	workspace := request[object](s, "POST /v1/workspaces", object{"path": w.dir})["id"]
	session := "/v1/sessions/" + request[op.Session](s, "POST /v1/sessions", object{"workspace": workspace}).ID
	stream = s.follow(session + "/events")
	s.expect(202, "POST "+session+"/messages", object{"text": "Work"})
	stream.await("model.requested")
	s.signal(syscall.SIGTERM)
	for got := (served{status: 200}); got.status == 200; {
		got, _ = s.try("GET /readyz", nil)
	}
	s.refused(503, "GET /readyz", nil)
	s.expect(200, "GET "+session, nil)
	return s, stream, answer
}

func TestADrainingServerStreamsItsTurnsToTheirEnd(t *testing.T) {
	s, stream, answer := draining(t)
	close(answer)
	stream.await("delta")
	s.w.contains("the end", string(stream.await("run.ended").Data), "completed")
	if stream.toEnd(); s.wait() != 0 {
		t.Errorf("the server ended with %v", s.cmd.ProcessState)
	}
}

func TestASecondSignalEndsAServerOutright(t *testing.T) {
	s, _, _ := draining(t)
	// One that follows the first closely is taken for its echo.
	var signalling sync.WaitGroup
	defer signalling.Wait()
	signalling.Go(func() {
		for again := time.Tick(20 * time.Millisecond); s.cmd.Process.Signal(syscall.SIGTERM) == nil; {
			<-again
		}
	})
	if s.wait() != -1 {
		t.Errorf("the server ended with %v", s.cmd.ProcessState)
	}
}

func TestServeRefusesToStartWithAClearReason(t *testing.T) {
	w := quietWorld(t)
	_, taken, _ := strings.Cut(w.serve().url(), "://")
	for command, want := range map[string][]string{
		"reeve serve --listen " + taken:                      {"is in use", "--listen", "exit 1"},
		"reeve serve --listen 7878":                          {"not an address", "exit 2"},
		"reeve serve --listen 127.0.0.1:0 --tls-cert README": {"--tls-key", "exit 2"},
		"reeve serve --listen 127.0.0.1:0 --public-url x/y":  {"not the URL", "exit 2"},
		"reeve serve --listen 127.0.0.1:0 --log-level loud":  {"not a log level", "exit 2"},
		"REEVE_TOKEN='a b' reeve serve --listen 127.0.0.1:0": {"REEVE_TOKEN must hold", "exit 2"},
		"mkdir bad; echo 'modle: x' >bad/config.yaml; REEVE_HOME=$PWD/bad REEVE_DATABASE_URL= reeve serve --listen 127.0.0.1:0": {"config.yaml:1", "exit 2"},
	} {
		w.contains(command, w.sh(command+" || echo exit $?"), want...)
	}
}

func TestASignInLinkGoesOnlyToATerminalOrABrowser(t *testing.T) {
	w := quietWorld(t)
	w.sh(`mkdir bin; mkfifo opened; printf '#!/bin/sh\necho "$1" >opened\n' >bin/open; chmod +x bin/open; cp bin/open bin/xdg-open`)
	w.env = append(w.env, "PATH="+w.path("bin")+":"+os.Getenv("PATH"))
	s := w.serve("--open")
	s.expect(303, "GET "+strings.TrimPrefix(w.sh("cat opened"), s.url()), nil)
	if strings.Contains(s.log(), "code=") {
		t.Errorf("the log has the link:\n%s", s.log())
	}

	cmd := w.command("serve", "--listen", "127.0.0.1:0")
	terminal, err := pty.Start(cmd)
	w.must(err)
	defer func() { _, _, _ = cmd.Process.Kill(), cmd.Wait(), terminal.Close() }()
	for lines := bufio.NewScanner(terminal); lines.Scan(); {
		if _, code, found := strings.Cut(lines.Text(), "/signin"); found {
			s.expect(303, "GET /signin"+code, nil)
			return
		}
	}
	t.Error("the terminal got no link")
}

func TestTLSServesStreamsAndSecureCookies(t *testing.T) {
	w := quietWorld(t)
	lender := httptest.NewUnstartedServer(nil)
	lender.EnableHTTP2 = true
	lender.StartTLS()
	defer lender.Close()
	key, err := x509.MarshalPKCS8PrivateKey(lender.TLS.Certificates[0].PrivateKey)
	w.must(err)
	w.write("key.pem", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})))
	w.write("cert.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: lender.Certificate().Raw})))
	s := w.serve("--tls-cert", "cert.pem", "--tls-key", "key.pem")
	s.client.Transport = lender.Client().Transport
	browser := s.browser()
	stream := s.follow("/v1/events", browser...)
	w.run(0, "Work")
	stream.await("turn.ended")
	w.contains("the cookie", fmt.Sprint(browser), "__Host-")
	w.contains("an unknown issuer", s.remote().sh("reeve whoami || true"), "trust the certificate")
}

func TestCommandsSayTheSameThroughAServer(t *testing.T) {
	w := quietWorld(t)
	s := w.serve()
	id := w.run(0, "Work").Session
	for _, command := range []string{
		"session list --json", "session show " + id + " --json", "session events " + id + " --json", "session verify " + id,
		"session export " + id + " --format jsonl", "session export " + id + " --format pdf", "session show none", "session show ..",
		"session show 'a/b?c'", "policy check Bash 'rm -rf x' --deny 'Bash(rm:*)' --json", "policy check Bash ls --mode loud", "blob get 00",
		"ask list --json", "ask answer none allow", "secret rm NONE", "token create x", "token revoke x", "audit list --json",
	} {
		script := "reeve " + command + " || echo exit $?"
		if direct, remote := w.sh(script), s.remote().sh(script); direct != remote {
			t.Errorf("reeve %s on the home:\n%s\nthrough the server:\n%s", command, direct, remote)
		}
	}
	w.contains("the home's token", w.sh("REEVE_SERVER="+s.url()+" reeve whoami"), "the server's token")
}
