// Package assets holds the pages' styles, scripts and icons. A URL names their
// content, so a browser fetches each once.
package assets

import (
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"embed"
	"fmt"
	"io/fs"
	"net/http"
	"path"
	"strings"
	"sync"

	"reeve/internal/platform/hint"
)

//go:embed css js icons app.webmanifest
var files embed.FS

// Styles is all the style sheets, served as one.
const Styles = "app.css"

// Version changes whenever any file does.
var Version = sync.OnceValue(func() string {
	sum := sha256.New()
	_ = fs.WalkDir(files, ".", func(name string, _ fs.DirEntry, _ error) error {
		data, _ := files.ReadFile(name) // A folder adds only its name.
		_, err := sum.Write(append(data, name...))
		return err
	})
	return fmt.Sprintf("%.5x", sum.Sum(nil))
})

// URL returns where a file is served.
func URL(name string) string { return "/assets/" + Version() + "/" + name }

// Kit lists the modules that every page imports.
func Kit() []string {
	names, _ := fs.Glob(files, "js/kit/*.js")
	return names
}

// Serve answers a request for a URL.
func Serve(w http.ResponseWriter, r *http.Request) error {
	return serve(w, r, r.PathValue("name"), r.PathValue("version") == Version())
}

// ServeWorker answers a request for the service worker, whose scope is the folder that it is served from.
func ServeWorker(w http.ResponseWriter, r *http.Request) error {
	w.Header().Set("Content-Security-Policy", "default-src 'none'; connect-src 'self'")
	return serve(w, r, "js/worker/worker.js", false)
}

func serve(w http.ResponseWriter, r *http.Request, name string, lasting bool) error {
	data, err := read(name)
	if err != nil {
		return hint.NotFound.Refusef("there is no file %.200q", name)
	}
	if lasting {
		w.Header().Set("Cache-Control", "public, max-age=31536000, immutable")
	}
	return Send(w, r, http.StatusOK, mediaType(name), data)
}

func read(name string) ([]byte, error) {
	if name != Styles {
		return files.ReadFile(name)
	}
	var all []byte
	sheets, err := fs.Glob(files, "css/*.css")
	for _, sheet := range sheets {
		data, _ := files.ReadFile(sheet)
		all = append(all, data...)
	}
	return all, err
}

// mediaType does not ask the machine, whose tables may be wrong.
func mediaType(name string) string {
	return map[string]string{
		".css": "text/css; charset=utf-8", ".js": "text/javascript; charset=utf-8",
		".svg": "image/svg+xml", ".png": "image/png", ".webmanifest": "application/manifest+json",
	}[path.Ext(name)]
}

// A compressor takes a megabyte to make.
var compressors = sync.Pool{New: func() any { return gzip.NewWriter(nil) }}

// worthCompressing is the size, in bytes, of what no longer fits in one packet.
const worthCompressing = 1200

// Send writes an answer, compressed if that helps and the browser takes it.
func Send(w http.ResponseWriter, r *http.Request, status int, mediaType string, data []byte) error {
	h := w.Header()
	h.Set("Content-Type", mediaType)
	h.Set("Vary", "Accept-Encoding")
	if len(data) > worthCompressing && strings.Contains(r.Header.Get("Accept-Encoding"), "gzip") {
		h.Set("Content-Encoding", "gzip")
		data = compress(data)
	}
	h.Set("Content-Length", fmt.Sprint(len(data)))
	w.WriteHeader(status)
	_, err := w.Write(data)
	return err
}

func compress(data []byte) []byte {
	var packed bytes.Buffer
	z := compressors.Get().(*gzip.Writer)
	defer compressors.Put(z)
	z.Reset(&packed)
	// A buffer takes every write.
	_, _ = z.Write(data)
	_ = z.Close()
	return packed.Bytes()
}
