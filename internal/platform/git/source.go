package git

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// A Source is the person's repository, or a folder that is none. Its settings
// are read once, when it is opened.
type Source struct {
	root     string
	common   string // the git directory that all its worktrees share; "" in a plain folder
	format   string // sha1 or sha256
	settings map[string]string
	git      runner
	shadowed bool     // a plain folder, with a repository that Reeve keeps for it
	hidden   []string // what that leaves out
}

// An Identity is who a commit is by.
type Identity struct{ Name, Email string }

// OpenSource opens the repository or plain folder whose top is root.
func OpenSource(ctx context.Context, root string) (Source, error) {
	if _, err := os.Stat(root); err != nil {
		return Source{}, fmt.Errorf("open the repository: %w", err)
	}
	s := Source{root: root, format: "sha1", settings: map[string]string{}, git: runner{root, environment(redirects)}}
	settings, err := s.git.list(ctx, "config", "-z", "--list")
	if err != nil {
		return Source{}, err
	}
	for _, setting := range settings {
		key, value, ok := strings.Cut(setting, "\n")
		if !ok {
			value = "true"
		}
		s.settings[key] = value
	}
	dir := gitDirOf(root)
	if dir == "" {
		return s, nil
	}
	// Git passes over the settings of a repository that it won't use. This has it say why.
	if s.settings["core.repositoryformatversion"] == "" {
		if err := s.git.run(ctx, "rev-parse", "--git-dir"); err != nil {
			return Source{}, err
		}
	}
	s.format = cmp.Or(s.settings["extensions.objectformat"], s.format)
	s.common, err = filepath.EvalSymlinks(commonDirOf(dir))
	return s, err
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
func (s Source) Identities() (author, committer Identity) {
	author = s.identity("author", Identity{"Reeve", "reeve@localhost"})
	return author, s.identity("committer", author)
}

// identity looks where git does, and like git drops what would break a commit's header.
func (s Source) identity(role string, fallback Identity) Identity {
	field := func(name string) string {
		value := cmp.Or(os.Getenv(strings.ToUpper("GIT_"+role+"_"+name)), s.settings[role+"."+name], s.settings["user."+name])
		return strings.TrimSpace(strings.NewReplacer("<", "", ">", "", "\n", "").Replace(value))
	}
	if who := (Identity{field("name"), field("email")}); who.Name != "" && who.Email != "" {
		return who
	}
	return fallback
}

// conventions returns, as lines of a [core] section, the person's settings that
// decide how files become a tree. None of them can name a program. Those that
// describe a file system hold only in place.
func (s Source) conventions(inPlace bool) string {
	keys := []string{"autocrlf", "eol", "excludesfile", "attributesfile", "ignorecase", "precomposeunicode"}
	if inPlace {
		keys = append(keys, "filemode", "symlinks")
	}
	var lines strings.Builder
	for _, key := range keys {
		if value, set := s.convention(key); set {
			fmt.Fprintf(&lines, "\t%s = %s\n", key, quoted(value))
		}
	}
	return lines.String()
}

// convention returns one such setting, with the person's home filled in.
func (s Source) convention(key string) (value string, set bool) {
	home := os.Getenv("HOME")
	usual := filepath.Join(cmp.Or(os.Getenv("XDG_CONFIG_HOME"), filepath.Join(home, ".config")), "git")
	if value, set = s.settings["core."+key]; !set {
		value, set = map[string]string{"excludesfile": usual + "/ignore", "attributesfile": usual + "/attributes"}[key]
	}
	if rest, ok := strings.CutPrefix(value, "~/"); ok {
		value = filepath.Join(home, rest)
	}
	return value, set
}
