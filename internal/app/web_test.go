package app_test

import (
	"compress/gzip"
	"io"
	"net/http"
	"strings"
	"testing"

	"reeve/internal/op"
	"reeve/internal/platform/model/modeltest"
)

func TestPagesNeedACallerAndAllowOnlyTheirOwnFiles(t *testing.T) {
	w := newWorld(t, modeltest.Steps(say("Unused.")))
	w.commit()
	w.addTask("A private title", "--no-start")
	s, asBrowser := w.serve(), []string{"Accept", "text/html"}
	runner := request[op.NewToken](s, "POST /v1/tokens", object{"name": "runner", "scope": []string{"run"}}).Secret
	for _, path := range []string{"/", "/board", "/tasks/t1/changes", "/tasks/t1/evidence", "/tasks/t1/documents", "/tasks/t1/timeline", "/palette?q=private", "/bell"} {
		page := s.expect(http.StatusOK, "GET "+path, nil)
		w.contains("the policy", page.header.Get("Content-Security-Policy"), "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self';", "frame-ancestors 'none'")
		w.lacks(path, page.body, "<style", " style=", "<script>", "://")
		w.contains("caching", page.header.Get("Cache-Control"), "no-store")
		stranger := s.expect(http.StatusUnauthorized, "GET "+path, nil, append(asBrowser, "Authorization", "")...)
		w.contains("a stranger's page", stranger.body, "reeve signin")
		w.contains("a runner's page", s.expect(http.StatusForbidden, "GET "+path, nil, append(asBrowser, "Authorization", "Bearer "+runner)...).body, "read")
	}
	s.refused(http.StatusUnauthorized, "GET /live", nil, "Authorization", "")
	s.refused(http.StatusNotFound, "GET /tasks/t9/changes", nil)
	s.refused(http.StatusNotFound, "GET /v1/nothing", nil, asBrowser...)
	s.refused(http.StatusMethodNotAllowed, "POST /board", nil)
	w.contains("a browser's refusal", s.expect(http.StatusBadRequest, "GET /tasks/t1/timeline?before=<b>", nil, asBrowser...).body, "&lt;b&gt;")
}

func TestAssetsAreCompressedAndKeptUnderTheirVersion(t *testing.T) {
	w := newWorld(t, modeltest.Steps(say("Unused.")))
	s := w.serve()
	sheet := s.finds("/board", `rel="stylesheet" href="([^"]+)"`)
	got := s.expect(http.StatusOK, "GET "+sheet, nil, "Authorization", "", "Accept-Encoding", "gzip")
	w.contains("caching", got.header.Get("Cache-Control"), "immutable")
	packed, err := gzip.NewReader(strings.NewReader(got.body))
	w.must(err)
	styles, err := io.ReadAll(packed)
	w.must(err)
	w.contains("the styles", string(styles), "--accent:", ".diff-file")
	w.contains("caching of another version", s.expect(http.StatusOK, "GET /assets/old/app.css", nil).header.Get("Cache-Control"), "no-store")
	s.refused(http.StatusNotFound, "GET /assets/old/assets.go", nil)
	s.refused(http.StatusNotFound, "GET /assets/old/js", nil)
}

func TestThePagesStreamSaysWhatChangedAndNotHow(t *testing.T) {
	w := newWorld(t, modeltest.Steps(say("Unused.")))
	w.commit()
	w.addTask("Before", "--no-start")
	s := w.serve()
	stream := s.follow("/live")
	stream.await("hello")
	w.addTask("After", "--no-start")
	e := stream.await("task.created")
	w.contains("the event", e.Stream+" "+string(e.Data), "t2 null")
}

func TestAVerdictOnWorkThatHasChangedIsRefused(t *testing.T) {
	w := newWorld(t, modeltest.Steps(say("Unused.")))
	w.write("a.txt", strings.Repeat("same\n", 20))
	w.commit()
	w.addTask("Count", "--agent", "script:echo more >>a.txt", "--verify", "true")
	w.work(0)
	read := query[op.Diff](w, "task", "diff", "t1")
	w.steer("comment", "t1", "A note changes nothing")
	w.steer("approve", "t1", "--tree", read.To)
	w.sh("reeve task message t1 Again")
	w.work(0)
	w.fails("reeve task approve t1 --tree "+read.To, "has changed since you read it")
	w.fails("reeve task land t1 --tree "+read.To, "has changed since you read it")

	// What was read can still be read to its end.
	earlier := query[op.Diff](w, "task", "diff", "t1", "--from", read.From, "--to", read.To, "--whole")
	if lines := earlier.Files[0].Hunks[0].Lines; earlier.Added != 1 || len(lines) != 21 {
		t.Errorf("it adds %d lines to %v", earlier.Added, lines)
	}
}

func TestEvidenceIsStaleOnceTheFilesDiffer(t *testing.T) {
	w := newWorld(t, modeltest.Steps(say("Unused.")))
	w.commit()
	w.addTask("Count", "--agent", "script:echo more >>a.txt; test $(wc -l <a.txt) = 1", "--verify", "echo checked; test -f a.txt")
	w.work(0)
	s := w.serve()
	w.contains("the evidence", s.reads("/tasks/t1/evidence"), "fixed", "Before failed (exit 1)", "After passed", "It found no weakened test")
	w.lacks("the evidence", s.reads("/tasks/t1/evidence"), "stale")
	w.contains("the output", s.expect(http.StatusOK, "GET "+strings.Fields(s.finds("/tasks/t1/evidence", `data-src="(/outputs[^"]+)"`))[1], nil).body, "checked")
	s.stop()
	w.sh("reeve task message t1 Again")
	w.work(1)
	if page := w.serve().reads("/tasks/t1/evidence"); strings.Contains(page, "check passed") || strings.Contains(page, "After passed") && !strings.Contains(page, "stale") {
		t.Errorf("after a turn that changed the files and failed, the page says: %s", page)
	}
}

func TestChangesFoldAMovedFileAndSayWhatLinesCannot(t *testing.T) {
	w := newWorld(t, modeltest.Steps(say("Unused.")))
	w.write("old.txt", "kept\n")
	w.write("run.sh", "echo\n")
	w.commit()
	w.addTask("Move", "--agent", `script:mv old.txt new.txt; chmod +x run.sh; printf '\0' >data.bin; printf 'a\342\200\256b' >turned.txt`)
	w.work(0)
	s := w.serve()
	w.contains("the changes", s.reads("/tasks/t1/changes"),
		"new.txt moved from old.txt", "old.txt moved to new.txt", "mode changed from 100644 to 100755", "binary file", `a\u202eb`, "no newline")
	w.contains("a brief", s.expect(http.StatusOK, "GET /tasks/t1/changes/brief", nil).body, "moved from old.txt")
	s.refused(http.StatusBadRequest, "GET /tasks/t1/changes/piece?file=run.sh&from=--output=x", nil)
}

func TestAFoldersCommandsAreMaskedForOneWhoCannotTrustIt(t *testing.T) {
	w := newWorld(t, modeltest.Steps(say("Unused.")))
	key := "sk-ant-api03-" + strings.Repeat("aB3x", 12)
	w.write(".reeve/config.yaml", "verify: [API_KEY="+key+" make]\n")
	s := w.serve()
	route := "GET /v1/inspection?dir=" + w.path(".")
	w.contains("an owner's view", s.expect(http.StatusOK, route, nil).body, key)
	shown := s.expect(http.StatusOK, route, nil, "Reeve-Scopes", "read").body
	w.contains("a reader's view", shown, "API_KEY=", " make")
	w.lacks("a reader's view", shown, key)
}
