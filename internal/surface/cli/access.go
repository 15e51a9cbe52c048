package cli

import (
	"strings"

	"github.com/spf13/cobra"

	"reeve/internal/guard/access"
	"reeve/internal/op"
	"reeve/internal/platform/text"
)

func (c *cli) accessCommands() []*cobra.Command {
	return []*cobra.Command{
		view(c, op.CreateToken(), c.showNewToken),
		list(c, op.ListTokens(), tokenListing("There are no named tokens. Make one with: reeve token create NAME --scope read")),
		view(c, op.RevokeToken(), func(t access.Token) { c.out.line("Revoked " + text.Line(t.Name)) }),
		list(c, op.ListAudit(), listing[access.Entry]{
			columns: "TIME WHO OPERATION MADE INPUT",
			cells: func(e access.Entry) []string {
				return []string{when(e.Time), e.Actor, e.Operation, e.Made, text.Shorten(string(e.Input), 200)}
			},
			empty: "Nothing has been changed yet.",
		}),
		view(c, op.WhoAmI(), func(who access.Caller) {
			c.out.linef("%s: %s", text.Line(who.Name+either(who.Tenant == "", "", " in "+who.Tenant)), scopeNames(who.Scopes))
		}),
		view(c, op.SignIn(), func(link op.Link) { c.out.line(text.Line(link.URL)) }),
	}
}

// showNewToken puts only the secret on stdout, for a script to keep.
func (c *cli) showNewToken(t op.NewToken) {
	if t.Secret == "" {
		c.err.linef("Token %s was made by an earlier request, and can't be shown again.", text.Line(t.Name))
		return
	}
	c.out.line(text.Line(t.Secret))
	c.err.linef("This is token %s, with %s. It is shown only this once.", text.Line(t.Name), scopeNames(t.Scopes))
}

func scopeNames(scopes []access.Scope) string {
	names := make([]string, len(scopes))
	for i, scope := range scopes {
		names[i] = text.Line(string(scope))
	}
	return strings.Join(names, ", ")
}

func tokenListing(empty string) listing[access.Token] {
	return listing[access.Token]{columns: "NAME SCOPES EXPIRES", empty: empty, cells: func(t access.Token) []string {
		name := t.Name
		if t.Person != "" {
			name += " (" + t.Person + ", " + t.ID + ")"
		}
		return []string{name, scopeNames(t.Scopes), either(t.Expires.IsZero(), "never", when(t.Expires))}
	}}
}
