package op_test

import (
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"log/slog"
	"maps"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"reeve/internal/guard/sandbox"
	"reeve/internal/op"
	"reeve/internal/platform/hint"
	"reeve/internal/platform/model/modeltest"
	"reeve/internal/work/rewind"
)

func TestMain(m *testing.M) {
	sandbox.Supervise()
	// Each case is a real session. -rapid.checks asks for more.
	_ = flag.Set("rapid.checks", "15")
	os.Exit(m.Run())
}

// A place is the least that one edit changes: a part of a text, its mode, or all of another file.
type place struct {
	path string
	part int
}

const parts, modePart, wholePart = 3, -1, -2

func places() (all []place) {
	for _, path := range []string{"a.txt", "sub/b c.txt"} {
		for part := modePart; part < parts; part++ {
			all = append(all, place{path, part})
		}
	}
	return append(all, place{"x", wholePart}, place{"new/deep/y", wholePart}, place{"new/z", wholePart})
}

// A picture has the value of each place. One that is empty is no lines, or no file.
type picture map[place]string

func (p picture) text(path string) (text string) {
	for part := range parts {
		text += fmt.Sprintf("part %d\n%s", part, p[place{path, part}])
	}
	return text
}

// files describes them as onDisk does.
func (p picture) files() map[string]string {
	files := map[string]string{}
	for at, value := range p {
		if at.part == modePart {
			files[at.path] = value + " " + p.text(at.path)
		} else if target, isLink := strings.CutPrefix(value, "link "); isLink {
			files[at.path] = "link " + target
		} else if at.part == wholePart && value != "" {
			files[at.path] = "644 " + value
		}
	}
	return files
}

// script returns the command that brings one place on disk in line with the picture.
func (p picture) script(at place) string {
	put := func(content string) string {
		return fmt.Sprintf("printf '%s' > '%s'", strings.NewReplacer("\x00", `\000`, "\r", `\r`, "\n", `\n`).Replace(content), at.path)
	}
	wipe := fmt.Sprintf("umask 022; rm -f '%s'", at.path)
	made := fmt.Sprintf("%s; mkdir -p '%s'; ", wipe, filepath.Dir(at.path))
	switch target, isLink := strings.CutPrefix(p[at], "link "); {
	case at.part == modePart:
		return fmt.Sprintf("chmod %s '%s'", p[at], at.path)
	case at.part != wholePart:
		return put(p.text(at.path))
	case p[at] == "":
		return wipe
	case isLink:
		return made + fmt.Sprintf("ln -s %s '%s'", target, at.path)
	}
	return made + put(p[at])
}

// A story is a session in a plain folder, and what its files should be.
type story struct {
	*setup
	t            *rapid.T
	dir, session string
	// pipes is the folder through which a command waits for the person, and typist that person.
	pipes  string
	typist sync.WaitGroup
	now    picture
	log    []change
	// starts has the picture before each turn, and the length of the log then.
	starts []start
	// steps are the model's next answers, each of which may first have the person edit.
	steps []func() modeltest.Reply
}

type change struct {
	at       place
	value    string
	byPerson bool
	// during is set if the person made it while a command ran.
	during bool
}

type start struct {
	picture
	logged int
}

// edit draws a change, whose words say who made it.
func (s *story) edit(author string) place {
	at, word := rapid.SampledFrom(places()).Draw(s.t, "place"), fmt.Sprint(author, "-", len(s.log))
	values := []string{word + "\n", word + "\n" + word + "-more\n"}
	if at.part == wholePart {
		values = []string{word + "\r\n" + word + "-unended", "\x00" + word, "link " + word}
	}
	if at.part == modePart {
		values = []string{fmt.Sprintf("%o", 0o600+len(s.log)%0o200)}
	} else if s.now[at] != "" && (author != "person" || !strings.Contains(s.now[at], author)) {
		values = append(values, "")
	}
	s.now[at] = rapid.SampledFrom(values).Draw(s.t, "value")
	s.log = append(s.log, change{at, s.now[at], author == "person", false})
	return at
}

func (s *story) sh(script string) {
	cmd := exec.CommandContext(s.ctx, "sh", "-c", script)
	if cmd.Dir = s.dir; cmd.Run() != nil {
		s.Errorf("failed: %s", script)
	}
}

func (s *story) person(*rapid.T) { s.sh(s.now.script(s.edit("person"))) }

func (s *story) turn(t *rapid.T) {
	s.starts = append(s.starts, start{maps.Clone(s.now), len(s.log)})
	meanwhile, during := "", ""
	call := func(tool string, arguments map[string]string) {
		data, _ := json.Marshal(arguments)
		script, later := meanwhile, during
		meanwhile, during, s.steps = "", "", append(s.steps, func() modeltest.Reply {
			if script != "" {
				s.sh(script)
			}
			if later != "" {
				s.typist.Go(func() { s.sh(fmt.Sprintf("cat %s/begun; %s; echo > %[1]s/edited", s.pipes, later)) })
			}
			return modeltest.Reply{Calls: []modeltest.Call{{Name: tool, Arguments: string(data)}}}
		})
	}
	for range rapid.IntRange(1, 3).Draw(t, "edits") {
		if rapid.IntRange(0, 4).Draw(t, "the person edits too") == 4 {
			meanwhile = s.now.script(s.edit("person"))
		}
		if at := s.edit(fmt.Sprint("turn", len(s.starts))); at.part >= 0 && rapid.Bool().Draw(t, "by a tool") {
			call("read", map[string]string{"path": at.path})
			call("write", map[string]string{"path": at.path, "content": s.now.text(at.path)})
		} else if own := s.now.script(at); rapid.IntRange(0, 2).Draw(t, "the person edits during the command") == 2 {
			during = s.now.script(s.edit("person"))
			s.log[len(s.log)-1].during = true
			call("bash", map[string]string{"command": fmt.Sprintf("%s; : > %s/begun; read -r word < %[2]s/edited", own, s.pipes)})
		} else {
			call("bash", map[string]string{"command": s.now.script(at)})
		}
	}
	result, err := op.Run().Call(s.ctx, s.node, op.RunInput{Prompt: "Go on", Dir: s.dir, Session: s.session})
	s.typist.Wait()
	if s.session = result.Session; err != nil || result.Outcome != "completed" {
		t.Fatalf("%v %+v", err, result)
	}
}

func (s *story) answer(modeltest.Request) modeltest.Reply {
	if len(s.steps) == 0 {
		return modeltest.Reply{Text: "Done."}
	}
	next := s.steps[0]
	s.steps = s.steps[1:]
	return next()
}

func (s *story) rewind(t *rapid.T) {
	turn := rapid.IntRange(1, len(s.starts)).Draw(t, "turn")
	// Confirmed, it takes the person's edits during commands with it, and no others.
	want, overlap, written := maps.Clone(s.starts[turn-1].picture), false, map[place]bool{}
	for _, c := range s.log[s.starts[turn-1].logged:] {
		if kept := c.byPerson && !c.during; kept {
			want[c.at], overlap = c.value, overlap || written[c.at]
		} else {
			written[c.at] = true
		}
	}
	scope, before := op.RewindScope{SessionID: op.SessionID{ID: s.session}, Turn: turn}, s.now
	back := func(scope op.RewindScope) (op.Rewind, error) {
		return op.RewindSession().Call(s.ctx, s.node, op.RewindInput{RewindScope: scope})
	}
	undo := func() {
		if _, err := back(op.RewindScope{SessionID: scope.SessionID, Undo: true}); err != nil {
			t.Fatal(err)
		}
	}
	if rapid.Bool().Draw(t, "first keeping what is unknown") {
		keeping := scope
		keeping.KeepUnknown = true
		if _, err := back(keeping); err == nil {
			s.checkThePersons(t, turn)
			undo()
		} else if !errors.Is(err, hint.Conflict) {
			t.Fatal(err)
		}
		s.check(t)
	}
	done, err := back(scope)
	if err == nil {
		s.checkThePersons(t, turn)
	} else if len(done.Unconfirmed) > 0 {
		s.check(t)
		scope.Confirm = true
		done, err = back(scope)
	}
	if errors.Is(err, hint.Conflict) && overlap {
		return
	} else if err != nil {
		t.Fatal(err)
	}
	if s.become(want); rapid.Bool().Draw(t, "undo") {
		s.check(t)
		undo()
		s.become(before)
	}
}

// checkThePersons looks on disk for each place that the person was the last to edit, since a turn.
func (s *story) checkThePersons(t *rapid.T, turn int) {
	last, files := map[place]change{}, s.onDisk()
	for _, c := range s.log[s.starts[turn-1].logged:] {
		last[c.at] = c
	}
	for at, c := range last {
		if c.byPerson && (!strings.Contains(files[at.path], c.value) || at.part == wholePart && c.value == "" && files[at.path] != "") {
			t.Fatalf("with no confirmation, %v has lost %q, and holds %q", at, c.value, files[at.path])
		}
	}
}

func (s *story) become(p picture) {
	for _, at := range places() {
		if s.now[at] != p[at] {
			s.log = append(s.log, change{at: at, value: p[at]})
		}
	}
	s.now = p
}

func (s *story) onDisk() map[string]string {
	files := map[string]string{}
	err := filepath.Walk(s.dir, func(path string, info fs.FileInfo, err error) error {
		if err != nil || info.IsDir() {
			return err
		}
		name := strings.TrimPrefix(path, s.dir+"/")
		if target, err := os.Readlink(path); err == nil {
			files[name] = "link " + target
			return nil
		}
		content, err := os.ReadFile(path)
		files[name] = fmt.Sprintf("%o %s", info.Mode(), content)
		return err
	})
	if err != nil {
		s.t.Fatal(err)
	}
	return files
}

// check compares the files with the picture, and the author of each added line with its words.
func (s *story) check(t *rapid.T) {
	if diff := cmp.Diff(s.now.files(), s.onDisk()); diff != "" {
		t.Fatalf("(-want +got)\n%s", diff)
	}
	hunks, err := op.ListHunks().Call(s.ctx, s.node, op.HunksInput{SessionID: op.SessionID{ID: s.session}})
	if err != nil {
		t.Fatal(err)
	}
	for _, k := range hunks.Items {
		own := "+person-"
		if k.By == rewind.Agent {
			own = fmt.Sprint("+turn", k.Turn, "-")
		} else if k.Turn > 0 {
			continue
		}
		if slices.ContainsFunc(strings.Split(k.Diff, "\n"), func(l string) bool { return strings.HasPrefix(l, "+") && !strings.HasPrefix(l, own) }) {
			t.Fatalf("%s is said to be by %s:\n%s", k.Path, k.Who, k.Diff)
		}
	}
}

func TestRewindRestoresExactlyAndLosesNothingOfThePersons(t *testing.T) {
	var s *story
	model := httptest.NewServer(modeltest.New(func(r modeltest.Request) modeltest.Reply { return s.answer(r) }))
	defer model.Close()
	home := newSetup(t, fmt.Sprintf("model: compat/fake\npermissions: {mode: full}\nproviders: {compat: {base_url: %q}}\n", model.URL+"/v1"))
	home.node.Environ, home.env["REEVE_KEYCHAIN"] = []string{"PATH=" + os.Getenv("PATH")}, "off"
	home.node.Log = slog.New(slog.DiscardHandler)
	rapid.Check(t, func(rt *rapid.T) {
		s = &story{setup: home, t: rt, dir: t.TempDir(), pipes: t.TempDir(), now: picture{}}
		s.sh("cd " + s.pipes + " && mkfifo begun edited")
		for _, at := range places() {
			if s.now[at] = map[int]string{0: "first\n", modePart: "600"}[at.part]; at.part == 0 {
				s.put(filepath.Join(s.dir, at.path), s.now.text(at.path))
			}
		}
		s.turn(rt)
		for _, act := range rapid.SliceOfN(rapid.IntRange(0, 2), 4, 12).Draw(rt, "acts") {
			[]func(*rapid.T){s.rewind, s.turn, s.person}[act](rt)
			s.check(rt)
		}
	})
}
