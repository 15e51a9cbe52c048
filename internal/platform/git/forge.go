package git

import (
	"context"
	"encoding/base64"
	"os"
	"regexp"
	"slices"
	"strings"

	"reeve/internal/platform/hint"
)

// A Remote is one that a source has.
type Remote struct{ Name, URL string }

// Remotes lists them by name, but with origin first.
func (s Source) Remotes() (all []Remote) {
	for key, url := range s.settings {
		if rest, ok := strings.CutPrefix(key, "remote."); ok && strings.HasSuffix(rest, ".url") {
			all = append(all, Remote{strings.TrimSuffix(rest, ".url"), url})
		}
	}
	rank := func(r Remote) string {
		if r.Name == "origin" {
			return ""
		}
		return r.Name
	}
	slices.SortFunc(all, func(a, b Remote) int { return strings.Compare(rank(a), rank(b)) })
	return all
}

// A Server is a repository over HTTP, with a login that is sent only to addresses under Site.
type Server struct {
	URL, Site      string
	User, Password string
}

// runner has the login in its environment, where no list of processes shows it.
func (at Server) runner(dir string) runner {
	return reaching(dir).with(parameters(os.Getenv("GIT_CONFIG_PARAMETERS"), at.header(), "http.followRedirects=false", "credential.helper="), "GIT_ASKPASS=true")
}

func (at Server) header() string {
	return "http." + at.Site + ".extraHeader=Authorization: Basic " + base64.StdEncoding.EncodeToString([]byte(at.User+":"+at.Password))
}

// parameters returns the variable that adds settings to those that it had.
func parameters(had string, settings ...string) string {
	for _, setting := range settings {
		had += " '" + strings.ReplaceAll(setting, "'", `'\''`) + "'"
	}
	return "GIT_CONFIG_PARAMETERS=" + strings.TrimSpace(had)
}

func (at Server) check(refs ...string) error {
	if !strings.HasPrefix(at.URL, "https://") && !strings.HasPrefix(at.URL, "http://") {
		return hint.Invalidf("the forge gives no HTTP address for the repository")
	}
	for _, ref := range refs {
		if ref == "" || strings.ContainsAny(ref, ":*^~? \n") {
			return hint.Invalidf("%.80q is no name of a branch", ref)
		}
	}
	return nil
}

// Fetch brings a server's ref to a remote-tracking branch, such as origin/main, and
// touches nothing else.
func (s Source) Fetch(ctx context.Context, from Server, ref, tracking string) error {
	if err := from.check(ref, tracking); err != nil {
		return err
	}
	return from.runner(s.root).reach(from.own(ctx), "fetch", "--quiet", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules",
		"--", from.URL, "+"+ref+":refs/remotes/"+tracking)
}

// Publish sends a commit to a server's branch. With replaces, the branch must be at that
// commit, or absent if that is "", and is then overwritten. Without, it only moves forward.
// A push that the server turns down is a hint.Conflict.
func (s Source) Publish(ctx context.Context, to Server, commit, branch string, replaces *string) error {
	if err := to.check(branch); err != nil {
		return err
	}
	if err := checkIDs(commit); err != nil {
		return err
	}
	args := []string{"push", "--quiet", "--no-follow-tags", "--recurse-submodules=no"}
	if replaces != nil {
		args = append(args, "--force-with-lease=refs/heads/"+branch+":"+*replaces)
	}
	err := to.runner(s.root).reach(to.own(ctx), append(args, "--", to.URL, commit+":refs/heads/"+branch)...)
	if saidNo(err) {
		return hint.Conflict.Mark(err)
	}
	return err
}

// Builds reports whether a commit has another in its history.
func (s Source) Builds(ctx context.Context, commit, on string) (bool, error) {
	if err := checkIDs(commit, on); err != nil {
		return false, err
	}
	err := s.git.run(ctx, "merge-base", "--is-ancestor", on, commit)
	if saidNo(err) {
		return false, nil
	}
	return err == nil, err
}

// Inert takes from words what a forge acts on in a commit's message: a keyword that closes an issue, and the order to skip CI.
func Inert(words string) string {
	closes := regexp.MustCompile(`(?i)\b((?:clos|resolv)(?:e[sd]?|ing)|fix(?:e[sd]|ing)?|(?:implement|reopen)(?:s|ed|ing)?)(:?\s+|:)((?:issues?\s+)?(?:[\w./-]*[#!]\d|https?://|(?-i:[A-Z][A-Z0-9_]+)-\d|GH-\d))`)
	skips := regexp.MustCompile(`(?i)\[((?:skip|no)[ _-](?:ci|actions)|(?:ci|actions)[ _-]skip)\]`)
	words = closes.ReplaceAllString(words, "$1 (see) $3")
	return regexp.MustCompile(`(?im)^skip-checks:`).ReplaceAllString(skips.ReplaceAllString(words, "($1)"), "(skip-checks)")
}
