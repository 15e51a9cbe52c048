package access

import (
	"errors"
	"net/mail"
	"slices"
	"strings"
	"time"

	"reeve/internal/platform/hint"
	"reeve/internal/platform/store"
)

const maxEmail = 254

// A Role is what a person may do in a tenant. Each includes those before it.
type Role string

// Roles lists them.
func Roles() []Role { return []Role{"viewer", "member", "approver", "admin"} }

// ParseRole reads the name of one.
func ParseRole(given string) (Role, error) {
	role := Role(strings.ToLower(strings.TrimSpace(given)))
	if !slices.Contains(Roles(), role) {
		return "", hint.With(hint.Invalidf("%.40q is not a role", given), "The roles are viewer, member, approver and admin.")
	}
	return role, nil
}

// Scopes returns those that the role stands for.
func (r Role) Scopes() []Scope {
	if r == "admin" {
		return []Scope{Admin}
	}
	return []Scope{Read, Run, Approve}[:slices.Index(Roles(), r)+1]
}

// A Member is a person in one tenant.
type Member struct {
	Email   string    `json:"email"`
	Role    Role      `json:"role"`
	Created time.Time `json:"created"`
}

// ParseEmail reads a bare address. It takes only ASCII, in which no two letters fold to one.
func ParseEmail(given string) (string, error) {
	email := strings.TrimSpace(given)
	odd := func(r rune) bool { return r <= ' ' || r > '~' || r == '/' }
	if a, err := mail.ParseAddress(email); err != nil || a.Address != email || len(email) > maxEmail || strings.ContainsFunc(email, odd) {
		return "", hint.With(hint.Invalidf("%.80q is not an email address", given), "Give one in ASCII, such as ada@example.com.")
	}
	return strings.ToLower(email), nil
}

const selectMembers = `SELECT email, role, created FROM members WHERE tenant = $1 `

func scanMember(row store.Row) (m Member, err error) {
	var created int64
	err = row.Scan(&m.Email, &m.Role, &created)
	m.Created = store.Time(created)
	return m, err
}

// FindMember returns the one with an address.
func FindMember(r store.Reader, given string) (Member, error) {
	email, err := ParseEmail(given)
	if err != nil {
		return Member{}, err
	}
	m, err := store.One(r, scanMember, selectMembers+`AND email = $2`, email)
	if errors.Is(err, store.ErrNotFound) {
		err = hint.With(hint.Invalidf("member %s was %w", email, err), "See: reeve member list")
	}
	return m, err
}

// Members lists them by address, from the one after an address.
func Members(r store.Reader, after string, limit int) ([]Member, error) {
	return store.All(r, scanMember, selectMembers+`AND email > $2 ORDER BY email LIMIT $3`, after, limit)
}

// SaveMember adds a person, or changes their role.
func SaveMember(tx *store.Tx, email string, role Role) error {
	return tx.Exec(`INSERT INTO members (tenant, email, role, created) VALUES ($1, $2, $3, $4)
		ON CONFLICT (tenant, email) DO UPDATE SET role = $3`, email, string(role), tx.Now.UnixMicro())
}

// RemoveMember also ends the person's tokens, links and cookies, so that none comes back if they do.
func RemoveMember(tx *store.Tx, email string) error {
	if err := tx.Exec(`DELETE FROM sign_ins WHERE tenant = $1 AND person = $2`, email); err != nil {
		return err
	}
	if err := tx.Exec(`UPDATE tokens SET revoked = $3 WHERE tenant = $1 AND person = $2 AND revoked = 0`, email, tx.Now.UnixMicro()); err != nil {
		return err
	}
	return tx.Exec(`DELETE FROM members WHERE tenant = $1 AND email = $2`, email)
}

// personCaller returns a member with the rights of their role, as it is now.
func personCaller(r store.Reader, email string) (Caller, error) {
	m, err := FindMember(r, email)
	if errors.Is(err, store.ErrNotFound) {
		err = hint.With(hint.Unauthenticated.Refusef("%s is no longer a member", email), "Ask for an invitation.")
	}
	if err != nil {
		return Caller{}, err
	}
	return Caller{Name: m.Email, Scopes: m.Role.Scopes(), Person: m.Email, Role: m.Role}, nil
}
