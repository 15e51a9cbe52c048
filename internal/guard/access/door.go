package access

import (
	"context"
	"crypto/subtle"
	"encoding/json"
	"errors"
	"time"

	"reeve/internal/platform/hint"
	"reeve/internal/platform/store"
)

// How long a sign-in link can be used, and how long its cookie lasts.
const (
	LinkLife   = 5 * time.Minute
	CookieLife = 30 * 24 * time.Hour
)

// The kinds of sign-in.
const (
	link   = "link"
	cookie = "cookie"
)

// A Door tells who a token or a cookie stands for. It remembers nothing, so what
// any process revokes is refused at once.
type Door struct {
	Store *store.Store
	// Own is the server's own token. See OwnToken.
	Own string
}

func ownCaller() Caller { return Owner("the server's token") }

// Bearer returns the caller who holds a token.
func (d Door) Bearer(ctx context.Context, secret string) (Caller, error) {
	hashed := hash(secret)
	if d.Own != "" && subtle.ConstantTimeCompare([]byte(hashed), []byte(hash(d.Own))) == 1 {
		return ownCaller(), nil
	}
	t, err := store.One(d.Store.Read(ctx), scanToken, selectTokens+`AND hash = $2`, hashed)
	if errors.Is(err, store.ErrNotFound) {
		err = hint.With(hint.Unauthenticated.Refusef("the token is not one of this server's"),
			"Use the server's REEVE_TOKEN, the file `token` in its home, or one from `reeve token create`.")
	}
	if err != nil {
		return Caller{}, err
	}
	return t.caller()
}

// Browser returns the caller who holds a cookie.
func (d Door) Browser(ctx context.Context, secret string) (Caller, error) {
	for _, hashed := range []string{d.ownCookie(secret), hash(secret)} {
		c, err := signedIn(d.Store.Read(ctx), cookie, hashed)
		if !errors.Is(err, store.ErrNotFound) {
			c.Cookie = hashed
			return c, err
		}
	}
	return Caller{}, hint.With(hint.Unauthenticated.Refusef("this browser is signed out"), "Open a new link from `reeve signin`.")
}

// ownCookie is the hash of a cookie that has the rights of the server's own
// token. That token is part of it, so that changing the token ends the cookie.
func (d Door) ownCookie(secret string) string { return hash(secret + "\x00" + d.Own) }

// SignIn uses up a link's code, and returns a cookie with the rights of its maker.
func (d Door) SignIn(ctx context.Context, code string) (secret string, err error) {
	// Someone who only guesses must not get to hold the writer.
	if _, err = signedIn(d.Store.Read(ctx), link, hash(code)); err == nil {
		secret = newSecret()
		err = d.Store.Write(ctx, func(tx *store.Tx) error { return d.exchange(tx, code, secret) })
	}
	if errors.Is(err, store.ErrNotFound) {
		err = hint.With(hint.Unauthenticated.Refusef("this link has been used, or has expired"), "Make another with `reeve signin`.")
	}
	return secret, err
}

func (d Door) exchange(tx *store.Tx, code, secret string) error {
	maker, err := signedIn(tx.Reader, link, hash(code))
	if err != nil {
		return err
	}
	hashed := hash(secret)
	if maker.Token == "" {
		hashed = d.ownCookie(secret)
	}
	if err := removeSignIn(tx, hash(code)); err != nil {
		return err
	}
	if err := addSignIn(tx, cookie, hashed, maker, CookieLife); err != nil {
		return err
	}
	return Record(tx, Entry{Actor: maker.Name, Operation: "browser signin", Input: json.RawMessage("{}")})
}

// NewLink returns a code that signs one browser in, with the rights of its maker.
func NewLink(tx *store.Tx, maker Caller) (code string, err error) {
	code = newSecret()
	return code, addSignIn(tx, link, hash(code), maker, LinkLife)
}

// SignOut ends the cookie that a caller came with.
func SignOut(tx *store.Tx, c Caller) error {
	if c.Cookie == "" {
		return hint.With(hint.Invalidf("only a browser can sign out"), "To end a token and its browsers: reeve token revoke NAME")
	}
	return removeSignIn(tx, c.Cookie)
}

func addSignIn(tx *store.Tx, kind, hashed string, maker Caller, life time.Duration) error {
	if err := tx.Exec(`DELETE FROM sign_ins WHERE tenant = $1 AND expires <= $2`, tx.Now.UnixMicro()); err != nil {
		return err
	}
	return tx.Exec(`INSERT INTO sign_ins (tenant, hash, kind, token, expires) VALUES ($1, $2, $3, $4, $5)`,
		hashed, kind, maker.Token, tx.Now.Add(life).UnixMicro())
}

func removeSignIn(tx *store.Tx, hashed string) error {
	return tx.Exec(`DELETE FROM sign_ins WHERE tenant = $1 AND hash = $2`, hashed)
}

// signedIn returns whose rights a link or a cookie has, or store.ErrNotFound.
func signedIn(r store.Reader, kind, hashed string) (Caller, error) {
	id, err := store.One(r, store.Column[string], `SELECT token FROM sign_ins WHERE tenant = $1 AND hash = $2 AND kind = $3 AND expires > $4`,
		hashed, kind, time.Now().UnixMicro())
	if err != nil {
		return Caller{}, err
	}
	if id == "" {
		return ownCaller(), nil
	}
	t, err := FindToken(r, id)
	if err != nil {
		return Caller{}, err
	}
	return t.caller()
}
