// Package companion runs a program beside an agent's commands, in their sandbox, and trades
// JSON messages with it. No call waits past its context for one that hangs or has died.
package companion

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/textproto"
	"os"
	"strconv"
	"strings"
	"sync"
	"time"

	"reeve/internal/guard/sandbox"
	"reeve/internal/platform/text"
)

const (
	// maxMessage is the size, in bytes, of the longest message from a program.
	maxMessage = 32 << 20
	writeTime  = 10 * time.Second
)

var errLong = fmt.Errorf("a message was over %d MiB", maxMessage>>20)

// A Framing says where a message ends.
type Framing int

// The framings.
const (
	// Headers is that of language servers: JSON-RPC, after a Content-Length.
	Headers Framing = iota
	// NULs is that of Chromium's pipe.
	NULs
)

// A Message is a request, an answer or, with no ID, a notice.
type Message struct {
	Version string          `json:"jsonrpc,omitempty"`
	ID      json.RawMessage `json:"id,omitempty"`
	Session string          `json:"sessionId,omitempty"`
	Method  string          `json:"method,omitempty"`
	Params  json.RawMessage `json:"params,omitempty"`
	Result  json.RawMessage `json:"result,omitempty"`
	Error   *Refusal        `json:"error,omitempty"`
}

// A Refusal is the program's own answer that a request has failed.
type Refusal struct {
	Message string `json:"message"`
}

func (r *Refusal) Error() string { return r.Message }

// An Object is the parameters of a message.
type Object = map[string]any

// A Program is one that runs. Its methods may be called at once.
type Program struct {
	process *sandbox.Process
	output  *os.File
	framing Framing
	writing sync.Mutex

	mu      sync.Mutex
	lastID  int
	waiting map[string]chan Message

	gone chan struct{}
	why  error // set before gone closes
}

// Start runs a script. hear gets each message that is no answer, in order, and must not wait for one.
func Start(ctx context.Context, box *sandbox.Sandbox, script, dir string, framing Framing, hear func(*Program, Message)) (*Program, error) {
	ours, theirs, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	process, err := box.Start(ctx, sandbox.Command{Script: script, Dir: dir, Input: sandbox.OpenedInput, Stdout: theirs, Here: true})
	if _ = theirs.Close(); err != nil {
		return nil, errors.Join(err, ours.Close())
	}
	p := &Program{process: process, output: ours, framing: framing, waiting: map[string]chan Message{}, gone: make(chan struct{})}
	go p.listen(hear) // Close waits for it.
	return p, nil
}

func (p *Program) listen(hear func(*Program, Message)) {
	defer close(p.gone)
	limited := &io.LimitedReader{R: p.output}
	in := bufio.NewReaderSize(limited, 64<<10)
	for {
		limited.N = maxMessage
		m, err := p.read(in)
		if err != nil {
			p.process.Stop()
			exit, _ := p.process.Wait() // Its last words say more.
			if limited.N == 0 {
				err = errLong
			}
			p.why = fmt.Errorf("it has ended (%w): %s", err, text.Tail(strings.TrimSpace(exit.Output.Text(4<<10)), 600))
			return
		}
		if m.Method != "" {
			hear(p, m)
			continue
		}
		p.mu.Lock()
		if answered, ok := p.waiting[string(m.ID)]; ok {
			delete(p.waiting, string(m.ID))
			answered <- m
		}
		p.mu.Unlock()
	}
}

func (p *Program) read(in *bufio.Reader) (m Message, err error) {
	if p.framing == NULs {
		data, err := in.ReadBytes(0)
		if err != nil {
			return m, err
		}
		err = json.Unmarshal(data[:len(data)-1], &m)
		return m, err
	}
	header, err := textproto.NewReader(in).ReadMIMEHeader()
	if err != nil {
		return m, err
	}
	size, err := strconv.Atoi(header.Get("Content-Length"))
	if err != nil || size < 0 {
		return m, errors.New("a message has no fit Content-Length")
	} else if size > maxMessage {
		return m, errLong
	}
	data := make([]byte, size)
	if _, err := io.ReadFull(in, data); err != nil {
		return m, err
	}
	// The browser's are counted where they are decoded: the tree of a long page honestly has more.
	if err := text.CheckValues(data); err != nil {
		return m, fmt.Errorf("a message %w", err)
	}
	err = json.Unmarshal(data, &m)
	return m, err
}

// Send writes a message, with params unless those are nil. A program that does not read it is ended.
func (p *Program) Send(m Message, params any) (err error) {
	if params != nil {
		if m.Params, err = json.Marshal(params); err != nil {
			return err
		}
	}
	if p.framing == Headers {
		m.Version = "2.0"
	}
	data, err := json.Marshal(m)
	if err != nil {
		return err
	}
	if p.framing == Headers {
		data = append(fmt.Appendf(nil, "Content-Length: %d\r\n\r\n", len(data)), data...)
	} else {
		data = append(data, 0)
	}
	p.writing.Lock()
	defer p.writing.Unlock()
	ctx, cancel := context.WithTimeoutCause(context.Background(), writeTime, errors.New("it has stopped reading"))
	defer cancel()
	if _, err = p.process.Write(ctx, data); err != nil {
		p.process.Stop()
	}
	return err
}

// Call makes a request, and decodes its answer into result unless that is nil. session is Chromium's, or "".
func (p *Program) Call(ctx context.Context, session, method string, params, result any) error {
	answered := make(chan Message, 1)
	p.mu.Lock()
	p.lastID++
	id := strconv.Itoa(p.lastID)
	p.waiting[id] = answered
	p.mu.Unlock()
	defer func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		delete(p.waiting, id)
	}()
	// A failure to send ends the program, whose last words say more.
	_ = p.Send(Message{ID: json.RawMessage(id), Session: session, Method: method}, params)
	select {
	case m := <-answered:
		if m.Error != nil {
			return m.Error
		} else if result == nil || m.Result == nil {
			return nil
		}
		return json.Unmarshal(m.Result, result)
	case <-p.gone:
		return p.why
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// Gone is closed once the program has ended.
func (p *Program) Gone() <-chan struct{} { return p.gone }

// Runs reports whether there is a program, and it has not ended.
func (p *Program) Runs() bool {
	if p == nil {
		return false
	}
	select {
	case <-p.gone:
		return false
	default:
		return true
	}
}

// Close ends the program with all that it started, if there is one.
func (p *Program) Close() {
	if p != nil {
		_ = p.output.Close() // That is what ends the listener, which ends the process.
		<-p.gone
	}
}
