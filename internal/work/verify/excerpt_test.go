package verify

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf8"
)

func TestAnExcerptFindsTheFailureInTheNoise(t *testing.T) {
	noise := strings.Repeat("=== RUN   TestError\n--- PASS: TestError (0.00s)\nlog: no error so far\n", 2000)
	for name, failure := range map[string]string{
		"go":     "--- FAIL: TestParse (0.00s)\n    parse_test.go:12: got 3, want 4",
		"pytest": "    def test_parse():\n>       assert parse() == 4\nE       assert 3 == 4",
		"cargo":  "thread 'parse' panicked at src/lib.rs:9:5:\n  left: 3\n right: 4",
		"cc":     "parse.c:3:1: error: unknown type name 'foo'",
	} {
		got := excerpt(noise + "\x1b[31m" + failure + "\x1b[0m\n" + noise + "1 failed, 4000 passed\n")
		if !strings.Contains(got, failure+"\n") || !strings.HasSuffix(got, "1 failed, 4000 passed\n") {
			t.Errorf("%s:\n%s", name, got)
		}
	}
}

func FuzzAnExcerptIsShortAndSafe(f *testing.F) {
	f.Add("FAIL é\x1b[0m\xff\n\nok\n", uint16(900))
	f.Fuzz(func(t *testing.T, output string, times uint16) {
		got := excerpt(strings.Repeat(output, int(times%1000)))
		if len(got) > 2*excerptBytes || !utf8.ValidString(got) || strings.Contains(got, "\x1b") {
			t.Errorf("%d bytes: %q", len(got), got)
		}
	})
}

func TestSuggestKnowsAProjectByItsFiles(t *testing.T) {
	for want, files := range map[string]map[string]string{
		"go test ./...": {"go.mod": "", "package.json": `{"scripts": {"test": "echo \"Error: no test specified\""}}`},
		"pnpm test":     {"package.json": "\ufeff" + `{"scripts": {"test": "vitest"}}`, "pnpm-lock.yaml": ""},
		"make test":     {"Makefile": "all:\r\ntest: all\r\n"},
		"":              {"Makefile": "pretest:\n"},
	} {
		dir := t.TempDir()
		for name, content := range files {
			if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600); err != nil {
				t.Fatal(err)
			}
		}
		if got := Suggest(dir); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
