package op

import (
	"fmt"
	"slices"
	"sort"
	"strconv"
	"strings"
	"time"

	"reeve/internal/platform/hint"
	"reeve/internal/platform/store"
)

// MaxPage is the most items that one page holds.
const MaxPage = 200

// Paging is part of the input of every operation that lists.
type Paging struct {
	Limit  int    `json:"limit" value:"N" doc:"list at most this many"`
	Cursor string `json:"cursor" cli:"-" doc:"the next of the page before"`
}

// Pages lets a surface move through any list.
func (p *Paging) Pages() *Paging { return p }

// A Page is part of a list. Next is empty on the last.
type Page[T any] struct {
	Items []T    `json:"items"`
	Next  string `json:"next"`
}

func (p Paging) read() (after store.Place, limit int, err error) {
	if p.Limit < 0 {
		return after, 0, hint.Invalidf("the limit can't be negative")
	}
	if limit = p.Limit; limit == 0 || limit > MaxPage {
		limit = MaxPage
	}
	if p.Cursor == "" {
		return after, limit, nil
	}
	rank, id, _ := strings.Cut(p.Cursor, ".")
	if after.Rank, err = strconv.ParseInt(rank, 10, 64); err != nil {
		return after, 0, hint.With(hint.Invalidf("%.40q is not a cursor", p.Cursor), "Give the next of the page before, or none.")
	}
	after.ID = id
	return after, limit, nil
}

func cursor(p store.Place) string { return fmt.Sprintf("%d.%s", p.Rank, p.ID) }

// page fetches one more item than is asked for, to learn if there are more.
func page[T any](p Paging, fetch func(after store.Place, limit int) ([]T, error), place func(T) store.Place) (Page[T], error) {
	after, limit, err := p.read()
	if err != nil {
		return Page[T]{}, err
	}
	items, err := fetch(after, limit+1)
	if err != nil || len(items) <= limit {
		return Page[T]{Items: items}, err
	}
	return Page[T]{items[:limit], cursor(place(items[limit-1]))}, nil
}

// pageOf is page for a short list that is in memory, in the order of its names.
func pageOf[T any](p Paging, all []T, name func(T) string) (Page[T], error) {
	fetch := func(after store.Place, limit int) ([]T, error) {
		rest := slices.DeleteFunc(append([]T{}, all...), func(item T) bool { return name(item) <= after.ID })
		// slices.SortFunc would add 25 KB to the program for each T.
		sort.Slice(rest, func(i, j int) bool { return name(rest[i]) < name(rest[j]) })
		return rest[:min(len(rest), limit)], nil
	}
	return page(p, fetch, func(item T) store.Place { return store.Place{ID: name(item)} })
}

func placeAt(t time.Time, id string) store.Place {
	return store.Place{Rank: t.UnixMicro(), ID: id}
}
