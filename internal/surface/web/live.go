package web

import (
	"context"
	"net/http"
	"slices"
	"strconv"

	"reeve/internal/op"
	"reeve/internal/platform/store"
	"reeve/internal/surface/web/assets"
)

// live tells a page what has changed from this moment on, but not how: the page
// fetches the parts that it shows again, so it needs no cursor to miss nothing.
// Passing signals come whole, from the streams that the query names.
func live(node *op.Node, r *http.Request) (op.Feed, error) {
	watched := r.URL.Query()["signals"]
	feed, err := op.FollowAllEvents().Call(r.Context(), node, op.FollowAllInput{
		AcrossFilter: op.AcrossFilter{EventFilter: op.EventFilter{Tail: new(0)}}, Live: op.Live{Deltas: new(len(watched) > 0)},
	})
	follow, hello := feed.Follow, store.Event{Type: "hello", Position: feed.After, Data: []byte(strconv.Quote(assets.Version()))}
	feed.Follow = func(ctx context.Context, handle store.Handler) error {
		if err := handle(hello); err != nil {
			return err
		}
		return follow(ctx, func(e store.Event) error {
			switch {
			case e.Seq > 0:
				e.Data, e.Blobs, e.Hash = nil, nil, ""
			case !slices.Contains(watched, e.Stream):
				return nil
			}
			return handle(e)
		})
	}
	return feed, err
}
