package op

import (
	"fmt"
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

// page fetches one more item than is asked for, to learn if there are more.
func page[T any](p Paging, fetch func(after store.Place, limit int) ([]T, error), place func(T) store.Place) (Page[T], error) {
	if p.Limit < 0 {
		return Page[T]{}, hint.Invalidf("the limit can't be negative")
	}
	if p.Limit == 0 || p.Limit > MaxPage {
		p.Limit = MaxPage
	}
	var after store.Place
	if p.Cursor != "" {
		number, id, _ := strings.Cut(p.Cursor, ".")
		rank, err := strconv.ParseInt(number, 10, 64)
		if err != nil {
			return Page[T]{}, hint.Invalidf("%.40q is not a cursor", p.Cursor)
		}
		after = store.Place{Rank: rank, ID: id}
	}
	items, err := fetch(after, p.Limit+1)
	if err != nil || len(items) <= p.Limit {
		return Page[T]{Items: items}, err
	}
	last := place(items[p.Limit-1])
	return Page[T]{items[:p.Limit], fmt.Sprintf("%d.%s", last.Rank, last.ID)}, nil
}

func placeAt(t time.Time, id string) store.Place {
	return store.Place{Rank: t.UnixMicro(), ID: id}
}
