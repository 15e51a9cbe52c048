package upkeep

import (
	"archive/zip"
	"cmp"
	"compress/flate"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"reeve/internal/platform/config"
	"reeve/internal/platform/fspath"
	"reeve/internal/platform/store"
)

const (
	// format counts the layouts that a backup has had.
	format       = 1
	manifestName = "manifest.json"
	// maxText is the size of the largest settings file or manifest, in bytes.
	maxText = 4 << 20
)

// A Manifest describes a backup.
type Manifest struct {
	Format  int       `json:"format"`
	Created time.Time `json:"created"`
	// Data is the folder that it was made from.
	Data string `json:"data"`
	// Masked lists the files in which placeholders stand for secrets, and LeftOut
	// those whose secrets could not be told apart.
	Masked  []string `json:"masked,omitempty"`
	LeftOut []string `json:"left_out,omitempty"`
}

// A part is one of the home's two folders, as a backup holds it.
type part struct {
	// prefix is its folder in the archive, and dir in the home.
	prefix, dir string
	// names are all that a backup may hold of it. The vault and the server's token
	// are not among them.
	names []string
}

// partsOf puts the database last, which is the order to restore in.
func partsOf(home config.Home) (settings, data part) {
	return part{"config", home.Config, config.HomeFiles()},
		part{"data", home.Data, []string{"placeholder.key", "attachments", "saved", "memory", "packs", "studies", store.File}}
}

// TenantsDir holds, in the data folder, a home for each tenant.
const TenantsDir = "tenants"

// tenantNames are what a backup may hold of one of those, whose rows are in the server's database.
func tenantNames() []string {
	settings, data := partsOf(config.Home{})
	return append(settings.names, data.names[:len(data.names)-1]...)
}

// An Archive is a zip file that is being written.
type Archive struct{ zip *zip.Writer }

// NewArchive starts an archive, which is whole once Close has passed.
func NewArchive(w io.Writer) Archive {
	a := Archive{zip.NewWriter(w)}
	a.zip.RegisterCompressor(zip.Deflate, func(w io.Writer) (io.WriteCloser, error) { return flate.NewWriter(w, flate.BestSpeed) })
	return a
}

// Create adds a private file, which can be written until the next is added.
func (a Archive) Create(name string) (io.Writer, error) { return a.create(name, 0) }

// create lets the file be run if one with the mode like can be.
func (a Archive) create(name string, like fs.FileMode) (io.Writer, error) {
	header := &zip.FileHeader{Name: name, Method: zip.Deflate, Modified: time.Now()}
	header.SetMode(0o600 | like&0o100)
	return a.zip.CreateHeader(header)
}

// Add adds a file with its content.
func (a Archive) Add(name string, content []byte) error {
	w, err := a.Create(name)
	if err == nil {
		_, err = w.Write(content)
	}
	return err
}

// Close ends the archive.
func (a Archive) Close() error { return a.zip.Close() }

// A Backup copies a home that may be in use.
type Backup struct {
	Store *store.Store
	Home  config.Home
	// Mask replaces the secrets in the person's settings and agents.
	Mask func(string) string
	// Tenants have the Home and the Mask of each.
	Tenants []Backup

	archive  Archive
	manifest Manifest
}

// Write writes the backup as one zip file.
func (b Backup) Write(ctx context.Context, w io.Writer) error {
	b.archive, b.manifest = NewArchive(w), Manifest{Format: format, Created: time.Now().UTC(), Data: b.Home.Data}
	// The database comes first, so that the files which it names are there to copy.
	if err := b.addDatabase(ctx, "data/"+store.File); err != nil {
		return err
	}
	if err := b.addHome(ctx, ""); err != nil {
		return err
	}
	for _, t := range b.Tenants {
		b.Home, b.Mask = t.Home, t.Mask
		if err := b.addHome(ctx, "data/"+TenantsDir+"/"+filepath.Base(t.Home.Data)); err != nil {
			return err
		}
	}
	manifest, err := json.MarshalIndent(b.manifest, "", "  ")
	if err := cmp.Or(err, b.archive.Add(manifestName, manifest)); err != nil {
		return err
	}
	return b.archive.Close()
}

// addHome puts both parts in one folder, if it is given one.
func (b *Backup) addHome(ctx context.Context, folder string) error {
	settings, data := partsOf(b.Home)
	settings.prefix, data.prefix, data.names = cmp.Or(folder, settings.prefix), cmp.Or(folder, data.prefix), data.names[:len(data.names)-1]
	return cmp.Or(data.walk(ctx, b.addFile), settings.walk(ctx, func(name, path string) error {
		return b.addSettings(name, strings.TrimPrefix(name, settings.prefix+"/"), path)
	}))
}

func (b *Backup) addDatabase(ctx context.Context, name string) error {
	d, err := fspath.NewScratch(b.Home.Data)
	if err != nil {
		return err
	}
	defer d.Discard()
	if err := b.Store.Snapshot(ctx, d.Dir); err != nil {
		return err
	}
	return b.addFile(name, filepath.Join(d.Dir, store.File))
}

// walk visits each file, also one behind a link, as settings often are. It passes
// over those that are deleted meanwhile.
func (p part) walk(ctx context.Context, visit func(name, path string) error) (err error) {
	for i := 0; i < len(p.names) && err == nil; i++ {
		err = fs.WalkDir(os.DirFS(p.dir), p.names[i], func(name string, entry fs.DirEntry, err error) error {
			// A pack's hooks write its data folder, where a link could lead to the vault.
			if writable, _ := filepath.Match("packs/*/data", name); writable && entry != nil && entry.IsDir() {
				return fs.SkipDir
			}
			path := filepath.Join(p.dir, name)
			if info, errStat := os.Stat(path); err == nil && errStat == nil && info.Mode().IsRegular() {
				err = visit(p.prefix+"/"+name, path)
			}
			return cmp.Or(ignoreAbsent(err), ctx.Err())
		})
	}
	return err
}

func (b *Backup) addFile(name, path string) error {
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	defer func() { _ = f.Close() }()
	info, err := f.Stat()
	if err != nil {
		return err
	}
	w, err := b.archive.create(name, info.Mode())
	if err == nil {
		_, err = io.Copy(w, f)
	}
	return err
}

func (b *Backup) addSettings(name, inHome, path string) error {
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return err
	case info.Size() > maxText && strings.HasPrefix(inHome, "skills/"):
		// A skill may bring data of any size.
		return b.addFile(name, path)
	case info.Size() > maxText:
		return fmt.Errorf("%s is larger than %d MiB, which no settings are", path, maxText>>20)
	}
	content, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	masked, ok := string(content), true
	if inHome == "config.yaml" || inHome == "config.yml" {
		file, err := config.ReadUserFile(b.Home)
		masked, ok = file.Masked()
		ok, content = ok && err == nil, []byte(file.Text)
	}
	switch masked = b.Mask(masked); {
	case !ok:
		b.manifest.LeftOut = append(b.manifest.LeftOut, name)
		return nil
	case masked != string(content):
		b.manifest.Masked = append(b.manifest.Masked, name)
	}
	w, err := b.archive.create(name, info.Mode())
	if err == nil {
		_, err = io.WriteString(w, masked)
	}
	return err
}
