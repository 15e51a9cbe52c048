package config

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"reeve/internal/platform/fspath"
	"reeve/internal/platform/hint"
	"reeve/internal/platform/text"
)

const bom = "\ufeff"

// A UserFile is the user's settings file. One that is not there is empty.
type UserFile struct {
	Path string
	// Text is UTF-8, with LF line ends.
	Text string
	// Revision changes whenever the file does, and is never 0.
	Revision int64
	data     []byte
}

// ReadUserFile returns the user's file, whatever mistakes it holds.
func ReadUserFile(home Home) (UserFile, error) {
	name, err := settingsName(home.Config, home.Config)
	if err != nil {
		return UserFile{}, err
	}
	f := UserFile{Path: filepath.Join(home.Config, name)}
	if exists(f.Path) {
		if f.data, err = readFile(f.Path); err != nil {
			return UserFile{}, hint.Invalidf("%s: %w", f.Path, err)
		}
	}
	// 48 bits fit any JSON reader's numbers.
	sum := sha256.Sum256(f.data)
	f.Text, f.Revision = text.Decode(f.data), int64(binary.BigEndian.Uint64(sum[:])>>16|1)
	return f, nil
}

// EditUserFile replaces the user's file with the text that edit makes of it, in
// one step, if that is valid and check accepts the settings that it would give.
// A revision other than 0 must be the file's.
func EditUserFile(home Home, getenv func(string) string, revision int64, edit func(UserFile) (string, error), check func(Settings) error) error {
	unlock, err := lockFolder(home.Config)
	if err != nil {
		return err
	}
	defer unlock()
	f, err := ReadUserFile(home)
	if err != nil {
		return err
	}
	if revision != 0 && revision != f.Revision {
		return hint.With(hint.Conflict.Refusef("%s has changed since revision %d", f.Path, revision), "Read it again, and make the edit anew.")
	}
	edited, err := edit(f)
	if err != nil {
		return err
	}
	data := f.spell(edited)
	settings, err := f.wouldGive(data, home, getenv)
	if err == nil {
		err = check(settings)
	}
	if err != nil {
		return fmt.Errorf("nothing was changed: %w", err)
	}
	if edited == f.Text {
		return nil
	}
	if err := replaceFile(f.Path, data); err != nil {
		return hint.With(fmt.Errorf("write %s: %w", f.Path, err), "Check that its folder can be written, and has room.")
	}
	return nil
}

// spell gives new text the file's own BOM and line ends.
func (f UserFile) spell(edited string) []byte {
	edited = text.Decode([]byte(edited))
	if bytes.Contains(f.data, []byte("\r\n")) {
		edited = strings.ReplaceAll(edited, "\n", "\r\n")
	}
	if bytes.HasPrefix(f.data, []byte(bom)) {
		edited = bom + edited
	}
	return []byte(edited)
}

// wouldGive returns the administrator's settings, with data for the user's file.
func (f UserFile) wouldGive(data []byte, home Home, getenv func(string) string) (Settings, error) {
	if len(data) > maxFileSize {
		return Settings{}, hint.TooLarge.Refusef("the settings are larger than the limit of %d KiB", maxFileSize>>10)
	}
	all := sources(home, "", getenv)
	user := slices.IndexFunc(all, func(s source) bool { return s.name == home.Config })
	all[user].read = func() (Layer, error) { return Layer{Scope: User, File: f.Path}.parse(data) }
	layers, err := readAll(all[:user+1])
	return Merge(layers...), err
}

// lockFolder makes editors in all processes take turns.
func lockFolder(dir string) (unlock func(), err error) {
	folder, err := os.Open(dir)
	if err != nil {
		return nil, err
	}
	if err := syscall.Flock(int(folder.Fd()), syscall.LOCK_EX); err != nil {
		return nil, errors.Join(fmt.Errorf("lock %s: %w", dir, err), folder.Close())
	}
	return func() { _ = folder.Close() }, nil
}

// replaceFile keeps the file's mode, and a link to it, as from a repository of dotfiles.
func replaceFile(path string, data []byte) error {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	mode := fs.FileMode(0o600)
	if info, err := os.Stat(path); err == nil {
		mode = info.Mode().Perm()
	}
	return fspath.Replace(path, mode, bytes.NewReader(data))
}
