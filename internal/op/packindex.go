package op

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"reeve/internal/guard/access"
	"reeve/internal/platform/hint"
	"reeve/internal/platform/text"
	"reeve/internal/work/pack"
)

// SearchPacksInput is what to look for.
type SearchPacksInput struct {
	Query string `json:"query,omitempty" arg:"[WORDS]" doc:"words that a pack's name, description or keywords must all have"`
	Paging
}

// SearchPacks looks through the indexes as they were last fetched. Those with the words in their name come first.
func SearchPacks() Op[SearchPacksInput, Page[pack.Listing]] {
	search := func(n *Node, _ context.Context, in SearchPacksInput) (Page[pack.Listing], error) {
		found, errSearch := n.packs().Search(text.Head(in.Query, MaxName))
		p, err := pageOf(in.Paging, found, func(l pack.Listing) string {
			return fmt.Sprint(!strings.Contains(l.Name, strings.ToLower(strings.TrimSpace(in.Query))), " ", l.Name, " ", l.Index)
		})
		return p, cmp.Or(errSearch, err)
	}
	return define(search, Spec{Name: "pack search", Summary: "Find packs in your indexes", Route: "GET /v1/pack-search", Scope: access.Read})
}

// AddIndexInput is an index to fetch.
type AddIndexInput struct {
	PackSource
	Name string `json:"name,omitempty" value:"NAME" doc:"what to call it, if not what it calls itself"`
}

// AddIndex fetches an index, and keeps it for searches.
func AddIndex() Op[AddIndexInput, pack.Index] {
	return define(shelving(func(n *Node, ctx context.Context, in AddIndexInput) (pack.Index, error) {
		from, ok := in.origin()
		if !ok {
			return pack.Index{}, hint.With(hint.Invalidf("%.100q is no git URL or folder", in.Source), "Give it whole, as in https://example.com/team/packs.git.")
		}
		x, err := n.packs().FetchIndex(ctx, in.Name, from)
		made(ctx, text.Dotted(x.Name, x.Origin.String()))
		x.Packs = nil
		return x, err
	}), Spec{Name: "pack index add", Summary: "Add a git repository that lists packs, or a Claude Code marketplace", Route: "POST /v1/pack-indexes", Scope: access.Admin})
}

// ListIndexes lists the person's.
func ListIndexes() Op[Paging, Page[pack.Index]] {
	return define((*Node).listIndexes, Spec{Name: "pack index list", Summary: "List your indexes", Route: "GET /v1/pack-indexes", Scope: access.Read})
}

func (n *Node) listIndexes(_ context.Context, in Paging) (Page[pack.Index], error) {
	all, errList := n.packs().Indexes()
	for i := range all {
		all[i].Packs = nil
	}
	p, err := pageOf(in, all, func(x pack.Index) string { return x.Name })
	return p, cmp.Or(errList, err)
}

// UpdateIndex fetches every index again. One that fails holds up no other.
func UpdateIndex() Op[Paging, Page[pack.Index]] {
	return define(shelving(func(n *Node, ctx context.Context, in Paging) (Page[pack.Index], error) {
		all, err := n.packs().Indexes()
		for _, x := range all {
			_, errFetch := n.packs().FetchIndex(ctx, x.Name, x.Origin)
			err = errors.Join(err, errFetch)
		}
		p, errList := n.listIndexes(ctx, in)
		return p, cmp.Or(err, errList)
	}), Spec{Name: "pack index update", Summary: "Fetch your indexes again", Route: "POST /v1/pack-indexes/update", Scope: access.Admin})
}

// IndexName names an index.
type IndexName struct {
	Name string `json:"name" arg:"NAME" doc:"the index's name"`
}

// RemoveIndex forgets an index.
func RemoveIndex() Op[IndexName, pack.Index] {
	return define(shelving(func(n *Node, _ context.Context, in IndexName) (pack.Index, error) {
		return n.packs().RemoveIndex(in.Name)
	}), Spec{
		Name: "pack index remove", Summary: "Forget an index; its packs stay installed", Route: "DELETE /v1/pack-indexes/{name}", Scope: access.Admin,
	})
}
