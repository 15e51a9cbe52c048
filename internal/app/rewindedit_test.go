package app_test

import (
	"fmt"
	"strings"
	"testing"

	"reeve/internal/platform/model/modeltest"
	"reeve/internal/work/rewind"
)

func TestAnEditAnswersForItsOwnFileAndWhatItsHooksChange(t *testing.T) {
	for hook, want := range map[string]string{"": "a: turn 1, b: turn 1, mine: unknown", "echo x >hooked": "a: turn 1, b: turn 1, hooked: unknown, during turn 1, mine: unknown"} {
		t.Run(hook, func(t *testing.T) {
			var w *world
			w = newWorld(t, func(r modeltest.Request) modeltest.Reply {
				reply := modeltest.Steps(calls(call("write", "path", "a", "content", "1")), calls(call("write", "path", "b", "content", "2")), say("Done."))(r)
				if len(reply.Calls) > 0 && strings.Contains(reply.Calls[0].Arguments, `"b"`) {
					w.write("mine", "the person's")
				}
				return reply
			})
			if hook != "" {
				w.write(".claude/settings.json", fmt.Sprintf(`{"hooks": {"PostToolUse": [{"hooks": [{"type": "command", "command": %q}]}]}}`, hook))
				w.printed(0, "trust")
			}
			id := w.run(0, "Go").Session
			var got []string
			for _, k := range query[[]rewind.Hunk](w, "session", "changes", id) {
				got = append(got, fmt.Sprint(k.Path, ": ", k.Who))
			}
			if strings.Join(got, ", ") != want {
				t.Errorf("got %q, want %s", got, want)
			}
			// The second edit does not look at the person's file, so the turn's last snapshot is the first to have it.
			if events := w.sh("reeve session events --json " + id); hook == "" && strings.Count(events, `"snapshot.taken"`) != 4 {
				t.Errorf("the events are %s", events)
			}
		})
	}
}
