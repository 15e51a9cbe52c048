package mux_test

import (
	"bytes"
	"errors"
	"io"
	"net"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"reeve/internal/platform/mux"
)

func linked(t *testing.T, serve func(*mux.Stream)) (near, far *mux.Link) {
	a, b := net.Pipe()
	near = mux.New(mux.Near, a, a, func() { _ = a.Close() }, func(*mux.Stream) {})
	far = mux.New(mux.Far, b, b, func() { _ = b.Close() }, serve)
	t.Cleanup(near.Close)
	t.Cleanup(far.Close)
	return near, far
}

func open(t *testing.T, l *mux.Link) *mux.Stream {
	s, err := l.Open()
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func TestAStreamThatNobodyReadsHoldsUpNoOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		much := bytes.Repeat([]byte("0123456789"), 500_000)
		near, _ := linked(t, func(s *mux.Stream) { _, _ = s.Write(much) })
		unread := open(t, near)
		synctest.Wait()
		for _, s := range []*mux.Stream{open(t, near), unread} {
			if got, err := io.ReadAll(s); err != nil || !bytes.Equal(got, much) {
				t.Errorf("got %d bytes, and %v", len(got), err)
			}
		}
	})
}

func TestAnIdleLinkLastsAndABrokenOneIsNoEndOfFile(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		near, far := linked(t, func(s *mux.Stream) { _, _ = io.Copy(io.Discard, s) })
		s := open(t, near)
		if <-time.After(10 * mux.Silence); near.Err() != nil {
			t.Fatal(near.Err())
		}
		far.Fail(errors.New("cut"))
		if _, err := io.ReadAll(s); err == nil {
			t.Error("the stream seems whole")
		}
	})
}

func TestASilentLinkEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, w := io.Pipe()
		l := mux.New(mux.Near, r, io.Discard, func() { _ = w.Close() }, nil)
		defer l.Close()
		if <-l.Done(); !strings.Contains(l.Err().Error(), "nothing was heard") {
			t.Error(l.Err())
		}
	})
}

func FuzzALinkEndsWithItsInput(f *testing.F) {
	f.Add([]byte("\x01\x00\x00\x00\x02\x00\x00\x00\x00\x02\x00\x00\x00\x02\x00\x00\x00\x06\x00\x00\x00\x02{}\x04\x00\x00\x00\x02\x00\x00\x00\x00"))
	f.Add([]byte("Welcome to this host\n"))
	f.Fuzz(func(t *testing.T, input []byte) {
		l := mux.New(mux.Near, bytes.NewReader(input), io.Discard, func() {}, func(s *mux.Stream) { _, _ = mux.Receive[any](s) })
		<-l.Done()
		if l.Close(); errors.Is(l.Err(), io.EOF) {
			t.Error("a broken link passes for the end of a stream")
		}
	})
}
