package search

// All that is peculiar to SQLite's FTS5 is in this file.

import (
	"cmp"
	"context"
	"math"
	"strings"
	"unicode"

	"reeve/internal/agent/session"
	"reeve/internal/platform/store"
	"reeve/internal/platform/text"
)

const (
	// A query counts up to its first maxWords words and maxQuery bytes.
	maxWords, maxQuery = 32, 1 << 10
	maxSnippet         = 400 // bytes
	// gap parts two tokens, and is in no text that has been cleaned.
	gap = "\x1f"
)

// Segment makes a token of each character in the scripts that put no spaces between
// words. A word in one of them is then found as a phrase.
func Segment(s string) string {
	var b strings.Builder
	for _, r := range s {
		if r >= 0xe00 && unicode.In(r, unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Hangul, unicode.Thai, unicode.Lao, unicode.Khmer, unicode.Myanmar) {
			b.WriteString(gap + string(r) + gap)
		} else {
			b.WriteRune(r)
		}
	}
	return b.String()
}

func wordsOf(query string) (words []string) {
	for word := range strings.FieldsSeq(text.Clean(text.Head(query, maxQuery))) {
		if len(words) < maxWords && strings.ContainsFunc(word, func(r rune) bool { return unicode.IsLetter(r) || unicode.IsNumber(r) }) {
			words = append(words, word)
		}
	}
	return words
}

// expression quotes every word, so that nothing a person types is an operator. The
// last may be only the start of one.
func expression(words []string) string {
	var phrases []string
	for _, word := range words {
		phrases = append(phrases, `"`+strings.ReplaceAll(Segment(word), `"`, `""`)+`"`)
	}
	return strings.Join(phrases, " ") + "*"
}

func tidy(snippet string) string {
	return text.Shorten(strings.Join(strings.Fields(strings.ReplaceAll(snippet, gap, "")), " "), maxSnippet)
}

// Find returns the hits that rank below before, or else the first ones: in one
// workspace, or in all if none is named. The trash is left out.
func Find(r store.Reader, query, workspace string, before int64, limit int) ([]Hit, error) {
	words := wordsOf(query)
	if before = cmp.Or(before, math.MaxInt64); len(words) == 0 {
		return nil, nil
	} else if r.Shared() {
		return findShared(r, words, workspace, before, limit)
	}
	match := expression(words)
	scan := func(row store.Row) (h Hit, err error) {
		err = row.Scan(&h.Session, &h.Rank, &h.Seq, &h.In)
		return h, err
	}
	// CROSS JOIN makes the match come first. Beside max, the other columns are its row's.
	hits, err := store.All(r, scan, `SELECT p.session, max(p.id) AS latest, p.seq, p.kind FROM passage_text t
		CROSS JOIN passages p ON p.id = t.rowid CROSS JOIN sessions s ON s.tenant = p.tenant AND s.id = p.session
		WHERE passage_text MATCH $2 AND p.tenant = $1 AND s.used AND s.shelf <> $3 AND $4 IN ('', s.workspace)
		GROUP BY p.session HAVING latest < $5 ORDER BY latest DESC LIMIT $6 + 0`,
		match, session.Trash, workspace, before, limit)
	for i := 0; i < len(hits) && err == nil; i++ {
		var snippet string
		snippet, err = store.Optional(store.One(r, store.Column[string],
			`SELECT snippet(passage_text, 0, '', '', '…', 20) FROM passage_text WHERE passage_text MATCH $2 AND rowid = $3`, match, hits[i].Rank))
		hits[i].Snippet = tidy(snippet)
	}
	return hits, err
}

func insert(tx *store.Tx, p passage) error {
	if tx.Shared() {
		return insertShared(tx, p)
	}
	if err := tx.Exec(`INSERT INTO passages (tenant, session, seq, kind) VALUES ($1, $2, $3, $4)`, p.session, p.seq, p.kind); err != nil {
		return err
	}
	return tx.Exec(`INSERT OR REPLACE INTO passage_text (rowid, body) VALUES (last_insert_rowid(), $2)`, p.body)
}

// remove takes out up to limit of a session's passages: of one kind, or with "" of any.
func remove(tx *store.Tx, sessionID string, only Kind, limit int) (int, error) {
	ids, err := store.All(tx.Reader, store.Column[int64], `DELETE FROM passages WHERE id IN
		(SELECT id FROM passages WHERE tenant = $1 AND session = $2 AND $3 IN ('', kind) LIMIT $4 + 0) RETURNING id`, sessionID, only, limit)
	for i := 0; i < len(ids) && err == nil; i++ {
		err = tx.Exec(`DELETE FROM passage_text WHERE $1 <> '' AND rowid = $2`, ids[i])
	}
	return len(ids), err
}

func indexedBytes(r store.Reader, sessionID string) (int, error) {
	return store.One(r, store.Column[int], `SELECT coalesce(sum(octet_length(t.body)), 0) FROM passages p
		CROSS JOIN passage_text t WHERE t.rowid = p.id AND p.tenant = $1 AND p.session = $2`, sessionID)
}

// Sound reports whether the index of words agrees with the passages' text.
func Sound(ctx context.Context, s *store.Store) bool {
	if s.Shared() {
		unindexed, err := store.All(s.Read(ctx), store.Column[int64], `SELECT rowid `+lacking+` LIMIT 1`)
		return err == nil && len(unindexed) == 0
	}
	verdict, err := s.Verdict(ctx, `PRAGMA integrity_check(passage_text)`)
	return err == nil && verdict == "ok"
}

// Rebuild makes the index of words anew from the passages' text.
func Rebuild(tx *store.Tx) error {
	if tx.Shared() {
		return rebuildShared(tx)
	}
	return tx.Exec(`INSERT INTO passage_text (passage_text) VALUES ('rebuild')`)
}
