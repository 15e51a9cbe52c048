// Package kv keeps the state that a workspace's tasks, agents and people share: JSON
// values by key.
//
// Each change is an event in the workspace's own stream, and that event's seq is the
// key's revision. So no revision is given twice, even after a delete, and a revision
// is also the place from which to follow what has changed since.
package kv

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"reeve/internal/platform/hint"
	"reeve/internal/platform/store"
)

// MaxKeys is how many keys a workspace holds.
const MaxKeys = 1000

const streamPrefix = "kv-"

// Stream names the stream of a workspace's changes.
func Stream(workspace string) string { return streamPrefix + workspace }

// WorkspaceOf returns the workspace whose changes a stream holds, if it is such a stream.
func WorkspaceOf(stream string) (string, bool) { return strings.CutPrefix(stream, streamPrefix) }

// An Entry is a key as it stands.
type Entry struct {
	Workspace string    `json:"workspace"`
	Key       string    `json:"key"`
	Revision  int64     `json:"revision"`
	By        string    `json:"by"`
	Updated   time.Time `json:"updated"`
	Size      int       `json:"size"`
	// Value is left out of a list unless it is asked for, and of the answer to a write.
	Value json.RawMessage `json:"value,omitempty"`
	// Masked tells a writer that a secret in its value was replaced by a placeholder.
	Masked bool `json:"masked,omitempty"`
}

// A Change is what an event says of a key. It holds no value, since events are kept for
// good and a deleted value is not.
type Change struct {
	Workspace string `json:"workspace"`
	Key       string `json:"key"`
	Revision  int64  `json:"revision"`
	By        string `json:"by"`
}

// Written announces a new value.
type Written struct{ Change }

func (Written) EventType() string { return "kv.set" }

// Deleted announces that a key is gone.
type Deleted struct{ Change }

func (Deleted) EventType() string { return "kv.deleted" }

const (
	columns     = `SELECT workspace, name, revision, author, updated, size, `
	ofWorkspace = ` FROM shared_values WHERE tenant = $1 AND workspace = $2 `
)

func scan(row store.Row) (e Entry, err error) {
	var updated int64
	var content string
	err = row.Scan(&e.Workspace, &e.Key, &e.Revision, &e.By, &updated, &e.Size, &content)
	if e.Updated = store.Time(updated); content != "" {
		e.Value = json.RawMessage(content)
	}
	return e, err
}

// Get returns a key with its value.
func Get(r store.Reader, workspace, key string) (Entry, error) {
	if err := checkKey(key); err != nil {
		return Entry{}, err
	}
	e, err := store.Optional(store.One(r, scan, columns+`content`+ofWorkspace+`AND name = $3`, workspace, key))
	if err == nil && e.Revision == 0 {
		err = absent(key)
	}
	return e, err
}

func absent(key string) error {
	return hint.With(hint.NotFound.Refusef("the workspace has no key %q", key), "See: reeve kv list")
}

// List returns the keys that begin with a prefix and come after another, in order.
func List(r store.Reader, workspace, prefix, after string, values bool, limit int) ([]Entry, error) {
	if err := CheckPrefix(prefix); err != nil {
		return nil, err
	}
	content := `''`
	if values {
		content = `content`
	}
	return store.All(r, scan, columns+content+ofWorkspace+`AND substr(name, 1, $3) = $4 AND name > $5 ORDER BY name LIMIT $6 + 0`,
		workspace, len(prefix), prefix, after, limit)
}

// A Write names the key that is to change.
type Write struct {
	Workspace, Key, By string
	// IfRevision, if set, is the revision that the key must be at. 0 is that of a key that is not there.
	IfRevision *int64
}

// admit returns the key's revision, and the change that the write would be.
func (w Write) admit(tx *store.Tx) (current int64, next Change, err error) {
	if tx.Mask(w.Key) != w.Key {
		return 0, next, hint.With(hint.Invalidf("the key holds a secret"), "Choose another. Secrets belong in: reeve secret set")
	}
	if err := checkKey(w.Key); err != nil {
		return 0, next, err
	}
	// This changes nothing. Where transactions overlap, it makes a workspace's writers take turns.
	errLock := tx.Exec(`UPDATE workspaces SET revision = revision WHERE tenant = $1 AND id = $2`, w.Workspace)
	current, errKey := store.Optional(store.One(tx.Reader, store.Column[int64], `SELECT revision`+ofWorkspace+`AND name = $3`, w.Workspace, w.Key))
	last, errHead := tx.Head(Stream(w.Workspace))
	return current, Change{w.Workspace, w.Key, last + 1, w.By}, cmp.Or(errLock, errKey, errHead, w.compare(current))
}

func (w Write) compare(current int64) error {
	switch {
	case w.IfRevision == nil || *w.IfRevision == current:
		return nil
	case *w.IfRevision < 0:
		return hint.With(hint.Invalidf("a revision can't be negative"), "Give the one that you read, or 0 for a key that must not exist.")
	case *w.IfRevision == 0:
		return hint.With(hint.Conflict.Refusef("key %q exists already, at revision %d", w.Key, current), "Read it, and give that revision to change it.")
	case current == 0:
		return hint.With(hint.Conflict.Refusef("key %q does not exist, so it is not at revision %d", w.Key, *w.IfRevision), "Give the revision 0 to make it anew.")
	}
	return store.CheckRevision(fmt.Sprintf("key %q", w.Key), *w.IfRevision, current)
}

// Set gives a key a value. The same value again is a new revision too: or else two
// writers that compare with one revision could both win.
func Set(tx *store.Tx, w Write, given []byte) (Entry, error) {
	value, masked, err := withoutSecrets(tx, given)
	if err != nil {
		return Entry{}, err
	}
	current, change, err := w.admit(tx)
	if err == nil && current == 0 {
		err = checkRoom(tx.Reader, w.Workspace)
	}
	if err != nil {
		return Entry{}, err
	}
	e := Entry{Workspace: w.Workspace, Key: w.Key, Revision: change.Revision, By: w.By, Updated: tx.Now, Size: len(value), Masked: masked}
	err = tx.Exec(`INSERT INTO shared_values (tenant, workspace, name, revision, author, updated, size, content) VALUES ($1, $2, $3, $4, $5, $6, $7, $8)
		ON CONFLICT (tenant, workspace, name) DO UPDATE SET revision = $4, author = $5, updated = $6, size = $7, content = $8`,
		e.Workspace, e.Key, e.Revision, e.By, e.Updated.UnixMicro(), e.Size, string(value))
	if err != nil {
		return e, err
	}
	return e, tx.Append(Stream(w.Workspace), Written{change})
}

func checkRoom(r store.Reader, workspace string) error {
	keys, err := store.One(r, store.Column[int], `SELECT count(*)`+ofWorkspace, workspace)
	if err == nil && keys >= MaxKeys {
		return hint.With(hint.Invalidf("a workspace holds at most %d keys", MaxKeys), "Delete those that are done with. See: reeve kv list")
	}
	return err
}

// Delete removes a key and its value.
func Delete(tx *store.Tx, w Write) (Change, error) {
	current, change, err := w.admit(tx)
	if err != nil || current == 0 {
		return Change{}, cmp.Or(err, absent(w.Key))
	}
	if err := tx.Exec(`DELETE`+ofWorkspace+`AND name = $3`, w.Workspace, w.Key); err != nil {
		return change, err
	}
	return change, tx.Append(Stream(w.Workspace), Deleted{change})
}
