// Package service connects the person's forges and trackers: it finds their tokens, tells
// which holds a repository and who may give orders there, and carries the outbox's letters
// to them. No token leaves this process but for its own service.
package service

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/bmatcuk/doublestar/v4"

	"reeve/internal/platform/config"
	"reeve/internal/platform/git"
	"reeve/internal/platform/hint"
	"reeve/internal/work/forge"
)

// loginLife is how long what gh or glab said is gone by. They renew their tokens when they are asked.
const loginLife = 30 * time.Second

// A Pool is what outlasts any one use of the services. Its zero value works.
type Pool struct {
	client forge.Client
	// fetching keeps fetches from each other's locks.
	fetching sync.Mutex

	mu     sync.Mutex
	logins map[string]login
}

type login struct {
	token string
	until time.Time
}

// A Directory is the services as the settings have them at one moment.
type Directory struct {
	*Pool
	Services map[string]config.Service
	// Getenv also finds stored secrets, and Learn has a token masked from then on.
	Getenv  func(string) string
	Environ []string
	Learn   func(...string)
}

// A Place is a repository or a project at a service.
type Place struct {
	Service string `json:"service"`
	Project string `json:"project"`
}

// A Link names an issue or a pull request.
type Link struct {
	Place
	forge.Ref
	URL string `json:"url,omitempty"`
}

func (l Link) String() string {
	if strings.Trim(l.Key, "0123456789") == "" {
		return l.Project + "#" + l.Key
	}
	return l.Key
}

// Settings returns those of a service.
func (d Directory) Settings(name string) (config.Service, error) {
	s, ok := d.Services[name]
	if !ok {
		return s, hint.With(hint.Invalidf("there is no forge or tracker %.60q", name), "Add it under forges or trackers in your settings.")
	}
	return s, nil
}

func addressOf(s config.Service) forge.Service {
	return forge.Service{Kind: forge.Kind(s.Kind), URL: s.BaseURL, User: s.User}
}

// names puts those first that the person has set up.
func (d Directory) names() []string {
	return slices.SortedFunc(maps.Keys(d.Services), func(a, b string) int {
		return cmp.Or(cmp.Compare(len(d.Services[b].TokenEnv), len(d.Services[a].TokenEnv)), strings.Compare(a, b))
	})
}

// Locate reads the address of an issue or a pull request.
func (d Directory) Locate(url string) (Link, bool) {
	for _, name := range d.names() {
		if project, ref, ok := forge.Locate(addressOf(d.Services[name]), url); ok {
			return Link{Place{name, project}, ref, url}, true
		}
	}
	return Link{}, false
}

// A Home is where a repository of the person's is kept at a forge.
type Home struct {
	Place
	// Root is its folder, and Remote its name there for the forge.
	Root   string `json:"root"`
	Remote string `json:"remote"`
}

// HomeOf finds a repository's forge by its remotes. If want is not zero, it must be that.
func (d Directory) HomeOf(ctx context.Context, root string, want Place) (Home, error) {
	source, err := git.OpenSource(ctx, root)
	if err != nil {
		return Home{}, err
	}
	for _, remote := range source.Remotes() {
		for _, name := range d.names() {
			project, ok := forge.RepositoryAt(addressOf(d.Services[name]), remote.URL)
			if ok && (want == Place{} || want.Service == name && strings.EqualFold(want.Project, project)) {
				return Home{Place{name, project}, root, remote.Name}, nil
			}
		}
	}
	if want.Project != "" {
		return Home{}, hint.With(hint.NotFound.Refusef("no remote of %s leads to %s", root, want.Project), "Do this in a clone of that repository.")
	}
	return Home{}, hint.With(hint.NotFound.Refusef("no remote of %s is at a forge that Reeve knows", root), "Add the remote, or name its host under forges in your settings.")
}

// Token returns a service's: from a variable, a stored secret, or the login of gh or glab.
func (d Directory) Token(ctx context.Context, name string) (token string, err error) {
	s, err := d.Settings(name)
	if err != nil {
		return "", err
	}
	variables := s.TokenVariables()
	for _, variable := range variables {
		token = cmp.Or(token, strings.TrimSpace(d.Getenv(variable)))
	}
	if token == "" && s.TokenEnv == "" {
		token, err = d.login(ctx, s)
	}
	if token != "" || err != nil {
		d.Learn(token)
		return token, err
	}
	advice := "Name a variable as its token_env in your settings, and store the token with `reeve secret set`"
	if len(variables) > 0 {
		advice = "Store one with `reeve secret set " + variables[0] + "`"
	}
	if program := map[string]string{"github": "gh", "gitlab": "glab"}[s.Kind]; program != "" && s.TokenEnv == "" {
		advice += ", or run `" + program + " auth login`"
	}
	return "", hint.With(hint.Invalidf("there is no token for %s", name), "%s.", advice)
}

func (d Directory) login(ctx context.Context, s config.Service) (string, error) {
	address, err := addressOf(s).Address()
	if err != nil {
		return "", err
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	key := s.Kind + " " + address.Host
	if l := d.logins[key]; l.token != "" && time.Now().Before(l.until) {
		return l.token, nil
	}
	token, err := forge.Login(ctx, forge.Kind(s.Kind), address.Host, d.Environ)
	if d.logins == nil {
		d.logins = map[string]login{}
	}
	d.logins[key] = login{token, time.Now().Add(loginLife)}
	return token, err
}

// A Connection reaches one Place.
type Connection struct {
	Place
	forge.Tracker
	// Forge is nil at a tracker.
	Forge    forge.Forge
	Settings config.Service

	pool    *Pool
	address forge.Service
	allowed map[string]bool
}

// Open returns a connection, for one goroutine. It sends nothing.
func (d Directory) Open(ctx context.Context, p Place) (c *Connection, err error) {
	c = &Connection{Place: p, Settings: d.Services[p.Service], pool: d.Pool, allowed: map[string]bool{}}
	c.address = addressOf(c.Settings)
	if c.address.Token, err = d.Token(ctx, p.Service); err != nil {
		return nil, err
	}
	if c.address.Kind.IsForge() {
		c.Forge, err = d.client.Forge(c.address, p.Project)
		c.Tracker = c.Forge
	} else {
		c.Tracker, err = d.client.Tracker(c.address, p.Project)
	}
	if err != nil {
		return nil, hint.Invalid(fmt.Errorf("%s: %w", p.Service, err))
	}
	return c, nil
}

// Allows reports whether a user's word may start or steer work.
func (c *Connection) Allows(ctx context.Context, user string) (allowed bool, err error) {
	switch allowed, known := c.allowed[user]; {
	case known:
		return allowed, nil
	case len(c.Settings.Allow) > 0:
		return slices.ContainsFunc(c.Settings.Allow, func(name string) bool { return strings.EqualFold(strings.TrimPrefix(name, "@"), user) }), nil
	case c.Forge == nil:
		// Only its members can write in a tracker.
		return true, nil
	case user == "":
		return false, nil
	}
	if allowed, err = c.Forge.MayWrite(ctx, user); err == nil {
		c.allowed[user] = allowed
	}
	return allowed, err
}

// Merges reports whether the settings have this repository's pull requests merged.
func (c *Connection) Merges() bool {
	return slices.ContainsFunc(c.Settings.Merge, func(glob string) bool {
		return doublestar.MatchUnvalidated(strings.ToLower(glob), strings.ToLower(c.Project))
	})
}

// Pause is how long to wait until the next look, after one that ended with err.
func (d Directory) Pause(name string, err error) time.Duration {
	pause := cmp.Or(d.Services[name].Poll, time.Minute)
	if answer, ok := errors.AsType[*forge.Error](err); ok {
		return max(pause, answer.Wait)
	}
	return pause
}

// Fetch brings a ref of the forge's to a remote-tracking branch of the repository at root.
func (c *Connection) Fetch(ctx context.Context, root, ref, tracking string) error {
	source, server, err := c.git(ctx, root)
	if err != nil {
		return err
	}
	c.pool.fetching.Lock()
	defer c.pool.fetching.Unlock()
	return source.Fetch(ctx, server, ref, tracking)
}

func (c *Connection) git(ctx context.Context, root string) (source git.Source, server git.Server, err error) {
	if server, err = c.gitServer(ctx); err == nil {
		source, err = git.OpenSource(ctx, root)
	}
	return source, server, err
}

func (c *Connection) gitServer(ctx context.Context) (git.Server, error) {
	site, errSite := c.address.Address()
	repository, err := c.Forge.Repository(ctx)
	if err = cmp.Or(errSite, err); err != nil {
		return git.Server{}, err
	}
	return git.Server{URL: repository.CloneURL, Site: site.String(), User: repository.GitUser, Password: c.address.Token}, nil
}

// GitLogin returns the login for a repository at a forge that there is a token for, or else none.
func (d Directory) GitLogin(ctx context.Context, url string) (login git.Server) {
	for _, name := range d.names() {
		if project, ok := forge.RepositoryAt(addressOf(d.Services[name]), url); ok {
			if c, err := d.Open(ctx, Place{name, project}); err == nil && c.Forge != nil {
				login, _ = c.gitServer(ctx) // The repository may be public.
			}
			break
		}
	}
	return login
}
