package op

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"reeve/internal/agent/desk"
	"reeve/internal/guard/access"
	"reeve/internal/guard/secret"
	"reeve/internal/platform/config"
	"reeve/internal/platform/hint"
	"reeve/internal/platform/model/connect"
)

func secretOps() []Operation { return []Operation{SetSecret(), ListSecrets(), RemoveSecret(), Login()} }

func (n *Node) vault() *secret.Vault {
	n.vaultOnce.Do(func() { n.openVault = secret.OpenVault(n.Home.Data, n.vaultGetenv) })
	return n.openVault
}

// secrets is all that a run needs in order to use secrets and show none.
type secrets struct {
	masker *secret.Masker
	// getenv reads the environment, and the vault for what is not set there.
	getenv func(string) string
	// confined and unconfined are the environments of commands. Neither has a
	// provider's or a forge's key, and the first has nothing that looks like a secret.
	confined, unconfined []string
	// copied are those of the files that a private checkout is given.
	copied []string
	// locked says why some stored secrets can't be had. Work that needs none goes on.
	locked error
}

func (n *Node) secrets(ctx context.Context, settings config.Settings, more ...string) (s secrets, err error) {
	var stored map[string]string
	stored, s.locked = n.vault().All(ctx)
	if n.isGuest() {
		stored = maps.Clone(stored)
		maps.DeleteFunc(stored, func(_, value string) bool { return namesPath(value) })
	}
	s.getenv = func(name string) string { return cmp.Or(n.Getenv(name), stored[name]) }
	keys := append(connect.KeyVariables(settings.Providers), settings.Credentials()...)
	environ := n.environ()
	for _, name := range settings.Sandbox.Env {
		if n.Getenv(name) == "" && stored[name] != "" {
			environ = append(environ, name+"="+stored[name])
		}
	}
	var known, everything []string
	for _, entry := range environ {
		name, _, _ := strings.Cut(entry, "=")
		everything = append(everything, name)
	}
	s.confined, known = secret.Environment(environ, keys, settings.Sandbox.Env)
	s.unconfined, _ = secret.Environment(environ, keys, everything)
	if token := access.SavedToken(n.Home.Data); token != "" {
		known = append(known, token)
	}
	s.masker, err = n.maskers.New(n.Home.Data, slices.AppendSeq(append(known, more...), maps.Values(stored)))
	return s, err
}

// signing returns a secret that deliveries are signed with, unless a command could have read it.
func (s secrets) signing(name string) (string, error) {
	value := s.getenv(name)
	switch {
	case value == "":
		return "", hint.With(hint.Invalidf("it is not set"), "Store it with: reeve secret set %s", name)
	case slices.Contains(s.confined, name+"="+value):
		return "", hint.With(hint.Invalidf("commands can read it"), "Take it out of the environment, and store it with: reeve secret set %s", name)
	}
	s.masker.Learn(value)
	return value, nil
}

// copiedKey gives a call that an agent makes the secrets of its checkout's copied files.
type copiedKey struct{}

// maskingCopied has the tools mask those secrets in what they write.
func (s secrets) maskingCopied(tools []desk.Tool) []desk.Tool {
	for i, t := range tools {
		tools[i].Run = func(ctx context.Context, arguments json.RawMessage) *mcp.CallToolResult {
			return t.Run(context.WithValue(ctx, copiedKey{}, s.copied), arguments)
		}
	}
	return tools
}

// refuseIn keeps secrets out of options and commands, which are read back from the
// ledger and acted on, and so can't be masked.
func (s secrets) refuseIn(o Options, commands ...string) error {
	options, err := json.Marshal(o)
	script := strings.Join(slices.Concat(commands, o.Verify, []string{o.Setup}), "\n")
	known := s.masker.MaskJSON(options, true)
	held := s.masker.Mask(script) != script || !bytes.Equal(known, s.masker.MaskJSON(known, false))
	// A local server's key is often a word, which a model's name may hold too.
	for span := range s.masker.Find(string(options)) {
		held = held || secret.LooksLikeToken(string(options[span.Start:span.End]))
	}
	if held {
		return hint.With(hint.Invalidf("a check, a command, a rule or another option holds a secret"),
			"Put it in an environment variable, and name that in your settings: under sandbox.env, or as a provider's api_key_env.")
	}
	return err
}

// SecretName names a secret.
type SecretName struct {
	Name string `json:"name" arg:"NAME" doc:"a name such as an environment variable has"`
}

// SecretInput is a secret to store.
type SecretInput struct {
	SecretName
	Value string `json:"value" cli:"-" audit:"-" required:"true" doc:"the secret, which can never be read back"`
}

// SetSecret stores a secret. No operation gives one back.
func SetSecret() Op[SecretInput, secret.Entry] {
	return define((*Node).setSecret, Spec{
		Name: "secret set", Summary: "Store a secret, which is read from stdin",
		Route: "PUT /v1/secrets/{name}", Scope: access.Admin,
	})
}

func (n *Node) setSecret(ctx context.Context, in SecretInput) (secret.Entry, error) {
	if n.isGuest() && namesPath(in.Value) {
		return secret.Entry{}, errNotOwn()
	}
	if err := n.vault().Portable(); err != nil && n.Store.Shared() {
		return secret.Entry{}, err
	}
	if err := n.vault().Set(ctx, in.Name, in.Value); err != nil {
		return secret.Entry{}, err
	}
	entries, err := n.vault().List()
	if i := slices.IndexFunc(entries, func(e secret.Entry) bool { return e.Name == in.Name }); i >= 0 {
		return entries[i], nil
	}
	return secret.Entry{Name: in.Name}, err
}

// ListSecrets lists the names of the stored secrets.
func ListSecrets() Op[Paging, Page[secret.Entry]] {
	list := func(n *Node, _ context.Context, in Paging) (Page[secret.Entry], error) {
		entries, err := n.vault().List()
		if err != nil {
			return Page[secret.Entry]{}, err
		}
		return pageOf(in, entries, func(e secret.Entry) string { return e.Name })
	}
	return define(list, Spec{
		Name: "secret list", Summary: "List the names of the stored secrets",
		Route: "GET /v1/secrets", Scope: access.Admin,
	})
}

// RemoveSecret removes a secret.
func RemoveSecret() Op[SecretName, SecretName] {
	remove := func(n *Node, ctx context.Context, in SecretName) (SecretName, error) {
		return in, n.vault().Remove(ctx, in.Name)
	}
	return define(remove, Spec{
		Name: "secret rm", Summary: "Remove a secret",
		Route: "DELETE /v1/secrets/{name}", Scope: access.Admin,
	})
}

// LoginInput is a provider's key.
type LoginInput struct {
	Provider string `json:"provider" arg:"PROVIDER" doc:"anthropic, openai, google, or one of your own that has api_key_env"`
	Key      string `json:"key" cli:"-" audit:"-" required:"true" doc:"the key, which can never be read back"`
}

// Login stores a provider's key under the name that it is looked for by.
func Login() Op[LoginInput, secret.Entry] {
	return define((*Node).login, Spec{
		Name: "login", Summary: "Store a provider's API key, which is read from stdin",
		Route: "PUT /v1/providers/{provider}/key", Scope: access.Admin,
	})
}

func (n *Node) login(ctx context.Context, in LoginInput) (secret.Entry, error) {
	settings, err := n.userSettings()
	if err != nil {
		return secret.Entry{}, err
	}
	name := connect.KeyVariable(strings.ToLower(in.Provider), settings.Providers)
	if name == "" {
		return secret.Entry{}, hint.With(hint.Invalidf("provider %.60q takes no key", in.Provider),
			"Name anthropic, openai or google, or first set providers.NAME.api_key_env in your settings.")
	}
	return n.setSecret(ctx, SecretInput{SecretName{name}, in.Key})
}

// userSettings returns the settings that hold in every workspace.
func (n *Node) userSettings() (config.Settings, error) {
	return n.Settings("", func(config.Offer) bool { return false })
}
