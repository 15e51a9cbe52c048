package forge

import (
	"net/url"
	"slices"
	"strings"
)

const maxURL = 4096

// Locate returns what the address of an issue or a pull request at a service names. The
// address of a Sentry issue has no project's name, so there it returns "organization/-",
// which Tracker takes as all of that organization's.
func Locate(s Service, rawURL string) (project string, ref Ref, ok bool) {
	web, err := s.Address()
	if err != nil || len(rawURL) > maxURL {
		return "", Ref{}, false
	}
	u, err := url.Parse(strings.TrimSpace(rawURL))
	if err != nil || u.Scheme != "https" && u.Scheme != "http" {
		return "", Ref{}, false
	}
	host := hostOf(u)
	parts, within := below(u.Path, web.Path)
	// Sentry has a host for each organization and region.
	if s.Kind == Sentry && strings.HasSuffix("."+host, ".sentry.io") && strings.HasSuffix("."+web.Host, ".sentry.io") {
		organization := strings.TrimSuffix(host, ".sentry.io")
		if host = web.Host; parts[0] != "organizations" {
			parts = append([]string{"organizations", organization}, parts...)
		}
	}
	if host != web.Host || !within {
		return "", Ref{}, false
	}
	project, ref = s.Kind.locate(parts, u.Query())
	if !s.Kind.isProject(project) || !s.Kind.isKey(ref.Key) {
		return "", Ref{}, false
	}
	return project, ref, true
}

// below splits what a path has after a prefix.
func below(path, prefix string) (parts []string, ok bool) {
	path, prefix = path+"/", prefix+"/"
	if len(path) < len(prefix) || !strings.EqualFold(path[:len(prefix)], prefix) {
		return []string{""}, false
	}
	return strings.Split(strings.Trim(path[len(prefix):], "/"), "/"), true
}

func (k Kind) locate(parts []string, query url.Values) (project string, ref Ref) {
	at := func(i int) string {
		if i < 0 || i >= len(parts) {
			return ""
		}
		return parts[i]
	}
	switch k {
	case GitHub, Gitea:
		if kind := at(2); kind == "issues" || kind == "pull" || kind == "pulls" {
			return at(0) + "/" + at(1), Ref{at(3), kind != "issues"}
		}
	case GitLab:
		// A group's work items are epics, which no repository has.
		i := slices.Index(parts, "-")
		if kind := at(i + 1); i > 0 && at(0) != "groups" && (kind == "issues" || kind == "work_items" || kind == "merge_requests") {
			return strings.Join(parts[:i], "/"), Ref{at(i + 2), kind == "merge_requests"}
		}
	case Jira:
		if key := query.Get("selectedIssue"); key != "" {
			return keyed(key)
		} else if at(0) == "browse" {
			return keyed(at(1))
		} else if i := slices.Index(parts, "issues"); i >= 0 {
			return keyed(at(i + 1))
		}
	case Linear:
		if at(1) == "issue" {
			return keyed(at(2))
		}
	case Sentry:
		if at(0) == "organizations" && at(2) == "issues" {
			return at(1) + "/" + anyProject, Ref{Key: at(3)}
		}
	}
	return "", Ref{}
}

// anyProject stands for all the projects of an organization at Sentry.
const anyProject = "-"

// keyed reads a key such as APP-12, which starts with its project's.
func keyed(key string) (project string, ref Ref) {
	key = strings.ToUpper(key)
	project, _, _ = strings.Cut(key, "-")
	return project, Ref{Key: key}
}

// isKey reports whether an issue of the kind could have a key, which is then safe in a path.
func (k Kind) isKey(key string) bool {
	if k != Jira && k != Linear {
		return isNumber(key)
	}
	project, n, _ := strings.Cut(key, "-")
	return k.isProject(project) && isNumber(n)
}

// RepositoryAt returns the repository that a git remote names, if it is at the service.
// Names keep their letter case, which no forge minds.
func RepositoryAt(s Service, remoteURL string) (repository string, ok bool) {
	web, err := s.Address()
	if err != nil || !s.Kind.IsForge() || len(remoteURL) > maxURL {
		return "", false
	}
	remote := strings.TrimSpace(remoteURL)
	if host, path, scp := strings.Cut(remote, ":"); scp && !strings.Contains(remote, "://") && !strings.Contains(host, "/") {
		remote = "ssh://" + host + "/" + strings.TrimPrefix(path, "/")
	}
	u, err := url.Parse(remote)
	if err != nil {
		return "", false
	}
	var parts []string
	switch u.Scheme {
	case "https", "http":
		parts, ok = below(u.Path, web.Path)
		ok = ok && hostOf(u) == web.Host
	case "ssh", "git", "git+ssh", "ssh+git":
		// These have a port of their own, and no prefix. The public forges take SSH on port 443 under other names.
		host, own := strings.ToLower(u.Hostname()), web.Hostname()
		parts, ok = below(u.Path, "")
		ok = ok && (host == own || host == "ssh."+own || host == "altssh."+own)
	}
	repository = strings.Join(parts, "/")
	if n := len(repository) - len(".git"); n > 0 && strings.EqualFold(repository[n:], ".git") {
		repository = repository[:n]
	}
	if !ok || !s.Kind.isProject(repository) {
		return "", false
	}
	return repository, true
}
