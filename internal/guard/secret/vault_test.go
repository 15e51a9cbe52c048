package secret

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"

	"reeve/internal/platform/hint"
)

func noEnv(string) string { return "" }

// keychainScript plays both secret-tool and security, with one item.
const keychainScript = `#!/bin/sh
PATH=/usr/bin:/bin
echo "$*" >> "$HOME/calls"
test -e "$HOME/locked" && { echo locked >&2; exit 1; }
case $1 in
store) cat > "$HOME/item" ;;
-i) sed 's/.* -w //' > "$HOME/item" ;;
lookup | find-generic-password) cat "$HOME/item" ;;
clear | delete-generic-password) rm "$HOME/item" ;;
esac
`

func withKeychain(t *testing.T, apple bool) (v *Vault, env map[string]string) {
	home := t.TempDir()
	for _, name := range []string{"secret-tool", "security"} {
		must(t, os.WriteFile(filepath.Join(home, name), []byte(keychainScript), 0o700))
	}
	env = map[string]string{"PATH": home, "HOME": home, "DBUS_SESSION_BUS_ADDRESS": "none"}
	v = OpenVault(t.TempDir(), func(name string) string { return env[name] })
	v.keychain.apple = apple
	return v, env
}

func wantAll(t *testing.T, v *Vault, want map[string]string, failure string) {
	t.Helper()
	got, err := v.All(t.Context())
	if diff := cmp.Diff(want, got); diff != "" || (err == nil) != (failure == "") || !strings.Contains(fmt.Sprint(err), failure) {
		t.Errorf("error %v, want %q\n%s", err, failure, diff)
	}
}

func TestVaultKeepsValuesEncryptedAndPrivate(t *testing.T) {
	v := OpenVault(t.TempDir()+"/new", noEnv)
	large := strings.Repeat("v", MaxValue)
	must(t, v.Set(t.Context(), "A", "old"))
	must(t, v.Set(t.Context(), "A", " plain-value\n"))
	must(t, v.Set(t.Context(), "B", large))
	wantAll(t, OpenVault(v.dir, noEnv), map[string]string{"A": "plain-value", "B": large}, "")
	for _, path := range []string{v.path(), v.keyPath()} {
		info, err := os.Stat(path)
		must(t, err)
		if data, _ := os.ReadFile(path); info.Mode().Perm() != 0o600 || strings.Contains(string(data), "plain-value") {
			t.Errorf("%s is readable", path)
		}
	}
	must(t, v.Remove(t.Context(), "B"))
	if err := v.Remove(t.Context(), "B"); !hint.IsInvalid(err) {
		t.Errorf("removing it again gave %v", err)
	}
	must(t, os.Remove(v.keyPath()))
	must(t, v.Set(t.Context(), "C", "c"))
	wantAll(t, v, map[string]string{"C": "c"}, "A is damaged")
}

func TestVaultRefusesBadInputAndKeepsADamagedFile(t *testing.T) {
	v := OpenVault(t.TempDir(), noEnv)
	for name, value := range map[string]string{"": "v", "1A": "v", "A=b": "v", "Ł": "v", "EMPTY": " \n", "NUL": "a\x00", "BIG": strings.Repeat("v", MaxValue+1)} {
		if err := v.Set(t.Context(), name, value); !hint.IsInvalid(err) {
			t.Errorf("%q gave %v", name, err)
		}
	}
	must(t, os.WriteFile(v.path(), []byte("{"), 0o600))
	if v.Set(t.Context(), "A", "a") == nil {
		t.Error("a damaged file was overwritten")
	}
}

func TestWritersAtOnceLoseNothing(t *testing.T) {
	dir, want := t.TempDir(), map[string]string{}
	var writers sync.WaitGroup
	for i := range 12 {
		name := fmt.Sprint("N", i)
		want[name] = name
		writers.Go(func() {
			if err := OpenVault(dir, noEnv).Set(t.Context(), name, name); err != nil {
				t.Error(err)
			}
		})
	}
	writers.Wait()
	wantAll(t, OpenVault(dir, noEnv), want, "")
}

func TestKeychainHoldsTheKeyAndMayBeLocked(t *testing.T) {
	for _, apple := range []bool{false, true} {
		v, env := withKeychain(t, apple)
		read := func(name string) string {
			data, _ := os.ReadFile(filepath.Join(env["HOME"], name))
			return strings.TrimSpace(string(data))
		}
		if wantAll(t, v, map[string]string{}, ""); read("calls") != "" {
			t.Error("an empty vault started a process")
		}
		must(t, v.Set(t.Context(), "A", "a"))
		if _, err := os.Stat(v.keyPath()); err == nil || strings.Contains(read("calls"), read("item")) {
			t.Errorf("the key is in a file, or on a command line:\n%s", read("calls"))
		}
		must(t, os.WriteFile(env["HOME"]+"/locked", nil, 0o600))
		must(t, v.Set(t.Context(), "B", "b"))
		wantAll(t, v, map[string]string{"B": "b"}, "the key to A")
		if list, err := v.List(); err != nil || list[0].Backend != "keychain" || list[1].Backend != "file" {
			t.Errorf("listed %v, %v", list, err)
		}
		must(t, os.Remove(env["HOME"]+"/locked"))
		wantAll(t, v, map[string]string{"A": "a", "B": "b"}, "")
		if must(t, v.Remove(t.Context(), "A")); read("item") != "" {
			t.Error("the key outlived its last secret")
		}
		env["REEVE_KEYCHAIN"] = "off"
		if must(t, v.Set(t.Context(), "C", "c")); read("item") != "" {
			t.Error("the keychain was used while off")
		}
	}
}
