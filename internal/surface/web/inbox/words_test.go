package inbox

import (
	"strings"
	"testing"
)

func TestALongAnswerIsNeverCutInsideATableOrCode(t *testing.T) {
	rows := strings.Repeat("| a | b |\n", 20)
	for answer, want := range map[string]string{
		"Short.\n\n| a |\n|---|\n| 1 |":                      "Short.\n\n| a |\n|---|\n| 1 |",
		"Fixed.\n\n| x | y |\n|---|---|\n" + rows:            "Fixed.",
		"Run:\n```\n" + strings.Repeat("make\n", 20) + "```": "Run:",
		"One.\n\n" + strings.Repeat("long ", 200):            "One.",
		strings.TrimSpace(strings.Repeat("- item\n", 30)):    strings.TrimSpace(strings.Repeat("- item\n", openingLines)),
		rows: "",
	} {
		if got, isAll := opening(answer); got != want || isAll != (want == answer) {
			t.Errorf("%.30q opens with %q, %v", answer, got, isAll)
		}
	}
	if got, _ := opening(strings.Repeat("語", 900)); got == "" || len(got) > openingBytes+len("…") {
		t.Errorf("one long line opens with %d bytes", len(got))
	}
}

func TestAdviceLeavesOutWhatTheButtonsDo(t *testing.T) {
	for hint, want := range map[string]string{
		"Set the key.\nGo on with `reeve task retry t1`, or `reeve task message t1 TEXT`.": "Set the key.",
		"Its agent has had its rounds. To give it more: reeve task retry t1":               "Its agent has had its rounds.",
		"If that is what you expected, add --allow-empty.":                                 "",
		"Sign in with: reeve agent login claude":                                           "Sign in with: reeve agent login claude",
	} {
		if got := withoutCommands(hint); got != want {
			t.Errorf("%q becomes %q", hint, got)
		}
	}
}
