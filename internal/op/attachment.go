package op

import (
	"context"
	"errors"
	"path/filepath"
	"strings"

	"reeve/internal/agent/session"
	"reeve/internal/platform/hint"
	"reeve/internal/platform/model"
	"reeve/internal/platform/store"
	"reeve/internal/platform/text"
)

// MaxAttachments is how many files one message takes.
const MaxAttachments = 20

// An Attachment names a stored file that goes with a message.
type Attachment struct {
	Name string `json:"name" doc:"the file's name"`
	Blob string `json:"blob" doc:"the hash that POST /v1/blobs gave it"`
}

// attach looks at each file. One that is a picture, whatever its name, is fitted for
// the model here, so that a bad one can't spoil a turn.
func (n *Node) attach(ctx context.Context, given []Attachment) (attached []session.Attachment, err error) {
	if len(given) > MaxAttachments {
		return nil, hint.Invalidf("a message takes at most %d attachments", MaxAttachments)
	}
	for _, a := range given {
		name := filepath.Base(strings.ReplaceAll(text.Line(a.Name), `\`, "/"))
		if !filepath.IsLocal(name) || name == "." || len(name) > MaxName {
			return nil, hint.Invalidf("%.60q can't be the name of an attachment", a.Name)
		}
		data, err := n.Store.Read(ctx).Blob(a.Blob)
		if errors.Is(err, store.ErrNotFound) {
			return nil, hint.With(hint.Invalidf("attachment %q names no blob", name), "Store the file with POST /v1/blobs, and give its hash.")
		} else if err != nil {
			return nil, err
		}
		file := session.Attachment{Name: name, Blob: a.Blob, Size: len(data)}
		if image, notAnImage := model.FitImage(data); notAnImage == nil {
			file.Image = &session.Image{MediaType: image.MediaType}
			err = n.Store.Write(ctx, func(tx *store.Tx) (err error) {
				file.Image.Blob, err = tx.PutBlob(image.Data)
				return err
			})
		}
		if err != nil {
			return nil, err
		}
		attached = append(attached, file)
	}
	return attached, nil
}
