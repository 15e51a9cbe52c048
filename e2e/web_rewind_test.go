//go:build e2e

package e2e

import (
	"os"
	"path/filepath"
	"regexp"
	"testing"
)

func TestWebRevertsAHunkRewindsAndUndoes(t *testing.T) {
	s := newSite(t, "", nil)
	s.commit("story", "one\ntwo\nthree\n")
	s.commit("markup", markup+"\n")
	ran := s.reeve("run", "Tell it again", "--json", "--agent", `script:sed -i s/one/ONE/ story; cp markup "$(cat markup)"`)
	page := "/sessions/" + regexp.MustCompile(`"session":"(\w+)"`).FindStringSubmatch(ran)[1]
	story := filepath.Join(s.dir, "story")
	must(t, os.WriteFile(story, []byte("ONE\ntwo\nthree\nmine\n"), 0o644))

	s.visit(page + "/changes")
	s.See("section .tag", "person")
	s.inspect()
	s.See("section .tag", "unknown, during turn 1")
	s.Click("section button", "Revert")
	s.Click("dialog[open] button", "Revert")
	s.See(".notice", "was reverted")
	s.Miss("section h2", markup)
	s.Click("section button", "Accept")
	s.See("section", "accepted")
	s.Click("#undo", "")
	s.See("section h2", markup)

	s.visit(page)
	s.Click(".chat-turn a", "Rewind")
	s.See("h2", "2 paths would change")
	s.Resize(390, 800)
	s.inspect()
	s.See("h3", "author unknown")
	s.Click("#keep-unknown", "")
	s.See("h2", "0 paths would change")
	s.visit(page + "/rewind")
	s.Click("#take-unknown", "")
	s.Miss("#take-unknown", "")
	s.Click("#rewind", "")
	s.See("h2", "0 paths would change")
	if got, _ := os.ReadFile(story); string(got) != "one\ntwo\nthree\nmine\n" {
		t.Errorf("the file holds %q", got)
	}
	s.Click(".tabs a", "Conversation")
	s.See(".chat-note", "Rewound to before turn 1")
}
