package egress

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func put(t *testing.T, dir string, files map[string]string) {
	for name, content := range files {
		must(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o700))
		must(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o700))
	}
}

func TestGoIsAskedAndAbsentToolsAreSkipped(t *testing.T) {
	home := t.TempDir()
	program, err := exec.LookPath("go")
	must(t, err)
	put(t, home, map[string]string{"go": "#!/bin/sh\nHOME=/dev/null exec '" + program + "' \"$@\"\n"})
	environ := []string{"PATH=" + home, "GOPROXY=file:///x,https://me:pw@A.test:8443/go|b.test,direct", "GOSUMDB=sums.test+key"}
	want := []Registry{{"a.test", 8443, "go"}, {"b.test", 443, "go"}, {"sums.test", 443, "go"}}
	if diff := cmp.Diff(want, Registries(t.Context(), environ, home)); diff != "" {
		t.Error(diff)
	}
}

func TestOtherToolsAreAskedOutsideAnyProject(t *testing.T) {
	home := t.TempDir()
	const start = "#!/bin/sh\ntest \"$PWD\" = / || exit 1\n"
	put(t, home, map[string]string{
		"npm":                start + `echo '{"registry": "https://n.test/", "@co:registry": "http://co.test/", "proxy": "http://no.test"}'`,
		"pip":                start + `test $1 = config && echo "global.extra-index-url='https://u:p@x.test/s'" || echo ' -i, --index-url <url> Base URL (default https://p.test/simple). More'`,
		"cargo":              start + `echo "cache_path=$CARGO_HOME/registry/index/i.test-0a1b/.cache" >&2; exit 101`,
		".cargo/config.toml": "[registries]\n# old = { index = 'https://no.test' }\nco = { token = 'x', index = \"sparse+https://c.test/\" } # ours\n",
		".cargo/registry/index/i.test-0a1b/config.json":  `{"dl": "https://files.test/{crate}"}`,
		".cargo/registry/index/no.test-0a1b/config.json": `{"dl": "https://no.test/"}`,
	})
	want := []Registry{{"co.test", 80, "npm"}, {"n.test", 443, "npm"}, {"p.test", 443, "pip"}, {"x.test", 443, "pip"},
		{"c.test", 443, "cargo"}, {"i.test", 443, "cargo"}, {"files.test", 443, "cargo"}}
	if diff := cmp.Diff(want, Registries(t.Context(), []string{"PATH=" + home}, home)); diff != "" {
		t.Error(diff)
	}
	put(t, home, map[string]string{".cargo/config.toml": "[source.\"crates-io\"]\nreplace-with = 'm'\n[source.m]\nregistry = 'sparse+https://m.test/'\n"})
	if diff := cmp.Diff(append(want[:4], Registry{"m.test", 443, "cargo"}), Registries(t.Context(), []string{"PATH=" + home}, home)); diff != "" {
		t.Error(diff)
	}
}

func TestPipsFileHostIsOpenOnlyWithItsDefaultIndex(t *testing.T) {
	home := t.TempDir()
	put(t, home, map[string]string{
		"pip": `#!/bin/sh
case $1 in
config) echo "$SETTINGS" ;;
install) echo ' -i, --index-url <url> Base URL (default https://p.test/simple). More' ;;
--version) echo "pip 23.2.1 from $HOME/$FOLDER (python 3.11)" ;;
esac`,
		"my pip/_internal/models/index.py": `TestPyPI = PackageIndex("https://t.test/", file_storage_domain="no.test")
PyPI = PackageIndex("https://p.test/", file_storage_domain="files.test")`,
		"old/_internal/models/index.py":   "PyPI = PackageIndex(\n    'https://p.test/', file_storage_domain='files.test'\n)",
		"other/_internal/models/index.py": "PyPI = index()",
	})
	for _, c := range []struct{ folder, settings, want string }{
		{"my pip", "", "p.test files.test"},
		{"old", "", "p.test files.test"},
		{"other", "", "p.test"},
		{"gone", "", "p.test"},
		{"my pip", "global.index-url='https://mirror.test/simple'", "mirror.test"},
		{"my pip", "global.index-url='https://t.test/simple'", "t.test"},
		{"my pip", ":env:.index-url='https://P.test/simple/'", "p.test files.test"},
		{"my pip", "global.index-url='https://mirror.test'\nglobal.extra-index-url='https://p.test/simple'", "mirror.test p.test files.test"},
	} {
		var hosts []string
		for _, r := range Registries(t.Context(), []string{"PATH=" + home, "FOLDER=" + c.folder, "SETTINGS=" + c.settings}, home) {
			hosts = append(hosts, r.Host)
		}
		if got := strings.Join(hosts, " "); got != c.want {
			t.Errorf("%+v: got %s", c, got)
		}
	}
}

func FuzzTOMLStrings(f *testing.F) {
	f.Add("[a.b]\nc = 'd'\ne = { f = \"g\", h = 1 } # i = 'j'\nk = \"")
	f.Fuzz(func(t *testing.T, file string) {
		for _, value := range tomlStrings(file) {
			if !strings.Contains(file, value) || strings.Contains(value, "\n") {
				t.Errorf("%q is not on a line of %q", value, file)
			}
		}
	})
}
