package search

// All that is peculiar to PostgreSQL's text search is in this file.

import (
	"slices"
	"strconv"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"

	"reeve/internal/agent/session"
	"reeve/internal/platform/store"
	"reeve/internal/platform/text"
)

// A word counts by its first maxToken bytes, a passage by its first maxTokens words, and a snippet has snippetWords.
const maxToken, maxTokens, snippetWords = 200, 16_000, 20

// Tokens parts a text as SQLite's index does: into letters and digits, in lower case and without accents. Given
// those, PostgreSQL takes no path or address for one word, and its locale makes no difference.
func Tokens(s string) []string {
	plain := strings.Map(func(r rune) rune {
		switch {
		case 0x300 <= r && r <= 0x36f:
			return -1
		case unicode.In(r, unicode.Letter, unicode.Number, unicode.Mark):
			return unicode.ToLower(r)
		}
		return ' '
	}, norm.NFD.String(s))
	tokens := strings.Fields(norm.NFC.String(plain))
	for i, token := range tokens {
		tokens[i] = text.Head(token, maxToken)
	}
	return tokens[:min(len(tokens), maxTokens)]
}

// vector is a tsvector, written out.
func vector(body string) string {
	var b strings.Builder
	for i, token := range Tokens(body) {
		// A whole vector may take 1 MB.
		if b.Len() < 512<<10 {
			b.WriteString("'" + token + "':" + strconv.Itoa(i+1) + " ")
		}
	}
	return b.String()
}

func findShared(r store.Reader, words []string, workspace string, before int64, limit int) ([]Hit, error) {
	var phrases []string
	for _, word := range words {
		if tokens := Tokens(Segment(word)); len(tokens) > 0 {
			phrases = append(phrases, "'"+strings.Join(tokens, "' <-> '")+"'")
		}
	}
	return store.All(r, func(row store.Row) (h Hit, err error) {
		var body string
		err = row.Scan(&h.Session, &h.Rank, &h.Seq, &h.In, &body)
		h.Snippet = snippet(body, Tokens(Segment(words[0])))
		return h, err
	}, `SELECT p.session, p.id, p.seq, p.kind, t.body FROM (
			SELECT max(p.id) AS id FROM passage_text t JOIN passages p ON p.id = t.rowid JOIN sessions s ON s.tenant = p.tenant AND s.id = p.session
			WHERE t.words @@ $2::text::tsquery AND p.tenant = $1 AND s.used AND s.shelf <> $3 AND $4 IN ('', s.workspace)
			GROUP BY p.session HAVING max(p.id) < $5 ORDER BY 1 DESC LIMIT $6
		) latest JOIN passages p ON p.id = latest.id JOIN passage_text t ON t.rowid = p.id ORDER BY p.id DESC`,
		strings.Join(phrases, " & ")+":*", session.Trash, workspace, before, limit)
}

// snippet returns the words around the first that has what is sought.
func snippet(body string, sought []string) string {
	words := strings.Fields(body)
	at := slices.IndexFunc(words, func(word string) bool {
		return len(sought) > 0 && slices.ContainsFunc(Tokens(word), func(token string) bool { return strings.HasPrefix(token, sought[0]) })
	})
	from := max(min(at-snippetWords/2, len(words)-snippetWords), 0)
	to := min(from+snippetWords, len(words))
	around := strings.Join(words[from:to], " ")
	if from > 0 {
		around = "…" + around
	}
	if to < len(words) {
		around += "…"
	}
	return tidy(around)
}

func insertShared(tx *store.Tx, p passage) error {
	return tx.Exec(`WITH p AS (INSERT INTO passages (tenant, session, seq, kind) VALUES ($1, $2, $3, $4) RETURNING id)
		INSERT INTO passage_text (rowid, body, words) SELECT id, $5, $6::text::tsvector FROM p`, p.session, p.seq, p.kind, p.body, vector(p.body))
}

// lacking picks the passages, of every tenant, whose words are not indexed.
const lacking = `FROM passage_text WHERE $1 <> '' AND words IS NULL`

func rebuildShared(tx *store.Tx) error {
	type passage struct {
		id   int64
		body string
	}
	for after := int64(0); ; {
		some, err := store.All(tx.Reader, func(row store.Row) (p passage, err error) {
			err = row.Scan(&p.id, &p.body)
			return p, err
		}, `SELECT rowid, body `+lacking+` AND rowid > $2 ORDER BY rowid LIMIT 200`, after)
		for i := 0; i < len(some) && err == nil; i++ {
			after, err = some[i].id, tx.Exec(`UPDATE passage_text SET words = $3::text::tsvector WHERE $1 <> '' AND rowid = $2`, some[i].id, vector(some[i].body))
		}
		if err != nil || len(some) == 0 {
			return err
		}
	}
}
