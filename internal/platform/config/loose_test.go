package config_test

import (
	"path/filepath"
	"strings"
	"testing"

	"reeve/internal/platform/config"
	"reeve/internal/platform/hint"
)

func FuzzALengthOfTimeReadsBack(f *testing.F) {
	for _, seed := range []string{"90", "1.5D", "30d12h", " 1h30m ", "-1s", "9e99d"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, s string) {
		d, err := config.ParseDuration(s)
		if again, _ := config.ParseDuration(d.String()); d < 0 || again != d || err != nil && !hint.IsInvalid(err) {
			t.Errorf("%q is %v, and then %v: %v", s, d, again, err)
		}
	})
}

func FuzzLooseFrontMatterLosesNoBody(f *testing.F) {
	f.Add("Allowed_Tools: [Read, Bash(git *)]\ndescription: >\n  a: b\nname: 'x' # c", "Do it.")
	f.Fuzz(func(t *testing.T, front, body string) {
		keys, got := config.LooseFrontMatter("---\n" + front + "\n---\nfirst " + body + " last")
		if !strings.HasSuffix(got, "first "+body+" last") {
			t.Errorf("the body is %q", got)
		}
		for key, value := range keys {
			for _, item := range config.LooseList(value) {
				if key != strings.ToLower(key) || item == "" || !strings.Contains(value, item) {
					t.Errorf("%q: %q has the item %q", key, value, item)
				}
			}
		}
	})
}

func FuzzAProfileIsTakenOrRefused(f *testing.F) {
	f.Add("command: agent --acp\npackage: '@a/b'\nversion: 1.2.3\nenv: [A]\nhosts: [a.test]\nsettings: [.a/b.json]\nlogin: {paths: [.a/auth.json]}\n")
	f.Fuzz(func(t *testing.T, source string) {
		p, err := config.ParseProfile("mine", []byte(source))
		if err != nil {
			return
		}
		for _, path := range p.Login.Paths {
			if !filepath.IsLocal(path) {
				t.Errorf("the login %q is outside the home", path)
			}
		}
	})
}
