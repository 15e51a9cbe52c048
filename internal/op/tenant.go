package op

import (
	"cmp"
	"context"
	"errors"
	"math"
	"net"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"reeve/internal/guard/access"
	"reeve/internal/guard/egress"
	"reeve/internal/platform/config"
	"reeve/internal/platform/fspath"
	"reeve/internal/platform/git"
	"reeve/internal/platform/hint"
	"reeve/internal/platform/model/connect"
	"reeve/internal/platform/store"
)

// The limits of a tenant's terms.
const maxWeight, maxGiven = 1000, 100

func peopleOps() []Operation {
	return []Operation{
		CreateTenant(), ListTenants(), ShowTenant(), EditTenant(), ListUsers(), RemoveUser(),
		InviteMember(), ListMembers(), EditMember(), RemoveMember(), CreateOwnToken(), ListOwnTokens(), RevokeOwnToken(),
	}
}

// TenantName names one tenant.
type TenantName struct {
	Name string `json:"name" arg:"NAME" doc:"the tenant's name: letters, digits and dashes"`
}

// TenantTerms are what the operator gives a tenant.
type TenantTerms struct {
	Weight     *int     `json:"weight,omitempty" value:"N" doc:"its share of the workers, against the others' (default 1)"`
	MaxTurns   *int     `json:"max_turns_at_once,omitempty" value:"N" doc:"the most turns that one process runs for it; 0 is no cap"`
	DayBudget  *float64 `json:"day_budget,omitempty" value:"USD" doc:"the most that it may spend in a day; 0 is the server's budget"`
	Repository []string `json:"repository,omitempty" value:"PATH" doc:"a repository on the server that it may work in; repeatable"`
	Provider   []string `json:"provider,omitempty" value:"NAME" doc:"a provider of the server's that it may use, without seeing its key; repeatable"`
	Executor   []string `json:"executor,omitempty" value:"NAME" doc:"an executor of the server's that it may choose, but not change; repeatable"`
	Env        []string `json:"env,omitempty" value:"NAME" doc:"a variable of the server's that it is given, and can read; repeatable"`
	Host       []string `json:"host,omitempty" value:"HOST" doc:"a local or private host, with a port or not, that it may reach; repeatable"`
	Dir        string   `json:"dir,omitempty" cli:"dir" doc:"the folder that a relative path starts from"`
}

// CreateTenantInput describes a tenant.
type CreateTenantInput struct {
	TenantName
	TenantTerms
}

// CreateTenant adds one, with no members.
func CreateTenant() Op[CreateTenantInput, access.Tenant] {
	create := func(n *Node, ctx context.Context, in CreateTenantInput) (access.Tenant, error) {
		return n.saveTenant(ctx, in.TenantTerms, func(tx *store.Tx) (t access.Tenant, err error) {
			name, errName := access.ParseTenant(in.Name)
			all, err := access.Tenants(tx.Reader)
			switch {
			case errName != nil || err != nil:
				return t, cmp.Or(errName, err)
			case slices.ContainsFunc(all, func(t access.Tenant) bool { return t.Name == name }):
				return t, hint.With(hint.Conflict.Refusef("there is a tenant named %q already", name), "Change it with: reeve tenant edit %s", name)
			case len(all) == access.MaxTenants:
				return t, hint.Conflict.Refusef("a server takes at most %d tenants", access.MaxTenants)
			}
			return access.Tenant{Name: name, Weight: 1, Created: tx.Now}, nil
		})
	}
	return define(create, Spec{
		Name: "tenant create", Summary: "Add a team that has its own work, settings, secrets and members",
		Route: "POST /v1/tenants", Scope: access.Admin, Status: http.StatusCreated,
	})
}

// EditTenantInput adds to a tenant's terms, or takes from them.
type EditTenantInput struct {
	TenantName
	TenantTerms
	Remove    []string `json:"remove,omitempty" value:"VALUE" doc:"a repository, provider, executor, variable or host to take back; repeatable"`
	Suspended *bool    `json:"suspended,omitempty" doc:"shut it out and stop its work; nothing is deleted"`
}

// EditTenant changes what it is given.
func EditTenant() Op[EditTenantInput, access.Tenant] {
	edit := func(n *Node, ctx context.Context, in EditTenantInput) (access.Tenant, error) {
		return n.saveTenant(ctx, in.TenantTerms, func(tx *store.Tx) (access.Tenant, error) {
			t, err := access.FindTenant(tx.Reader, in.Name)
			t.Suspended = *cmp.Or(in.Suspended, &t.Suspended)
			for i := 0; i < len(in.Remove) && err == nil; i++ {
				err = takeBack(&t, in.Remove[i])
			}
			return t, err
		})
	}
	return define(edit, Spec{
		Name: "tenant edit", Summary: "Change a tenant's share and what it may use, or suspend it", Route: "PATCH /v1/tenants/{name}", Scope: access.Admin,
	})
}

func takeBack(t *access.Tenant, value string) error {
	for _, list := range []*[]string{&t.Repositories, &t.Providers, &t.Executors, &t.Env, &t.Hosts} {
		if i := slices.Index(*list, strings.TrimSpace(value)); i >= 0 {
			*list = slices.Delete(*list, i, i+1)
			return nil
		}
	}
	return hint.With(hint.Invalidf("%s has not been given %.200q", t.Name, value), "Spell it as this does: reeve tenant show %s", t.Name)
}

// saveTenant lays terms over the tenant that find returns.
func (n *Node) saveTenant(ctx context.Context, in TenantTerms, find func(*store.Tx) (access.Tenant, error)) (t access.Tenant, err error) {
	if err := cmp.Or(notByAgent(ctx), n.tidyTerms(&in)); err != nil {
		return t, err
	}
	err = n.tenantDirectory().Write(ctx, func(tx *store.Tx) (err error) {
		if t, err = find(tx); err != nil {
			return err
		}
		t.Weight, t.MaxTurns, t.DayBudget = *cmp.Or(in.Weight, &t.Weight), *cmp.Or(in.MaxTurns, &t.MaxTurns), *cmp.Or(in.DayBudget, &t.DayBudget)
		t.Repositories, t.Providers = union(t.Repositories, in.Repository), union(t.Providers, in.Provider)
		t.Executors, t.Env, t.Hosts = union(t.Executors, in.Executor), union(t.Env, in.Env), union(t.Hosts, in.Host)
		if max(len(t.Repositories), len(t.Providers), len(t.Executors), len(t.Env), len(t.Hosts)) > maxGiven {
			return hint.Invalidf("a tenant takes at most %d each of repositories, providers, executors, variables and hosts", maxGiven)
		}
		made(ctx, t.Name)
		return access.SaveTenant(tx, t)
	})
	return t, err
}

// tidyTerms refuses those that make no sense, and settles the spelling of the rest.
func (n *Node) tidyTerms(in *TenantTerms) error {
	switch {
	case in.Weight != nil && (*in.Weight < 1 || *in.Weight > maxWeight):
		return hint.Invalidf("--weight must be from 1 to %d", maxWeight)
	case in.MaxTurns != nil && *in.MaxTurns < 0:
		return hint.Invalidf("--max-turns-at-once must be 0 or more")
	case in.DayBudget != nil && (!(*in.DayBudget >= 0) || math.IsInf(*in.DayBudget, 0)):
		return hint.Invalidf("--day-budget must be an amount of 0 or more")
	}
	var errs []error
	tidy := func(list *[]string, parse func(string) (string, error)) {
		*list = slices.Clone(*list)
		for i, given := range *list {
			var err error
			(*list)[i], err = parse(strings.TrimSpace(given))
			errs = append(errs, err)
		}
	}
	tidy(&in.Repository, func(given string) (string, error) { return n.repositoryToGive(in.Dir, given) })
	tidy(&in.Provider, n.providerToLend)
	tidy(&in.Executor, n.executorToLend)
	tidy(&in.Env, variableToGive)
	tidy(&in.Host, hostToOpen)
	return cmp.Or(errs...)
}

func (n *Node) repositoryToGive(dir, given string) (string, error) {
	path, err := folder(dir, given)
	if root, _ := git.Root(path); err == nil && root != path {
		err = hint.With(hint.Invalidf("%s is not the top of a git repository", path), "Give the folder that holds .git.")
	}
	for _, home := range []string{fspath.Real(n.Home.Config), fspath.Real(n.Home.Data)} {
		if err == nil && (fspath.Within(path, home) || fspath.Within(home, path)) {
			err = hint.With(hint.Invalidf("%s holds Reeve's home, or is in it", path), "Give a repository that is apart from it.")
		}
	}
	return path, err
}

func (n *Node) providerToLend(given string) (string, error) {
	name := strings.ToLower(given)
	settings, err := n.userSettings()
	if _, own := settings.Providers[name]; err == nil && !own && connect.KeyVariable(name, nil) == "" {
		err = hint.With(hint.Invalidf("the server has no provider %.60q", given), "Name anthropic, openai, google, or one under providers in its settings.")
	}
	return name, err
}

func (n *Node) executorToLend(given string) (string, error) {
	name, err := config.ParseExecutorName(given)
	if err != nil {
		return "", err
	} else if name == config.LocalExecutor {
		return "", hint.With(hint.Invalidf("every tenant has the executor %s", name), "Name one of those that this shows: reeve executor list")
	}
	_, err = n.lendable(name)
	return name, err
}

func variableToGive(name string) (string, error) {
	if !regexp.MustCompile(`^[A-Za-z_]\w{0,199}$`).MatchString(name) || name == "HOME" || strings.HasPrefix(name, "REEVE_") {
		return "", hint.With(hint.Invalidf("%.60q is not a variable that a tenant can be given", strings.Split(name, "=")[0]), "Give only a name, and neither HOME nor one of Reeve's own.")
	}
	return name, nil
}

func hostToOpen(given string) (string, error) {
	u := &url.URL{Scheme: "https", Host: given}
	host, _, err := egress.Destination(u)
	if err != nil || strings.ContainsAny(given, "/,@ ") {
		return "", hint.With(hint.Invalidf("%.80q is not a host", given), "Give one such as git.internal, 10.0.0.5:8080 or [::1]:8080.")
	} else if u.Port() != "" {
		host = net.JoinHostPort(host, u.Port())
	}
	return host, nil
}

// notByAgent keeps an agent from letting anybody in.
func notByAgent(ctx context.Context) error {
	if len(access.From(ctx).Within) > 0 {
		return hint.With(hint.Forbidden.Refusef("an agent's command can't change tenants or members"), "Run this in a terminal of your own.")
	}
	return nil
}

// ListTenants lists them by name.
func ListTenants() Op[Paging, Page[access.Tenant]] {
	list := func(n *Node, ctx context.Context, in Paging) (Page[access.Tenant], error) {
		all, err := access.Tenants(n.tenantDirectory().Read(ctx))
		if err != nil {
			return Page[access.Tenant]{}, err
		}
		return pageOf(in, all, func(t access.Tenant) string { return t.Name })
	}
	return define(list, Spec{Name: "tenant list", Summary: "List the tenants", Route: "GET /v1/tenants", Scope: access.Admin})
}

// ShowTenant describes one.
func ShowTenant() Op[TenantName, access.Tenant] {
	show := func(n *Node, ctx context.Context, in TenantName) (access.Tenant, error) {
		return access.FindTenant(n.tenantDirectory().Read(ctx), in.Name)
	}
	return define(show, Spec{Name: "tenant show", Summary: "Show a tenant's share, and what it may use", Route: "GET /v1/tenants/{name}", Scope: access.Admin})
}

// ListUsers lists the accounts that have signed in by OIDC.
func ListUsers() Op[Paging, Page[access.User]] {
	list := func(n *Node, ctx context.Context, in Paging) (Page[access.User], error) {
		fetch := func(after store.Place, limit int) ([]access.User, error) {
			return access.Users(n.tenantDirectory().Read(ctx), after.ID, limit)
		}
		return page(in, fetch, func(u access.User) store.Place { return store.Place{ID: u.Email} })
	}
	return define(list, Spec{Name: "user list", Summary: "List the accounts that have signed in by OIDC", Route: "GET /v1/users", Scope: access.Admin})
}

// A RemovedUser says which tenants a person was taken out of.
type RemovedUser struct {
	Email   string   `json:"email"`
	Tenants []string `json:"tenants"`
}

// RemoveUser takes a person out of every tenant.
func RemoveUser() Op[MemberEmail, RemovedUser] {
	return define((*Node).removeUser, Spec{
		Name: "user remove", Summary: "Take a person out of every tenant, and free their address", Route: "DELETE /v1/users/{email}", Scope: access.Admin,
	})
}

func (n *Node) removeUser(ctx context.Context, in MemberEmail) (gone RemovedUser, err error) {
	email, errEmail := access.ParseEmail(in.Email)
	tenants, err := access.Tenants(n.tenantDirectory().Read(ctx))
	if err := cmp.Or(notByAgent(ctx), errEmail, err); err != nil {
		return gone, err
	}
	gone = RemovedUser{email, []string{}}
	for _, t := range tenants {
		err := n.Store.ForTenant(t.Name).Write(ctx, func(tx *store.Tx) error {
			if _, err := access.FindMember(tx.Reader, email); err != nil {
				return err
			}
			return access.RemoveMember(tx, email)
		})
		if err == nil {
			gone.Tenants = append(gone.Tenants, t.Name)
		} else if !errors.Is(err, store.ErrNotFound) {
			return gone, err
		}
	}
	return gone, n.tenantDirectory().Write(ctx, func(tx *store.Tx) error { return access.ForgetUser(tx, email) })
}
