package executor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/signal"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"

	"reeve/internal/guard/sandbox"
	"reeve/internal/platform/fspath"
	"reeve/internal/platform/mux"
)

// Serve must follow sandbox.Supervise in main. It returns at once, unless this process was
// started as an outpost: then it never returns.
func Serve() {
	if len(os.Args) != 3 || os.Args[1] != outpostFlag {
		return
	}
	if err := serveOutpost(os.Args[2]); err != nil {
		_, _ = fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	os.Exit(0)
}

// An outpost runs one sandbox for a Reeve elsewhere, for as long as it hears from that.
type outpost struct {
	link        *mux.Link
	connections chan struct{}
	lastID      atomic.Int64
	store

	mu      sync.Mutex
	hello   hello
	far     far
	box     *sandbox.Sandbox // nil until the first command
	bounds  sandbox.Bounds   // those of the command that is starting
	started map[int]*started
}

// started is a command, with the pipe of its own output if it has one.
type started struct {
	*sandbox.Process
	stdout *os.File
}

func serveOutpost(dir string) (err error) {
	o := &outpost{connections: make(chan struct{}, maxConnections), started: map[int]*started{}}
	if o.dir, err = filepath.Abs(dir); err != nil {
		return err
	}
	if err := os.MkdirAll(o.dir, 0o700); err != nil {
		return err
	}
	o.dir = fspath.Real(o.dir)
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGHUP, syscall.SIGTERM, syscall.SIGINT)
	defer stop()
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	if _, err := fmt.Println(greeting); err != nil {
		return err
	}
	o.mu.Lock()
	// A read of standard input can't be interrupted, so the link ends with the process.
	o.link = mux.New(mux.Far, os.Stdin, os.Stdout, func() {}, o.serve)
	o.mu.Unlock()
	select {
	case <-o.link.Done():
	case <-ctx.Done():
		o.link.Fail(context.Cause(ctx))
	}
	if o.mu.Lock(); o.box != nil {
		err = o.box.Close()
	}
	return errors.Join(err, o.leave())
}

func (o *outpost) serve(s *mux.Stream) {
	q, err := mux.Receive[request](s)
	if err != nil {
		return
	}
	o.mu.Lock()
	box, c := o.box, o.started[q.ID]
	o.mu.Unlock()
	switch q.Verb {
	case verbHello:
		err := o.greet(*q.Hello)
		answer(s, reply{Far: &o.far}, err)
	case verbLay:
		answer(s, reply{}, o.lay(q.Folders))
	case verbList, verbPush, verbPull:
		answer(s, reply{}, nil)
		answer(s, reply{}, o.exchange(s, q))
	case verbStart:
		o.run(s, q)
	case verbInput:
		answer(s, reply{}, nil)
		c.feed(s)
	case verbOutput:
		answer(s, reply{}, nil)
		_, _ = io.Copy(s, c.stdout) // It ends with the program, or with the link.
		closeAll(c.stdout)
	case verbStop:
		if c != nil {
			c.Stop()
		}
		answer(s, reply{}, nil)
	case verbDial:
		conn, err := box.Dial(context.Background(), q.ID)
		if answer(s, reply{}, err); err == nil {
			join(o.link, s, conn)
		}
	default:
		if box != nil {
			err = map[verb]func() error{verbFreeze: box.Freeze, verbThaw: box.Thaw, verbEnd: box.Close}[q.Verb]()
		}
		answer(s, reply{Undone: o.undone()}, err)
	}
}

func (o *outpost) greet(h hello) (err error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.hello, o.far = h, far{System: runtime.GOOS + "/" + runtime.GOARCH, Home: fspath.Real(cmp.Or(os.Getenv("HOME"), "/"))}
	if o.far.Program, err = os.Executable(); err != nil {
		return err
	}
	if o.far.Support = (sandbox.Support{Level: sandbox.None}); h.Level != sandbox.None {
		o.far.Support = sandbox.Probe(context.Background(), h.Level)
	}
	if h.Sweep != nil {
		o.far.Swept, err = o.sweep(h.Identity, *h.Sweep, o.far.Program)
	} else if h.Pool != "" {
		err = o.claim(h.Identity, h.Pool)
		o.far.Files = o.slot
	}
	return err
}

func (o *outpost) undone() (paths []string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, c := range o.started {
		paths = append(paths, c.TakeUndone()...)
	}
	return paths
}

// open makes the sandbox. In a container it has no level of its own, and the proxy is on the container's loopback.
func (o *outpost) open(q start) (*sandbox.Sandbox, error) {
	spec := sandbox.Spec{Owner: o.slot, Level: o.far.Support.Level, Env: o.environment(q)}
	spec.Bounds = func() (sandbox.Bounds, error) { return o.bounds, nil }
	if spec.Loopback, spec.Forward = o.hello.Loopback, o.lendPort; spec.Level != sandbox.Bubblewrap {
		spec.Loopback = o.lendOwnLoopback()
	}
	if o.hello.Proxy && spec.Level != sandbox.None {
		spec.Proxy = o.lendProxy
	} else if o.hello.Proxy {
		listener, err := net.Listen("tcp4", "127.0.0.1:0")
		if err != nil {
			return nil, fmt.Errorf("listening for the proxy: %w", err)
		}
		env, _ := o.lendProxy(listener)
		spec.Env = overlaid(spec.Env, append(env, "ALL_PROXY=", "all_proxy=")...)
	}
	return sandbox.New(spec), nil
}

func (o *outpost) environment(q start) []string {
	env, named := os.Environ(), regexp.MustCompile(`\$\{(?:containerEnv:)?(\w+)(?::([^}]*))?\}`)
	get := func(name string) string {
		if i := slices.IndexFunc(env, func(entry string) bool { return strings.HasPrefix(entry, name+"=") }); i >= 0 {
			return env[i][len(name)+1:]
		}
		return ""
	}
	for _, entry := range q.Set {
		env = overlaid(env, named.ReplaceAllStringFunc(entry, func(variable string) string {
			parts := named.FindStringSubmatch(variable)
			return cmp.Or(get(parts[1]), parts[2])
		}))
	}
	path := slices.Concat(q.Path, []string{cmp.Or(get("PATH"), "/usr/local/bin:/usr/bin:/bin"), filepath.Dir(o.far.Program)})
	return overlaid(env, append(q.Env, "PATH="+strings.Join(path, ":"))...)
}

func overlaid(env []string, more ...string) []string {
	for _, entry := range more {
		name, _, _ := strings.Cut(entry, "=")
		env = append(slices.DeleteFunc(env, func(old string) bool { return strings.HasPrefix(old, name+"=") }), entry)
	}
	return env
}

func (o *outpost) start(id int, q start) (_ *started, _ *sandbox.Sandbox, err error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.box == nil {
		if o.box, err = o.open(q); err != nil {
			return nil, nil, err
		}
	}
	b := q.Bounds
	// Other tasks' copies are here too.
	b.Home, b.Hide, b.Read = o.far.Home, append(b.Hide, fspath.EscapeGlob(o.homes())), append(b.Read, filepath.Dir(o.far.Program))
	if o.bounds = b; !b.Disposable {
		o.bounds.Cache = o.cache()
	}
	c, command := &started{}, sandbox.Command{Script: string(q.Script), Dir: string(q.Dir), Input: q.Input, Outside: q.Outside}
	if q.Stdout {
		if c.stdout, command.Stdout, err = os.Pipe(); err != nil {
			return nil, nil, err
		}
		defer closeAll(command.Stdout)
	}
	if c.Process, err = o.box.Start(context.Background(), command); err != nil {
		closeAll(c.stdout)
		return nil, nil, err
	}
	o.started[id] = c
	return c, o.box, nil
}

// run tells of a command until Reeve lets go of it.
func (o *outpost) run(s *mux.Stream, q request) {
	c, box, err := o.start(q.ID, *q.Start)
	if answer(s, reply{}, err); err != nil {
		return
	}
	var telling sync.WaitGroup
	telling.Go(func() {
		c.Tap(func(output []byte) {
			for piece := range slices.Chunk(output, batchSize) {
				_ = s.Send(news{Output: piece}) // A stream that fails is closed.
			}
		})
		exit, err := c.Wait()
		n := news{Ending: &sandbox.Ending{Code: exit.Code, Dir: exit.Dir, Bound: box.Explain(exit)}}
		if err != nil {
			n.Error = err.Error()
		}
		_ = s.Send(n)
	})
	for _, err := mux.Receive[nudge](s); err == nil; _, err = mux.Receive[nudge](s) {
		_ = c.OpenInput() // It fails only once the input is closed.
	}
	telling.Wait()
	c.Release()
	o.mu.Lock()
	defer o.mu.Unlock()
	delete(o.started, q.ID)
}

func (c *started) feed(s *mux.Stream) {
	defer c.CloseInput()
	buf := make([]byte, 32<<10)
	for n, err := s.Read(buf); err == nil; n, err = s.Read(buf) {
		if _, err := c.Write(context.Background(), buf[:n]); err != nil {
			return
		}
	}
}
