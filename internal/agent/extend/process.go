package extend

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"reeve/internal/agent/profile"
	"reeve/internal/guard/sandbox"
	"reeve/internal/platform/text"
)

const (
	// maxMessage is the size, in bytes, of the longest message from a server.
	maxMessage = 16 << 20
	// lastLines of a server's other output are kept, if each is under maxLastLine bytes.
	lastLines   = 3
	maxLastLine = 2000
	writeTime   = 10 * time.Second
)

// A process is a server on stdio. Confined or not, it runs under a supervisor that ends
// its whole tree if Reeve dies.
type process struct {
	box     *sandbox.Sandbox
	command sandbox.Command
	reader  *io.PipeReader
	writer  *io.PipeWriter

	mu      sync.Mutex
	partial []byte
	words   []string
}

func newProcess(s *peer) *process {
	var quoted strings.Builder
	for _, word := range append([]string{s.Command}, s.Args...) {
		quoted.WriteString("'" + strings.ReplaceAll(word, "'", `'\''`) + "' ")
	}
	// A command has one pipe for all its output. Held back to the end by tail,
	// stderr can't land in the middle of a message.
	script := "{ " + quoted.String() + "2>&1 >&3 3>&- | command -p tail -n 3; } 3>&1"
	p := &process{command: sandbox.Command{Script: script, Dir: s.Dir, Input: sandbox.OpenedInput}}
	p.reader, p.writer = io.Pipe()
	spec := sandbox.Spec{Env: s.environment(), Filter: func(io.Writer) io.WriteCloser { return p }}
	if s.confined() {
		p.box = s.Confine(spec, s.programs())
	} else {
		p.box = sandbox.New(spec)
	}
	return p
}

func (p *peer) environment() []string {
	env := append([]string{}, p.Environ...)
	for _, name := range []string{"PATH", "HOME", "USER", "LOGNAME", "SHELL", "LANG", "LC_ALL", "TMPDIR", "TZ"} {
		if p.Environ == nil && p.Getenv(name) != "" {
			env = append(env, name+"="+p.Getenv(name))
		}
	}
	for name, value := range p.Env {
		env = append(slices.DeleteFunc(env, func(had string) bool { return strings.HasPrefix(had, name+"=") }), name+"="+value)
	}
	return env
}

// programs lists what the command needs to read, wherever that is installed.
func (p *peer) programs() []string {
	path := cmp.Or(p.Env["PATH"], p.Getenv("PATH"))
	paths := append(filepath.SplitList(path), profile.Locate(p.Command, path, p.Getenv("HOME")))
	for _, arg := range p.Args {
		if info, err := os.Stat(arg); err == nil && info.Mode().IsRegular() {
			paths = append(paths, arg)
		}
	}
	return slices.DeleteFunc(paths, func(path string) bool { return !filepath.IsAbs(path) })
}

// Connect implements mcp.Transport.
func (p *process) Connect(ctx context.Context) (mcp.Connection, error) {
	running, err := p.box.Start(ctx, p.command)
	if err != nil {
		return nil, err
	}
	return (&mcp.IOTransport{Reader: p.reader, Writer: input{running}, MaxLineLength: maxMessage}).Connect(ctx)
}

// Write takes the server's output, and passes on only the lines that are messages.
func (p *process) Write(data []byte) (int, error) {
	for piece := range bytes.Lines(data) {
		if p.partial = append(p.partial, piece...); len(p.partial) > maxMessage {
			p.partial = nil
			p.note(fmt.Sprintf("(a line of over %d MiB)", maxMessage>>20))
			return len(data), p.Close()
		}
		if !bytes.HasSuffix(piece, []byte("\n")) {
			break
		}
		line := p.partial
		if p.partial = nil; bytes.HasPrefix(line, []byte("{")) && bytes.Contains(line, []byte(`"jsonrpc"`)) {
			if err := text.CheckValues(line); err != nil {
				p.note("(a message that " + err.Error() + ")")
				return len(data), p.Close()
			}
			_, _ = p.writer.Write(line) // It fails only once the link is cut.
		} else {
			p.note(string(line))
		}
	}
	return len(data), nil
}

// Close says that the server's output has ended.
func (p *process) Close() error { return p.writer.Close() }

// note drops a long line whole, since a cut could leave half a secret.
func (p *process) note(line string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if line = strings.TrimSpace(line); line != "" && len(line) < maxLastLine {
		p.words = append(p.words[max(len(p.words)+1-lastLines, 0):], line)
	}
}

func (p *process) lastWords() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return strings.Join(p.words, "\n")
}

func (p *process) cut() {
	_ = p.reader.Close()
	_ = p.box.Close() // Nothing more can be done about a process that won't end.
}

// An input is a server's stdin.
type input struct{ *sandbox.Process }

// Write gives up on a server that has stopped reading.
func (in input) Write(data []byte) (int, error) {
	ctx, cancel := context.WithTimeout(context.Background(), writeTime)
	defer cancel()
	return in.Process.Write(ctx, data)
}

func (in input) Close() error {
	in.CloseInput()
	return nil
}
