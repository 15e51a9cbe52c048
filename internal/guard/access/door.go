package access

import (
	"context"
	"crypto/subtle"
	"encoding/json"
	"errors"
	"strings"
	"time"

	"reeve/internal/platform/hint"
	"reeve/internal/platform/store"
)

// How long a sign-in link can be used, and how long its cookie lasts.
const (
	LinkLife   = 5 * time.Minute
	CookieLife = 30 * 24 * time.Hour
	// InvitationLife is that of a link for another person.
	InvitationLife = 7 * 24 * time.Hour
	// VouchedLife is that of a cookie from OIDC, after which the provider is asked again.
	VouchedLife = 24 * time.Hour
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

// tenantOf returns the tenant that a secret names, and its rows. One that names none, or
// none that there is, has the server's own.
func (d Door) tenantOf(ctx context.Context, secret string) (Tenant, *store.Store, error) {
	_, name, _ := strings.Cut(secret, ".")
	if _, err := ParseTenant(name); err != nil {
		return Tenant{}, d.Store, nil //nolint:nilerr // It is then looked for like any other.
	}
	t, err := store.Optional(FindTenant(d.Store.ForTenant(store.Directory).Read(ctx), name))
	if err != nil || t.Name == "" {
		return t, d.Store, err
	}
	return t, d.Store.ForTenant(t.Name), nil
}

// admit puts a caller, whose secret was right, in the tenant.
func (t Tenant) admit(c Caller, err error) (Caller, error) {
	if c.Tenant = t.Name; err == nil && t.Suspended {
		err = hint.With(hint.Unauthenticated.Refusef("tenant %s is suspended", t.Name), "Ask the server's operator.")
	}
	return c, err
}

// Bearer returns the caller who holds a token. Only the server's own can choose its tenant.
func (d Door) Bearer(ctx context.Context, secret, chosen string) (Caller, error) {
	hashed := hash(secret)
	if d.Own != "" && subtle.ConstantTimeCompare([]byte(hashed), []byte(hash(d.Own))) == 1 {
		c := ownCaller()
		c.Tenant = chosen
		return c, nil
	}
	tenant, rows, err := d.tenantOf(ctx, secret)
	if err != nil {
		return Caller{}, err
	}
	t, err := store.One(rows.Read(ctx), scanToken, selectTokens+`AND hash = $2`, hashed)
	if errors.Is(err, store.ErrNotFound) {
		err = hint.With(hint.Unauthenticated.Refusef("the token is not one of this server's"),
			"Use the server's REEVE_TOKEN, the file `token` in its home, or one from `reeve token create`.")
	}
	if err != nil {
		return Caller{}, err
	}
	return tenant.admit(t.caller(rows.Read(ctx)))
}

// Browser returns the caller who holds a cookie.
func (d Door) Browser(ctx context.Context, secret string) (Caller, error) {
	tenant, rows, err := d.tenantOf(ctx, secret)
	if err != nil {
		return Caller{}, err
	}
	for _, hashed := range []string{d.ownCookie(secret), hash(secret)} {
		c, err := signedIn(rows.Read(ctx), cookie, hashed)
		if !errors.Is(err, store.ErrNotFound) {
			c.Cookie = hashed
			return tenant.admit(c, err)
		}
	}
	return Caller{}, hint.With(hint.Unauthenticated.Refusef("this browser is signed out"), "Open a new link from `reeve signin`.")
}

// ownCookie is the hash of a cookie that has the rights of the server's own
// token. That token is part of it, so that changing the token ends the cookie.
func (d Door) ownCookie(secret string) string { return hash(secret + "\x00" + d.Own) }

// SignIn uses up a link's code, and returns a cookie with the rights of its maker.
func (d Door) SignIn(ctx context.Context, code string) (secret string, err error) {
	tenant, rows, err := d.tenantOf(ctx, code)
	if err != nil {
		return "", err
	}
	// Someone who only guesses must not get to hold the writer.
	if _, err = tenant.admit(signedIn(rows.Read(ctx), link, hash(code))); err == nil {
		secret = newSecret(rows.Tenant())
		err = rows.Write(ctx, func(tx *store.Tx) error { return d.exchange(tx, code, secret) })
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
	if maker.Token == "" && maker.Person == "" {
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
	code = newSecret(tx.Tenant())
	return code, addSignIn(tx, link, hash(code), maker, LinkLife)
}

// NewInvitation returns a code that signs a member in, and ends any earlier one.
func NewInvitation(tx *store.Tx, email string) (code string, err error) {
	if err := tx.Exec(`DELETE FROM sign_ins WHERE tenant = $1 AND person = $2 AND kind = $3`, email, link); err != nil {
		return "", err
	}
	code = newSecret(tx.Tenant())
	return code, addSignIn(tx, link, hash(code), Caller{Person: email}, InvitationLife)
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
	return tx.Exec(`INSERT INTO sign_ins (tenant, hash, kind, token, person, expires) VALUES ($1, $2, $3, $4, $5, $6)`,
		hashed, kind, maker.Token, maker.Person, tx.Now.Add(life).UnixMicro())
}

func removeSignIn(tx *store.Tx, hashed string) error {
	return tx.Exec(`DELETE FROM sign_ins WHERE tenant = $1 AND hash = $2`, hashed)
}

// signedIn returns whose rights a link or a cookie has, or store.ErrNotFound.
func signedIn(r store.Reader, kind, hashed string) (Caller, error) {
	scan := func(row store.Row) (c Caller, err error) {
		err = row.Scan(&c.Token, &c.Person)
		return c, err
	}
	maker, err := store.One(r, scan, `SELECT token, person FROM sign_ins WHERE tenant = $1 AND hash = $2 AND kind = $3 AND expires > $4`,
		hashed, kind, time.Now().UnixMicro())
	switch {
	case err != nil:
		return Caller{}, err
	case maker.Token == "" && maker.Person == "":
		return ownCaller(), nil
	case maker.Token == "":
		return personCaller(r, maker.Person)
	}
	t, err := FindToken(r, maker.Person, maker.Token)
	if err != nil {
		return Caller{}, err
	}
	return t.caller(r)
}
