package ask

import (
	"time"

	"reeve/internal/guard/rules"
	"reeve/internal/platform/store"
)

// A Scope says for how long a yes is remembered. The zero Scope is "once".
type Scope string

// The scopes. Each is also the layer of the rules that it grants.
const (
	ForSession   Scope = "session"
	ForWorkspace Scope = "workspace"
)

// maxGrants bounds the grants that are read for one owner.
const maxGrants = 10_000

// Grants returns the rules that were remembered for a session and its workspace.
func Grants(r store.Reader, sessionID, workspace string) ([]rules.Rule, error) {
	scan := func(row store.Row) (rules.Rule, error) {
		var owner, text string
		if err := row.Scan(&owner, &text); err != nil {
			return rules.Rule{}, err
		}
		scope := ForWorkspace
		if owner == sessionID {
			scope = ForSession
		}
		return rules.Parse(text, rules.Allow, rules.Source{Layer: string(scope)})
	}
	return store.All(r, scan, `SELECT owner, rule FROM grants WHERE tenant = $1 AND owner IN ($2, $3) AND (expires = 0 OR expires > $4)
		ORDER BY owner, rule LIMIT $5 + 0`, sessionID, workspace, time.Now().UnixMicro(), maxGrants)
}

// Grant allows a session or a workspace what a rule covers, until a time. The zero
// time is for good.
func Grant(tx *store.Tx, owner, rule string, until time.Time) error {
	return tx.Exec(`INSERT INTO grants (tenant, owner, rule, expires) VALUES ($1, $2, $3, $4)
		ON CONFLICT (tenant, owner, rule) DO UPDATE SET expires = $4`, owner, rule, max(until.UnixMicro(), 0))
}

// Forget removes a grant of a session or workspace, and reports if it was there.
func Forget(tx *store.Tx, owner, rule string) (bool, error) {
	gone, err := store.All(tx.Reader, store.Column[string], `DELETE FROM grants WHERE tenant = $1 AND owner = $2 AND rule = $3 RETURNING rule`, owner, rule)
	return len(gone) > 0, err
}

func remember(tx *store.Tx, a Ask) error {
	owner := a.Session
	if a.Remember == ForWorkspace {
		owner = a.Workspace
	}
	for _, rule := range a.Grants {
		if err := Grant(tx, owner, rule, time.Time{}); err != nil {
			return err
		}
	}
	return nil
}
