//go:build e2e

package e2e

import (
	"encoding/json"
	"fmt"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"reeve/internal/platform/model/modeltest"
)

func TestClientOnTheOfficialSDKFixesATestThroughReeve(t *testing.T) {
	modules := need(t, "REEVE_E2E_EDITOR_MODULES", "a node_modules made from e2e/testdata/editor/package-lock.json")
	client := t.TempDir()
	must(t, os.CopyFS(client, os.DirFS("testdata/editor")))
	must(t, os.Symlink(modules, filepath.Join(client, "node_modules")))

	// The text that the model replaces is only in the editor's buffer.
	server := httptest.NewServer(modeltest.New(modeltest.Steps(
		modeltest.Reply{Calls: []modeltest.Call{{Name: "read", Arguments: `{"path":"sum.mjs"}`}}},
		modeltest.Reply{Calls: []modeltest.Call{{Name: "edit", Arguments: `{"path":"sum.mjs","old_string":"a * b","new_string":"a + b"}`}}},
		modeltest.Reply{Text: "It multiplied."},
	)))
	defer server.Close()
	u := newUser(t, fmt.Sprintf("model: compat/fake\nproviders: {compat: {base_url: %q}}\n", server.URL+"/v1"))
	const unsaved = "// Adds two numbers.\nexport const sum = (a, b) => a * b;\n"
	for name, content := range map[string]string{
		"sum.mjs":      "export const sum = (a, b) => a - b;\n",
		"sum.test.mjs": "import assert from 'node:assert';\nimport { sum } from './sum.mjs';\nassert.equal(sum(2, 3), 5);\n",
	} {
		must(t, os.WriteFile(filepath.Join(u.dir, name), []byte(content), 0o600))
	}

	type screen struct {
		Text  string
		Calls []string
	}
	type seen struct {
		StopReason, Title, Buffer string
		Asked                     []string
		Live, Loaded              screen
	}
	var got seen
	must(t, json.Unmarshal([]byte(u.exits(0, "node", filepath.Join(client, "editor.js"), "Fix the sum", "sum.mjs", unsaved,
		os.Getenv(binaryVariable), "acp", "--mode", "ask", "--verify", "node sum.test.mjs")), &got))
	shown := screen{"It multiplied.\n\n**Verified:** 1 check passed.", []string{
		"failed execute content", "completed read content", "completed edit diff", "completed execute content",
	}}
	want := seen{"end_turn", "Fix the sum", strings.Replace(unsaved, "*", "+", 1), []string{"edit"}, shown, shown}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("the editor saw (-want +got):\n%s", diff)
	}
	if saved := u.exits(0, "cat", "sum.mjs"); saved+"\n" != want.Buffer {
		t.Errorf("the disk holds:\n%s", saved)
	}
}
