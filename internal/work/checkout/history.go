package checkout

import (
	"context"
	"iter"
	"slices"
	"strings"

	"reeve/internal/guard/secret"
)

// maxScreened bounds the commits that are searched for secrets at once.
const maxScreened = 1000

// Secrets yields the secrets in a text.
type Secrets func(text string) iter.Seq[secret.Span]

// mayLeak reports whether the commits that tips have and base lacks hold a secret
// that their files did not have before, or are too much to read.
func (c *Checkout) mayLeak(ctx context.Context, secrets Secrets, base string, tips ...string) (bool, error) {
	if !slices.ContainsFunc(tips, func(tip string) bool { return tip != base }) {
		return false, nil
	}
	commits, rewrites, err := c.store.History(ctx, base, tips, maxScreened+1)
	if err != nil || len(commits) > maxScreened {
		return true, err
	}
	// Content is old or new by where it is first met, so a file that is put back adds nothing.
	old, added, met := []string(nil), commits, map[string]bool{"": true}
	meet := func(list *[]string, id string) {
		if !met[id] {
			met[id], *list = true, append(*list, id)
		}
	}
	var texts []string
	for _, r := range rewrites {
		for _, id := range r.Old {
			meet(&old, id)
		}
		if meet(&added, r.New); len(r.Old) == 0 {
			texts = append(texts, r.Path)
		}
	}
	objects, err := c.store.Blobs(ctx, slices.Concat(added, old), maxEditSize, maxEditsSize)
	for _, id := range added {
		content, read := objects[id]
		if err != nil || !read {
			return true, err
		}
		texts = append(texts, content)
	}
	for _, text := range texts {
		for span := range secrets(text) {
			if !slices.ContainsFunc(old, func(id string) bool { return strings.Contains(objects[id], text[span.Start:span.End]) }) {
				return true, nil
			}
		}
	}
	return false, nil
}

// MustSquash reports whether the history under w, the work of a checkout of one repository,
// is to be kept from the target: an audit of the last tree does not see a secret in it.
func (c *Checkout) MustSquash(ctx context.Context, w Work) (bool, error) {
	r, err := c.recorded()
	if err != nil || r.Delivered.Commit == w.Commit || w.Commit == w.Base {
		return r.Tainted, err
	}
	// With the record gone, nothing vouches for any commit but the last.
	last, err := c.store.Read(ctx, w.Commit)
	return !slices.Equal(last.Parents, []string{w.Base}), err
}
