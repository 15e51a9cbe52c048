package sandbox

import (
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
)

// A launcher says how to start one supervisor.
type launcher struct {
	// wrapper is the program, with its arguments, that confines it from outside.
	wrapper []string
	// program is the path by which the wrapper runs it.
	program string
	env     []string
	// files follow its socket, as descriptors 4 and up.
	files []*os.File
	// confinement is nil if it is unconfined.
	confinement *confinement
	// release runs once it is gone, or has failed to start.
	release func()
}

// confined starts a supervisor within bounds.
func (s *Sandbox) confined(b Bounds) (l *link, p *plan, err error) {
	if !slices.Contains(levels(), s.spec.Level) {
		return nil, nil, fmt.Errorf("this system has only %v", levels())
	}
	if len(s.spec.Loopback) > MaxLoopback {
		return nil, nil, fmt.Errorf("%d loopback ports are named, and the limit is %d", len(s.spec.Loopback), MaxLoopback)
	}
	if err := s.scratch.made(); err != nil {
		return nil, nil, err
	}
	if p, err = newPlan(b, s.scratch, s.spec.Env); err != nil {
		return nil, nil, err
	}
	if s.spec.Level == Bubblewrap {
		p.findFragile()
	}
	l, err = launchConfined(s.spec, p)
	return l, p, err
}

// launchOnHost starts a supervisor that shares the host's files and loopback.
// confine completes its launcher.
func launchOnHost(spec Spec, p *plan, confine func(*launcher)) (*link, error) {
	settings, err := p.writeSettings(p.scratch.settings())
	if err != nil {
		return nil, err
	}
	caches, _, err := p.arrangeCaches("")
	if err != nil {
		return nil, err
	}
	how := launcher{env: p.environment(p.scratch.temp(), settings, caches), confinement: p.confinement(spec.Level)}
	how.confinement.Loopback = spec.Loopback
	var listener net.Listener
	if spec.Proxy != nil {
		tcp, err := listenOnLoopback()
		if err != nil {
			return nil, err
		}
		listener, how.confinement.ProxyPort = tcp, tcp.Addr().(*net.TCPAddr).Port
	}
	confine(&how)
	l, _, err := launch(spec, how)
	switch {
	case listener != nil && err != nil:
		err = errors.Join(err, listener.Close())
	case listener != nil:
		l.serveProxy(spec, listener)
	}
	return l, err
}

// environment returns the commands' variables, less those that lead to the
// host's sockets and proxies.
func (p *plan) environment(temp string, more ...[]string) []string {
	env := without(p.env, "SSH_AUTH_SOCK", "GPG_AGENT_INFO", "DBUS_SESSION_BUS_ADDRESS", "XDG_RUNTIME_DIR", "DISPLAY",
		"WAYLAND_DISPLAY", "TMUX", "GOTMPDIR", "NPM_CONFIG_CACHE", "npm_config_userconfig",
		"HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "http_proxy", "https_proxy", "all_proxy")
	return with(env, append(slices.Concat(more...), "TMPDIR="+temp, "TMP="+temp, "TEMP="+temp)...)
}

func listenOnLoopback() (*net.TCPListener, error) {
	listener, err := net.ListenTCP("tcp4", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		return nil, fmt.Errorf("listening for the proxy: %w", err)
	}
	return listener, nil
}

// serveProxy has the proxy answer on listener for as long as the supervisor lives.
func (l *link) serveProxy(spec Spec, listener net.Listener) {
	env, stop := spec.Proxy(listener)
	l.env = env
	l.stopWhenGone(listener, stop)
}

func (l *link) stopWhenGone(listener net.Listener, stop func()) {
	l.workers.Go(func() {
		<-l.gone
		if stop != nil {
			stop()
		}
		_ = listener.Close() // stop may have closed it.
	})
}
