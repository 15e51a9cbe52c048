package git

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// The clone is the .git in a private checkout. It is there for the agent, who
// may have done anything to it, so Reeve reads and writes it as plain files, and
// writes through no link that leaves the work tree.

// ErrBrokenClone means that the files of the clone can't be written.
var ErrBrokenClone = errors.New("the checkout's .git can't be written")

// isCloned reports whether the work tree's .git is of the store's making.
func (s Store) isCloned() bool { return readText(s.path("clone-config")) != "" }

// Clone gives a filled work tree a repository of its own, which borrows the
// mirror's objects and has commit checked out: on a branch, unless that is "".
func (s Store) Clone(branch, commit string, user Identity) error {
	config := fmt.Sprintf("%s\n\tbare = false\n[user]\n\tname = %s\n\temail = %s\n[gc]\n\tauto = 0\n",
		readText(s.path("conventions")), quoted(user.Name), quoted(user.Email))
	if s.RunsLFS() {
		config += lfsFilter
	}
	if err := os.WriteFile(s.path("clone-config"), []byte(config), 0o600); err != nil {
		return err
	}
	return s.point(branch, commit)
}

// Align puts the clone's HEAD at commit and its index at tree, and leaves the
// files alone. It makes the clone again if it is gone.
func (s Store) Align(ctx context.Context, branch, commit, tree string) error {
	tree, err := s.TreeOf(ctx, tree)
	if index, ok := s.readIndex("index"); err == nil && (!ok || index.tree != tree) {
		err = s.bare().run(ctx, "read-tree", "-i", "--reset", tree)
	}
	if err != nil {
		return err
	}
	return s.point(branch, commit)
}

// point puts the clone's HEAD at commit, and gives it the store's index.
func (s Store) point(branch, commit string) error {
	return s.editClone(func(c clone) error {
		if err := s.found(c); err != nil {
			return err
		}
		files := [][2]string{{"HEAD", commit}}
		if branch != "" {
			files = [][2]string{{"refs/heads/" + branch, commit}, {"HEAD", "ref: refs/heads/" + branch}}
		}
		if was := s.cloneHead(); was != "" && was != commit {
			files = slices.Insert(files, 0, [2]string{"ORIG_HEAD", was})
		}
		for _, file := range files {
			if err := c.write(file[0], []byte(file[1]+"\n")); err != nil {
				return err
			}
		}
		return c.copy(s.path("index"), "index")
	})
}

// RenameClone moves the clone from one branch to a new one, if it is on the first.
func (s Store) RenameClone(from, to string) error {
	head := s.cloneHead()
	if head == "" || from == to || readText(s.clonePath("HEAD")) != "ref: refs/heads/"+from {
		return nil
	}
	return s.editClone(func(c clone) error {
		if err := c.write("refs/heads/"+to, []byte(head+"\n")); err != nil {
			return err
		}
		if err := c.write("HEAD", []byte("ref: refs/heads/"+to+"\n")); err != nil {
			return err
		}
		return ignoreAbsent(c.root.Remove(".git/refs/heads/" + from))
	})
}

// found writes the files of a new repository, unless the clone has its own.
func (s Store) found(c clone) error {
	if info, err := c.root.Lstat(".git"); err == nil && info.IsDir() && gitDirOf(s.WorkTree) != "" {
		return s.borrow(c)
	} else if err == nil && !info.IsDir() {
		if err := c.root.Remove(".git"); err != nil {
			return err
		}
	}
	return errors.Join(
		c.root.MkdirAll(".git/refs/heads", 0o777),
		c.copy(s.path("clone-config"), "config"),
		ignoreAbsent(c.copy(s.path("tags"), "packed-refs")),
		ignoreAbsent(c.copy(s.path("info/exclude"), "info/exclude")),
		ignoreAbsent(c.copy(s.path("info/attributes"), "info/attributes")),
		s.borrow(c),
	)
}

func (s Store) borrow(c clone) error {
	mirror, err := os.Readlink(s.path("objects"))
	if err != nil {
		return err
	}
	return errors.Join(c.write("objects/info/alternates", []byte(mirror+"\n")), ignoreAbsent(c.copy(s.path("shallow"), "shallow")))
}

// ExcludeUntracked has the clone ignore what is untracked at this moment, so
// that the agent's `git add -A` passes it by.
func (s Store) ExcludeUntracked(ctx context.Context) error {
	paths, err := s.work().list(ctx, "ls-files", "-z", "--others", "--exclude-standard", "--directory", "--no-empty-directory")
	if err != nil || len(paths) == 0 {
		return err
	}
	rules := []string{readText(s.path("info/exclude")), "# Copied in, or made by the set-up command:"}
	for _, path := range paths {
		rules = append(rules, pattern(path))
	}
	return s.editClone(func(c clone) error { return c.write("info/exclude", []byte(strings.Join(rules, "\n")+"\n")) })
}

// UnlockClone removes the locks that a git left in the clone when it was killed.
func (s Store) UnlockClone() error {
	return s.editClone(func(c clone) error {
		ref, _ := strings.CutPrefix(readText(s.clonePath("HEAD")), "ref: ")
		for _, name := range []string{"index", "HEAD", "config", "packed-refs", ref} {
			// A lock that stays is the agent's to meet, and no reason to stop.
			_ = c.root.Remove(".git/" + filepath.Clean("/"+name) + ".lock")
		}
		return nil
	})
}

// Adopt takes the commits that the clone has made on top of parent into the
// store, and returns the last. It returns parent itself if they don't descend
// from it, are damaged, or touch a barred path.
func (s Store) Adopt(ctx context.Context, parent string, barred func(path string) bool) (string, error) {
	head := s.cloneHead()
	// The LFS objects of those commits are in the clone alone.
	if head == "" || head == parent || s.RunsLFS() {
		return parent, nil
	}
	both := s.bare().with("GIT_ALTERNATE_OBJECT_DIRECTORIES=" + quoted(s.clonePath("objects")))
	var commits, touched string
	err := both.run(ctx, "merge-base", "--is-ancestor", parent, head)
	if err == nil {
		commits, err = both.output(ctx, "rev-list", head, "^"+parent)
	}
	if err == nil {
		touched, err = both.feed(ctx, commits+"\n", "diff-tree", "-z", "-r", "-m", "--root", "--name-only", "--no-commit-id", "--stdin")
	}
	if slices.ContainsFunc(records(touched), barred) {
		return parent, nil
	}
	if err == nil {
		err = s.send(ctx, both, head+"\n^"+parent+"\n", s.bare(), "--strict")
	}
	if err == nil {
		// Unpacking names each object by its content, so a mislabelled one is missing here.
		err = s.bare().run(ctx, "rev-list", "--quiet", "--objects", head, "^"+parent)
	}
	if refused(err) {
		return parent, nil
	}
	return head, err
}

// HasOwnCommits reports whether the clone may hold commits that head lacks: it is on
// another, or has a stash or a second branch.
func (s Store) HasOwnCommits(head string) bool {
	refs := 0
	_ = filepath.WalkDir(s.clonePath("refs"), func(_ string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			refs++
		}
		return nil
	})
	return refs > 1 || s.cloneHead() != head || strings.Contains(readText(s.clonePath("packed-refs")), " refs/heads/")
}

// cloneHead returns the commit that the clone has checked out, or "".
func (s Store) cloneHead() string {
	head := readText(s.clonePath("HEAD"))
	if ref, ok := strings.CutPrefix(head, "ref: "); ok && filepath.IsLocal(ref) {
		head = readRef(s.clonePath(""), ref)
	}
	if !isID(head) {
		return ""
	}
	return head
}

func (s Store) clonePath(name string) string { return filepath.Join(s.WorkTree, ".git", name) }

// A clone writes files under the .git of the work tree at root.
type clone struct{ root *os.Root }

func (s Store) editClone(edit func(clone) error) error {
	root, err := os.OpenRoot(s.WorkTree)
	if err == nil {
		err = errors.Join(edit(clone{root}), root.Close())
	}
	if err != nil {
		return fmt.Errorf("%w: %w", ErrBrokenClone, err)
	}
	return nil
}

func (c clone) write(name string, data []byte) error { return c.writeAt(name, data, time.Time{}) }

func (c clone) copy(from, name string) error {
	info, err := os.Stat(from)
	if err != nil {
		return err
	}
	data, err := os.ReadFile(from)
	if err != nil {
		return err
	}
	return c.writeAt(name, data, info.ModTime())
}

// writeAt replaces a file in one step, dated changed unless that is zero.
func (c clone) writeAt(name string, data []byte, changed time.Time) error {
	const temporary = ".git/reeve.tmp"
	name = filepath.Join(".git", name)
	if err := errors.Join(c.root.MkdirAll(filepath.Dir(name), 0o777), c.root.RemoveAll(temporary)); err != nil {
		return err
	}
	if err := errors.Join(c.root.WriteFile(temporary, data, 0o666), c.root.Chtimes(temporary, time.Time{}, changed)); err != nil {
		return err
	}
	return c.root.Rename(temporary, name)
}
