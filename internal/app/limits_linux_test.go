//go:build !race

package app_test

import (
	"archive/zip"
	"bytes"
	"compress/flate"
	"compress/zlib"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"regexp"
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

// hollow makes a file of zeros that takes no room.
func (w *world) hollow(name string, size int64) {
	w.write(name, "")
	w.must(os.Truncate(w.path(name), size))
}

// aliasBomb is YAML that stands for 9^12 values.
func aliasBomb() string {
	bomb := "a0: &a0 [x, x, x, x, x, x, x, x, x]\n"
	for i := 1; i < 12; i++ {
		bomb += fmt.Sprintf("a%d: &a%[1]d [%s]\n", i, strings.Repeat(fmt.Sprintf("*a%d, ", i-1), 9))
	}
	return bomb
}

// crowd is a list in JSON of that many empty objects.
func crowd(n int) string { return "[" + strings.Repeat("{},", n) + "{}]" }

// zipBomb holds a backup's manifest, and a file that says it has one size and unpacks to a GiB of zeros.
func zipBomb(name string, said uint64) string {
	var out, block bytes.Buffer
	packer, _ := flate.NewWriter(&block, flate.BestCompression)
	_, _ = packer.Write(make([]byte, 1<<20))
	_ = packer.Flush() // The block ends on a whole byte, so it can be repeated.
	archive := zip.NewWriter(&out)
	manifest, _ := archive.Create("manifest.json")
	_, _ = io.WriteString(manifest, `{"format": 1}`)
	packed := strings.Repeat(block.String(), 1024)
	file, _ := archive.CreateRaw(&zip.FileHeader{Name: name, Method: zip.Deflate, UncompressedSize64: said, CompressedSize64: uint64(len(packed))})
	_, _ = io.WriteString(file, packed)
	_ = archive.Close()
	return out.String()
}

// zipDirectory is an archive that is only a directory, of that many entries.
func zipDirectory(entries int) string {
	directory := strings.Repeat("PK\x01\x02"+strings.Repeat("\x00", 42), entries)
	end := binary.LittleEndian.AppendUint32([]byte("PK\x05\x06\x00\x00\x00\x00\x01\x00\x01\x00"), uint32(len(directory)))
	return directory + string(end) + "\x00\x00\x00\x00\x00\x00"
}

// pdfBomb is a small PDF whose one page has 16 million letters.
func pdfBomb() string {
	var packed bytes.Buffer
	packer := zlib.NewWriter(&packed)
	_, _ = io.WriteString(packer, "BT "+strings.Repeat("("+strings.Repeat("a", 1000)+") Tj ", 16_000)+"ET")
	_ = packer.Close()
	pdf, table := "%PDF-1.4\n", "xref\n0 5\n0000000000 65535 f \n"
	for i, body := range []string{
		"<< /Type /Catalog /Pages 2 0 R >>", "<< /Type /Pages /Kids [3 0 R] /Count 1 >>", "<< /Type /Page /Parent 2 0 R /Contents 4 0 R >>",
		fmt.Sprintf("<< /Length %d /Filter /FlateDecode >>\nstream\n%s\nendstream", packed.Len(), &packed),
	} {
		table += fmt.Sprintf("%010d 00000 n \n", len(pdf))
		pdf += fmt.Sprintf("%d 0 obj\n%s\nendobj\n", i+1, body)
	}
	return fmt.Sprintf("%s%strailer\n<< /Size 5 /Root 1 0 R >>\nstartxref\n%d\n%%%%EOF\n", pdf, table, len(pdf))
}

// pngBomb is the start of a picture of 65,536 pixels a side.
func pngBomb() string {
	header := []byte("IHDR\x00\x01\x00\x00\x00\x01\x00\x00\x08\x06\x00\x00\x00")
	return "\x89PNG\r\n\x1a\n\x00\x00\x00\x0d" + string(binary.BigEndian.AppendUint32(header, crc32.ChecksumIEEE(header)))
}

func TestTheCapOnMemoryBites(t *testing.T) {
	w := newWorld(t, modeltest.Steps())
	// What meets the cap may be the heap, or the stack of a new thread.
	if said, _ := w.capped(memoryCap/4, "reeve blob put </dev/zero"); !regexp.MustCompile("out of memory|cannot allocate memory|pthread_create failed").MatchString(said) {
		t.Errorf("a file of 64 MiB was read with too little memory for it: %.300s", said)
	}
}

func TestAFileOrFlagPastItsLimitIsRefusedUnderACapOnMemory(t *testing.T) {
	type content = func() string
	is := func(s string) content { return func() string { return s } }
	many := func(start, piece string, n int, end string) content {
		return func() string { return start + strings.Repeat(piece, n) + end }
	}
	const settings, run, scripted = "../reeve/config.yaml", "reeve run hi", "reeve run hi --model scripted/s.yaml"
	braces := strings.Repeat("{a,b}", 40)
	w := newWorld(t, modeltest.Steps())
	w.commit()
	w.hollow("huge", 8<<30)
	for _, c := range []struct {
		file    string
		content content
		line    string
		want    string
	}{
		{settings, many("", "#", 257<<10, ""), run, "limit of 256 KiB"},
		{settings, many("verify: ", "[", 200_000, ""), run, "exceeded max depth"},
		{settings, is("caps: &a {<<: *a}"), run, "nested too deeply"},
		{settings, is(`worktree: {copy: ["` + braces + `"]}`), run, "too many alternatives"},
		{settings, is(`forges: {github: {merge: ["` + braces + `"]}}`), run, "too many alternatives"},
		{settings, many("hooks: {PreToolUse: [{matcher: '", "[a-z]{1000}", 3000, "', hooks: [{command: x}]}]}"), run, "up to 16 KiB"},
		{"w.yaml", aliasBomb, "reeve workflow validate w.yaml", "too many values"},
		{"", nil, "reeve workflow validate huge", "KiB"},
		{"a.yaml", many("on: {log: x, match: '", "[a-z]{1000}", 2900, "'}\ndo: {task: {title: x}}"), "reeve automation add a --file a.yaml", "longer than 16 KiB"},
		{"", nil, "reeve automation add a --file huge", "longer than 1 MiB"},
		{"s.yaml", aliasBomb, scripted, "too many values"},
		{"s.yaml", many("- text: &a "+strings.Repeat("x", 1<<20)+"\n- calls: [{name: x, arguments: {a: [", "*a,", 5000, "]}}]"), scripted, "too many values"},

		{"", nil, "reeve task import </dev/zero", "limit of 32 MiB"},
		{"b.yaml", many("[", "a,", 8<<20, "]"), "reeve task import b.yaml", "more than 1000000 values"},
		{"b.yaml", many(aliasBomb(), strings.Repeat("#", 999)+"\n", 30_000, ""), "reeve task import b.yaml", "too many values"},
		{"b.yaml", many("&a [*a", ",x", 400_000, "]"), "reeve task import b.yaml", "nested too deeply"},
		{"b.json", many("[", "1,", 8<<20, "1]"), "reeve task import b.json", "more than 1000000 values"},
		{"b.json", many("", "[", 8<<20, ""), "reeve task import b.json", "nested too deeply"},
		{"b.json", many(`[{"title": "`, "a ", 1<<20, `"}]`), "reeve task import b.json", "longer than 1 MiB"},
		{"b.md", many("- [ ] a", "\n", 30<<20, ""), "reeve task import b.md", "limit of 1000000 lines"},
		{"b.md", many("", "- [x] a\n", 999_000, ""), "reeve task import b.md", "more than 100000 tasks"},
		{"b.md", many("- [ ] a\n  verify: ", "`a`", 8<<20, ""), "reeve task import b.md", "longer than 1 MiB"},
		{"b.md", many("- [ ] a\n", "  description: a\n", 1000, ""), "reeve task import b.md", "more than 100 descriptions"},
		{"b.csv", many("title\na", ",", 16<<20, ""), "reeve task import b.csv", "b.csv:2: the row is longer than 1 MiB"},
		{"b.csv", many("title", ",", 1_000_000, "\na"), "reeve task import b.csv", "5000 columns"},
		{"", nil, "reeve eval --tasks huge --no-score", "limit of 256 MiB"},

		{"p.zip", func() string { return zipBomb("skills/a/SKILL.md", 1<<30) }, "reeve pack install ./p.zip --yes", "16 MiB"},
		{"p.zip", func() string { return zipBomb("skills/a/SKILL.md", 100) }, "reeve pack install ./p.zip --yes", "can't be read"},
		{"p.zip", func() string { return zipDirectory(200_000) }, "reeve pack install ./p.zip --yes", "5000 files"},
		{"", nil, "reeve pack install ./huge --yes", "at most 64 MiB"},
		{"b.zip", func() string { return zipBomb("data/reeve.db", 1<<60) }, "reeve restore b.zip", "more than the disk has room for"},
		{"b.zip", func() string { return zipBomb("data/reeve.db", 100) }, "reeve restore b.zip", "not a valid zip file"},
		{"b.zip", func() string { return zipDirectory(1_100_000) }, "reeve restore b.zip", "more than 1000000 files"},

		{"", nil, "reeve run - </dev/zero", "longer than 1 MiB"},
		{"", nil, "reeve secret set A </dev/zero", "larger than 64 KiB"},
		{"", nil, "reeve kv set a - </dev/zero", "at most 64 KiB"},
		{"v.json", many("", "[", 60_000, ""), "reeve kv set a - <v.json", "depth"},
		{"", nil, run + " --attach huge", "64 MiB"},
		{"", nil, run + " --worktree --copy '" + braces + "'", "too many alternatives"},
		{"", nil, run + " --worktree --verify true --protect '" + braces + "'", "too many alternatives"},
		{"", nil, run + " --deny 'Read(" + strings.Repeat("{"+strings.Repeat("a,", 60)+"}", 5) + ")'", "too many alternatives"},
		{"", nil, "reeve automation next --cron '" + strings.Repeat("1,", 2000) + "1 * * * *'", "too long"},
		// With head last, the shell would become it, and close Reeve's input before the answer.
		{"m.json", many(`{"jsonrpc":"2.0","id":1,"method":"session/prompt","params":{"prompt":[`, "{},", 2<<20, "{}]}}\n"),
			"mkfifo answer; (cat m.json; head -n 1 >&2; true) <answer | reeve acp >answer; false", "500000 values"},
		{"", nil, "reeve mcp <m.json", "exceed"},
	} {
		if c.content != nil {
			w.write(c.file, c.content())
		}
		if said, code := w.capped(memoryCap, c.line); code == 0 || !strings.Contains(said, c.want) || len(said) > 4<<10 {
			t.Errorf("%.80s: exit %d, and no short refusal with %q:\n%.500s", c.line, code, c.want, said)
		}
		w.settings("")
	}
}

func TestAToolCallPastItsLimitIsRefusedAndTheRunGoesOn(t *testing.T) {
	cases := []struct {
		call modeltest.Call
		want string
	}{
		{call("grep", "pattern", strings.Repeat("[a-z]{1000}", 1400)), "longer than 16 KiB"},
		{call("glob", "pattern", strings.Repeat("{a,b}", 40)), "too many alternatives"},
		{call("bash", "command", strings.Repeat(":;", 300<<10)), "too long or too deeply nested"},
		{call("bash", "command", "echo "+strings.Repeat("{a,b}", 100)+strings.Repeat("$(", 20_000)), "too long or too deeply nested"},
		{call("edit", "path", "huge", "old_string", "a", "new_string", "b"), "MiB"},
		{call("read", "path", "bomb.png"), "50 million"},
		{call("read", "path", "bomb.pdf"), "512 MiB"},
		{call("read", "path", "crowd.ipynb"), "Long lines are cut"},
		{modeltest.Call{Name: "todo", Arguments: `{"items": ` + crowd(300_000) + "}"}, "more than 500000 values"},
	}
	var steps []modeltest.Reply
	for _, c := range cases {
		steps = append(steps, calls(c.call))
	}
	w := newWorld(t, modeltest.Steps(append(steps, say("Done."))...))
	w.hollow("huge", 8<<30)
	w.write("bomb.png", pngBomb())
	w.write("bomb.pdf", pdfBomb())
	w.write("crowd.ipynb", `{"cells": [{"outputs": `+crowd(5<<20)+"}]}")
	w.settings("context_window: 10000000")
	if said, code := w.capped(memoryCap, "reeve run hi --deny 'Bash(rm:*)'"); code != 0 {
		t.Fatalf("exit %d: %.2000s", code, said)
	}
	for i, c := range cases {
		w.contains(c.call.Name, w.asked()[i+1].LastText(), c.want)
	}
}

func TestAReplyPastItsLimitEndsTheRunWithItsReason(t *testing.T) {
	w := newWorld(t, modeltest.Steps())
	model := httptest.NewServer(http.HandlerFunc(func(out http.ResponseWriter, _ *http.Request) {
		out.Header().Set("Content-Type", "text/event-stream")
		_, _ = io.WriteString(out, `data: {"choices": `+crowd(5<<20)+"}\n\n")
	}))
	defer model.Close()
	w.write("message", `{"jsonrpc":"2.0","id":1,"result":{"content":`+crowd(5<<20)+"}}\n")
	tools := httptest.NewServer(http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
		media, start := "application/json", ""
		if r.URL.Path == "/events" {
			media, start = "text/event-stream", "data: "
		}
		out.Header().Set("Content-Type", media)
		_, _ = io.WriteString(out, start+w.read(w.path("message"))+"\n")
	}))
	defer tools.Close()
	for line, want := range map[string]string{
		"reeve mcp add whole " + tools.URL + " && reeve mcp test whole":                         "more than 500000 values",
		"reeve mcp add events " + tools.URL + "/events && reeve mcp test events":                "more than 500000 values",
		"reeve run hi --base-url " + model.URL + "/v1":                                          "more than 500000 values",
		"reeve run hi --agent 'acp:cat message; cat'":                                           "more than 500000 values",
		"reeve run hi --agent 'acp:cat /dev/zero'":                                              "over 64 MiB",
		"reeve mcp add big -- sh -c 'cat " + w.path("message") + "; cat' && reeve mcp test big": "more than 500000 values",
	} {
		if said, code := w.capped(memoryCap, line); code == 0 || !strings.Contains(said, want) {
			t.Errorf("%s: exit %d, and no %q:\n%.1000s", line, code, want, said)
		}
	}
}

func TestARequestPastItsLimitIsRefusedAndTheServerGoesOn(t *testing.T) {
	s := newWorld(t, modeltest.Steps()).serve()
	s.w.must(unix.Prlimit(s.cmd.Process.Pid, unix.RLIMIT_DATA, &unix.Rlimit{Cur: memoryCap, Max: memoryCap}, nil))
	// A client that waits for leave to send is not cut off in the middle of its body.
	s.client.Transport = &http.Transport{ExpectContinueTimeout: time.Minute, DisableKeepAlives: true}
	for _, c := range []struct {
		route, body string
		status      int
		want        string
	}{
		{"POST /v1/tasks", strings.Repeat(" ", 8<<20+1), 413, "larger than 8 MiB"},
		{"POST /v1/tasks", `{"title": "a", "caller_tools": ` + crowd(2<<20) + "}", 413, "more than 500000 values"},
		{"POST /v1/tasks", `{"title": ` + strings.Repeat("[", 400_000), 400, "depth"},
		{"GET /v1/tasks?search=" + strings.Repeat("a", 80<<10), "", 431, "Too Large"},
		{"POST /webhooks/automations/a", strings.Repeat(" ", 1<<20+1), 413, "1 MiB"},
	} {
		got := s.expect(c.status, c.route, c.body, "Expect", "100-continue")
		s.w.contains(fmt.Sprintf("%.40s", c.route), got.body, c.want)
	}
	s.expect(200, "GET /v1/tasks", nil)
}
