package cli

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"reeve/internal/guard/access"
	"reeve/internal/op"
	"reeve/internal/platform/text"
)

func (c *cli) peopleCommands() []*cobra.Command {
	return []*cobra.Command{
		view(c, op.CreateTenant(), func(t access.Tenant) {
			c.showTenant(t)
			c.err.linef("Invite its first admin: REEVE_TENANT=%s reeve member invite EMAIL --role admin", text.Line(t.Name))
		}),
		view(c, op.EditTenant(), c.showTenant),
		view(c, op.ShowTenant(), c.showTenant),
		list(c, op.ListTenants(), listing[access.Tenant]{
			columns: "NAME WEIGHT PROVIDERS STATE",
			cells: func(t access.Tenant) []string {
				return []string{t.Name, strconv.Itoa(t.Weight), strings.Join(t.Providers, ", "), either(t.Suspended, "suspended", "active")}
			},
			empty: "There are no tenants. Make one with: reeve tenant create NAME",
		}),
		list(c, op.ListUsers(), listing[access.User]{
			columns: "EMAIL SUBJECT SEEN",
			cells:   func(u access.User) []string { return []string{u.Email, u.Subject, when(u.Seen)} },
			empty:   "Nobody has signed in by OIDC.",
		}),
		view(c, op.RemoveUser(), func(u op.RemovedUser) {
			c.out.line(text.Line("Removed " + u.Email + " from " + cmp.Or(strings.Join(u.Tenants, ", "), "no tenant")))
		}),
		view(c, op.InviteMember(), func(i op.Invitation) {
			c.out.line(text.Line(i.URL))
			c.err.line(text.Line(fmt.Sprintf("Send this to %s (%s). It works once, within 7 days.", i.Email, i.Role)))
		}),
		list(c, op.ListMembers(), listing[access.Member]{
			columns: "EMAIL ROLE INVITED",
			cells:   func(m access.Member) []string { return []string{m.Email, string(m.Role), when(m.Created)} },
			empty:   "There are no members. Add one with: REEVE_TENANT=NAME reeve member invite EMAIL",
		}),
		view(c, op.EditMember(), func(m access.Member) { c.out.line(text.Line(m.Email + ": " + string(m.Role))) }),
		view(c, op.RemoveMember(), func(m access.Member) { c.out.line("Removed " + text.Line(m.Email)) }),
		view(c, op.CreateOwnToken(), c.showNewToken),
		list(c, op.ListOwnTokens(), tokenListing("You have no tokens. Make one with: reeve token personal create NAME")),
		view(c, op.RevokeOwnToken(), func(t access.Token) { c.out.line("Revoked " + text.Line(t.Name)) }),
	}
}

func (c *cli) showTenant(t access.Tenant) {
	c.out.line(text.Line(t.Name + either(t.Suspended, " (suspended)", "")))
	for _, term := range [][2]string{
		{"Weight", strconv.Itoa(t.Weight)}, {"Turns at once", either(t.MaxTurns > 0, strconv.Itoa(t.MaxTurns), "")},
		{"Day's budget", either(t.DayBudget > 0, fmt.Sprintf("$%.2f", t.DayBudget), "")}, {"Repositories", strings.Join(t.Repositories, ", ")},
		{"Providers", strings.Join(t.Providers, ", ")}, {"Executors", strings.Join(t.Executors, ", ")},
		{"Variables", strings.Join(t.Env, ", ")}, {"Private hosts", strings.Join(t.Hosts, ", ")},
	} {
		if term[1] != "" {
			c.out.linef("  %-14s %s", term[0], text.Line(term[1]))
		}
	}
}
