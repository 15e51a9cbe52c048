package console

import (
	"cmp"
	"io"
	"strings"
	"unicode/utf8"

	"reeve/internal/platform/store"
	"reeve/internal/platform/text"
)

const (
	// MaxOutput is how many bytes are kept of the end of a command's output.
	MaxOutput = 256 << 10
	// maxSequence is the longest escape sequence whose end is waited for.
	maxSequence = 4 << 10
)

// print adds to a command's output, of which it has missed that many bytes.
func (c *Command) print(tx *store.Tx, piece string, missed int64) error {
	if piece == "" {
		return nil
	}
	c.Size += missed + int64(len(piece))
	return cmp.Or(
		tx.Exec(`INSERT INTO command_output (tenant, task, number, upto, piece) VALUES ($1, $2, $3, $4, $5)`, c.Task, c.Number, c.Size, text.Tail(piece, MaxOutput)),
		tx.Exec(`DELETE FROM command_output WHERE tenant = $1 AND task = $2 AND number = $3 AND upto <= $4`, c.Task, c.Number, c.Size-MaxOutput))
}

// Output returns what is kept of a command's output after some bytes, up to its Size.
func (c Command) Output(r store.Reader, after int64) (string, error) {
	pieces, err := store.All(r, store.Column[string], `SELECT piece FROM command_output
		WHERE tenant = $1 AND task = $2 AND number = $3 AND upto > $4 AND upto <= $5 ORDER BY upto`, c.Task, c.Number, after, c.Size)
	return text.Tail(strings.Join(pieces, ""), int(min(max(c.Size-after, 0), MaxOutput))), err
}

// Cleaned returns a writer that passes on what text.Clean makes of all it is given, however
// that is split. It goes before a masker, so that colours can't disguise a secret.
func Cleaned(w io.WriteCloser) io.WriteCloser { return &cleaner{to: w} }

type cleaner struct {
	to   io.WriteCloser
	held string
}

func (c *cleaner) Write(p []byte) (int, error) {
	all := c.held + string(p)
	end := settled(all)
	c.held = all[end:]
	_, err := io.WriteString(c.to, text.Clean(all[:end]))
	return len(p), err
}

func (c *cleaner) Close() error {
	_, err := io.WriteString(c.to, text.Clean(c.held))
	return cmp.Or(err, c.to.Close())
}

// settled returns how much of s means the same whatever follows it.
func settled(s string) int {
	end := len(s)
	for i := max(end-utf8.UTFMax+1, 0); i < end; i++ {
		if !utf8.FullRuneInString(s[i:]) {
			end = i
		}
	}
	if i := strings.LastIndexByte(s[:end], '\x1b'); i >= 0 && end-i < maxSequence && text.Clean(s[i:end]) == "" {
		end = i
	}
	if strings.HasSuffix(s[:end], "\r") {
		end--
	}
	return end
}
