package op

import (
	"cmp"
	"context"
	"maps"
	"net"
	"net/http"
	"net/url"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"reeve/internal/guard/access"
	"reeve/internal/guard/egress"
	"reeve/internal/guard/preview"
	"reeve/internal/guard/secret"
	"reeve/internal/platform/config"
	"reeve/internal/platform/fspath"
	"reeve/internal/platform/git"
	"reeve/internal/platform/hint"
	"reeve/internal/platform/model/connect"
	"reeve/internal/platform/store"
	"reeve/internal/work/upkeep"
)

const tenantsDir = upkeep.TenantsDir

// tenancy is a node's place among the tenants. The server's own node is their host, and each
// other is a guest: it has its own rows and home, and is confined as confine.go says.
type tenancy struct {
	// host and terms are set for a guest.
	host  *Node
	terms atomic.Pointer[access.Tenant]

	guestsMu sync.Mutex
	guests   map[string]*Node
}

func (n *Node) isGuest() bool { return n.host != nil }

func (n *Node) hostOrSelf() *Node { return cmp.Or(n.host, n) }

// TenantName is that of a tenant's node, and "" for the server's own.
func (n *Node) TenantName() string {
	if !n.isGuest() {
		return ""
	}
	return n.terms.Load().Name
}

// Suspended reports a tenant that is shut out.
func (n *Node) Suspended() bool { return n.isGuest() && n.terms.Load().Suspended }

func (n *Node) tenantDirectory() *store.Store { return n.Store.ForTenant(store.Directory) }

// Tenant returns a tenant's node, which it makes the first time. With no name, that is this one.
func (n *Node) Tenant(ctx context.Context, name string) (*Node, error) {
	if name == "" || name == store.LocalTenant {
		return n, nil
	}
	t, err := access.FindTenant(n.tenantDirectory().Read(ctx), name)
	if err != nil {
		return nil, err
	}
	return n.guest(t)
}

// guest returns the node of a tenant, on these terms from now on.
func (n *Node) guest(t access.Tenant) (*Node, error) {
	n.guestsMu.Lock()
	defer n.guestsMu.Unlock()
	if g := n.guests[t.Name]; g != nil {
		g.terms.Store(&t)
		return g, nil
	}
	top := filepath.Join(fspath.Real(n.Home.Data), tenantsDir, t.Name)
	g := &Node{
		Home: config.Home{Config: top, Data: top}, Store: n.Store.ForTenant(t.Name), Log: n.Log.With("tenant", t.Name), URL: n.URL, Role: n.Role,
		Environ: guestEnviron(n.Environ, filepath.Join(top, "user")),
	}
	if err := g.Home.Make(); err != nil {
		return nil, err
	}
	g.host, g.Getenv = n, g.guestGetenv
	g.terms.Store(&t)
	g.cacheSettings(func(err error) {
		g.Log.Error("the settings have a mistake, so the last good ones stay", "error", err, "hint", hint.Of(err))
	})
	for _, furnish := range n.Furnish {
		furnish(g)
	}
	if n.guests == nil {
		n.guests = map[string]*Node{}
	}
	n.guests[t.Name] = g
	return g, nil
}

// KeepSettings has the last good settings stand in for bad ones. A tenant's stay under the server's.
func (n *Node) KeepSettings(onProblem func(error)) {
	if n.cacheSettings(onProblem); n.isGuest() {
		n.host.cacheSettings(onProblem)
	}
}

func (n *Node) cacheSettings(onProblem func(error)) {
	own := config.NewCache(n.Home, n.Getenv, onProblem)
	if n.Settings = own.Load; n.isGuest() {
		n.Settings = func(root string, trusts func(config.Offer) bool) (config.Settings, error) {
			return n.guestSettings(own, root, trusts)
		}
	}
}

// allGuests returns the node of every tenant, also of one that is suspended.
func (n *Node) allGuests(ctx context.Context) (guests []*Node, err error) {
	tenants, err := access.Tenants(n.tenantDirectory().Read(ctx))
	for i := 0; i < len(tenants) && err == nil; i++ {
		var g *Node
		g, err = n.guest(tenants[i])
		guests = append(guests, g)
	}
	if err != nil {
		return nil, err
	}
	return guests, nil
}

// nodes lists this one and the guests that it has made.
func (n *Node) nodes() []*Node {
	n.guestsMu.Lock()
	defer n.guestsMu.Unlock()
	return slices.AppendSeq([]*Node{n}, maps.Values(n.guests))
}

// guestEnviron keeps only what any program needs, since a tenant can read all that its node can.
func guestEnviron(environ []string, home string) []string {
	kept := slices.DeleteFunc(slices.Clone(environ), func(entry string) bool {
		name, value, _ := strings.Cut(entry, "=")
		if slices.Contains([]string{"HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY"}, strings.ToUpper(name)) {
			return strings.Contains(value, "@")
		}
		return !slices.Contains(strings.Fields("PATH LANG LC_ALL LC_CTYPE TZ SSL_CERT_FILE SSL_CERT_DIR REEVE_MANAGED_CONFIG"), name)
	})
	return append(kept, "HOME="+home)
}

func (n *Node) guestGetenv(name string) string {
	t := n.terms.Load()
	switch name {
	case "REEVE_KEYCHAIN":
		return "off"
	case connect.LocalServers:
		return "none"
	case connect.NoScripts:
		return "yes"
	case egress.FenceVariable:
		// An empty one would be no fence.
		return strings.Join(append([]string{"-"}, t.Hosts...), ",")
	}
	if slices.Contains(t.Env, name) {
		return n.host.Getenv(name)
	}
	for _, entry := range n.Environ {
		if value, ok := strings.CutPrefix(entry, name+"="); ok {
			return value
		}
	}
	return ""
}

// vaultGetenv also has the key that seals every tenant's secrets, which no tenant may read.
func (n *Node) vaultGetenv(name string) string {
	if name == secret.KeyVariable {
		return n.hostOrSelf().Getenv(name)
	}
	return n.Getenv(name)
}

// environ is Environ, with what the operator has given a tenant.
func (n *Node) environ() []string {
	all := slices.Clone(n.Environ)
	if n.isGuest() {
		for _, name := range n.terms.Load().Env {
			if value := n.host.Getenv(name); value != "" {
				all = append(all, name+"="+value)
			}
		}
	}
	return all
}

// ceiling returns the server's settings, as they bound this guest.
func (n *Node) ceiling() (config.Settings, error) {
	server, err := n.host.userSettings()
	if err != nil {
		n.Log.Error("the server's settings have a mistake", "error", err)
		return server, hint.With(hint.Unavailable.Refusef("the server's own settings have a mistake"), "The operator can find it with: reeve settings show")
	}
	terms := n.terms.Load()
	if most := terms.DayBudget; most > 0 {
		server.Budgets.Day = min(most, cmp.Or(server.Budgets.Day, most))
	}
	// A tenant can read its settings, so they say nothing of how an executor is reached.
	lent := map[string]config.Executor{}
	for _, name := range terms.Executors {
		if x, unknown := server.ExecutorNamed(name); unknown == nil {
			lent[name] = config.Executor{Kind: x.Kind, Image: x.Image}
		}
	}
	server.Executors = lent
	return server, nil
}

func (n *Node) guestSettings(own *config.Cache, root string, trusts func(config.Offer) bool) (config.Settings, error) {
	server, err := n.ceiling()
	if err == nil && root != "" {
		if err = n.mayWorkIn(root); err == nil {
			err = config.CheckLinks(root)
		}
	}
	if err != nil {
		return config.Settings{}, err
	}
	s, err := own.Load(root, trusts)
	if err != nil {
		return s, err
	}
	s, _ = s.Under(server) // An edit is refused for these, and `settings show` lists them.
	providers := map[string]config.Provider{}
	maps.Copy(providers, s.Providers)
	for _, name := range n.terms.Load().Providers {
		lent := server.Providers[name]
		lent.Lender, lent.Metered = n.host.Key, server.Budgets != config.Budgets{}
		if providers[name] = lent; s.Model == "" && provider(server.Model) == name {
			s.Model = server.Model
		}
	}
	s.Providers = providers
	return s, nil
}

// Key reads a variable, or else a stored secret. It is for the server's own use, and no operation returns it.
func (n *Node) Key(name string) string {
	stored, _ := n.vault().All(context.Background()) // Whoever needs it says that it is missing.
	return cmp.Or(n.Getenv(name), stored[name])
}

// overreach lists where settings, as they are written, ask for more than this node may have.
func (n *Node) overreach(s config.Settings) []error {
	if !n.isGuest() {
		return nil
	}
	server, err := n.ceiling()
	if err != nil {
		return []error{err}
	}
	_, refused := s.Under(server)
	for _, name := range n.terms.Load().Providers {
		if _, own := s.Providers[name]; own {
			refused = append(refused, hint.With(hint.Forbidden.Refusef("a tenant can't change %s, which the server lends it", name), "Give your own provider another name."))
		}
	}
	return refused
}

// Context returns one in which all that Reeve asks of other servers keeps to this node's
// bounds. Operations and workers see to that themselves.
func (n *Node) Context(ctx context.Context) context.Context {
	if !n.isGuest() {
		return ctx
	}
	return git.For(egress.Fenced(ctx, n.fence), n.gitLogin)
}

// fence is that of Reeve's own requests, which also reach the providers that are lent.
func (n *Node) fence() egress.Fence {
	fence, providers := egress.FenceOf(n.Getenv), n.host.usableSettings().Providers
	for _, name := range n.terms.Load().Providers {
		if u, err := connect.BaseURL(name, providers, n.host.Key); err == nil {
			if host, port, err := egress.Destination(u); err == nil {
				fence = append(fence, net.JoinHostPort(host, strconv.Itoa(port)))
			}
		}
	}
	return fence
}

func (n *Node) gitLogin(ctx context.Context, address string) (git.Server, error) {
	u, err := url.Parse(address)
	if err == nil {
		err = egress.FenceOf(n.Getenv).Check(ctx, u)
	}
	if err != nil {
		return git.Server{}, err
	}
	services, _, err := n.reach(ctx)
	return services.GitLogin(ctx, address), err
}

// Previews returns a handler that answers for every tenant's previews, and leaves other hosts to next.
func (n *Node) Previews(next http.Handler) http.Handler {
	return preview.Before(next, func() (hosts []*preview.Host) {
		for _, each := range n.nodes() {
			hosts = append(hosts, &each.Console.Previews)
		}
		return hosts
	})
}

// WebhookPath is where deliveries to one of this node's things go.
func (n *Node) WebhookPath(kind, name string) string {
	if n.isGuest() {
		kind = tenantsDir + "/" + n.TenantName() + "/" + kind
	}
	return "/webhooks/" + kind + "/" + name
}
