package app_test

import (
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net/http/httptest"
	"os"
	"regexp"
	"strings"

	"reeve/internal/platform/store/pgtest"
	"reeve/internal/work/board"
	"reeve/internal/work/forge"
	"reeve/internal/work/forge/forgetest"
	"reeve/internal/work/messenger/messengertest"
)

func readAccess(r *reader) {
	r.enters("reeve_", "token ci")
	r.enters("read, run")
	r.enters("Revoked ci")
	r.enters("admin")
	r.enters("/signin")
	r.enters("token create", "token revoke")

	lender := httptest.NewTLSServer(nil)
	defer lender.Close()
	key, err := x509.MarshalPKCS8PrivateKey(lender.TLS.Certificates[0].PrivateKey)
	r.must(err)
	r.write("key.pem", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})))
	r.write("chain.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: lender.Certificate().Raw})))
	r.enters()
	r.server.client.Transport = lender.Client().Transport
	r.server.expect(200, "GET /v1/tasks", nil)
	r.server.stop()
	r.enters()
	r.contains("a link", r.server.remote().sh("reeve signin"), "https://reeve.example.com/signin")
}

func readAPI(r *reader) {
	r.needs("curl")
	r.enters()
	r.has("localhost:7878", r.server.url())
	r.enters()
	r.enters(`"path":"` + r.dir)
	r.watches("kv.", func() { r.sh("reeve kv set busy $$") })
}

func readAutomations(r *reader) {
	r.hasGitHub()
	r.enters("fixes")
	r.enters("deps", "03:00")
	r.enters("triage", "It does nothing yet")
	r.write("../app.log", "")
	r.has("/var/log/app.log", r.path("../app.log"))
	r.enters("errors")
	r.enters("reports")
	r.contains("the list", r.sh("reeve automation list"), "fixes", "deps", "draft", "errors", "reports")
}

func readChat(r *reader) {
	telegram := messengertest.New(r.T, "telegram")
	r.addSettings(fmt.Sprintf("channels: {telegram: {workspace: %q, base_url: %q, token_env: TELEGRAM_BOT_TOKEN}}", r.dir, telegram.URL))
	r.pastes("TELEGRAM_BOT_TOKEN", messengertest.Token)
	r.enters()
	telegram.Connected(1)
	telegram.Say(spoken{User: ann, Text: first(`!pair \S+`, r.enters("!pair "))})
	telegram.Await("You are paired")
	before := len(telegram.Posts())
	if r.enters("took the message"); len(telegram.Posts()) != before+1 {
		r.Errorf("the chat has:\n%s", telegram.Transcript())
	}
}

func readCluster(r *reader) {
	database := pgtest.URL(r.T, r.home)
	if database == "" {
		r.Skip("this page needs PostgreSQL, which `.ci/run postgres` gives it")
	}
	r.addSettings("verify: [go test ./...]")
	r.sh("git clone -q --bare . ../app.git")
	r.has("postgres://reeve:PASSWORD@db.example.com/reeve", "'"+database+"'")
	r.has("/var/lib/reeve REEVE_TOKEN=… REEVE_VAULT_KEY=…", r.home+" REEVE_TOKEN="+readersToken+" REEVE_VAULT_KEY="+strings.Repeat("k", 32))
	r.has("git@example.com:acme/app.git", "file://"+r.path("../app.git"))
	r.newTerminal("REEVE_DATABASE_URL=")
	r.enters()
	r.enters()
	r.enters()
	s := r.server
	r.types("t1")
	s.reaches("t1", board.Landed)
}

func readDeploy(r *reader) {
	r.needs("openssl")
	r.write("deploy/compose.yaml", "")
	r.types()
	if env := r.read("deploy/.env"); !regexp.MustCompile(`^(\w+=[0-9a-f]{64}\n){3}$`).MatchString(env) {
		r.Errorf(".env has %q", env)
	}
	r.contains("its mode", r.sh("ls -l deploy/.env"), "-rw-------")
}

// sshToHere stands in for ssh, and every host is this machine. The tests in e2e reach a real sshd.
const sshToHere = `for last; do :; done; exec sh -c "$last"`

func readExecutors(r *reader) {
	r.program("../bin/ssh", sshToHere)
	r.addSettings(`executors: {box: {kind: podman, image: localhost/golang}, big: {kind: ssh, host: build.invalid}}`)
	r.enters("box", "big")
	r.enters("ran a command")
	r.enters("t1")
	r.work(0)
	r.contains("the task's ledger", asJSON(r.ledger("t1")), `"executor":"big"`)
	r.sh("reeve tenant create acme")
	r.enters()
	r.contains("the tenant's executors", r.sh("REEVE_TENANT=acme reeve executor list"), "box", "big")
}

func readForges(r *reader) {
	hub := r.hasGitHub()
	r.addSettings("verify: [go test ./...]")
	hub.Push("theirs", map[string]string{"theirs": "a start\n"})
	r.has("https://github.com/acme/app/issues/12", hub.OpenIssue(forgetest.Writer, "Dates are off by one", "").URL)
	r.has("https://github.com/acme/app/pull/15", hub.OpenPull(forgetest.Writer, forge.Proposal{Title: "Name the months", Head: "theirs", Base: "main"}).URL)
	r.has("https://github.com/acme/app/issues/14", hub.OpenIssue(forgetest.Writer, "Move the router", "").URL)
	r.enters("t1", "Dates are off by one")
	r.enters("t2", "Name the months")
	r.enters("t3")
	r.answers("[y]es", "y", "verified")
	r.has("t7", r.addTask("Show the weekday"))
	r.enters()
	r.enters("fixes")
	r.work(0)
	r.contains("the pull requests", fmt.Sprint(hub.Pulls()), "Dates are off by one", "Fix the date parser", "Move the router", "Show the weekday")
	r.contains("their branch", hub.Git("ls-tree", "theirs"), ".work")
}

func readMonitoring(r *reader) {
	collector := r.collect()
	r.has("http://localhost:4318", strings.TrimPrefix(r.env[len(r.env)-1], "OTEL_EXPORTER_OTLP_ENDPOINT="))
	r.enters()
	r.server.remote().sh("reeve run 'Fix the parser'")
	r.server.stop()
	if len(collector.named("run")) != 1 || len(collector.named("turn")) != 1 {
		r.Errorf("the spans are %+v", collector.all())
	}
}

func readServer(r *reader) {
	r.needs("jq")
	r.types("✓ verified")
	r.hasWork("reeve/fix-the-date-parser", 1)
}

func readTeam(r *reader) {
	hub := forgetest.Start(r.T, forge.GitHub, r.dir)
	r.must(os.Remove(r.home + "/config.yaml"))
	r.exports("ANTHROPIC_API_KEY=a-key-for-the-fake-model")
	r.enters("anthropic/")
	s := r.serve()
	r.has("https://reeve.example.com", s.url())
	token := s.accepts(r.types("/invitation"))

	r.sh(fmt.Sprintf(`reeve tenant edit acme --host %s
		REEVE_TENANT=acme reeve settings set forges.github '{base_url: "http://%[1]s", token_env: GITHUB_TOKEN}'`, strings.TrimPrefix(hub.Service().URL, "http://")))
	r.has("REEVE_TOKEN=…", "REEVE_TOKEN="+token)
	r.has("https://github.com/acme/app", hub.CloneURL())
	r.newTerminal("REEVE_HOME=" + r.TempDir())
	r.enters()
	r.answers(secretPrompt, hub.Service().Token)
	r.enters("t1")
	r.enters("/invitation")
	s.as(token).reaches("t1", board.Verified)
}

func readWeb(r *reader) {
	r.enters()
	r.server.expect(200, "GET /board", nil)
	r.server.stop()
	r.enters()
	r.server.until("the demo has its tasks", func() bool {
		return strings.Contains(r.server.expect(200, "GET /board", nil).body, "Describe the functions")
	})
	r.server.stop()
}
