package app_test

import (
	"io"
	"net/http/cgi"
	"os/exec"
	"testing"
)

func TestAPackIsInstalledAndUpdatedFromAGitServer(t *testing.T) {
	w := quietWorld(t)
	git, err := exec.LookPath("git")
	w.must(err)
	w.sh("mkdir packs && cd packs && reeve pack new kit")
	w.write("packs/kit/commands/greet.md", "Say first.")
	w.commit()
	w.sh("git tag v1")
	w.write("packs/kit/commands/greet.md", "Say second.")
	w.commit()
	server := w.mock(&cgi.Handler{Path: git, Stderr: io.Discard, Args: []string{"http-backend"}, Env: []string{"GIT_HTTP_EXPORT_ALL=1", "GIT_PROJECT_ROOT=" + w.path("..")}})
	install := "reeve pack install " + server + "/project/.git --path packs/kit --yes"
	const show = " && reeve skill show kit:greet"

	w.contains("the tagged pack", w.sh(install+" --ref v1"+show), "Say first.")
	w.contains("the latest", w.sh("reeve pack remove kit && "+install+show), "Say second.")
	w.write("packs/kit/commands/greet.md", "Say third.")
	w.commit()
	w.contains("the update", w.sh("reeve pack update kit --yes"+show), "Say third.")
	w.contains("the error", w.sh("! reeve pack install "+server+"/missing.git --yes 2>&1"), "git ls-remote")
}
