package access

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"slices"
	"strings"
	"time"

	"reeve/internal/platform/hint"
	"reeve/internal/platform/store"
)

// A Token is a named set of scopes. Its secret is stored only as a hash.
type Token struct {
	ID      string    `json:"id"`
	Name    string    `json:"name"`
	Scopes  []Scope   `json:"scopes"`
	Created time.Time `json:"created"`
	Expires time.Time `json:"expires,omitzero"`
	Revoked time.Time `json:"revoked,omitzero"`
}

func newSecret() string { return "reeve_" + rand.Text() }

// hash needs no salt and no stretching, since each secret has 130 random bits.
func hash(secret string) string {
	sum := sha256.Sum256([]byte(secret))
	return hex.EncodeToString(sum[:])
}

// ParseScopes reads the names of scopes, which may be joined by commas.
func ParseScopes(names []string) (scopes []Scope, err error) {
	const advice = "The scopes are read, run, approve and admin."
	if len(names) == 0 {
		return nil, hint.With(hint.Invalidf("a token needs a scope"), advice)
	}
	for name := range strings.SplitSeq(strings.Join(names, ","), ",") {
		scope := Scope(strings.ToLower(strings.TrimSpace(name)))
		if !slices.Contains([]Scope{Read, Run, Approve, Admin}, scope) {
			return nil, hint.With(hint.Invalidf("%.40q is not a scope", name), advice)
		}
		if !slices.Contains(scopes, scope) {
			scopes = append(scopes, scope)
		}
	}
	return scopes, nil
}

// CreateToken adds a token, and returns its id and its secret. A life of 0 has no end.
func CreateToken(tx *store.Tx, name string, scopes []Scope, life time.Duration) (id, secret string, err error) {
	if _, err := liveToken(tx.Reader, name); err == nil {
		return "", "", hint.With(hint.Conflict.Refusef("there is a token named %q already", name), "Choose another name, or revoke that one first.")
	} else if !errors.Is(err, store.ErrNotFound) {
		return "", "", err
	}
	var expires int64
	if life > 0 {
		expires = tx.Now.Add(life).UnixMicro()
	}
	names := make([]string, len(scopes))
	for i, scope := range scopes {
		names[i] = string(scope)
	}
	id, secret = store.NewID(), newSecret()
	return id, secret, tx.Exec(`INSERT INTO tokens (tenant, id, name, hash, scopes, created, expires) VALUES ($1, $2, $3, $4, $5, $6, $7)`,
		id, tx.Mask(name), hash(secret), strings.Join(names, " "), tx.Now.UnixMicro(), expires)
}

const selectTokens = `SELECT id, name, scopes, created, expires, revoked FROM tokens WHERE tenant = $1 `

func scanToken(row store.Row) (t Token, err error) {
	var scopes string
	var created, expires, revoked int64
	err = row.Scan(&t.ID, &t.Name, &scopes, &created, &expires, &revoked)
	for name := range strings.FieldsSeq(scopes) {
		t.Scopes = append(t.Scopes, Scope(name))
	}
	t.Created, t.Expires, t.Revoked = store.Time(created), timeIfAny(expires), timeIfAny(revoked)
	return t, err
}

func timeIfAny(micros int64) time.Time {
	if micros == 0 {
		return time.Time{}
	}
	return store.Time(micros)
}

func liveToken(r store.Reader, name string) (Token, error) {
	return store.One(r, scanToken, selectTokens+`AND name = $2 AND revoked = 0`, name)
}

// FindToken returns the token with this id, or else the unrevoked one of this name.
func FindToken(r store.Reader, which string) (Token, error) {
	t, err := store.One(r, scanToken, selectTokens+`AND id = $2`, which)
	if errors.Is(err, store.ErrNotFound) {
		t, err = liveToken(r, which)
	}
	if errors.Is(err, store.ErrNotFound) {
		err = hint.With(hint.Invalidf("token %.60q was %w", which, err), "See: reeve token list")
	}
	return t, err
}

// Tokens lists the tokens that are not revoked, by name, from the one after a name.
func Tokens(r store.Reader, after string, limit int) ([]Token, error) {
	return store.All(r, scanToken, selectTokens+`AND revoked = 0 AND name > $2 ORDER BY name LIMIT $3`, after, limit)
}

// RevokeToken ends a token, and with it the links and cookies that it made.
func RevokeToken(tx *store.Tx, which string) (Token, error) {
	t, err := FindToken(tx.Reader, which)
	if err != nil || !t.Revoked.IsZero() {
		return t, err
	}
	t.Revoked = tx.Now
	return t, tx.Exec(`UPDATE tokens SET revoked = $3 WHERE tenant = $1 AND id = $2`, t.ID, t.Revoked.UnixMicro())
}

// caller returns whom the token stands for, while it holds.
func (t Token) caller() (Caller, error) {
	switch {
	case !t.Revoked.IsZero():
		return Caller{}, hint.With(hint.Unauthenticated.Refusef("token %s was revoked", t.Name), "Ask for a new one.")
	case !t.Expires.IsZero() && !time.Now().Before(t.Expires):
		return Caller{}, hint.With(hint.Unauthenticated.Refusef("token %s has expired", t.Name), "Ask for a new one.")
	}
	return Caller{Name: "token " + t.Name, Scopes: t.Scopes, Token: t.ID}, nil
}
