package forge

import (
	"net/url"
	"strings"
	"testing"
)

var (
	enterprise = Service{Kind: GitHub, URL: "https://Git.example.com:443/"}
	prefixed   = Service{Kind: GitLab, URL: "http://example.com:8080/lab"}
	codeberg   = Service{Kind: Gitea, URL: "https://codeberg.org"}
	atlassian  = Service{Kind: Jira, URL: "https://acme.atlassian.net"}
)

type address struct {
	service   Service
	url, want string
}

var pasted = []address{
	{Service{Kind: GitHub}, "https://github.com/o/r/issues/12", "o/r #12"},
	{Service{Kind: GitHub}, " HTTPS://WWW.GitHub.com/O/r.js/pull/12/files?w=1#diff-1\r\n", "O/r.js !12"},
	{Service{Kind: GitHub}, "https://github.com/o/r/issues/new", ""},
	{Service{Kind: GitHub}, "https://github.com/o/r", ""},
	{Service{Kind: GitHub}, "https://github.com/o/../issues/1", ""},
	{Service{Kind: GitHub}, "https://github.com.example.com/o/r/issues/12", ""},
	{Service{Kind: GitHub}, "https://github.com@example.com/o/r/issues/12", ""},
	{enterprise, "https://git.example.com/o/r/issues/1#issuecomment-2", "o/r #1"},
	{enterprise, "https://github.com/o/r/issues/1", ""},
	{Service{Kind: GitLab}, "https://gitlab.com/a/b/c/-/merge_requests/3/diffs", "a/b/c !3"},
	{Service{Kind: GitLab}, "https://gitlab.com/a/issues/-/work_items/3", "a/issues #3"},
	{Service{Kind: GitLab}, "https://gitlab.com/groups/a/b/-/work_items/3", ""},
	{prefixed, "http://example.com:8080/lab/a/b/-/issues/3/", "a/b #3"},
	{prefixed, "http://example.com:8080/label/a/b/-/issues/3", ""},
	{prefixed, "http://example.com/lab/a/b/-/issues/3", ""},
	{codeberg, "https://codeberg.org/o/r/pulls/4/files", "o/r !4"},
	{atlassian, "https://acme.atlassian.net/browse/app-12?focusedCommentId=1", "APP #APP-12"},
	{atlassian, "https://acme.atlassian.net/jira/software/projects/APP/boards/1?selectedIssue=APP-7", "APP #APP-7"},
	{atlassian, "https://acme.atlassian.net/jira/software/c/projects/APP/issues/APP-7", "APP #APP-7"},
	{atlassian, "https://acme.atlassian.net/browse/APP", ""},
	{Service{Kind: Linear}, "https://linear.app/acme/issue/ENG-5/its-title", "ENG #ENG-5"},
	{Service{Kind: Sentry}, "https://acme.sentry.io/issues/456/events/latest/?project=7", "acme/- #456"},
	{Service{Kind: Sentry, URL: "https://de.sentry.io"}, "https://sentry.io/organizations/acme/issues/456/", "acme/- #456"},
	{Service{Kind: Sentry, URL: "https://errors.example.com"}, "https://acme.sentry.io/issues/456/", ""},
}

var remotes = []address{
	{Service{Kind: GitHub}, "https://github.com/o/r", "o/r"},
	{Service{Kind: GitHub}, "https://me:token@GitHub.com:443/O/R.GIT/\n", "O/R"},
	{Service{Kind: GitHub}, "git@github.com:o/r.git", "o/r"},
	{Service{Kind: GitHub}, "github.com:/o/r", "o/r"},
	{Service{Kind: GitHub}, "ssh://git@ssh.github.com:443/o/r.git", "o/r"},
	{Service{Kind: GitHub}, "git@example.com:github.com/o/r.git", ""},
	{Service{Kind: GitHub}, "https://github.com/o/r/tree/main", ""},
	{Service{Kind: GitHub}, "./github.com:o/r", ""},
	{Service{Kind: GitHub}, "file://github.com/o/r", ""},
	{prefixed, "http://example.com:8080/lab/a/b/c.git", "a/b/c"},
	{prefixed, "ssh://git@example.com:2222/a/b/c.git", "a/b/c"},
	{prefixed, "http://example.com:9090/lab/a/b.git", ""},
	{atlassian, "https://acme.atlassian.net/APP", ""},
}

func TestLocateReadsAPastedAddress(t *testing.T) {
	for _, c := range pasted {
		var got string
		if project, ref, ok := Locate(c.service, c.url); ok {
			got = project + map[bool]string{false: " #", true: " !"}[ref.Pull] + ref.Key
		}
		if got != c.want {
			t.Errorf("%q names %q, want %q", c.url, got, c.want)
		}
	}
}

func TestRepositoryAtReadsARemote(t *testing.T) {
	for _, c := range remotes {
		if got, ok := RepositoryAt(c.service, c.url); got != c.want || ok != (got != "") {
			t.Errorf("%q names %q, %t; want %q", c.url, got, ok, c.want)
		}
	}
}

// staysAPath fails if a name, once it is in an address, could lead anywhere but to itself.
func staysAPath(t *testing.T, name string) {
	root, _ := url.Parse("https://example.com/")
	if u, err := root.Parse("/api/" + name); err != nil || u.Path != "/api/"+name || u.Host != root.Host {
		t.Errorf("%q leads to %v, %v", name, u, err)
	}
}

func FuzzLocate(f *testing.F) {
	for i, c := range pasted {
		f.Add(uint8(i), c.url)
	}
	f.Fuzz(func(t *testing.T, i uint8, raw string) {
		s := pasted[int(i)%len(pasted)].service
		if project, ref, ok := Locate(s, raw); ok {
			staysAPath(t, project+"/"+ref.Key)
			s.Token = "token"
			if _, err := new(Client).Tracker(s, project); err != nil {
				t.Error(err)
			}
		}
	})
}

func FuzzRepositoryAt(f *testing.F) {
	for i, c := range remotes {
		f.Add(uint8(i), c.url)
	}
	f.Fuzz(func(t *testing.T, i uint8, raw string) {
		s := remotes[int(i)%len(remotes)].service
		if name, ok := RepositoryAt(s, raw); ok {
			staysAPath(t, name)
			web, _ := s.Address()
			if again, _ := RepositoryAt(s, web.String()+"/"+name+".git"); again != name {
				t.Errorf("%q comes back as %q", name, again)
			}
		}
	})
}

var links = map[string]string{
	`<a?page=1>; rel="prev", <a?labels=x,y&page=3>; rel="next"`: "a?labels=x,y&page=3",
	`<a>;REL=Next`: "a",
	`<a>; title="x, <b>; rel=\"next\"", <c>; rel="last next"`:                    "c",
	`<a>; rel="previous"; results="true", <b>; rel="next"; results="false"`:      "",
	`<a>; rel="previous"; results="false", <b>; rel="next"; results="true"; c=1`: "b",
	`<a>; rel="nextish", <b; rel="next"`:                                         "",
}

func TestTheNextLinkIsFound(t *testing.T) {
	for header, want := range links {
		if got := nextLink([]string{header}); got != want {
			t.Errorf("%s gives %q, want %q", header, got, want)
		}
	}
}

func FuzzNextLink(f *testing.F) {
	for header := range links {
		f.Add(header)
	}
	f.Fuzz(func(t *testing.T, header string) {
		if got := nextLink([]string{header}); got != "" && !strings.Contains(header, "<"+got+">") {
			t.Errorf("%q is no link in %q", got, header)
		}
		if got := nextLink([]string{`<first>; rel="next"`, header}); got != "first" {
			t.Errorf("a later header made it %q", got)
		}
	})
}
