package app_test

import (
	"net/http"
	"strings"
	"testing"

	"reeve/internal/op"
	commands "reeve/internal/work/console"
)

func TestTheFilesAndRunTabsShowEachStageOfATaskAndNoMarkup(t *testing.T) {
	w := newWorld(t, nil)
	other := w.dir + "-docs"
	w.sh("git init -q " + other + " && cd " + other + " && echo theirs > guide && git add . && git -c user.name=a -c user.email=a@b commit -qm guide")
	w.write("<b>?/#.go", "// <script>\u202e\n")
	id, dir := w.provedTask("--repo", ".", "--repo", other)
	held := w.addTask("Later", "--no-start")
	s := w.serve()
	page := func(path string, headers ...string) string {
		body := s.expect(http.StatusOK, "GET /tasks/"+path, nil, headers...).body
		if strings.Contains(body, "<b>") || strings.Contains(body, "<script>") {
			t.Errorf("%s holds markup", path)
		}
		return body
	}
	w.contains("a task that has not started", page(held+"/files")+page(held+"/run"), "No files yet", "Nothing to run in yet")
	w.contains("the top folder", page(id+"/files"), `href="/tasks/t1/files/%3Cb%3E%3F"`, `href="/tasks/t1/files?repo=project-docs"`)
	w.contains("the file", page(id+"/files/%3Cb%3E%3F/%23.go"), `id="L1"`, `&lt;script&gt;\u202e`)
	w.contains("the other repository", page(id+"/files/guide?repo=project-docs"), "theirs")
	w.contains("the search", page(id+"/files?match=gui"), "/tasks/t1/files/guide?repo=project-docs")
	w.contains("a missing file", page(id+"/files/none"), "has no file")

	s.awaitOutput(request[commands.Command](s, "POST /v1/tasks/"+id+"/commands", object{"command": "echo '<b>'$((6*7)); exit 3"}), "")
	w.contains("the Run tab", page(id+"/run"), "&lt;b&gt;42", "failed (exit 3)", "vscode://file"+dir, `id="exec"`)
	reader := request[op.NewToken](s, "POST /v1/tokens", object{"name": "reader", "scope": []string{"read"}})
	if body := page(id+"/run", "Authorization", "Bearer "+reader.Secret); strings.Contains(body, `id="exec"`) || !strings.Contains(body, "takes the approve scope") {
		t.Error("a reader is offered a command")
	}
	s.remote().printed(0, "task", "land", id)
	w.contains("a task that has landed", page(id+"/run")+page(id+"/files"), "has landed, so", "&lt;b&gt;42", "made")
}
