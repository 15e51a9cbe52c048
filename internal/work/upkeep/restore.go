package upkeep

import (
	"archive/zip"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"reeve/internal/platform/config"
	"reeve/internal/platform/fspath"
	"reeve/internal/platform/hint"
	"reeve/internal/platform/store"
)

// A backup unpacks to at most maxFiles files, and to no more than the disk has room for.
const maxFiles = 1_000_000

// Unpacked is a backup that lies ready beside the home, which it has not changed.
type Unpacked struct {
	Manifest
	parts  []part
	drafts []fspath.Scratch // one for each part
}

// Unpack checks an archive's layout and checksums, and unpacks it. The caller
// calls Discard, whatever comes of it.
func Unpack(ctx context.Context, file string, home config.Home) (*Unpacked, error) {
	settings, data := partsOf(home)
	u := &Unpacked{parts: []part{settings, data}}
	// Opening a FIFO would wait for ever.
	if info, err := os.Stat(file); err != nil || !info.Mode().IsRegular() {
		return u, hint.Invalid(cmp.Or(err, fmt.Errorf("%s is not a plain file", file)))
	}
	from, err := os.Open(file)
	if err != nil {
		return u, hint.Invalid(err)
	}
	defer func() { _ = from.Close() }()
	archive, err := openArchive(from)
	if err == nil {
		err = u.check(archive)
	}
	if err != nil {
		return u, hint.With(hint.Invalidf("%s can't be restored: %w", file, err), "%s", cmp.Or(hint.Of(err), "Name a whole file that `reeve backup` wrote."))
	}
	for _, p := range u.parts {
		d, err := fspath.NewScratch(p.dir)
		if err != nil {
			return u, err
		}
		u.drafts = append(u.drafts, d)
	}
	tenants := map[string]bool{"": true}
	for _, f := range archive.File {
		if i, name := u.place(f.Name); i >= 0 {
			if tenant := tenantOf(f.Name); !tenants[tenant] {
				tenants[tenant] = true
				u.addTenant(tenant)
			}
			if err := cmp.Or(ctx.Err(), extract(f, filepath.Join(u.drafts[i].Dir, name))); err != nil {
				return u, fmt.Errorf("unpack %.200q from %s: %w", f.Name, file, err)
			}
		}
	}
	return u, nil
}

// openArchive gives up at too many files, since each takes memory as soon as the archive is opened.
func openArchive(file *os.File) (*zip.Reader, error) {
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	from := &entryCounter{File: file}
	archive, err := zip.NewReader(from, info.Size())
	from.opened = true
	return archive, err
}

// An entryCounter counts the entries of an archive's directory as they are read.
type entryCounter struct {
	*os.File
	entries int
	opened  bool
}

func (c *entryCounter) ReadAt(p []byte, offset int64) (int, error) {
	n, err := c.File.ReadAt(p, offset)
	if c.opened {
		return n, err
	}
	// The directory's end is read twice, and check counts exactly.
	if c.entries += bytes.Count(p[:n], []byte("PK\x01\x02")); c.entries > maxFiles+maxFiles/100 {
		return 0, fmt.Errorf("it holds more than %d files", maxFiles)
	}
	return n, err
}

// addTenant has each of a tenant's files take its place alone, so that its vault and checkouts stay.
func (u *Unpacked) addTenant(tenant string) {
	for _, name := range tenantNames() {
		u.parts[1].names = slices.Insert(u.parts[1].names, 0, filepath.Join(TenantsDir, tenant, name))
	}
}

// check goes by the sizes that the archive states, which its reader holds it to.
func (u *Unpacked) check(archive *zip.Reader) error {
	if len(archive.File) > maxFiles {
		return fmt.Errorf("it holds more than %d files", maxFiles)
	}
	if err := u.readManifest(archive); err != nil {
		return err
	}
	var disk syscall.Statfs_t
	if err := syscall.Statfs(u.parts[1].dir, &disk); err != nil {
		return err
	}
	room, hasDatabase := disk.Bavail*uint64(disk.Bsize), false
	for _, f := range archive.File {
		i, name := u.place(f.Name)
		switch {
		case i < 0 && f.Name != manifestName, !f.Mode().IsRegular():
			return fmt.Errorf("it holds %.200q, which no backup does", f.Name)
		case f.UncompressedSize64 > room:
			return hint.With(errors.New("it unpacks to more than the disk has room for"), "Make room in %s.", u.parts[1].dir)
		}
		room, hasDatabase = room-f.UncompressedSize64, hasDatabase || name == store.File && f.UncompressedSize64 > 0
	}
	if !hasDatabase {
		return errors.New("it holds no database")
	}
	return nil
}

func (u *Unpacked) readManifest(archive *zip.Reader) error {
	f, err := archive.Open(manifestName)
	if err != nil {
		return err
	}
	defer func() { _ = f.Close() }()
	content, err := io.ReadAll(io.LimitReader(f, maxText))
	switch err = cmp.Or(err, json.Unmarshal(content, &u.Manifest)); {
	case err != nil || u.Format < 1:
		return errors.New("its manifest can't be read")
	case u.Format > format:
		return hint.With(fmt.Errorf("a newer Reeve wrote it (format %d; this one reads up to %d)", u.Format, format), "Upgrade Reeve.")
	}
	return nil
}

// place returns the part that a file of the archive is in, or -1, and its name there.
func (u *Unpacked) place(entry string) (int, string) {
	prefix, name, _ := strings.Cut(entry, "/")
	top, _, _ := strings.Cut(name, "/")
	if fs.ValidPath(entry) && tenantOf(entry) != "" {
		return 1, name
	}
	return slices.IndexFunc(u.parts, func(p part) bool { return fs.ValidPath(entry) && p.prefix == prefix && slices.Contains(p.names, top) }), name
}

// tenantOf returns the tenant whose file an entry is, or "" for any other, and for one that no backup has.
func tenantOf(entry string) string {
	if at := strings.SplitN(entry, "/", 5); len(at) > 3 && at[0] == "data" && at[1] == TenantsDir && slices.Contains(tenantNames(), at[3]) {
		return at[2]
	}
	return ""
}

func extract(f *zip.File, path string) error {
	from, err := f.Open()
	if err != nil {
		return err
	}
	defer func() { _ = from.Close() }()
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	to, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600|f.Mode()&0o100)
	if err != nil {
		return err
	}
	_, err = io.Copy(to, from)
	return errors.Join(err, to.Sync(), to.Close())
}

// Dir is the folder in which the backup's store can be opened.
func (u *Unpacked) Dir() string { return u.drafts[1].Dir }

// Discard removes what has not been installed.
func (u *Unpacked) Discard() {
	for _, d := range u.drafts {
		d.Discard()
	}
}

// Install puts the backup in place, while no process uses the home. What is in its
// way is a refusal, or with force is moved to the folders that it returns. The
// caller may vouch that the home's database is blank, which then does not count.
func (u *Unpacked) Install(force, blank bool) (aside []string, err error) {
	err = store.Exclude(u.parts[1].dir, func() error {
		inTheWay := [][]string{u.inTheWay(0), u.inTheWay(1)}
		if blank {
			inTheWay[1] = slices.DeleteFunc(inTheWay[1], func(name string) bool { return name == store.File || name == "placeholder.key" })
		}
		if all := slices.Concat(inTheWay...); len(all) > 0 && !force {
			return hint.With(hint.Conflict.Refusef("the home is not empty: it has %s", strings.Join(all, ", ")),
				"Add --force to move those aside, or set REEVE_HOME to a new folder.")
		}
		folder := "replaced-" + time.Now().Format("20060102-150405-") + store.NewID()[:4]
		for i, p := range u.parts {
			if err := move(p.dir, filepath.Join(p.dir, folder), inTheWay[i]); len(inTheWay[i]) > 0 {
				if aside = append(aside, filepath.Join(p.dir, folder)); err != nil {
					return err
				}
			}
		}
		for i, p := range u.parts {
			if err := move(u.drafts[i].Dir, p.dir, p.names); err != nil {
				return err
			}
		}
		return nil
	})
	if aside = slices.Compact(aside); len(aside) > 0 {
		err = hint.With(err, "What the home held is in %s.", strings.Join(aside, " and "))
	}
	return aside, err
}

// inTheWay lists what the home has of a part. Its settings stay if the backup has
// none, so that no rule is lost.
func (u *Unpacked) inTheWay(i int) []string {
	p := u.parts[i]
	names := slices.Clone(p.names)
	if i == 1 {
		// A log that stayed would be taken for the new database's.
		names = append(names, store.File+"-wal", store.File+"-shm")
	}
	brings := func(name string) bool { return fspath.Exists(filepath.Join(u.drafts[i].Dir, name)) }
	return slices.DeleteFunc(names, func(name string) bool {
		if _, err := os.Lstat(filepath.Join(p.dir, name)); err != nil {
			return true
		}
		return strings.HasPrefix(name, "config.") && !brings("config.yaml") && !brings("config.yml")
	})
}

// move moves those of the names that there are.
func move(from, to string, names []string) error {
	if len(names) == 0 {
		return nil
	}
	err := os.MkdirAll(to, 0o700)
	for i := 0; i < len(names) && err == nil; i++ {
		target := filepath.Join(to, names[i])
		err = cmp.Or(os.MkdirAll(filepath.Dir(target), 0o700), ignoreAbsent(os.Rename(filepath.Join(from, names[i]), target)))
	}
	return cmp.Or(err, fspath.SyncDir(to))
}
