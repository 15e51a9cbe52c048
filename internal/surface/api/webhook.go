package api

import (
	"context"
	"io"
	"net/http"

	"reeve/internal/op"
	"reeve/internal/platform/hint"
	"reeve/internal/platform/store"
	"reeve/internal/platform/webhook"
)

// Webhook adds the route of deliveries to things of one kind, which a signature admits in
// place of a token. One that is taken is answered with the status.
func (s *Server) Webhook(kind string, status int, receive func(*op.Node, context.Context, op.Delivery) (op.Received, error)) {
	take := func(w http.ResponseWriter, r *http.Request) error {
		release, err := s.holdBody(w, r, false)
		if err != nil {
			return err
		}
		defer release()
		body, err := io.ReadAll(io.LimitReader(r.Body, webhook.MaxBody+1))
		if err != nil {
			return hint.Invalidf("the body can't be read: %w", err)
		} else if len(body) > webhook.MaxBody {
			return hint.TooLarge.Refusef("a delivery takes at most %d MiB", webhook.MaxBody>>20)
		}
		node, err := s.node.Tenant(r.Context(), r.PathValue("tenant"))
		if hint.IsInvalid(err) || err == nil && node.Suspended() {
			return s.failed(r, webhook.ErrUnsigned())
		} else if err != nil {
			return err
		}
		received, err := receive(node, node.Context(store.As(r.Context(), "a webhook")), op.Delivery{Name: r.PathValue("name"), Header: r.Header, Body: body})
		if err != nil {
			return s.failed(r, err)
		}
		return writeJSON(w, status, mediaJSON, received)
	}
	s.Open("POST /webhooks/"+kind+"/{name}", take)
	s.Open("POST /webhooks/tenants/{tenant}/"+kind+"/{name}", take)
}
