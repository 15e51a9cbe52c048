package store

import (
	"bufio"
	"encoding/hex"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

const (
	// bellsDir has a FIFO for each follower that listens, named OWNER.ID.STREAM.KIND.
	bellsDir = "bells"
	// relistAfter is how long a new bell may go unnoticed. A follower's first look comes later.
	relistAfter = pollEvery / 2
	// maxSignal is the size of the largest signal that reaches another process.
	maxSignal = 32 << 10

	forEvents, forSignals = "events", "signals"
)

// bells let processes that share a store wake each other's followers. Nobody waits
// for one: a ring that finds no room is dropped, as its hearer has yet to look anyway.
type bells struct {
	dir, owner string
	listening  atomic.Bool

	mu     sync.Mutex
	listed time.Time
	others []bell
}

type bell struct {
	path, stream string
	signals      bool
}

// Listen has other processes wake those who follow this store from now on, and send
// them their signals. They then cost nothing while nothing happens. Each holds a FIFO,
// so it is for a process with a few followers, and not for a server.
func (s *Store) Listen() { s.feed.bells.listening.Store(true) }

// of returns the other processes' bells that wanted picks.
func (b *bells) of(wanted func(bell) bool) []bell {
	b.mu.Lock()
	defer b.mu.Unlock()
	if time.Since(b.listed) > relistAfter {
		files, _ := os.ReadDir(b.dir) // With no folder, nobody has listened yet.
		b.listed, b.others = time.Now(), nil
		for _, f := range files {
			if parts := strings.Split(f.Name(), "."); len(parts) == 4 && parts[0] != b.owner {
				stream, _ := hex.DecodeString(parts[2])
				b.others = append(b.others, bell{filepath.Join(b.dir, f.Name()), string(stream), parts[3] == forSignals})
			}
		}
	}
	return slices.DeleteFunc(slices.Clone(b.others), func(other bell) bool { return !wanted(other) })
}

func (b bell) hears(stream string) bool { return b.stream == stream || b.stream == AllStreams }

// ring sends a line that follows whatever a full pipe has cut short. It removes a dead follower's bell.
func (b bell) ring(line []byte) {
	fd, err := syscall.Open(b.path, syscall.O_WRONLY|syscall.O_NONBLOCK|syscall.O_CLOEXEC, 0)
	if errors.Is(err, syscall.ENXIO) {
		_ = os.Remove(b.path)
	} else if err == nil {
		_, _ = syscall.Write(fd, slices.Concat([]byte{'\n'}, line))
		_ = syscall.Close(fd)
	}
}

// announce wakes those in other processes who follow these events.
func (f *feed) announce(events []Event) {
	for _, b := range f.bells.of(func(b bell) bool { return slices.ContainsFunc(events, func(e Event) bool { return b.hears(e.Stream) }) }) {
		b.ring(nil)
	}
}

// forward sends a signal to those in other processes who want it.
func (f *feed) forward(e Event, payload Payload) {
	wanting := f.bells.of(func(b bell) bool { return b.signals && b.hears(e.Stream) })
	if len(wanting) == 0 {
		return
	}
	// The feed's own position may lag, and the signal would then be taken for stale.
	e.Position, _ = f.read.Head(AllStreams)
	e.Data, _ = encode(payload)
	if line, err := json.Marshal(e); err == nil && len(line) < maxSignal {
		for _, b := range wanting {
			b.ring(append(line, '\n'))
		}
	}
}

// hang gives a follower a bell, and returns the way to take it down.
func (f *feed) hang(who *follower) (takeDown func(), err error) {
	id, kind := NewID(), forEvents
	if who.signals {
		kind = forSignals
	}
	b := bell{path: filepath.Join(f.bells.dir, strings.Join([]string{f.bells.owner, id, hex.EncodeToString([]byte(who.stream)), kind}, "."))}
	// It gets its name only once it is open, or it would be taken for a dead one's.
	unnamed := filepath.Join(f.bells.dir, id)
	if err := errors.Join(os.MkdirAll(f.bells.dir, 0o700), syscall.Mkfifo(unnamed, 0o600)); err != nil {
		return nil, err
	}
	fifo, err := os.OpenFile(unnamed, os.O_RDWR, 0)
	if err != nil {
		return nil, errors.Join(err, os.Remove(unnamed))
	}
	if err := os.Rename(unnamed, b.path); err != nil {
		return nil, errors.Join(err, fifo.Close(), os.Remove(unnamed))
	}
	var down atomic.Bool
	var hearer sync.WaitGroup
	hearer.Go(func() { f.hear(who, bufio.NewReaderSize(fifo, maxSignal), &down) })
	return func() {
		// On macOS a FIFO takes no deadline, and closing it ends no read.
		if down.Store(true); fifo.SetReadDeadline(time.Now()) != nil {
			_, _ = fifo.WriteString("\n")
		}
		hearer.Wait()
		_, _ = os.Remove(b.path), fifo.Close()
	}, nil
}

func (f *feed) hear(who *follower, lines *bufio.Reader, down *atomic.Bool) {
	for {
		line, err := lines.ReadSlice('\n')
		var signal Event
		switch {
		case err != nil && !errors.Is(err, bufio.ErrBufferFull), down.Load() && lines.Buffered() == 0:
			return
		case json.Unmarshal(line, &signal) == nil && signal.Seq == 0:
			f.relay(who, signal)
		}
		if lines.Buffered() == 0 {
			f.mu.Lock()
			f.catchUp()
			f.mu.Unlock()
		}
	}
}

// relay hands a follower another process's signal, after the events that came before it.
func (f *feed) relay(who *follower, signal Event) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if signal.Position > f.position {
		f.catchUp()
	}
	who.push(signal)
}
