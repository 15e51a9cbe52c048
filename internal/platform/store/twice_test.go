//go:build twice

package store

import "testing"

func TestUnderTheTagAChangeRunsTwiceAndIsKeptOnce(t *testing.T) {
	s, runs := open(t, t.TempDir()), 0
	if !s.Shared() {
		t.Skip("it is about PostgreSQL")
	}
	write(t, s, func(tx *Tx) error {
		runs++
		return tx.Append("s", note{})
	})
	if seq, err := s.Read(t.Context()).Head("s"); runs != 2 || seq != 1 || err != nil {
		t.Errorf("%d runs have left %d events: %v", runs, seq, err)
	}
}
