package sandbox

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"reeve/internal/platform/fspath"
)

// settingsInside is where the stand-in settings are mounted.
const settingsInside = "/dev/.reeve"

func levels() []Level { return []Level{Bubblewrap, Landlock} }

func try(ctx context.Context, level Level) Support {
	if err := checkSeccomp(); err != nil {
		return Support{Level: None, Fix: fmt.Sprintf("The %s level needs seccomp: %v.", level, err)}
	}
	if level == Landlock {
		return tryLandlock()
	}
	bwrap, err := findBubblewrap()
	if err != nil {
		return Support{Level: None, Fix: "Install bubblewrap (apt install bubblewrap, dnf install bubblewrap)."}
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	probe := exec.CommandContext(ctx, bwrap, append(isolation(), "--", bwrap, "--version")...)
	probe.Env = []string{}
	if said, err := probe.CombinedOutput(); err != nil {
		return Support{Level: None, Fix: fmt.Sprintf("Bubblewrap can't run here (%s). %s", firstLine(string(said), err), bubblewrapFix("/"))}
	}
	return Support{Level: Bubblewrap}
}

// bubblewrapFix goes by the signs of the system at root.
func bubblewrapFix(root string) string {
	switch {
	case fspath.Exists(filepath.Join(root, ".dockerenv")), fspath.Exists(filepath.Join(root, "run/.containerenv")), os.Getenv("KUBERNETES_SERVICE_HOST") != "":
		return "This container forbids namespaces: start it with --security-opt seccomp=unconfined --security-opt apparmor=unconfined --security-opt systempaths=unconfined."
	case strings.HasPrefix(readSettings(filepath.Join(root, "proc/sys/kernel/apparmor_restrict_unprivileged_userns")), "1"):
		return "AppArmor forbids user namespaces, as on Ubuntu 24.04: give /usr/bin/bwrap a profile that allows them, or run sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0."
	}
	return "Allow user namespaces: sudo sysctl user.max_user_namespaces=15000 kernel.unprivileged_userns_clone=1."
}

// findBubblewrap looks only in the system's folders. PATH may name one that an
// agent can write.
func findBubblewrap() (string, error) {
	for _, dir := range []string{"/usr/bin", "/bin", "/usr/local/bin", "/run/current-system/sw/bin"} {
		path := realPath(filepath.Join(dir, "bwrap"))
		var stat syscall.Stat_t
		if syscall.Stat(path, &stat) == nil && stat.Mode&0o022 == 0 && (stat.Uid == 0 || int(stat.Uid) != os.Getuid()) {
			return path, nil
		}
	}
	return "", errors.New("bwrap is not in /usr/bin or /usr/local/bin: install bubblewrap")
}

// isolation gives the supervisor its own namespaces, of which it is process 1:
// no command can kill it, and none outlives it.
func isolation() []string {
	return strings.Fields("--unshare-all --as-pid-1 --new-session --cap-drop ALL --ro-bind / / --dev /dev --proc /proc")
}

func launchConfined(spec Spec, p *plan) (*link, error) {
	if spec.Level == Landlock {
		return launchOnHost(spec, p, func(how *launcher) { p.grant(how.confinement) })
	}
	bwrap, err := findBubblewrap()
	if err != nil {
		return nil, err
	}
	if p.canWrite(bwrap) {
		return nil, fmt.Errorf("commands could replace %s: work in a folder that does not hold it", bwrap)
	}
	// Overlays need bubblewrap 0.11 and a file system that can carry them.
	if lock, err := p.claimLayer(); err == nil {
		if l, err := launchBubblewrap(spec, p, bwrap, lock); err == nil {
			return l, nil
		}
	}
	return launchBubblewrap(spec, p, bwrap, nil)
}

// launchBubblewrap takes over layer, a locked folder for overlays or nil.
func launchBubblewrap(spec Spec, p *plan, bwrap string, layer *os.File) (*link, error) {
	layerDir := ""
	if layer != nil {
		layerDir = layer.Name()
	}
	settings, settingsErr := p.writeSettings(settingsInside)
	caches, overlays, cachesErr := p.arrangeCaches(layerDir)
	self, err := os.Open("/proc/self/exe")
	defer closeAll(self)
	if err := errors.Join(settingsErr, cachesErr, err); err != nil {
		closeAll(layer)
		return nil, err
	}
	c := p.confinement(Bubblewrap)
	c.Listen, c.Loopback = spec.Proxy != nil, spec.Loopback
	c.Watch = slices.DeleteFunc(slices.Clone(p.guarded), isPlain)
	c.Write = append(slices.Clone(p.writable), "/tmp", "/var/tmp", "/dev", p.privateCaches())
	for _, o := range overlays {
		c.Write = append(c.Write, o.source)
	}
	l, fds, err := launch(spec, launcher{
		wrapper:     slices.Concat([]string{bwrap}, isolation(), p.mounts(overlays), []string{"--"}),
		program:     fmt.Sprintf("/proc/self/fd/%d", programFD),
		env:         p.environment("/tmp", settings, caches),
		files:       []*os.File{self},
		confinement: c,
		release:     func() { closeAll(layer) },
	})
	if err != nil {
		return nil, err
	}
	if err := l.serveListeners(spec, fds); err != nil {
		return nil, errors.Join(err, l.close())
	}
	return l, nil
}

// serveListeners takes over the sockets that the supervisor has opened on its loopback.
func (l *link) serveListeners(spec Spec, fds []int) (err error) {
	expected := len(spec.Loopback)
	if spec.Proxy != nil {
		expected++
	}
	if len(fds) != expected {
		err = errors.New("the proxy's socket did not arrive: too many files may be open")
	}
	for i, fd := range fds {
		socket := os.NewFile(uintptr(fd), "listener")
		var listener net.Listener
		if err == nil {
			listener, err = net.FileListener(socket)
		}
		switch closeAll(socket); {
		case err != nil:
		case i < len(spec.Loopback):
			l.stopWhenGone(listener, spec.Forward(listener, spec.Loopback[i]))
		default:
			l.serveProxy(spec, listener)
		}
	}
	return err
}

// mounts returns the arguments that build the commands' view of the files.
func (p *plan) mounts(overlays []overlay) (args []string) {
	// A folder with a mount on it can't be renamed, even when a later mount
	// covers that one. Covered, it is no barrier to moving files in and out.
	for _, dir := range p.pinned {
		args = append(args, "--ro-bind", dir, dir)
	}
	type mount struct {
		path string
		args []string
	}
	mounts := []mount{
		{"/tmp", []string{"--bind", p.scratch.temp()}},
		{settingsInside, []string{"--ro-bind", p.scratch.settings()}},
	}
	var sealed []string
	for _, r := range p.regions {
		how := []string{"--ro-bind", r.path}
		switch {
		case r.access == readWrite:
			how = []string{"--bind", r.path}
		case r.access == readOnly:
		case r.path == "/tmp", r.path == "/dev", r.path == "/proc":
			continue
		case r.path == "/var/tmp":
			how = []string{"--bind", p.scratch.temp()}
		case fspath.IsDir(r.path):
			how, sealed = []string{"--tmpfs"}, append(sealed, "--remount-ro", r.path)
		case r.path == filepath.Join(p.Home, ".npmrc"):
			how = []string{"--ro-bind", filepath.Join(p.scratch.settings(), "npmrc")}
		default:
			how = []string{"--ro-bind", os.DevNull} // No device opens on such a mount.
		}
		mounts = append(mounts, mount{r.path, how})
	}
	mounts = append(mounts, mount{p.privateCaches(), []string{"--bind", p.privateCaches()}})
	for _, o := range overlays {
		mounts = append(mounts, mount{o.source, []string{"--overlay-src", o.source, "--overlay", o.upper, o.work}})
	}
	// Some programs don't start without a home, which a temp folder would hide.
	if len(p.Programs) > 0 && p.Home != "" && !p.canRead(p.Home) && p.mayOpen(p.Home) {
		mounts = append(mounts, mount{p.Home, []string{"--dir"}})
	}
	linked := map[string]bool{}
	for _, link := range p.shortcuts {
		if !linked[link.path] && !p.canRead(link.path) && p.mayOpen(link.path) {
			mounts, linked[link.path] = append(mounts, mount{link.path, []string{"--symlink", link.target}}), true
		}
	}
	slices.SortStableFunc(mounts, func(a, b mount) int { return strings.Compare(a.path, b.path) })
	for _, m := range mounts {
		p.scratch.clearWayTo(m.path)
		args = append(append(args, m.args...), m.path)
	}
	return append(args, sealed...)
}

// clearWayTo removes any link that a command has left in the private /tmp on
// the way to a mount point, since bubblewrap would follow it.
func (s scratch) clearWayTo(mountPoint string) {
	rest, ok := strings.CutPrefix(strings.TrimPrefix(mountPoint, "/var"), "/tmp/")
	if !ok {
		return
	}
	path := s.temp()
	for name := range strings.SplitSeq(rest, "/") {
		path = filepath.Join(path, name)
		if _, err := os.Readlink(path); err == nil {
			_ = os.Remove(path) // If it stays, bubblewrap reports where it leads.
			return
		}
	}
}
