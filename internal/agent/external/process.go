package external

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"strconv"
	"sync"
	"time"

	acp "github.com/coder/acp-go-sdk"

	"reeve/internal/agent/cell"
	"reeve/internal/agent/session"
	"reeve/internal/guard/sandbox"
	"reeve/internal/guard/secret"
)

// maxUnsent is how many messages may wait for an agent to read them.
const maxUnsent = 1024

// Patience is how long an agent is waited for. Zero stands for the usual.
type Patience struct {
	// Start is for each step up to an open session, and Silence for a word in mid-turn.
	Start, Silence      time.Duration
	Mode, Cancel, Close time.Duration
}

func (p Patience) orUsual() Patience {
	if p == (Patience{}) {
		return Patience{45 * time.Second, 30 * time.Minute, 10 * time.Second, 5 * time.Second, 2 * time.Second}
	}
	return p
}

// A process is a running agent, with the one session that it holds for Reeve. Only
// send, reply and fail may be called by two goroutines at once.
type process struct {
	cell     *cell.Cell
	spec     cell.Spec
	masker   *secret.Masker
	patience Patience

	// inbox has no buffer, so an agent that outruns the ledger waits on its own pipe.
	// Once it is closed, lines and readErr may be read.
	inbox   chan message
	lines   *lineReader
	readErr error
	outbox  chan []byte
	lastID  int

	life    context.Context
	end     context.CancelFunc
	pumps   sync.WaitGroup
	closing sync.Once
	// exit is set by closing, and lost too if the agent did not end by itself.
	exit sandbox.Exit
	lost error

	greeting
	settings
	commands []Command
	// cost is the session's total as the agent last gave it, in dollars.
	cost float64
}

func spawn(ctx context.Context, spec cell.Spec, dir string, within session.Enclosure, masker *secret.Masker, patience Patience) (*process, error) {
	c, err := cell.Start(ctx, spec, dir, within)
	if err != nil {
		return nil, err
	}
	p := &process{cell: c, spec: spec, masker: masker, patience: patience.orUsual()}
	p.inbox, p.outbox, p.lines = make(chan message), make(chan []byte, maxUnsent), newLineReader(c.Stdout, MaxLine)
	p.life, p.end = context.WithCancel(context.WithoutCancel(ctx))
	p.pumps.Go(p.read)
	p.pumps.Go(p.write)
	p.pumps.Go(func() {
		// What the agent leaves behind would hold its stdout open.
		<-c.Done()
		_ = c.End()
	})
	return p, nil
}

func (p *process) read() {
	defer close(p.inbox)
	for {
		m, err := p.lines.next()
		if p.readErr = err; err != nil {
			return
		}
		select {
		case p.inbox <- m:
		case <-p.life.Done():
		}
	}
}

func (p *process) write() {
	for {
		select {
		case line := <-p.outbox:
			_, _ = p.cell.Write(p.life, line) // An agent that can't be written to is found dead or silent.
		case <-p.life.Done():
			return
		}
	}
}

// send never waits. An agent that has stopped reading is ended.
func (p *process) send(m message) {
	m.Version = "2.0"
	select {
	case p.outbox <- append(encode(m), '\n'):
	default:
		_ = p.cell.End()
	}
}

// encode is for Reeve's own values, all of which can be encoded.
func encode(value any) json.RawMessage {
	data, _ := json.Marshal(value)
	return data
}

func (p *process) request(method string, params any) (id string) {
	p.lastID++
	id = strconv.Itoa(p.lastID)
	p.send(message{ID: json.RawMessage(id), Method: method, Params: encode(params)})
	return id
}

func (p *process) reply(to message, result any) { p.send(message{ID: to.ID, Result: encode(result)}) }

func (p *process) fail(to message, code int, why string) {
	p.send(message{ID: to.ID, Error: &rpcError{Code: code, Message: p.masker.Mask(why)}})
}

// call makes a request outside a prompt. Of what the agent sends meanwhile, such as
// the replay of a loaded session, only the session's state is kept.
func (p *process) call(ctx context.Context, limit time.Duration, method string, params any) (json.RawMessage, error) {
	id, timeUp := p.request(method, params), time.After(limit)
	for {
		select {
		case m, alive := <-p.inbox:
			switch {
			case !alive:
				return nil, p.ended()
			case m.Method != "":
				p.overhear(m)
			case string(m.ID) != id:
			case m.Error != nil:
				return nil, m.Error
			default:
				return m.Result, nil
			}
		case <-timeUp:
			return nil, p.silent("did not answer "+method+" within", limit)
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
}

func (p *process) overhear(m message) {
	switch {
	case m.Method == acp.ClientMethodSessionUpdate:
		p.track(lenient[struct{ Update update }](m.Params).Update)
	case !m.isRequest():
	case m.Method == acp.ClientMethodSessionRequestPermission:
		p.reply(m, cancelled())
	default:
		p.fail(m, codeNoMethod, "Reeve serves requests only during a prompt")
	}
}

// track keeps the session's state up to date.
func (p *process) track(u update) {
	switch u.SessionUpdate {
	case "current_mode_update":
		p.setMode(u.CurrentModeID)
	case "config_option_update":
		p.setOptions(u.ConfigOptions)
	case "available_commands_update":
		p.commands = tidyCommands(p.masker, u.AvailableCommands)
	case "usage_update":
		// An agent that does not know its model's price says 0.
		if u.Cost.Currency == "USD" && u.Cost.Amount > 0 {
			p.cost = u.Cost.Amount
		}
	}
}

// ended explains why the agent's messages have ended, which may be Reeve's doing.
func (p *process) ended() error {
	crash := p.crashed()
	return cmp.Or(p.cell.Unguarded(), crash)
}

// isGone reports an agent that has ended.
func (p *process) isGone() bool {
	select {
	case <-p.cell.Done():
		return true
	default:
		return p.life.Err() != nil
	}
}

// close lets the agent end by itself, and then ends its whole tree.
func (p *process) close() { p.closeAfter(p.patience.Close) }

func (p *process) closeAfter(grace time.Duration) {
	p.closing.Do(func() {
		p.end()
		p.cell.CloseInput()
		if grace > 0 {
			select {
			case <-p.cell.Done():
			case <-time.After(grace):
			}
		}
		_ = p.cell.Close() // A tree that outlasts this dies with its supervisor.
		p.pumps.Wait()
		p.exit, p.lost = p.cell.Wait()
	})
}

func asRPC(err error) *rpcError {
	refusal, _ := errors.AsType[*rpcError](err)
	return refusal
}
