package executor

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"os"
	"runtime"
	"strconv"
	"strings"
	"time"

	"reeve/internal/platform/config"
	"reeve/internal/platform/hint"
)

const (
	usualDir = ".cache/reeve-executor"
	// pinnedAlias is what ssh calls a host whose key is in the settings.
	pinnedAlias = "reeve-pinned"
	// wanted starts the line by which a host that lacks the outpost asks for it.
	wanted = "reeve-wants "
	// bootstrap runs the outpost, and first installs it if need be. It has no quote, backslash or
	// newline, so that any login shell passes it on as it is.
	bootstrap = `cd && d=%s && p=$d/programs/%s && if test -x $p/reeve; then :; else ` +
		`(umask 077 && mkdir -p $p && echo ` + wanted + `$(uname -sm) && t=$p/part$$ && head -c %d >$t; ` +
		`test $(wc -c <$t) -eq %[3]d && chmod 700 $t && mv $t $p/reeve || { rm -f $t; exit 1; }) || exit 1; fi && exec $p/reeve ` + outpostFlag + ` $d`
)

// sshArguments outrank the person's ssh settings wherever those could skip the check of the
// host's key, or lend the host something of this machine's.
func (x *Executor) sshArguments() (args []string, err error) {
	options := strings.Fields(`IgnoreUnknown=KnownHostsCommand,UseKeychain BatchMode=yes StrictHostKeyChecking=yes UpdateHostKeys=no VerifyHostKeyDNS=no
		NoHostAuthenticationForLocalhost=no ControlPath=none ForwardAgent=no ForwardX11=no GSSAPIDelegateCredentials=no ClearAllForwardings=yes Tunnel=no
		PermitLocalCommand=no RemoteCommand=none RequestTTY=no EscapeChar=none ConnectTimeout=20 ServerAliveInterval=15 LogLevel=ERROR`)
	known := Expand(x.KnownHosts, x.Home)
	if x.HostKey != "" {
		known, options = x.ownFile("known_hosts"), append(options, "HostKeyAlias="+pinnedAlias, "CheckHostIP=no")
		part := known + rand.Text()
		if err := cmp.Or(os.WriteFile(part, []byte(pinnedAlias+" "+x.HostKey+"\n"), 0o600), os.Rename(part, known)); err != nil {
			return nil, err
		}
	}
	if known != "" {
		options = append(options, `UserKnownHostsFile="`+strings.ReplaceAll(known, "%", "%%")+`"`, "GlobalKnownHostsFile="+os.DevNull, "KnownHostsCommand=none")
	}
	if x.IdentityFile != "" {
		args, options = []string{"-i", Expand(x.IdentityFile, x.Home)}, append(options, "IdentitiesOnly=yes")
	}
	if x.User != "" {
		args = append(args, "-l", x.User)
	}
	if x.Port != 0 {
		args = append(args, "-p", strconv.Itoa(x.Port))
	}
	for _, option := range options {
		args = append(args, "-o", option)
	}
	return append(args, "--", x.Host), nil
}

// redialSSH tries again where the fault may pass. No command has been sent yet.
func (x *Executor) redialSSH(ctx context.Context) (*carrier, error) {
	for tries := 0; ; tries++ {
		c, err := x.dialSSH(ctx)
		if err == nil || tries == x.Redials || hint.Of(err) != "" {
			return c, err
		}
		select {
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		case <-time.After(time.Second << tries):
		}
	}
}

// dialSSH starts an outpost on the host.
func (x *Executor) dialSSH(ctx context.Context) (*carrier, error) {
	program, size, version, err := x.openProgram()
	if err != nil {
		return nil, fmt.Errorf("reading the program to send: %w", err)
	}
	defer closeAll(program)
	args, err := x.sshArguments()
	if err != nil {
		return nil, err
	}
	c, err := x.carry(append(args, "sh -c '"+fmt.Sprintf(bootstrap, dirOnHost(x.Executor), version, size)+"'")...)
	if err != nil {
		return nil, err
	}
	err = c.arrive(ctx, func(line string) error {
		_, system, asks := strings.Cut(line, wanted)
		if !asks {
			return nil
		}
		if _, err := x.program(strings.NewReplacer(" ", "/", "x86_64", "amd64", "aarch64", "arm64").Replace(strings.ToLower(system))); err != nil {
			return err
		}
		_, err := io.Copy(c.to, io.NewSectionReader(program, 0, size))
		return err
	})
	if err != nil {
		c.leave()
		return nil, x.adviseOnSSH(err)
	}
	return c, nil
}

// dirOnHost is the outpost's folder, from the account's home unless it is absolute.
func dirOnHost(x config.Executor) string { return strings.TrimPrefix(cmp.Or(x.Dir, usualDir), "~/") }

// openProgram also names the program's version, by its start, where Go puts a digest of the whole.
func (x *Executor) openProgram() (f *os.File, size int64, version string, err error) {
	path, err := x.program(runtime.GOOS + "/" + runtime.GOARCH)
	if x.Program == "" && runtime.GOOS == "linux" {
		path = "/proc/self/exe" // An upgrade may have replaced the file.
	}
	if err == nil {
		f, err = os.Open(path)
	}
	if err != nil {
		return nil, 0, "", err
	}
	head, err := io.ReadAll(io.LimitReader(f, 64<<10))
	if err == nil {
		size, err = f.Seek(0, io.SeekEnd)
	}
	if err != nil {
		closeAll(f)
	}
	return f, size, digest(head, strconv.FormatInt(size, 10)), err
}

func (x *Executor) adviseOnSSH(err error) error {
	switch words := err.Error(); {
	case strings.Contains(words, "has changed and you have requested strict"):
		return hint.With(fmt.Errorf("the key of %s is not the one that is known for it", x.Host), "Find out why before you change host_key or known_hosts.")
	case strings.Contains(words, "Host key verification failed"):
		return hint.With(fmt.Errorf("the key of %s is not known", x.Host),
			"Give executors.%s.host_key the line in the host's /etc/ssh/ssh_host_ed25519_key.pub, or check it once with ssh.", x.Title)
	case strings.Contains(words, "Permission denied ("):
		return hint.With(err, "Reeve types no password: give identity_file a key that the host accepts, or add one to ssh-agent.")
	}
	return err
}
