package app_test

import (
	"net/http"
	"net/http/httptest"
	"syscall"
	"testing"

	"reeve/internal/op"
	"reeve/internal/platform/model/modeltest"
)

func TestTheAppQuitsThoughItsServerNeverAnswers(t *testing.T) {
	over := make(chan struct{})
	deaf := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { <-over }))
	defer deaf.Close()
	defer close(over)
	w := newWorld(t, nil)
	w.env = append(w.env, "REEVE_SERVER="+deaf.URL, "REEVE_TOKEN=unused")
	s := w.sitAt(w.command())
	s.see(idlePrompt)
	s.press("A long thought", enter, ctrlD)
	s.see("Ctrl-D quits at once")
	s.press(ctrlD)
	s.exit(0)
	s.see("Perhaps not sent:\nA long thought")
}

func TestASignalEndsTheAppButNotItsWorkAndKeepsTheMessage(t *testing.T) {
	for _, signal := range []syscall.Signal{syscall.SIGTERM, syscall.SIGHUP} {
		t.Run(signal.String(), func(t *testing.T) {
			w := newWorld(t, modeltest.Steps(bash("cat gate"), say("Finished alone.")))
			w.sh("mkfifo gate")
			s := w.sit()
			s.press("Work", enter, "half a thought")
			s.see("○ bash", "› half a thought")
			w.must(s.Cmd.Process.Signal(signal))
			s.exit(130)
			s.see("Not sent:\nhalf a thought")
			w.sh(": > gate")
			again := w.sit("--continue")
			again.see("Finished alone.", "· completed")
			again.quit()
		})
	}
}

func TestTheAppSaysThatItsServerHasGone(t *testing.T) {
	w := newWorld(t, modeltest.Steps(modeltest.Reply{Text: "Begun and ", Fault: modeltest.Stall}))
	server := w.serve()
	s := server.remote().sit()
	s.press("Talk", enter)
	s.see("Writing")
	server.kill()
	s.see("The server can't be reached")
}

func TestAResumedConversationBringsItsFolder(t *testing.T) {
	w := newWorld(t, byPrompt(nil))
	w.sh("mkdir ../other; cd ../other; git init -q; touch only-there; reeve run 'About pelicans'")
	s := w.sit()
	s.press("/resume pelicans", enter)
	s.see("▸ About pelicans")
	s.press(enter, "!ls", enter)
	s.see("only-there", "exit 0")
	s.press("/new", enter, "More", enter)
	s.seeTimes(2, "· completed")
	if sessions := query[[]op.Session](w, "session", "list"); len(sessions) != 2 || sessions[0].Dir != sessions[1].Dir {
		t.Errorf("the sessions are %+v", sessions)
	}
	s.quit()
}
