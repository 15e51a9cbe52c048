package search_test

import (
	"fmt"
	"strings"
	"testing"

	"reeve/internal/agent/search"
	"reeve/internal/agent/session"
	"reeve/internal/platform/store"
	"reeve/internal/platform/store/storetest"
)

// open returns a store with one session, named s, and a function that says something in it.
func open(tb testing.TB, folds ...store.Fold) (*store.Store, func(string)) {
	s, err := storetest.Open(tb, tb.TempDir(), folds...)
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(func() { _ = s.Close() })
	write := func(change func(*store.Tx) error) {
		if err := s.Write(tb.Context(), change); err != nil {
			tb.Fatal(err)
		}
	}
	write(func(tx *store.Tx) error { return session.Create(tx, "s", session.Created{ForkedFrom: "another"}) })
	return s, func(words string) {
		write(func(tx *store.Tx) error {
			return tx.Append("s", session.UserMessage{Source: session.FromPerson, Text: words})
		})
	}
}

func TestOnlyTheStartOfALongMessageIsSearched(t *testing.T) {
	s, say := open(t, search.Fold)
	say("early " + strings.Repeat("filler ", search.MaxPassage/7) + "late")
	for query, want := range map[string]int{"early": 1, "late": 0} {
		if hits, err := search.Find(s.Read(t.Context()), query, "", 0, 10); len(hits) != want || err != nil {
			t.Errorf("%s finds %v: %v", query, hits, err)
		}
	}
}

func TestAnIndexThatChangedSinceASearchIsNotTakenForDamaged(t *testing.T) {
	s, say := open(t, search.Fold)
	for i := range 40 {
		say(fmt.Sprint("word ", i))
		if err := s.Check(t.Context()); err != nil || !search.Sound(t.Context(), s) {
			t.Fatalf("after %d messages: %v", i+1, err)
		}
		if _, err := search.Find(s.Read(t.Context()), "word", "", 0, 10); err != nil {
			t.Fatal(err)
		}
	}
}

func FuzzAnyTextIsAQuery(f *testing.F) {
	for _, seed := range []string{"", `"`, `a"b`, "a AND", "NEAR(a, 2)", "body: a", "-a ^b +c *", "\x00a\xff", "日本語 ทดสอบ", "\u0301", "a \u2160", "a \U0001e4d0"} {
		f.Add(seed)
	}
	s, say := open(f, search.Fold)
	say("a b c 日本語")
	f.Fuzz(func(t *testing.T, query string) {
		if _, err := search.Find(s.Read(t.Context()), query, "", 0, 10); err != nil {
			t.Error(err)
		}
	})
}

func BenchmarkAppendAMessage(b *testing.B) {
	for name, folds := range map[string][]store.Fold{"plain": nil, "indexed": {search.Fold}} {
		b.Run(name, func(b *testing.B) {
			_, say := open(b, folds...)
			for i := 0; b.Loop(); i++ {
				var words strings.Builder
				for j := 0; words.Len() < 1<<10; j++ {
					fmt.Fprintf(&words, "w%d ", (i*31+j*j)%5000)
				}
				say(words.String())
			}
		})
	}
}
