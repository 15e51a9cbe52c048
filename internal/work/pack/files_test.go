package pack

import (
	"archive/zip"
	"bytes"
	"io/fs"
	"testing"
)

func FuzzAnArchiveGivesOnlyPathsInsideThePack(f *testing.F) {
	f.Add("kit/a.md", "kit/"+SignatureFile, []byte(`{"key": "ed25519:AA", "files": ["a"]}`))
	f.Add("../a", `b\..\c`, []byte{})
	f.Fuzz(func(t *testing.T, first, second string, content []byte) {
		var archive bytes.Buffer
		w := zip.NewWriter(&archive)
		for _, name := range []string{first, second} {
			if file, err := w.CreateHeader(&zip.FileHeader{Name: name}); err == nil {
				_, _ = file.Write(content) // A folder takes none.
			}
		}
		_ = w.Close()
		files, err := readZip(archive.Bytes(), "")
		if err != nil {
			return
		}
		for name := range files.all {
			if !fs.ValidPath(name) || name == "." || len(name) > MaxPath {
				t.Errorf("it holds %q", name)
			}
		}
		if key, _ := files.signer(); key != "" {
			t.Errorf("it passes for signed by %s", key)
		}
	})
}
