package tui

import (
	"bytes"
	"context"
	"errors"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"reeve/internal/op"
	"reeve/internal/platform/hint"
	"reeve/internal/platform/store"
)

// clipboardTime is how long a program may take to hand over the clipboard.
const clipboardTime = 5 * time.Second

// pathIn reads a path as terminals paste one for a file that is dropped on them.
func pathIn(words string) string {
	path := strings.TrimSpace(words)
	if address, err := url.Parse(path); err == nil && address.Scheme == "file" {
		return address.Path
	} else if unquoted := strings.Trim(path, `'"`); unquoted != path {
		return unquoted
	} else if rest, ok := strings.CutPrefix(path, "~/"); ok {
		path = filepath.Join(os.Getenv("HOME"), rest)
	}
	return strings.ReplaceAll(path, `\ `, " ")
}

// imageAt reports a paste that is only the whole path of a picture.
func imageAt(paste string) (path string, ok bool) {
	if len(paste) > 4096 {
		return "", false
	}
	path = pathIn(paste)
	if !filepath.IsAbs(path) || !slices.Contains([]string{".png", ".jpg", ".jpeg", ".gif", ".webp"}, strings.ToLower(filepath.Ext(path))) {
		return "", false
	}
	info, err := os.Stat(path)
	return path, err == nil && info.Mode().IsRegular()
}

func (a *app) attachFile(path string) {
	a.attach(filepath.Base(path), func() ([]byte, error) { return readAtMost(path, store.MaxBlob) })
}

func (a *app) pasteImage() {
	a.attach("clipboard.png", func() ([]byte, error) { return clipboardImage(a.ctx) })
}

// attach puts a file's label in the composer at once. A message waits for the upload, as both are in the lane.
func (a *app) attach(name string, read func() ([]byte, error)) {
	c := &a.composer
	label := c.Chip("file", name, "")
	c.Insert(" ")
	a.inTurn(func() func() step {
		return func() step {
			var blob op.Blob
			data, err := read()
			if err == nil {
				blob, err = op.PutBlob().Call(a.ctx, a.node, op.BlobInput{Content: bytes.NewReader(data)})
			}
			return func() {
				if err != nil {
					c.Remove(label + " ")
					delete(c.files, label)
					a.fail(err)
					return
				}
				c.files[label] = op.Attachment{Name: name, Blob: blob.Hash}
			}
		}
	})
}

// clipboardImage asks the programs that can read a picture from the clipboard, since no terminal passes one on.
func clipboardImage(ctx context.Context) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, clipboardTime)
	defer cancel()
	for _, args := range [][]string{{"wl-paste", "--type", "image/png"}, {"xclip", "-selection", "clipboard", "-target", "image/png", "-out"}, {"pngpaste", "-"}} {
		cmd := exec.CommandContext(ctx, args[0], args[1:]...)
		cmd.WaitDelay = time.Second
		if data, err := cmd.Output(); err == nil && strings.HasPrefix(http.DetectContentType(data), "image/") {
			return data, nil
		}
	}
	return nil, hint.With(errors.New("no picture was found in the clipboard"), "Reading one takes wl-paste, xclip or pngpaste. You can also paste a picture's path, or use /attach.")
}
