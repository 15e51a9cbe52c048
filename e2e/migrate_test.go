//go:build e2e

package e2e

import (
	"bufio"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"reeve/internal/op"
	"reeve/internal/platform/porttest"
)

// startBucket starts MinIO, and returns the variables that lead to a bucket of it, and that bucket's folder.
func startBucket(t *testing.T) (env []string, dir string) {
	address := porttest.Address(t)
	dir = filepath.Join(t.TempDir(), "blobs")
	must(t, os.Mkdir(dir, 0o700))
	cmd := exec.CommandContext(t.Context(), need(t, "REEVE_E2E_MINIO", "MinIO's server"), "server", "--address", address, filepath.Dir(dir))
	cmd.Env = []string{"HOME=" + t.TempDir(), "MINIO_ROOT_USER=tester", "MINIO_ROOT_PASSWORD=a/secret+of=the-test", "MINIO_UPDATE=off", "MINIO_BROWSER=off"}
	said, err := cmd.StderrPipe()
	must(t, err)
	must(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() }) // It reports the kill.
	for lines := bufio.NewScanner(said); !strings.HasPrefix(lines.Text(), "API:"); {
		if !lines.Scan() {
			t.Fatal("MinIO did not start")
		}
	}
	return []string{
		"REEVE_BLOB_URL=s3://blobs/a prefix?endpoint=http://" + address, "AWS_ACCESS_KEY_ID=tester", "AWS_SECRET_ACCESS_KEY=a/secret+of=the-test",
	}, dir
}

func TestAHomeMovesWholeToPostgreSQLAndABucket(t *testing.T) {
	database := startDatabase(t)
	bucket, objects := startBucket(t)
	u, reeve := newUser(t, "permissions: {mode: full}\nsandbox: {env: [KEPT]}\n"), os.Getenv(binaryVariable)
	u.env = append(u.env, "REEVE_KEYCHAIN=off")
	u.git("init", "--quiet", "--initial-branch", "main")
	u.git("-c", "user.name=Test", "-c", "user.email=test@example.com", "commit", "--quiet", "--allow-empty", "--message", "Start")
	u.exits(0, "sh", "-c", `echo a-stored-secret-42 | "$0" secret set KEPT`, reeve)
	session := u.run(0, "--agent", "script:echo an aardvark", "--verify", "seq 100000", "--allow-empty", "Count").Session
	u.exits(0, reeve, "task", "add", "Write it", "--agent", "script:echo done > made", "--verify", `test -f made && test "${#KEPT}" = 18`)
	u.exits(0, reeve, "work")
	u.exits(0, "sh", "-c", `"$0" tenant create acme && REEVE_TENANT=acme "$0" settings set attempts 7`, reeve)
	hasTenant := func() {
		u.exits(0, "sh", "-c", `REEVE_TENANT=acme "$0" settings show --json | grep '"attempts":7'`, reeve)
	}
	look := func() (seen []string) {
		for _, line := range []string{"session list", "session events " + session, "session verify " + session, "task list", "task events t1", "task diff t1", "usage"} {
			seen = append(seen, u.exits(0, reeve, append(strings.Fields(line), "--json")...))
		}
		return seen
	}
	before := look()

	u.env = append(u.env, bucket...)
	u.exits(2, reeve, "migrate", "--to", database.URL)
	u.env = append(u.env, "REEVE_VAULT_KEY=a key that only these tests seal their secrets with")
	var moved op.Migrated
	must(t, json.Unmarshal([]byte(u.exits(0, reeve, "migrate", "--to", database.URL, "--json")), &moved))
	if stored, _ := filepath.Glob(objects + "/a prefix/*/*"); moved.Chains < 3 || len(moved.Broken) > 0 || len(stored) == 0 {
		t.Errorf("moved %+v, and the bucket has %v", moved, stored)
	}
	u.exits(2, reeve, "task", "add", "One that would be left behind")
	home := u.exits(0, "printenv", "REEVE_HOME")
	must(t, os.RemoveAll(home+"/depot"))
	u.exits(2, reeve, "migrate", "--to", database.URL)

	// Nothing of the old machine's disk is needed any more.
	must(t, os.Rename(home, filepath.Join(t.TempDir(), "old")))
	u.env = append(u.env, "REEVE_DATABASE_URL="+database.URL)
	if diff := cmp.Diff(before, look()); diff != "" {
		t.Error(diff)
	}
	if found := u.exits(0, reeve, "session", "search", "aardvark"); !strings.Contains(found, session) {
		t.Errorf("the search finds: %s", found)
	}
	hasTenant()
	u.exits(0, reeve, "task", "land", "t1")
	u.git("cat-file", "-e", "main:made")
	u.run(0, "--agent", "script:true", "--verify", "seq 200000", "--allow-empty", "Count on")

	backup := filepath.Join(t.TempDir(), "backup.zip")
	u.exits(0, reeve, "backup", backup)
	u.env = append(u.env, "REEVE_DATABASE_URL=", "REEVE_BLOB_URL=", "REEVE_HOME="+t.TempDir())
	u.exits(0, reeve, "restore", backup)
	hasTenant()
	u.exits(0, reeve, "session", "verify", session)
}
