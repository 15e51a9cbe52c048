// Package mux carries many streams over one pair of pipes. A stream that nobody reads
// holds up no other, and the other end is not trusted: what it can make this one hold
// is bounded, and a link that falls silent ends.
package mux

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"
)

const (
	// MaxStreams is how many streams the other end may have open.
	MaxStreams = 512
	// window is how much of a stream may be sent and not yet read.
	window     = 1 << 20
	maxFrame   = 64 << 10
	headerSize = 9
	pulse      = 10 * time.Second
	// Silence is how long a link lasts with nothing heard.
	Silence = time.Minute
)

// ErrClosed is the fate of a link or a stream that was closed.
var ErrClosed = errors.New("the link is closed")

// A kind says what a frame is. Each is its kind, its stream and a size.
type kind byte

const (
	kindPulse kind = iota
	kindOpen
	kindData   // is followed by that many bytes
	kindCredit // says that so many were read
	kindEnd    // of what this side writes
	kindClose
)

// A Side tells the two ends of a link apart.
type Side uint32

// The sides.
const (
	Near Side = 1
	Far  Side = 2
)

// A Link is one end of the pipes.
type Link struct {
	serve   func(*Stream)
	hangUp  func()
	done    chan struct{}
	work    sync.WaitGroup
	writing sync.Mutex
	w       io.Writer

	mu      sync.Mutex
	next    uint32
	served  int
	streams map[uint32]*Stream
	fate    error
}

// New starts a link. serve is called, in a goroutine of its own, with each stream that the
// other end opens, which is closed afterwards. hangUp must make reads and writes return.
func New(side Side, r io.Reader, w io.Writer, hangUp func(), serve func(*Stream)) *Link {
	l := &Link{serve: serve, hangUp: hangUp, w: w, next: uint32(side), done: make(chan struct{}), streams: map[uint32]*Stream{}}
	l.work.Go(func() { l.Fail(l.listen(bufio.NewReaderSize(r, maxFrame), side)) })
	l.work.Go(l.beat)
	return l
}

func (l *Link) beat() {
	tick := time.NewTicker(pulse)
	defer tick.Stop()
	for {
		select {
		case <-l.done:
			return
		case <-tick.C:
			_ = l.send(kindPulse, 0, 0, nil) // A failure ends the link.
		}
	}
}

func (l *Link) listen(r io.Reader, side Side) error {
	silent := time.AfterFunc(Silence, func() { l.Fail(fmt.Errorf("nothing was heard for %v", Silence)) })
	defer silent.Stop()
	buf := make([]byte, maxFrame)
	for {
		if _, err := io.ReadFull(r, buf[:headerSize]); err != nil {
			return err
		}
		silent.Reset(Silence)
		k, id, size := kind(buf[0]), binary.BigEndian.Uint32(buf[1:]), binary.BigEndian.Uint32(buf[5:])
		if k > kindClose || size > window || k == kindData && size > maxFrame {
			return errors.New("the other end sent something that is no frame")
		}
		var err error
		switch k {
		case kindOpen:
			err = l.accept(id, side)
		case kindData:
			_, err = io.ReadFull(r, buf[:size])
		}
		l.mu.Lock()
		s := l.streams[id]
		l.mu.Unlock()
		if err == nil && s != nil {
			err = s.hear(k, int(size), buf)
		}
		if err != nil {
			return err
		}
	}
}

func (l *Link) accept(id uint32, side Side) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch {
	case l.fate != nil:
		return l.fate
	case id%2 == uint32(side)%2, l.streams[id] != nil:
		return errors.New("the other end opened a stream that is not its own")
	case l.served == MaxStreams:
		return fmt.Errorf("the other end opened more than %d streams", MaxStreams)
	}
	s := l.add(id)
	l.served++
	l.work.Go(func() {
		l.serve(s)
		s.Close()
		l.mu.Lock()
		defer l.mu.Unlock()
		l.served--
	})
	return nil
}

func (l *Link) add(id uint32) *Stream {
	s := &Stream{link: l, id: id, credit: window}
	s.changed.L, l.streams[id] = &s.mu, s
	return s
}

// Open starts a stream, which is to be closed.
func (l *Link) Open() (*Stream, error) {
	l.mu.Lock()
	if l.fate != nil {
		defer l.mu.Unlock()
		return nil, l.fate
	}
	s := l.add(l.next)
	l.next += 2
	l.mu.Unlock()
	return s, l.send(kindOpen, s.id, 0, nil)
}

func (l *Link) send(k kind, id uint32, size int, data []byte) error {
	frame := append(make([]byte, 0, headerSize+len(data)), byte(k))
	frame = append(binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint32(frame, id), uint32(size)), data...)
	l.writing.Lock()
	_, err := l.w.Write(frame)
	if l.writing.Unlock(); err != nil {
		l.Fail(err)
	}
	return err
}

// Fail ends the link and all its streams. The first reason stands.
func (l *Link) Fail(why error) {
	l.mu.Lock()
	if l.fate != nil {
		l.mu.Unlock()
		return
	}
	// To a stream's reader, EOF would mean that it has had everything.
	if l.fate = why; errors.Is(why, io.EOF) || errors.Is(why, io.ErrUnexpectedEOF) {
		l.fate = errors.New("the other end hung up")
	}
	for _, s := range l.streams {
		s.end(l.fate, l.fate)
	}
	close(l.done)
	l.mu.Unlock()
	l.hangUp()
}

// Done is closed once the link has ended.
func (l *Link) Done() <-chan struct{} { return l.done }

// Err says why the link has ended, or is nil.
func (l *Link) Err() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.fate
}

// Close ends the link, and waits for all that serves it.
func (l *Link) Close() {
	l.Fail(ErrClosed)
	l.work.Wait()
}
