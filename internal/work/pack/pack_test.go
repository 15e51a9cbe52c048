package pack

import (
	"archive/zip"
	"bytes"
	"compress/flate"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"reeve/internal/platform/config"
)

type entry struct {
	name, content string
	mode          fs.FileMode
}

func zipOf(t testing.TB, entries ...entry) []byte {
	var out bytes.Buffer
	archive := zip.NewWriter(&out)
	for _, e := range entries {
		header := &zip.FileHeader{Name: e.name}
		header.SetMode(e.mode)
		w, err := archive.CreateHeader(header)
		if err == nil {
			_, err = w.Write([]byte(e.content))
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	if err := archive.Close(); err != nil {
		t.Fatal(err)
	}
	return out.Bytes()
}

// claiming returns an archive of files that each hold 1 MiB, and are said to hold size bytes.
func claiming(t *testing.T, size uint64, count int) []byte {
	var packed, out bytes.Buffer
	zeros := make([]byte, 1<<20)
	w, _ := flate.NewWriter(&packed, flate.BestSpeed)
	_, err := w.Write(zeros)
	err = errors.Join(err, w.Close())
	archive := zip.NewWriter(&out)
	for i := range count {
		raw, errRaw := archive.CreateRaw(&zip.FileHeader{Name: fmt.Sprint(i), Method: zip.Deflate, UncompressedSize64: size, CompressedSize64: uint64(packed.Len())})
		_, errWrite := raw.Write(packed.Bytes())
		err = errors.Join(err, errRaw, errWrite)
	}
	if err = errors.Join(err, archive.Close()); err != nil {
		t.Fatal(err)
	}
	return out.Bytes()
}

func TestAnArchiveIsHeldToItsLimits(t *testing.T) {
	many := make([]entry, MaxFiles+1)
	for i := range many {
		many[i].name = fmt.Sprint(i)
	}
	for name, c := range map[string]struct {
		archive []byte
		want    string
	}{
		"parent":      {zipOf(t, entry{name: "../x"}), "not a plain one"},
		"inner":       {zipOf(t, entry{name: "a/../../x"}), "not a plain one"},
		"absolute":    {zipOf(t, entry{name: "/x"}), "not a plain one"},
		"backslash":   {zipOf(t, entry{name: `..\x`}), "not a plain one"},
		"line break":  {zipOf(t, entry{name: "a\nb"}), "not a plain one"},
		"long":        {zipOf(t, entry{name: strings.Repeat("a", MaxPath+1)}), "over the limit"},
		"deep":        {zipOf(t, entry{name: strings.Repeat("a/", MaxDepth+1) + "x"}), "over the limit"},
		"twice":       {zipOf(t, entry{name: "x"}, entry{name: "x"}), "has both"},
		"letter case": {zipOf(t, entry{name: "Hooks/x"}, entry{name: "hooks/y"}), "has both"},
		"file or dir": {zipOf(t, entry{name: "x"}, entry{name: "x/y"}), "has both"},
		"many":        {zipOf(t, many...), "limit of 5000 files"},
		"huge":        {claiming(t, 1<<63, 1), "limit of 16 MiB"},
		"in all":      {claiming(t, 1<<20, 65), "limit of 64 MiB"},
		"lying":       {claiming(t, 10, 1), "can't be read"},
		"no zip":      {[]byte("hello"), "as a zip file"},
	} {
		if _, err := readZip(c.archive, ""); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestLinksAndLitterAreLeftOutAndAWrappingFolderIsSeenThrough(t *testing.T) {
	files, err := readZip(zipOf(t, entry{"kit-main/commands/a.md", "Do it", 0o644}, entry{"kit-main/commands/b.md", "/etc/hostname", fs.ModeSymlink},
		entry{"kit-main/.env", "KEY=1", 0o644}, entry{"__MACOSX/x", "", 0o644}), "")
	if err != nil {
		t.Fatal(err)
	}
	r, err := Read(files, Origin{Source: "/kit.zip"})
	if got := fmt.Sprint(files.paths(), r.Entries, r.Notes); err != nil || got != "[commands/a.md] [/kit:a] [Links, submodules and devices are left out: commands/b.md.]" {
		t.Errorf("%s, %v", got, err)
	}
}

func TestAnInstallThatWasCutShortLeavesTheOldVersionAndIsTakenUp(t *testing.T) {
	s, source := Shelf{config.Home{Config: t.TempDir(), Data: t.TempDir()}}, filepath.Join(t.TempDir(), "kit.zip")
	fetch := func(words string) Candidate {
		errWrite := os.WriteFile(source, zipOf(t, entry{"commands/a.md", words, 0o644}), 0o600)
		c, err := s.Fetch(t.Context(), Origin{Source: source}, false)
		if err = errors.Join(errWrite, err); err != nil {
			t.Fatal(err)
		}
		return c
	}
	var dirs []string
	for _, words := range []string{"one", "two", "three"} {
		c := fetch(words)
		errHalf := config.WriteFile(filepath.Join(s.Home.Packs(), "kit/new/commands/a.md"), []byte("half"))
		r, err := s.Install(c)
		got, errRead := os.ReadFile(filepath.Join(r.Dir(s.Home), "commands/a.md"))
		if err = errors.Join(errHalf, err, errRead); err != nil || string(got) != words {
			t.Fatalf("%q, %v", got, err)
		}
		dirs = append(dirs, r.Dir(s.Home))
	}
	_, errFirst := os.Stat(dirs[0])
	if _, err := os.Stat(dirs[1]); err != nil || errFirst == nil {
		t.Errorf("the version before last: %v; the last: %v", errFirst, err)
	}
}

func FuzzRead(f *testing.F) {
	f.Add(pluginFile, `{"name": "x", "skills": ["../y", "."], "hooks": {"Stop": [{"hooks": [{"command": "a | b"}]}]}}`)
	f.Add(ManifestFile, "name: x\nneeds: {tools: [a]}")
	f.Add(SignatureFile, `{"key": "ed25519:", "files": []}`)
	f.Add(marketplaceFile, `{"plugins": [{"name": "x", "source": {"source": "github"}}, 1]}`)
	f.Add("agents/a.md", "---\ntools: Bash(a, b), Read\n---\nx")
	f.Fuzz(func(t *testing.T, name, content string) {
		files := newFiles()
		if ok, _ := files.admit(name, 0o644, int64(len(content))); !ok {
			return
		}
		files.fill(name, []byte(content))
		_, _ = parseIndex(files)
		r, _ := Read(files, Origin{Source: "/x"})
		r.Needs()
		for _, place := range Places(r.Pack, "/pack") {
			if !strings.HasPrefix(place.Path+"/", "/pack/") {
				t.Errorf("it has a place at %s", place.Path)
			}
		}
	})
}
