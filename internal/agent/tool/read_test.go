package tool

import (
	"bytes"
	"image"
	"image/png"
	"os"
	"strings"
	"syscall"
	"testing"
)

func TestReadShowsNumberedLinesHoweverTheyWereSaved(t *testing.T) {
	for content, want := range map[string]string{
		"a\n\n\tb":                          "1\ta\n2\t\n3\t\tb\n",
		"\ufeffa\r\nb\r\n":                  "1\ta\n2\tb\n",
		"caf\xe9 \x1b[1m\rx":                "1\tcafé ␛[1m␍x\n",
		"\xff\xfe\x16\x4e\r\x00\n\x00b\x00": "1\t世\n2\tb\n",
		"\x00h\x00i":                        "1\thi\n",
		"BM is not an image":                "1\tBM is not an image\n",
		"":                                  "[The file is empty]",
	} {
		newBench(t, map[string]string{"f": content}).exactly("read", args{"path": "f"}, want)
	}
}

func TestReadIsBoundedAndSaysHowToSeeMore(t *testing.T) {
	b := newBench(t, map[string]string{
		"tall": strings.Repeat("x\n", 5000),
		"wide": strings.Repeat(strings.Repeat("é", 500)+"\n", 100),
		"huge": strings.Repeat("x", 50<<20) + "needle\nlast\n",
	})
	b.ok("read", args{"path": "tall"}, "2000\tx\n[Lines 1-2000 of 5000. For more, read with offset 2001]")
	b.exactly("read", args{"path": "tall", "offset": 4999, "limit": 2}, "4999\tx\n5000\tx\n")
	b.fails("read", args{"path": "tall", "offset": 5001}, "only 5000 lines")
	b.ok("read", args{"path": "wide"}, "of 100. For more")
	b.ok("read", args{"path": "huge"}, "x… [52428807 bytes in all]\n2\tlast\n", "sed -n 1p")
	b.ok("grep", args{"pattern": "needle|last"}, "huge:1:…x", "xneedle\nhuge:2:last\n")
	b.fails("edit", replacing("huge", "last", "x"), "use bash")
	b.put("tall", strings.Repeat("\n", maxEditLines+1))
	b.fails("write", args{"path": "tall", "content": ""}, "use bash")
}

func TestWhatIsNotTextIsNamedAndNotRead(t *testing.T) {
	b := newBench(t, map[string]string{"program": "\x7fELF\x00\x00\x00\x00", "d/f": "", "d/sub/f": ""})
	must(t, syscall.Mkfifo(b.path("pipe"), 0o666))
	b.fails("read", args{"path": "program"}, "is binary")
	for _, path := range []string{"pipe", os.DevNull} {
		b.fails("read", args{"path": path}, "not a file")
		b.fails("grep", args{"pattern": "x", "path": path}, "not a file")
	}
	b.fails("write", args{"path": "pipe", "content": "x"}, "not a file")
	b.fails("write", args{"path": "d", "content": "x"}, "is a folder")
	b.exactly("read", args{"path": "d"}, "f\nsub/\n[d is a folder, with 2 items]")
}

func TestImageIsKnownByItsContent(t *testing.T) {
	var picture bytes.Buffer
	must(t, png.Encode(&picture, image.NewGray(image.Rect(0, 0, 40, 40))))
	b := newBench(t, map[string]string{"a.jpg": picture.String(), "cut.png": picture.String()[:30], "text.png": "hi"})
	if images := b.ok("read", args{"path": "a.jpg"}).Images; len(images) != 1 || images[0].MediaType != "image/png" {
		t.Errorf("got %v", images)
	}
	b.fails("read", args{"path": "cut.png"}, "can't be shown as an image")
	b.exactly("read", args{"path": "text.png"}, "1\thi\n")
}

func TestMissingFileSuggestsANearOne(t *testing.T) {
	b := newBench(t, map[string]string{"source/parser.go": "", "source/app.test.coffee": ""})
	b.fails("read", args{"path": "source/Parsr.go"}, "Did you mean source/parser.go?")
	b.fails("read", args{"path": "sourse/parser.go"}, "Did you mean source/parser.go?")
	b.fails("read", args{"path": "source/app.test.js"}, "Did you mean source/app.test.coffee?")
	b.fails("read", args{"path": "parser.go"}, "Use glob")
	b.ok("bash", args{"command": "cd source"})
	b.fails("read", args{"path": "parser.go"}, "not at the shell's folder. Did you mean source/parser.go?")
}

func FuzzANotebookIsShownWithinBounds(f *testing.F) {
	f.Add(`{"cells": [{"cell_type": "code", "source": ["a\n"], "outputs": [{"data": {"image/png": "AA==", "text/plain": 1}}, {"ename": "E", "traceback": ["x"]}]}, 1]}`, 1)
	f.Fuzz(func(t *testing.T, content string, first int) {
		r, ok := new(Set).readNotebook(content, page{first: max(first, 1), limit: maxReadLines})
		if ok && (r.Text == "" || len(r.Text) > 2*maxReadBytes || len(r.Images) > maxImages) {
			t.Errorf("%d bytes and %d images", len(r.Text), len(r.Images))
		}
	})
}
