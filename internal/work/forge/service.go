package forge

import (
	"net/url"
	"regexp"
	"strings"

	"reeve/internal/platform/hint"
	"reeve/internal/platform/text"
)

// A Kind is an API that services speak.
type Kind string

// The kinds. Forgejo is Gitea.
const (
	GitHub Kind = "github"
	GitLab Kind = "gitlab"
	Gitea  Kind = "gitea"
	Jira   Kind = "jira"
	Linear Kind = "linear"
	Sentry Kind = "sentry"
)

// IsForge reports whether it has repositories as well as issues.
func (k Kind) IsForge() bool { return k == GitHub || k == GitLab || k == Gitea }

// traits are what is known of a kind before anything is sent.
type traits struct {
	name string
	// public is the address of the service that its makers run for everyone.
	public string
	// project matches the name of one, and example shows it.
	project, example string
	// access says what a token must be allowed.
	access string
}

func (k Kind) traits() traits {
	const part = `[\w.+-]+`
	switch k {
	case GitHub:
		return traits{"GitHub", "https://github.com", part + "/" + part, "owner/name",
			"the repo scope, or write access to Contents, Issues, Pull requests and Commit statuses and read access to Actions"}
	case GitLab:
		return traits{"GitLab", "https://gitlab.com", part + "(/" + part + ")+", "group/name",
			"the api scope and the Developer role, or the Maintainer role to merge into a protected branch"}
	case Gitea:
		return traits{"Gitea", "https://gitea.com", part + "/" + part, "owner/name",
			"the write:repository, write:issue, read:user and read:organization scopes, and in an organization an account among its owners"}
	case Jira:
		return traits{"Jira", "", `[A-Za-z]\w*`, "APP",
			"the Browse Projects, Create Issues and Add Comments permissions, and at Jira Cloud its owner's email as the user"}
	case Linear:
		return traits{"Linear", "https://linear.app", `[A-Za-z0-9]+`, "ENG", "the Read, Create issues and Create comments permissions"}
	case Sentry:
		return traits{"Sentry", "https://sentry.io", part + "/" + part, "organization/project",
			"the event:read, event:write and project:read scopes"}
	}
	return traits{}
}

const maxName = 255

// isProject reports whether a name is one that the kind could have, and so is safe in a path.
func (k Kind) isProject(name string) bool {
	if len(name) > maxName || hasDots(name) {
		return false
	}
	ok, _ := regexp.MatchString("^"+k.traits().project+"$", name)
	return ok && name != ""
}

// hasDots reports whether a server would take part of a path as a move within its tree.
func hasDots(path string) bool {
	path = "/" + path + "/"
	return strings.Contains(path, "/./") || strings.Contains(path, "/../") || strings.Contains(path, "//")
}

// A Service is an account at a forge or a tracker.
type Service struct {
	Kind Kind
	// URL is its address in a browser, which may have a path. Empty means the public service.
	URL   string
	Token string
	// User is the email of the token's owner at Jira Cloud. Jira Data Center has none.
	User string
}

// Address returns the service's web address, with no slash at its end.
func (s Service) Address() (*url.URL, error) {
	t := s.Kind.traits()
	if t.name == "" {
		return nil, hint.With(hint.Invalidf("%q is not a kind of forge or tracker", s.Kind),
			"The kinds are github, gitlab, gitea (also for Forgejo), jira, linear and sentry.")
	}
	raw := strings.TrimSpace(s.URL)
	if raw == "" {
		raw = t.public
	}
	u, err := url.Parse(strings.TrimRight(raw, "/"))
	// The address is not quoted, since it may have a password in it.
	if err != nil || u.Scheme != "https" && u.Scheme != "http" || u.Hostname() == "" || u.User != nil || u.RawQuery != "" || u.Fragment != "" {
		return nil, hint.With(hint.Invalidf("%s needs its web address", t.name),
			"Give the address of its home page, such as https://%s.example.com, with no password or query.", s.Kind)
	}
	u.Host = hostOf(u)
	return u, nil
}

// hostOf returns the host and port in the one spelling by which two are compared.
func hostOf(u *url.URL) string {
	host := strings.ToLower(u.Host)
	switch u.Scheme {
	case "https":
		host = strings.TrimSuffix(host, ":443")
	case "http":
		host = strings.TrimSuffix(host, ":80")
	}
	if host == "www.github.com" || host == "www.gitlab.com" {
		return host[len("www."):]
	}
	return host
}

// apiRoot returns where the API of the service at a web address is.
func (k Kind) apiRoot(web *url.URL) string {
	switch k {
	case GitHub:
		if web.Host == "github.com" || strings.HasSuffix(web.Host, ".ghe.com") {
			return "https://api." + web.Host
		}
		return web.String() + "/api/v3"
	case GitLab:
		return web.String() + "/api/v4"
	case Gitea:
		return web.String() + "/api/v1"
	case Jira:
		return web.String() + "/rest/api/2"
	case Linear:
		if web.Host == "linear.app" {
			return "https://api.linear.app"
		}
		return web.String()
	}
	return web.String() + "/api/0"
}

// Tracker returns the issues of a project: owner/name at a forge, a project's key at
// Jira, a team's key at Linear, and organization/project at Sentry. It sends nothing.
func (c *Client) Tracker(s Service, project string) (Tracker, error) {
	a, err := c.open(s, project)
	if err != nil {
		return nil, err
	}
	switch s.Kind {
	case GitHub:
		return github{a}, nil
	case GitLab:
		return gitlab{a}, nil
	case Gitea:
		return gitea{github{a}}, nil
	case Jira:
		a.project = strings.ToUpper(a.project)
		return jira{a}, nil
	case Linear:
		a.project = strings.ToUpper(a.project)
		return linear{a}, nil
	}
	return sentry{a}, nil
}

// Forge returns a repository, which is named owner/name. It sends nothing.
func (c *Client) Forge(s Service, repository string) (Forge, error) {
	if t := s.Kind.traits(); t.name != "" && !s.Kind.IsForge() {
		return nil, hint.With(hint.Invalidf("%s has no repositories", t.name), "The forges are github, gitlab and gitea.")
	}
	t, err := c.Tracker(s, repository)
	if err != nil {
		return nil, err
	}
	return t.(Forge), nil
}

func (c *Client) open(s Service, project string) (*api, error) {
	web, err := s.Address()
	if err != nil {
		return nil, err
	}
	t := s.Kind.traits()
	project = strings.Trim(strings.TrimSpace(project), "/")
	if !s.Kind.isProject(project) {
		return nil, hint.With(hint.Invalidf("%q is not the name of a project at %s", text.Shorten(project, 80), t.name), "Write it as %s.", t.example)
	}
	s.Token, s.User = strings.TrimSpace(s.Token), strings.TrimSpace(s.User)
	if s.Token == "" || strings.ContainsFunc(s.Token, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return nil, hint.With(hint.Invalidf("%s needs a token, which is one word of ASCII", t.name), "Make one with %s.", t.access)
	}
	return &api{client: c, service: s, web: web.String(), root: s.Kind.apiRoot(web), project: project}, nil
}
