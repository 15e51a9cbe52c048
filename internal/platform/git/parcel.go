package git

import (
	"context"
	"io"
	"os"
	"slices"
	"strings"
)

// Having returns those of some ids that name an object in the store, with the trees of any commits among them.
func (s Store) Having(ctx context.Context, ids []string) (had []string, err error) {
	var asked strings.Builder
	for _, id := range ids {
		if id != "" {
			asked.WriteString(id + "\n" + id + "^{tree}\n")
		}
	}
	answers, err := s.bare().feed(ctx, asked.String(), "cat-file", "--batch-check=%(objectname)")
	for answer := range strings.Lines(answers) {
		if id := strings.TrimSpace(answer); !strings.Contains(id, " ") {
			had = append(had, id)
		}
	}
	slices.Sort(had)
	return slices.Compact(had), err
}

// Pack writes the objects that some lead to, less those that others do. All must be in the store.
func (s Store) Pack(ctx context.Context, w io.Writer, wanted, known []string) error {
	return pack(ctx, s.bare(), w, wanted, known)
}

// Unpack takes the objects of a pack.
func (s Store) Unpack(ctx context.Context, r io.Reader) error { return unpack(ctx, s.bare(), r) }

// Pack writes the commits that lead to a tip, less those that lead to one that is known or to a remote's.
func (s Source) Pack(ctx context.Context, w io.Writer, tip string, known []string) error {
	remotes, err := s.git.output(ctx, "for-each-ref", "--format=%(objectname)", "refs/remotes")
	if err != nil {
		return err
	}
	return pack(ctx, s.git, w, []string{tip}, slices.Concat(known, strings.Fields(remotes)))
}

// Unpack takes the objects of a pack.
func (s Source) Unpack(ctx context.Context, r io.Reader) error { return unpack(ctx, s.git, r) }

// SetBranch moves a branch of Reeve's own clone wherever it stood. With no commit it deletes it.
func (s Source) SetBranch(ctx context.Context, branch, commit string) error {
	if commit == "" {
		return s.git.run(ctx, "update-ref", "-d", "refs/heads/"+branch)
	}
	return s.committing().run(ctx, "update-ref", "refs/heads/"+branch, commit)
}

// Mirror brings the store's mirror up to date with all that a repository has.
func (s Store) Mirror(ctx context.Context, source Source) error {
	mirror, err := os.Readlink(s.path("objects"))
	if err != nil {
		return err
	}
	return source.mirrorTo(ctx, mirror)
}

func pack(ctx context.Context, from runner, w io.Writer, wanted, known []string) error {
	revs := strings.Join(wanted, "\n") + "\n"
	for _, id := range known {
		revs += "^" + id + "\n"
	}
	return from.stream(ctx, strings.NewReader(revs), w, "pack-objects", "--quiet", "--revs", "--stdout")
}

func unpack(ctx context.Context, to runner, r io.Reader) error {
	return to.stream(ctx, r, nil, "unpack-objects", "-q")
}
