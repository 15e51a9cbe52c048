package app_test

import (
	"net/http"
	"net/url"
	"strings"
	"testing"

	"reeve/internal/op"
	"reeve/internal/work/board"
	"reeve/internal/work/checkout"
)

func namesIn(v op.FileView) string {
	var names []string
	for _, e := range v.Entries {
		names = append(names, e.Name)
	}
	return strings.Join(names, " ")
}

func pathsIn(found op.FileMatches) string {
	var paths []string
	for _, m := range found.Items {
		paths = append(paths, m.Relative)
	}
	return strings.Join(paths, " ")
}

func TestATasksFilesAreShownWithinTheirBoundsBeforeAndAfterItLands(t *testing.T) {
	const password = "zq8Xk29fLm03"
	w := newWorld(t, nil)
	w.write(".gitignore", "local.env\nagain.env\npipe\n")
	w.write("private/plan", "hush")
	w.write("make.sh", `mkdir src; echo 'package a' > src/a.go; printf '\211PNG\r\n\032\n\0' > dot.png; printf '\0\1' > data; seq 200000 > long
ln -s private door; ln -s ../.. up; mkfifo pipe; cp local.env again.env`)
	w.commit()
	w.write("local.env", "DB_PASSWORD="+password+"\n")
	id := w.addTask("Make files", "--agent", "script:sh make.sh", "--copy", "local.env", "--deny", "Read(private/**)")
	w.contains("the refusal", w.printed(2, "task", "files", id), "has no files yet")
	w.work(0)
	s := w.serve()
	route := func(kind, path string) string {
		return "GET /v1/tasks/" + id + "/" + kind + "?path=" + url.QueryEscape(path)
	}
	file := func(path string) op.FileView { return request[op.FileView](s, route("files", path), nil) }

	if env := file("again.env"); !strings.HasPrefix(env.Text, "DB_PASSWORD=") || strings.Contains(env.Text, password) || file("pipe").Kind != checkout.Special {
		t.Errorf("the copied file reads %q, and the FIFO is %+v", env.Text, file("pipe"))
	}
	for _, live := range []bool{true, false} {
		top := file("")
		if w.contains("the top folder", namesIn(top), "src .gitignore", "dot.png"); top.Live != live || strings.Contains(namesIn(top), ".git ") {
			t.Errorf("the top folder is %+v", top)
		}
		if long := file("long"); !long.Cut || len(long.Text) > 512<<10 || !file("data").Binary || file("src/./a.go").Text != "package a\n" ||
			file("up").Text != "../.." || namesIn(file("src")) != "a.go" {
			t.Errorf("live %v: a file is not as it was written", live)
		}
		if got := s.expect(http.StatusOK, route("image", "dot.png"), nil); got.header.Get("Content-Type") != "image/png" || len(got.body) != 9 {
			t.Errorf("the image is %+v", got)
		}
		s.refused(http.StatusBadRequest, route("image", "data"), nil)
		for path, status := range map[string]int{"private/plan": 403, "local.env": 403, ".git/config": 403, "door/plan": 404, "up/x": 404, "long/x": 404, "../x": 400, "/etc": 400, "s*": 404} {
			s.refused(status, route("files", path), nil)
		}
		if got := pathsIn(query[op.FileMatches](w, "task", "find", id, "a")); got != "src/a.go data README make.sh" {
			t.Errorf("live %v: found %q", live, got)
		}
		if live {
			w.sh("reeve task land " + id + " && reeve gc")
			w.task(id, board.Landed, "Done")
		}
	}
	w.contains("the listing", s.remote().plain("task", "files", id), "src/", "dot.png")
}

func TestADiffBetweenChosenTreesShowsNoHiddenFile(t *testing.T) {
	w := newWorld(t, nil)
	w.write("hidden", "hush")
	id, _ := w.provedTask("--deny", "Read(hidden)")
	empty := strings.TrimSpace(w.sh("git hash-object -t tree /dev/null"))
	for _, args := range [][]string{{"diff", id, "--from", empty, "--json"}, {"patch", id, "--to", empty, "--file", "hidden"}} {
		if out, _ := w.command(append([]string{"task"}, args...)...).CombinedOutput(); strings.Contains(string(out), "hush") || !strings.Contains(string(out), "is not shown") {
			t.Errorf("%v printed %s", args, out)
		}
	}
	w.contains("another file", w.printed(0, "task", "diff", id, "--from", empty, "--file", "README"), "a project")
}

// printed runs a command that must end with this exit code, and returns all that it printed.
func (w *world) printed(code int, args ...string) string {
	w.Helper()
	cmd := w.command(args...)
	out, _ := cmd.CombinedOutput()
	if cmd.ProcessState.ExitCode() != code {
		w.Fatalf("%v: %v, want exit %d\n%s", args, cmd.ProcessState, code, out)
	}
	return string(out)
}

func TestASessionsFilesAreFoundByNameTheBestFirst(t *testing.T) {
	w := newWorld(t, nil)
	w.write(".gitignore", "built/\n")
	for _, name := range []string{"built/parse.go", "lib/Parser.go", "lib/reparse.go", "parse/x.go", "pa_r_se.go", "other.go", "parse.key"} {
		w.write(name, "")
	}
	w.commit()
	id := w.run(0, "Look", "--agent", "script:true", "--deny", "Read(*.key)").Session
	if got := pathsIn(query[op.FileMatches](w, "session", "find", id, "parse")); got != "lib/Parser.go lib/reparse.go parse/x.go pa_r_se.go" {
		t.Errorf("found %q", got)
	}
	if found := query[op.FileMatches](w, "session", "find", id, "--limit", "2"); len(found.Items) != 2 || !found.More {
		t.Errorf("found %+v", found)
	}
}
