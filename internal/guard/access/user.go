package access

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"reeve/internal/platform/hint"
	"reeve/internal/platform/store"
)

// A User is an email address, and the account at a provider that has signed in with it.
type User struct {
	Email   string    `json:"email"`
	Issuer  string    `json:"issuer"`
	Subject string    `json:"subject"`
	Seen    time.Time `json:"seen" doc:"when it last signed in"`
}

const selectUsers = `SELECT email, issuer, subject, seen FROM users WHERE tenant = $1 `

func scanUser(row store.Row) (u User, err error) {
	var seen int64
	err = row.Scan(&u.Email, &u.Issuer, &u.Subject, &seen)
	u.Seen = store.Time(seen)
	return u, err
}

// Users lists the directory's by address, from the one after an address.
func Users(r store.Reader, after string, limit int) ([]User, error) {
	return store.All(r, scanUser, selectUsers+`AND email > $2 ORDER BY email LIMIT $3`, after, limit)
}

// ForgetUser frees an address in the directory, for the next account that signs in with it.
func ForgetUser(tx *store.Tx, email string) error {
	return tx.Exec(`DELETE FROM users WHERE tenant = $1 AND email = $2`, email)
}

// bind keeps an address from passing to whoever is given it later.
func bind(tx *store.Tx, u User) error {
	had, err := store.Optional(store.One(tx.Reader, scanUser, selectUsers+`AND email = $2`, u.Email))
	if err != nil {
		return err
	} else if had.Email != "" && (had.Issuer != u.Issuer || had.Subject != u.Subject) {
		return hint.With(hint.Forbidden.Refusef("another account has signed in as %s before", u.Email),
			"The operator can free the address with `reeve user remove`, and have you invited again.")
	}
	return tx.Exec(`INSERT INTO users (tenant, email, issuer, subject, seen) VALUES ($1, $2, $3, $4, $5)
		ON CONFLICT (tenant, email) DO UPDATE SET seen = $5`, u.Email, u.Issuer, u.Subject, tx.Now.UnixMicro())
}

// TenantsOf names the tenants that a person is a member of, less those that are suspended.
func (d Door) TenantsOf(ctx context.Context, email string) (names []string, err error) {
	all, err := Tenants(d.Store.ForTenant(store.Directory).Read(ctx))
	for _, t := range all {
		if _, err := FindMember(d.Store.ForTenant(t.Name).Read(ctx), email); err == nil && !t.Suspended {
			names = append(names, t.Name)
		} else if err != nil && !errors.Is(err, store.ErrNotFound) {
			return nil, err
		}
	}
	return names, err
}

// Vouched returns a cookie for a member whom a provider has vouched for.
func (d Door) Vouched(ctx context.Context, u User, tenant string) (secret string, err error) {
	if err := d.Store.ForTenant(store.Directory).Write(ctx, func(tx *store.Tx) error { return bind(tx, u) }); err != nil {
		return "", err
	}
	secret = newSecret(tenant)
	return secret, d.Store.ForTenant(tenant).Write(ctx, func(tx *store.Tx) error {
		c, err := personCaller(tx.Reader, u.Email)
		if err != nil {
			return err
		}
		if err := addSignIn(tx, cookie, hash(secret), c, VouchedLife); err != nil {
			return err
		}
		return Record(tx, Entry{Actor: c.Name, Operation: "oidc signin", Input: json.RawMessage("{}")})
	})
}
