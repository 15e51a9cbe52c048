//go:build e2e

package e2e

import (
	"bufio"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
)

// A recall counts the queries whose note came first, and among the first five.
type recall struct{ first, five int }

func TestEmbeddingsRecallMoreThanFullTextAlone(t *testing.T) {
	cases, err := os.ReadFile("testdata/recall.txt")
	must(t, err)
	var rows [][]string
	for _, line := range strings.Split(strings.TrimSpace(string(cases)), "\n")[1:] {
		rows = append(rows, strings.Split(line, " | "))
	}
	reeve := os.Getenv(binaryVariable)
	u := newUser(t, fmt.Sprintf("providers: {local: {base_url: 'http://127.0.0.1:%s/v1'}}", startEmbeddings(t)))
	for _, row := range rows {
		u.exits(0, reeve, "memory", "save", row[0])
	}
	measure := func(name string, column int) (r recall) {
		for _, row := range rows {
			type match struct{ Text string }
			var found struct {
				Matches []match
				Warning string
			}
			must(t, json.Unmarshal([]byte(u.exits(0, reeve, "memory", "search", "--json", "--limit", "5", row[column])), &found))
			if found.Warning != "" {
				t.Fatal(found.Warning)
			}
			at := slices.Index(found.Matches, match{row[0]})
			if at == 0 {
				r.first++
			}
			if at >= 0 {
				r.five++
			}
		}
		t.Logf("%s: of %d, recall@1 %d, recall@5 %d", name, len(rows), r.first, r.five)
		return r
	}
	paraphrased, literal := measure("full text, other words", 1), measure("full text, own words", 2)
	u.exits(0, reeve, "settings", "set", "memory.embedding_model", "local/all-MiniLM-L6-v2")
	if joined := measure("joined, other words", 1); joined.five < paraphrased.five+len(rows)/5 || joined.first <= paraphrased.first {
		t.Errorf("embeddings add too little: %+v, beside %+v", joined, paraphrased)
	}
	if joined := measure("joined, own words", 2); joined.five < literal.five {
		t.Errorf("embeddings lose exact matches: %+v, beside %+v", joined, literal)
	}
}

// startEmbeddings returns the port at which the model is served.
func startEmbeddings(t *testing.T) string {
	cmd := exec.CommandContext(t.Context(), need(t, "REEVE_E2E_PYTHON", "a Python with e2e/testdata/requirements.txt"),
		"testdata/embed.py", need(t, "REEVE_E2E_EMBEDDINGS", "a folder with the files of Xenova/all-MiniLM-L6-v2"))
	var log strings.Builder
	cmd.Stderr = &log
	out, err := cmd.StdoutPipe()
	must(t, err)
	must(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() }) // killed, as the test's context has ended
	port, err := bufio.NewReader(out).ReadString('\n')
	if err != nil {
		t.Fatalf("the server did not start: %v\n%s", cmd.Wait(), &log)
	}
	return strings.TrimSpace(port)
}
