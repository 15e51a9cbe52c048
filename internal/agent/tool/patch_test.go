package tool

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"

	"reeve/internal/guard/rules"
	"reeve/internal/platform/fspath"
)

func (b bench) patch(body string) args {
	b.extra = []Extra{b.PatchTool()}
	return args{"input": "*** Begin Patch\n" + body + "\n*** End Patch\n"}
}

func TestAPatchChangesOnlyWhatItSays(t *testing.T) {
	for _, c := range []struct{ before, hunks, after string }{
		{"\ufeffa\r\nb\r\nc", "@@\r\n a\r\n-b\r\n+B\r\n+é", "\ufeffa\r\nB\r\né\r\nc"},
		{"f():\n x\ng():\n x\n", "@@ g():\n- x\n+ y", "f():\n x\ng():\n y\n"},
		{"x\ny\nx", "-x\n+z\n*** End of File", "x\ny\nz"},
		{"\ta  \nb\n", " a\n-b\n+c\n\n@@\n+d", "\ta  \nc\nd\n"},
		{"a\nb\n", "@@ a\n+between", "a\nbetween\nb\n"},
	} {
		b := newBench(t, map[string]string{"f": c.before})
		b.ok("apply_patch", b.patch("*** Update File: f\n"+c.hunks))
		b.wantFile("f", c.after)
	}
}

func TestAPatchIsAllOrNothing(t *testing.T) {
	b := newBench(t, map[string]string{"run": "a\n", "gone": "old\n", "last": "x\n"})
	must(t, os.Chmod(b.path("run"), 0o751))
	const start = "*** Delete File: gone\n*** Update File: run\n*** Move to: bin/run\n-a\n+b\n*** Add File: new\n+n\n*** Update File: last\n"
	b.fails("apply_patch", b.patch(start+"-y\n+z"), "last", "No file was changed")
	call := b.prepare("apply_patch", b.patch(start+"-x\n+z"))
	if len(call.Parts) != 5 || call.Parts[2].Action.Kind != rules.Edit || call.Parts[2].Action.Path != b.path("bin/run") || string(call.Parts[0].Replaces) != "old\n" {
		t.Errorf("the gate would judge %+v", call.Parts)
	}
	b.put("last", "x\nmeanwhile\n")
	before, err := os.Stat(b.path("run"))
	b.check(call.Run(t.Context()), true, "No file was changed")
	// Had it been changed and put back, a crash between the two would have left it changed.
	if after, _ := os.Stat(b.path("run")); err != nil || !os.SameFile(before, after) || !before.ModTime().Equal(after.ModTime()) || fspath.Exists(b.path("bin")) {
		t.Error("a file was touched before all were ready")
	}
	b.wantFile("run", "a\n")
	b.wantFile("gone", "old\n")
	if fspath.Exists(b.path("new")) || fspath.Exists(b.path("bin/run")) {
		t.Error("a part of the patch stayed")
	}
	b.ok("apply_patch", b.patch(start+"-x\n+z"), "Deleted gone", "Moved run to bin/run")
	if info, err := os.Stat(b.path("bin/run")); err != nil || info.Mode() != 0o751 || fspath.Exists(b.path("gone")) {
		t.Errorf("%v, %v", info, err)
	}
	b.put("last", "z\nsince\n")
	b.fails("apply_patch", b.patch("*** Update File: last\n-z\n+y"), "read it again")
}

func TestAPatchThatFailsAfterStagingIsTakenBackAndLeavesNoDraft(t *testing.T) {
	b := newBench(t, map[string]string{"first": "a\n", "moved": "m\n"})
	call := b.prepare("apply_patch", b.patch("*** Update File: first\n-a\n+b\n*** Add File: new\n+n\n*** Update File: moved\n*** Move to: taken"))
	b.put("taken", "meanwhile\n")
	b.check(call.Run(t.Context()), true, "No file was changed")
	b.wantFile("first", "a\n")
	b.ok("apply_patch", b.patch("*** Add File: deep/er/new\n+n"))
	b.ok("write", args{"path": "deep/written", "content": "n"})
	added, errAdded := os.Stat(b.path("deep/er/new"))
	written, errWritten := os.Stat(b.path("deep/written"))
	if entries, err := os.ReadDir(b.path(".")); errors.Join(err, errAdded, errWritten) != nil || len(entries) != 4 || added.Mode() != written.Mode() {
		t.Errorf("the folder has %v, and the new file is %v", entries, added)
	}
}

func TestAPatchMindsSecretsLinksAndHiddenFiles(t *testing.T) {
	b := newMaskedBench(t, map[string]string{"env": "A=" + vaulted + "\n", "other": "x\n"})
	shown := b.masker.Mask(vaulted)
	b.ok("apply_patch", b.patch("*** Update File: env\n-A="+shown+"\n+B="+shown))
	b.wantFile("env", "B="+vaulted+"\n")
	b.fails("apply_patch", b.patch("*** Update File: other\n+"+shown))
	must(t, os.Symlink("other", b.path("link")))
	b.rejects("apply_patch", b.patch("*** Delete File: link"), "symbolic link")
	b.hidden = func(path string) bool { return path == b.path("env") }
	b.fails("apply_patch", b.patch("*** Update File: env\n*** Move to: open"), "another name")
}

func FuzzPatch(f *testing.F) {
	f.Add("a\r\nb", "*** Update File: f\n@@ a\n a\n-b\n+c\n\n@@\n+d\n*** End of File")
	f.Add("", "*** Add File: f\n+x\n*** Delete File: g")
	s := NewSet(Options{Dir: "/"})
	f.Fuzz(func(_ *testing.T, content, body string) {
		files, _ := parsePatch("*** Begin Patch\n" + body + "\n*** End Patch")
		for _, file := range files {
			d := newDocument([]byte(content))
			_, _ = s.patched(target{document: d, view: newView(nil, d.text)}, file.hunks)
		}
	})
}

// pdfOf makes a PDF with a standard font, F, one of TeX's, T, and a composite one, C, whose glyphs 1 to 3 are a, b and c.
func pdfOf(pages ...string) string {
	const letters = "1 begincodespacerange <0000> <FFFF> endcodespacerange 1 beginbfrange <0001> <0003> <0061> endbfrange"
	objects := []string{
		"<</Type/Catalog/Pages 2 0 R>>", "", fmt.Sprintf("<</Length %d>>\nstream\n%s\nendstream", len(letters), letters),
		"<</Type/Font/Subtype/Type0/BaseFont/AAAAAA+C/Encoding/Identity-H/ToUnicode 3 0 R/DescendantFonts[<</DW 0/W[1[600] 2 3 500]>>]>>",
	}
	kids := ""
	for _, page := range pages {
		kids += fmt.Sprintf("%d 0 R ", len(objects)+1)
		objects = append(objects,
			fmt.Sprintf("<</Type/Page/Parent 2 0 R/Contents %d 0 R/Resources<</Font<</F<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>/C 4 0 R"+
				"/T<</Type/Font/Subtype/Type1/BaseFont/CMR10/Encoding<</Differences[10/Omega]>>>>>>>>>>", len(objects)+2),
			fmt.Sprintf("<</Length %d>>\nstream\n%s\nendstream", len(page), page))
	}
	objects[1] = fmt.Sprintf("<</Type/Pages/Count %d/Kids[%s]>>", len(pages), kids)
	file, table := "%PDF-1.4\n", "0000000000 65535 f \n"
	for i, object := range objects {
		table += fmt.Sprintf("%010d 00000 n \n", len(file))
		file += fmt.Sprintf("%d 0 obj\n%s\nendobj\n", i+1, object)
	}
	return fmt.Sprintf("%sxref\n0 %d\n%strailer\n<</Size %[2]d/Root 1 0 R>>\nstartxref\n%[4]d\n%%%%EOF\n", file, len(objects)+1, table, len(file))
}

func TestPDFsAndNotebooksAreReadByPageAndCell(t *testing.T) {
	good := pdfOf("BT /F 12 Tf 10 700 Td (One line) Tj 0 -14 Td ("+vaulted+") Tj ET", "BT /F 12 Tf (Two) Tj ET", "")
	const dot = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="
	b := newMaskedBench(t, map[string]string{
		"a.pdf": good, "cut.pdf": good[:len(good)/2], "bad.ipynb": "{not JSON",
		"a.IPYNB": "\ufeff" + `{"cells": [{"cell_type": "markdown", "source": "# Title"}, {"cell_type": "code", "source": ["a = 1\n", "a"], "outputs": [
			{"data": {"text/plain": ["1"], "image/png": "` + dot + `"}}, {"ename": "Oops", "evalue": "no", "traceback": ["\u001b[31mhere"]}]}]}`,
	})
	wantNoSecret(t, b.ok("read", args{"path": "a.pdf", "limit": 1}, "--- page 1\nOne line\n", "offset 2").Text)
	b.ok("read", args{"path": "a.pdf", "offset": 2}, "Two", "No text was found")
	b.fails("read", args{"path": "a.pdf", "offset": 9}, "only 3 pages")
	b.fails("read", args{"path": "cut.pdf"}, "damaged")
	b.ok("read", args{"path": "bad.ipynb"}, "1\t{not JSON")
	r := b.ok("read", args{"path": "a.IPYNB"}, "cell 1, markdown\n# Title", "a = 1\na\n[output]\n1", "Oops: no\nhere")
	if len(r.Images) != 1 || strings.Contains(r.Text, dot) {
		t.Errorf("%d images", len(r.Images))
	}
}

func TestAPDFMadeByTeXHasOnlyItsOwnOmegas(t *testing.T) {
	b := newMaskedBench(t, map[string]string{"a.pdf": pdfOf(`BT /T 10 Tf [(One) 20 (line)] TJ 0 -14 Td (x) Tj [(5\012)] TJ 0 -14 Td [(end)] TJ ET`)})
	if r := b.ok("read", args{"path": "a.pdf"}, "Oneline\nx5\u2126\nend"); strings.Count(r.Text, "\u2126") != 1 {
		t.Errorf("the text is %q", r.Text)
	}
}

func TestAPDFsWordsAreKeptWholeAndApartInACompositeFont(t *testing.T) {
	b := newMaskedBench(t, map[string]string{"a.pdf": pdfOf(`BT /C 10 Tf
		<000100020003> Tj 15.7 0 Td <00010001> Tj 15 0 Td <0002> Tj 5 0 Td <0003> Tj
		0 -14 Td [<00010002> 30 <0003> -300 <00020001>] TJ ET`)})
	b.ok("read", args{"path": "a.pdf"}, "abcaa bc\nabc ba")
}
