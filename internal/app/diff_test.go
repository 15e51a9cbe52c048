package app_test

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"reeve/internal/op"
	"reeve/internal/platform/model/modeltest"
	"reeve/internal/work/board"
	"reeve/internal/work/review"
)

// shellAgent runs what follows the last "DO: " of its prompt.
const shellAgent = `script:sed -n 's/^.*DO: //p' | tail -n 1 | sh`

func (w *world) plain(args ...string) string {
	w.Helper()
	out, err := w.command(args...).Output()
	w.must(err)
	return string(out)
}

// changed checks a diff's files, each given as "path +added -deleted".
func (w *world) changed(want string, args ...string) op.Diff {
	w.Helper()
	d := query[op.Diff](w, append([]string{"task", "diff"}, args...)...)
	var got []string
	for _, f := range d.Files {
		got = append(got, fmt.Sprintf("%s +%d -%d", f.Path, f.Added, f.Deleted))
	}
	if strings.Join(got, ", ") != want {
		w.Errorf("task diff %v has %q, want %q", args, got, want)
	}
	return d
}

func (w *world) tell(id, command string) {
	w.Helper()
	query[op.Told](w, "task", "message", id, "DO: "+command)
	w.work(0)
}

func TestATasksDiffIsAPatchThatGitApplies(t *testing.T) {
	w := newWorld(t, nil)
	for name, content := range map[string]string{"crlf": "a\r\nb\r\n", "gone": "x\n", "run": "true\n", "link": "file\n", "dir": "file\n", "text": "-- a\nb"} {
		w.write(name, content)
	}
	w.write("change.sh", `printf 'a\r\nc\r\n' > crlf; rm gone link dir; chmod +x run; ln -s run link; mkdir dir; echo in > dir/in
printf '++ a\nb\n\377\033[2J' > text; printf '\0\1\2' > binary; echo x > 'sp ace'; echo y > 'ü"q'; touch empty; seq 6000 > huge; head -c 200000 /dev/zero | tr '\0' x > wide`)
	w.commit()
	id := w.addTask("Change all", "--agent", "script:sh change.sh")
	w.work(0)
	branch := w.task(id, board.Done, "Review").Branch

	patch := filepath.Join(t.TempDir(), "patch")
	w.must(os.WriteFile(patch, []byte(w.plain("task", "diff", id)), 0o600))
	w.sh("git apply --index " + patch + " && git diff --cached --exit-code " + branch + " && git reset -q --hard")

	files := map[string]review.File{}
	s := w.serve()
	for cursor := ""; len(files) == 0 || cursor != ""; {
		page := request[op.Diff](s, "GET /v1/tasks/"+id+"/diff?limit=5&cursor="+strings.ReplaceAll(cursor, " ", "+"), nil)
		for _, f := range page.Files {
			files[f.Path] = f
		}
		cursor = page.Next
	}
	if len(files) != 13 || !files["binary"].Binary || !files["huge"].Truncated || files["huge"].Hunks != nil || files["run"].NewMode != "100755" ||
		len(files["link"].Hunks) != 2 || !files["wide"].Hunks[0].Lines[0].Cut || files[`ü"q`].Hunks[0].Lines[0].Text != "y" {
		t.Errorf("the files are %.3000s", fmt.Sprint(files))
	}
	if line := files["crlf"].Hunks[0].Lines[2]; line != (review.Line{Kind: review.Added, New: 2, Text: "c\r"}) {
		t.Errorf("the new line is %+v", line)
	}
	if huge := s.remote().changed("huge +6000 -0", id, "--file", "./huge").Files[0]; huge.Truncated || len(huge.Hunks[0].Lines) != 6000 {
		t.Error("a large file that is asked for alone is not whole")
	}
	w.contains("the stat", s.remote().plain("task", "diff", id, "--stat"), "13 files changed")
	w.contains("the refusal", s.refused(http.StatusNotFound, "GET /v1/tasks/"+id+"/patch?file=in", nil).Hint, "dir/in")
}

func TestATurnsDiffLeavesOutWhatWasMergedBeforeIt(t *testing.T) {
	w := newWorld(t, nil)
	w.write("check.sh", "! test -f theirs || test -f mended")
	w.commit()
	id := w.addTask("First DO: echo 1 > one", "--agent", `script:if test -f theirs; then echo 3 > mended; else sed -n 's/^.*DO: //p' | tail -n 1 | sh; fi`, "--verify", "sh check.sh")
	w.work(0)
	w.tell(id, "echo 2 > two")
	if approved := query[op.TaskDetail](w, "task", "approve", id); approved.State != board.Verified {
		t.Errorf("approved, it is %s", approved.State)
	}
	w.changed("", id, "--since-review")
	w.write("theirs", "theirs\n")
	w.sh("git add theirs && git -c user.name=P -c user.email=p@example.com commit -qm theirs")
	w.work(0, "--land")

	check := func() {
		t.Helper()
		w.changed("mended +1 -0, one +1 -0, two +1 -0", id)
		w.changed("one +1 -0", id, "--turn", "1")
		w.changed("two +1 -0", id, "--turn", "2")
		w.changed("mended +1 -0", id, "--turn", "3")
		w.changed("mended +1 -0", id, "--since-review")
	}
	if w.task(id, board.Landed, "Done").WorkDir != "" {
		t.Error("the checkout has not been cleaned away")
	}
	check()
	records := filepath.Join(w.home, "snapshots")
	w.must(os.Rename(records, records+".gone"))
	check()
	w.startCommand("task", "diff", id, "--turn", "4").expect(2)
}

func TestATaskThatSharesACheckoutShowsOnlyItsOwnWork(t *testing.T) {
	w := newWorld(t, nil)
	w.commit()
	owner := w.addTask("Owner DO: echo 1 > a", "--agent", shellAgent)
	w.work(0)
	sharer := w.addTask("Sharer", "--parent", owner, "--share", "--agent", "script:cat > /dev/null; echo 1 >> b")
	w.work(0)
	w.tell(owner, "echo 1 > c")
	w.tell(sharer, "again")
	w.changed("b +2 -0", sharer)
	w.changed("b +1 -0", sharer, "--turn", "2")
	w.changed("c +1 -0", owner, "--turn", "2")
	w.changed("a +1 -0, b +2 -0, c +1 -0", owner)
}

func TestADiffOfARunningTaskDisturbsNothingAndMasksSecrets(t *testing.T) {
	const key = "hunter2-hunter2-hunter2"
	w, model := puppetWorld(t)
	w.env = append(w.env, "OPENAI_API_KEY="+key)
	w.commit()
	id := w.addTask("Write a", "--verify", "false", "--attempts", "1")
	w.startCommand("task", "diff", id).expect(2)
	p := w.startWork()
	(<-model).with(writes("a"))
	cue := <-model
	dir := w.task(id, board.Running, "In Progress").WorkDir
	w.write(filepath.Join(dir, "leak"), "key: "+key+"\n")
	w.write(filepath.Join(dir, "leak.bin"), "\x00"+key)
	indexes := func() string {
		return fmt.Sprintf("%x", sha256.Sum256([]byte(w.sh("find "+w.home+" -name index | sort | xargs cksum"))))
	}
	before := indexes()
	d := w.changed("a +1 -0, leak +1 -0, leak.bin +0 -0", id, "--turn", "1")
	patch := w.plain("task", "diff", id)
	if !d.Live || !d.Files[1].Masked || strings.Contains(patch+fmt.Sprint(d), key) || strings.Contains(patch, "GIT binary") || indexes() != before {
		t.Errorf("the diff is %+v, and the patch:\n%s", d, patch)
	}
	cue.with(modeltest.Reply{Text: "Done."})
	p.expect(3)
	w.task(id, board.Unverified, "In Progress")
	w.changed("a +1 -0, leak +1 -0, leak.bin +0 -0", id)
}

func TestADiffCoversEachRepositoryAndAConflictsTurn(t *testing.T) {
	const commit = "git add . && git -c user.name=P -c user.email=p@example.com commit -qm c"
	w := newWorld(t, nil)
	w.write("../lib/l", "l\n")
	w.sh("cd ../lib && git init -q && " + commit)
	w.write("f", "f\n")
	w.commit()
	id := w.addTask("Both", "--repo", w.dir, "--repo", w.path("../lib"), "--verify", "true",
		"--agent", "script:if grep -q '<<<' f; then echo both > f; else echo ours > f; echo more >> ../lib/l; fi")
	w.work(0)
	w.note("comment", id, "../lib/l:2", "More of what?")
	w.sh("echo theirs > f && " + commit + " && cd ../lib && touch other && " + commit)
	w.work(0, "--land")

	w.changed("f +1 -1, ../lib/l +1 -0", id)
	w.changed("../lib/l +1 -0", id, "--file", "../lib/l")
	w.changed("f +1 -5", id, "--turn", "2")
	w.notes(id, "1 draft ../lib/l:2")
}
