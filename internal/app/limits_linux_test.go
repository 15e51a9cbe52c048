//go:build !race

package app_test

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"reeve/internal/platform/model/modeltest"
)

// memoryCap is what the program may have in these tests. The race detector would need more.
const memoryCap = 512 << 20

// capped runs a line of shell, each of whose processes may have that much memory, and a minute of the processor.
func (w *world) capped(memory int, line string) (said string, code int) {
	cmd := exec.CommandContext(w.Context(), "sh", "-c", fmt.Sprintf("ulimit -d %d && ulimit -t 60 && %s", memory>>10, line))
	cmd.Dir, cmd.Env = w.dir, w.env
	out, _ := cmd.CombinedOutput()
	return string(out), cmd.ProcessState.ExitCode()
}

// cappedServer starts a server that may have memoryCap.
func (w *world) cappedServer() *server {
	s := w.serve()
	w.must(unix.Prlimit(s.cmd.Process.Pid, unix.RLIMIT_DATA, &unix.Rlimit{Cur: memoryCap, Max: memoryCap}, nil))
	// A client that waits for leave to send is not cut off in the middle of its body.
	s.client.Transport = &http.Transport{ExpectContinueTimeout: time.Minute, DisableKeepAlives: true}
	return s
}

func TestTheCapOnMemoryBites(t *testing.T) {
	w := newWorld(t, modeltest.Steps())
	// What meets the cap may be the heap, or the stack of a new thread.
	if said, _ := w.capped(memoryCap/4, "reeve blob put </dev/zero"); !regexp.MustCompile("out of memory|cannot allocate memory|pthread_create failed").MatchString(said) {
		t.Errorf("a file of 64 MiB was read with too little memory for it: %.300s", said)
	}
}

// A trial goes past a limit, in a world of its own.
type trial struct {
	// limits are those of its row's constants that it passes, or the row's first cell if it has none.
	limits string
	acts   []act
}

// An act sets a trial up, or runs the program under the cap and checks what it does.
type act = func(*world)

func past(limits string, acts ...act) trial { return trial{limits, acts} }

func slow(w *world) {
	if os.Getenv("REEVE_SLOW_TRIALS") == "" {
		w.Skip("it is left to `.ci/long limits`")
	}
}

// trials are listed by the sections of docs/limits.md.
func trials() map[string][]trial {
	return map[string][]trial{
		"Whatever the input": anyInputTrials(), "Files that people write": fileTrials(), "Archives": archiveTrials(),
		"Flags, stdin and fields": fieldTrials(), "Requests to Reeve": requestTrials(), "What agents do": agentTrials(), "Replies": replyTrials(),
	}
}

func TestAnInputPastItsLimitIsMetUnderACapOnMemory(t *testing.T) {
	t.Parallel()
	for section, all := range trials() {
		for _, c := range all {
			t.Run(strings.Fields(section)[0]+"/"+strings.ReplaceAll(c.limits, "/", "."), func(t *testing.T) {
				w := newWorld(t, modeltest.Steps(say("Done.")))
				for _, do := range c.acts {
					do(w)
				}
			})
		}
	}
}

func TestEveryLimitOnThePageHasATrial(t *testing.T) {
	page, err := os.ReadFile("../../docs/limits.md")
	if err != nil {
		t.Fatal(err)
	}
	tables, _, _ := strings.Cut(string(page), "\n## Memory\n")
	rows, all := regexp.MustCompile(`(?m)^\| ?([^|]*?) \|.*?(?:<!-- (.*) -->)? \|$`), trials()
	for _, section := range strings.Split(tables, "\n## ")[1:] {
		title, _, _ := strings.Cut(section, "\n")
		var listed, tried []string
		for _, row := range rows.FindAllStringSubmatch(section, -1)[1:] {
			if listed = append(listed, strings.Fields(row[2])...); row[2] == "" {
				listed = append(listed, row[1])
			}
		}
		for _, c := range all[title] {
			if slices.Contains(listed, c.limits) {
				tried = append(tried, c.limits)
			} else {
				tried = append(tried, strings.Fields(c.limits)...)
			}
		}
		for _, limit := range listed {
			if !slices.Contains(tried, limit) {
				t.Errorf("%s: no trial goes past %s", title, limit)
			}
		}
		for _, limit := range tried {
			if !slices.Contains(listed, limit) {
				t.Errorf("%s: no row has %s", title, limit)
			}
		}
	}
}

// A content is made only when its trial runs, as many are large.
type content = func() string

func just(s string) content { return func() string { return s } }

func many(start, piece string, n int, end string) content {
	return func() string { return start + strings.Repeat(piece, n) + end }
}

// counted is many, with each piece's number put in it.
func counted(start, piece string, n int, end string) content {
	return func() string {
		all := []byte(start)
		for i := range n {
			all = fmt.Appendf(all, piece, i)
		}
		return string(all) + end
	}
}

func withFile(name string, c content) act { return func(w *world) { w.write(name, c()) } }

// hollow makes a file of 8 GiB of zeros that takes no room.
func hollow(name string) act {
	return func(w *world) {
		w.write(name, "")
		w.must(os.Truncate(w.path(name), 8<<30))
	}
}

// folderOf makes that many files, whose names have their number. They are links, which are far quicker to make.
func folderOf(files int, name, text string) act {
	return func(w *world) {
		var original string
		for i := range files {
			if path := w.path(fmt.Sprintf(name, i)); i%10_000 == 0 {
				original = path
				w.write(path, text)
			} else {
				w.must(os.Link(original, path))
			}
		}
	}
}

func setUp(script string) act  { return func(w *world) { w.sh(script) } }
func setting(lines string) act { return func(w *world) { w.addSettings(lines) } }

// fails expects a short refusal with these words.
func fails(line, want string) act {
	return func(w *world) {
		if said, code := w.capped(memoryCap, line); code == 0 || !strings.Contains(said, want) || len(said) > 4<<10 {
			w.Errorf("%.80s: exit %d, and no short refusal with %q:\n%.600s", line, code, want, said)
		}
	}
}

// prints expects a line to succeed. What it wants and must lack is as for check.
func prints(line string, wants ...string) act {
	return func(w *world) {
		said, code := w.capped(memoryCap, line)
		if code != 0 {
			w.Fatalf("%.80s: exit %d:\n%.600s", line, code, said)
		}
		w.check(said, wants...)
	}
}

// check looks for words in a text that may be long. Those after a "!" must not be there.
func (w *world) check(got string, wants ...string) {
	for _, want := range wants {
		if words, unwanted := strings.CutPrefix(want, "!"); strings.Contains(got, words) == unwanted {
			w.Errorf("want %.80q of:\n%.600s\n…\n%s", want, got, got[max(len(got)-300, 0):])
		}
	}
}

// afterCall has the agent make a call, and returns the model's next request. The run must go on to its end.
func (w *world) afterCall(c modeltest.Call, flags string) modeltest.Request {
	steps, requests := modeltest.Steps(calls(c), say("Done.")), make(chan modeltest.Request, 2)
	url := w.mock(modeltest.New(func(r modeltest.Request) modeltest.Reply {
		requests <- r
		return steps(r)
	}))
	w.write(w.home+"/config.yaml", strings.Replace(w.read(w.home+"/config.yaml"), w.url+`/v1"`, url+`/v1", context_window: 10000000`, 1))
	prints("reeve run hi "+flags, "Done.")(w)
	<-requests
	return <-requests
}

// tells checks the result that the model gets of a call.
func tells(c modeltest.Call, wants ...string) act {
	return func(w *world) { w.check(w.afterCall(c, "").LastText(), wants...) }
}

// serving answers every request alike.
func (w *world) serving(media string, c content) (url string) {
	body := c()
	return w.mock(http.HandlerFunc(func(out http.ResponseWriter, _ *http.Request) {
		out.Header().Set("Content-Type", media)
		_, _ = io.WriteString(out, body)
	}))
}

// peer puts the address of such a server in $PEER.
func peer(media string, c content) act {
	return func(w *world) { w.env = append(w.env, "PEER="+w.serving(media, c)) }
}

// answers expects a server to refuse a request, and to go on.
func answers(route string, body content, status int, want string) act {
	return func(w *world) {
		s := w.cappedServer()
		w.check(s.expect(status, route, body(), "Expect", "100-continue", "Content-Type", jsonMedia, "Accept", jsonMedia+", "+eventsMedia).body, want)
		s.expect(200, "GET /v1/tasks", nil)
	}
}
