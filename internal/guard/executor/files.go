package executor

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"reeve/internal/guard/sandbox"
	"reeve/internal/platform/config"
	"reeve/internal/platform/fspath"
	"reeve/internal/platform/mux"
	"reeve/internal/platform/replica"
)

// stepEvery is how often the files are brought in step while a command runs.
const stepEvery = 2 * time.Second

// files are the folders of which an outpost has copies.
type files struct {
	exchanging sync.Mutex
	bounds     sandbox.Bounds
	folders    []*folder
	// untold is what has not been taken since a command last ended.
	untold     replica.Outcome
	glossaries atomic.Pointer[[2]glossary]
}

type folder struct {
	place
	tree replica.Tree
	// readOnly is set if nothing comes back from it.
	readOnly bool
}

func (f *files) outward() glossary { return cmp.Or(f.glossaries.Load(), &[2]glossary{})[0] }
func (f *files) inward() glossary  { return cmp.Or(f.glossaries.Load(), &[2]glossary{})[1] }

// wanted lists the folders that commands need: the checkouts, and what Reeve keeps for them in
// its own home. Whatever else the bounds open is this machine's, and stays here.
func (v *visit) wanted(b sandbox.Bounds) (all []*folder) {
	add := func(dir string, f folder) {
		dir = fspath.Real(dir)
		if fspath.IsDir(dir) && !slices.ContainsFunc(all, func(other *folder) bool { return fspath.Within(dir, other.tree.Dir) }) {
			// Builds and sibling repositories may go by a checkout's name.
			if f.Name = cmp.Or(f.Name, filepath.Base(dir)); slices.ContainsFunc(all, func(other *folder) bool { return other.Name == f.Name }) {
				f.Name += "-" + digest(dir)
			}
			f.tree.Dir, all = dir, append(all, &f)
		}
	}
	for _, dir := range append([]string{b.Checkout}, b.Also...) {
		add(dir, folder{place: place{KnownOnly: b.Disposable}})
	}
	for i, dir := range slices.Concat(b.Write, b.Read) {
		if writable := i < len(b.Write); fspath.Within(fspath.Real(dir), fspath.Real(v.x.Data)) {
			add(dir, folder{place: place{Name: "." + digest(dir), Passing: writable}, readOnly: !writable})
		}
	}
	return all
}

// lay has the outpost hold the folders that the bounds call for, as they are now.
func (v *visit) lay(b sandbox.Bounds) error {
	v.exchanging.Lock()
	defer v.exchanging.Unlock()
	if b.Checkout == "/" || !fspath.IsDir(b.Checkout) {
		return fmt.Errorf("%q is not a folder that can be copied there", b.Checkout)
	}
	// What commands have done so far is judged by the bounds that they had.
	if err := v.pull(); err != nil {
		return err
	}
	wanted := v.wanted(b)
	var fresh []*folder
	for i, f := range wanted {
		if n := slices.IndexFunc(v.folders, func(had *folder) bool { return had.place == f.place && had.tree.Dir == f.tree.Dir }); n >= 0 {
			wanted[i] = v.folders[n]
		} else {
			fresh = append(fresh, f)
		}
	}
	changed := len(fresh) > 0 || len(wanted) != len(v.folders)
	if v.bounds, v.folders = b, wanted; changed {
		v.learnPaths()
		if err := v.tell(request{Verb: verbLay, Folders: places(wanted)}); err != nil {
			return err
		}
		if err := v.over(verbList, fresh, func(f *folder, s *mux.Stream) error { return f.tree.Learn(s) }); err != nil {
			return err
		}
	}
	return v.push()
}

func (v *visit) learnPaths() {
	var outward, inward glossary
	if self, err := os.Executable(); err == nil {
		outward = outward.with(self, v.far.Program)
	}
	for _, f := range v.folders {
		there := filepath.Join(v.far.Files, f.Name)
		outward, inward = outward.with(f.tree.Dir, there), inward.with(there, f.tree.Dir)
	}
	for _, f := range v.folders {
		f.tree.Outward, f.tree.Inward = outward.of, inward.of
	}
	v.glossaries.Store(&[2]glossary{outward, inward})
}

func places(folders []*folder) (all []place) {
	for _, f := range folders {
		all = append(all, f.place)
	}
	return all
}

// over does one side of an exchange, for each folder in turn.
func (v *visit) over(what verb, folders []*folder, do func(*folder, *mux.Stream) error) error {
	if len(folders) == 0 {
		return nil
	}
	s, _, err := ask(v.link, request{Verb: what, Folders: places(folders)})
	if err != nil {
		return err
	}
	defer s.Close()
	for i := 0; i < len(folders) && err == nil; i++ {
		err = do(folders[i], s)
	}
	if err != nil && (what != verbPush || !errors.Is(err, mux.ErrClosed)) {
		return err
	}
	// If the outpost has stopped listening, this says why.
	_, refusal := answerOf(s)
	return cmp.Or(refusal, err)
}

func (v *visit) push() error {
	canRead, _ := v.bounds.Judges()
	return v.over(verbPush, v.folders, func(f *folder, s *mux.Stream) error {
		f.tree.Shows = canRead
		return f.tree.Send(s)
	})
}

func (v *visit) pull() error {
	writable := slices.DeleteFunc(slices.Clone(v.folders), func(f *folder) bool { return f.readOnly })
	if len(writable) == 0 {
		return nil
	}
	admits := v.bounds.Admits()
	return v.over(verbPull, writable, func(f *folder, s *mux.Stream) error {
		f.tree.Admits = admits
		o, err := f.tree.Take(s)
		v.noteUndone(o.Refused)
		v.untold.Refused = append(v.untold.Refused, o.Refused[:min(len(o.Refused), maxUndone-len(v.untold.Refused))]...)
		v.untold.Conflicts = append(v.untold.Conflicts, o.Conflicts[:min(len(o.Conflicts), maxUndone-len(v.untold.Conflicts))]...)
		return err
	})
}

// exchange brings the commands' changes here, and with both also takes those made here to them.
// After a failure the two sides no longer know what the other has, so that ends the link.
func (v *visit) exchange(both bool) (err error) {
	v.exchanging.Lock()
	defer v.exchanging.Unlock()
	refused := len(v.untold.Refused)
	if err = v.pull(); err == nil && (both || len(v.untold.Refused) > refused && !v.closing.Load()) {
		err = v.push()
	}
	if err != nil {
		err = fmt.Errorf("bringing the files in step: %w", err)
		v.link.Fail(err)
	}
	return err
}

func (v *visit) takeUntold() (o replica.Outcome) {
	v.exchanging.Lock()
	defer v.exchanging.Unlock()
	o, v.untold = v.untold, replica.Outcome{}
	return o
}

// keepInStep serves the commands that go on running, such as a dev server. It rests for several times as long as it works.
func (v *visit) keepInStep() {
	for rest := stepEvery; ; {
		select {
		case <-v.link.Done():
			return
		case <-time.After(rest):
		}
		began := time.Now()
		if v.running.Load() > 0 && !v.frozen.Load() && !v.closing.Load() {
			_ = v.exchange(true) // A failure ends the link, and with it the commands.
		}
		rest = max(stepEvery, min(10*time.Since(began), time.Minute))
	}
}

// farBounds returns the bounds in the outpost's paths.
func (v *visit) farBounds(b sandbox.Bounds) sandbox.Bounds {
	outward := v.outward()
	carried := func(paths []string) (there []string) {
		for _, path := range paths {
			if moved := outward.of(fspath.Real(path)); fspath.Within(moved, v.far.Files) {
				there = append(there, moved)
			}
		}
		return there
	}
	// A rule about the person's home holds for that of the account there too.
	globs := func(all []string) (there []string) {
		for _, glob := range all {
			base, rest := fspath.SplitGlob(glob)
			moved := outward.of(base)
			if inHome, ok := strings.CutPrefix(base+"/", b.Home+"/"); ok && moved == base && b.Home != "" && filepath.IsAbs(v.far.Home) {
				moved = filepath.Join(v.far.Home, inHome)
			}
			there = append(there, filepath.Join(fspath.EscapeGlob(moved), rest))
		}
		return there
	}
	return sandbox.Bounds{
		Checkout: outward.of(fspath.Real(b.Checkout)), Also: carried(b.Also), ReadOnly: b.ReadOnly, Disposable: b.Disposable,
		Write: carried(b.Write), Read: carried(b.Read), Programs: b.Programs, Hide: append(globs(b.Hide), v.sealedOff()...), Protect: globs(b.Protect),
		MaxProcesses: cmp.Or(v.x.MaxProcesses, b.MaxProcesses), MaxMemory: cmp.Or(int64(v.x.MaxMemoryMB)<<20, b.MaxMemory),
	}
}

// sealedOff lists what somebody who does not own the host must not read there: the account's
// home, and the copies that other executors keep.
func (v *visit) sealedOff() (globs []string) {
	if !v.spec.Sealed || v.x.Kind != config.SSH {
		return nil
	}
	// With the root hidden, no program could start.
	if v.far.Home != "/" {
		globs = append(globs, fspath.EscapeGlob(v.far.Home))
	}
	for _, other := range v.x.Beside {
		there := store{dir: dirOnHost(other)}
		if !filepath.IsAbs(there.dir) {
			there.dir = filepath.Join(v.far.Home, there.dir)
		}
		globs = append(globs, fspath.EscapeGlob(there.homes()))
	}
	return globs
}
