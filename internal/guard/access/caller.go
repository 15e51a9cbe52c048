// Package access knows who is calling, what they may do, and what they did. A
// caller who is not named may do nothing.
package access

import (
	"context"
	"slices"

	"reeve/internal/platform/hint"
	"reeve/internal/platform/store"
)

// A Scope is a right to one kind of operation. Only Admin includes another.
type Scope string

// The scopes.
const (
	Read    Scope = "read"
	Run     Scope = "run"
	Approve Scope = "approve"
	Admin   Scope = "admin"
	// Any is what every known caller has.
	Any Scope = "any"
)

// A Caller is whoever an operation is carried out for.
type Caller struct {
	// Name is what the audit log and answered asks show.
	Name   string  `json:"name"`
	Scopes []Scope `json:"scopes"`
	// Within holds the marks of the sessions whose agent is, or may be, behind the
	// call. See sandbox.Owners.
	Within []string `json:"-"`
	// Agent is set if the caller is an agent that Reeve runs. It has a list of rights of its own.
	Agent *Agent `json:"-"`
	// Token is the id of the named token whose rights these are, if any.
	Token string `json:"token_id,omitempty"`
	// Tenant is whose rows and files the caller works on. The server's own have none.
	Tenant string `json:"tenant,omitempty"`
	// Person is the address of the member whose rights these are, if any, and Role is theirs.
	Person string `json:"person,omitempty"`
	Role   Role   `json:"role,omitempty"`
	// Cookie is the hash of the cookie that a browser came with.
	Cookie string `json:"-"`
	// Server is the URL at which the caller reached Reeve, unless that was on the home.
	Server string `json:"-"`
}

// An Agent is that of one session, which may work for a task.
type Agent struct{ Session, Task, Workspace string }

// Owner is a person who works on the home directly, and so can do anything.
func Owner(name string) Caller { return Caller{Name: name, Scopes: []Scope{Admin}} }

// Need returns an error unless the caller has a scope.
func (c Caller) Need(scope Scope) error {
	switch {
	case c.Name == "":
		return hint.Unauthenticated.Refusef("the caller is unknown")
	case scope == Any, slices.Contains(c.Scopes, scope), slices.Contains(c.Scopes, Admin):
		return nil
	case c.Role != "" && (Caller{Name: c.Name, Scopes: c.Role.Scopes()}).Need(scope) != nil:
		return hint.With(hint.Forbidden.Refusef("%s lacks the %s scope", c.Name, scope), "Ask an admin for a higher role than %s.", c.Role)
	}
	return hint.With(hint.Forbidden.Refusef("%s lacks the %s scope", c.Name, scope),
		"Make a token that has it: reeve token create NAME --scope %s", scope)
}

// Narrowed returns the caller with only those of its rights that the scopes give.
func (c Caller) Narrowed(scopes []string) Caller {
	if slices.Contains(scopes, string(Admin)) {
		return c
	}
	var kept []Scope
	for _, scope := range []Scope{Read, Run, Approve} {
		if slices.Contains(scopes, string(scope)) && c.Need(scope) == nil {
			kept = append(kept, scope)
		}
	}
	c.Scopes = kept
	return c
}

// Itself returns a context whose events are Reeve's own doing. Its caller keeps their rights.
func Itself(ctx context.Context) context.Context { return store.As(ctx, "Reeve") }

type callerKey struct{}

// With returns a context in which operations are carried out for c.
func With(ctx context.Context, c Caller) context.Context {
	return context.WithValue(store.As(ctx, c.Name), callerKey{}, c)
}

// From returns the caller of a context.
func From(ctx context.Context) Caller {
	c, _ := ctx.Value(callerKey{}).(Caller)
	return c
}
