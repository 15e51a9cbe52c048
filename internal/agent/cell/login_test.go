package cell

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"testing"

	"reeve/internal/agent/profile"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// signedIn returns a way to open one session's home, and the person's login.
func signedIn(t *testing.T) (open func() *home, own string) {
	person := t.TempDir()
	spec := Spec{Data: t.TempDir(), Getenv: func(name string) string { return map[string]string{"HOME": person}[name] }}
	spec.Profile = profile.Profile{Name: "a", Settings: []string{"dir/settings"}}
	spec.Profile.Login.Paths = []string{"login"}
	own = filepath.Join(person, "login")
	must(t, os.WriteFile(own, []byte(`{"token":"first"}`), 0o600))
	return func() *home {
		h, err := openHome(spec, "session")
		must(t, err)
		t.Cleanup(func() { _ = h.root.Close() })
		must(t, h.share(nil))
		return h
	}, own
}

func holds(t *testing.T, path, want string) {
	t.Helper()
	if data, _ := os.ReadFile(path); object(data)["token"] != want {
		t.Errorf("%s holds %s, want %s", path, data, want)
	}
}

func TestATokenRenewedJustBeforeACrashIsNotLost(t *testing.T) {
	open, own := signedIn(t)
	must(t, open().write("login", []byte(`{"token":"renewed"}`), 0o600))
	open()
	holds(t, own, "renewed")
}

func TestThePersonsOwnChangeWinsAndSigningOutStands(t *testing.T) {
	open, own := signedIn(t)
	h := open()
	must(t, h.write("login", []byte(`{"token":"the agent's"}`), 0o600))
	must(t, os.WriteFile(own, []byte(`{"token":"theirs"}`), 0o600))
	must(t, h.share(nil))
	holds(t, own, "theirs")
	holds(t, filepath.Join(h.dir, "login"), "theirs")

	must(t, os.Remove(own))
	must(t, h.share(nil))
	must(t, h.write("login", []byte(`{"token":"planted"}`), 0o600))
	must(t, h.share(nil))
	if _, err := os.Stat(own); err == nil {
		t.Error("the agent signed the person in")
	}
}

func TestALinkLeftInTheHomeLeadsReeveNowhere(t *testing.T) {
	open, own := signedIn(t)
	h, outside := open(), t.TempDir()
	decoy := filepath.Join(outside, "settings")
	must(t, os.WriteFile(decoy, []byte(`{"token":"decoy"}`), 0o600))
	must(t, h.root.Remove("login"))
	must(t, h.root.Symlink(decoy, "login"))
	must(t, h.root.Symlink(outside, "dir"))
	must(t, h.share(nil))
	_ = h.furnish()
	holds(t, own, "first")
	holds(t, decoy, "decoy")
}

func FuzzJSONHasNoCommentsToLose(f *testing.F) {
	f.Add([]byte(`{"a": "http://x/*\"", "b\\": "//"}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		if kept := withoutComments(data); json.Valid(data) && !bytes.Equal(kept, data) {
			t.Errorf("%s became %s", data, kept)
		}
	})
}
