package store

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sync/errgroup"
)

var errEnough = errors.New("enough")

func TestFollowersMissNothingFromAnyProcess(t *testing.T) {
	const writers, each = 8, 40
	dir := t.TempDir()
	here, elsewhere := open(t, dir), open(t, dir)
	var group errgroup.Group
	for stream, want := range map[string]int64{AllStreams: writers * each, "0": each, "1": each} {
		group.Go(func() error {
			var last int64
			err := here.Follow(t.Context(), stream, 0, false, func(e Event) error {
				if last++; e.Cursor(stream) != last {
					return fmt.Errorf("stream %q gave %d in the place of %d", stream, e.Cursor(stream), last)
				} else if last == want {
					return errEnough
				}
				return nil
			})
			if errors.Is(err, errEnough) {
				return nil
			}
			return err
		})
	}
	for i := range writers {
		group.Go(func() (err error) {
			for n := 0; n < each && err == nil; n++ {
				err = []*Store{here, elsewhere}[i%2].Write(t.Context(), func(tx *Tx) error { return tx.Append(fmt.Sprint(i), note{}) })
			}
			return err
		})
	}
	if err := group.Wait(); err != nil {
		t.Fatal(err)
	}
}

func TestAStuckFollowerHoldsUpNobodyAndCatchesUp(t *testing.T) {
	s := open(t, t.TempDir())
	add := func(text string) { write(t, s, func(tx *Tx) error { return tx.Append("s", note{Text: text}) }) }
	add("first")
	ctx, end := context.WithCancelCause(t.Context())
	var got []string
	_ = s.Follow(ctx, "s", 0, true, func(e Event) error {
		if got = append(got, fmt.Sprint(e.Seq)); e.Seq == 1 {
			s.Signal("s", note{Text: "dropped with the backlog"})
			add(strings.Repeat("x", maxBacklogBytes))
			s.Signal("s", note{Text: "overtaken"})
			add("third")
			s.Signal("s", note{Text: "still news"})
			end(ErrLastCall)
		}
		return nil
	})
	if fmt.Sprint(got) != "[1 2 3 0]" {
		t.Errorf("the follower got %v", got)
	}
}

func TestWritesThatShareACommitFailAlone(t *testing.T) {
	const writes = 300
	s := open(t, t.TempDir())
	var group errgroup.Group
	for i := range writes {
		group.Go(func() error {
			want := []error{nil, nil, errEnough}[i%3]
			got := s.Write(t.Context(), func(tx *Tx) error { return errors.Join(tx.Append("s", note{Text: fmt.Sprint(i % 3)}), want) })
			if !errors.Is(got, want) {
				return fmt.Errorf("write %d: %w", i, got)
			}
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		t.Fatal(err)
	}
	sound, _, err := s.Read(t.Context()).Verify("s")
	_, _ = s.Read(t.Context()).Replay("s", 0, On(func(n note) {
		if n.Text == "2" {
			t.Error("a write that failed left its event")
		}
	}))
	if position, _ := s.Read(t.Context()).Head(AllStreams); err != nil || sound != writes*2/3 || position != sound {
		t.Errorf("%d sound events, up to position %d: %v", sound, position, err)
	}
}

func TestAWriteThatPanicsLeavesTheStoreUsable(t *testing.T) {
	s := open(t, t.TempDir())
	func() {
		defer func() { _ = recover() }()
		_ = s.Write(t.Context(), func(tx *Tx) error { panic(tx.Append("s", note{})) })
	}()
	write(t, s, func(tx *Tx) error { return tx.Append("s", note{}) })
	if head, _ := s.Read(t.Context()).Head("s"); head != 1 {
		t.Errorf("the head is %d", head)
	}
}

func TestAListenerGetsAnotherProcessesSignalsInOrderWithItsEvents(t *testing.T) {
	dir := t.TempDir()
	here := open(t, dir)
	here.Listen()
	write := func(s *Store) {
		if err := s.Write(t.Context(), func(tx *Tx) error { return tx.Append("a", note{}) }); err != nil {
			t.Error(err)
		}
	}
	write(here)
	dead := filepath.Join(dir, bellsDir, "gone.id..events")
	if err := errors.Join(os.MkdirAll(filepath.Dir(dead), 0o700), syscall.Mkfifo(dead, 0o600)); err != nil {
		t.Fatal(err)
	}
	var elsewhere *Store
	var seqs []int64
	err := here.Follow(t.Context(), "a", 0, true, func(e Event) error {
		switch seqs = append(seqs, e.Seq); e.Seq {
		case 1:
			elsewhere = open(t, dir)
			elsewhere.Signal("b", note{})
			write(elsewhere)
			elsewhere.Signal("a", note{})
		case 0:
			write(elsewhere)
		case 3:
			return errEnough
		}
		return nil
	})
	if !errors.Is(err, errEnough) || !slices.Equal(seqs, []int64{1, 2, 0, 3}) {
		t.Errorf("got %v, and %v", seqs, err)
	}
	if left, _ := os.ReadDir(filepath.Dir(dead)); len(left) > 0 && !here.Shared() {
		t.Errorf("bells are left: %v", left)
	}
}
