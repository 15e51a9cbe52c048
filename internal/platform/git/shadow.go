package git

import (
	"context"
	"errors"
	"maps"
	"os"
	"path/filepath"
)

// A plain folder is given a shadow: a repository of Reeve's, beside its mirror,
// whose work tree the folder is. The folder itself gains no file by it.

// ShadowBranch is the branch of a shadow that follows the folder's files.
const ShadowBranch = "files"

// Shadow returns a plain folder as a repository, which is made if need be. The
// hidden paths are no part of it.
func (s Source) Shadow(ctx context.Context, mirrors string, hidden []string) (Source, error) {
	s.common, s.format, s.shadowed, s.hidden = "", "sha1", true, hidden
	s.settings = maps.Clone(s.settings)
	delete(s.settings, "extensions.refstorage")
	dir := filepath.Dir(s.mirrorIn(mirrors))
	store := Store{Dir: filepath.Join(dir, "shadow"), WorkTree: s.root}
	if !exists(store.path(shadowMade)) {
		turn, err := takeTurn(ctx, filepath.Join(dir, turnFile))
		if err != nil {
			return s, err
		}
		defer endTurn(turn)
		if err := store.createShadow(ctx, s, mirrors); err != nil {
			return s, err
		}
	}
	s.common, s.git = store.Dir, store.work()
	return s, nil
}

// shadowMade is the last file of a shadow to be written. It has git take every
// file byte for byte.
const shadowMade = "info/attributes"

func (s Store) createShadow(ctx context.Context, folder Source, mirrors string) error {
	if exists(s.path(shadowMade)) {
		return nil
	}
	if err := s.Create(ctx, folder, mirrors); err != nil {
		return err
	}
	config := readText(s.path("config")) + "\n[core]\n\tbare = false\n\tautocrlf = false\n"
	err := errors.Join(
		os.WriteFile(s.path("config"), []byte(config), 0o600),
		os.WriteFile(s.path("HEAD"), []byte("ref: refs/heads/"+ShadowBranch+"\n"), 0o600),
	)
	if err != nil {
		return err
	}
	return replaceFile(s.path(shadowMade), []byte("* -text -filter -ident -working-tree-encoding\n"), 0o600)
}

// NoteFolder commits a shadowed folder's files, if they have changed.
func (m *Mover) NoteFolder(ctx context.Context) error {
	store := Store{Dir: m.source.common, WorkTree: m.source.root, Hidden: m.source.hidden}
	if err := store.Unlock(); err != nil {
		return err
	}
	tree, err := store.Snapshot(ctx, nil)
	if err != nil {
		return err
	}
	commit := m.source.NewCommit(tree, "The folder's files")
	last, err := m.source.Tip(ctx, ShadowBranch)
	if err != nil {
		return err
	} else if last != "" {
		if was, err := store.TreeOf(ctx, last); err != nil || was == tree {
			return err
		}
		commit.Parents = []string{last}
	}
	id, err := store.Write(commit)
	if err != nil {
		return err
	}
	return m.carryOut(ctx, move{Branch: ShadowBranch, From: last, To: id}, m.source.committing(), swap(ShadowBranch, last, id, "reeve: note"))
}
