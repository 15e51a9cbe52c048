// Package postgres runs a PostgreSQL server of a test's or a benchmark's own, with its default settings.
package postgres

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"reeve/internal/platform/porttest"
)

// A Server listens on loopback, and trusts whoever connects.
type Server struct {
	URL string

	programs, dir, options string
	release                func()
}

// Start makes a server in dir, which must not exist. settings are written as name=value.
func Start(ctx context.Context, dir string, settings ...string) (*Server, error) {
	found, _ := filepath.Glob("/usr/lib/postgresql/*/bin/pg_ctl")
	if len(found) == 0 {
		return nil, errors.New("install Debian's postgresql package")
	}
	reserved, release, err := porttest.Reserve()
	if err != nil {
		return nil, err
	}
	port := strconv.Itoa(reserved)
	s := &Server{
		URL: "postgres://reeve@127.0.0.1:" + port + "/postgres?sslmode=disable", programs: filepath.Dir(slices.Max(found)), dir: dir,
		options: "-c listen_addresses=127.0.0.1 -c unix_socket_directories= -p " + port, release: release,
	}
	for _, setting := range settings {
		s.options += " -c " + setting
	}
	if err := s.run(ctx, "initdb", "--no-sync", "--auth=trust", "--username=reeve", "--encoding=UTF8", "--locale=C.UTF-8"); err != nil {
		release()
		return nil, err
	}
	return s, s.control(ctx, "start")
}

// Crash ends the server with no warning to its clients, and starts it again.
func (s *Server) Crash(ctx context.Context) error { return s.control(ctx, "restart") }

// Stop ends it for good.
func (s *Server) Stop() error {
	defer s.release()
	return s.control(context.Background(), "stop")
}

// Processor is the time that all the server's processes have taken, those that have ended too.
func (s *Server) Processor() (spent time.Duration, err error) {
	pids, err := os.ReadFile(filepath.Join(s.dir, "postmaster.pid"))
	pid, _, _ := strings.Cut(string(pids), "\n")
	children, errChildren := os.ReadFile(fmt.Sprintf("/proc/%s/task/%[1]s/children", pid))
	for _, pid := range append(strings.Fields(string(children)), pid) {
		stat, _ := os.ReadFile("/proc/" + pid + "/stat")
		if fields := strings.Fields(string(stat)); len(fields) > 17 {
			for _, field := range fields[13:17] {
				ticks, _ := strconv.Atoi(field)
				spent += time.Duration(ticks) * 10 * time.Millisecond
			}
		}
	}
	return spent, errors.Join(err, errChildren)
}

func (s *Server) control(ctx context.Context, verb string) error {
	return s.run(ctx, "pg_ctl", verb, "--wait", "--mode=immediate", "--log="+filepath.Join(s.dir, "log"), "--options="+s.options)
}

func (s *Server) run(ctx context.Context, program string, args ...string) error {
	args = append([]string{filepath.Join(s.programs, program), "--pgdata=" + s.dir}, args...)
	if os.Geteuid() == 0 {
		// PostgreSQL refuses to run as root.
		args = append([]string{"unshare", "--user", "--map-user=nobody", "--map-group=nogroup"}, args...)
	}
	if out, err := exec.CommandContext(ctx, args[0], args[1:]...).CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", program, err, out)
	}
	return nil
}
