package mcp

import (
	"context"
	"net/http"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"reeve/internal/guard/access"
	"reeve/internal/op"
)

// Handler serves the tools over streamable HTTP, to the caller that each request's
// context names. It keeps no sessions, so there are none to leak or take over, and a
// token that is revoked is of no use from its next request on.
func Handler(nodeOf func(context.Context) *op.Node, operations []op.Operation, version string) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		server := New(nodeOf(r.Context()), operations, Options{Caller: access.From(r.Context()), Version: version})
		sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return server }, &sdk.StreamableHTTPOptions{
			Stateless: true, JSONResponse: true,
			// The API has checked the Host, and knows the names of a proxy.
			DisableLocalhostProtection: true,
		}).ServeHTTP(w, r)
	})
}
