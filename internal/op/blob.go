package op

import (
	"context"
	"errors"
	"io"
	"net/http"
	"unicode/utf8"

	"reeve/internal/guard/access"
	"reeve/internal/platform/hint"
	"reeve/internal/platform/store"
)

func blobOps() []Operation { return []Operation{PutBlob(), GetBlob()} }

// BlobInput is the content of a file.
type BlobInput struct {
	Content io.Reader `json:"content" audit:"-" doc:"at most 64 MiB"`
}

// A Blob is content that is stored under its SHA-256.
type Blob struct {
	Hash string `json:"hash"`
	Size int    `json:"size"`
}

// PutBlob stores a file, for a message to attach. The same content is the same
// blob, so a repeat needs no key.
func PutBlob() Op[BlobInput, Blob] {
	return define((*Node).putBlob, Spec{
		Name: "blob put", Summary: "Store a file, for a message to attach",
		Route: "POST /v1/blobs", Scope: access.Run, Status: http.StatusCreated,
	})
}

func (n *Node) putBlob(ctx context.Context, in BlobInput) (b Blob, err error) {
	data, err := io.ReadAll(io.LimitReader(in.Content, store.MaxBlob+1))
	switch {
	case err != nil:
		return b, hint.Invalid(err)
	case len(data) == 0:
		return b, hint.Invalidf("the file is empty")
	case len(data) > store.MaxBlob:
		return b, hint.With(hint.TooLarge.Refusef("the file is larger than %d MiB", store.MaxBlob>>20), "Put it in the workspace, and name it in the message.")
	}
	settings, _ := n.userSettings()
	keys, err := n.secrets(ctx, settings)
	if err != nil {
		return b, err
	}
	// Masking takes too long to hold the writer for, and would break a binary file.
	if utf8.Valid(data) {
		data = []byte(keys.masker.Mask(string(data)))
	}
	b.Size = len(data)
	err = n.write(ctx, func(tx *store.Tx) (err error) {
		b.Hash, err = tx.PutBlob(data)
		return err
	})
	return b, err
}

// BlobName names one blob.
type BlobName struct {
	Hash string `json:"hash" arg:"HASH" doc:"the name that an event gives it"`
}

// GetBlob returns a blob.
func GetBlob() Op[BlobName, Document] {
	return define((*Node).getBlob, Spec{
		Name: "blob get", Summary: "Print a long output, an attachment, or a file that was overwritten",
		Route: "GET /v1/blobs/{hash}", Scope: access.Read,
	})
}

func (n *Node) getBlob(ctx context.Context, in BlobName) (Document, error) {
	data, err := n.Store.Read(ctx).Blob(in.Hash)
	if errors.Is(err, store.ErrNotFound) {
		err = hint.With(hint.Invalidf("blob %.70q was %w", in.Hash, err), "Give all 64 characters of a name from `reeve session events ID`.")
	}
	return Document{"application/octet-stream", func(w io.Writer) error {
		_, err := w.Write(data)
		return err
	}}, err
}
