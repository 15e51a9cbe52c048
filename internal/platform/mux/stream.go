package mux

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"sync"
)

// maxMessage bounds what Receive takes.
const maxMessage = 4 << 20

// A Stream is bytes in both directions. It has one reader at a time.
type Stream struct {
	link    *Link
	id      uint32
	sending sync.Mutex

	mu       sync.Mutex
	changed  sync.Cond
	unread   bytes.Buffer
	owed     int // has been read, and not yet credited
	credit   int
	readErr  error
	writeErr error
}

func (s *Stream) hear(k kind, size int, data []byte) error {
	switch k {
	case kindEnd:
		s.end(io.EOF, nil)
	case kindClose:
		s.end(io.EOF, ErrClosed)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	defer s.changed.Broadcast()
	switch {
	case k == kindCredit:
		s.credit = min(s.credit+size, window)
	case k != kindData:
	case s.unread.Len()+size > window:
		return errors.New("the other end sent more than it may")
	default:
		s.unread.Write(data[:size])
	}
	return nil
}

func (s *Stream) end(read, write error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.readErr, s.writeErr = cmp.Or(s.readErr, read), cmp.Or(s.writeErr, write)
	s.changed.Broadcast()
}

// Read returns all that has arrived, as far as it fits.
func (s *Stream) Read(p []byte) (int, error) {
	s.mu.Lock()
	for s.unread.Len() == 0 && s.readErr == nil {
		s.changed.Wait()
	}
	if s.unread.Len() == 0 {
		defer s.mu.Unlock()
		return 0, s.readErr
	}
	n, _ := s.unread.Read(p) // It is not empty.
	var credit int
	if s.owed += n; s.owed >= window/4 && s.readErr == nil {
		credit, s.owed = s.owed, 0
	}
	if s.mu.Unlock(); credit > 0 {
		_ = s.link.send(kindCredit, s.id, min(credit, window), nil) // A failure ends the link.
	}
	return n, nil
}

func (s *Stream) Write(p []byte) (written int, err error) {
	for written < len(p) && err == nil {
		s.mu.Lock()
		for s.credit == 0 && s.writeErr == nil {
			s.changed.Wait()
		}
		n := min(len(p)-written, s.credit, maxFrame)
		s.credit, err = s.credit-n, s.writeErr
		if s.mu.Unlock(); err == nil {
			err = s.link.send(kindData, s.id, n, p[written:written+n])
			written += n
		}
	}
	return written, err
}

// CloseWrite lets the other end read to the end.
func (s *Stream) CloseWrite() error { return s.link.send(kindEnd, s.id, 0, nil) }

// Close releases the stream. The other end can still read what was written.
func (s *Stream) Close() {
	s.link.mu.Lock()
	open := s.link.streams[s.id] == s && s.link.fate == nil
	if open {
		delete(s.link.streams, s.id)
	}
	s.link.mu.Unlock()
	if s.end(ErrClosed, ErrClosed); open {
		_ = s.link.send(kindClose, s.id, 0, nil) // A failure ends the link.
	}
}

// Send writes a value as one message. It may be called at once with itself.
func (s *Stream) Send(v any) error {
	s.sending.Lock()
	defer s.sending.Unlock()
	return Send(s, v)
}

// Send writes a value as its length and its JSON.
func Send(w io.Writer, v any) error {
	body, err := json.Marshal(v)
	if err == nil {
		_, err = w.Write(append(binary.BigEndian.AppendUint32(nil, uint32(len(body))), body...))
	}
	return err
}

// Receive reads what Send wrote.
func Receive[T any](r io.Reader) (v T, err error) {
	err = receive(r, &v)
	return v, err
}

func receive(r io.Reader, v any) error {
	var header [4]byte
	if _, err := io.ReadFull(r, header[:]); err != nil {
		return err
	}
	size := int64(binary.BigEndian.Uint32(header[:]))
	if size > maxMessage {
		return fmt.Errorf("a message of %d bytes is too long", size)
	}
	body, err := io.ReadAll(io.LimitReader(r, size))
	if err != nil {
		return err
	}
	return json.Unmarshal(body, v)
}
