package op

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"reeve/internal/agent/extend"
	"reeve/internal/agent/session"
	"reeve/internal/platform/hint"
)

// mcpPrompts writes out a message that begins with /SERVER:PROMPT, for any agent.
func (o outfitter) mcpPrompts(servers []extend.Server, options extend.Options) session.Intake {
	return func(ctx context.Context, m session.UserMessage) (string, error) {
		if !strings.HasPrefix(m.Words(), "/") {
			return m.Words(), nil
		}
		words := strings.Fields(m.Words())
		name, prompt, _ := strings.Cut(words[0][1:], ":")
		i := slices.IndexFunc(servers, func(s extend.Server) bool { return strings.EqualFold(s.Name, name) })
		if i < 0 || prompt == "" {
			return m.Words(), nil
		}
		var written string
		err := o.admitMCP(ctx, fmt.Sprint("prompt ", o.run.Run, " ", name), servers[i].Name, servers[i])
		if err == nil {
			written, err = extend.PromptText(ctx, servers[i], options, prompt, words[1:])
		}
		// The name may be a skill's.
		if errors.Is(err, hint.NotFound) {
			return m.Words(), nil
		}
		if _, halts := errors.AsType[*session.Halt](err); err == nil || halts || ctx.Err() != nil {
			return written, err
		}
		return "", hint.With(&session.Refusal{Reason: err.Error()}, "%s", hint.Of(err))
	}
}
