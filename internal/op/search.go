package op

import (
	"context"
	"errors"

	"reeve/internal/agent/search"
	"reeve/internal/agent/session"
	"reeve/internal/guard/access"
	"reeve/internal/platform/store"
)

func searchOps() []Operation { return []Operation{SearchSessions()} }

func searchFolds() []store.Fold { return []store.Fold{search.Fold} }

// SearchInput says what to look for.
type SearchInput struct {
	Query     string `json:"query" arg:"QUERY" doc:"words that one title or message must all hold; the last may be the start of one"`
	Workspace string `json:"workspace,omitempty" value:"ID" doc:"only the sessions of this workspace"`
	Paging
}

// A Match is a session that a search found, and where.
type Match struct {
	Session Session `json:"session"`
	search.Hit
}

// SearchSessions finds sessions by what was said in them.
func SearchSessions() Op[SearchInput, Page[Match]] {
	return define((*Node).searchSessions, Spec{
		Name: "session search", Summary: "Find sessions by their titles and messages", Route: "GET /v1/search", Scope: access.Read,
	})
}

func (n *Node) searchSessions(ctx context.Context, in SearchInput) (_ Page[Match], err error) {
	r := n.Store.Read(ctx)
	if in.Workspace, err = workspaceID(r, in.Workspace); err != nil {
		return Page[Match]{}, err
	}
	fetch := func(after store.Place, limit int) ([]search.Hit, error) {
		return search.Find(r, in.Query, in.Workspace, after.Rank, limit)
	}
	hits, err := page(in.Paging, fetch, func(h search.Hit) store.Place { return store.Place{Rank: h.Rank} })
	if err != nil {
		return Page[Match]{}, err
	}
	matches := Page[Match]{[]Match{}, hits.Next}
	for _, hit := range hits.Items {
		m := Match{Hit: hit}
		s, err := session.Find(r, hit.Session)
		if err == nil {
			m.Session, _, err = n.describe(ctx, s)
		}
		switch {
		case errors.Is(err, store.ErrNotFound): // It was deleted meanwhile.
		case err != nil:
			return Page[Match]{}, err
		default:
			matches.Items = append(matches.Items, m)
		}
	}
	return matches, nil
}
