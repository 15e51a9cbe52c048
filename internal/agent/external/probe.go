package external

import (
	"context"
	"errors"

	acp "github.com/coder/acp-go-sdk"

	"reeve/internal/agent/cell"
	"reeve/internal/agent/session"
	"reeve/internal/guard/secret"
)

// A Description is what an agent says of itself.
type Description struct {
	Name    string   `json:"name"`
	Version string   `json:"version"`
	SignIns []SignIn `json:"sign_ins"`
	// SignedIn says that it opened a session. Some agents find out only at a prompt
	// that they are not.
	SignedIn bool `json:"signed_in"`
	// Mode is the one that a turn would run in, and Stance what that means.
	Mode   string   `json:"mode,omitempty"`
	Modes  []string `json:"modes"`
	Stance Stance   `json:"stance,omitempty"`
	Model  string   `json:"model,omitempty"`
	Models []string `json:"models"`
}

// Probe starts an agent, opens a session, and ends it again. It sends no prompt. Beside
// an error, such as ErrNotInstalled or ErrSignedOut, it returns what it had learned.
func Probe(ctx context.Context, spec cell.Spec, dir string, within session.Enclosure, masker *secret.Masker) (Description, error) {
	p, err := spawn(ctx, spec, dir, within, masker, Patience{})
	if err != nil {
		return Description{}, err
	}
	defer p.close()
	err = p.initialize(ctx)
	d := Description{Name: p.AgentInfo.Name, Version: p.AgentInfo.Version, SignIns: p.AuthMethods}
	if err == nil {
		_, err = p.open(ctx, dir, []acp.McpServer{}, "")
	}
	if err != nil {
		return d, err
	}
	l, err := p.settleMode(ctx, spec.Agent.AgentMode)
	model, models := p.models()
	d.SignedIn, d.Mode, d.Modes, d.Stance = !errors.Is(err, ErrSignedOut), p.mode(), p.modes(), l.stance(p)
	d.Model, d.Models = model, values(models)
	return d, err
}
