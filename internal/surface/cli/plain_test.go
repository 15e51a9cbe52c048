package cli

import (
	"context"
	"encoding/json"
	"os"
	"path/filepath"
	"testing"

	"reeve/internal/op"
)

// runPlain runs an operation's plain command against a server with these answers.
func runPlain(t *testing.T, o op.Operation, asJSON bool, answers ...string) string {
	t.Helper()
	file, err := os.Create(filepath.Join(t.TempDir(), "out"))
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = file.Close() }()
	node := &op.Node{Remote: func(_ context.Context, _ op.Spec, _, out any) error {
		defer func() { answers = answers[1:] }()
		return json.Unmarshal([]byte(answers[0]), out)
	}}
	c := &cli{args: []string{"list", "test", "doctor"}, json: asJSON, out: newScreen(file), err: newScreen(file)}
	c.open = func(context.Context) (*op.Node, error) { return node, nil }
	cmd := c.plain(o)
	cmd.SetContext(t.Context())
	if err := cmd.RunE(cmd, nil); err != nil {
		t.Fatal(err)
	}
	out, _ := os.ReadFile(file.Name())
	return string(out)
}

func TestAnOperationWithNoRendererLooksDecent(t *testing.T) {
	pages := []string{
		`{"items":[{"name":"a/one\u001b[31m","source":"two\nlines","context_window":5}],"next":"1"}`,
		`{"items":[],"next":"2"}`,
		`{"items":[{"name":"b","price":{"input":1}}]}`,
	}
	for _, test := range []struct{ got, want string }{
		{runPlain(t, op.ListModels(), false, pages...), "NAME   SOURCE     CONTEXT_WINDOW\na/one  two lines  5\nb\n"},
		{runPlain(t, op.ListModels(), true, pages[1], pages[2]), "[\n" + `{"name":"b","source":"","price":{"input":1,"output":0,"cache_read":0,"cache_write":0}}` + "\n]\n"},
		{runPlain(t, op.Doctor(), true, `null`), "[]\n"},
		{runPlain(t, op.TestProvider(), false, `{"ok":true,"error":"one\ntwo"}`), "ok     yes\nerror  one\n       two\n"},
	} {
		if test.got != test.want {
			t.Errorf("got\n%s\nwant\n%s", test.got, test.want)
		}
	}
}
