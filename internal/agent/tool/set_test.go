package tool

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"

	"reeve/internal/guard/sandbox"
	"reeve/internal/platform/pdf"
)

func TestMain(m *testing.M) {
	sandbox.Supervise()
	pdf.Serve()
	os.Exit(m.Run())
}

type args = map[string]any

// A bench is a Set in a folder of its own.
type bench struct {
	*Set
	t *testing.T
}

func newBench(t *testing.T, files map[string]string) bench {
	box := sandbox.New(sandbox.Spec{})
	t.Cleanup(func() { must(t, box.Close()) })
	b := bench{NewSet(Options{Dir: t.TempDir(), Box: box}), t}
	for name, content := range files {
		b.put(name, content)
	}
	return b
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (b bench) path(name string) string { return filepath.Join(b.dir, name) }

func (b bench) put(name, content string) {
	b.t.Helper()
	must(b.t, os.MkdirAll(filepath.Dir(b.path(name)), 0o777))
	must(b.t, os.WriteFile(b.path(name), []byte(content), 0o666))
}

func (b bench) wantFile(name, want string) {
	b.t.Helper()
	if got, err := os.ReadFile(b.path(name)); err != nil || string(got) != want {
		b.t.Errorf("%s holds %.200q (%v), want %.200q", name, got, err, want)
	}
}

func (b bench) try(tool string, a args) (Call, error) {
	raw, err := json.Marshal(a)
	must(b.t, err)
	return b.Prepare(tool, raw)
}

func (b bench) prepare(tool string, a args) Call {
	b.t.Helper()
	call, err := b.try(tool, a)
	must(b.t, err)
	return call
}

func (b bench) run(tool string, a args) Result {
	b.t.Helper()
	r := b.prepare(tool, a).Run(b.t.Context())
	if len(r.Text) > 64<<10 || !utf8.ValidString(r.Text) || strings.ContainsAny(r.Text, "\x1b\r\x00") || r.Text == "" {
		b.t.Errorf("%s gave %d bytes that are not fit for a model: %.200q", tool, len(r.Text), r.Text)
	}
	return r
}

// ok runs a call that must succeed and say each of parts.
func (b bench) ok(tool string, a args, parts ...string) Result {
	b.t.Helper()
	return b.check(b.run(tool, a), false, parts...)
}

// fails runs a call that must fail and say each of parts.
func (b bench) fails(tool string, a args, parts ...string) Result {
	b.t.Helper()
	return b.check(b.run(tool, a), true, parts...)
}

func (b bench) check(r Result, isError bool, parts ...string) Result {
	b.t.Helper()
	if r.IsError != isError {
		b.t.Errorf("IsError is %v: %.500s", r.IsError, r.Text)
	}
	for _, part := range parts {
		if !strings.Contains(r.Text, part) {
			b.t.Errorf("%q is not in: %.500s", part, r.Text)
		}
	}
	return r
}

func (b bench) exactly(tool string, a args, want string) {
	b.t.Helper()
	if diff := cmp.Diff(want, b.ok(tool, a).Text); diff != "" {
		b.t.Errorf("%s %v (-want +got):\n%s", tool, a, diff)
	}
}

func (b bench) rejects(tool string, a args, want string) {
	b.t.Helper()
	if _, err := b.try(tool, a); err == nil || !strings.Contains(err.Error(), want) {
		b.t.Errorf("%s %.100v: got %v, want %q", tool, a, err, want)
	}
}

func TestSpecsAreWholeAndSmall(t *testing.T) {
	b := newBench(t, nil)
	var names []string
	for _, spec := range b.Specs() {
		if names = append(names, spec.Name); b.ReadOnly(spec.Name) {
			names[len(names)-1] += "*"
		}
		if spec.Description == "" {
			t.Errorf("%s has no description", spec.Name)
		}
	}
	if got := strings.Join(names, " "); got != "read* write edit bash grep* glob* todo job access" {
		t.Errorf("the tools, with read-only ones starred, are %s", got)
	}
	encoded, err := json.Marshal(b.Specs())
	must(t, err)
	if t.Logf("%d bytes", len(encoded)); len(encoded) > 4200 {
		t.Error("the specs are too large")
	}
}

func TestArgumentsAreReadAsModelsSendThem(t *testing.T) {
	b := newBench(t, map[string]string{"a": "1\n2\n3\n"})
	b.ok("Read", args{"filePath": "a", "Offset": "2", "limit": 1.0}, "2\t2\n[Lines 2-2 of 3")
	b.ok("functions.read_file", args{"path": nil, "file_path": "a", "offset": nil}, "1\t1\n")
	b.ok("edit", args{"path": "a", "oldText": 2, "new_str": 5, "replace_all": "false"})
	b.wantFile("a", "1\n5\n3\n")
	b.ok("grep", args{"pattern": "5", "context": 3, "description": "x"}, "no such argument: context]")
}

func TestBadCallTeachesTheNextStep(t *testing.T) {
	b := newBench(t, map[string]string{"a": "kept"})
	b.rejects("search", nil, "read, write, edit, bash, grep, glob, todo, job")
	b.rejects("read", nil, `"path" is missing; read takes {path, offset, limit}`)
	b.rejects("read", args{"path": "a", "offset": -1}, `"offset" must be a number`)
	b.rejects("read", args{"path": "a\x00b"}, "not a path")
	b.rejects("write", args{"path": "a", "content": nil}, `"content" is missing`)
	b.rejects("write", args{"path": "d/", "content": ""}, "ends in a slash")
	b.rejects("edit", args{"path": "a", "old_string": "kept"}, `"new_string" is missing`)
	b.rejects("edit", args{"path": "a", "old_string": "k", "new_string": "k"}, "the same")
	b.rejects("bash", args{"command": []string{"ls"}}, "single value")
	b.rejects("bash", args{"command": "ls", "background": "perhaps"}, "true or false")
	b.rejects("grep", args{"pattern": "f("}, `put \ before`)
	b.rejects("glob", args{"pattern": "[a"}, "not a valid glob")
	b.rejects("glob", args{"pattern": strings.Repeat("{a,b}", 40)}, "too many alternatives")
	b.rejects("job", args{"id": 1}, "there are no jobs")
	b.rejects("todo", nil, "send the whole list")
	b.rejects("todo", args{"items": []args{{"content": "x", "status": "blue"}}}, "item 1: its status")
}

func TestTodoTakesEveryUsualShape(t *testing.T) {
	b := newBench(t, nil)
	items := `["a", {"text": "b", "done": true}, {"content": "c\nd", "status": "In Progress", "id": 3}]`
	want := []Todo{{"a", "pending"}, {"b", "completed"}, {"c d", "in_progress"}}
	for _, a := range []args{{"items": json.RawMessage(items)}, {"todos": items}} {
		if diff := cmp.Diff(&want, b.ok("todo", a, "1 of 3 done").State.Todos); diff != "" {
			t.Error(diff)
		}
	}
	stored, err := json.Marshal(b.ok("todo", args{"items": []string{}}).State)
	if err != nil || string(stored) != `{"todos":[]}` {
		t.Errorf("an emptied list is stored as %s (%v)", stored, err)
	}
}

func TestReadOnlyToolsRunSideBySide(t *testing.T) {
	b := newBench(t, map[string]string{"a": "hit\n"})
	var calls sync.WaitGroup
	for range 8 {
		calls.Go(func() { b.ok("read", args{"path": "a"}, "hit") })
		calls.Go(func() { b.ok("grep", args{"pattern": "hit"}, "a:1") })
		calls.Go(func() { b.ok("glob", args{"pattern": "*"}, "a\n") })
	}
	calls.Wait()
}

func FuzzPrepareChangesNothing(f *testing.F) {
	for _, seed := range []string{
		`{"path":"a","old_string":"é","new_string":""}`, `{"path":"d/b","content":"x","offset":"1e99"}`, `[]`, `null`,
		`{"pattern":"(?i)a|b+","glob":"!{"}`, `{"items":[null,{"done":1}]}`, `{"command":"rm a","timeout":"NaN"}`,
	} {
		f.Add([]byte(seed))
	}
	dir := f.TempDir()
	must(f, os.WriteFile(filepath.Join(dir, "a"), []byte("caf\xe9\r\n"), 0o666))
	s := NewSet(Options{Box: sandbox.New(sandbox.Spec{}), Dir: dir})
	f.Fuzz(func(t *testing.T, raw []byte) {
		// Paths that could lead out of the folder are left to other tests.
		if strings.Contains(string(raw), "..") || strings.Contains(string(raw), `"/`) || strings.ContainsAny(string(raw), `~\`) {
			t.Skip()
		}
		for _, spec := range s.Specs() {
			if call, err := s.Prepare(spec.Name, raw); err == nil && (call.Run == nil || call.Action.Kind == "") {
				t.Errorf("%s gave half a call", spec.Name)
			}
		}
		if names, _, _ := s.listFolder(s.dir); len(names) != 1 {
			t.Errorf("the folder holds %q", names)
		}
		bench{s, t}.wantFile("a", "caf\xe9\r\n")
	})
}
