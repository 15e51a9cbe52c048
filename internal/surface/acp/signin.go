package acp

import (
	"context"
	"fmt"

	sdk "github.com/coder/acp-go-sdk"

	"reeve/internal/op"
	"reeve/internal/platform/hint"
)

// signIns offers one for each provider that lacks its key. The key is typed at a
// terminal, and never passes through the editor.
func (a *agent) signIns(ctx context.Context, inTerminal bool) []sdk.AuthMethod {
	methods := []sdk.AuthMethod{}
	// Broken settings are reported with the first session, where an editor shows them.
	providers, _ := op.ListProviders().Call(ctx, a.node, op.Paging{})
	for _, p := range providers.Items {
		id, name := sdk.AuthMethodId(p.Name), "Use a key for "+p.Name
		switch {
		case p.KeyVariable == "" || p.KeySet:
		case inTerminal:
			methods = append(methods, sdk.AuthMethod{Terminal: &sdk.AuthMethodTerminalInline{Type: "terminal", Id: id, Name: name, Args: []string{"--login", p.Name}}})
		default:
			advice := fmt.Sprintf("Run `reeve login %s` in a terminal, and then choose this.", p.Name)
			methods = append(methods, sdk.AuthMethod{Agent: &sdk.AuthMethodAgent{Id: id, Name: name, Description: &advice}})
		}
	}
	return methods
}

// Authenticate looks whether the key has been stored by now.
func (a *agent) Authenticate(ctx context.Context, in sdk.AuthenticateRequest) (sdk.AuthenticateResponse, error) {
	return handle(ctx, a, func(ctx context.Context) (out sdk.AuthenticateResponse, err error) {
		providers, err := op.ListProviders().Call(ctx, a.node, op.Paging{})
		if err != nil {
			return out, err
		}
		for _, p := range providers.Items {
			switch {
			case p.Name != string(in.MethodId) || p.KeyVariable == "":
			case p.KeySet:
				return out, nil
			default:
				return out, hint.With(hint.Unauthenticated.Refusef("%s has no key", p.Name), "Run `reeve login %s` in a terminal.", p.Name)
			}
		}
		return out, hint.Invalidf("there is no sign-in method %.60q", in.MethodId)
	})
}

// signInError tells the editor to offer the sign-in methods.
func signInError(noKey error) error {
	return hint.With(hint.Unauthenticated.Refusef("%v", noKey), "%s\nOr store a key with: reeve login PROVIDER", hint.Of(noKey))
}
