package git

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// A Source is the person's repository, or a folder that is none.
type Source struct {
	root   string
	common string // the git directory that all its worktrees share; "" in a plain folder
	format string // sha1 or sha256
	git    runner
}

// An Identity is who a commit is by.
type Identity struct{ Name, Email string }

// OpenSource opens the repository or plain folder whose top is root.
func OpenSource(ctx context.Context, root string) (Source, error) {
	if _, err := os.Stat(root); err != nil {
		return Source{}, fmt.Errorf("open the repository: %w", err)
	}
	s := Source{root: root, format: "sha1", git: runner{root, environment(redirects)}}
	if gitDirOf(root) == "" {
		return s, nil
	}
	out, err := s.git.output(ctx, "rev-parse", "--show-object-format", "--git-common-dir")
	if err != nil {
		return Source{}, err
	}
	format, common, _ := strings.Cut(out, "\n")
	s.format, s.common = format, resolve(root, common)
	return s, nil
}

// redirects reports git's variables, such as GIT_DIR, that a hook or an alias
// may have left for Reeve. Those that hold the person's settings are not among them.
func redirects(name string) bool {
	rest, ok := strings.CutPrefix(name, "GIT_")
	group, _, more := strings.Cut(rest, "_")
	return ok && (!more || group != "CONFIG" && group != "AUTHOR" && group != "COMMITTER")
}

// IsRepository reports whether the source is more than a plain folder.
func (s Source) IsRepository() bool { return s.common != "" }

// Resolve returns the commit that rev names, or "" if there is none.
func (s Source) Resolve(ctx context.Context, rev string) (string, error) {
	id, err := s.git.output(ctx, "rev-parse", "--quiet", "--verify", rev+"^{commit}")
	if saidNo(err) {
		return "", nil
	}
	return id, err
}

// Uncommitted lists the paths that differ from HEAD. A new folder is one path.
func (s Source) Uncommitted(ctx context.Context) ([]string, error) {
	paths, err := s.git.list(ctx, "status", "--porcelain", "-z", "--no-renames", "--untracked-files=normal")
	for i, entry := range paths {
		paths[i] = entry[len("XY "):]
	}
	return paths, err
}

// Identities returns the author and committer that the person has set up, with
// Reeve in the place of one that they have not.
func (s Source) Identities(ctx context.Context) (author, committer Identity, err error) {
	if author, err = s.identity(ctx, "GIT_AUTHOR_IDENT", Identity{"Reeve", "reeve@localhost"}); err == nil {
		committer, err = s.identity(ctx, "GIT_COMMITTER_IDENT", author)
	}
	return author, committer, err
}

func (s Source) identity(ctx context.Context, variable string, fallback Identity) (Identity, error) {
	out, err := s.git.output(ctx, "var", variable)
	if refused(err) {
		return fallback, nil
	}
	name, rest, _ := strings.Cut(out, " <")
	email, _, _ := strings.Cut(rest, ">")
	return Identity{name, email}, err
}

// conventions returns, as lines of a [core] section, the person's settings that
// decide how files become a tree. None of them can name a program. Those that
// describe a file system hold only in place.
func (s Source) conventions(ctx context.Context, inPlace bool) (string, error) {
	keys := "autocrlf|eol|excludesfile|attributesfile|ignorecase|precomposeunicode"
	if inPlace {
		keys += "|filemode|symlinks"
	}
	settings, err := s.git.list(ctx, "config", "-z", "--get-regexp", `^core\.(`+keys+`)$`)
	if err != nil && !saidNo(err) {
		return "", err
	}
	home := os.Getenv("HOME")
	usual := filepath.Join(cmp.Or(os.Getenv("XDG_CONFIG_HOME"), filepath.Join(home, ".config")), "git")
	defaults := []string{"core.excludesfile\n" + usual + "/ignore", "core.attributesfile\n" + usual + "/attributes"}

	var lines strings.Builder
	for _, setting := range append(defaults, settings...) {
		key, value, ok := strings.Cut(strings.TrimPrefix(setting, "core."), "\n")
		if !ok {
			value = "true"
		} else if rest, ok := strings.CutPrefix(value, "~/"); ok {
			value = filepath.Join(home, rest)
		}
		fmt.Fprintf(&lines, "\t%s = %s\n", key, quoted(value))
	}
	return lines.String(), nil
}
