package op

import (
	"cmp"
	"context"
	"net/http"
	"strings"

	"reeve/internal/guard/access"
	"reeve/internal/platform/hint"
	"reeve/internal/platform/store"
)

// MemberEmail names one person.
type MemberEmail struct {
	Email string `json:"email" arg:"EMAIL" doc:"the person's email address"`
}

// InviteInput describes a new member, or one who needs a new link.
type InviteInput struct {
	MemberEmail
	Role   string `json:"role,omitempty" value:"ROLE" doc:"viewer, member, approver or admin (default: the role that they have, or member)"`
	Server string `json:"server,omitempty" value:"URL" doc:"where their browser reaches the server (default: where you do, or http://127.0.0.1:7878)"`
}

// An Invitation is a member, and the link that signs them in.
type Invitation struct {
	access.Member
	Link
}

// InviteMember adds a person, who can then sign in by the link or by OIDC. Reeve sends no mail.
func InviteMember() Op[InviteInput, Invitation] {
	return define((*Node).inviteMember, Spec{
		Name: "member invite", Summary: "Add a person to the tenant, and make the link that signs them in",
		Route: "POST /v1/members", Scope: access.Admin, Status: http.StatusCreated,
	})
}

func (n *Node) inviteMember(ctx context.Context, in InviteInput) (i Invitation, err error) {
	server := strings.TrimSuffix(cmp.Or(in.Server, access.From(ctx).Server, "http://"+DefaultListen), "/")
	_, errServer := access.ParseServer("the server", server)
	email, err := access.ParseEmail(in.Email)
	if err := cmp.Or(n.hasMembers(ctx), err, errServer); err != nil {
		return i, err
	}
	err = n.write(ctx, func(tx *store.Tx) error {
		had, err := store.Optional(access.FindMember(tx.Reader, email))
		if err == nil {
			i.Member, err = setRole(tx, email, cmp.Or(in.Role, string(had.Role), "member"))
		}
		if err == nil && i.Role != had.Role {
			err = notOneself(ctx, email)
		}
		if err != nil {
			return err
		}
		code, err := access.NewInvitation(tx, email)
		i.Link = Link{server + "/invitation?code=" + code, tx.Now.Add(access.InvitationLife)}
		return err
	})
	return i, err
}

// hasMembers refuses to change them in the operator's own home, where they would not be confined.
func (n *Node) hasMembers(ctx context.Context) error {
	if !n.isGuest() {
		return hint.With(hint.Invalidf("people belong to a tenant, and none is named"), "Make one with `reeve tenant create NAME`, and set REEVE_TENANT=NAME.")
	}
	return notByAgent(ctx)
}

func setRole(tx *store.Tx, email, given string) (access.Member, error) {
	role, err := access.ParseRole(given)
	if err == nil {
		err = access.SaveMember(tx, email, role)
	}
	if err != nil {
		return access.Member{}, err
	}
	return access.FindMember(tx.Reader, email)
}

// ListMembers lists the tenant's people.
func ListMembers() Op[Paging, Page[access.Member]] {
	list := func(n *Node, ctx context.Context, in Paging) (Page[access.Member], error) {
		fetch := func(after store.Place, limit int) ([]access.Member, error) {
			return access.Members(n.Store.Read(ctx), after.ID, limit)
		}
		return page(in, fetch, func(m access.Member) store.Place { return store.Place{ID: m.Email} })
	}
	return define(list, Spec{Name: "member list", Summary: "List the tenant's people and their roles", Route: "GET /v1/members", Scope: access.Read})
}

// EditMemberInput is a person's new role.
type EditMemberInput struct {
	MemberEmail
	Role string `json:"role" required:"true" value:"ROLE" doc:"viewer, member, approver or admin"`
}

// EditMember changes a role, for the person's browsers and tokens too.
func EditMember() Op[EditMemberInput, access.Member] {
	edit := func(n *Node, ctx context.Context, in EditMemberInput) (access.Member, error) {
		return n.changeMember(ctx, in.Email, func(tx *store.Tx, m access.Member) (access.Member, error) { return setRole(tx, m.Email, in.Role) })
	}
	return define(edit, Spec{Name: "member edit", Summary: "Change a person's role", Route: "PATCH /v1/members/{email}", Scope: access.Admin})
}

// RemoveMember shuts a person out at once.
func RemoveMember() Op[MemberEmail, access.Member] {
	remove := func(n *Node, ctx context.Context, in MemberEmail) (access.Member, error) {
		return n.changeMember(ctx, in.Email, func(tx *store.Tx, m access.Member) (access.Member, error) { return m, access.RemoveMember(tx, m.Email) })
	}
	return define(remove, Spec{
		Name: "member remove", Summary: "Take a person out of the tenant, and end their tokens and browsers", Route: "DELETE /v1/members/{email}", Scope: access.Admin,
	})
}

func (n *Node) changeMember(ctx context.Context, email string, change func(*store.Tx, access.Member) (access.Member, error)) (m access.Member, err error) {
	if err := n.hasMembers(ctx); err != nil {
		return m, err
	}
	err = n.write(ctx, func(tx *store.Tx) (err error) {
		if m, err = access.FindMember(tx.Reader, email); err != nil {
			return err
		} else if err := notOneself(ctx, m.Email); err != nil {
			return err
		}
		m, err = change(tx, m)
		return err
	})
	return m, err
}

// notOneself sees to it that a tenant never loses its last admin by a slip.
func notOneself(ctx context.Context, email string) error {
	if email == access.From(ctx).Person {
		return hint.With(hint.Conflict.Refusef("you can't change or remove yourself"), "Ask another admin, or the operator.")
	}
	return nil
}

// OwnTokenInput describes a personal token.
type OwnTokenInput struct {
	Name      string   `json:"name" arg:"NAME" doc:"what it is for, such as laptop"`
	Scope     []string `json:"scope,omitempty" value:"SCOPE" doc:"read, run, approve or admin; repeatable (default: those of your role)"`
	ExpiresIn string   `json:"expires_in,omitempty" value:"TIME" doc:"how long it holds, such as 30d (default: until it is revoked)"`
	Once
}

// CreateOwnToken makes a token that acts as the caller, and never beyond their role.
func CreateOwnToken() Op[OwnTokenInput, NewToken] {
	return define((*Node).createOwnToken, Spec{
		Name: "token personal create", Summary: "Make a token that acts as you, and show it once",
		Route: "POST /v1/me/tokens", Scope: access.Any, Status: http.StatusCreated,
	})
}

func (n *Node) createOwnToken(ctx context.Context, in OwnTokenInput) (NewToken, error) {
	me, err := personOf(ctx)
	if err != nil {
		return NewToken{}, err
	}
	if len(in.Scope) == 0 {
		for _, scope := range me.Scopes {
			in.Scope = append(in.Scope, string(scope))
		}
	}
	return n.makeToken(ctx, CreateTokenInput(in), func(t *access.Token) error {
		t.Person = me.Person
		for _, scope := range t.Scopes {
			if err := me.Need(scope); err != nil {
				return err
			}
		}
		if me.Token == "" {
			return nil
		}
		// Or it could be used to outlive itself.
		maker, err := access.FindToken(n.Store.Read(ctx), me.Person, me.Token)
		if !maker.Expires.IsZero() && (t.Expires.IsZero() || t.Expires.After(maker.Expires)) {
			t.Expires = maker.Expires
		}
		return err
	})
}

func personOf(ctx context.Context) (access.Caller, error) {
	me := access.From(ctx)
	if me.Person == "" {
		return me, hint.With(hint.Invalidf("%s is not a member of a tenant, so has no personal tokens", me.Name), "See: reeve token create")
	}
	return me, nil
}

// ListOwnTokens lists the caller's.
func ListOwnTokens() Op[Paging, Page[access.Token]] {
	list := func(n *Node, ctx context.Context, in Paging) (Page[access.Token], error) {
		me, err := personOf(ctx)
		if err != nil {
			return Page[access.Token]{}, err
		}
		return n.listTokens(ctx, me.Person, in)
	}
	return define(list, Spec{Name: "token personal list", Summary: "List your own tokens", Route: "GET /v1/me/tokens", Scope: access.Any})
}

// RevokeOwnToken ends one of the caller's.
func RevokeOwnToken() Op[TokenName, access.Token] {
	revoke := func(n *Node, ctx context.Context, in TokenName) (t access.Token, err error) {
		me, err := personOf(ctx)
		if err != nil {
			return t, err
		}
		return n.revokeToken(ctx, me.Person, in.Name)
	}
	return define(revoke, Spec{Name: "token personal revoke", Summary: "End one of your own tokens", Route: "DELETE /v1/me/tokens/{name}", Scope: access.Any})
}
