package acp

import (
	"bytes"
	"cmp"
	"context"
	"encoding/base64"
	"fmt"
	"net/url"
	"path"
	"strings"

	sdk "github.com/coder/acp-go-sdk"

	"reeve/internal/op"
	"reeve/internal/platform/hint"
	"reeve/internal/platform/text"
)

// maxQuoted is how many bytes of embedded text a prompt quotes. The rest is attached.
const maxQuoted = 64 << 10

// A draft is a prompt that is being put together. Each resource is named where
// the person put it, and its text comes after their words.
type draft struct {
	words, quoted strings.Builder
	files         []file
}

type file struct {
	name    string
	content []byte
}

func (t *thread) compose(ctx context.Context, blocks []sdk.ContentBlock) (words string, attachments []op.Attachment, err error) {
	var d draft
	for _, block := range blocks {
		if err := d.add(block); err != nil {
			return "", nil, err
		}
	}
	if words = strings.TrimSpace(d.words.String() + d.quoted.String()); words == "" && len(d.files) == 0 {
		return "", nil, hint.Invalidf("the prompt is empty")
	}
	if len(d.files) > op.MaxAttachments {
		return "", nil, hint.Invalidf("a prompt takes at most %d images and large files", op.MaxAttachments)
	}
	for _, f := range d.files {
		blob, err := op.PutBlob().Call(ctx, t.agent.node, op.BlobInput{Content: bytes.NewReader(f.content)})
		if err != nil {
			return "", nil, fmt.Errorf("%s: %w", f.name, err)
		}
		attachments = append(attachments, op.Attachment{Name: f.name, Blob: blob.Hash})
	}
	return cmp.Or(words, "See what is attached."), attachments, nil
}

func (d *draft) add(block sdk.ContentBlock) error {
	switch {
	case block.Text != nil:
		d.words.WriteString(block.Text.Text)
	case block.Image != nil:
		return d.attachEncoded(fmt.Sprintf("image-%d.%s", len(d.files)+1, path.Base(block.Image.MimeType)), block.Image.Data)
	case block.ResourceLink != nil:
		d.mention(block.ResourceLink.Uri)
	case block.Resource != nil && block.Resource.Resource.BlobResourceContents != nil:
		r := block.Resource.Resource.BlobResourceContents
		return d.attachEncoded(fileName(d.mention(r.Uri)), r.Blob)
	case block.Resource != nil && block.Resource.Resource.TextResourceContents != nil:
		r := block.Resource.Resource.TextResourceContents
		if name := d.mention(r.Uri); d.quoted.Len()+len(r.Text) > maxQuoted {
			d.files = append(d.files, file{fileName(name), []byte(r.Text)})
		} else {
			fmt.Fprintf(&d.quoted, "\n\n<context of=%q>\n%s\n</context>", name, r.Text)
		}
	default:
		return hint.Invalidf("a prompt takes only text, images and resources")
	}
	return nil
}

// mention names a resource, a file by its path, and returns that name.
func (d *draft) mention(uri string) string {
	if u, err := url.Parse(uri); err == nil && u.Scheme == "file" {
		uri = strings.TrimSuffix(u.Path+"#"+u.Fragment, "#")
	}
	if words := d.words.String(); words != "" && !strings.HasSuffix(words, " ") {
		d.words.WriteString(" ")
	}
	d.words.WriteString("@" + uri + " ")
	return uri
}

func fileName(name string) string {
	return cmp.Or(text.Tail(strings.Trim(path.Base(name), "./"), 100), "resource")
}

func (d *draft) attachEncoded(name, encoded string) error {
	content, err := base64.StdEncoding.DecodeString(encoded)
	if err != nil {
		return hint.Invalidf("%s is not in base64: %w", name, err)
	}
	d.files = append(d.files, file{name, content})
	return nil
}
