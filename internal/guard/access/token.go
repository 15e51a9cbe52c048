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
	Person  string    `json:"person,omitempty" doc:"the member whom it acts as, if it is a personal one"`
	Created time.Time `json:"created"`
	Expires time.Time `json:"expires,omitzero"`
	Revoked time.Time `json:"revoked,omitzero"`
}

// newSecret ends with its tenant, which says where its hash is and proves nothing.
func newSecret(tenant string) string {
	if tenant == store.LocalTenant {
		return "reeve_" + rand.Text()
	}
	return "reeve_" + rand.Text() + "." + tenant
}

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

// CreateToken adds a token with the name, scopes, person and end of t, and returns its id and its secret.
func CreateToken(tx *store.Tx, t Token) (id, secret string, err error) {
	if _, err := liveToken(tx.Reader, t.Person, t.Name); err == nil {
		return "", "", hint.With(hint.Conflict.Refusef("there is a token named %q already", t.Name), "Choose another name, or revoke that one first.")
	} else if !errors.Is(err, store.ErrNotFound) {
		return "", "", err
	}
	var expires int64
	if !t.Expires.IsZero() {
		expires = t.Expires.UnixMicro()
	}
	names := make([]string, len(t.Scopes))
	for i, scope := range t.Scopes {
		names[i] = string(scope)
	}
	id, secret = store.NewID(), newSecret(tx.Tenant())
	return id, secret, tx.Exec(`INSERT INTO tokens (tenant, id, name, hash, scopes, person, created, expires) VALUES ($1, $2, $3, $4, $5, $6, $7, $8)`,
		id, tx.Mask(t.Name), hash(secret), strings.Join(names, " "), t.Person, tx.Now.UnixMicro(), expires)
}

const selectTokens = `SELECT id, name, scopes, person, created, expires, revoked FROM tokens WHERE tenant = $1 `

func scanToken(row store.Row) (t Token, err error) {
	var scopes string
	var created, expires, revoked int64
	err = row.Scan(&t.ID, &t.Name, &scopes, &t.Person, &created, &expires, &revoked)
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

func liveToken(r store.Reader, person, name string) (Token, error) {
	return store.One(r, scanToken, selectTokens+`AND person = $2 AND name = $3 AND revoked = 0`, person, name)
}

// FindToken returns the token with this id, or else the unrevoked one of this name. It must be
// the person's own. With no person, an id may be that of anybody's.
func FindToken(r store.Reader, person, which string) (Token, error) {
	t, err := store.One(r, scanToken, selectTokens+`AND id = $2`, which)
	if errors.Is(err, store.ErrNotFound) || err == nil && person != "" && t.Person != person {
		t, err = liveToken(r, person, which)
	}
	if errors.Is(err, store.ErrNotFound) {
		err = hint.With(hint.Invalidf("token %.60q was %w", which, err), "See: reeve token list")
	}
	return t, err
}

// Tokens lists the tokens that are not revoked, from the one after a Key: a person's, or with none all.
func Tokens(r store.Reader, person, after string, limit int) ([]Token, error) {
	owner, name, _ := strings.Cut(after, "/")
	return store.All(r, scanToken, selectTokens+`AND revoked = 0 AND (person = $2 OR $2 = '') AND (person, name) > ($3, $4)
		ORDER BY person, name LIMIT $5`, person, owner, name, limit)
}

// Key is the token's place in a list.
func (t Token) Key() string { return t.Person + "/" + t.Name }

// RevokeToken ends a token, and with it the links and cookies that it made.
func RevokeToken(tx *store.Tx, person, which string) (Token, error) {
	t, err := FindToken(tx.Reader, person, which)
	if err != nil || !t.Revoked.IsZero() {
		return t, err
	}
	t.Revoked = tx.Now
	return t, tx.Exec(`UPDATE tokens SET revoked = $3 WHERE tenant = $1 AND id = $2`, t.ID, t.Revoked.UnixMicro())
}

// caller returns whom the token stands for, while it holds.
func (t Token) caller(r store.Reader) (Caller, error) {
	switch {
	case !t.Revoked.IsZero():
		return Caller{}, hint.With(hint.Unauthenticated.Refusef("token %s was revoked", t.Name), "Ask for a new one.")
	case !t.Expires.IsZero() && !time.Now().Before(t.Expires):
		return Caller{}, hint.With(hint.Unauthenticated.Refusef("token %s has expired", t.Name), "Ask for a new one.")
	case t.Person == "":
		return Caller{Name: "token " + t.Name, Scopes: t.Scopes, Token: t.ID}, nil
	}
	c, err := personCaller(r, t.Person)
	scopes := make([]string, len(t.Scopes))
	for i, scope := range t.Scopes {
		scopes[i] = string(scope)
	}
	c.Name, c.Token = t.Person+" (token "+t.Name+")", t.ID
	return c.Narrowed(scopes), err
}
