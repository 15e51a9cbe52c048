// Package op defines what Reeve can be asked to do. Each operation is a typed
// input, a typed output and one function; every surface is a thin view of it.
//
// An input's struct tags describe it to all surfaces: json is a field's name,
// doc says what it means, value is the word for what it takes, and arg marks one
// that is named by its position. The command line hides a field tagged cli:"-",
// and fills one tagged cli:"dir" with the folder that the person is in.
package op

import (
	"context"
	"io"

	"reeve/internal/platform/config"
	"reeve/internal/platform/store"
)

// A Node is what operations work on.
type Node struct {
	Home  config.Home
	Store *store.Store
	// Settings returns the settings for a repository or folder.
	Settings func(root string, trusts func(config.Offer) bool) (config.Settings, error)
	// Environ is the process's environment, and Getenv reads it.
	Environ []string
	Getenv  func(string) string
}

// An Op is one operation.
type Op[In, Out any] struct {
	// Name is a noun and a verb: "session list".
	Name    string
	Summary string
	do      func(*Node, context.Context, In) (Out, error)
}

// Call carries the operation out.
func (o Op[In, Out]) Call(ctx context.Context, n *Node, in In) (Out, error) {
	return o.do(n, ctx, in)
}

// A Document is an output that is written as it is made, whatever its size.
type Document struct {
	MediaType string
	Write     func(io.Writer) error
}
