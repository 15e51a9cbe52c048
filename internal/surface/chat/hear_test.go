package chat

import (
	"strings"
	"testing"
)

func TestACommandIsReadAsPeopleTypeIt(t *testing.T) {
	for typed, want := range map[string]string{
		"!task Fix it": "task|Fix it", "\ufeff /TASK\u00a0Fix it\r\nsoon \r\n": "task|Fix it\nsoon", "!tsak": "tsak|",
		"/review this": "|/review this", "/etc/hosts is wrong": "|/etc/hosts is wrong", "!!! help": "|!!! help", "!= is wrong": "|!= is wrong", "task list": "|task list",
	} {
		if verb, rest := parse(typed); verb+"|"+rest != want {
			t.Errorf("%q is read as %q and %q", typed, verb, rest)
		}
	}
}

func FuzzOnlyWhatStartsWithAMarkIsACommand(f *testing.F) {
	f.Add("!task x")
	f.Add("tas\u212a İ")
	f.Fuzz(func(t *testing.T, typed string) {
		if verb, _ := parse(typed); verb != "" && strings.IndexAny(strings.TrimSpace(strings.ReplaceAll(typed, "\ufeff", "")), "!/") != 0 {
			t.Errorf("%q is read as the command %q", typed, verb)
		}
	})
}
