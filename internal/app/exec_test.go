package app_test

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"reeve/internal/op"
	"reeve/internal/work/board"
	commands "reeve/internal/work/console"
)

// provedTask returns a verified task, and its checkout. Git ignores files there whose names begin with fake.
func (w *world) provedTask(args ...string) (id, dir string) {
	w.Helper()
	w.write(".gitignore", "fake*\n")
	w.commit()
	id = w.addTask(append([]string{"Add a file", "--agent", shellAgent, "--description", "DO: touch made", "--verify", "test -f made"}, args...)...)
	w.work(0)
	return id, w.task(id, board.Verified, "Review").WorkDir
}

// awaitOutput returns a command's output once that holds some words, or once it has ended.
func (s *server) awaitOutput(c commands.Command, words string) (out op.Output) {
	s.w.Helper()
	for all := ""; out.State == "" || out.State == commands.Running && (words == "" || !strings.Contains(all, words)); out.Text = all {
		out = request[op.Output](s, fmt.Sprintf("GET /v1/tasks/%s/commands/%d?wait=true&after=%d", c.Task, c.Number, out.Size), nil)
		all += out.Text
	}
	return out
}

func TestAPersonsCommandRunsInTheTasksSandboxAndWhatItChangesIsProvedAgain(t *testing.T) {
	const token = "zq8Xk29fLm03"
	w := confinedWorld(t, nil)
	w.write("hidden", "hush")
	w.write("fake.env", "API_TOKEN="+token+"\n")
	id, _ := w.provedTask("--deny", "Read(hidden)", "--deny", "Net(127.0.0.1)", "--copy", "fake.env")

	out := w.printed(7, "task", "exec", id, `echo $PORT $REEVE_TASK; cat hidden fake.env; touch ~/planted; printf 'zq8Xk\033[1m29fLm03 \033[2Jend'; exit 7`)
	if w.contains("the output", out, "20010 t1\n", "API_TOKEN=", " end"); strings.Contains(out, "hush") || strings.Contains(out, "29fLm03") || strings.Contains(out, "\x1b") {
		t.Errorf("the output is %q", out)
	}
	if _, err := os.Stat(filepath.Dir(w.dir) + "/planted"); err == nil {
		t.Error("the command wrote outside its checkout")
	}
	w.contains("the output", w.printed(1, "task", "exec", id, "sleep 600", "--timeout", "10ms"), "timed out after 10ms")
	w.printed(0, "task", "exec", id, "seq 900000")
	if long := query[op.Output](w, "task", "output", id, "3"); len(long.Text) != commands.MaxOutput || long.Skipped+commands.MaxOutput != long.Size || !strings.HasSuffix(long.Text, "\n900000\n") {
		t.Errorf("of %d bytes, %d are kept and %d skipped", long.Size, len(long.Text), long.Skipped)
	}
	w.contains("the output", w.printed(128, "task", "exec", id, "no_proxy= NO_PROXY= git ls-remote "+w.url), "refused a connection to 127.0.0.1", "Net(127.0.0.1)")
	w.task(id, board.Verified, "Review")

	w.contains("the output", w.printed(0, "task", "exec", id, "mv made moved"), "checked again")
	w.task(id, board.Open, "Review")
	w.work(3)
	w.task(id, board.Unverified, "Review")
	w.contains("the list", w.printed(0, "task", "commands", id), "failed (exit 7)", "mv made moved")
	w.contains("the timeline", w.printed(0, "task", "events", id), "task.command_started", "task.command_ended")
}

func TestACommandSetsNoStoppedTaskGoing(t *testing.T) {
	w := newWorld(t, nil)
	w.commit()
	id := w.addTask("Half done", "--agent", shellAgent, "--description", "DO: touch half; exit 1")
	w.work(1)
	w.printed(0, "task", "exec", id, "echo a line > log")
	w.sh("reeve work || true")
	w.task(id, board.Failed, "In Progress")
}

func TestWhatACommandChangesInACancelledTaskIsCheckedWhenThatComesBack(t *testing.T) {
	w := newWorld(t, nil)
	id, _ := w.provedTask()
	w.sh("reeve task cancel t1 && reeve task exec t1 'rm made'")
	if c := w.task(id, board.Cancelled, "Review").Glance.Checks; c.Passed > 0 {
		t.Errorf("its checks show as %+v", c)
	}
	w.sh("reeve task retry t1")
	w.task(id, board.Open, "Review")
}

func TestACommandOnlyReadsACheckoutThatAnAgentHas(t *testing.T) {
	w := confinedWorld(t, nil)
	id, dir := w.provedTask()
	held, _ := w.lifeline(dir + "/fake-fifo")
	s := w.serve()
	query[op.Told](w, "task", "message", id, "DO: sleep 600 > fake-fifo")
	held()
	out := s.remote().printed(1, "task", "exec", id, "ls; touch mine")
	w.contains("the output", out, "can only read it", "made\n", "Read-only file system")
}

func TestACommandEndsWhenStoppedOrWithItsServer(t *testing.T) {
	w := newWorld(t, nil)
	id, dir := w.provedTask()
	held, released := w.lifeline(dir + "/fake-fifo")
	s := w.serve()
	start := func(script string) commands.Command {
		c := request[commands.Command](s, "POST /v1/tasks/"+id+"/commands", object{"command": script + "; sleep 600 > fake-fifo & wait"}, "Idempotency-Key", script)
		held()
		return c
	}
	first := start("echo begun")
	if out := s.awaitOutput(first, "begun"); out.State != commands.Running {
		t.Errorf("its output came only at its end: %+v", out)
	}
	if again := request[commands.Command](s, "POST /v1/tasks/"+id+"/commands", object{"command": first.Script}, "Idempotency-Key", "echo begun"); again.Number != 1 {
		t.Errorf("a repeat ran again: %+v", again)
	}
	w.contains("the refusal", s.refused(409, "POST /v1/tasks/"+id+"/commands", object{"command": "ls"}).Detail, "with no sandbox")
	w.contains("the answer", w.printed(0, "task", "stop", id, "1"), "stopped by the command line")
	released()

	second := start("touch mine")
	s.kill()
	released()
	w.contains("the list", w.printed(0, "task", "commands", id), "the Reeve that ran it ended")
	head := query[op.TaskDetail](w, "task", "show", id).Result.Tree
	s.restart()
	events := s.follow("/v1/events?type=task")
	events.await("task.command_ended")
	events.await("task.command_ended")
	events.awaitTask(id, board.Verified)
	if out := s.awaitOutput(second, ""); !out.Changed || w.task(id, board.Verified, "Review").Result.Tree == head {
		t.Errorf("what it changed before the kill was not proved: %+v", out)
	}
	s.remote().printed(0, "task", "land", id)
	w.contains("the refusal", s.refused(409, "POST /v1/tasks/"+id+"/commands", object{"command": "ls"}).Detail, "has landed")
	w.read("mine")
}

// fakeSite is a dev server on $PORT, or on the port that it is given. It echoes on an upgraded connection.
func fakeSite() {
	fmt.Println(http.ListenAndServe("localhost:"+cmp.Or(strings.Join(os.Args[1:], ""), os.Getenv("PORT")), http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Upgrade") == "" {
			http.FileServer(http.Dir(".")).ServeHTTP(w, r)
		} else if conn, _, err := http.NewResponseController(w).Hijack(); err == nil {
			_, _ = io.WriteString(conn, "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n")
			_, _ = io.Copy(conn, conn)
		}
	})))
}

// servingTask is provedTask with ./fake-site in its checkout.
func (w *world) servingTask() (id string) {
	id, dir := w.provedTask()
	self, err := os.Executable()
	w.must(err)
	w.sh(fmt.Sprintf("ln %q %q 2>/dev/null || cp %[1]q %[2]q", self, dir+"/fake-site"))
	return id
}

// visitor returns the headers of a browser that has followed a preview's link, and a way to the link's port.
func (w *world) visitor(link string) (*server, []string) {
	at, err := url.Parse(link)
	w.must(err)
	s := &server{w: w, base: "http://127.0.0.1:" + at.Port(), client: &http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}}
	pass, _, _ := strings.Cut(s.expect(303, "GET "+at.RequestURI(), nil, "Host", at.Host).header.Get("Set-Cookie"), ";")
	return s, []string{"Authorization", "", "Host", at.Host, "Cookie", pass}
}

func TestADevServerIsReachedOnlyByItsLinkAndHoldsNothingUp(t *testing.T) {
	w := confinedWorld(t, nil)
	id := w.servingTask()
	s := w.serve()
	events := s.follow("/v1/events?type=task&tail=0")
	s.refused(400, "POST /v1/tasks/"+id+"/server", nil)
	// It ignores $PORT, as some do.
	started := request[commands.Command](s, "POST /v1/tasks/"+id+"/server", object{"command": "./fake-site 5173"})
	s.refused(409, "POST /v1/tasks/"+id+"/server", object{"command": "true"})
	events.await("task.command_serving")

	site, browser := w.visitor(request[op.Link](s, "POST /v1/tasks/"+id+"/preview", nil).URL)
	site.expect(403, "GET /README", nil, "Host", browser[3], "Authorization", "Bearer "+s.token)
	site.expect(404, "GET /v1/whoami", nil, browser...)
	upgraded, err := site.open("GET /hmr", nil, append(browser, "Connection", "Upgrade", "Upgrade", "websocket", "Origin", "http://"+browser[3])...)
	w.must(err)
	defer func() { _ = upgraded.Body.Close() }()
	_, err = io.WriteString(upgraded.Body.(io.Writer), "ping\n")
	socket := bufio.NewReader(upgraded.Body)
	if echo, _ := socket.ReadString('\n'); echo != "ping\n" {
		t.Errorf("the socket echoed %q: %v", echo, err)
	}

	query[op.Told](w, "task", "message", id, "DO: echo anew > made")
	events.awaitTask(id, board.Verified)
	w.contains("the page", site.expect(200, "GET /made", nil, browser...).body, "anew")
	s.remote().printed(0, "task", "land", id)
	w.contains("its end", s.awaitOutput(started, "").Reason, "went on to land")
	_, _ = io.Copy(io.Discard, socket)
	site.expect(410, "GET /made", nil, browser...)
	if usual := query[op.Commands](w, "task", "commands", w.addTask("Another", "--no-start")).Serve; usual != started.Script {
		t.Errorf("the workspace remembers %q", usual)
	}
}

func TestADevServerUndoesNothingThatAMergeBrings(t *testing.T) {
	w := confinedWorld(t, nil)
	id, dir := w.provedTask()
	w.sh("git checkout -qb next && echo 'use it' > .envrc")
	w.commit()
	held, _ := w.lifeline(dir + "/fake-fifo")
	s := w.serve()
	events := s.follow("/v1/events?type=task&tail=0")
	started := request[commands.Command](s, "POST /v1/tasks/"+id+"/server", object{"command": "sleep 600 > fake-fifo"})
	held()
	w.printed(0, "task", "edit", id, "--base", "next")
	events.awaitTask(id, board.Open)
	events.awaitTask(id, board.Verified)
	if c := query[op.Commands](w, "task", "commands", id).Items[0]; c.Number != started.Number || !strings.Contains(c.Reason, "a merge") {
		t.Errorf("the dev server is %+v", c)
	}
	s.remote().printed(0, "task", "land", id)
	w.contains("the target's file", w.read(".envrc"), "use it")
}

func TestACommandFromTheHistoryNeverRunsWithAPlaceholderForItsSecret(t *testing.T) {
	const script = "echo ANTHROPIC_API_KEY=sk-ant-api03-AbCdEfGh1234567890AbCdEfGh1234567890AbCdEfGh > fake.env"
	w := newWorld(t, nil)
	id, dir := w.provedTask()
	w.printed(0, "task", "exec", id, script)
	w.contains("the refusal", w.printed(2, "task", "exec", id, query[op.Commands](w, "task", "commands", id).Items[0].Script), "placeholder")

	// The settings still have the secret of theirs.
	w.write(".reeve/config.yaml", fmt.Sprintf("worktree: {serve: %q}\n", script))
	w.sh("reeve trust && rm " + dir + "/fake.env")
	s := w.serve()
	offered := request[op.Commands](s, "GET /v1/tasks/"+id+"/commands", nil).Serve
	s.awaitOutput(request[commands.Command](s, "POST /v1/tasks/"+id+"/server", object{"command": offered}), "")
	if written := w.sh("cat " + dir + "/fake.env"); !strings.Contains(written, "AbCdEfGh") || offered == script {
		t.Errorf("%q wrote %q", offered, written)
	}
}

func TestADevServerNeedsNoReeveServerAndEndsWhenIdleOrCleanedAway(t *testing.T) {
	w := confinedWorld(t, nil)
	id := w.servingTask()
	w.write(".reeve/config.yaml", "worktree: {serve: ./fake-site}\n")
	w.contains("the refusal", w.printed(2, "task", "serve", id), "no command is known")
	w.sh("reeve trust")
	w.contains("the output", w.printed(1, "task", "serve", id, "--idle", "1ms"), "with no request")

	p := w.startCommand("task", "serve", id, "--json")
	var link op.Link
	for link.URL == "" {
		w.must(p.stdout.Decode(&link))
	}
	site, browser := w.visitor(link.URL)
	w.contains("the page", site.expect(200, "GET /README", nil, browser...).body, "a project")
	w.sh("reeve gc --all")
	p.expect(1)
	w.contains("its end", p.stderr.String(), "stopped by reeve gc")
	w.contains("the output", w.printed(0, "task", "exec", id, "ls"), "made")
}
