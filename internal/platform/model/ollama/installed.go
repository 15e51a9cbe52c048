package ollama

import (
	"context"
	"slices"
	"strings"

	"reeve/internal/platform/model/wire"
)

// Details is what Ollama says of an installed model.
type Details struct {
	// Capabilities holds words such as tools, vision and thinking.
	Capabilities []string
	// RemoteHost is set for a model that runs in Ollama's cloud.
	RemoteHost string         `json:"remote_host"`
	Info       map[string]any `json:"model_info"`
}

// Can reports whether the model has a capability.
func (d Details) Can(capability string) bool { return slices.Contains(d.Capabilities, capability) }

// Window is the context length that the model was trained for, or 0.
func (d Details) Window() int {
	architecture, _ := d.Info["general.architecture"].(string)
	length, _ := d.Info[architecture+".context_length"].(float64)
	return int(length)
}

// Show asks about the model id.
func Show(ctx context.Context, server *wire.Server, id string) (Details, error) {
	var details Details
	err := server.Fetch(ctx, "api/show", wire.JSON(map[string]string{"model": id}), &details)
	return details, err
}

// Installed lists the server's models, newest first.
func Installed(ctx context.Context, server *wire.Server) ([]string, error) {
	var answer struct{ Models []struct{ Name string } }
	err := server.Fetch(ctx, "api/tags", nil, &answer)
	var names []string
	for _, m := range answer.Models {
		names = append(names, m.Name)
	}
	return names, err
}

// InCloud reports whether id is named as a model that runs in Ollama's cloud.
func InCloud(id string) bool {
	return strings.HasSuffix(id, ":cloud") || strings.HasSuffix(id, "-cloud")
}
