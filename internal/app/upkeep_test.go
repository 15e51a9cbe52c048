package app_test

import (
	"archive/zip"
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"reeve/internal/agent/session"
	"reeve/internal/op"
	"reeve/internal/platform/hint"
	"reeve/internal/platform/model/modeltest"
	"reeve/internal/platform/store"
	"reeve/internal/platform/store/pgtest"
	"reeve/internal/platform/store/storetest"
	"reeve/internal/work/upkeep"
)

func (w *world) unzip(file string) map[string]string {
	w.Helper()
	archive, err := zip.OpenReader(w.path(file))
	w.must(err)
	files := map[string]string{}
	for _, f := range archive.File {
		r, err := f.Open()
		w.must(err)
		content, err := io.ReadAll(r)
		w.must(err)
		files[f.Name] = string(content)
	}
	w.must(archive.Close())
	return files
}

// rezip writes a copy of an archive with one file set.
func (w *world) rezip(from, to, name, content string) {
	files := w.unzip(from)
	files[name] = content
	_, err := upkeep.Save(w.path(to), true, func(out io.Writer) error {
		archive := upkeep.NewArchive(out)
		for name, content := range files {
			w.must(archive.Add(name, []byte(content)))
		}
		return archive.Close()
	})
	w.must(err)
}

// age moves the times that retention goes by into the past.
func (w *world) age(days int) {
	for table, column := range map[string]string{"sessions": "updated", "blobs": "stored", "blob_uses": "time", "requests": "created", "audit": "time"} {
		w.sql(fmt.Sprintf("UPDATE %s SET %s = %[2]s - $2 WHERE tenant = $1", table, column), int64(days)*24*time.Hour.Microseconds())
	}
}

func (w *world) rows(from string, args ...any) (n int) {
	w.inStore(func(tx *store.Tx) (err error) {
		n, err = store.One(tx.Reader, store.Column[int], "SELECT count(*) FROM (SELECT 1 FROM "+from+") found WHERE $1 <> ''", args...)
		return err
	})
	return n
}

func (w *world) putBlob(content string) string {
	w.write("upload", content)
	return query[op.Blob](w, "blob", "put", "upload").Hash
}

func TestARestoredServerRepeatsNothingUntilAPersonSaysSo(t *testing.T) {
	pgtest.OnlySQLite(t)
	w := newWorld(t, modeltest.Steps(calls(call("bash", "command", "echo ran >>log; cat gate"), call("bash", "command", "echo next >>log")), say("Done.")))
	w.sh("mkfifo gate")
	s := w.serve()
	id := request[op.SessionDetail](s, "POST /v1/sessions", object{"dir": w.dir}).ID
	events := s.follow("/v1/sessions/" + id + "/events")
	s.expect(202, "POST /v1/sessions/"+id+"/messages", object{"text": "walrus", "attachments": []object{{"name": "a.txt", "blob": w.putBlob("attached")}}})
	events.await("tool.started")
	s.expect(202, "POST /v1/sessions/"+id+"/messages", object{"text": "later"})
	s.remote().sh("reeve backup b.zip")
	w.sh("echo >gate")
	events.await("run.ended")
	events.await("run.ended")
	w.must(events.Close())
	w.fails("reeve restore --force b.zip", "another process is using")
	s.stop()
	w.fails("reeve restore b.zip", "not empty", "--force")

	done, asked := query[op.Restored](w, "restore", "--force", "b.zip"), len(w.asked())
	if len(done.Paused) != 1 || w.read(done.Aside[0]+"/reeve.db") == "" || w.sh("cat "+w.home+"/attachments/*/*/a.txt") != "attached" {
		t.Fatalf("restored %+v", done)
	}
	w.sh("reeve doctor --repair")
	s.restart()
	if d := request[op.SessionDetail](s, "GET /v1/sessions/"+id, nil); d.Status != op.Idle || d.Queued != 1 || w.rows("sessions WHERE due > 0") > 0 || len(w.asked()) != asked {
		t.Errorf("the restored session is %+v", d)
	}
	events = s.follow(fmt.Sprintf("/v1/sessions/%s/events?after=%d", id, query[op.SessionDetail](w, "session", "show", id).Seq))
	s.expect(202, "POST /v1/sessions/"+id+"/resume", nil)
	events.await("run.ended")
	w.contains("the request", string(w.lastAsked().Body), "Reeve was stopped while", "restored from a backup", "later")
	if log := w.read("log"); log != "ran\nnext\n" {
		t.Errorf("the commands wrote %q", log)
	}
	w.sh("reeve session verify " + id)
	w.finds("walrus", id)
}

func TestRestoreChecksTheArchiveFirstAndRescuesADamagedHome(t *testing.T) {
	pgtest.OnlySQLite(t)
	w := newWorld(t, modeltest.Steps(say("Done.")))
	id := w.run(0, "Work").Session
	w.sh("reeve backup b.zip")
	w.fails("reeve backup b.zip", "there already")
	if info, err := os.Stat(w.path("b.zip")); err != nil || info.Mode() != 0o600 {
		t.Errorf("the backup is %v: %v", info, err)
	}
	for want, file := range map[string][2]string{
		"which no backup does": {"data/saved/../../../out", "x"}, `"data/token"`: {"data/token", "x"},
		"newer Reeve": {"manifest.json", `{"format":99}`}, "can't be used": {"data/reeve.db", strings.Repeat("junk", 100)},
	} {
		w.rezip("b.zip", "bad.zip", file[0], file[1])
		w.fails("reeve restore --force bad.zip", want)
	}
	w.write("bad.zip", w.read("b.zip")[:2000])
	w.fails("reeve restore --force bad.zip", "can't be restored")
	w.sql(`UPDATE events SET data = '{}' WHERE tenant = $1 AND seq = 2`)
	w.sh("reeve backup --force bad.zip")
	w.fails("reeve restore --force bad.zip", "is broken")
	if left := w.sh("ls -A " + w.home); strings.Contains(left, "replaced") || strings.Contains(left, "draft") {
		t.Errorf("refusals left %s", left)
	}

	w.write(w.home+"/reeve.db", strings.Repeat("junk", 100))
	w.sh("reeve bundle rescue.zip; reeve restore --force b.zip; reeve session verify " + id)
	w.sh("export REEVE_HOME=$PWD/new; reeve restore b.zip; reeve run --continue More; reeve session verify " + id)
	if header := w.read("new/reeve.db")[18]; header != 2 {
		t.Error("the restored database has no write-ahead log")
	}
}

func TestBackupsAndBundlesLeakNoKey(t *testing.T) {
	const header, login, inQuery, variable, stored = "plainheaderword", "plainloginword", "plainqueryword", "env0123456789abcdef", "plainvaultword"
	w := newWorld(t, func(modeltest.Request) modeltest.Reply { return say("Done.") })
	w.env = append(w.env, "SERVICE_TOKEN="+variable)
	w.sh("echo " + stored + " | reeve secret set MINE")
	w.write(w.home+"/config.yaml", w.read(w.home+"/config.yaml")+fmt.Sprintf(
		"  other: {base_url: \"http://me:%s@127.0.0.1:1/v1?k=%s\", headers: {X-Own: Bearer %s}}\n# %s %s\n", login, inQuery, header, variable, stored))
	s := w.serve()
	w.sh("reeve backup b.zip; reeve bundle plain.zip")
	id := w.run(0, strings.Join([]string{"walrus", header, login, inQuery, variable, stored, s.token}, " ")).Session
	s.remote().sh("reeve bundle full.zip --session " + id)
	for _, file := range []string{"b.zip", "plain.zip", "full.zip"} {
		for name, content := range w.unzip(file) {
			for _, key := range []string{header, login, inQuery, variable, stored, s.token} {
				if strings.Contains(content, key) || strings.Contains(name, "secrets") {
					t.Errorf("%s in %s holds %s", name, file, key)
				}
			}
		}
	}
	w.contains("the backup", fmt.Sprint(w.unzip("b.zip")["config/config.yaml"]), "X-Own")
	w.contains("the bundle", fmt.Sprint(w.unzip("full.zip")), "walrus", `"chains"`, `"X-Own"`, `"sessions": 1`)
	if w.sh("reeve bundle --force plain.zip"); strings.Contains(fmt.Sprint(w.unzip("plain.zip")), "walrus") {
		t.Error("a bundle holds a prompt unasked")
	}
	for _, broken := range []string{"{headers: {X: %s", "{headers: %s}", "{headers: [%s]}", "{api_key: %s}", "{api_key_env: %s-x}", `{base_url: "ftp://me:%s@h"}`, `{base_url: "me:%s@h"}`, "{headers: {X:%s}}"} {
		w.write(w.home+"/config.yaml", "providers:\n  other: "+fmt.Sprintf(broken, header))
		if w.sh("reeve bundle --force plain.zip"); strings.Contains(fmt.Sprint(w.unzip("plain.zip")), header) {
			t.Errorf("a bundle quotes the key in %s", broken)
		}
	}
}

func TestPruningBlobsKeepsChainsSoundAndWhatIsNeeded(t *testing.T) {
	w := newWorld(t, modeltest.Steps(bash("seq 50000"), bash("seq 60000"), say("Done.")))
	r := w.run(0, "Work")
	outputs := payloads[session.ToolFinished](w, r.events)
	output, damaged := outputs[0].OutputBlob, outputs[1].OutputBlob
	loose, queued, withdrawn := w.putBlob("loose"), w.putBlob("queued"), w.putBlob("withdrawn")
	post := func(tx *store.Tx, blob string) (string, error) {
		return session.Post(tx, r.Session, session.UserMessage{Source: session.FromPerson, Attachments: []session.Attachment{{Name: "a", Blob: blob}}})
	}
	w.inStore(func(tx *store.Tx) error {
		_, errQueued := post(tx, queued)
		id, err := post(tx, withdrawn)
		return errors.Join(errQueued, err, session.Withdraw(tx, r.Session, id))
	})
	prunes := func(blobs, emptied int, args ...string) {
		t.Helper()
		if got := query[upkeep.Pruned](w, append([]string{"prune"}, args...)...); got.Blobs != blobs || got.Emptied != emptied {
			t.Errorf("pruned %+v, want %d blobs and %d emptied", got, blobs, emptied)
		}
	}
	prunes(0, 0)
	w.age(3)
	prunes(1, 1, "--dry-run")
	prunes(1, 1)
	w.inStore(func(tx *store.Tx) error {
		for _, gone := range []string{loose, withdrawn} {
			if err := upkeep.Fold(tx, store.Event{Stream: r.Session, Blobs: []string{gone}}); hint.KindOf(err) == "" {
				t.Errorf("a message that comes too late for its blob gets %v", err)
			}
		}
		return nil
	})
	w.sh("reeve blob get " + output + " >output; reeve settings set retention.blobs 2d")
	w.sql(`UPDATE blobs SET data = 'other' WHERE tenant = $1 AND hash = $2`, damaged)
	if os.Getenv(pgtest.Variable) == "" {
		prunes(0, 1)
	} else {
		prunes(1, 1) // The settings as they were are a blob too.
	}
	w.fails("reeve session verify "+r.Session, "was changed")
	w.sql(`UPDATE blobs SET data = $3 WHERE tenant = $1 AND hash = $2`, damaged, []byte(w.sh("seq 60000")+"\n"))
	w.contains("verify", w.sh("reeve session verify "+r.Session), "2 blobs pruned")
	w.fails("reeve blob get "+output, "was pruned on")
	w.sh("reeve blob get " + queued + "; reeve session verify $(reeve session fork " + r.Session + ")")
	w.sh("reeve blob put output; reeve blob get " + output + " | cmp - output")
}

func TestTheTrashIsDeletedWholeAndSpendStays(t *testing.T) {
	w := newWorld(t, func(modeltest.Request) modeltest.Reply { return say("Done.") })
	old, held := w.run(0, "walrus", "--request-id", "a", "--verify", "true", "--allow-empty").Session, w.run(0, "held").Session
	w.run(0, "kept", "--request-id", "b")
	w.write(w.home+"/attachments/"+old+"/x/a", "attached")
	w.fails("reeve session delete "+old, "not in the trash")
	fork := w.sh("reeve session fork " + old + " 2>/dev/null")
	w.sh(fmt.Sprintf("reeve session create --request-id c; reeve session lend %s %s; reeve session trash %[1]s; reeve session trash %[3]s", old, t.TempDir(), held))
	w.sql(`INSERT INTO grants VALUES ($1, 'x', 'Bash(a)', 1), ($1, 'x', 'Bash(b)', 0)`)
	w.age(29)
	if got := query[upkeep.Pruned](w, "prune"); got != (upkeep.Pruned{Grants: 1}) {
		t.Errorf("before their time, pruned %+v", got)
	}
	w.age(2)
	db, err := storetest.Open(t, w.home)
	w.must(err)
	lease, err := db.Acquire(t.Context(), held)
	w.must(err)
	w.sh("reeve settings set retention.audit 30d")
	w.fails("reeve session delete "+held, "in use")
	if got := query[upkeep.Pruned](w, "prune"); got.Sessions != 2 || got.Audit == 0 || w.rows("requests WHERE scope = 'run'") != 1 {
		t.Errorf("pruned %+v", got)
	}
	lease.Release(t.Context())
	w.must(db.Close())
	w.sh("reeve session delete " + held)
	for _, from := range []string{"events WHERE stream", "streams WHERE id", "passages WHERE session", "leases WHERE name", "grants WHERE owner", "attention WHERE session", "remains WHERE session"} {
		if n := w.rows(from+" IN ($2, $3)", old, held); n > 0 {
			t.Errorf("%d are left of %s", n, from)
		}
	}
	if w.rows("spend") != 3 || w.rows("requests") != 1 || w.rows("passage_text") != w.rows("passages") || w.sh("ls "+w.home+"/attachments") != "" {
		t.Error("the wrong things are left")
	}
	w.finds("walrus", fork)
	w.run(0, "--session", fork, "More", "--allow-empty")
}

func TestAServerPrunesAtItsStart(t *testing.T) {
	w := newWorld(t, modeltest.Steps(say("Done.")))
	w.sh("reeve session trash " + w.run(0, "Work").Session)
	w.age(31)
	cmd := w.command("serve", "--listen", "127.0.0.1:0")
	log, err := cmd.StderrPipe()
	w.must(errors.Join(err, cmd.Start()))
	defer time.AfterFunc(patience, func() { _ = cmd.Process.Kill() }).Stop()
	for lines := bufio.NewScanner(log); lines.Scan() && !strings.Contains(lines.Text(), "pruned"); {
		continue
	}
	w.must(cmd.Process.Kill())
	if _ = cmd.Wait(); w.rows("events") > 0 {
		t.Error("the session is still there")
	}
}

func TestRepairMendsOnceAndRewritesNoChain(t *testing.T) {
	pgtest.OnlySQLite(t)
	w := newWorld(t, modeltest.Steps(bash("cat gate"), say("Done.")))
	w.sh("mkfifo gate")
	p := w.start("walrus")
	p.await("tool.started")
	weak := func(args ...string) (names string) {
		t.Helper()
		var findings []op.Finding
		w.must(json.Unmarshal([]byte(w.sh("reeve doctor --json "+strings.Join(args, " "))), &findings))
		for _, f := range findings[4:] {
			if f.Status != op.Sound || strings.HasPrefix(f.Detail, "mended") {
				names += " " + f.Name
			}
		}
		return names
	}
	if got := weak("--repair"); got != "" {
		t.Errorf("beside a live run, mended%s", got)
	}
	w.must(p.Process.Kill())
	p.wait()
	stuck := query[op.SessionDetail](w, "session", "create").ID
	w.inStore(func(tx *store.Tx) error {
		_, err := session.Post(tx, stuck, session.UserMessage{Source: session.FromPerson, Text: "Hello"})
		return err
	})
	w.must(os.Chmod(w.home+"/reeve.db", 0o644))
	draft := filepath.Join(w.home, "reeve-1")
	w.must(os.Mkdir(draft, 0o700|os.ModeSticky))
	w.sql(`DELETE FROM passages WHERE tenant = $1`)
	for _, got := range []string{weak(), weak("--repair")} {
		if got != " files locks sessions search" {
			t.Errorf("found%s", got)
		}
	}
	if got := weak("--repair"); got != "" || w.rows("sessions WHERE due > 0 AND id = $2", stuck) != 1 || w.rows("sessions WHERE due > 0") != 1 {
		t.Errorf("the second time, mended%s", got)
	}
	w.finds("walrus", p.Session)
	w.contains("the ledger", w.sh("reeve session events "+p.Session), "outcome unknown")

	w.sql(`DELETE FROM passage_text_data WHERE id > 10`)
	if got := weak("--repair"); got != " search" {
		t.Errorf("with a damaged index, mended%s", got)
	}
	w.finds("walrus", p.Session)
	w.sql(`UPDATE events SET time = 1 WHERE tenant = $1 AND seq = 2`)
	w.fails("reeve doctor --repair", "event 2 does not match")
	w.fails("reeve session verify "+p.Session, "event 2")
}

func TestABackupBringsBackSkillsAndPacksAndNoSecretOfAServer(t *testing.T) {
	w := newWorld(t, nil)
	w.write(w.home+"/skills/deploy/SKILL.md", "---\nname: deploy\ndescription: Ships it\n---\nRun ship.sh with "+memorySecret)
	w.write(w.home+"/skills/deploy/ship.sh", "#!/bin/sh\necho shipped")
	w.write(w.home+"/skills/deploy/large", strings.Repeat("x", 5<<20))
	w.write("../private", "CONFIDENTIAL")
	w.addSettings("mcp_servers: {db: {command: db, args: [--token, CONFIDENTIAL1, --api-key=CONFIDENTIAL2], env: {DB_PASSWORD: CONFIDENTIAL3, GH_PAT: CONFIDENTIAL4}}}\n")
	w.sh(`chmod +x $REEVE_HOME/skills/deploy/ship.sh; reeve pack new starter; reeve pack install starter --yes
		ln -s $PWD/../private $REEVE_HOME/packs/starter/data/link; reeve backup b.zip`)
	files := w.unzip("b.zip")
	delete(files, "config/skills/deploy/large")
	for name, content := range files {
		w.lacks(name, content, "CONFIDENTIAL", memorySecret)
	}
	w.contains("the restored home", w.sh(`export REEVE_HOME=$PWD/../new REEVE_DATABASE_URL=; reeve restore b.zip
		reeve skill list; reeve pack list; $REEVE_HOME/skills/deploy/ship.sh; ls $REEVE_HOME/skills/deploy`), "Ships it", "starter", "shipped", "large")
}
