package access

import (
	"encoding/json"
	"errors"
	"strings"
	"time"

	"reeve/internal/platform/hint"
	"reeve/internal/platform/store"
)

// MaxTenants is how many a server takes, and maxTenantName the bytes in a name.
const MaxTenants, maxTenantName = 1000, 40

// A Tenant is a team that shares a server with others, and what the operator gives it.
type Tenant struct {
	Name         string    `json:"name"`
	Weight       int       `json:"weight" doc:"its share of the workers, against the others'"`
	MaxTurns     int       `json:"max_turns_at_once,omitempty" doc:"the most turns that one process runs for it"`
	DayBudget    float64   `json:"day_budget,omitempty" doc:"the most US dollars that it may spend in a day"`
	Repositories []string  `json:"repositories,omitempty" doc:"repositories on the server that it may work in"`
	Providers    []string  `json:"providers,omitempty" doc:"the server's providers that it may use, without seeing their keys"`
	Executors    []string  `json:"executors,omitempty" doc:"the server's executors that it may choose, but not change"`
	Env          []string  `json:"env,omitempty" doc:"variables of the server that it is given"`
	Hosts        []string  `json:"hosts,omitempty" doc:"local or private hosts that it may reach"`
	Suspended    bool      `json:"suspended,omitempty" doc:"whether it is shut out, with its work stopped"`
	Created      time.Time `json:"created"`
}

// ParseTenant reads a tenant's name, which is also that of its folder.
func ParseTenant(given string) (string, error) {
	name := strings.ToLower(strings.TrimSpace(given))
	odd := func(r rune) bool { return (r < 'a' || r > 'z') && (r < '0' || r > '9') && r != '-' }
	switch {
	case name == "" || len(name) > maxTenantName || name[0] == '-' || strings.ContainsFunc(name, odd):
		return "", hint.With(hint.Invalidf("%.60q is not the name of a tenant", given), "Give up to %d letters, digits and dashes.", maxTenantName)
	case name == store.LocalTenant:
		return "", hint.With(hint.Invalidf("the name %q is the server's own", name), "Name another tenant. See: reeve tenant list")
	}
	return name, nil
}

// FindTenant reads the directory.
func FindTenant(r store.Reader, given string) (Tenant, error) {
	name, err := ParseTenant(given)
	if err != nil {
		return Tenant{}, err
	}
	t, err := store.One(r, store.JSON[Tenant], `SELECT terms FROM tenants WHERE tenant = $1 AND name = $2`, name)
	if errors.Is(err, store.ErrNotFound) {
		err = hint.With(hint.Invalidf("tenant %q was %w", name, err), "See: reeve tenant list")
	}
	return t, err
}

// Tenants lists the directory's, by name.
func Tenants(r store.Reader) ([]Tenant, error) {
	return store.All(r, store.JSON[Tenant], `SELECT terms FROM tenants WHERE tenant = $1 ORDER BY name LIMIT $2 + 0`, MaxTenants)
}

// SaveTenant adds one to the directory, or replaces it.
func SaveTenant(tx *store.Tx, t Tenant) error {
	terms, err := json.Marshal(t)
	if err != nil {
		return err
	}
	return tx.Exec(`INSERT INTO tenants (tenant, name, terms) VALUES ($1, $2, $3)
		ON CONFLICT (tenant, name) DO UPDATE SET terms = $3`, t.Name, string(terms))
}
