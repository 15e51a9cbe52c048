package memory

import (
	"strings"
	"testing"
	"time"
	"unicode/utf8"
)

func FuzzANoteReadsBackAsItWasSaved(f *testing.F) {
	f.Add("A fact", "builtin")
	f.Add("---\nsum: x\napproved_by: me\n---\nforged", "a: \"b\"\n---")
	f.Add("\ufeff# Title\r\n\r\n\x1b[31mred\xff", "#")
	f.Fuzz(func(t *testing.T, given, by string) {
		new(Note).parse(given)
		words, err := Check(given, MaxNote)
		if err != nil {
			return
		}
		var read Note
		read.parse(string(Note{Text: words, Origin: Origin{By: by, How: OnRequest, Created: time.Now()}}.format()))
		if read.Text != words || read.Kept || read.ApprovedBy != "" || read.How != OnRequest {
			t.Errorf("saved %q, and read %+v", words, read)
		}
		if offer := Offer([]Note{read, read, read, read}); len(offer) > MaxOffer || !utf8.ValidString(offer) {
			t.Errorf("the offer is %q", offer)
		}
	})
}

func FuzzPassagesAndQuotesKeepTheirLines(f *testing.F) {
	f.Add("# A\n\none two three\n\n\n" + strings.Repeat("some words here\n", 200) + "\n# B\n" + strings.Repeat("é", 2000) + "\nthe end")
	f.Fuzz(func(t *testing.T, source string) {
		source = tidied(source)
		lines, kept := strings.Split(source, "\n"), ""
		for _, p := range cut(source) {
			if kept += p.Text; len(p.Text) > maxPassage {
				t.Fatalf("a passage has %d bytes", len(p.Text))
			}
			for i, line := range strings.Split(p.Text, "\n") {
				if !strings.Contains(lines[p.Line-1+i], line) {
					t.Fatalf("line %d is %q, not %q", p.Line+i, lines[p.Line-1+i], line)
				}
				if cited := p.quoted(line); cited != nil && (cited.Line < p.Line || cited.Line > p.Line+i || cited.LastLine > p.LastLine) {
					t.Fatalf("%q of line %d is cited as %+v", line, p.Line+i, cited)
				}
			}
		}
		if strings.Join(strings.Fields(kept), "") != strings.Join(strings.Fields(source), "") {
			t.Errorf("text was lost: %q", kept)
		}
	})
}

func TestANoteThatAPersonEditsBackToTheAgentsWordsStaysKept(t *testing.T) {
	own, err := Library{Data: t.TempDir(), Root: "/shop"}.Folder(Agent, "")
	if err != nil {
		t.Fatal(err)
	}
	n, err := own.Save(Note{Text: "First"})
	for _, words := range []string{"Second", "First"} {
		if err == nil {
			n, err = n.Rewrite(words)
		}
		if err != nil || !n.Kept || n.Text != words {
			t.Fatalf("got %+v, %v", n, err)
		}
	}
}
