package app_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"syscall"
	"testing"

	"reeve/internal/platform/store"
	"reeve/internal/platform/store/pgtest"
)

// keptAt is where testdata/homes/make puts a home.
const keptAt = "/tmp/reeve-kept-home"

// keptWorld unpacks a home that a release made. Tests that do so take turns, across processes too.
func keptWorld(t *testing.T, archive string) *world {
	lock, errLock := os.OpenFile(keptAt+".lock", os.O_CREATE|os.O_RDONLY, 0o644)
	archive, err := filepath.Abs(archive)
	w := &world{T: t, dir: "/", home: keptAt + "/reeve"}
	w.must(errors.Join(errLock, err))
	t.Cleanup(func() { w.must(errors.Join(os.RemoveAll(keptAt), lock.Close())) })
	w.must(errors.Join(syscall.Flock(int(lock.Fd()), syscall.LOCK_EX), os.RemoveAll(keptAt), os.Mkdir(keptAt, 0o700)))
	w.env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + keptAt, "REEVE_HOME=" + w.home, "REEVE_KEYCHAIN=off", "REEVE_LOCAL_SERVERS=none", "GIT_CONFIG_NOSYSTEM=1", "GORACE=atexit_sleep_ms=0", "ARCHIVE=" + archive}
	w.sh(`tar -C "$HOME" --no-same-owner -xzf "$ARCHIVE"`)
	w.dir = keptAt + "/project"
	return w
}

func TestEveryKeptHomeOpensWholeAndItsWorkGoesOn(t *testing.T) {
	t.Parallel()
	archives, _ := filepath.Glob("testdata/homes/*.tar.gz")
	if len(archives) == 0 {
		t.Fatal("no home is kept")
	}
	for _, archive := range archives {
		t.Run(filepath.Base(archive), func(t *testing.T) {
			w := keptWorld(t, archive)
			w.showsWhatItDid()
			w.sh("mv $REEVE_HOME $HOME/first && reeve restore $HOME/backup.zip && reeve task show t3 && rm -r $REEVE_HOME && mv $HOME/first $REEVE_HOME")

			done, asking := w.sh("cat ../done"), w.sh("cat ../asking")
			w.contains("the long output", w.sh("reeve blob get $(reeve session events "+done+` --json | grep -o '"output_blob": *"[^"]*' | sed 's/.*"//')`), "\n10000\n")
			w.sh("reeve ask answer " + query[[]object](w, "ask", "list")[0]["id"].(string) + " allow")
			w.run(0, "--session", asking, "--mode", "full", "Go on.")
			w.sh("reeve task cancel t3 && reeve task land t2 && reeve work --land && test -f greeting -a -f landed -a -f verified -a -f later")
			w.sh("reeve session verify " + asking)
			w.contains("a stored secret", w.run(0, "--agent", "script:echo a secret of the 'kept' home", "Say it.").Answer, "REEVE_SECRET_")
			w.serve().expect(200, "GET /v1/tasks/t1", nil, "Authorization", "Bearer "+w.sh("cat ../token"))
		})
	}
}

// showsWhatItDid repeats the commands whose output was kept with the home.
func (w *world) showsWhatItDid() {
	seen, _ := filepath.Glob(keptAt + "/seen/*")
	if len(seen) == 0 {
		w.Fatal("no output is kept")
	}
	for _, path := range seen {
		command, then, _ := strings.Cut(w.read(path), "\n")
		was := w.values(then)
		if strings.HasPrefix(command, "automation show") {
			delete(was[0].(object), "times") // They are the next ones by today's clock.
		}
		if lost := lostFrom(was, w.values(w.sh("reeve "+command+" --json"))); lost != "" {
			w.Errorf("reeve %s: %s", command, lost)
		}
	}
}

func (w *world) values(text string) (all []any) {
	for d := json.NewDecoder(strings.NewReader(text)); d.More(); {
		var value any
		w.must(d.Decode(&value))
		all = append(all, value)
	}
	return all
}

// lostFrom says where now lacks something that then had. An object may have gained members.
func lostFrom(then, now any) string {
	switch then := then.(type) {
	case object:
		now, _ := now.(object)
		for name, value := range then {
			if lost := lostFrom(value, now[name]); lost != "" {
				return "." + name + lost
			}
		}
		return ""
	case []any:
		if now, _ := now.([]any); len(now) == len(then) {
			for i := range then {
				if lost := lostFrom(then[i], now[i]); lost != "" {
					return fmt.Sprintf("[%d]%s", i, lost)
				}
			}
			return ""
		}
	}
	if reflect.DeepEqual(then, now) {
		return ""
	}
	return fmt.Sprintf(" was %v, and is %v", then, now)
}

func TestAHomeFromANewerVersionIsRefusedUntouched(t *testing.T) {
	pgtest.OnlySQLite(t)
	w := newWorld(t, logging)
	w.run(0, "Log something.")
	w.inStore(func(tx *store.Tx) error {
		return tx.Exec(`INSERT INTO schema_versions (version_id, is_applied) SELECT 9999, true WHERE $1 <> ''`)
	})
	const fingerprint = `cd $REEVE_HOME && find . -type f -size +0 ! -name '*-shm' -exec cksum {} + | sort`
	before := w.sh(fingerprint)
	for _, command := range []string{"run hello", "task add one", "work", "session list", "serve --listen 127.0.0.1:0", "gc", "prune", "doctor --repair", "backup ../backup.zip"} {
		w.contains(command, w.sh("! reeve "+command+" 2>&1"), "written by a newer Reeve", "Upgrade Reeve")
	}
	if after := w.sh(fingerprint); after != before {
		t.Errorf("the home was\n%s\nand is\n%s", before, after)
	}
}
