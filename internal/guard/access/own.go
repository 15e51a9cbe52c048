package access

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"reeve/internal/platform/hint"
	"reeve/internal/platform/store"
)

// MaxToken is the length, in bytes, of the longest token.
const MaxToken = 1024

// TokenFile is where a home's data folder keeps the server's own token.
func TokenFile(dir string) string { return filepath.Join(dir, "token") }

// SavedToken returns the token in a home's data folder, or "" if none can be read.
func SavedToken(dir string) string {
	f, err := os.Open(TokenFile(dir))
	if err != nil {
		return ""
	}
	defer func() { _ = f.Close() }()
	data, _ := io.ReadAll(io.LimitReader(f, MaxToken+1))
	return strings.TrimSpace(string(data))
}

// OwnToken returns the token that has every scope: the given one, or else the
// home's, which it makes the first time.
func OwnToken(given, dir string) (string, error) {
	if given = strings.TrimSpace(given); given != "" {
		return given, CheckToken("REEVE_TOKEN", given)
	}
	if _, err := os.Lstat(TokenFile(dir)); errors.Is(err, fs.ErrNotExist) {
		if err := saveToken(dir); err != nil {
			return "", fmt.Errorf("the server's token could not be saved: %w", err)
		}
	}
	token := SavedToken(dir)
	return token, hint.With(CheckToken(TokenFile(dir), token), "Remove the file, and a new token is made.")
}

// CheckToken refuses a token that no header could carry. Its error names only
// where the token came from.
func CheckToken(source, token string) error {
	if token == "" || len(token) > MaxToken || strings.ContainsFunc(token, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return hint.Invalidf("%s must hold a token: 1 to %d ASCII characters, with no spaces", source, MaxToken)
	}
	return nil
}

// saveToken links a whole file into place, so that two servers that start
// together agree, and a crash leaves no half of one.
func saveToken(dir string) error {
	f, err := os.CreateTemp(dir, "token-")
	if err != nil {
		return err
	}
	defer func() { _ = os.Remove(f.Name()) }()
	_, err = fmt.Fprintln(f, newSecret(store.LocalTenant))
	if err := errors.Join(err, f.Sync(), f.Close()); err != nil {
		return err
	}
	if err := os.Link(f.Name(), TokenFile(dir)); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}
