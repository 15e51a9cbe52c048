package op

import (
	"cmp"
	"context"
	"net/http"
	"net/url"
	"strings"
	"time"

	"reeve/internal/guard/access"
	"reeve/internal/platform/config"
	"reeve/internal/platform/hint"
	"reeve/internal/platform/store"
)

// DefaultListen is where a server listens unless it is told otherwise.
const DefaultListen = "127.0.0.1:7878"

func accessOps() []Operation {
	return []Operation{CreateToken(), ListTokens(), RevokeToken(), WhoAmI(), SignIn(), SignOut(), ListAudit()}
}

// CreateTokenInput describes a token.
type CreateTokenInput struct {
	Name      string   `json:"name" arg:"NAME" doc:"what the audit log calls whoever holds it"`
	Scope     []string `json:"scope" required:"true" value:"SCOPE" doc:"read, run, approve or admin; repeatable"`
	ExpiresIn string   `json:"expires_in,omitempty" value:"TIME" doc:"how long it holds, such as 30d (default: until it is revoked)"`
	Once
}

// A NewToken is a token, and the one sight of its secret.
type NewToken struct {
	access.Token
	Secret string `json:"token,omitempty" doc:"what to send as the bearer token; a repeated request leaves it out"`
}

// CreateToken makes a named token.
func CreateToken() Op[CreateTokenInput, NewToken] {
	create := func(n *Node, ctx context.Context, in CreateTokenInput) (NewToken, error) {
		return n.makeToken(ctx, in, func(*access.Token) error { return nil })
	}
	return define(create, Spec{
		Name: "token create", Summary: "Make a token for the API, and show it once",
		Route: "POST /v1/tokens", Scope: access.Admin, Status: http.StatusCreated,
	})
}

// makeToken lets settle change or refuse the token before it is made.
func (n *Node) makeToken(ctx context.Context, in CreateTokenInput, settle func(*access.Token) error) (made NewToken, err error) {
	if err := byPerson(ctx); err != nil {
		return made, err
	}
	name, err := oneLine("name", in.Name)
	if err != nil || name == "" {
		return made, cmp.Or(err, hint.Invalidf("a token needs a name"))
	}
	scopes, err := access.ParseScopes(in.Scope)
	if err != nil {
		return made, err
	}
	t := access.Token{Name: name, Scopes: scopes}
	if in.ExpiresIn != "" {
		life, err := config.ParseDuration(in.ExpiresIn)
		if t.Expires = time.Now().Add(life); err != nil || life <= 0 {
			return made, hint.With(hint.Invalidf("a token can't expire in %.40q", in.ExpiresIn), "Give a time such as 12h or 30d.")
		}
	}
	if err := settle(&t); err != nil {
		return made, err
	}
	id, err := n.create(ctx, in.Once, t.Person, func(tx *store.Tx) (id string, err error) {
		id, made.Secret, err = access.CreateToken(tx, t)
		return id, err
	})
	if err != nil {
		return NewToken{}, err
	}
	made.Token, err = access.FindToken(n.Store.Read(ctx), t.Person, id)
	return made, err
}

// byPerson keeps an agent from making a credential with which it would pass for a person.
func byPerson(ctx context.Context) error {
	if len(access.From(ctx).Within) > 0 {
		return hint.With(hint.Forbidden.Refusef("an agent's command can't make a token or a sign-in link"), "Run this in a terminal of your own.")
	}
	return nil
}

// ListTokens lists the tokens that are not revoked.
func ListTokens() Op[Paging, Page[access.Token]] {
	list := func(n *Node, ctx context.Context, in Paging) (Page[access.Token], error) {
		return n.listTokens(ctx, "", in)
	}
	return define(list, Spec{Name: "token list", Summary: "List the named tokens", Route: "GET /v1/tokens", Scope: access.Admin})
}

func (n *Node) listTokens(ctx context.Context, person string, in Paging) (Page[access.Token], error) {
	fetch := func(after store.Place, limit int) ([]access.Token, error) {
		return access.Tokens(n.Store.Read(ctx), person, after.ID, limit)
	}
	return page(in, fetch, func(t access.Token) store.Place { return store.Place{ID: t.Key()} })
}

// TokenName names one token.
type TokenName struct {
	Name string `json:"name" arg:"NAME" doc:"the token's name or id"`
}

// RevokeToken ends a token.
func RevokeToken() Op[TokenName, access.Token] {
	revoke := func(n *Node, ctx context.Context, in TokenName) (access.Token, error) {
		return n.revokeToken(ctx, "", in.Name)
	}
	return define(revoke, Spec{
		Name: "token revoke", Summary: "End a token, its streams and the browsers that it signed in",
		Route: "DELETE /v1/tokens/{name}", Scope: access.Admin,
	})
}

func (n *Node) revokeToken(ctx context.Context, person, which string) (t access.Token, err error) {
	err = n.write(ctx, func(tx *store.Tx) (err error) {
		t, err = access.RevokeToken(tx, person, which)
		return err
	})
	return t, err
}

// WhoAmI describes the caller.
func WhoAmI() Op[struct{}, access.Caller] {
	who := func(n *Node, ctx context.Context, _ struct{}) (access.Caller, error) {
		c := access.From(ctx)
		c.Tenant = n.TenantName()
		return c, nil
	}
	return define(who, Spec{Name: "whoami", Summary: "Show who Reeve takes you for, and your scopes", Route: "GET /v1/whoami", Scope: access.Any})
}

// SignInInput says where a link leads.
type SignInInput struct {
	Server string `json:"server,omitempty" value:"URL" doc:"where the browser reaches the server (default: where you do, or http://127.0.0.1:7878)"`
	Next   string `json:"next,omitempty" value:"PATH" doc:"the page to open, such as /board"`
}

// A Link signs one browser in.
type Link struct {
	URL     string    `json:"url"`
	Expires time.Time `json:"expires"`
}

// SignIn makes a link that gives a browser the caller's scopes.
func SignIn() Op[SignInInput, Link] {
	return define((*Node).signIn, Spec{
		Name: "signin", Summary: "Make a link that signs a browser in, once",
		Route: "POST /v1/signin", Scope: access.Any, Status: http.StatusCreated,
	})
}

func (n *Node) signIn(ctx context.Context, in SignInInput) (link Link, err error) {
	if err := byPerson(ctx); err != nil {
		return link, err
	}
	maker := access.From(ctx)
	server := strings.TrimSuffix(cmp.Or(in.Server, maker.Server, "http://"+DefaultListen), "/")
	if _, err := access.ParseServer("the server", server); err != nil {
		return link, err
	}
	var next string
	if in.Next != "" {
		if !access.IsOwnPath(in.Next) {
			return link, hint.With(hint.Invalidf("%.80q is not a path on the server", in.Next), "Give one such as /board.")
		}
		next = "&next=" + url.QueryEscape(in.Next)
	}
	err = n.write(ctx, func(tx *store.Tx) error {
		code, err := access.NewLink(tx, maker)
		link = Link{server + "/signin?code=" + code + next, tx.Now.Add(access.LinkLife)}
		return err
	})
	return link, err
}

// SignOut ends the cookie that the caller came with, and returns who that was.
func SignOut() Op[struct{}, access.Caller] {
	out := func(n *Node, ctx context.Context, _ struct{}) (access.Caller, error) {
		return access.From(ctx), n.write(ctx, func(tx *store.Tx) error { return access.SignOut(tx, access.From(ctx)) })
	}
	return define(out, Spec{Name: "signout", Summary: "Sign this browser out", Route: "DELETE /v1/signin", Scope: access.Any})
}

// ListAudit lists the audit log, newest first.
func ListAudit() Op[Paging, Page[access.Entry]] {
	list := func(n *Node, ctx context.Context, in Paging) (Page[access.Entry], error) {
		fetch := func(after store.Place, limit int) ([]access.Entry, error) {
			return access.Audit(n.Store.Read(ctx), after.Rank, limit)
		}
		return page(in, fetch, func(e access.Entry) store.Place { return store.Place{Rank: e.ID} })
	}
	return define(list, Spec{Name: "audit list", Summary: "List who changed or approved what, newest first", Route: "GET /v1/audit", Scope: access.Admin})
}
