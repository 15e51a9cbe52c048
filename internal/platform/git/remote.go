package git

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"
	"unicode"

	"reeve/internal/platform/hint"
)

// remoteTime bounds one clone, fetch or push.
const remoteTime = 30 * time.Minute

// IsURL reports whether git would read s as a URL, and not as a path.
func IsURL(s string) bool {
	before, _, found := strings.Cut(s, ":")
	return found && !strings.Contains(before, "/")
}

// CheckURL refuses a URL that could run a program or give away a secret, and
// returns the name of the repository. Its errors don't repeat the URL.
func CheckURL(raw string) (name string, err error) {
	refuse := func(why, advice string) (string, error) {
		return "", hint.With(hint.Invalidf("the repository's URL %s", why), "%s", advice)
	}
	const forms = "Give it as https://host/name, ssh://host/name, git@host:name or file:///folder."
	host, location, _ := strings.Cut(raw, ":")
	if !IsURL(raw) || strings.HasPrefix(location, ":") || strings.ContainsFunc(raw, unicode.IsControl) {
		return refuse("is of a kind that Reeve does not take", forms)
	}
	secret := strings.Contains(strings.Split(location, "/")[0], "@")
	if strings.HasPrefix(location, "//") {
		u, err := url.Parse(raw)
		if err != nil || !slices.Contains([]string{"https", "http", "ssh", "git", "file"}, u.Scheme) {
			return refuse("is of a kind that Reeve does not take", forms)
		}
		// Over HTTP, a token often stands where the user's name would.
		_, password := u.User.Password()
		secret = password || u.RawQuery != "" || u.User != nil && u.Scheme != "ssh"
		host, location = u.User.Username()+"@"+u.Host, u.Path
	}
	switch {
	case secret:
		return refuse("holds a login, which would be stored with the task", "Leave it out, and let git's credential helper or an SSH key sign in.")
	case host == "" || strings.HasPrefix(host, "-") || strings.Contains(host, "@-") || strings.HasPrefix(location, "-"):
		return refuse("would be read as an option", forms)
	}
	name = strings.TrimSuffix(path.Base(strings.TrimSuffix(strings.TrimRight(location, "/"), "/.git")), ".git")
	if !filepath.IsLocal(name) || name == "." {
		name = "repository"
	}
	return name, nil
}

// reaching returns git with the person's own ways of signing in, and no way to
// prompt for another.
func reaching(dir string) runner {
	env := environment(func(name string) bool {
		kept := func(prefix string) bool { return strings.HasPrefix(name, prefix) }
		return redirects(name) && !slices.ContainsFunc([]string{"GIT_SSH", "GIT_SSL_", "GIT_ASKPASS", "GIT_PROXY_", "GIT_HTTP_"}, kept)
	})
	return runner{dir, env}
}

func (r runner) reach(ctx context.Context, args ...string) error {
	r, err := r.estranged(ctx, args)
	if err != nil {
		return err
	}
	limited, cancel := context.WithTimeout(ctx, remoteTime)
	defer cancel()
	err = r.run(limited, args...)
	if err != nil && ctx.Err() == nil && limited.Err() != nil {
		return fmt.Errorf("git %s took more than %v", args[0], remoteTime)
	}
	return err
}

// Follow makes dir a clone of url, or fetches if it is one. It makes the local
// branch if need be, and a local branch with no work of its own follows the
// remote's. HEAD is left detached at the remote's default.
func Follow(ctx context.Context, url, dir, branch, mirrors string) error {
	turn, err := takeTurn(ctx, filepath.Join(filepath.Dir(dir), "."+turnFile))
	if err != nil {
		return err
	}
	defer endTurn(turn)
	if gitDirOf(dir) == "" {
		err = cloneInto(ctx, url, dir)
	} else {
		err = reaching(dir).reach(ctx, "fetch", "--quiet", "--prune", "--no-recurse-submodules", "origin")
	}
	if errors.Is(err, hint.Forbidden) {
		return err
	} else if err != nil {
		return hint.With(fmt.Errorf("fetch %s: %w", url, err), "See that `git ls-remote %s` works without asking for anything.", url)
	}
	source, err := OpenSource(ctx, dir)
	if err != nil {
		return err
	}
	mover, err := source.Mover(ctx, mirrors)
	if err != nil {
		return err
	}
	defer mover.Close()
	usual, err := source.remoteDefault(ctx)
	if err != nil {
		return err
	}
	if usual == "" && branch == "" {
		return hint.With(hint.Invalidf("%s has no default branch", url), "Push a first commit to it, or name a branch with --base.")
	}
	// The files are there for their settings. If someone has changed them, they stay.
	_ = mover.outlast(source.committing(), "", "checkout", "--quiet", "--detach", "refs/remotes/origin/"+cmp.Or(usual, branch), "--")
	return mover.follow(ctx, cmp.Or(branch, usual))
}

// remoteDefault returns the branch that origin's HEAD names, or else its only sensible one, or "".
func (s Source) remoteDefault(ctx context.Context) (string, error) {
	const origin = "refs/remotes/origin/"
	refs, err := s.refsUnder(ctx, path.Clean(origin))
	if err != nil {
		return "", err
	}
	if head, _ := s.git.output(ctx, "symbolic-ref", "--quiet", origin+"HEAD"); slices.Contains(refs, head) {
		return strings.TrimPrefix(head, origin), nil
	}
	for i, ref := range refs {
		refs[i] = strings.TrimPrefix(ref, origin)
	}
	return sensible(slices.DeleteFunc(refs, func(name string) bool { return name == "HEAD" })), nil
}

// cloneInto clones under another name, so that a folder at dir is always whole.
func cloneInto(ctx context.Context, url, dir string) error {
	draft := dir + ".partial"
	if err := os.RemoveAll(draft); err != nil {
		return err
	}
	err := reaching(filepath.Dir(dir)).reach(ctx, "clone", "--quiet", "--template=", "--origin=origin", "--", url, draft)
	if err != nil {
		return errors.Join(err, os.RemoveAll(draft))
	}
	return os.Rename(draft, dir)
}

// follow puts a branch where the remote's is, unless it has commits that the
// remote's never had.
func (m *Mover) follow(ctx context.Context, branch string) error {
	upstream, err := m.source.Fetched(ctx, "origin/"+branch)
	if err != nil || upstream == "" {
		return err
	}
	at, err := m.source.Tip(ctx, branch)
	if err != nil {
		return err
	}
	// The last to be followed is remembered, since the remote's history may be rewritten.
	followed := m.path("followed-" + url.PathEscape(branch))
	if at != "" && at != readText(followed) && m.source.git.run(ctx, "merge-base", "--is-ancestor", at, upstream) != nil {
		return ctx.Err()
	}
	if users, err := m.source.usersOf(ctx, branch); err != nil || len(users) > 0 {
		return err
	}
	if at != upstream {
		err := m.carryOut(ctx, move{Branch: branch, From: at, To: upstream}, m.source.committing(), swap(branch, at, upstream, "reeve: follow"))
		if err != nil {
			return err
		}
	}
	return replaceFile(followed, []byte(upstream), 0o600)
}

// Push sends a commit to a branch of one of the source's remotes, and never forces it.
func (s Source) Push(ctx context.Context, remote, commit, branch string) error {
	if s.settings["remote."+remote+".url"] == "" {
		return hint.With(hint.Invalidf("%s has no remote %q", s.root, remote), "Add it with: git remote add %s URL", remote)
	}
	if err := checkIDs(commit); err != nil {
		return err
	}
	return reaching(s.root).reach(ctx, "push", "--quiet", "--no-follow-tags", "--recurse-submodules=no", "--", remote, commit+":refs/heads/"+branch)
}
