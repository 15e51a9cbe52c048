package ask

import (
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
	return store.All(r, scan, `SELECT owner, rule FROM grants WHERE tenant = $1 AND owner IN ($2, $3) ORDER BY owner, rule LIMIT $4`,
		sessionID, workspace, maxGrants)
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
		if err := tx.Exec(`INSERT INTO grants (tenant, owner, rule) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING`, owner, rule); err != nil {
			return err
		}
	}
	return nil
}
